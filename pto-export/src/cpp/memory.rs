//! Buffers and teams, whose types in `support/` have the same members on every platform.

use pto_ir::ir::{Access, Intrinsic, Opcode, Operand, Scalar, Space, Type, ViewOp};

use super::expression::{Expression, call};
use super::printer::Printer;
use super::types::element_type;

/// `None` if the opcode is left to the dialect.
pub(super) fn operation(
    printer: &mut Printer<'_>,
    opcode: Opcode,
    operands: &[Operand],
    result: Option<Scalar>,
) -> Option<Expression> {
    let first: Type = printer.type_of(*operands.first()?);
    // Scalar code on Ascend has a cache to keep in step, and a peer's memory is not mapped everywhere.
    let is_direct: bool = match first.space() {
        Some(Space::Peer) => false,
        space => space == Some(Space::Ub) || printer.function.mode.is_simt(),
    };
    let method = |printer: &mut Printer<'_>, name: &str| {
        let all: Vec<Expression> = printer.operands(operands);
        all[0].method(name, &all[1..])
    };
    let support = |printer: &mut Printer<'_>, name: &str| {
        let all: Vec<Expression> = printer.operands(operands);
        printer.support(name, all)
    };
    Some(match opcode {
        Opcode::CheckIndex => call("rs::check_index", printer.operands(operands)),
        Opcode::Len => printer.operand(operands[0]).field("len"),
        Opcode::Slice => method(printer, if operands.len() == 2 { "at" } else { "slice" }),
        Opcode::Reinterpret => method(printer, &format!("cast<{}>", element_type(result?))),
        Opcode::Local => printer.operand(operands[0]),
        Opcode::Load(Access::Plain) | Opcode::Store(Access::Plain) if is_direct => {
            let all: Vec<Expression> = printer.operands(operands);
            let element: Expression = all[0].index(&all[1]);
            all.get(2).map_or(element.clone(), |value| {
                Expression::postfix(format!("{element} = {value}"))
            })
        }
        Opcode::Load(Access::Plain) => support(printer, "load"),
        Opcode::Store(Access::Plain) => support(printer, "store"),
        Opcode::Load(Access::Volatile) => support(printer, "load_volatile"),
        Opcode::Store(Access::Volatile) => support(printer, "store_volatile"),
        Opcode::Intrinsic(Intrinsic::View(ViewOp::On)) => support(printer, "on"),
        Opcode::Intrinsic(Intrinsic::TeamQuery(query)) => {
            support(printer, &format!("team_{query}"))
        }
        _ => return None,
    })
}
