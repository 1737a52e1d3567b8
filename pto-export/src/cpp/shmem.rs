//! The calls that NVSHMEM and CANN SHMEM spell alike, but for their prefix.

use pto_ir::ir::{
    Amo, AmoOp, CompareOp, Direction, Form, Operand, Quantifier, Reply, Scalar, Scope, Transfer,
    Type, Unit, Update, Watch,
};

use super::expression::{Expression, call};
use super::printer::Printer;

/// What stands for a type in the name of a call.
pub(crate) fn rma_name(scalar: Scalar) -> String {
    match scalar {
        Scalar::F16 => "half".into(),
        Scalar::Bf16 => "bfloat16".into(),
        Scalar::F32 => "float".into(),
        Scalar::F64 => "double".into(),
        _ if scalar.is_signed() => format!("int{}", scalar.bits()),
        _ => format!("uint{}", scalar.bits()),
    }
}

/// The type in `support/` that stands for the threads of a call.
pub(crate) fn group(scope: Scope) -> &'static str {
    match scope {
        Scope::Thread => "rs::Thread",
        Scope::Warp => "rs::Warp",
        Scope::Block => "rs::Block",
    }
}

pub(crate) fn update(update: Update) -> &'static str {
    if update == Update::Set { "set" } else { "add" }
}

/// A put or a get, with `signal` between its count and its PE. Each pointer is checked for all that the call reaches.
pub(crate) fn transfer_call(
    printer: &mut Printer<'_>,
    prefix: &str,
    Transfer { direction, scope, unit, completion, form }: Transfer,
    operands: &[Operand],
    signal: &[Expression],
) -> Expression {
    let (count, element): (Expression, Scalar) =
        (printer.named(operands[2]), printer.element(operands[1]));
    let strides: Vec<Expression> =
        operands[4..].iter().filter(|_| form == Form::Strided).map(|&x| printer.named(x)).collect();
    let pointers = [0, 1].map(|side| {
        let reach: Expression =
            strides.get(side).map_or(count.clone(), |stride| call("rs::reach", [&count, stride]));
        match unit {
            Unit::Element => printer.operand(operands[side]).method("first", [reach]),
            _ => printer
                .operand(operands[side])
                .method(&format!("words<{}>", unit.size(element)), [reach]),
        }
    });
    let verb: String =
        format!("{}{}", if form == Form::Strided { "i" } else { "" }, Direction::name(direction));
    let stem: String = match unit {
        Unit::Element => format!("{}_{verb}", rma_name(element)),
        Unit::Byte if form != Form::Strided => format!("{verb}mem"),
        _ => format!("{verb}{}", 8 * unit.size(element)),
    };
    let stem: String =
        format!("{stem}{}{completion}", if signal.is_empty() { "" } else { "_signal" });
    let name: String = if scope == Scope::Thread {
        format!("{prefix}_{stem}")
    } else {
        format!("{prefix}x_{stem}_{scope}")
    };
    let pe: Expression = printer.named(operands[3]);
    let pe: Expression = printer.support("pe", [pe]);
    call(name, pointers.iter().chain(&strides).chain([&count]).chain(signal).chain([&pe]))
}

/// A wait or a test, as a function of `support/signals.h`.
pub(crate) fn wait(
    printer: &mut Printer<'_>,
    Watch { blocks, quantifier, comparison }: Watch,
    operands: &[Operand],
) -> Expression {
    let comparison: &str = match comparison {
        CompareOp::Eq => "Eq",
        CompareOp::Ne => "Ne",
        CompareOp::Lt => "Lt",
        CompareOp::Le => "Le",
        CompareOp::Gt => "Gt",
        CompareOp::Ge => "Ge",
    };
    let is_view: bool = matches!(printer.type_of(operands[0]), Type::View(..));
    let quantifier: Quantifier = if is_view { Quantifier::All } else { quantifier };
    let mut all: Vec<Expression> = printer.operands(operands);
    all.insert(1, Expression::simple(format!("rs::Cmp::{comparison}")));
    call(format!("rs::{}{quantifier}", if blocks { "wait_until" } else { "test" }), all)
}

/// The arguments of a call on a peer's word: its address, any values, and the PE.
pub(crate) fn word_arguments(printer: &mut Printer<'_>, operands: &[Operand]) -> Vec<Expression> {
    let (mut all, last): (Vec<Expression>, usize) =
        (printer.operands(operands), operands.len() - 1);
    (all[0], all[last]) = (all[0].method("first", ["1"]), printer.support("pe", [&all[last]]));
    all
}

/// `p` or `g`.
pub(crate) fn element_call(
    printer: &mut Printer<'_>,
    prefix: &str,
    operands: &[Operand],
) -> Expression {
    let verb: &str = if operands.len() == 3 { "p" } else { "g" };
    call(
        format!("{prefix}_{}_{verb}", rma_name(printer.element(operands[0]))),
        word_arguments(printer, operands),
    )
}

/// The name of a remote atomic's blocking form.
pub(crate) fn atomic_name(prefix: &str, element: Scalar, Amo { op, reply }: Amo) -> String {
    let verb: String = match (op, reply) {
        (AmoOp::Swap, Reply::Discarded) => "set".into(),
        (AmoOp::Fetch | AmoOp::Swap | AmoOp::CompareSwap, _) | (_, Reply::Discarded) => {
            op.name().into()
        }
        _ => format!("fetch_{op}"),
    };
    format!("{prefix}_{}_atomic_{verb}", rma_name(element))
}
