//! The state that all tasks of a world share.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use pto_codegen::Stop;
use pto_ir::{Code, Diagnostic};

use super::blocked::Blocked;
use super::card::Card;
use super::ccu::Ccus;
use super::rendezvous::Rendezvous;
use super::stream::StreamState;
use super::team_call::Arrival;
use super::trail::Trails;
use super::waiters::{Enrolment, Waiters};
use crate::Error;
use crate::dump::Dumper;
use crate::export::Recorder;
use crate::memory::Heap;
use crate::options::Settings;
use crate::ranks::{Ranks, Windows};
use crate::scheduler::{Failure, Order, Scheduler, Task};
use crate::trial::Trial;
use crate::warnings::Warnings;

/// What the schedules of one run share, so that each thing is said once.
pub(crate) struct Log {
    pub(crate) dumper: Dumper,
    pub(crate) warnings: Mutex<Warnings>,
    /// Set only under `--advise`.
    pub(crate) trial: Option<Trial>,
}

impl Log {
    pub(crate) fn new(settings: &Settings, trial: Option<Trial>) -> Self {
        let warnings = Mutex::new(Warnings::new(settings.warnings.clone()));
        Self { dumper: Dumper::default(), warnings, trial }
    }
}

/// The state of one schedule of a world.
pub(crate) struct Machine {
    pub(crate) settings: Settings,
    pub(crate) scheduler: Scheduler,
    pub(crate) heap: Arc<Heap>,
    pub(crate) log: Arc<Log>,
    /// Set only if the other PEs are other processes.
    pub(crate) ranks: Option<(Arc<Ranks>, Windows)>,
    pub(crate) ccus: Ccus,
    /// Set only if the run is exported.
    pub(crate) recorder: Option<Recorder>,
    /// Where the kernels of a team's members meet.
    pub(super) rendezvous: Rendezvous<Arrival>,
    /// Filled in when the world hangs.
    pub(super) blocked: Mutex<Vec<Blocked>>,
    pub(crate) trails: Trails,
    pub(super) waiters: Arc<Waiters>,
    /// The hosts that have begun to poll, and may yet stop by themselves.
    pub(crate) undecided_hosts: AtomicU64,
    pub(super) cards: Vec<Card>,
    streams_made: AtomicU64,
}

impl Machine {
    pub(crate) fn new(
        settings: Settings,
        order: Order,
        log: Arc<Log>,
        ranks: Option<Arc<Ranks>>,
    ) -> Self {
        Self {
            scheduler: Scheduler::new(settings.workers, order),
            heap: Arc::new(Heap::new(settings.pes, settings.card_memory)),
            log,
            ranks: ranks.map(|ranks| (ranks.clone(), Windows::new(ranks.transport))),
            ccus: Ccus::default(),
            recorder: settings.export.as_ref().map(|_| Recorder::new(settings.pes)),
            rendezvous: Rendezvous::new(settings.pes),
            blocked: Mutex::default(),
            trails: Trails::default(),
            waiters: Arc::default(),
            undecided_hosts: AtomicU64::new(0),
            cards: (0..settings.pes).map(|_| Card::new(settings.target.chip())).collect(),
            streams_made: AtomicU64::new(0),
            settings,
        }
    }

    /// Writes a warning to standard error and keeps it, unless its line has had one of its kind.
    /// One that is allowed is dropped, and one that is denied is kept for the end of the schedule.
    pub(crate) fn warn(&self, warning: Diagnostic) {
        if let Some(warning) = self.log.warnings.lock().add(warning)
            && !self.settings.is_rerun
        {
            eprintln!("{warning}");
        }
    }

    /// The outcome of a schedule, with the warnings as errors if they are denied.
    pub(crate) fn deny_warnings(&self, outcome: Result<(), Diagnostic>) -> Result<(), Diagnostic> {
        self.log.warnings.lock().deny(outcome)
    }

    pub(crate) fn new_stream(&self, pe: u32) -> Arc<StreamState> {
        self.cards[pe as usize].add_stream(self.streams_made.fetch_add(1, Relaxed))
    }

    pub(crate) fn streams(&self, pe: u32) -> Vec<Arc<StreamState>> {
        self.cards[pe as usize].streams()
    }

    /// In a free order, waiting tasks are spared the lock until there is a tally, because all of them
    /// run again after that. In virtual time they would not.
    #[inline]
    pub(super) fn must_enrol_waiters(&self) -> bool {
        !self.scheduler.is_free() || self.waiters.has_had_tallies()
    }

    /// Keeps every loop going whose tallies write some of these bytes.
    pub(crate) fn enrol_reader(
        &self,
        task: Task<'_>,
        bytes: impl IntoIterator<Item = Range<usize>>,
    ) -> Enrolment {
        self.waiters.enrol(task, bytes.into_iter().collect(), [].into_iter().collect())
    }

    pub(crate) fn has_hung(&self) -> bool {
        matches!(self.scheduler.failure(), Some(Failure::Hang))
    }

    /// A wait was cut short. If that is because the world hung, the report will list it.
    #[cold]
    pub(crate) fn abandon(&self, wait: impl FnOnce() -> Blocked) -> Stop {
        if self.has_hung() {
            let blocked = wait();
            self.blocked.lock().push(blocked);
        }
        Stop
    }

    /// What a host call returns once the world is stopping.
    pub(crate) fn stop_error(&self) -> Error {
        let hang = "every task is waiting; `World::run` returns the details";
        match self.scheduler.failure() {
            Some(Failure::Error(error)) => error.clone().into(),
            _ => Diagnostic::new(Code::Deadlock, hang).into(),
        }
    }

    /// The PEs whose hosts are in this process.
    pub(crate) fn own_pes(&self) -> Range<u32> {
        let rank = self.ranks.as_ref().map(|(ranks, _)| ranks.transport.rank());
        rank.map_or(0..self.settings.pes, |rank| rank..rank + 1)
    }
}
