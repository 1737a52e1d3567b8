//! Under `--no-data`: the bytes that hold nonsense, because what would have written them was skipped.

use std::ops::Range;

use parking_lot::Mutex;
use rangemap::RangeSet;

/// The set exists only under `--no-data`. Without it no byte is ever skipped.
pub(crate) struct Skipped(Option<Mutex<RangeSet<usize>>>);

impl Skipped {
    pub(crate) fn new(skips_data: bool) -> Self {
        Self(skips_data.then(Mutex::default))
    }

    pub(crate) fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn set(&self, bytes: Range<usize>, is_skipped: bool) {
        let Some(mut all) = self.0.as_ref().map(Mutex::lock) else { return };
        match is_skipped {
            _ if bytes.is_empty() => {}
            true if all.get(&bytes.start).is_some_and(|known| bytes.end <= known.end) => {}
            true => all.insert(bytes),
            false => all.remove(bytes),
        }
    }

    pub(crate) fn has_any(&self, bytes: Range<usize>) -> bool {
        !bytes.is_empty() && self.0.as_ref().is_some_and(|all| all.lock().overlaps(&bytes))
    }
}
