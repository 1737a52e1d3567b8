//! The bandwidth that all share: each card's memory, the links of a node, and the ports between nodes.

use rustc_hash::FxHashMap;

use super::calendar::Calendar;
use super::{Time, Timeline, Traffic};
use crate::profile::Constant;

#[derive(Default)]
struct Card {
    memory: Calendar,
    outwards: Calendar,
    inwards: Calendar,
}

pub(super) struct Network {
    cards: Vec<Card>,
    /// By the source and the destination.
    links: FxHashMap<[u32; 2], Calendar>,
    traffic: FxHashMap<[u32; 2], u64>,
}

impl Network {
    pub(super) fn new(pes: u32) -> Self {
        Self {
            cards: (0..pes).map(|_| Card::default()).collect(),
            links: FxHashMap::default(),
            traffic: FxHashMap::default(),
        }
    }

    pub(super) fn count(&mut self, [from, to]: [u32; 2], bytes: u64) {
        if from != to && bytes > 0 {
            *self.traffic.entry([from, to]).or_default() += bytes;
        }
    }

    pub(super) fn traffic(&self) -> Vec<Traffic> {
        let mut all = Vec::from_iter(self.traffic.iter().map(|(&[from, to], &bytes)| Traffic {
            from,
            to,
            bytes,
        }));
        all.sort_by_key(|traffic| (traffic.from, traffic.to));
        all
    }
}

impl Timeline {
    /// Returns when the card's memory has served the bytes.
    pub(super) fn book_memory(&mut self, pe: u32, start: Time, bytes: u64) -> Time {
        self.network.cards[pe as usize].memory.book(
            self.present.time,
            start,
            self.profile.carrying(Constant::Memory, bytes),
        )
    }

    /// Returns when the bytes have left one card for the other.
    pub(super) fn book_link(
        &mut self,
        [from, to]: [u32; 2],
        start: Time,
        bytes: u64,
        is_by_core: bool,
    ) -> Time {
        let (present, Self { network, profile, .. }) = (self.present.time, self);
        network.count([from, to], bytes);
        if from == to {
            return start;
        }
        let mut length = if is_by_core { profile.carrying(Constant::LinkByMte, bytes) } else { 0 };
        let mut end = start;
        if profile.shares_node(from, to) {
            length = length.max(profile.carrying(Constant::Link, bytes));
        } else {
            let length = profile.carrying(Constant::Network, bytes);
            end = network.cards[from as usize].outwards.book(present, start, length);
            end = end.max(network.cards[to as usize].inwards.book(present, start, length));
        }
        end.max(network.links.entry([from, to]).or_default().book(present, start, length))
    }
}
