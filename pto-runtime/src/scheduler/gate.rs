//! A reusable barrier for tasks on any workers.
//!
//! Moving a cache line between cores costs more than a task's turn. So the members on one worker
//! gather in its local group. The first of them arrives for all, watches the gate, and wakes the rest.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use pto_codegen::Stop;
use smallvec::SmallVec;

use super::id::{TaskId, Waker};
use super::worker::Task;

/// How many turns a task watches the gate before it asks to be woken, which is slower.
const WATCHING_TURNS: u32 = 128;

/// Each member brings a `T`.
pub(crate) struct Gate<T> {
    members: usize,
    /// One for each worker.
    local_groups: OnceLock<Vec<LocalGroup<T>>>,
    arrivals: CachePadded<Mutex<Arrivals<T>>>,
    openings: CachePadded<AtomicU64>,
}

type LocalGroup<T> = CachePadded<Mutex<Vec<(T, TaskId)>>>;

/// Shares no cache line with other data.
#[repr(align(64))]
struct CachePadded<T>(T);

struct Arrivals<T> {
    values: Vec<T>,
    sleepers: Vec<Waker>,
}

impl<T> Gate<T> {
    pub(crate) fn new(members: usize) -> Self {
        Self {
            members,
            local_groups: OnceLock::new(),
            arrivals: CachePadded(Mutex::new(Arrivals {
                values: Vec::new(),
                sleepers: Vec::new(),
            })),
            openings: CachePadded(AtomicU64::new(0)),
        }
    }

    /// Waits for every member. The last to arrive sees the values of all before any goes on.
    pub(crate) fn pass(
        &self,
        task: Task<'_>,
        values: T,
        finally: impl FnOnce(&[T]) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let opening = self.openings.0.load(Acquire);
        let is_open = || self.openings.0.load(Acquire) != opening;
        let local_group = self.local_group(task);
        let mut followers = SmallVec::<[TaskId; 8]>::new();
        let mut arrivals;
        if let Some(CachePadded(local_group)) = local_group {
            let mut gathered = local_group.lock();
            gathered.push((values, task.id()));
            if gathered.len() > 1 {
                drop(gathered);
                return task.block_until(is_open);
            }
            drop(gathered);
            task.yield_after_work()?;
            let mut gathered = local_group.lock();
            followers.extend(gathered[1..].iter().map(|&(_, id)| id));
            arrivals = self.arrivals.0.lock();
            arrivals.values.extend(gathered.drain(..).map(|(values, _)| values));
        } else {
            arrivals = self.arrivals.0.lock();
            arrivals.values.push(values);
        }
        let all =
            (arrivals.values.len() == self.members).then(|| std::mem::take(&mut arrivals.values));
        drop(arrivals);
        match all {
            Some(all) => finally(&all).map(|()| self.open(task, all))?,
            None => {
                self.wait(task, if local_group.is_some() { WATCHING_TURNS } else { 0 }, is_open)?
            }
        }
        task.wake_local(followers);
        Ok(())
    }

    /// How many members wait for the rest.
    pub(crate) fn arrived(&self) -> usize {
        self.arrivals.0.lock().values.len()
    }

    /// `None` where no other core can be involved.
    fn local_group(&self, task: Task<'_>) -> Option<&LocalGroup<T>> {
        let local_groups = || (0..task.workers()).map(|_| CachePadded(Mutex::default())).collect();
        (task.workers() > 1 && self.members > 1)
            .then(|| &self.local_groups.get_or_init(local_groups)[task.worker()])
    }

    fn open(&self, task: Task<'_>, mut spent: Vec<T>) {
        let mut arrivals = self.arrivals.0.lock();
        self.openings.0.fetch_add(1, Release);
        arrivals.sleepers.drain(..).for_each(|sleeper| task.wake(sleeper));
        // The next meeting needs as much room.
        spent.clear();
        arrivals.values = spent;
    }

    fn wait(&self, task: Task<'_>, turns: u32, is_open: impl Fn() -> bool) -> Result<(), Stop> {
        for _ in 0..turns {
            if is_open() {
                return Ok(());
            }
            task.yield_after_work()?;
        }
        // The gate opens under this lock, so no sleeper is missed.
        let mut arrivals = self.arrivals.0.lock();
        if !is_open() {
            arrivals.sleepers.push(task.waker());
        }
        drop(arrivals);
        task.block_until(is_open)
    }
}
