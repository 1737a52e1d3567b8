//! One thread's tasks.

#![expect(unsafe_code, reason = "coroutines borrow from the scope that runs them")]

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use corosensei::{Coroutine, CoroutineResult, Yielder};
use pto_codegen::Stop;
use pto_ir::{Code, Diagnostic};

use super::event_queue::{Alarm, Due, EventQueue};
use super::explorer::Explorer;
use super::id::TaskId;
use super::overflow::OverflowReporter;
use super::pool::{Backlog, Message, Order, Pool};
use super::stack::{Stack, StackPool};

/// Waking a thread takes tens of microseconds, so a worker stays awake this long without work.
const SPIN_TIME: Duration = Duration::from_micros(100);
/// After this many empty rounds it offers its core to other threads between rounds.
const BUSY_ROUNDS: u32 = 256;
/// Or once they have taken this long, since a round of many idle tasks is slow.
const BUSY_TIME: Duration = Duration::from_millis(2);
/// The least number of turns between two runs of the idle tasks, while others are ready.
const TURNS_PER_POLL: usize = 64;

/// With other processes about, so long without progress counts as a standstill.
const STANDSTILL: Duration = Duration::from_millis(200);
/// Long enough for a nap, and shorter than any time-out.
const TIMEOUT_IDLE_TIME: Duration = Duration::from_millis(1);

pub(crate) type Scheduler = Pool<Job<'static>>;

/// What a task's turns amount to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Pace {
    #[default]
    Working,
    /// It is in a loop that is known to be waiting, so no pause or end of it is progress.
    Waiting,
    /// It keeps asking the same. It may stop by itself, so only a [`Standstill`](super::Standstill) ignores it.
    Polling,
}

/// A task that has not started.
pub(crate) struct Job<'a> {
    pub(super) stack_bytes: usize,
    pub(super) pace: Pace,
    pub(super) body: Box<dyn FnOnce(Task<'_>) + Send + 'a>,
}

impl<'a> Job<'a> {
    pub(crate) fn new(stack_bytes: usize, body: impl FnOnce(Task<'_>) + Send + 'a) -> Self {
        Self { stack_bytes, pace: Pace::Working, body: Box::new(body) }
    }

    pub(crate) fn at_pace(self, pace: Pace) -> Self {
        Self { pace, ..self }
    }
}

/// Other processes, which may yet give idle tasks something to do. Only they can say that all have hung.
pub(crate) trait Outside: Send + Sync {
    /// Called often. `idle_time` is how long no task has got further, and the call may nap unless it is zero.
    fn listen(&self, scheduler: &Scheduler, idle_time: Duration);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    Yield,
    /// Like `Yield`, from a task that is known not to be polling.
    Worked,
    /// Like `Yield`, until no other task can run.
    Late,
    Block,
    /// Until its entry in the event queue is due.
    Sleep,
    Idle {
        again: bool,
    },
}

/// The running task's handle to itself. A pause fails once the world is stopping.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub(super) yielder: &'a Yielder<(), Pause>,
    pub(super) worker: &'a Worker<'a>,
    pub(super) id: TaskId,
}

type Body = Coroutine<(), Pause, (), Stack>;

#[derive(Default)]
struct Slot {
    /// `None` while the task runs, and after it has ended.
    body: Option<Box<Body>>,
    is_blocked: bool,
    pace: Pace,
}

#[derive(Default)]
struct Tasks {
    explorer: Option<Box<Explorer>>,
    event_queue: EventQueue,
    slots: Vec<Slot>,
    vacant: Vec<TaskId>,
    ready: VecDeque<TaskId>,
    idle: Vec<TaskId>,
    stacks: StackPool,
}

impl Tasks {
    #[inline]
    fn wake(&mut self, id: TaskId) {
        if std::mem::take(&mut self.slots[id.0].is_blocked) {
            self.ready.push_back(id);
        }
    }

    fn wake_idle(&mut self) {
        let late = self
            .explorer
            .as_mut()
            .filter(|explorer| explorer.waits_linger)
            .map(|explorer| &mut explorer.late);
        late.unwrap_or(&mut self.ready).extend(self.idle.drain(..));
    }

    #[inline]
    fn next(&mut self, scheduler: &Scheduler) -> Option<TaskId> {
        match &mut self.explorer {
            None => self.ready.pop_front().or_else(|| self.next_in_time(scheduler)),
            Some(explorer) => explorer.next(&mut self.ready),
        }
    }

    fn next_in_time(&mut self, scheduler: &Scheduler) -> Option<TaskId> {
        while self.ready.is_empty() {
            let (due, number): (Due, u64) = self.event_queue.pop()?;
            match due {
                Due::Task(id) => return Some(id),
                // The memory that it would touch may be gone.
                Due::Alarm(_) if scheduler.ensure_running().is_err() => {}
                Due::Alarm(mut callback) => match callback() {
                    Alarm::Over(tasks) => tasks.into_iter().for_each(|id| self.wake(id)),
                    Alarm::Postponed(time) => {
                        self.event_queue.postpone(time, Due::Alarm(callback), number)
                    }
                },
            }
        }
        self.ready.pop_front()
    }
}

pub(super) struct Worker<'s> {
    pub(super) scheduler: &'s Scheduler,
    outside: Option<&'s dyn Outside>,
    pub(super) index: usize,
    /// The one task whose turns grow longer; see [`Task::share`].
    pub(super) boosted: Cell<Option<TimeSlice>>,
    /// Set while a task waits with a time-out: when the idle tasks must be run again.
    pub(super) next_poll: Cell<Option<Instant>>,
    /// That of the running task, and whether it has changed in this turn.
    pub(super) pace: Cell<(Pace, bool)>,
    tasks: RefCell<Tasks>,
}

#[derive(Clone, Copy)]
pub(super) struct TimeSlice {
    pub(super) id: TaskId,
    pub(super) ticks_per_turn: u32,
    pub(super) ticks_left: u32,
}

/// Runs each job on the worker given with it, until they and all that they start have ended.
/// The calling thread is worker 0. With an `outside` it must be the only one.
pub(crate) fn run<'a>(
    scheduler: &Scheduler,
    outside: Option<&dyn Outside>,
    jobs: impl Iterator<Item = (usize, Job<'a>)>,
) {
    let mut shares: Vec<_> = scheduler.mailboxes.iter().map(|_| Vec::new()).collect();
    jobs.for_each(|(worker, job)| shares[worker].push(job));
    let own_share = std::mem::take(&mut shares[0]);
    std::thread::scope(|scope| {
        for (index, share) in shares.into_iter().enumerate().skip(1) {
            let thread = std::thread::Builder::new().name(format!("pto-worker-{index}"));
            let body = move || Worker::run(scheduler, None, index, share);
            if let Err(error) = thread.spawn_scoped(scope, body) {
                let message = format!("cannot start a worker thread: {error}");
                scheduler.lose(index, Diagnostic::new(Code::OutOfMemory, message));
            }
        }
        Worker::run(scheduler, outside, 0, own_share);
    });
}

impl<'s> Worker<'s> {
    fn run(
        scheduler: &'s Scheduler,
        outside: Option<&'s dyn Outside>,
        index: usize,
        jobs: Vec<Job<'_>>,
    ) {
        let _reporter = OverflowReporter::install();
        let mut tasks = Tasks::default();
        if let Order::Seeded(seed) = scheduler.order {
            tasks.explorer = Some(Box::new(Explorer::new(seed)));
        }
        let worker = Self {
            scheduler,
            outside,
            index,
            boosted: Cell::new(None),
            next_poll: Cell::new(None),
            pace: Cell::default(),
            tasks: RefCell::new(tasks),
        };
        for job in jobs {
            // SAFETY: serving ends only when every task has ended.
            let _ = unsafe { worker.start_borrowing(job.stack_bytes, job.pace, job.body) };
        }
        match outside {
            Some(outside) => worker.serve_with(outside),
            None => worker.serve(),
        }
    }

    pub(super) fn start(
        &self,
        stack_bytes: usize,
        pace: Pace,
        body: impl FnOnce(Task<'_>) + 'static,
    ) -> Result<(), Stop> {
        // SAFETY: the body borrows nothing.
        unsafe { self.start_borrowing(stack_bytes, pace, body) }
    }

    /// # Safety
    /// Whatever `body` borrows must outlive the task.
    unsafe fn start_borrowing(
        &self,
        stack_bytes: usize,
        pace: Pace,
        body: impl FnOnce(Task<'_>),
    ) -> Result<(), Stop> {
        let mut tasks = self.tasks.borrow_mut();
        let stack = tasks.stacks.take(stack_bytes).map_err(|error| {
            let error = Diagnostic::new(
                Code::OutOfMemory,
                format!("the host cannot map another task's stack: {error}"),
            );
            self.scheduler
                .fail(error.help("use fewer PEs, or fewer threads that wait at the same time"))
        })?;
        let id = tasks.vacant.pop().unwrap_or_else(|| {
            tasks.slots.push(Slot::default());
            TaskId(tasks.slots.len() - 1)
        });
        // SAFETY: the worker outlives its tasks, and the caller vouches for the body.
        let body = unsafe {
            Body::with_stack_unchecked(stack, move |yielder, ()| {
                body(Task { yielder, worker: self, id })
            })
        };
        tasks.slots[id.0] = Slot { body: Some(Box::new(body)), is_blocked: false, pace };
        tasks.explorer.iter_mut().for_each(|explorer| explorer.rank_afresh(id));
        tasks.ready.push_back(id);
        Ok(())
    }

    #[inline]
    pub(super) fn wake(&self, ids: impl IntoIterator<Item = TaskId>) {
        let mut tasks = self.tasks.borrow_mut();
        ids.into_iter().for_each(|id| tasks.wake(id));
    }

    /// `None` unless a seed picks the order of the tasks.
    #[inline]
    pub(super) fn explore<T>(&self, ask: impl FnOnce(&mut Explorer) -> T) -> Option<T> {
        let Order::Seeded(_) = self.scheduler.order else { return None };
        self.tasks.borrow_mut().explorer.as_deref_mut().map(ask)
    }

    pub(super) fn schedule(&self, time: u64, due: Due) {
        self.tasks.borrow_mut().event_queue.push(time, due);
    }

    pub(super) fn is_anything_due(&self) -> bool {
        self.tasks.borrow().event_queue.first_time().is_some()
    }

    /// Whether nothing else is to happen until after `time`.
    pub(super) fn is_quiet_until(&self, time: u64) -> bool {
        let tasks = self.tasks.borrow();
        tasks.ready.is_empty() && tasks.event_queue.first_time().is_none_or(|first| time < first)
    }

    /// Lets pollers see what has just been written, unless there are too many for that.
    pub(super) fn rouse_pollers(&self) {
        let mut tasks = self.tasks.borrow_mut();
        if tasks.idle.len() <= TURNS_PER_POLL {
            tasks.wake_idle();
        }
    }

    pub(super) fn wake_idle(&self) {
        self.tasks.borrow_mut().wake_idle();
    }

    fn serve(&self) {
        let (mut has_progressed, mut empty_rounds, mut awake_until) = (false, 0, None);
        let mut busy_until = None;
        let has_other_workers = self.scheduler.mailboxes.len() > 1;
        loop {
            let epoch = self.scheduler.epoch.load(SeqCst);
            self.wake_idle();
            let parked = std::mem::take(&mut self.tasks.borrow_mut().event_queue.parked);
            self.wake(parked);
            if self.run_ready() {
                (has_progressed, empty_rounds, awake_until, busy_until) = (true, 0, None, None);
            } else if has_other_workers && empty_rounds < BUSY_ROUNDS {
                empty_rounds += 1;
                if empty_rounds >= 4 && empty_rounds.is_power_of_two() {
                    let now = Instant::now();
                    if now > *busy_until.get_or_insert(now + BUSY_TIME) {
                        empty_rounds = BUSY_ROUNDS;
                    }
                }
                std::hint::spin_loop();
            } else if has_other_workers
                && Instant::now() < *awake_until.get_or_insert_with(|| Instant::now() + SPIN_TIME)
            {
                std::thread::yield_now();
            } else if std::mem::take(&mut has_progressed) {
                self.scheduler.epoch.fetch_add(1, SeqCst);
            } else if !self.scheduler.sleep(self.index, self.backlog(epoch)) {
                return;
            }
        }
    }

    fn serve_with(&self, outside: &dyn Outside) {
        let mut last_progress = Instant::now();
        while self.backlog(0).has_tasks {
            self.wake_idle();
            if self.run_ready() {
                last_progress = Instant::now();
                continue;
            }
            let mut idle_time = last_progress.elapsed();
            let mut timeouts = self.scheduler.timeouts.lock();
            // Another process may yet end a wait that has a deadline.
            timeouts.retain(|&(deadline, _)| deadline < Duration::MAX || idle_time <= STANDSTILL);
            // A task that will give up its wait is not stuck.
            if !timeouts.is_empty() {
                idle_time = idle_time.min(TIMEOUT_IDLE_TIME);
            }
            drop(timeouts);
            outside.listen(self.scheduler, idle_time);
        }
    }

    #[inline]
    pub(super) fn is_poll_due(&self) -> bool {
        self.next_poll.get().is_some_and(|time| Instant::now() >= time)
    }

    fn is_idle(&self, id: TaskId) -> bool {
        self.tasks.borrow().idle.last() == Some(&id)
    }

    fn backlog(&self, epoch: u64) -> Backlog {
        let tasks = self.tasks.borrow();
        Backlog {
            has_tasks: tasks.vacant.len() < tasks.slots.len(),
            polled_at: (!tasks.idle.is_empty()).then_some(epoch),
        }
    }

    /// Runs tasks until none is ready. Says whether any did more than find nothing new.
    fn run_ready(&self) -> bool {
        let (mut progressed, mut turns, mut patience) = (false, 0, TURNS_PER_POLL);
        loop {
            if self.scheduler.mailboxes[self.index].has_messages.load(Relaxed) {
                self.read_messages();
            }
            if self.is_poll_due() {
                self.next_poll.set(None);
                self.wake_idle();
            }
            let Some(id) = self.tasks.borrow_mut().next(self.scheduler) else { return progressed };
            let has_worked = self.give_turn(id);
            if has_worked {
                (progressed, patience) = (true, TURNS_PER_POLL);
            }
            turns += 1;
            // One that only yields may be in a long loop, or polling for what the outside brings.
            if let Some(outside) = self.outside
                && (has_worked || !self.is_idle(id))
            {
                outside.listen(self.scheduler, Duration::ZERO);
            }
            if turns > patience {
                let mut tasks = self.tasks.borrow_mut();
                if turns > tasks.idle.len() {
                    tasks.wake_idle();
                    // Without this, idle tasks that yield could keep each other ready for ever.
                    (turns, patience) = (0, patience.saturating_mul(2));
                }
            }
        }
    }

    /// Says whether the task may have changed something that it has not yet owned up to. One that
    /// yields is still ready, and will answer later.
    #[inline]
    fn give_turn(&self, id: TaskId) -> bool {
        let Slot { body, pace, .. } = std::mem::take(&mut self.tasks.borrow_mut().slots[id.0]);
        let mut body = body.expect("a ready task is suspended");
        let mailbox = &self.scheduler.mailboxes[self.index];
        // Only this thread writes the counts.
        let count = |turns: &AtomicU64| turns.store(turns.load(Relaxed) + 1, Relaxed);
        self.pace.set((pace, false));
        count(&mailbox.turns);
        let outcome = body.resume(());
        let (pace, has_changed_pace) = self.pace.get();
        let is_in_vain = matches!(outcome, CoroutineResult::Yield(Pause::Idle { again: true }));
        if has_changed_pace || (pace == Pace::Working && !is_in_vain) {
            count(&mailbox.active_turns);
        }
        count(&mailbox.turns);
        let mut tasks = self.tasks.borrow_mut();
        if !matches!(outcome, CoroutineResult::Yield(Pause::Yield))
            && self.boosted.get().is_some_and(|f| f.id == id)
        {
            self.boosted.set(None);
        }
        let CoroutineResult::Yield(pause) = outcome else {
            tasks.stacks.give_back(body.into_stack());
            tasks.vacant.push(id);
            return has_changed_pace || pace != Pace::Waiting;
        };
        tasks.slots[id.0] = Slot { body: Some(body), is_blocked: pause == Pause::Block, pace };
        match pause {
            Pause::Yield | Pause::Worked => tasks.ready.push_back(id),
            Pause::Idle { .. } if self.scheduler.order == Order::VirtualTime => {
                tasks.slots[id.0].is_blocked = true;
                tasks.event_queue.parked.insert(id);
            }
            Pause::Idle { .. } => tasks.idle.push(id),
            Pause::Late => {
                tasks.explorer.as_mut().expect("only it makes tasks late").late.push_back(id)
            }
            Pause::Block | Pause::Sleep => {}
        }
        has_changed_pace
            || pause == (Pause::Idle { again: false })
            || (matches!(pause, Pause::Worked | Pause::Block) && pace != Pace::Waiting)
    }

    #[cold]
    fn read_messages(&self) {
        let mailbox = &self.scheduler.mailboxes[self.index];
        mailbox.has_messages.store(false, SeqCst);
        let messages = std::mem::take(&mut *mailbox.messages.lock());
        for message in messages {
            match message {
                Message::Start(job) => _ = self.start(job.stack_bytes, job.pace, job.body),
                Message::Wake(id) => self.wake([id]),
                Message::WakeAll => {
                    let count = self.tasks.borrow().slots.len();
                    self.wake((0..count).map(TaskId));
                    self.wake_idle();
                }
            }
        }
    }
}
