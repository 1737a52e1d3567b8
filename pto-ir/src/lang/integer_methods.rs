//! Methods of integers. Each means what Rust's does.

use super::Call;
use super::number_methods::methods;
use super::operators::Neg;
use super::scalar::Integer;
use crate::ir::{BinaryOp, CompareOp, Opcode, Operand, Scalar, UnaryOp};
use crate::stage::{Builder, Layout, Parts, Storage, Val};

methods! { IntegerPaths for Integer;
    direct {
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
    composed {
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
        overflowing_add(x, y: T) -> (T, bool), |builder| { Parts::many(overflowing(builder, BinaryOp::WrappingAdd, x, y).map(Parts::from)) }
        overflowing_sub(x, y: T) -> (T, bool), |builder| { Parts::many(overflowing(builder, BinaryOp::WrappingSub, x, y).map(Parts::from)) }
        overflowing_mul(x, y: T) -> (T, bool), |builder| { Parts::many(overflowing(builder, BinaryOp::WrappingMul, x, y).map(Parts::from)) }
        checked_add(x, y: T) -> Option<T>, |builder| { checked(builder, BinaryOp::WrappingAdd, x, y) }
        checked_sub(x, y: T) -> Option<T>, |builder| { checked(builder, BinaryOp::WrappingSub, x, y) }
        checked_mul(x, y: T) -> Option<T>, |builder| { checked(builder, BinaryOp::WrappingMul, x, y) }
        checked_neg(x) -> Option<T>, |builder| { checked(builder, BinaryOp::WrappingSub, builder.number_like(x, 0), x) }
        checked_div(x, y: T) -> Option<T>, |builder| { checked_division(builder, BinaryOp::Div, x, y) }
        checked_rem(x, y: T) -> Option<T>, |builder| { checked_division(builder, BinaryOp::Rem, x, y) }
        checked_shl(x, amount: u32) -> Option<T>, |builder| { checked_shift(builder, BinaryOp::WrappingShl, x, amount) }
        checked_shr(x, amount: u32) -> Option<T>, |builder| { checked_shift(builder, BinaryOp::WrappingShr, x, amount) }
        checked_abs(x) -> Option<T> where [Neg], |builder| {
            let magnitude = builder.unary(UnaryOp::WrappingAbs, x);
            let fits = builder.compare_with(CompareOp::Ge, magnitude, 0);
            builder.optional(fits, magnitude.into())
        }
        checked_pow(x, exponent: u32) -> Option<T>, |builder| { checked_power(builder, x, exponent) }

        // As in Rust, only unsigned integers have the rest.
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

/// The result of a wrapping `op`, and whether it has wrapped.
fn overflowing(builder: &mut Builder, op: BinaryOp, x: Operand, y: Operand) -> [Operand; 2] {
    let (scalar, result) = (builder.scalar_of(x), builder.binary(op, x, y));
    let [seen, exact] = match op {
        BinaryOp::WrappingAdd => [result, builder.binary(BinaryOp::SaturatingAdd, x, y)],
        BinaryOp::WrappingSub => [result, builder.binary(BinaryOp::SaturatingSub, x, y)],
        _ if scalar.size() < 8 => {
            let wide = if scalar.is_signed() { Scalar::I64 } else { Scalar::U64 };
            let [result, x, y] = [result, x, y].map(|narrow| builder.cast(narrow, wide));
            [result, builder.binary(op, x, y)]
        }
        _ => {
            // A product that has not wrapped can be divided back.
            let is_defined = can_divide(builder, result, x);
            let divisor = builder.select(is_defined, x, builder.number_like(x, 1));
            let quotient = builder.binary(BinaryOp::Div, result, divisor);
            let is_exact = builder.compare(CompareOp::Eq, quotient, y);
            let is_exact = builder.both(is_defined, is_exact);
            let is_zero = builder.compare_with(CompareOp::Eq, x, 0);
            let fits = builder.binary(BinaryOp::Or, is_exact, is_zero);
            return [result, builder.unary(UnaryOp::Not, fits)];
        }
    };
    [result, builder.compare(CompareOp::Ne, seen, exact)]
}

fn checked(builder: &mut Builder, op: BinaryOp, x: Operand, y: Operand) -> Parts {
    let [result, has_wrapped] = overflowing(builder, op, x, y);
    let fits = builder.unary(UnaryOp::Not, has_wrapped);
    builder.optional(fits, result.into())
}

fn can_divide(builder: &mut Builder, x: Operand, divisor: Operand) -> Operand {
    let (scalar, is_nonzero) =
        (builder.scalar_of(x), builder.compare_with(CompareOp::Ne, divisor, 0));
    if !scalar.is_signed() {
        return is_nonzero;
    }
    let [is_not_least, keeps_sign] = [(x, scalar.min_value()), (divisor, -1)]
        .map(|(side, edge)| builder.compare_with(CompareOp::Ne, side, edge));
    let fits = builder.binary(BinaryOp::Or, is_not_least, keeps_sign);
    builder.both(is_nonzero, fits)
}

fn checked_division(builder: &mut Builder, op: BinaryOp, x: Operand, y: Operand) -> Parts {
    let is_defined = can_divide(builder, x, y);
    let divisor = builder.select(is_defined, y, builder.number_like(y, 1));
    let result = builder.binary(op, x, divisor);
    builder.optional(is_defined, result.into())
}

fn checked_shift(builder: &mut Builder, op: BinaryOp, x: Operand, amount: Operand) -> Parts {
    let fits = builder.compare_with(CompareOp::Lt, amount, builder.scalar_of(x).bits().into());
    let result = builder.binary(op, x, amount);
    builder.optional(fits, result.into())
}

/// Any base but 0, 1 and -1 overflows within 64 steps, and those three never do.
fn checked_power(builder: &mut Builder, base: Operand, exponent: Operand) -> Parts {
    let steps = builder.binary_with(BinaryOp::Min, exponent, 64);
    let [steps, power] = [steps, builder.number_like(base, 1)].map(|start| {
        Storage::Value(start.into()).writable(builder, &Layout::One(builder.type_of(start)))
    });
    builder.repeat_until(|builder| {
        let [left, so_far] = [&steps, &power].map(|variable| variable.read(builder).operand());
        let [product, has_wrapped] = overflowing(builder, BinaryOp::WrappingMul, so_far, base);
        let is_done = builder.compare_with(CompareOp::Eq, left, 0);
        let stops = builder.binary(BinaryOp::Or, is_done, has_wrapped);
        let fewer = builder.binary_with(BinaryOp::WrappingSub, left, 1);
        let left = builder.select(stops, left, fewer);
        steps.write(builder, &left.into());
        power.write(builder, &product.into());
        stops
    });
    let left = steps.read(builder).operand();
    let fits = builder.compare_with(CompareOp::Eq, left, 0);
    let result = builder.binary(BinaryOp::WrappingPow, base, exponent);
    builder.optional(fits, result.into())
}
