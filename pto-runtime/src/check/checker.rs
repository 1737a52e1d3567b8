//! The checker's state, and how launches, blocks and barriers change it.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use pto_ir::Diagnostic;
use pto_ir::ir::SyncOp;
use pto_ir::lang::Team;
use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::Elements;
use super::clocks::Fence;
use super::collectives::Entry;
use super::contents::{Contents, State};
use super::event::{Event, Execution, Observer};
use super::hazards::Hazards;
use super::packets::Packets;
use super::pages::WordMap;
use super::pairing::Pairing;
use super::report::{self, Finding};
use super::shadow::Shadow;
use super::slots::SignalSlots;
use super::thread_group::ThreadGroup;
use super::vector_clock::{ALL, Agent, Phase, VectorClock};
use super::word::Word;
use crate::action::{Actor, Threads};
use crate::coverage::Coverage;
use crate::launch_info::LaunchInfo;
use crate::memory::Home;
use crate::options::Model;

/// What is known at the end of a launch, once it has ended.
pub(crate) type Ending = Arc<OnceLock<VectorClock>>;

/// A launch between its submission and its end.
#[derive(Clone, Copy)]
pub(crate) struct LaunchId(u64);

struct Launch {
    /// Until its first block starts: what it is, and the launches that it follows.
    queued: Option<(LaunchInfo, Vec<Ending>)>,
    execution: Option<Arc<Execution>>,
    /// What is known at its start, and what its ended blocks knew.
    start: VectorClock,
    end: VectorClock,
    /// The time at its start, and the latest time of any block.
    times: Range<u64>,
    ending: Ending,
}

#[derive(Default)]
pub(super) struct Pe {
    launches: u64,
    /// The time at which the last launch of each chain ended. `None` while one runs. The first is the host's.
    chains: Vec<Option<u64>>,
    /// The targets of its transfers that did not land at once.
    pub(super) late_targets: FxHashSet<u32>,
    /// By chain and block: the slots of signals that have outlived their launches.
    slots: FxHashMap<(u32, u32), SignalSlots>,
}

pub(crate) struct Checker {
    pub(super) model: Model,
    /// Whether `fence` and `quiet` cover the transfers of other blocks, which neither vendor's library promises.
    fences_cover_pe: bool,
    pub(super) pes: Vec<Pe>,
    launches: FxHashMap<u64, Launch>,
    /// The hosts, and then the blocks that are running.
    pub(super) groups: Vec<ThreadGroup>,
    vacant: Vec<usize>,
    pub(super) shadow: Shadow,
    pub(super) contents: Contents,
    /// Accesses of the running warp that are not in shadow memory yet.
    pub(super) batch: Option<Elements>,
    pub(super) words: WordMap<Word>,
    pub(super) packets: Packets,
    pub(super) hazards: Hazards,
    pairing: Pairing,
    /// Each PE's last call on each team.
    pub(super) collectives: FxHashMap<(Team, u32), Entry>,
    /// The first use of something unwritten or late. A race that is found later may be its cause.
    pub(super) deferred_error: Option<Diagnostic>,
    pub(super) warnings: Vec<Diagnostic>,
    pub(crate) coverage: Coverage,
}

impl Checker {
    pub(crate) fn new(pes: u32, model: Model, is_exported: bool) -> Self {
        let host = |pe| {
            ThreadGroup::new(
                Arc::new(Execution {
                    pe,
                    chain: 0,
                    ordinal: 0,
                    info: None,
                    has_ended: false.into(),
                }),
                0,
                1,
                VectorClock::default(),
                0..0,
            )
        };
        Self {
            model,
            fences_cover_pe: model == Model::Pto && !is_exported,
            pes: (0..pes).map(|_| Pe { chains: vec![None], ..Pe::default() }).collect(),
            launches: FxHashMap::default(),
            groups: (0..pes).map(host).collect(),
            vacant: Vec::new(),
            shadow: Shadow::default(),
            contents: Contents::default(),
            batch: None,
            words: Default::default(),
            packets: Default::default(),
            hazards: Hazards::default(),
            pairing: Pairing::default(),
            collectives: FxHashMap::default(),
            deferred_error: None,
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
        self.words.forget(bytes.clone());
        self.packets.forget(bytes.clone());
        self.hazards.forget(bytes);
    }

    /// Memory on a core holds nothing from now on.
    pub(crate) fn declare(&mut self, bytes: Range<usize>) {
        self.contents.set(bytes, State::Unwritten);
    }

    /// The memory holds nothing, and has no past.
    pub(crate) fn recycle(&mut self, bytes: Range<usize>) {
        self.forget(bytes.clone());
        self.declare(bytes);
    }

    /// The host submits a launch, which will start when those with the endings `after` have ended.
    pub(crate) fn submit(&mut self, info: LaunchInfo, after: Vec<Ending>) -> (LaunchId, Ending) {
        let (start, ending) =
            (self.groups[info.geometry.pe as usize].synchronise(Threads::All), Ending::default());
        let launch = Launch {
            queued: Some((info, after)),
            execution: None,
            end: start.clone(),
            start,
            times: 0..0,
            ending: ending.clone(),
        };
        self.coverage.launches += 1;
        self.launches.insert(self.coverage.launches, launch);
        (LaunchId(self.coverage.launches), ending)
    }

    /// Returns the block's thread group.
    pub(crate) fn begin_block(
        &mut self,
        LaunchId(id): LaunchId,
        block: u32,
        ub: Range<usize>,
    ) -> usize {
        self.recycle(ub.clone());
        let launch = self.launches.get_mut(&id).expect("it was submitted");
        if let Some((info, after)) = launch.queued.take() {
            after.iter().filter_map(|ending| ending.get()).for_each(|end| launch.start.join(end));
            let (number, host) =
                (info.geometry.pe, self.groups[info.geometry.pe as usize].agent(ALL));
            let pe = &mut self.pes[number as usize];
            let follows = |&(chain, end): &(u32, Option<u64>)| {
                end.is_some_and(|end| {
                    launch.start.reaches(Phase::Issued, Agent { chain, ..host }.whole_chain(), end)
                })
            };
            let (chain, end) = (0..)
                .zip(pe.chains.iter().copied())
                .find(follows)
                .unwrap_or((pe.chains.len() as u32, None));
            pe.chains.resize(pe.chains.len().max(chain as usize + 1), None);
            (pe.chains[chain as usize], pe.launches) = (None, pe.launches + 1);
            let first = end.unwrap_or(0) + 1;
            let execution = Arc::new(Execution {
                pe: number,
                chain,
                ordinal: pe.launches,
                info: Some(info),
                has_ended: false.into(),
            });
            self.pairing.begin_launch(&execution);
            (launch.execution, launch.times, launch.end) =
                (Some(execution), first..first, launch.start.clone());
        }
        let mut group = ThreadGroup::new(
            launch.execution.clone().expect("it has begun"),
            block,
            launch.times.start,
            launch.start.clone(),
            ub,
        );
        let Execution { pe, chain, .. } = *group.execution;
        group.slots = self.pes[pe as usize].slots.remove(&(chain, block)).unwrap_or_default();
        let Some(index) = self.vacant.pop() else {
            self.groups.push(group);
            return self.groups.len() - 1;
        };
        self.groups[index] = group;
        index
    }

    /// `is_ub_reused` says that a later block may get this one's core.
    pub(crate) fn end_block(
        &mut self,
        LaunchId(id): LaunchId,
        index: usize,
        is_ub_reused: bool,
    ) -> Finding {
        let (group, launch) =
            (&mut self.groups[index], self.launches.get_mut(&id).expect("it was submitted"));
        let may_outlive = self.model == Model::OpenShmem && !group.slots.is_empty();
        if group.has_news || may_outlive || !group.ub_transfers.is_empty() {
            let clock = group.synchronise(Threads::All);
            let is_in_flight = |(event, thread): &&(Arc<Event>, u32)| {
                !Observer::new(&clock, &event.origin).sees_end(event, *thread)
            };
            if let Some((event, thread)) =
                group.ub_transfers.iter().filter(|_| is_ub_reused).find(is_in_flight)
            {
                return Err(report::abandoned_ub(event, *thread));
            }
            if may_outlive && !group.slots.are_over(&clock) {
                let Agent { pe, chain, block, .. } = group.agent(ALL);
                self.pes[pe as usize]
                    .slots
                    .insert((chain, block), std::mem::take(&mut group.slots));
            }
            if group.has_news {
                launch.end.join(&clock);
            }
        }
        self.warnings.extend(group.queues.implied().map(super::hazards::unawaited_peer));
        launch.times.end = launch.times.end.max(group.now);
        self.vacant.push(index);
        Ok(())
    }

    pub(crate) fn end_launch(&mut self, LaunchId(id): LaunchId) {
        let Launch { execution, mut end, times, ending, .. } =
            self.launches.remove(&id).expect("it was submitted");
        let execution = execution.expect("a launch has a block");
        let chain =
            Agent { pe: execution.pe, chain: execution.chain, block: 0, part: ALL }.whole_chain();
        end.learn(Phase::Issued, chain, times.end);
        if self.model == Model::Pto {
            end.learn(Phase::Complete, chain, times.end);
        }
        execution.has_ended.store(true, Relaxed);
        self.pes[execution.pe as usize].chains[execution.chain as usize] = Some(times.end);
        ending.get_or_init(|| end);
    }

    /// What the actor knows, for another to [`acquire`](Self::acquire).
    pub(crate) fn release(&mut self, actor: Actor) -> VectorClock {
        self.coverage.synchronisations += 1;
        self.groups[actor.party].synchronise(actor.threads)
    }

    pub(crate) fn acquire(&mut self, actor: Actor, clock: &VectorClock) {
        self.groups[actor.party].learn(actor.threads, clock);
    }

    /// Each comes to know what any of them knows.
    pub(crate) fn meet(&mut self, actors: &[Actor]) {
        let mut joined = VectorClock::default();
        actors.iter().for_each(|&actor| joined.join(&self.release(actor)));
        actors.iter().for_each(|&actor| self.acquire(actor, &joined));
    }

    /// A fence of any kind. A barrier begins with a `quiet` that covers every core of its PE.
    pub(crate) fn fence(&mut self, actor: Actor, op: SyncOp) {
        let group = &mut self.groups[actor.party];
        let (block, pe) = (group.agent(ALL), &self.pes[group.execution.pe as usize]);
        let (fence, covers_pe) = match op {
            SyncOp::BlockFence => (Fence::Block, false),
            _ if pe.late_targets.is_empty() => (Fence::Card, false),
            SyncOp::Fence => (Fence::Puts, self.fences_cover_pe),
            SyncOp::Quiet => (Fence::Quiet, self.fences_cover_pe),
            SyncOp::BarrierAll | SyncOp::BlockBarrierAll => (Fence::Quiet, true),
            _ => (Fence::Card, false),
        };
        self.coverage.synchronisations += 1;
        group.fence(actor.threads, fence, |clock| match fence.phase() {
            Some(phase) if covers_pe => clock.promote(block.pe, Phase::Issued, phase),
            Some(phase) => clock.promote_for_block(block, pe.chains.len() as u32, phase),
            None => {}
        });
    }

    /// The actor writes at `address`, which matters if that is on a peer.
    pub(crate) fn note_put(&mut self, actor: Actor, home: Home, address: usize) {
        if let Some(target) = home.peer() {
            self.pairing.note_put(&self.groups[actor.party], actor.site, target, address);
        }
    }

    /// Every warning. Some can be given only when the schedule has ended.
    pub(crate) fn take_warnings(&mut self) -> Vec<Diagnostic> {
        let queued = self.launches.values().filter_map(|launch| launch.queued.as_ref());
        queued.for_each(|(info, _)| self.pairing.never_started(info));
        self.warnings.extend(std::mem::take(&mut self.pairing).finish());
        std::mem::take(&mut self.warnings)
    }

    /// The fault that was kept back in case a better explanation came.
    pub(crate) fn finish(&mut self) -> Finding {
        self.packets.finish()?;
        self.deferred_error.take().map_or(Ok(()), Err)
    }
}
