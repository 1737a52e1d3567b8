//! Books tile instructions, copies and signals, and waits for them.

use std::ops::Range;

use pto_codegen::Stop;
use pto_ir::ir::Engine;
use pto_ir::lang::Roster;
use smallvec::SmallVec;

use super::clock::Clock;
use super::cores::Region;
use super::costs::{Cost, Mover, Work};
use super::record::{Activity, Label, Moment, Span, Time, Unit};
use super::timeline::{TaskTiming, Timeline};
use crate::action::{Completion, Event, Step};
use crate::memory::Tensor;
use crate::profile::Constant;

/// A copy between this card's memory and a peer's, that passes through no tile.
pub(crate) struct RemoteCopy {
    pub(crate) label: Label,
    pub(crate) mover: Mover,
    pub(crate) peer: u32,
    pub(crate) reads: bool,
    pub(crate) bytes: u64,
    /// What it reads or writes on this card.
    pub(crate) local: Range<usize>,
    pub(crate) completion: Completion,
    /// Whether an earlier lane of the same call has gone before.
    pub(crate) follows: bool,
}

impl RemoteCopy {
    /// A blocking copy that touches no memory that tile instructions use.
    pub(crate) fn new(label: Label, mover: Mover, peer: u32, reads: bool, bytes: u64) -> Self {
        let (local, completion) = (0..0, Completion::Return);
        Self { label, mover, peer, reads, bytes, local, completion, follows: false }
    }
}

impl Timeline {
    /// When the first lane made the call that one makes `now`.
    fn call_start(&mut self, clock: Clock<'_>, now: Time, follows: bool) -> Time {
        let start = &mut self.task(clock).call_start;
        *start = if follows { now.min(*start) } else { now };
        *start
    }
}

impl Clock<'_> {
    /// Issues a step of a tile instruction.
    pub(crate) fn instruct(self, label: Label, step: &Step<'_>) -> Result<(), Stop> {
        let read = SmallVec::<[Region; 3]>::from_iter(
            step.from.iter().skip(step.mask().iter().len()).map(Region::from),
        );
        let (read, written, mut timeline) = (&read[..], Region::from(step.to), self.lock());
        let pe = timeline.task(self).pe();
        let (work, bytes) = Work::of(step, pe);
        timeline.settle(self);
        let depth = timeline.profile.value(Constant::QueuedInstructions) as usize;
        let room = timeline.core(self).make_room(depth);
        timeline.task(self).skip_to(room);
        // What all share is booked in the order of issue.
        if let Work::Load(_) | Work::Store(_) = work {
            drop(timeline);
            self.sync()?;
            timeline = self.lock();
        }
        let &mut TaskTiming { now, core: id, .. } = timeline.task(self);
        let Cost { unit, busy, latency } =
            timeline.profile.instruction(work, bytes, pe, id.is_cube());
        let core = timeline.core(self);
        let turn = *core.pipes.entry((unit, 0)).or_default();
        let start = core.ready(read, Some(&written)).max(now).max(turn);
        let (mut end, mut activity) = (start.time + busy, timeline.activity(self, label, unit));
        if let Work::Load(owner) | Work::Store(owner) = work {
            let (route, memory) =
                if unit == Unit::Load { ([owner, pe], read[0]) } else { ([pe, owner], written) };
            let uncached = timeline.uncached(self, memory.bounds(), bytes);
            end = end
                .max(timeline.book_memory(owner, start.time, uncached))
                .max(timeline.book_link(route, start.time, bytes, true));
            activity.communicates = owner != pe;
        }
        let end = timeline.record.add(activity, id, start, end, bytes);
        let (done, core) = (end.plus(latency), timeline.core(self));
        core.pipes.insert((unit, 0), end);
        core.claim(now.time, (read, end), (written, done));
        self.check_limits(&timeline, done.time)?;
        if let Work::Store(owner) = work {
            timeline.watchers.note_store(now.time, owner, written.bounds(), done);
            drop(timeline);
            self.wrote(written.bounds());
        }
        Ok(())
    }

    /// When the instructions that the core has issued are done with this memory.
    pub(crate) fn last_use(self, memory: &Tensor) -> Result<Moment, Stop> {
        self.sync()?;
        let mut timeline = self.lock();
        Ok(timeline.core(self).ready(&[], Some(&memory.into())).max(timeline.task(self).now))
    }

    /// No instruction of the core can use this memory before `moment`.
    pub(crate) fn withhold(self, memory: &Tensor, moment: Moment) {
        self.lock().core(self).withhold(memory.into(), moment);
    }

    /// Starts a copy, and returns when it has arrived.
    pub(crate) fn start_copy(self, copy: RemoteCopy) -> Result<Moment, Stop> {
        let RemoteCopy { label, mover, peer, reads, bytes, local, completion, follows } = copy;
        self.sync()?;
        let mut timeline = self.lock();
        let &mut TaskTiming { now, core: id, .. } = timeline.task(self);
        let pe = u32::from(id.pe);
        let Cost { unit, busy, latency } = timeline.profile.copy(mover, bytes, pe, peer, reads);
        let (core, region) = (timeline.core(self), local.into());
        let queue = match (mover, completion) {
            (Mover::Threads(_), _) => None,
            (Mover::Cores { first, .. }, _) => Some((unit, first)),
            (
                Mover::Engine(Engine::Sdma | Engine::Urma),
                Completion::Event(Event { session, .. }),
            ) => Some((unit, session)),
            (Mover::Engine(_), _) => Some((unit, 0)),
        };
        let turn = queue.and_then(|queue| core.pipes.get(&queue).copied()).unwrap_or_default();
        let start = core.ready(&[region], reads.then_some(&region)).max(now).max(turn);
        // The lanes of a call work side by side.
        let head_start = match completion {
            Completion::Return => start.time - timeline.call_start(self, start.time, follows),
            Completion::Quiet | Completion::Event(_) => 0,
        };
        let latency = latency.saturating_sub(head_start.saturating_sub(busy));
        let busy = busy.saturating_sub(head_start);

        let (route, is_by_core) =
            (if reads { [peer, pe] } else { [pe, peer] }, matches!(unit, Unit::Load | Unit::Store));
        let linked = timeline.book_link(route, start.time, bytes, is_by_core);
        let end = route.into_iter().fold(linked.max(start.time + busy), |end, card| {
            end.max(timeline.book_memory(card, start.time, bytes))
        });
        let activity =
            Activity { communicates: peer != pe, ..timeline.activity(self, label, unit) };
        let done = timeline.record.add(activity, id, start, end + latency, bytes);
        // The CCU does not wait for one link before it turns to the next.
        let (core, free) =
            (timeline.core(self), if unit == Unit::Ccu { start.time + busy } else { end });
        core.pipes.extend(queue.map(|queue| (queue, Moment { time: free, ..done })));
        match completion {
            Completion::Return => {}
            Completion::Quiet => core.quiet = core.quiet.max(done),
            Completion::Event(event) => {
                let events = core.events.entry(event.session).or_default();
                while events.pop_front_if(|(_, done)| done.time <= now.time).is_some() {}
                events.push_back((event.word(), done));
            }
        }
        Ok(done)
    }

    /// Starts copies side by side, and waits until all have arrived.
    pub(crate) fn copy_all(self, mut copies: impl Iterator<Item = RemoteCopy>) -> Result<(), Stop> {
        let start = |end: Moment, copy| Ok(end.max(self.start_copy(copy)?));
        self.reach(copies.try_fold(Moment::default(), start)?)
    }

    /// Sends one word to `peer`, and returns when it has arrived, and when the answer is back if it `fetches`.
    pub(crate) fn send_word(
        self,
        label: Label,
        peer: u32,
        bytes: u64,
        fetches: bool,
        follows: bool,
    ) -> [Moment; 2] {
        let mut timeline = self.lock();
        let (now, core, pe) =
            (timeline.settle(self), timeline.task(self).core, timeline.task(self).pe());
        let route = if fetches { [peer, pe] } else { [pe, peer] };
        let activity =
            Activity { communicates: peer != pe, ..timeline.activity(self, label, Unit::Scalar) };
        let start = timeline.call_start(self, now.time, follows);
        // A lone word slips in between the pieces of other transfers, but a warp's words take their share.
        let earliest =
            if follows { timeline.book_link(route, now.time, bytes, true) } else { now.time };
        timeline.network.count(route, if follows { 0 } else { bytes });
        let [arrival, end] = [false, fetches]
            .map(|reads| earliest.max(start + timeline.profile.access(pe, peer, reads)));
        let is_open = |span: &Span| {
            follows && *timeline.record.activity(span) == activity && span.end == now.time
        };
        let cause = if timeline.record.span(now.cause).is_some_and(is_open) {
            timeline.record.extend(now.cause, end, bytes);
            now
        } else {
            timeline.record.add(activity, core, now, end, bytes)
        };
        [arrival, end].map(|time| Moment { time, ..cause })
    }

    /// Only `quiet` waits for a word that is back at this moment.
    pub(crate) fn defer(self, moment: Moment) {
        let mut timeline = self.lock();
        let core = timeline.core(self);
        core.quiet = core.quiet.max(moment);
    }

    /// Before what others may take for a signal: waits for the core's tile instructions.
    pub(crate) fn release(self) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let (pe, core) = (timeline.task(self).pe(), timeline.core(self));
        let (drained, quiet) = (core.drained, core.quiet);
        let announced = &mut timeline.hosts[pe as usize].announced;
        *announced = quiet.max(*announced);
        drop(timeline);
        self.reach(drained)
    }

    /// Waits for the core's tile instructions, and for the non-blocking transfers that it can know of.
    pub(crate) fn quiet(self, label: Label) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let pe = timeline.task(self).pe();
        let (announced, core) = (timeline.hosts[pe as usize].announced, timeline.core(self));
        let known = if core.has_listened { announced } else { Moment::default() };
        let (drained, quiet) = (core.drained, core.quiet.max(known));
        drop(timeline);
        self.reach(drained)?;
        self.wait_until(quiet, label)
    }

    /// When the transfers of a session are over, up to the one that came `back` before `event`.
    pub(crate) fn end_of(self, event: Event, back: u64) -> Moment {
        let (mut timeline, events) = (self.lock(), event.up_to(back));
        let all = timeline.core(self).events.get(&event.session).into_iter().flatten();
        let due = all.filter(|(event, _)| events.contains(event));
        due.map(|&(_, done)| done).max().unwrap_or_default()
    }

    pub(crate) fn has_reached(self, moment: Moment) -> bool {
        moment.time <= self.lock().task(self).now.time
    }

    /// Waits for the core's own non-blocking transfers.
    pub(crate) fn land(self, label: Label) -> Result<(), Stop> {
        let quiet = self.lock().core(self).quiet;
        self.wait_until(quiet, label)
    }

    /// Waits for all that the block has started.
    pub(crate) fn end_block(self) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let core = timeline.core(self);
        let events = core.events.drain().flat_map(|(_, events)| events).map(|(_, done)| done);
        let (background, drained) = (events.fold(core.quiet, Moment::max), core.drained);
        drop(timeline);
        self.reach(drained)?;
        self.wait_until(background, Label::Text("the block's end"))
    }

    /// The last member has come to a barrier. Its news spreads to twice as many in each round.
    pub(crate) fn disseminate(self, label: Label, roster: Roster) -> Result<(), Stop> {
        let (Roster { first, stride, size }, mut timeline) = (roster, self.lock());
        let (now, core) = (timeline.settle(self), timeline.task(self).core);
        let rounds = u64::from(size.next_power_of_two().ilog2()).max(1);
        let end =
            now.time + rounds * timeline.profile.access(first, first + (size - 1) * stride, false);
        let activity = timeline.activity(self, label, Unit::Scalar);
        let end = timeline.record.add(activity, core, now, end, 0);
        drop(timeline);
        self.reach(end)
    }
}
