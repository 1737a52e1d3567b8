//! Runs a block of a mixed kernel: its cube side on the calling task, and each vector core on a task of its own.

use std::cell::Cell;
use std::rc::Rc;

use pto_codegen::{Invocation, Stop};

use super::block::Block;
use super::core::Core;
use super::executor::{Executor, Milestone};
use super::rings::Rings;
use crate::scheduler::Task;

/// A vector core beside a cube core.
pub(super) type Partner = (Rc<Core>, Rc<dyn Executor>);

pub(super) fn run(
    task: Task<'_>,
    cube: Block<'_>,
    partners: &[Partner],
    index: u32,
    invocation: &Invocation,
) -> Result<(), Stop> {
    let (rings, leader, running): (&Rings, _, Rc<Cell<usize>>) =
        (cube.core.rings.as_deref().expect("it is mixed"), task.id(), Rc::default());
    let start = |(core, executor): &Partner| {
        let own = Invocation { ub: core.memory.ub().start as *mut u8, ..*invocation };
        let (core, executor, count) = (core.clone(), executor.clone(), running.clone());
        let body = move |task: Task<'_>| {
            let block = Block { core: &core, executor: &executor, function: core.kernel_id() };
            let reach = |milestone: Milestone| executor.reach(task, &core, milestone);
            // A fault has stopped the world, and the cube core will see that.
            let _ = reach(Milestone::CoreStarts)
                .and_then(|()| block.run_whole(task, index, &own))
                .and_then(|()| reach(Milestone::CoreEnds));
            count.update(|count| count - 1);
            task.wake_local((count.get() == 0).then_some(leader));
        };
        task.start_local(cube.core.launch.stack_bytes(), body)
            .map(|()| running.update(|count| count + 1))
    };
    let outcome =
        partners.iter().try_for_each(start).and_then(|()| cube.run_whole(task, index, invocation));
    task.join(|| running.get() == 0);
    outcome.and(cube.core.machine.scheduler.ensure_running())?;
    let place = || {
        format!("in `{}` on PE {}, block {index}", cube.core.launch.name(), invocation.geometry.pe)
    };
    rings.drain().map_err(|error| task.fail(error.note(place())))
}
