//! Mutates a kernel's synchronisation: to find what it can do without, and to show that the checker misses none of it.

use std::collections::HashSet;
use std::sync::Arc;

use super::relaxed;
use crate::ir::{
    Amo, CommOp, Constant, Effect, Form, Intrinsic, Message, Module, Opcode, Operation, Region,
    Reply, Statement, StatementKind, SyncOp, TeamOp, Transfer, Value, Watch,
};
use crate::location::Location;

/// Where a call stands in the source. An edit there changes every copy that inlining has made of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(Arc<str>, u32, u32);

impl Position {
    /// That of the location itself, whichever helper calls led there.
    pub fn of(location: &Location) -> Self {
        Self(location.file.clone(), location.line, location.column)
    }

    /// That of the location, and then those of the helper calls.
    pub fn path_to(location: &Location) -> Vec<Self> {
        [location]
            .into_iter()
            .chain(location.calls().map(|call| &call.caller))
            .map(Self::of)
            .collect()
    }
}

/// A change to a fence, a barrier or a wait.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SyncEdit {
    /// Leaves it out.
    Remove(Position),
    /// Makes a barrier into the sync of the same group, which completes no transfer.
    Weaken(Position),
    /// Faults instead, if the call is reached by this path. A run that passes has never reached it.
    Trap(Vec<Position>),
}

impl SyncEdit {
    /// Whether it changes a call at this location.
    pub fn applies_to(&self, location: &Location) -> bool {
        match self {
            Self::Remove(position) | Self::Weaken(position) => *position == Position::of(location),
            Self::Trap(path) => *path == Position::path_to(location),
        }
    }
}

/// A fence, a `quiet`, a barrier or a wait.
#[derive(Clone)]
pub struct SyncCall {
    /// What it does.
    pub opcode: Opcode,
    /// Where it stands.
    pub location: Location,
    /// Whether the user could delete it. That is not so if its result is used, or if it is part of a call that does more.
    pub stands_alone: bool,
    /// Whether hardware may need it for an order that the simulator keeps anyway.
    pub may_order_relaxed: bool,
}

impl SyncCall {
    /// Whether [`SyncEdit::Weaken`] changes it.
    pub fn is_barrier(&self) -> bool {
        as_sync(self.opcode).is_some()
    }
}

/// The fences, barriers and waits of a module.
pub fn sync_calls(module: &Module) -> Vec<SyncCall> {
    let (mut calls, mut doing_more): (Vec<SyncCall>, HashSet<Position>) = Default::default();
    let ordering: HashSet<Position> = relaxed::ordering_calls(module);
    for (_, function) in module.functions.iter() {
        let used: HashSet<Value> = function.used_values();
        function.body.walk(&mut |Statement { kind, location }| {
            let StatementKind::Operation(Operation { opcode, result, .. }) = *kind else { return };
            if orders_or_waits(opcode) {
                let stands_alone: bool = result.is_none_or(|result| !used.contains(&result));
                let may_order_relaxed: bool = ordering.contains(&Position::of(location));
                let location: Location = location.clone();
                calls.push(SyncCall { opcode, location, stands_alone, may_order_relaxed });
            } else if opcode.row().effect == Effect::Writes {
                doing_more.insert(Position::of(location));
            }
        });
    }
    calls
        .iter_mut()
        .for_each(|call| call.stands_alone &= !doing_more.contains(&Position::of(&call.location)));
    calls
}

/// Makes these changes to calls that stand alone.
pub fn edit_synchronisation(module: &mut Module, edits: &[SyncEdit]) {
    for function in module.functions.values_mut() {
        function.body.walk_mut(&mut |Statement { kind, location }| {
            let StatementKind::Operation(operation) = kind else { return };
            match edits
                .iter()
                .find(|edit| orders_or_waits(operation.opcode) && edit.applies_to(location))
            {
                Some(SyncEdit::Remove(_)) => *kind = nested(Region::default()),
                Some(SyncEdit::Weaken(_)) => {
                    operation.opcode = as_sync(operation.opcode).unwrap_or(operation.opcode)
                }
                Some(SyncEdit::Trap(_)) => {
                    let message =
                        Message { format: "reached".into(), arguments: Default::default() };
                    *kind = nested(Region(vec![Statement {
                        kind: StatementKind::Panic { message },
                        location: location.clone(),
                    }]));
                }
                None => {}
            }
        });
    }
}

/// Removes the `n`th synchronising operation, or the signal of a put. Says what and where that was.
pub fn omit_synchronisation(module: &mut Module, n: usize) -> Option<(Opcode, Location)> {
    let (mut seen, mut omitted) = (0, None);
    for function in module.functions.values_mut() {
        let used: HashSet<Value> = function.used_values();
        function.body.walk_mut(&mut |statement| {
            let StatementKind::Operation(operation) = &mut statement.kind else { return };
            if !(orders_or_waits(operation.opcode) || signals(operation.opcode))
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

fn orders_or_waits(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::Sync(_)
            | Opcode::Intrinsic(
                Intrinsic::Pipe(_)
                    | Intrinsic::Wait(_)
                    | Intrinsic::Watch(Watch { blocks: true, .. })
                    | Intrinsic::Comm(CommOp::WaitEvent)
                    | Intrinsic::Team(TeamOp::Barrier | TeamOp::Sync, _)
            )
    )
}

fn signals(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::Amo(Amo { reply: Reply::Discarded, .. })
            | Opcode::Transfer(Transfer { form: Form::Signalled(_), .. })
            | Opcode::Intrinsic(Intrinsic::Notify(_))
    )
}

fn as_sync(barrier: Opcode) -> Option<Opcode> {
    match barrier {
        Opcode::Sync(SyncOp::BarrierAll) => Some(Opcode::Sync(SyncOp::SyncAll)),
        Opcode::Sync(SyncOp::BlockBarrierAll) => Some(Opcode::Sync(SyncOp::BlockSyncAll)),
        Opcode::Intrinsic(Intrinsic::Team(TeamOp::Barrier, scope)) => {
            Some(Opcode::Intrinsic(Intrinsic::Team(TeamOp::Sync, scope)))
        }
        _ => None,
    }
}

/// One statement that runs a region, and does not end its own.
fn nested(then: Region) -> StatementKind {
    StatementKind::If {
        condition: Constant::boolean(true).into(),
        then,
        otherwise: Region::default(),
    }
}

fn without(operation: &Operation) -> StatementKind {
    let Opcode::Transfer(transfer) = operation.opcode else { return nested(Region::default()) };
    let opcode = Opcode::Transfer(Transfer { form: Form::Contiguous, ..transfer });
    StatementKind::Operation(Operation {
        opcode,
        operands: operation.operands[..4].into(),
        ..operation.clone()
    })
}
