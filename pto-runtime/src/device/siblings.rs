//! The barrier of a block whose warps are tasks.

use std::cell::{Cell, RefCell};

use pto_codegen::Stop;

use super::trace::SharedTrace;
use crate::scheduler::{Task, TaskId};

/// What the warps of a block must agree on at a barrier.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Barrier {
    pub(super) site: u32,
    /// A hash of the call's arguments.
    pub(super) arguments: u64,
}

/// The warps of a block, each a task on the same worker.
#[derive(Default)]
pub(super) struct Siblings {
    pub(super) count: u32,
    waiting: RefCell<Vec<TaskId>>,
    /// The traces of the warps at the open barrier whose loops are waiting.
    pub(super) idlers: RefCell<Vec<SharedTrace>>,
    /// The open barrier, and the first thread of the warp that reached it first.
    pub(super) open: Cell<Option<(Barrier, u32)>>,
    /// The first thread of some warp that has ended.
    pub(super) ended: Cell<Option<u32>>,
    openings: Cell<u32>,
    pub(super) followers_ended: Cell<u32>,
}

impl Siblings {
    pub(super) fn new(warps: u32) -> Self {
        let waiting = RefCell::new(Vec::with_capacity(warps as usize));
        Self { count: warps, waiting, ..Self::default() }
    }

    /// The warps that wait at the open barrier.
    pub(super) fn arrived(&self) -> usize {
        self.waiting.borrow().len()
    }

    /// Whether every other warp is waiting.
    #[inline]
    pub(super) fn is_last(&self) -> bool {
        self.waiting.borrow().len() as u32 + 1 == self.count
    }

    #[inline]
    pub(super) fn wait(&self, task: Task<'_>) -> Result<(), Stop> {
        self.waiting.borrow_mut().push(task.id());
        let opening = self.openings.get();
        task.block_until(|| self.openings.get() != opening)
    }

    #[inline]
    pub(super) fn release(&self, task: Task<'_>) {
        self.open.set(None);
        self.openings.set(self.openings.get().wrapping_add(1));
        task.wake_local(self.waiting.borrow_mut().drain(..));
    }
}
