//! Barriers and collectives of teams.
//!
//! In a collective the members meet, each reads what it needs from the others, and they meet again.

use pto_ir::ir::{Scalar, Scope, TeamOp};
use pto_ir::lang::{Roster, Team};

use crate::memory::Span;

/// Who meets, at which point of a call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    /// The blocks of a vector kernel, of which the last then acts for the PE.
    Blocks,
    /// The members, before any reads.
    Entry,
    /// The members, after all have read.
    Exit,
}

/// A wait until all have come.
#[derive(Clone, Copy)]
pub(crate) struct Meeting {
    pub(crate) op: TeamOp,
    pub(crate) team: Team,
    pub(crate) roster: Roster,
    pub(crate) stage: Stage,
}

/// What one member reads in a collective, and where the result goes.
pub(crate) struct Collect {
    pub(crate) team: Team,
    pub(crate) op: TeamOp,
    pub(crate) scope: Scope,
    pub(crate) element: Scalar,
    /// In the order of their PEs. A reduction combines them, and any other collective joins them.
    pub(crate) parts: Vec<Span>,
    /// All that the members read of this one's own source.
    pub(crate) source: Span,
    /// It may overlap a part, so it is written only when every member has read.
    pub(crate) destination: Span,
}
