//! A PE, as its host program sees it.

use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::Location as Caller;
use std::sync::Arc;

use pto_codegen::Stop;
use pto_ir::lang::scalar::Element;
use pto_ir::lang::{Collective, Gm, Sym, Team};
use pto_ir::{Diagnostic, Location};

use super::collective::{Collectives, Grant, Request};
use super::{DeviceBuffer, Stream};
use crate::check::{Checker, Finding};
use crate::device::{Awaited, Machine, Wait};
use crate::memory::{Lease, Owner, Shape};
use crate::scheduler::Task;
use crate::site::{CallSite, Site};
use crate::timing::Clock;
use crate::{Error, Result};

/// One processing element: a card, as its host program sees it.
pub struct Pe<'w> {
    pub(super) default_stream: Stream<'w>,
    /// Where the last query of the device stood, its answer, and how often in a row that was given.
    pub(super) last_query: Cell<Option<((CallSite, u64), u64)>>,
}

/// A collective that is registered with the CCU. Pass it to a kernel as `&handle`.
#[derive(Debug)]
pub struct CcuHandle<'w> {
    pub(super) word: u64,
    world: PhantomData<&'w Pe<'w>>,
}

/// The task of one PE's host program.
#[derive(Clone, Copy)]
pub(super) struct Host<'w> {
    pub(super) machine: &'w Arc<Machine>,
    pub(super) collectives: &'w Collectives,
    pub(super) task: Task<'w>,
    pub(super) pe: u32,
}

impl<'w> Host<'w> {
    fn new_stream(self) -> Stream<'w> {
        Stream { host: self, state: self.machine.new_stream(self.pe) }
    }

    /// Waits if only launches stand in the way, as long as they may yet end.
    pub(super) fn allocate(self, owner: Owner, shape: Shape, site: CallSite) -> Result<Arc<Lease>> {
        let memory = &self.machine.memory;
        self.task
            .hope_for(|| !memory.will_have_room(owner, shape))
            .map_err(|Stop| self.machine.stop_error())?;
        let lease = memory.allocate(owner, shape).map_err(|error| located(error, site))?;
        self.machine.forget(lease.0.host_bytes());
        self.tell(|checker| {
            checker.allocate(lease.0.host_bytes(), shape.is_zeroed);
            Ok(())
        })?;
        Ok(lease)
    }

    /// In time mode, lets the call take its time.
    pub(super) fn time(
        self,
        site: CallSite,
        spend: impl FnOnce(Clock<'_>) -> Result<(), Stop>,
    ) -> Result<()> {
        self.machine
            .clock(self.task, Site::Host(site))
            .map_or(Ok(()), spend)
            .map_err(|Stop| self.machine.stop_error())
    }

    /// [`Machine::check`], for a host call.
    pub(super) fn tell<T: Default>(
        self,
        news: impl FnOnce(&mut Checker) -> Finding<T>,
    ) -> Result<T> {
        self.machine.check(news).map_err(|Stop| self.machine.stop_error())
    }

    /// Fails once the world is stopping.
    pub(super) fn check(self) -> Result<()> {
        self.machine.scheduler.check().map_err(|Stop| self.machine.stop_error())
    }

    /// The world stopped while the host waited `how`.
    pub(super) fn abandon(
        self,
        site: CallSite,
        awaited: Awaited,
        how: impl FnOnce() -> String,
    ) -> Error {
        self.machine.abandon(|| Wait {
            pe: self.pe,
            thread: None,
            location: Location::of_host(site),
            how: how(),
            note: None,
            awaited,
        });
        self.machine.stop_error()
    }
}

pub(crate) fn located(error: Diagnostic, site: CallSite) -> Error {
    error.at(&Location::of_host(site), "").into()
}

impl<'w> Pe<'w> {
    pub(crate) fn new(
        machine: &'w Arc<Machine>,
        collectives: &'w Collectives,
        task: Task<'w>,
        pe: u32,
    ) -> Self {
        Self {
            default_stream: Host { machine, collectives, task, pe }.new_stream(),
            last_query: Cell::new(None),
        }
    }

    pub(super) fn host(&self) -> Host<'w> {
        self.default_stream.host
    }

    /// This PE's rank, from 0.
    pub fn id(&self) -> u32 {
        self.host().pe
    }

    /// The number of PEs.
    pub fn count(&self) -> u32 {
        self.host().machine.settings.pes
    }

    /// What the world is to find out.
    pub fn mode(&self) -> crate::Mode {
        self.host().machine.settings.mode
    }

    /// Whether results are computed. They are not in a world with [`no_data`](crate::World::no_data).
    pub fn has_data(&self) -> bool {
        !self.host().machine.settings.skips_data
    }

    /// The chip that is simulated.
    pub fn target(&self) -> crate::Target {
        self.host().machine.settings.target
    }

    /// A private buffer of `len` elements, whose values are unspecified.
    #[track_caller]
    pub fn alloc<T: Element>(&self, len: usize) -> Result<DeviceBuffer<'w, Gm<T>>> {
        self.alloc_aligned(len, 1)
    }

    /// A private buffer of `len` zeros.
    #[track_caller]
    pub fn alloc_zeroed<T: Element>(&self, len: usize) -> Result<DeviceBuffer<'w, Gm<T>>> {
        self.private(Shape { is_zeroed: true, ..Shape::of::<T>(len) })
    }

    /// [`alloc`](Self::alloc), at an address that is a multiple of `alignment` bytes: a power of two.
    #[track_caller]
    pub fn alloc_aligned<T: Element>(
        &self,
        len: usize,
        alignment: u64,
    ) -> Result<DeviceBuffer<'w, Gm<T>>> {
        self.private(Shape { alignment, ..Shape::of::<T>(len) })
    }

    #[track_caller]
    fn private<T: Element>(&self, shape: Shape) -> Result<DeviceBuffer<'w, Gm<T>>> {
        let (host, site) = (self.host(), Caller::caller());
        host.check()?;

        Ok(DeviceBuffer::new(
            self.default_stream.clone(),
            host.allocate(Owner::Pe(host.pe), shape, site)?,
            shape.len,
        ))
    }

    /// A symmetric buffer of `len` elements, whose values are unspecified.
    ///
    /// Every PE must make the same call. It waits for their hosts, but for no kernel.
    #[track_caller]
    pub fn symmetric<T: Element>(&self, len: usize) -> Result<DeviceBuffer<'w, Sym<T>>> {
        self.symmetric_aligned(len, 1)
    }

    /// [`symmetric`](Self::symmetric), with every PE's copy zeroed before any PE returns.
    #[track_caller]
    pub fn symmetric_zeroed<T: Element>(&self, len: usize) -> Result<DeviceBuffer<'w, Sym<T>>> {
        self.shared(Shape { is_zeroed: true, ..Shape::of::<T>(len) })
    }

    /// [`symmetric`](Self::symmetric), at an address that is a multiple of `alignment` bytes.
    #[track_caller]
    pub fn symmetric_aligned<T: Element>(
        &self,
        len: usize,
        alignment: u64,
    ) -> Result<DeviceBuffer<'w, Sym<T>>> {
        self.shared(Shape { alignment, ..Shape::of::<T>(len) })
    }

    #[track_caller]
    fn shared<T: Element>(&self, shape: Shape) -> Result<DeviceBuffer<'w, Sym<T>>> {
        let Grant::Memory(allocation) =
            self.host().meet(Team::WORLD, Request::Allocate(shape), Caller::caller())?
        else {
            unreachable!("it was asked for")
        };
        Ok(DeviceBuffer::new(self.default_stream.clone(), allocation, shape.len))
    }

    /// Registers a collective with the CCU of an Ascend 950, and starts it. Kernels take the handle
    /// as a `Ccu`, and tell it of each tile through `group.via(ccu)`.
    ///
    /// Every PE must make the same call. It waits for their hosts, but for no kernel.
    #[track_caller]
    pub fn ccu(&self, collective: Collective) -> Result<CcuHandle<'w>> {
        let Grant::Ccu(word) =
            self.host().meet(Team::WORLD, Request::Ccu(collective), Caller::caller())?
        else {
            unreachable!("it was asked for")
        };
        Ok(CcuHandle { word, world: PhantomData })
    }

    /// The stream that launches on the PE itself go to.
    pub fn default_stream(&self) -> &Stream<'w> {
        &self.default_stream
    }

    /// A new stream.
    pub fn stream(&self) -> Stream<'w> {
        self.host().new_stream()
    }

    /// Waits for this PE's launches, on all its streams.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        let (host, site) = (self.host(), Caller::caller());
        host.machine
            .streams(host.pe)
            .iter()
            .try_for_each(|stream| host.wait_for(&stream.mark(), site))
    }

    /// Waits for the launches on the default stream, and then for every PE's host to call this.
    #[track_caller]
    pub fn barrier_all(&self) -> Result<()> {
        self.barrier(Team::WORLD)
    }
}

impl std::fmt::Debug for Pe<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "PE {} of {}", self.id(), self.count())
    }
}
