//! Books the copies between two memories that pass through no tile.

use std::ops::Range;

use pto_codegen::Stop;
use pto_ir::ir::Engine;

use super::basis::{Basis, Paced};
use super::clock::Clock;
use super::cores::{Core, Region};
use super::costs::{Cost, Mover};
use super::lines::blame;
use super::record::{Activity, Label, Moment, Time, Unit};
use super::sharing::{Arrivals, Carriage, Flow, QueueId};
use super::timeline::{TaskTiming, Timeline};
use crate::action::{Completion, Event};
use crate::profile::{Constant, Profile};

/// A copy between this card's memory and a peer's, that passes through no tile.
pub(crate) struct RemoteCopy {
    pub(crate) label: Label,
    pub(crate) mover: Mover,
    pub(crate) peer: u32,
    pub(crate) reads: bool,
    /// It moves `count` units of `unit` bytes, which lie so many units apart in the destination and in the source.
    pub(crate) count: usize,
    pub(crate) unit: usize,
    pub(crate) strides: [usize; 2],
    /// What it reads or writes on this card.
    pub(crate) local: Range<usize>,
    pub(crate) completion: Completion,
    /// Whether an earlier lane of the same call has gone before.
    pub(crate) follows: bool,
}

impl RemoteCopy {
    /// A blocking copy of adjacent bytes, which touches no memory that tile instructions use.
    pub(crate) fn new(label: Label, mover: Mover, peer: u32, reads: bool, bytes: u64) -> Self {
        let (local, completion) = (0..0, Completion::Return);
        let (count, unit, strides) = (bytes as usize, 1, [1; 2]);
        Self { label, mover, peer, reads, count, unit, strides, local, completion, follows: false }
    }

    fn bytes(&self) -> u64 {
        (self.count * self.unit) as u64
    }

    /// The bytes of the lines that it reads, and of those that it writes.
    fn lines(&self, profile: &Profile) -> [u64; 2] {
        [self.strides[1], self.strides[0]].map(|stride| match self.mover {
            // The short copies of neighbouring threads are taken to fill lines together.
            Mover::Threads(_) if stride == 1 => self.bytes(),
            _ => profile.lines(&profile.bursts(self.unit, [(stride, self.count)])),
        })
    }

    /// The core's pipe or session in which it waits for earlier copies.
    fn pipe(&self, unit: Unit) -> Option<(Unit, u32)> {
        match (self.mover, self.completion) {
            (Mover::Threads(_), _) => None,
            (Mover::Cores { first, .. }, _) => Some((unit, first)),
            (
                Mover::Engine(Engine::Sdma | Engine::Urma),
                Completion::Event(Event { session, .. }),
            ) => Some((unit, session)),
            (Mover::Engine(_), _) => Some((unit, 0)),
        }
    }
}

impl Timeline {
    /// Books a copy that the task issues now.
    fn book_copy(&mut self, clock: Clock<'_>, copy: &RemoteCopy) -> Arrivals {
        let &RemoteCopy { label, mover, peer, reads, completion, follows, .. } = copy;
        let &mut TaskTiming { now, core: id, .. } = self.task(clock);
        let (pe, bytes, served): (u32, u64, [u64; 2]) =
            (id.pe.into(), copy.bytes(), copy.lines(&self.profile));
        let lines: u64 = served[0].max(served[1]);
        let Cost { unit, busy, latencies, .. } = self.profile.copy(mover, lines, pe, peer, reads);
        let (pipe, region): (Option<(Unit, u32)>, Region) =
            (copy.pipe(unit), copy.local.clone().into());
        let core: &mut Core = self.core(clock);
        let turn: Moment = pipe.and_then(|pipe| core.pipes.get(&pipe).copied()).unwrap_or_default();
        let start: Moment = core.ready(&[region], reads.then_some(&region)).max(now).max(turn);
        let queue: Option<QueueId> = pipe.and_then(|pipe| core.queues.get(&pipe).copied());
        let queue: Option<QueueId> = queue.filter(|&queue| self.sharing.is_at_work(queue));
        // The lanes of a call work side by side.
        let head_start: Time = match completion {
            Completion::Return => start.time - self.call_start(clock, start.time, follows),
            Completion::Quiet | Completion::Event(_) => 0,
        };
        let latency: Time =
            self.profile.latency(latencies).saturating_sub(head_start.saturating_sub(busy.time));
        let busy: Paced = Paced { time: busy.time.saturating_sub(head_start), ..busy };

        let route: [u32; 2] = if reads { [peer, pe] } else { [pe, peer] };
        let (carried, is_by_core): (u64, bool) =
            (served[usize::from(!reads)], matches!(unit, Unit::Load | Unit::Store));
        let carriage: Carriage = Carriage { route, served, carried, is_by_core };
        let alone: Paced = busy.max(self.profile.crossing(route, carried, is_by_core));
        self.network.count(route, bytes);
        let add_span = |timeline: &mut Self, pace: Constant, end: Time| {
            let basis: Basis = Basis::Transfer(blame(pace, bytes, lines), latencies);
            let activity: Activity = Activity {
                communicates: peer != pe,
                ..timeline.activity(clock, label, unit, basis)
            };
            timeline.record.add(activity, id, start, end + latency, bytes)
        };
        // Tile instructions that come later need to know when their pipe is free.
        let holds_pipe: bool = is_by_core && pipe.is_some() && completion != Completion::Return;
        let is_long: bool = peer != pe && carried as f64 > self.profile.value(Constant::TurnBytes);
        // The CCU does not wait for one link before it turns to the next.
        let (pipe, relay) = if unit == Unit::Ccu { (None, pipe) } else { (pipe, None) };
        let (arrivals, free): (Arrivals, Moment) = if queue.is_some() || (is_long && !holds_pipe) {
            let span: Moment = add_span(self, alone.by, start.time + alone.time);
            let queue: QueueId = queue.unwrap_or(span.cause);
            self.core(clock).queues.extend(pipe.map(|pipe| (pipe, queue)));
            let flow: Flow =
                Flow { span: span.cause, carriage, ready: start, length: alone.time, latency };
            (self.enqueue(queue, pipe.map(|pipe| (id, pipe)), flow), span)
        } else {
            let linked: Paced = self.book_link(route, start.time, carried, is_by_core);
            let end: Paced =
                alone.within(start.time, linked.max(self.book_memories(carriage, start.time)));
            let done: Moment = add_span(self, end.by, end.time);
            self.core(clock)
                .pipes
                .extend(pipe.map(|pipe| (pipe, Moment { time: end.time, ..done })));
            (done.into(), done)
        };
        let free: Moment = Moment { time: start.time + busy.time, ..free };
        self.core(clock).pipes.extend(relay.map(|pipe| (pipe, free)));
        arrivals
    }
}

impl Clock<'_> {
    /// Starts a copy.
    pub(crate) fn start_copy(self, copy: RemoteCopy) -> Result<Arrivals, Stop> {
        self.sync()?;
        let timeline: &mut Timeline = &mut self.lock();
        let arrival: Arrivals = timeline.book_copy(self, &copy);
        match copy.completion {
            Completion::Return => {}
            Completion::Quiet => timeline.defer(self, &arrival),
            Completion::Event(event) => {
                let now: Time = timeline.task(self).now.time;
                let mut events =
                    timeline.core(self).events.remove(&event.session).unwrap_or_default();
                while events.pop_front_if(|(_, done)| timeline.earliest(done).time <= now).is_some()
                {
                }
                events.push_back((event.word(), arrival.clone()));
                timeline.core(self).events.insert(event.session, events);
            }
        }
        Ok(arrival)
    }

    /// Starts copies side by side, and waits until all have arrived.
    pub(crate) fn copy_all(self, copies: impl Iterator<Item = RemoteCopy>) -> Result<(), Stop> {
        let mut all: Arrivals = Arrivals::default();
        for copy in copies {
            all.include(&self.start_copy(copy)?);
        }
        self.reach(all)
    }
}
