//! Which constants a piece of work owes its time to, and so how much of a prediction is guessed.

use std::collections::BTreeMap;

use super::prediction::Assumption;
use super::record::{Record, Time};
use crate::profile::{Constant, Profile, Provenance};

/// A time, and the constant that accounts for it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Paced {
    pub(super) time: Time,
    pub(super) by: Constant,
}

impl Paced {
    /// This work begins at `start`, and what it shares with others lets it end at `limit`. Returns
    /// its end, by the constant that accounts for most of its time.
    pub(super) fn within(self, start: Time, limit: Self) -> Self {
        let is_held_up: bool = limit.time > start + 2 * self.time;
        let by: Constant = if is_held_up { limit.by } else { self.by };
        Self { time: limit.time.max(start + self.time), by }
    }
}

/// Latencies that follow one another.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Latencies([Option<Constant>; 4]);

impl Latencies {
    pub(super) fn and(mut self, latency: impl Into<Option<Constant>>) -> Self {
        let free = self.0.iter_mut().find(|place| place.is_none());
        *free.expect("the most are an engine's start, two flights and the memory") = latency.into();
        self
    }

    pub(super) fn each(self) -> impl Iterator<Item = Constant> {
        self.0.into_iter().flatten()
    }
}

/// What the time of a span comes from.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Basis {
    /// It only shows other spans, or a wait for them.
    #[default]
    Others,
    /// Work at the pace of a constant, whose result lags behind the span.
    Work(Constant, Latencies),
    /// The same, where the span lasts until the result has arrived.
    Transfer(Constant, Latencies),
    /// Only these latencies, perhaps several times over.
    Flight(Latencies),
}

impl Basis {
    pub(super) fn of(constant: Constant) -> Self {
        Self::Work(constant, Latencies::default())
    }
}

/// The picoseconds of the critical path that each constant accounts for.
fn path_by_constant(record: &Record, profile: &Profile) -> BTreeMap<Constant, f64> {
    let mut times: BTreeMap<Constant, f64> = BTreeMap::new();
    for (span, time) in record.critical_path() {
        let length: Time = span.end - span.start;
        let (pace, busy, latencies): (Constant, Time, Latencies) = match record.activity(span).basis
        {
            Basis::Others => continue,
            Basis::Work(pace, latencies) => (pace, length, latencies),
            Basis::Transfer(pace, latencies) => {
                (pace, length.saturating_sub(profile.latency(latencies)), latencies)
            }
            Basis::Flight(latencies) => (Constant::ScalarCycles, 0, latencies),
        };
        let (work, latency): (Time, Time) = (busy.min(time), profile.latency(latencies));
        let lag: Time = (time - work).min(latency.max(length - busy));
        *times.entry(pace).or_default() += work as f64;
        for part in latencies.each() {
            let share: f64 = profile.lag(part) as f64 / latency.max(1) as f64;
            *times.entry(part).or_default() += share * lag as f64;
        }
        // Short stretches of scalar code have no span of their own.
        *times.entry(Constant::ScalarCycles).or_default() += (time - work - lag) as f64;
    }
    times
}

/// The assumed constants on the critical path, with the longest first.
pub(super) fn assumptions(record: &Record, profile: &Profile) -> Vec<Assumption> {
    let is_assumed = |constant: &Constant| profile.provenance(*constant) == Provenance::Assumed;
    let mut times: BTreeMap<Constant, f64> = BTreeMap::new();
    for (constant, time) in path_by_constant(record, profile) {
        // A known count of cycles is still a guess if the clock is.
        let clock: Option<Constant> = constant.counts_cycles().then_some(Constant::Clock);
        if let Some(guess) = [constant].into_iter().chain(clock).find(is_assumed) {
            *times.entry(guess).or_default() += time;
        }
    }
    let mut all: Vec<Assumption> = times
        .into_iter()
        .filter(|&(_, time)| time > 0.0)
        .map(|(constant, time)| Assumption { key: constant.key(), microseconds: time / 1e6 })
        .collect();
    all.sort_by(|a, b| b.microseconds.total_cmp(&a.microseconds));
    all
}
