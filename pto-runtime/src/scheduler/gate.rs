//! A reusable barrier for tasks on any workers.
//!
//! Moving a cache line between cores costs more than a task's turn. So the members on one worker
//! gather in its lobby. The first of them signs in for all, watches the gate, and wakes the rest.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use pto_codegen::Stop;
use smallvec::SmallVec;

use super::{Task, TaskId, Waker};

/// How many turns a task watches the gate before it asks to be woken, which is slower.
const WATCHING_TURNS: u32 = 128;

/// Each member brings a `T`.
pub(crate) struct Gate<T> {
    members: usize,
    /// One for each worker.
    lobbies: OnceLock<Vec<Lobby<T>>>,
    register: OwnLine<Mutex<Register<T>>>,
    openings: OwnLine<AtomicU64>,
}

type Lobby<T> = OwnLine<Mutex<Vec<(T, TaskId)>>>;

/// Shares no cache line with other data.
#[repr(align(64))]
struct OwnLine<T>(T);

struct Register<T> {
    brought: Vec<T>,
    sleepers: Vec<Waker>,
}

impl<T> Gate<T> {
    pub(crate) fn new(members: usize) -> Self {
        Self {
            members,
            lobbies: OnceLock::new(),
            register: OwnLine(Mutex::new(Register { brought: Vec::new(), sleepers: Vec::new() })),
            openings: OwnLine(AtomicU64::new(0)),
        }
    }

    /// Waits for every member. The last to sign in sees what all brought before any goes on.
    pub(crate) fn pass(
        &self,
        task: Task<'_>,
        brought: T,
        finally: impl FnOnce(&[T]) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let opening = self.openings.0.load(Acquire);
        let is_open = || self.openings.0.load(Acquire) != opening;
        let lobby = self.lobby(task);
        let mut followers = SmallVec::<[TaskId; 8]>::new();
        let mut register;
        if let Some(OwnLine(lobby)) = lobby {
            let mut gathered = lobby.lock();
            gathered.push((brought, task.id()));
            if gathered.len() > 1 {
                drop(gathered);
                return task.block_until(is_open);
            }
            drop(gathered);
            task.yield_after_work()?;
            let mut gathered = lobby.lock();
            followers.extend(gathered[1..].iter().map(|&(_, id)| id));
            register = self.register.0.lock();
            register.brought.extend(gathered.drain(..).map(|(brought, _)| brought));
        } else {
            register = self.register.0.lock();
            register.brought.push(brought);
        }
        let all =
            (register.brought.len() == self.members).then(|| std::mem::take(&mut register.brought));
        drop(register);
        match all {
            Some(all) => finally(&all).map(|()| self.open(task, all))?,
            None => self.wait(task, if lobby.is_some() { WATCHING_TURNS } else { 0 }, is_open)?,
        }
        task.wake_local(followers);
        Ok(())
    }

    /// `None` where no other core can be involved.
    fn lobby(&self, task: Task<'_>) -> Option<&Lobby<T>> {
        let lobbies = || (0..task.workers()).map(|_| OwnLine(Mutex::default())).collect();
        (task.workers() > 1 && self.members > 1)
            .then(|| &self.lobbies.get_or_init(lobbies)[task.worker()])
    }

    fn open(&self, task: Task<'_>, mut spent: Vec<T>) {
        let mut register = self.register.0.lock();
        self.openings.0.fetch_add(1, Release);
        register.sleepers.drain(..).for_each(|sleeper| task.wake(sleeper));
        // The next meeting needs as much room.
        spent.clear();
        register.brought = spent;
    }

    fn wait(&self, task: Task<'_>, turns: u32, is_open: impl Fn() -> bool) -> Result<(), Stop> {
        for _ in 0..turns {
            if is_open() {
                return Ok(());
            }
            task.yield_after_work()?;
        }
        // The gate opens under this lock, so no sleeper is missed.
        let mut register = self.register.0.lock();
        if !is_open() {
            register.sleepers.push(task.waker());
        }
        drop(register);
        task.block_until(is_open)
    }
}
