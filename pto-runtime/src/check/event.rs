//! Who did what and when, and whether another thread can know that it is over.

use std::sync::Arc;

use pto_ir::ir::Scalar;
use smallvec::SmallVec;

use super::shadow::Record;
use super::vector_clock::{Agent, Plane, VectorClock};
use crate::launch_info::LaunchInfo;
use crate::site::Site;

/// A launch, or a host program.
pub(super) struct Run {
    pub(super) pe: u32,
    pub(super) chain: u32,
    /// The number of the launch among its PE's, from 1.
    pub(super) ordinal: u64,
    /// `None` for a host.
    pub(super) info: Option<LaunchInfo>,
}

#[derive(Clone)]
pub(super) struct Origin {
    pub(super) site: Site,
    pub(super) run: Arc<Run>,
    pub(super) block: u32,
}

impl Origin {
    pub(super) fn agent(&self, part: u32) -> Agent {
        Agent { pe: self.run.pe, chain: self.run.chain, block: self.block, part }
    }

    pub(super) fn has_run_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.run, &other.run)
    }

    pub(super) fn has_block_of(&self, other: &Self) -> bool {
        self.has_run_of(other) && self.block == other.block
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Read,
    Write,
    /// A put of one element. It can serve as a signal.
    WordWrite,
    Atomic {
        element: Scalar,
        writes: bool,
        fetches: bool,
    },
    /// A wait or a test that succeeded.
    Wait(Scalar),
    /// A volatile load.
    Poll,
}

impl Kind {
    pub(super) fn writes(self) -> bool {
        matches!(self, Self::Write | Self::WordWrite | Self::Atomic { writes: true, .. })
    }

    pub(super) fn conflicts_with(self, other: Self) -> bool {
        use Kind::*;
        match (self, other) {
            (Poll, _) | (_, Poll) | (Wait(_), WordWrite) | (WordWrite, Wait(_)) => false,
            _ if !self.writes() && !other.writes() => false,
            (Atomic { element: a, .. } | Wait(a), Atomic { element: b, .. } | Wait(b)) => a != b,
            _ => true,
        }
    }
}

/// What ends an access.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Landing {
    AtOnce,
    /// `quiet`, or a `fence` and then a signal to the same PE.
    Put {
        target: u32,
    },
    /// `quiet`.
    Get,
    /// Only its event.
    Queued,
}

/// The last thing that a block waited for. It explains many races.
pub(super) struct Sighting {
    pub(super) site: Site,
    pub(super) proof: Proof,
}

pub(super) enum Proof {
    /// A volatile load or a fetching atomic.
    Polled,
    /// It needed the first of these updates, and perhaps the others.
    Needs(SmallVec<[Origin; 1]>),
    /// Either of these could have satisfied it without the other.
    Ambiguous([Origin; 2]),
    /// It held already, after this update or from the start.
    Stale(Option<Origin>),
}

/// An operation. Threads of a block share one as long as none of them synchronises.
#[derive(Clone)]
pub(super) struct Event {
    pub(super) origin: Origin,
    pub(super) kind: Kind,
    pub(super) time: u64,
    /// For a record that says that several lanes touch the same bytes: which.
    pub(super) lanes: u32,
    pub(super) landing: Landing,
    /// Whoever knows this part of the block to have reached `time` knows that the access is over.
    pub(super) slot: Option<u32>,
    pub(super) sighting: Option<Arc<Sighting>>,
    /// If not empty, this event only stands for these, of one kind and one launch.
    pub(super) crowd: Vec<Record>,
}

/// One who is about to act.
#[derive(Clone, Copy)]
pub(super) struct Viewer<'a> {
    pub(super) knows: &'a VectorClock,
    pub(super) origin: &'a Origin,
    /// The target, if the act is a put or a remote atomic, and so is ordered by `fence`.
    pub(super) delivers_to: Option<u32>,
}

impl Viewer<'_> {
    /// Whether `thread`'s part in `event` is known to be over. With [`ALL`]: every thread's.
    pub(super) fn sees_end(self, event: &Event, thread: u32) -> bool {
        let agent = event.origin.agent(thread);
        let reaches = |plane, agent| self.knows.reaches(plane, agent, event.time);
        let has_landed = match event.landing {
            Landing::AtOnce => reaches(Plane::Issued, agent),
            Landing::Put { target } => {
                let is_behind_it =
                    self.delivers_to == Some(target) && self.origin.run.pe == agent.pe;
                reaches(Plane::Delivered(target), agent)
                    || (is_behind_it && reaches(Plane::Fenced, agent))
            }
            Landing::Get => reaches(Plane::Complete, agent),
            Landing::Queued => reaches(Plane::Issued, agent.whole_chain()),
        };
        has_landed || event.slot.is_some_and(|slot| reaches(Plane::Issued, agent.with(slot)))
    }

    /// The same, for the viewer's thread `own`, which knows its own past.
    pub(super) fn follows(self, own: u32, event: &Event, thread: u32) -> bool {
        let is_own = own == thread && self.origin.has_block_of(&event.origin);
        (is_own && event.landing == Landing::AtOnce) || self.sees_end(event, thread)
    }
}
