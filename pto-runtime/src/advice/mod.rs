//! Which fences, barriers and waits a program can do without. [`World::advise`](crate::World::advise) asks for that.

mod expectation;
mod search;
mod summary;

pub(crate) use self::search::{FirstCheck, search};
use crate::Coverage;

/// What became of each fence, `quiet`, barrier and wait in the kernels of a run, when the run was repeated without it.
///
/// It is no proof: other inputs, PE counts or schedules may need a call that this run did not.
/// `Display` writes the summary that a run prints.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Advice {
    /// In the order of the source.
    pub calls: Vec<TriedCall>,
    /// The predicted time of the program as it is.
    pub microseconds: f64,
    /// What it is predicted to save, in microseconds, once all calls that are [`Verdict::Needless`] are removed and
    /// all for which a [`Verdict::SyncSuffices`] are replaced. That program has been checked too.
    pub saving: f64,
    /// The check of the program as it is. Each change was checked under the same model, with the same seeds.
    pub coverage: Coverage,
    /// Describes the results of which some part differs from schedule to schedule. A change may alter that part unnoticed.
    pub varying_results: Vec<String>,
}

/// One call in the source, with all the copies that inlining has made of it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TriedCall {
    /// The file, as rustc names it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The call as the source has it, or else the name of its operation.
    pub text: String,
    /// Whether it can go.
    pub verdict: Verdict,
    /// What that change alone is predicted to save, in microseconds. It is 0 for a call that must stay.
    pub saving: f64,
}

/// Whether a call can go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Removing it did no harm that could be seen.
    Needless,
    /// It is a barrier, and the sync of the same group can take its place.
    SyncSuffices,
    /// It could be changed alone, but is needed once the other changes are made.
    Alternative,
    /// Without it the run has a fault, a new warning, or other results.
    Needed,
    /// No schedule has reached it, or some call of the helper that it stands in has not. So nothing is known.
    Unreached,
    /// Removing it did no harm, but it may order atomics, volatile accesses or a warp's lanes.
    /// The simulator keeps those in order anyway, and hardware does not.
    Inconclusive,
}
