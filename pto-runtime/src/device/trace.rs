//! Follows one warp's loop from round to round, for as long as the rounds are alike.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

use pto_codegen::{Bearing, TraceEvent};
use pto_ir::ir::Scalar;
use rustc_hash::FxHasher;

use super::round::Round;
use super::waiters::Enrolment;
use super::warp::{Call, Warp};
use crate::action::Transfer;
use crate::memory::{Span, Tensor};
use crate::scheduler::Pace;

/// The warps of a block see each other's traces at a barrier.
pub(super) type SharedTrace = Rc<RefCell<Trace>>;

pub(super) struct Trace {
    /// That of the loop's back edge.
    pub(super) site: u32,
    /// That of the statement that was last announced. A read that has none takes it too, which is cautious.
    bearing: Option<Bearing>,
    current: Round,
    /// The last whole round.
    pub(super) last: Option<Round>,
    /// The whole rounds so far.
    pub(super) rounds: u64,
    /// The rounds in a row that were like the one before.
    pub(super) repeats: u32,
    pub(super) enrolment: Option<Enrolment>,
    /// Set if the warp is to idle with its block at the next barrier: whether it has only waited since it last did.
    pub(super) idles_again: Option<bool>,
}

impl Trace {
    /// The memory that only the loop itself can see while it goes round.
    pub(super) fn private_memory(&self, warp: &Warp<'_>) -> Range<usize> {
        let has_barrier = self.last.as_ref().is_some_and(|round| round.has_barrier);
        if has_barrier || warp.siblings.is_none() { warp.core.memory.ub() } else { 0..0 }
    }

    /// The loop is not waiting after all.
    fn forget_repeats(&mut self, warp: &Warp<'_>) {
        if self.repeats > 1 {
            warp.task.set_pace(Pace::Working);
        }
        (self.repeats, self.enrolment, self.idles_again) = (0, None, None);
    }

    fn change(&mut self, warp: &Warp<'_>, change: impl FnOnce(&mut Round)) {
        change(&mut self.current);
        if !self.last.as_ref().is_some_and(|last| self.current.follows(last)) {
            self.forget_repeats(warp);
        }
    }

    fn record(&mut self, warp: &Warp<'_>, bearing: Bearing, span: Span, element: Scalar) {
        self.change(warp, |round| round.record(bearing, span, element));
    }

    fn end_round(&mut self, warp: &Warp<'_>) {
        let (mut round, mut shapes) = (std::mem::take(&mut self.current), FxHasher::default());
        warp.core.tiles.valid_regions().for_each(|region| region.hash(&mut shapes));
        round.shapes = shapes.finish();
        if self.last.as_ref().is_some_and(|last| round.repeats(last)) {
            self.repeats = self.repeats.saturating_add(1);
        } else {
            self.forget_repeats(warp);
        }
        if self.repeats == 2 {
            warp.task.set_pace(Pace::Waiting);
        }
        (self.last, self.rounds) = (Some(round), self.rounds + 1);
    }
}

/// The warp's trace, if one of its loops is being traced.
#[inline]
pub(super) fn of(warp: &Warp<'_>) -> Option<SharedTrace> {
    warp.trace.borrow().clone()
}

/// Ends a round of the caller's loop, and starts to trace that if it was not.
pub(super) fn next_round(call: Call<'_>) -> SharedTrace {
    if let Some(trace) = of(&call).filter(|trace| trace.borrow().site == call.caller.site) {
        trace.borrow_mut().end_round(&call);
        return trace;
    }
    end(&call);
    let (bearing, current, last, rounds, repeats, enrolment, idles_again) = Default::default();
    let trace = Trace {
        site: call.caller.site,
        bearing,
        current,
        last,
        rounds,
        repeats,
        enrolment,
        idles_again,
    };
    call.trace.borrow_mut().insert(Rc::new(RefCell::new(trace))).clone()
}

#[inline]
pub(super) fn end(warp: &Warp<'_>) {
    warp.trace.take().inspect(|trace| trace.borrow_mut().forget_repeats(warp));
}

pub(super) fn hear(call: Call<'_>, event: TraceEvent) {
    let Some(trace) = of(&call) else { return };
    match event {
        TraceEvent::End => end(&call),
        TraceEvent::Statement(Bearing::Progress) => note_progress(&call),
        TraceEvent::Statement(bearing) => trace.borrow_mut().bearing = Some(bearing),
        TraceEvent::Access { bearing, address, len, element, on_any_pe } => {
            let (bytes, mut trace) = (len as usize * element.size() as usize, trace.borrow_mut());
            let peers = if on_any_pe { 0..call.threads.geometry.pe_count } else { 0..0 };
            for peer in std::iter::once(None).chain(peers.map(Some)) {
                trace.record(&call, bearing, call.core.memory.span(address, bytes, peer), element);
            }
        }
    }
}

/// The warp has done what a waiting loop does not.
#[inline]
pub(super) fn note_progress(warp: &Warp<'_>) {
    of(warp).inspect(|trace| trace.borrow_mut().change(warp, |round| round.is_opaque = true));
}

/// The caller's statement has changed a word that others may be waiting for.
#[inline]
pub(super) fn note_change(warp: &Warp<'_>) {
    if of(warp).is_some_and(|trace| trace.borrow().bearing != Some(Bearing::Tally)) {
        note_progress(warp);
    }
}

/// Returns the trace if the warp is to idle at this barrier.
#[inline]
pub(super) fn note_barrier(warp: &Warp<'_>) -> Option<SharedTrace> {
    let trace = of(warp)?;
    trace.borrow_mut().current.has_barrier = true;
    Some(trace).filter(|trace| trace.borrow().idles_again.is_some())
}

/// The caller's statement is about to read or write a span.
#[inline]
pub(super) fn note_span(warp: &Warp<'_>, span: Span, element: Scalar, writes: bool) {
    let Some(trace) = of(warp) else { return };
    let mut trace = trace.borrow_mut();
    if let Some(bearing) = trace.bearing.filter(|&bearing| writes || bearing == Bearing::Input) {
        trace.record(warp, bearing, span, element);
    }
}

/// The same for a tensor.
#[inline]
pub(super) fn note_tensor(warp: &Warp<'_>, tensor: &Tensor, writes: bool) {
    if warp.trace.borrow().is_some() {
        tensor.for_each_run(|run| note_span(warp, run, tensor.element, writes));
    }
}

/// The same for indices. They decide where a tally goes, so they are an input even then.
pub(super) fn note_control(warp: &Warp<'_>, tensor: &Tensor) {
    let Some(trace) = of(warp) else { return };
    tensor.for_each_run(|run| trace.borrow_mut().record(warp, Bearing::Input, run, tensor.element));
}

/// The same for both sides of a transfer, and its signal.
#[inline]
pub(super) fn note_transfer(warp: &Warp<'_>, transfer: &Transfer) {
    if warp.trace.borrow().is_some() {
        note_span(warp, transfer.from, transfer.element, false);
        note_span(warp, transfer.to, transfer.element, true);
        transfer.signal.inspect(|signal| note_span(warp, signal.target, signal.element, true));
    }
}
