//! Runs one block: starts its warps, and serves the calls of their generated code.

#![expect(unsafe_code, reason = "runs generated code")]

use std::rc::Rc;

use pto_codegen::{
    Caller, Cooperation, Device, ElementCall, ElementReply, Fault, IntrinsicCall, Invocation,
    Observation, Program, Repetition, ScalarWork, Stop, TraceEvent, TransferCall, Verdict,
};
use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{FunctionId, OutputStream, Scope, Shown, SyncOp, TeamOp, Type};
use pto_ir::lang::Team;
use pto_ir::{Code, Diagnostic};

use super::core::Core;
use super::executor::{Executor, Milestone};
use super::launch::check_block;
use super::siblings::Siblings;
use super::team_call::TeamCall;
use super::warp::{Call, Warp};
use super::{decode, faults, group, repetition, team, trace};
use crate::scheduler::Task;

/// Tile instructions between two turns for other tasks.
const INSTRUCTIONS_PER_TURN: u64 = 64;

/// One block of a function, on a core.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub(super) core: &'a Rc<Core>,
    pub(super) executor: &'a Rc<dyn Executor>,
    pub(super) function: FunctionId,
}

impl Block<'_> {
    /// Runs the block with this linear index, between its two milestones.
    #[inline]
    pub(super) fn run_whole(
        self,
        task: Task<'_>,
        index: u32,
        all: &Invocation,
    ) -> Result<(), Stop> {
        let (core, executor) = (&**self.core, &**self.executor);
        executor.reach(task, core, Milestone::BlockStarts(index))?;
        self.run(task, all)?;
        decode::close_sessions(task, core, executor)?;
        core.rings.as_ref().inspect(|rings| rings.finish(core.position));
        executor.reach(task, core, Milestone::BlockEnds)
    }

    /// Runs every thread.
    #[inline]
    pub(super) fn run(self, task: Task<'_>, all: &Invocation) -> Result<(), Stop> {
        let Self { core, executor, function } = self;
        let program: &Program = &core.launch.kernel.program;
        // A seed can interleave only tasks, so then even warps that never wait need one each.
        let is_interleaved = || program.shows_order(function) && task.is_order_random();
        if all.end_thread <= WARP_SIZE
            || (program.cooperation(function) == Cooperation::None && !is_interleaved())
        {
            return self.run_threads(task, None, all);
        }
        let siblings = Rc::new(Siblings::new(all.end_thread.div_ceil(WARP_SIZE)));
        let (leader, mut started) = (task.id(), 0);
        let warp = |index: u32| Invocation {
            first_thread: index * WARP_SIZE,
            end_thread: all.end_thread.min((index + 1) * WARP_SIZE),
            ..*all
        };
        let outcome = (1..siblings.count).try_for_each(|index| {
            let (core, executor, siblings, threads) =
                (core.clone(), executor.clone(), siblings.clone(), warp(index));
            let follow = move |task: Task<'_>| {
                let block = Block { core: &core, executor: &executor, function };
                let start = Milestone::WarpStarts { function: core.function(function), leader };
                let outcome = executor
                    .reach(task, &core, start)
                    .and_then(|()| block.run_threads(task, Some(&siblings), &threads));
                siblings.followers_ended.update(|ended| ended + 1);
                // A fault has stopped the world, and the leader will see that.
                let is_stopping = outcome.and(core.machine.scheduler.ensure_running()).is_err();
                if siblings.followers_ended.get() + 1 == siblings.count || is_stopping {
                    task.wake_local([leader]);
                }
            };
            task.start_local(self.core.launch.stack_bytes(), follow).map(|()| started += 1)
        });
        // This task has been running, so its warp would come first under every seed.
        let outcome = outcome
            .and_then(|()| if task.is_order_random() { task.start_afresh() } else { Ok(()) })
            .and_then(|()| self.run_threads(task, Some(&siblings), &warp(0)));
        // The others point into this task's memory for their arguments.
        task.join(|| siblings.followers_ended.get() == started);
        outcome.and(core.machine.scheduler.ensure_running())
    }

    #[inline(always)]
    fn run_threads(
        self,
        task: Task<'_>,
        siblings: Option<&Siblings>,
        threads: &Invocation,
    ) -> Result<(), Stop> {
        let (core, function) = (&**self.core, self.core.function(self.function));
        core.machine.scheduler.ensure_running()?;
        let (slow_steps, has_ticked, polled, trace, trace_delay) = Default::default();
        let warp = &Warp {
            task,
            core,
            function,
            threads,
            siblings,
            slow_steps,
            has_ticked,
            polled,
            trace,
            trace_delay,
        };
        let (program, mut server) = (&core.launch.kernel.program, Server { warp, block: self });
        // SAFETY: the kernel was compiled for this launch's variant, and its arguments were matched
        // to its parameters. The launch and the core keep their memory until it ends.
        let returns = unsafe { program.run(self.function, threads, &mut server) }?;
        for n in (0..u64::BITS - returns.leading_zeros()).filter(|n| returns >> n & 1 == 1) {
            core.trail.note_return(&program.returns(self.function)[n as usize], &function.name);
        }
        self.executor.reach(task, core, Milestone::WarpEnds(function))?;
        let Some(siblings) = siblings else { return Ok(()) };
        // The threads have returned, so a barrier that is open will stay so.
        siblings.ended.set(Some(threads.first_thread));
        let Some((barrier, thread)) = siblings.open.get() else { return Ok(()) };
        let location = program.location(barrier.site);
        Err(faults::never_reached(warp, location, thread, threads.first_thread))
    }
}

/// The device, as one warp's generated code sees it.
struct Server<'a> {
    warp: &'a Warp<'a>,
    block: Block<'a>,
}

impl<'a> Server<'a> {
    #[inline]
    fn serve<'c>(&self, caller: Caller<'c>) -> (Call<'c>, &'a dyn Executor)
    where
        'a: 'c,
    {
        (Call { warp: self.warp, caller }, &**self.block.executor)
    }
}

impl Device for Server<'_> {
    #[cold]
    fn fault(&mut self, caller: Caller<'_>, fault: Fault<'_>) -> Stop {
        faults::report(self.serve(caller).0, fault)
    }

    fn synchronize(&mut self, caller: Caller<'_>, op: SyncOp) -> Result<(), Stop> {
        let (call, executor) = self.serve(caller);
        let barrier = |scope| {
            executor.barrier(call, scope);
            Ok(())
        };
        let world =
            |op, scope| team::join(call, executor, scope, TeamCall::plain(Team::WORLD, op), None);
        match op {
            SyncOp::Threads => group::gather_block(call, executor, 0, || barrier(Scope::Block)),
            // The lanes of a warp advance together.
            SyncOp::Warp => barrier(Scope::Warp),
            SyncOp::BlockFence | SyncOp::ThreadFence | SyncOp::Fence | SyncOp::Quiet => {
                executor.fence(call, op)
            }
            SyncOp::Cores | SyncOp::MixedCores => {
                group::gather_cores(call, executor, op == SyncOp::MixedCores)
            }
            SyncOp::BarrierAll => world(TeamOp::Barrier, Scope::Thread),
            SyncOp::SyncAll => world(TeamOp::Sync, Scope::Thread),
            SyncOp::BlockBarrierAll => world(TeamOp::Barrier, Scope::Block),
            SyncOp::BlockSyncAll => world(TeamOp::Sync, Scope::Block),
        }
    }

    fn transfer(&mut self, caller: Caller<'_>, operands: &TransferCall<'_>) -> Result<bool, Stop> {
        let (call, executor) = self.serve(caller);
        decode::transfer(call, executor, operands)
    }

    fn remote_element(
        &mut self,
        caller: Caller<'_>,
        operands: &ElementCall<'_>,
    ) -> Result<ElementReply, Stop> {
        let (call, executor) = self.serve(caller);
        decode::element(call, executor, operands)
    }

    fn observe(&mut self, caller: Caller<'_>, access: &Observation) -> Result<u32, Stop> {
        self.block.executor.observe(self.serve(caller).0, access)
    }

    fn use_unwritten(&mut self, caller: Caller<'_>) -> Result<(), Stop> {
        self.block.executor.use_marked(self.serve(caller).0)
    }

    fn guess(&mut self, caller: Caller<'_>, margin: ScalarWork) {
        self.block.executor.guess(self.serve(caller).0, margin);
    }

    fn spend(&mut self, instructions: u64) {
        self.block.executor.spend(self.warp, instructions);
    }

    fn approach(&mut self, caller: Caller<'_>, writes: bool, is_global: bool) -> Result<(), Stop> {
        self.block.executor.approach(self.serve(caller).0, writes, is_global)
    }

    fn intrinsic(
        &mut self,
        caller: Caller<'_>,
        what: &IntrinsicCall,
        words: &mut [u64],
    ) -> Result<(), Stop> {
        let (call, executor) = self.serve(caller);
        if what.writes && !call.function.mode.is_simt() {
            call.count_slow_steps(1)?;
            if call.slow_steps.get().is_multiple_of(INSTRUCTIONS_PER_TURN) {
                call.task.yield_after_work()?;
            }
        }
        decode::intrinsic(call, executor, what, words)
    }

    fn contents(&mut self, caller: Caller<'_>, ty: Type, words: &[u64]) -> Result<Shown, Stop> {
        let (call, executor) = self.serve(caller);
        decode::contents(call, executor, ty, words)
    }

    fn print(&mut self, stream: OutputStream, text: &str) -> Result<(), Stop> {
        let machine = &self.block.core.machine;
        machine.log.trial.iter().for_each(|trial| trial.note_message(machine.settings.seed, text));
        if machine.settings.is_rerun {
            return Ok(());
        }
        // The macros, unlike `io::stdout()`, let the test harness capture the text. They can only
        // panic if it cannot be written.
        let printed = std::panic::catch_unwind(|| match stream {
            OutputStream::Stdout => print!("{text}"),
            OutputStream::Stderr => eprint!("{text}"),
        });
        let error = || Diagnostic::new(Code::Io, format!("a kernel cannot write to {stream}"));
        printed.map_err(|_| self.warp.task.fail(error()))
    }

    fn call(
        &mut self,
        caller: Caller<'_>,
        id: FunctionId,
        threads: [u32; 3],
        arguments: &[u64],
    ) -> Result<(), Stop> {
        let ((call, executor), function) = (self.serve(caller), self.warp.core.function(id));
        check_block(function, threads.map(i128::from))
            .map_err(|error| call.fail(error, "called here"))?;
        let (end_thread, arguments) = (threads.iter().product(), arguments.as_ptr());
        let mut all = Invocation { end_thread, arguments, ..*call.threads };
        all.geometry.threads = threads;
        executor.barrier(call, Scope::Block);
        executor.reach(call.task, call.core, Milestone::CallStarts(function))?;
        Block { function: id, ..self.block }.run(call.task, &all)?;
        executor.barrier(call, Scope::Block);
        executor.reach(call.task, call.core, Milestone::CallEnds(function, call.site()))
    }

    fn tick(&mut self, caller: Caller<'_>, polls: bool) -> Result<(), Stop> {
        let kernel = self.warp.core.launch.kernel;
        (!polls).then(|| kernel.tiers.note_tick(&kernel.program));
        self.block.executor.tick(self.serve(caller).0, polls)
    }

    fn repeat(&mut self, caller: Caller<'_>, repetition: Repetition) -> Result<Verdict, Stop> {
        let (call, executor) = self.serve(caller);
        repetition::judge(call, executor, repetition)
    }

    fn trace(&mut self, caller: Caller<'_>, event: TraceEvent) {
        trace::hear(self.serve(caller).0, event);
    }
}
