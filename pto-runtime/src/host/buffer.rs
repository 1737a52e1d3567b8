//! The host's handle to device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::Location as Caller;
use std::sync::Arc;

use pto_ir::lang::{Gm, LocalMemory, Storable, Sym};
use pto_ir::stage::BufferHandle;
use pto_ir::{Code, Diagnostic};

use super::context::located;
use super::polling;
use super::stream::Stream;
use crate::action::{Actor, HostRead};
use crate::error::Result;
use crate::export::Comparison;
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

impl<'w, B: LocalMemory> DeviceBuffer<'w, B> {
    pub(super) fn new(default_stream: Stream<'w>, lease: Arc<Lease>, len: usize) -> Self {
        Self { default_stream, lease, offset: 0, len, kind: PhantomData }
    }

    pub(super) fn allocation(&self) -> &Arc<Allocation> {
        &self.lease.0
    }

    pub(super) fn host_bytes(&self) -> Range<usize> {
        let start = self.allocation().mapping.copy_of(self.pe()).start + self.offset;
        start..start + self.len * size_of::<B::Stored>()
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
        let offset = self.offset + start * size_of::<B::Stored>();
        Ok(Self { offset, ..Self::new(self.default_stream.clone(), self.lease.clone(), len) })
    }

    /// A handle to the same bytes, as whole elements of `U`. The start must be aligned for `U`.
    #[track_caller]
    pub fn cast<U: Storable>(&self) -> Result<DeviceBuffer<'w, B::Of<U>>>
    where
        B::Of<U>: LocalMemory,
    {
        let alignment = U::__record().word().size() as usize;
        if let excess @ 1.. = self.offset % alignment {
            let message = format!(
                "this buffer cannot be cast: it starts {excess} bytes past a multiple of {alignment}"
            );
            let error = Diagnostic::new(Code::Misaligned, message)
                .help("start the slice at a multiple of the new type's alignment");
            return Err(located(error, Caller::caller()));
        }
        let whole = DeviceBuffer::new(
            self.default_stream.clone(),
            self.lease.clone(),
            self.host_bytes().len() / size_of::<U>(),
        );
        Ok(DeviceBuffer { offset: self.offset, ..whole })
    }

    fn erased_handle(&self) -> BufferHandle {
        BufferHandle {
            allocation: self.lease.name(),
            pe: self.pe(),
            offset: self.offset,
            bytes: self.host_bytes().len(),
        }
    }

    /// Waits for the default stream, and then copies `data` to the first elements.
    #[track_caller]
    pub fn write(&self, data: &[B::Stored]) -> Result<()> {
        self.write_at(0, data)
    }

    /// Waits for the default stream, and then copies `data` to the elements from `start` on.
    #[track_caller]
    pub fn write_at(&self, start: usize, data: &[B::Stored]) -> Result<()> {
        let (host, part) = (self.default_stream.host, self.prepare(start, data.len())?);
        polling::note_action(host);
        let (site, bytes) = (Caller::caller(), B::Stored::__as_bytes(data));
        host.or_error(host.executor.write(
            host.task,
            Actor::host(host.pe, site),
            part.host_bytes(),
        ))?;
        host.record(|record| record.write(part.host_bytes(), &bytes, site));
        self.allocation().write(host.pe, part.offset, &bytes);
        Ok(())
    }

    /// Waits for the default stream, and then copies out every element.
    #[track_caller]
    pub fn read(&self) -> Result<Vec<B::Stored>> {
        self.read_at(0, self.len)
    }

    /// Waits for the default stream, and then copies out `len` elements from `start` on.
    #[track_caller]
    pub fn read_at(&self, start: usize, len: usize) -> Result<Vec<B::Stored>> {
        polling::note_question(self.default_stream.host);
        let (host, part) = (self.default_stream.host, self.prepare(start, len)?);
        let site = Caller::caller();
        let actor = Actor::host(host.pe, site);
        let element_size = size_of::<B::Stored>();
        let read = HostRead { bytes: part.host_bytes(), first: start, element_size };
        host.or_error(host.executor.host_read(host.task, actor, &read))?;
        let bytes = part.offset..part.offset + part.host_bytes().len();
        let elements = self.allocation().read(host.pe, bytes).ok_or_else(|| {
            let message = format!("the host has no room for {len} elements");
            let error = Diagnostic::new(Code::OutOfMemory, message);
            located(error.help("read a part with `read_at`"), site)
        })?;
        host.record(|record| {
            record.read(
                part.host_bytes(),
                bytemuck::cast_slice(&elements),
                B::Stored::__record(),
                site,
            )
        });
        let question = [part.address(), len as u64];
        polling::note_answer(
            host,
            site,
            &question,
            &[part.host_bytes()],
            bytemuck::cast_slice(&elements),
        )?;
        Ok(B::Stored::__from_units(elements))
    }

    /// Says how the replay of an [export](crate::World::export) is to compare what the host reads from now on, anywhere in
    /// this buffer. A run that is not exported is not affected.
    pub fn compare_in_replay(&self, comparison: Comparison) {
        self.default_stream.host.record(|record| record.compare(self.host_bytes(), comparison));
    }

    /// Checks a range, and waits for the default stream.
    #[track_caller]
    fn prepare(&self, start: usize, len: usize) -> Result<Self> {
        let part = self.slice(start, len)?;
        self.default_stream.synchronize().map(|()| part)
    }
}

macro_rules! handles {
    ($($kind:ident)*) => {$(
        impl<T: Storable> DeviceBuffer<'_, $kind<T>> {
            /// The buffer as kernels see it, to be put in a struct that is passed to one.
            ///
            /// It does not keep the buffer alive. A launch that gets it once the buffer is dropped is refused.
            pub fn handle(&self) -> $kind<T> {
                $kind::from_handle(self.erased_handle())
            }
        }
    )*};
}

handles!(Gm Sym);

impl<B: LocalMemory> fmt::Debug for DeviceBuffer<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} elements at {:#x} on PE {}", self.len, self.address(), self.pe())
    }
}
