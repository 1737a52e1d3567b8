//! Values that nothing wrote, and arithmetic that overflows.

use super::*;

const UNWRITTEN: &[&str] = &["uninitialized-read"];

#[test]
fn a_sum_of_what_nothing_wrote() {
    #[simt_vf]
    fn double(output: Gm<f32>, input: Gm<f32>) {
        output[thread_idx().x] = input[thread_idx().x] * 2.0;
    }
    assert_bug(ONE_PE, UNWRITTEN, &["`input[39]`"], |pe, mended| {
        let input = pe.alloc(40)?;
        input.write_at(0, &vec![1.0; 39 + mended as usize])?;
        double::launch(pe, (1, 40), &pe.alloc(40)?, &input)
    });
}

#[test]
fn a_copy_of_padding_is_no_fault_until_it_is_used() {
    #[vector]
    fn relay(far: Sym<u32>, near: Gm<u32>, padded: Gm<u32>, used: usize) {
        for i in 0..4 {
            near[i] = padded[i];
        }
        put(far, near, 4, peer());
        barrier_all();
        assert!(far[used] < 9);
    }
    assert_bug(TWO_PES, UNWRITTEN, &["`far[3]`"], |pe, mended| {
        let padded = pe.alloc(4)?;
        padded.write_at(0, &[1, 2, 3])?;
        relay::launch(pe, 1, &pe.symmetric(4)?, &pe.alloc(4)?, &padded, 3 - mended as usize)
    });
}

#[test]
fn a_block_does_not_inherit_ub() {
    #[vector]
    fn count(output: Gm<u32>, mended: bool) {
        let counter = ub!(u32, 1);
        if block_idx().x == 0 || mended {
            counter[0] = 0;
        }
        output[block_idx().x * 16] = counter[0] + 1;
    }
    assert_bug(ONE_PE, UNWRITTEN, &["`counter[0]`"], |pe, mended| {
        count::launch(pe, 9, &pe.alloc(9 * 16)?, mended)
    });
}

#[test]
fn a_tiles_padding_matters_only_if_it_reaches_a_result() {
    #[vector]
    fn reduce(output: Gm<f32>, input: Gm<f32>, mended: bool) {
        let (tile, sum) = (tile!(f32, 1, 8), tile!(f32, 1, 1));
        tload(tile, input);
        tile.set_valid(1, 8);
        tadds(tile, tile, 1.0);
        if mended {
            tile.set_valid(1, 5);
        }
        trowsum(sum, tile);
        tstore(output, sum);
    }
    assert_bug(ONE_PE, UNWRITTEN, &["row 0, column 5", "tfillpad"], |pe, mended| {
        reduce::launch(pe, 1, &pe.alloc(1)?, &pe.alloc_zeroed(5)?, mended)
    });
}

#[test]
fn a_signal_that_was_never_zeroed() {
    #[vector]
    fn greet(signal: Sym<u32>) {
        signal_op(signal, 1, Update::Set, peer());
        wait_until(signal, Cmp::Eq, 1);
    }
    assert_bug(TWO_PES, UNWRITTEN, &["symmetric_zeroed"], |pe, mended| {
        greet::launch(pe, 1, &if mended { pe.symmetric_zeroed(1) } else { pe.symmetric(1) }?)
    });
}

#[test]
fn the_host_is_warned_of_a_buffer_that_nothing_wrote() {
    let world = checked(1, Model::Pto);
    world.run(|pe| pe.alloc::<u32>(4)?.read()).unwrap();
    assert_eq!(world.warnings()[0].code(), "unwritten-buffer");
}

/// Each operation overflows in a kernel exactly where Rust's `checked_` method gives `None`.
macro_rules! overflows_like_rust {
    ($($name:ident($x:ident, $y:ident: $ty:ty) { $($plain:expr => $checked:expr,)* })*) => {$(
        #[test]
        #[allow(unused_variables)]
        fn $name() {$({
            #[simt_vf]
            fn kernel(output: Gm<$ty>, xs: Gm<$ty>, $y: $ty) {
                let $x = xs[thread_idx().x];
                if thread_idx().x == 1 {
                    output[0] = $plain;
                }
            }
            let edges = [0, 1, 9, <$ty>::MIN, <$ty>::MAX, <$ty>::MAX / 2 + 1];
            for ($x, $y) in edges.into_iter().flat_map(|x| edges.map(|y| (x, y))) {
                let found = checked(1, Model::Pto).run(|pe| {
                    // The other lanes are not active, and so cannot overflow.
                    let xs = crate::oracle::upload(pe, &[<$ty>::MAX, $x, <$ty>::MIN])?;
                    let output = pe.alloc(1)?;
                    kernel::launch(pe, (1, 3), &output, &xs, $y)?;
                    Ok(output.read()?[0])
                });
                let found = found.map(|values| values[0]).map_err(|error| error.code());
                assert_eq!(found, $checked.ok_or("overflow"), "{} of {:?}", stringify!($plain), ($x, $y));
            }
        })*}
    )*};
}

overflows_like_rust! {
    signed_overflow(x, y: i32) {
        x + y => x.checked_add(y),
        x - y => x.checked_sub(y),
        x * y => x.checked_mul(y),
        -x => x.checked_neg(),
        x.abs() => x.checked_abs(),
        x << y => u32::try_from(y).ok().and_then(|y| x.checked_shl(y)),
        x.pow(y as u32 % 40) => x.checked_pow(y as u32 % 40),
        x.wrapping_mul(y).wrapping_add(x) => Some(x.wrapping_mul(y).wrapping_add(x)),
    }
    narrow_overflow(x, y: u8) {
        x + y => x.checked_add(y),
        x * y => x.checked_mul(y),
        x >> y => x.checked_shr(y.into()),
        x.next_power_of_two() => x.checked_next_power_of_two(),
        x.saturating_add(y).div_ceil(7) => Some(x.saturating_add(y).div_ceil(7)),
    }
    wide_overflow(x, y: u64) {
        x - y => x.checked_sub(y),
        x * y => x.checked_mul(y),
        x.next_multiple_of(8) => x.checked_next_multiple_of(8),
        x.abs_diff(y) => Some(x.abs_diff(y)),
    }
}

#[test]
fn a_shuffle_uses_only_the_lanes_that_it_reads() {
    #[simt_vf]
    fn spread(output: Gm<u32>, source: u32) {
        let (shared, i) = (ub!(u32, 32), thread_idx().x);
        if i == 3 {
            shared[i] = 7;
        }
        output[i] = warp::shfl(shared[i], source) + 1;
    }
    assert_bug(ONE_PE, UNWRITTEN, &[], |pe, mended| {
        spread::launch(pe, (1, 32), &pe.alloc(32)?, 2 + mended as u32)
    });
}

#[test]
fn scalar_code_does_not_launder_a_tile() {
    #[vector]
    fn leak(output: Gm<f32>, mended: bool) {
        let tile = tile!(f32, 1, 8);
        if mended {
            texpands(tile, 0.0);
        }
        tadds(tile, tile, 1.0);
        output[0] = tile.buffer()[0];
    }
    assert_bug(ONE_PE, UNWRITTEN, &[], |pe, mended| leak::launch(pe, 1, &pe.alloc(1)?, mended));
}

#[test]
fn arithmetic_overflows_even_if_nothing_uses_it() {
    #[simt_vf]
    fn unused(x: u32, y: u32, z: u32) {
        let mut _sum = (x - 3).wrapping_add(1);
        let _ = 1u32 << y;
        if z * 2 == 0 {}
    }
    for wrong in [[2, 0, 0], [3, 32, 0], [3, 0, u32::MAX]] {
        assert_bug(ONE_PE, &["overflow"], &[], |pe, mended| {
            let [x, y, z] = if mended { [3, 31, 7] } else { wrong };
            unused::launch(pe, (1, 1), x, y, z)
        });
    }
    let lowered = unused::ir().lower(Target::Ascend950).unwrap().to_string();
    assert!(!lowered.contains(" = "), "{lowered}");
}

#[test]
fn an_open_range_overflows_where_rust_does() {
    #[vector]
    fn count(last: Gm<i8>, start: i8, step: usize, items: u32) {
        let mut left = items;
        for i in (start..).step_by(step) {
            last[0] = i;
            left -= 1;
            if left == 0 {
                break;
            }
        }
    }
    #[vector]
    fn count_to(end: u8) {
        for i in 250u8.. {
            if i == end {
                break;
            }
        }
    }
    assert_bug(ONE_PE, &["overflow"], &["255 + 1", "250u8.."], |pe, mended| {
        count_to::launch(pe, 1, 255 - mended as u8)
    });
    let cases = [
        (120, 1, 7),
        (120, 1, 8),
        (120, 3, 3),
        (120, 3, 4),
        (121, 3, 3),
        (-128, 200, 2),
        (-128, 200, 3),
        (0, 256, 2),
    ];
    for (start, step, items) in cases {
        let found = checked(1, Model::Pto).run(|pe| {
            let last = pe.alloc(1)?;
            count::launch(pe, 1, &last, start, step, items)?;
            Ok(i64::from(last.read()?[0]))
        });
        // Rust computes the successor of each item that it yields.
        let last = i64::from(start) + step as i64 * i64::from(items - 1);
        let expected = if last < i8::MAX.into() { Ok(vec![last]) } else { Err("overflow") };
        assert_eq!(found.map_err(|error| error.code()), expected, "{start}, {step}, {items}");
    }
}
