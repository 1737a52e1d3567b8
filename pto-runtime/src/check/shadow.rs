//! The accesses that a later one may race with, by the bytes that they touch.
//!
//! Memory is cut into lines, each with a list of records. An access takes the place of the records
//! that it makes redundant. Unordered accesses of one kind to the same bytes are merged into one
//! record, so that the list stays short.
//!
//! A volatile load races with nothing. It is on record only as a *witness*: it has seen the writes
//! that landed before it, so they are over for whoever is ordered after it.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::event::{Event, Kind, Record};
use super::pages::{LINE_BYTES, Lines, PAGE_BYTES, offsets, pieces};
use super::record::{Access, Verdicts};

/// The serial number of a write that has not landed, and so cannot have been seen.
const IN_FLIGHT: u32 = u32::MAX;

/// An earlier access that a new one is not ordered after.
pub(super) struct Race {
    pub(super) earlier: Arc<Event>,
    pub(super) threads: [u32; 2],
    pub(super) address: usize,
}

type Line = SmallVec<[Record; 2]>;

#[derive(Default)]
pub(super) struct Shadow {
    lines: Lines<Line>,
    serial: u32,
    verdicts: Verdicts,
}

/// Whether the observer is ordered after someone who has read the byte at `address` since the write with
/// this serial number. Such a read has seen that write or a later one, so it is over, whatever else of
/// its thread's is not.
fn was_seen(line: &Line, write: &Event, serial: u32, access: &Access<'_>, address: usize) -> bool {
    let is_witness = |record: &&Record| match record.event.kind {
        Kind::Poll | Kind::Atomic { fetches: true, .. } => true,
        // A wait vouches for a signal only if it needed it, and then the clock says so.
        Kind::Wait(_) => matches!(write.kind, Kind::Atomic { .. }) && serial % 2 == 1,
        _ => false,
    };
    let witnesses = line.iter().filter(|record| record.covers(address)).filter(is_witness);
    let later = access.who.at(address, access.event);
    witnesses.flat_map(|record| record.members().iter().rev()).any(|witness| {
        let follows = |own| {
            let mut threads = witness.who.at(address, &witness.event).each();
            threads.any(|thread| access.observer.follows(own, &witness.event, thread))
        };
        witness.serial > serial && later.each().all(follows)
    })
}

/// A race with one of the record's members that `matters`.
fn find_race(
    line: &Line,
    record: &Record,
    access: &Access<'_>,
    bytes: Range<usize>,
    matters: impl Fn(&Event, u32) -> bool,
) -> Option<Race> {
    record.members().iter().find_map(|member| {
        let (event, mut rest) = (&member.event, bytes.clone());
        if record.members().len() > 1 && member.is_over(access.observer) {
            return None;
        }
        loop {
            let (address, threads) = member.unordered(access, rest.clone())?;
            let is_excused = !matters(event, threads[0])
                || (event.kind.writes() && was_seen(line, event, member.serial, access, address));
            if !is_excused {
                return Some(Race { earlier: event.clone(), threads, address });
            }
            // The verdict is the same up to the next byte of another thread or another record.
            let step = member.who.step().min(access.who.step());
            let edges = line.iter().flat_map(|record| [record.start, record.end]);
            let base = address / LINE_BYTES * LINE_BYTES;
            let next = edges.map(|edge| base + usize::from(edge)).filter(|&edge| edge > address);
            let finest = line.iter().map(|record| record.who.step()).fold(step, usize::min);
            rest.start = next.fold((address | (finest - 1)) + 1, usize::min);
        }
    })
}

impl Shadow {
    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Begins an atomic or volatile access. An anonymous one is a local update that publishes nothing,
    /// so no signal's history has it.
    pub(super) fn advance(&mut self, is_anonymous: bool) {
        self.serial = (self.serial | 1).saturating_add(1 + u32::from(is_anonymous));
    }

    /// The serial number of what is recorded now.
    pub(super) fn serial(&self) -> u32 {
        self.serial
    }

    /// Checks an access for races, and puts it on record.
    pub(super) fn record(&mut self, access: &Access<'_>, bytes: Range<usize>) -> Result<(), Race> {
        self.verdicts.begin(access.observer);
        for in_page in pieces(bytes, PAGE_BYTES) {
            let page = self.lines.page(in_page.start);
            for in_line in pieces(in_page, LINE_BYTES) {
                let line = page.entry(in_line.start);
                record_in_line(line, access, in_line, self.serial, &mut self.verdicts)?;
            }
        }
        Ok(())
    }

    /// Puts a volatile load of one word on record, unless it would vouch for nothing new.
    pub(super) fn witness(&mut self, access: &Access<'_>, word: Range<usize>) {
        let (Some(line), bytes) = (self.lines.get_mut(word.start), offsets(&word)) else { return };
        let has_it = |record: &&Record| !record.overlap(&bytes).is_empty();
        let writes = line.iter().filter(has_it).filter(|record| record.event.kind.writes());
        let landed = writes.filter_map(|record| {
            let serials = record.members().iter().rev().map(|member| member.serial);
            serials.into_iter().find(|&serial| serial != IN_FLIGHT)
        });
        let Some(serial) = landed.max().map(|last| last + 1) else { return };
        // Later writes must not seem to have been seen.
        self.serial = self.serial.max(serial.saturating_add(serial % 2));
        let is_earlier = |record: &Record| {
            record.event.kind == Kind::Poll
                && (record.is_continued_by(access) || record.is_over(access.observer))
        };
        let is_as_good = |record: &Record| {
            record.serial == serial
                && record.overlap(&bytes) == bytes
                && record.event.merged.is_empty()
                && is_earlier(record)
        };
        if line.iter().any(is_as_good) {
            return;
        }
        // Later atomics leave a put on record, so its first witness must stay too.
        let of_kind =
            |kind: Kind| line.iter().filter(has_it).filter(move |it| it.event.kind == kind);
        let puts = of_kind(Kind::Write).chain(of_kind(Kind::WordWrite));
        let first = puts.map(|put| put.serial).max().and_then(|put| {
            of_kind(Kind::Poll).map(|poll| poll.serial).filter(|&seen| seen > put).min()
        });
        let may_go = |record: &Record| record.serial == serial || Some(record.serial) != first;
        erase(line, &bytes, |record| may_go(record) && is_earlier(record));
        insert(line, access, bytes, serial, may_go);
    }

    /// Until the copy to these bytes has really landed, no read can have seen it.
    pub(super) fn set_in_flight(&mut self, bytes: Range<usize>, is_in_flight: bool) {
        let serial = if is_in_flight { IN_FLIGHT } else { self.serial };
        self.lines.visit(bytes, |line, in_line| {
            let is_it = |record: &&mut Record| {
                matches!(record.event.kind, Kind::Write | Kind::WordWrite)
                    && !record.addresses(&in_line).is_empty()
            };
            line.iter_mut().filter(is_it).for_each(|record| record.serial = serial);
        });
    }

    /// Looks for an access to `bytes` that `access` is not ordered after, and leaves no record. The
    /// access must be of a kind that `conflicts`, and be one that `matters`, given its thread.
    pub(super) fn find_unordered(
        &self,
        access: &Access<'_>,
        bytes: Range<usize>,
        conflicts: impl Fn(Kind) -> bool,
        matters: impl Fn(&Event, u32) -> bool,
    ) -> Option<Race> {
        pieces(bytes, LINE_BYTES).find_map(|in_line| {
            let line = self.lines.get(in_line.start)?;
            line.iter().filter(|record| conflicts(record.event.kind)).find_map(|record| {
                let shared = record.addresses(&in_line);
                let is_open = !shared.is_empty() && !record.is_over(access.observer);
                is_open.then(|| find_race(line, record, access, shared, &matters))?
            })
        })
    }

    /// Looks for a race, and leaves no record.
    pub(super) fn find_race(&self, access: &Access<'_>, bytes: Range<usize>) -> Option<Race> {
        let conflicts = |kind: Kind| kind.conflicts_with(access.event.kind);
        self.find_unordered(access, bytes, conflicts, |_, _| true)
    }

    /// Whether `access` follows a witness of a write to `address` that has this serial number.
    pub(super) fn was_seen(
        &self,
        write: &Event,
        serial: u32,
        access: &Access<'_>,
        address: usize,
    ) -> bool {
        self.lines.get(address).is_some_and(|line| was_seen(line, write, serial, access, address))
    }

    /// The accesses to some of `bytes`, each with the first address that it has there.
    pub(super) fn accesses(&self, bytes: Range<usize>) -> impl Iterator<Item = (&Record, usize)> {
        pieces(bytes, LINE_BYTES).flat_map(|in_line| {
            let records = self.lines.get(in_line.start).into_iter().flatten();
            let shared = records.map(move |record| (record, record.addresses(&in_line)));
            shared.filter(|(_, shared)| !shared.is_empty()).flat_map(|(record, shared)| {
                record.members().iter().map(move |member| (member, shared.start))
            })
        })
    }

    /// The last write of a byte, and its thread.
    pub(super) fn last_write(&self, address: usize) -> Option<(&Arc<Event>, u32)> {
        let records = self.lines.get(address)?.iter();
        let writes = records.filter(|record| record.covers(address) && record.event.kind.writes());
        let lasts = writes.filter_map(|record| record.members().last());
        let last = lasts.max_by_key(|record| record.serial)?;
        Some((&last.event, last.who.at(address, &last.event).first()))
    }

    /// The bytes around `address` that are still on record for `event`, as far as a report cares.
    pub(super) fn extent(&self, event: &Arc<Event>, address: usize) -> Range<usize> {
        const FARTHEST: usize = 1 << 24;
        let has = |&address: &usize| {
            self.accesses(address..address + 1).any(|(record, _)| Arc::ptr_eq(&record.event, event))
        };
        let below = (0..address).rev().take(FARTHEST).take_while(has).count();
        address - below..address + (address..).take(FARTHEST).take_while(has).count().max(1)
    }

    /// The memory is about to be used for something else.
    pub(super) fn forget(&mut self, bytes: Range<usize>) {
        self.lines.forget(bytes, |line, bytes| erase(line, &bytes, |_| true));
    }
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

/// Adds a record. It extends the same operation's record of the bytes before it, and is then merged
/// with any that is like it.
fn insert(
    line: &mut Line,
    access: &Access<'_>,
    bytes: Range<u8>,
    serial: u32,
    may_merge: impl Fn(&Record) -> bool,
) {
    let precedes = |record: &Record| {
        (record.end, record.who, record.serial) == (bytes.start, access.who, serial)
            && Arc::ptr_eq(&record.event, access.event)
    };
    let new = match line.iter().rposition(precedes) {
        Some(n) => Record { end: bytes.end, ..line.swap_remove(n) },
        None => {
            let (event, who) = (access.event.clone(), access.who);
            Record { event, serial, who, start: bytes.start, end: bytes.end }
        }
    };
    match line.iter_mut().rev().find(|record| record.is_like(&new) && may_merge(record)) {
        Some(record) => record.merge(new),
        None => line.push(new),
    }
}

fn record_in_line(
    line: &mut Line,
    access: &Access<'_>,
    in_line: Range<usize>,
    serial: u32,
    verdicts: &mut Verdicts,
) -> Result<(), Race> {
    let (bytes, kind) = (offsets(&in_line), access.event.kind);
    let (overwrites, mut may_erase) = (matches!(kind, Kind::Write | Kind::WordWrite), false);
    for record in line.iter().filter(|record| !record.overlap(&bytes).is_empty()) {
        may_erase |= overwrites || record.event.kind == kind;
        if record.event.kind.conflicts_with(kind) && !verdicts.is_over(record, access) {
            let shared = record.addresses(&in_line);
            find_race(line, record, access, shared, |_, _| true).map_or(Ok(()), Err)?;
        }
    }
    if may_erase {
        erase(line, &bytes, |record| match record.event.kind {
            earlier if overwrites => earlier == Kind::Poll || earlier.conflicts_with(kind),
            earlier => earlier == kind && verdicts.is_over(record, access),
        });
    }
    insert(line, access, bytes, serial, |_| true);
    Ok(())
}
