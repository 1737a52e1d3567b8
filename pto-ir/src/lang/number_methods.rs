//! Methods that integers and floats share. Each means what Rust's does.

use std::ops::Neg;

use super::Call;
use super::scalar::{Element, Float, Integer, Number, Scalar};
use super::{bf16x2, half2};
use crate::ir::{BinaryOp, CompareOp, Opcode, UnaryOp};
use crate::stage::{Val, constant};

/// Defines methods that are a single operation with a result of the receiver's type.
macro_rules! direct_methods {
    ($($name:ident($($argument:ident: $ty:ty)?) = $op:ident $(where [$($bound:tt)*])?;)*) => {$(
        #[doc = concat!("As Rust's `", stringify!($name), "`.")]
        pub fn $name(self $(, $argument: Val<$ty>)?) -> Call<T> $(where T: $($bound)*)? {
            Call::operation(direct_methods!(@opcode $op $($argument)?), &[self.operand() $(, $argument.operand())?])
        }
    )*};
    (@opcode $op:ident) => { Opcode::Unary(UnaryOp::$op) };
    (@opcode $op:ident $argument:ident) => { Opcode::Binary(BinaryOp::$op) };
}

/// Defines methods from several operations. The body sees each argument as an `Operand`.
macro_rules! composed_methods {
    ($($name:ident($this:ident $(, $argument:ident: $ty:ty)*) -> $result:ty $(where [$($bound:tt)*])?, |$builder:ident| $body:block)*) => {$(
        #[doc = concat!("As Rust's `", stringify!($name), "`.")]
        pub fn $name(self $(, $argument: Val<$ty>)*) -> Call<$result> $(where T: $($bound)*)? {
            let $this = self.operand();
            $(let $argument = $argument.operand();)*
            Call::new(move |$builder| $body)
        }
    )*};
}

pub(super) use {composed_methods, direct_methods};

impl<T: Element> Val<T> {
    direct_methods! {
        abs() = Abs where [Neg];
        min(other: T) = Min;
        max(other: T) = Max;
    }
}

impl<T: Number> Val<T> {
    composed_methods! {
        clamp(x, min: T, max: T) -> T, |builder| {
            let is_ordered = builder.compare(CompareOp::Le, min, max);
            let is_invalid = builder.unary(UnaryOp::Not, is_ordered);
            builder.panic_if(is_invalid, "`clamp` needs `min <= max`");
            let is_below = builder.compare(CompareOp::Lt, x, min);
            let raised = builder.select(is_below, min, x);
            let is_above = builder.compare(CompareOp::Gt, raised, max);
            builder.select(is_above, max, raised)
        }
        signum(x) -> T where [Neg], |builder| {
            if builder.scalar_of(x).is_integer() {
                let raised = builder.binary_with(BinaryOp::Max, x, -1);
                return builder.binary_with(BinaryOp::Min, raised, 1);
            }
            let unit = builder.binary(BinaryOp::Copysign, builder.number_like(x, 1), x);
            let is_nan = builder.compare(CompareOp::Ne, x, x);
            builder.select(is_nan, x, unit)
        }
        rem_euclid(x, divisor: T) -> T, |builder| {
            let remainder = builder.binary(BinaryOp::Rem, x, divisor);
            let (abs, add) = match builder.scalar_of(x) {
                scalar if scalar.is_float() => (UnaryOp::Abs, BinaryOp::Add),
                scalar if scalar.is_signed() => (UnaryOp::WrappingAbs, BinaryOp::WrappingAdd),
                _ => return remainder,
            };
            let magnitude = builder.unary(abs, divisor);
            let raised = builder.binary(add, remainder, magnitude);
            let is_negative = builder.compare_with(CompareOp::Lt, remainder, 0);
            builder.select(is_negative, raised, remainder)
        }
        div_euclid(x, divisor: T) -> T, |builder| {
            let mut quotient = builder.binary(BinaryOp::Div, x, divisor);
            let add = match builder.scalar_of(x) {
                scalar if scalar.is_signed() => BinaryOp::WrappingAdd,
                scalar if scalar.is_integer() => return quotient,
                _ => {
                    quotient = builder.unary(UnaryOp::Trunc, quotient);
                    BinaryOp::Add
                }
            };
            let is_positive = builder.compare_with(CompareOp::Gt, divisor, 0);
            let step = builder.select(is_positive, builder.number_like(x, -1), builder.number_like(x, 1));
            let adjusted = builder.binary(add, quotient, step);
            let remainder = builder.binary(BinaryOp::Rem, x, divisor);
            let is_negative = builder.compare_with(CompareOp::Lt, remainder, 0);
            builder.select(is_negative, adjusted, quotient)
        }
    }
}

#[expect(clippy::should_implement_trait, reason = "they stand for those traits inside kernels")]
impl<T: Scalar> Val<T> {
    /// `T::default()`: zero.
    pub fn default() -> Call<T> {
        Call::new(|_| constant(T::default()).into_parts())
    }

    /// `T::from(value)`: a conversion that loses nothing.
    pub fn from<U: Scalar>(value: Val<U>) -> Call<T>
    where
        T: From<U>,
    {
        Call::new(move |builder| {
            let is_bool_to_float = U::SCALAR == crate::ir::Scalar::Bool && T::SCALAR.is_float();
            let mut value = value.operand();
            if is_bool_to_float {
                value = builder.cast(value, crate::ir::Scalar::U8);
            }
            builder.cast(value, T::SCALAR)
        })
    }

    /// As Rust's `into`.
    pub fn into<U: Scalar + From<T>>(self) -> Call<U> {
        Val::<U>::from(self)
    }
}

/// A float or a packed pair.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a floating-point number or a packed pair"
)]
pub trait Encoded: Element {
    /// The unsigned integer of the same size.
    type Word: Integer;
}

impl<T: Float> Encoded for T {
    type Word = T::Bits;
}

impl Encoded for half2 {
    type Word = u32;
}

impl Encoded for bf16x2 {
    type Word = u32;
}

impl<T: Encoded> Val<T> {
    /// As Rust's `to_bits`.
    pub fn to_bits(self) -> Call<T::Word> {
        Call::operation(Opcode::Bitcast, &[self.operand()])
    }

    /// `T::from_bits(bits)`.
    pub fn from_bits(bits: Val<T::Word>) -> Call<T> {
        Call::operation(Opcode::Bitcast, &[bits.operand()])
    }

    /// As Rust's `mul_add`.
    pub fn mul_add(self, factor: Val<T>, addend: Val<T>) -> Call<T> {
        Call::operation(Opcode::MulAdd, &[self.operand(), factor.operand(), addend.operand()])
    }
}
