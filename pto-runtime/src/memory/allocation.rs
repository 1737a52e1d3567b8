//! One allocation, and the host's copies to and from it.

#![expect(
    unsafe_code,
    reason = "device memory is shared with running kernels, so it has no references"
)]

use std::io;
use std::sync::Arc;

use memmap2::{MmapOptions, MmapRaw};

use super::{Memory, Owner};

/// Writes of at least this size ask for huge pages.
#[cfg(target_os = "linux")]
const HUGE_WRITE_BYTES: usize = 4 << 20;

/// The host's memory behind an allocation.
pub(super) enum Backing {
    Mapping(MmapRaw),
    /// An MPI window. Unless the ranks share memory, only this one's copy is where `start` implies.
    Window {
        number: u32,
        start: usize,
    },
}

pub(super) fn map(bytes: u64, copies: u32) -> io::Result<Backing> {
    let total = bytes.checked_mul(copies.into()).and_then(|total| usize::try_from(total).ok());
    let mapping = MmapOptions::new()
        .len(total.ok_or(io::ErrorKind::OutOfMemory)?)
        .no_reserve_swap()
        .map_anon()?;
    Ok(Backing::Mapping(mapping.into()))
}

/// A private buffer, or every PE's copy of a symmetric one, one after another.
pub(crate) struct Allocation {
    memory: Arc<Memory>,
    owner: Owner,
    backing: Backing,
    address: u64,
    /// The size of one copy.
    bytes: u64,
}

/// Where the copies of a symmetric allocation are in the host's memory.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) struct Window {
    pub(crate) start: usize,
    pub(crate) bytes_per_pe: usize,
    /// Under MPI: the same on every rank.
    pub(crate) number: u32,
}

impl Allocation {
    pub(super) fn new(
        memory: Arc<Memory>,
        owner: Owner,
        backing: Backing,
        address: u64,
        bytes: u64,
    ) -> Self {
        Self { memory, owner, backing, address, bytes }
    }

    /// The simulated address.
    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    pub(crate) fn window(&self) -> Option<Window> {
        let number = if let Backing::Window { number, .. } = self.backing { number } else { 0 };
        (self.owner == Owner::EveryPe).then_some(Window {
            start: self.start(),
            bytes_per_pe: self.bytes as usize,
            number,
        })
    }

    fn start(&self) -> usize {
        match &self.backing {
            Backing::Mapping(mapping) => mapping.as_ptr() as usize,
            Backing::Window { start, .. } => *start,
        }
    }

    /// The host's bytes that hold every copy.
    pub(crate) fn host_bytes(&self) -> std::ops::Range<usize> {
        let copies = if self.owner == Owner::EveryPe { self.memory.pes as usize } else { 1 };
        self.start()..self.start().wrapping_add(copies * self.bytes as usize)
    }

    /// The host address of a PE's copy.
    pub(crate) fn host_address(&self, pe: u32) -> usize {
        self.start().wrapping_add(self.offset(pe, 0, 0))
    }

    fn offset(&self, pe: u32, start: usize, len: usize) -> usize {
        assert!(pe < self.memory.pes && start + len <= self.bytes as usize, "callers check bounds");
        start + self.window().map_or(0, |window| pe as usize * window.bytes_per_pe)
    }

    pub(crate) fn write(&self, pe: u32, start: usize, data: &[u8]) {
        let offset = self.offset(pe, start, data.len());
        #[cfg(target_os = "linux")]
        if let (Backing::Mapping(mapping), HUGE_WRITE_BYTES..) = (&self.backing, data.len()) {
            // Only a hint: these pages are all about to be touched anyway.
            let _ = mapping.advise_range(memmap2::Advice::HugePage, offset, data.len());
        }
        // SAFETY: the range is inside the mapping, which no Rust reference points into.
        unsafe {
            (self.start().wrapping_add(offset) as *mut u8)
                .copy_from_nonoverlapping(data.as_ptr(), data.len())
        };
    }

    /// `None` if the host has no room for the copy.
    pub(crate) fn read<T: bytemuck::Pod>(
        &self,
        pe: u32,
        start: usize,
        len: usize,
    ) -> Option<Vec<T>> {
        let (bytes, mut data) = (len * size_of::<T>(), Vec::<T>::new());
        let offset = self.offset(pe, start, bytes);
        data.try_reserve_exact(len).ok()?;
        // SAFETY: the range is inside the mapping, the vector has room, and any bytes are a `T`.
        unsafe {
            data.as_mut_ptr()
                .cast::<u8>()
                .copy_from_nonoverlapping(self.start().wrapping_add(offset) as *const u8, bytes);
            data.set_len(len);
        }
        Some(data)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.memory.arenas.lock().of(self.owner).give_back(self.address, self.bytes);
        self.memory.freed.iter().for_each(|freed| freed.lock().push(self.host_bytes()));
    }
}

/// The hosts' hold on an allocation. Once it is dropped, only launches keep the memory.
pub(crate) struct Lease(pub(crate) Arc<Allocation>);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.memory.arenas.lock().of(self.0.owner).doom(self.0.bytes);
    }
}
