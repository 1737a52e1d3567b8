//! Where the members of each team meet.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use pto_ir::lang::Team;

use super::membership::Member;
use crate::scheduler::Gate;

pub(crate) struct Rendezvous<T> {
    world: TeamGate<T>,
    /// The gates of other teams. Each exists only while some PE is at it.
    teams: Mutex<HashMap<Team, Arc<TeamGate<T>>>>,
}

struct TeamGate<T> {
    gate: Gate<T>,
    is_present: Vec<Presence>,
}

/// Aligned so that PEs on two workers share no cache line.
#[derive(Default)]
#[repr(align(64))]
struct Presence(AtomicBool);

impl<T> TeamGate<T> {
    fn new(size: u32) -> Self {
        let is_present = (0..size).map(|_| Presence::default()).collect();
        Self { gate: Gate::new(size as usize), is_present }
    }
}

impl<T> Rendezvous<T> {
    pub(crate) fn new(pes: u32) -> Self {
        Self { world: TeamGate::new(pes), teams: Mutex::default() }
    }

    /// Keeps the PE's other tasks out while it is at a meeting. `None` if one of them is there.
    #[inline]
    pub(crate) fn enter<R>(
        &self,
        Member { team, roster, rank }: Member,
        stay: impl FnOnce(&Gate<T>) -> R,
    ) -> Option<R> {
        let new_gate = || Arc::new(TeamGate::new(roster.size));
        let shared = (team != Team::WORLD)
            .then(|| self.teams.lock().entry(team).or_insert_with(new_gate).clone());
        let place = shared.as_deref().unwrap_or(&self.world);
        let Presence(is_present) = &place.is_present[rank as usize];
        if is_present.swap(true, Relaxed) {
            return None;
        }
        let outcome = stay(&place.gate);
        is_present.store(false, Relaxed);
        if let Some(place) = shared {
            let mut teams = self.teams.lock();
            drop(place);
            if teams.get(&team).is_some_and(|place| Arc::strong_count(place) == 1) {
                teams.remove(&team);
            }
        }
        Some(outcome)
    }
}
