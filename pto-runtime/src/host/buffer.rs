//! The host's handle to device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::Location as Caller;
use std::sync::Arc;

use pto_ir::lang::Buffer;
use pto_ir::{Code, Diagnostic};

use super::context::located;
use super::polling;
use super::stream::Stream;
use crate::action::{Actor, HostRead};
use crate::error::Result;
use crate::memory::{Allocation, Lease};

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

    pub(super) fn host_bytes(&self) -> Range<usize> {
        let start = self.allocation().mapping.copy_of(self.pe()).start + self.offset;
        start..start + self.len * size_of::<B::Element>()
    }

    pub(super) fn pe(&self) -> u32 {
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
        self.allocation().mapping.simulated_address() + self.offset as u64
    }

    /// A handle to the elements from `start` on. It keeps the whole buffer alive.
    #[track_caller]
    pub fn at(&self, start: usize) -> Result<Self> {
        self.slice(start, self.len.saturating_sub(start))
    }

    /// A handle to `len` elements from `start` on. It keeps the whole buffer alive.
    #[track_caller]
    pub fn slice(&self, start: usize, len: usize) -> Result<Self> {
        let (end, whole) = (start as u128 + len as u128, self.len);
        if end > whole as u128 {
            let message = format!(
                "the range {start}..{end} is out of bounds of a buffer whose length is {whole}"
            );
            return Err(located(Diagnostic::new(Code::OutOfBounds, message), Caller::caller()));
        }
        let offset = self.offset + start * size_of::<B::Element>();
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
        let (host, part) = (self.default_stream.host, self.prepare(start, data.len())?);
        polling::note_action(host);
        let actor = Actor::host(host.pe, Caller::caller());
        host.or_error(host.executor.write(host.task, actor, part.host_bytes()))?;
        self.allocation().write(host.pe, part.offset, bytemuck::cast_slice(data));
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
        polling::note_question(self.default_stream.host);
        let (host, part) = (self.default_stream.host, self.prepare(start, len)?);
        let site = Caller::caller();
        let actor = Actor::host(host.pe, site);
        let element_size = size_of::<B::Element>();
        let read = HostRead { bytes: part.host_bytes(), first: start, element_size };
        host.or_error(host.executor.host_read(host.task, actor, &read))?;
        let bytes = part.offset..part.offset + part.host_bytes().len();
        let elements = self.allocation().read(host.pe, bytes).ok_or_else(|| {
            let message = format!("the host has no room for {len} elements");
            let error = Diagnostic::new(Code::OutOfMemory, message);
            located(error.help("read a part with `read_at`"), site)
        })?;
        let question = [part.address(), len as u64];
        polling::note_answer(
            host,
            site,
            &question,
            &[part.host_bytes()],
            bytemuck::cast_slice(&elements),
        )?;
        Ok(elements)
    }

    /// Checks a range, and waits for the default stream.
    #[track_caller]
    fn prepare(&self, start: usize, len: usize) -> Result<Self> {
        let part = self.slice(start, len)?;
        self.default_stream.synchronize().map(|()| part)
    }
}

impl<B: Buffer> fmt::Debug for DeviceBuffer<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} elements at {:#x} on PE {}", self.len, self.address(), self.pe())
    }
}
