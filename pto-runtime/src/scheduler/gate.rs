//! A reusable barrier for tasks on any workers.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use pto_codegen::Stop;

use super::{Task, Waker};

/// Each member brings a `T`.
pub(crate) struct Gate<T> {
    members: usize,
    waiting: Mutex<Vec<(T, Waker)>>,
    openings: AtomicU64,
}

impl<T> Gate<T> {
    pub(crate) fn new(members: usize) -> Self {
        Self { members, waiting: Mutex::default(), openings: AtomicU64::new(0) }
    }

    /// Waits for every member. The last to arrive sees what all brought before any goes on.
    pub(crate) fn pass(
        &self,
        task: Task<'_>,
        brought: T,
        finally: impl FnOnce(&[(T, Waker)]) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mut waiting = self.waiting.lock();
        waiting.push((brought, task.waker()));
        if waiting.len() < self.members {
            let opening = self.openings.load(Acquire);
            drop(waiting);
            return task.block_until(|| self.openings.load(Acquire) != opening);
        }
        let mut all = std::mem::replace(&mut *waiting, Vec::with_capacity(self.members));
        drop(waiting);
        finally(&all)?;
        self.openings.fetch_add(1, Release);
        all.pop();
        all.into_iter().for_each(|(_, waker)| task.wake(waker));
        Ok(())
    }
}
