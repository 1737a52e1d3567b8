//! Mutates a kernel, to show that the checker misses none of its synchronisation.

use crate::ir::{
    Amo, CommOp, Form, Intrinsic, Module, Opcode, Operation, Region, Reply, StatementKind, TeamOp,
    Transfer, Watch,
};
use crate::location::Location;

/// Removes the `n`th synchronising operation, or the signal of a put. Says what and where that was.
pub fn omit_synchronisation(module: &mut Module, n: usize) -> Option<(Opcode, Location)> {
    let (mut seen, mut omitted) = (0, None);
    for function in module.functions.values_mut() {
        let mut used = std::collections::HashSet::new();
        function.body.walk(&mut |statement| {
            used.extend(statement.kind.operands().filter_map(|x| x.value()))
        });
        function.body.walk_mut(&mut |statement| {
            let StatementKind::Operation(operation) = &mut statement.kind else { return };
            if !synchronises(operation.opcode)
                || operation.result.is_some_and(|result| used.contains(&result))
            {
                return;
            }
            if seen == n {
                omitted = Some((operation.opcode, statement.location.clone()));
                statement.kind = without(operation);
            }
            seen += 1;
        });
    }
    omitted
}

fn synchronises(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::Sync(_)
            | Opcode::Amo(Amo { reply: Reply::Discarded, .. })
            | Opcode::Transfer(Transfer { form: Form::Signalled(_), .. })
            | Opcode::Intrinsic(
                Intrinsic::Notify(_)
                    | Intrinsic::Wait(_)
                    | Intrinsic::Watch(Watch { blocks: true, .. })
                    | Intrinsic::Comm(CommOp::WaitEvent)
                    | Intrinsic::Team(TeamOp::Barrier | TeamOp::Sync, _)
            )
    )
}

fn without(operation: &Operation) -> StatementKind {
    let Opcode::Transfer(transfer) = operation.opcode else {
        let condition = crate::ir::Constant::boolean(false).into();
        return StatementKind::If {
            condition,
            then: Region::default(),
            otherwise: Region::default(),
        };
    };
    let opcode = Opcode::Transfer(Transfer { form: Form::Contiguous, ..transfer });
    StatementKind::Operation(Operation {
        opcode,
        operands: operation.operands[..4].into(),
        ..operation.clone()
    })
}
