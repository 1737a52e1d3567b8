//! Sessions and events.

use std::cell::RefCell;

use pto_codegen::Stop;
use pto_ir::ir::{CommOp, Direction, Engine};
use pto_ir::{Code, Diagnostic, Location};

use super::operands::{Instruction, View};
use super::steps::copy;
use super::transfer::unequal_shapes;
use super::{Outcome, fault};
use crate::check::{Ending, Timing};
use crate::device::Awaited;
use crate::device::core::Core;
use crate::device::fabric::Copy;
use crate::device::in_flight::InFlight;
use crate::device::timed::Parcel;
use crate::scheduler::Task;
use crate::site::Site;
use crate::timing::{Haul, Label, Mover, Proof};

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
    last_issue: &'static Location,
    ccu_done: Option<Ending>,
}

pub(super) fn ending_address(ending: &Ending) -> usize {
    std::sync::Arc::as_ptr(ending) as usize
}

fn wait_for_ccu(
    task: Task<'_>,
    core: &Core,
    location: &'static Location,
    done: Option<&Ending>,
) -> Result<(), Stop> {
    let mut again = false;
    while let Some(done) = done.filter(|done| done.get().is_none()) {
        let again = std::mem::replace(&mut again, true);
        match core.launch.machine.clock(task, Site::Kernel(location)) {
            Some(clock) => {
                clock.park([ending_address(done)], again, Label::Text("wait for the CCU"))
            }
            None => core.stall(task).and_then(|()| task.idle(again)),
        }?;
    }
    Ok(())
}

impl Queues {
    /// In time mode, a poller watches this for the end of any of the transfers.
    pub(in crate::device) fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    fn open(&self, location: &'static Location, ccu_done: Option<Ending>) -> u64 {
        let mut queues = self.0.borrow_mut();
        let session = (queues.len() as u64 + 1) << QUEUE_SHIFT;
        queues.push(Queue { issued: session, awaited: session, last_issue: location, ccu_done });
        session
    }

    fn with<T>(&self, word: u64, access: impl FnOnce(&mut Queue) -> T) -> Option<T> {
        self.0.borrow_mut().get_mut(((word >> QUEUE_SHIFT) as usize).checked_sub(1)?).map(access)
    }

    fn issue(&self, session: u64, location: &'static Location) -> Option<u64> {
        self.with(session, |queue| {
            (queue.issued, queue.last_issue) = (queue.issued + 1, location);
            queue.issued
        })
    }

    pub(super) fn ccu_event(&self, location: &'static Location, done: Ending) -> u64 {
        self.issue(self.open(location, Some(done)), location).expect("it was just opened")
    }

    fn ccu_done(&self, event: u64) -> Option<Ending> {
        self.with(event, |queue| queue.ccu_done.clone()).flatten()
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
                warning.at(queue.last_issue, "").help("call `wait()` on the session's last event"),
            );
            wait_for_ccu(task, core, queue.last_issue, queue.ccu_done.as_ref()).map_err(
                |Stop| {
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
                },
            )?;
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
        Ok(self.warp.core.queues.open(self.warp.location(self.caller), None))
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
        let Some(event) = core.queues.issue(session, self.warp.location(self.caller)) else {
            return fault(
                Code::InvalidIr,
                "the session was never opened".into(),
                "set the variable before reading it",
            );
        };
        let landing = self.tensor(&View { layout: source.layout, ..target });
        self.check(Timing::Queued(session_of(event)), || [copy(&landing, &self.tensor(&source))])?;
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
        if let Some(clock) = self.clock() {
            let (session, engine) = (
                session_of(event) as u32,
                self.call.engine.expect("lowering routes every transfer"),
            );
            let (proof, earlier) = if engine == Engine::Mte {
                (Proof::Return, event)
            } else {
                (Proof::Event { session, event }, event - depth)
            };
            clock.wait_until(clock.end_of(session, 0..=earlier), self.label())?;
            let done = clock.haul(Haul {
                label: self.label(),
                mover: Mover::Engine(engine),
                peer: remote.pe,
                reads: direction == Direction::Get,
                bytes: remote.bytes as u64,
                local: local..local + remote.bytes,
                follows: false,
                proof,
            })?;
            self.warp.send(
                clock,
                Parcel { deliveries: vec![copy.into()], is_payload: true },
                done,
                proof,
            )?;
        } else if self.call.engine == Some(Engine::Mte) {
            core.land_events(self.warp.task, up_to(event))?;
            core.deliver_late(InFlight::new(copy.into(), None))?;
        } else {
            core.land_events(self.warp.task, *up_to(event).start()..=event - depth)?;
            core.issue(self.warp.task, InFlight { event, ..InFlight::new(copy.into(), None) })?;
        }
        Ok(event)
    }

    pub(super) fn wait_for_event(&mut self) -> Outcome {
        let (event, warp) = (self.word(), self.warp);
        warp.core.land_events(warp.task, up_to(event))?;
        if let Some(clock) = self.clock() {
            clock.wait_until(clock.end_of(session_of(event) as u32, up_to(event)), self.label())?;
        }
        let outcome = wait_for_ccu(
            warp.task,
            warp.core,
            warp.location(self.caller),
            warp.core.queues.ccu_done(event).as_ref(),
        );
        outcome.map_err(|Stop| warp.abandon(self.caller, FOR_THE_CCU, Awaited::Other))?;
        self.mark_awaited(event)
    }

    /// Except in time mode, a transfer is never over the first time that it is tested.
    pub(super) fn test_event(&mut self) -> Outcome<bool> {
        let (event, core) = (self.word(), self.warp.core);
        let (ccu_done, mut is_over) =
            (core.queues.ccu_done(event), !core.land_events(self.warp.task, up_to(event))?);
        if let Some(clock) = self.clock() {
            clock.stall_on_memory();
            clock.sync()?;
            is_over = clock.has_reached(clock.end_of(session_of(event) as u32, up_to(event)));
            clock.polled(
                core.launch.geometry.pe,
                ccu_done.as_ref().map_or(core.queues.address(), ending_address),
            );
        }
        is_over &= ccu_done.is_none_or(|done| done.get().is_some());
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
