//! The calls of CANN SHMEM that vector and cube code makes, and its fences and barriers.

use pto_ir::chip::Family;
use pto_ir::ir::{
    Amo, AmoOp, Completion, Direction, ExecutionMode, Form, Function, Intrinsic, Module, Opcode,
    Operand, Operation, Reply, Scalar, Space, SyncOp, TeamOp, Transfer, Unit,
};

use crate::cpp::{
    Expression, Printed, Printer, Refusal, atomic_name, call, element_call, transfer_call, update,
    wait, word_arguments,
};

/// Whether the library copies for the kernel, through a part of UB.
pub(super) fn copies(module: &Module) -> bool {
    module.sides().any(|side| {
        !side.mode.is_simt()
            && side.body.contains(&|kind| matches!(kind.opcode(), Some(Opcode::Transfer(_))))
    })
}

pub(super) fn operation(
    printer: &mut Printer<'_>,
    module: &Module,
    operation: &Operation,
) -> Printed {
    let (opcode, operands): (Opcode, &[Operand]) = (operation.opcode, &operation.operands);
    let lacking = |help: &'static str| {
        Refusal::new(format!("CANN has no `{opcode}` for vector or cube code"), help)
    };
    Ok(Some(match opcode {
        Opcode::Transfer(transfer) => return self::transfer(printer, transfer, operands),
        Opcode::PutValue | Opcode::GetValue => element_call(printer, "aclshmem", operands),
        Opcode::Amo(amo) => atomic(printer, module, amo, operands)?,
        Opcode::Intrinsic(Intrinsic::Watch(watch)) => wait(printer, watch, operands),
        // Its `sync` exists only on the host, and a barrier does no less.
        Opcode::Sync(SyncOp::BarrierAll | SyncOp::SyncAll) => call("aclshmem_barrier_all", [""]),
        Opcode::Intrinsic(Intrinsic::Team(TeamOp::Barrier | TeamOp::Sync, _)) => {
            match operands[0].constant() {
                Some(team) if team.bits() == 0 => call("aclshmem_barrier_all", [""]),
                _ => {
                    let reason: &str = "the export has barriers on Ascend only for all PEs";
                    return Err(Refusal::new(
                        reason,
                        "use `barrier_all`, or signals among the team's members",
                    ));
                }
            }
        }
        Opcode::Intrinsic(_) => {
            return Err(lacking(
                "use `treduce`, `tbroadcast`, `tgather` or `tscatter` between two barriers",
            ));
        }
        Opcode::Sync(SyncOp::MixedCores) if module.is_mixed => {
            call("SYNCALL<SyncCoreType::Mix>", [""])
        }
        Opcode::Sync(SyncOp::Cores | SyncOp::MixedCores) => {
            let cores: &str =
                if printer.function.mode == ExecutionMode::Cube { "AICOnly" } else { "AIVOnly" };
            call(format!("SYNCALL<SyncCoreType::{cores}>"), [""])
        }
        // The flags have drained the pipes. Only the library knows of its own transfers.
        Opcode::Sync(SyncOp::Fence | SyncOp::Quiet) if uses_library(printer.function) => {
            call("rs::quiet", [""])
        }
        Opcode::Sync(_) => call("dsb", ["DSB_DDR"]),
        _ => return Err(lacking("use a signal, or make the call from a SIMT function")),
    }))
}

fn uses_library(function: &Function) -> bool {
    function.body.contains(&|kind| {
        matches!(kind.opcode(), Some(Opcode::Transfer(_) | Opcode::Amo(_) | Opcode::PutValue))
    })
}

fn transfer(printer: &mut Printer<'_>, transfer: Transfer, operands: &[Operand]) -> Printed {
    let local: Operand = operands[usize::from(transfer.direction == Direction::Put)];
    let is_in_ub: bool = printer.type_of(local).space() == Some(Space::Ub);
    if is_in_ub && (transfer.form == Form::Strided || transfer.unit != Unit::Element) {
        let reason: &str = "CANN copies between UB and a peer only whole runs of elements";
        return Err(Refusal::new(
            reason,
            "use `put` or `get`, or keep the local side in global memory",
        ));
    }
    if matches!(transfer.form, Form::Signalled(_)) && printer.element(operands[4]).size() != 4 {
        return Err(Refusal::new("CANN's signals have 32 bits", "use a signal of `u32` or `i32`"));
    }
    let signal: Vec<Expression> =
        operands[3..].iter().map(|&operand| printer.named(operand)).collect();
    // From and to UB it has only the form that does not block. Its strided put returns early too.
    let completion: Completion =
        if is_in_ub { Completion::NonBlocking } else { transfer.completion };
    let payload: Expression =
        transfer_call(printer, "aclshmem", Transfer { completion, ..transfer }, operands, &[]);
    printer.line(payload);
    if completion != transfer.completion || transfer.form != Form::Contiguous {
        printer.line("rs::quiet()");
    }
    let Form::Signalled(how) = transfer.form else { return Ok(None) };
    let how = Expression::simple(format!("ACLSHMEM_SIGNAL_{}", update(how).to_uppercase()));
    let word: Expression = signal[1].method("cast<int32_t>", [""]).method("first", ["1"]);
    Ok(Some(call(
        "aclshmemx_signal_op",
        [word, call("int32_t", [&signal[2]]), how, printer.support("pe", [&signal[0]])],
    )))
}

/// The library has no `_nbi` atomics, so those block. Its bitwise ones do not work over its default transport.
fn atomic(
    printer: &mut Printer<'_>,
    module: &Module,
    amo @ Amo { op, reply }: Amo,
    operands: &[Operand],
) -> Result<Expression, Refusal> {
    let (element, target): (Scalar, _) =
        (printer.element(operands[0]), module.target.unwrap_or_default());
    let (is_950, is_word): (bool, bool) =
        (target.chip().family == Family::Ascend950, element.is_integer() && element.size() >= 4);
    let exists: bool = match (op, reply) {
        (AmoOp::Add, Reply::Discarded) if is_950 => element != Scalar::F64,
        (AmoOp::Add, Reply::Discarded) => element.size() <= 4,
        (AmoOp::Swap, _) => is_950 && element != Scalar::F64,
        (AmoOp::Add | AmoOp::Fetch | AmoOp::CompareSwap, _) => is_950 && is_word,
        (AmoOp::And | AmoOp::Or | AmoOp::Xor, _) => false,
    };
    if !exists {
        let reason: String =
            format!("CANN has no `{}` of a `{element}` on an {target}", Opcode::Amo(amo));
        return Err(Refusal::new(
            reason,
            "use `tnotify`, which sets or adds to a 32-bit signal on every chip",
        ));
    }
    let (operands, fetched): (&[Operand], &[Operand]) = operands.split_at(op.arity() + 2);
    let mut all: Vec<Expression> = word_arguments(printer, operands);
    // A 910 adds only signed words, which have the same bits.
    let element: Scalar = if element == Scalar::U32 && !is_950 { Scalar::I32 } else { element };
    if element != printer.element(operands[0]) {
        (all[0], all[1]) = (all[0].prefixed("(__gm__ int32_t *)"), call("int32_t", [&all[1]]));
    }
    let old: Expression = call(atomic_name("aclshmem", element, amo), all);
    Ok(fetched.first().map_or(old.clone(), |&buffer| {
        call("rs::store", [printer.operand(buffer), Expression::simple("0"), old])
    }))
}
