//! The CCU: which collectives the hosts have registered, and which members are ready for each.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use pto_ir::ir::Collective;

use super::launch::Launch;
use super::sessions::CcuEnd;
use crate::action::{Actor, Event, Exchange, Token};
use crate::memory::Layout;

/// What the members of a collective must agree on.
#[derive(Clone, PartialEq)]
pub(super) struct Group {
    pub(super) root: u32,
    pub(super) members: Range<u32>,
    pub(super) layout: Layout,
}

/// The root's call.
pub(crate) struct CcuJob {
    pub(crate) exchange: Exchange,
    /// It keeps the memory alive.
    pub(crate) launch: Arc<Launch>,
    pub(crate) root: Actor,
    pub(crate) event: Event,
}

/// One collective, from the first member's call to the last's.
pub(super) struct Round {
    pub(super) group: Group,
    pub(super) ready: BTreeSet<u32>,
    pub(super) tokens: Vec<Token>,
    pub(super) job: Option<CcuJob>,
    pub(super) end: CcuEnd,
}

pub(super) struct Ccu {
    pub(super) op: Collective,
    /// The open rounds, oldest first, by the simulated address of their view.
    pub(super) rounds: HashMap<u64, VecDeque<Round>>,
    /// Under MPI: how many calls this PE has made, by their view and members.
    pub(super) calls: HashMap<String, u64>,
}

/// By the word of their handles, from 1.
#[derive(Default)]
pub(crate) struct Ccus(pub(super) Mutex<Vec<Ccu>>);

impl Ccus {
    /// Returns the handle's word.
    pub(crate) fn register(&self, op: Collective) -> u64 {
        let mut ccus = self.0.lock();
        ccus.push(Ccu { op, rounds: HashMap::new(), calls: HashMap::new() });
        ccus.len() as u64
    }
}
