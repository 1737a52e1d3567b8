//! What a running task can do.

use std::time::{Duration, Instant};

use pto_codegen::Stop;

use super::event_queue::{Alarm, Due};
use super::explorer::Explorer;
use super::id::{TaskId, Waker};
use super::pool::Message;
use super::worker::{Job, Pace, Pause, Task, TimeSlice};

/// The longest turns of a boosted task. A poller's stay short: it may be waiting for the others.
const COMPUTING_TICKS_PER_TURN: u32 = 4096;
const POLLING_TICKS_PER_TURN: u32 = 64;

/// A task with a time-out is run again at least this often, however busy its worker is.
const TIMEOUT_POLL_INTERVAL: Duration = Duration::from_millis(1);

impl Task<'_> {
    pub(crate) fn id(self) -> TaskId {
        self.id
    }

    pub(crate) fn worker(self) -> usize {
        self.worker.index
    }

    pub(super) fn workers(self) -> usize {
        self.worker.scheduler.mailboxes.len()
    }

    pub(crate) fn waker(self) -> Waker {
        Waker { worker: self.worker.index, id: self.id }
    }

    pub(crate) fn wake(self, waker: Waker) {
        if waker.worker == self.worker.index {
            self.worker.wake([waker.id]);
        } else {
            self.worker.scheduler.send(waker.worker, Message::Wake(waker.id));
        }
    }

    #[inline]
    pub(crate) fn wake_local(self, ids: impl IntoIterator<Item = TaskId>) {
        self.worker.wake(ids);
    }

    pub(crate) fn pace(self) -> Pace {
        self.worker.pace.get().0
    }

    /// A change of pace counts as progress, so that nothing from before it goes unnoticed.
    pub(crate) fn set_pace(self, pace: Pace) {
        self.worker.pace.update(|(old, has_changed)| (pace, has_changed || old != pace));
    }

    /// Has this worker's idle tasks run again soon.
    pub(crate) fn wake_idle(self) {
        self.worker.wake_idle();
    }

    /// Ends the wait whose time-out is due first, as a standstill does. Says whether there was one.
    pub(crate) fn end_first_timeout(self) -> bool {
        let first = self.worker.scheduler.timeouts.lock().pop_first();
        first.inspect(|&(_, waker)| self.wake(waker)).is_some()
    }

    /// The new task starts at this one's pace.
    pub(crate) fn start_local(
        self,
        stack_bytes: usize,
        body: impl FnOnce(Task<'_>) + 'static,
    ) -> Result<(), Stop> {
        self.worker.start(stack_bytes, self.pace(), body)
    }

    pub(crate) fn start_on(self, worker: usize, job: Job<'static>) {
        if worker == self.worker.index {
            // A failure has already stopped the world.
            let _ = self.worker.start(job.stack_bytes, job.pace, job.body);
        } else {
            self.worker.scheduler.send(worker, Message::Start(job));
        }
    }

    #[inline]
    fn pause(self, pause: Pause) -> Result<(), Stop> {
        self.worker.scheduler.ensure_running()?;
        self.yielder.suspend(pause);
        self.worker.scheduler.ensure_running()
    }

    pub(crate) fn yield_now(self) -> Result<(), Stop> {
        self.pause(Pause::Yield)
    }

    pub(crate) fn yield_after_work(self) -> Result<(), Stop> {
        self.pause(if self.worker.explore(Explorer::has_run_long) == Some(true) {
            Pause::Late
        } else {
            Pause::Worked
        })
    }

    /// In check mode, a point at which the seed may switch tasks. `has_written` says that the task has
    /// just changed something that others may poll.
    pub(crate) fn preempt(self, has_written: bool) -> Result<(), Stop> {
        let Some(lingers) = self.worker.explore(|explorer| {
            explorer.perhaps_drop(self.id);
            explorer.waits_linger
        }) else {
            return Ok(());
        };
        if has_written && !lingers {
            self.worker.rouse_pollers();
        }
        self.yield_now()
    }

    /// After a meeting, lets the seed choose who goes on first. Else that would always be the last to have come.
    #[inline]
    pub(crate) fn leave_meeting(self) -> Result<(), Stop> {
        if self.is_order_random() { self.preempt(false) } else { Ok(()) }
    }

    /// In check mode, goes on as if this were a new task.
    pub(crate) fn start_afresh(self) -> Result<(), Stop> {
        self.worker
            .explore(|explorer| explorer.rank_afresh(self.id))
            .map_or(Ok(()), |()| self.yield_now())
    }

    /// Whether this schedule lets every other task run before a wait ends.
    #[inline]
    pub(crate) fn waits_linger(self) -> bool {
        self.worker.explore(|explorer| explorer.waits_linger) == Some(true)
    }

    /// Whether a seed picks the order of the tasks, and that is not simply the order of their start.
    pub(crate) fn is_order_random(self) -> bool {
        self.worker.explore(|explorer| explorer.is_orderly) == Some(false)
    }

    /// In check mode, goes behind every task that is ready, though not behind those that linger.
    pub(crate) fn give_way(self) -> Result<(), Stop> {
        self.worker.explore(|explorer| explorer.rank_last(self.id));
        self.yield_now()
    }

    /// In check mode, lets every task run that can.
    pub(crate) fn linger(self) -> Result<(), Stop> {
        self.pause(Pause::Late)
    }

    /// In check mode, the seed's choice of a number below `count`.
    pub(crate) fn choose(self, count: usize) -> usize {
        self.worker.explore(|explorer| explorer.random.usize(..count)).unwrap_or(0)
    }

    /// In time mode, lets all happen that is due by `time`.
    pub(crate) fn sleep_until(self, time: u64) -> Result<(), Stop> {
        self.worker.scheduler.ensure_running()?;
        if self.worker.is_quiet_until(time) {
            return Ok(());
        }
        self.worker.schedule(time, Due::Task(self.id));
        self.yielder.suspend(Pause::Sleep);
        self.worker.scheduler.ensure_running()
    }

    /// In time mode, whether any task sleeps or any alarm is set.
    pub(crate) fn is_anything_due(self) -> bool {
        self.worker.is_anything_due()
    }

    /// In time mode, has `callback` called at `time`.
    pub(crate) fn set_alarm(self, time: u64, callback: impl FnMut() -> Alarm + 'static) {
        self.worker.schedule(time, Due::Alarm(Box::new(callback)));
    }

    pub(crate) fn fail(self, error: pto_ir::Diagnostic) -> Stop {
        self.worker.scheduler.fail(error)
    }

    pub(crate) fn idle(self, again: bool) -> Result<(), Stop> {
        self.pause(Pause::Idle { again })
    }

    /// Idles until `is_done`, or until the time is up, or until no other task can go on and no other
    /// time-out is shorter. In the last case it returns the time that was left. Only a free order looks at the clock,
    /// because the others must repeat exactly.
    pub(crate) fn idle_for(
        self,
        timeout: Duration,
        is_done: impl Fn() -> bool,
    ) -> Result<Option<Duration>, Stop> {
        let scheduler = self.worker.scheduler;
        let now = || if scheduler.is_free() { scheduler.start.elapsed() } else { Duration::ZERO };
        let entry = (now().saturating_add(timeout), self.waker());
        // If each of a loop's short waits counted as progress, no standstill would ever be seen.
        let is_short = scheduler.is_free() && timeout < 10 * TIMEOUT_POLL_INTERVAL;
        let mut again = false;
        scheduler.timeouts.lock().insert(entry);
        let is_late = || scheduler.is_free() && now() >= entry.0;
        while !is_done() && scheduler.timeouts.lock().contains(&entry) && !(again && is_late()) {
            let next_poll = scheduler.is_free().then(|| Instant::now() + TIMEOUT_POLL_INTERVAL);
            self.worker.next_poll.update(|earlier| earlier.or(next_poll));
            self.idle(std::mem::replace(&mut again, true) || is_short)?;
        }
        scheduler.resume(self.worker.index);
        let has_stood_still = !scheduler.timeouts.lock().remove(&entry);
        Ok(has_stood_still.then(|| entry.0.saturating_sub(now())))
    }

    /// Sleeps until `is_done`. Whoever makes that true must wake the task.
    #[inline]
    pub(crate) fn block_until(self, is_done: impl Fn() -> bool) -> Result<(), Stop> {
        while !is_done() {
            self.pause(Pause::Block)?;
        }
        Ok(())
    }

    /// The same, but it outlasts a stop: for waiting on tasks that use this one's memory.
    pub(crate) fn join(self, is_done: impl Fn() -> bool) {
        while !is_done() {
            self.yielder.suspend(Pause::Block);
        }
    }

    /// Called by a long loop now and then, to give other tasks a turn.
    ///
    /// With equal turns, a thousand endless loops would take a thousand times as long as one to
    /// meet the step limit. So one task on each worker gets ever longer turns.
    pub(crate) fn share(self, polls: bool) -> Result<(), Stop> {
        if let Some(is_due) = self.worker.explore(|explorer| polls || explorer.has_run_long()) {
            return if is_due { self.linger() } else { self.yield_now() };
        }
        let longest = if polls { POLLING_TICKS_PER_TURN } else { COMPUTING_TICKS_PER_TURN };
        let own = TimeSlice { id: self.id, ticks_per_turn: 1, ticks_left: 0 };
        let boosted = self.worker.boosted.get().unwrap_or(own);
        if boosted.id != self.id || self.worker.is_poll_due() {
            return self.yield_now();
        }
        if let Some(ticks_left) = boosted.ticks_left.min(longest).checked_sub(1) {
            self.worker.boosted.set(Some(TimeSlice { ticks_left, ..boosted }));
            return self.worker.scheduler.ensure_running();
        }
        let ticks_per_turn = (boosted.ticks_per_turn * 2).min(longest);
        self.worker.boosted.set(Some(TimeSlice {
            ticks_per_turn,
            ticks_left: ticks_per_turn,
            ..own
        }));
        self.yield_now()
    }
}
