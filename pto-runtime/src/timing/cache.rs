//! What a card's cache holds: the parts that running launches have touched of the buffers that fit it.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::lines::Bursts;

/// The cache's contents are remembered in steps of this size.
const GRAIN_BYTES: usize = 128;

/// A buffer that fits the cache, while launches use it.
struct Buffer {
    bytes: Range<usize>,
    launches: u32,
    /// The grains that have been touched, counted from the buffer's start.
    grains: FixedBitSet,
    /// The strided accesses so far, by address. A tile that is loaded again then needs no look at each of its rows.
    tiles: FxHashSet<(usize, Bursts)>,
}

#[derive(Default)]
pub(super) struct Cache(Vec<Buffer>);

impl Cache {
    /// A launch begins to use a buffer that fits the cache.
    pub(super) fn hold(&mut self, bytes: Range<usize>) {
        match self.0.iter_mut().find(|buffer| buffer.bytes == bytes) {
            Some(buffer) => buffer.launches += 1,
            None => {
                let (grains, tiles): (FixedBitSet, FxHashSet<(usize, Bursts)>) = Default::default();
                self.0.push(Buffer { bytes, launches: 1, grains, tiles });
            }
        }
    }

    /// That launch has ended. The cache forgets a buffer with the last launch that uses it.
    pub(super) fn release(&mut self, bytes: &Range<usize>) {
        self.0.retain_mut(|buffer| {
            buffer.launches -= u32::from(buffer.bytes == *bytes);
            buffer.launches > 0
        });
    }

    /// Takes in the bursts at `address`, which move so many `bytes`. Returns how many of those it did not hold.
    pub(super) fn touch(&mut self, address: usize, bursts: &Bursts, bytes: u64) -> u64 {
        let Some(Buffer { bytes: buffer, grains, tiles, .. }) =
            self.0.iter_mut().find(|buffer| buffer.bytes.contains(&address))
        else {
            return bytes;
        };
        if bytes == 0 || (bursts.count() > 1 && !tiles.insert((address, bursts.clone()))) {
            return 0;
        }
        let (mut touched, mut missed): (usize, usize) = (0, 0);
        bursts.for_each(address - buffer.start, |burst| {
            let own: Range<usize> = burst.start / GRAIN_BYTES..burst.end.div_ceil(GRAIN_BYTES);
            grains.grow(own.end.next_power_of_two());
            (touched, missed) = (touched + own.len(), missed + grains.count_zeroes(own.clone()));
            grains.insert_range(own);
        });
        bytes * missed as u64 / touched as u64
    }
}
