//! The bandwidth that all share: each card's memory, the links of a node, and the ports between nodes.

use rustc_hash::FxHashMap;

use super::calendar::Calendar;
use super::prediction::Traffic;

#[derive(Default)]
pub(super) struct Card {
    pub(super) memory: Calendar,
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
