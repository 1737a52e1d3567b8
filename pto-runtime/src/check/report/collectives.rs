//! Reports of faults in the use of a team's collectives.

use std::ops::Range;
use std::sync::Arc;

use pto_ir::lang::Team;
use pto_ir::{Code, Diagnostic};

use super::{bytes, launch, noun, verb, who};
use crate::check::event::{Event, Origin};
use crate::check::shadow::Race;

pub(in crate::check) fn unordered_collectives(
    calls: [(&Arc<Event>, u32); 2],
    team: Team,
) -> Diagnostic {
    let message = format!(
        "nothing orders two calls that PE {} makes with {team:?}",
        calls[0].0.origin.execution.pe
    );
    let error = calls.into_iter().fold(
        Diagnostic::new(Code::CollectiveMismatch, message),
        |error, (call, thread)| {
            error.at(
                &call.origin.site.location(),
                format!("{}, in {}", who(&call.origin, thread), launch(&call.origin)),
            )
        },
    );
    error
        .note("another PE may make them in the other order, and then the wrong calls are paired")
        .help("order them, or give each a team of its own")
}

/// The `sender` has entered a collective, and may write a destination that `race.earlier` still uses.
pub(in crate::check) fn unready_destination(
    race: &Race,
    sender: &Origin,
    own: &Origin,
    ub: &Range<usize>,
) -> Diagnostic {
    let Race { ref earlier, threads: [thread, _], address } = *race;
    let place = bytes(own, address..address + 1, ub);
    Diagnostic::new(Code::DataRace, format!("a collective races with {} at {place}", noun(earlier)))
        .at(&sender.site.location(), format!("PE {} may write it as soon as it makes this call", sender.execution.pe))
        .at(&earlier.origin.site.location(), format!("{} {} it", who(&earlier.origin, thread), verb(earlier)))
        .note("under `openshmem`, a collective does not wait for its members before it writes their `dst`")
        .help("call `sync` or `barrier` on the team first, or alternate between two destinations")
}
