//! The report of a deadlock: who waits where.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use pto_ir::{Code, Diagnostic, Location};

use super::trail::Writer;
use super::{Machine, Member};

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
    pub(crate) awaited: Awaited,
}

pub(crate) enum Awaited {
    Hosts(Member),
    Kernels(Member),
    Word(Watched),
    Other,
}

pub(crate) struct Watched {
    pub(super) address: usize,
    pub(super) present: u64,
    /// As a report names it.
    pub(super) name: String,
    /// Whether it is symmetric, and the waiting kernel also writes to peers.
    pub(super) is_mutual: bool,
    /// The better report, if the word has had the value and lost it.
    pub(super) missed: Option<Diagnostic>,
}

impl Wait {
    /// Kernels come first: hosts mostly wait for them.
    fn place(&self) -> impl Ord + use<> {
        (
            self.thread.is_none(),
            self.location.file.clone(),
            self.location.line,
            self.location.column,
        )
    }

    fn word(&self) -> Option<&Watched> {
        if let Awaited::Word(word) = &self.awaited { Some(word) } else { None }
    }
}

#[derive(Default)]
pub(super) struct Waits(Mutex<Vec<Wait>>);

impl Waits {
    pub(super) fn record(&self, wait: Wait) {
        self.0.lock().push(wait);
    }

    /// After a [`report`](Self::report): its first wait, for other ranks' reports.
    pub(super) fn summary(&self) -> Option<String> {
        self.0.lock().first().map(|wait| format!("waits at {}, {}", wait.location, wait.how))
    }

    pub(super) fn report(&self, machine: &Machine, mut notes: BTreeSet<String>) -> Diagnostic {
        let mut waits = self.0.lock();
        waits.sort_by_cached_key(|wait| (wait.place(), wait.pe, wait.thread.clone()));
        if let Some(missed) = waits.iter().find_map(|wait| wait.word()?.missed.clone()) {
            return missed;
        }
        let places: Vec<_> = waits.chunk_by(|a, b| a.place() == b.place()).collect();
        let mut error =
            Diagnostic::new(Code::Deadlock, "every task is waiting, and none can go on");
        for group in places.iter().take(MAX_PLACES) {
            error = error.at(&group[0].location, label(group));
            error = group[0]
                .word()
                .into_iter()
                .fold(error, |error, word| with_writer(error, machine, word));
        }
        if places.len() > MAX_PLACES {
            error = error.note(format!("tasks wait in {} more places", places.len() - MAX_PLACES));
        }
        error = with_returns(error, machine);
        let waiting: BTreeSet<_> = waits.iter().map(|wait| wait.pe).collect();
        let ended: BTreeSet<_> = machine.own_pes().filter(|pe| !waiting.contains(pe)).collect();
        notes.extend(cycle(machine, &waits, ended.is_empty()));
        if !ended.is_empty() {
            error = error.note(format!("{} ended without waiting", name_pes(ended)));
        }
        notes.extend(waits.iter().filter_map(|wait| wait.note.clone()));
        let error = notes.into_iter().take(MAX_PLACES).fold(error, Diagnostic::note);
        let error =
            if machine.ranks.is_none() { error.note("every other task has ended") } else { error };
        error.help("every PE must reach each barrier, and every flag that is waited for needs a writer that can run")
    }
}

fn last_writer(machine: &Machine, word: &Watched) -> Writer {
    if machine.ranks.is_some() {
        return Writer::Unknown;
    }
    let Some(checker) = &machine.checker else {
        return machine.trails.last_writer(word.address, word.present);
    };
    checker
        .lock()
        .last_writer(word.address)
        .map_or(Writer::Nobody, |(location, pe)| Writer::Known(location, pe))
}

fn with_writer(error: Diagnostic, machine: &Machine, word: &Watched) -> Diagnostic {
    let name = &word.name;
    match last_writer(machine, word) {
        Writer::Known(location, pe) => error.at(&location, format!("{name} was last written here, by PE {pe}")),
        Writer::Nobody => error.note(format!("{name} was never written")),
        Writer::NoSignal => error.note(format!("{name} was never written by a signal, a `p` or a remote atomic; `--mode check` sees other writes too")),
        Writer::Unknown => error.note(format!("`--mode check` tells who last wrote {name}")),
    }
}

fn with_returns(error: Diagnostic, machine: &Machine) -> Diagnostic {
    let mut by_line = BTreeMap::<_, (_, BTreeSet<_>)>::new();
    for (location, function, pe) in machine.trails.returns() {
        let key = (location.file.clone(), location.line, location.column, function);
        by_line.entry(key).or_insert((location, BTreeSet::new())).1.insert(pe);
    }
    by_line.into_iter().take(MAX_PLACES).fold(error, |error, ((.., function), (location, pes))| {
        error.at(
            location,
            format!("on {}, `{function}` was left through this `return`", name_pes(pes)),
        )
    })
}

/// Follows each PE to one that it waits for. Who would write a word is a guess: whoever did so last, or
/// if `all_wait` and each does so before a signal of its own, the PE before.
fn cycle(machine: &Machine, waits: &[Wait], all_wait: bool) -> Option<String> {
    let mut by_pe = BTreeMap::<_, Vec<_>>::new();
    waits.iter().for_each(|wait| by_pe.entry(wait.pe).or_default().push(wait));
    let is_at = |pe, own: &Wait| {
        by_pe[&pe].iter().any(|other| match (&own.awaited, &other.awaited) {
            (Awaited::Hosts(a), Awaited::Hosts(b)) | (Awaited::Kernels(a), Awaited::Kernels(b)) => {
                a.team == b.team
            }
            _ => false,
        })
    };
    let signals_later =
        |&pe: &u32| by_pe[&pe].iter().any(|wait| wait.word().is_some_and(|word| word.is_mutual));
    let are_all_alike = all_wait && by_pe.keys().all(signals_later);
    let next = |wait: &&Wait| match &wait.awaited {
        Awaited::Hosts(member) | Awaited::Kernels(member) => {
            member.roster.pes().find(|pe| by_pe.contains_key(pe) && !is_at(*pe, wait))
        }
        Awaited::Word(word) => match last_writer(machine, word) {
            Writer::Known(_, pe) if pe != wait.pe => by_pe.contains_key(&pe).then_some(pe),
            _ if are_all_alike && word.is_mutual => {
                let mut others = by_pe.range(wait.pe + 1..).chain(by_pe.range(..wait.pe));
                others.next_back().map(|(&pe, _)| pe)
            }
            _ => None,
        },
        Awaited::Other => None,
    };
    let mut visited = BTreeSet::new();
    let ring = by_pe.keys().find_map(|&start| {
        let path: Vec<_> = std::iter::successors(Some(start), |&pe| {
            visited.insert(pe).then(|| by_pe[&pe].iter().find_map(next))?
        })
        .collect();
        let (last, earlier) = path.split_last()?;
        Some(path[earlier.iter().position(|pe| pe == last)?..].to_vec())
    })?;
    let mut steps: Vec<_> = ring.iter().map(|pe| format!("PE {pe}")).collect();
    if steps.len() > MAX_STRETCHES {
        steps.splice(MAX_STRETCHES - 2..steps.len() - 1, ["...".into()]);
    }
    Some(format!("the waits seem to form a cycle, each for the next: {}", steps.join(" -> ")))
}

fn label(group: &[Wait]) -> String {
    let (pes, first): (BTreeSet<_>, _) = (group.iter().map(|wait| wait.pe).collect(), &group[0]);
    let (verb, more) = (if pes.len() == 1 { "waits" } else { "wait" }, group.len() - pes.len());
    let who = match &first.thread {
        None => "host".into(),
        Some(thread) if more == 0 => thread.clone(),
        Some(thread) => format!("{thread}, and {more} more"),
    };
    let differ = group.iter().any(|wait| wait.how != first.how);
    let example =
        if differ { format!("here; the first, on PE {}, ", first.pe) } else { String::new() };
    format!("{} ({who}) {verb} {example}{}", name_pes(pes), first.how)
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
