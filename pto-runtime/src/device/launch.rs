//! One launch of a kernel: its arguments, and the blocks that are still to run.

use std::ops::{Deref, Range};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use pto_ir::chip::MAX_BLOCK_THREADS;
use pto_ir::ir::{ExecutionMode, Function};
use pto_ir::{Code, Diagnostic};

use super::card::Card;
use super::core::Core;
use super::team::Arrival;
use super::{Machine, StreamState};
use crate::Mode;
use crate::check::LaunchId;
use crate::facts::Facts;
use crate::memory::Allocation;
use crate::scheduler::{Gate, Job, Task};
use crate::site::Site;

/// For the device's own calls, which format messages and may print a panic's backtrace.
const STACK_RESERVE_BYTES: usize = 192 << 10;
/// A core claims up to this many blocks at once, if they cannot wait for each other.
const MAX_CLAIM: u64 = 256;
const CLAIMS_PER_WORKER: u64 = 32;
/// In check mode so many blocks run side by side from the start, for the seed to interleave.
const CHECKED_CORES: usize = 4;

pub(crate) struct Launch {
    pub(super) machine: Arc<Machine>,
    pub(super) facts: Facts,
    /// `None` unless it is checked.
    pub(super) id: Option<LaunchId>,
    /// Most launches never need it.
    all_blocks: OnceLock<Box<Gate<Arrival>>>,
    pub(super) blocks: u64,
    /// Cores that are the launch's but run nothing yet. The card's lock guards it.
    pub(super) reserved_cores: AtomicU32,
    stream: Arc<StreamState>,
    /// Keeps the arguments' memory alive until the last block has ended.
    buffers: Mutex<Vec<Arc<Allocation>>>,
    claim_size: u64,
    claimed: AtomicU64,
    ended: AtomicU64,
}

/// The blocks or threads in these extents. It is 0 if any is negative.
pub(crate) fn volume(extents: [i128; 3]) -> i128 {
    extents.into_iter().fold(1, |count, extent| count.saturating_mul(extent.max(0)))
}

/// Checks that `function` can run with this many threads a block.
pub(crate) fn check_block(function: &Function, threads: [i128; 3]) -> Result<(), Diagnostic> {
    let ExecutionMode::Simt { launch_bounds } = function.mode else { return Ok(()) };
    let count = volume(threads);
    if (1..=launch_bounds.into()).contains(&count) {
        return Ok(());
    }
    let asked = if let [x, 1, 1] = threads {
        x.to_string()
    } else {
        format!("{} x {} x {}", threads[0], threads[1], threads[2])
    };
    let message =
        format!("`{}` takes 1 to {launch_bounds} threads a block, not {asked}", function.name);
    let error = Diagnostic::new(Code::InvalidLaunch, message);
    Err(match count {
        0 => error,
        _ if count <= MAX_BLOCK_THREADS.into() => {
            error.help(format!("declare it `#[simt_vf(launch_bounds = {count})]`"))
        }
        _ => error
            .help(format!("use more blocks: none may have more than {MAX_BLOCK_THREADS} threads")),
    })
}

impl Deref for Launch {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        &self.facts
    }
}

impl Launch {
    pub(crate) fn new(
        machine: Arc<Machine>,
        stream: Arc<StreamState>,
        facts: Facts,
        buffers: Vec<Arc<Allocation>>,
    ) -> Self {
        let id = machine
            .checker
            .as_ref()
            .map(|checker| stream.announce(&mut checker.lock(), facts.clone()));
        let blocks = facts.geometry.grid.iter().map(|&extent| u64::from(extent)).product::<u64>();
        let share = blocks / (machine.settings.workers as u64 * CLAIMS_PER_WORKER);
        Self {
            claim_size: if facts.kernel.program.waits_for_others()
                || machine.settings.mode != Mode::Run
            {
                1
            } else {
                share.clamp(1, MAX_CLAIM)
            },

            buffers: Mutex::new(buffers),
            all_blocks: OnceLock::new(),
            reserved_cores: AtomicU32::new(0),
            claimed: AtomicU64::new(0),
            ended: AtomicU64::new(0),
            machine,
            facts,
            id,
            blocks,
            stream,
        }
    }

    /// Gathers the blocks of a vector kernel for a collective.
    pub(super) fn all_blocks(&self) -> &Gate<Arrival> {
        self.all_blocks.get_or_init(|| Box::new(Gate::new(self.blocks as usize)))
    }

    pub(super) fn card(&self) -> &Card {
        &self.machine.cards[self.geometry.pe as usize]
    }

    /// The timeline knows it by this.
    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    pub(super) fn stack_bytes(&self) -> usize {
        // A vector kernel and the SIMT function that it calls share a stack.
        2 * self.kernel.program.frame_bytes() + STACK_RESERVE_BYTES
    }

    /// One core for each worker keeps the host busy. More join only when a block waits.
    pub(super) fn start(self: &Arc<Self>, task: Task<'_>) {
        let workers = self.machine.settings.workers;
        let mut cores = if self.id.is_some() { CHECKED_CORES } else { workers };
        if let Some(clock) =
            self.machine.clock(task, Site::Host(self.site)).filter(|_| self.unclaimed() > 0)
        {
            let kernel = self.kernel.module.kernel();
            clock.begin_launch(
                self.address(),
                self.geometry.pe,
                self.name(),
                self.facts.buffers().map(|(_, bytes)| bytes),
            );
            cores = self.machine.settings.target.chip().cores(kernel.mode) as usize;
        }
        for offset in (0..cores.min(self.unclaimed() as usize)).rev() {
            self.recruit(task, (task.worker() + offset) % workers);
        }
    }

    pub(super) fn recruit(self: &Arc<Self>, task: Task<'_>, worker: usize) {
        if self.unclaimed() == 0 || !self.card().take_core(self) {
            return;
        }
        let launch = self.clone();
        let body = move |task: Task<'_>| {
            // A stopping world has no use for the core.
            if Core::run(task, &launch).is_ok() {
                launch.card().release_core(&launch).iter().for_each(|starved| starved.start(task));
            }
        };
        task.start_on(worker, Job::new(self.stack_bytes(), body));
    }

    /// For the report of a deadlock, if blocks are still waiting for cores.
    pub(super) fn starvation(&self) -> Option<String> {
        let (kernel, unclaimed) = (self.kernel.module.kernel(), self.unclaimed());
        let cores = self.machine.settings.target.chip().cores(kernel.mode);
        let kind = if kernel.mode == ExecutionMode::Cube { "cube" } else { "vector" };
        let why = format!("the card has {cores} {kind} cores, and a block holds one until it ends");
        (unclaimed > 0).then(|| {
            format!(
                "{unclaimed} of the {} blocks of `{}` cannot start: {why}",
                self.blocks, kernel.name
            )
        })
    }

    pub(super) fn unclaimed(&self) -> u64 {
        self.blocks.saturating_sub(self.claimed.load(Relaxed))
    }

    /// The linear indices of some blocks that no core has yet.
    pub(super) fn claim(&self) -> Option<Range<u64>> {
        let first = self.claimed.fetch_add(self.claim_size, Relaxed);
        (first < self.blocks).then(|| first..self.blocks.min(first + self.claim_size))
    }

    pub(super) fn end_blocks(&self, task: Task<'_>, count: u64) {
        if self.ended.fetch_add(count, AcqRel) + count == self.blocks {
            self.machine
                .checker
                .iter()
                .zip(self.id)
                .for_each(|(checker, id)| checker.lock().end_launch(id));
            if let Some(clock) = self.machine.clock(task, Site::Host(self.site)) {
                self.stream.note_end(clock.end_launch(self.address()));
            }
            self.buffers.lock().clear();
            self.stream.advance(task);
        }
    }
}
