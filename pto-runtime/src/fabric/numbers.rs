//! Tiles compute in `f32` or `i64`, and round or wrap as they store the result.

#![expect(
    unsafe_code,
    reason = "calls code that was compiled for AVX2 once the host is known to have it"
)]

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use pto_ir::ir::{Constant, Scalar, TileBinary, TileUnary};
use pto_ir::lang::{bf16, f16};

/// Runs `work`, whose loops are inlined here, with the host's widest common vectors.
#[inline(always)]
pub(super) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the host has AVX2.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// A type that tiles compute in.
pub(crate) trait Working: Copy + Default + PartialOrd {
    const IS_INTEGER: bool;

    /// Appends the elements in `bytes`.
    fn widen(element: Scalar, bytes: &[u8], values: &mut Vec<Self>);
    fn narrow(element: Scalar, values: &[Self], bytes: &mut [u8]);
    fn of(constant: Constant) -> Self;
    fn apply(op: TileUnary, values: &mut [Self]);
    /// `xs[i] = xs[i] op ys[i]`. An integer divisor must not be 0.
    fn combine(op: TileBinary, xs: &mut [Self], ys: impl Iterator<Item = Self>);
}

#[inline(always)]
fn map<W: Copy>(values: &mut [W], function: impl Fn(W) -> W) {
    vectorised(|| values.iter_mut().for_each(|value| *value = function(*value)));
}

#[inline(always)]
fn zip<X: Copy, Y>(xs: &mut [X], ys: impl Iterator<Item = Y>, function: impl Fn(X, Y) -> X) {
    vectorised(|| xs.iter_mut().zip(ys).for_each(|(x, y)| *x = function(*x, y)));
}

#[inline(always)]
fn widen<T: Pod, W>(bytes: &[u8], values: &mut Vec<W>, convert: impl Fn(T) -> W) {
    vectorised(|| {
        values.extend(cast_slice::<u8, T>(bytes).iter().map(|&element| convert(element)))
    });
}

#[inline(always)]
fn narrow<T: Pod, W: Copy>(values: &[W], bytes: &mut [u8], convert: impl Fn(W) -> T) {
    zip(cast_slice_mut::<u8, T>(bytes), values.iter().copied(), |_, value| convert(value));
}

/// The arithmetic of each element-wise instruction: its function on floats, and on integers if its
/// row allows them. The matches have no other arm, so a row without arithmetic does not build.
macro_rules! arithmetic {
    ($kind:ident) => {
        fn apply(op: TileUnary, xs: &mut [Self]) {
            match op {
                TileUnary::Abs => pick!($kind, map(xs), f32::abs, i64::wrapping_abs),
                TileUnary::Neg => pick!($kind, map(xs), |x| -x, i64::wrapping_neg),
                TileUnary::Relu => pick!($kind, map(xs), |x| x.max(0.0), |x| x.max(0)),
                TileUnary::Exp => pick!($kind, map(xs), f32::exp),
                TileUnary::Log => pick!($kind, map(xs), f32::ln),
                TileUnary::Sqrt => pick!($kind, map(xs), f32::sqrt),
                TileUnary::Rsqrt => pick!($kind, map(xs), |x| x.sqrt().recip()),
                TileUnary::Recip => pick!($kind, map(xs), f32::recip),
            }
        }

        fn combine(op: TileBinary, xs: &mut [Self], ys: impl Iterator<Item = Self>) {
            match op {
                TileBinary::Add => pick!($kind, zip(xs, ys), |x, y| x + y, i64::wrapping_add),
                TileBinary::Sub => pick!($kind, zip(xs, ys), |x, y| x - y, i64::wrapping_sub),
                TileBinary::Mul => pick!($kind, zip(xs, ys), |x, y| x * y, i64::wrapping_mul),
                TileBinary::Div => pick!($kind, zip(xs, ys), |x, y| x / y, i64::wrapping_div),
                TileBinary::Min => pick!($kind, zip(xs, ys), f32::min, i64::min),
                TileBinary::Max => pick!($kind, zip(xs, ys), f32::max, i64::max),
            }
        }
    };
}

/// Runs a loop with the first function for floats, or with the second for integers.
macro_rules! pick {
    (floats, $run:ident($($xs:ident),*), $float:expr $(, $integer:expr)?) => { $run($($xs,)* $float) };
    (integers, $run:ident($($xs:ident),*), $float:expr, $integer:expr) => { $run($($xs,)* $integer) };
    (integers, $run:ident $xs:tt, $float:expr) => { unreachable!("its row allows only floats") };
}

impl Working for f32 {
    const IS_INTEGER: bool = false;

    fn widen(element: Scalar, bytes: &[u8], values: &mut Vec<Self>) {
        match element {
            Scalar::F16 => {
                let start = values.len();
                values.resize(start + bytes.len() / 2, 0.0);
                cast_slice::<u8, f16>(bytes).convert_to_f32_slice(&mut values[start..]);
            }
            Scalar::Bf16 => widen(bytes, values, |bits: u16| f32::from_bits(u32::from(bits) << 16)),
            Scalar::F32 => values.extend_from_slice(cast_slice(bytes)),
            other => unreachable!("the verifier allows no arithmetic on tiles of `{other}`"),
        }
    }

    fn narrow(element: Scalar, values: &[Self], bytes: &mut [u8]) {
        match element {
            Scalar::F16 => cast_slice_mut::<u8, f16>(bytes).convert_from_f32_slice(values),
            Scalar::Bf16 => narrow(values, bytes, bf16::from_f32),
            Scalar::F32 => bytes.copy_from_slice(cast_slice(values)),
            other => unreachable!("the verifier allows no arithmetic on tiles of `{other}`"),
        }
    }

    fn of(constant: Constant) -> Self {
        constant.as_float() as f32
    }

    arithmetic!(floats);
}

impl Working for i64 {
    const IS_INTEGER: bool = true;

    fn widen(element: Scalar, bytes: &[u8], values: &mut Vec<Self>) {
        match (element.size(), element.is_signed()) {
            (1, true) => widen::<i8, _>(bytes, values, i64::from),
            (1, false) => widen::<u8, _>(bytes, values, i64::from),
            (2, true) => widen::<i16, _>(bytes, values, i64::from),
            (2, false) => widen::<u16, _>(bytes, values, i64::from),
            (4, true) => widen::<i32, _>(bytes, values, i64::from),
            (4, false) => widen::<u32, _>(bytes, values, i64::from),
            (8, _) => values.extend_from_slice(cast_slice(bytes)),
            (size, _) => unreachable!("no integer has {size} bytes"),
        }
    }

    fn narrow(element: Scalar, values: &[Self], bytes: &mut [u8]) {
        match element.size() {
            1 => narrow(values, bytes, |value| value as u8),
            2 => narrow(values, bytes, |value| value as u16),
            4 => narrow(values, bytes, |value| value as u32),
            8 => bytes.copy_from_slice(cast_slice(values)),
            size => unreachable!("no integer has {size} bytes"),
        }
    }

    fn of(constant: Constant) -> Self {
        constant.as_integer() as i64
    }

    arithmetic!(integers);
}
