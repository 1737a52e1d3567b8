//! The state of the timing model: each task's own time, the running launches, and what all share.
//!
//! `present` never goes back, and nothing is booked to start before it, so bookings that have ended
//! by then are forgotten. A task's own time may run ahead of `present`, but the task sleeps until
//! `present` has caught up before it does anything that another task can see.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cores::Core;
use super::network::Network;
use super::prediction::Prediction;
use super::record::{CoreId, Moment, Record, SpanId, Time};
use super::watch::{Watch, Watchers};
use crate::profile::{Constant, Profile};
use crate::scheduler::TaskId;
use crate::site::Site;

/// Scalar and SIMT code keeps this many of the lines that it has accessed.
pub(super) const KEPT_LINES: usize = 4;

/// The timing of a task on a core.
#[derive(Default)]
pub(super) struct TaskTiming {
    pub(super) now: Moment,
    pub(super) core: CoreId,
    pub(super) launch: LaunchId,
    pub(super) kernel: u32,
    pub(super) is_simt: bool,
    /// The work that the task has done since `now`, and whose time has not been added yet.
    pub(super) instructions: u64,
    pub(super) stalls: Time,
    pub(super) bytes: u64,
    pub(super) uncached_bytes: u64,
    pub(super) lines: [usize; KEPT_LINES],
    /// Where the unbroken stretch of work up to `now` began, and its span once it has one.
    pub(super) stretch: Moment,
    pub(super) stretch_span: Option<SpanId>,
    pub(super) last_wait: Option<SpanId>,
    /// When the first lane made the call that the others are making.
    pub(super) call_start: Time,
    pub(super) watch: Watch,
    /// The loop that it last idled in, if all that it has polled since is watched.
    pub(super) polling: Option<Site>,
    /// Whether it has changed something since it was last parked.
    pub(super) has_progressed: bool,
}

impl TaskTiming {
    pub(super) fn new(now: Moment, core: CoreId, launch: LaunchId, kernel: u32) -> Self {
        Self { now, core, launch, kernel, stretch: now, has_progressed: true, ..Self::default() }
    }

    /// Moves the task's time on to `moment`, if that is later. Its work must have been settled.
    pub(super) fn skip_to(&mut self, moment: Moment) {
        if moment.time > self.now.time {
            (self.now, self.stretch, self.stretch_span) = (moment, moment, None);
        }
    }

    pub(super) fn pe(&self) -> u32 {
        self.core.pe.into()
    }
}

/// Identifies a launch while it runs. Any number will do that no other running launch has.
pub(crate) type LaunchId = usize;

pub(super) struct Launch {
    pub(super) pe: u32,
    pub(super) kernel: u32,
    pub(super) began: Moment,
    pub(super) started: Moment,
    /// Its buffers that fit the cache, with a bit for each line at which an access has started or ended.
    pub(super) cached: Vec<(Range<usize>, Vec<u64>)>,
}

#[derive(Default)]
pub(super) struct Host {
    /// When it last waited for a stream, and how often it did at that time.
    pub(super) calls: (Time, u32),
    /// The end of the non-blocking transfers that any core may have heard of.
    pub(super) announced: Moment,
}

/// The state of the model.
pub(crate) struct Timeline {
    pub(super) profile: Profile,
    /// The model's time. Its cause is that of the task that woke last, or of the last alarm.
    pub(super) present: Moment,
    /// By the index of a task.
    pub(super) tasks: Vec<TaskTiming>,
    /// The cores that launches hold now.
    pub(super) cores: FxHashMap<CoreId, Core>,
    pub(super) hosts: Vec<Host>,
    pub(super) launches: FxHashMap<LaunchId, Launch>,
    /// By the number of a stream: when its last launch ended.
    pub(super) stream_ends: FxHashMap<u64, Moment>,
    pub(super) network: Network,
    pub(super) watchers: Watchers,
    pub(super) record: Record,
}

impl Timeline {
    pub(crate) fn new(pes: u32, profile: Profile) -> Self {
        Self {
            profile,
            present: Moment::default(),
            tasks: Vec::new(),
            cores: Default::default(),
            hosts: (0..pes).map(|_| Host::default()).collect(),
            launches: Default::default(),
            stream_ends: Default::default(),
            network: Network::new(pes),
            watchers: Watchers::new(pes),
            record: Record::default(),
        }
    }

    pub(crate) fn predict(&self) -> Prediction {
        Prediction::of(&self.record, self.network.traffic())
    }

    /// Returns when the card's memory has served the bytes.
    pub(super) fn book_memory(&mut self, pe: u32, start: Time, bytes: u64) -> Time {
        let length = self.profile.carrying(Constant::Memory, bytes);
        self.network.cards[pe as usize].memory.book(self.present.time, start, length)
    }

    /// Returns when the bytes have left one card for the other.
    pub(super) fn book_link(
        &mut self,
        [from, to]: [u32; 2],
        start: Time,
        bytes: u64,
        is_by_core: bool,
    ) -> Time {
        let (present, Self { network, profile, .. }) = (self.present.time, self);
        network.count([from, to], bytes);
        if from == to {
            return start;
        }
        let mut length = if is_by_core { profile.carrying(Constant::LinkByMte, bytes) } else { 0 };
        let mut end = start;
        if profile.shares_node(from, to) {
            length = length.max(profile.carrying(Constant::Link, bytes));
        } else {
            let length = profile.carrying(Constant::Network, bytes);
            end = network.cards[from as usize].outwards.book(present, start, length);
            end = end.max(network.cards[to as usize].inwards.book(present, start, length));
        }
        end.max(network.links.entry([from, to]).or_default().book(present, start, length))
    }

    /// The tasks to wake now that `bytes` have been written.
    pub(crate) fn watchers_of(&mut self, bytes: Range<usize>) -> Vec<TaskId> {
        let tasks = self.watchers.take(bytes);
        tasks.iter().for_each(|task| self.tasks[task.index()].watch.has_news = true);
        tasks
    }

    /// Moves the present to the `moment` for which an alarm was set.
    pub(crate) fn advance_to(&mut self, moment: Moment) {
        self.present = moment;
    }
}
