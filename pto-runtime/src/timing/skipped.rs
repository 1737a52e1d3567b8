//! Without data: the bytes that hold nonsense, because what would have written them was skipped.

use std::ops::Range;

use parking_lot::Mutex;
use rangemap::RangeSet;

#[derive(Default)]
pub(crate) struct Skipped(Mutex<RangeSet<usize>>);

impl Skipped {
    pub(crate) fn set(&self, bytes: Range<usize>, is_skipped: bool) {
        let mut all = self.0.lock();
        match is_skipped {
            _ if bytes.is_empty() => {}
            true if all.get(&bytes.start).is_some_and(|known| bytes.end <= known.end) => {}
            true => all.insert(bytes),
            false => all.remove(bytes),
        }
    }

    pub(crate) fn has_any(&self, bytes: Range<usize>) -> bool {
        !bytes.is_empty() && self.0.lock().overlaps(&bytes)
    }
}
