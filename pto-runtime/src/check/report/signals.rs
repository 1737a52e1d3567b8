//! Reports of signals, flags and packets that can be lost, late or stale.

use std::ops::Range;

use pto_ir::ir::{Constant, Scalar};
use pto_ir::{Code, Diagnostic};

use super::{bytes, launch, launch_name, who};
use crate::check::event::{Event, Execution, Origin};
use crate::check::history::Miss;
use crate::check::update::Update;
use crate::launch_info::number;

/// The later store comes first.
pub(in crate::check) fn volatile_stores(
    stores: [&Update; 2],
    element: Scalar,
    ub: &Range<usize>,
) -> Diagnostic {
    let word = bytes(&stores[0].event.origin, stores[0].address..stores[0].address + 1, ub);
    let error = Diagnostic::new(Code::DataRace, format!("two volatile stores race at {word}"));
    let error = stores.into_iter().fold(error, |error, store| {
        let (origin, value) = (&store.event.origin, Constant::from_bits(element, store.values[1]));
        error.at(
            &origin.site.location(),
            format!("{} stores {}", who(origin, store.thread), number(value)),
        )
    });
    error
        .note("nothing orders the two, so either value can remain")
        .help("let one thread store it, order the stores, or use an atomic such as `atomic_max` or `atomic_exch`")
}

/// `thread` makes the access `event`, and knows only that the update has been issued.
pub(in crate::check) fn late_update(update: &Update, event: &Event, thread: u32) -> Diagnostic {
    let (sender, word) = (&update.event.origin, update.address..update.address + 1);
    let (act, outcome) = match event.kind.writes() {
        true => ("sets it", "the earlier value can land last"),
        false => ("reads it", "the read can find the old value"),
    };
    let word = bytes(&event.origin, word, &(0..0));
    Diagnostic::new(Code::DataRace, format!("an update of {word} may still be in flight"))
        .at(&event.origin.site.location(), format!("{} {act}", who(&event.origin, thread)))
        .at(&sender.site.location(), format!("{} has issued this update", who(sender, update.thread)))
        .note(format!("under `openshmem` an update need not have landed when its call returns, so {outcome}"))
        .help("call `fence()` after the update to order a later signal or update, or `quiet()` to complete it; or wait for the value")
}

fn missed_signal(miss: &Miss, message: String, labels: [&str; 2]) -> Diagnostic {
    let label = |(origin, thread): &(Origin, u32), text: &str| {
        (origin.site.location(), format!("{} {text}", who(origin, *thread)))
    };
    let value = number(miss.condition.typed(miss.value));
    let mut all = vec![label(&miss.wait, &format!("waits for it to be {}", miss.condition))];
    all.extend(miss.signal.iter().map(|signal| label(signal, labels[0])));
    all.push(label(&miss.eraser, &format!("{} {value}", labels[1])));
    all.into_iter()
        .fold(Diagnostic::new(Code::MissedSignal, message), |error, (location, label)| {
            error.at(&location, label)
        })
}

pub(in crate::check) fn miss(miss: &Miss, address: usize, ub: &Range<usize>) -> Diagnostic {
    let word = bytes(&miss.wait.0, address..address + 1, ub);
    let error = missed_signal(
        miss,
        format!("a wait can miss its value in {word}"),
        ["signals here", "can make it"],
    );
    match miss.signal {
        Some(_) => error.note("nothing orders the two updates, so the wrong one can land last")
            .help("order them with `fence()` or a barrier, or count upwards with `Update::Add`"),
        None => error.note("nothing orders that update after the wait, though it came later this time")
            .help("count upwards and wait with `Cmp::Ge`, or have the writer wait for an acknowledgement"),
    }
}

/// The signal has really been lost.
pub(in crate::check) fn erased(miss: &Miss, address: usize, ub: &Range<usize>) -> Diagnostic {
    let word = bytes(&miss.wait.0, address..address + 1, ub);
    missed_signal(
        miss,
        format!("a wait has missed its value in {word}, and hangs"),
        ["made that true here", "then made it"],
    )
    .note("the signal was overwritten or cleared before any wait had consumed it")
    .help("count upwards and wait with `Cmp::Ge`; clear a signal only after its wait")
}

/// An `earlier` launch may have polled the same packet.
pub(in crate::check) fn stale_packet(
    poll: &Origin,
    earlier: Option<&Execution>,
    write: &Origin,
    address: usize,
) -> Diagnostic {
    let word = bytes(poll, address..address + 1, &(0..0));
    let label = match earlier {
        Some(earlier) => {
            format!("{} accepts what {} found there", launch(poll), launch_name(earlier))
        }
        None => format!("{} accepts what the word held before", launch(poll)),
    };
    Diagnostic::new(Code::DataRace, format!("a poll can accept a stale packet in {word}"))
        .at(&poll.site.location(), label)
        .at(&write.site.location(), format!("so it need not wait for this new packet, from {}", launch(write)))
        .help("give each round an epoch of its own, or clear every packet of a round before its buffer is used again")
}
