//! Makes the language's memory model explicit, for libraries that promise only what OpenSHMEM does.
//!
//! There a blocking put may still be on its way when it returns, and the end of a launch completes nothing.

use pto_ir::ir::{
    Amo, Completion, Direction, Function, Intrinsic, Opcode, Operation, Region, Reply, Scope,
    Space, StatementKind, SyncOp, Transfer,
};

use crate::edit::{Cursor, replace_statements};

/// Whether the operation is visible at a peer on return, with no answer that would prove so.
fn is_posted(function: &Function, Operation { opcode, operands, .. }: &Operation) -> bool {
    match opcode {
        Opcode::Store(_) | Opcode::Intrinsic(Intrinsic::Notify(_)) => {
            function.type_of(operands[0]).space() == Some(Space::Peer)
        }
        _ => matches!(
            opcode,
            Opcode::PutValue
                | Opcode::Amo(Amo { reply: Reply::Discarded, .. })
                | Opcode::Transfer(Transfer {
                    direction: Direction::Put,
                    completion: Completion::Blocking,
                    ..
                })
        ),
    }
}

fn stays_in_flight(kind: &StatementKind) -> bool {
    matches!(
        kind.opcode(),
        Some(
            Opcode::Transfer(Transfer { completion: Completion::NonBlocking, .. })
                | Opcode::Amo(Amo { reply: Reply::Deferred, .. })
        )
    )
}

/// Completes each blocking put at once, and all other transfers at the function's end. `how` is the strongest fence that the code has.
pub(crate) fn add(function: &mut Function, how: SyncOp) {
    let quiet = Opcode::Sync(how);
    let has_background: bool = function.body.contains(&stays_in_flight);
    replace_statements(function, &mut |cursor, kind| {
        let StatementKind::Operation(operation) = &kind else { return cursor.push(kind) };
        let (opcode, completes): (Opcode, bool) =
            (operation.opcode, is_posted(cursor.function, operation));
        // A block may leave it to another to complete its transfers, but a library's `quiet` covers only its own.
        if has_background && opcode == Opcode::Sync(SyncOp::ThreadFence) && opcode != quiet {
            cursor.perform(quiet, &[]);
        }
        cursor.push(kind);
        if completes {
            cursor.perform(quiet, &[]);
            // Each member of a group has copied a share, and can vouch only for that.
            match opcode.row().scope {
                Scope::Thread => {}
                Scope::Warp => cursor.perform(Opcode::Sync(SyncOp::Warp), &[]),
                Scope::Block => cursor.perform(Opcode::Sync(SyncOp::Threads), &[]),
            }
        }
    });
    if has_background && !function.body.is_terminated() {
        let (mut body, location): (Region, _) =
            (std::mem::take(&mut function.body), function.location.clone());
        Cursor { function, region: &mut body, location: &location }.perform(quiet, &[]);
        function.body = body;
    }
}
