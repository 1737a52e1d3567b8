//! The meaning of arithmetic on single scalars.
//!
//! Constant folding uses it, and so does generated code for whatever the host has no
//! instruction for. Operands must have types that the verifier accepts.

use crate::ir::{BinaryOp, CompareOp, Constant, Opcode, Scalar, UnaryOp};

/// The result of an arithmetic opcode. It is `None` if the opcode is not arithmetic, or if a
/// division faults. Overflow wraps.
pub fn evaluate(opcode: Opcode, operands: &[Constant], result: Scalar) -> Option<Constant> {
    if result.packed_half().is_some() && !matches!(opcode, Opcode::Bitcast | Opcode::Select) {
        return each_half(opcode, operands, result);
    }
    match (opcode, operands) {
        (Opcode::Unary(op), &[x]) if result.is_float() => float_unary(op, x),
        (Opcode::Unary(op), &[x]) => Some(Constant::integer(result, integer_unary(op, x)?)),
        (Opcode::Binary(op), &[x, y]) if result.is_float() => float_binary(op, x, y),
        (Opcode::Binary(op), &[x, y]) => Some(Constant::integer(result, integer_binary(op, x, y)?)),
        (Opcode::Compare(op), &[x, y]) => Some(Constant::boolean(compare(op, x, y))),
        (Opcode::MulAdd, &[x, y, z]) => Some(mul_add(x, y, z)),
        (Opcode::Select, &[condition, x, y]) => Some(if condition.bits() != 0 { x } else { y }),
        (Opcode::Cast, &[x]) => Some(cast(x, result)),
        (Opcode::Bitcast, &[x]) => Some(Constant::from_bits(result, x.bits())),
        _ => None,
    }
}

/// Whether there are operands of this type for which the operation [`overflows`].
pub fn can_overflow(opcode: Opcode, scalar: Scalar) -> bool {
    use BinaryOp::{Add, Mul, Pow, Shl, Shr, Sub};
    scalar.is_integer()
        && matches!(
            opcode,
            Opcode::Unary(UnaryOp::Neg | UnaryOp::Abs)
                | Opcode::Binary(Add | Sub | Mul | Pow | Shl | Shr)
        )
}

/// Whether a debug build of Rust would panic on this operation.
pub fn overflows(opcode: Opcode, operands: &[Constant]) -> bool {
    let Some(scalar) = operands.first().map(|x| x.scalar()).filter(|s| s.is_integer()) else {
        return false;
    };
    let operand = |index: usize| operands[index].as_integer();
    let exact = match opcode {
        Opcode::Unary(UnaryOp::Neg) => Some(-operand(0)),
        Opcode::Unary(UnaryOp::Abs) => Some(operand(0).abs()),
        Opcode::Binary(BinaryOp::Add) => Some(operand(0) + operand(1)),
        Opcode::Binary(BinaryOp::Sub) => Some(operand(0) - operand(1)),
        Opcode::Binary(BinaryOp::Mul) => operand(0).checked_mul(operand(1)),
        Opcode::Binary(BinaryOp::Pow) => operand(0).checked_pow(operand(1) as u32),
        Opcode::Binary(BinaryOp::Shl | BinaryOp::Shr) => {
            return !(0..scalar.bits().into()).contains(&operand(1));
        }
        _ => return false,
    };
    !exact.is_some_and(|exact| (scalar.min_value()..=scalar.max_value()).contains(&exact))
}

fn each_half(opcode: Opcode, operands: &[Constant], result: Scalar) -> Option<Constant> {
    let half = |side: usize| {
        let halves = operands.iter().map(|operand| Some(operand.halves()?[side]));
        let halves = halves.collect::<Option<smallvec::SmallVec<[_; 3]>>>()?;
        evaluate(opcode, &halves, result.packed_half()?).map(Constant::bits)
    };
    Some(Constant::from_bits(result, half(0)? | half(1)? << 16))
}

fn integer_unary(op: UnaryOp, x: Constant) -> Option<i128> {
    let (bits, value) = (x.bits(), x.as_integer());
    let unused = 64 - x.scalar().bits();
    Some(match op {
        UnaryOp::Neg | UnaryOp::WrappingNeg => -value,
        UnaryOp::Not => !value,
        UnaryOp::Abs | UnaryOp::WrappingAbs => value.abs(),
        UnaryOp::CountOnes => bits.count_ones().into(),
        UnaryOp::LeadingZeros => (bits.leading_zeros() - unused).into(),
        UnaryOp::TrailingZeros => bits.trailing_zeros().min(x.scalar().bits()).into(),
        UnaryOp::SwapBytes => (bits.swap_bytes() >> unused).into(),
        UnaryOp::ReverseBits => (bits.reverse_bits() >> unused).into(),
        UnaryOp::Isqrt => bits.isqrt().into(),
        _ => return None,
    })
}

fn integer_binary(op: BinaryOp, x: Constant, y: Constant) -> Option<i128> {
    let scalar = x.scalar();
    let (a, b) = (x.as_integer(), y.as_integer());
    let saturate = |exact: i128| exact.clamp(scalar.min_value(), scalar.max_value());
    let amount = y.bits() as u32 % scalar.bits();
    let rotate_left = |by: u32| {
        let bits = i128::from(x.bits());
        bits << by | bits >> (scalar.bits() - by)
    };
    Some(match op {
        BinaryOp::Add | BinaryOp::WrappingAdd => a + b,
        BinaryOp::Sub | BinaryOp::WrappingSub => a - b,
        BinaryOp::Mul | BinaryOp::WrappingMul => a.wrapping_mul(b),
        BinaryOp::Div | BinaryOp::Rem if b == 0 || (b == -1 && a == scalar.min_value()) => {
            return None;
        }
        BinaryOp::Div => a / b,
        BinaryOp::Rem => a % b,
        BinaryOp::SaturatingAdd => saturate(a + b),
        BinaryOp::SaturatingSub => saturate(a - b),
        BinaryOp::SaturatingMul => saturate(a.saturating_mul(b)),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl | BinaryOp::WrappingShl => a << amount,
        BinaryOp::Shr | BinaryOp::WrappingShr => a >> amount,
        BinaryOp::RotateLeft => rotate_left(amount),
        BinaryOp::RotateRight => rotate_left(scalar.bits() - amount),
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::Pow | BinaryOp::WrappingPow => a.wrapping_pow(b as u32),
        BinaryOp::Powi
        | BinaryOp::Powf
        | BinaryOp::Atan2
        | BinaryOp::Hypot
        | BinaryOp::Copysign => {
            return None;
        }
    })
}

/// Computes in `f64` for `f64`, and in `f32` for the rest: the 16-bit types round once more.
macro_rules! in_working_precision {
    ($first:ident $(, $rest:ident)* => $body:expr) => {{
        let scalar = $first.scalar();
        if scalar == Scalar::F64 {
            let $first = $first.as_float();
            $(let $rest = $rest.as_float();)*
            Constant::float(scalar, $body)
        } else {
            let $first = $first.as_float() as f32;
            $(let $rest = $rest.as_float() as f32;)*
            from_f32(scalar, $body)
        }
    }};
}

fn from_f32(scalar: Scalar, value: f32) -> Constant {
    match scalar {
        Scalar::F16 => Constant::from_bits(scalar, half::f16::from_f32(value).to_bits().into()),
        Scalar::Bf16 => Constant::from_bits(scalar, half::bf16::from_f32(value).to_bits().into()),
        _ => Constant::float(scalar, value.into()),
    }
}

fn float_unary(op: UnaryOp, x: Constant) -> Option<Constant> {
    let sign = 1 << (x.scalar().bits() - 1);
    match op {
        UnaryOp::Neg => return Some(Constant::from_bits(x.scalar(), x.bits() ^ sign)),
        UnaryOp::Abs => return Some(Constant::from_bits(x.scalar(), x.bits() & !sign)),
        UnaryOp::Erf => return Some(Constant::float(x.scalar(), libm::erf(x.as_float()))),
        _ => {}
    }
    Some(in_working_precision!(x => match op {
        UnaryOp::Sqrt => x.sqrt(),
        UnaryOp::Cbrt => x.cbrt(),
        UnaryOp::Floor => x.floor(),
        UnaryOp::Ceil => x.ceil(),
        UnaryOp::Trunc => x.trunc(),
        UnaryOp::Round => x.round(),
        UnaryOp::RoundTiesEven => x.round_ties_even(),
        UnaryOp::Exp => x.exp(),
        UnaryOp::Exp2 => x.exp2(),
        UnaryOp::ExpM1 => x.exp_m1(),
        UnaryOp::Ln => x.ln(),
        UnaryOp::Ln1p => x.ln_1p(),
        UnaryOp::Log2 => x.log2(),
        UnaryOp::Log10 => x.log10(),
        UnaryOp::Sin => x.sin(),
        UnaryOp::Cos => x.cos(),
        UnaryOp::Tan => x.tan(),
        UnaryOp::Asin => x.asin(),
        UnaryOp::Acos => x.acos(),
        UnaryOp::Atan => x.atan(),
        UnaryOp::Sinh => x.sinh(),
        UnaryOp::Cosh => x.cosh(),
        UnaryOp::Tanh => x.tanh(),

        _ => return None,
    }))
}

fn float_binary(op: BinaryOp, x: Constant, y: Constant) -> Option<Constant> {
    if op == BinaryOp::Powi {
        return Some(in_working_precision!(x => x.powi(y.as_integer() as i32)));
    }
    Some(in_working_precision!(x, y => match op {
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x * y,
        BinaryOp::Div => x / y,
        BinaryOp::Rem => x % y,
        BinaryOp::Min => x.min(y),
        BinaryOp::Max => x.max(y),
        BinaryOp::Powf => x.powf(y),
        BinaryOp::Atan2 => x.atan2(y),
        BinaryOp::Hypot => x.hypot(y),
        BinaryOp::Copysign => x.copysign(y),
        _ => return None,
    }))
}

fn mul_add(x: Constant, y: Constant, z: Constant) -> Constant {
    in_working_precision!(x, y, z => x.mul_add(y, z))
}

/// Whether `x op y`.
pub fn holds<T: PartialOrd>(op: CompareOp, x: T, y: T) -> bool {
    match op {
        CompareOp::Eq => x == y,
        CompareOp::Ne => x != y,
        CompareOp::Lt => x < y,
        CompareOp::Le => x <= y,
        CompareOp::Gt => x > y,
        CompareOp::Ge => x >= y,
    }
}

/// Whether `x op y`.
pub fn compare(op: CompareOp, x: Constant, y: Constant) -> bool {
    match x.halves().zip(y.halves()) {
        // The verifier lets pairs be tested only for equality.
        Some((x, y)) => holds(op, x.map(Constant::as_float), y.map(Constant::as_float)),
        None if x.scalar().is_float() => holds(op, x.as_float(), y.as_float()),
        None => holds(op, x.as_integer(), y.as_integer()),
    }
}

fn cast(x: Constant, to: Scalar) -> Constant {
    match (x.scalar().is_float(), to.is_float()) {
        _ if x.scalar().is_narrow() => from_f32(to, x.as_float() as f32),
        _ if to.is_narrow() => {
            Constant::from_bits(to, to.encode(f32::from_bits(x.bits() as u32)).into())
        }
        (false, false) => Constant::integer(to, x.as_integer()),
        (true, false) => {
            Constant::integer(to, (x.as_float() as i128).clamp(to.min_value(), to.max_value()))
        }
        (false, true) => Constant::float_from_integer(to, x.as_integer()),
        (true, true) if x.scalar() == Scalar::F64 => Constant::float(to, x.as_float()),
        (true, true) => from_f32(to, x.as_float() as f32),
    }
}
