//! A core's pipes. Each runs its instructions in order, and waits only for the memory that they need.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::calendar::Calendar;
use super::flags::Flags;
use super::margins::Margin;
use super::record::{Moment, Time, Unit};
use super::sharing::{Arrivals, QueueId};
use crate::memory::Tensor;

/// Rows of the host's bytes.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub(super) start: usize,
    pub(super) end: usize,
    /// The bytes of a row, and from one row to the next. They are equal if the rows are not known.
    pub(super) width: usize,
    pub(super) pitch: usize,
}

impl From<Range<usize>> for Region {
    fn from(Range { start, end }: Range<usize>) -> Self {
        Self { start, end, width: 1, pitch: 1 }
    }
}

impl From<&Tensor> for Region {
    fn from(tensor: &Tensor) -> Self {
        let (layout, size) = (tensor.layout, tensor.element.size() as usize);
        let ([rows, cols], bounds) = (layout.face(), Self::from(tensor.bounds().bytes()));
        match layout.is_matrix() && layout.has_dense_rows() && rows > 1 && layout.pitch() > 0 {
            true => Self { width: cols * size, pitch: layout.pitch() * size, ..bounds },
            false => bounds,
        }
    }
}

impl Region {
    pub(super) fn bounds(&self) -> Range<usize> {
        self.start..self.end
    }

    /// Never misses an overlap. It may report a false one, unless both are windows of one matrix.
    fn overlaps(&self, other: &Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end) && {
            let (first, second) =
                if self.start <= other.start { (self, other) } else { (other, self) };
            let column = (second.start - first.start) % first.pitch;
            let is_beside = column >= first.width && column + second.width <= first.pitch;
            !(is_beside && first.pitch == second.pitch)
        }
    }
}

/// An instruction's use of memory.
struct Claim {
    region: Region,
    writes: bool,
    until: Moment,
}

#[derive(Default)]
pub(super) struct Core {
    /// When each pipe, or each session's queue on an engine, is free.
    pub(super) pipes: FxHashMap<(Unit, u32), Moment>,
    /// For each of those, the queue of its last copy that has taken turns on a link.
    pub(super) queues: FxHashMap<(Unit, u32), QueueId>,
    /// The ends of the last two loads from other cards, and of the last two stores to them.
    crossings: [[Moment; 2]; 2],
    claims: Vec<Claim>,
    pub(super) flags: Flags,
    /// The ends of the last few tile instructions, and of all.
    queued: VecDeque<Moment>,
    pub(super) drained: Moment,
    /// The end of all non-blocking transfers, and of each transfer that has an event.
    pub(super) quiet: Arrivals,
    pub(super) events: FxHashMap<u32, VecDeque<(u64, Arrivals)>>,
    /// Whether it has read a signal or met others, and so may know of their transfers.
    pub(super) has_listened: bool,
    /// What the warps of SIMT code share.
    pub(super) issue_slots: Calendar,
    pub(super) memory_port: Calendar,
    pub(super) margin: Margin,
}

impl Core {
    /// When the instructions that were issued so far let these be read and written.
    pub(super) fn ready(&self, read: &[Region], written: Option<&Region>) -> Moment {
        let is_in_the_way = |claim: &&Claim| {
            written.is_some_and(|region| region.overlaps(&claim.region))
                || (claim.writes && read.iter().any(|region| region.overlaps(&claim.region)))
        };
        self.claims.iter().filter(is_in_the_way).map(|claim| claim.until).max().unwrap_or_default()
    }

    /// Another core is at work on this memory until then.
    pub(super) fn withhold(&mut self, region: Region, until: Moment) {
        self.claims.push(Claim { region, writes: true, until });
    }

    /// When it may book a link for another tile. It has two booked at most, so that cores take turns.
    pub(super) fn link_turn(&self, writes: bool) -> Moment {
        self.crossings[usize::from(writes)][0]
    }

    pub(super) fn note_crossing(&mut self, writes: bool, end: Moment) {
        let ends: &mut [Moment; 2] = &mut self.crossings[usize::from(writes)];
        *ends = [ends[1], end];
    }

    /// Returns when there is room for another instruction.
    pub(super) fn make_room(&mut self, depth: usize) -> Moment {
        let is_full = self.queued.len() >= depth;
        self.queued.pop_front_if(|_| is_full).unwrap_or_default()
    }

    /// Notes an instruction that reads until one moment, and has written at the other.
    pub(super) fn claim(
        &mut self,
        present: Time,
        (read, freed): (&[Region], Moment),
        (written, done): (Region, Moment),
    ) {
        self.claims.retain(|claim| claim.until.time > present);
        let reading = |&region: &Region| Claim { region, writes: false, until: freed };
        self.claims.extend(read.iter().map(reading));
        self.claims.push(Claim { region: written, writes: true, until: done });
        self.queued.push_back(done);
        self.drained = self.drained.max(done);
    }
}
