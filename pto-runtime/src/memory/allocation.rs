//! One allocation, and the host's copies to and from it.

#![expect(unsafe_code, reason = "makes the first span of each allocation")]

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use memmap2::{MmapOptions, MmapRaw};
use parking_lot::Mutex;
use pto_ir::Diagnostic;

use super::heap::{Heap, Owner, Shape, WorldId};
use super::span::{Home, Span};

/// Writes of at least this size ask for huge pages.
#[cfg(target_os = "linux")]
const HUGE_WRITE_BYTES: usize = 4 << 20;

/// The host's memory behind an allocation: every PE's copy, one after another.
pub(crate) struct Backing {
    start: usize,
    /// `None` if MPI owns the memory.
    pages: Option<MmapRaw>,
    /// Set if only one rank's copy is really there: the number of its MPI window, and that rank.
    window: Option<(u32, u32)>,
}

impl Backing {
    /// Fresh pages, which hold zeros.
    pub(crate) fn map(bytes: u64, copies: u32) -> io::Result<Self> {
        let total = bytes.checked_mul(copies.into()).and_then(|total| usize::try_from(total).ok());
        let len = total.ok_or(io::ErrorKind::OutOfMemory)?;
        let pages = MmapRaw::from(MmapOptions::new().len(len).no_reserve_swap().map_anon()?);
        Ok(Self { start: pages.as_ptr() as usize, pages: Some(pages), window: None })
    }

    /// # Safety
    /// The copies, or with a `window` that of its rank, must be aligned memory that stays valid
    /// while any host or kernel runs that holds the allocation.
    #[cfg(feature = "mpi")]
    pub(crate) unsafe fn of_mpi(start: usize, window: Option<(u32, u32)>) -> Self {
        Self { start, pages: None, window }
    }
}

/// Where an allocation lies in the host's memory. It does not keep that memory alive.
#[derive(Clone, Copy)]
pub(crate) struct Mapping {
    start: usize,
    bytes_per_pe: usize,
    copies: u32,
    owner: Owner,
    window: Option<(u32, u32)>,
    simulated_address: u64,
}

impl Mapping {
    pub(crate) fn owner(&self) -> Owner {
        self.owner
    }

    /// The host's bytes that hold every copy.
    pub(crate) fn host_bytes(&self) -> Range<usize> {
        self.start..self.start.wrapping_add(self.copies as usize * self.bytes_per_pe)
    }

    pub(crate) fn has_copy(&self, pe: u32) -> bool {
        self.owner == Owner::Pe(pe) || (self.owner == Owner::EveryPe && pe < self.copies)
    }

    /// The host's bytes that hold the copy of `pe`.
    #[inline]
    pub(crate) fn copy_of(&self, pe: u32) -> Range<usize> {
        let index = if self.owner == Owner::EveryPe { pe } else { 0 };
        assert!(index < self.copies, "the device checks every PE's number");
        let start = self.start.wrapping_add(index as usize * self.bytes_per_pe);
        start..start + self.bytes_per_pe
    }

    /// The PE whose copy of a symmetric allocation holds `address`.
    pub(crate) fn pe_at(&self, address: usize) -> Option<u32> {
        let index = address.wrapping_sub(self.start) / self.bytes_per_pe;
        (self.owner == Owner::EveryPe && index < self.copies as usize).then_some(index as u32)
    }

    /// The address that users see. A symmetric allocation has the same on every PE.
    pub(crate) fn simulated_address(&self) -> u64 {
        self.simulated_address
    }

    /// The copy of `pe`, reached as `home` says.
    ///
    /// # Safety
    /// The allocation must outlive every use of the span.
    #[inline]
    pub(super) unsafe fn span(&self, pe: u32, home: Home) -> Span {
        // SAFETY: a copy is padded to whole words, and the caller keeps it alive.
        let span = unsafe { Span::new(self.copy_of(pe), home) };
        match self.window {
            Some((number, rank)) if home != Home::Local => span.in_window(number, pe == rank),
            _ => span,
        }
    }
}

/// A private buffer, or every PE's copy of a symmetric one.
pub(crate) struct Allocation {
    heap: Arc<Heap>,
    pub(crate) mapping: Mapping,
    pages: Option<MmapRaw>,
}

impl Allocation {
    pub(crate) fn world(&self) -> WorldId {
        self.heap.world
    }

    fn with_span<R>(&self, pe: u32, bytes: Range<usize>, access: impl FnOnce(Span) -> R) -> R {
        // SAFETY: no caller keeps the span.
        access(unsafe { self.mapping.span(pe, Home::Local) }.slice(bytes.start, bytes.len()))
    }

    pub(crate) fn write(&self, pe: u32, start: usize, data: &[u8]) {
        self.with_span(pe, start..start + data.len(), |span| {
            #[cfg(target_os = "linux")]
            if let (Some(pages), HUGE_WRITE_BYTES..) = (&self.pages, data.len()) {
                // Only a hint: these pages are all about to be touched anyway.
                let offset = span.address() - self.mapping.start;
                let _ = pages.advise_range(memmap2::Advice::HugePage, offset, data.len());
            }
            span.write(data);
        });
    }

    /// `None` if the host has no room for the copy.
    pub(crate) fn read<T: bytemuck::Pod>(&self, pe: u32, bytes: Range<usize>) -> Option<Vec<T>> {
        self.with_span(pe, bytes, Span::to_vec)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Mapping { owner, simulated_address, bytes_per_pe, .. } = self.mapping;
        let freed = self.mapping.host_bytes();
        self.heap.give_back(owner, simulated_address, bytes_per_pe as u64, freed);
    }
}

/// The hosts' hold on an allocation. Once it is dropped, only launches keep the memory.
pub(crate) struct Lease(pub(crate) Arc<Allocation>, u64);

/// The leases that the host has made handles of, by their serial numbers.
static NAMED: Mutex<BTreeMap<u64, Weak<Lease>>> = Mutex::new(BTreeMap::new());
static LEASES: AtomicU64 = AtomicU64::new(0);

impl Lease {
    /// A number by which [`named`](Self::named) finds it, for as long as it lives.
    pub(crate) fn name(self: &Arc<Self>) -> u64 {
        NAMED.lock().insert(self.1, Arc::downgrade(self));
        self.1
    }

    pub(crate) fn named(serial: u64) -> Option<Arc<Self>> {
        NAMED.lock().get(&serial)?.upgrade()
    }

    /// Allocates. `back` takes the bytes of one copy, and the number of copies.
    pub(crate) fn new(
        heap: &Arc<Heap>,
        owner: Owner,
        shape: Shape,
        back: impl FnOnce(u64, u32) -> io::Result<Backing>,
    ) -> Result<Arc<Self>, Diagnostic> {
        let (bytes, copies) =
            (shape.padded_bytes(), if owner == Owner::EveryPe { heap.pes } else { 1 });
        let refusal = |error| shape.refusal(format!("the host cannot map them: {error}"));
        let (simulated_address, Backing { start, pages, window }) =
            heap.take(owner, shape, || back(bytes, copies).map_err(refusal))?;
        let bytes_per_pe = bytes as usize;
        let mapping = Mapping { start, bytes_per_pe, copies, owner, window, simulated_address };
        let allocation = Arc::new(Allocation { heap: heap.clone(), mapping, pages });
        Ok(Arc::new(Self(allocation, LEASES.fetch_add(1, Relaxed))))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        NAMED.lock().remove(&self.1);
        self.0.heap.retire(self.0.mapping.owner, self.0.mapping.bytes_per_pe as u64);
    }
}
