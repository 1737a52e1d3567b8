//! The names of tasks.

/// A task among those of one worker.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TaskId(pub(super) usize);

impl TaskId {
    pub(crate) const FIRST: Self = Self(0);

    /// Small, and used again when the task has ended.
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

/// Names a task to tasks on any worker.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Waker {
    pub(super) worker: usize,
    pub(super) id: TaskId,
}
