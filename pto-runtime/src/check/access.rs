//! Plain loads and stores, by threads and by hosts.

use std::ops::Range;
use std::sync::Arc;

use pto_ir::chip::WARP_SIZE;

use super::batch::Elements;
use super::checker::Checker;
use super::contents::State;
use super::event::{Accessors, Event, Kind, Landing, Observer, Slot};
use super::packets::Stored;
use super::record::Access;
use super::report::{self, Finding};
use super::shadow::Race;
use super::vector_clock::VectorClock;
use super::word::Word;
use crate::action::{Actor, Completion, HostRead, Threads};

/// The runs of consecutive bits.
fn stretches(mut mask: u32) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = (mask != 0).then(|| mask.trailing_zeros())?;
        let end = start + (mask >> start).trailing_ones();
        mask &= u32::MAX.checked_shl(end).unwrap_or(0);
        Some(start as usize..end as usize)
    })
}

impl Checker {
    /// Checks an access for races, and puts it on record. If it writes, `stored` says what.
    pub(super) fn touch(
        &mut self,
        group: usize,
        access: &Access<'_>,
        bytes: Range<usize>,
        stored: Stored,
    ) -> Finding {
        let writes = access.event.kind.writes();
        if writes {
            self.check_write_back(group, access, &bytes);
        }
        if let Err(race) = self.shadow.record(access, bytes.clone()) {
            let ub = self.groups[group].ub.clone();
            self.retry_settled(group, access, race, bytes.clone(), |this, access, bytes| {
                this.shadow.record(access, bytes).err()
            })
            .map_err(|(race, clock)| {
                let access =
                    Access { observer: Observer { clock: &clock, ..access.observer }, ..*access };
                report::race(&self.shadow, &race, &access, bytes.clone(), &ub)
            })?;
        }
        self.check_urma_order(group, access, &bytes);
        if access.event.kind == Kind::Write {
            self.words.visit(bytes.clone(), |address, word| match word {
                // Whoever wrote it plainly has been told of the stores.
                Word::Stores(_) if word.is_polled() => *word = Word::new(word.size(), true),
                _ => word.history(address).overwrite(),
            });
        }
        if writes { self.overwrite_packets(group, access, bytes, stored) } else { Ok(()) }
    }

    /// An access seems to race, but its clock may lack what its threads have not settled. This has
    /// `attempt` look again for each thread. A race is returned with its thread's whole clock.
    pub(super) fn retry_settled(
        &mut self,
        group: usize,
        access: &Access<'_>,
        race: Race,
        bytes: Range<usize>,
        attempt: impl Fn(&mut Self, &Access<'_>, Range<usize>) -> Option<Race>,
    ) -> Result<(), (Race, VectorClock)> {
        if access.who.at(race.address, access.event) == Threads::All {
            return Err((race, access.observer.clock.clone()));
        }
        for piece in access.who.pieces(bytes) {
            let threads = access.who.at(piece.start, access.event);
            for (part, mut clock) in self.groups[group].clocks(threads) {
                clock.join(access.observer.clock);
                let observer = Observer { clock: &clock, ..access.observer };
                let Event { kind, landing, slot, ref origin, .. } = **access.event;
                let actor = Actor { party: group, threads: part, site: origin.site };
                let (event, who) = match part == threads {
                    true => (access.event.clone(), access.who),
                    false => (
                        self.groups[group].late_event(actor, kind, landing, slot),
                        Accessors::together(part),
                    ),
                };
                if let Some(race) =
                    attempt(self, &Access { event: &event, who, observer }, piece.clone())
                {
                    return Err((race, clock));
                }
            }
        }
        Ok(())
    }

    /// An access of all the actor's threads, which know the same, to the same bytes.
    pub(super) fn touch_together(
        &mut self,
        actor: Actor,
        event: &Arc<Event>,
        observer: Observer<'_>,
        bytes: Range<usize>,
    ) -> Finding {
        let access = Access { event, who: Accessors::together(actor.threads), observer };
        self.touch(actor.party, &access, bytes, Stored::Unknown)
    }

    /// Puts an access in the batch, and checks the batch once it is whole.
    fn batch(&mut self, next: Elements, kind: Kind) -> Finding {
        self.coverage.accesses += 1;
        if !self.batch.as_mut().is_some_and(|batch| batch.absorb(&next, kind))
            && let Some(earlier) = self.batch.replace(next)
        {
            self.touch_elements(earlier, kind)?;
        }
        self.batch.take_if(|_| !next.has_more).map_or(Ok(()), |it| self.touch_elements(it, kind))
    }

    fn touch_elements(&mut self, elements: Elements, kind: Kind) -> Finding {
        let Elements { actor, home, address, size, is_run, .. } = elements;
        let delivers_to = home.peer().filter(|_| kind.writes());
        if !is_run && (delivers_to.is_none() || !actor.threads.mask().is_power_of_two()) {
            return self.touch_in_sets(actor, kind, address..address + size);
        }
        let landing = match delivers_to {
            Some(_) => self.landings(actor, Completion::Return, home)[1],
            None => Landing::AtOnce,
        };
        let group = &mut self.groups[actor.party];
        let event = &group.late_event(actor, kind, landing, Slot::None);
        let who = match actor.threads {
            Threads::Lanes { warp, .. } if is_run => {
                Accessors::run(warp * WARP_SIZE, address, size as u32)
            }
            threads => Accessors::together(threads),
        };
        for (threads, clock) in group.unsettled_clocks(actor.threads) {
            let observer = Observer { clock: &clock, origin: &event.origin, delivers_to };
            for lanes in stretches(threads.mask()) {
                self.touch(
                    actor.party,
                    &Access { event, who, observer },
                    elements.bytes(lanes),
                    Stored::Unknown,
                )?;
            }
        }
        Ok(())
    }

    /// An access of all the actor's threads to the same bytes.
    pub(super) fn touch_in_sets(
        &mut self,
        actor: Actor,
        kind: Kind,
        bytes: Range<usize>,
    ) -> Finding {
        let group = &mut self.groups[actor.party];
        if kind.conflicts_with(kind) && !actor.threads.mask().is_power_of_two() {
            let event = group.event(actor, kind);
            return Err(report::lanes_collide(&event, actor.threads, bytes, &group.ub));
        }
        for (threads, clock) in group.unsettled_clocks(actor.threads) {
            let actor = Actor { threads, ..actor };
            let event = self.groups[actor.party].event(actor, kind);
            self.touch_together(
                actor,
                &event,
                Observer::new(&clock, &event.origin),
                bytes.clone(),
            )?;
        }
        Ok(())
    }

    /// Returns the lanes that load what nothing wrote.
    pub(crate) fn load(&mut self, elements: Elements) -> Finding<u32> {
        self.batch(elements, Kind::Read)?;
        let (actor, bytes) = (elements.actor, |lanes: Range<usize>| elements.bytes(lanes));
        let (mask, mut unwritten) = (actor.threads.mask(), 0);
        let suspect =
            stretches(mask).filter(|lanes| !self.contents.is_written(bytes(lanes.clone())));
        for lane in
            suspect.flatten().filter(|&lane| !self.contents.is_written(bytes(lane..lane + 1)))
        {
            if unwritten == 0 {
                let (group, mut states) = (&mut self.groups[actor.party], Vec::new());
                self.contents.read(bytes(lane..lane + 1), &mut states);
                group.unwritten_load = Some((actor.site, bytes(lane..lane + 1)));
                group.has_loaded_taint = states.contains(&State::Tainted);
            }
            unwritten |= 1 << lane;
        }
        Ok(unwritten)
    }

    /// `unwritten` has the lanes that store a copy of what nothing wrote.
    pub(crate) fn store(&mut self, elements: Elements, unwritten: u32) -> Finding {
        self.batch(elements, Kind::Write)?;
        let (Elements { actor, address, size, .. }, mask) =
            (elements, elements.actor.threads.mask());
        self.check_scratch(actor, &(address..address + size));
        let group = &self.groups[actor.party];
        if mask & unwritten != 0 && group.has_loaded_taint && !group.ub.contains(&address) {
            self.deferred_error.get_or_insert_with(|| {
                report::tainted(&group.origin(actor.site), group.taint.as_ref())
            });
        }
        for (lanes, state) in
            [(mask & !unwritten, State::Written), (mask & unwritten, State::Unwritten)]
        {
            for lanes in stretches(lanes) {
                self.contents.set(elements.bytes(lanes), state);
            }
        }
        Ok(())
    }

    /// The actor depends on a value that it has loaded, and that nothing wrote.
    pub(crate) fn use_unwritten(&mut self, actor: Actor) {
        let group = &self.groups[actor.party];
        if let (None, Some((load, bytes))) = (&self.deferred_error, &group.unwritten_load) {
            let error = report::unwritten(
                &group.origin(*load),
                actor.threads.first(),
                bytes.clone(),
                &group.ub,
                "this loads it",
            );
            self.deferred_error =
                Some(error.at(&actor.site.location(), "and this depends on its value"));
        }
    }

    /// The actor's operation depends on these bytes.
    pub(super) fn require_written(&mut self, actor: Actor, bytes: Range<usize>) {
        if !self.contents.is_written(bytes.clone()) {
            self.suspect(actor, bytes);
        }
    }

    pub(super) fn suspect(&mut self, actor: Actor, bytes: Range<usize>) {
        let group = &self.groups[actor.party];
        let describe = || {
            report::unwritten(
                &group.origin(actor.site),
                actor.threads.first(),
                bytes,
                &group.ub,
                "this depends on its value",
            )
        };
        self.deferred_error.get_or_insert_with(describe);
    }

    pub(crate) fn host_read(&mut self, actor: Actor, read: &HostRead) -> Finding {
        let HostRead { ref bytes, first, element_size } = *read;
        self.batch(Elements::alone(actor, bytes.start, bytes.len()), Kind::Read)?;
        let index = |address: usize| first + (address - bytes.start) / element_size;
        let mut gaps = Vec::<Range<usize>>::new();
        for gap in self.contents.gaps(bytes.clone()) {
            let elements = index(gap.start)..index(gap.end - 1) + 1;
            match gaps.last_mut() {
                Some(last) if last.end >= elements.start => last.end = elements.end,
                _ => gaps.push(elements),
            }
        }
        if !gaps.is_empty() {
            self.warnings.push(report::unwritten_buffer(
                actor.site,
                &gaps,
                first..index(bytes.end),
            ));
        }
        Ok(())
    }
}
