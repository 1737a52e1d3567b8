//! Reports of two accesses that race, with the likely cause and a mend.

use std::ops::Range;

use pto_ir::chip::WARP_SIZE;
use pto_ir::{Code, Diagnostic};

use super::{bytes, launch, noun, verb, who};
use crate::action::Threads;
use crate::check::event::{Event, Kind, Landing, Origin, Proof};
use crate::check::record::Access;
use crate::check::shadow::{Race, Shadow};
use crate::check::vector_clock::{ALL, Phase};

/// `touched` is what the later access covers.
pub(in crate::check) fn race(
    shadow: &Shadow,
    race: &Race,
    access: &Access<'_>,
    touched: Range<usize>,
    ub: &Range<usize>,
) -> Diagnostic {
    let Race { ref earlier, threads: [earlier_thread, thread], address } = *race;
    let later = access.event;
    let [own_words, other_words] = [[later, earlier], [earlier, later]].map(|sides| {
        let named = sides
            .into_iter()
            .filter_map(|event| event.origin.execution.info.as_ref()?.place(address, ub));
        named.into_iter().next()
    });
    let describe = |place: &Option<crate::launch_info::Place>, bytes| {
        place.as_ref().map_or("memory".into(), |place| place.describe(bytes))
    };
    let extent = shadow.extent(earlier, address);
    let shared = describe(&own_words, address.max(extent.start)..touched.end.min(extent.end));
    let error = Diagnostic::new(
        Code::DataRace,
        format!("{} races with {} at {shared}", noun(later), noun(earlier)),
    )
    .at(
        &later.origin.site.location(),
        format!("{} {} {}", who(&later.origin, thread), verb(later), describe(&own_words, touched)),
    )
    .at(
        &earlier.origin.site.location(),
        format!(
            "{} {} {}",
            who(&earlier.origin, earlier_thread),
            verb(earlier),
            describe(&other_words, extent)
        ),
    );

    let is_own = earlier.origin.has_block_of(&later.origin) && earlier_thread == thread;
    let follows_issue = is_own
        || access.observer.clock.reaches(
            Phase::Issued,
            earlier.origin.agent(earlier_thread),
            earlier.time,
        );
    let (error, help) = match earlier.landing {
        _ if !follows_issue => unordered(error, [later, earlier], [thread, earlier_thread]),
        _ => in_flight(error, later, earlier, access.observer.delivers_to),
    };
    let chain = earlier.origin.agent(ALL).whole_chain();
    let has_outlived = access.observer.clock.reaches(Phase::Issued, chain, earlier.time);
    let (error, help) = match earlier.landing {
        Landing::Put { .. } | Landing::Get if has_outlived => (
            error.note("under `openshmem`, the end of a launch completes none of its transfers"),
            "call `quiet()` before the launch ends, or on its stream after it",
        ),
        _ => (error, help),
    };
    match (earlier.kind, later.kind) {
        (
            Kind::Atomic { element: a, .. } | Kind::Wait(a),
            Kind::Atomic { element: b, .. } | Kind::Wait(b),
        ) => error
            .note(format!("atomics on `{a}` and on `{b}` are not atomic against each other"))
            .help("use one type for the word"),
        _ => error.help(help),
    }
}

/// The later access is ordered after the start of a transfer, but not after its end.
fn in_flight(
    error: Diagnostic,
    later: &Event,
    transfer: &Event,
    delivers_to: Option<u32>,
) -> (Diagnostic, &'static str) {
    match transfer.landing {
        Landing::Put { target } if delivers_to == Some(target) && transfer.kind.writes() && later.origin.execution.pe == transfer.origin.execution.pe => {
            (error.note("the two puts are unordered, so either can arrive last"), "call `fence()` between them")
        }
        Landing::Put { target } if later.origin.execution.pe != transfer.origin.execution.pe => {
            let (error, is_explained) = explain_wait(error, later, transfer, true);
            let help = match is_explained {
                true => "wait for the put's own signal, or order the signals with `fence()`",
                false if target != later.origin.execution.pe || is_relayed(later, transfer) => "call `quiet()` before the signal: `fence` orders only what goes to the same PE",
                false => "call `fence()` between the put and the signal, or use `put_signal`; before `sync_all`, call `quiet()`",
            };
            (error.note("the put may still be in flight: a signal or a sync can overtake its data"), help)
        }
        Landing::Put { .. } | Landing::Get | Landing::AtOnce => (
            error.note("the transfer may still be in flight: `fence` and `sync_all` do not complete it"),
            "call `quiet()` first, in a thread of the same block that is ordered after the transfer's",
        ),
        Landing::Queued => (
            error.note("the transfer may still be in flight: only its event ends it, and no `fence`, `quiet` or barrier"),
            "call `wait()` on its event before reusing its buffers or notifying the peer",
        ),
    }
}

/// Whether the wait before `event` was ended by other PEs than the one that made the transfer.
fn is_relayed(event: &Event, transfer: &Event) -> bool {
    let proof = event.last_wait.as_ref().map(|last_wait| &last_wait.proof);
    matches!(proof, Some(Proof::Needs(signals)) if signals.iter().all(|signal| signal.execution.pe != transfer.origin.execution.pe))
}

/// The signal that was most likely meant to cover an access.
fn meant_for<'a>(signals: &'a [Origin], access: &Origin) -> &'a Origin {
    let distance = |signal: &&Origin| {
        (
            signal.execution.pe != access.execution.pe,
            !signal.has_execution_of(access),
            signal.block != access.block,
        )
    };
    signals.iter().min_by_key(distance).expect("a wait needs at least one")
}

/// Shows the wait that was perhaps meant to order `event` after `other`. Says whether the wait itself
/// is at fault.
fn explain_wait(
    error: Diagnostic,
    event: &Event,
    other: &Event,
    follows_issue: bool,
) -> (Diagnostic, bool) {
    let Some(last_wait) = &event.last_wait else { return (error, false) };
    let (wait, pe) = (last_wait.site.location(), event.origin.execution.pe);
    let by = |update: &Origin| match &update.execution.info {
        Some(info) if info.kernel.module.is_mixed => {
            format!("{}, {}", launch(update), info.whereabouts(update.block, None))
        }
        _ => format!("{}, block {}", launch(update), update.block),
    };
    match &last_wait.proof {
        Proof::Polled if other.origin.execution.pe == pe => {
            let note = "an atomic or a volatile store publishes only what a `thread_fence()` precedes; \
                `asc_threadfence_block()` serves only its own block";
            (error.at(&wait, format!("PE {pe} has read a flag here")).note(note), false)
        }
        Proof::Polled => (
            error.at(
                &wait,
                format!("PE {pe} has read a flag here, which does not cover that access"),
            ),
            false,
        ),
        Proof::Needs(signals) => {
            let signal = meant_for(signals, &other.origin);
            let label = match follows_issue {
                true => format!("this signal, from {}, can overtake the data", by(signal)),
                false => {
                    format!("the signal came from {}, and does not cover that access", by(signal))
                }
            };
            (
                error
                    .at(&wait, format!("PE {pe} has waited here"))
                    .at(&signal.site.location(), label),
                false,
            )
        }
        Proof::Ambiguous([one, other]) => {
            let error =
                error.at(&wait, "this wait proves neither signal: either alone can satisfy it");
            let error = error.at(&one.site.location(), format!("one comes from {}", by(one)));
            (error.at(&other.site.location(), format!("the other comes from {}", by(other))), true)
        }
        Proof::Unsignalled(write) => {
            let error =
                error.at(&wait, "this wait proves nothing: its word is part of a plain write");
            (error.at(&write.site.location(), "whose bytes may arrive in any order"), true)
        }
        Proof::Stale(None) => {
            (error.at(&wait, "this wait proves nothing: its condition held from the start"), true)
        }
        Proof::Stale(Some(signal)) => {
            let error = error.at(
                &wait,
                format!("this wait, in {}, is satisfied by a stale signal", launch(&event.origin)),
            );
            (
                error.at(
                    &signal.site.location(),
                    format!("the value was left by {}", launch(signal)),
                ),
                true,
            )
        }
    }
}

/// Nothing connects the two accesses. The later comes first.
fn unordered(
    error: Diagnostic,
    [later, earlier]: [&Event; 2],
    threads: [u32; 2],
) -> (Diagnostic, &'static str) {
    let (a, b) = (&later.origin, &earlier.origin);
    if a.has_block_of(b) {
        return match threads[0] / WARP_SIZE == threads[1] / WARP_SIZE {
            true => (
                error
                    .note("the lanes of a warp are separate threads, and nothing orders these two"),
                "call `sync_warp()` between the accesses",
            ),
            false => (
                error.note("no barrier of the block lies between the two"),
                "call `sync_threads()` between the accesses",
            ),
        };
    }
    // It is the reader that usually waits.
    let [waiter, other] =
        if earlier.last_wait.is_some() && !earlier.kind.writes() && later.last_wait.is_none() {
            [earlier, later]
        } else {
            [later, earlier]
        };
    let (mut error, is_explained) = explain_wait(error, waiter, other, false);
    let proof = waiter.last_wait.as_ref().map(|last_wait| &last_wait.proof);
    let (note, help) = match (a.execution.pe == b.execution.pe, a.has_execution_of(b)) {
        (_, true) => (
            "nothing orders two blocks of one launch".into(),
            "split the kernel into two launches, or publish with `thread_fence()` and a flag",
        ),
        (true, _) => (
            format!("nothing orders {} and {}", launch(b), launch(a)),
            "use one stream, wait for an event, or call `synchronize()` first",
        ),
        (false, _) => (
            format!("no signal or barrier orders {} and {}", launch(b), launch(a)),
            "put a barrier between the accesses, or a signal after one and a wait before the other",
        ),
    };
    error = error.note(note);
    if a.execution.pe != b.execution.pe
        && (a.execution.info.is_none() || b.execution.info.is_none())
    {
        error = error.note("a host's barrier waits for its default stream, and for no other");
    }
    let siblings_signal = match proof {
        Some(Proof::Needs(signals)) => Some(meant_for(signals, &other.origin)),
        _ => None,
    };
    let help = match siblings_signal.filter(|signal| signal.has_execution_of(&other.origin)) {
        _ if matches!(proof, Some(Proof::Stale(_))) => {
            "wait for a new value each time, such as the number of the round, or reset the signal between two barriers"
        }
        _ if matches!(proof, Some(Proof::Unsignalled(_))) => {
            "write the data, call `fence()`, and then signal with a word of its own"
        }
        _ if is_explained => "give each transfer a signal of its own, or wait for all the updates",
        Some(signal) if signal.block != other.origin.block => {
            error = error.note("a signal or a `quiet` covers other blocks only once they are known to have got that far");
            "let each block complete its transfers and signal for itself, or wait for the other blocks first"
        }
        Some(_) if !waiter.kind.writes() => {
            "wait for a signal that is sent after the access, and after `sync_threads()` if another thread makes it"
        }
        _ => help,
    };
    let help = match [later.kind, earlier.kind] {
        [Kind::Write, Kind::Atomic { writes: true, .. }]
        | [Kind::Atomic { writes: true, .. }, Kind::Write]
            if a.execution.pe != b.execution.pe && !is_explained =>
        {
            error = error.note(
                "the plain write can erase the update, as a reset erases a signal that comes early",
            );
            "put a barrier between the write and any update; for a signal, count upwards and never reset it"
        }
        _ => help,
    };
    (error, help)
}

pub(in crate::check) fn lanes_collide(
    event: &Event,
    threads: Threads,
    touched: Range<usize>,
    ub: &Range<usize>,
) -> Diagnostic {
    let (place, count) = (bytes(&event.origin, touched, ub), threads.each().count());
    Diagnostic::new(Code::DataRace, format!("{count} lanes of a warp race to write {place}"))
        .at(
            &event.origin.site.location(),
            format!("{} and {} more write it", who(&event.origin, threads.first()), count - 1),
        )
        .note("the lanes of a warp are separate threads, even if they write the same value")
        .help("let one lane write, or use an atomic")
}

pub(in crate::check) fn abandoned_ub(transfer: &Event, thread: u32) -> Diagnostic {
    Diagnostic::new(Code::DataRace, "a block ends while a transfer still uses its UB")
        .at(
            &transfer.origin.site.location(),
            format!("{} starts it here", who(&transfer.origin, thread)),
        )
        .note("the launch has more blocks than the card has cores, so another block gets this UB")
        .help("call `quiet()` before the block ends")
}

pub(in crate::check) fn overlap(
    origin: &Origin,
    thread: u32,
    both: Range<usize>,
    ub: &Range<usize>,
) -> Diagnostic {
    let place = bytes(origin, both, ub);
    Diagnostic::new(Code::DataRace, format!("a transfer overwrites its own source at {place}"))
        .at(
            &origin.site.location(),
            format!("{} both reads and writes it here", who(origin, thread)),
        )
        .note("the hardware moves a transfer's elements in no fixed order")
        .help("copy through another buffer")
}
