//! Where the members of each team meet.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use pto_codegen::Stop;
use pto_ir::lang::{Roster, Team};

use crate::scheduler::{Gate, Task};

/// A PE in one of its teams.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub(crate) team: Team,
    pub(crate) roster: Roster,
    pub(crate) rank: u32,
}

impl Member {
    /// The same for all members of the team, in every process.
    pub(crate) fn key(&self) -> u64 {
        rustc_hash::FxBuildHasher.hash_one(self.team)
    }
}

pub(crate) struct Rooms<T> {
    world: Room<T>,
    /// Only those that someone is in.
    teams: Mutex<HashMap<Team, Arc<Room<T>>>>,
}

struct Room<T> {
    gate: Gate<T>,
    is_present: Vec<Presence>,
}

/// Aligned so that PEs on two workers share no cache line.
#[derive(Default)]
#[repr(align(64))]
struct Presence(AtomicBool);

impl<T> Room<T> {
    fn new(size: u32) -> Self {
        Self {
            gate: Gate::new(size as usize),
            is_present: (0..size).map(|_| Presence::default()).collect(),
        }
    }
}

impl<T> Rooms<T> {
    pub(crate) fn new(pes: u32) -> Self {
        Self { world: Room::new(pes), teams: Mutex::default() }
    }

    /// [`Gate::pass`] for a team. `None` if another task of the same PE is already there.
    pub(crate) fn meet(
        &self,
        task: Task<'_>,
        member: Member,
        brought: T,
        finally: impl FnOnce(&[T]) -> Result<(), Stop>,
    ) -> Option<Result<(), Stop>> {
        self.enter(member, |gate| gate.pass(task, brought, finally))
    }

    /// Keeps the PE's other tasks out while it is at a meeting.
    #[inline]
    pub(crate) fn enter<R>(
        &self,
        Member { team, roster, rank }: Member,
        stay: impl FnOnce(&Gate<T>) -> R,
    ) -> Option<R> {
        let new_room = || Arc::new(Room::new(roster.size));
        let shared = (team != Team::WORLD)
            .then(|| self.teams.lock().entry(team).or_insert_with(new_room).clone());
        let room = shared.as_deref().unwrap_or(&self.world);
        let Presence(is_present) = &room.is_present[rank as usize];
        if is_present.swap(true, Relaxed) {
            return None;
        }
        let outcome = stay(&room.gate);
        is_present.store(false, Relaxed);
        if let Some(room) = shared {
            let mut teams = self.teams.lock();
            drop(room);
            if teams.get(&team).is_some_and(|room| Arc::strong_count(room) == 1) {
                teams.remove(&team);
            }
        }
        Some(outcome)
    }
}
