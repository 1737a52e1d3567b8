//! Takes launches from their streams to the cores of their card, and runs their blocks there.

use std::rc::Rc;
use std::sync::Arc;

use pto_codegen::{Geometry, Invocation, Stop};

use super::block::Block;
use super::core::Core;
use super::executor::{Executor, Milestone};
use super::launch::Launch;
use super::machine::Machine;
use super::mixed::{self, Partner};
use super::rings::Rings;
use super::stream::{Mark, StreamState};
use crate::launch_info::{LaunchInfo, MIXED_CORES};
use crate::memory::Allocation;
use crate::scheduler::{Job, Task};

/// A barrier or a tile instruction takes as long as hundreds of iterations, so an endless loop of
/// them needs a lower limit to be reported soon: this share of the step limit, but at least this
/// many.
const STEPS_PER_SLOW_STEP: u64 = 100;
const MIN_SLOW_STEP_LIMIT: u64 = 10_000_000;

/// A task that may start launches: a host, or a core at the end of one.
#[derive(Clone, Copy)]
pub(crate) struct Dispatcher<'a> {
    pub(crate) machine: &'a Arc<Machine>,
    pub(crate) executor: &'a dyn Executor,
    pub(crate) task: Task<'a>,
}

impl Dispatcher<'_> {
    /// Queues a launch, which holds `buffers` until it ends. Returns the length of the queue.
    pub(crate) fn submit(
        self,
        stream: &Arc<StreamState>,
        info: LaunchInfo,
        buffers: Vec<Arc<Allocation>>,
    ) -> Result<usize, Stop> {
        let token = self.executor.submit(self.task, &info, stream.take_frontier())?;
        // Where the order of tasks matters, any block may come between two others.
        let workers = self.machine.scheduler.is_free().then_some(self.machine.settings.workers);
        let launch =
            Arc::new(Launch::new(info, buffers, stream.id, token, self.task.pace(), workers));
        Ok(stream.submit(self.task, launch, &|launch| self.start(launch)))
    }

    /// Holds back what is submitted to `stream` from now on, until `mark` is reached.
    pub(crate) fn hold_back(self, stream: &Arc<StreamState>, mark: Mark) {
        stream.wait_for(self.task, mark, &|launch| self.start(launch));
    }

    /// The launch has its turn on its stream, or may find a core that it lacked.
    ///
    /// Nothing orders it with the launches of other streams, and the first to start may take every
    /// core. So where the order of tasks is random, a task of its own starts it, sooner or later.
    fn start(self, launch: &Arc<Launch>) {
        if !self.task.is_order_random() {
            return self.take_cores(launch);
        }
        let (machine, executor, own) = (self.machine.clone(), self.executor.fork(), launch.clone());
        let body = move |task: Task<'_>| {
            let is_late = task.choose(2) == 0;
            if !is_late || task.give_way().is_ok() {
                Dispatcher { machine: &machine, executor: &*executor, task }.take_cores(&own);
            }
        };
        self.task.start_on(
            self.task.worker(),
            Job::new(launch.stack_bytes(), body).at_pace(launch.pace),
        );
    }

    fn take_cores(self, launch: &Arc<Launch>) {
        if launch.unclaimed() > 0 {
            let workers = self.machine.settings.workers;
            let cores = self.executor.start_launch(self.task, launch, workers);
            for offset in (0..cores.min(launch.unclaimed() as usize)).rev() {
                self.recruit(launch, (self.task.worker() + offset) % workers);
            }
        }
    }

    /// Puts one more core to work on the launch, if the card has one.
    fn recruit(self, launch: &Arc<Launch>, worker: usize) {
        if launch.unclaimed() == 0
            || !self.machine.cards[launch.geometry.pe as usize].take_core(launch)
        {
            return;
        }
        let (machine, executor, own) = (self.machine.clone(), self.executor.fork(), launch.clone());
        let body = move |task: Task<'_>| {
            let executor = Rc::from(executor);
            let this = Dispatcher { machine: &machine, executor: &*executor, task };
            // A stopping world has no use for the core.
            if this.run_core(&executor, &own).is_ok() {
                let starved = machine.cards[own.geometry.pe as usize].release_core(&own);
                starved.iter().for_each(|launch| this.start(launch));
            }
        };
        self.task.start_on(worker, Job::new(launch.stack_bytes(), body).at_pace(launch.pace));
    }

    fn run_core(self, executor: &Rc<dyn Executor>, launch: &Arc<Launch>) -> Result<(), Stop> {
        if launch.unclaimed() == 0 {
            return Ok(());
        }
        let module = &launch.kernel.module;
        let rings: Option<Rc<Rings>> = module.is_mixed.then(|| Rc::new(Rings::new(module.rings())));
        let new_core = |position: usize| {
            let (machine, own_executor, own) =
                (self.machine.clone(), executor.clone(), launch.clone());
            let recruit = move |task: Task<'_>| {
                Dispatcher { machine: &machine, executor: &*own_executor, task }
                    .recruit(&own, task.worker())
            };
            Rc::new(Core::new(
                self.machine.clone(),
                launch.clone(),
                rings.clone(),
                position,
                Box::new(recruit),
            ))
        };
        let partner = |position: usize| (new_core(position), Rc::from(executor.fork()));
        let (core, partners): (Rc<Core>, Vec<Partner>) =
            (new_core(0), (1..MIXED_CORES).filter(|_| module.is_mixed).map(partner).collect());
        let outcome =
            self.run_blocks(Block { core: &core, executor, function: core.kernel_id() }, &partners);
        for core in [&core].into_iter().chain(partners.iter().map(|(core, _)| core)) {
            self.machine.trails.merge(&core.trail, launch.geometry.pe);
        }
        outcome
    }

    fn run_blocks(self, block: Block<'_>, partners: &[Partner]) -> Result<(), Stop> {
        let (Self { machine, executor, task }, core) = (self, &**block.core);
        let (launch, step_limit) = (&core.launch, machine.settings.step_limit);
        let (grid, threads) =
            (launch.geometry.grid, launch.geometry.threads.iter().product::<u32>());
        let joined = (launch.kernel.program.joining().most_threads / threads).max(1);
        let mut invocation = Invocation {
            geometry: launch.geometry,
            first_thread: 0,
            end_thread: threads,
            step_limit,
            slow_step_limit: MIN_SLOW_STEP_LIMIT.max(step_limit / STEPS_PER_SLOW_STEP),
            arguments: launch.arguments.as_ptr(),
            ub: core.memory.ub().start as *mut u8,
        };
        executor.reach(task, core, Milestone::CoreStarts)?;
        while let Some(indices) = launch.claim() {
            let run = || {
                let mut index = indices.start as u32;
                while u64::from(index) < indices.end {
                    let position = Geometry::position(grid, index);
                    let claimed = (indices.end - u64::from(index)) as u32;
                    let count = joined.min(claimed).min(grid[0] - position[0]);
                    (invocation.geometry.block, invocation.end_thread) =
                        (position, count * threads);
                    match partners {
                        [] => block.run_whole(task, index, &invocation),
                        _ => mixed::run(task, block, partners, index, &invocation),
                    }?;
                    index += count;
                }
                Ok(())
            };
            launch.kernel.tiers.measure(&launch.kernel.program, run)?;
            if launch.end_blocks(indices.end - indices.start) {
                executor.end_launch(task, launch);
                let stream = machine.cards[launch.geometry.pe as usize].stream(launch.stream);
                stream.advance(task, &|next| self.start(next));
            }
            if launch.unclaimed() > 0 {
                task.yield_now()?;
            }
        }
        executor.reach(task, core, Milestone::CoreEnds)
    }
}
