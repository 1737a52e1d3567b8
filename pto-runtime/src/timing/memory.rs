//! A card's memory and its cache, which the card's own cores share with what its links bring and take.
//!
//! Every byte passes through the cache, and those that it does not hold pass through the memory too.

use rustc_hash::FxHashMap;

use super::basis::Paced;
use super::cache::Cache;
use super::calendar::Calendar;
use super::record::{CoreId, Time};
use super::timeline::Timeline;
use crate::profile::Constant;

#[derive(Default)]
pub(super) struct Memory {
    pub(super) cache: Cache,
    /// When the cache and the memory behind it are busy.
    cache_port: Calendar,
    main_port: Calendar,
    /// How long it has served other cards, and until when.
    lent: Time,
    lent_until: Time,
    /// How long it has kept each of the card's cores waiting, while it had other cards to serve.
    delays: FxHashMap<CoreId, Time>,
}

/// What an operation asks of one card's memory.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    /// In whole lines: all that it moves, and the part of that which is not in the cache.
    pub(super) bytes: u64,
    pub(super) uncached: u64,
    pub(super) adds: bool,
    /// Whether the bytes come from or go to another card.
    pub(super) crosses: bool,
}

impl Memory {
    /// A core's own load or store, which began at `start`, took longer by `delay`.
    pub(super) fn note_delay(&mut self, core: CoreId, start: Time, delay: Time) {
        if delay > 0 && start < self.lent_until {
            *self.delays.entry(core).or_default() += delay;
        }
    }

    /// How long communication has held up the card's own work: the delays of the core that had the
    /// most, as far as the service to other cards explains them.
    pub(super) fn interference(&self) -> Time {
        self.delays.values().copied().max().unwrap_or(0).min(self.lent)
    }
}

impl Timeline {
    pub(super) fn memory(&mut self, pe: u32) -> &mut Memory {
        &mut self.network.cards[pe as usize].memory
    }

    /// Returns when the card's memory has served the demand.
    pub(super) fn book_memory(&mut self, pe: u32, start: Time, demand: Demand) -> Paced {
        let (Demand { bytes, uncached, adds, crosses }, profile) = (demand, &self.profile);
        // An addition reads each line, and writes it back.
        let passes: u64 = 1 + u64::from(adds);
        let main: Paced = profile.paced(Constant::Memory, passes * uncached);
        // A profile that makes the memory faster than the cache means the cache to keep up.
        let mut cache: Paced = profile
            .paced(Constant::CacheRate, passes * bytes)
            .min(profile.paced(Constant::Memory, passes * bytes));
        if adds && crosses {
            cache = cache.max(profile.paced(Constant::RemoteAdd, bytes));
        }
        let (present, memory): (Time, &mut Memory) = (self.present.time, self.memory(pe));
        let end: Paced = Paced { time: memory.main_port.book(present, start, main.time), ..main }
            .max(Paced { time: memory.cache_port.book(present, start, cache.time), ..cache });
        if crosses {
            memory.lent += main.time.max(cache.time);
            memory.lent_until = memory.lent_until.max(end.time);
        }
        end
    }
}
