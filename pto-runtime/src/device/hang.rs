//! How a world has ended, and the report of a deadlock: who waits where.

use std::collections::{BTreeMap, BTreeSet};

use pto_ir::lang::Team;
use pto_ir::{Code, Diagnostic};

use super::blocked::{Awaited, AwaitedWord, Blocked, MAX_STRETCHES, name_pes};
use super::card::Card;
use super::machine::Machine;
use super::membership::Member;
use super::trail::Writer;
use crate::scheduler::Failure;

/// A report shows this many places.
const MAX_PLACES: usize = 8;

/// The outcome, once every task has ended.
pub(crate) fn outcome(machine: &Machine) -> Result<(), Diagnostic> {
    let mut waits = std::mem::take(&mut *machine.blocked.lock());
    let outcome = match machine.scheduler.failure() {
        None => Ok(()),
        Some(Failure::Error(error)) => Err(error.clone()),
        Some(Failure::Hang) => Err(report(machine, &mut waits)),
    };
    machine.cards.iter().for_each(Card::clear);
    let Some((ranks, windows)) = &machine.ranks else { return outcome };
    let summary = waits.first().map(|wait| format!("waits at {}, {}", wait.location, wait.how));
    let outcome = ranks.finish(outcome, summary);
    windows.free(|_| ranks.is_whole());
    outcome
}

fn report(machine: &Machine, waits: &mut [Blocked]) -> Diagnostic {
    let starved = machine.cards.iter().flat_map(Card::starved);
    let mut notes = BTreeSet::from_iter(
        starved.filter_map(|launch| launch.starvation(machine.settings.target.chip())),
    );
    waits.sort_by_cached_key(|wait| (wait.place(), wait.pe, wait.thread.clone()));
    if let Some(missed) = waits.iter().find_map(|wait| wait.word()?.missed.clone()) {
        return missed;
    }
    let places: Vec<_> = waits.chunk_by(|a, b| a.place() == b.place()).collect();
    let mut error = Diagnostic::new(Code::Deadlock, "every task is waiting, and none can go on");
    for group in places.iter().take(MAX_PLACES) {
        error = error.at(&group[0].location, label(group));
        if let Some(word) = group[0].word() {
            error = with_writer(error, machine, word);
        }
    }
    if places.len() > MAX_PLACES {
        error = error.note(format!("tasks wait in {} more places", places.len() - MAX_PLACES));
    }
    error = with_returns(error, machine);
    let waiting: BTreeSet<_> = waits.iter().map(|wait| wait.pe).collect();
    let ended: BTreeSet<_> = machine.own_pes().filter(|pe| !waiting.contains(pe)).collect();
    notes.extend(cycle(machine, waits, ended.is_empty()));
    if !ended.is_empty() {
        error = error.note(format!("{} ended without waiting", name_pes(ended)));
    }
    let mut of_waits = BTreeSet::from_iter(waits.iter().filter_map(|wait| wait.note.clone()));
    if machine.ranks.is_none() {
        of_waits.extend(arrivals(waits));
    }
    let notes =
        [of_waits, backlogs(machine), notes].map(|notes| notes.into_iter().take(MAX_PLACES));
    let error = notes.into_iter().flatten().fold(error, Diagnostic::note);
    let error =
        if machine.ranks.is_none() { error.note("every other task has ended") } else { error };
    error.help("every PE must reach each barrier, and every flag that is waited for needs a writer that can run")
}

/// For each team whose hosts or kernels are meeting: who has come, and who has not.
fn arrivals(waits: &[Blocked]) -> impl Iterator<Item = String> {
    let mut meetings = BTreeMap::<_, (Member, BTreeSet<_>)>::new();
    for wait in waits {
        let (who, member) = match wait.awaited {
            Awaited::Hosts(member) => ("the hosts of ", member),
            Awaited::Kernels(member) => ("", member),
            Awaited::Word(_) | Awaited::Other => continue,
        };
        meetings.entry((who, member.key())).or_insert((member, BTreeSet::new())).1.insert(wait.pe);
    }
    meetings.into_iter().filter_map(|((who, _), (Member { team, roster, .. }, present))| {
        let absent = BTreeSet::from_iter(roster.pes().filter(|pe| !present.contains(pe)));
        let (count, size) = (present.len(), roster.size);
        (!absent.is_empty()).then(|| {
            let absent = name_pes(absent);
            let team = if team == Team::WORLD { String::new() } else { format!(" of {team:?}") };
            format!("{who}{count} of the {size} PEs{team} have arrived, but not {absent}")
        })
    })
}

/// The launches that are queued behind those that wait.
fn backlogs(machine: &Machine) -> BTreeSet<String> {
    let mut by_text = BTreeMap::<_, BTreeSet<_>>::new();
    for pe in machine.own_pes() {
        for backlog in machine.streams(pe).iter().filter_map(|stream| stream.backlog()) {
            by_text.entry(backlog).or_default().insert(pe);
        }
    }
    by_text.into_iter().map(|(backlog, pes)| format!("on {}, {backlog}", name_pes(pes))).collect()
}

fn last_writer(machine: &Machine, word: &AwaitedWord) -> Writer {
    match &word.writer {
        Some(writer) => writer.clone(),
        None if machine.ranks.is_some() => Writer::Unknown,
        None => machine.trails.last_writer(word.address, word.present),
    }
}

fn with_writer(error: Diagnostic, machine: &Machine, word: &AwaitedWord) -> Diagnostic {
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
        let pes = name_pes(pes);
        error.at(location, format!("on {pes}, `{function}` was left through this `return`"))
    })
}

/// Follows each PE to one that it waits for. Who would write a word is a guess: whoever did so last, or
/// if `all_wait` and each does so before a signal of its own, the PE before.
fn cycle(machine: &Machine, waits: &[Blocked], all_wait: bool) -> Option<String> {
    let mut by_pe = BTreeMap::<_, Vec<_>>::new();
    waits.iter().for_each(|wait| by_pe.entry(wait.pe).or_default().push(wait));
    let is_at = |pe, own: &Blocked| {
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
    let next = |wait: &&Blocked| match &wait.awaited {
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
    let cycle = by_pe.keys().find_map(|&start| {
        let path: Vec<_> = std::iter::successors(Some(start), |&pe| {
            visited.insert(pe).then(|| by_pe[&pe].iter().find_map(next))?
        })
        .collect();
        let (last, earlier) = path.split_last()?;
        Some(path[earlier.iter().position(|pe| pe == last)?..].to_vec())
    })?;
    let mut steps: Vec<_> = cycle.iter().map(|pe| format!("PE {pe}")).collect();
    if steps.len() > MAX_STRETCHES {
        steps.splice(MAX_STRETCHES - 2..steps.len() - 1, ["...".into()]);
    }
    Some(format!("the waits seem to form a cycle, each for the next: {}", steps.join(" -> ")))
}

fn label(group: &[Blocked]) -> String {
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
