//! Hosts, launches, and the cores that those take.

use std::ops::Range;

use pto_codegen::Stop;
use pto_ir::ir::ExecutionMode;

use super::basis::Basis;
use super::clock::Clock;
use super::cores::Core;
use super::record::{CoreId, Label, Time, Unit};
use super::timeline::{Launch, LaunchId, TaskTiming, Timeline};
use crate::launch_info::LaunchInfo;
use crate::profile::Constant;
use crate::scheduler::TaskId;
use crate::site::Site;

/// A host's copies take no time, so one that makes this many in a row is made to pause. It may be polling.
const CALLS_PER_INSTANT: u32 = 256;
const LEAST_PAUSE: Time = 1_000_000;

impl Timeline {
    fn start_task(&mut self, id: TaskId, task: TaskTiming) {
        self.tasks.resize_with(self.tasks.len().max(id.index() + 1), TaskTiming::default);
        self.watchers.clear(id, &mut self.tasks[id.index()].watch);
        self.tasks[id.index()] = task;
    }
}

impl Clock<'_> {
    /// The host makes a launch call.
    pub(crate) fn submit(self, pe: u32, kernel: &'static str) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let (kernel, start) = (timeline.record.kernel(kernel), timeline.present);
        let end = start.time + timeline.profile.delay(Constant::HostLaunch);
        let activity = self.activity(
            kernel,
            Label::Text("launch"),
            Unit::Host,
            Basis::of(Constant::HostLaunch),
        );
        let end = timeline.record.add(activity, CoreId::card(pe), start, end, 0);
        drop(timeline);
        self.sleep_until(end)
    }

    /// The host has waited for the stream with this number.
    pub(crate) fn synchronize(self, pe: u32, stream: u64) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let ending = timeline.stream_ends.get(&stream).copied().unwrap_or_default();
        let (present, delay) =
            (timeline.present, timeline.profile.delay(Constant::HostSynchronize));
        let (time, count) = &mut timeline.hosts[pe as usize].calls;
        (*time, *count) = (present.time, if *time == present.time { *count + 1 } else { 1 });
        let is_polling = *count > CALLS_PER_INSTANT;
        let last =
            timeline.record.span(ending.cause).map(|span| timeline.record.activity(span).kernel);
        let awaited = last.filter(|_| ending.time + delay > present.time);
        let (kernel, label, start, length) = match awaited {
            Some(kernel) => (kernel, "synchronize", ending, delay),
            None if is_polling && self.task.is_anything_due() => {
                let latest = timeline.record.kernels.len() as u32 - 1;
                (latest, "polling", present, delay.max(LEAST_PAUSE))
            }
            None => return Ok(()),
        };
        let activity = self.activity(
            kernel,
            Label::Text(label),
            Unit::Host,
            Basis::of(Constant::HostSynchronize),
        );
        let end = timeline.record.add(activity, CoreId::card(pe), start, start.time + length, 0);
        if awaited.is_some() {
            timeline.record.end = timeline.record.end.max(end);
        }
        drop(timeline);
        self.sleep_until(end)
    }

    /// The launch has its turn on its stream, unless it has had that before.
    pub(crate) fn begin_launch(self, id: LaunchId, info: &LaunchInfo) {
        let (mut timeline, pe, kernel) = (self.lock(), info.geometry.pe, info.name());
        if timeline.launches.contains_key(&id) {
            return;
        }
        let (kernel, began) = (timeline.record.kernel(kernel), timeline.present);
        let started = began.time + timeline.profile.delay(Constant::KernelStart);
        let activity = self.activity(
            kernel,
            Label::Text("kernel start"),
            Unit::Start,
            Basis::of(Constant::KernelStart),
        );
        let started = timeline.record.add(activity, CoreId::card(pe), began, started, 0);
        let capacity = timeline.profile.value(Constant::Cache) * f64::from(1 << 20);
        let fitting = info.buffers().filter(|(_, bytes)| bytes.len() as f64 <= capacity);
        let cached: Vec<Range<usize>> = fitting.map(|(_, bytes)| bytes).collect();
        cached.iter().for_each(|bytes| timeline.memory(pe).cache.hold(bytes.clone()));
        timeline.launches.insert(id, Launch { pe, kernel, began, started, cached });
    }

    /// The launch's last block has just ended.
    pub(crate) fn end_launch(self, id: LaunchId, stream: u64) {
        let mut timeline = self.lock();
        let (Launch { pe, kernel, began, cached, .. }, end) =
            (timeline.launches.remove(&id).expect("it has begun"), timeline.present);
        cached.iter().for_each(|bytes| timeline.memory(pe).cache.release(bytes));
        let name = timeline.record.kernels[kernel as usize];
        let activity = self.activity(kernel, Label::Text(name), Unit::Kernel, Basis::Others);
        timeline.record.add(activity, CoreId::card(pe), began, end.time, 0);
        timeline.record.end = timeline.record.end.max(end);
        timeline.stream_ends.insert(stream, end);
    }

    /// The task is a core of the launch, from the launch's start on. Its `rings` stay in the cache.
    pub(crate) fn take_core(
        self,
        id: LaunchId,
        mode: ExecutionMode,
        rings: Range<usize>,
    ) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let &Launch { pe, kernel, started, .. } = &timeline.launches[&id];
        let cached = &mut timeline.launches.get_mut(&id).expect("it has begun").cached;
        if !rings.is_empty() && !cached.contains(&rings) {
            cached.push(rings.clone());
            timeline.memory(pe).cache.hold(rings);
        }
        let numbers =
            if mode == ExecutionMode::Cube { CoreId::CUBE_CORES } else { CoreId::VECTOR_CORES };
        let mut all = numbers.map(|number| CoreId { number, ..CoreId::card(pe) });
        let free = all.find(|core| !timeline.cores.contains_key(core));
        let core = free.expect("a card has fewer cores than numbers for them");
        let task = TaskTiming::new(started.max(timeline.present), core, kernel);
        timeline.cores.insert(core, Core::default());
        timeline.start_task(self.task.id(), task);
        drop(timeline);
        self.sync()
    }

    /// Gives the core back. If guessed branches leave its time in doubt, it returns the branch to warn of.
    pub(crate) fn release_core(self) -> Option<Site> {
        let mut timeline = self.lock();
        let &mut TaskTiming { core, now, started, waited, .. } = timeline.task(self);
        let worked: Time =
            timeline.profile.delay(Constant::KernelStart) + now.time - started - waited;
        timeline.cores.remove(&core)?.margin.main_branch(worked)
    }

    /// The task is another warp of the block that `leader` has just begun.
    pub(crate) fn follow(self, leader: TaskId) {
        let mut timeline = self.lock();
        let &TaskTiming { core, kernel, .. } = &timeline.tasks[leader.index()];
        let task = TaskTiming { is_simt: true, ..TaskTiming::new(timeline.present, core, kernel) };
        timeline.start_task(self.task.id(), task);
    }

    /// The task is the CCU of `pe`, at work for a kernel.
    pub(crate) fn become_ccu(self, pe: u32, kernel: &'static str) {
        let mut timeline = self.lock();
        let kernel = timeline.record.kernel(kernel);
        let task = TaskTiming::new(timeline.present, CoreId::card(pe), kernel);
        timeline.cores.entry(task.core).or_default();
        timeline.start_task(self.task.id(), task);
    }
}
