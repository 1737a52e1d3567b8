//! A PE, as its host program sees it.

use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::Location as Caller;

use pto_export::run::Action;
use pto_ir::lang::Storable;
use pto_ir::lang::{Collective, Gm, Sym, Team};

use super::buffer::DeviceBuffer;
use super::collective::{Collectives, Grant, Request};
use super::context::Host;
use super::stream::{Stream, wait_for};
use crate::action::Actor;
use crate::error::Result;
use crate::memory::{Owner, Shape, WorldId};
use crate::site::CallSite;

/// One processing element: a card, as its host program sees it.
pub struct Pe<'w> {
    pub(super) default_stream: Stream<'w>,
    collectives: &'w Collectives,
    /// Where the last query of the device stood, its answer, and how often in a row that was given.
    pub(super) last_query: Cell<Option<((CallSite, u64), u64)>>,
}

/// A collective that is registered with the CCU. Pass it to a kernel as `&handle`.
#[derive(Debug)]
pub struct CcuHandle<'w> {
    pub(super) word: u64,
    pub(super) world: WorldId,
    lifetime: PhantomData<&'w Pe<'w>>,
}

impl<'w> Pe<'w> {
    pub(crate) fn new(host: Host<'w>, collectives: &'w Collectives) -> Self {
        Self { default_stream: Stream::new(host), collectives, last_query: Cell::new(None) }
    }

    /// Waits until the host of every member has made the same request.
    #[track_caller]
    pub(super) fn meet(&self, team: Team, request: Request) -> Result<Grant> {
        let site: CallSite = Caller::caller();
        if !matches!(request, Request::Allocate(_)) {
            let meeting =
                Action::Meet { team: team.word(), is_barrier: request == Request::Barrier };
            self.host().record(|record| record.note(meeting, site));
        }
        self.collectives.meet(self.host(), team, request, site)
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
    pub fn alloc<T: Storable>(&self, len: usize) -> Result<DeviceBuffer<'w, Gm<T>>> {
        self.alloc_aligned(len, 1)
    }

    /// A private buffer of `len` zeros.
    #[track_caller]
    pub fn alloc_zeroed<T: Storable>(&self, len: usize) -> Result<DeviceBuffer<'w, Gm<T>>> {
        self.private(Shape { is_zeroed: true, ..Shape::of::<T>(len) })
    }

    /// [`alloc`](Self::alloc), at an address that is a multiple of `alignment` bytes: a power of two.
    #[track_caller]
    pub fn alloc_aligned<T: Storable>(
        &self,
        len: usize,
        alignment: u64,
    ) -> Result<DeviceBuffer<'w, Gm<T>>> {
        self.private(Shape { alignment, ..Shape::of::<T>(len) })
    }

    #[track_caller]
    fn private<T: Storable>(&self, shape: Shape) -> Result<DeviceBuffer<'w, Gm<T>>> {
        let (host, site) = (self.host(), Caller::caller());
        host.ensure_running()?;
        let lease = host.allocate(Owner::Pe(host.pe), shape, site)?;
        if !host.polls.is_in_query() {
            host.record(|record| record.allocate(host.pe, &lease.0.mapping, shape, site));
        }
        Ok(DeviceBuffer::new(self.default_stream.clone(), lease, shape.len / T::__record().words()))
    }

    /// A symmetric buffer of `len` elements, whose values are unspecified.
    ///
    /// Every PE must make the same call. It waits for their hosts, but for no kernel.
    #[track_caller]
    pub fn symmetric<T: Storable>(&self, len: usize) -> Result<DeviceBuffer<'w, Sym<T>>> {
        self.symmetric_aligned(len, 1)
    }

    /// [`symmetric`](Self::symmetric), with every PE's copy zeroed before any PE returns.
    #[track_caller]
    pub fn symmetric_zeroed<T: Storable>(&self, len: usize) -> Result<DeviceBuffer<'w, Sym<T>>> {
        self.shared(Shape { is_zeroed: true, ..Shape::of::<T>(len) })
    }

    /// [`symmetric`](Self::symmetric), at an address that is a multiple of `alignment` bytes.
    #[track_caller]
    pub fn symmetric_aligned<T: Storable>(
        &self,
        len: usize,
        alignment: u64,
    ) -> Result<DeviceBuffer<'w, Sym<T>>> {
        self.shared(Shape { alignment, ..Shape::of::<T>(len) })
    }

    #[track_caller]
    fn shared<T: Storable>(&self, shape: Shape) -> Result<DeviceBuffer<'w, Sym<T>>> {
        let Grant::Memory(allocation) = self.meet(Team::WORLD, Request::Allocate(shape))? else {
            unreachable!("it was asked for")
        };
        let site: CallSite = Caller::caller();
        self.host().record(|record| record.allocate(self.id(), &allocation.0.mapping, shape, site));
        Ok(DeviceBuffer::new(
            self.default_stream.clone(),
            allocation,
            shape.len / T::__record().words(),
        ))
    }

    /// Registers a collective with the CCU of an Ascend 950, and starts it. Kernels take the handle
    /// as a `Ccu`, and tell it of each tile through `group.via(ccu)`.
    ///
    /// Every PE must make the same call. It waits for their hosts, but for no kernel.
    #[track_caller]
    pub fn ccu(&self, collective: Collective) -> Result<CcuHandle<'w>> {
        let Grant::Ccu(word) = self.meet(Team::WORLD, Request::Ccu(collective))? else {
            unreachable!("it was asked for")
        };
        Ok(CcuHandle { word, world: self.host().machine.heap.world, lifetime: PhantomData })
    }

    /// The stream that launches on the PE itself go to.
    pub fn default_stream(&self) -> &Stream<'w> {
        &self.default_stream
    }

    /// A new stream.
    pub fn stream(&self) -> Stream<'w> {
        Stream::new(self.host())
    }

    /// Waits for this PE's launches, on all its streams.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        let (host, site) = (self.host(), Caller::caller());
        let streams = host.machine.streams(host.pe);
        streams.iter().try_for_each(|stream| wait_for(host, &stream.mark(), site))
    }

    /// Waits for the launches on the default stream, completes their transfers, and then waits for every PE's host to call this.
    #[track_caller]
    pub fn barrier_all(&self) -> Result<()> {
        self.barrier(Team::WORLD)
    }

    /// Waits for the launches on the default stream, completes their transfers, and then waits for every member's host to call this.
    #[track_caller]
    pub fn barrier(&self, team: Team) -> Result<()> {
        self.default_stream.synchronize()?;
        self.host().executor.host_quiet(Actor::host(self.id(), Caller::caller()));
        self.meet(team, Request::Barrier)?;
        Ok(())
    }
}

impl std::fmt::Debug for Pe<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "PE {} of {}", self.id(), self.count())
    }
}
