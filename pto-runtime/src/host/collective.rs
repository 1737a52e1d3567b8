//! Calls that every PE's host makes together.

use std::sync::Arc;

use parking_lot::Mutex;
use pto_codegen::Stop;
use pto_ir::ir::{Collective, Scalar};
use pto_ir::{Code, Diagnostic, Location};

use super::CallSite;
use super::pe::Host;
use crate::Result;
use crate::device::{Machine, name_pes};
use crate::memory::{Allocation, Owner};
use crate::scheduler::Gate;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Request {
    Barrier,
    Allocate { element: Scalar, len: usize },
    Ccu(Collective),
}

#[derive(Clone)]
pub(super) enum Grant {
    Nothing,
    Memory(Arc<Allocation>),
    Ccu(u64),
}

type Outcome = Result<Grant, Diagnostic>;

pub(crate) struct Collectives {
    gate: Gate,
    /// By PE, for the call in progress.
    requests: Mutex<Vec<Option<(Request, CallSite)>>>,
    /// One for each PE to take, so that none outlives the call.
    outcomes: Mutex<Vec<Outcome>>,
}

impl Collectives {
    pub(crate) fn new(pes: u32) -> Self {
        Self {
            gate: Gate::new(pes as usize),
            requests: Mutex::new(vec![None; pes as usize]),
            outcomes: Mutex::default(),
        }
    }
}

impl Host<'_> {
    /// Waits until every host has made a request.
    pub(super) fn meet(self, request: Request, site: CallSite) -> Result<Grant> {
        self.check()?;
        let Collectives { gate, requests, outcomes } = &self.machine.collectives;
        requests.lock()[self.pe as usize] = Some((request, site));
        let decide = || {
            let requests: Vec<_> = requests.lock().iter().flatten().copied().collect();
            check_agreement(&requests).map_err(|error| self.machine.scheduler.fail(error))?;
            *outcomes.lock() = vec![grant(self.machine, request, site); requests.len()];
            Ok(())
        };
        let how = || match request {
            Request::Barrier => "for every PE's host to call `barrier_all`".into(),
            Request::Allocate { .. } => "for every PE's host to make this allocation".into(),
            Request::Ccu(_) => "for every PE's host to register this collective".into(),
        };
        gate.pass(self.task, decide).map_err(|Stop| self.abandon(site, how))?;
        Ok(outcomes.lock().pop().expect("there is one for each PE")?)
    }
}

fn grant(machine: &Machine, request: Request, site: CallSite) -> Outcome {
    let target = machine.settings.target;
    let grant = match request {
        Request::Barrier => Ok(Grant::Nothing),
        Request::Allocate { element, len } => machine
            .memory
            .allocate(Owner::EveryPe, len as u128 * u128::from(element.size()))
            .map(Grant::Memory),
        Request::Ccu(collective) if target.chip().ccu_members.is_some() => {
            Ok(Grant::Ccu(machine.ccus.register(collective)))
        }
        Request::Ccu(_) => {
            Err(Diagnostic::new(Code::InvalidLaunch, format!("the {target} has no CCU"))
                .help("simulate one that has: `--target ascend950`"))
        }
    };
    grant.map_err(|error| error.at(&Location::of_host(site), "on every PE"))
}

fn check_agreement(requests: &[(Request, CallSite)]) -> Result<(), Diagnostic> {
    let first = requests[0];
    let Some(&other) = requests.iter().find(|(request, _)| *request != first.0) else {
        return Ok(());
    };
    let error = match (first.0, other.0) {
        (Request::Allocate { .. }, Request::Allocate { .. }) => Diagnostic::new(
            Code::AsymmetricAllocation,
            "the PEs ask for different symmetric buffers",
        )
        .help("allocate the same type and length on every PE; take the largest that any needs"),
        _ => Diagnostic::new(
            Code::CollectiveMismatch,
            "the PEs' hosts make different collective calls",
        )
        .help("every PE must allocate symmetric buffers and call `barrier_all` in the same order"),
    };
    Err([first, other].into_iter().fold(error, |error, (request, site)| {
        let pes = name_pes(
            (0..).zip(requests).filter(|(_, made)| made.0 == request).map(|(pe, _)| pe).collect(),
        );
        let label = match request {
            Request::Barrier => format!("{pes}: a barrier"),
            Request::Ccu(collective) => format!("{pes}: `{collective}` on the CCU"),
            Request::Allocate { element, len } => format!("{pes}: {len} elements of `{element}`"),
        };
        error.at(&Location::of_host(site), label)
    }))
}
