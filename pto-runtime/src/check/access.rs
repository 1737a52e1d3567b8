//! Plain loads and stores, by threads and by hosts.

use std::ops::Range;
use std::sync::Arc;

use pto_ir::chip::WARP_SIZE;

use super::checker::Checker;
use super::contents::State;
use super::event::{Accessors, Event, Kind, Landing, Observer};
use super::report::{self, Finding};
use super::shadow::Access;
use super::vector_clock::VectorClock;
use crate::action::{Actor, Threads};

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
    /// Checks an access for races, and puts it on record.
    pub(super) fn touch(
        &mut self,
        group: usize,
        access: &Access<'_>,
        bytes: Range<usize>,
    ) -> Finding {
        if let Err(race) = self.shadow.record(access, bytes.clone()) {
            return Err(report::race(&self.shadow, &race, access, bytes, &self.groups[group].ub));
        }
        if access.event.kind.writes() {
            self.packets.written(access, bytes.clone());
        }
        if access.event.kind == Kind::Write {
            self.words.range_mut(bytes).for_each(|(_, word)| word.overwrite());
        }
        Ok(())
    }

    /// An access of all of `threads`, which know the same, to the same bytes.
    pub(super) fn touch_together(
        &mut self,
        actor: Actor,
        event: &Arc<Event>,
        clock: &VectorClock,
        delivers_to: Option<u32>,
        bytes: Range<usize>,
    ) -> Finding {
        if event.kind.conflicts_with(event.kind) && !actor.threads.mask().is_power_of_two() {
            return Err(report::lanes_collide(
                event,
                actor.threads,
                bytes,
                &self.groups[actor.party].ub,
            ));
        }
        let observer = Observer { clock, origin: &event.origin, delivers_to };
        self.touch(
            actor.party,
            &Access { event, who: Accessors::together(actor.threads), observer },
            bytes,
        )
    }

    /// Each of the actor's threads touches the element at `address`. In a run, that is lane 0's, and the
    /// others follow it.
    fn touch_elements(
        &mut self,
        actor: Actor,
        kind: Kind,
        address: usize,
        size: usize,
        is_run: bool,
    ) -> Finding {
        self.coverage.accesses += 1;
        let group = &mut self.groups[actor.party];
        if let (Threads::Lanes { warp, .. }, true) = (actor.threads, is_run) {
            let event = group.event(actor.site, actor.threads, kind, Landing::AtOnce, None);
            let who = Accessors::run(warp * WARP_SIZE, address, size as u32);
            for (threads, view) in group.views(actor.threads) {
                let observer =
                    Observer { clock: &view.clock, origin: &event.origin, delivers_to: None };
                for lanes in stretches(threads.mask()) {
                    let bytes = address + lanes.start * size..address + lanes.end * size;
                    self.touch(actor.party, &Access { event: &event, who, observer }, bytes)?;
                }
            }
            return Ok(());
        }
        self.touch_in_sets(actor, kind, address..address + size)
    }

    /// An access of all the actor's threads to the same bytes.
    pub(super) fn touch_in_sets(
        &mut self,
        actor: Actor,
        kind: Kind,
        bytes: Range<usize>,
    ) -> Finding {
        for (threads, view) in self.groups[actor.party].views(actor.threads) {
            let event =
                self.groups[actor.party].event(actor.site, threads, kind, Landing::AtOnce, None);
            self.touch_together(
                Actor { threads, ..actor },
                &event,
                &view.clock,
                None,
                bytes.clone(),
            )?;
        }
        Ok(())
    }

    /// Returns the lanes that load what nothing wrote.
    pub(crate) fn load(
        &mut self,
        actor: Actor,
        address: usize,
        size: usize,
        is_run: bool,
    ) -> Finding<u32> {
        self.touch_elements(actor, Kind::Read, address, size, is_run)?;
        let (step, mask, mut unwritten) = (if is_run { size } else { 0 }, actor.threads.mask(), 0);
        let bytes = |lanes: Range<usize>| {
            address + lanes.start * step..address + (lanes.end - 1) * step + size
        };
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
    pub(crate) fn store(
        &mut self,
        actor: Actor,
        address: usize,
        size: usize,
        is_run: bool,
        unwritten: u32,
    ) -> Finding {
        self.touch_elements(actor, Kind::Write, address, size, is_run)?;
        let (step, mask) = (if is_run { size } else { 0 }, actor.threads.mask());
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
                self.contents.set(
                    address + lanes.start * step..address + (lanes.end - 1) * step + size,
                    state,
                );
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

    pub(crate) fn host_read(&mut self, actor: Actor, bytes: Range<usize>) -> Finding {
        if self.load(actor, bytes.start, bytes.len(), false)? != 0 {
            let mut states = Vec::new();
            self.contents.read(bytes, &mut states);
            self.warnings.extend(
                (!states.contains(&State::Written)).then(|| report::unwritten_buffer(actor.site)),
            );
        }
        Ok(())
    }
}
