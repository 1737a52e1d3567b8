//! Tiles compute in `f32` or `i64`, and round or wrap as they store the result.

#![expect(
    unsafe_code,
    reason = "calls code that was compiled for AVX2 once the host is known to have it"
)]

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use pto_ir::ir::{Constant, ReduceOp, Scalar, TileBinary, TileUnary};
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

pub(super) trait Working: Copy + Default + PartialOrd {
    /// Appends the elements in `bytes`.
    fn widen(element: Scalar, bytes: &[u8], values: &mut Vec<Self>);
    fn narrow(element: Scalar, values: &[Self], bytes: &mut [u8]);
    fn of(constant: Constant) -> Self;
    fn apply(op: TileUnary, values: &mut [Self]);
    /// `xs[i] = xs[i] op ys[i]`. An integer divisor must not be 0.
    fn combine(op: TileBinary, xs: &mut [Self], ys: impl Iterator<Item = Self>);
}

pub(super) fn combining(op: ReduceOp) -> TileBinary {
    match op {
        ReduceOp::Sum => TileBinary::Add,
        ReduceOp::Max => TileBinary::Max,
        ReduceOp::Min => TileBinary::Min,
    }
}

#[inline(always)]
fn map<W: Copy>(values: &mut [W], function: impl Fn(W) -> W) {
    vectorised(|| values.iter_mut().for_each(|value| *value = function(*value)));
}

#[inline(always)]
fn zip<X, Y>(xs: &mut [X], ys: impl Iterator<Item = Y>, function: impl Fn(X, Y) -> X)
where
    X: Copy,
{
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

impl Working for f32 {
    fn widen(element: Scalar, bytes: &[u8], values: &mut Vec<Self>) {
        match element {
            Scalar::F16 => {
                let start = values.len();
                values.resize(start + bytes.len() / 2, 0.0);
                cast_slice::<u8, f16>(bytes).convert_to_f32_slice(&mut values[start..]);
            }
            Scalar::Bf16 => widen(bytes, values, |bits: u16| f32::from_bits(u32::from(bits) << 16)),
            _ => values.extend_from_slice(cast_slice(bytes)),
        }
    }

    fn narrow(element: Scalar, values: &[Self], bytes: &mut [u8]) {
        match element {
            Scalar::F16 => cast_slice_mut::<u8, f16>(bytes).convert_from_f32_slice(values),
            Scalar::Bf16 => narrow(values, bytes, bf16::from_f32),
            _ => bytes.copy_from_slice(cast_slice(values)),
        }
    }

    fn of(constant: Constant) -> Self {
        constant.as_float() as f32
    }

    fn apply(op: TileUnary, values: &mut [Self]) {
        match op {
            TileUnary::Abs => map(values, f32::abs),
            TileUnary::Neg => map(values, |x| -x),
            TileUnary::Relu => map(values, |x| x.max(0.0)),
            TileUnary::Exp => map(values, f32::exp),
            TileUnary::Log => map(values, f32::ln),
            TileUnary::Sqrt => map(values, f32::sqrt),
            TileUnary::Rsqrt => map(values, |x| x.sqrt().recip()),
            TileUnary::Recip => map(values, f32::recip),
        }
    }

    fn combine(op: TileBinary, xs: &mut [Self], ys: impl Iterator<Item = Self>) {
        match op {
            TileBinary::Add => zip(xs, ys, |x, y| x + y),
            TileBinary::Sub => zip(xs, ys, |x, y| x - y),
            TileBinary::Mul => zip(xs, ys, |x, y| x * y),
            TileBinary::Div => zip(xs, ys, |x, y| x / y),
            TileBinary::Min => zip(xs, ys, f32::min),
            TileBinary::Max => zip(xs, ys, f32::max),
        }
    }
}

impl Working for i64 {
    fn widen(element: Scalar, bytes: &[u8], values: &mut Vec<Self>) {
        match (element.size(), element.is_signed()) {
            (1, true) => widen::<i8, _>(bytes, values, i64::from),
            (1, false) => widen::<u8, _>(bytes, values, i64::from),
            (2, true) => widen::<i16, _>(bytes, values, i64::from),
            (2, false) => widen::<u16, _>(bytes, values, i64::from),
            (4, true) => widen::<i32, _>(bytes, values, i64::from),
            (4, false) => widen::<u32, _>(bytes, values, i64::from),
            _ => values.extend_from_slice(cast_slice(bytes)),
        }
    }

    fn narrow(element: Scalar, values: &[Self], bytes: &mut [u8]) {
        match element.size() {
            1 => narrow(values, bytes, |value| value as u8),
            2 => narrow(values, bytes, |value| value as u16),
            4 => narrow(values, bytes, |value| value as u32),
            _ => bytes.copy_from_slice(cast_slice(values)),
        }
    }

    fn of(constant: Constant) -> Self {
        constant.as_integer() as i64
    }

    fn apply(op: TileUnary, values: &mut [Self]) {
        match op {
            TileUnary::Abs => map(values, i64::wrapping_abs),
            TileUnary::Neg => map(values, i64::wrapping_neg),
            TileUnary::Relu => map(values, |x| x.max(0)),
            _ => unreachable!("the verifier allows `t{op}` only on floats"),
        }
    }

    fn combine(op: TileBinary, xs: &mut [Self], ys: impl Iterator<Item = Self>) {
        match op {
            TileBinary::Add => zip(xs, ys, i64::wrapping_add),
            TileBinary::Sub => zip(xs, ys, i64::wrapping_sub),
            TileBinary::Mul => zip(xs, ys, i64::wrapping_mul),
            TileBinary::Div => zip(xs, ys, i64::wrapping_div),
            TileBinary::Min => zip(xs, ys, i64::min),
            TileBinary::Max => zip(xs, ys, i64::max),
        }
    }
}
