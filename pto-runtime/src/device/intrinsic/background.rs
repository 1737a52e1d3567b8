//! Sessions and events.

use std::cell::RefCell;

use pto_codegen::Stop;
use pto_ir::ir::{CommOp, Direction, Engine};
use pto_ir::{Code, Diagnostic, Location};

use super::flows::copy;
use super::operands::{Instruction, View};
use super::transfer::unequal_shapes;
use super::{Outcome, fault};
use crate::check::{Ending, Timing};
use crate::device::Awaited;
use crate::device::core::Core;
use crate::device::fabric::Copy;
use crate::device::in_flight::InFlight;
use crate::scheduler::Task;

/// A session's word is its number, from 1, shifted by this. An event's adds the number of its
/// transfer, from 1. So the events of one session are a range of words, in order.
const QUEUE_SHIFT: u32 = 32;

/// The event of no session.
pub(super) const FINISHED_EVENT: u64 = 0;

/// One block's sessions. Each call of the CCU counts as a session of its own.
#[derive(Default)]
pub(in crate::device) struct Queues(RefCell<Vec<Queue>>);

struct Queue {
    /// The last event that was made, and the last that was waited for.
    issued: u64,
    awaited: u64,
    last_issue: Location,
    ccu_done: Option<Ending>,
}

impl Queue {
    fn ccu_has_finished(&self) -> bool {
        self.ccu_done.as_ref().is_none_or(|done| done.get().is_some())
    }
}

impl Queues {
    fn open(&self, location: &Location, ccu_done: Option<Ending>) -> u64 {
        let mut queues = self.0.borrow_mut();
        let session = (queues.len() as u64 + 1) << QUEUE_SHIFT;
        queues.push(Queue {
            issued: session,
            awaited: session,
            last_issue: location.clone(),
            ccu_done,
        });
        session
    }

    fn with<T>(&self, word: u64, access: impl FnOnce(&mut Queue) -> T) -> Option<T> {
        self.0.borrow_mut().get_mut(((word >> QUEUE_SHIFT) as usize).checked_sub(1)?).map(access)
    }

    fn issue(&self, session: u64, location: &Location) -> Option<u64> {
        self.with(session, |queue| {
            (queue.issued, queue.last_issue) = (queue.issued + 1, location.clone());
            queue.issued
        })
    }

    pub(super) fn ccu_event(&self, location: &Location, done: Ending) -> u64 {
        self.issue(self.open(location, Some(done)), location).expect("it was just opened")
    }

    fn ccu_has_finished(&self, event: u64) -> bool {
        self.with(event, |queue| queue.ccu_has_finished()).unwrap_or(true)
    }

    /// At a block's end: waits for the CCU, and warns of events that the kernel did not wait for.
    #[inline]
    pub(in crate::device) fn close(&self, task: Task<'_>, core: &Core) -> Result<(), Stop> {
        for queue in self.0.take().into_iter().filter(|queue| queue.awaited < queue.issued) {
            let (machine, pe) = (&core.launch.machine, core.launch.geometry.pe);
            let warning = Diagnostic::new(
                Code::UnwaitedEvent,
                "a block ended without waiting for this transfer",
            );
            machine.warn(
                warning.at(&queue.last_issue, "").help("call `wait()` on the session's last event"),
            );
            core.poll_until(task, || queue.ccu_has_finished()).map_err(|Stop| {
                let (thread, location) =
                    (Some("a block that has ended".into()), queue.last_issue.clone());
                machine.abandon(|| crate::device::Wait {
                    pe,
                    thread,
                    location,
                    how: FOR_THE_CCU.into(),
                    note: None,
                    awaited: Awaited::Other,
                })
            })?;
        }
        Ok(())
    }
}

const FOR_THE_CCU: &str = "for the CCU, which needs every member of the group to make the call";

/// The events of `event`'s session, up to it.
fn up_to(event: u64) -> std::ops::RangeInclusive<u64> {
    (event >> QUEUE_SHIFT << QUEUE_SHIFT) + 1..=event
}

impl Instruction<'_> {
    pub(super) fn open_session(&mut self) -> Outcome<u64> {
        // The control words take the place of whatever it held.
        self.tile()?.resize([0; 2])?;
        Ok(self.warp.core.queues.open(self.caller.location, None))
    }

    pub(super) fn start_transfer(&mut self, op: CommOp) -> Outcome<u64> {
        let (target, source, session, core) =
            (self.view(), self.view(), self.word(), self.warp.core);
        if let Some(View { name, layout, .. }) = [target, source]
            .iter()
            .find(|view| !view.layout.is_contiguous() && view.layout.len() > 0)
        {
            let message =
                format!("{name}, which is {layout}, is not contiguous in row-major order");
            return fault(
                Code::InvalidTransfer,
                message,
                "a background engine copies one stretch of memory; `tput` and `tget` take strides",
            );
        }
        let is_long_row =
            target.layout.flat()[0] == 1 && target.layout.len() >= source.layout.len();
        if target.layout.shape != source.layout.shape && !is_long_row {
            return unequal_shapes(&target, &source);
        }
        let Some(event) = core.queues.issue(session, self.caller.location) else {
            return fault(
                Code::InvalidIr,
                "the session was never opened".into(),
                "set the variable before reading it",
            );
        };
        let landing = self.tensor(&View { layout: source.layout, ..target });
        self.observe(Timing::Queued(session_of(event)), || {
            [copy(&landing, &self.tensor(&source))]
        })?;
        let (direction, remote, local) = match op {
            CommOp::PutAsync => {
                (Direction::Put, View { layout: source.layout, ..target }, source.address as usize)
            }
            _ => (Direction::Get, source, target.address as usize),
        };
        let Some(remote) = self.remote(&remote) else { return Ok(event) };
        let (copy, depth) = (
            Copy { direction, local, remote },
            self.warp.machine().settings.target.chip().queue_depth,
        );
        if self.call.engine == Some(Engine::Mte) {
            core.land_events(self.warp.task, up_to(event))?;
            self.warp.machine().fabric.complete([copy.into()]);
        } else {
            core.land_events(self.warp.task, *up_to(event).start()..=event - depth)?;
            core.issue(self.warp.task, InFlight { event, ..InFlight::new(copy.into(), None) })?;
        }
        Ok(event)
    }

    pub(super) fn wait_for_event(&mut self) -> Outcome {
        let (event, warp) = (self.word(), self.warp);
        warp.core.land_events(warp.task, up_to(event))?;
        let outcome = warp.core.poll_until(warp.task, || warp.core.queues.ccu_has_finished(event));
        outcome.map_err(|Stop| warp.abandon(self.caller, FOR_THE_CCU, Awaited::Other))?;
        self.mark_awaited(event)
    }

    /// A transfer is never over the first time that it is tested.
    pub(super) fn test_event(&mut self) -> Outcome<bool> {
        let (event, core) = (self.word(), self.warp.core);
        let is_over =
            !core.land_events(self.warp.task, up_to(event))? && core.queues.ccu_has_finished(event);
        if is_over {
            self.mark_awaited(event)?;
        }
        Ok(is_over)
    }

    fn mark_awaited(&self, event: u64) -> Outcome {
        let ccu_done = self.warp.core.queues.with(event, |queue| {
            queue.awaited = queue.awaited.max(event);
            queue.ccu_done.clone()
        });
        Ok(self.warp.check(self.caller, |checker, actor| {
            let ccu_end = ccu_done.flatten().and_then(|done| done.get().cloned());
            let end = ccu_end.unwrap_or_else(|| {
                checker.queue_end(actor, session_of(event), event as u32 as usize)
            });
            checker.acquire(actor, &end);
            Ok(())
        })?)
    }
}

pub(super) fn session_of(event: u64) -> usize {
    (event >> QUEUE_SHIFT) as usize
}
