//! Transfers that do not block, in run mode and check mode. They land as late as the kernel allows,
//! so that a missing `quiet` or `wait` shows.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use pto_codegen::Stop;
use pto_ir::ir::{AmoOp, Engine};

use crate::action::{Atomic, Completion, Delivery, Event, Transfer};
use crate::device::{Call, CcuEnd, Core, Milestone};
use crate::scheduler::Task;

/// Bounds the memory that a kernel can tie up by never calling `quiet`.
const MAX_IN_FLIGHT: usize = 1 << 16;
/// The event of a transfer that only `quiet` waits for.
const NO_EVENT: u64 = 0;
const ALL_EVENTS: RangeInclusive<u64> = 0..=u64::MAX;

/// A delivery that has been issued, with the mode's note on it.
pub(super) struct InFlight<Note> {
    pub(super) delivery: Delivery,
    pub(super) event: u64,
    /// Whether it is a signal, which must land after the entry before it.
    pub(super) is_trailer: bool,
    pub(super) note: Note,
}

impl<Note> InFlight<Note> {
    pub(super) fn new(delivery: Delivery, note: Note) -> Self {
        Self { delivery, event: NO_EVENT, is_trailer: false, note }
    }
}

/// An executor that holds back its core's transfers. It chooses only the order in which they land.
pub(super) trait Deferring {
    type Note;

    fn in_flight(&self) -> &RefCell<Vec<InFlight<Self::Note>>>;

    /// Lands entries in order. `are_late` says that their calls have been reported as in flight.
    fn deliver(
        &self,
        task: Task<'_>,
        entries: impl Iterator<Item = InFlight<Self::Note>>,
        are_late: bool,
    ) -> Result<(), Stop>;

    /// Lands every entry that has one of these events.
    fn land_due(&self, task: Task<'_>, events: RangeInclusive<u64>) -> Result<(), Stop>;

    /// Says whether any of these events was in flight.
    #[inline]
    fn land(&self, task: Task<'_>, events: RangeInclusive<u64>) -> Result<bool, Stop> {
        let is_any_due =
            self.in_flight().borrow().iter().any(|entry| events.contains(&entry.event));
        if is_any_due { self.land_due(task, events).map(|()| true) } else { Ok(false) }
    }

    #[inline]
    fn land_all(&self, task: Task<'_>) -> Result<(), Stop> {
        self.land(task, ALL_EVENTS).map(drop)
    }

    /// Whoever sees a signal may call `quiet` for this core's transfers, but cannot reach them.
    #[inline]
    fn land_before(&self, task: Task<'_>, signal: Option<&Atomic>) -> Result<(), Stop> {
        match signal {
            Some(Atomic { op, reply: None, .. }) if *op != AmoOp::Fetch => {
                self.land(task, NO_EVENT..=NO_EVENT).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// The block is about to wait for something outside itself.
    fn stall(&self, task: Task<'_>, core: &Core) -> Result<(), Stop> {
        core.recruit(task);
        self.land_all(task)
    }

    fn issue(&self, task: Task<'_>, entry: InFlight<Self::Note>) -> Result<(), Stop> {
        if self.in_flight().borrow().len() >= MAX_IN_FLIGHT && !entry.is_trailer {
            self.land_all(task)?;
        }
        self.in_flight().borrow_mut().push(entry);
        Ok(())
    }

    /// Lands the deliveries of a transfer, or holds them back.
    #[inline]
    fn send(
        &self,
        call: Call<'_>,
        transfer: &Transfer,
        mut entries: impl Iterator<Item = InFlight<Self::Note>>,
    ) -> Result<(), Stop> {
        let (task, depth) = (call.task, call.core.machine.settings.target.chip().queue_depth);
        match transfer.completion {
            Completion::Return => self.deliver(task, entries, false),
            Completion::Quiet => entries.try_for_each(|entry| self.issue(task, entry)),
            // The core's own engine holds up the core.
            Completion::Event(event) if transfer.engine == Engine::Mte => {
                self.land(task, event.up_to(0)).and_then(|_| self.deliver(task, entries, true))
            }
            Completion::Event(event) => entries.try_for_each(|entry| {
                self.land(task, event.up_to(depth))?;
                self.issue(task, InFlight { event: event.word(), ..entry })
            }),
        }
    }

    /// A transfer is never over the first time that it is tested.
    fn land_event(
        &self,
        task: Task<'_>,
        event: Event,
        ccu: Option<&CcuEnd>,
        blocks: bool,
    ) -> Result<bool, Stop> {
        let was_in_flight = self.land(task, event.up_to(0))?;
        Ok(blocks || (!was_in_flight && ccu.is_none_or(|end| end.get().is_some())))
    }

    /// Lands what must not be in flight beyond a milestone.
    #[inline]
    fn land_at(&self, task: Task<'_>, core: &Core, milestone: Milestone) -> Result<(), Stop> {
        let uses_ub = |entry: &InFlight<Self::Note>| entry.delivery.uses(&core.memory.ub());
        match milestone {
            Milestone::BlockEnds => self.land_all(task),
            Milestone::CallEnds(..) if self.in_flight().borrow().iter().any(uses_ub) => {
                self.land_all(task)
            }
            _ => Ok(()),
        }
    }

    /// Lets other tasks run, and see what a long loop has sent so far.
    fn share(&self, call: Call<'_>, polls: bool) -> Result<(), Stop> {
        // The first tick may come after one iteration, and would then rule out many schedules.
        if !call.has_ticked.replace(true) {
            return Ok(());
        }
        if polls { self.stall(call.task, call.core) } else { self.land_all(call.task) }?;
        call.task.share(polls)
    }
}
