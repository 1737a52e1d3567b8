//! What the members of a team must agree on when their kernels meet.

use std::fmt;

use pto_ir::ir::{Scalar, TeamOp};
use pto_ir::lang::Team;
use pto_ir::{Code, Diagnostic};

use super::blocked::name_pes;
use crate::action::Actor;

pub(super) const SAME_CALLS: &str = "every member must make the same calls on a team, in the same order and with the same arguments";

#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) struct TeamCall {
    pub(super) team: Team,
    pub(super) op: TeamOp,
    /// `None` for a barrier or a sync.
    pub(super) data: Option<Data>,
    /// The simulated address of the source, unless there are no elements.
    pub(super) source: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) struct Data {
    pub(super) element: Scalar,
    pub(super) count: usize,
    pub(super) root: Option<u32>,
}

impl TeamCall {
    /// A barrier or a sync.
    pub(super) fn plain(team: Team, op: TeamOp) -> Self {
        Self { team, op, data: None, source: None }
    }
}

impl fmt::Display for TeamCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a {} of {:?}", self.op, self.team)?;
        let Some(Data { element, count, root }) = self.data else { return Ok(()) };
        write!(f, ", with a count of {count} `{element}`")?;
        root.map_or(Ok(()), |root| write!(f, " from PE {root}"))
    }
}

/// One block or PE at a meeting.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) pe: u32,
    pub(super) call: TeamCall,
    /// The host address of the destination, if the others must agree on that too.
    pub(super) destination: Option<usize>,
    pub(super) actor: Actor,
}

/// `who` names the arrivals.
pub(super) fn check_agreement(arrivals: &[Arrival], who: &str) -> Result<(), Diagnostic> {
    let key = |arrival: &Arrival| (arrival.call, arrival.destination);
    let first = arrivals.iter().min_by_key(|arrival| arrival.pe).expect("the caller has arrived");
    let others = arrivals.iter().filter(|other| key(other) != key(first));
    let Some(other) = others.min_by_key(|other| other.pe) else { return Ok(()) };
    let difference = match first.call == (TeamCall { source: first.call.source, ..other.call }) {
        true => "pass different buffers to a collective",
        false => "make different collective calls",
    };
    let error = Diagnostic::new(Code::CollectiveMismatch, format!("{who} {difference}"));
    Err([first, other].into_iter().fold(error.help(SAME_CALLS), |error, side| {
        let alike = arrivals.iter().filter(|arrival| key(arrival) == key(side));
        let pes = name_pes(alike.map(|arrival| arrival.pe).collect());
        error.at(&side.actor.site.location(), format!("{pes}: {}", side.call))
    }))
}
