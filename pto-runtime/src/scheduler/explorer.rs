//! Picks the next task in check mode, by a seed.
//!
//! This is PCT, probabilistic concurrency testing: each task has a random priority, the highest runs,
//! and at a few random points the running task drops below all others. That finds an order that needs
//! a few particular switches far more often than a random choice at every step does.
//!
//! Seed 0, the default, makes no such choices: tasks rank in the order in which the program starts them.

use std::collections::{BinaryHeap, VecDeque};

use super::id::TaskId;

/// New tasks rank above this, and those that have been dropped below it.
const FLOOR: u64 = 1 << 48;
/// The number of points in a program is not known, so each seed takes its own odds from this range:
/// one drop in 2 to the power of it.
const DROP_ODDS: std::ops::RangeInclusive<u32> = 1..=10;
/// A task that keeps running goes behind the late ones after this many long stretches.
const STRETCHES_PER_TURN: u32 = 64;

pub(super) struct Explorer {
    pub(super) random: fastrand::Rng,
    /// Whether a wait ends only when nothing else can run. It then sees the most updates, and so the
    /// checker sees the most ways in which it could have been satisfied.
    pub(super) waits_linger: bool,
    pub(super) is_orderly: bool,
    drop_odds: u32,
    /// Half the seeds also drop early points more often, for the sake of short programs. This counts them.
    points: Option<u32>,
    started: u64,
    priorities: Vec<u64>,
    lowest: u64,
    stretches: u32,
    ready: BinaryHeap<(u64, usize)>,
    /// These run, in turn, only when no other can.
    pub(super) late: VecDeque<TaskId>,
}

impl Explorer {
    pub(super) fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self {
            waits_linger: seed.is_multiple_of(2),
            is_orderly: seed == 0,
            drop_odds: random.u32(DROP_ODDS),
            points: random.bool().then_some(0),
            started: 0,
            random,
            priorities: Vec::new(),
            lowest: FLOOR,
            stretches: 0,
            ready: BinaryHeap::new(),
            late: VecDeque::new(),
        }
    }

    pub(super) fn rank_afresh(&mut self, TaskId(id): TaskId) {
        self.priorities.resize(self.priorities.len().max(id + 1), 0);
        self.started += 1;
        self.priorities[id] =
            if self.is_orderly { u64::MAX - self.started } else { self.random.u64(FLOOR..) };
    }

    pub(super) fn perhaps_drop(&mut self, id: TaskId) {
        self.points = self.points.map(|points| points.saturating_add(1));
        let odds = self.points.map_or(u32::MAX, |points| 2 + points / 4).min(1 << self.drop_odds);
        if !self.is_orderly && self.random.u32(..odds) == 0 {
            self.rank_last(id);
        }
    }

    pub(super) fn rank_last(&mut self, TaskId(id): TaskId) {
        self.lowest -= 1;
        self.priorities[id] = self.lowest;
    }

    /// Counts a long stretch of work, and says whether the late tasks are due.
    pub(super) fn has_run_long(&mut self) -> bool {
        self.stretches = (self.stretches + 1) % STRETCHES_PER_TURN;
        self.stretches == 0
    }

    pub(super) fn next(&mut self, woken: &mut VecDeque<TaskId>) -> Option<TaskId> {
        self.ready.extend(woken.drain(..).map(|TaskId(id)| (self.priorities[id], id)));
        self.ready.pop().map(|(_, id)| TaskId(id)).or_else(|| self.late.pop_front())
    }
}
