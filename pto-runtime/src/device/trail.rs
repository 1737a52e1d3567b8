//! What the device remembers in case of a hang: who has signalled where, and who has returned early.
//!
//! Each core keeps its own notes, which costs a few stores, and hands them in when it stops.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;
use pto_ir::Location;

const WORDS_PER_CORE: usize = 16;
const WORDS_PER_WORLD: usize = 1 << 14;
const WRITERS_PER_WORD: usize = 8;

/// A signal, `p` or remote atomic that changed a word.
#[derive(Clone, Copy)]
pub(super) struct Write {
    pub(super) address: usize,
    /// `None` if it had not landed yet.
    pub(super) value: Option<u64>,
    pub(super) location: &'static Location,
}

#[derive(Default)]
pub(super) struct Trail {
    writes: [Cell<Option<Write>>; WORDS_PER_CORE],
    has_gaps: Cell<bool>,
    /// The `return` statements that were taken, with their functions' names.
    returns: RefCell<Vec<(&'static Location, &'static str)>>,
}

impl Trail {
    #[inline]
    pub(super) fn note_write(&self, write: Write) {
        let slot = &self.writes[(write.address.wrapping_mul(0x9E37_79B9) >> 24) % WORDS_PER_CORE];
        if slot.replace(Some(write)).is_some_and(|other| other.address != write.address) {
            self.has_gaps.set(true);
        }
    }

    pub(super) fn note_return(&self, location: &'static Location, function: &'static str) {
        let mut returns = self.returns.borrow_mut();
        if !returns.iter().any(|&(known, _)| std::ptr::eq(known, location)) {
            returns.push((location, function));
        }
    }
}

#[derive(Default)]
pub(crate) struct Trails(Mutex<Merged>);

#[derive(Default)]
struct Merged {
    /// By address: the last few writes, with their PEs.
    writes: BTreeMap<usize, Vec<(Write, u32)>>,
    has_gaps: bool,
    /// By the address of a `return`, and by PE.
    returns: BTreeMap<(usize, u32), (&'static Location, &'static str)>,
}

/// Who last wrote a word.
#[derive(Clone)]
pub(crate) enum Writer {
    Known(Location, u32),
    Nobody,
    /// No signal, but perhaps a plain store or a local atomic.
    NoSignal,
    Unknown,
}

impl Trails {
    pub(super) fn merge(&self, trail: &Trail, pe: u32) {
        let (mut writes, returns) =
            (trail.writes.iter().filter_map(Cell::get).peekable(), trail.returns.take());
        if writes.peek().is_none() && returns.is_empty() {
            return;
        }
        let mut merged = self.0.lock();
        merged.has_gaps |= trail.has_gaps.get() || merged.writes.len() >= WORDS_PER_WORLD;
        if merged.writes.len() >= WORDS_PER_WORLD {
            merged.writes.clear();
        }
        for write in writes {
            let writers = merged.writes.entry(write.address).or_default();
            writers.drain(..writers.len().saturating_sub(WRITERS_PER_WORD - 1));
            writers.push((write, pe));
        }
        merged.returns.extend(
            returns.into_iter().map(|taken| ((std::ptr::from_ref(taken.0) as usize, pe), taken)),
        );
    }

    pub(crate) fn forget(&self, bytes: Range<usize>) {
        self.0.lock().writes.extract_if(bytes, |_, _| true).for_each(drop);
    }

    /// Cores hand in their notes in any order, so the word's `present` bits must tell.
    pub(super) fn last_writer(&self, address: usize, present: u64) -> Writer {
        let merged = self.0.lock();
        let Some(writers) = merged.writes.get(&address) else {
            return if merged.has_gaps { Writer::Unknown } else { Writer::NoSignal };
        };
        let left = |value| writers.iter().rfind(|(write, _)| write.value == value);
        left(Some(present))
            .or(left(None))
            .map_or(Writer::Unknown, |(write, pe)| Writer::Known(write.location.clone(), *pe))
    }

    /// Each `return` that was taken, with its function's name and the PE.
    pub(super) fn returns(&self) -> Vec<(&'static Location, &'static str, u32)> {
        let returns = &self.0.lock().returns;
        returns.iter().map(|(&(_, pe), &(location, function))| (location, function, pe)).collect()
    }
}
