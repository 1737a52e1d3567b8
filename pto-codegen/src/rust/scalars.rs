//! Instructions on scalars. An integer is held as an unsigned one.

use std::mem::offset_of;

use pto_ir::ir::{CompareOp, Scalar};

use super::control::{Name, Text};
use crate::abi::Frame;
use crate::lanes::{Arithmetic, Conversion, Element, Op, Overflow, Stored, Update};

/// The type that reads an element with or without a sign.
pub(super) fn type_name(element: Element, signed: bool) -> &'static str {
    match (element, signed) {
        (Element::F32, _) => "f32",
        (Element::F64, _) => "f64",
        (Element::I8, false) => "u8",
        (Element::I16, false) => "u16",
        (Element::I32, false) => "u32",
        (Element::I64, false) => "u64",
        (Element::I8, true) => "i8",
        (Element::I16, true) => "i16",
        (Element::I32, true) => "i32",
        (Element::I64, true) => "i64",
    }
}

pub(super) fn literal(element: Element, bits: u64) -> String {
    let ty = type_name(element, false);
    match element.is_float() {
        true => format!("{ty}::from_bits({bits:#x})"),
        false => format!("{}{ty}", bits & (u64::MAX >> (64 - element.bits()))),
    }
}

/// The type in memory of a lane's element.
fn stored_name(stored: Stored, element: Element) -> &'static str {
    type_name(
        if stored.bytes < 4 { Element::integer(stored.bytes) } else { element },
        stored.signed,
    )
}

/// The immediate operand of the host's instructions for rounding.
pub(super) fn rounding(op: Arithmetic) -> Option<&'static str> {
    match op {
        Arithmetic::RoundTiesEven => Some("NEAREST"),
        Arithmetic::Floor => Some("DOWN"),
        Arithmetic::Ceil => Some("UP"),
        Arithmetic::Trunc => Some("TOWARDS_ZERO"),
        _ => None,
    }
}

/// The prelude's function for a conversion of halves, on vectors.
pub(super) fn half_conversion(conversion: Conversion) -> Option<&'static str> {
    match conversion {
        Conversion::FromHalf(Scalar::F16) => Some("from_f16"),
        Conversion::FromHalf(_) => Some("from_bf16"),
        Conversion::ToHalf(Scalar::F16) => Some("to_f16"),
        Conversion::ToHalf(_) => Some("to_bf16"),
        Conversion::Bitcast | Conversion::Cast { .. } | Conversion::Truncate => None,
    }
}

impl Text {
    pub(super) fn on_scalars(
        &mut self,
        op: &Op,
        operands: &[(Name, Element)],
        result: Option<Element>,
    ) -> Option<Name> {
        let x = Vec::from_iter(operands.iter().map(|operand| &*operand.0));
        let Some(element) = result else {
            let statement = effect(op, &x, operands);
            self.line(format_args!("{statement};"));
            return None;
        };
        let ty = type_name(element, false);
        let read_as = |n: usize, signed: bool| match signed {
            true => format!("({} as {})", x[n], type_name(operands[n].1, true)),
            false => x[n].to_owned(),
        };
        let atomic = || format!("AtomicU{}::from_ptr({} as _)", element.bits(), x[0]);
        let expression = match *op {
            Op::Constant(bits) => return Some(literal(element, bits).into()),
            Op::Frame => return Some("frame".into()),
            Op::Field(offset) => {
                let load = format_args!("load::<{ty}>(frame, {offset})");
                return Some(self.bind_at_start(format!("field{offset}_{ty}"), load));
            }
            Op::Argument(n) => {
                let field = offset_of!(Frame<'_>, invocation.arguments);
                let load = format_args!("load::<{ty}>(load(frame, {field}), {})", 8 * n);
                return Some(self.bind_at_start(format!("argument{n}"), load));
            }
            Op::Symbol(n) => format!("*symbols.add({n})"),
            Op::Address(slot) => format!("stack.wrapping_add({})", self.slots[slot.index()]),
            Op::Arithmetic(op) if element.is_float() => float_arithmetic(op, ty, &x),
            Op::Arithmetic(op) => format!("({}) as {ty}", integer_arithmetic(op, read_as)),
            Op::Compare { op, signed } => {
                format!("({} {} {}) as u8", read_as(0, signed), operator(op), read_as(1, signed))
            }
            Op::Overflows { op, signed } => {
                let op = match op {
                    Overflow::Add => "add",
                    Overflow::Sub => "sub",
                    Overflow::Mul => "mul",
                };
                format!("{}.overflowing_{op}({}).1 as u8", read_as(0, signed), read_as(1, signed))
            }
            Op::Select => format!("if {} != 0 {{ {} }} else {{ {} }}", x[0], x[1], x[2]),
            Op::Convert(Conversion::Cast { signed }) => {
                format!("{} as {} as {ty}", read_as(0, signed), type_name(element, signed))
            }
            Op::Convert(conversion) => match half_conversion(conversion) {
                Some(function) => format!("lane::<{ty}, _>({function}(splat({})), 0)", x[0]),
                None => format!("transmute::<_, {ty}>({})", x[0]),
            },
            Op::Load { offset, .. } => format!("load::<{ty}>({}, {offset})", x[0]),
            Op::CanStore(stored) => {
                let all = u32::MAX >> (32 - self.width);
                format!("({} >= LEAST_MASKED_BYTES || {} == {all}) as u8", stored.bytes, x[0])
            }
            Op::Gather(stored) => {
                format!(
                    "element::<{}>({}, {}).read_unaligned() as {ty}",
                    stored_name(stored, element),
                    x[0],
                    x[1]
                )
            }
            Op::AtomicLoad => format!("{}.load(SeqCst)", atomic()),
            Op::AtomicUpdate(update) => {
                let method = match update {
                    Update::Add => "fetch_add",
                    Update::Sub => "fetch_sub",
                    Update::Swap => "swap",
                };
                format!("{}.{method}({}, SeqCst)", atomic(), x[1])
            }
            Op::CompareSwap => format!(
                "{}.compare_exchange({}, {}, SeqCst, SeqCst).unwrap_or_else(|found| found)",
                atomic(),
                x[1],
                x[2]
            ),
            Op::Call => call(&x, operands, ty),
            _ => unreachable!("{op:?} yields no scalar"),
        };
        Some(self.bind(expression))
    }
}

fn effect(op: &Op, x: &[&str], operands: &[(Name, Element)]) -> String {
    match *op {
        Op::Store { offset, .. } => format!("store({}, {offset}, {})", x[1], x[0]),
        Op::Scatter(stored) => {
            let ty = stored_name(stored, operands[0].1);
            format!("element::<{ty}>({}, {}).write_unaligned({} as {ty})", x[1], x[2], x[0])
        }
        Op::AtomicStore => {
            format!(
                "AtomicU{}::from_ptr({} as _).store({}, SeqCst)",
                operands[0].1.bits(),
                x[1],
                x[0]
            )
        }
        Op::Call => call(x, operands, "()"),
        Op::DispatchRarely => format!("dispatch_rarely({})", x.join(", ")),
        _ => unreachable!("{op:?} yields a value"),
    }
}

fn call(x: &[&str], operands: &[(Name, Element)], result: &str) -> String {
    let types = Vec::from_iter(operands[1..].iter().map(|operand| type_name(operand.1, false)));
    let (types, arguments) = (types.join(", "), x[1..].join(", "));
    format!("transmute::<u64, extern \"C\" fn({types}) -> {result}>({})({arguments})", x[0])
}

fn operator(op: CompareOp) -> &'static str {
    match op {
        CompareOp::Eq => "==",
        CompareOp::Ne => "!=",
        CompareOp::Lt => "<",
        CompareOp::Le => "<=",
        CompareOp::Gt => ">",
        CompareOp::Ge => ">=",
    }
}

fn float_arithmetic(op: Arithmetic, ty: &str, x: &[&str]) -> String {
    match (op, rounding(op)) {
        (_, Some(mode)) => format!("round_{ty}::<{mode}>({})", x[0]),
        (Arithmetic::Add, _) => x.join(" + "),
        (Arithmetic::Sub, _) => x.join(" - "),
        (Arithmetic::Mul, _) => x.join(" * "),
        (Arithmetic::Div { .. }, _) => x.join(" / "),
        (Arithmetic::Min { .. }, _) => format!("if {1} < {0} {{ {1} }} else {{ {0} }}", x[0], x[1]),
        (Arithmetic::Max { .. }, _) => format!("if {1} > {0} {{ {1} }} else {{ {0} }}", x[0], x[1]),
        (Arithmetic::Neg, _) => format!("-{}", x[0]),
        (Arithmetic::Abs, _) => format!("{}.abs()", x[0]),
        (Arithmetic::Sqrt, _) => format!("sqrt_{ty}({})", x[0]),
        (Arithmetic::MulAdd, _) => format!("mul_add_{ty}({})", x.join(", ")),
        _ => unreachable!("{op:?} takes integers"),
    }
}

/// `operand` gives the operand at a position, read with or without a sign.
fn integer_arithmetic(op: Arithmetic, operand: impl Fn(usize, bool) -> String) -> String {
    let unary = |method: &str, signed: bool| format!("{}.{method}()", operand(0, signed));
    let binary = |method: &str, signed: bool| {
        format!("{}.{method}({})", operand(0, signed), operand(1, signed))
    };
    let infix = |operator: &str| format!("{} {operator} {}", operand(0, false), operand(1, false));
    let shift = |method: &str, signed: bool| {
        format!("{}.{method}({} as u32)", operand(0, signed), operand(1, false))
    };
    match op {
        Arithmetic::Add => binary("wrapping_add", false),
        Arithmetic::Sub => binary("wrapping_sub", false),
        Arithmetic::Mul => binary("wrapping_mul", false),
        Arithmetic::MulHigh => {
            format!("({} as u64 * {} as u64) >> 32", operand(0, false), operand(1, false))
        }
        Arithmetic::Div { signed } => binary("checked_div", signed) + ".unwrap_unchecked()",
        Arithmetic::Rem { signed } => binary("checked_rem", signed) + ".unwrap_unchecked()",
        Arithmetic::Min { signed } => binary("min", signed),
        Arithmetic::Max { signed } => binary("max", signed),
        Arithmetic::And => infix("&"),
        Arithmetic::Or => infix("|"),
        Arithmetic::Xor => infix("^"),
        Arithmetic::Not => format!("!{}", operand(0, false)),
        Arithmetic::Neg => unary("wrapping_neg", false),
        Arithmetic::Abs => unary("wrapping_abs", true),
        Arithmetic::Shl => shift("wrapping_shl", false),
        Arithmetic::Shr { signed } => shift("wrapping_shr", signed),
        Arithmetic::CountOnes => unary("count_ones", false),
        Arithmetic::LeadingZeros => unary("leading_zeros", false),
        Arithmetic::TrailingZeros => unary("trailing_zeros", false),
        _ => unreachable!("{op:?} takes floats"),
    }
}
