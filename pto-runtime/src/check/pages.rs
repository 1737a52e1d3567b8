//! Tables that have an entry for each page, line or word of host memory that has been touched.

use std::ops::Range;

use rustc_hash::FxHashMap;

pub(super) const PAGE_BYTES: usize = 4096;
/// Shadow memory keeps its records in lines of this size.
pub(super) const LINE_BYTES: usize = 128;

const _: () = assert!(PAGE_BYTES / LINE_BYTES == u32::BITS as usize);

/// Cuts `bytes` at every multiple of `size`, a power of two.
pub(super) fn pieces(mut bytes: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let piece = bytes.start..bytes.end.min((bytes.start | (size - 1)) + 1);
        bytes.start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}

/// Where bytes of one line lie in it.
pub(super) fn offsets(in_line: &Range<usize>) -> Range<u8> {
    let start = in_line.start % LINE_BYTES;
    start as u8..(start + in_line.len()) as u8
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

/// Only the lines that have been touched, so that a scattered access does not pay for all.
#[derive(Default)]
pub(super) struct Page<L> {
    /// A bit for each.
    present: u32,
    lines: Vec<L>,
}

impl<L: Default> Page<L> {
    /// Whether the line that has `address` is present, and the number of lines before it.
    fn locate(&self, address: usize) -> (bool, usize) {
        let bit = 1 << (address % PAGE_BYTES / LINE_BYTES);
        (self.present & bit != 0, (self.present & (bit - 1)).count_ones() as usize)
    }

    pub(super) fn entry(&mut self, address: usize) -> &mut L {
        let (is_present, position) = self.locate(address);
        if !is_present {
            self.present |= 1 << (address % PAGE_BYTES / LINE_BYTES);
            insert_frugally(&mut self.lines, position, L::default());
        }
        &mut self.lines[position]
    }
}

/// Unlike a plain insertion, it leaves room for only one item at first.
fn insert_frugally<T>(items: &mut Vec<T>, position: usize, item: T) {
    if items.len() == items.capacity() {
        items.reserve_exact(items.len().max(1));
    }
    items.insert(position, item);
}

/// An `L` for each line.
#[derive(Default)]
pub(super) struct Lines<L>(FxHashMap<usize, Page<L>>);

impl<L: Default> Lines<L> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn page(&mut self, address: usize) -> &mut Page<L> {
        self.0.entry(address / PAGE_BYTES).or_default()
    }

    pub(super) fn get(&self, address: usize) -> Option<&L> {
        let page = self.0.get(&(address / PAGE_BYTES))?;
        let (is_present, position) = page.locate(address);
        is_present.then(|| &page.lines[position])
    }

    pub(super) fn get_mut(&mut self, address: usize) -> Option<&mut L> {
        let page = self.0.get_mut(&(address / PAGE_BYTES))?;
        let (is_present, position) = page.locate(address);
        is_present.then(|| &mut page.lines[position])
    }

    /// Visits each line that is present and has some of `bytes`, with those bytes.
    pub(super) fn visit(
        &mut self,
        bytes: Range<usize>,
        mut visit: impl FnMut(&mut L, Range<usize>),
    ) {
        if self.is_empty() {
            return;
        }
        for in_page in pieces(bytes, PAGE_BYTES) {
            let Some(page) = self.0.get_mut(&(in_page.start / PAGE_BYTES)) else { continue };
            for in_line in pieces(in_page, LINE_BYTES) {
                if let (true, position) = page.locate(in_line.start) {
                    visit(&mut page.lines[position], in_line);
                }
            }
        }
    }

    /// Drops the pages that lie wholly in `bytes`, and has `erase` clear the rest from their lines.
    pub(super) fn forget(&mut self, bytes: Range<usize>, erase: impl Fn(&mut L, Range<u8>)) {
        for edge in remove_pages(&mut self.0, bytes) {
            self.visit(edge, |line, in_line| erase(line, offsets(&in_line)));
        }
    }
}

/// The entries of one line, in the order of their addresses.
struct WordLine<T> {
    /// A bit for each byte at which an entry starts.
    starts: [u64; 2],
    entries: Vec<T>,
}

impl<T> Default for WordLine<T> {
    fn default() -> Self {
        Self { starts: [0; 2], entries: Vec::new() }
    }
}

/// The bits for the bytes of a line that come before `offset`.
fn below(offset: u8) -> u128 {
    !u128::MAX.checked_shl(offset.into()).unwrap_or(0)
}

impl<T> WordLine<T> {
    fn starts(&self) -> u128 {
        bytemuck::cast(self.starts)
    }

    /// The number of entries before `offset`.
    fn rank(&self, offset: u8) -> usize {
        (self.starts() & below(offset)).count_ones() as usize
    }

    fn position(&self, address: usize) -> Option<usize> {
        let offset = (address % LINE_BYTES) as u8;
        (self.starts() >> offset & 1 == 1).then(|| self.rank(offset))
    }
}

/// A `T` for some words, by their addresses. Programs may have millions.
pub(super) struct WordMap<T>(Lines<WordLine<T>>);

impl<T> Default for WordMap<T> {
    fn default() -> Self {
        Self(Lines(FxHashMap::default()))
    }
}

impl<T> WordMap<T> {
    pub(super) fn get(&self, address: usize) -> Option<&T> {
        let line = self.0.get(address)?;
        Some(&line.entries[line.position(address)?])
    }

    pub(super) fn get_mut(&mut self, address: usize) -> Option<&mut T> {
        let line = self.0.get_mut(address)?;
        line.position(address).map(|position| &mut line.entries[position])
    }

    pub(super) fn get_or_insert_with(&mut self, address: usize, new: impl FnOnce() -> T) -> &mut T {
        let (line, offset) = (self.0.page(address).entry(address), (address % LINE_BYTES) as u8);
        let position = line.rank(offset);
        if line.starts() >> offset & 1 == 0 {
            line.starts = bytemuck::cast(line.starts() | 1 << offset);
            insert_frugally(&mut line.entries, position, new());
        }
        &mut line.entries[position]
    }

    /// Visits the entries that start in `bytes`, with their addresses.
    pub(super) fn visit(&mut self, bytes: Range<usize>, mut visit: impl FnMut(usize, &mut T)) {
        self.0.visit(bytes, |line, in_line| {
            let Range { start, end } = offsets(&in_line);
            let (mut starts, first) =
                (line.starts() & below(end) & !below(start), line.rank(start));
            for entry in &mut line.entries[first..][..starts.count_ones() as usize] {
                visit(in_line.start + starts.trailing_zeros() as usize - usize::from(start), entry);
                starts &= starts - 1;
            }
        });
    }

    pub(super) fn forget(&mut self, bytes: Range<usize>) {
        self.0.forget(bytes, |line, Range { start, end }| {
            line.entries.drain(line.rank(start)..line.rank(end));
            line.starts = bytemuck::cast(line.starts() & (below(start) | !below(end)));
        });
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_word_map_agrees_with_a_plain_map() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut map, mut expected) = (WordMap::default(), BTreeMap::new());
        for n in 0..3000 {
            let start = random.usize(..3 * PAGE_BYTES);
            let bytes = start..start + (random.usize(..2 * PAGE_BYTES) >> random.u32(..10));
            assert_eq!(map.get(start), expected.get(&start));
            assert_eq!(map.get_or_insert_with(start, || n), expected.entry(start).or_insert(n));
            let mut found = Vec::new();
            map.visit(bytes.clone(), |address, &mut entry| found.push((address, entry)));
            assert!(found.into_iter().eq(expected.range(bytes.clone()).map(|(&a, &n)| (a, n))));
            if n % 50 == 0 {
                map.forget(bytes.clone());
                expected.retain(|address, _| !bytes.contains(address));
            }
        }
    }
}
