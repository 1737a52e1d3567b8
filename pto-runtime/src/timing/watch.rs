//! Wakes a poller at the write that it waits for, so that polling costs the simulation nothing.

use std::collections::BTreeSet;
use std::ops::Range;

use super::record::{Moment, Time};
use crate::scheduler::TaskId;

const WIDEST_WORD: usize = 8;

pub(super) struct Watchers {
    by_address: BTreeSet<(usize, TaskId)>,
    /// For each card. A tile store is carried out when it is issued, so a poller must be held back
    /// until it would have arrived.
    stores: Vec<Vec<(Range<usize>, Moment)>>,
}

/// The addresses that one task watches.
#[derive(Default)]
pub(super) struct Watch {
    addresses: Vec<usize>,
    /// Whether one of the addresses has been written.
    pub(super) has_news: bool,
}

impl Watch {
    pub(super) fn len(&self) -> usize {
        self.addresses.len()
    }
}

impl Watchers {
    pub(super) fn new(pes: u32) -> Self {
        Self { by_address: BTreeSet::new(), stores: vec![Vec::new(); pes as usize] }
    }

    pub(super) fn add(&mut self, task: TaskId, watch: &mut Watch, address: usize) {
        if self.by_address.insert((address, task)) {
            watch.addresses.push(address);
        }
    }

    pub(super) fn clear(&mut self, task: TaskId, watch: &mut Watch) {
        watch.addresses.drain(..).for_each(|address| _ = self.by_address.remove(&(address, task)));
        watch.has_news = false;
    }

    pub(super) fn note_store(
        &mut self,
        present: Time,
        pe: u32,
        bytes: Range<usize>,
        arrival: Moment,
    ) {
        let stores = &mut self.stores[pe as usize];
        if stores.len() == stores.capacity() {
            stores.retain(|(_, arrival)| arrival.time > present);
            stores.reserve(stores.len());
        }
        stores.push((bytes, arrival));
    }

    /// When every store to `address` that has been issued has arrived.
    pub(super) fn settled(&mut self, present: Time, pe: u32, address: usize) -> Moment {
        let stores = &mut self.stores[pe as usize];
        stores.retain(|(_, arrival)| arrival.time > present);
        let pending = stores.iter().filter(|(bytes, _)| bytes.contains(&address));
        pending.map(|&(_, arrival)| arrival).max().unwrap_or_default()
    }

    /// Ends the watches on the words in `bytes`, and returns their tasks.
    pub(super) fn take(&mut self, bytes: Range<usize>) -> Vec<TaskId> {
        if self.by_address.is_empty() || bytes.is_empty() {
            return Vec::new();
        }
        let first_word = bytes.start / WIDEST_WORD * WIDEST_WORD;
        let words = (first_word, TaskId::FIRST)..(bytes.end, TaskId::FIRST);
        self.by_address.extract_if(words, |_| true).map(|(_, task)| task).collect()
    }
}
