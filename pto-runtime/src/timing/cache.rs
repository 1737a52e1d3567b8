//! What a card's cache holds: the parts that running launches have touched of the buffers that fit it.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::lines::Bursts;
use super::timeline::Timeline;
use crate::profile::Constant;

/// A buffer that fits the cache, while launches use it.
struct Buffer {
    addresses: Range<usize>,
    launches: u32,
    /// The lines that have been touched, counted from the buffer's start.
    lines: FixedBitSet,
    /// The strided accesses so far, by address. A tile that is loaded again then needs no look at each of its rows.
    tiles: FxHashSet<(usize, Bursts)>,
}

#[derive(Default)]
pub(super) struct Cache(Vec<Buffer>);

impl Cache {
    /// A launch begins to use a buffer that fits the cache.
    pub(super) fn hold(&mut self, addresses: Range<usize>) {
        match self.0.iter_mut().find(|buffer| buffer.addresses == addresses) {
            Some(buffer) => buffer.launches += 1,
            None => {
                let (lines, tiles): (FixedBitSet, FxHashSet<(usize, Bursts)>) = Default::default();
                self.0.push(Buffer { addresses, launches: 1, lines, tiles });
            }
        }
    }

    /// That launch has ended. The cache forgets a buffer with the last launch that uses it.
    pub(super) fn release(&mut self, addresses: &Range<usize>) {
        self.0.retain_mut(|buffer| {
            buffer.launches -= u32::from(buffer.addresses == *addresses);
            buffer.launches > 0
        });
    }

    /// Takes in the bursts at `address`. Returns the bytes of the lines that it lacked, or `None` if it keeps none there.
    fn touch(&mut self, address: usize, bursts: &Bursts, line_bytes: usize) -> Option<u64> {
        // A launch may be given a buffer and also a slice of it.
        let holders = self.0.iter_mut().filter(|buffer| buffer.addresses.contains(&address));
        let Buffer { addresses, lines, tiles, .. } =
            holders.max_by_key(|buffer| (buffer.addresses.len(), buffer.addresses.start))?;
        let mut missed: usize = 0;
        if bursts.count() == 1 || tiles.insert((address, bursts.clone())) {
            bursts.for_each(address - addresses.start, |burst| {
                let own: Range<usize> = burst.start / line_bytes..burst.end.div_ceil(line_bytes);
                lines.grow(own.end.next_power_of_two());
                missed += lines.count_zeroes(own.clone());
                lines.insert_range(own);
            });
        }
        Some((missed * line_bytes) as u64)
    }
}

impl Timeline {
    /// Passes bursts at `address` through the cache of `pe`. Returns how many of the `moved` bytes go to its memory too.
    pub(super) fn uncached(&mut self, pe: u32, address: usize, bursts: &Bursts, moved: u64) -> u64 {
        if moved == 0 {
            return 0;
        }
        let line_bytes: usize = self.profile.value(Constant::LineBytes) as usize;
        let missed: Option<u64> = self.memory(pe).cache.touch(address, bursts, line_bytes);
        // A burst that straddles two lines is charged for one, as it is everywhere in the model.
        missed.map_or(moved, |missed| missed.min(moved))
    }
}
