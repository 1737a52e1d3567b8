//! Words the checker's findings. This file has the phrases that all reports share.

mod collectives;
mod races;
mod signals;
mod unwritten;

use std::ops::Range;

use pto_ir::Diagnostic;

pub(super) use self::collectives::{unordered_collectives, unready_destination};
pub(super) use self::races::{abandoned_ub, lanes_collide, overlap, race};
pub(super) use self::signals::{erased, late_update, miss, stale_packet, volatile_stores};
pub(super) use self::unwritten::{tainted, unwritten, unwritten_buffer};
use super::event::{Event, Execution, Kind, Landing, Origin};
use super::vector_clock::ALL;

/// A fault that the checker has found.
pub(crate) type Finding<T = ()> = Result<T, Diagnostic>;

/// "PE 1 (block 0, thread 3)".
pub(super) fn who(origin: &Origin, thread: u32) -> String {
    match &origin.execution.info {
        None => format!("the host of PE {}", origin.execution.pe),
        Some(info) => format!(
            "PE {} ({})",
            origin.execution.pe,
            info.whereabouts(origin.block, (thread != ALL).then_some(thread))
        ),
    }
}

/// "launch 2 (`send`) of PE 0".
fn launch(origin: &Origin) -> String {
    launch_name(&origin.execution)
}

fn launch_name(Execution { pe, ordinal, info, .. }: &Execution) -> String {
    match info {
        None => format!("the host of PE {pe}"),
        Some(info) => format!("launch {ordinal} (`{}`) of PE {pe}", info.name()),
    }
}

/// "`inbox[0..32]` on PE 1", in the words of the origin's kernel.
pub(super) fn bytes(origin: &Origin, bytes: Range<usize>, ub: &Range<usize>) -> String {
    let place = origin.execution.info.as_ref().and_then(|info| info.place(bytes.start, ub));
    place.map_or("these elements".into(), |place| place.describe(bytes))
}

fn verb(event: &Event) -> String {
    let verb = match event.kind {
        Kind::Read | Kind::Poll => "reads".into(),
        Kind::Write | Kind::WordWrite => "writes".into(),
        Kind::Atomic { element, writes: true, .. } => {
            format!("atomically updates, as `{element}`,")
        }
        Kind::Atomic { element, .. } => format!("atomically reads, as `{element}`,"),
        Kind::Wait(_) => "waits on".into(),
    };
    if event.landing == Landing::AtOnce { verb } else { format!("starts a transfer that {verb}") }
}

fn noun(event: &Event) -> &'static str {
    match (event.kind, event.landing) {
        (Kind::Atomic { .. }, _) => "an atomic",
        (Kind::Wait(_), _) => "a wait",
        (_, Landing::Put { .. }) => "a put",
        (_, Landing::Get) => "a get",
        (_, Landing::Queued) => "a background transfer",
        (Kind::Read | Kind::Poll, _) => "a read",
        (Kind::Write | Kind::WordWrite, _) => "a write",
    }
}
