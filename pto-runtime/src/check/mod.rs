//! The checker: finds races, missed signals, and uses of what nothing wrote.
//!
//! The device tells it of every access and every synchronisation, on one thread. Each thread of the
//! program has a [`VectorClock`] of what has happened before it, and the [`Shadow`] holds the earlier
//! accesses to each byte. Two accesses race if they conflict and the later does not know that the
//! earlier is over. That does not depend on which came first, or on what they read.

mod access;
mod area;
mod contents;
mod event;
mod flow;
mod history;
mod lints;
mod packets;
mod pages;
mod party;
mod report;
mod shadow;
mod signals;
mod trie;
mod vector_clock;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use pto_ir::Diagnostic;
use pto_ir::ir::SyncOp;
use pto_ir::lang::Team;
use rustc_hash::FxHashMap;

pub(crate) use self::area::{Area, Flow};
use self::contents::{Contents, State};
use self::event::{Event, Kind, Landing, Run, Viewer};
use self::party::Party;
use self::shadow::Shadow;
pub(crate) use self::signals::{Signal, Ticket};
pub(crate) use self::vector_clock::VectorClock;
use self::vector_clock::{ALL, Plane};
use crate::action::{Actor, Threads};
use crate::coverage::Coverage;
use crate::launch_info::LaunchInfo;
use crate::options::Model;

/// A fault that the checker has found.
pub(crate) type Finding<T = ()> = Result<T, Diagnostic>;

/// What is known at the end of a launch, once it has ended.
pub(crate) type Ending = Arc<OnceLock<VectorClock>>;

/// A launch between its submission and its end.
#[derive(Clone, Copy)]
pub(crate) struct LaunchId(u64);

struct Launch {
    /// Until its first block starts: what it is, and the launches that it follows.
    queued: Option<(LaunchInfo, Vec<Ending>)>,
    run: Option<Arc<Run>>,
    /// What is known at its start, and what its ended blocks knew.
    start: VectorClock,
    end: VectorClock,
    /// The time at its start, and the latest time of any block.
    times: Range<u64>,
    ending: Ending,
}

#[derive(Default)]
struct Pe {
    launches: u64,
    /// The time at which the last launch of each chain ended. `None` while one runs. The first is the host's.
    chains: Vec<Option<u64>>,
    /// The targets of its transfers that did not land at once.
    late_targets: rustc_hash::FxHashSet<u32>,
}

pub(crate) struct Checker {
    model: Model,
    pes: Vec<Pe>,
    launches: FxHashMap<u64, Launch>,
    /// The hosts, and then the blocks that are running.
    parties: Vec<Party>,
    vacant: Vec<usize>,
    shadow: Shadow,
    contents: Contents,
    words: std::collections::BTreeMap<usize, history::Word>,
    packets: packets::Packets,
    lints: lints::Lints,
    /// Each PE's last collective on each team, with its thread.
    collectives: FxHashMap<(Team, u32), (Arc<Event>, u32)>,
    /// The first use of something unwritten. A race that is found later may be its cause.
    suspicion: Option<Diagnostic>,
    pub(crate) warnings: Vec<Diagnostic>,
    pub(crate) coverage: Coverage,
}

impl Checker {
    pub(crate) fn new(pes: u32, model: Model) -> Self {
        let host = |pe| {
            Party::new(
                Arc::new(Run { pe, chain: 0, ordinal: 0, info: None }),
                0,
                1,
                VectorClock::default(),
                0..0,
            )
        };
        Self {
            model,
            pes: (0..pes).map(|_| Pe { chains: vec![None], ..Pe::default() }).collect(),
            launches: FxHashMap::default(),
            parties: (0..pes).map(host).collect(),
            vacant: Vec::new(),
            shadow: Shadow::default(),
            contents: Contents::default(),
            words: Default::default(),
            packets: Default::default(),
            lints: Default::default(),
            collectives: FxHashMap::default(),
            suspicion: None,
            warnings: Vec::new(),
            coverage: Coverage::default(),
        }
    }

    pub(crate) fn allocate(&mut self, bytes: Range<usize>, is_zeroed: bool) {
        self.forget(bytes.clone());
        self.contents.allocate(bytes, is_zeroed);
    }

    pub(crate) fn free(&mut self, bytes: Range<usize>) {
        self.forget(bytes.clone());
        self.contents.free(bytes);
    }

    fn forget(&mut self, bytes: Range<usize>) {
        self.shadow.forget(bytes.clone());
        self.words.extract_if(bytes.clone(), |_, _| true).for_each(drop);
        self.packets.forget(bytes.clone());
        self.lints.forget(bytes);
    }

    /// Memory on a core holds nothing from now on.
    pub(crate) fn declare(&mut self, bytes: Range<usize>) {
        self.contents.set(bytes, State::Unwritten);
    }

    /// The host submits a launch, which will start when those with the endings `after` have ended.
    pub(crate) fn submit(&mut self, info: LaunchInfo, after: Vec<Ending>) -> (LaunchId, Ending) {
        let (start, ending) =
            (self.parties[info.geometry.pe as usize].synchronise(Threads::All), Ending::default());
        let launch = Launch {
            queued: Some((info, after)),
            run: None,
            end: start.clone(),
            start,
            times: 0..0,
            ending: ending.clone(),
        };
        self.coverage.launches += 1;
        self.launches.insert(self.coverage.launches, launch);
        (LaunchId(self.coverage.launches), ending)
    }

    /// Returns the block's party.
    pub(crate) fn begin_block(
        &mut self,
        LaunchId(id): LaunchId,
        block: u32,
        ub: Range<usize>,
    ) -> usize {
        self.forget(ub.clone());
        self.declare(ub.clone());
        let launch = self.launches.get_mut(&id).expect("it was submitted");
        if let Some((info, after)) = launch.queued.take() {
            after.iter().filter_map(|ending| ending.get()).for_each(|end| launch.start.absorb(end));
            let (number, host) =
                (info.geometry.pe, self.parties[info.geometry.pe as usize].agent(ALL));
            let pe = &mut self.pes[number as usize];
            let follows = |&(chain, end): &(u32, Option<u64>)| {
                end.is_some_and(|end| {
                    launch.start.reaches(
                        Plane::Issued,
                        vector_clock::Agent { chain, ..host }.whole_chain(),
                        end,
                    )
                })
            };
            let (chain, end) = (0..)
                .zip(pe.chains.iter().copied())
                .find(follows)
                .unwrap_or((pe.chains.len() as u32, None));
            pe.chains.resize(pe.chains.len().max(chain as usize + 1), None);
            (pe.chains[chain as usize], pe.launches) = (None, pe.launches + 1);
            let first = end.unwrap_or(0) + 1;
            let run = Arc::new(Run { pe: number, chain, ordinal: pe.launches, info: Some(info) });
            self.lints.begin_launch(&run);
            (launch.run, launch.times, launch.end) =
                (Some(run), first..first, launch.start.clone());
        }
        let party = Party::new(
            launch.run.clone().expect("it has begun"),
            block,
            launch.times.start,
            launch.start.clone(),
            ub,
        );
        let Some(index) = self.vacant.pop() else {
            self.parties.push(party);
            return self.parties.len() - 1;
        };
        self.parties[index] = party;
        index
    }

    /// `is_ub_reused` says that a later block may get this one's core.
    pub(crate) fn end_block(
        &mut self,
        LaunchId(id): LaunchId,
        index: usize,
        is_ub_reused: bool,
    ) -> Finding {
        let (party, launch) =
            (&mut self.parties[index], self.launches.get_mut(&id).expect("it was submitted"));
        if party.has_learnt || !party.ub_transfers.is_empty() {
            let knows = party.synchronise(Threads::All);
            let is_in_flight = |(event, thread): &&(Arc<Event>, u32)| {
                !Viewer { knows: &knows, origin: &event.origin, delivers_to: None }
                    .sees_end(event, *thread)
            };
            if let Some((event, thread)) =
                party.ub_transfers.iter().filter(|_| is_ub_reused).find(is_in_flight)
            {
                return Err(report::abandoned_ub(event, *thread));
            }
            launch.end.absorb(&knows);
        }
        launch.times.end = launch.times.end.max(party.now);
        self.vacant.push(index);
        Ok(())
    }

    pub(crate) fn end_launch(&mut self, LaunchId(id): LaunchId) {
        let Launch { run, mut end, times, ending, .. } =
            self.launches.remove(&id).expect("it was submitted");
        let run = run.expect("a launch has a block");
        let chain =
            vector_clock::Agent { pe: run.pe, chain: run.chain, block: 0, part: ALL }.whole_chain();
        end.learn(Plane::Issued, chain, times.end);
        self.pes[run.pe as usize].chains[run.chain as usize] = Some(times.end);
        self.warnings.extend(self.lints.end_launch(&run, self.pes.len()));
        ending.get_or_init(|| end);
    }

    /// What the actor knows, for another to [`acquire`](Self::acquire).
    pub(crate) fn release(&mut self, actor: Actor) -> VectorClock {
        self.coverage.synchronisations += 1;
        self.parties[actor.party].synchronise(actor.threads)
    }

    pub(crate) fn acquire(&mut self, actor: Actor, knowledge: &VectorClock) {
        self.parties[actor.party].learn(actor.threads, knowledge);
    }

    /// Each comes to know what any of them knows.
    pub(crate) fn meet(&mut self, actors: &[Actor]) {
        let mut joined = VectorClock::default();
        actors.iter().for_each(|&actor| joined.absorb(&self.release(actor)));
        actors.iter().for_each(|&actor| self.acquire(actor, &joined));
    }

    /// A `thread_fence`, a `fence` or a `quiet`.
    pub(crate) fn fence(&mut self, actor: Actor, op: SyncOp) {
        let party = &mut self.parties[actor.party];
        let plane = match op {
            _ if self.pes[party.run.pe as usize].late_targets.is_empty() => None,
            SyncOp::Fence => Some(Plane::Fenced),
            SyncOp::Quiet => Some(Plane::Complete),
            _ => None,
        };
        self.coverage.synchronisations += 1;
        party.fence(actor.threads, plane);
    }

    /// One thread makes its PE's next call on a team.
    pub(crate) fn join_collective(&mut self, actor: Actor, team: Team) -> Finding {
        let (party, thread) = (&mut self.parties[actor.party], actor.threads.first());
        let (event, view) = (
            party.event(actor.site, actor.threads, Kind::Poll, Landing::AtOnce, None),
            party.view(thread),
        );
        let viewer = Viewer { knows: &view.knows, origin: &event.origin, delivers_to: None };
        match self.collectives.insert((team, party.run.pe), (event.clone(), thread)) {
            Some((last, other)) if !viewer.follows(thread, &last, other) => {
                Err(report::unordered_collectives([(&event, thread), (&last, other)], team))
            }
            _ => Ok(()),
        }
    }

    /// The fault that was kept back in case a better explanation came.
    pub(crate) fn finish(&mut self) -> Finding {
        self.packets.finish()?;
        self.suspicion.take().map_or(Ok(()), Err)
    }
}
