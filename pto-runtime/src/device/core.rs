//! A vector or cube core, which runs the blocks of one launch one after another.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use pto_codegen::{Geometry, Invocation, Stop};
use pto_ir::ir::{Bank, Entity, ExecutionMode, FunctionId};

use super::in_flight::InFlight;
use super::intrinsic::Queues;
use super::trail::Trail;
use super::{Launch, block};
use crate::check::LaunchId;
use crate::scheduler::Task;
use crate::site::Site;
use crate::timing::Clock;

/// What a bank holds before it is written. Zeros would hide a missing initialisation.
const BANK_FILL: u8 = 0xCD;
/// A barrier or a tile instruction takes as long as hundreds of iterations, so an endless loop of
/// them needs a lower limit to be reported soon: this share of the step limit, but at least this
/// many.
const STEPS_PER_SLOW_STEP: u64 = 100;
const MIN_SLOW_STEP_LIMIT: u64 = 10_000_000;

/// Aligned like a line of the checker's shadow, so that a report does not depend on the host's allocator.
#[derive(Clone)]
#[repr(align(128))]
struct Line(#[expect(dead_code, reason = "generated code reads it")] Cell<[u8; 128]>);

pub(super) struct Core {
    pub(super) launch: Arc<Launch>,
    banks: [Vec<Line>; Bank::ALL.len()],
    /// Each tile's valid rows and columns, by its number.
    valid_regions: Vec<Cell<[u32; 2]>>,
    pub(super) queues: Queues,
    pub(super) in_flight: RefCell<Vec<InFlight>>,
    pub(super) trail: Trail,
    /// In check mode: the checker's number for the current block.
    pub(super) party: Cell<usize>,
    has_recruited: Cell<bool>,
    /// In time mode: whether a non-blocking transfer may be using UB.
    pub(super) has_sent_from_ub: Cell<bool>,
}

impl Core {
    pub(super) fn run(task: Task<'_>, launch: &Arc<Launch>) -> Result<(), Stop> {
        if launch.unclaimed() == 0 {
            return Ok(());
        }
        let module = &launch.kernel.module;
        let bank = |n: usize| {
            vec![
                Line(Cell::new([BANK_FILL; _]));
                (module.bytes_in(Bank::ALL[n]) as usize).div_ceil(size_of::<Line>())
            ]
        };
        let tile_numbers =
            if module.kernel().mode.is_simt() { 0 } else { module.kernel().values.iter().len() };
        let core = Rc::new(Self {
            launch: launch.clone(),
            banks: std::array::from_fn(bank),
            valid_regions: vec![Cell::default(); tile_numbers],
            queues: Queues::default(),
            in_flight: RefCell::default(),
            trail: Trail::default(),
            party: Cell::new(0),
            has_recruited: Cell::new(false),
            has_sent_from_ub: Cell::new(false),
        });
        let outcome = core.run_blocks(task);
        launch.machine.trails.hand_in(&core.trail, launch.geometry.pe);
        outcome
    }

    pub(super) fn ub(&self) -> Range<usize> {
        let lines = self.banks[Bank::Ub as usize].as_ptr_range();
        lines.start as usize..lines.end as usize
    }

    fn run_blocks(self: &Rc<Self>, task: Task<'_>) -> Result<(), Stop> {
        let (launch, step_limit) = (&self.launch, self.launch.machine.settings.step_limit);
        let mut invocation = Invocation {
            geometry: launch.geometry,
            first_thread: 0,
            end_thread: launch.geometry.threads.iter().product(),
            step_limit,
            slow_step_limit: MIN_SLOW_STEP_LIMIT.max(step_limit / STEPS_PER_SLOW_STEP),
            arguments: launch.arguments.as_ptr(),
            ub: self.banks[Bank::Ub as usize].as_ptr().cast_mut().cast(),
        };
        let kernel = launch.kernel.module.kernel();
        let clock = launch.machine.clock(task, Site::Kernel(&kernel.location));
        clock.map_or(Ok(()), |clock| {
            clock.take_core(launch.address(), kernel.mode == ExecutionMode::Cube)
        })?;
        while let Some(blocks) = launch.claim() {
            for block in blocks.clone() {
                invocation.geometry.block = Geometry::position(launch.geometry.grid, block as u32);
                launch.id.map_or(Ok(()), |id| self.begin_checked(task, id, block))?;
                launch.machine.set_skipped(self.ub(), false);
                block::run(task, self, FunctionId::new(0), &invocation)?;
                self.land(task)?;
                self.queues.close(task, self)?;
                clock.map_or(Ok(()), Clock::end_block)?;
                launch.id.map_or(Ok(()), |id| self.end_checked(id))?;
            }
            launch.end_blocks(task, blocks.end - blocks.start);
            if launch.unclaimed() > 0 {
                task.yield_now()?;
            }
        }
        clock.inspect(|clock| clock.release_core());
        Ok(())
    }

    #[cold]
    fn begin_checked(&self, task: Task<'_>, launch: LaunchId, block: u64) -> Result<(), Stop> {
        self.launch.machine.forget(self.ub());
        self.party.set(
            self.launch
                .machine
                .check(|checker| Ok(checker.begin_block(launch, block as u32, self.ub())))?,
        );
        task.start_afresh()
    }

    #[cold]
    fn end_checked(&self, launch: LaunchId) -> Result<(), Stop> {
        let cores = self
            .launch
            .machine
            .settings
            .target
            .chip()
            .cores(self.launch.kernel.module.kernel().mode);
        self.launch.machine.check(|checker| {
            checker.end_block(launch, self.party.get(), self.launch.blocks > cores.into())
        })
    }

    /// The address and valid region of the tile with this handle.
    pub(super) fn tile(&self, bank: Bank, handle: u64) -> Option<(usize, &Cell<[u32; 2]>)> {
        let valid = self.valid_regions.get(((handle >> 32) as usize).checked_sub(1)?)?;
        Some((self.banks[bank as usize].as_ptr() as usize + handle as u32 as usize, valid))
    }

    /// After a `vf_call!`: the next function may be given the same part of UB.
    pub(super) fn release_ub(&self, task: Task<'_>) -> Result<(), Stop> {
        let uses_ub = |entry: &InFlight| {
            entry.delivery.local().is_some_and(|local| self.ub().contains(&local))
        };
        if self.in_flight.borrow().iter().any(uses_ub) { self.land(task) } else { Ok(()) }
    }

    /// The block is about to wait for something outside itself, which may be a later block.
    pub(super) fn stall(&self, task: Task<'_>) -> Result<(), Stop> {
        if !self.has_recruited.replace(true) {
            self.launch.recruit(task, task.worker());
        }
        self.land(task)
    }
}
