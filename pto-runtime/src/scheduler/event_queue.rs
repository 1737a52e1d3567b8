//! What is due when, in virtual time. Time moves on only when no task is ready.

use std::collections::{BTreeMap, BTreeSet};

use super::id::TaskId;

pub(super) enum Due {
    Task(TaskId),
    Alarm(Box<dyn FnMut() -> Alarm>),
}

/// What an alarm's callback has found.
pub(crate) enum Alarm {
    /// These tasks are to wake.
    Over(Vec<TaskId>),
    /// It is to be called again at this time.
    Postponed(u64),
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

    /// What is due first, and the number of its entry.
    pub(super) fn pop(&mut self) -> Option<(Due, u64)> {
        self.entries.pop_first().map(|((_, number), due)| (due, number))
    }

    /// An entry keeps its number, so an alarm still comes before the tasks that have since begun to wait for it.
    pub(super) fn postpone(&mut self, time: u64, due: Due, number: u64) {
        self.entries.insert((time, number), due);
    }
}
