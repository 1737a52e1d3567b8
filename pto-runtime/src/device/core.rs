//! A vector or cube core, which runs the blocks of one launch one after another.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;

use pto_codegen::{Geometry, Invocation, Stop};
use pto_ir::chip::UB_ALIGNMENT;
use pto_ir::ir::{Bank, Entity, FunctionId};

use super::fabric::Delivery;
use super::intrinsic::Queues;
use super::{Launch, block};
use crate::scheduler::Task;

/// What a bank holds before it is written. Zeros would hide a missing initialisation.
const BANK_FILL: u8 = 0xCD;
/// Bounds the memory that a kernel can tie up by never calling `quiet`.
const MAX_IN_FLIGHT: usize = 1 << 16;

/// A barrier or a tile instruction takes as long as hundreds of iterations, so an endless loop of
/// them needs a lower limit to be reported soon: this share of the step limit, but at least this
/// many.
const STEPS_PER_SLOW_STEP: u64 = 100;
const MIN_SLOW_STEP_LIMIT: u64 = 10_000_000;

#[derive(Clone)]
#[repr(align(32))]
struct Line(
    #[expect(dead_code, reason = "generated code reads it")] Cell<[u8; UB_ALIGNMENT as usize]>,
);

pub(super) struct Core {
    pub(super) launch: Arc<Launch>,
    banks: [Vec<Line>; Bank::ALL.len()],
    /// Each tile's valid rows and columns, by its number.
    valid_regions: Vec<Cell<[u32; 2]>>,
    pub(super) queues: Queues,
    /// The current block's non-blocking transfers, each with its event or 0. They land as late as
    /// the kernel allows.
    in_flight: RefCell<Vec<(Delivery, u64)>>,
    has_recruited: Cell<bool>,
}

impl Core {
    pub(super) fn run(task: Task<'_>, launch: &Arc<Launch>) -> Result<(), Stop> {
        let module = &launch.kernel.module;
        let bank = |n: usize| {
            vec![
                Line(Cell::new([BANK_FILL; _]));
                (module.bytes_in(Bank::ALL[n]) / UB_ALIGNMENT) as usize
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
            has_recruited: Cell::new(false),
        });
        let step_limit = launch.machine.settings.step_limit;
        let mut invocation = Invocation {
            geometry: launch.geometry,
            first_thread: 0,
            end_thread: launch.geometry.threads.iter().product(),
            step_limit,
            slow_step_limit: MIN_SLOW_STEP_LIMIT.max(step_limit / STEPS_PER_SLOW_STEP),
            arguments: launch.arguments.as_ptr(),
            ub: core.banks[Bank::Ub as usize].as_ptr().cast_mut().cast(),
        };
        while let Some(blocks) = launch.claim() {
            for block in blocks.clone() {
                invocation.geometry.block = Geometry::position(launch.geometry.grid, block as u32);
                block::run(task, &core, FunctionId::new(0), &invocation)?;
                core.land();
                core.queues.close(task, &core)?;
            }
            launch.end_blocks(task, blocks.end - blocks.start);
            if launch.unclaimed() > 0 {
                task.yield_now()?;
            }
        }
        Ok(())
    }

    /// The address and valid region of the tile with this handle.
    pub(super) fn tile(&self, bank: Bank, handle: u64) -> Option<(usize, &Cell<[u32; 2]>)> {
        let valid = self.valid_regions.get(((handle >> 32) as usize).checked_sub(1)?)?;
        Some((self.banks[bank as usize].as_ptr() as usize + handle as u32 as usize, valid))
    }

    pub(super) fn issue(&self, delivery: Delivery, event: u64) {
        if self.in_flight.borrow().len() == MAX_IN_FLIGHT {
            self.land();
        }
        self.in_flight.borrow_mut().push((delivery, event));
    }

    /// Completes the transfers in flight, in the order of their issue.
    #[inline]
    pub(super) fn land(&self) {
        let mut in_flight = self.in_flight.borrow_mut();
        if !in_flight.is_empty() {
            self.launch.machine.fabric.complete(in_flight.drain(..).map(|(delivery, _)| delivery));
        }
    }

    /// Whoever sees a signal may call `quiet` for this core's transfers, but cannot reach them.
    #[inline]
    pub(super) fn land_before_signal(&self) {
        if !self.in_flight.borrow().is_empty() {
            self.land_events(0..=0);
        }
    }

    /// Completes the transfers with these events. Says whether any was in flight.
    pub(super) fn land_events(&self, events: RangeInclusive<u64>) -> bool {
        let landing: Vec<_> = self
            .in_flight
            .borrow_mut()
            .extract_if(.., |(_, event)| events.contains(event))
            .collect();
        let lands = !landing.is_empty();
        if lands {
            self.launch.machine.fabric.complete(landing.into_iter().map(|(delivery, _)| delivery));
        }
        lands
    }

    /// After a `vf_call!`: the next function may be given the same part of UB.
    pub(super) fn release_ub(&self) {
        let ub = self.banks[Bank::Ub as usize].as_ptr_range();
        let uses_ub = |delivery: &Delivery| {
            delivery.local().is_some_and(|local| ub.contains(&(local as *const Line)))
        };
        if self.in_flight.borrow().iter().any(|(delivery, _)| uses_ub(delivery)) {
            self.land();
        }
    }

    /// Idles until `is_done`, which reads what other tasks write.
    pub(super) fn poll_until(
        &self,
        task: Task<'_>,
        mut is_done: impl FnMut() -> bool,
    ) -> Result<(), Stop> {
        let mut again = false;
        while !is_done() {
            self.stall(task);
            task.idle(std::mem::replace(&mut again, true))?;
        }
        Ok(())
    }

    /// The block is about to wait for something outside itself, which may be a later block.
    pub(super) fn stall(&self, task: Task<'_>) {
        self.land();
        if !self.has_recruited.replace(true) {
            self.launch.recruit(task, task.worker());
        }
    }
}
