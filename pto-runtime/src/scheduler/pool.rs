//! What the workers share: their mailboxes, who is asleep, and why the world has stopped.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use pto_codegen::Stop;
use pto_ir::Diagnostic;

use super::id::{TaskId, Waker};

/// How long a worker with idle tasks sleeps while other workers are busy.
const POLL_INTERVAL: Duration = Duration::from_micros(200);

pub(super) enum Message<J> {
    Start(J),
    Wake(TaskId),
    WakeAll,
}

/// Aligned so that two workers' mailboxes share no cache line.
#[repr(align(128))]
pub(super) struct Mailbox<J> {
    pub(super) has_messages: AtomicBool,
    is_asleep: AtomicBool,
    /// Counts the starts and the ends of the worker's turns, so it is odd during one.
    pub(super) turns: AtomicU64,
    /// The turns in which a task did more than poll.
    pub(super) active_turns: AtomicU64,
    pub(super) messages: Mutex<Vec<Message<J>>>,
    wakeup: Condvar,
}

/// What a worker with nothing to run has left.
#[derive(Clone, Copy)]
pub(super) struct Backlog {
    pub(super) has_tasks: bool,
    /// If it has idle tasks: the epoch before it last ran them.
    pub(super) polled_at: Option<u64>,
}

struct Sleepers {
    backlogs: Vec<Option<Backlog>>,
    is_over: bool,
}

/// Why a world stopped early.
pub(crate) enum Failure {
    Error(Diagnostic),
    Hang,
}

/// What decides which task runs next. All but the first need a single worker.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Free,
    Seeded(u64),
    VirtualTime,
}

/// `J` is a task that has not started.
pub(crate) struct Pool<J> {
    pub(super) order: Order,
    pub(super) mailboxes: Vec<Mailbox<J>>,
    sleepers: Mutex<Sleepers>,
    /// A worker that made progress advances this before it sleeps.
    pub(super) epoch: AtomicU64,
    /// The waits that give up if nothing else can go on, by their deadlines and then their tasks.
    /// A standstill ends the first.
    pub(super) timeouts: Mutex<BTreeSet<(Duration, Waker)>>,
    pub(super) start: Instant,
    is_stopping: AtomicBool,
    failure: OnceLock<Failure>,
}

impl<J> Pool<J> {
    pub(crate) fn new(workers: usize, order: Order) -> Self {
        let mailbox = |_| Mailbox {
            has_messages: false.into(),
            is_asleep: false.into(),
            turns: 0.into(),
            active_turns: 0.into(),
            messages: Mutex::default(),
            wakeup: Condvar::new(),
        };
        Self {
            order,
            mailboxes: (0..workers).map(mailbox).collect(),
            sleepers: Mutex::new(Sleepers { backlogs: vec![None; workers], is_over: false }),
            epoch: AtomicU64::new(0),
            timeouts: Mutex::default(),
            start: Instant::now(),
            is_stopping: AtomicBool::new(false),
            failure: OnceLock::new(),
        }
    }

    /// Whether tasks run in whatever order is fastest, which no other run repeats.
    pub(crate) fn is_free(&self) -> bool {
        self.order == Order::Free
    }

    /// Stops every task. Only the first failure is kept.
    pub(crate) fn fail(&self, error: Diagnostic) -> Stop {
        self.stop(Failure::Error(error))
    }

    pub(crate) fn hang(&self) {
        self.stop(Failure::Hang);
    }

    fn stop(&self, failure: Failure) -> Stop {
        if self.failure.set(failure).is_ok() {
            self.is_stopping.store(true, SeqCst);
            (0..self.mailboxes.len()).for_each(|worker| self.send(worker, Message::WakeAll));
        }
        Stop
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        self.failure.get()
    }

    #[inline]
    pub(crate) fn ensure_running(&self) -> Result<(), Stop> {
        if self.is_stopping.load(Relaxed) { Err(Stop) } else { Ok(()) }
    }

    pub(super) fn send(&self, worker: usize, message: Message<J>) {
        let mailbox = &self.mailboxes[worker];
        mailbox.messages.lock().push(message);
        // `sleep` touches the two flags in the opposite order, so one side sees the other's.
        mailbox.has_messages.store(true, SeqCst);
        if mailbox.is_asleep.load(SeqCst) {
            self.sleepers.lock().backlogs[worker] = None;
            mailbox.wakeup.notify_one();
        }
    }

    /// A worker's thread could not be started, so the others must not wait for it.
    pub(super) fn lose(&self, worker: usize, error: Diagnostic) {
        self.fail(error);
        self.sleepers.lock().backlogs[worker] = Some(Backlog { has_tasks: false, polled_at: None });
    }

    /// A task of the worker goes on though no other task has done anything.
    pub(super) fn resume(&self, worker: usize) {
        self.sleepers.lock().backlogs[worker] = None;
    }

    /// Waits for a message, or until idle tasks are due again. Returns whether the run goes on.
    pub(super) fn sleep(&self, worker: usize, backlog: Backlog) -> bool {
        let (mailbox, mut sleepers) = (&self.mailboxes[worker], self.sleepers.lock());
        mailbox.is_asleep.store(true, SeqCst);
        let mut has_hung = false;
        if !mailbox.has_messages.load(SeqCst) && !sleepers.is_over {
            sleepers.backlogs[worker] = Some(backlog);
            let epoch = self.epoch.load(SeqCst);
            let is_spent = |backlog: &Option<Backlog>| {
                backlog.is_some_and(|backlog| backlog.polled_at.is_none_or(|at| at == epoch))
            };
            if sleepers.backlogs.iter().all(is_spent) {
                has_hung = sleepers.backlogs.iter().flatten().any(|backlog| backlog.has_tasks);
                sleepers.is_over = !has_hung;
                if has_hung && self.timeouts.lock().pop_first().is_some() {
                    self.epoch.fetch_add(1, SeqCst);
                    has_hung = false;
                }
                self.mailboxes.iter().for_each(|mailbox| _ = mailbox.wakeup.notify_one());
            } else if backlog.polled_at.is_some() {
                mailbox.wakeup.wait_for(&mut sleepers, POLL_INTERVAL);
            } else {
                mailbox.wakeup.wait(&mut sleepers);
            }
            // Idle tasks that have run in vain will do so again until the epoch moves. If that had to
            // be shown anew each time, workers with long rounds would never be spent together.
            if backlog.polled_at.is_none() || mailbox.has_messages.load(SeqCst) {
                sleepers.backlogs[worker] = None;
            }
        } else {
            sleepers.backlogs[worker] = None;
        }
        mailbox.is_asleep.store(false, SeqCst);
        let goes_on = !sleepers.is_over;
        drop(sleepers);
        if has_hung {
            self.hang();
        }
        goes_on
    }
}
