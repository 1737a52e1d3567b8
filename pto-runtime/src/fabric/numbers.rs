//! Tiles compute in `f32`, `i32` or `i64`, and round or wrap as they store the result.

use std::cell::Cell;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use pto_ir::ir::{Constant, Scalar, TileBinary, TileUnary};
use pto_ir::lang::bf16;
use pto_math::{Accuracy, Elementary, vectorised};

use super::halves;

/// A loop reads so many elements before it writes any, so a result may replace its operand.
const CHUNK: usize = 16;

/// A number for all elements, or one for each.
#[derive(Clone, Copy)]
pub(crate) enum Operand<'a, W> {
    One(W),
    Many(&'a [Cell<W>]),
}

/// A type that tiles compute in.
pub(crate) trait Working: Pod + Default + PartialOrd + std::fmt::Display {
    /// The elements that need no widening.
    const ELEMENT: Scalar;
    const IS_INTEGER: bool = Self::ELEMENT.is_integer();

    fn widen(element: Scalar, bytes: &[u8], values: &mut [Self]);
    fn narrow(element: Scalar, values: &[Self], bytes: &mut [u8]);
    fn of(constant: Constant) -> Self;
    fn apply(op: TileUnary, accuracy: Accuracy, to: &[Cell<Self>], xs: &[Cell<Self>]);
    /// An integer divisor must not be 0.
    fn scalar(op: TileBinary, x: Self, y: Self) -> Self;
    /// `to[i] = xs[i] op ys[i]`
    fn combine(op: TileBinary, to: &[Cell<Self>], xs: &[Cell<Self>], ys: Operand<'_, Self>);
}

/// Calls a generic function with the type that tiles of an element compute in.
macro_rules! in_working_type {
    ($element:expr, $function:ident $arguments:tt) => {
        match $element {
            element if element.is_float() => $function::<f32> $arguments,
            element if element.max_value() <= i32::MAX.into() => $function::<i32> $arguments,
            _ => $function::<i64> $arguments,
        }
    };
}

pub(super) use in_working_type;

#[inline(always)]
pub(super) fn map<X: Copy, T: Pod>(to: &[Cell<T>], xs: &[Cell<X>], function: impl Fn(X) -> T) {
    zip_three(to, xs, xs, xs, move |x, _, _| function(x));
}

#[inline(always)]
fn convert<X: Copy, Y>(from: &[X], to: &mut [Y], function: impl Fn(X) -> Y) {
    vectorised(
        #[inline(always)]
        || to.iter_mut().zip(from).for_each(|(to, &from)| *to = function(from)),
    );
}

/// Ends an iteration that is a vector already. The compiler might else gather lanes from several.
#[inline(always)]
pub(super) fn keep_chunks_apart() {
    std::hint::black_box(());
}

/// `to[i] = function(xs[i], ys[i], zs[i])`
#[inline(always)]
pub(super) fn zip_three<X: Copy, Y: Copy, Z: Copy, T: Pod>(
    to: &[Cell<T>],
    xs: &[Cell<X>],
    ys: &[Cell<Y>],
    zs: &[Cell<Z>],
    function: impl Fn(X, Y, Z) -> T,
) {
    vectorised(
        #[inline(always)]
        || {
            let operands = xs
                .as_chunks::<CHUNK>()
                .0
                .iter()
                .zip(ys.as_chunks::<CHUNK>().0)
                .zip(zs.as_chunks::<CHUNK>().0);
            for (to, ((xs, ys), zs)) in to.as_chunks::<CHUNK>().0.iter().zip(operands) {
                let mut results = [T::zeroed(); CHUNK];
                for n in 0..CHUNK {
                    results[n] = function(xs[n].get(), ys[n].get(), zs[n].get());
                }
                to.iter().zip(results).for_each(|(to, result)| to.set(result));
                keep_chunks_apart();
            }
            for n in to.len() / CHUNK * CHUNK..to.len() {
                to[n].set(function(xs[n].get(), ys[n].get(), zs[n].get()));
            }
        },
    );
}

#[inline(always)]
pub(super) fn zip<W: Copy, T: Pod>(
    to: &[Cell<T>],
    xs: &[Cell<W>],
    ys: Operand<'_, W>,
    function: impl Fn(W, W) -> T,
) {
    match ys {
        Operand::One(y) => map(to, xs, move |x| function(x, y)),
        Operand::Many(ys) => zip_three(to, xs, ys, ys, |x, y, _| function(x, y)),
    }
}

/// The arithmetic of each element-wise instruction: its function on floats, and on integers if its
/// row allows them. The matches have no other arm, so a row without arithmetic does not build.
macro_rules! arithmetic {
    ($kind:ident) => {
        #[allow(unused_variables, reason = "integers have no elementary functions")]
        fn apply(op: TileUnary, accuracy: Accuracy, to: &[Cell<Self>], xs: &[Cell<Self>]) {
            match op {
                TileUnary::Abs => map(to, xs, pick!($kind, f32::abs, Self::wrapping_abs)),
                TileUnary::Neg => map(to, xs, pick!($kind, |x: f32| -x, Self::wrapping_neg)),
                TileUnary::Relu => map(to, xs, pick!($kind, |x: f32| x.max(0.0), |x: Self| x.max(0))),
                TileUnary::Exp => pick!($kind, Elementary::Exp.apply(accuracy, to, xs)),
                TileUnary::Log => pick!($kind, Elementary::Ln.apply(accuracy, to, xs)),
                TileUnary::Sqrt => pick!($kind, map(to, xs, f32::sqrt)),
                TileUnary::Rsqrt => pick!($kind, map(to, xs, |x: f32| x.sqrt().recip())),
                TileUnary::Recip => pick!($kind, map(to, xs, f32::recip)),
                TileUnary::Not => map(to, xs, pick!($kind, |x| not_defined(x, x), |x: Self| !x)),
            }
        }

        arithmetic! {
            Add => pick!($kind, |x, y| x + y, Self::wrapping_add),
            Sub => pick!($kind, |x, y| x - y, Self::wrapping_sub),
            Mul => pick!($kind, |x, y| x * y, Self::wrapping_mul),
            Div => pick!($kind, |x, y| x / y, Self::wrapping_div),
            Min => Self::min,
            Max => Self::max,
            And => pick!($kind, not_defined, |x: Self, y: Self| x & y),
            Or => pick!($kind, not_defined, |x: Self, y: Self| x | y),
            Xor => pick!($kind, not_defined, |x: Self, y: Self| x ^ y),
            Shl => pick!($kind, not_defined, |x: Self, y: Self| x.wrapping_shl(y as u32)),
            Shr => pick!($kind, not_defined, |x: Self, y: Self| x.wrapping_shr(y as u32)),
            Fmod => pick!($kind, |x: f32, y: f32| x - (x / y).trunc() * y, Self::wrapping_rem),
            Rem => pick!($kind, floored_remainder, |x: Self, y: Self| {
                let rest: Self = x.wrapping_rem(y);
                if rest != 0 && (rest < 0) != (y < 0) { rest + y } else { rest }
            }),
            Pow => pick!($kind, f32::powf, |x: Self, y: Self| match y {
                0.. => x.wrapping_pow(y as u32),
                _ => if x == 1 || x == -1 { x.pow((y & 1) as u32) } else { 0 },
            }),
            Prelu => pick!($kind, |x: f32, y: f32| if x > 0.0 { x } else { x * y }, not_defined),
        }
    };
    ($($op:ident => $function:expr,)*) => {
        #[inline(always)]
        fn scalar(op: TileBinary, x: Self, y: Self) -> Self {
            match op {
                $(TileBinary::$op => $function(x, y),)*
            }
        }

        fn combine(op: TileBinary, to: &[Cell<Self>], xs: &[Cell<Self>], ys: Operand<'_, Self>) {
            match op {
                $(TileBinary::$op => zip(to, xs, ys, $function),)*
            }
        }
    };
}

fn not_defined<W>(_: W, _: W) -> W {
    unreachable!("its row does not allow this type")
}

/// Each step is rounded, as on the chips.
#[inline(always)]
fn floored_remainder(x: f32, y: f32) -> f32 {
    let rest: f32 = x - (x / y).floor() * y;
    if rest * y < 0.0 { rest + y } else { rest }
}

/// The first expression for floats, or the second for integers.
macro_rules! pick {
    (floats, $float:expr $(, $integer:expr)?) => {
        $float
    };
    (integers, $float:expr, $integer:expr) => {
        $integer
    };
    (integers, $float:expr) => {
        unreachable!("its row allows only floats")
    };
}

impl Working for f32 {
    const ELEMENT: Scalar = Scalar::F32;

    fn widen(element: Scalar, bytes: &[u8], values: &mut [Self]) {
        match element {
            Scalar::F16 => halves::widen(cast_slice(bytes), values),
            Scalar::Bf16 => convert(cast_slice(bytes), values, |bits: u16| {
                f32::from_bits(u32::from(bits) << 16)
            }),
            Scalar::F32 => values.copy_from_slice(cast_slice(bytes)),
            byte if byte.is_narrow() => {
                let table: &[f32; 256] = byte.values();
                convert(bytes, values, |code: u8| table[usize::from(code)])
            }
            other => unreachable!("the verifier allows no arithmetic on tiles of `{other}`"),
        }
    }

    fn narrow(element: Scalar, values: &[Self], bytes: &mut [u8]) {
        match element {
            Scalar::F16 => halves::narrow(values, cast_slice_mut(bytes)),
            Scalar::Bf16 => convert(values, cast_slice_mut(bytes), bf16::from_f32),
            Scalar::F32 => bytes.copy_from_slice(cast_slice(values)),
            // With the type a constant, these two become vector code.
            Scalar::F8e4m3 => convert(values, bytes, |x: f32| Scalar::F8e4m3.encode(x)),
            Scalar::F8e5m2 => convert(values, bytes, |x: f32| Scalar::F8e5m2.encode(x)),
            Scalar::Hif8 => convert(values, bytes, |x: f32| Scalar::Hif8.encode(x)),
            other => unreachable!("the verifier allows no arithmetic on tiles of `{other}`"),
        }
    }

    fn of(constant: Constant) -> Self {
        constant.as_float() as f32
    }

    arithmetic!(floats);
}

macro_rules! integers {
    ($($integer:ident $element:ident),*) => {$(
        impl Working for $integer {
            const ELEMENT: Scalar = Scalar::$element;

            fn widen(element: Scalar, bytes: &[u8], values: &mut [Self]) {
                match (element.size(), element.is_signed()) {
                    (size, _) if size == Self::BITS / 8 => values.copy_from_slice(cast_slice(bytes)),
                    (1, true) => convert(cast_slice(bytes), values, |x: i8| x.into()),
                    (1, false) => convert(cast_slice(bytes), values, |x: u8| x.into()),
                    (2, true) => convert(cast_slice(bytes), values, |x: i16| x.into()),
                    (2, false) => convert(cast_slice(bytes), values, |x: u16| x.into()),
                    (4, true) => convert(cast_slice(bytes), values, |x: i32| x as Self),
                    (4, false) => convert(cast_slice(bytes), values, |x: u32| x as Self),
                    _ => unreachable!("`{element}` is wider than its working type"),
                }
            }

            fn narrow(element: Scalar, values: &[Self], bytes: &mut [u8]) {
                match element.size() {
                    size if size == Self::BITS / 8 => bytes.copy_from_slice(cast_slice(values)),
                    1 => convert(values, bytes, |value| value as u8),
                    2 => convert(values, cast_slice_mut(bytes), |value| value as u16),
                    4 => convert(values, cast_slice_mut(bytes), |value| value as u32),
                    _ => unreachable!("`{element}` is wider than its working type"),
                }
            }

            fn of(constant: Constant) -> Self {
                constant.as_integer() as Self
            }

            arithmetic!(integers);
        }
    )*};
}

integers!(i32 I32, i64 I64);
