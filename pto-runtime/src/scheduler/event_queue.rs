//! What is due when, in virtual time. Time moves on only when no task is ready.

use std::collections::{BTreeMap, BTreeSet};

use super::id::TaskId;

pub(super) enum Due {
    Task(TaskId),
    /// Returns the tasks to wake.
    Alarm(Box<dyn FnOnce() -> Vec<TaskId>>),
}

#[derive(Default)]
pub(super) struct EventQueue {
    /// By time, and then in the order of their entry.
    entries: BTreeMap<(u64, u64), Due>,
    entered: u64,
    /// Idle tasks. A write that they watch wakes them, and otherwise only an empty event queue does.
    pub(super) parked: BTreeSet<TaskId>,
}

impl EventQueue {
    pub(super) fn push(&mut self, time: u64, due: Due) {
        self.entered += 1;
        self.entries.insert((time, self.entered), due);
    }

    pub(super) fn first_time(&self) -> Option<u64> {
        self.entries.first_key_value().map(|(&(time, _), _)| time)
    }

    pub(super) fn pop(&mut self) -> Option<Due> {
        self.entries.pop_first().map(|(_, due)| due)
    }
}
