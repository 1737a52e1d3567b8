//! Calls that the hosts of a team make together.

use std::fmt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use pto_codegen::Stop;
use pto_ir::ir::Collective;
use pto_ir::lang::Team;
use pto_ir::{Code, Diagnostic, Location};

use super::context::{Host, located};
use super::polling;
use crate::action::Actor;
use crate::device::{Awaited, Member, Rendezvous, member, name_pes};
use crate::error::Result;
use crate::memory::{Lease, Owner, Shape};
use crate::ranks::{Announcement, Ranks, Windows};
use crate::site::CallSite;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Request {
    Barrier,
    Allocate(Shape),
    Ccu(Collective),
    SplitStrided { start: u32, stride: u32, size: u32 },
    Split2d { columns: u32 },
}

#[derive(Clone)]
pub(super) enum Grant {
    Nothing,
    Memory(Arc<Lease>),
    Ccu(u64),
    /// The first of two serial numbers that no other team has.
    Teams(u32),
}

type Outcome = Result<Grant>;

struct Arrival {
    pe: u32,
    request: Request,
    site: CallSite,
    outcome: Arc<OnceLock<Outcome>>,
}

pub(crate) struct Collectives {
    rendezvous: Rendezvous<Arrival>,
    teams: AtomicU32,
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Barrier => f.write_str("a barrier"),
            Self::Allocate(shape) => write!(f, "an allocation of {shape}"),
            Self::Ccu(collective) => write!(f, "registering `{collective}` with the CCU"),
            Self::SplitStrided { start, stride, size } => {
                write!(f, "a split with start {start}, stride {stride} and size {size}")
            }
            Self::Split2d { columns } => write!(f, "a split into {columns} columns"),
        }
    }
}

impl Collectives {
    pub(crate) fn new(pes: u32) -> Self {
        Self { rendezvous: Rendezvous::new(pes), teams: AtomicU32::new(0) }
    }

    /// Waits until the host of every member has made a request.
    pub(super) fn meet(
        &self,
        host: Host<'_>,
        team: Team,
        request: Request,
        site: CallSite,
    ) -> Result<Grant> {
        host.ensure_running()?;
        polling::note_action(host);
        let member = member(team, host.pe, host.machine.settings.pes)
            .map_err(|error| located(error, site))?;
        let how = || format!("for the hosts of {team:?} at {request}");
        if let Some((ranks, windows)) = &host.machine.ranks {
            return self
                .meet_ranks(host, ranks, windows, member, request, site)
                .unwrap_or_else(|Stop| Err(host.abandon(site, Awaited::Hosts(member), how)));
        }
        let decide = |arrivals: &[Arrival]| {
            let mut arrivals: Vec<_> = arrivals.iter().collect();
            arrivals.sort_by_key(|arrival| arrival.pe);
            check_agreement(&arrivals).map_err(|error| host.machine.scheduler.fail(error))?;
            host.executor.met(
                None,
                &mut arrivals.iter().map(|arrival| Actor::host(arrival.pe, arrival.site)),
            );
            let outcome = self.grant(host, request, site);
            arrivals.iter().for_each(|arrival| _ = arrival.outcome.set(outcome.clone()));
            Ok(())
        };
        let outcome = Arc::new(OnceLock::new());
        let arrival = Arrival { pe: host.pe, request, site, outcome: outcome.clone() };
        let passed = self.rendezvous.enter(member, |gate| gate.pass(host.task, arrival, decide));
        passed
            .expect("a PE has one host")
            .map_err(|Stop| host.abandon(site, Awaited::Hosts(member), how))?;
        outcome.get().expect("the last to arrive has decided").clone()
    }

    /// Each rank decides for itself, from what all have brought.
    fn meet_ranks(
        &self,
        host: Host<'_>,
        ranks: &Ranks,
        windows: &Windows,
        member: Member,
        request: Request,
        site: CallSite,
    ) -> Result<Outcome, Stop> {
        let (serials, is_allocation) = (&self.teams, matches!(request, Request::Allocate(_)));
        let numbers = if is_allocation { windows.dropped() } else { vec![serials.load(Relaxed)] };
        let own = Announcement {
            what: request.to_string(),
            operands: is_allocation.to_string(),
            place: site.to_string(),
            numbers,
        };
        let calls =
            ranks.meet(host.task, member.roster, &format!("hosts {}", member.key()), own)?;
        if let Some((other, [own, theirs])) =
            Announcement::disagreement(&calls, member.roster, member.rank)
        {
            let error = mismatch(is_allocation && other.operands == "true")
                .at(&Location::of_host(site), own)
                .note(theirs);
            return Err(host.machine.scheduler.fail(error));
        }
        let Request::Allocate(shape) = request else {
            let latest = calls.iter().flat_map(|call| &call.numbers).max();
            serials.fetch_max(latest.copied().unwrap_or(0), Relaxed);
            return Ok(self.grant(host, request, site));
        };
        windows.free(|window| calls.iter().all(|call| call.numbers.contains(&window)));
        let lease = windows.allocate(&host.machine.heap, shape);
        Ok(lease.map(Grant::Memory).map_err(|error| located(error, site)))
    }

    fn grant(&self, host: Host<'_>, request: Request, site: CallSite) -> Outcome {
        let (machine, target) = (host.machine, host.machine.settings.target);
        match request {
            Request::Barrier => Ok(Grant::Nothing),
            Request::Allocate(shape) => {
                host.allocate(Owner::EveryPe, shape, site).map(Grant::Memory)
            }
            Request::Ccu(collective) if target.chip().ccu_members.is_some() => {
                Ok(Grant::Ccu(machine.ccus.register(collective)))
            }
            Request::Ccu(_) => {
                let error =
                    Diagnostic::new(Code::InvalidLaunch, format!("the {target} has no CCU"));
                Err(located(error.help("simulate one that has: `--target ascend950`"), site))
            }
            Request::SplitStrided { .. } | Request::Split2d { .. } => {
                Ok(Grant::Teams(self.teams.fetch_add(2, Relaxed)))
            }
        }
    }
}

fn mismatch(are_allocations: bool) -> Diagnostic {
    if are_allocations {
        let message = "the PEs ask for different symmetric buffers";
        let help = "allocate the same type and length on every PE; take the largest that any needs";
        return Diagnostic::new(Code::AsymmetricAllocation, message).help(help);
    }
    Diagnostic::new(Code::CollectiveMismatch, "the PEs' hosts make different collective calls")
        .help("every PE must make its symmetric allocations, splits and barriers in the same order")
}

fn check_agreement(arrivals: &[&Arrival]) -> Result<(), Diagnostic> {
    let first = arrivals[0];
    let Some(&other) = arrivals.iter().find(|other| other.request != first.request) else {
        return Ok(());
    };
    let allocates = |arrival: &Arrival| matches!(arrival.request, Request::Allocate(_));
    let error = mismatch(allocates(first) && allocates(other));
    Err([first, other].into_iter().fold(error, |error, &Arrival { request, site, .. }| {
        let pes =
            arrivals.iter().filter(|arrival| arrival.request == request).map(|arrival| arrival.pe);
        error.at(&Location::of_host(site), format!("{}: {request}", name_pes(pes.collect())))
    }))
}
