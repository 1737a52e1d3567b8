//! Books tile instructions on their core's pipes, and on the memory and the link that they use.

use pto_codegen::Stop;
use pto_ir::ir::CorePipe;
use smallvec::SmallVec;

use super::basis::{Basis, Paced};
use super::clock::Clock;
use super::cores::{Core, Region};
use super::costs::{Cost, Work};
use super::lines::{Bursts, blame};
use super::memory::Demand;
use super::record::{Activity, CoreId, Label, Moment, Time};
use super::timeline::{TaskTiming, Timeline};
use crate::action::Step;
use crate::memory::Tensor;
use crate::profile::Constant;

/// The side of a load or a store that is in global memory.
struct Global {
    owner: u32,
    address: usize,
    bursts: Bursts,
    /// The bytes of its elements, and of the lines that hold them.
    bytes: u64,
    lines: u64,
    writes: bool,
    adds: bool,
}

impl Timeline {
    /// Books the memory and the link for what keeps a core's pipe `busy` from `start` on, and returns its end.
    fn book_global(&mut self, core: CoreId, global: &Global, start: Time, busy: Paced) -> Paced {
        let (&Global { owner, address, ref bursts, bytes, lines, writes, adds }, pe) =
            (global, u32::from(core.pe));
        let route: [u32; 2] = if writes { [pe, owner] } else { [owner, pe] };
        self.network.count(route, bytes);
        let linked: Paced = self.book_link(route, start, lines, true);
        let uncached: u64 = self.uncached(owner, address, bursts, lines);
        let demand: Demand = Demand { bytes: lines, uncached, adds, crosses: owner != pe };
        // Terms can be added only when they have come.
        let served: Paced = self.book_memory(owner, if adds { linked.time } else { start }, demand);
        if owner == pe {
            self.memory(pe).note_delay(core, start, served.time.saturating_sub(start + busy.time));
        }
        let alone: Paced = busy.max(self.profile.crossing(route, lines, true));
        let is_link_slower: bool = adds && 2 * (linked.time - start) > served.time - start;
        let limit: Paced =
            if is_link_slower { Paced { by: linked.by, ..served } } else { linked.max(served) };
        let end: Paced = alone.within(start, limit);
        Paced { by: blame(end.by, bytes, lines), ..end }
    }
}

impl Clock<'_> {
    /// Issues a step of a tile instruction. Its `pipe` is given if the kernel has flags.
    pub(crate) fn instruct(
        self,
        label: Label,
        step: &Step<'_>,
        pipe: Option<CorePipe>,
    ) -> Result<(), Stop> {
        let read = SmallVec::<[Region; 3]>::from_iter(
            step.from.iter().skip(step.mask().iter().len()).map(Region::from),
        );
        let (read, written, mut timeline) = (&read[..], Region::from(step.to), self.lock());
        let pe: u32 = timeline.task(self).pe();
        let (work, bytes): (Work, u64) = Work::of(step, pe);
        let side = |owner: u32, tensor: &Tensor, region: Region, writes: bool| {
            let bursts: Bursts = timeline.profile.bursts_of(tensor);
            let lines: u64 = timeline.profile.lines(&bursts);
            Global { owner, address: region.start, bursts, bytes, lines, writes, adds: step.adds() }
        };
        let global: Option<Global> = match work {
            Work::Load(owner) => Some(side(owner, &step.from[0], read[0], false)),
            Work::Store { owner, .. } => Some(side(owner, step.to, written, true)),
            _ => None,
        };
        let global: Option<&Global> = global.as_ref();
        let remote: Option<&Global> = global.filter(|global| global.owner != pe);
        timeline.settle(self);
        let depth: usize = timeline.profile.value(Constant::QueuedInstructions) as usize;
        let room: Moment = timeline.core(self).make_room(depth);
        let issued: Moment = timeline.task(self).issued().max(room);
        timeline.task(self).skip_to(room);
        // What all share is booked in the order of issue.
        if global.is_some() {
            if let Some(&Global { writes, .. }) = remote {
                let turn: Moment = timeline.core(self).link_turn(writes);
                timeline.task(self).skip_to(turn);
            }
            drop(timeline);
            self.sync()?;
            timeline = self.lock();
        }
        timeline.task(self).note_issue(issued);
        let &mut TaskTiming { now, core: id, .. } = timeline.task(self);
        // A store that narrows an accumulator's sums still has to read them whole.
        let moved: u64 = global.map_or(bytes, |global| global.lines.max(step.from[0].byte_count()));
        let Cost { unit, busy, latencies, packing } =
            timeline.profile.instruction(work, moved, pe, id.is_cube());
        let core: &mut Core = timeline.core(self);
        let held: Moment = pipe.map(|pipe| core.flags.held(pipe)).unwrap_or_default();
        let turn: Moment = held.max(*core.pipes.entry((unit, 0)).or_default());
        let earliest: Moment = if global.is_some() { now } else { issued };
        let start: Moment = core.ready(read, Some(&written)).max(earliest).max(turn);
        let end: Paced = match global {
            Some(global) => timeline.book_global(id, global, start.time, busy),
            None => Paced { time: start.time + busy.time, ..busy },
        };
        let activity: Activity = Activity {
            communicates: remote.is_some(),
            ..timeline.activity(self, label, unit, Basis::Work(end.by, latencies))
        };
        let end: Moment = timeline.record.add(activity, id, start, end.time, bytes);
        let done: Moment = end.plus(packing + timeline.profile.latency(latencies));
        let core: &mut Core = timeline.core(self);
        core.pipes.insert((unit, 0), end);
        pipe.inspect(|&pipe| core.flags.note_instruction(pipe, done));
        core.claim(issued.time, (read, end), (written, done));
        remote.inspect(|remote| core.note_crossing(remote.writes, end));
        self.check_limits(&timeline, done.time)?;
        if let Work::Store { owner, .. } = work {
            timeline.watchers.note_store(now.time, owner, written.bounds(), done);
            drop(timeline);
            self.wrote(written.bounds());
        }
        Ok(())
    }

    /// When the instructions that the core has issued are done with this memory.
    pub(crate) fn last_use(self, memory: &Tensor) -> Result<Moment, Stop> {
        self.sync()?;
        let mut timeline = self.lock();
        Ok(timeline.core(self).ready(&[], Some(&memory.into())).max(timeline.task(self).now))
    }

    /// No instruction of the core can use this memory before `moment`.
    pub(crate) fn withhold(self, memory: &Tensor, moment: Moment) {
        self.lock().core(self).withhold(memory.into(), moment);
    }
}
