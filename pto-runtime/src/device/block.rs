//! A block: starts its warps, and is their barrier.

#![expect(unsafe_code, reason = "runs generated code")]

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use pto_codegen::{Cooperation, Invocation, Stop};

use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::FunctionId;

use super::core::Core;
use super::warp::Warp;
use crate::scheduler::{Task, TaskId};
use crate::site::Site;
use crate::timing::Clock;

/// Runs every thread of one block of `function`.
#[inline]
pub(super) fn run(
    task: Task<'_>,
    core: &Rc<Core>,
    function: FunctionId,
    block: &Invocation,
) -> Result<(), Stop> {
    let code = &core.launch.kernel.module.functions[function];
    let Some(clock) = clock(task, core, function).filter(|_| code.mode.is_simt()) else {
        return run_warps(task, core, function, block);
    };
    clock.set_simt(true);
    clock.sync()?;
    run_warps(task, core, function, block)?;
    clock.set_simt(false);
    Ok(())
}

#[inline]
fn clock<'a>(task: Task<'a>, core: &'a Core, function: FunctionId) -> Option<Clock<'a>> {
    core.launch
        .machine
        .clock(task, Site::Kernel(&core.launch.kernel.module.functions[function].location))
}

#[inline]
fn run_warps(
    task: Task<'_>,
    core: &Rc<Core>,
    function: FunctionId,
    block: &Invocation,
) -> Result<(), Stop> {
    if core.launch.kernel.program.cooperation(function) == Cooperation::None
        || block.end_thread <= WARP_SIZE
    {
        return run_threads(task, core, None, function, block);
    }
    let warps = block.end_thread.div_ceil(WARP_SIZE);
    let siblings = Rc::new(Warps::new(warps));
    let (leader, started) = (task.id(), Cell::new(0));
    let warp = |index: u32| {
        let first_thread = index * WARP_SIZE;
        Invocation {
            first_thread,
            end_thread: block.end_thread.min(first_thread + WARP_SIZE),
            ..*block
        }
    };
    let outcome = (1..warps).try_for_each(|index| {
        let (core, siblings, threads) = (core.clone(), siblings.clone(), warp(index));
        task.start_local(core.launch.stack_bytes(), move |task| {
            clock(task, &core, function).inspect(|clock| clock.follow(leader));
            // A fault has stopped the world, and the leader will see that.
            let _ = run_threads(task, &core, Some(&siblings), function, &threads);
            siblings.followers_ended.set(siblings.followers_ended.get() + 1);
            if siblings.followers_ended.get() + 1 == siblings.count
                || core.launch.machine.scheduler.check().is_err()
            {
                task.wake_local([leader]);
            }
        })?;
        started.set(started.get() + 1);
        Ok(())
    });
    let outcome =
        outcome.and_then(|()| run_threads(task, core, Some(&siblings), function, &warp(0)));
    // The others point into this task's memory for their arguments.
    task.join(|| siblings.followers_ended.get() == started.get());
    outcome.and(core.launch.machine.scheduler.check())
}

#[inline]
fn run_threads(
    task: Task<'_>,
    core: &Rc<Core>,
    siblings: Option<&Warps>,
    function: FunctionId,
    threads: &Invocation,
) -> Result<(), Stop> {
    core.launch.machine.scheduler.check()?;
    let mut warp = Warp::new(task, core, siblings, function, threads);
    // SAFETY: the kernel was compiled for this launch's variant. rustc and the verifier matched the
    // arguments to its parameters, and the launch and the core keep their memory until it ends.
    let returns = unsafe { core.launch.kernel.program.run(function, threads, &mut warp) }?;
    if returns != 0 {
        warp.note_returns(returns);
    }
    clock(task, core, function).map_or(Ok(()), Clock::sync)?;
    warp.end()
}

/// What the warps of a block must agree on at a barrier.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Meeting {
    pub(super) site: u32,
    /// A hash of them.
    pub(super) arguments: u64,
}

/// The warps of a block, each a task on the same worker.
pub(super) struct Warps {
    count: u32,
    waiting: RefCell<Vec<TaskId>>,
    /// The open barrier, and the first thread of the warp that reached it first.
    pub(super) meeting: Cell<Option<(Meeting, u32)>>,
    /// The first thread of some warp that has ended.
    pub(super) ended: Cell<Option<u32>>,
    openings: Cell<u32>,
    followers_ended: Cell<u32>,
}

impl Warps {
    fn new(warps: u32) -> Self {
        let waiting = RefCell::new(Vec::with_capacity(warps as usize));
        Self {
            count: warps,
            waiting,
            meeting: Cell::new(None),
            ended: Cell::new(None),
            openings: Cell::new(0),
            followers_ended: Cell::new(0),
        }
    }

    /// Whether every other warp is waiting.
    #[inline]
    pub(super) fn is_last(&self) -> bool {
        self.waiting.borrow().len() as u32 + 1 == self.count
    }

    #[inline]
    pub(super) fn wait(&self, task: Task<'_>) -> Result<(), Stop> {
        self.waiting.borrow_mut().push(task.id());
        let opening = self.openings.get();
        task.block_until(|| self.openings.get() != opening)
    }

    #[inline]
    pub(super) fn release(&self, task: Task<'_>) {
        self.meeting.set(None);
        self.openings.set(self.openings.get().wrapping_add(1));
        task.wake_local(self.waiting.borrow_mut().drain(..));
    }
}
