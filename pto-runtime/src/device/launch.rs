//! One launch of a kernel: its arguments, and the blocks that are still to run.

use std::ops::{Deref, Range};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pto_codegen::Joining;
use pto_ir::chip::{Chip, MAX_BLOCK_THREADS, SUB_BLOCKS};
use pto_ir::ir::{ExecutionMode, Function};
use pto_ir::{Code, Diagnostic};

use super::team_call::Arrival;
use crate::action::{Actor, Token};
use crate::launch_info::LaunchInfo;
use crate::memory::Allocation;
use crate::scheduler::{Gate, Pace};

/// For the device's own calls, which format messages and may print a panic's backtrace.
const STACK_RESERVE_BYTES: usize = 192 << 10;
/// A core claims up to this many blocks at once, if they cannot wait for each other.
const MAX_CLAIM: u64 = 256;
const CLAIMS_PER_WORKER: u64 = 32;

pub(crate) struct Launch {
    info: LaunchInfo,
    /// The number of its stream.
    pub(crate) stream: u64,
    /// What the mode made of it when it was submitted.
    pub(crate) token: Option<Token>,
    /// That of the host when it submitted this. A query that it keeps making is no activity.
    pub(super) pace: Pace,
    /// Where the vector cores meet for a collective, and where the cube cores do. Each is made on first use.
    all_blocks: [OnceLock<Box<Gate<Arrival>>>; 2],
    /// The same for a barrier of the cores, and a third for both kinds.
    cores_gates: [OnceLock<Box<Gate<Actor>>>; 3],
    pub(crate) blocks: u64,
    /// Cores that are the launch's but run nothing yet. The card's lock guards it.
    pub(super) reserved_cores: AtomicU32,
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
    let asked = match threads {
        [x, 1, 1] => x.to_string(),
        [x, y, z] => format!("{x} x {y} x {z}"),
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
    type Target = LaunchInfo;

    fn deref(&self) -> &LaunchInfo {
        &self.info
    }
}

impl Launch {
    /// If `workers` are given, their cores may claim several blocks at once.
    pub(super) fn new(
        info: LaunchInfo,
        buffers: Vec<Arc<Allocation>>,
        stream: u64,
        token: Option<Token>,
        pace: Pace,
        workers: Option<usize>,
    ) -> Self {
        let blocks = info.geometry.grid.iter().map(|&extent| u64::from(extent)).product::<u64>();
        let Joining { most_threads, walks_in_order } = info.kernel.program.joining();
        let joined = u64::from(most_threads / info.geometry.threads.iter().product::<u32>());
        let share = |workers: usize| {
            // The blocks of a grid-stride loop have equal work, so few claims balance it.
            let least = if walks_in_order { joined.min(blocks / workers as u64) } else { 1 };
            (blocks / (workers as u64 * CLAIMS_PER_WORKER)).max(least).clamp(1, MAX_CLAIM)
        };
        Self {
            claim_size: workers
                .filter(|_| !info.kernel.program.waits_for_others())
                .map_or(1, share),
            buffers: Mutex::new(buffers),
            all_blocks: Default::default(),
            cores_gates: Default::default(),
            reserved_cores: AtomicU32::new(0),
            claimed: AtomicU64::new(0),
            ended: AtomicU64::new(0),
            info,
            stream,
            token,
            pace,
            blocks,
        }
    }

    /// The vector cores and the cube cores that one block takes.
    pub(super) fn cores_per_block(&self) -> [u32; 2] {
        match (self.kernel.module.is_mixed, self.kernel.module.kernel().mode) {
            (true, _) => [SUB_BLOCKS as u32, 1],
            (_, ExecutionMode::Cube) => [0, 1],
            _ => [1, 0],
        }
    }

    /// The cores of all blocks that run code of this mode, or of any.
    pub(crate) fn cores_of(&self, mode: Option<ExecutionMode>) -> usize {
        let each: [u32; 2] = self.cores_per_block();
        self.blocks as usize
            * mode.map_or(each[0] + each[1], |mode| each[usize::from(mode == ExecutionMode::Cube)])
                as usize
    }

    /// Gathers the cores of one kind for a collective.
    pub(super) fn all_blocks(&self, mode: ExecutionMode) -> &Gate<Arrival> {
        self.all_blocks[usize::from(mode == ExecutionMode::Cube)]
            .get_or_init(|| Box::new(Gate::new(self.cores_of(Some(mode)))))
    }

    pub(super) fn cores_gate(&self, mode: Option<ExecutionMode>) -> &Gate<Actor> {
        let position: usize = mode.map_or(2, |mode| usize::from(mode == ExecutionMode::Cube));
        self.cores_gates[position].get_or_init(|| Box::new(Gate::new(self.cores_of(mode))))
    }

    pub(super) fn stack_bytes(&self) -> usize {
        // A vector kernel and the SIMT function that it calls share a stack.
        2 * self.kernel.program.frame_bytes() + STACK_RESERVE_BYTES
    }

    /// For the report of a deadlock, if blocks are still waiting for cores.
    pub(super) fn starvation(&self, chip: &Chip) -> Option<String> {
        let (kernel, unclaimed) = (self.kernel.module.kernel(), self.unclaimed());
        let cores = chip.cores(kernel.mode);
        let kind = if kernel.mode == ExecutionMode::Cube { "cube" } else { "vector" };
        let why = format!("the card has {cores} {kind} cores, and a block holds one until it ends");
        let (blocks, name) = (self.blocks, self.name());
        (unclaimed > 0)
            .then(|| format!("{unclaimed} of the {blocks} blocks of `{name}` cannot start: {why}"))
    }

    pub(super) fn unclaimed(&self) -> u64 {
        self.blocks.saturating_sub(self.claimed.load(Relaxed))
    }

    /// The linear indices of some blocks that no core has yet.
    pub(super) fn claim(&self) -> Option<Range<u64>> {
        let first = self.claimed.fetch_add(self.claim_size, Relaxed);
        (first < self.blocks).then(|| first..self.blocks.min(first + self.claim_size))
    }

    /// Says whether these were the last. The launch then lets go of its buffers.
    pub(super) fn end_blocks(&self, count: u64) -> bool {
        let are_last = self.ended.fetch_add(count, AcqRel) + count == self.blocks;
        are_last.then(|| self.buffers.lock().clear()).is_some()
    }
}
