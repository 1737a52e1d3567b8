//! One task's way through virtual time: its scalar work, its sleeps and its waits.

use std::ops::Range;

use parking_lot::{Mutex, MutexGuard};
use pto_codegen::Stop;

use super::cores::Core;
use super::record::{Activity, Seat, SpanId, Unit};
use super::watch::Watch;
use super::{Label, LaunchId, Moment, Time, Timeline};
use crate::profile::Constant;
use crate::scheduler::Task;
use crate::site::Site;

/// Less scalar work than this between two other things gets no span, or those would be most spans.
const LEAST_SCALAR_SPAN: Time = 200_000;
/// Scalar and SIMT code reads and writes memory by lines, and keeps a few.
pub(super) const LINE_BYTES: usize = 128;
const KEPT_LINES: usize = 4;
/// A loop that has read this many words since it last idled is at work again.
const MAX_WATCHED: usize = 1 << 14;

/// The timing of a task on a core.
#[derive(Default)]
pub(super) struct Flow {
    pub(super) now: Moment,
    pub(super) seat: Seat,
    pub(super) launch: LaunchId,
    pub(super) kernel: u32,
    is_simt: bool,
    /// The work since `now`.
    instructions: u64,
    stalls: Time,
    bytes: u64,
    uncached_bytes: u64,
    lines: [usize; KEPT_LINES],
    /// Where the unbroken stretch of work up to `now` began, and its span once it has one.
    stretch: Moment,
    stretch_span: Option<SpanId>,
    last_wait: Option<SpanId>,
    /// When the first lane made the call that the others are making.
    pub(super) call_start: Time,
    pub(super) watch: Watch,
    /// The loop that it last idled in, if all that it has polled since is watched.
    polling: Option<Site>,
    /// Whether it has changed something since it was last parked.
    has_progressed: bool,
}

impl Flow {
    pub(super) fn new(
        now: Moment,
        seat: Seat,
        launch: LaunchId,
        kernel: u32,
        is_simt: bool,
    ) -> Self {
        Self {
            now,
            seat,
            launch,
            kernel,
            is_simt,
            stretch: now,
            has_progressed: true,
            ..Self::default()
        }
    }

    /// Goes on at `moment`, if that is later. It has no work to settle.
    pub(super) fn skip_to(&mut self, moment: Moment) {
        if moment.time > self.now.time {
            (self.now, self.stretch, self.stretch_span) = (moment, moment, None);
        }
    }

    pub(super) fn pe(&self) -> u32 {
        self.seat.pe.into()
    }
}

/// A task's handle to the timeline, at a line of the program.
#[derive(Clone, Copy)]
pub(crate) struct Clock<'a> {
    timeline: &'a Mutex<Timeline>,
    pub(super) task: Task<'a>,
    pub(super) site: Site,
}

impl Timeline {
    pub(super) fn flow(&mut self, clock: Clock<'_>) -> &mut Flow {
        &mut self.flows[clock.task.id().index()]
    }

    pub(super) fn core(&mut self, clock: Clock<'_>) -> &mut Core {
        let seat = self.flow(clock).seat;
        self.cores.get_mut(&seat).expect("the task has a core")
    }

    pub(super) fn activity(&mut self, clock: Clock<'_>, label: Label, unit: Unit) -> Activity {
        Activity {
            kernel: self.flow(clock).kernel,
            site: clock.site,
            label,
            unit,
            communicates: false,
        }
    }

    /// Moves the task's time past the work that it has done.
    pub(super) fn settle(&mut self, clock: Clock<'_>) -> Moment {
        use std::mem::take;
        let (present, flow) = (self.present, self.flow(clock));
        // It may have been blocked.
        flow.skip_to(present);
        let present = present.time;
        let [instructions, stalls, bytes, uncached] =
            [&mut flow.instructions, &mut flow.stalls, &mut flow.bytes, &mut flow.uncached_bytes]
                .map(take);
        let (now, pe, is_simt) = (flow.now, flow.pe(), flow.is_simt);
        if instructions | stalls | bytes == 0 {
            return now;
        }
        let worked = if is_simt {
            let [issuing, carrying] = [
                self.profile.cycles(Constant::WarpCycles, instructions),
                self.profile.carrying(Constant::VectorLoad, bytes),
            ];
            let core = self.core(clock);
            core.issue_slots
                .book(present, now.time, issuing)
                .max(core.memory_port.book(present, now.time, carrying))
        } else {
            now.time + self.profile.cycles(Constant::ScalarCycles, instructions)
        };
        let end = worked.max(self.book_memory(pe, now.time, uncached)) + stalls;
        let &mut Flow { stretch, stretch_span, seat, .. } = self.flow(clock);
        let span = match stretch_span {
            Some(span) => {
                self.record.extend(span, end, bytes);
                Some(span)
            }
            None if is_simt || end - stretch.time >= LEAST_SCALAR_SPAN => {
                let (label, unit) =
                    if is_simt { ("SIMT code", Unit::Simt) } else { ("scalar code", Unit::Scalar) };
                let activity = self.activity(clock, Label::Text(label), unit);
                Some(self.record.add(activity, seat, stretch, end, bytes).cause)
            }
            None => None,
        };
        let flow = self.flow(clock);
        (flow.now, flow.stretch_span) =
            (Moment { time: end, cause: span.unwrap_or(now.cause) }, span);
        flow.now
    }

    /// The task has been waiting until `end`. `resumes` joins that to its last wait.
    fn note_wait(&mut self, clock: Clock<'_>, end: Moment, label: Label, resumes: bool) {
        let &mut Flow { now, seat, last_wait, .. } = self.flow(clock);
        if end.time <= now.time {
            return;
        }
        match last_wait.filter(|_| resumes) {
            Some(span) => self.record.extend(span, end.time, 0).cause = end.cause,
            None => {
                let activity = self.activity(clock, label, Unit::Wait);
                let span = self.record.add(
                    activity,
                    seat,
                    Moment { time: now.time, cause: end.cause },
                    end.time,
                    0,
                );
                self.flow(clock).last_wait = Some(span.cause);
            }
        }
        self.flow(clock).skip_to(end);
    }
}

impl<'a> Clock<'a> {
    pub(crate) fn new(timeline: &'a Mutex<Timeline>, task: Task<'a>, site: Site) -> Self {
        Self { timeline, task, site }
    }

    pub(super) fn lock(self) -> MutexGuard<'a, Timeline> {
        self.timeline.lock()
    }

    pub(super) fn check_limits(self, timeline: &Timeline, time: Time) -> Result<(), Stop> {
        timeline
            .record
            .check_limits(time)
            .map_err(|error| self.task.fail(error.at(&self.site.location(), "")))
    }

    pub(super) fn sleep_until(self, moment: Moment) -> Result<(), Stop> {
        self.check_limits(&self.lock(), moment.time)?;
        self.task.sleep_until(moment.time)?;
        self.lock().present = moment;
        Ok(())
    }

    /// Lets all happen that comes before the task's next step.
    pub(crate) fn sync(self) -> Result<(), Stop> {
        let now = self.lock().settle(self);
        self.sleep_until(now)
    }

    /// The task's own operation takes until `moment`.
    pub(crate) fn reach(self, moment: Moment) -> Result<(), Stop> {
        self.skip_to(moment);
        self.sync()
    }

    fn skip_to(self, moment: Moment) {
        let mut timeline = self.lock();
        timeline.settle(self);
        timeline.flow(self).skip_to(moment);
    }

    /// Like [`reach`](Self::reach), for what goes on in the background.
    pub(crate) fn wait_until(self, moment: Moment, label: Label) -> Result<(), Stop> {
        let mut timeline = self.lock();
        timeline.settle(self);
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
        self.lock().flow(self).instructions += instructions;
    }

    /// Scalar or SIMT code goes to the card's memory, past any cache.
    pub(crate) fn stall_on_memory(self) {
        let mut timeline = self.lock();
        timeline.flow(self).stalls += timeline.profile.delay(Constant::MemoryLatency);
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
        if ready.time > timeline.flow(self).now.time {
            timeline.settle(self);
            timeline.flow(self).skip_to(ready);
        }
        let (latency, flow, mut missed) =
            (timeline.profile.delay(Constant::MemoryLatency), timeline.flow(self), 0);
        for line in (bytes.start / LINE_BYTES..bytes.end.div_ceil(LINE_BYTES)).filter(|_| is_global)
        {
            let kept = flow.lines.iter().position(|&kept| kept == line);
            flow.lines[..=kept.unwrap_or(KEPT_LINES - 1)].rotate_right(1);
            flow.lines[0] = line;
            missed += if kept.is_none() { LINE_BYTES as u64 } else { 0 };
        }
        if missed > 0 {
            flow.bytes += missed;
            flow.stalls += if leads && !writes { latency } else { 0 };
            timeline.flow(self).uncached_bytes += timeline.uncached(self, bytes.clone(), missed);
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
        let Timeline { flows, watchers, present, .. } = timeline;
        let flow = &mut flows[self.task.id().index()];
        flow.skip_to(watchers.settled(present.time, pe, address));
        flow.polling.take_if(|_| flow.watch.len() >= MAX_WATCHED);
        if flow.polling.is_some() {
            watchers.add(self.task.id(), &mut flow.watch, address);
        }
    }

    /// A polling loop has changed nothing. What it reads is known only after one more iteration.
    pub(crate) fn idle(self, again: bool) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let Timeline { flows, watchers, .. } = &mut *timeline;
        let flow = &mut flows[self.task.id().index()];
        if flow.polling.replace(self.site) != Some(self.site) || !again {
            watchers.clear(self.task.id(), &mut flow.watch);
            (flow.has_progressed, flow.last_wait) = (flow.has_progressed | !again, None);
            return Ok(());
        }
        drop(timeline);
        self.park([], again, Label::Text("polling loop"))?;
        self.lock().flow(self).polling = Some(self.site);
        Ok(())
    }

    /// Waits for a write to one of the addresses, or to any that is watched already.
    pub(crate) fn park(
        self,
        addresses: impl IntoIterator<Item = usize>,
        again: bool,
        label: Label,
    ) -> Result<(), Stop> {
        let (id, mut timeline) = (self.task.id(), self.lock());
        let Timeline { flows, watchers, .. } = &mut *timeline;
        let flow = &mut flows[id.index()];
        addresses.into_iter().for_each(|address| watchers.add(id, &mut flow.watch, address));
        flow.polling = None;
        if !again {
            (flow.has_progressed, flow.last_wait) = (true, None);
        }
        drop(timeline);
        self.sync()?;
        if !self.lock().flow(self).watch.has_news {
            let has_progressed = std::mem::take(&mut self.lock().flow(self).has_progressed);
            self.task.idle(!has_progressed)?;
        }
        let timeline = &mut *self.lock();
        timeline.note_wait(self, timeline.present, label, true);
        timeline.watchers.clear(id, &mut timeline.flows[id.index()].watch);
        Ok(())
    }

    /// The task runs warps of a SIMT function from now on, or vector code again.
    pub(crate) fn set_simt(self, is_simt: bool) {
        let mut timeline = self.lock();
        timeline.settle(self);
        let flow = timeline.flow(self);
        (flow.is_simt, flow.stretch, flow.stretch_span) = (is_simt, flow.now, None);
    }
}
