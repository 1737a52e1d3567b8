//! Methods of integers. Each means what Rust's does.

use std::ops::Neg;

use super::Call;
use super::number_methods::{composed_methods, direct_methods};
use super::scalar::Integer;
use crate::ir::{BinaryOp, CompareOp, Opcode, Operand, Scalar, UnaryOp};
use crate::stage::{Builder, Val};

impl<T: Integer> Val<T> {
    direct_methods! {
        wrapping_neg() = WrappingNeg;
        wrapping_abs() = WrappingAbs where [Neg];
        swap_bytes() = SwapBytes;
        reverse_bits() = ReverseBits;
        wrapping_add(other: T) = WrappingAdd;
        wrapping_sub(other: T) = WrappingSub;
        wrapping_mul(other: T) = WrappingMul;
        saturating_add(other: T) = SaturatingAdd;
        saturating_sub(other: T) = SaturatingSub;
        saturating_mul(other: T) = SaturatingMul;
        wrapping_shl(amount: u32) = WrappingShl;
        wrapping_shr(amount: u32) = WrappingShr;
        rotate_left(amount: u32) = RotateLeft;
        rotate_right(amount: u32) = RotateRight;
        pow(exponent: u32) = Pow;
        wrapping_pow(exponent: u32) = WrappingPow;
    }

    composed_methods! {
        count_ones(x) -> u32, |builder| { count(builder, UnaryOp::CountOnes, x) }
        leading_zeros(x) -> u32, |builder| { count(builder, UnaryOp::LeadingZeros, x) }
        trailing_zeros(x) -> u32, |builder| { count(builder, UnaryOp::TrailingZeros, x) }
        count_zeros(x) -> u32, |builder| { count_inverted(builder, UnaryOp::CountOnes, x) }
        leading_ones(x) -> u32, |builder| { count_inverted(builder, UnaryOp::LeadingZeros, x) }
        trailing_ones(x) -> u32, |builder| { count_inverted(builder, UnaryOp::TrailingZeros, x) }
        is_positive(x) -> bool where [Neg], |builder| { builder.compare_with(CompareOp::Gt, x, 0) }
        is_negative(x) -> bool where [Neg], |builder| { builder.compare_with(CompareOp::Lt, x, 0) }
        unsigned_abs(x) -> T::Unsigned where [Neg], |builder| {
            let magnitude = builder.unary(UnaryOp::WrappingAbs, x);
            builder.cast(magnitude, builder.scalar_of(x).unsigned())
        }
        abs_diff(x, other: T) -> T::Unsigned, |builder| {
            let high = builder.binary(BinaryOp::Max, x, other);
            let low = builder.binary(BinaryOp::Min, x, other);
            let difference = builder.binary(BinaryOp::WrappingSub, high, low);
            builder.cast(difference, builder.scalar_of(x).unsigned())
        }
        isqrt(x) -> T, |builder| {
            let is_negative = builder.compare_with(CompareOp::Lt, x, 0);
            builder.panic_if(is_negative, "`isqrt` needs a number that is not negative");
            builder.unary(UnaryOp::Isqrt, x)
        }
        ilog2(x) -> u32, |builder| {
            let is_invalid = builder.compare_with(CompareOp::Le, x, 0);
            builder.panic_if(is_invalid, "`ilog2` needs a positive number");
            let zeros = count(builder, UnaryOp::LeadingZeros, x);
            builder.binary_with(BinaryOp::Xor, zeros, (builder.scalar_of(x).bits() - 1).into())
        }
    }

    // As in Rust, only unsigned integers have these.
    composed_methods! {
        div_ceil(x, divisor: T) -> T where [Integer<Unsigned = T>], |builder| { div_ceil(builder, x, divisor) }
        next_multiple_of(x, divisor: T) -> T where [Integer<Unsigned = T>], |builder| {
            let multiples = div_ceil(builder, x, divisor);
            builder.binary(BinaryOp::Mul, multiples, divisor)
        }
        is_multiple_of(x, divisor: T) -> bool where [Integer<Unsigned = T>], |builder| {
            let nonzero = builder.binary_with(BinaryOp::Max, divisor, 1);
            let remainder = builder.binary(BinaryOp::Rem, x, nonzero);
            let is_zero = builder.compare_with(CompareOp::Eq, divisor, 0);
            let remainder = builder.select(is_zero, x, remainder);
            builder.compare_with(CompareOp::Eq, remainder, 0)
        }
        is_power_of_two(x) -> bool where [Integer<Unsigned = T>], |builder| {
            let ones = builder.unary(UnaryOp::CountOnes, x);
            builder.compare_with(CompareOp::Eq, ones, 1)
        }
        next_power_of_two(x) -> T where [Integer<Unsigned = T>], |builder| {
            let below = builder.binary_with(BinaryOp::WrappingSub, x, 1);
            let zeros = builder.unary(UnaryOp::LeadingZeros, below);
            let ones = builder.binary(BinaryOp::WrappingShr, builder.number_like(x, -1), zeros);
            let is_small = builder.compare_with(CompareOp::Le, x, 1);
            let ones = builder.select(is_small, builder.number_like(x, 0), ones);
            builder.binary_with(BinaryOp::Add, ones, 1)
        }
    }
}

fn count(builder: &mut Builder, op: UnaryOp, x: Operand) -> Operand {
    let count = builder.unary(op, x);
    builder.cast(count, Scalar::U32)
}

fn count_inverted(builder: &mut Builder, op: UnaryOp, x: Operand) -> Operand {
    let inverted = builder.unary(UnaryOp::Not, x);
    count(builder, op, inverted)
}

fn div_ceil(builder: &mut Builder, x: Operand, divisor: Operand) -> Operand {
    let quotient = builder.binary(BinaryOp::Div, x, divisor);
    let remainder = builder.binary(BinaryOp::Rem, x, divisor);
    let carry = builder.binary_with(BinaryOp::Min, remainder, 1);
    builder.binary(BinaryOp::WrappingAdd, quotient, carry)
}
