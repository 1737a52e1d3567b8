//! Who did what and when, and whether another thread can know that it is over.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::Scalar;
use smallvec::SmallVec;

use super::pages::{LINE_BYTES, pieces};
use super::vector_clock::{ALL, Agent, Phase, VectorClock};
use crate::action::Threads;
use crate::launch_info::LaunchInfo;
use crate::site::Site;

/// A launch, or a host program.
pub(super) struct Execution {
    pub(super) pe: u32,
    pub(super) chain: u32,
    /// The number of the launch among its PE's, from 1.
    pub(super) ordinal: u64,
    /// `None` for a host.
    pub(super) info: Option<LaunchInfo>,
    pub(super) has_ended: AtomicBool,
}

#[derive(Clone)]
pub(super) struct Origin {
    pub(super) site: Site,
    pub(super) execution: Arc<Execution>,
    pub(super) block: u32,
}

impl Origin {
    pub(super) fn agent(&self, part: u32) -> Agent {
        Agent { pe: self.execution.pe, chain: self.execution.chain, block: self.block, part }
    }

    pub(super) fn has_execution_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.execution, &other.execution)
    }

    pub(super) fn has_block_of(&self, other: &Self) -> bool {
        self.has_execution_of(other) && self.block == other.block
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

/// How those who see a signal come to know that an access is over, whatever else is in flight.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Slot {
    None,
    /// They know this part of the block to have reached the event's time.
    Part(u32),
    /// The access stores a word of so many bytes, and they know [`Agent::word`] to have reached its
    /// serial number. That takes no entry in the clocks of those who only poll the word.
    Word(u8),
}

/// The last thing that a block waited for. It explains many races.
pub(super) struct LastWait {
    pub(super) site: Site,
    pub(super) proof: Proof,
}

#[derive(Clone)]
pub(super) enum Proof {
    /// A volatile load or a fetching atomic.
    Polled,
    /// It needed the first of these updates, and perhaps the others.
    Needs(SmallVec<[Origin; 1]>),
    /// Either of these could have satisfied it without the other.
    Ambiguous([Origin; 2]),
    /// It held already, after this update or from the start.
    Stale(Option<Origin>),
    /// It was ended by this plain store or transfer, which is no signal.
    Unsignalled(Origin),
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
    pub(super) slot: Slot,
    pub(super) last_wait: Option<Arc<LastWait>>,
    /// If not empty, this event only stands for these, of one kind and one chain of launches.
    pub(super) merged: Vec<Record>,
}

/// Which threads touch which bytes. The top four bits say how to read the others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Accessors(u16);

impl Accessors {
    const THREAD_BITS: u32 = 12;
    pub(super) const ONE: u32 = 0;
    pub(super) const LANES: u32 = 1;
    /// Plus the logarithm of the elements' size.
    const RUN: u32 = 2;

    fn new(form: u32, number: u32) -> Self {
        Self((form << Self::THREAD_BITS | number & ALL) as u16)
    }

    /// Each of them touches every byte.
    pub(super) fn together(threads: Threads) -> Self {
        match threads {
            Threads::Lanes { warp, mask } if !mask.is_power_of_two() => {
                Self::new(Self::LANES, warp)
            }
            _ => Self::new(Self::ONE, threads.first()),
        }
    }

    /// `thread` touches the element at `address`, and the next thread the next.
    pub(super) fn run(thread: u32, address: usize, size: u32) -> Self {
        Self::new(Self::RUN + size.ilog2(), thread.wrapping_sub((address >> size.ilog2()) as u32))
    }

    /// Threads that touch the word at `address`. Neighbours that touch neighbouring words get the
    /// same, so that their records can be joined.
    pub(super) fn of_word(threads: Threads, address: usize, size: u32) -> Self {
        match threads {
            Threads::Lanes { mask, .. } if mask.is_power_of_two() => {
                Self::run(threads.first(), address, size)
            }
            _ => Self::together(threads),
        }
    }

    pub(super) fn form(self) -> u32 {
        u32::from(self.0) >> Self::THREAD_BITS
    }

    /// The bytes from one thread's to the next's.
    pub(super) fn step(self) -> usize {
        self.form().checked_sub(Self::RUN).map_or(LINE_BYTES, |shift| 1 << shift)
    }

    /// Cuts `bytes` where the threads change.
    pub(super) fn pieces(self, bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        pieces(bytes, if self.form() < Self::RUN { 1 << (usize::BITS - 1) } else { self.step() })
    }

    pub(super) fn at(self, address: usize, event: &Event) -> Threads {
        let number = u32::from(self.0) & ALL;
        match self.form() {
            Self::ONE => Threads::one(number),
            Self::LANES => Threads::Lanes { warp: number, mask: event.lanes },
            _ => Threads::one(number.wrapping_add((address / self.step()) as u32) & ALL),
        }
    }
}

const _: () = assert!(ALL + 1 == 1 << Accessors::THREAD_BITS && WARP_SIZE == u32::BITS);

/// An event's access to some bytes of one line of shadow memory.
#[derive(Clone)]
pub(super) struct Record {
    pub(super) event: Arc<Event>,
    /// Orders atomic and volatile accesses among all others, as they really happened. It is odd for
    /// an anonymous update: see `Shadow::advance`.
    pub(super) serial: u32,
    pub(super) who: Accessors,
    pub(super) start: u8,
    pub(super) end: u8,
}

/// One who is about to act.
#[derive(Clone, Copy)]
pub(super) struct Observer<'a> {
    pub(super) clock: &'a VectorClock,
    pub(super) origin: &'a Origin,
    /// The target, if the act is a put or a remote atomic, and so is ordered by `fence`.
    pub(super) delivers_to: Option<u32>,
}

impl<'a> Observer<'a> {
    /// One whose act is no put.
    pub(super) fn new(clock: &'a VectorClock, origin: &'a Origin) -> Self {
        Self { clock, origin, delivers_to: None }
    }

    /// Whether `thread`'s part in `event` is known to be over. With [`ALL`]: every thread's.
    pub(super) fn sees_end(self, event: &Event, thread: u32) -> bool {
        let agent = event.origin.agent(thread);
        let reaches = |phase, agent| self.clock.reaches(phase, agent, event.time);
        let has_landed = match event.landing {
            Landing::AtOnce => {
                reaches(Phase::Issued, agent)
                    || (!event.kind.writes() && reaches(Phase::Executed, agent))
            }
            Landing::Put { target } => {
                let is_behind_it =
                    self.delivers_to == Some(target) && self.origin.execution.pe == agent.pe;
                reaches(Phase::Delivered(target), agent)
                    || (is_behind_it && reaches(Phase::Fenced, agent))
            }
            Landing::Get => reaches(Phase::Complete, agent),
            Landing::Queued => reaches(Phase::Issued, agent.whole_chain()),
        };
        has_landed
            || matches!(event.slot, Slot::Part(slot) if reaches(Phase::Issued, agent.with(slot)))
    }

    /// Whether `event` is a store to the word that has `address`, and is known to have landed there.
    pub(super) fn sees_store(self, event: &Event, address: usize, serial: u32) -> bool {
        let Slot::Word(size) = event.slot else { return false };
        let word = Agent::word(address - address % usize::from(size));
        self.clock.reaches(Phase::Issued, word, serial.into())
    }

    /// The same, for the observer's thread `own`, which knows its own past.
    pub(super) fn follows(self, own: u32, event: &Event, thread: u32) -> bool {
        let is_own = own == thread && self.origin.has_block_of(&event.origin);
        (is_own && event.landing == Landing::AtOnce) || self.sees_end(event, thread)
    }
}
