//! Serves the calls of one task's generated code: a warp, or a whole block that never waits.

use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::rc::Rc;
use std::sync::atomic::{Ordering, fence};

use pto_codegen::{
    Caller, Device, ElementCall, ElementReply, Fault, IntrinsicCall, Invocation, Observation,
    POLLS_PER_TICK, Stop, TransferCall,
};
use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{
    Function, FunctionId, Intrinsic, Opcode, OutputStream, Scalar, Scope, SyncOp, TeamOp,
};
use pto_ir::lang::Team;
use pto_ir::{Code, Diagnostic, Location};

use super::block::{self, Meeting, Warps};
use super::core::Core;
use super::team::Collective;
use super::{Awaited, Machine, check_block, intrinsic};
use crate::scheduler::Task;
use crate::site::Site;
use crate::timing::{Clock, Label};

/// Tile instructions between two turns for other tasks.
const INSTRUCTIONS_PER_TURN: u64 = 64;

pub(super) struct Warp<'a> {
    pub(super) task: Task<'a>,
    pub(super) core: &'a Rc<Core>,
    /// `None` if this task is the block's only one.
    siblings: Option<&'a Warps>,
    function: FunctionId,
    pub(super) threads: &'a Invocation,
    /// The barriers and tile instructions so far.
    slow_steps: u64,
    has_ticked: bool,
    /// The element that a remote read or a test last found wanting.
    pub(super) polled: Cell<Option<(usize, Scalar)>>,
}

impl<'a> Warp<'a> {
    #[inline]
    pub(super) fn new(
        task: Task<'a>,
        core: &'a Rc<Core>,
        siblings: Option<&'a Warps>,
        function: FunctionId,
        threads: &'a Invocation,
    ) -> Self {
        Self {
            task,
            core,
            siblings,
            function,
            threads,
            slow_steps: 0,
            has_ticked: false,
            polled: Cell::new(None),
        }
    }

    pub(super) fn machine(&self) -> &'a Machine {
        &self.core.launch.machine
    }

    pub(super) fn function(&self) -> &'static Function {
        &self.core.launch.kernel.module.functions[self.function]
    }

    /// `taken` has a bit for each of the function's `return` statements.
    pub(super) fn note_returns(&self, taken: u64) {
        let all = self.core.launch.kernel.program.returns(self.function).iter().enumerate();
        all.filter(|(n, _)| taken >> n & 1 == 1)
            .for_each(|(_, location)| self.core.trail.note_return(location, &self.function().name));
    }

    /// The threads have returned, so a barrier that is open will stay so.
    #[inline]
    pub(super) fn end(&self) -> Result<(), Stop> {
        let Some(siblings) = self.siblings else { return Ok(()) };
        siblings.ended.set(Some(self.threads.first_thread));
        match siblings.meeting.get() {
            Some((meeting, thread)) => Err(self.never_reached(
                self.core.launch.kernel.program.location(meeting.site),
                thread,
                self.threads.first_thread,
            )),
            None => Ok(()),
        }
    }

    /// Checks that every lane of the caller's warp makes the call.
    #[inline]
    fn gather_warp(&self, caller: Caller<'_>) -> Result<(), Stop> {
        let first = caller.thread / WARP_SIZE * WARP_SIZE;
        let absent = caller.lanes.trailing_ones();
        if absent == WARP_SIZE || first + absent == self.threads.end_thread {
            return Ok(());
        }
        Err(self.report(caller, Fault::AbsentLane))
    }

    pub(super) fn location(&self, caller: Caller<'_>) -> &'static Location {
        self.core.launch.kernel.program.location(caller.site)
    }

    /// Runs `work` once for the group that makes the call, when all of it has come.
    #[inline]
    pub(super) fn together(
        &mut self,
        caller: Caller<'_>,
        scope: Scope,
        arguments: &impl Hash,
        work: impl FnOnce(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let work = |warp: &mut Self| {
            warp.observe_barrier(caller, scope)?;
            work(warp)?;
            warp.observe_barrier(caller, scope)
        };
        match scope {
            Scope::Thread => work(self),
            Scope::Warp => self.gather_warp(caller).and_then(|()| work(self)),
            Scope::Block => {
                let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(arguments);
                self.gather_block(caller, hash, work)
            }
        }
    }

    /// Waits for the whole block to make the same call. The last warp runs `finally`.
    #[inline]
    fn gather_block(
        &mut self,
        caller: Caller<'_>,
        arguments: u64,
        finally: impl FnOnce(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.gather_warp(caller)?;
        self.count_slow_steps(caller, 1)?;
        let Some(siblings) = self.siblings else { return finally(self) };
        self.clock(caller).map_or(Ok(()), Clock::sync)?;
        let own = Meeting { site: caller.site, arguments };
        match (siblings.meeting.get(), siblings.ended.get()) {
            (Some((first, _)), _) if first == own => {}
            (Some((first, thread)), _) => return Err(self.mismatch(caller, &first, thread)),
            (None, Some(ended)) => {
                return Err(self.never_reached(caller.location, caller.thread, ended));
            }
            (None, None) => siblings.meeting.set(Some((own, caller.thread))),
        }
        if !siblings.is_last() {
            return siblings
                .wait(self.task)
                .map_err(|Stop| self.abandon(caller, "for the rest of the block", Awaited::Other));
        }
        finally(self)?;
        siblings.release(self.task);
        Ok(())
    }

    #[inline]
    pub(super) fn count_slow_steps(&mut self, caller: Caller<'_>, count: u32) -> Result<(), Stop> {
        self.slow_steps += u64::from(count);
        if self.slow_steps > self.threads.slow_step_limit {
            return Err(self.report(caller, Fault::SlowStepLimit));
        }
        Ok(())
    }
}

impl Device for Warp<'_> {
    #[cold]
    fn fault(&mut self, caller: Caller<'_>, fault: Fault<'_>) -> Stop {
        self.report(caller, fault)
    }

    fn synchronize(&mut self, caller: Caller<'_>, op: SyncOp) -> Result<(), Stop> {
        let world = |op| Collective { team: Team::WORLD, op, data: None };
        match op {
            SyncOp::Threads => {
                self.gather_block(caller, 0, |warp| warp.observe_barrier(caller, Scope::Block))
            }
            // The lanes of a warp advance together.
            SyncOp::Warp => self.observe_barrier(caller, Scope::Warp),
            // Landing is more than the fences promise, and the simplest way to keep their order.
            SyncOp::ThreadFence | SyncOp::Fence | SyncOp::Quiet => {
                self.core.land(self.task)?;
                fence(Ordering::SeqCst);
                match self.clock(caller) {
                    Some(clock) if op == SyncOp::ThreadFence => clock.release()?,
                    Some(clock) => clock.quiet(Label::Operation(Opcode::Sync(op)))?,
                    None => {}
                }
                self.check(caller, |checker, actor| {
                    checker.fence(actor, op);
                    Ok(())
                })
            }
            SyncOp::BarrierAll => self.join_team(caller, Scope::Thread, world(TeamOp::Barrier), 0),
            SyncOp::SyncAll => self.join_team(caller, Scope::Thread, world(TeamOp::Sync), 0),
            SyncOp::BlockBarrierAll => {
                self.join_team(caller, Scope::Block, world(TeamOp::Barrier), 0)
            }
            SyncOp::BlockSyncAll => self.join_team(caller, Scope::Block, world(TeamOp::Sync), 0),
        }
    }

    fn transfer(&mut self, caller: Caller<'_>, call: &TransferCall<'_>) -> Result<bool, Stop> {
        self.copy(caller, call)
    }

    fn remote_element(
        &mut self,
        caller: Caller<'_>,
        call: &ElementCall<'_>,
    ) -> Result<ElementReply, Stop> {
        self.touch_element(caller, call)
    }

    fn observe(&mut self, caller: Caller<'_>, access: &Observation) -> Result<u32, Stop> {
        match self.clock(caller) {
            Some(clock) => self.time_access(clock, caller, access),
            None => self.observe_access(caller, access),
        }
    }

    fn use_unwritten(&mut self, caller: Caller<'_>) -> Result<(), Stop> {
        let Some(checker) = &self.machine().checker else {
            return Err(self.refuse_skipped(caller));
        };
        checker.lock().use_unwritten(self.actor(caller));
        Ok(())
    }

    fn spend(&mut self, instructions: u64) {
        self.machine()
            .clock(self.task, Site::Kernel(&self.function().location))
            .inspect(|clock| clock.spend(instructions));
    }

    fn approach(&mut self, caller: Caller<'_>, writes: bool, is_global: bool) -> Result<(), Stop> {
        let Some(clock) = self.clock(caller) else { return Ok(()) };
        if writes {
            clock.release()?;
        }
        if is_global {
            clock.stall_on_memory();
        }
        clock.sync()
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
        if let Intrinsic::Team(op, scope) = call.intrinsic {
            let (collective, destination) = intrinsic::team_call(self, caller, call, words, op)?;
            return self.join_team(caller, scope, collective, destination);
        }
        intrinsic::execute(self, caller, call, words)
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
        self.observe_call(caller, function)?;
        block::run(self.task, self.core, function, &block)?;
        self.observe_barrier(caller, Scope::Block)?;
        match self.clock(caller) {
            // The next function may be given the same part of UB.
            Some(clock) if self.core.has_sent_from_ub.take() => {
                clock.land(Label::Text("the call's end"))
            }
            _ => self.core.release_ub(self.task),
        }
    }

    fn tick(&mut self, caller: Caller<'_>, polls: bool) -> Result<(), Stop> {
        if let Some(clock) = self.clock(caller) {
            // Each poll is a change of task here.
            self.count_slow_steps(caller, if polls { POLLS_PER_TICK } else { 0 })?;
            return clock.sync();
        }
        // The first may come after one iteration, and would then rule out many schedules.
        if !std::mem::replace(&mut self.has_ticked, true) {
            return Ok(());
        }
        if polls { self.core.stall(self.task) } else { self.core.land(self.task) }?;
        self.task.share(polls)
    }

    fn idle(
        &mut self,
        caller: Caller<'_>,
        again: bool,
        polled: Option<(usize, Scalar)>,
    ) -> Result<(), Stop> {
        let polled = polled.or(self.polled.take());
        let outcome = match self.clock(caller) {
            Some(clock) => clock.idle(again),
            None => self.core.stall(self.task).and_then(|()| self.task.idle(again)),
        };
        outcome.map_err(|Stop| match polled {
            Some((address, element)) => self.abandon_word(caller, address, element, None),
            None => self.abandon(
                caller,
                "in this loop, for a write that no task will make",
                Awaited::Other,
            ),
        })
    }
}
