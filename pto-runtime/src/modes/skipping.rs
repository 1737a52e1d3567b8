//! What time mode carries out and what it skips, under `--no-data`.
//!
//! Payloads are not moved or computed. Their bytes are marked as *skipped* instead, and the mark follows
//! each copy of them, so that a kernel whose course depends on them can be refused.

use std::ops::Range;
use std::sync::OnceLock;

use parking_lot::Mutex;
use pto_codegen::{Observation, Touch};
use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{AmoOp, Bank, TeamOp};
use pto_ir::{Code, Diagnostic};
use rangemap::RangeSet;

use crate::action::{Atomic, Collect, Computation, Delivery, Step};
use crate::fabric;
use crate::memory::{Home, Span};
use crate::options::Settings;
use crate::site::Site;

pub(super) struct Skipped {
    /// Set only under `--no-data`. Without that no byte is ever skipped.
    bytes: Option<Mutex<RangeSet<usize>>>,
    /// By PE: where its host first read skipped data.
    host_reads: Vec<OnceLock<Site>>,
}

impl Skipped {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            bytes: settings.skips_data.then(Mutex::default),
            host_reads: vec![OnceLock::new(); settings.pes as usize],
        }
    }

    pub(super) fn is_on(&self) -> bool {
        self.bytes.is_some()
    }

    pub(super) fn set(&self, bytes: Range<usize>, is_skipped: bool) {
        let Some(mut all) = self.bytes.as_ref().map(Mutex::lock) else { return };
        match is_skipped {
            _ if bytes.is_empty() => {}
            true if all.get(&bytes.start).is_some_and(|known| bytes.end <= known.end) => {}
            true => all.insert(bytes),
            false => all.remove(bytes),
        }
    }

    pub(super) fn has_any(&self, bytes: Range<usize>) -> bool {
        !bytes.is_empty() && self.bytes.as_ref().is_some_and(|all| all.lock().overlaps(&bytes))
    }

    /// Returns the bytes that have been written. `is_payload` says whether copies may be skipped.
    pub(super) fn deliver(&self, deliveries: Vec<Delivery>, is_payload: bool) -> Vec<Range<usize>> {
        let mut written: Vec<Range<usize>> = Vec::new();
        for delivery in deliveries {
            let (to, is_skipped) = match delivery {
                Delivery::Copy { to, .. } if is_payload && self.is_on() => {
                    self.set(to.bytes(), true);
                    written.push(to.bytes());
                    continue;
                }
                Delivery::Copy { to, from } => (Some(to), self.has_any(from.bytes())),
                Delivery::Atomic(Atomic { target, op, reply, .. }) => {
                    let was_skipped = self.has_any(target.bytes());
                    reply.inspect(|reply| self.set(reply.bytes(), was_skipped));
                    ((op != AmoOp::Fetch).then_some(target), was_skipped && op != AmoOp::Swap)
                }
            };
            to.inspect(|to| self.set(to.bytes(), is_skipped));
            written.extend(to.map(Span::bytes));
            fabric::deliver([delivery]);
        }
        written
    }

    /// Whether a step copies integers that are known into UB. Those may be indices, so it is carried out.
    fn copies_known_integers(&self, step: &Step<'_>) -> bool {
        step.computation == Computation::Copy
            && step.to.home() == Home::Tile(Bank::Ub)
            && step.to.element.is_integer()
            // Nothing follows what is skipped in the banks of a cube core.
            && step.from[0].home().bank().is_none_or(|bank| bank == Bank::Ub)
            && !self.has_any(step.from[0].bounds().bytes())
    }

    /// Says whether a step is to be carried out, and marks what it writes accordingly.
    pub(super) fn admit(&self, step: &Step<'_>) -> bool {
        if !self.is_on() {
            return true;
        }
        let is_known: bool = self.copies_known_integers(step);
        match is_known {
            true if step.to.layout.is_contiguous() => self.set(step.to.bounds().bytes(), false),
            true => step.to.for_each_run(|run| self.set(run.bytes(), false)),
            false => self.skip(step),
        }
        is_known
    }

    /// Marks what a step would have written.
    pub(super) fn skip(&self, step: &Step<'_>) {
        // Scalar code cannot read the banks of a cube core.
        if step.to.home().bank().is_none_or(|bank| bank == Bank::Ub) {
            self.set(step.to.bounds().bytes(), true);
        }
    }

    /// Whether a collective is to be carried out. The counts of `alltoallv` decide its time, so they always travel.
    pub(super) fn admits_collective(&self, collect: &Collect) -> bool {
        let is_count = |part: &Span| part.len() <= size_of::<u32>() && !self.has_any(part.bytes());
        !self.is_on() || (collect.op == TeamOp::Alltoallv && collect.parts.iter().all(is_count))
    }

    /// Marks what these lanes have stored, and returns those of them that have loaded skipped data.
    pub(super) fn follow(&self, access: &Observation, lanes: u32) -> u32 {
        let each = || (0..WARP_SIZE).filter(|lane| lanes >> lane & 1 == 1);
        let is_skipped = |lane: &u32| self.has_any(access.bytes(1 << lane));
        let found: u32 = match self.has_any(access.bytes(lanes)) {
            true => each().filter(is_skipped).map(|lane| 1 << lane).sum(),
            false => 0,
        };
        let loaded: u32 =
            if matches!(access.touch, Touch::Store | Touch::Publish) { 0 } else { found };
        if access.touch.writes() && (found | access.unwritten) & lanes != 0 {
            let marked: u32 = access.unwritten | loaded;
            each().for_each(|lane| self.set(access.bytes(1 << lane), marked >> lane & 1 == 1));
        }
        loaded
    }

    pub(super) fn note_host_read(&self, pe: usize, bytes: Range<usize>, site: Site) {
        if self.has_any(bytes) {
            self.host_reads[pe].get_or_init(|| site);
        }
    }

    /// The warning for a launch by a host that has read skipped data. What it did with the values cannot be followed.
    pub(super) fn launch_warning(&self, pe: u32) -> Option<Diagnostic> {
        let site: &Site = self.host_reads[pe as usize].get()?;
        let message: &str = "the host reads data that was skipped, and then launches a kernel";
        let warning = Diagnostic::new(Code::SkippedRead, message).at(&site.location(), "");
        Some(warning.help("if the launch depends on these values, predict without `--no-data`"))
    }
}

/// The error of a kernel whose course depends on skipped data.
pub(super) fn refusal() -> Diagnostic {
    Diagnostic::new(Code::SkippedData, "the kernel's course depends on data that was skipped")
        .note("`--no-data` skips collectives, copies of more than one element, and tile instructions other than copies of known integers into UB")
        .help("predict this kernel with its data, or send what it decides by with `p` or a signal")
}

/// The warning that branches on skipped data, above all the one at `site`, leave a kernel's time in doubt.
pub(super) fn branch_warning(site: Site) -> Diagnostic {
    let message: &str =
        "skipped data decides a branch, so this kernel's predicted time may be far off";
    Diagnostic::new(Code::SkippedBranch, message)
        .at(&site.location(), "its time depends on which arm runs")
        .help("predict this kernel with its data")
}
