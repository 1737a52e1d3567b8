//! Which bytes hold something that the program wrote.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::pages::{PAGE_BYTES, pieces, remove_pages};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub(crate) enum State {
    Written,
    /// Never written, or a copy of something that was not.
    Unwritten,
    /// Computed from something unwritten. Only tiles hold such values.
    Tainted,
}

enum Page {
    All(State),
    Each(Box<[State; PAGE_BYTES]>),
}

#[derive(Default)]
pub(super) struct Contents {
    pages: FxHashMap<usize, Page>,
    /// The allocations that were not zeroed: their ends, by their starts.
    blank: BTreeMap<usize, usize>,
}

fn within_page(bytes: &Range<usize>) -> Range<usize> {
    bytes.start % PAGE_BYTES..bytes.start % PAGE_BYTES + bytes.len()
}

fn are_written(states: &[State]) -> bool {
    // Without an early exit this is done in vectors.
    states.iter().fold(0, |any, &state| any | state as u8) == 0
}

impl Contents {
    /// `bytes` is a mapping of its own.
    pub(super) fn allocate(&mut self, bytes: Range<usize>, is_zeroed: bool) {
        self.free(bytes.clone());
        self.blank.extend((!is_zeroed).then_some((bytes.start, bytes.end)));
    }

    pub(super) fn free(&mut self, bytes: Range<usize>) {
        self.blank.remove(&bytes.start);
        remove_pages(&mut self.pages, bytes.start..bytes.end.next_multiple_of(PAGE_BYTES));
    }

    fn initial(&self, address: usize) -> State {
        match self.blank.range(..=address).next_back() {
            Some((_, &end)) if address < end => State::Unwritten,
            _ => State::Written,
        }
    }

    pub(super) fn is_written(&self, bytes: Range<usize>) -> bool {
        pieces(bytes, PAGE_BYTES).all(|piece| match self.pages.get(&(piece.start / PAGE_BYTES)) {
            None => self.initial(piece.start) == State::Written,
            Some(Page::All(state)) => *state == State::Written,
            Some(Page::Each(states)) => are_written(&states[within_page(&piece)]),
        })
    }

    /// The stretches of `bytes` that are not written. Neighbours may touch.
    pub(super) fn gaps(&self, bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let suspects = pieces(bytes, PAGE_BYTES).filter(|piece| !self.is_written(piece.clone()));
        suspects.flat_map(|piece| {
            let (mut states, mut gaps) = (Vec::new(), Vec::new());
            self.read(piece.clone(), &mut states);
            states.chunk_by(State::eq).fold(piece.start, |start, same| {
                gaps.extend((same[0] != State::Written).then_some(start..start + same.len()));
                start + same.len()
            });
            gaps
        })
    }

    /// Appends the state of each byte.
    pub(super) fn read(&self, bytes: Range<usize>, found: &mut Vec<State>) {
        for piece in pieces(bytes, PAGE_BYTES) {
            match self.pages.get(&(piece.start / PAGE_BYTES)) {
                None => found.resize(found.len() + piece.len(), self.initial(piece.start)),
                Some(Page::All(state)) => found.resize(found.len() + piece.len(), *state),
                Some(Page::Each(states)) => found.extend(&states[within_page(&piece)]),
            }
        }
    }

    pub(super) fn set(&mut self, bytes: Range<usize>, new: State) {
        for piece in pieces(bytes, PAGE_BYTES) {
            let number = piece.start / PAGE_BYTES;
            if !self.pages.contains_key(&number) {
                self.pages.insert(number, Page::All(self.initial(piece.start)));
            }
            let page = self.pages.get_mut(&number).expect("it was just inserted");
            match *page {
                _ if piece.len() == PAGE_BYTES => *page = Page::All(new),
                Page::All(old) if old != new => *page = Page::Each(Box::new([old; PAGE_BYTES])),
                _ => {}
            }
            if let Page::Each(states) = page {
                states[within_page(&piece)].fill(new);
                // Pages are mostly filled from front to back.
                if piece.end % PAGE_BYTES == 0 && are_written(&states[..]) {
                    *page = Page::All(State::Written);
                }
            }
        }
    }
}
