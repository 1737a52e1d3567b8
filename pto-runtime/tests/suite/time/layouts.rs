//! Strides and short bursts, which move whole lines.

use super::*;

/// The round figures move 200 lines of 128 bytes in 1 µs.
const LINE: [(&str, f64); 1] = [("memory.line_bytes", 128.0)];

#[test]
fn a_tile_moves_the_lines_that_hold_it() {
    #[vector]
    fn copy(data: Gm<f32>, cols: usize, strides: [usize; 2], stores: bool) {
        let (tile, view) = (tile!(f32, 200, 64), data.tensor([200, cols], strides));
        tload(tile, view);
        if stores {
            tstore(view, tile);
        }
    }
    for (cols, strides, lines) in [
        (8, [8, 1], 50),
        (8, [16, 1], 100),
        (8, [1000, 1], 200),
        (32, [1000, 1], 200),
        (33, [1000, 1], 400),
        (8, [1000, 2], 200),
        (8, [1000, 100], 1600),
        // Eight columns of 800 bytes.
        (8, [1, 1000], 8 * 7),
    ] {
        for stores in [false, true] {
            let expected = f64::from(lines) / 200.0 * if stores { 2.0 } else { 1.0 };
            let prediction = assert_takes(expected, timed(1, &LINE), |pe| {
                copy::launch(pe, 1, &pe.alloc(200_000)?, cols, strides, stores)
            });
            let load = prediction.kernels[0].engines.iter().find(|used| used.engine == "load");
            assert_eq!(load.unwrap().bytes, 800 * cols as u64);
        }
    }
}

#[test]
fn a_strided_put_takes_a_line_of_the_link_for_each_element() {
    #[vector]
    fn send(inbox: Sym<f32>, data: Gm<f32>, stride: usize) {
        iput(inbox, data, stride, 1, BLOCK, 1 - my_pe());
    }
    let fast = [LINE[0], ("vector.load_gb_per_s", 1e6)];
    for (stride, expected) in [(1, 4.0), (2, 8.0), (32, 128.0), (50, 128.0)] {
        let prediction = assert_takes(expected, timed(2, &fast), |pe| {
            send::launch(pe, 1, &pe.symmetric(50 * BLOCK)?, &pe.alloc(BLOCK)?, stride)
        });
        assert_eq!(prediction.traffic[0].bytes, 25_600);
    }
}

#[test]
fn a_line_is_a_power_of_two() {
    let error = Profile::builtin(Target::Ascend950).with("memory.line_bytes", 96.0).unwrap_err();
    assert!(error.message().ends_with("a power of two from 1 to 512"), "{error}");
}
