//! Methods of floating-point numbers. Each means what Rust's does.

use std::f64::consts::PI;

use super::Call;
use super::number_methods::methods;
use super::scalar::Float;
use crate::ir::{BinaryOp, CompareOp, Constant, Opcode, Operand, Scalar, UnaryOp};
use crate::stage::{Builder, Val};

methods! { FloatPaths for Float;
    direct {
        sqrt() = Sqrt;
        cbrt() = Cbrt;
        floor() = Floor;
        ceil() = Ceil;
        trunc() = Trunc;
        round() = Round;
        round_ties_even() = RoundTiesEven;
        exp() = Exp;
        exp2() = Exp2;
        exp_m1() = ExpM1;
        ln() = Ln;
        ln_1p() = Ln1p;
        log2() = Log2;
        log10() = Log10;
        sin() = Sin;
        cos() = Cos;
        tan() = Tan;
        asin() = Asin;
        acos() = Acos;
        atan() = Atan;
        sinh() = Sinh;
        cosh() = Cosh;
        tanh() = Tanh;
        powi(exponent: i32) = Powi;
        powf(exponent: T) = Powf;
        atan2(other: T) = Atan2;
        hypot(other: T) = Hypot;
        copysign(sign: T) = Copysign;
    }
    composed {
        recip(x) -> T, |builder| { builder.binary(BinaryOp::Div, builder.number_like(x, 1), x) }
        fract(x) -> T, |builder| {
            let whole = builder.unary(UnaryOp::Trunc, x);
            builder.binary(BinaryOp::Sub, x, whole)
        }
        log(x, base: T) -> T, |builder| {
            let [x, base] = [x, base].map(|number| builder.unary(UnaryOp::Ln, number));
            builder.binary(BinaryOp::Div, x, base)
        }
        sin_cos(x) -> (T, T), |builder| {
            crate::stage::Parts::Many([UnaryOp::Sin, UnaryOp::Cos].map(|op| builder.unary(op, x).into()).into())
        }
        to_degrees(x) -> T, |builder| { scale(builder, x, 180.0 / PI) }
        to_radians(x) -> T, |builder| { scale(builder, x, PI / 180.0) }
        is_nan(x) -> bool, |builder| { builder.compare(CompareOp::Ne, x, x) }
        is_finite(x) -> bool, |builder| { compare_to_infinity(builder, CompareOp::Lt, x) }
        is_infinite(x) -> bool, |builder| { compare_to_infinity(builder, CompareOp::Eq, x) }
        is_sign_positive(x) -> bool, |builder| { compare_sign(builder, CompareOp::Gt, x) }
        is_sign_negative(x) -> bool, |builder| { compare_sign(builder, CompareOp::Lt, x) }
        to_f32(x) -> f32, |builder| { builder.cast(x, Scalar::F32) }
        to_f64(x) -> f64, |builder| { builder.cast(x, Scalar::F64) }
    }

    /// The error function.
    pub fn erf(self) -> Call<T> {
        Call::operation(Opcode::Unary(UnaryOp::Erf), &[self.operand()])
    }

    /// `1 / sqrt(self)`, rounded after each step.
    pub fn rsqrt(self) -> Call<T> {
        self.sqrt().then(Self::recip)
    }

    /// `T::from_f32(value)`: the nearest `T`.
    pub fn from_f32(value: Val<f32>) -> Call<T> {
        Call::new(move |builder| builder.cast(value.operand(), T::SCALAR))
    }

    /// `T::from_f64(value)`: the nearest `T`.
    pub fn from_f64(value: Val<f64>) -> Call<T> {
        Call::new(move |builder| builder.cast(value.operand(), T::SCALAR))
    }
}

fn scale(builder: &mut Builder, x: Operand, factor: f64) -> Operand {
    builder.binary(BinaryOp::Mul, x, Constant::float(builder.scalar_of(x), factor).into())
}

fn compare_to_infinity(builder: &mut Builder, op: CompareOp, x: Operand) -> Operand {
    let magnitude = builder.unary(UnaryOp::Abs, x);
    builder.compare(op, magnitude, Constant::float(builder.scalar_of(x), f64::INFINITY).into())
}

fn compare_sign(builder: &mut Builder, op: CompareOp, x: Operand) -> Operand {
    let unit = builder.binary(BinaryOp::Copysign, builder.number_like(x, 1), x);
    builder.compare_with(op, unit, 0)
}
