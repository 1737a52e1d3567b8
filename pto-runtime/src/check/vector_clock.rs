//! What has happened before a thread: a vector clock with a hierarchy of agents, and an entry for
//! each phase of a transfer.
//!
//! A *chain* is a sequence of launches of one PE, each ordered after the last. Time only grows along
//! it, so its launches reuse each other's entries, and clocks do not grow with their number.

use pto_ir::chip::{MAX_BLOCK_THREADS, WARP_SIZE};

use super::trie::{Join, Trie};
use crate::action::Threads;

/// As a part: every thread of a block, or the one flow of a vector core.
pub(super) const ALL: u32 = Threads::WHOLE_BLOCK;
const EVERY_BLOCK: u32 = u32::MAX;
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

    /// The agent, and the ever larger ones within its launch that contain it.
    fn within_block(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |agent| match agent.part {
            thread @ ..MAX_BLOCK_THREADS => Some(agent.warp(thread / WARP_SIZE)),
            MAX_BLOCK_THREADS..ALL => Some(agent.with(ALL)),
            _ => None,
        })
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
    /// The puts among them that go to this PE have arrived.
    Delivered(u32),
}

impl Phase {
    fn key(self, pe: u32) -> u128 {
        let number = match self {
            Self::Issued => 0,
            Self::Complete => 1,
            Self::Fenced => 2,
            Self::Delivered(target) => 3 + target,
        };
        u128::from(number) << 32 | u128::from(pe)
    }

    fn of_key(key: u128) -> Self {
        let number = (key >> 32) as u32;
        *[Self::Issued, Self::Complete, Self::Fenced]
            .get(number as usize)
            .unwrap_or(&Self::Delivered(number.wrapping_sub(3)))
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

    /// The times that entries give for the agent, the most general first.
    fn times(&self, phase: Phase, agent: Agent) -> impl Iterator<Item = u64> {
        let on = move |phase: Phase| self.0.get(phase.key(agent.pe));
        let ended = on(Phase::Issued).and_then(|agents| agents.get(agent.whole_chain().key()));
        let implying =
            matches!(phase, Phase::Fenced | Phase::Delivered(_)).then_some(Phase::Complete);
        let phases = std::iter::once(phase).chain(implying).filter_map(on);
        let entries = phases.flat_map(move |agents| {
            agent.within_block().filter_map(|agent| agents.get(agent.key()))
        });
        ended.into_iter().chain(entries).copied()
    }

    pub(super) fn reaches(&self, phase: Phase, agent: Agent, time: u64) -> bool {
        self.times(phase, agent).any(|known| known >= time)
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
                let time = |part: &Self| part.times(phase, agent).max().unwrap_or(0);
                let mut times: Vec<_> =
                    parts.iter().map(|(part, weight)| (time(part), *weight)).collect();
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
