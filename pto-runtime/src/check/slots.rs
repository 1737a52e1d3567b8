//! Slots: parts of a block that stand for its sessions, and for its signals that may be in flight.
//!
//! Whoever learns that a slot has reached some time takes all its earlier accesses to be over. So a
//! signal's slot is used again only by one who knows that the signal has landed.

use std::collections::VecDeque;
use std::sync::Arc;

use super::event::{Event, Observer, Slot};
use super::vector_clock::{FIRST_SLOT, VectorClock};

/// A local atomic looks for a free slot among so many of the latest.
const LATEST_TRIED: usize = 16;

/// The part of a block that stands for one of its queues of background transfers.
pub(super) fn queue_slot(queue: usize) -> u32 {
    FIRST_SLOT + 2 * queue as u32
}

/// The last signal in each slot, with its thread and its word's address, the oldest first.
#[derive(Default)]
pub(super) struct SignalSlots(VecDeque<(Arc<Event>, u32, usize)>);

impl SignalSlots {
    /// A slot for a signal of `thread`. The signal must publish that the slot's last one is over: by
    /// what is `fenced` if it publishes no more, or by being on the same word.
    pub(super) fn take(
        &mut self,
        observer: Observer<'_>,
        thread: u32,
        fenced: Option<&VectorClock>,
        address: usize,
    ) -> Slot {
        let is_free = |&n: &usize| {
            let (event, issuer, word) = &self.0[n];
            observer.follows(thread, event, *issuer)
                && fenced.is_none_or(|clock| {
                    *word == address || Observer { clock, ..observer }.sees_end(event, *issuer)
                })
        };
        let (count, latest) = (self.0.len(), if fenced.is_some() { LATEST_TRIED } else { 0 });
        let free = (0..count.min(2)).chain((2..count).rev().take(latest)).find(is_free);
        let reused = free.and_then(|n| Some(self.0.remove(n)?.0.slot));
        // A signal that no one ever waits for must not hold up the reuse of all later ones.
        if free.is_some_and(|n| n > 0) || free.is_none() && count > 2 {
            self.0.rotate_left(1);
        }
        reused.unwrap_or(Slot::Part(queue_slot(count) + 1))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn occupy(&mut self, signal: Arc<Event>, thread: u32, address: usize) {
        self.0.push_back((signal, thread, address));
    }

    /// Whether one with this clock knows every signal to have landed.
    pub(super) fn are_over(&self, clock: &VectorClock) -> bool {
        let is_over = |(event, thread, _): &(Arc<Event>, u32, usize)| {
            Observer::new(clock, &event.origin).sees_end(event, *thread)
        };
        self.0.iter().all(is_over)
    }
}
