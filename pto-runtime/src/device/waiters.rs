//! What the waiting tasks of a world read, and what their tallies write.
//!
//! A loop that counts in memory while it waits may be what another task is waiting for. It must then
//! go on, so each such loop enters its tallies here, and is told if any waiting task reads them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use crate::scheduler::{Task, Waker};

/// Stretches of the host's addresses, in order and apart.
pub(super) struct Footprint(Vec<Range<usize>>);

impl FromIterator<Range<usize>> for Footprint {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let mut ranges = Vec::from_iter(ranges.into_iter().filter(|range| !range.is_empty()));
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        Self(ranges)
    }
}

impl Footprint {
    fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().any(|own| {
            let next = other.0.partition_point(|range| range.end <= own.start);
            other.0.get(next).is_some_and(|range| range.start < own.end)
        })
    }
}

struct Writer {
    tallies: Footprint,
    waker: Waker,
    is_awaited: Arc<AtomicBool>,
}

#[derive(Default)]
struct Entries {
    made: u64,
    readers: BTreeMap<u64, Footprint>,
    writers: BTreeMap<u64, Writer>,
}

#[derive(Default)]
pub(super) struct Waiters {
    entries: Mutex<Entries>,
    has_had_tallies: AtomicBool,
}

/// A task's entry, which lasts until this is dropped.
pub(crate) struct Enrolment {
    waiters: Arc<Waiters>,
    number: u64,
    is_awaited: Arc<AtomicBool>,
    /// Whether it has given another task a reason to go on, which counts as progress.
    pub(super) has_roused: bool,
}

impl Waiters {
    #[inline]
    pub(super) fn has_had_tallies(&self) -> bool {
        self.has_had_tallies.load(SeqCst)
    }

    pub(super) fn enrol(
        self: &Arc<Self>,
        task: Task<'_>,
        inputs: Footprint,
        tallies: Footprint,
    ) -> Enrolment {
        let (mut entries, mut has_roused) = (self.entries.lock(), false);
        for writer in entries.writers.values().filter(|writer| writer.tallies.overlaps(&inputs)) {
            if !writer.is_awaited.swap(true, SeqCst) {
                task.wake(writer.waker);
                has_roused = true;
            }
        }
        entries.made += 1;
        let (number, is_awaited) = (entries.made, Arc::<AtomicBool>::default());
        entries.readers.insert(number, inputs);
        if !tallies.0.is_empty() {
            has_roused |= !self.has_had_tallies.swap(true, SeqCst);
            is_awaited.store(entries.readers.values().any(|read| read.overlaps(&tallies)), SeqCst);
            let writer = Writer { tallies, waker: task.waker(), is_awaited: is_awaited.clone() };
            entries.writers.insert(number, writer);
        }
        Enrolment { waiters: self.clone(), number, is_awaited, has_roused }
    }
}

impl Enrolment {
    /// Whether some waiting task reads what this one's tallies write.
    pub(super) fn is_awaited(&self) -> bool {
        self.is_awaited.load(SeqCst)
    }
}

impl Drop for Enrolment {
    fn drop(&mut self) {
        let mut entries = self.waiters.entries.lock();
        entries.readers.remove(&self.number);
        entries.writers.remove(&self.number);
    }
}
