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
use super::sharing::{Arrivals, Sharing};
use super::watch::{Watch, Watchers};
use crate::profile::Profile;
use crate::scheduler::TaskId;
use crate::site::Site;

/// Scalar and SIMT code keeps this many of the lines that it has accessed.
pub(super) const KEPT_LINES: usize = 4;

/// The timing of a task on a core.
#[derive(Default)]
pub(super) struct TaskTiming {
    pub(super) now: Moment,
    /// How far the task has slept past its scalar code, only to book a link in its turn, and the
    /// cause of where that code is. Instructions that stay within the core do not wait for this.
    pub(super) overslept: Option<(Time, SpanId)>,
    pub(super) core: CoreId,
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
    /// When it started, and how long it has waited for others since.
    pub(super) started: Time,
    pub(super) waited: Time,
    /// Under `--no-data`: the stalls that guessed branches may have hidden or added in the running function.
    pub(super) possible_stalls: Time,
    /// When the first lane made the call that the others are making.
    pub(super) call_start: Time,
    pub(super) watch: Watch,
    /// The loop that it last idled in, if all that it has polled since is watched.
    pub(super) polling: Option<Site>,
    /// Whether it has changed something since it was last parked.
    pub(super) has_progressed: bool,
}

impl TaskTiming {
    pub(super) fn new(now: Moment, core: CoreId, kernel: u32) -> Self {
        Self {
            now,
            core,
            kernel,
            stretch: now,
            started: now.time,
            has_progressed: true,
            ..Self::default()
        }
    }

    /// Moves the task's time on to `moment`, if that is later. Its work must have been settled.
    pub(super) fn skip_to(&mut self, moment: Moment) {
        if moment.time > self.now.time {
            (self.now, self.stretch, self.stretch_span) = (moment, moment, None);
            self.overslept = None;
        }
    }

    /// When its scalar code issues the next instruction.
    pub(super) fn issued(&self) -> Moment {
        self.overslept.map_or(self.now, |(by, cause)| Moment { time: self.now.time - by, cause })
    }

    pub(super) fn note_issue(&mut self, issued: Moment) {
        let by: Time = self.now.time - issued.time;
        self.overslept = (by > 0).then_some((by, issued.cause));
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
    /// Its buffers that fit the cache.
    pub(super) cached: Vec<Range<usize>>,
}

#[derive(Default)]
pub(super) struct Host {
    /// When it last waited for a stream, and how often it did at that time.
    pub(super) calls: (Time, u32),
    /// The end of the non-blocking transfers that any core may have heard of.
    pub(super) announced: Arrivals,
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
    pub(super) sharing: Sharing,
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
            sharing: Sharing::default(),
            watchers: Watchers::new(pes),
            record: Record::default(),
        }
    }

    pub(crate) fn present(&self) -> Moment {
        self.present
    }

    pub(crate) fn predict(&self) -> Prediction {
        Prediction::of(&self.record, &self.network, &self.profile)
    }

    /// The tasks to wake now that `bytes` have been written.
    pub(crate) fn watchers_of(&mut self, bytes: Range<usize>) -> Vec<TaskId> {
        let tasks = self.watchers.take(bytes);
        tasks.iter().for_each(|task| self.tasks[task.index()].watch.has_news = true);
        tasks
    }
}
