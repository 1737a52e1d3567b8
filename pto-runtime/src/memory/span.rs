//! Bounded stretches of device memory. All of the runtime's raw access to that memory is here.
//!
//! A span lies inside one allocation or bank, and can only be narrowed, so no access through it
//! is out of bounds. Whoever makes the first span of some memory promises to keep that alive.

#![expect(
    unsafe_code,
    reason = "device memory is shared with running kernels, so it has no lasting references"
)]

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use pto_ir::ir::Bank;

/// Every allocation and bank starts and ends at a multiple of this.
pub(crate) const WORD_BYTES: usize = 8;

/// How a kernel has reached some memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Home {
    Tile(Bank),
    /// As a buffer of its own PE, in global memory or in UB.
    Local,
    /// As the copy of a symmetric buffer on this PE, which may be its own.
    Peer(u32),
}

impl Home {
    pub(crate) fn peer(self) -> Option<u32> {
        if let Self::Peer(pe) = self { Some(pe) } else { None }
    }

    pub(crate) fn bank(self) -> Option<Bank> {
        if let Self::Tile(bank) = self { Some(bank) } else { None }
    }

    pub(crate) fn is_tile(self) -> bool {
        matches!(self, Self::Tile(_))
    }
}

/// Contiguous bytes of device memory.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    address: usize,
    len: usize,
    home: Home,
    /// The number of its MPI window, or 0 if it can be reached without MPI.
    window: u32,
    /// If not, the bytes are in another process, and the address only names them.
    is_mapped: bool,
}

/// Binds `$word` to the span's one element, as an atomic integer of its size.
macro_rules! with_word {
    ($span:expr, |$word:ident| $body:expr) => {
        with_word!($span, $word, $body, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64)
    };
    ($span:expr, $word:ident, $body:expr, $($size:literal $atomic:ident),*) => {
        match $span.len {
            $($size if $span.address.is_multiple_of($size) => {
                // SAFETY: the bytes are live and aligned.
                let $word = unsafe { $atomic::from_ptr($span.pointer().cast()) };
                $body
            })*
            _ => unreachable!("an atomic access takes one aligned element"),
        }
    };
}

impl Span {
    /// # Safety
    /// The bytes must be whole aligned words of device memory that outlives every use of the span
    /// and of its parts.
    pub(super) unsafe fn new(bytes: Range<usize>, home: Home) -> Self {
        Self { address: bytes.start, len: bytes.len(), home, window: 0, is_mapped: true }
    }

    /// Lends the host's own words to `work`, which must not keep the span.
    pub(crate) fn lend<R>(words: &mut [u64], home: Home, work: impl FnOnce(Self) -> R) -> R {
        let words = words.as_mut_ptr_range();
        // SAFETY: the words are borrowed until the work is done.
        work(unsafe { Self::new(words.start as usize..words.end as usize, home) })
    }

    pub(crate) fn empty(home: Home) -> Self {
        Self { address: WORD_BYTES, len: 0, home, window: 0, is_mapped: true }
    }

    /// The same bytes, as a part of an MPI window that the ranks do not share.
    pub(super) fn in_window(self, window: u32, is_mapped: bool) -> Self {
        Self { window, is_mapped, ..self }
    }

    pub(crate) fn address(self) -> usize {
        self.address
    }

    pub(crate) fn len(self) -> usize {
        self.len
    }

    /// The host addresses, by which the checker and the timeline know the bytes.
    pub(crate) fn bytes(self) -> Range<usize> {
        self.address..self.address + self.len
    }

    pub(crate) fn home(self) -> Home {
        self.home
    }

    /// The MPI window through which its atomics must go.
    pub(crate) fn window(self) -> Option<u32> {
        (self.window != 0).then_some(self.window)
    }

    pub(crate) fn is_mapped(self) -> bool {
        self.is_mapped
    }

    #[inline]
    pub(crate) fn slice(self, offset: usize, len: usize) -> Self {
        assert!(offset <= self.len && len <= self.len - offset, "the device checks every access");
        Self { address: self.address.wrapping_add(offset), len, ..self }
    }

    /// The whole aligned words that hold its bytes.
    pub(crate) fn words(self) -> Self {
        assert!(self.len > 0, "an empty span may lie in no memory");
        let address = self.address / WORD_BYTES * WORD_BYTES;
        Self { address, len: self.bytes().end.next_multiple_of(WORD_BYTES) - address, ..self }
    }

    #[inline]
    pub(crate) fn pointer(self) -> *mut u8 {
        assert!(self.is_mapped, "only MPI can reach another process");
        self.address as *mut u8
    }

    #[inline]
    fn is_word(self) -> bool {
        matches!(self.len, 1 | 2 | 4 | 8) && self.address & (self.len - 1) == 0
    }

    #[inline]
    pub(crate) fn load(self) -> u64 {
        with_word!(self, |word| word.load(SeqCst) as _)
    }

    #[inline]
    pub(crate) fn swap(self, bits: u64) -> u64 {
        with_word!(self, |word| word.swap(bits as _, SeqCst) as _)
    }

    #[inline]
    pub(crate) fn fetch_add(self, bits: u64) -> u64 {
        with_word!(self, |word| word.fetch_add(bits as _, SeqCst) as _)
    }

    /// Replaces the element atomically, and returns its old bits.
    #[inline]
    pub(crate) fn update(self, new: impl Fn(u64) -> u64) -> u64 {
        with_word!(self, |word| {
            let changed = |old| Some(new(old as _) as _).filter(|&new| new != old);
            word.fetch_update(SeqCst, SeqCst, changed).unwrap_or_else(|same| same) as _
        })
    }

    /// The two may overlap. A single element is copied atomically, because a task on another
    /// thread may be waiting on it.
    #[inline]
    pub(crate) fn copy_from(self, source: Self) {
        assert_eq!(self.len, source.len);
        match (self.is_word(), source.is_word()) {
            (true, true) => with_word!(self, |word| word.store(source.load() as _, Release)),
            (true, false) => self.write(&source.to_vec().expect("it is a few bytes")),
            // SAFETY: both ranges are live, and are equally long.
            (false, _) => unsafe { self.pointer().copy_from(source.pointer(), self.len) },
        }
    }

    /// Stores a single element atomically, as [`copy_from`](Self::copy_from) does.
    pub(crate) fn write(self, bytes: &[u8]) {
        assert_eq!(self.len, bytes.len());
        if self.is_word() {
            let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            return with_word!(self, |word| word.store(bits as _, Release));
        }
        // SAFETY: both ranges are live, and are equally long.
        unsafe { self.pointer().copy_from(bytes.as_ptr(), self.len) };
    }

    /// A copy of the elements, or `None` if the host has no room for it.
    pub(crate) fn to_vec<T: bytemuck::Pod>(self) -> Option<Vec<T>> {
        let (len, mut data) = (self.len / size_of::<T>(), Vec::<T>::new());
        data.try_reserve_exact(len).ok()?;
        // SAFETY: the vector has room, and any bytes are a `T`.
        unsafe {
            data.as_mut_ptr().cast::<u8>().copy_from(self.pointer(), len * size_of::<T>());
            data.set_len(len);
        }
        Some(data)
    }

    /// Lends the bytes to `read`, which must not write them through another span.
    #[inline]
    pub(crate) fn with_bytes<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        // SAFETY: the bytes are live, and the reference ends with the call.
        read(unsafe { std::slice::from_raw_parts(self.pointer(), self.len) })
    }

    /// Lends the bytes to `write`, which must not reach them through another span.
    #[inline]
    pub(crate) fn with_bytes_mut<R>(self, write: impl FnOnce(&mut [u8]) -> R) -> R {
        // SAFETY: as above.
        write(unsafe { std::slice::from_raw_parts_mut(self.pointer(), self.len) })
    }

    /// The elements of a tile, which only its own core's thread reaches, or of what is being loaded into one.
    /// Several spans may share them.
    #[inline]
    pub(crate) fn cells<T: bytemuck::Pod>(&self) -> &[Cell<T>] {
        let start = self.pointer().cast::<Cell<T>>();
        assert!(start.is_aligned());
        // SAFETY: the bytes are live and aligned, and any are a `T`.
        unsafe { std::slice::from_raw_parts(start, self.len / size_of::<T>()) }
    }

    /// Asks for the first bytes of a span like this one, `offset` bytes on.
    #[inline]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub(crate) fn prefetch(self, offset: usize) {
        #[cfg(target_arch = "x86_64")]
        for line in (0..self.len.min(1024)).step_by(64) {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            let address = self.address.wrapping_add(offset).wrapping_add(line);
            // SAFETY: a prefetch of any address is harmless.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address as _) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_span(test: impl FnOnce(Span)) -> [u8; 32] {
        let mut words = [0u64; 4];
        let start = words.as_mut_ptr() as usize;
        // SAFETY: the words outlive the test.
        test(unsafe { Span::new(start..start + 32, Home::Local) });
        bytemuck::cast(words)
    }

    #[test]
    fn a_copy_of_any_size_and_alignment_is_that_of_a_slice() {
        let pattern: [u8; 32] = std::array::from_fn(|n| n as u8 + 1);
        for (to, from, len) in (0..17 * 17 * 17).map(|n| (n / 289, n / 17 % 17, n % 17)) {
            let found = with_span(|all| {
                all.write(&pattern);
                all.slice(to, len).copy_from(all.slice(from, len));
            });
            let mut expected = pattern;
            expected.copy_within(from..from + len, to);
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn no_access_leaves_its_span() {
        let refused: [fn(Span); 5] = [
            |all| _ = all.slice(31, 2),
            |all| _ = all.slice(usize::MAX, 2),
            |all| all.slice(0, 4).write(&[0; 8]),
            |all| _ = all.slice(2, 4).load(),
            |all| _ = all.slice(0, 4).in_window(1, false).load(),
        ];
        for access in refused {
            assert!(std::panic::catch_unwind(|| with_span(access)).is_err());
        }
    }
}
