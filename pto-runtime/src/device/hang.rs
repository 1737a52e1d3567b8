//! The report of a deadlock: who waits where.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use pto_ir::{Code, Diagnostic, Location};

/// A report shows this many places, and this many stretches of PE numbers in each.
const MAX_PLACES: usize = 8;
const MAX_STRETCHES: usize = 6;

/// One task's last wait.
pub(crate) struct Wait {
    pub(crate) pe: u32,
    /// `None` for the host.
    pub(crate) thread: Option<String>,
    pub(crate) location: Location,
    /// Completes "waits ...".
    pub(crate) how: String,
    pub(crate) note: Option<String>,
}

#[derive(Default)]
pub(crate) struct Waits(Mutex<Vec<Wait>>);

impl Waits {
    pub(super) fn record(&self, wait: Wait) {
        self.0.lock().push(wait);
    }

    pub(super) fn report(&self, pes: u32, mut notes: BTreeSet<String>) -> Diagnostic {
        let mut waits = self.0.lock();
        // Kernels come first: hosts mostly wait for them.
        let place = |wait: &Wait| {
            (
                wait.thread.is_none(),
                wait.location.file.clone(),
                wait.location.line,
                wait.location.column,
                wait.how.clone(),
            )
        };
        waits.sort_by_cached_key(|wait| (place(wait), wait.pe, wait.thread.clone()));
        let places: Vec<_> = waits.chunk_by(|a, b| place(a) == place(b)).collect();

        let mut error =
            Diagnostic::new(Code::Deadlock, "every task is waiting, and none can go on");
        for group in places.iter().take(MAX_PLACES) {
            error = error.at(&group[0].location, label(group));
        }
        if places.len() > MAX_PLACES {
            error = error.note(format!("tasks wait in {} more places", places.len() - MAX_PLACES));
        }
        let waiting: BTreeSet<_> = waits.iter().map(|wait| wait.pe).collect();
        let ended: BTreeSet<_> = (0..pes).filter(|pe| !waiting.contains(pe)).collect();
        if !ended.is_empty() {
            error = error.note(format!("{} ended without waiting", name_pes(ended)));
        }
        notes.extend(waits.iter().filter_map(|wait| wait.note.clone()));
        let error = notes.into_iter().take(MAX_PLACES).fold(error, Diagnostic::note);
        error.help("every PE must reach each barrier, and every flag that is waited for needs a writer that can run")
    }
}

fn label(group: &[Wait]) -> String {
    let (pes, first): (BTreeSet<_>, _) = (group.iter().map(|wait| wait.pe).collect(), &group[0]);
    let (verb, more) = (if pes.len() == 1 { "waits" } else { "wait" }, group.len() - pes.len());
    let who = match &first.thread {
        None => "host".into(),
        Some(thread) if more == 0 => thread.clone(),
        Some(thread) => format!("{thread}, and {more} more"),
    };
    format!("{} ({who}) {verb} {}", name_pes(pes), first.how)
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
