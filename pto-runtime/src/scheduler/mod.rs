//! Runs tasks on worker threads, and notices when none can ever go on.
//!
//! A task is a coroutine, and stays on the worker that started it. It pauses in one of three ways:
//! it *yields*, it *blocks* until another task wakes it, or it *idles* because a polling loop found
//! nothing new. Generated code does not announce its stores, so an idle task is simply run again
//! from time to time. The world has hung when every worker has run all its idle tasks in vain
//! since the last time that any task did anything else.

mod agenda;
mod explorer;
mod gate;
mod overflow;
mod stack;
mod task;
mod worker;

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use pto_codegen::Stop;
use pto_ir::{Code, Diagnostic};

pub(crate) use self::gate::Gate;
pub(crate) use self::overflow::HostStack;
pub(crate) use self::task::{Task, TaskId, Waker};
use self::worker::Worker;

/// How long a worker with idle tasks sleeps while other workers are busy.
const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// A task that has not started.
pub(crate) struct Job<'a> {
    stack_bytes: usize,
    body: Box<dyn FnOnce(Task<'_>) + Send + 'a>,
}

impl<'a> Job<'a> {
    pub(crate) fn new(stack_bytes: usize, body: impl FnOnce(Task<'_>) + Send + 'a) -> Self {
        Self { stack_bytes, body: Box::new(body) }
    }
}

enum Mail {
    Start(Job<'static>),
    Wake(TaskId),
    WakeAll,
}

/// Aligned so that two workers' mailboxes share no cache line.
#[derive(Default)]
#[repr(align(128))]
struct Mailbox {
    has_mail: AtomicBool,
    is_asleep: AtomicBool,
    mail: Mutex<Vec<Mail>>,
    bell: Condvar,
}

/// What a worker with nothing to run has left.
#[derive(Clone, Copy)]
struct Rest {
    has_tasks: bool,
    /// If it has idle tasks: the epoch before it last ran them.
    polled_at: Option<u64>,
}

struct Sleepers {
    resting: Vec<Option<Rest>>,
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

/// Other processes, which may yet give idle tasks something to do. Only they can say that all have hung.
pub(crate) trait Outside: Send + Sync {
    /// Called often. `idle_time` is how long no task has got further, and the call may nap unless it is zero.
    fn listen(&self, scheduler: &Scheduler, idle_time: Duration);
}

pub(crate) struct Scheduler {
    order: Order,
    /// It needs a single worker.
    outside: Option<Arc<dyn Outside>>,
    mailboxes: Vec<Mailbox>,
    sleepers: Mutex<Sleepers>,
    /// A worker that made progress advances this before it sleeps.
    epoch: AtomicU64,
    /// The waits that give up if nothing else can go on, by their deadlines and then their tasks.
    /// A standstill ends the first.
    timeouts: Mutex<BTreeSet<(Duration, Waker)>>,
    start: Instant,
    is_stopping: AtomicBool,
    failure: OnceLock<Failure>,
}

impl Scheduler {
    pub(crate) fn new(workers: usize, order: Order, outside: Option<Arc<dyn Outside>>) -> Self {
        Self {
            order,
            outside,
            mailboxes: (0..workers).map(|_| Mailbox::default()).collect(),
            sleepers: Mutex::new(Sleepers { resting: vec![None; workers], is_over: false }),
            epoch: AtomicU64::new(0),
            timeouts: Mutex::default(),
            start: Instant::now(),
            is_stopping: AtomicBool::new(false),
            failure: OnceLock::new(),
        }
    }

    /// Runs each job on the worker given with it, until they and all that they start have ended.
    /// The calling thread is worker 0.
    pub(crate) fn run<'a>(&self, jobs: impl Iterator<Item = (usize, Job<'a>)>) {
        let mut shares: Vec<_> = self.mailboxes.iter().map(|_| Vec::new()).collect();
        jobs.for_each(|(worker, job)| shares[worker].push(job));
        let own_share = std::mem::take(&mut shares[0]);
        std::thread::scope(|scope| {
            for (index, share) in shares.into_iter().enumerate().skip(1) {
                let thread = std::thread::Builder::new().name(format!("pto-worker-{index}"));
                if let Err(error) =
                    thread.spawn_scoped(scope, move || Worker::run(self, index, share))
                {
                    self.fail(Diagnostic::new(
                        Code::OutOfMemory,
                        format!("cannot start a worker thread: {error}"),
                    ));
                    self.sleepers.lock().resting[index] =
                        Some(Rest { has_tasks: false, polled_at: None });
                }
            }
            Worker::run(self, 0, own_share);
        });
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
            (0..self.mailboxes.len()).for_each(|worker| self.send(worker, Mail::WakeAll));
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

    fn send(&self, worker: usize, mail: Mail) {
        let mailbox = &self.mailboxes[worker];
        mailbox.mail.lock().push(mail);
        // `sleep` touches the two flags in the opposite order, so one side sees the other's.
        mailbox.has_mail.store(true, SeqCst);
        if mailbox.is_asleep.load(SeqCst) {
            self.sleepers.lock().resting[worker] = None;
            mailbox.bell.notify_one();
        }
    }

    /// Waits for mail, or until idle tasks are due again. Returns whether the run goes on.
    fn sleep(&self, worker: usize, rest: Rest) -> bool {
        let (mailbox, mut sleepers) = (&self.mailboxes[worker], self.sleepers.lock());
        mailbox.is_asleep.store(true, SeqCst);
        let mut has_hung = false;
        if !mailbox.has_mail.load(SeqCst) && !sleepers.is_over {
            sleepers.resting[worker] = Some(rest);
            let epoch = self.epoch.load(SeqCst);
            let is_spent = |rest: &Option<Rest>| {
                rest.is_some_and(|rest| rest.polled_at.is_none_or(|at| at == epoch))
            };
            if sleepers.resting.iter().all(is_spent) {
                has_hung = sleepers.resting.iter().flatten().any(|rest| rest.has_tasks);
                sleepers.is_over = !has_hung;
                if has_hung && self.timeouts.lock().pop_first().is_some() {
                    self.epoch.fetch_add(1, SeqCst);
                    has_hung = false;
                }
                self.mailboxes.iter().for_each(|mailbox| _ = mailbox.bell.notify_one());
            } else if rest.polled_at.is_some() {
                mailbox.bell.wait_for(&mut sleepers, POLL_INTERVAL);
            } else {
                mailbox.bell.wait(&mut sleepers);
            }
            sleepers.resting[worker] = None;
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
