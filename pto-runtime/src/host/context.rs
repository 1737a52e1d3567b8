//! The task of one PE's host program.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use pto_codegen::Stop;
use pto_ir::{Diagnostic, Location};

use super::polling::{self, Polls};
use crate::device::{Awaited, Blocked, Dispatcher, Executor, Machine};
use crate::error::{Error, Result};
use crate::export::HostRecord;
use crate::memory::{Backing, Lease, Owner, Shape};
use crate::scheduler::Task;
use crate::site::CallSite;

#[derive(Clone, Copy)]
pub(crate) struct Host<'w> {
    pub(crate) machine: &'w Arc<Machine>,
    pub(crate) executor: &'w dyn Executor,
    pub(crate) task: Task<'w>,
    pub(crate) pe: u32,
    /// How long it has polled since its last launch, while no task could go on.
    pub(crate) futile_time: &'w Cell<Duration>,
    pub(crate) polls: &'w Polls,
}

impl<'w> Host<'w> {
    pub(super) fn dispatcher(self) -> Dispatcher<'w> {
        Dispatcher { machine: self.machine, executor: self.executor, task: self.task }
    }

    /// Tells the export of a step, if the run is exported.
    pub(super) fn record(self, step: impl FnOnce(&mut HostRecord)) {
        self.machine.recorder.as_ref().inspect(|recorder| step(&mut recorder.host(self.pe)));
    }

    /// Turns a stop into the error that every host call returns from then on.
    pub(super) fn or_error<T>(self, outcome: Result<T, Stop>) -> Result<T> {
        outcome.map_err(|Stop| self.machine.stop_error())
    }

    /// Fails once the world is stopping.
    pub(super) fn ensure_running(self) -> Result<()> {
        self.or_error(self.machine.scheduler.ensure_running())
    }

    /// Waits if only launches stand in the way, as long as they may yet end.
    pub(super) fn allocate(self, owner: Owner, shape: Shape, site: CallSite) -> Result<Arc<Lease>> {
        polling::note_action(self);
        let Machine { heap, trails, .. } = &**self.machine;
        let must_wait = || heap.will_have_room(owner, shape);
        if must_wait() {
            self.or_error(self.task.idle_for(Duration::MAX, || !must_wait()))?;
        }
        let lease =
            Lease::new(heap, owner, shape, Backing::map).map_err(|error| located(error, site))?;
        let bytes = lease.0.mapping.host_bytes();
        trails.forget(bytes.clone());
        self.executor.allocated(bytes, shape.is_zeroed, heap.take_freed());
        Ok(lease)
    }

    /// The world stopped while the host waited `how`.
    pub(super) fn abandon(
        self,
        site: CallSite,
        awaited: Awaited,
        how: impl FnOnce() -> String,
    ) -> Error {
        self.machine.abandon(|| Blocked::new(self.pe, Location::of_host(site), how(), awaited));
        self.machine.stop_error()
    }
}

pub(super) fn located(error: Diagnostic, site: CallSite) -> Error {
    error.at(&Location::of_host(site), "").into()
}
