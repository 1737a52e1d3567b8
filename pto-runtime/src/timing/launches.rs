//! Hosts, launches, and the cores that those take.

use std::ops::Range;

use pto_codegen::Stop;
use pto_ir::ir::ExecutionMode;

use super::clock::{Flow, LINE_BYTES};
use super::cores::Core;
use super::record::{Activity, Seat, Unit};
use super::{Clock, Label, Moment, Time, Timeline};
use crate::launch_info::LaunchInfo;
use crate::profile::Constant;
use crate::scheduler::TaskId;

/// A host's copies take no time, so one that makes this many in a row is made to pause. It may be polling.
const CALLS_PER_INSTANT: u32 = 256;
const LEAST_PAUSE: Time = 1_000_000;

/// Anything that no other running launch has.
pub(crate) type LaunchId = usize;

pub(super) struct Launch {
    pe: u32,
    kernel: u32,
    began: Moment,
    started: Moment,
    /// Its buffers that fit the cache, with a bit for each line at which an access has started or ended.
    cached: Vec<(Range<usize>, Vec<u64>)>,
}

#[derive(Default)]
pub(super) struct Host {
    /// When it last waited for a stream, and how often it did at that time.
    calls: (Time, u32),
    /// The end of the non-blocking transfers that any core may have heard of.
    pub(super) announced: Moment,
}

impl Timeline {
    /// How many of the bytes within `bounds` the card's memory has to serve: all, unless the launch has been there before.
    pub(super) fn uncached(&mut self, clock: Clock<'_>, bounds: Range<usize>, bytes: u64) -> u64 {
        let launch = self.flow(clock).launch;
        let mut cached =
            self.launches.get_mut(&launch).into_iter().flat_map(|launch| &mut launch.cached);
        let Some((buffer, visited)) = cached.find(|(buffer, _)| buffer.contains(&bounds.start))
        else {
            return bytes;
        };
        let lines = [bounds.start, bounds.end.saturating_sub(1).max(bounds.start)]
            .map(|address| address / LINE_BYTES - buffer.start / LINE_BYTES);
        visited.resize(visited.len().max(lines[1] / 64 + 1), 0);
        let is_known = lines.iter().all(|line| visited[line / 64] >> (line % 64) & 1 == 1);
        lines.iter().for_each(|line| visited[line / 64] |= 1 << (line % 64));
        if is_known { 0 } else { bytes }
    }

    fn add_on_card(
        &mut self,
        clock: Clock<'_>,
        (pe, kernel): (u32, u32),
        (label, unit): (&'static str, Unit),
        start: Moment,
        end: Time,
    ) -> Moment {
        let activity = Activity {
            kernel,
            site: clock.site,
            label: Label::Text(label),
            unit,
            communicates: false,
        };
        self.record.add(activity, Seat::card(pe), start, end, 0)
    }

    fn set_flow(&mut self, task: TaskId, flow: Flow) {
        self.flows.resize_with(self.flows.len().max(task.index() + 1), Flow::default);
        self.watchers.clear(task, &mut self.flows[task.index()].watch);
        self.flows[task.index()] = flow;
    }
}

impl Clock<'_> {
    /// The host makes a launch call.
    pub(crate) fn submit(self, pe: u32, kernel: &'static str) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let (kernel, start) = (timeline.record.kernel(kernel), timeline.present);
        let end = start.time + timeline.profile.delay(Constant::HostLaunch);
        let end = timeline.add_on_card(self, (pe, kernel), ("launch", Unit::Host), start, end);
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
        let end = match last.filter(|_| ending.time + delay > present.time) {
            Some(kernel) => {
                let end = timeline.add_on_card(
                    self,
                    (pe, kernel),
                    ("synchronize", Unit::Host),
                    ending,
                    ending.time + delay,
                );
                timeline.record.end = timeline.record.end.max(end);
                end
            }
            None if is_polling && self.task.is_anything_due() => {
                let kernel = timeline.record.kernels.len() as u32 - 1;
                timeline.add_on_card(
                    self,
                    (pe, kernel),
                    ("polling", Unit::Host),
                    present,
                    present.time + delay.max(LEAST_PAUSE),
                )
            }
            None => return Ok(()),
        };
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
        let started =
            timeline.add_on_card(self, (pe, kernel), ("kernel start", Unit::Start), began, started);
        let capacity = timeline.profile.value(Constant::Cache) * f64::from(1 << 20);
        let cached = info
            .buffers()
            .map(|(_, bytes)| bytes)
            .filter(|buffer| buffer.len() as f64 <= capacity)
            .map(|buffer| (buffer, Vec::new()));
        timeline
            .launches
            .insert(id, Launch { pe, kernel, began, started, cached: cached.collect() });
    }

    /// Its last block has just ended.
    pub(crate) fn end_launch(self, id: LaunchId, stream: u64) {
        let mut timeline = self.lock();
        let (Launch { pe, kernel, began, .. }, end) =
            (timeline.launches.remove(&id).expect("it has begun"), timeline.present);
        let name = timeline.record.kernels[kernel as usize];
        timeline.add_on_card(self, (pe, kernel), (name, Unit::Kernel), began, end.time);
        timeline.record.end = timeline.record.end.max(end);
        timeline.stream_ends.insert(stream, end);
    }

    /// The task is a core of the launch, from the launch's start on.
    pub(crate) fn take_core(self, id: LaunchId, mode: ExecutionMode) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let &Launch { pe, kernel, started, .. } = &timeline.launches[&id];
        let mut seats =
            if mode == ExecutionMode::Cube { Seat::CUBE_CORES } else { Seat::VECTOR_CORES }
                .map(|number| Seat { number, ..Seat::card(pe) });
        let seat = seats
            .find(|seat| !timeline.cores.contains_key(seat))
            .expect("a card has fewer cores than seats");
        let flow = Flow::new(started.max(timeline.present), seat, id, kernel, false);
        timeline.cores.insert(seat, Core::default());
        timeline.set_flow(self.task.id(), flow);
        drop(timeline);
        self.sync()
    }

    pub(crate) fn release_core(self) {
        let mut timeline = self.lock();
        let seat = timeline.flow(self).seat;
        timeline.cores.remove(&seat);
    }

    /// The task is another warp of the block that `leader` has just begun.
    pub(crate) fn follow(self, leader: TaskId) {
        let mut timeline = self.lock();
        let &Flow { seat, launch, kernel, .. } = &timeline.flows[leader.index()];
        let flow = Flow::new(timeline.present, seat, launch, kernel, true);
        timeline.set_flow(self.task.id(), flow);
    }

    /// The task is the CCU of `pe`, at work for a kernel.
    pub(crate) fn become_ccu(self, pe: u32, kernel: &'static str) {
        let mut timeline = self.lock();
        let flow = Flow::new(
            timeline.present,
            Seat::card(pe),
            LaunchId::default(),
            timeline.record.kernel(kernel),
            false,
        );
        timeline.cores.entry(flow.seat).or_default();
        timeline.set_flow(self.task.id(), flow);
    }
}
