//! A vector core, which runs the blocks of one launch one after another.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use pto_codegen::{Geometry, Invocation, Stop};
use pto_ir::chip::UB_ALIGNMENT;
use pto_ir::ir::{Entity, FunctionId};

use super::fabric::Copy;
use super::{Launch, block};
use crate::scheduler::Task;

/// What UB holds before it is written. Zeros would hide a missing initialisation.
const UB_FILL: u8 = 0xCD;
/// Bounds the memory that a kernel can tie up by never calling `quiet`.
const MAX_IN_FLIGHT: usize = 1 << 16;

/// A barrier takes as long as hundreds of iterations, so an endless loop of them needs a lower
/// limit to be reported soon: this share of the step limit, but at least this many.
const STEPS_PER_BARRIER: u64 = 100;
const MIN_BARRIER_LIMIT: u64 = 10_000_000;

#[derive(Clone)]
#[repr(align(32))]
struct UbLine(
    #[expect(dead_code, reason = "generated code reads it")] Cell<[u8; UB_ALIGNMENT as usize]>,
);

pub(super) struct Core {
    pub(super) launch: Arc<Launch>,
    ub: Vec<UbLine>,
    /// The current block's non-blocking transfers. They land as late as the kernel allows.
    in_flight: RefCell<Vec<Copy>>,
    has_recruited: Cell<bool>,
}

impl Core {
    pub(super) fn run(task: Task<'_>, launch: &Arc<Launch>) -> Result<(), Stop> {
        let lines = (launch.kernel.module.ub_bytes() / UB_ALIGNMENT) as usize;
        let core = Rc::new(Self {
            launch: launch.clone(),
            ub: vec![UbLine(Cell::new([UB_FILL; _])); lines],
            in_flight: RefCell::default(),
            has_recruited: Cell::new(false),
        });
        let step_limit = launch.machine.settings.step_limit;
        let mut invocation = Invocation {
            geometry: launch.geometry,
            first_thread: 0,
            end_thread: launch.geometry.threads.iter().product(),
            step_limit,
            barrier_limit: MIN_BARRIER_LIMIT.max(step_limit / STEPS_PER_BARRIER),
            arguments: launch.arguments.as_ptr(),
            ub: core.ub.as_ptr().cast_mut().cast(),
        };
        while let Some(blocks) = launch.claim() {
            for block in blocks.clone() {
                launch.machine.scheduler.check()?;
                invocation.geometry.block = Geometry::position(launch.geometry.grid, block as u32);
                block::run(task, &core, FunctionId::new(0), &invocation)?;
                core.land();
            }
            launch.end_blocks(task, blocks.end - blocks.start);
            if launch.unclaimed() > 0 {
                task.yield_now()?;
            }
        }
        Ok(())
    }

    pub(super) fn issue(&self, copy: Copy) {
        if self.in_flight.borrow().len() == MAX_IN_FLIGHT {
            self.land();
        }
        self.in_flight.borrow_mut().push(copy);
    }

    /// Completes the transfers in flight, in the order of their issue.
    #[inline]
    pub(super) fn land(&self) {
        let mut in_flight = self.in_flight.borrow_mut();
        if !in_flight.is_empty() {
            self.launch.machine.fabric.complete(in_flight.drain(..));
        }
    }

    /// The block is about to wait for something outside itself, which may be a later block.
    pub(super) fn stall(&self, task: Task<'_>) {
        self.land();
        if !self.has_recruited.replace(true) {
            self.launch.recruit(task, task.worker());
        }
    }
}
