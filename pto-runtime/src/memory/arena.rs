//! Hands out simulated addresses, lowest fit first.

use std::collections::BTreeMap;

pub(super) struct Arena {
    /// The free stretches below `end`, by start. None touches another, or `end`.
    holes: BTreeMap<u64, u64>,
    end: u64,
    used: u64,
    /// The part of `used` that will be given back when some launches end.
    retired: u64,
}

impl Arena {
    pub(super) fn new(base: u64) -> Self {
        Self { holes: BTreeMap::new(), end: base, used: 0, retired: 0 }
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
        let fits = |&(&start, &len): &(&u64, &u64)| {
            start.next_multiple_of(alignment) + bytes <= start + len
        };
        let hole = self.holes.iter().find(fits).map(|(&start, &len)| start..start + len);
        let hole = hole.unwrap_or_else(|| {
            let start = self.end;
            self.end = start.next_multiple_of(alignment) + bytes;
            start..self.end
        });
        let start = hole.start.next_multiple_of(alignment);
        self.holes.remove(&hole.start);
        let leftovers = [hole.start..start, start + bytes..hole.end]
            .into_iter()
            .filter(|rest| !rest.is_empty());
        self.holes.extend(leftovers.map(|rest| (rest.start, rest.end - rest.start)));
        self.used += bytes;
        start
    }

    /// The stretch must be retired.
    pub(super) fn give_back(&mut self, mut start: u64, bytes: u64) {
        (self.used, self.retired) = (self.used - bytes, self.retired - bytes);
        let end = start + bytes + self.holes.remove(&(start + bytes)).unwrap_or(0);
        if let Some((&before, _)) =
            self.holes.range(..start).next_back().filter(|&(before, len)| before + len == start)
        {
            self.holes.remove(&before);
            start = before;
        }
        if end == self.end {
            self.end = start;
        } else {
            self.holes.insert(start, end - start);
        }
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
        assert_eq!((arena.end, arena.used, arena.holes.len()), (100, 0, 0));
    }
}
