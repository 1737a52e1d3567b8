//! Mutates a kernel's synchronisation: to find what it can do without, and to show that the checker misses none of it.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::ir::{
    Access, Amo, CommOp, Constant, Effect, Form, Function, Intrinsic, Message, Module, Opcode,
    Operation, Region, Reply, Statement, StatementKind, SyncOp, TeamOp, Transfer, Value, Watch,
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
    /// Whether it may keep an order that the simulator keeps anyway, and hardware does not: that of a warp's lanes,
    /// or that of a thread's local atomics and volatile accesses. No run can then show that it is needed.
    pub is_for_hardware: bool,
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
    for (_, function) in module.functions.iter() {
        let used: HashSet<Value> = function.used_values();
        let steps: Vec<(usize, &Statement)> = steps(function);
        let relaxed: Option<RangeInclusive<usize>> = relaxed_accesses(&steps);
        for (step, Statement { kind, location }) in steps {
            let StatementKind::Operation(Operation { opcode, result, .. }) = *kind else {
                continue;
            };
            if orders_or_waits(opcode) {
                let stands_alone: bool = result.is_none_or(|result| !used.contains(&result));
                let is_for_hardware: bool = opcode == Opcode::Sync(SyncOp::Warp)
                    || (is_fence(opcode) && relaxed.as_ref().is_some_and(|it| it.contains(&step)));
                let location: Location = location.clone();
                calls.push(SyncCall { opcode, location, stands_alone, is_for_hardware });
            } else if opcode.row().effect == Effect::Writes {
                doing_more.insert(Position::of(location));
            }
        }
    }
    calls
        .iter_mut()
        .for_each(|call| call.stands_alone &= !doing_more.contains(&Position::of(&call.location)));
    calls
}

/// The statements, numbered in the order in which they can run. All those of a loop share a number, since each can follow each.
fn steps(function: &Function) -> Vec<(usize, &Statement)> {
    fn add<'a>(region: &'a Region, steps: &mut Vec<(usize, &'a Statement)>) {
        for statement in &region.0 {
            let step: usize = steps.len();
            steps.push((step, statement));
            match &statement.kind {
                StatementKind::Loop { body, .. } => {
                    body.walk(&mut |inner| steps.push((step, inner)))
                }
                kind => kind.regions().for_each(|inner| add(inner, steps)),
            }
        }
    }
    let mut steps: Vec<(usize, &Statement)> = Vec::new();
    add(&function.body, &mut steps);
    steps
}

/// The steps from the first local atomic or volatile store to the last local atomic or volatile access.
fn relaxed_accesses(steps: &[(usize, &Statement)]) -> Option<RangeInclusive<usize>> {
    let is_write =
        |opcode: Opcode| matches!(opcode, Opcode::Atomic(_) | Opcode::Store(Access::Volatile));
    let mut accesses = steps.iter().filter_map(|&(step, statement)| {
        let opcode: Opcode = statement.kind.opcode()?;
        (is_write(opcode) || opcode == Opcode::Load(Access::Volatile)).then_some((step, opcode))
    });
    let (first, _) = accesses.clone().find(|&(_, opcode)| is_write(opcode))?;
    Some(first..=accesses.next_back()?.0)
}

fn is_fence(opcode: Opcode) -> bool {
    use SyncOp::{BlockFence, Fence, Quiet, ThreadFence};
    matches!(opcode, Opcode::Sync(BlockFence | ThreadFence | Fence | Quiet))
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
