//! What time mode carries out and what it skips, under `--no-data`.

use std::ops::Range;

use pto_ir::ir::{AmoOp, Bank};

use crate::action::{Atomic, Computation, Delivery, Step};
use crate::fabric;
use crate::memory::{Home, Span};
use crate::timing::Skipped;

/// Returns the bytes that have been written. `is_payload` says whether copies may be skipped.
pub(super) fn deliver(
    skipped: &Skipped,
    deliveries: Vec<Delivery>,
    is_payload: bool,
) -> Vec<Range<usize>> {
    let mut written: Vec<Range<usize>> = Vec::new();
    for delivery in deliveries {
        let (to, is_skipped) = match delivery {
            Delivery::Copy { to, .. } if is_payload && skipped.is_on() => {
                skipped.set(to.bytes(), true);
                written.push(to.bytes());
                continue;
            }
            Delivery::Copy { to, from } => (Some(to), skipped.has_any(from.bytes())),
            Delivery::Atomic(Atomic { target, op, reply, .. }) => {
                let was_skipped = skipped.has_any(target.bytes());
                reply.inspect(|reply| skipped.set(reply.bytes(), was_skipped));
                ((op != AmoOp::Fetch).then_some(target), was_skipped && op != AmoOp::Swap)
            }
        };
        to.inspect(|to| skipped.set(to.bytes(), is_skipped));
        written.extend(to.map(Span::bytes));
        fabric::deliver([delivery]);
    }
    written
}

/// Whether a step copies integers that are known into UB. Those may be indices, so it is carried out.
fn copies_known_integers(skipped: &Skipped, step: &Step<'_>) -> bool {
    step.computation == Computation::Copy
        && step.to.home() == Home::Tile(Bank::Ub)
        && step.to.element.is_integer()
        // Nothing follows what is skipped in the banks of a cube core.
        && step.from[0].home().bank().is_none_or(|bank| bank == Bank::Ub)
        && !skipped.has_any(step.from[0].bounds().bytes())
}

/// Says whether a step is to be carried out, and marks what it writes accordingly.
pub(super) fn admit(skipped: &Skipped, step: &Step<'_>) -> bool {
    if !skipped.is_on() {
        return true;
    }
    let is_known: bool = copies_known_integers(skipped, step);
    match is_known {
        true if step.to.layout.is_contiguous() => skipped.set(step.to.bounds().bytes(), false),
        true => step.to.for_each_run(|run| skipped.set(run.bytes(), false)),
        false => skip(skipped, step),
    }
    is_known
}

/// Marks what a step would have written.
pub(super) fn skip(skipped: &Skipped, step: &Step<'_>) {
    // Scalar code cannot read the banks of a cube core.
    if step.to.home().bank().is_none_or(|bank| bank == Bank::Ub) {
        skipped.set(step.to.bounds().bytes(), true);
    }
}
