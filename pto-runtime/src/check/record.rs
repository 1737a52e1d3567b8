//! Compares one record of shadow memory with a new access, and merges records.

use std::ops::Range;
use std::sync::Arc;

use pto_ir::chip::WARP_SIZE;
use rustc_hash::FxHashMap;

use super::event::{Accessors, Event, Kind, Landing, Observer, Record, Slot};
use super::pages::{LINE_BYTES, pieces};
use super::vector_clock::{ALL, EVERY_BLOCK, VectorClock};

/// An access that is being made.
#[derive(Clone, Copy)]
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

impl Record {
    pub(super) fn overlap(&self, bytes: &Range<u8>) -> Range<u8> {
        self.start.max(bytes.start)..self.end.min(bytes.end)
    }

    pub(super) fn covers(&self, address: usize) -> bool {
        (self.start..self.end).contains(&((address % LINE_BYTES) as u8))
    }

    /// The part of `in_line` that it covers.
    pub(super) fn addresses(&self, in_line: &Range<usize>) -> Range<usize> {
        let base = in_line.start / LINE_BYTES * LINE_BYTES;
        in_line.start.max(base + usize::from(self.start))
            ..in_line.end.min(base + usize::from(self.end))
    }

    pub(super) fn members(&self) -> &[Self] {
        if self.event.merged.is_empty() { std::slice::from_ref(self) } else { &self.event.merged }
    }

    /// Its thread if it has just one, or else [`ALL`].
    fn thread(&self) -> u32 {
        let is_alone = self.who.form() == Accessors::ONE && self.event.merged.is_empty();
        if is_alone { self.who.at(0, &self.event).first() } else { ALL }
    }

    /// A quick test, which may miss that each of several threads' accesses is over.
    pub(super) fn is_over(&self, observer: Observer<'_>) -> bool {
        observer.sees_end(&self.event, self.thread())
    }

    /// Whether `access` is the same threads' again, or another part of the same operation.
    pub(super) fn is_continued_by(&self, access: &Access<'_>) -> bool {
        let (earlier, later) = (&self.event, access.event);
        let has_same_threads = self.who == access.who
            && (self.who.form() != Accessors::LANES || earlier.lanes == later.lanes);
        earlier.origin.has_block_of(&later.origin)
            && earlier.merged.is_empty()
            && match earlier.landing {
                // Several lanes do not follow each other's writes.
                Landing::AtOnce if self.who.form() == Accessors::LANES => {
                    has_same_threads && earlier.kind == later.kind && !later.kind.writes()
                }
                Landing::AtOnce => has_same_threads,
                Landing::Queued => (earlier.slot, earlier.time) == (later.slot, later.time),
                Landing::Put { .. } | Landing::Get => false,
            }
    }

    /// The first address in `bytes` at which `access` is not ordered after this record, which is not a
    /// merged one, and the two threads.
    pub(super) fn unordered(
        &self,
        access: &Access<'_>,
        bytes: Range<usize>,
    ) -> Option<(usize, [u32; 2])> {
        if self.is_continued_by(access) {
            return None;
        }
        let word = if let Slot::Word(size) = self.event.slot { size.into() } else { LINE_BYTES };
        pieces(bytes, self.who.step().min(access.who.step()).min(word)).find_map(|piece| {
            let address = piece.start;
            let (earlier, later) =
                (self.who.at(address, &self.event), access.who.at(address, access.event));
            let is_own = self.event.landing == Landing::AtOnce
                && self.event.origin.has_block_of(access.observer.origin);
            let threads = earlier.each().find_map(|a| {
                let b = later.each().find(|&b| !is_own || a != b)?;
                (!access.observer.sees_end(&self.event, a)).then_some([a, b])
            })?;
            let has_landed = access.observer.sees_store(&self.event, address, self.serial);
            (!has_landed).then_some((address, threads))
        })
    }

    /// Whether `other` could become one of its members.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let chain = |record: &Self| record.event.origin.agent(ALL).whole_chain();
        (self.start, self.end) == (other.start, other.end)
            && self.event.kind == other.event.kind
            && chain(self) == chain(other)
    }

    /// Makes `new` a member. The merged record's own event is over only when every member is.
    pub(super) fn merge(&mut self, new: Self) {
        if self.event.merged.is_empty() {
            self.event = Arc::new(Event {
                merged: vec![self.clone()],
                slot: Slot::None,
                ..Event::clone(&self.event)
            });
        }
        let header = Arc::make_mut(&mut self.event);
        header.time = header.time.max(new.event.time);
        if !header.origin.has_block_of(&new.event.origin) {
            header.origin.block = EVERY_BLOCK;
        }
        if header.landing != new.event.landing {
            let needs_quiet = [header.landing, new.event.landing]
                .iter()
                .any(|landing| matches!(landing, Landing::Put { .. } | Landing::Get));
            header.origin.block = EVERY_BLOCK;
            header.landing = if needs_quiet { Landing::Get } else { Landing::Queued };
        }
        let merged = &mut header.merged;
        if merged.len() == merged.capacity() && merged.len() >= WARP_SIZE as usize {
            keep_one_of_each_thread(merged);
        }
        merged.push(new);
    }
}

/// A thread's last access stands for its earlier ones. Among witnesses of the same writes, the first
/// is the better one.
fn keep_one_of_each_thread(merged: &mut Vec<Record>) {
    let (mut kept, mut places) = (Vec::<Record>::new(), FxHashMap::default());
    for record in merged.drain(..) {
        let Event { origin, lanes, landing, kind, .. } = &*record.event;
        let key = (origin.execution.ordinal, origin.block, record.who, *lanes);
        let place = match landing {
            Landing::AtOnce => *places.entry(key).or_insert(kept.len()),
            _ => kept.len(),
        };
        match kept.get_mut(place) {
            Some(earlier) if *kind == Kind::Poll && earlier.serial == record.serial => {}
            Some(earlier) => *earlier = record,
            None => kept.push(record),
        }
    }
    kept.sort_by_key(|record| record.serial);
    kept.reserve_exact(kept.len() / 2 + 1);
    *merged = kept;
}

/// The last few events that one clock was asked about. The rows of a tile, and the lanes of a warp,
/// mostly meet the same ones.
#[derive(Default)]
pub(super) struct Verdicts {
    /// The observer's clock, its PE and its target.
    observer: (VectorClock, u32, Option<u32>),
    /// Whether every thread's part in the event is over.
    events: [Option<(Arc<Event>, bool)>; 4],
    next: usize,
}

impl Verdicts {
    pub(super) fn begin(&mut self, Observer { clock, origin, delivers_to }: Observer<'_>) {
        let (last, pe, target) = &self.observer;
        if !last.is(clock) || (*pe, *target) != (origin.execution.pe, delivers_to) {
            *self = Self {
                observer: (clock.clone(), origin.execution.pe, delivers_to),
                ..Self::default()
            };
        }
    }

    pub(super) fn is_over(&mut self, record: &Record, access: &Access<'_>) -> bool {
        let (event, observer) = (&record.event, access.observer);
        let is_merged = !event.merged.is_empty();
        // The access may be merged into such a record, which would be slow if the record were held here.
        if is_merged && event.kind == access.event.kind {
            let is_running = event.origin.has_execution_of(observer.origin)
                && (event.origin.block == EVERY_BLOCK
                    || (event.origin.block == observer.origin.block
                        && event.time >= access.event.time));
            return !is_running && record.is_over(observer);
        }
        let known = self.events.iter().flatten().find(|(other, _)| Arc::ptr_eq(other, event));
        let is_all_over = known.map(|&(_, verdict)| verdict).unwrap_or_else(|| {
            let verdict = observer.sees_end(event, ALL)
                || (is_merged && event.merged.iter().all(|member| member.is_over(observer)));
            self.next = (self.next + 1) % self.events.len();
            self.events[self.next] = Some((event.clone(), verdict));
            verdict
        });
        is_all_over
            || record.is_continued_by(access)
            || (record.thread() != ALL && record.is_over(observer))
    }
}
