//! One task's way through virtual time: its scalar work, its sleeps and its waits.

use std::ops::Range;

use parking_lot::{Mutex, MutexGuard};
use pto_codegen::Stop;
use pto_ir::Diagnostic;

use super::basis::Basis;
use super::cores::Core;
use super::lines::Bursts;
use super::memory::Demand;
use super::record::{Activity, Label, Moment, Time, Unit};
use super::sharing::Arrivals;
use super::timeline::{KEPT_LINES, TaskTiming, Timeline};
use crate::profile::Constant;
use crate::scheduler::Task;
use crate::site::Site;

/// Less scalar work than this between two other things gets no span, or those would be most spans.
const LEAST_SCALAR_SPAN: Time = 200_000;
/// A loop that has read this many words since it last idled is at work again.
const MAX_WATCHED: usize = 1 << 14;

/// A task's handle to the timeline, at a line of the program.
#[derive(Clone, Copy)]
pub(crate) struct Clock<'a> {
    timeline: &'a Mutex<Timeline>,
    pub(super) task: Task<'a>,
    pub(super) site: Site,
}

impl Timeline {
    pub(super) fn task(&mut self, clock: Clock<'_>) -> &mut TaskTiming {
        &mut self.tasks[clock.task.id().index()]
    }

    pub(super) fn core(&mut self, clock: Clock<'_>) -> &mut Core {
        let core = self.task(clock).core;
        self.cores.get_mut(&core).expect("the task has a core")
    }

    pub(super) fn activity(
        &mut self,
        clock: Clock<'_>,
        label: Label,
        unit: Unit,
        basis: Basis,
    ) -> Activity {
        clock.activity(self.task(clock).kernel, label, unit, basis)
    }

    /// Moves the task's time past the work that it has done.
    pub(super) fn settle(&mut self, clock: Clock<'_>) -> Moment {
        use std::mem::take;
        let (present, task) = (self.present, self.task(clock));
        // It may have been blocked.
        task.skip_to(present);
        let present = present.time;
        let [instructions, stalls, bytes, uncached] =
            [&mut task.instructions, &mut task.stalls, &mut task.bytes, &mut task.uncached_bytes]
                .map(take);
        let (now, pe, is_simt) = (task.now, task.pe(), task.is_simt);
        if instructions | stalls | bytes == 0 {
            return now;
        }
        let worked = if is_simt {
            let issuing = self.profile.cycles(Constant::WarpCycles, instructions);
            let carrying = self.profile.carrying(Constant::VectorLoad, bytes);
            let core = self.core(clock);
            let issued = core.issue_slots.book(present, now.time, issuing);
            issued.max(core.memory_port.book(present, now.time, carrying))
        } else {
            now.time + self.profile.cycles(Constant::ScalarCycles, instructions)
        };
        let demand: Demand = Demand { bytes, uncached, adds: false, crosses: false };
        let served: Time = if bytes > 0 { self.book_memory(pe, now.time, demand).time } else { 0 };
        let end = worked.max(served) + stalls;
        let &mut TaskTiming { stretch, stretch_span, core, .. } = self.task(clock);
        let span = match stretch_span {
            Some(span) => {
                self.record.extend(span, end, bytes);
                Some(span)
            }
            None if is_simt || end - stretch.time >= LEAST_SCALAR_SPAN => {
                let (label, unit) =
                    if is_simt { ("SIMT code", Unit::Simt) } else { ("scalar code", Unit::Scalar) };
                let pace: Constant = match is_simt {
                    _ if 2 * stalls > end - now.time => Constant::MemoryLatency,
                    true => Constant::WarpCycles,
                    false => Constant::ScalarCycles,
                };
                let activity = self.activity(clock, Label::Text(label), unit, Basis::of(pace));
                Some(self.record.add(activity, core, stretch, end, bytes).cause)
            }
            None => None,
        };
        let task = self.task(clock);
        (task.now, task.stretch_span) =
            (Moment { time: end, cause: span.unwrap_or(now.cause) }, span);
        task.now
    }

    /// The task has been waiting until `end`. `resumes` joins that to its last wait.
    fn note_wait(&mut self, clock: Clock<'_>, end: Moment, label: Label, resumes: bool) {
        let &mut TaskTiming { now, core, last_wait, .. } = self.task(clock);
        if end.time <= now.time {
            return;
        }
        match last_wait.filter(|_| resumes) {
            Some(span) => self.record.extend(span, end.time, 0).cause = end.cause,
            None => {
                let activity = self.activity(clock, label, Unit::Wait, Basis::Others);
                let start = Moment { time: now.time, cause: end.cause };
                let span = self.record.add(activity, core, start, end.time, 0);
                self.task(clock).last_wait = Some(span.cause);
            }
        }
        self.task(clock).waited += end.time - now.time;
        self.task(clock).skip_to(end);
    }
}

impl<'a> Clock<'a> {
    pub(crate) fn new(timeline: &'a Mutex<Timeline>, task: Task<'a>, site: Site) -> Self {
        Self { timeline, task, site }
    }

    /// Work at the clock's line that moves no data between cards.
    pub(super) fn activity(self, kernel: u32, label: Label, unit: Unit, basis: Basis) -> Activity {
        Activity { kernel, site: self.site, label, unit, communicates: false, basis }
    }

    pub(super) fn lock(self) -> MutexGuard<'a, Timeline> {
        self.timeline.lock()
    }

    pub(super) fn check_limits(self, timeline: &Timeline, time: Time) -> Result<(), Stop> {
        let fail = |error: Diagnostic| self.task.fail(error.at(&self.site.location(), ""));
        timeline.record.check_limits(time).map_err(fail)
    }

    pub(super) fn sleep_until(self, moment: Moment) -> Result<(), Stop> {
        self.check_limits(&self.lock(), moment.time)?;
        self.task.sleep_until(moment.time)?;
        self.lock().advance_to(moment);
        Ok(())
    }

    /// Lets all happen that comes before the task's next step.
    pub(crate) fn sync(self) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let now: Moment = timeline.settle(self);
        timeline.task(self).overslept = None;
        drop(timeline);
        self.sleep_until(now)
    }

    /// Settles the task's work, and sleeps until it is known when all have arrived.
    fn learn(self, mut arrivals: Arrivals) -> Result<(MutexGuard<'a, Timeline>, Moment), Stop> {
        let mut timeline = self.lock();
        timeline.settle(self);
        loop {
            let earliest: Moment = timeline.earliest(&mut arrivals);
            if arrivals.is_known() {
                return Ok((timeline, earliest));
            }
            drop(timeline);
            self.sleep_until(earliest)?;
            timeline = self.lock();
        }
    }

    /// The task's own operation takes until `end`.
    pub(crate) fn reach(self, end: impl Into<Arrivals>) -> Result<(), Stop> {
        let (mut timeline, moment) = self.learn(end.into())?;
        timeline.task(self).skip_to(moment);
        drop(timeline);
        self.sync()
    }

    /// Like [`reach`](Self::reach), for what goes on in the background.
    pub(crate) fn wait_until(self, end: impl Into<Arrivals>, label: Label) -> Result<(), Stop> {
        let (mut timeline, moment) = self.learn(end.into())?;
        timeline.note_wait(self, moment, label, false);
        drop(timeline);
        self.sync()
    }

    /// The task was in [`sync`](Self::sync), and has been blocked since. This shows that as a wait.
    pub(crate) fn resume(self, label: Label) {
        let timeline = &mut *self.lock();
        timeline.core(self).has_listened = true;
        timeline.note_wait(self, timeline.present, label, false);
    }

    pub(crate) fn spend(self, instructions: u64) {
        self.lock().task(self).instructions += instructions;
    }

    /// Scalar or SIMT code goes to the card's memory, past any cache.
    pub(crate) fn stall_on_memory(self) {
        let mut timeline = self.lock();
        timeline.task(self).stalls += timeline.profile.delay(Constant::MemoryLatency);
    }

    /// A plain load or store. The other lanes' latencies hide behind that of the one that `leads`.
    pub(crate) fn access(
        self,
        bytes: Range<usize>,
        writes: bool,
        is_global: bool,
        leads: bool,
    ) -> Result<(), Stop> {
        let (mut timeline, region) = (self.lock(), bytes.clone().into());
        let ready = timeline.core(self).ready(&[region], writes.then_some(&region));
        if ready.time > timeline.task(self).issued().time {
            timeline.task(self).overslept = None;
            timeline.settle(self);
            timeline.task(self).skip_to(ready);
        }
        let line_bytes: usize = timeline.profile.value(Constant::LineBytes) as usize;
        let (latency, task, mut missed) =
            (timeline.profile.delay(Constant::MemoryLatency), timeline.task(self), 0);
        for line in (bytes.start / line_bytes..bytes.end.div_ceil(line_bytes)).filter(|_| is_global)
        {
            let kept = task.lines.iter().position(|&kept| kept == line);
            task.lines[..=kept.unwrap_or(KEPT_LINES - 1)].rotate_right(1);
            task.lines[0] = line;
            missed += if kept.is_none() { line_bytes as u64 } else { 0 };
        }
        if missed > 0 {
            task.bytes += missed;
            task.stalls += if leads && !writes { latency } else { 0 };
            let pe: u32 = task.pe();
            timeline.task(self).uncached_bytes +=
                timeline.uncached(pe, bytes.start, &Bursts::one(bytes.len()), missed);
        }
        let watchers = if writes { timeline.watchers_of(bytes) } else { Vec::new() };
        drop(timeline);
        if !watchers.is_empty() {
            self.sync()?;
            self.task.wake_local(watchers);
        }
        Ok(())
    }

    /// The task, which is in [`sync`](Self::sync), has written these bytes.
    pub(crate) fn wrote(self, bytes: Range<usize>) {
        let watchers = self.lock().watchers_of(bytes);
        self.task.wake_local(watchers);
    }

    /// The task has read a word of `pe` that others may write.
    pub(crate) fn polled(self, pe: u32, address: usize) {
        let timeline = &mut *self.lock();
        timeline.core(self).has_listened = true;
        let Timeline { tasks, watchers, present, .. } = timeline;
        let task = &mut tasks[self.task.id().index()];
        task.skip_to(watchers.settled(present.time, pe, address));
        task.polling.take_if(|_| task.watch.len() >= MAX_WATCHED);
        if task.polling.is_some() {
            watchers.add(self.task.id(), &mut task.watch, address);
        }
    }

    /// A polling loop has changed nothing. What it reads is known only after one more iteration.
    pub(crate) fn idle(self, again: bool) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let Timeline { tasks, watchers, .. } = &mut *timeline;
        let task = &mut tasks[self.task.id().index()];
        if task.polling.replace(self.site) != Some(self.site) || !again {
            watchers.clear(self.task.id(), &mut task.watch);
            (task.has_progressed, task.last_wait) = (task.has_progressed | !again, None);
            return Ok(());
        }
        drop(timeline);
        self.park([], again, Label::Text("polling loop"))?;
        self.lock().task(self).polling = Some(self.site);
        Ok(())
    }

    /// Waits for a write to one of the addresses, or to any that is watched already. Says whether
    /// such a write has ended the wait.
    pub(crate) fn park(
        self,
        addresses: impl IntoIterator<Item = usize>,
        again: bool,
        label: Label,
    ) -> Result<bool, Stop> {
        let (id, mut timeline) = (self.task.id(), self.lock());
        let Timeline { tasks, watchers, .. } = &mut *timeline;
        let task = &mut tasks[id.index()];
        addresses.into_iter().for_each(|address| watchers.add(id, &mut task.watch, address));
        task.polling = None;
        if !again {
            (task.has_progressed, task.last_wait) = (true, None);
        }
        drop(timeline);
        self.sync()?;
        if !self.lock().task(self).watch.has_news {
            let has_progressed = std::mem::take(&mut self.lock().task(self).has_progressed);
            self.task.idle(!has_progressed)?;
        }
        let timeline = &mut *self.lock();
        timeline.note_wait(self, timeline.present, label, true);
        let watch = &mut timeline.tasks[id.index()].watch;
        let has_news = watch.has_news;
        timeline.watchers.clear(id, watch);
        Ok(has_news)
    }

    /// The task runs warps of a SIMT function from now on, or vector code again.
    pub(crate) fn set_simt(self, is_simt: bool) {
        let mut timeline = self.lock();
        timeline.settle(self);
        timeline.core(self).margin.add_up_stalls();
        let task = timeline.task(self);
        task.possible_stalls = 0;
        (task.is_simt, task.stretch, task.stretch_span) = (is_simt, task.now, None);
    }
}
