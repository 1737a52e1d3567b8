//! Operators, methods and casts on every scalar type, against plain Rust.

use pto_runtime::prelude::*;

use crate::oracle::{UNCHECKED, like_rust, on_one_pe_in};

macro_rules! integers {
    ($($module:ident: $t:ident)*) => {$(
        mod $module {
            use super::*;

            like_rust! {
                total(x, y: $t) -> [$t; 24] {
                    let n = y as u32;
                    [
                        x.wrapping_add(y), x.wrapping_sub(y), x.wrapping_mul(y), x.wrapping_neg(), x & y, x | y, x ^ y, !x,
                        x.saturating_add(y), x.saturating_sub(y), x.saturating_mul(y), x.min(y), x.max(y), x.abs_diff(y) as $t,
                        x.wrapping_shl(n), x.wrapping_shr(n), x << 3, x >> 5u8, x.rotate_left(n), x.rotate_right(n),
                        x.swap_bytes(), x.reverse_bits(), x.wrapping_pow(n % 9), x.clamp(3, 100),
                    ]
                }
                division(x, y: $t) -> [$t; 7] { [x / y, x % y, x.div_euclid(y), x.rem_euclid(y), x / 8, x % 8, x / 7] }
                counts(x, y: $t) -> [u32; 7] {
                    let order = (x < y) as u32 | ((x <= y) as u32) << 1 | ((x > y) as u32) << 2 | ((x >= y) as u32) << 3
                        | ((x == y) as u32) << 4 | ((x != y) as u32) << 5;
                    [order, x.count_ones(), x.count_zeros(), x.leading_zeros(), x.trailing_zeros(), x.leading_ones(), x.trailing_ones()]
                }
                to_integers(x, y: $t) -> [i64; 8] {
                    [x as i8 as i64, x as u8 as i64, x as i16 as i64, x as u16 as i64, x as i32 as i64, x as u32 as i64, x as i64, x as usize as i64]
                }
                to_floats(x, y: $t) -> [f64; 2] { [x as f32 as f64, x as f64] }
            }
        }
    )*};
}

integers!(of_i8: i8 of_u8: u8 of_i16: i16 of_u16: u16 of_i32: i32 of_u32: u32 of_i64: i64 of_usize: usize);

macro_rules! floats {
    ($($module:ident: $t:ident)*) => {$(
        mod $module {
            use super::*;

            like_rust! {
                exact(x, y: $t) -> [$t; 22] {
                    [
                        x + y, x - y, x * y, x / y, x % y, -x, x.abs(), x.sqrt(), x.floor(), x.ceil(), x.trunc(), x.round(),
                        x.round_ties_even(), x.fract(), x.recip(), x.signum(), x.mul_add(y, 0.5), x.clamp(-1.0, 2.0),
                        x.rem_euclid(y), x.div_euclid(y),
                        // Rust leaves open which zero these return.
                        x.min(y) + 0.0, x.max(y) + 0.0,
                    ]
                }
                functions(x, y: $t) -> [$t; 23] {
                    [
                        x.exp(), x.exp2(), x.exp_m1(), x.ln(), x.ln_1p(), x.log2(), x.log10(), x.log(y), x.sin(), x.sin_cos().1,
                        x.tan(), x.asin(), x.acos(), x.atan(), x.atan2(y), x.sinh(), x.cosh(), x.tanh(), x.cbrt(), x.hypot(y),
                        x.powf(y), x.powi(3), x.copysign(y),
                    ]
                }
                tests(x, y: $t) -> [u8; 10] {
                    [
                        (x < y) as u8, (x <= y) as u8, (x > y) as u8, (x >= y) as u8, (x == y) as u8, (x != y) as u8,
                        x.is_nan() as u8, x.is_finite() as u8, x.is_infinite() as u8, x.is_sign_negative() as u8,
                    ]
                }
                casts(x, y: $t) -> [i64; 9] {
                    [
                        x as i8 as i64, x as u8 as i64, x as i16 as i64, x as u16 as i64, x as i32 as i64, x as u32 as i64,
                        x as i64, x as u64 as i64, $t::from_bits(x.to_bits() ^ 1).to_bits() as i64,
                    ]
                }
                precision(x, y: $t) -> [f64; 2] { [x as f32 as f64, f64::from(x)] }
            }
        }
    )*};
}

floats!(of_f32: f32 of_f64: f64);

macro_rules! halves {
    ($($module:ident: $t:ident $pair:ident)*) => {$(
        mod $module {
            use super::*;

            like_rust! {
                arithmetic(x, y: $t) -> [$t; 7] { [x + y, x - y, x * y, x / y, -x, if x < y { x } else { y }, $t::ONE] }
                widening(x, y: $t) -> [f32; 3] { [x.to_f32(), f32::from(y), x.to_bits() as f32] }
                narrowing(x, y: f32) -> [$t; 2] { [$t::from_f32(x), $t::from_f32(x * y)] }
                pairs(x, y: $pair) -> [$pair; 7] {
                    [x + y, x - y, x * y, x / y, -x, $pair::new(x.y, y.x), if x == y { x } else { $pair::from_bits(y.to_bits() >> 16) }]
                }
            }
        }
    )*};
}

halves!(of_f16: f16 half2 of_bf16: bf16 bf16x2);

like_rust! {
    checked_operators(x, y: i32) -> [i32; 5] { [x + y, x - y, (x >> 16) * (y >> 17), -x, (x % 100).pow(3)] }
    signed_only(x, y: i16) -> [i16; 5] { [x.abs(), x.signum(), x.unsigned_abs() as i16, x.is_negative() as i16, y.wrapping_abs()] }
    unsigned_only(x, y: u32) -> [u32; 7] {
        [x.div_ceil(y), x.next_multiple_of(y), x.next_power_of_two(), x.is_power_of_two() as u32, x.isqrt(), y.ilog2(), x.is_multiple_of(y & 6) as u32]
    }
    associated_functions(x, y: u8) -> [u64; 6] {
        let wide: u64 = y.into();
        [u64::from(x), wide, u64::from(x > y), u8::max(x, y) as u64, std::cmp::min(x, y) as u64, size_of::<u16>() as u64 + u64::default()]
    }
}

#[simt_vf]
fn overflow(data: Gm<u8>) {
    data[thread_idx().x] = data[thread_idx().x] * 3 + 200;
}

#[test]
fn overflow_wraps() {
    let input: Vec<u8> = (0..=255).collect();
    // Check mode reports overflow.
    let found = on_one_pe_in(&UNCHECKED, |pe| {
        let data = crate::oracle::upload(pe, &input)?;
        overflow::launch(pe, (1, 256), &data)?;
        data.read()
    });
    assert_eq!(
        found.unwrap(),
        Vec::from_iter(input.iter().map(|x| x.wrapping_mul(3).wrapping_add(200)))
    );
}

macro_rules! every_half {
    ($($name:ident: $t:ident)*) => {$(
        /// Every value widens, and the floats at and around each tie narrow, as in the `half` crate.
        #[test]
        fn $name() {
            #[simt_vf]
            fn convert(halves: Gm<$t>, floats: Gm<f32>) {
                let i = block_idx().x * block_dim().x + thread_idx().x;
                (halves[i], floats[i]) = ($t::from_f32(floats[i]), halves[i].to_f32());
            }

            let halves = Vec::from_iter((0..3 << 16).map(|i: u32| $t::from_bits((i / 3) as u16)));
            let near_tie = |(i, half): (usize, &$t)| {
                let next = $t::from_bits(half.to_bits().wrapping_add(1));
                let tie = half.to_f32() / 2.0 + next.to_f32() / 2.0;
                [tie.next_down(), tie, tie.next_up()][i % 3]
            };
            let floats = Vec::from_iter(halves.iter().enumerate().map(near_tie));
            let (narrowed, widened) = crate::oracle::on_one_pe(|pe| {
                let buffers = (crate::oracle::upload(pe, &halves)?, crate::oracle::upload(pe, &floats)?);
                convert::launch(pe, (halves.len() / 256, 256), &buffers.0, &buffers.1)?;
                Ok((buffers.0.read()?, buffers.1.read()?))
            })
            .unwrap();
            let is_same = |x: f32, y: f32| x.to_bits() == y.to_bits() || x.is_nan() && y.is_nan();
            for i in 0..halves.len() {
                assert!(is_same(widened[i], halves[i].to_f32()), "{}", halves[i]);
                assert!(is_same(narrowed[i].to_f32(), $t::from_f32(floats[i]).to_f32()), "{}", floats[i]);
            }
        }
    )*};
}

every_half!(every_f16_converts: f16 every_bf16_converts: bf16);
