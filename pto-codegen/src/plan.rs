//! Decides how each function runs: how many lanes at once, and as how many tasks.

use std::collections::HashSet;

use pto_ir::chip::{MAX_BLOCK_THREADS, WARP_SIZE};
use pto_ir::ir::{
    Access, Effect, Entity, ExecutionMode, Function, FunctionId, Intrinsic, Label, Module, Opcode,
    Operand, Row, Scope, StatementKind, SyncOp, Value,
};
use pto_ir::{Location, UnusedArithmetic};
use pto_math::Accuracy;

use crate::analysis::{Loops, exposed_values, grid_stride_loop, is_order_free};

/// The numbers of lanes that code can be compiled for.
pub const LANE_WIDTHS: [u32; 5] = [1, 4, 8, 16, WARP_SIZE];

/// The lanes of a function without loops whose results can show the order of its threads, such as by the
/// numbers that an atomic hands out. Programs may rely on that order, so this must not change.
const STRAIGHT_WIDTH: u32 = 16;
/// The same for such a function with loops.
const LOOP_WIDTH: u32 = 8;
/// A launch of no more threads than this, with no loop, takes less time to run than to compile.
const SMALL_LAUNCH: u64 = 1 << 13;
/// So many threads make the cost of a call small, and still let a stopping world stop soon.
const JOINED_THREADS: u32 = 1 << 13;
/// With no more blocks than this along x, a thread's global index fits an `i32`.
pub(crate) const REGULAR_GRID_LIMIT: u32 = 1 << 19;

/// Whom the tasks that run a function may wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cooperation {
    /// One task can run a whole block.
    None,
    /// The other warps of their block, so each warp needs a task.
    Block,
    /// Other blocks and PEs too.
    World,
}

/// How one call of a kernel may run several blocks that are neighbours along x.
#[derive(Clone, Copy, Debug)]
pub struct Joining {
    /// The most threads that the blocks may have together.
    pub most_threads: u32,
    /// Whether the blocks share the turns of a grid-stride loop, which then reads longer stretches.
    pub walks_in_order: bool,
}

/// What code tells the device, beyond the calls that it cannot do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Probes {
    /// Nothing.
    None,
    /// Every access and barrier, every use of a value that nothing wrote, and every overflow.
    Check,
    /// Every access and barrier, and the number of instructions.
    Time,
    /// The same, and every branch or address that depends on a value that the device has skipped.
    TimeWithoutData,
}

impl Probes {
    pub(crate) fn sees_accesses(self) -> bool {
        self != Self::None
    }

    pub(crate) fn counts_instructions(self) -> bool {
        matches!(self, Self::Time | Self::TimeWithoutData)
    }

    pub(crate) fn marks_values(self) -> bool {
        matches!(self, Self::Check | Self::TimeWithoutData)
    }
}

/// The facts about a launch that code is specialised for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    /// No group of lanes straddles a row of its block, and the grid is not huge. Nearly every
    /// launch is like that, and it makes `thread_idx().x` a simple sequence.
    is_regular: bool,
    /// The rows of a block are whole warps, so the first lane's global index is a multiple of 32.
    has_whole_warps: bool,
    /// Its blocks have one row each.
    is_linear: bool,
    /// It has so few threads that narrower code, which compiles sooner, is the better choice.
    is_small: bool,
    forced_width: Option<u32>,
    probes: Probes,
    accuracy: Accuracy,
}

impl Variant {
    /// The variant for a launch. `forced_width`, one of [`LANE_WIDTHS`], overrides the choice of
    /// lanes wherever the kernel leaves one.
    pub fn of_launch(
        grid: [u32; 3],
        threads: [u32; 3],
        forced_width: Option<u32>,
        probes: Probes,
        accuracy: Accuracy,
    ) -> Self {
        let is_regular = grid[0] <= REGULAR_GRID_LIMIT && has_whole_rows(threads.map(Some));
        let forced_width = if probes.sees_accesses() { Some(WARP_SIZE) } else { forced_width };
        let has_whole_warps = !probes.sees_accesses() && threads[0].is_multiple_of(WARP_SIZE);
        let all_threads =
            grid.into_iter().chain(threads).map(u64::from).fold(1, u64::saturating_mul);
        let is_small = !probes.sees_accesses() && all_threads <= SMALL_LAUNCH && threads != [1; 3];
        let is_linear = threads[1..] == [1, 1];
        Self { is_regular, has_whole_warps, is_linear, is_small, forced_width, probes, accuracy }
    }

    pub(crate) fn has_probes(self) -> bool {
        self.probes.sees_accesses()
    }

    /// What lowering is to do with arithmetic whose result nothing uses.
    pub fn unused_arithmetic(self) -> UnusedArithmetic {
        if self.probes == Probes::Check { UnusedArithmetic::Keep } else { UnusedArithmetic::Drop }
    }
}

fn has_whole_rows([x, y, z]: [Option<u32>; 3]) -> bool {
    (y, z) == (Some(1), Some(1)) || x.is_some_and(|x| x % WARP_SIZE == 0)
}

/// How one function is compiled.
pub(crate) struct Plan {
    pub(crate) width: u32,
    pub(crate) is_regular: bool,
    pub(crate) has_whole_warps: bool,
    pub(crate) accuracy: Accuracy,
    /// A loop whose iterations the groups of lanes take in turns.
    pub(crate) grid_stride_loop: Option<Label>,
    /// Whether one call may run several blocks, whose threads are then numbered on from the first's.
    pub(crate) joins_blocks: bool,
    pub(crate) cooperation: Cooperation,
    /// Whether a result can depend on the order of its threads, although they do not race.
    pub(crate) shows_order: bool,
    /// Whether `sync_threads` is compiled into the loop over warps, so that they need no tasks.
    pub(crate) has_phases: bool,
    pub(crate) loops: Loops,
    pub(crate) probes: Probes,
    /// The values that some statement takes.
    pub(crate) used: HashSet<Value>,
    /// Those among them whose every bit can be seen.
    pub(crate) exposed: HashSet<Value>,
    /// The `return` statements that are recorded, for the report of a hang.
    pub(crate) returns: Vec<Location>,
}

impl Plan {
    pub(crate) fn new(module: &Module, id: FunctionId, variant: Variant) -> Self {
        let function = &module.functions[id];
        let mut loops = Loops::of(module, function);
        let mut cooperation =
            if loops.polling.is_empty() { Cooperation::None } else { Cooperation::World };
        let (mut uses_warp, mut waits_in_transfer) = (false, false);
        function.body.walk(&mut |statement| {
            if let Some(opcode) = statement.kind.opcode() {
                cooperation = cooperation.max(cooperation_of(opcode));
                uses_warp |= involves_warp(opcode);
                waits_in_transfer |=
                    matches!(opcode, Opcode::Transfer(_)) && opcode.row().scope == Scope::Block;
            }
        });
        if variant.probes.counts_instructions() {
            // One warp's latencies hide behind the others' work.
            cooperation = cooperation.max(Cooperation::Block);
        }
        let shows_order: bool = !is_order_free(function);
        let width = match function.mode {
            ExecutionMode::Vector | ExecutionMode::Cube => 1,
            ExecutionMode::Simt { .. } if uses_warp || cooperation != Cooperation::None => {
                WARP_SIZE
            }
            ExecutionMode::Simt { .. } => {
                variant.forced_width.unwrap_or_else(|| best_width(function, variant, shows_order))
            }
        };
        // Arrays live on the stack, so each warp needs a stack of its own.
        let has_arrays =
            function.variables.iter().any(|(_, variable)| variable.local_len().is_some());
        let has_phases = cooperation == Cooperation::Block
            && !waits_in_transfer
            && !has_arrays
            && !variant.probes.sees_accesses();
        let cooperation = if has_phases { Cooperation::None } else { cooperation };
        // Such a loop does not poll, and its warps share one task and its registers.
        loops.watched.retain(|_, watch| !(has_phases && watch.has_barrier));
        let may_take_turns =
            function.mode.is_simt() && !variant.has_probes() && !has_arrays && !shows_order;
        let has_whole_warps = match id.index() {
            0 => variant.has_whole_warps,
            _ => every_call(module, id, |[x, ..]| x.is_some_and(|x| x.is_multiple_of(WARP_SIZE))),
        };
        let has_ub = function.body.contains(&|kind| matches!(kind, StatementKind::Allocate { .. }));
        let is_plain_launch = variant.is_regular && variant.is_linear && has_whole_warps;
        Self {
            joins_blocks: id.index() == 0
                && is_plain_launch
                && function.mode.is_simt()
                && cooperation == Cooperation::None
                && !shows_order
                && !has_ub,
            has_whole_warps,
            accuracy: variant.accuracy,
            grid_stride_loop: grid_stride_loop(function)
                .filter(|_| may_take_turns && loops.watched.is_empty() && loops.polling.is_empty()),
            width,
            has_phases,
            is_regular: variant.is_regular && every_call(module, id, has_whole_rows),
            cooperation,
            shows_order,
            loops,
            probes: variant.probes,
            used: function.used_values(),
            exposed: exposed_values(function),
            returns: returns(function),
        }
    }

    /// How one call of the function may run several blocks.
    pub(crate) fn joining(&self) -> Joining {
        match (self.joins_blocks, self.grid_stride_loop) {
            (false, _) => Joining { most_threads: 0, walks_in_order: false },
            (true, None) => Joining { most_threads: JOINED_THREADS, walks_in_order: false },
            (true, Some(_)) => Joining { most_threads: MAX_BLOCK_THREADS, walks_in_order: true },
        }
    }
}

/// None if no other task can be waiting for the function to do something.
fn returns(function: &Function) -> Vec<Location> {
    let is_awaited = |opcode: Opcode| {
        opcode.is_remote()
            || cooperation_of(opcode) == Cooperation::World
            || matches!(
                opcode,
                Opcode::Store(Access::Volatile)
                    | Opcode::Atomic(_)
                    | Opcode::Intrinsic(Intrinsic::Notify(_))
            )
    };
    let mut found = Vec::new();
    if let Some(StatementKind::Block { label, body }) =
        function.body.0.last().map(|last| &last.kind)
        && body.contains(&|kind| {
            kind.opcode().is_some_and(is_awaited) || matches!(kind, StatementKind::Call { .. })
        })
    {
        body.walk(&mut |statement| {
            if statement.kind == (StatementKind::Break { label: *label })
                && found.len() < u64::BITS as usize
            {
                found.push(statement.location.clone());
            }
        });
    }
    found
}

fn best_width(function: &Function, variant: Variant, shows_order: bool) -> u32 {
    let has_loops = function.body.contains(&|kind| matches!(kind, StatementKind::Loop { .. }));
    match (shows_order, has_loops) {
        (false, _) if has_loops || !variant.is_small => WARP_SIZE,
        (_, true) => LOOP_WIDTH,
        (_, false) => STRAIGHT_WIDTH,
    }
}

fn cooperation_of(opcode: Opcode) -> Cooperation {
    match opcode.row() {
        Row { waits: true, .. } => Cooperation::World,
        Row { scope: Scope::Block, .. } => Cooperation::Block,
        Row { .. } => Cooperation::None,
    }
}

fn involves_warp(opcode: Opcode) -> bool {
    let row = opcode.row();
    row.effect == Effect::CrossLane
        || opcode == Opcode::Sync(SyncOp::Warp)
        || row.scope == Scope::Warp
}

/// Whether the threads of each call pass `test`, which gets those extents that are constants.
fn every_call(module: &Module, callee: FunctionId, test: fn([Option<u32>; 3]) -> bool) -> bool {
    let known = |count: Operand| count.constant().map(|count| count.bits() as u32);
    !module.sides().any(|side| {
        side.body.contains(&|kind| {
            matches!(kind, StatementKind::Call { function, threads, .. }
            if *function == callee && !test(threads.map(known)))
        })
    })
}
