//! Hands out simulated addresses, lowest fit first.

use rangemap::RangeSet;

pub(super) struct Arena {
    free: RangeSet<u64>,
    used: u64,
    /// The part of `used` that will be given back when some launches end.
    retired: u64,
}

impl Arena {
    pub(super) fn new(base: u64) -> Self {
        Self { free: RangeSet::from_iter(std::iter::once(base..u64::MAX)), used: 0, retired: 0 }
    }

    pub(super) fn used(&self) -> u64 {
        self.used
    }

    /// The bytes that hosts still hold.
    pub(super) fn leased(&self) -> u64 {
        self.used - self.retired
    }

    pub(super) fn retire(&mut self, bytes: u64) {
        self.retired += bytes;
    }

    pub(super) fn take(&mut self, bytes: u64, alignment: u64) -> u64 {
        let fit = self.free.iter().find_map(|hole| {
            Some(hole.start.next_multiple_of(alignment)).filter(|start| start + bytes <= hole.end)
        });
        let start = fit.expect("the host runs out of memory before the addresses do");
        self.free.remove(start..start + bytes);
        self.used += bytes;
        start
    }

    /// Frees a range that [`retire`](Self::retire) has counted.
    pub(super) fn give_back(&mut self, start: u64, bytes: u64) {
        (self.used, self.retired) = (self.used - bytes, self.retired - bytes);
        self.free.insert(start..start + bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_never_overlap_and_all_space_comes_back() {
        let (mut random, mut arena, mut live) =
            (fastrand::Rng::with_seed(1), Arena::new(100), Vec::new());
        for _ in 0..2000 {
            if random.bool() && !live.is_empty() {
                let (start, bytes) = live.swap_remove(random.usize(..live.len()));
                arena.retire(bytes);
                arena.give_back(start, bytes);
                continue;
            }
            let bytes = random.u64(1..50);
            let alignment = 1 << random.u32(..6);
            let start = arena.take(bytes, alignment);
            assert_eq!(start % alignment, 0);
            assert!(
                live.iter().all(|&(other, len)| start + bytes <= other || other + len <= start)
            );
            live.push((start, bytes));
        }
        arena.retire(arena.used);
        live.into_iter().for_each(|(start, bytes)| arena.give_back(start, bytes));
        assert_eq!((arena.free, arena.used), (Arena::new(100).free, 0));
    }
}
