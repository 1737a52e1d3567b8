//! One card: pipes, cores, memory and launches.

use super::*;

#[vector]
fn negate(data: Gm<f32>, buffers: usize) {
    let (mut tile, mut second, mut third) =
        (tile!(f32, 1, BLOCK), tile!(f32, 1, BLOCK), tile!(f32, 1, BLOCK));
    for start in (0..data.len()).step_by(BLOCK) {
        tload(tile, data.slice(start, BLOCK));
        tneg(tile, tile);
        tstore(data.slice(start, BLOCK), tile);
        if buffers == 2 {
            (tile, second) = (second, tile);
        } else if buffers == 3 {
            (tile, second, third) = (second, third, tile);
        }
    }
}

#[test]
fn pipes_overlap_as_far_as_the_tiles_allow() {
    for (buffers, expected) in [(1, 30.0), (2, 16.0), (3, 12.0)] {
        let prediction = assert_takes(expected, timed(1, &[]), |pe| {
            negate::launch(pe, 1, &pe.alloc(10 * BLOCK)?, buffers)
        });
        let engines = prediction.kernels[0]
            .engines
            .iter()
            .map(|engine| (engine.engine, engine.microseconds, engine.bytes));
        assert_eq!(
            Vec::from_iter(engines),
            ["load", "vector", "store"].map(|engine| (engine, 10.0, 256_000))
        );
        assert_eq!(prediction.hidden_share, None);
    }
}

#[test]
fn a_load_waits_only_for_a_store_to_the_same_elements() {
    #[vector]
    fn store_then_load(matrix: Gm<f32>, column: usize) {
        tstore(matrix.matrix(80, 160).window(0, 0, 80, 80), tile!(f32, 80, 80));
        tload(tile!(f32, 80, 80), matrix.matrix(80, 160).window(0, column, 80, 80));
    }
    for (column, expected) in [(79, 2.0), (80, 1.0)] {
        assert_takes(expected, timed(1, &[]), |pe| {
            store_then_load::launch(pe, 1, &pe.alloc(2 * BLOCK)?, column)
        });
    }
}

#[test]
fn a_product_takes_the_published_cycles() {
    #[cube]
    fn multiply() {
        let (sum, left, right) =
            (tile!(f32, 128, 256, Acc), tile!(f16, 128, 64, Left), tile!(f16, 64, 256, Right));
        for _ in 0..100 {
            tmatmul(sum, left, right);
        }
    }
    assert_takes(0.1 * f64::from(6 + 8 * 4 * 16), timed(1, &[]).no_data(true), |pe| {
        multiply::launch(pe, 1)
    });
}

#[test]
fn a_block_of_four_bit_factors_has_its_own_cycles() {
    #[cube(target = Ascend950)]
    fn multiply() {
        let (left, right) = (tile!(f4e2m1x2, 64, 64, Left), tile!(f4e2m1x2, 64, 32, Right));
        let scales = (tile!(f8e8m0, 64, 4, ScaleLeft), tile!(f8e8m0, 4, 32, ScaleRight));
        let sum = tile!(f32, 64, 32, Acc);
        for _ in 0..100 {
            tmatmul_mx(sum, left, scales.0, right, scales.1);
        }
    }
    let world = timed(1, &[("cube.fp4_block_cycles", 3.0)]).no_data(true);
    assert_takes(0.1 * f64::from(6 + 3 * 4 * 2 * 2), world, |pe| multiply::launch(pe, 1));
}

#[test]
fn four_bit_factors_move_at_their_own_rate() {
    #[cube(target = Ascend950)]
    fn stage() {
        tmov(tile!(f4e2m1x2, 64, 64, Left), tile!(f4e2m1x2, 64, 64, Mat));
    }
    let world = timed(1, &[("cube.fp4_move_gb_per_s", 2.048)]).no_data(true);
    assert_takes(2.0, world, |pe| stage::launch(pe, 1));
}

#[test]
fn a_store_that_narrows_takes_as_long_as_the_whole_sums() {
    #[cube]
    fn store(halves: Gm<f16>) {
        tstore(halves.matrix(80, 80), tile!(f32, 80, 80, Acc));
    }
    let world = timed(1, &[("cube.store_gb_per_s", 25.6)]).no_data(true);
    assert_takes(1.0, world, |pe| store::launch(pe, 1, &pe.alloc(BLOCK)?));
}

#[test]
fn blocks_beyond_the_cores_wait_their_turn() {
    for (blocks, expected) in [(64, 5.0), (65, 10.0)] {
        assert_takes(expected, timed(1, &[]), |pe| busy::launch(pe, blocks, 5));
    }
    assert_takes(10.0, timed(1, &[]), |pe| {
        busy::launch(pe.stream(), 64, 5).and(busy::launch(pe, 1, 5))
    });
}

#[test]
fn cores_share_the_memory_unless_the_cache_has_the_data() {
    #[vector]
    fn load(data: Gm<f32>, stride: usize) {
        tload(tile!(f32, 1, BLOCK), data.slice(block_idx().x as usize * stride, BLOCK));
    }
    for (stride, cache, expected) in [(BLOCK, 1.0, 4.0), (0, 1.0, 1.0), (0, 0.0, 4.0)] {
        let world = timed(1, &[("memory.gb_per_s", 51.2), ("memory.cache_mib", cache)]);
        assert_takes(expected, world, |pe| load::launch(pe, 8, &pe.alloc(8 * BLOCK)?, stride));
    }
}

#[test]
fn the_cache_holds_just_the_lines_that_were_touched() {
    #[vector]
    fn load_twice(data: Gm<f32>, rows: usize, cols: usize, again: usize) {
        let matrix = data.matrix(50, 256);
        tload(tile!(f32, 50, 128), matrix.window(0, 0, rows, cols));
        tload(tile!(f32, 1, 128), matrix.window(49, 0, 1, cols));
        tload(tile!(f32, 50, 128), matrix.window(0, again, 50, 128));
    }
    // Only the memory takes time: 1 µs for each row of 128 elements that the cache lacks.
    let figures = [("memory.gb_per_s", 0.512), ("memory.cache_gb_per_s", 1e6)];
    for (rows, cols, again, expected) in [(1, 128, 0, 50.0), (49, 128, 64, 75.0), (49, 32, 0, 50.0)]
    {
        let prediction = predict(timed(1, &figures), |pe| {
            load_twice::launch(pe, 1, &pe.alloc(50 * 256)?, rows, cols, again)
        });
        assert_near(prediction.microseconds, expected);
    }
}

#[test]
fn the_memory_serves_each_line_once_however_the_tiles_lie() {
    #[vector]
    fn walk(_part: Gm<f32>, data: Gm<f32>, first: usize, pitch: usize) {
        for n in 0..8 {
            let window = data.at(first + 32 * n).tensor([4, 32], [pitch, 1]);
            tload(tile!(f32, 4, 32), window);
        }
    }
    // Only the memory takes time: 1 µs for each line of 32 elements.
    let figures =
        [("memory.gb_per_s", 0.128), ("memory.cache_gb_per_s", 1e6), ("memory.line_bytes", 128.0)];
    // Rows that start on a line, rows that start within one, and one row four times.
    for (first, pitch, expected) in [(0, 512, 32.0), (16, 512, 32.0), (0, 0, 8.0)] {
        let prediction = predict(timed(1, &figures), |pe| {
            let data = pe.alloc(2048)?;
            walk::launch(pe, 1, &data.slice(0, 40)?, &data, first, pitch)
        });
        assert!((prediction.microseconds - expected).abs() < 0.1, "{prediction}");
    }
}

#[test]
fn launches_cost_the_host_and_the_stream() {
    let world = || {
        timed(
            1,
            &[
                ("host.launch_us", 1.0),
                ("host.kernel_start_us", 10.0),
                ("host.synchronize_us", 3.0),
            ],
        )
    };
    assert_takes(1.0 + 30.0, world(), |pe| busy::launch(pe, 1, 5).and(busy::launch(pe, 1, 5)));
    assert_takes(2.0 + 15.0 + 3.0, world(), |pe| {
        busy::launch(pe, 1, 5).and(busy::launch(pe.stream(), 1, 5)).and(pe.synchronize())
    });
    assert_takes(2.0 * 19.0, world(), |pe| {
        (0..2).try_for_each(|_| busy::launch(pe, 1, 5).and(pe.synchronize()))
    });
}

#[test]
fn warps_share_their_core_and_hide_each_others_latency() {
    #[simt_vf]
    fn copy(to: Gm<f32>, from: Gm<f32>) {
        to[thread_idx().x] = from[thread_idx().x];
    }
    let program = |pe: &Pe| copy::launch(pe, (1, 800), &pe.alloc(800)?, &pe.alloc(800)?);
    assert_takes(0.25, timed(1, &[]), program);
    assert_takes(7.25, timed(1, &[("memory.latency_us", 7.0)]), program);
}

#[test]
fn a_host_that_polls_lets_time_pass() {
    #[vector]
    fn finish(flag: Gm<u32>) {
        compute_for(50);
        tnotify(flag, 1, Update::Set);
    }
    assert_takes(50.0, timed(1, &[("memory.latency_us", 0.1)]), |pe| {
        let flag = pe.alloc_zeroed(1)?;
        finish::launch(pe.stream(), 1, &flag)?;
        while flag.read()? == [0] {}
        Ok(())
    });
}
