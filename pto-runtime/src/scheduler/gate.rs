//! A reusable barrier for tasks on any workers.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use pto_codegen::Stop;

use super::{Task, Waker};

pub(crate) struct Gate {
    members: usize,
    waiting: Mutex<Vec<Waker>>,
    openings: AtomicU64,
}

impl Gate {
    pub(crate) fn new(members: usize) -> Self {
        Self { members, waiting: Mutex::default(), openings: AtomicU64::new(0) }
    }

    /// Waits for every member. The last to arrive runs `finally` before any goes on.
    pub(crate) fn pass(
        &self,
        task: Task<'_>,
        finally: impl FnOnce() -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mut waiting = self.waiting.lock();
        if waiting.len() + 1 < self.members {
            let opening = self.openings.load(Acquire);
            waiting.push(task.waker());
            drop(waiting);
            return task.block_until(|| self.openings.load(Acquire) != opening);
        }
        let capacity = waiting.len();
        let others = std::mem::replace(&mut *waiting, Vec::with_capacity(capacity));
        drop(waiting);
        finally()?;
        self.openings.fetch_add(1, Release);
        others.into_iter().for_each(|waker| task.wake(waker));
        Ok(())
    }
}
