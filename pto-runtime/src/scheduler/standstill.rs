//! How long no task has got further, for a task that cannot idle to find that out.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::worker::Task;

/// The workers are looked at no more often than this.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(50);
/// A longer gap counts only so much: some task has kept the worker, or the process was stopped.
const LONGEST_GAP: Duration = Duration::from_millis(500);

pub(crate) struct Standstill {
    sampled_at: Instant,
    /// For each worker, at that time: its turns, and its active turns.
    counts: Vec<[u64; 2]>,
    length: Duration,
}

impl Standstill {
    pub(crate) fn new() -> Self {
        Self { sampled_at: Instant::now(), counts: Vec::new(), length: Duration::ZERO }
    }

    /// The time for which every task has been blocked, idle or [polling](super::Pace).
    pub(crate) fn measure(&mut self, task: Task<'_>) -> Duration {
        let gap = self.sampled_at.elapsed();
        if gap < SAMPLE_INTERVAL {
            return self.length;
        }
        let mailboxes = task.worker.scheduler.mailboxes.iter();
        let counts = Vec::from_iter(mailboxes.map(|mailbox| {
            [&mailbox.turns, &mailbox.active_turns].map(|count| count.load(Relaxed))
        }));
        let pairs = || counts.iter().zip(&self.counts);
        // What a task does in a long turn is known only when that ends.
        let is_in_long_turn = pairs().any(|(now, before)| now[0] == before[0] && now[0] % 2 == 1);
        if self.counts.is_empty() || pairs().any(|(now, before)| now[1] != before[1]) {
            self.length = Duration::ZERO;
        } else if !is_in_long_turn {
            self.length += gap.min(LONGEST_GAP);
        }
        (self.sampled_at, self.counts) = (Instant::now(), counts);
        self.length
    }
}
