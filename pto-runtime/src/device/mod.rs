//! The simulated cards.
//!
//! A [`Launch`] waits in a [`StreamState`], and then recruits cores of its card. Each core is a
//! task that runs one block after another. If a block's warps can wait, each is a task too.

mod block;
mod card;
mod core;
mod fabric;
mod faults;
mod hang;
mod in_flight;
mod intrinsic;
mod launch;
mod observe;
mod rma;
mod rooms;
mod stream;
mod team;
mod timed;
mod trail;
mod warp;
mod words;

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use pto_codegen::Stop;
use pto_ir::{Code, Diagnostic};

use self::card::Card;
use self::fabric::Fabric;
use self::hang::Waits;
pub(crate) use self::hang::{Awaited, Wait, name_pes};
pub(crate) use self::launch::{Launch, check_block, volume};
pub(crate) use self::rooms::{Member, Rooms};
pub(crate) use self::stream::{Mark, StreamState};
pub(crate) use self::team::{member, pe_of, roster};
use self::trail::Trails;
use crate::check::{Checker, Finding};
use crate::dump::Dumper;
use crate::memory::{Memory, Windows};
use crate::options::Settings;
use crate::ranks::Ranks;
use crate::scheduler::{Failure, Order, Scheduler, Task};
use crate::site::Site;
use crate::timing::{Clock, Skipped, Timeline};
use crate::{Coverage, Error, Mode, Result};

/// What the schedules of one run share, so that each thing is said once.
#[derive(Default)]
pub(crate) struct Log {
    pub(crate) dumper: Dumper,
    pub(crate) warnings: Mutex<Vec<Diagnostic>>,
}

/// The state of one schedule of a world.
pub(crate) struct Machine {
    pub(crate) settings: Settings,
    pub(crate) scheduler: Scheduler,
    pub(crate) memory: Arc<Memory>,
    pub(crate) log: Arc<Log>,
    /// `None` unless the other PEs are other processes.
    pub(crate) ranks: Option<(Arc<Ranks>, Windows)>,
    pub(crate) ccus: intrinsic::Ccus,
    /// `None` unless in check mode.
    checker: Option<Mutex<Checker>>,
    /// `None` unless in time mode.
    pub(crate) timeline: Option<Mutex<Timeline>>,
    /// `None` unless that is without data.
    skipped: Option<Skipped>,
    waits: Waits,
    trails: Trails,
    cards: Vec<Card>,
    fabric: Fabric,
}

impl Machine {
    pub(crate) fn new(settings: Settings, log: Arc<Log>, ranks: Option<Arc<Ranks>>) -> Self {
        let (pes, is_checked) = (settings.pes, settings.mode == Mode::Check);
        let order = match settings.mode {
            Mode::Run => Order::Free,
            Mode::Check => Order::Seeded(settings.seed),
            Mode::Time => Order::VirtualTime,
        };
        Self {
            scheduler: Scheduler::new(
                settings.workers,
                order,
                ranks.clone().map(|ranks| ranks as _),
            ),
            timeline: (settings.mode == Mode::Time)
                .then(|| Mutex::new(Timeline::new(pes, settings.profile.clone()))),
            skipped: settings.skips_data.then(Skipped::default),
            memory: Memory::new(pes, settings.card_memory, is_checked),
            log,
            ccus: intrinsic::Ccus::default(),
            checker: is_checked.then(|| Mutex::new(Checker::new(pes, settings.model))),
            trails: Trails::default(),
            waits: Waits::default(),
            cards: (0..pes).map(|_| Card::new(settings.target.chip())).collect(),
            fabric: Fabric::new(pes, ranks.as_ref().map(|ranks| ranks.transport)),
            ranks: ranks.map(|ranks| (ranks.clone(), Windows::new(ranks.transport))),
            settings,
        }
    }

    /// Writes a warning to standard error and keeps it, unless its line has had one of its kind.
    pub(crate) fn warn(&self, warning: Diagnostic) {
        let mut warnings = self.log.warnings.lock();
        if !warnings
            .iter()
            .any(|given| (given.code(), given.location()) == (warning.code(), warning.location()))
        {
            eprintln!("{warning}");
            warnings.push(warning);
        }
    }

    #[inline]
    pub(super) fn is_checked(&self) -> bool {
        self.checker.is_some()
    }

    /// `None` unless in time mode.
    #[inline]
    pub(crate) fn clock<'a>(&'a self, task: Task<'a>, site: Site) -> Option<Clock<'a>> {
        self.timeline.as_ref().map(|timeline| Clock::new(timeline, task, site))
    }

    /// In check mode, tells the checker something, and stops the world if it finds a fault.
    #[inline]
    pub(crate) fn check<T: Default>(
        &self,
        news: impl FnOnce(&mut Checker) -> Finding<T>,
    ) -> Result<T, Stop> {
        let Some(checker) = &self.checker else { return Ok(T::default()) };
        let finding = news(&mut checker.lock());
        finding.map_err(|error| self.scheduler.fail(error))
    }

    /// These bytes of the host, and any that were unmapped, are about to mean something else.
    pub(crate) fn forget(&self, bytes: Range<usize>) {
        self.set_skipped(bytes.clone(), false);
        match &self.checker {
            Some(checker) => {
                self.memory.take_freed().into_iter().for_each(|freed| checker.lock().free(freed))
            }
            None => self.trails.forget(bytes),
        }
    }

    pub(crate) fn coverage(&self) -> Coverage {
        self.checker.as_ref().map(|checker| checker.lock().coverage).unwrap_or_default()
    }

    /// A wait was cut short. If that is because the world hung, the report will list it.
    #[cold]
    pub(crate) fn abandon(&self, wait: impl FnOnce() -> Wait) -> Stop {
        if matches!(self.scheduler.failure(), Some(Failure::Hang)) {
            self.waits.record(wait());
        }
        Stop
    }

    /// What a host call returns once the world is stopping.
    pub(crate) fn stop_error(&self) -> Error {
        match self.scheduler.failure() {
            Some(Failure::Error(error)) => error.clone().into(),
            _ => Diagnostic::new(
                Code::Deadlock,
                "every task is waiting; `World::run` returns the details",
            )
            .into(),
        }
    }

    /// The outcome, once every task has ended.
    pub(crate) fn finish(&self) -> Result<()> {
        let starvation = self
            .cards
            .iter()
            .flat_map(Card::starved)
            .filter_map(|launch| launch.starvation())
            .collect();
        self.cards.iter().for_each(Card::abandon_launches);
        self.ccus.clear();
        let warnings =
            self.checker.iter().flat_map(|checker| std::mem::take(&mut checker.lock().warnings));
        warnings.for_each(|warning| self.warn(warning));
        let kept_back = || self.checker.as_ref().map_or(Ok(()), |checker| checker.lock().finish());
        let outcome = match self.scheduler.failure() {
            None => kept_back(),
            Some(Failure::Error(error))
                if matches!(error.code(), Code::DataRace | Code::MissedSignal) =>
            {
                Err(error.clone())
            }
            // A value that nothing wrote may well have caused this.
            Some(Failure::Error(error)) => kept_back().and(Err(error.clone())),
            Some(Failure::Hang) => Err(self.waits.report(self, starvation)),
        };
        let Some((ranks, windows)) = &self.ranks else { return Ok(outcome?) };
        let outcome = ranks.finish(outcome, self.waits.summary());
        windows.free(|_| ranks.is_whole());
        Ok(outcome?)
    }

    /// The PEs whose hosts are in this process.
    pub(crate) fn own_pes(&self) -> Range<u32> {
        self.ranks.as_ref().map_or(0..self.settings.pes, |(ranks, _)| {
            ranks.transport.rank()..ranks.transport.rank() + 1
        })
    }
}
