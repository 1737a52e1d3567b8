//! Decides whether a loop that repeats itself is waiting, and has it idle if so.
//!
//! A round that wrote nothing is waiting. One that wrote is traced. It is waiting if it found the
//! same in memory as the round before, left that as it found it, and no waiting task reads its tallies.
//!
//! A loop with a barrier idles there, when every warp of the block has been found waiting. A warp that
//! idled by itself would hold up the others.

use std::ops::Range;

use pto_codegen::{Caller, Repetition, Stop, Verdict};
use pto_ir::ir::Scalar;

use super::blocked::Awaited;
use super::executor::{Executor, Idle};
use super::faults;
use super::trace::{self, SharedTrace, Trace};
use super::waiters::Enrolment;
use super::warp::Call;
use crate::memory::Span;
use crate::site::Site;

/// A silent loop is traced after so many rounds, so that its yields no longer count as activity.
const UNTRACED_ROUNDS: u64 = 64;
/// The rounds between two traces of a loop that is at work grow by this factor, up to this many.
const DELAY_GROWTH: u64 = 4;
const MAX_DELAY: u64 = 1 << 16;

pub(super) fn judge(
    call: Call<'_>,
    executor: &dyn Executor,
    repetition: Repetition,
) -> Result<Verdict, Stop> {
    if repetition.silent_rounds > 0 {
        return idle_silently(call, executor, repetition);
    }
    let shared = trace::next_round(call);
    let mut trace = shared.borrow_mut();
    let (is_new, is_opaque) = match &trace.last {
        None => return Ok(Verdict { delay: 1, is_traced: true }),
        // Only this process's waiters are known.
        Some(last) => (
            trace.rounds == 1,
            last.is_opaque || (last.has_tallies() && call.core.machine.ranks.is_some()),
        ),
    };
    if is_new && !is_opaque {
        return Ok(Verdict { delay: 1, is_traced: true });
    }
    let is_repeat = trace.repeats > 0 && !is_opaque;
    let again = is_repeat && !enrol(call, &mut trace) && trace.repeats > 1;
    if !is_repeat || awaited_memory(call, &trace).is_none() {
        drop(trace);
        trace::end(&call);
        call.trace_delay.update(|delay| (delay.max(1) * DELAY_GROWTH).min(MAX_DELAY));
        return Ok(Verdict { delay: call.trace_delay.get(), is_traced: false });
    }
    call.trace_delay.set(0);
    trace.idles_again = Some(again && trace.idles_again != Some(false));
    let is_with_block =
        call.siblings.is_some() && trace.last.as_ref().is_some_and(|last| last.has_barrier);
    drop(trace);
    if !is_with_block {
        idle(call, executor, &[shared])?;
    }
    Ok(Verdict { delay: 0, is_traced: true })
}

fn idle_silently(
    call: Call<'_>,
    executor: &dyn Executor,
    Repetition { silent_rounds, polled }: Repetition,
) -> Result<Verdict, Stop> {
    let (machine, remote) = (&call.core.machine, call.polled.take());
    let is_traced = silent_rounds > UNTRACED_ROUNDS || machine.must_enrol_waiters();
    let mut again = silent_rounds > 1;
    if is_traced {
        let trace = trace::next_round(call);
        // Until it has enrolled, a tally may be what it waits for.
        again &= trace.borrow().last.is_some() && !enrol(call, &mut trace.borrow_mut());
    } else {
        trace::end(&call);
    }
    executor.idle(call.task, call.core, call.site(), Idle::Loop, again).map_err(|Stop| {
        let local = |(address, element): (usize, Scalar)| {
            (call.core.memory.span(address, element.size() as usize, None), element)
        };
        abandon(call, executor, polled.map(local).or(remote))
    })?;
    Ok(Verdict { delay: 0, is_traced })
}

/// Enrols the last round among the waiters, if that is due. Says whether that counts as progress.
fn enrol(call: Call<'_>, trace: &mut Trace) -> bool {
    let (machine, Some(last), None) = (&call.core.machine, &trace.last, &trace.enrolment) else {
        return false;
    };
    if !last.has_tallies() && !machine.must_enrol_waiters() {
        return false;
    }
    let enrolment = machine.waiters.enrol(call.task, last.inputs(), last.tallies());
    trace.enrolment.insert(enrolment).has_roused
}

/// The memory that the loop waits to see changed. `None` if it has a reason to go on already.
fn awaited_memory(call: Call<'_>, trace: &Trace) -> Option<Vec<Range<usize>>> {
    let last = trace
        .last
        .as_ref()
        .filter(|_| !trace.enrolment.as_ref().is_some_and(Enrolment::is_awaited))?;
    last.unchanged_inputs(&trace.private_memory(&call))
}

/// Idles for the caller's warp, or for all the warps of its block.
pub(super) fn idle(
    call: Call<'_>,
    executor: &dyn Executor,
    traces: &[SharedTrace],
) -> Result<(), Stop> {
    let again = traces
        .iter()
        .fold(true, |again, trace| again & (trace.borrow_mut().idles_again.take() == Some(true)));
    let memory = || {
        let each = traces.iter().map(|trace| awaited_memory(call, &trace.borrow()));
        each.collect::<Option<Vec<_>>>().map(|each| each.concat())
    };
    let site = Site::Kernel(call.core.launch.kernel.program.location(traces[0].borrow().site));
    let outcome = executor.idle(call.task, call.core, site, Idle::Memory(&memory), again);
    outcome.map_err(|Stop| abandon_traced(call, executor).unwrap_or(Stop))
}

/// The world has stopped. Reports the caller's loop, if that is known to be waiting.
#[cold]
pub(super) fn abandon_traced(call: Call<'_>, executor: &dyn Executor) -> Option<Stop> {
    let trace = trace::of(&call)?;
    let trace = trace.borrow();
    let last = trace.last.as_ref().filter(|_| trace.repeats > 0)?;
    let word = last
        .first_word(&call.core.memory.ub())
        .or_else(|| last.first_word(&trace.private_memory(&call)));
    let (site, location) = (trace.site, call.core.launch.kernel.program.location(trace.site));
    Some(abandon(Call { caller: Caller { site, location, ..call.caller }, ..call }, executor, word))
}

#[cold]
fn abandon(call: Call<'_>, executor: &dyn Executor, word: Option<(Span, Scalar)>) -> Stop {
    match word {
        Some((word, element)) => faults::abandon_word(call, executor, word, element, None),
        None => call.abandon("in this loop, for a write that no task will make", Awaited::Other),
    }
}
