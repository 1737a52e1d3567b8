//! Transfers and tile instructions: one operation that reads some areas and writes another.

use std::iter::repeat_n;
use std::ops::Range;

use pto_ir::ir::Engine;

use super::area::{Area, Dependence, Effect, Flow, overlap};
use super::checker::Checker;
use super::contents::State;
use super::event::{Kind, Landing, Observer, Slot};
use super::report::{self, Finding};
use super::vector_clock::{Phase, VectorClock};
use crate::action::{Actor, Completion, Event, Threads};
use crate::memory::Home;
use crate::options::Model;

/// The clock with which an operation is issued, and how its accesses end.
#[derive(Clone, Copy)]
pub(super) struct Issue<'a> {
    pub(super) clock: &'a VectorClock,
    pub(super) reading: Landing,
    pub(super) writing: Landing,
    pub(super) slot: Slot,
}

impl Checker {
    /// How the reads and the write of an operation on `target` end.
    pub(super) fn landings(
        &mut self,
        actor: Actor,
        completion: Completion,
        target: Home,
    ) -> [Landing; 2] {
        let pe = self.groups[actor.party].execution.pe;
        let (landings, late_target) = match (completion, target) {
            (Completion::Event(_), _) => return [Landing::Queued; 2],
            (Completion::Quiet, Home::Peer(target)) => ([Landing::Put { target }; 2], target),
            (Completion::Quiet, _) => ([Landing::Get; 2], pe),
            (Completion::Return, Home::Peer(target)) if self.model == Model::OpenShmem => {
                ([Landing::AtOnce, Landing::Put { target }], target)
            }
            (Completion::Return, _) => return [Landing::AtOnce; 2],
        };
        self.pes[pe as usize].late_targets.insert(late_target);
        landings
    }

    /// An operation of one thread, or of a group's leader, that has no event.
    pub(crate) fn flows(
        &mut self,
        actor: Actor,
        flows: &[Flow],
        completion: Completion,
    ) -> Finding {
        self.check_overlap(actor, flows)?;
        let clock = &self.groups[actor.party].clock_of(actor.threads.first());
        flows.iter().try_for_each(|flow| {
            let [reading, writing] = self.landings(actor, completion, flow.to.home);
            self.flow(actor, flow, Issue { clock, reading, writing, slot: Slot::None })
        })
    }

    /// An operation that its event ends. The CCU acts on the `clock` of all members.
    pub(crate) fn background_flows(
        &mut self,
        actor: Actor,
        flows: &[Flow],
        (event, engine): (Event, Engine),
        clock: Option<&VectorClock>,
    ) -> Finding {
        self.check_overlap(actor, flows)?;
        let scratch = self.groups[actor.party].queues.idle_scratch(event);
        scratch.filter(|_| engine == Engine::Sdma).inspect(|tile| self.check_scratch(actor, tile));
        let group = &mut self.groups[actor.party];
        let (own, time) = (group.clock_of(actor.threads.first()), group.time_for(actor.threads));
        let peer = flows.iter().flat_map(Flow::areas).find_map(|area| area.home.peer());
        let (slot, peer_slot) = group.queues.issue(event, (engine, peer), actor.site, time);
        let (clock, landing) = (clock.unwrap_or(&own), Landing::Queued);
        for flow in flows {
            let issue = Issue { clock, reading: landing, writing: landing, slot: Slot::Part(slot) };
            self.flow(actor, flow, issue)?;
            peer_slot.inspect(|&slot| self.note_urma(actor, flow, clock, slot));
        }
        self.groups[actor.party].release(Threads::All);
        Ok(())
    }

    /// An operation moves its elements in no fixed order, so it must not write what it reads.
    pub(super) fn check_overlap(&self, actor: Actor, flows: &[Flow]) -> Finding {
        let Some(bytes) = overlap(flows) else { return Ok(()) };
        let group = &self.groups[actor.party];
        Err(report::overlap(&group.origin(actor.site), actor.threads.first(), bytes, &group.ub))
    }

    /// A transfer that was not blocking has written these bytes.
    pub(crate) fn arrive(&mut self, bytes: Range<usize>) {
        self.shadow.set_in_flight(bytes, false);
    }

    /// The actor opens a session, which may use `scratch`.
    pub(crate) fn open_session(&mut self, actor: Actor, session: Event, scratch: Range<usize>) {
        self.groups[actor.party].queues.open(session, scratch);
    }

    /// That the transfers of one of the actor's sessions are over, up to that of `event`.
    pub(crate) fn queue_end(&self, actor: Actor, event: Event) -> VectorClock {
        let (group, mut end) = (&self.groups[actor.party], VectorClock::default());
        if let Some(((slot, peer_slot), time)) = group.queues.end(event) {
            for slot in [slot].into_iter().chain(peer_slot) {
                end.learn(Phase::Issued, group.agent(slot), time);
            }
        }
        end
    }

    /// The actor finds that `event` has occurred, and so learns `end`.
    pub(crate) fn await_event(&mut self, actor: Actor, event: Event, end: &VectorClock) {
        self.groups[actor.party].queues.awaited(event);
        self.acquire(actor, end);
    }

    pub(super) fn flow(&mut self, actor: Actor, flow: &Flow, issue: Issue<'_>) -> Finding {
        let Flow { to, from, effect } = flow;
        self.coverage.accesses += 1;
        for (source, _) in from {
            self.touch_area(actor, source, Kind::Read, issue.reading, issue)?;
        }
        let adds = Kind::Atomic { element: to.element, writes: true, fetches: false };
        self.touch_area(
            actor,
            to,
            if *effect == Effect::Add { adds } else { Kind::Write },
            issue.writing,
            issue,
        )?;
        if issue.reading != Landing::AtOnce {
            to.runs.iter().for_each(|run| self.shadow.set_in_flight(run.clone(), true));
        }
        to.runs.iter().for_each(|run| self.check_scratch(actor, run));
        self.carry_states(actor, flow);
        Ok(())
    }

    fn touch_area(
        &mut self,
        actor: Actor,
        area: &Area,
        kind: Kind,
        landing: Landing,
        issue: Issue<'_>,
    ) -> Finding {
        let group = &mut self.groups[actor.party];
        // Tile instructions take effect in order, so only a transfer in flight can race with one.
        if area.home.is_tile() && group.ub_transfers.is_empty() {
            return Ok(());
        }
        let event = group.late_event(actor, kind, landing, issue.slot);
        if landing != Landing::AtOnce
            && area.runs.first().is_some_and(|run| group.ub.contains(&run.start))
        {
            group.ub_transfers.push((event.clone(), actor.threads.first()));
        }
        let delivers_to = match area.home {
            Home::Peer(pe) if kind.writes() && landing != Landing::Queued => Some(pe),
            _ => None,
        };
        let observer = Observer { clock: issue.clock, origin: &event.origin, delivers_to };
        area.runs
            .iter()
            .try_for_each(|run| self.touch_together(actor, &event, observer, run.clone()))
    }

    /// An operand whose every element decides what an operation does.
    pub(crate) fn read(&mut self, actor: Actor, area: &Area) -> Finding {
        self.depend_on(actor, area);
        let mut shared = area.runs.iter().filter(|_| !area.home.is_tile());
        shared.try_for_each(|run| self.touch_in_sets(actor, Kind::Read, run.clone()))
    }

    pub(super) fn depend_on(&mut self, actor: Actor, area: &Area) {
        area.runs.iter().for_each(|run| self.require_written(actor, run.clone()));
    }

    /// The state of each element, unless all are written.
    pub(super) fn states(&self, area: &Area) -> Option<Vec<State>> {
        if area.runs.iter().all(|run| self.contents.is_written(run.clone())) {
            return None;
        }
        let mut bytes = Vec::new();
        area.runs.iter().for_each(|run| self.contents.read(run.clone(), &mut bytes));
        Some(
            bytes
                .chunks(area.element.size() as usize)
                .filter_map(|element| element.iter().copied().max())
                .collect(),
        )
    }

    pub(super) fn set_states(&mut self, area: &Area, states: Option<&[State]>) {
        let (size, mut states) = (area.element.size() as usize, states);
        for run in &area.runs {
            let Some(own) = states.as_mut().and_then(|rest| rest.split_off(..run.len() / size))
            else {
                self.contents.set(run.clone(), State::Written);
                continue;
            };
            own.chunk_by(State::eq).fold(run.start, |start, same| {
                self.contents.set(start..start + same.len() * size, same[0]);
                start + same.len() * size
            });
        }
    }

    fn carry_states(&mut self, actor: Actor, Flow { to, from, effect }: &Flow) {
        let mut result: Option<Vec<State>> = None;
        for (source, reach) in from {
            let Some(states) = self.states(source) else { continue };
            let reached = spread(&states, source.shape, reach, to.shape);
            if *effect != Effect::Copy && reached.contains(&State::Unwritten) {
                let position =
                    states.iter().position(|&state| state == State::Unwritten).unwrap_or(0);
                let place = format!(
                    "row {}, column {}",
                    position / source.shape[1],
                    position % source.shape[1]
                );
                self.groups[actor.party].taint = Some((actor.site, place));
            }
            let result = result.get_or_insert_with(|| vec![State::Written; reached.len()]);
            for (state, new) in result.iter_mut().zip(reached) {
                *state = (*state).max(if new != State::Written && *effect != Effect::Copy {
                    State::Tainted
                } else {
                    new
                });
            }
        }
        if !to.home.is_tile()
            && result.as_ref().is_some_and(|states| states.contains(&State::Tainted))
        {
            let group = &self.groups[actor.party];
            self.deferred_error.get_or_insert_with(|| {
                report::tainted(&group.origin(actor.site), group.taint.as_ref())
            });
            result = None;
        }
        match effect {
            Effect::Add => self.depend_on(actor, to),
            Effect::Copy | Effect::Compute => self.set_states(to, result.as_deref()),
        }
    }
}

/// For each element of a result, the worst of the source's states that it depends on.
fn spread(
    states: &[State],
    [_, width]: [usize; 2],
    reach: &Dependence,
    [rows, cols]: [usize; 2],
) -> Vec<State> {
    let worst =
        |line: &mut dyn Iterator<Item = &State>| line.copied().max().unwrap_or(State::Written);
    match reach {
        Dependence::Same => states.to_vec(),
        Dependence::Where(chosen) => states
            .iter()
            .zip(chosen)
            .map(|(&state, &is)| if is { state } else { State::Written })
            .collect(),
        Dependence::Row => {
            states.chunks(width).flat_map(|row| repeat_n(worst(&mut row.iter()), cols)).collect()
        }
        Dependence::Col => {
            Vec::from_iter((0..cols).map(|col| worst(&mut states[col..].iter().step_by(width))))
                .repeat(rows)
        }
        Dependence::From(origins) => origins
            .iter()
            .map(|origin| origin.map_or(State::Written, |n| states[n as usize]))
            .collect(),
        Dependence::Whole => vec![worst(&mut states.iter()); rows * cols],
        Dependence::Transposed => {
            (0..rows * cols).map(|n| states[n % cols * width + n / cols]).collect()
        }
    }
}
