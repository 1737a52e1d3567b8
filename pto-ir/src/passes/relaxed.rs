//! Finds the fences and barriers that hardware may need, although no run of the simulator does.
//!
//! Local atomics and volatile accesses are *relaxed*: they never race, and hardware may reorder them. The simulator keeps
//! them in the order of the program, and advances a warp's lanes together. So leaving out what orders them may show no harm.

use std::collections::HashSet;

use super::omit::Position;
use crate::ir::{
    Access, Amo, AmoOp, Intrinsic, Module, Opcode, Region, Statement, StatementKind, SyncOp, Watch,
};

/// A statement, and its place in the order in which statements can run.
/// All those of a loop share a place, since each can follow each.
struct Step<'a> {
    place: usize,
    statement: &'a Statement,
}

/// The calls that may order relaxed accesses, or the lanes of a warp.
pub(super) fn ordering_calls(module: &Module) -> HashSet<Position> {
    let mut found: HashSet<Position> = HashSet::new();
    for side in module.sides() {
        let mut steps: Vec<Step<'_>> = Vec::new();
        list_steps(module, &side.body, None, &mut steps);
        let place_if = |step: &Step<'_>, test: fn(Opcode) -> bool| {
            step.statement.kind.opcode().is_some_and(test).then_some(step.place)
        };
        let first: Option<usize> = steps.iter().find_map(|step| place_if(step, is_relaxed));
        let last: Option<usize> = steps.iter().rev().find_map(|step| {
            place_if(step, |opcode| is_relaxed(opcode) || reads_signal_once(opcode))
        });
        for &Step { place, statement } in &steps {
            let Some(Opcode::Sync(op)) = statement.kind.opcode() else { continue };
            let follows: bool = first.is_some_and(|first| first <= place);
            let precedes: bool = last.is_some_and(|last| place <= last);
            let may_order: bool = match op {
                SyncOp::Warp => true,
                // Such a fence is also how hardware makes a relaxed read prove plain data.
                SyncOp::BlockFence | SyncOp::ThreadFence => follows,
                SyncOp::Threads | SyncOp::Fence | SyncOp::Quiet => follows && precedes,
                _ => false,
            };
            found.extend(may_order.then(|| Position::of(&statement.location)));
        }
    }
    found
}

fn list_steps<'a>(
    module: &'a Module,
    region: &'a Region,
    place_of_loop: Option<usize>,
    steps: &mut Vec<Step<'a>>,
) {
    for statement in &region.0 {
        let place: usize = place_of_loop.unwrap_or(steps.len());
        steps.push(Step { place, statement });
        match &statement.kind {
            StatementKind::Loop { body, .. } => list_steps(module, body, Some(place), steps),
            &StatementKind::Call { function, .. } => {
                list_steps(module, &module.functions[function].body, place_of_loop, steps)
            }
            kind => {
                kind.regions().for_each(|inner| list_steps(module, inner, place_of_loop, steps))
            }
        }
    }
}

fn is_relaxed(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::Atomic(_) | Opcode::Load(Access::Volatile) | Opcode::Store(Access::Volatile)
    )
}

/// A wait reads until it has what it wants, but one read may come too early.
fn reads_signal_once(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::Amo(Amo { op: AmoOp::Fetch, .. })
            | Opcode::Intrinsic(Intrinsic::Test(_) | Intrinsic::Watch(Watch { blocks: false, .. }))
    )
}
