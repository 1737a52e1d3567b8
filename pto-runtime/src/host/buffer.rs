//! The host's handle to device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::Location as Caller;
use std::sync::Arc;

use pto_ir::lang::Buffer;
use pto_ir::{Code, Diagnostic};

use super::Stream;
use super::pe::located;
use crate::Result;
use crate::check::{Actor, Checker, Finding};
use crate::memory::{Allocation, Lease};
use crate::site::Site;

/// A buffer on this PE's card. `B` is the type that kernels see: `Gm<T>` or `Sym<T>`.
///
/// Dropping it never waits. Its space is reused once no launch holds it and, if it is symmetric,
/// every PE has dropped it.
pub struct DeviceBuffer<'w, B> {
    default_stream: Stream<'w>,
    lease: Arc<Lease>,
    /// The bytes of the allocation before the first element.
    offset: usize,
    len: usize,
    kind: PhantomData<B>,
}

impl<'w, B: Buffer> DeviceBuffer<'w, B> {
    pub(super) fn new(default_stream: Stream<'w>, lease: Arc<Lease>, len: usize) -> Self {
        Self { default_stream, lease, offset: 0, len, kind: PhantomData }
    }

    pub(super) fn allocation(&self) -> &Arc<Allocation> {
        &self.lease.0
    }

    pub(super) fn host_address(&self) -> usize {
        self.allocation().host_address(self.pe()) + self.offset
    }

    fn pe(&self) -> u32 {
        self.default_stream.host.pe
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The simulated address. A symmetric buffer has the same on every PE.
    pub fn address(&self) -> u64 {
        self.allocation().address() + self.offset as u64
    }

    /// A handle to the elements from `start` on. It keeps the whole buffer alive.
    #[track_caller]
    pub fn at(&self, start: usize) -> Result<Self> {
        self.slice(start, self.len.saturating_sub(start))
    }

    /// A handle to `len` elements from `start` on. It keeps the whole buffer alive.
    #[track_caller]
    pub fn slice(&self, start: usize, len: usize) -> Result<Self> {
        let offset = self.offset_of(start, len)?;
        Ok(Self { offset, ..Self::new(self.default_stream.clone(), self.lease.clone(), len) })
    }

    /// Waits for the default stream, and then copies `data` to the first elements.
    #[track_caller]
    pub fn write(&self, data: &[B::Element]) -> Result<()> {
        self.write_at(0, data)
    }

    /// Waits for the default stream, and then copies `data` to the elements from `start` on.
    #[track_caller]
    pub fn write_at(&self, start: usize, data: &[B::Element]) -> Result<()> {
        let offset = self.prepare(start, data.len())?;
        let (host, bytes) = (
            self.default_stream.host,
            self.observe(offset, size_of_val(data), Checker::host_write)?,
        );
        host.machine.set_skipped(bytes.clone(), false);
        host.machine
            .clock(host.task, Site::Host(Caller::caller()))
            .inspect(|clock| clock.wrote(bytes));
        self.allocation().write(self.pe(), offset, bytemuck::cast_slice(data));
        Ok(())
    }

    /// Waits for the default stream, and then copies out every element.
    #[track_caller]
    pub fn read(&self) -> Result<Vec<B::Element>> {
        self.read_at(0, self.len)
    }

    /// Waits for the default stream, and then copies out `len` elements from `start` on.
    #[track_caller]
    pub fn read_at(&self, start: usize, len: usize) -> Result<Vec<B::Element>> {
        let (offset, site) = (self.prepare(start, len)?, Caller::caller());
        let (host, bytes) = (
            self.default_stream.host,
            self.observe(offset, len * size_of::<B::Element>(), Checker::host_read)?,
        );
        if host.machine.is_skipped(bytes) {
            host.machine.note_skipped_read(host.pe, site);
        }
        self.allocation().read(self.pe(), offset, len).ok_or_else(|| {
            let error = Diagnostic::new(
                Code::OutOfMemory,
                format!("the host has no room for {len} elements"),
            );
            located(error.help("read a part with `read_at`"), site)
        })
    }

    /// Returns the host's bytes.
    #[track_caller]
    fn observe(
        &self,
        offset: usize,
        bytes: usize,
        access: fn(&mut Checker, Actor, Range<usize>) -> Finding,
    ) -> Result<Range<usize>> {
        let (actor, start) = (
            Actor::host(self.pe(), Caller::caller()),
            self.allocation().host_address(self.pe()) + offset,
        );
        self.default_stream.host.tell(|checker| access(checker, actor, start..start + bytes))?;
        Ok(start..start + bytes)
    }

    /// Checks a range, waits for the default stream, and returns the range's offset in bytes.
    #[track_caller]
    fn prepare(&self, start: usize, len: usize) -> Result<usize> {
        let offset = self.offset_of(start, len)?;
        self.default_stream.synchronize()?;
        Ok(offset)
    }

    #[track_caller]
    fn offset_of(&self, start: usize, len: usize) -> Result<usize> {
        let end = start as u128 + len as u128;
        if end > self.len as u128 {
            let message = format!(
                "the range {start}..{end} is out of bounds of a buffer whose length is {}",
                self.len
            );
            return Err(located(Diagnostic::new(Code::OutOfBounds, message), Caller::caller()));
        }
        Ok(self.offset + start * size_of::<B::Element>())
    }
}

impl<B: Buffer> fmt::Debug for DeviceBuffer<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} elements at {:#x} on PE {}", self.len, self.address(), self.pe())
    }
}
