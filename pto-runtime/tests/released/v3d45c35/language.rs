//! Scalars and their methods, syntax, buffers, generics and helpers.

use pto_runtime::prelude::*;

use super::{in_every_mode, private, shared};

macro_rules! integers {
    ($($name:ident: $ty:ident, files $files:literal, |$x:ident, $y:ident| $first:expr, $more:tt;)*) => {
        $(integers!(@ $name $ty $files $x $y $first, $more);)*
    };
    (@ $name:ident $ty:ident $files:literal $x:ident $y:ident $first:expr, [$($more:expr),*]) => {
        like_rust! { $name -> i64, files $files; |t| ($x, $y, big) = (t as $ty * 3 + $first, (t % 4 + 1) as $ty, $ty::MAX - t as $ty);
            $x + $y, big - $y, $x * $y, $x / $y, $x % $y, $x & $y, $x | $y, $x ^ $y, !$x, $y << 2, big >> 3,
            $x < $y, $x <= $y, $x > $y, $x >= $y, $x == $y, $x != $y,
            $x.min($y), $x.max($y), $x.clamp(2, 9), $x.div_euclid($y), $x.rem_euclid($y), $ty::default(), $ty::from(t > 3),
            big.wrapping_add($x), $x.wrapping_sub(big), big.wrapping_mul($x), $x.wrapping_neg(), big.wrapping_shl(t + 70),
            big.wrapping_shr(t + 70), big.wrapping_pow(t), big.saturating_add($x), $x.saturating_sub(big), big.saturating_mul($x),
            $y.pow(3), big.isqrt(), big.ilog2(), $x.abs_diff(big), $x.count_ones(), $x.count_zeros(), $x.leading_ones(),
            $x.leading_zeros(), $x.trailing_ones(), $x.trailing_zeros(), $x.rotate_left(t), $x.rotate_right(t), $x.swap_bytes(),
            $x.reverse_bits(), big as i8, big as u16, $x as u32, $x as f32, (2..7).contains(&$x) $(, $more)*
        }
    };
}

integers! {
    of_i8: i8, files 0, |x, y| -9, [-x, x.abs()];
    of_i32: i32, files 1, |x, y| -9, [-x, x.abs(), x.signum(), x.wrapping_abs(), x.unsigned_abs(), x.is_positive(), x.is_negative()];
    of_isize: isize, files 0, |x, y| -9, [x.signum(), x.unsigned_abs()];
    of_u16: u16, files 0, |x, y| 0, [x.div_ceil(y), x.next_power_of_two()];
    of_u64: u64, files 0, |x, y| 0, [x.div_ceil(y), x.next_multiple_of(y), x.is_multiple_of(y), x.is_power_of_two(), x.next_power_of_two()];
}

like_rust! { of_other_integers -> i64, files 0; |t| (a, b, c, d) = (t as u8 + 120, t as i16 * 900 - 3000, t as i64 - 5, t as usize);
    a.wrapping_mul(3), a as i8, a / 7, b / 7, b >> 2, b.saturating_mul(20), c << 40, c % 3, d.pow(4), t.wrapping_sub(3), i32::from(b),
    { let wide: u64 = a.into(); wide }, u8::max(a, 124), std::cmp::min(b, 0), size_of::<u16>(), align_of::<u64>(), b'a',
}

macro_rules! floats {
    ($($name:ident: $ty:ident, files $files:literal;)*) => {$(
        like_rust! { $name -> f64, files $files; |t| (x, y, u) = (t as $ty * 0.75 - 2.5, t as $ty + 1.5, t as $ty / 8.0);
            x + y, x - y, x * y, x / y, x % y, -x, x.abs(), x.signum(), x.min(u), x.max(u), x.clamp(-1.0, 1.0), x.div_euclid(y),
            x.rem_euclid(y), x.sqrt(), x.cbrt(), x.recip(), x.mul_add(y, u), x.powi(3), y.powf(x), x.exp(), x.exp2(), x.exp_m1(),
            y.ln(), y.ln_1p(), y.log(u + 2.0), y.log2(), y.log10(), x.sin(), x.cos(), x.sin_cos().0, x.sin_cos().1, x.tan(), u.asin(),
            u.acos(), x.atan(), x.atan2(y), x.sinh(), x.cosh(), x.tanh(), x.hypot(y), x.floor(), x.ceil(), x.trunc(), x.fract(),
            x.round(), x.round_ties_even(), y.copysign(x), x.to_degrees(), x.to_radians(), x.sqrt().is_nan() as u8,
            (y / u).is_finite() as u8, (y / u).is_infinite() as u8, x.is_sign_positive() as u8, x.is_sign_negative() as u8,
            x.to_bits(), $ty::from_bits(x.to_bits() ^ 1), (x < u) as u8, (x == 0.5) as u8, x as i32, (x * 200.0) as u8, x as f32,
            f64::from(x), $ty::default(),
        }
    )*};
}

floats!(of_f32: f32, files 1; of_f64: f64, files 0;);

macro_rules! halves {
    ($($name:ident: $half:ident $pair:ident, files $files:literal;)*) => {$(
        like_rust! { $name -> f64, files $files;
            |t| (x, y, p) = ($half::from_f32(t as f32 * 0.3 - 1.0), $half::from_f64(t as f64 + 0.5), $pair::new($half::from_f32(t as f32), $half::ONE));
            (x + y).to_f32(), (x - y).to_f32(), (x * y).to_f64(), (x / y).to_f32(), (-x).to_bits(), x.max(y).to_f32(), f32::from(x),
            (x < y) as u8, $half::from_bits(x.to_bits() ^ 1).to_f32(), (p + p).to_bits(), (p * p).x.to_f32(), (p - p * p).to_bits(),
            (p / $pair::new(y, y)).y.to_f32(), (-p).to_bits(), $pair::from_bits(p.to_bits() >> 16).x.to_f32(), (p == p * p) as u8,
        }
    )*};
}

halves!(of_f16: f16 half2, files 1; of_bf16: bf16 bf16x2, files 0;);

rows! { beyond_rust: [vector] -> f64, files 1; |pe, me, next, prev, t| (x: Gm<f32> = private(pe, &[4.0, 0.5, 2049.0, -3.0])?) {
        let (p, q) = (half2::new(x[0] as f16, x[3] as f16), half2::new(x[1] as f16, x[0] as f16));
    }
    x[0].rsqrt() => 0.5;
    (x[1].erf() * 1e5).round() => 52050;
    x[0].to_f64() + f64::from_f32(x[1]) + f32::from_f64(0.25).to_f32() as f64 => 4.75;
    x[2] as f16 => 2048;
    x[2] as bf16 as i32 => 2048;
    (x[0] as f16).sqrt() => 2;
    (me as bf16).exp2() => 1 << me;
    p.min(q).x + p.max(q).y => 4.5;
    p.abs().y => 3;
    p.mul_add(q, p).y => -15;
    x[1u8] + x[3i64] => -2.5;
}

const LIMIT: u32 = 6;
const TABLE: [u32; 4] = [3, 1, 4, 1];

like_rust! { syntax -> i64, files 1; |t| (x, i) = (t * 5 + 1, t as usize % 4);
    if x < 9 { 1 } else if x % 2 == 0 { 2 } else { 3 },
    match x { 1 => 10, LIMIT | 11 => 20, n @ 12..=22 if n % 2 == 0 => n, 23..32 => 30, _ => 40 },
    match (x > 9, i) { (true, 0 | 1) => 1, (true, n) => n, (false, _) => 9 },
    matches!(x % 7, 1 | 4..=6),
    { let (mut n, mut steps) = (x, 0); while n != 1 { n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 }; steps += 1; } steps },
    { let mut k = 0; loop { k += 1; if k * k > x { break k; } } },
    { let mut h = 0; for k in (0..=t).rev().step_by(2) { h = h * 10 + k; } for k in (1..t).step_by(3) { h = h * 10 + k; } h },
    { let mut sum = 0; 'outer: for a in 0..LIMIT { for b in 0.. { if b > a { continue 'outer; } if a * b > x { break 'outer; } if b == 1 { continue; } sum += b; } } sum },
    'found: { if x % 3 == 0 { break 'found 1; } 2 },
    { let mut calls = 0; let both = t != 0 && { calls += 1; x / t > 5 }; let either = t == 0 || { calls += 10; x % t == 0 }; calls * 4 + both as u32 * 2 + either as u32 },
    { let mut grid = [[0; 2]; 4]; grid[i][1] = x; let [_, last] = grid[2]; last + TABLE[i] + grid.len() as u32 },
    { let mut pair = (x, (t, 2)); let (a, (b, _)) = pair; (pair.0, pair.1.0) = (b, a); pair.0 * 100 + pair.1.0 },
    { let mut n = x; n += 9; n -= 2; n *= 6; n /= 4; n %= 50; n <<= 3; n >>= 1; n |= 3; n &= 0x7e; n ^= 5; n },
    { const SHIFT: u32 = 2; type Byte = u8; use std::f32::consts::PI; ((x << SHIFT) as Byte).max(const { LIMIT as u8 * 2 }) + PI as u8 + cfg!(test) as u8 },
    { assert!(x > 0, "{x} is 0"); assert_eq!(x % 5, 1); assert_ne!(x, t); debug_assert!(i < 4); debug_assert_eq!(i, i); debug_assert_ne!(x, 0); if x == 0 { unreachable!() } x },
    { let size = dim3(x, 2, t); size.x * size.y + size.z },
}

#[device]
fn first_above(buffer: impl Buffer<Element = u32>, least: u32) -> (usize, bool) {
    for i in 0..buffer.len() {
        if buffer[i] > least {
            return (i, true);
        }
    }
    (0, false)
}

#[device]
fn through_gm(buffer: Gm<u32>) -> u32 {
    buffer[1]
}

rows! { buffers: [vector] -> i64, files 2; |pe, me, next, prev, t|
    (own: Gm<u32> = private(pe, &[5, 0x0403_0201, 7, 8])?, all: Sym<u32> = shared(pe, &[me, me + 10, me + 20, 0x0002_0001])?) {
        let near: Ub<u32> = ub!(u32, 8);
        for i in 0..8 { near[i] = i * i; }
        let far: Peer<u32> = all.on(next);
    }
    own.len() + 10 * near.len() + 100 * far.len() => 484;
    own.at(2)[1] => 8;
    own.slice(1, 2).len() => 2;
    own.at(4).is_empty() && !own.is_empty() => true;
    own.cast::<u8>()[6] => 3;
    own.cast::<u64>().len() => 2;
    through_gm(all.local()) => me + 10;
    first_above(near, 10).0 + 10 * first_above(own, 6).0 => 14;
    first_above(all, 1 << 20).1 => false;
    far[1] + far.at(1).slice(1, 1)[0] => 2 * next + 30;
    far.cast::<u16>()[7] => 2;
    { own[0] += near[3]; (if me == 1 { own } else { own.at(2) })[0] } => if me == 1 { 14 } else { 7 };
    { store_volatile(own.at(3), 9); thread_fence(); load_volatile(own.at(3)) } => 9;
}

#[device] fn same<T: Scalar>(x: T) -> bool { x == T::default() }
#[device] fn square<T: Element>(x: T) -> T { x * x }
#[device] fn count<T: Number, const N: usize>() -> T { let mut sum = T::ZERO; for _ in 0..N { sum += T::ONE; } sum + 1 as T }
#[device] fn low_bits<T: Integer>(x: T) -> u32 { (x & !(x - T::ONE)).count_ones() + x.trailing_zeros() }
#[device] fn root<T: Float>(x: T) -> T { -x.sqrt() }
#[device] fn magnitude<T: Number + std::ops::Neg<Output = T>>(x: T) -> T { x.abs() * (-x).signum() }
#[device] fn first<B: Elements>(buffer: B) -> B::Element { load_volatile(buffer) }
#[device] fn fetch<T: RmaElement>(buffer: impl Symmetric<Element = T>) -> T { g(buffer, 0) }
#[device] fn is_set<T: SignalWord>(signals: impl Signals<T>, value: impl Expected<T>) -> bool { test_all::<T>(signals, Cmp::Ge, value) }
#[device] fn peek<T: AmoWord + AmoAddend>(word: Sym<T>) -> T { amo::fetch(word, 0) }
#[device] fn words<const N: usize>(to: Gm<u32>, from: Sym<u32>) where Bits<N>: RmaWidth { get_bits::<N>(to, from, 1, 2); }
#[device] fn bump<B: AtomicArithmetic + AtomicExchange + AtomicBitwise + AtomicCounter>(cell: B, x: B::Element) -> B::Element {
    atomic_exch(cell, x); atomic_add(cell, x); atomic_or(cell, x); atomic_dec(cell, x)
}
#[device(simt)] fn pooled<T: ShuffleElement + ReduceElement>(x: T) -> T { warp::reduce_add(warp::shfl(x, 1)) }

rows! { bounds: [vector] -> i64, files 0; |pe, me, next, prev, t| (own: Gm<u32> = private(pe, &[5, 6])?, all: Sym<u32> = shared(pe, &[me + 7])?) {}
    same(me == 0) => me != 0;
    square(me + 2) + square(1.5f32) as u32 => (me + 2).pow(2) + 2;
    count::<f16, 4>() as i64 + count::<i8, 9>() as i64 => 15;
    low_bits(24u64) => 4;
    root(9.0f64) => -3;
    magnitude(4i16) => -4;
    first(own) + first(all.on(next)) => next + 12;
    fetch(all) + peek(all) => 14;
    is_set::<u32>(own, 5u32) => true;
    { words::<32>(own, all); own[0] } => 9;
    bump(own.at(1), 3) => 7;
}

rows! { simt_bounds: [simt 32] -> i64, files 0; |pe, me, next, prev, t| () {}
    pooled(t + 2) => 96;
}

#[vector]
fn parameters<T: Number, const N: usize>(found: Gm<T>, flag: bool, (a, b): (u8, i64), list: [T; N], pair: half2, size: Dim3) {
    found[0] = flag as u8 as T + a as T + b as T + list[N - 1] + pair.y as T + size.z as T;
}

#[test]
fn parameters_are_scalars_tuples_and_arrays() {
    in_every_mode(1, |pe| {
        let (found, pair) = (pe.symmetric::<f32>(1)?, half2::new(f16::ZERO, f16::from_f32(0.5)));
        parameters::launch::<f32, 2>(pe, 1, &found, true, (20, -300), [9.0, 4000.0], pair, dim3(1, 1, 50_000))?;
        assert_eq!(found.read()?, [53_721.5]);
        Ok(())
    });
}

#[vector(target = Ascend910B)] fn on_910b(found: Gm<u32>) { found[0] = 1; }
#[vector(target = Ascend910C)] fn on_910c(found: Gm<u32>) { found[0] = 2; }
#[device(vector, target = Ascend950)] fn three() -> u32 { 3 }
#[vector(target = Ascend950)] fn on_950(found: Gm<u32>) { found[0] = three(); }

#[test]
fn a_kernel_may_name_its_chip() {
    let found = [Target::Ascend910B, Target::Ascend910C, Target::Ascend950].map(|target| {
        let found = World::new(1).target(target).run(|pe| {
            let found = pe.alloc(1)?;
            match target {
                Target::Ascend910B => on_910b::launch(pe, 1, &found)?,
                Target::Ascend910C => on_910c::launch(pe, 1, &found)?,
                _ => on_950::launch(pe, 1, &found)?,
            }
            Ok(found.read()?[0])
        });
        found.unwrap()[0]
    });
    assert_eq!(found, [1, 2, 3]);
}

#[test]
fn run_mode_wraps_on_overflow() {
    #[vector]
    fn wrap(data: Gm<u8>) { data[0] = data[0] * 3 + 200; }

    let found = World::new(1).mode(Mode::Run).run(|pe| {
        let data = private(pe, &[100])?;
        wrap::launch(pe, 1, &data)?;
        data.read()
    });
    assert_eq!(found.unwrap(), [[244]]);
}

/// The vocabulary by its paths, without the prelude.
mod by_path {
    use pto_runtime::kernel::requirement::{AnyChip, AnyMode, Ascend910B, Ascend910C, Ascend950, Cube, Simt, Vector};
    use pto_runtime::kernel::{self, Call, Val};

    #[pto_runtime::vector]
    fn count(found: kernel::Gm<u32>) {
        found[0] = kernel::n_pes();
    }

    #[test]
    fn the_kernel_module_has_the_vocabulary() {
        let _: fn() -> Call<u32, Simt, AnyChip> = kernel::lane_id;
        let _: fn(Val<kernel::Team>) -> Call<(), AnyMode> = kernel::barrier;
        let found = pto_runtime::World::new(2).run(|pe| {
            let found = pe.alloc(1)?;
            count::launch(pe, 1, &found)?;
            found.read()
        });
        assert_eq!(found.unwrap(), [[2], [2]]);
    }
}

/// No match has a wildcard, so a new variant would break it.
#[test]
fn enums_are_exhaustive() {
    macro_rules! spelled {
        ($($ty:ident: $($variant:ident $name:literal)*;)*) => {$(
            assert_eq!($ty::ALL, [$($ty::$variant),*]);
            for &variant in $ty::ALL {
                let name = match variant { $($ty::$variant => $name),* };
                assert_eq!((variant.name(), $ty::from_name(name), &*variant.to_string()), (name, Some(variant), name));
            }
        )*};
    }
    spelled! {
        Cmp: Eq "eq" Ne "ne" Lt "lt" Le "le" Gt "gt" Ge "ge";
        Update: Set "set" Add "add";
        ReduceOp: Sum "sum" Max "max" Min "min";
        RoundMode: None "none" Rint "rint" Round "round" Floor "floor" Ceil "ceil" Trunc "trunc" Odd "odd";
    }
    assert_eq!((Cmp::Lt.swapped(), Cmp::Ne.swapped()), (Cmp::Gt, Cmp::Ne));
    for collective in [Collective::Broadcast, Collective::Gather, Collective::Scatter, Collective::Reduce(ReduceOp::Max)] {
        let name = match collective {
            Collective::Broadcast => "tbroadcast".into(),
            Collective::Gather => "tgather".into(),
            Collective::Scatter => "tscatter".into(),
            Collective::Reduce(op) => format!("treduce.{op}"),
        };
        assert_eq!(collective.to_string(), name);
    }
}

#[test]
fn structs_have_only_these_fields() {
    let Dim3 { x, y, z } = Dim3 { x: 1, y: 2, z: 3 };
    assert_eq!((dim3(x, y, z), &*dim3(x, y, z).to_string()), (dim3(1, 2, 3), "(1, 2, 3)"));
    assert_eq!(half2 { x: f16::ONE, y: f16::ZERO }.to_bits(), 0x3c00);
    assert_eq!(bf16x2 { x: bf16::ZERO, y: bf16::ONE }, bf16x2::from_bits(0x3f80_0000));
    assert_eq!(half2::default().to_string(), "(0, 0)");
}
