//! Under `--no-data`: how far a core's time may be off, because skipped data has decided branches.

use pto_codegen::ScalarWork;

use super::clock::Clock;
use super::record::Time;
use super::timeline::{TaskTiming, Timeline};
use crate::profile::Constant;
use crate::site::Site;

/// A margin is worth a warning if it is more than this percentage of the time that the core has worked.
const TOLERATED_PERCENT: u64 = 5;

/// By how much other data could have lengthened or shortened the work of one core in one launch.
#[derive(Default)]
pub(super) struct Margin {
    /// The time of the instructions in doubt, and of the stalls in doubt in the functions that have ended.
    sum: Time,
    /// The stalls in doubt in the running function. Warps overlap theirs, so only the warp with the most counts.
    stalls: Time,
    /// What each branch has contributed.
    branches: Vec<(Site, Time)>,
}

impl Margin {
    /// The core begins or ends a SIMT function, so later stalls overlap none of the earlier ones.
    pub(super) fn add_up_stalls(&mut self) {
        self.sum += std::mem::take(&mut self.stalls);
    }

    /// The branch that contributes most, unless the margin is negligible beside so much work.
    pub(super) fn main_branch(&self, worked: Time) -> Option<Site> {
        let &(site, _) = self.branches.iter().max_by_key(|&&(_, time)| time)?;
        (self.sum + self.stalls > worked / 100 * TOLERATED_PERCENT).then_some(site)
    }
}

impl Clock<'_> {
    /// The branch at the clock's line might have done so much more or less work.
    pub(crate) fn note_guess(self, ScalarWork { instructions, loads }: ScalarWork) {
        let timeline: &mut Timeline = &mut self.lock();
        let stall: Time = loads * timeline.profile.delay(Constant::MemoryLatency);
        let task: &mut TaskTiming = timeline.task(self);
        task.possible_stalls += stall;
        let stalls: Time = task.possible_stalls;
        let pace: Constant =
            if task.is_simt { Constant::WarpCycles } else { Constant::ScalarCycles };
        let issue: Time = timeline.profile.cycles(pace, instructions);
        let margin: &mut Margin = &mut timeline.core(self).margin;
        (margin.sum, margin.stalls) = (margin.sum + issue, margin.stalls.max(stalls));
        match margin.branches.iter_mut().find(|(site, _)| *site == self.site) {
            Some((_, sum)) => *sum += issue + stall,
            None => margin.branches.push((self.site, issue + stall)),
        }
    }
}
