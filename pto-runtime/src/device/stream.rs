//! A queue of launches that run one after another.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use pto_codegen::Stop;

use super::Launch;
use crate::scheduler::{Task, Waker};

#[derive(Default)]
pub(crate) struct StreamState(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    /// The first is running.
    launches: VecDeque<Arc<Launch>>,
    /// The host, while it waits for the queue to empty.
    waiter: Option<Waker>,
}

impl StreamState {
    pub(crate) fn submit(&self, task: Task<'_>, launch: Arc<Launch>) {
        let mut queue = self.0.lock();
        queue.launches.push_back(launch.clone());
        if queue.launches.len() == 1 {
            drop(queue);
            launch.start(task);
        }
    }

    /// The running launch has ended.
    pub(super) fn advance(&self, task: Task<'_>) {
        let mut queue = self.0.lock();
        queue.launches.pop_front();
        if let Some(next) = queue.launches.front().cloned() {
            drop(queue);
            next.start(task);
        } else if let Some(waiter) = queue.waiter.take() {
            task.wake(waiter);
        }
    }

    pub(crate) fn drain(&self, task: Task<'_>) -> Result<(), Stop> {
        // The host may be polling a buffer, for a task that needs this worker.
        task.yield_after_work()?;
        task.block_until(|| {
            let mut queue = self.0.lock();
            queue.waiter = (!queue.launches.is_empty()).then(|| task.waker());
            queue.waiter.is_none()
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.lock().launches.is_empty()
    }

    /// The name of the kernel that is running.
    pub(crate) fn running(&self) -> Option<String> {
        self.0.lock().launches.front().map(|launch| launch.kernel.module.kernel().name.clone())
    }

    pub(super) fn clear(&self) {
        self.0.lock().launches.clear();
    }
}
