//! The clocks of one block's threads, or of a host, and how barriers and fences change them.
//!
//! The threads share one counter of time, and one clock for as long as they have acquired the same.
//! Once a time has been released to others, the releasing threads never act at that time again.
//!
//! What a single thread learns by a poll, or by its own fence, is at first only noted. The thread is
//! *settled* when that is added to its clocks, which it then no longer shares. That happens only if it
//! publishes what it knows, or seems to race without it.

use std::ops::Range;
use std::sync::Arc;

use pto_ir::chip::WARP_SIZE;
use smallvec::SmallVec;

use super::clocks::{Clocks, Fence, FenceTimes};
use super::event::{Event, Execution, Kind, Landing, LastWait, Origin, Slot};
use super::queues::Queues;
use super::slots::SignalSlots;
use super::update::Release;
use super::vector_clock::{ALL, Agent, Phase, VectorClock};
use crate::action::{Actor, Threads};
use crate::site::Site;

/// So many events are kept for other threads of the block to share.
const SHARED_EVENTS: usize = 16;
/// A thread that has polled the stores of more threads than this is settled.
const MAX_POLLED: usize = 64;

#[derive(Default)]
struct Warp {
    /// Sets of lanes that know more than the block's common clocks.
    sets: Vec<(u32, Clocks)>,
    /// By lane: the stores that it has polled since it was settled, each with its thread.
    polled: Vec<Vec<(Arc<Release>, u32)>>,
    /// The lanes that have any.
    has_polled: u32,
}

pub(super) struct ThreadGroup {
    pub(super) execution: Arc<Execution>,
    block: u32,
    pub(super) now: u64,
    /// The threads that others may know to have reached `now`. Their next step needs a new time.
    released: Option<Threads>,
    common: Clocks,
    warps: Vec<Warp>,
    /// Whether the block knows anything that the launch's end does not imply.
    pub(super) has_news: bool,
    /// The times of its last fence or barrier, and of its core's last store through the cache.
    pub(super) flushed_at: u64,
    pub(super) cached_at: u64,
    last_wait: Option<Arc<LastWait>>,
    recent: Vec<Arc<Event>>,
    /// That of its last update, for the next lane to share.
    pub(super) last_release: Option<Arc<Release>>,
    pub(super) slots: SignalSlots,
    pub(super) queues: Queues,
    pub(super) ub: Range<usize>,
    /// The non-blocking transfers that have used its UB, with their threads.
    pub(super) ub_transfers: Vec<(Arc<Event>, u32)>,
    /// The last load of something unwritten, and the last tile instruction that computed with that.
    pub(super) unwritten_load: Option<(Site, Range<usize>)>,
    pub(super) taint: Option<(Site, String)>,
    /// Whether that load was of such an instruction's result.
    pub(super) has_loaded_taint: bool,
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
            common: Clocks { clock, ..Clocks::default() },
            warps: Vec::new(),
            has_news: false,
            flushed_at: 0,
            cached_at: 0,
            last_wait: None,
            recent: Vec::new(),
            last_release: None,
            slots: SignalSlots::default(),
            queues: Queues::default(),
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

    /// The time of the next step of `threads`.
    pub(super) fn time_for(&mut self, threads: Threads) -> u64 {
        match (self.released, threads) {
            (None, _) => {}
            (Some(Threads::Lanes { warp, mask }), Threads::Lanes { warp: other, mask: own })
                if warp != other || mask & own == 0 => {}
            _ => self.tick(),
        }
        self.now
    }

    /// The event for an access that takes effect at once.
    pub(super) fn event(&mut self, actor: Actor, kind: Kind) -> Arc<Event> {
        self.late_event(actor, kind, Landing::AtOnce, Slot::None)
    }

    /// The event for an access that may take effect later.
    pub(super) fn late_event(
        &mut self,
        Actor { site, threads, .. }: Actor,
        kind: Kind,
        landing: Landing,
        slot: Slot,
    ) -> Arc<Event> {
        self.time_for(threads);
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

    /// Splits `threads` into sets that share their clocks. Those are whole only for settled threads.
    fn sets(&self, threads: Threads) -> impl Iterator<Item = (Threads, &Clocks)> {
        let (warp, mask) = match threads {
            Threads::Lanes { warp, mask } => (Some(warp), mask),
            Threads::All => (None, 1),
        };
        let sets =
            warp.and_then(|warp| self.warps.get(warp as usize)).map_or(&[][..], |it| &it.sets);
        let own = sets.iter().map(|(lanes, clocks)| (*lanes, clocks));
        let mut rest = mask;
        own.chain([(u32::MAX, &self.common)]).filter_map(move |(lanes, clocks)| {
            let mask = rest & lanes;
            rest &= !lanes;
            (mask != 0)
                .then(|| (warp.map_or(threads, |warp| Threads::Lanes { warp, mask }), clocks))
        })
    }

    /// Sets of `threads`, each with a clock that may lack what they have not settled.
    pub(super) fn unsettled_clocks(
        &self,
        threads: Threads,
    ) -> SmallVec<[(Threads, VectorClock); 1]> {
        self.sets(threads).map(|(threads, clocks)| (threads, clocks.clock.clone())).collect()
    }

    /// Sets of `threads` that know the same, each with its clock.
    pub(super) fn clocks(&mut self, threads: Threads) -> SmallVec<[(Threads, VectorClock); 1]> {
        self.settle(threads);
        self.unsettled_clocks(threads)
    }

    pub(super) fn clocks_of(&mut self, thread: u32) -> &Clocks {
        self.settle(Threads::one(thread));
        self.sets(Threads::one(thread)).next().expect("every thread is in a set").1
    }

    pub(super) fn clock_of(&mut self, thread: u32) -> VectorClock {
        self.clocks_of(thread).clock.clone()
    }

    fn warp_mut(&mut self, warp: u32) -> &mut Warp {
        if self.warps.len() <= warp as usize {
            self.warps.resize_with(warp as usize + 1, Warp::default);
        }
        &mut self.warps[warp as usize]
    }

    fn set_clocks(&mut self, threads: Threads, clocks: Clocks) {
        let Threads::Lanes { warp, mask } = threads else { return self.common = clocks };
        let sets = &mut self.warp_mut(warp).sets;
        sets.retain_mut(|(lanes, _)| {
            *lanes &= !mask;
            *lanes != 0
        });
        match sets.iter_mut().rfind(|(_, other)| other.is(&clocks)) {
            Some((lanes, _)) => *lanes |= mask,
            None => sets.push((mask, clocks)),
        }
    }

    /// Changes the clocks of each set of `threads`.
    fn update(&mut self, threads: Threads, mut change: impl FnMut(&mut Clocks)) {
        let sets = self.sets(threads).map(|(threads, clocks)| (threads, clocks.clone()));
        for (threads, mut clocks) in sets.collect::<SmallVec<[_; 1]>>() {
            change(&mut clocks);
            self.set_clocks(threads, clocks);
        }
    }

    /// Those of `threads` that have polled something since they were settled.
    fn pollers(&self, threads: Threads) -> Option<Threads> {
        let Threads::Lanes { warp, mask } = threads else { return None };
        let mask = mask & self.warps.get(warp as usize)?.has_polled;
        (mask != 0).then_some(Threads::Lanes { warp, mask })
    }

    /// Adds to `clock` what some of `threads` have polled, and forgets that.
    fn take_polled(&mut self, threads: Threads, clock: &mut VectorClock) {
        let Some(pollers @ Threads::Lanes { warp, mask }) = self.pollers(threads) else { return };
        let (reader, warp) = (self.agent(ALL), self.warp_mut(warp));
        warp.has_polled &= !mask;
        // Each store was made by the lanes of one warp, which may need only one entry between them.
        let mut stores = Vec::<(Arc<Release>, u32, u32)>::new();
        for thread in pollers.each() {
            for (store, writer) in warp.polled[(thread % WARP_SIZE) as usize].drain(..) {
                let (its_warp, lane) = (writer / WARP_SIZE, 1 << (writer % WARP_SIZE));
                let mut latest = stores.iter_mut().rev().take(MAX_POLLED);
                match latest
                    .find(|(other, warp, _)| Arc::ptr_eq(other, &store) && *warp == its_warp)
                {
                    Some((.., lanes)) => *lanes |= lane,
                    None => stores.push((store, its_warp, lane)),
                }
            }
        }
        // A vector core's number passes for that of a lane too.
        for (store, warp, mask) in stores {
            store.tell(Threads::Lanes { warp, mask }, reader, clock);
        }
    }

    fn settle_polls(&mut self, threads: Threads) {
        for thread in self.pollers(threads).into_iter().flat_map(Threads::each) {
            let mut news = VectorClock::default();
            self.take_polled(Threads::one(thread), &mut news);
            self.learn(Threads::one(thread), &news);
        }
    }

    fn settle(&mut self, threads: Threads) {
        let is_fenced =
            |(_, clocks): &(Threads, &Clocks)| clocks.own_fences != FenceTimes::default();
        if self.pollers(threads).is_none() && !self.sets(threads).any(|set| is_fenced(&set)) {
            return;
        }
        self.settle_polls(threads);
        let fenced = self.sets(threads).filter(is_fenced).flat_map(|(threads, _)| threads.each());
        for thread in fenced.collect::<SmallVec<[_; 1]>>() {
            let agent = self.agent(thread);
            self.update(Threads::one(thread), |clocks| {
                let times = std::mem::take(&mut clocks.own_fences);
                clocks.add_fences(std::iter::once(agent), times);
            });
        }
    }

    pub(super) fn learn(&mut self, threads: Threads, news: &VectorClock) {
        if !news.is_empty() {
            self.update(threads, |clocks| clocks.clock.join(news));
            self.has_news = true;
        }
    }

    /// The threads have polled a word that `writer` has stored.
    pub(super) fn learn_of_store(&mut self, threads: Threads, store: &Arc<Release>, writer: u32) {
        if !store.has_news() {
            return;
        }
        let (Threads::Lanes { warp, mask }, true) = (threads, threads.mask().is_power_of_two())
        else {
            let mut news = VectorClock::default();
            store.tell(Threads::one(writer), self.agent(ALL), &mut news);
            return self.learn(threads, &news);
        };
        self.has_news = true;
        let warp = self.warp_mut(warp);
        warp.polled.resize_with(WARP_SIZE as usize, Vec::new);
        warp.has_polled |= mask;
        let polled = &mut warp.polled[mask.trailing_zeros() as usize];
        let is_rival = |(other, thread): &&mut (Arc<Release>, u32)| {
            *thread == writer && other.is_comparable_to(store)
        };
        match polled.iter_mut().find(is_rival) {
            Some((other, _)) if other.event.time >= store.event.time => {}
            Some((other, _)) => *other = store.clone(),
            None => polled.push((store.clone(), writer)),
        }
        if polled.len() > MAX_POLLED {
            self.settle_polls(threads);
        }
    }

    /// Adds to `joined` all that some lanes of one warp know.
    fn gather(&mut self, warp: u32, mask: u32, joined: &mut Clocks) {
        let threads = Threads::Lanes { warp, mask };
        self.take_polled(threads, &mut joined.clock);
        let mut fences = SmallVec::<[(FenceTimes, u32); 1]>::new();
        for (threads, clocks) in self.sets(threads) {
            joined.join(clocks);
            match fences.iter_mut().find(|(times, _)| *times == clocks.own_fences) {
                Some((_, mask)) => *mask |= threads.mask(),
                None => fences.push((clocks.own_fences, threads.mask())),
            }
        }
        for (times, mask) in fences.into_iter().filter(|(times, _)| *times != FenceTimes::default())
        {
            joined.add_fences(
                self.agent(ALL).parts(Threads::Lanes { warp, mask }).into_iter(),
                times,
            );
        }
    }

    /// A barrier of these threads. Returns what they then know.
    pub(super) fn synchronise(&mut self, threads: Threads) -> VectorClock {
        let mut joined = self.common.clone();
        match threads {
            Threads::All => {
                (0..self.warps.len() as u32)
                    .for_each(|warp| self.gather(warp, u32::MAX, &mut joined));
                self.warps.iter_mut().for_each(|warp| warp.sets.clear());
            }
            Threads::Lanes { warp, mask } => self.gather(warp, mask, &mut joined),
        }
        for agent in self.agent(ALL).parts(threads) {
            joined.clock.learn(Phase::Issued, agent, self.now);
        }
        self.flushed_at = self.now;
        self.tick();
        let clock = joined.clock.clone();
        self.set_clocks(threads, joined);
        clock
    }

    /// A fence by each of `threads`. `cover` adds what it says of the transfers that a clock knows of.
    pub(super) fn fence(
        &mut self,
        threads: Threads,
        fence: Fence,
        cover: impl Fn(&mut VectorClock),
    ) {
        self.settle_polls(threads);
        let now = self.now;
        self.update(threads, |clocks| {
            cover(&mut clocks.clock);
            clocks.fence(fence, now);
        });
        // A vector core's clocks are those that the threads of its SIMT functions start from.
        if threads == Threads::All {
            self.settle(threads);
        }
        self.has_news |= fence.phase().is_some();
        self.flushed_at = now;
        self.release(threads);
    }
}
