//! What a set of threads knows, and how a fence changes that.

use super::vector_clock::{Agent, Phase, VectorClock};

/// What a fence does. Each does what those before it do, and more.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Fence {
    /// It lets local atomics and volatile stores publish to the thread's own block.
    Block,
    /// It lets them publish to everyone.
    Card,
    /// It orders puts.
    Puts,
    /// It completes transfers.
    Quiet,
}

impl Fence {
    const ALL: [Self; 4] = [Self::Block, Self::Card, Self::Puts, Self::Quiet];

    /// The phase that it takes the transfers that it covers to.
    pub(super) fn phase(self) -> Option<Phase> {
        match self {
            Self::Block | Self::Card => None,
            Self::Puts => Some(Phase::Fenced),
            Self::Quiet => Some(Phase::Complete),
        }
    }
}

/// For each kind of [`Fence`], the time at which a thread last made one, or 0.
pub(super) type FenceTimes = [u64; Fence::ALL.len()];

#[derive(Clone, Default)]
pub(super) struct Clocks {
    /// It leaves out the thread's own past, unless another thread has had to hear of that.
    pub(super) clock: VectorClock,
    /// What a fence has made fit for local atomics and volatile stores to publish.
    pub(super) fenced: VectorClock,
    /// What they publish to their own block besides.
    pub(super) fenced_in_block: VectorClock,
    /// The fences that the clocks above do not say have covered the thread's own past. Those
    /// entries differ from thread to thread, so threads can share their clocks only without them.
    pub(super) own_fences: FenceTimes,
}

impl Clocks {
    pub(super) fn is(&self, other: &Self) -> bool {
        self.clock.is(&other.clock)
            && self.fenced.is(&other.fenced)
            && self.fenced_in_block.is(&other.fenced_in_block)
            && self.own_fences == other.own_fences
    }

    /// Leaves out the other's own fences.
    pub(super) fn join(&mut self, other: &Self) {
        self.clock.join(&other.clock);
        self.fenced.join(&other.fenced);
        self.fenced_in_block.join(&other.fenced_in_block);
    }

    /// Each of the threads makes a fence at `time`.
    pub(super) fn fence(&mut self, fence: Fence, time: u64) {
        self.own_fences[..fence as usize].fill(0);
        self.own_fences[fence as usize] = time;
        match fence {
            Fence::Block => self.fenced_in_block = self.clock.clone(),
            _ => (self.fenced, self.fenced_in_block) = (self.clock.clone(), VectorClock::default()),
        }
    }

    /// Adds what the `agents`' fences at these times say of their own pasts.
    pub(super) fn add_fences(&mut self, agents: impl Iterator<Item = Agent>, times: FenceTimes) {
        let (mut for_all, mut for_block) = (VectorClock::default(), VectorClock::default());
        for agent in agents {
            for (fence, time) in Fence::ALL.into_iter().zip(times).filter(|&(_, time)| time > 0) {
                let entries = if fence == Fence::Block { &mut for_block } else { &mut for_all };
                entries.learn(Phase::Issued, agent, time);
                fence.phase().inspect(|&phase| entries.learn(phase, agent, time));
            }
        }
        let is_all_fenced = self.fenced.is(&self.clock) && for_block.is_empty();
        self.clock.join(&for_all);
        self.clock.join(&for_block);
        self.fenced_in_block.join(&for_block);
        if is_all_fenced { self.fenced = self.clock.clone() } else { self.fenced.join(&for_all) }
    }
}
