//! Barriers and collectives of teams.
//!
//! In a collective the members meet, each reads what it needs from the others, and they meet again.

use pto_codegen::{Caller, Stop};
use pto_ir::eval::evaluate;
use pto_ir::ir::{Constant, Direction, Opcode, Scalar, Scope, TeamOp};
use pto_ir::lang::{Roster, Team};
use pto_ir::{Code, Diagnostic, Location};

use super::fabric::{Copy, Remote};
use super::warp::Warp;
use super::{Member, name_pes};
use crate::scheduler::Waker;

/// A barrier counts as one slow step for each so many PEs.
const PES_PER_BARRIER_STEP: u32 = 4;

/// What the members must agree on.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) struct Collective {
    pub(super) team: Team,
    pub(super) op: TeamOp,
    /// `None` for a barrier or a sync.
    pub(super) data: Option<Data>,
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) struct Data {
    pub(super) element: Scalar,
    pub(super) count: usize,
    pub(super) root: Option<u32>,
    /// The first `count` elements of the source on PE 0, unless that is none.
    pub(super) source: Option<Remote>,
}

/// One block or PE at a collective.
pub(super) struct Arrival {
    pe: u32,
    collective: Collective,
    /// The host address of its destination.
    destination: usize,
    location: &'static Location,
}

/// The members of `team` in a world of `pes`.
pub(crate) fn roster(team: Team, pes: u32) -> Result<Roster, Diagnostic> {
    team.roster(pes).ok_or_else(|| {
        Diagnostic::new(Code::InvalidPe, format!("this is no team of a world of {pes} PEs"))
            .help("use a team only in the world that made it")
    })
}

/// `pe` as a member of `team`.
pub(crate) fn member(team: Team, pe: u32, pes: u32) -> Result<Member, Diagnostic> {
    let roster = roster(team, pes)?;
    let rank = roster.rank_of(pe).ok_or_else(|| {
        Diagnostic::new(
            Code::InvalidPe,
            format!("PE {pe} makes a call of {team:?}, but is not a member"),
        )
        .help("make the call only where the PE's rank `is_member()`")
    })?;
    Ok(Member { team, roster, rank })
}

/// The PE that has `rank`.
pub(crate) fn pe_of(team: Team, rank: u32, pes: u32) -> Result<u32, Diagnostic> {
    let roster = roster(team, pes)?;
    roster.pe(rank).ok_or_else(|| {
        let message = format!("there is no rank {} in a team of {}", rank as i32, roster.size);
        Diagnostic::new(Code::InvalidPe, message)
            .note(format!("its members are {roster}"))
            .help("a rank is a position in the team, from 0; `team.rank_of(pe)` finds that of a PE")
    })
}

impl std::fmt::Display for Collective {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a {} of {:?}", self.op, self.team)?;
        let Some(Data { element, count, root, source: _ }) = self.data else { return Ok(()) };
        write!(f, ", on {count} elements of `{element}`")?;
        root.map_or(Ok(()), |root| write!(f, " from PE {root}"))
    }
}

impl Warp<'_> {
    /// Makes this PE's call: by one thread, one warp or one block, or by every block of a vector
    /// kernel. `destination` has room for the result.
    #[inline(never)]
    pub(super) fn join_team(
        &mut self,
        caller: Caller<'_>,
        scope: Scope,
        collective: Collective,
        destination: usize,
    ) -> Result<(), Stop> {
        let pto_codegen::Geometry { pe, pe_count, .. } = self.threads.geometry;
        let member =
            member(collective.team, pe, pe_count).map_err(|error| self.fail(caller, error, ""))?;
        self.count_slow_steps(caller, member.roster.size.div_ceil(PES_PER_BARRIER_STEP))?;
        let arrival = || Arrival { pe, collective, destination, location: self.location(caller) };
        if self.function().mode.is_simt() {
            if scope == Scope::Thread && caller.lanes.count_ones() > 1 {
                return Err(self.second_arrival(caller, collective));
            }
            let arrival = arrival();
            let arguments = (collective, destination);
            return self.together(caller, scope, &arguments, |warp| {
                warp.exchange(caller, member, arrival)
            });
        }
        self.core.stall(self.task);
        let mut is_last = false;
        let outcome = self.core.launch.all_blocks.pass(self.task, arrival(), |blocks| {
            is_last = true;
            self.check_agreement(blocks, "the blocks of a launch", |block| {
                (block.collective, block.destination)
            })?;
            self.exchange(caller, member, arrival())
        });
        outcome.map_err(|stop| {
            if is_last { stop } else { self.abandon(caller, &format!("at {collective}")) }
        })
    }

    fn exchange(&self, caller: Caller<'_>, member: Member, arrival: Arrival) -> Result<(), Stop> {
        let Arrival { collective, destination, .. } = arrival;
        let meet = || {
            self.core.stall(self.task);
            let agree = |pes: &[_]| self.check_agreement(pes, "the PEs", |pe| pe.collective);
            let outcome =
                self.machine().fabric.rooms.meet(self.task, member, Arrival { ..arrival }, agree);
            let outcome = outcome.ok_or_else(|| self.second_arrival(caller, collective))?;
            outcome.map_err(|Stop| self.abandon(caller, &format!("at {collective}")))
        };
        meet()?;
        let Some(Data { element, root, source: Some(source), .. }) = collective.data else {
            return Ok(());
        };
        // The destination may be the source, so it is written only when all have read.
        let result = self.read_parts(member, collective.op, element, root, source);
        meet()?;
        super::words::write_bytes(destination, &result);
        Ok(())
    }

    fn read_parts(
        &self,
        member: Member,
        op: TeamOp,
        element: Scalar,
        root: Option<u32>,
        source: Remote,
    ) -> Vec<u8> {
        let skipped = if op == TeamOp::Alltoall { member.rank as usize * source.bytes } else { 0 };
        let read = |pe| {
            let (mut part, remote) =
                (vec![0u8; source.bytes], Remote { pe, offset: source.offset + skipped, ..source });
            let copy =
                Copy { direction: Direction::Get, local: part.as_mut_ptr() as usize, remote };
            self.machine().fabric.complete([copy.into()]);
            part
        };
        let parts = member.roster.pes().filter(|&pe| root.is_none_or(|root| root == pe)).map(read);
        let Some(combination) = op.combination(element) else { return parts.flatten().collect() };
        let size = element.size() as usize;
        let number = |bytes: &[u8]| {
            Constant::from_bits(
                element,
                bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
            )
        };
        let combine = |mut sums: Vec<u8>, part: Vec<u8>| {
            for (sum, term) in sums.chunks_mut(size).zip(part.chunks(size)) {
                let new =
                    evaluate(Opcode::Binary(combination), &[number(sum), number(term)], element);
                sum.copy_from_slice(
                    &new.expect("no reduction divides").bits().to_le_bytes()[..size],
                );
            }
            sums
        };
        parts.reduce(combine).expect("a team has a member")
    }

    fn check_agreement<K: PartialEq>(
        &self,
        arrivals: &[(Arrival, Waker)],
        who: &str,
        key: fn(&Arrival) -> K,
    ) -> Result<(), Stop> {
        let arrivals = || arrivals.iter().map(|(arrival, _)| arrival);
        let first = arrivals().min_by_key(|arrival| arrival.pe).expect("the caller has arrived");
        let Some(other) =
            arrivals().filter(|other| key(other) != key(first)).min_by_key(|other| other.pe)
        else {
            return Ok(());
        };
        let looks_same = first.collective.to_string() == other.collective.to_string();
        let difference = if looks_same {
            "pass different buffers to a collective"
        } else {
            "make different collective calls"
        };
        let error = Diagnostic::new(Code::CollectiveMismatch, format!("{who} {difference}"))
            .help("every member must make the same calls on a team, in the same order and with the same arguments");
        Err(self.machine().scheduler.fail([first, other].into_iter().fold(error, |error, side| {
            let pes =
                arrivals().filter(|arrival| key(arrival) == key(side)).map(|arrival| arrival.pe);
            error.at(side.location, format!("{}: {}", name_pes(pes.collect()), side.collective))
        })))
    }

    #[cold]
    fn second_arrival(&self, caller: Caller<'_>, collective: Collective) -> Stop {
        let message =
            format!("more than one thread of PE {} is in {collective}", self.threads.geometry.pe);
        let error = Diagnostic::new(Code::CollectiveMismatch, message)
            .help("let one thread per PE make the call, or one whole block its `block::` form");
        self.fail(caller, error, "")
    }
}
