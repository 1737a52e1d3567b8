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
mod intrinsic;
mod launch;
mod rma;
mod rooms;
mod stream;
mod team;
mod warp;
mod words;

use std::sync::Arc;

use parking_lot::Mutex;
use pto_codegen::Stop;
use pto_ir::{Code, Diagnostic};

use self::card::Card;
use self::fabric::Fabric;
pub(crate) use self::hang::{Wait, Waits, name_pes};
pub(crate) use self::launch::{Launch, check_block, volume};
pub(crate) use self::rooms::{Member, Rooms};
pub(crate) use self::stream::{Mark, StreamState};
pub(crate) use self::team::{member, pe_of, roster};
use crate::dump::Dumper;
use crate::host::Collectives;
use crate::memory::Memory;
use crate::options::Settings;
use crate::scheduler::{Failure, Scheduler};
use crate::{Error, Result};

/// The state of one run of a world.
pub(crate) struct Machine {
    pub(crate) settings: Settings,
    pub(crate) scheduler: Scheduler,
    pub(crate) memory: Arc<Memory>,
    pub(crate) collectives: Collectives,
    pub(crate) dumper: Dumper,
    pub(crate) ccus: intrinsic::Ccus,
    pub(crate) warnings: Mutex<Vec<Diagnostic>>,
    waits: Waits,
    cards: Vec<Card>,
    fabric: Fabric,
}

impl Machine {
    pub(crate) fn new(settings: Settings) -> Self {
        let pes = settings.pes;
        Self {
            scheduler: Scheduler::new(settings.workers),
            memory: Memory::new(pes, settings.card_memory),
            collectives: Collectives::new(pes),
            dumper: Dumper::default(),
            ccus: intrinsic::Ccus::default(),
            warnings: Mutex::default(),
            waits: Waits::default(),
            cards: (0..pes).map(|_| Card::new(settings.target.chip())).collect(),
            fabric: Fabric::new(pes),
            settings,
        }
    }

    /// Writes a warning to standard error and keeps it, unless the same was given before.
    pub(crate) fn warn(&self, warning: Diagnostic) {
        let mut warnings = self.warnings.lock();
        if !warnings.contains(&warning) {
            eprintln!("{warning}");
            warnings.push(warning);
        }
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
        match self.scheduler.failure() {
            None => Ok(()),
            Some(Failure::Error(error)) => Err(error.clone().into()),
            Some(Failure::Hang) => Err(self.waits.report(self.settings.pes, starvation).into()),
        }
    }
}
