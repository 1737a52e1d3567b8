//! The accesses that a later one may race with, by the bytes that they touch.
//!
//! Memory is cut into lines, each with a list of records. An access takes the place of the records
//! that it makes redundant. Unordered accesses of one kind to the same bytes are merged into one record, so
//! that the list stays short.

use std::ops::Range;
use std::sync::Arc;

use pto_ir::chip::WARP_SIZE;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::event::{Accessors, Event, Kind, LINE_BYTES, Landing, Observer, Record};
use super::pages::{PAGE_BYTES, pieces, remove_pages};
use super::vector_clock::ALL;

const _: () = assert!(PAGE_BYTES / LINE_BYTES == u32::BITS as usize);

/// An access that is being made.
pub(super) struct Access<'a> {
    pub(super) event: &'a Arc<Event>,
    pub(super) who: Accessors,
    pub(super) observer: Observer<'a>,
}

impl Access<'_> {
    pub(super) fn thread_at(&self, address: usize) -> u32 {
        self.who.at(address, self.event).first()
    }
}

/// An earlier access that a new one is not ordered after.
pub(super) struct Race {
    pub(super) earlier: Arc<Event>,
    pub(super) threads: [u32; 2],
    pub(super) address: usize,
}

type Line = SmallVec<[Record; 2]>;

/// Only the lines that have been touched, so that a scattered access does not pay for all.
#[derive(Default)]
struct Page {
    /// A bit for each.
    present: u32,
    lines: Vec<Line>,
}

impl Page {
    /// The bit of the line that has `address`, and the number of lines before it.
    fn locate(&self, address: usize) -> (u32, usize) {
        let bit = 1 << (address % PAGE_BYTES / LINE_BYTES);
        (bit, (self.present & (bit - 1)).count_ones() as usize)
    }

    fn line(&self, address: usize) -> Option<&Line> {
        let (bit, position) = self.locate(address);
        (self.present & bit != 0).then(|| &self.lines[position])
    }

    fn line_mut(&mut self, address: usize) -> &mut Line {
        let (bit, position) = self.locate(address);
        if self.present & bit == 0 {
            self.present |= bit;
            if self.lines.len() == self.lines.capacity() {
                self.lines.reserve_exact(self.lines.len().max(1));
            }
            self.lines.insert(position, Line::new());
        }
        &mut self.lines[position]
    }
}

#[derive(Default)]
pub(super) struct Shadow {
    pages: FxHashMap<usize, Page>,
    serial: u32,
}

impl Record {
    fn overlap(&self, bytes: &Range<u8>) -> Range<u8> {
        self.start.max(bytes.start)..self.end.min(bytes.end)
    }

    /// The part of `in_line` that it covers.
    fn addresses(&self, in_line: &Range<usize>) -> Range<usize> {
        let base = in_line.start / LINE_BYTES * LINE_BYTES;
        in_line.start.max(base + usize::from(self.start))
            ..in_line.end.min(base + usize::from(self.end))
    }

    fn members(&self) -> &[Self] {
        if self.event.merged.is_empty() { std::slice::from_ref(self) } else { &self.event.merged }
    }

    /// Whether `access` is the same threads' again, or another part of the same operation.
    fn is_continued_by(&self, access: &Access<'_>) -> bool {
        let (earlier, later) = (&self.event, access.event);
        let has_same_threads = self.who == access.who && self.who.form() != Accessors::LANES;
        earlier.origin.has_block_of(&later.origin)
            && earlier.merged.is_empty()
            && match earlier.landing {
                Landing::AtOnce => has_same_threads,
                Landing::Queued => (earlier.slot, earlier.time) == (later.slot, later.time),
                Landing::Put { .. } | Landing::Get => false,
            }
    }

    /// The first address in `bytes` at which `access` is not ordered after this record, which is not a
    /// merged one, and the two threads.
    fn unordered(&self, access: &Access<'_>, bytes: Range<usize>) -> Option<(usize, [u32; 2])> {
        if self.is_continued_by(access) || access.observer.sees_end(&self.event, ALL) {
            return None;
        }
        bytes.step_by(self.who.step().min(access.who.step())).find_map(|address| {
            let later = access.who.at(address, access.event);
            let mut pairs = self
                .who
                .at(address, &self.event)
                .each()
                .flat_map(|a| later.each().map(move |b| [a, b]));
            pairs
                .find(|&[a, b]| !access.observer.follows(b, &self.event, a))
                .map(|threads| (address, threads))
        })
    }

    fn merge(&mut self, new: Self) {
        if self.event.merged.is_empty() {
            self.event = Arc::new(Event {
                merged: vec![self.clone()],
                slot: None,
                ..Event::clone(&self.event)
            });
        }
        let header = Arc::make_mut(&mut self.event);
        header.time = header.time.max(new.event.time);
        // From now on only the launch's end covers them all.
        if !header.origin.has_block_of(&new.event.origin) || header.landing != new.event.landing {
            header.landing = Landing::Queued;
        }
        let merged = &mut header.merged;
        if merged.len() == merged.capacity() && merged.len() >= WARP_SIZE as usize {
            keep_last_of_each_thread(merged);
        }
        merged.push(new);
    }
}

fn keep_last_of_each_thread(merged: &mut Vec<Record>) {
    let mut seen = FxHashSet::default();
    merged.reverse();
    merged.retain(|Record { event, who, .. }| {
        event.landing != Landing::AtOnce || seen.insert((event.origin.block, *who, event.lanes))
    });
    merged.reverse();
    merged.reserve_exact(merged.len() / 2 + 1);
}

/// Whether the observer is ordered after someone who has read the byte at `address` since `write`. Such
/// a read has seen that write or a later one, so it is over, whatever else of its thread's is not.
fn was_seen(line: &Line, write: &Record, access: &Access<'_>, address: usize) -> bool {
    let is_witness = |kind| match kind {
        Kind::Poll | Kind::Atomic { fetches: true, .. } => true,
        // A wait vouches for a signal only if it needed it, and then the clock says so.
        Kind::Wait(_) => matches!(write.event.kind, Kind::Atomic { .. }) && write.serial % 2 == 1,
        _ => false,
    };
    let covers =
        |record: &&Record| (record.start..record.end).contains(&((address % LINE_BYTES) as u8));
    let witnesses = line.iter().filter(covers).filter(|record| is_witness(record.event.kind));
    let later = access.who.at(address, access.event);
    witnesses.flat_map(|record| record.members().iter().rev()).any(|witness| {
        let follows = |own| {
            witness
                .who
                .at(address, &witness.event)
                .each()
                .any(|thread| access.observer.follows(own, &witness.event, thread))
        };
        witness.serial > write.serial && later.each().all(follows)
    })
}

fn find_race(
    line: &Line,
    record: &Record,
    access: &Access<'_>,
    bytes: Range<usize>,
) -> Option<Race> {
    record.members().iter().find_map(|member| {
        let mut rest = bytes.clone();
        loop {
            let (address, threads) = member.unordered(access, rest.clone())?;
            if !member.event.kind.writes() || !was_seen(line, member, access, address) {
                return Some(Race { earlier: member.event.clone(), threads, address });
            }
            rest.start = address + 1;
        }
    })
}

impl Shadow {
    /// Begins an atomic or volatile access. An anonymous one is a local update that publishes nothing,
    /// so no signal's history has it.
    pub(super) fn advance(&mut self, is_anonymous: bool) {
        self.serial = (self.serial | 1).saturating_add(1 + u32::from(is_anonymous));
    }

    pub(super) fn record(&mut self, access: &Access<'_>, bytes: Range<usize>) -> Result<(), Race> {
        // The rows of a tile mostly meet the same few events.
        let mut ended = None;
        for in_page in pieces(bytes, PAGE_BYTES) {
            let page = self.pages.entry(in_page.start / PAGE_BYTES).or_default();
            for in_line in pieces(in_page, LINE_BYTES) {
                let line = page.line_mut(in_line.start);
                record_in_line(line, access, in_line, self.serial, &mut ended)?;
            }
        }
        Ok(())
    }

    fn line(&self, address: usize) -> Option<&Line> {
        self.pages.get(&(address / PAGE_BYTES))?.line(address)
    }

    /// Until the copy to these bytes has really landed, no read can have seen it.
    pub(super) fn set_in_flight(&mut self, bytes: Range<usize>, is_in_flight: bool) {
        let serial = if is_in_flight { u32::MAX } else { self.serial };
        for in_line in pieces(bytes, LINE_BYTES) {
            let Some(page) = self.pages.get_mut(&(in_line.start / PAGE_BYTES)) else { continue };
            let is_it = |record: &&mut Record| {
                matches!(record.event.kind, Kind::Write | Kind::WordWrite)
                    && !record.addresses(&in_line).is_empty()
            };
            page.line_mut(in_line.start)
                .iter_mut()
                .filter(is_it)
                .for_each(|record| record.serial = serial);
        }
    }

    /// Looks for a race on one word, and leaves no record.
    pub(super) fn race_at(&self, access: &Access<'_>, word: Range<usize>) -> Option<Race> {
        let line = self.line(word.start)?;
        let conflicts = |record: &&Record| record.event.kind.conflicts_with(access.event.kind);
        line.iter().filter(conflicts).find_map(|record| {
            let shared = record.addresses(&word);
            (!shared.is_empty()).then(|| find_race(line, record, access, shared))?
        })
    }

    /// The records of one byte, with their threads.
    fn at(&self, address: usize) -> impl Iterator<Item = &Record> {
        let offset = (address % LINE_BYTES) as u8;
        self.line(address)
            .into_iter()
            .flatten()
            .filter(move |record| (record.start..record.end).contains(&offset))
            .flat_map(Record::members)
    }

    pub(super) fn last_write(&self, address: usize) -> Option<(&Event, u32)> {
        let last = self
            .at(address)
            .filter(|record| record.event.kind.writes())
            .max_by_key(|record| record.serial)?;
        Some((&last.event, last.who.at(address, &last.event).first()))
    }

    /// The bytes around `address` that are still on record for `event`, as far as a report cares.
    pub(super) fn extent(&self, event: &Arc<Event>, address: usize) -> Range<usize> {
        const FARTHEST: usize = 1 << 24;
        let has =
            |&address: &usize| self.at(address).any(|record| Arc::ptr_eq(&record.event, event));
        let below = (0..address).rev().take(FARTHEST).take_while(has).count();
        address - below..address + (address..).take(FARTHEST).take_while(has).count().max(1)
    }

    /// The memory is about to be used for something else.
    pub(super) fn forget(&mut self, bytes: Range<usize>) {
        for edge in remove_pages(&mut self.pages, bytes) {
            let Some(page) = self.pages.get_mut(&(edge.start / PAGE_BYTES)) else { continue };
            for in_line in pieces(edge, LINE_BYTES) {
                erase(page.line_mut(in_line.start), &offsets(&in_line), |_| true);
            }
        }
    }
}

fn offsets(in_line: &Range<usize>) -> Range<u8> {
    let start = in_line.start % LINE_BYTES;
    start as u8..(start + in_line.len()) as u8
}

/// Takes `bytes` out of the records that `goes` picks among those that have some of them.
fn erase(line: &mut Line, bytes: &Range<u8>, mut goes: impl FnMut(&Record) -> bool) {
    for n in (0..line.len()).rev() {
        if line[n].overlap(bytes).is_empty() || !goes(&line[n]) {
            continue;
        }
        match (line[n].start < bytes.start, bytes.end < line[n].end) {
            (true, true) => {
                line.push(Record { start: bytes.end, ..line[n].clone() });
                line[n].end = bytes.start;
            }
            (true, false) => line[n].end = bytes.start,
            (false, true) => line[n].start = bytes.end,
            (false, false) => _ = line.swap_remove(n),
        }
    }
}

/// `ended` is an event that the observer knows to be over.
fn record_in_line(
    line: &mut Line,
    access: &Access<'_>,
    in_line: Range<usize>,
    serial: u32,
    ended: &mut Option<Arc<Event>>,
) -> Result<(), Race> {
    let (bytes, kind) = (offsets(&in_line), access.event.kind);
    let mut is_over = |record: &Record| {
        if ended.as_ref().is_some_and(|ended| Arc::ptr_eq(ended, &record.event))
            || record.is_continued_by(access)
        {
            return true;
        }
        let is_over = access.observer.sees_end(&record.event, ALL);
        if is_over && record.event.merged.is_empty() {
            *ended = Some(record.event.clone());
        }
        is_over
    };
    for record in line.iter() {
        let overlap = record.addresses(&in_line);
        if !overlap.is_empty() && record.event.kind.conflicts_with(kind) && !is_over(record) {
            find_race(line, record, access, overlap).map_or(Ok(()), Err)?;
        }
    }
    let overwrites = matches!(kind, Kind::Write | Kind::WordWrite);
    erase(line, &bytes, |record| match record.event.kind {
        earlier if overwrites => earlier == Kind::Poll || earlier.conflicts_with(kind),
        earlier => earlier == kind && is_over(record),
    });
    let new = Record {
        event: access.event.clone(),
        serial,
        who: access.who,
        start: bytes.start,
        end: bytes.end,
    };
    let is_like = |record: &Record| {
        (record.start, record.end) == (new.start, new.end)
            && record.event.kind == kind
            && record.event.origin.has_execution_of(&new.event.origin)
    };
    let precedes = |record: &Record| {
        Arc::ptr_eq(&record.event, &new.event)
            && (record.end, record.who, record.serial) == (new.start, new.who, serial)
    };
    match line.iter_mut().rev().find(|record| is_like(record) || precedes(record)) {
        Some(record) if record.end == new.start => record.end = new.end,
        Some(record) => record.merge(new),
        None => line.push(new),
    }
    Ok(())
}
