//! The bandwidth that all share: each card's memory, the links of a node, and the ports between nodes.

use rustc_hash::FxHashMap;

use super::basis::Paced;
use super::calendar::Calendar;
use super::memory::Memory;
use super::prediction::Traffic;
use super::record::Time;
use super::timeline::Timeline;
use crate::profile::Constant;

#[derive(Default)]
pub(super) struct Card {
    pub(super) memory: Memory,
    /// Its port to other nodes, in each direction.
    pub(super) outwards: Calendar,
    pub(super) inwards: Calendar,
}

#[derive(Default)]
pub(super) struct Network {
    pub(super) cards: Vec<Card>,
    /// The links, and the bytes that each has carried, by their source and destination.
    pub(super) links: FxHashMap<[u32; 2], Calendar>,
    traffic: FxHashMap<[u32; 2], u64>,
}

impl Network {
    pub(super) fn new(pes: u32) -> Self {
        Self { cards: (0..pes).map(|_| Card::default()).collect(), ..Self::default() }
    }

    pub(super) fn count(&mut self, [from, to]: [u32; 2], bytes: u64) {
        if from != to && bytes > 0 {
            *self.traffic.entry([from, to]).or_default() += bytes;
        }
    }

    pub(super) fn traffic(&self) -> Vec<Traffic> {
        let entry = |(&[from, to], &bytes): (&[u32; 2], _)| Traffic { from, to, bytes };
        let mut all = Vec::from_iter(self.traffic.iter().map(entry));
        all.sort_by_key(|traffic| (traffic.from, traffic.to));
        all
    }
}

impl Timeline {
    /// Returns when the bytes have left one card for the other.
    pub(super) fn book_link(
        &mut self,
        [from, to]: [u32; 2],
        start: Time,
        bytes: u64,
        is_by_core: bool,
    ) -> Paced {
        let (present, Self { network, profile, .. }) = (self.present.time, self);
        let link: Paced = profile.on_link([from, to], bytes, is_by_core);
        if from == to {
            return Paced { time: start, ..link };
        }
        let calendar: &mut Calendar = network.links.entry([from, to]).or_default();
        let linked: Paced = Paced { time: calendar.book(present, start, link.time), ..link };
        if profile.shares_node(from, to) {
            return linked;
        }
        let port: Paced = profile.paced(Constant::Network, bytes);
        let sent: Time = network.cards[from as usize].outwards.book(present, start, port.time);
        let taken: Time = network.cards[to as usize].inwards.book(present, start, port.time);
        linked.max(Paced { time: sent.max(taken), ..port })
    }
}
