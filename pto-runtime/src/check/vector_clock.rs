//! What has happened before a thread: a vector clock with a hierarchy of agents, and an entry for
//! each phase of a transfer.
//!
//! A *chain* is a sequence of launches of one PE, each ordered after the last. Time only grows along
//! it, so its launches reuse each other's entries, and clocks do not grow with their number.

use pto_ir::chip::{MAX_BLOCK_THREADS, WARP_SIZE};
use smallvec::{SmallVec, smallvec};

use super::trie::{Join, Trie};
use crate::action::Threads;

/// As a part: every thread of a block, or the one flow of a vector core.
pub(super) const ALL: u32 = Threads::WHOLE_BLOCK;
/// As a block: all those of a chain's launches.
pub(super) const EVERY_BLOCK: u32 = u32::MAX;
/// The parts from here on are queues and signals, which run apart from their block's threads.
pub(super) const FIRST_SLOT: u32 = ALL + 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Agent {
    pub(super) pe: u32,
    pub(super) chain: u32,
    pub(super) block: u32,
    /// A thread, a warp, [`ALL`], or a slot.
    pub(super) part: u32,
}

impl Agent {
    pub(super) fn with(self, part: u32) -> Self {
        Self { part, ..self }
    }

    pub(super) fn warp(self, warp: u32) -> Self {
        self.with(MAX_BLOCK_THREADS + warp)
    }

    pub(super) fn whole_chain(self) -> Self {
        Self { block: EVERY_BLOCK, part: ALL, ..self }
    }

    /// Stands for the stores to one word. Its times are the serial numbers of shadow memory.
    pub(super) fn word(address: usize) -> Self {
        let (chain, block) = ((address as u64 >> u32::BITS) as u32, address as u32);
        Self { pe: u32::MAX, chain, block, part: FIRST_SLOT }
    }

    /// Whether `test` holds of the agent, or of one that contains it. The largest is tried first.
    fn any_enclosing(self, mut test: impl FnMut(Self) -> bool) -> bool {
        (self.part <= ALL && self.block != EVERY_BLOCK && test(self.whole_chain()))
            || (self.part < ALL && test(self.with(ALL)))
            || (self.part < MAX_BLOCK_THREADS && test(self.warp(self.part / WARP_SIZE)))
            || test(self)
    }

    /// The fewest agents that stand for these threads of its block.
    pub(super) fn parts(self, threads: Threads) -> SmallVec<[Self; 1]> {
        match threads {
            Threads::Lanes { warp, mask: u32::MAX } => smallvec![self.warp(warp)],
            _ => threads.each().map(|thread| self.with(thread)).collect(),
        }
    }

    fn key(self) -> u128 {
        u128::from(self.chain) << 64 | u128::from(self.block) << 32 | u128::from(self.part)
    }
}

/// What is known of an agent's operations up to some time.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// They have been issued, and those that take effect at once have done so.
    Issued,
    /// A `quiet` has covered them.
    Complete,
    /// A `fence` has covered them.
    Fenced,
    /// They have been executed, but what they wrote may not be visible yet.
    Executed,
    /// The puts among them that go to this PE have arrived.
    Delivered(u32),
}

impl Phase {
    fn key(self, pe: u32) -> u128 {
        let number = match self {
            Self::Issued => 0,
            Self::Complete => 1,
            Self::Fenced => 2,
            Self::Executed => 3,
            Self::Delivered(target) => 4 + target,
        };
        u128::from(number) << 32 | u128::from(pe)
    }

    fn of_key(key: u128) -> Self {
        let number = (key >> 32) as u32;
        *[Self::Issued, Self::Complete, Self::Fenced, Self::Executed]
            .get(number as usize)
            .unwrap_or(&Self::Delivered(number.wrapping_sub(4)))
    }
}

/// By phase and PE, and then by agent.
#[derive(Clone, Default)]
pub(crate) struct VectorClock(Trie<Trie<u64>>);

impl VectorClock {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        self.0.is(&other.0)
    }

    pub(crate) fn join(&mut self, other: &Self) {
        self.0 = self.0.join(&other.0);
    }

    pub(super) fn learn(&mut self, phase: Phase, agent: Agent, time: u64) {
        self.0 = self.0.join(&Trie::of(phase.key(agent.pe), Trie::of(agent.key(), time)));
    }

    /// What `from` says of the agents of `pe` now holds on the phase `to` as well.
    pub(super) fn promote(&mut self, pe: u32, from: Phase, to: Phase) {
        if let Some(agents) = self.0.get(from.key(pe)) {
            self.0 = self.0.join(&Trie::of(to.key(pe), agents.clone()));
        }
    }

    /// Adds that what is known to be issued by `block`, or by an ended launch of one of its PE's
    /// `chains`, has reached the phase `to`.
    pub(super) fn promote_for_block(&mut self, block: Agent, chains: u32, to: Phase) {
        let Some(issued) = self.0.get(Phase::Issued.key(block.pe)) else { return };
        let ended = (0..chains).map(|chain| Agent { chain, ..block }.whole_chain());
        let agents = ended.chain([block]).fold(Trie::default(), |agents, agent| {
            agents.join(&issued.around(agent.key(), u32::BITS))
        });
        if !agents.is_empty() {
            self.0 = self.0.join(&Trie::of(to.key(block.pe), agents));
        }
    }

    /// A clock that says of the phase `to` what this one says of the phases `from`, and no more.
    pub(super) fn renamed(&self, from: &[Phase], to: Phase) -> Self {
        let mut renamed = Trie::default();
        self.0.visit_beyond(&Trie::default(), &mut |key, agents| {
            if from.contains(&Phase::of_key(key)) {
                renamed = renamed.join(&Trie::of(to.key(key as u32), agents.clone()));
            }
        });
        Self(renamed)
    }

    /// Whether `test` holds of a time that some entry gives for the agent.
    fn any_time(&self, phase: Phase, agent: Agent, mut test: impl FnMut(u64) -> bool) -> bool {
        let mut among = |phase: Phase, agent: Agent| {
            self.0.get(phase.key(agent.pe)).is_some_and(|agents| {
                agent.any_enclosing(|agent| agents.get(agent.key()).is_some_and(|&time| test(time)))
            })
        };
        among(phase, agent)
            || match phase {
                Phase::Fenced | Phase::Delivered(_) => among(Phase::Complete, agent),
                Phase::Issued if agent.part >= FIRST_SLOT => {
                    among(Phase::Complete, agent.whole_chain())
                }
                Phase::Issued | Phase::Complete | Phase::Executed => false,
            }
    }

    pub(super) fn reaches(&self, phase: Phase, agent: Agent, time: u64) -> bool {
        self.any_time(phase, agent, |known| known >= time)
    }

    fn latest(&self, phase: Phase, agent: Agent) -> u64 {
        let mut latest = 0;
        self.any_time(phase, agent, |time| {
            latest = latest.max(time);
            false
        });
        latest
    }

    /// What is known for certain once parts that weigh `needed` together have arrived, whichever
    /// those are. `self` is what was known before.
    pub(super) fn with_any_of(&self, parts: &[(Self, i128)], needed: i128) -> Self {
        let (mut all, mut certain) = (self.clone(), self.clone());
        parts.iter().for_each(|(part, _)| all.join(part));
        let total: i128 = parts.iter().map(|part| part.1).sum();
        if parts.iter().all(|part| total - part.1 < needed) {
            return all;
        }
        all.0.visit_beyond(&self.0, &mut |outer, agents| {
            let (phase, before) =
                (Phase::of_key(outer), self.0.get(outer).cloned().unwrap_or_default());
            agents.visit_beyond(&before, &mut |key, _| {
                let agent = Agent {
                    pe: outer as u32,
                    chain: (key >> 64) as u32,
                    block: (key >> 32) as u32,
                    part: key as u32,
                };
                let mut times: Vec<_> = parts
                    .iter()
                    .map(|(part, weight)| (part.latest(phase, agent), *weight))
                    .collect();
                times.sort_by_key(|&(time, _)| time);
                // The worst case is that those arrive first that know least of the agent.
                let mut arrived = 0;
                let decisive = times.into_iter().find(|&(_, weight)| {
                    arrived += weight;
                    arrived >= needed
                });
                if let Some((time @ 1.., _)) = decisive {
                    certain.learn(phase, agent, time);
                }
            });
        });
        certain
    }
}
