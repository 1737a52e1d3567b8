//! What a check that passed has looked at.

use std::fmt;

use crate::Model;

/// What [`Mode::Check`](crate::Mode::Check) has covered. The counts are sums over the schedules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Coverage {
    /// The memory model.
    pub model: Model,
    /// The seed of the first schedule. The others follow it.
    pub first_seed: u64,
    /// The schedules that passed.
    pub schedules: u64,
    /// Launches, on all PEs.
    pub launches: u64,
    /// Plain accesses. A transfer, a tile instruction, and a warp's contiguous access count once.
    pub accesses: u64,
    /// Barriers, fences, signals, waits and atomics.
    pub synchronisations: u64,
}

impl Coverage {
    /// Adds the counts of one more schedule that has passed.
    pub(crate) fn with(mut self, schedule: Self) -> Self {
        self.schedules += 1;
        self.launches += schedule.launches;
        self.accesses += schedule.accesses;
        self.synchronisations += schedule.synchronisations;
        self
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { model, first_seed, schedules, launches, accesses, synchronisations } = *self;
        let last_seed = first_seed.wrapping_add(schedules).wrapping_sub(1);
        match schedules {
            1 => write!(f, "no fault in 1 schedule (seed {first_seed})"),
            _ => write!(f, "no fault in {schedules} schedules (seeds {first_seed} to {last_seed})"),
        }?;
        write!(
            f,
            " under the `{model}` model; launches: {launches}, accesses: {accesses}, synchronisations: {synchronisations}"
        )
    }
}
