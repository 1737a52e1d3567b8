//! Instructions on the registers of AVX2 or AVX-512. Those that the two spell alike are printed as
//! intrinsics, and the others as functions of the prelude.

use pto_ir::ir::CompareOp;
use pto_math::InstructionSet;

use super::control::{Name, Text};
use super::scalars::{self, half_conversion, literal, rounding};
use crate::lanes::{Arithmetic, Conversion, Element, Op, Printer, Stored, Type};

/// The prelude's name for the type of a scalar or a register.
pub(super) fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Scalar(element) => scalars::type_name(element, false),
        Type::Vector(Element::F32) => "Singles",
        Type::Vector(Element::F64) => "Doubles",
        Type::Vector(_) => "Integers",
        Type::Mask => "Mask",
    }
}

/// How the name of an intrinsic ends.
fn suffix(element: Element, signed: bool) -> &'static str {
    match (element, signed) {
        (Element::F32, _) => "ps",
        (Element::F64, _) => "pd",
        (Element::I64, true) => "epi64",
        (Element::I64, false) => "epu64",
        (_, true) => "epi32",
        (_, false) => "epu32",
    }
}

impl Text {
    fn has_avx512(&self) -> bool {
        self.instructions == InstructionSet::Avx512
    }

    fn register_bits(&self) -> u32 {
        8 * self.register_bytes()
    }

    fn arithmetic(&self, op: Arithmetic, operands: &[(Name, Type)]) -> Option<String> {
        let (ty, bits) = (operands[0].1, self.register_bits());
        let element = ty.element();
        let argument = |(name, ty): &(Name, Type)| match ty.is_scalar() {
            true => format!("splat({name} as {})", scalars::type_name(element, false)),
            false => name.to_string(),
        };
        let x = Vec::from_iter(operands.iter().map(argument));
        let call = |function: &str| Some(format!("{function}({})", x.join(", ")));
        let intrinsic = |name: &str, signed: bool| {
            call(&format!("_mm{bits}_{name}_{}", suffix(element, signed)))
        };
        let bitwise = |name: &str| match ty {
            Type::Mask => call(&format!("mask_{name}")),
            _ => call(&format!("_mm{bits}_{name}_si{bits}")),
        };
        let (s, sign) = (suffix(element, true), || literal(element, 1 << (element.bits() - 1)));
        let lacks_wide = element == Element::I64 && !self.has_avx512();
        match op {
            Arithmetic::Add => intrinsic("add", true),
            Arithmetic::Sub => intrinsic("sub", true),
            Arithmetic::Mul if element.is_float() => intrinsic("mul", true),
            Arithmetic::Mul if lacks_wide => call("mul_wide"),
            Arithmetic::Mul => intrinsic("mullo", true),
            Arithmetic::MulHigh => call("mul_high"),
            Arithmetic::Div { .. } => intrinsic("div", true),
            Arithmetic::Sqrt => intrinsic("sqrt", true),
            Arithmetic::MulAdd => intrinsic("fmadd", true),
            Arithmetic::And => bitwise("and"),
            Arithmetic::Or => bitwise("or"),
            Arithmetic::Xor => bitwise("xor"),
            Arithmetic::Not if ty == Type::Mask => call("mask_not"),
            Arithmetic::Not => Some(format!("_mm{bits}_xor_si{bits}({}, splat(!0u32))", x[0])),
            Arithmetic::Neg if element.is_float() => {
                Some(format!("_mm{bits}_xor_{s}({}, splat({}))", x[0], sign()))
            }
            Arithmetic::Abs if element.is_float() => {
                Some(format!("_mm{bits}_andnot_{s}(splat({}), {})", sign(), x[0]))
            }
            // The instructions yield their second operand unless the first wins.
            Arithmetic::Min { .. } if element.is_float() => {
                Some(format!("_mm{bits}_min_{s}({}, {})", x[1], x[0]))
            }
            Arithmetic::Max { .. } if element.is_float() => {
                Some(format!("_mm{bits}_max_{s}({}, {})", x[1], x[0]))
            }
            Arithmetic::Neg => Some(format!("_mm{bits}_sub_{s}(zeroed(), {})", x[0])),
            Arithmetic::Shl => intrinsic("sllv", true),
            Arithmetic::Shr { signed: false } => intrinsic("srlv", true),
            _ if lacks_wide => None,
            Arithmetic::Shr { signed: true } => intrinsic("srav", true),
            Arithmetic::Abs => intrinsic("abs", true),
            Arithmetic::Min { signed } => intrinsic("min", signed),
            Arithmetic::Max { signed } => intrinsic("max", signed),
            _ => {
                let name = if self.has_avx512() { "roundscale" } else { "round" };
                call(&format!("_mm{bits}_{name}_{s}::<{}>", rounding(op)?))
            }
        }
    }

    fn compare(&self, op: CompareOp, signed: bool, element: Element, [x, y]: [&str; 2]) -> String {
        let s = suffix(element, signed);
        if element.is_float() {
            let predicate = match op {
                CompareOp::Ne => "NEQ_UQ".into(),
                _ => format!("{}_OQ", op.name().to_uppercase()),
            };
            return match self.has_avx512() {
                true => format!("_mm512_cmp_{s}_mask::<_CMP_{predicate}>({x}, {y})"),
                false => {
                    format!("transmute::<_, Mask>(_mm256_cmp_{s}::<_CMP_{predicate}>({x}, {y}))")
                }
            };
        }
        match (op, self.has_avx512()) {
            (CompareOp::Ne, true) => format!("_mm512_cmpneq_{s}_mask({x}, {y})"),
            (_, true) => format!("_mm512_cmp{op}_{s}_mask({x}, {y})"),
            (CompareOp::Eq, _) => format!("_mm256_cmpeq_{}({x}, {y})", suffix(element, true)),
            (CompareOp::Ne, _) => {
                format!("mask_not({})", self.compare(CompareOp::Eq, signed, element, [x, y]))
            }
            (CompareOp::Gt, _) => format!("greater_{s}({x}, {y})"),
            (CompareOp::Lt, _) => format!("greater_{s}({y}, {x})"),
            (CompareOp::Le, _) => format!("mask_not(greater_{s}({x}, {y}))"),
            (CompareOp::Ge, _) => format!("mask_not(greater_{s}({y}, {x}))"),
        }
    }

    fn convert(&self, conversion: Conversion, x: &str, from: Element, to: Type) -> Option<String> {
        let function = match (conversion, from) {
            (Conversion::Bitcast, _) => {
                return Some(format!("transmute::<_, {}>({x})", type_name(to)));
            }
            (Conversion::Truncate, _) => {
                return Some(format!("_mm{}_cvttps_epi32({x})", self.register_bits()));
            }
            (Conversion::Cast { signed: true }, Element::I32) => "from_i32",
            (Conversion::Cast { signed: false }, Element::I32) => "from_u32",
            (Conversion::Cast { signed: true }, Element::F32) => "to_i32",
            (Conversion::Cast { signed: false }, Element::F32) => "to_u32",
            _ => half_conversion(conversion)?,
        };
        Some(format!("{function}({x})"))
    }
}

/// Rust's name for an element that is stored in fewer than 32 bits.
fn narrow_name(stored: Stored) -> Option<&'static str> {
    (stored.bytes < 4).then(|| scalars::type_name(Element::integer(stored.bytes), stored.signed))
}

impl Printer for Text {
    type Part = Name;

    fn register_bytes(&self) -> u32 {
        if self.has_avx512() { 64 } else { 32 }
    }

    fn scalar(
        &mut self,
        op: &Op,
        operands: &[(Name, Element)],
        result: Option<Element>,
    ) -> Option<Name> {
        self.on_scalars(op, operands, result)
    }

    fn vector(&mut self, op: &Op, operands: &[(Name, Type)], result: Type) -> Option<Name> {
        let x = Vec::from_iter(operands.iter().map(|operand| &*operand.0));
        let (ty, element) = (type_name(result), result.element());
        let expression = match *op {
            Op::Constants(ref numbers) => {
                let lanes = numbers.iter().map(|&number| literal(element, number as u64).into());
                let lanes = Vec::<Name>::from_iter(lanes);
                if lanes.iter().any(|lane| *lane != lanes[0]) {
                    return Some(self.assemble(element, &lanes));
                }
                format!("splat::<_, {ty}>({})", lanes[0])
            }
            Op::Splat => format!("splat::<_, {ty}>({})", x[0]),
            Op::Arithmetic(op) => self.arithmetic(op, operands)?,
            Op::Compare { op, signed } => {
                self.compare(op, signed, operands[0].1.element(), [x[0], x[1]])
            }
            Op::Select if self.has_avx512() => {
                format!("_mm512_mask_blend_{}({}, {}, {})", suffix(element, true), x[0], x[2], x[1])
            }
            Op::Select => format!("select{}({})", element.bits(), x.join(", ")),
            Op::Convert(conversion) => {
                self.convert(conversion, x[0], operands[0].1.element(), result)?
            }
            Op::Load { stored, offset } => match narrow_name(stored) {
                Some(narrow) => format!("load_{narrow}({}, {offset})", x[0]),
                None => format!("load::<{ty}>({}, {offset})", x[0]),
            },
            Op::Attempt(function, accuracy) => {
                format!("attempt(Elementary::{function:?}, Accuracy::{accuracy:?}, {})", x[0])
            }
            Op::Gather(Stored { bytes: 4, .. }) => {
                format!("transmute::<_, {ty}>(gather({}, {}))", x[0], x[1])
            }
            _ => return None,
        };
        Some(self.bind(expression))
    }

    fn store(&mut self, op: &Op, operands: &[(Name, Type)], first_lane: u32) {
        let (&Op::Store { stored, offset }, [(value, _), (address, _), lanes @ ..]) =
            (op, operands)
        else {
            unreachable!("it is a store")
        };
        let store = |lanes: &str| {
            format!(
                "store{}({address}.wrapping_add({offset}), {lanes}, transmute({value}))",
                8 * stored.bytes
            )
        };
        // A masked store is slow on some processors, even if every lane takes part.
        let statement = lanes.first().map_or(store("!0"), |(bits, _)| {
            let (all, some) =
                (u32::MAX >> (32 - self.width), store(&format!("{bits} >> {first_lane}")));
            format!("if {bits} == {all} {{ {} }} else {{ {some} }}", store("!0"))
        });
        self.line(format_args!("{statement};"));
    }

    fn widen(&mut self, signed: bool, x: &Name, from: Type, to: Type) -> Option<[Name; 2]> {
        let (from_suffix, bits) = (suffix(from.element(), signed), self.register_bits());
        let function = match (from, to.element()) {
            (Type::Mask, _) => "widen_mask".into(),
            (Type::Vector(Element::F32), Element::I64) => return None,
            (_, Element::F64) if from_suffix == "epu32" && !self.has_avx512() => return None,
            (_, to) => format!("_mm{bits}_cvt{from_suffix}_{}", suffix(to, true)),
        };
        Some([0, 1].map(|n| self.bind(format_args!("{function}(half({x}, {n}))"))))
    }

    fn narrow(&mut self, parts: &[Name], from: Type, to: Type) -> Option<Name> {
        let function = match (from, to) {
            (Type::Mask, _) => "narrow_mask",
            (Type::Vector(Element::I64), Type::Vector(Element::I32)) => "narrow_integers",
            (Type::Vector(Element::F64), Type::Vector(Element::F32)) => "narrow_floats",
            _ => return None,
        };
        Some(self.bind(format_args!("{function}({})", parts.join(", "))))
    }

    fn extract(&mut self, part: &Name, element: Element, lane: u32) -> Name {
        self.bind(format_args!("lane::<{}, _>({part}, {lane})", scalars::type_name(element, false)))
    }

    fn assemble(&mut self, element: Element, lanes: &[Name]) -> Name {
        let ty = type_name(Type::Vector(element));
        self.bind(format_args!("transmute::<_, {ty}>([{}])", lanes.join(", ")))
    }

    fn permute(&mut self, element: Element, [low, high]: [&Name; 2], sources: &[u32]) -> Name {
        let words = element.bytes() / 4;
        let sources = sources.iter().flat_map(|source| source * words..(source + 1) * words);
        self.bind(format_args!("permute({low}, {high}, {:?})", Vec::from_iter(sources)))
    }

    fn shuffle(&mut self, parts: &[Name], sources: &Name) -> Option<Name> {
        Some(self.bind(format_args!("shuffle({}, {sources})", parts.join(", "))))
    }

    fn mask(&mut self, bits: &Name, first_lane: u32) -> Name {
        self.bind(format_args!("to_mask({bits} >> {first_lane})"))
    }

    fn bits(&mut self, mask: &[Name]) -> Name {
        self.bind(format_args!("to_bits([{}])", mask.join(", ")))
    }
}
