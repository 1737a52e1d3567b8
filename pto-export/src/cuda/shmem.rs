//! NVSHMEM's calls. Those that it lacks are in `support/cuda/shmem.h`.

use pto_ir::ir::{
    Access, Amo, AmoOp, Direction, Form, Intrinsic, Opcode, Operand, Reply, Scalar, Scope, Space,
    TeamOp, Transfer, Type, Unit, Update,
};

use crate::cpp::{
    Expression, Printer, atomic_name, call, element_call, group, transfer_call, update,
    word_arguments,
};

/// The name of a call for a thread, a warp or a block.
pub(super) fn name(stem: &str, scope: Scope) -> String {
    if scope == Scope::Thread {
        format!("nvshmem_{stem}")
    } else {
        format!("nvshmemx_{stem}_{scope}")
    }
}

/// Whether the operation is an update that publishes all that its thread has done, and NVSHMEM's call for it has no fence.
pub(super) fn needs_release(printer: &Printer<'_>, opcode: Opcode, operands: &[Operand]) -> bool {
    match opcode {
        Opcode::Amo(Amo { op, .. }) => op != AmoOp::Fetch,
        Opcode::Intrinsic(Intrinsic::Notify(_)) => true,
        Opcode::PutValue => printer.element(operands[0]).is_integer(),
        Opcode::Store(Access::Plain) => {
            matches!(printer.type_of(operands[0]), Type::Buffer(Space::Peer, element) if element.is_integer())
        }
        // A put of one integer counts as a `p`.
        Opcode::Transfer(Transfer {
            direction: Direction::Put,
            form: Form::Contiguous | Form::Strided,
            unit,
            ..
        }) => {
            (unit != Unit::Element || printer.element(operands[0]).is_integer())
                && operands[2].constant().is_none_or(|count| count.bits() == 1)
        }
        _ => false,
    }
}

pub(super) fn transfer(
    printer: &mut Printer<'_>,
    transfer: Transfer,
    operands: &[Operand],
) -> Expression {
    let Form::Signalled(how) = transfer.form else {
        return transfer_call(printer, "nvshmem", transfer, operands, &[]);
    };
    let [signal, value, pe] = [4, 5, 3].map(|position| printer.named(operands[position]));
    let word: Expression = signal.method("first", ["1"]);
    // NVSHMEM's signals are `uint64_t`, and it lacks some of the sized forms.
    if printer.element(operands[4]) == Scalar::U64
        && matches!(transfer.unit, Unit::Element | Unit::Byte)
    {
        let how = Expression::simple(format!("NVSHMEM_SIGNAL_{}", update(how).to_uppercase()));
        return transfer_call(printer, "nvshmem", transfer, operands, &[word, value, how]);
    }
    let payload: Expression = transfer_call(printer, "nvshmem", transfer, operands, &[]);
    printer.line(payload);
    call(format!("rs::signal_{}<{}>", update(how), group(transfer.scope)), [word, value, pe])
}

/// `p` or `g`. NVSHMEM 3.4 declares them for all our types, but its library lacks three.
pub(super) fn element(
    printer: &mut Printer<'_>,
    opcode: Opcode,
    operands: &[Operand],
) -> Expression {
    if !matches!(printer.element(operands[0]), Scalar::I8 | Scalar::F16 | Scalar::Bf16) {
        return element_call(printer, "nvshmem", operands);
    }
    let name: &str = if opcode == Opcode::PutValue { "rs::remote_put" } else { "rs::remote_get" };
    call(name, word_arguments(printer, operands))
}

fn atomic_function(element: Scalar, amo @ Amo { op, .. }: Amo) -> String {
    let is_word: bool = element.is_integer() && element.size() >= 4;
    match op {
        AmoOp::Add | AmoOp::CompareSwap if !is_word => format!("rs::remote_{op}"),
        // NVSHMEM 3.4 declares this one, but its library lacks it.
        AmoOp::Add if element == Scalar::I64 => "rs::remote_add".into(),
        _ => atomic_name("nvshmem", element, amo),
    }
}

/// NVSHMEM has no `_nbi` atomics, so those block.
pub(super) fn atomic(
    printer: &mut Printer<'_>,
    amo @ Amo { op, .. }: Amo,
    operands: &[Operand],
) -> Expression {
    let (element, (operands, fetched)) =
        (printer.element(operands[0]), operands.split_at(op.arity() + 2));
    let old: Expression = call(atomic_function(element, amo), word_arguments(printer, operands));
    fetched.first().map_or(old.clone(), |&buffer| {
        Expression::postfix(format!(
            "{} = {old}",
            printer.operand(buffer).index(&Expression::simple("0"))
        ))
    })
}

pub(super) fn notify(printer: &mut Printer<'_>, how: Update, operands: &[Operand]) -> Expression {
    let (signal, value) = (printer.named(operands[0]), printer.operand(operands[1]));
    if printer.type_of(operands[0]).space() == Some(Space::Peer) {
        let amo: Amo = Amo { op: how.into(), reply: Reply::Discarded };
        let name: String = atomic_function(printer.element(operands[0]), amo);
        return call(name, [signal.method("first", ["1"]), value, signal.field("pe")]);
    }
    call(
        if how == Update::Set { "rs::atomic_exch" } else { "rs::atomic_add" },
        [signal.method("first", ["1"]), value],
    )
}

pub(super) fn team(
    printer: &mut Printer<'_>,
    op: TeamOp,
    scope: Scope,
    operands: &[Operand],
) -> Expression {
    let all: Vec<Expression> = printer.operands(operands);
    match op {
        TeamOp::Barrier => call(name("barrier", scope), [call("rs::team_handle", all)]),
        TeamOp::Sync => call(name("team_sync", scope), [call("rs::team_handle", all)]),
        _ => match op.combination(Scalar::U32) {
            None => call(format!("rs::{op}<{}>", group(scope)), all),
            Some(_) => {
                let (combination, kind) =
                    op.name().split_once('_').expect("each reduction is named so");
                call(format!("rs::{kind}<{}, rs::Combine::{combination}_of>", group(scope)), all)
            }
        },
    }
}
