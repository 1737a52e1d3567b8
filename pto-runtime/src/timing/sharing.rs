//! Copies that share a link, by taking turns on it.
//!
//! Such a copy's end is not known when it is issued, because a later one may slow it down. Its turns
//! are booked as the present comes to them, and until the last the timeline knows only the earliest
//! time at which it can arrive. Whoever waits for it sleeps until then, and asks again.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::basis::Paced;
use super::memory::Demand;
use super::record::{CoreId, Moment, SpanId, Time, Unit};
use super::timeline::Timeline;
use crate::profile::Constant;

/// The arrival of some transfers, of which some may still be taking turns.
#[derive(Clone, Default)]
pub(crate) struct Arrivals {
    known: Moment,
    open: SmallVec<[SpanId; 2]>,
}

impl From<Moment> for Arrivals {
    fn from(known: Moment) -> Self {
        Self { known, open: SmallVec::new() }
    }
}

impl Arrivals {
    pub(super) fn is_known(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn include(&mut self, other: &Self) {
        self.known = self.known.max(other.known);
        self.open.extend_from_slice(&other.open);
    }
}

/// What a copy asks of the way between two memories.
#[derive(Clone, Copy)]
pub(super) struct Carriage {
    /// The source's card, and the destination's.
    pub(super) route: [u32; 2],
    /// In whole lines: what each of those memories serves, and what the link carries.
    pub(super) served: [u64; 2],
    pub(super) carried: u64,
    pub(super) is_by_core: bool,
}

/// A copy that has turns left.
#[derive(Clone, Copy)]
pub(super) struct Flow {
    pub(super) span: SpanId,
    pub(super) carriage: Carriage,
    /// When its operands are ready, and how long it takes if nothing is in its way.
    pub(super) ready: Moment,
    pub(super) length: Time,
    pub(super) latency: Time,
}

/// Copies that one engine makes one after another.
struct Queue {
    /// The core's pipe or session that is free at the end of each copy.
    owner: Option<(CoreId, (Unit, u32))>,
    flows: VecDeque<Flow>,
    /// When the first copy has its next turn, or the last one ended.
    next: Moment,
    /// What the first copy has carried, and when the memories have served all of it.
    carried: u64,
    served: Time,
    /// The lengths of all the copies that it was given, and of the turns that they have had.
    given: Time,
    spent: Time,
}

/// A queue is known by the span of the copy that opened it.
pub(super) type QueueId = SpanId;

#[derive(Default)]
pub(super) struct Sharing {
    queues: FxHashMap<QueueId, Queue>,
    /// The next turn of each queue.
    turns: BTreeSet<(Time, QueueId)>,
    /// For each copy: its queue, and what that has `spent` at its arrival.
    places: FxHashMap<SpanId, (QueueId, Time)>,
}

impl Sharing {
    pub(super) fn is_at_work(&self, queue: QueueId) -> bool {
        self.queues.contains_key(&queue)
    }
}

impl Timeline {
    /// Returns when both memories have served a copy.
    pub(super) fn book_memories(&mut self, carriage: Carriage, start: Time) -> Paced {
        let Carriage { route: [from, to], served, .. } = carriage;
        let [read, written] = [(from, served[0]), (to, served[1])].map(|(card, bytes)| {
            let demand: Demand =
                Demand { bytes, uncached: bytes, adds: false, crosses: from != to };
            self.book_memory(card, start, demand)
        });
        read.max(written)
    }

    /// Puts a copy at the end of a queue, which it opens unless that is at work.
    pub(super) fn enqueue(
        &mut self,
        id: QueueId,
        owner: Option<(CoreId, (Unit, u32))>,
        flow: Flow,
    ) -> Arrivals {
        let (Sharing { queues, turns, places }, span) = (&mut self.sharing, flow.span);
        let queue: &mut Queue = queues.entry(id).or_insert_with(|| {
            turns.insert((flow.ready.time, id));
            let (flows, next) = (VecDeque::new(), flow.ready);
            Queue { owner, flows, next, carried: 0, served: 0, given: 0, spent: 0 }
        });
        queue.given += flow.length;
        places.insert(span, (id, queue.given + flow.latency));
        queue.flows.push_back(flow);
        self.advance_to(self.present);
        Arrivals { known: Moment::default(), open: SmallVec::from_slice(&[span]) }
    }

    /// Moves the present to `moment`, and books the turns that begin by then.
    pub(crate) fn advance_to(&mut self, moment: Moment) {
        while let Some(&(time, id)) =
            self.sharing.turns.first().filter(|turn| turn.0 <= moment.time)
        {
            self.sharing.turns.pop_first();
            self.present.time = time;
            let mut queue: Queue = self.sharing.queues.remove(&id).expect("it has a turn");
            self.take_turn(&mut queue);
            if let Some(flow) = queue.flows.front() {
                queue.next = queue.next.max(flow.ready);
                self.sharing.turns.insert((queue.next.time, id));
                self.sharing.queues.insert(id, queue);
            }
        }
        self.present = moment;
    }

    fn take_turn(&mut self, queue: &mut Queue) {
        let (Flow { span, carriage, length, latency, .. }, start) = (queue.flows[0], queue.next);
        let (before, all): (u64, u64) = (queue.carried, carriage.carried);
        if before == 0 {
            self.record.postpone(span, start);
            queue.served = self.book_memories(carriage, start.time).time;
        }
        queue.carried = all.min(before + self.profile.value(Constant::TurnBytes) as u64);
        let share =
            |bytes: u64| (u128::from(length) * u128::from(bytes) / u128::from(all.max(1))) as Time;
        let least: Time = share(queue.carried) - share(before);
        let linked: Time = self
            .book_link(carriage.route, start.time, queue.carried - before, carriage.is_by_core)
            .time;
        queue.spent += least;
        queue.next = Moment { time: linked.max(start.time + least), cause: span };
        if queue.carried < all {
            return;
        }
        (queue.next.time, queue.carried) = (queue.next.time.max(queue.served), 0);
        queue.flows.pop_front();
        self.sharing.places.remove(&span);
        self.record.extend(span, queue.next.time + latency, 0);
        if let Some((id, pipe)) = queue.owner {
            self.cores.entry(id).and_modify(|core| _ = core.pipes.insert(pipe, queue.next));
        }
    }

    /// When all have arrived. While some have turns left, it is the earliest that this can be, and
    /// lies after the present.
    pub(crate) fn earliest(&self, arrivals: &mut Arrivals) -> Moment {
        let (Arrivals { known, open }, mut earliest) = (arrivals, Moment::default());
        open.sort_unstable();
        open.dedup();
        open.retain(|&mut cause| match self.sharing.places.get(&cause) {
            Some((id, spent)) => {
                let queue: &Queue = &self.sharing.queues[id];
                earliest =
                    earliest.max(Moment { time: queue.next.time + spent - queue.spent, cause });
                true
            }
            None => {
                let time: Time = self.record.span(cause).expect("a copy has a span").end;
                *known = Moment { time, cause }.max(*known);
                false
            }
        });
        earliest.max(*known)
    }
}
