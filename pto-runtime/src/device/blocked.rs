//! What a task was waiting for when the world hung.

use std::collections::BTreeSet;

use pto_ir::{Diagnostic, Location};

use super::membership::Member;
use super::trail::Writer;

/// A report shows this many stretches of PE numbers in a list.
pub(super) const MAX_STRETCHES: usize = 6;

/// One task's last wait.
pub(crate) struct Blocked {
    pub(crate) pe: u32,
    /// `None` for the host.
    pub(crate) thread: Option<String>,
    pub(crate) location: Location,
    /// Completes "waits ...".
    pub(crate) how: String,
    pub(crate) note: Option<String>,
    pub(crate) awaited: Awaited,
}

pub(crate) enum Awaited {
    Hosts(Member),
    Kernels(Member),
    Word(AwaitedWord),
    Other,
}

pub(crate) struct AwaitedWord {
    pub(super) address: usize,
    pub(super) present: u64,
    /// As a report names it.
    pub(super) name: String,
    /// Whether it is symmetric, and the waiting kernel also writes to peers.
    pub(super) is_mutual: bool,
    /// Set if the mode knows it. Otherwise the cores' trails may tell.
    pub(super) writer: Option<Writer>,
    /// The better report, if the word has had the value and lost it.
    pub(super) missed: Option<Diagnostic>,
}

impl Blocked {
    /// A wait that names no thread and has no note, as a host's does.
    pub(crate) fn new(pe: u32, location: Location, how: String, awaited: Awaited) -> Self {
        Self { pe, thread: None, location, how, note: None, awaited }
    }

    /// The key that a report sorts waits by. Kernels come first: hosts mostly wait for them.
    pub(super) fn place(&self) -> impl Ord + use<> {
        let Location { file, line, column, .. } = &self.location;
        (self.thread.is_none(), file.clone(), *line, *column)
    }

    pub(super) fn word(&self) -> Option<&AwaitedWord> {
        if let Awaited::Word(word) = &self.awaited { Some(word) } else { None }
    }
}

/// "PE 3" or "PEs 0-2, 5".
pub(crate) fn name_pes(pes: BTreeSet<u32>) -> String {
    let pes = Vec::from_iter(pes);
    let stretch = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let mut stretches: Vec<_> = pes.chunk_by(|a, b| a + 1 == *b).map(stretch).collect();
    if stretches.len() > MAX_STRETCHES {
        stretches.truncate(MAX_STRETCHES);
        stretches.push(format!("... ({} in all)", pes.len()));
    }
    format!("{} {}", if pes.len() == 1 { "PE" } else { "PEs" }, stretches.join(", "))
}
