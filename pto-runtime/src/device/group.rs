//! Calls that a whole warp, a block, or the cores of a launch make together.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use pto_codegen::{Fault, Stop};
use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{Scope, TeamOp};
use pto_ir::lang::Team;

use super::blocked::Awaited;
use super::executor::Executor;
use super::siblings::Barrier;
use super::warp::Call;
use super::{faults, repetition, roster, trace};
use crate::action::{Meeting, Stage};

/// Runs `work` once for the group that makes the call, when all of it has come. The group passes a
/// barrier before that and after it.
#[inline]
pub(super) fn together(
    call: Call<'_>,
    executor: &dyn Executor,
    scope: Scope,
    arguments: &impl Hash,
    work: impl FnOnce() -> Result<(), Stop>,
) -> Result<(), Stop> {
    if scope == Scope::Thread {
        return work();
    }
    let work = || {
        executor.barrier(call, scope);
        work().map(|()| executor.barrier(call, scope))
    };
    if scope == Scope::Warp {
        return gather_warp(call).and_then(|()| work());
    }
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(arguments);
    gather_block(call, executor, hash, work)
}

/// Checks that every lane of the caller's warp makes the call.
#[inline]
fn gather_warp(call: Call<'_>) -> Result<(), Stop> {
    let (first, absent) =
        (call.caller.thread / WARP_SIZE * WARP_SIZE, call.caller.lanes.trailing_ones());
    if absent == WARP_SIZE || first + absent == call.threads.end_thread {
        return Ok(());
    }
    Err(faults::report(call, Fault::AbsentLane))
}

/// Waits for the whole block to make the same call. The last warp runs `finally`.
#[inline]
pub(super) fn gather_block(
    call: Call<'_>,
    executor: &dyn Executor,
    arguments: u64,
    finally: impl FnOnce() -> Result<(), Stop>,
) -> Result<(), Stop> {
    gather_warp(call)?;
    call.count_slow_steps(1)?;
    let Some(siblings) = call.siblings else { return finally() };
    executor.approach(call, false, false)?;
    let (own, caller) = (Barrier { site: call.caller.site, arguments }, call.caller);
    match (siblings.open.get(), siblings.ended.get()) {
        (Some((first, _)), _) if first == own => {}
        (Some((first, thread)), _) => return Err(faults::mismatch(call, first.site, thread)),
        (None, Some(ended)) => {
            return Err(faults::never_reached(&call, caller.location, caller.thread, ended));
        }
        (None, None) => siblings.open.set(Some((own, caller.thread))),
    }
    siblings.idlers.borrow_mut().extend(trace::note_barrier(&call));
    if !siblings.is_last() {
        return siblings.wait(call.task).map_err(|Stop| {
            repetition::abandon_traced(call, executor).unwrap_or_else(|| {
                let (count, warps) = (siblings.arrived(), siblings.count);
                let how =
                    format!("for the rest of the block; {count} of its {warps} warps have arrived");
                call.abandon(&how, Awaited::Other)
            })
        });
    }
    let idlers = siblings.idlers.take();
    if idlers.len() == siblings.count as usize {
        repetition::idle(call, executor, &idlers)?;
    }
    finally()?;
    siblings.release(call.task);
    call.task.leave_meeting()
}

/// Waits for the launch's cores of the caller's kind, or of both kinds.
pub(super) fn gather_cores(
    call: Call<'_>,
    executor: &dyn Executor,
    of_both_kinds: bool,
) -> Result<(), Stop> {
    call.count_slow_steps(1)?;
    let (launch, kind) = (&call.core.launch, (!of_both_kinds).then_some(call.function.mode));
    let gate = launch.cores_gate(kind);
    let roster = roster(Team::WORLD, call.threads.geometry.pe_count)
        .map_err(|error| call.fail(error, ""))?;
    executor.meet(
        call,
        Meeting { op: TeamOp::Sync, team: Team::WORLD, roster, stage: Stage::Blocks },
        &|| {
            let outcome = gate.pass(call.task, call.actor(), |actors| {
                executor.met(None, &mut actors.iter().copied());
                Ok(())
            });
            outcome.map_err(|Stop| {
                let how = format!(
                    "for the launch's cores; {} of the {} have arrived",
                    gate.arrived(),
                    launch.cores_of(kind)
                );
                call.abandon(&how, Awaited::Other)
            })
        },
    )
}
