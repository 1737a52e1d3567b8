//! Atomic and volatile accesses that count on an update which may not have landed.
//!
//! Such accesses never race, and the simulator lands a blocking update at once. But under `openshmem` an
//! update is only issued on return. Whoever knows that it was issued, and no more, expects it and may not get it.

use pto_codegen::Reading;
use pto_ir::ir::Constant;

use super::checker::Checker;
use super::event::{Accessors, Kind, Landing, Observer};
use super::packets::Test;
use super::record::Access;
use super::report::{self, Finding};
use super::update::{Change, Update};
use super::vector_clock::Phase;
use crate::action::Actor;
use crate::options::Model;

impl Checker {
    /// A volatile load or an atomic fetch has `found` a value, and has yet to learn anything from that.
    pub(crate) fn judge_read(
        &mut self,
        actor: Actor,
        address: usize,
        found: Constant,
        reading: Reading,
        sentinel: u64,
    ) -> Finding {
        match reading {
            Reading::Packet(test) => {
                self.poll_packet(actor, address, found.bits(), Test::new(test, sentinel))
            }
            Reading::Sample
                if self.model == Model::OpenShmem
                    && self.word(address, found.scalar()).is_some() =>
            {
                let (group, thread) = (&mut self.groups[actor.party], actor.threads.first());
                let (event, clock) = (&group.event(actor, Kind::Poll), &group.clock_of(thread));
                let observer = Observer::new(clock, &event.origin);
                let access = Access { event, who: Accessors::together(actor.threads), observer };
                self.note_late_update(actor, &access, address, |_| true);
                Ok(())
            }
            Reading::Sample | Reading::Poll => Ok(()),
        }
    }

    /// An update that sets a word may land before an earlier one that sets it to something else.
    pub(super) fn check_overtaking(&mut self, actor: Actor, set: &Update) {
        if self.model == Model::OpenShmem && set.event.kind != Kind::WordWrite {
            let who = Accessors::together(actor.threads);
            let access = Access { event: &set.event, who, observer: set.observer() };
            self.note_late_update(actor, &access, set.address, |earlier| {
                earlier.change == Change::Set && earlier.values[1] != set.values[1]
            });
        }
    }

    /// The fault is kept back, since a wait that it makes miss its signal explains it better.
    fn note_late_update(
        &mut self,
        actor: Actor,
        access: &Access<'_>,
        address: usize,
        matters: impl Fn(&Update) -> bool,
    ) {
        let (observer, thread) = (access.observer, actor.threads.first());
        let is_late = |update: &&Update| {
            let event = &update.event;
            let is_issued = (update.thread == thread && event.origin.has_block_of(observer.origin))
                || observer.clock.reaches(
                    Phase::Issued,
                    event.origin.agent(update.thread),
                    event.time,
                );
            matches!(event.landing, Landing::Put { .. })
                && is_issued
                && matters(update)
                && !update.is_known_to(observer, thread)
                && !self.shadow.was_seen(event, update.serial, access, address)
        };
        let Some(word) = self.words.get(address).filter(|_| self.deferred_error.is_none()) else {
            return;
        };
        let error = word.inspect(address, |history| {
            let late = history.latest_first().find(is_late)?;
            Some(report::late_update(late, access.event, thread))
        });
        self.deferred_error = error;
    }
}
