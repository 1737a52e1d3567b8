//! A PE and its streams.

use std::marker::PhantomData;
use std::panic::Location as Caller;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pto_codegen::Stop;
use pto_ir::lang::scalar::Element;
use pto_ir::lang::{Collective, Gm, Sym};
use pto_ir::{Diagnostic, Location};

use super::collective::{Grant, Request};
use super::{CallSite, DeviceBuffer};
use crate::device::{Machine, StreamState, Wait};
use crate::memory::Owner;
use crate::scheduler::Task;
use crate::{Error, Result};

/// One processing element: a card, as its host program sees it.
pub struct Pe<'w> {
    pub(super) default_stream: Stream<'w>,
}

/// A queue of launches. They run in order, and alongside those of other streams.
#[derive(Clone)]
pub struct Stream<'w> {
    pub(super) host: Host<'w>,
    pub(super) state: Arc<StreamState>,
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
    pub(super) task: Task<'w>,
    pub(super) pe: u32,
}

impl<'w> Host<'w> {
    fn new_stream(self) -> Stream<'w> {
        Stream { host: self, state: self.machine.new_stream(self.pe) }
    }

    /// Fails once the world is stopping.
    pub(super) fn check(self) -> Result<()> {
        self.machine.scheduler.check().map_err(|Stop| self.machine.stop_error())
    }

    /// The world stopped while the host waited `how`.
    pub(super) fn abandon(self, site: CallSite, how: impl FnOnce() -> String) -> Error {
        self.machine.abandon(|| Wait {
            pe: self.pe,
            thread: None,
            location: Location::of_host(site),
            how: how(),
            note: None,
        });
        self.machine.stop_error()
    }

    fn drain(self, stream: &StreamState, site: CallSite) -> Result<()> {
        self.check()?;
        let how = || format!("for `{}` to end", stream.running().unwrap_or_default());
        stream.drain(self.task).map_err(|Stop| self.abandon(site, how))
    }
}

pub(super) fn located(error: Diagnostic, site: CallSite) -> Error {
    error.at(&Location::of_host(site), "").into()
}

impl<'w> Pe<'w> {
    pub(crate) fn new(machine: &'w Arc<Machine>, task: Task<'w>, pe: u32) -> Self {
        Self { default_stream: Host { machine, task, pe }.new_stream() }
    }

    fn host(&self) -> Host<'w> {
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

    /// The chip that is simulated.
    pub fn target(&self) -> crate::Target {
        self.host().machine.settings.target
    }

    /// A private buffer of `len` elements, whose values are unspecified.
    #[track_caller]
    pub fn alloc<T: Element>(&self, len: usize) -> Result<DeviceBuffer<'w, Gm<T>>> {
        self.alloc_zeroed(len)
    }

    /// A private buffer of `len` zeros.
    #[track_caller]
    pub fn alloc_zeroed<T: Element>(&self, len: usize) -> Result<DeviceBuffer<'w, Gm<T>>> {
        let (host, site) = (self.host(), Caller::caller());
        host.check()?;
        let allocation =
            host.machine.memory.allocate(Owner::Pe(host.pe), len as u128 * size_of::<T>() as u128);
        Ok(DeviceBuffer::new(
            self.default_stream.clone(),
            allocation.map_err(|error| located(error, site))?,
            len,
        ))
    }

    /// A symmetric buffer of `len` elements, whose values are unspecified.
    ///
    /// Every PE must make the same call. It waits for their hosts, but for no kernel.
    #[track_caller]
    pub fn symmetric<T: Element>(&self, len: usize) -> Result<DeviceBuffer<'w, Sym<T>>> {
        self.symmetric_zeroed(len)
    }

    /// [`symmetric`](Self::symmetric), with every PE's copy zeroed before any PE returns.
    #[track_caller]
    pub fn symmetric_zeroed<T: Element>(&self, len: usize) -> Result<DeviceBuffer<'w, Sym<T>>> {
        let request = Request::Allocate { element: T::SCALAR, len };
        let Grant::Memory(allocation) = self.host().meet(request, Caller::caller())? else {
            unreachable!("it was asked for")
        };
        Ok(DeviceBuffer::new(self.default_stream.clone(), allocation, len))
    }

    /// Registers a collective with the CCU of an Ascend 950, and starts it. Kernels take the handle
    /// as a `Ccu`, and tell it of each tile through `group.via(ccu)`.
    ///
    /// Every PE must make the same call. It waits for their hosts, but for no kernel.
    #[track_caller]
    pub fn ccu(&self, collective: Collective) -> Result<CcuHandle<'w>> {
        let Grant::Ccu(word) = self.host().meet(Request::Ccu(collective), Caller::caller())? else {
            unreachable!("it was asked for")
        };
        Ok(CcuHandle { word, world: PhantomData })
    }

    /// A new stream.
    pub fn stream(&self) -> Stream<'w> {
        self.host().new_stream()
    }

    /// Waits for this PE's launches, on all its streams.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        let (host, site) = (self.host(), Caller::caller());
        host.machine.streams(host.pe).iter().try_for_each(|stream| host.drain(stream, site))
    }

    /// Waits for the launches on the default stream, and then for every PE's host to call this.
    #[track_caller]
    pub fn barrier_all(&self) -> Result<()> {
        self.default_stream.synchronize()?;
        self.host().meet(Request::Barrier, Caller::caller())?;
        Ok(())
    }
}

impl Stream<'_> {
    /// Waits for the launches on this stream.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.host.drain(&self.state, Caller::caller())
    }

    /// Waits for the launches on this stream for about `timeout`. Says whether they have ended.
    #[track_caller]
    pub fn synchronize_for(&self, timeout: Duration) -> Result<bool> {
        let (start, site, mut again) = (Instant::now(), Caller::caller(), false);
        while !self.state.is_empty() {
            let how = || format!("for `{}` to end", self.state.running().unwrap_or_default());
            self.host
                .task
                .idle(std::mem::replace(&mut again, true))
                .map_err(|Stop| self.host.abandon(site, how))?;
            if start.elapsed() >= timeout {
                return Ok(self.state.is_empty());
            }
        }
        self.host.check().map(|()| true)
    }
}

impl std::fmt::Debug for Pe<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "PE {} of {}", self.id(), self.count())
    }
}

impl std::fmt::Debug for Stream<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a stream of PE {}", self.host.pe)
    }
}
