//! Under `--no-data`: how far the prediction may be off, because skipped data has decided branches.

use pto_codegen::ScalarWork;
use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::record::{CoreId, Time};
use super::timeline::{TaskTiming, Timeline};
use crate::profile::Constant;
use crate::site::Site;

/// A margin is worth a warning if it is more than this percentage of the predicted time.
const TOLERATED_PERCENT: u64 = 5;

/// For each core and each branch: by how much other data could have lengthened or shortened the core's work.
#[derive(Default)]
pub(super) struct Margins(FxHashMap<CoreId, Vec<(Site, Time)>>);

impl Clock<'_> {
    /// The branch at the clock's line might have done so much more or less work, in one of the block's `warps`.
    pub(crate) fn note_guess(self, margin: ScalarWork, warps: u64) {
        let timeline: &mut Timeline = &mut self.lock();
        let &mut TaskTiming { core, is_simt, .. } = timeline.task(self);
        let pace: Constant = if is_simt { Constant::WarpCycles } else { Constant::ScalarCycles };
        // The warps of a block overlap their latencies.
        let time: Time = timeline.profile.cycles(pace, margin.instructions)
            + margin.loads * timeline.profile.delay(Constant::MemoryLatency) / warps;
        let branches: &mut Vec<(Site, Time)> = timeline.margins.0.entry(core).or_default();
        match branches.iter_mut().find(|(site, _)| *site == self.site) {
            Some((_, sum)) => *sum += time,
            None => branches.push((self.site, time)),
        }
    }
}

impl Timeline {
    /// The widest margin of any core, with the branch that adds most to it, unless it is negligible.
    pub(crate) fn widest_margin(&self) -> Option<(Time, Site)> {
        let of_core = |branches: &Vec<(Site, Time)>| {
            let &(site, _) = branches.iter().max_by_key(|&&(_, time)| time)?;
            Some((branches.iter().map(|&(_, time)| time).sum::<Time>(), site))
        };
        let widest = self.margins.0.values().filter_map(of_core).max_by_key(|&(time, _)| time);
        widest.filter(|&(time, _)| time > self.record.end.time / 100 * TOLERATED_PERCENT)
    }
}
