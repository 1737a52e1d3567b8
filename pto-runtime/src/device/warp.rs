//! Serves the calls of one task's generated code: a warp, or a whole block that never waits.

use std::rc::Rc;
use std::sync::atomic::{Ordering, fence};

use pto_codegen::{Caller, Device, Fault, IntrinsicCall, Invocation, Slice, Stop};
use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{Constant, Function, FunctionId, OutputStream, SyncOp, Transfer};
use pto_ir::{Code, Diagnostic};

use super::block::{self, Meeting, Team};
use super::core::Core;
use super::{Machine, check_block};
use crate::scheduler::Task;

/// A barrier of all PEs counts as one slow step for each so many of them.
const PES_PER_BARRIER_STEP: u32 = 4;
/// Tile instructions between two turns for other tasks.
const INSTRUCTIONS_PER_TURN: u64 = 64;

pub(super) struct Warp<'a> {
    pub(super) task: Task<'a>,
    pub(super) core: &'a Rc<Core>,
    /// `None` if this task is the block's only one.
    team: Option<&'a Team>,
    function: FunctionId,
    pub(super) threads: &'a Invocation,
    /// The barriers and tile instructions so far.
    slow_steps: u64,
}

impl<'a> Warp<'a> {
    #[inline]
    pub(super) fn new(
        task: Task<'a>,
        core: &'a Rc<Core>,
        team: Option<&'a Team>,
        function: FunctionId,
        threads: &'a Invocation,
    ) -> Self {
        Self { task, core, team, function, threads, slow_steps: 0 }
    }

    pub(super) fn machine(&self) -> &'a Machine {
        &self.core.launch.machine
    }

    pub(super) fn function(&self) -> &'a Function {
        &self.core.launch.kernel.module.functions[self.function]
    }

    /// The threads have returned, so a barrier that is open will stay so.
    #[inline]
    pub(super) fn end(&self) -> Result<(), Stop> {
        let Some(team) = self.team else { return Ok(()) };
        team.ended.set(Some(self.threads.first_thread));
        match team.meeting.get() {
            Some((meeting, thread)) => {
                Err(self.never_reached(&meeting.location(), thread, self.threads.first_thread))
            }
            None => Ok(()),
        }
    }

    /// Checks that every lane of the caller's warp makes the call.
    #[inline]
    pub(super) fn gather_warp(&self, caller: Caller<'_>) -> Result<(), Stop> {
        let first = caller.thread / WARP_SIZE * WARP_SIZE;
        let absent = caller.lanes.trailing_ones();
        if absent == WARP_SIZE || first + absent == self.threads.end_thread {
            return Ok(());
        }
        Err(self.report(caller, Fault::AbsentLane))
    }

    /// Waits for the whole block to make the same call. The last warp runs `finally`.
    #[inline]
    pub(super) fn gather_block(
        &mut self,
        caller: Caller<'_>,
        arguments: [u64; 4],
        finally: impl FnOnce(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.gather_warp(caller)?;
        self.count_slow_steps(caller, 1)?;
        let Some(team) = self.team else { return finally(self) };
        let own = Meeting::new(caller.location, arguments);
        match (team.meeting.get(), team.ended.get()) {
            (Some((first, _)), _) if first == own => {}
            (Some((first, thread)), _) => return Err(self.mismatch(caller, &first, thread)),
            (None, Some(ended)) => {
                return Err(self.never_reached(caller.location, caller.thread, ended));
            }
            (None, None) => team.meeting.set(Some((own, caller.thread))),
        }
        if !team.is_last() {
            return team
                .wait(self.task)
                .map_err(|Stop| self.abandon(caller, "for the rest of the block"));
        }
        finally(self)?;
        team.release(self.task);
        Ok(())
    }

    #[inline]
    fn count_slow_steps(&mut self, caller: Caller<'_>, count: u32) -> Result<(), Stop> {
        self.slow_steps += u64::from(count);
        if self.slow_steps > self.threads.barrier_limit {
            return Err(self.report(caller, Fault::BarrierLimit));
        }
        Ok(())
    }

    /// `barrier_all` or `sync_all`, called by one thread or by every block of a vector kernel.
    #[inline(never)]
    fn barrier_all(&mut self, caller: Caller<'_>) -> Result<(), Stop> {
        self.count_slow_steps(
            caller,
            self.threads.geometry.pe_count.div_ceil(PES_PER_BARRIER_STEP),
        )?;
        if caller.lanes.count_ones() > 1 {
            return Err(self.second_arrival(caller));
        }
        if self.function().mode.is_simt() {
            return self.meet_other_pes(caller);
        }
        self.core.stall(self.task);
        let mut is_last = false;
        let outcome = self.core.launch.all_blocks.pass(self.task, || {
            is_last = true;
            self.meet_other_pes(caller)
        });
        outcome.map_err(|stop| {
            if is_last { stop } else { self.abandon(caller, "at a barrier of all PEs") }
        })
    }

    fn meet_other_pes(&self, caller: Caller<'_>) -> Result<(), Stop> {
        self.core.stall(self.task);
        let Some(outcome) = self.machine().fabric.barrier(self.task, self.threads.geometry.pe)
        else {
            return Err(self.second_arrival(caller));
        };
        outcome.map_err(|Stop| self.abandon(caller, "at a barrier of all PEs"))
    }

    #[cold]
    fn second_arrival(&self, caller: Caller<'_>) -> Stop {
        let message = format!(
            "more than one thread of PE {} is in a barrier of all PEs",
            self.threads.geometry.pe
        );
        let error = Diagnostic::new(Code::CollectiveMismatch, message).help(
            "let one thread per PE call `barrier_all()`, or one whole block `block::barrier_all()`",
        );
        self.fail(caller, error, "")
    }
}

impl Device for Warp<'_> {
    #[cold]
    fn fault(&mut self, caller: Caller<'_>, fault: Fault<'_>) -> Stop {
        self.report(caller, fault)
    }

    fn synchronize(&mut self, caller: Caller<'_>, op: SyncOp) -> Result<(), Stop> {
        match op {
            SyncOp::Threads => self.gather_block(caller, [0; 4], |_| Ok(())),
            // The lanes of a warp advance together.
            SyncOp::Warp => Ok(()),
            // Landing is more than the fences promise, and the simplest way to keep their order.
            SyncOp::ThreadFence | SyncOp::Fence | SyncOp::Quiet => {
                self.core.land();
                fence(Ordering::SeqCst);
                Ok(())
            }
            SyncOp::BarrierAll | SyncOp::SyncAll => self.barrier_all(caller),
            SyncOp::BlockBarrierAll | SyncOp::BlockSyncAll => {
                self.gather_block(caller, [0; 4], |warp| warp.meet_other_pes(caller))
            }
        }
    }

    fn transfer(
        &mut self,
        caller: Caller<'_>,
        transfer: Transfer,
        buffers: [Slice<'_>; 2],
        count: u64,
        pe: u32,
    ) -> Result<bool, Stop> {
        self.copy(caller, transfer, buffers, count, pe)
    }

    fn put_value(
        &mut self,
        caller: Caller<'_>,
        buffer: Slice<'_>,
        value: Constant,
        pe: u32,
    ) -> Result<(), Stop> {
        self.machine().fabric.store(self.remote_element(caller, buffer, pe)?, value.bits());
        Ok(())
    }

    fn get_value(&mut self, caller: Caller<'_>, buffer: Slice<'_>, pe: u32) -> Result<u64, Stop> {
        Ok(self.machine().fabric.load(self.remote_element(caller, buffer, pe)?))
    }

    fn intrinsic(
        &mut self,
        caller: Caller<'_>,
        call: &IntrinsicCall,
        words: &mut [u64],
    ) -> Result<(), Stop> {
        if call.intrinsic.writes() && !self.function().mode.is_simt() {
            self.count_slow_steps(caller, 1)?;
            if self.slow_steps.is_multiple_of(INSTRUCTIONS_PER_TURN) {
                self.task.yield_after_work()?;
            }
        }
        super::tile::execute(self, caller, call, words)
    }

    fn print(&mut self, stream: OutputStream, text: &str) -> Result<(), Stop> {
        // The macros, unlike `io::stdout()`, let the test harness capture the text. They can only
        // panic if it cannot be written.
        let printed = std::panic::catch_unwind(|| match stream {
            OutputStream::Stdout => print!("{text}"),
            OutputStream::Stderr => eprint!("{text}"),
        });
        printed.map_err(|_| {
            self.machine()
                .scheduler
                .fail(Diagnostic::new(Code::Io, format!("a kernel cannot write to {stream}")))
        })
    }

    fn call(
        &mut self,
        caller: Caller<'_>,
        function: FunctionId,
        threads: [u32; 3],
        arguments: &[u64],
    ) -> Result<(), Stop> {
        check_block(&self.core.launch.kernel.module.functions[function], threads.map(i128::from))
            .map_err(|error| self.fail(caller, error, "called here"))?;
        let mut block = Invocation {
            end_thread: threads.iter().product(),
            arguments: arguments.as_ptr(),
            ..*self.threads
        };
        block.geometry.threads = threads;
        block::run(self.task, self.core, function, &block)?;
        self.core.release_ub();
        Ok(())
    }

    fn tick(&mut self, _: Caller<'_>, polls: bool) -> Result<(), Stop> {
        if polls {
            self.core.stall(self.task)
        } else {
            self.core.land()
        }
        self.task.share(polls)
    }

    fn idle(&mut self, caller: Caller<'_>, again: bool) -> Result<(), Stop> {
        self.core.stall(self.task);
        self.task.idle(again).map_err(|Stop| {
            self.abandon(caller, "in this loop, for a write that no task will make")
        })
    }
}
