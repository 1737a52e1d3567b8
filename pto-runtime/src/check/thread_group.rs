//! The clocks of one block's threads, or of a host, and how barriers and fences change them.
//!
//! The threads share one counter of time, and one clock for as long as they have acquired the same.
//! Once a time has been released to others, the releasing threads never act at that time again.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::event::{Event, Execution, Kind, Landing, LastWait, Observer, Origin};
use super::vector_clock::{ALL, Agent, FIRST_SLOT, Phase, VectorClock};
use crate::action::Threads;
use crate::site::Site;

/// So many events are kept for other threads of the block to share.
const SHARED_EVENTS: usize = 16;

#[derive(Clone, Default)]
pub(super) struct Clocks {
    /// It leaves out the thread's own past, unless another thread has had to hear of that.
    pub(super) clock: VectorClock,
    /// What a `thread_fence` has made fit for local atomics and volatile stores to publish.
    pub(super) fenced: VectorClock,
}

impl Clocks {
    fn join(&mut self, other: &Self) {
        self.clock.join(&other.clock);
        self.fenced.join(&other.fenced);
    }
}

pub(super) struct ThreadGroup {
    pub(super) execution: Arc<Execution>,
    block: u32,
    pub(super) now: u64,
    /// The threads that others may know to have reached `now`. Their next step needs a new time.
    released: Option<Threads>,
    common: Clocks,
    /// By warp: sets of lanes that know more than `common`.
    warps: Vec<Vec<(u32, Clocks)>>,
    /// Whether the block has heard of anything since its launch began.
    pub(super) has_acquired: bool,
    last_wait: Option<Arc<LastWait>>,
    recent: Vec<Arc<Event>>,
    /// The last signal in each slot, with its thread and its word's address, the oldest first.
    signals: VecDeque<(Arc<Event>, u32, usize)>,
    /// By session: the time of each transfer.
    pub(super) queues: Vec<Vec<u64>>,
    pub(super) ub: Range<usize>,
    /// The non-blocking transfers that have used its UB, with their threads.
    pub(super) ub_transfers: Vec<(Arc<Event>, u32)>,
    /// The last load of something unwritten, and the last tile instruction that computed with that.
    pub(super) unwritten_load: Option<(Site, Range<usize>)>,
    pub(super) taint: Option<(Site, String)>,
    /// Whether that load was of such an instruction's result.
    pub(super) has_loaded_taint: bool,
}

/// The part of a block that stands for one of its sessions.
pub(super) fn session_slot(session: usize) -> u32 {
    FIRST_SLOT + 2 * session as u32
}

impl ThreadGroup {
    pub(super) fn new(
        execution: Arc<Execution>,
        block: u32,
        now: u64,
        clock: VectorClock,
        ub: Range<usize>,
    ) -> Self {
        Self {
            execution,
            block,
            now,
            released: None,
            common: Clocks { clock, fenced: VectorClock::default() },
            warps: Vec::new(),
            has_acquired: false,
            last_wait: None,
            recent: Vec::new(),
            signals: VecDeque::new(),
            queues: Vec::new(),
            ub,
            ub_transfers: Vec::new(),
            unwritten_load: None,
            taint: None,
            has_loaded_taint: false,
        }
    }

    pub(super) fn origin(&self, site: Site) -> Origin {
        Origin { site, execution: self.execution.clone(), block: self.block }
    }

    pub(super) fn agent(&self, part: u32) -> Agent {
        Agent { pe: self.execution.pe, chain: self.execution.chain, block: self.block, part }
    }

    fn tick(&mut self) {
        (self.now, self.released) = (self.now + 1, None);
        self.recent.clear();
    }

    /// Others may come to know that `threads` have reached this time.
    pub(super) fn release(&mut self, threads: Threads) {
        match (self.released, threads) {
            (None, _) => self.released = Some(threads),
            (Some(Threads::Lanes { warp, mask }), Threads::Lanes { warp: other, mask: more })
                if warp == other =>
            {
                self.released = Some(Threads::Lanes { warp, mask: mask | more });
            }
            _ => self.tick(),
        }
    }

    /// The event for an operation of `threads`.
    pub(super) fn event(
        &mut self,
        site: Site,
        threads: Threads,
        kind: Kind,
        landing: Landing,
        slot: Option<u32>,
    ) -> Arc<Event> {
        match (self.released, threads) {
            (None, _) => {}
            (Some(Threads::Lanes { warp, mask }), Threads::Lanes { warp: other, mask: own })
                if warp != other || mask & own == 0 => {}
            _ => self.tick(),
        }
        let lanes = if threads.mask().is_power_of_two() { 0 } else { threads.mask() };
        let is_it = |event: &&Arc<Event>| {
            event.origin.site == site
                && (event.kind, event.lanes, event.landing, event.slot)
                    == (kind, lanes, landing, slot)
        };
        if let Some(event) = self.recent.iter().rev().find(is_it) {
            return event.clone();
        }
        let (origin, time, last_wait) = (self.origin(site), self.now, self.last_wait.clone());
        let event = Arc::new(Event {
            origin,
            kind,
            time,
            lanes,
            landing,
            slot,
            last_wait,
            merged: Vec::new(),
        });
        if self.recent.len() == SHARED_EVENTS {
            self.recent.remove(0);
        }
        self.recent.push(event.clone());
        event
    }

    pub(super) fn last_wait(&self) -> Option<&LastWait> {
        self.last_wait.as_deref()
    }

    pub(super) fn set_last_wait(&mut self, last_wait: LastWait) {
        self.last_wait = Some(Arc::new(last_wait));
        self.recent.clear();
    }

    /// A slot for a signal of `thread`. Whoever sees the signal takes the slot's earlier ones to be over,
    /// so it must publish that: by what is `fenced` if it publishes no more, or by being on the same word.
    pub(super) fn take_slot(
        &mut self,
        observer: Observer<'_>,
        thread: u32,
        fenced: Option<&VectorClock>,
        address: usize,
    ) -> u32 {
        let is_free = |&n: &usize| {
            let (event, issuer, word) = &self.signals[n];
            observer.follows(thread, event, *issuer)
                && fenced.is_none_or(|clock| {
                    *word == address || Observer { clock, ..observer }.sees_end(event, *issuer)
                })
        };
        let count = self.signals.len();
        let candidates = (0..count.min(1)).chain((1..count).rev().take(if fenced.is_some() {
            SHARED_EVENTS
        } else {
            0
        }));
        let reused =
            candidates.into_iter().find(is_free).and_then(|n| self.signals.remove(n)?.0.slot);
        reused.unwrap_or(session_slot(count) + 1)
    }

    pub(super) fn occupy_slot(&mut self, signal: Arc<Event>, thread: u32, address: usize) {
        self.signals.push_back((signal, thread, address));
    }

    /// Splits `threads` into sets that know the same.
    pub(super) fn views(&self, threads: Threads) -> SmallVec<[(Threads, Clocks); 1]> {
        let Threads::Lanes { warp, mut mask } = threads else {
            return smallvec![(threads, self.common.clone())];
        };
        let mut views = SmallVec::new();
        for (lanes, view) in self
            .warps
            .get(warp as usize)
            .into_iter()
            .flatten()
            .filter(|set| set.0 & threads.mask() != 0)
        {
            views.push((Threads::Lanes { warp, mask: mask & lanes }, view.clone()));
            mask &= !lanes;
        }
        if mask != 0 {
            views.push((Threads::Lanes { warp, mask }, self.common.clone()));
        }
        views
    }

    pub(super) fn view(&self, thread: u32) -> Clocks {
        self.views(Threads::one(thread)).swap_remove(0).1
    }

    pub(super) fn set_view(&mut self, threads: Threads, view: Clocks) {
        let Threads::Lanes { warp, mask } = threads else { return self.common = view };
        self.warps.resize_with(self.warps.len().max(warp as usize + 1), Vec::new);
        let sets = &mut self.warps[warp as usize];
        sets.retain_mut(|(lanes, _)| {
            *lanes &= !mask;
            *lanes != 0
        });
        match sets
            .iter_mut()
            .rfind(|(_, other)| other.clock.is(&view.clock) && other.fenced.is(&view.fenced))
        {
            Some((lanes, _)) => *lanes |= mask,
            None => sets.push((mask, view)),
        }
    }

    pub(super) fn learn(&mut self, threads: Threads, news: &VectorClock) {
        if news.is_empty() {
            return;
        }
        for (threads, mut view) in self.views(threads) {
            view.clock.join(news);
            self.set_view(threads, view);
        }
        self.has_acquired = true;
    }

    /// A barrier of these threads. Returns what they then know.
    pub(super) fn synchronise(&mut self, threads: Threads) -> VectorClock {
        let mut joined = self.common.clone();
        let agents: SmallVec<[_; 1]> = match threads {
            Threads::All => {
                self.warps.drain(..).flatten().for_each(|(_, view)| joined.join(&view));
                smallvec![self.agent(ALL)]
            }
            Threads::Lanes { warp, mask } => {
                self.views(threads).iter().for_each(|(_, view)| joined.join(view));
                match mask {
                    u32::MAX => smallvec![self.agent(ALL).warp(warp)],
                    _ => threads.each().map(|thread| self.agent(thread)).collect(),
                }
            }
        };
        agents.into_iter().for_each(|agent| joined.clock.learn(Phase::Issued, agent, self.now));
        self.tick();
        self.set_view(threads, joined.clone());
        joined.clock
    }

    /// A `thread_fence` by each of `threads`. With a phase, it is a `fence` or a `quiet` too.
    pub(super) fn fence(&mut self, threads: Threads, phase: Option<Phase>) {
        for thread in threads.each() {
            let mut view = self.view(thread);
            view.clock.learn(Phase::Issued, self.agent(thread), self.now);
            phase.inspect(|&phase| view.clock.promote(self.execution.pe, Phase::Issued, phase));
            view.fenced.join(&view.clock);
            self.set_view(Threads::one(thread), view);
        }
        self.tick();
    }
}
