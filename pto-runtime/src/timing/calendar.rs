//! Something that serves one user at a time, such as a link.

use std::collections::BTreeMap;

use super::record::Time;

/// The stretches that are booked: their ends by their starts. No two touch.
#[derive(Default)]
pub(super) struct Calendar(BTreeMap<Time, Time>);

impl Calendar {
    /// Books the first `length` that is free from `start` on, in pieces if need be, and returns its
    /// end. No later booking may start before `present`.
    pub(super) fn book(&mut self, present: Time, start: Time, mut length: Time) -> Time {
        if length == 0 {
            return start;
        }
        while let Some(past) = self.0.first_entry().filter(|first| *first.get() < present) {
            past.remove();
        }
        let joined = self.0.range(..=start).next_back().filter(|&(_, &end)| end >= start);
        let (first, mut end) = joined.map_or((start, start), |(&first, &end)| (first, end));
        loop {
            match self.0.range(first + 1..).next().filter(|&(&next, _)| next <= end + length) {
                Some((&next, &next_end)) => {
                    self.0.remove(&next);
                    length -= next - end;
                    end = next_end;
                    if length == 0 {
                        self.0.insert(first, end);
                        return next;
                    }
                }
                None => {
                    self.0.insert(first, end + length);
                    return end + length;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_books_as_a_table_of_instants_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut calendar, mut is_booked) = (Calendar::default(), vec![false; 1 << 16]);
        for present in (0..3000).map(|n| n * 5) {
            let (start, length) = (present + random.u64(..200), random.usize(1..9));
            let free = (start..)
                .filter(|&instant| !std::mem::replace(&mut is_booked[instant as usize], true));
            assert_eq!(
                calendar.book(present, start, length as u64),
                free.take(length).last().unwrap() + 1
            );
        }
    }
}
