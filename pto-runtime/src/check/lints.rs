//! Warnings about what is legal, but seldom meant.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use pto_ir::{Code, Diagnostic};
use rustc_hash::FxHashMap;

use super::event::{Event, Execution, Kind, Landing, Observer, Origin};
use super::report;
use super::thread_group::ThreadGroup;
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
    launches: FxHashMap<u32, Arc<Execution>>,
    ended: usize,
    /// By the writer, the target and the start of a symmetric allocation: the first put into it.
    puts: BTreeMap<(u32, u32, usize), (Origin, usize)>,
}

impl Lints {
    pub(super) fn forget(&mut self, bytes: Range<usize>) {
        self.notified.extract_if(bytes, |_, _| true).for_each(drop);
    }

    pub(super) fn begin_launch(&mut self, execution: &Arc<Execution>) {
        let Some(info) = execution
            .info
            .as_ref()
            .filter(|info| !info.is_host_call && info.symmetric().next().is_some())
        else {
            return;
        };
        let kernel = std::ptr::from_ref(info.kernel) as usize;
        let count = self.counts.entry((kernel, execution.pe)).or_default();
        *count += 1;
        self.rounds
            .entry((kernel, *count))
            .or_default()
            .launches
            .insert(execution.pe, execution.clone());
        self.running.insert((execution.pe, execution.ordinal), (kernel, *count));
    }

    pub(super) fn end_launch(&mut self, execution: &Execution, pes: usize) -> Option<Diagnostic> {
        let key = self.running.remove(&(execution.pe, execution.ordinal))?;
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
            let (name, kernel) = (put.execution.info.as_ref()?.place(address, &(0..0))?.name, &theirs.kernel.module.kernel().name);
            let message = format!("data lands in a buffer that `{kernel}` was not given on PE {target}");
            let warning = Diagnostic::new(Code::UnexpectedBuffer, message)
                .at(&put.site.location(), format!("PE {} writes to its own `{name}`, on PE {target}", put.execution.pe))
                .at(&pto_ir::Location::of_host(theirs.site), format!("PE {target} passes other buffers here"));
            Some(warning.help("pass the same symmetric buffers on every PE: a put goes to the sender's address on the target"))
        })
    }

    /// The actor writes at `address`, which matters if that is on a peer.
    pub(super) fn note_put(
        &mut self,
        group: &ThreadGroup,
        actor: Actor,
        home: Home,
        address: usize,
    ) {
        if let (Some(target), Some(info)) = (home.peer(), &group.execution.info)
            && let Some((mapping, _)) = info.symmetric_at(address)
            && let Some(key) = self.running.get(&(group.execution.pe, group.execution.ordinal))
            && let Some(round) = self.rounds.get_mut(key)
        {
            let put = round.puts.entry((group.execution.pe, target, mapping.host_bytes().start));
            put.or_insert_with(|| (group.origin(actor.site), address));
        }
    }

    /// The actor is about to set a word with `tnotify`.
    pub(super) fn note_notify(
        &mut self,
        group: &mut ThreadGroup,
        actor: Actor,
        address: usize,
    ) -> Option<Diagnostic> {
        let thread = actor.threads.first();
        let (event, view) = (
            group.event(actor.site, actor.threads, Kind::Poll, Landing::AtOnce, None),
            group.view(thread),
        );
        let line = address / CACHE_LINE_BYTES * CACHE_LINE_BYTES;
        let (last, other, word) = self.notified.insert(line, (event.clone(), thread, address))?;
        let observer = Observer { clock: &view.clock, origin: &event.origin, delivers_to: None };
        if word == address
            || last.origin.has_block_of(&event.origin)
            || observer.sees_end(&last, other)
        {
            return None;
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
        let help = format!("put the signals {CACHE_LINE_BYTES} bytes apart, or use `Update::Add`");
        Some(warning.help(help))
    }
}
