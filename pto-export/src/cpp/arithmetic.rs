//! Arithmetic with Rust's meaning.
//!
//! An operator of C++ is printed where it means the same. Otherwise the operation is a function of `support/scalar.h`,
//! named after Rust's method: signed overflow is undefined in C++, narrow integers promote, and shifts are not masked.

use pto_ir::ir::{BinaryOp, CompareOp, Constant, Opcode, Operand, Scalar, UnaryOp};

use super::expression::{Expression, call};
use super::printer::Printer;
use super::types::element_type;

/// `None` if the opcode is not arithmetic.
pub(super) fn operation(
    printer: &mut Printer<'_>,
    opcode: Opcode,
    operands: &[Operand],
    result: Option<Scalar>,
) -> Option<Expression> {
    if !matches!(
        opcode,
        Opcode::Unary(_)
            | Opcode::Binary(_)
            | Opcode::Compare(_)
            | Opcode::MulAdd
            | Opcode::Select
            | Opcode::Cast
            | Opcode::Bitcast
    ) {
        return None;
    }
    let (scalar, result, all) = (printer.element(operands[0]), result?, printer.operands(operands));
    Some(match opcode {
        Opcode::Unary(op) => unary(op, scalar, &all[0]),
        Opcode::Binary(op) => binary(op, scalar, [&all[0], &all[1]], operands[1].constant()),
        Opcode::Compare(op) => compare(op, scalar, [&all[0], &all[1]]),
        Opcode::MulAdd => call("rs::mul_add", all),
        Opcode::Select => all[0].choose(&all[1], &all[2]),
        Opcode::Cast => cast(&all[0], scalar, result),
        _ => call(format!("rs::bit_cast<{}>", element_type(result)), all),
    })
}

fn is_native_float(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::F32 | Scalar::F64)
}

/// Whether C++ computes in the type itself.
fn is_wide(scalar: Scalar) -> bool {
    scalar.is_integer() && scalar.size() >= 4
}

fn cast(x: &Expression, from: Scalar, to: Scalar) -> Expression {
    let is_plain =
        |scalar: Scalar| scalar.is_integer() || scalar == Scalar::Bool || is_native_float(scalar);
    match is_plain(from) && is_plain(to) && !(from.is_float() && to.is_integer()) {
        true if from == to => x.clone(),
        true => call(element_type(to), [x]),
        false => call(format!("rs::cast<{}>", element_type(to)), [x]),
    }
}

/// A function of C's library. The 16-bit types compute in `float`, and round once more.
fn elementary(name: &str, scalar: Scalar, operands: &[&Expression]) -> Expression {
    let working: Scalar = if scalar == Scalar::F64 { scalar } else { Scalar::F32 };
    let suffix: &str = if working == Scalar::F32 { "f" } else { "" };
    cast(
        &call(format!("::{name}{suffix}"), operands.iter().map(|x| cast(x, scalar, working))),
        working,
        scalar,
    )
}

fn unary(op: UnaryOp, scalar: Scalar, x: &Expression) -> Expression {
    use UnaryOp::*;
    let name: &str = match op {
        Not if scalar == Scalar::Bool => return x.negated(),
        Not if is_wide(scalar) => return x.prefixed("~"),
        Not => return call(element_type(scalar), [x.prefixed("~")]),
        Neg if is_native_float(scalar) => return x.prefixed("-"),
        Neg | WrappingNeg => return call("rs::neg", [x]),
        Abs | WrappingAbs => return call("rs::abs", [x]),
        CountOnes | LeadingZeros | TrailingZeros | SwapBytes | ReverseBits | Isqrt => {
            return call(format!("rs::{op}"), [x]);
        }
        RoundTiesEven => "rint",
        ExpM1 => "expm1",
        Ln => "log",
        Ln1p => "log1p",
        Sqrt | Cbrt | Floor | Ceil | Trunc | Round | Exp | Exp2 | Log2 | Log10 | Sin | Cos
        | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh | Erf => op.name(),
    };
    elementary(name, scalar, &[x])
}

fn binary(
    op: BinaryOp,
    scalar: Scalar,
    [x, y]: [&Expression; 2],
    known: Option<Constant>,
) -> Expression {
    use BinaryOp::*;
    let wraps: bool = is_native_float(scalar) || (is_wide(scalar) && !scalar.is_signed());
    let is_within = |range: std::ops::Range<i128>| {
        is_wide(scalar) && known.is_some_and(|y| range.contains(&y.as_integer()))
    };
    let either = |means_the_same: bool, operator: &str, name: &str| match means_the_same {
        true => x.infix(operator, y),
        false => call(format!("rs::{name}"), [x, y]),
    };
    let bitwise = |operator: &str| match is_wide(scalar) {
        true => x.infix(operator, y),
        false => call(element_type(scalar), [x.infix(operator, y)]),
    };
    match op {
        Add | WrappingAdd => either(wraps, "+", "add"),
        Sub | WrappingSub => either(wraps, "-", "sub"),
        Mul | WrappingMul => either(wraps, "*", "mul"),
        Div => either(is_native_float(scalar) || is_within(1..i128::MAX), "/", "div"),
        Rem if scalar.is_float() => elementary("fmod", scalar, &[x, y]),
        Rem => either(is_within(1..i128::MAX), "%", "rem"),
        Shl | WrappingShl => either(wraps && is_within(0..scalar.bits().into()), "<<", "shl"),
        Shr | WrappingShr => either(is_within(0..scalar.bits().into()), ">>", "shr"),
        And if scalar == Scalar::Bool => x.infix("&&", y),
        Or if scalar == Scalar::Bool => x.infix("||", y),
        And => bitwise("&"),
        Or => bitwise("|"),
        Xor => bitwise("^"),
        Pow | WrappingPow => call("rs::pow", [x, y]),
        SaturatingAdd | SaturatingSub | SaturatingMul | RotateLeft | RotateRight | Min | Max
        | Powi => call(format!("rs::{op}"), [x, y]),
        Powf => elementary("pow", scalar, &[x, y]),
        Atan2 | Hypot | Copysign => elementary(op.name(), scalar, &[x, y]),
    }
}

fn compare(op: CompareOp, scalar: Scalar, [x, y]: [&Expression; 2]) -> Expression {
    if scalar.packed_half().is_some() {
        let equal: Expression = call("rs::equal", [x, y]);
        return if op == CompareOp::Eq { equal } else { equal.negated() };
    }
    let [x, y] = [x, y].map(|x| {
        if scalar.is_float() && !is_native_float(scalar) {
            cast(x, scalar, Scalar::F32)
        } else {
            x.clone()
        }
    });
    let [holds, fails]: [&str; 2] = match op {
        CompareOp::Eq => ["==", "!="],
        CompareOp::Ne => ["!=", "=="],
        CompareOp::Lt => ["<", ">="],
        CompareOp::Le => ["<=", ">"],
        CompareOp::Gt => [">", "<="],
        CompareOp::Ge => [">=", "<"],
    };
    // With a NaN, neither an order nor its opposite holds.
    if scalar.is_float() {
        x.infix(holds, &y)
    } else {
        x.infix(holds, &y).with_opposite(x.infix(fails, &y))
    }
}
