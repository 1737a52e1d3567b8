//! The calls of teams.
//!
//! Under `pto` the members of a collective meet before it and after it. Under `openshmem` they need not:
//! each reads its own source, and may write the others' destinations as soon as it has made the call. One
//! who has received a member's data knows that the member has got that far, but not that its earlier
//! writes are visible.

use std::sync::Arc;

use pto_ir::ir::TeamOp;
use pto_ir::lang::Team;

use super::area::Area;
use super::checker::Checker;
use super::contents::State;
use super::event::{Accessors, Event, Kind, Observer};
use super::record::Access;
use super::report::{self, Finding};
use super::vector_clock::{Phase, VectorClock};
use crate::action::{Actor, Collect, Threads};
use crate::memory::Home;
use crate::options::Model;

/// A PE's entry into a call of a team.
pub(super) struct Entry {
    event: Arc<Event>,
    thread: u32,
    /// If the call does not order its members: what it knew, and what of that its data tells.
    clock: VectorClock,
    executed: VectorClock,
}

impl Checker {
    /// Whether the members of this call come to know all that any of them knows.
    pub(crate) fn orders_members(&self, op: TeamOp) -> bool {
        self.model == Model::Pto || matches!(op, TeamOp::Barrier | TeamOp::Sync)
    }

    /// One thread makes its PE's next call on a team.
    pub(crate) fn join_collective(&mut self, actor: Actor, team: Team, op: TeamOp) -> Finding {
        let (group, thread) = (&mut self.groups[actor.party], actor.threads.first());
        let (event, clock) = (group.event(actor, Kind::Poll), group.clock_of(thread));
        let key = (team, group.execution.pe);
        if let Some(last) = self.collectives.get(&key)
            && !Observer::new(&clock, &event.origin).follows(thread, &last.event, last.thread)
        {
            return Err(report::unordered_collectives(
                [(&event, thread), (&last.event, last.thread)],
                team,
            ));
        }
        let known =
            if self.orders_members(op) { VectorClock::default() } else { self.release(actor) };
        let executed = known.renamed(&[Phase::Issued, Phase::Executed], Phase::Executed);
        self.collectives.insert(key, Entry { event, thread, executed, clock: known });
        Ok(())
    }

    /// Every member has entered, and the actor reads its parts. Returns the state of each byte of its
    /// result, unless all are written.
    pub(crate) fn read_parts(
        &mut self,
        actor: Actor,
        collect: &Collect,
    ) -> Finding<Option<Vec<State>>> {
        let parts = Area::of_spans(collect.parts.iter().copied(), Home::Local);
        let reduces = collect.op.combination(collect.element).is_some();
        if self.orders_members(collect.op) {
            parts
                .runs
                .iter()
                .try_for_each(|run| self.touch_in_sets(actor, Kind::Read, run.clone()))?;
        } else {
            self.receive(actor, collect, reduces)?;
        }
        if reduces {
            self.depend_on(actor, &parts);
        }
        Ok(self.states(&parts).filter(|_| !reduces))
    }

    /// The actor sends its own source, and its destination is written by the others.
    fn receive(&mut self, actor: Actor, collect: &Collect, reduces: bool) -> Finding {
        let Collect { team, ref parts, source, destination, .. } = *collect;
        let group = &mut self.groups[actor.party];
        let (own, execution) = (group.origin(actor.site), group.execution.clone());
        // No peer can reach a private buffer, and a reduction in place must wait for its source.
        let is_exposed = execution
            .info
            .as_ref()
            .is_some_and(|it| it.symmetric_at(destination.address()).is_some())
            && !(reduces && destination.address() == source.address());
        let mut news = VectorClock::default();
        let mut end: usize = 0;
        for part in parts {
            let start: usize = if reduces { 0 } else { end };
            end = start + part.len();
            let pe = part.home().peer().filter(|&pe| pe != execution.pe);
            let Some(sender) = pe.and_then(|pe| self.collectives.get(&(team, pe))) else {
                continue;
            };
            news.join(&sender.executed);
            if !is_exposed {
                continue;
            }
            let mut clock = sender.executed.renamed(&[Phase::Executed], Phase::Issued);
            clock.join(&sender.clock);
            let (event, who) = (&sender.event, Accessors::together(Threads::one(sender.thread)));
            let access = Access { event, who, observer: Observer::new(&clock, &event.origin) };
            let written = destination.slice(start, part.len());
            let conflicts = |kind: Kind| kind.conflicts_with(Kind::Write);
            if let Some(race) =
                self.shadow.find_unordered(&access, written.bytes(), conflicts, |_, _| true)
            {
                return Err(report::unready_destination(&race, &event.origin, &own, &group.ub));
            }
        }
        group.learn(actor.threads, &news);
        let sends = parts.iter().any(|part| part.home().peer() == Some(execution.pe));
        if sends { self.touch_in_sets(actor, Kind::Read, source.bytes()) } else { Ok(()) }
    }

    /// Every member has read, and the actor writes its result.
    pub(crate) fn write_result(
        &mut self,
        actor: Actor,
        collect: &Collect,
        states: Option<&[State]>,
    ) -> Finding {
        self.touch_in_sets(actor, Kind::Write, collect.destination.bytes())?;
        self.set_states(&Area::of_spans([collect.destination], Home::Local), states);
        Ok(())
    }
}
