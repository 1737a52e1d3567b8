//! Warnings about what is legal, but seldom meant.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use pto_ir::{Code, Diagnostic};
use rustc_hash::FxHashMap;

use super::event::{Event, Kind, Landing, Origin, Run, Viewer};
use super::{Checker, report};
use crate::action::Actor;
use crate::memory::Home;

/// An Ascend core writes memory back in lines of this size.
const CACHE_LINE_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Lints {
    /// By cache line: the last `tnotify` that set a word in it, its thread, and the word.
    notified: BTreeMap<usize, (Arc<Event>, u32, usize)>,
    /// By kernel and PE: its launches so far.
    counts: FxHashMap<(usize, u32), u64>,
    /// The `n`th launches of a kernel, until every PE's has ended.
    rounds: FxHashMap<(usize, u64), Round>,
    /// By PE and ordinal: the round of a launch that is running.
    running: FxHashMap<(u32, u64), (usize, u64)>,
}

#[derive(Default)]
struct Round {
    launches: FxHashMap<u32, Arc<Run>>,
    ended: usize,
    /// By the writer, the target and the start of a symmetric allocation: the first put into it.
    puts: BTreeMap<(u32, u32, usize), (Origin, usize)>,
}

impl Lints {
    pub(super) fn forget(&mut self, bytes: Range<usize>) {
        self.notified.extract_if(bytes, |_, _| true).for_each(drop);
    }

    pub(super) fn begin_launch(&mut self, run: &Arc<Run>) {
        let Some(info) = run
            .info
            .as_ref()
            .filter(|info| !info.is_host_call && info.symmetric().next().is_some())
        else {
            return;
        };
        let kernel = std::ptr::from_ref(info.kernel) as usize;
        let count = self.counts.entry((kernel, run.pe)).or_default();
        *count += 1;
        self.rounds.entry((kernel, *count)).or_default().launches.insert(run.pe, run.clone());
        self.running.insert((run.pe, run.ordinal), (kernel, *count));
    }

    pub(super) fn end_launch(&mut self, run: &Run, pes: usize) -> Option<Diagnostic> {
        let key = self.running.remove(&(run.pe, run.ordinal))?;
        let round = self.rounds.get_mut(&key)?;
        round.ended += 1;
        if round.ended < pes {
            return None;
        }
        let Round { launches, puts, .. } = self.rounds.remove(&key)?;
        puts.into_iter().find_map(|((_, target, window), (put, address))| {
            let theirs = launches.get(&target)?.info.as_ref()?;
            if theirs.symmetric().any(|given| given.host_bytes().start == window) {
                return None;
            }
            let (name, kernel) = (put.run.info.as_ref()?.place(address, &(0..0))?.name, &theirs.kernel.module.kernel().name);
            let message = format!("data lands in a buffer that `{kernel}` was not given on PE {target}");
            let warning = Diagnostic::new(Code::UnexpectedBuffer, message)
                .at(&put.site.location(), format!("PE {} writes to its own `{name}`, on PE {target}", put.run.pe))
                .at(&pto_ir::Location::of_host(theirs.site), format!("PE {target} passes other buffers here"));
            Some(warning.help("pass the same symmetric buffers on every PE: a put goes to the sender's address on the target"))
        })
    }
}

impl Checker {
    /// The actor writes at `address`, which matters if that is on a peer.
    pub(crate) fn note_put(&mut self, actor: Actor, home: Home, address: usize) {
        let party = &self.parties[actor.party];
        if let (Some(target), Some(info)) = (home.peer(), &party.run.info)
            && let Some((mapping, _)) = info.symmetric_at(address)
            && let Some(key) = self.lints.running.get(&(party.run.pe, party.run.ordinal))
            && let Some(round) = self.lints.rounds.get_mut(key)
        {
            let put = round.puts.entry((party.run.pe, target, mapping.host_bytes().start));
            put.or_insert_with(|| (party.origin(actor.site), address));
        }
    }

    /// The actor is about to set a word with `tnotify`.
    pub(crate) fn note_notify(&mut self, actor: Actor, address: usize) {
        let (party, thread) = (&mut self.parties[actor.party], actor.threads.first());
        let (event, view) = (
            party.event(actor.site, actor.threads, Kind::Poll, Landing::AtOnce, None),
            party.view(thread),
        );
        let line = address / CACHE_LINE_BYTES * CACHE_LINE_BYTES;
        let Some((last, other, word)) =
            self.lints.notified.insert(line, (event.clone(), thread, address))
        else {
            return;
        };
        let viewer = Viewer { knows: &view.knows, origin: &event.origin, delivers_to: None };
        if word == address
            || last.origin.has_block_of(&event.origin)
            || viewer.sees_end(&last, other)
        {
            return;
        }
        let label = |event: &Event, thread, word| {
            format!(
                "{} sets {}",
                report::who(&event.origin, thread),
                report::bytes(&event.origin, word..word + 1, &(0..0))
            )
        };
        let warning = Diagnostic::new(
            Code::FalseSharing,
            format!("two cores set signals that share a {CACHE_LINE_BYTES}-byte line"),
        )
        .at(&actor.site.location(), label(&event, thread, address))
        .at(&last.origin.site.location(), label(&last, other, word))
        .note("an Ascend core writes back the whole line, so one can undo the other");
        self.warnings.push(
            warning.help(format!(
                "put the signals {CACHE_LINE_BYTES} bytes apart, or use `Update::Add`"
            )),
        );
    }
}
