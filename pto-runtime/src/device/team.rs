//! Barriers and collectives of teams.
//!
//! In a collective the members meet, each reads what it needs from the others, and they meet again.

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use pto_codegen::{Caller, Stop};

use pto_ir::ir::{BinaryOp, Direction, Engine, Scalar, Scope, SyncOp, TeamOp};
use pto_ir::lang::{Roster, Team, bf16, f16};
use pto_ir::{Code, Diagnostic};

use super::fabric::{Copy, Remote};
use super::warp::Warp;
use super::{Awaited, Member, name_pes};
use crate::check::{Actor, Area, Home};
use crate::ranks::{Call, Ranks};
use crate::timing::{Clock, Haul, Label, Moment, Proof};

/// A barrier counts as one slow step for each so many PEs.
const PES_PER_BARRIER_STEP: u32 = 4;

/// A reduction works on this many bytes at a time, so that its sums stay in the cache.
const REDUCED_BYTES: usize = 16 << 10;

const SAME_CALLS: &str = "every member must make the same calls on a team, in the same order and with the same arguments";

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
    actor: Actor,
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

impl Collective {
    fn label(self) -> Label {
        Label::Text(self.op.name())
    }

    fn arrive(self, clock: Clock<'_>) -> Result<(), Stop> {
        if self.op == TeamOp::Barrier { clock.quiet(self.label()) } else { clock.release() }
    }
}

impl std::fmt::Display for Collective {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a {} of {:?}", self.op, self.team)?;
        let Some(Data { element, count, root, source: _ }) = self.data else { return Ok(()) };
        write!(f, ", with a count of {count} `{element}`")?;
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
        let arrival =
            || Arrival { pe, collective, destination, actor: self.actor(caller).leader() };
        if self.function().mode.is_simt() {
            if scope == Scope::Thread && caller.lanes.count_ones() > 1 {
                return Err(self.second_arrival(caller, collective));
            }
            let arrival = arrival();
            let arguments = (collective, destination);
            return self.together(caller, scope, &arguments, |warp| {
                warp.exchange(caller, scope, member, arrival)
            });
        }
        self.core.stall(self.task)?;
        let (clock, mut is_last) = (self.clock(caller), false);
        clock.map_or(Ok(()), |clock| collective.arrive(clock))?;
        let outcome = self.core.launch.all_blocks().pass(self.task, arrival(), |blocks| {
            is_last = true;
            self.check_agreement(blocks, "the blocks of a launch", |block| {
                (block.collective, block.destination)
            })?;
            self.observe_meeting(blocks)?;
            self.exchange(caller, scope, member, arrival())?;
            self.observe_meeting(blocks)
        });
        clock.filter(|_| !is_last).inspect(|clock| clock.resume(collective.label()));
        outcome.map_err(|stop| {
            if is_last {
                stop
            } else {
                self.abandon(caller, &format!("at {collective}"), Awaited::Kernels(member))
            }
        })
    }

    fn exchange(
        &self,
        caller: Caller<'_>,
        scope: Scope,
        member: Member,
        arrival: Arrival,
    ) -> Result<(), Stop> {
        let Arrival { collective, destination, actor, .. } = arrival;
        self.machine().check(|checker| {
            if collective.op == TeamOp::Barrier {
                checker.fence(actor, SyncOp::Quiet);
            }
            checker.join_collective(actor, collective.team)
        })?;
        let clock = self.clock(caller);
        let meet = || {
            self.core.stall(self.task)?;
            clock.map_or(Ok(()), |clock| collective.arrive(clock))?;
            let agree = |pes: &[_]| {
                self.check_agreement(pes, "the PEs", |pe| pe.collective)
                    .and_then(|()| self.observe_meeting(pes))
            };
            let rooms = &self.machine().fabric.rooms;
            let outcome = match &self.machine().ranks {
                None => rooms.meet(self.task, member, Arrival { ..arrival }, agree),
                Some((ranks, _)) => {
                    rooms.enter(member, |_| self.meet_ranks(ranks, caller, member, collective))
                }
            };
            let outcome = outcome.ok_or_else(|| self.second_arrival(caller, collective))?;
            outcome.map_err(|Stop| {
                self.abandon(caller, &format!("at {collective}"), Awaited::Kernels(member))
            })?;
            clock.map_or(Ok(()), |clock| {
                let Roster { first, stride, size } = member.roster;
                clock.resume(collective.label());
                clock.disseminate(collective.label(), size, [first, first + (size - 1) * stride])
            })
        };
        meet()?;
        let Some(Data { element, root, source: Some(source), .. }) = collective.data else {
            return Ok(());
        };
        // The destination may be the source, so it is written only when all have read.
        let skipped =
            if collective.op == TeamOp::Alltoall { member.rank as usize * source.bytes } else { 0 };
        let pes = member.roster.pes().filter(|&pe| root.is_none_or(|root| root == pe));
        let parts: Vec<_> =
            pes.map(|pe| Remote { pe, offset: source.offset + skipped, ..source }).collect();
        let combination = collective.op.combination(element);
        let states = self.machine().check(|checker| {
            let runs = parts
                .iter()
                .map(|&part| self.machine().fabric.map(part))
                .map(|start| start..start + source.bytes);
            checker.read_area(
                actor,
                &Area::of_bytes(runs.collect(), Home::Local),
                combination.is_some(),
            )
        })?;
        let written = destination
            ..destination + source.bytes * if combination.is_some() { 1 } else { parts.len() };
        clock.map_or(Ok(()), |clock| self.time_reads(clock, scope, collective, &parts))?;
        let result = (!self.machine().settings.skips_data)
            .then(|| self.read_parts(&parts, combination, element));
        meet()?;
        result.inspect(|result| super::words::write_bytes(destination, result));
        if let Some(clock) = clock {
            self.machine().set_skipped(written.clone(), true);
            clock.wrote(written.clone());
        }
        self.machine().check(|checker| {
            checker.write_area(
                actor,
                &Area::of_bytes(vec![written], Home::Local),
                states.as_deref(),
            )
        })
    }

    fn meet_ranks(
        &self,
        ranks: &Ranks,
        caller: Caller<'_>,
        member: Member,
        collective: Collective,
    ) -> Result<(), Stop> {
        let source = collective
            .data
            .and_then(|data| data.source)
            .map(|source| (source.window.number, source.offset));
        let own = Call::new(collective.to_string(), format!("{source:?}"), caller.location);
        let calls =
            ranks.meet(self.task, member.roster, &format!("kernels {}", member.key()), own)?;
        Call::disagreement(&calls, member.roster, member.rank).map_or(
            Ok(()),
            |(_, [own, other])| {
                let error = Diagnostic::new(
                    Code::CollectiveMismatch,
                    "the PEs make different collective calls",
                );
                Err(self.fail(caller, error.note(other).help(SAME_CALLS), own))
            },
        )
    }

    /// Each part is a non-blocking get.
    fn time_reads(
        &self,
        clock: Clock<'_>,
        scope: Scope,
        collective: Collective,
        parts: &[Remote],
    ) -> Result<(), Stop> {
        let (settings, bytes) = (&self.machine().settings, parts[0].bytes as u64);
        let mover = self.mover(
            scope,
            if bytes <= settings.mte_limit {
                Engine::Mte
            } else {
                settings.target.chip().best_dma()
            },
        );
        let haul = |peer| Haul {
            label: collective.label(),
            mover,
            peer,
            reads: true,
            bytes,
            local: 0..0,
            proof: Proof::Return,
            follows: false,
        };
        let (earlier, later) =
            parts.split_at(parts.partition_point(|part| part.pe < self.threads.geometry.pe));
        clock.reach(
            later
                .iter()
                .chain(earlier)
                .try_fold(Moment::default(), |end, part| Ok(end.max(clock.haul(haul(part.pe))?)))?,
        )
    }

    #[inline]
    fn observe_meeting(&self, arrivals: &[Arrival]) -> Result<(), Stop> {
        self.machine().check(|checker| {
            checker.meet(&Vec::from_iter(arrivals.iter().map(|arrival| arrival.actor)));
            Ok(())
        })
    }

    /// Joins parts of one size, or combines them.
    fn read_parts(
        &self,
        parts: &[Remote],
        combination: Option<BinaryOp>,
        element: Scalar,
    ) -> Vec<u8> {
        let read = |into: &mut [u8], part: Remote, start: usize| {
            let remote = Remote { offset: part.offset + start, bytes: into.len(), ..part };
            let copy =
                Copy { direction: Direction::Get, local: into.as_mut_ptr() as usize, remote };
            self.machine().fabric.complete([copy.into()]);
        };
        let Some(combination) = combination else {
            let mut all = vec![0; parts.len() * parts[0].bytes];
            all.chunks_mut(parts[0].bytes).zip(parts).for_each(|(into, &part)| read(into, part, 0));
            return all;
        };
        let (mut sums, mut terms) = (vec![0; parts[0].bytes], [0; REDUCED_BYTES]);
        for (sums, start) in sums.chunks_mut(REDUCED_BYTES).zip((0..).step_by(REDUCED_BYTES)) {
            read(sums, parts[0], start);
            for &part in &parts[1..] {
                read(&mut terms[..sums.len()], part, start);
                combine(combination, element, sums, &terms);
            }
        }
        sums
    }

    fn check_agreement<K: PartialEq>(
        &self,
        arrivals: &[Arrival],
        who: &str,
        key: fn(&Arrival) -> K,
    ) -> Result<(), Stop> {
        let first =
            arrivals.iter().min_by_key(|arrival| arrival.pe).expect("the caller has arrived");
        let Some(other) =
            arrivals.iter().filter(|other| key(other) != key(first)).min_by_key(|other| other.pe)
        else {
            return Ok(());
        };
        let spelling = |Collective { team, op, data }| {
            (team, op, data.map(|data| Data { source: None, ..data }))
        };
        let looks_same = spelling(first.collective) == spelling(other.collective);
        let difference = if looks_same {
            "pass different buffers to a collective"
        } else {
            "make different collective calls"
        };
        let error = Diagnostic::new(Code::CollectiveMismatch, format!("{who} {difference}"))
            .help(SAME_CALLS);
        Err(self.machine().scheduler.fail([first, other].into_iter().fold(error, |error, side| {
            let pes = arrivals
                .iter()
                .filter(|arrival| key(arrival) == key(side))
                .map(|arrival| arrival.pe);
            error.at(
                &side.actor.site.location(),
                format!("{}: {}", name_pes(pes.collect()), side.collective),
            )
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

/// `sums[n] = sums[n] op terms[n]`, for elements that need not be aligned.
fn combine(op: BinaryOp, element: Scalar, sums: &mut [u8], terms: &[u8]) {
    fn each<T: Pod>(sums: &mut [u8], terms: &[u8], op: impl Fn(T, T) -> T) {
        for (sum, term) in
            sums.chunks_exact_mut(size_of::<T>()).zip(terms.chunks_exact(size_of::<T>()))
        {
            let new = op(pod_read_unaligned(sum), pod_read_unaligned(term));
            sum.copy_from_slice(bytes_of(&new));
        }
    }
    macro_rules! by_type {
        ([$($integer:ident $i:ty),*] [$($float:ident $f:ty),*]) => {
            match (element, op) {
                $(
                    (Scalar::$integer, BinaryOp::Add) => each(sums, terms, <$i>::wrapping_add),
                    (Scalar::$integer, BinaryOp::Mul) => each(sums, terms, <$i>::wrapping_mul),
                    (Scalar::$integer, BinaryOp::Max) => each(sums, terms, <$i>::max),
                    (Scalar::$integer, BinaryOp::Min) => each(sums, terms, <$i>::min),
                )*
                $(
                    (Scalar::$float, BinaryOp::Add) => each(sums, terms, |x: $f, y| x + y),
                    (Scalar::$float, BinaryOp::Mul) => each(sums, terms, |x: $f, y| x * y),
                    (Scalar::$float, BinaryOp::Max) => each(sums, terms, <$f>::max),
                    (Scalar::$float, BinaryOp::Min) => each(sums, terms, <$f>::min),
                )*
                (_, BinaryOp::And) => each(sums, terms, |x: u8, y| x & y),
                (_, BinaryOp::Or) => each(sums, terms, |x: u8, y| x | y),
                (_, BinaryOp::Xor) => each(sums, terms, |x: u8, y| x ^ y),
                _ => unreachable!("the verifier refuses to reduce `{element}` by `{op}`"),
            }
        };
    }
    by_type!([I8 i8, I16 i16, I32 i32, I64 i64, Isize isize, U8 u8, U16 u16, U32 u32, U64 u64, Usize usize] [F16 f16, Bf16 bf16, F32 f32, F64 f64]);
}
