//! The passes that come before CUDA is printed.

use pto_ir::ir::{Function, Intrinsic, Module, Opcode, StatementKind, SyncOp, TeamOp};
use pto_ir::{Diagnostic, Lowered};

use super::exits;
use crate::edit::replace_statements;
use crate::{Lower, Options, quiets};

pub(crate) fn run(
    original: &Lowered,
    options: &Options,
    lower: Lower<'_>,
) -> Result<Lowered, Vec<Diagnostic>> {
    let mut module: Module = Module::clone(original);
    for function in module.functions.values_mut() {
        if options.adds_quiets {
            quiets::add(function, SyncOp::Quiet);
        }
        meet_before_collectives(function);
        exits::leave_stepwise(function);
    }
    // The kernel was within the IR's limits before.
    let note: &str = "this counts the quiets, barriers and blocks that the export has added";
    lower(module).map_err(|error| vec![error.note(note)])
}

/// An exported collective reads the members' sources directly, so all must have come to it.
fn meet_before_collectives(function: &mut Function) {
    replace_statements(function, &mut |cursor, kind| {
        if let StatementKind::Operation(operation) = &kind
            && let Opcode::Intrinsic(Intrinsic::Team(_, scope)) = operation.opcode
            && let [team, _, ..] = operation.operands[..]
        {
            cursor.perform(Opcode::Intrinsic(Intrinsic::Team(TeamOp::Sync, scope)), &[team]);
        }
        cursor.push(kind);
    });
}
