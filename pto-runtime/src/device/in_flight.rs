//! A block's non-blocking transfers. They land as late as the kernel allows.

use std::ops::RangeInclusive;

use pto_codegen::Stop;

use super::core::Core;
use super::fabric::Delivery;
use super::words;
use crate::check::Ticket;
use crate::scheduler::Task;

/// Bounds the memory that a kernel can tie up by never calling `quiet`.
const MAX_IN_FLIGHT: usize = 1 << 16;
/// The event of a transfer that only `quiet` waits for.
pub(super) const NO_EVENT: u64 = 0;

pub(super) struct InFlight {
    pub(super) delivery: Delivery,
    pub(super) event: u64,
    /// Whether it is a signal, which must land after the entry before it.
    pub(super) is_trailer: bool,
    /// In check mode, for the update of a word.
    pub(super) ticket: Option<Box<Ticket>>,
}

impl InFlight {
    pub(super) fn new(delivery: Delivery, ticket: Option<Ticket>) -> Self {
        Self { delivery, event: NO_EVENT, is_trailer: false, ticket: ticket.map(Box::new) }
    }
}

impl Core {
    pub(super) fn issue(&self, task: Task<'_>, entry: InFlight) -> Result<(), Stop> {
        if self.in_flight.borrow().len() >= MAX_IN_FLIGHT && !entry.is_trailer {
            self.land(task)?;
        }
        self.in_flight.borrow_mut().push(entry);
        Ok(())
    }

    /// Completes every transfer in flight.
    #[inline]
    pub(super) fn land(&self, task: Task<'_>) -> Result<(), Stop> {
        self.land_events(task, 0..=u64::MAX).map(drop)
    }

    /// Whoever sees a signal may call `quiet` for this core's transfers, but cannot reach them.
    #[inline]
    pub(super) fn land_before_signal(&self, task: Task<'_>) -> Result<(), Stop> {
        self.land_events(task, NO_EVENT..=NO_EVENT).map(drop)
    }

    /// Completes the transfers with these events. Says whether any was in flight.
    #[inline]
    pub(super) fn land_events(
        &self,
        task: Task<'_>,
        events: RangeInclusive<u64>,
    ) -> Result<bool, Stop> {
        if self.in_flight.borrow().is_empty() { Ok(false) } else { self.land_some(task, events) }
    }

    fn land_some(&self, task: Task<'_>, events: RangeInclusive<u64>) -> Result<bool, Stop> {
        let (machine, is_due) =
            (&self.launch.machine, |entry: &InFlight| events.contains(&entry.event));
        let lands = self.in_flight.borrow().iter().any(is_due);
        if !machine.is_checked() {
            machine.fabric.complete(
                self.in_flight
                    .borrow_mut()
                    .extract_if(.., |entry| is_due(entry))
                    .map(|entry| entry.delivery),
            );
            return Ok(lands);
        }
        // The seed picks the order among the latest few, and other tasks may run in between.
        const CHOICES: usize = 8;
        loop {
            let mut in_flight = self.in_flight.borrow_mut();
            let due = (0..in_flight.len())
                .rev()
                .filter(|&n| is_due(&in_flight[n]) && !in_flight[n].is_trailer);
            let due: Vec<_> = due.take(CHOICES).collect();
            if due.is_empty() {
                return Ok(lands);
            }
            let first = due[task.choose(due.len())];
            let count =
                1 + usize::from(in_flight.get(first + 1).is_some_and(|next| next.is_trailer));
            in_flight.drain(first..first + count).try_for_each(|entry| self.deliver_late(entry))?;
            drop(in_flight);
            task.preempt(true)?;
        }
    }

    /// Completes one transfer now.
    pub(super) fn deliver(&self, InFlight { delivery, ticket, .. }: InFlight) -> Result<(), Stop> {
        let machine = &self.launch.machine;
        let look = || {
            ticket.as_ref().map_or(0, |ticket| {
                words::load(ticket.signal.address, ticket.signal.element).bits()
            })
        };
        let old = look();
        machine.fabric.complete([delivery]);
        let values = [old, look()];
        ticket.map_or(Ok(()), |ticket| machine.check(|checker| checker.land(*ticket, values)))
    }

    /// The same, for one that the checker has as in flight.
    pub(super) fn deliver_late(&self, entry: InFlight) -> Result<(), Stop> {
        let machine = &self.launch.machine;
        let [written, _] = machine.fabric.sides(&entry.delivery);
        let reply =
            entry.delivery.local().filter(|_| matches!(entry.delivery, Delivery::Atomic { .. }));
        for bytes in [reply.map_or(0..0, |reply| reply..reply + written.len()), written] {
            machine.checker.iter().for_each(|checker| checker.lock().arrive(bytes.clone()));
        }
        self.deliver(entry)
    }
}
