//! Tables that have an entry for each page of host memory that has been touched.

use std::ops::Range;

use rustc_hash::FxHashMap;

pub(super) const PAGE_BYTES: usize = 4096;

/// Cuts `bytes` at every multiple of `size`, a power of two.
pub(super) fn pieces(mut bytes: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let piece = bytes.start..bytes.end.min((bytes.start | (size - 1)) + 1);
        bytes.start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}

/// Removes the pages that lie wholly in `bytes`, and returns what is left over at its ends.
pub(super) fn remove_pages<P>(
    pages: &mut FxHashMap<usize, P>,
    bytes: Range<usize>,
) -> Vec<Range<usize>> {
    let whole = bytes.start.div_ceil(PAGE_BYTES)..bytes.end / PAGE_BYTES;
    if whole.is_empty() {
        return pieces(bytes, PAGE_BYTES).collect();
    }
    if whole.len() > pages.len() {
        pages.retain(|page, _| !whole.contains(page));
    } else {
        whole.clone().for_each(|page| _ = pages.remove(&page));
    }
    vec![bytes.start..whole.start * PAGE_BYTES, whole.end * PAGE_BYTES..bytes.end]
}
