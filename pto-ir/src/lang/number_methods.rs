//! Methods that integers and floats share. Each means what Rust's does.

use super::Call;
use super::operators::Neg;
use super::scalar::{Element, Float, Integer, Number};
use super::{bf16x2, half2};
use crate::ir::{BinaryOp, CompareOp, Opcode, UnaryOp};
use crate::stage::Val;

/// Defines the methods of one class of numbers, which `$paths` lets kernels call by their paths too.
///
/// A `direct` one is a single operation with a result of the receiver's type. A `composed` one has a
/// body, which sees each argument as an `Operand`. Any others follow as they are.
macro_rules! methods {
    (
        $paths:ident for $class:ident;
        direct { $($name:ident($($argument:ident: $ty:ty)?) = $op:ident $(where [$($bound:tt)*])?;)* }
        composed {
            $($other:ident($this:ident $(, $arguments:ident: $types:ty)*) -> $result:ty $(where [$($bounds:tt)*])?, |$builder:ident| $body:block)*
        }
        $($rest:tt)*
    ) => {
        #[pto_macros::paths($paths)]
        impl<T: $class> Val<T> {
            $(
                #[doc = concat!("As Rust's `", stringify!($name), "`.")]
                pub fn $name(self $(, $argument: Val<$ty>)?) -> Call<T> $(where T: $($bound)*)? {
                    Call::operation(methods!(@opcode $op $($argument)?), &[self.operand() $(, $argument.operand())?])
                }
            )*
            $(
                #[doc = concat!("As Rust's `", stringify!($other), "`.")]
                pub fn $other(self $(, $arguments: Val<$types>)*) -> Call<$result> $(where T: $($bounds)*)? {
                    let $this = self.operand();
                    $(let $arguments = $arguments.operand();)*
                    Call::new(move |$builder| $body)
                }
            )*
            $($rest)*
        }
    };
    (@opcode $op:ident) => { Opcode::Unary(UnaryOp::$op) };
    (@opcode $op:ident $argument:ident) => { Opcode::Binary(BinaryOp::$op) };
}

pub(super) use methods;

methods! { ElementPaths for Element;
    direct {
        abs() = Abs where [Neg];
        min(other: T) = Min;
        max(other: T) = Max;
    }
    composed {}
}

methods! { NumberPaths for Number;
    direct {}
    composed {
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

#[pto_macros::paths(EncodedPaths)]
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
