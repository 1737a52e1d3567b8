//! The only way from one PE to another. Here all PEs share the process.

#![expect(unsafe_code, reason = "moves bytes between addresses that the callers have checked")]

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use pto_codegen::Stop;
use pto_ir::ir::Direction;

use crate::memory::Window;
use crate::scheduler::{Gate, Task};

/// Bytes of a symmetric allocation on some PE. They are in bounds, and a launch keeps them alive.
#[derive(Clone, Copy)]
pub(super) struct Remote {
    pub(super) window: Window,
    pub(super) pe: u32,
    pub(super) offset: usize,
    pub(super) bytes: usize,
}

impl Remote {
    fn pointer<T>(self) -> *mut T {
        (self.window.start + self.pe as usize * self.window.bytes_per_pe + self.offset) as *mut T
    }
}

/// A checked transfer.
pub(super) struct Copy {
    pub(super) direction: Direction,
    /// The host address of as many bytes as `remote` has.
    pub(super) local: usize,
    pub(super) remote: Remote,
}

pub(super) struct Fabric {
    barrier: Gate,
    is_in_barrier: Vec<AtomicBool>,
}

impl Fabric {
    pub(super) fn new(pes: u32) -> Self {
        Self {
            barrier: Gate::new(pes as usize),
            is_in_barrier: (0..pes).map(|_| AtomicBool::new(false)).collect(),
        }
    }

    /// Where this process can reach a peer's memory, for tile instructions.
    pub(super) fn map(&self, remote: Remote) -> usize {
        remote.pointer::<u8>() as usize
    }

    /// Whether a get would leave the local bytes as they are.
    pub(super) fn is_current(&self, copy: &Copy) -> bool {
        let bytes = |start: *const u8| std::ptr::slice_from_raw_parts(start, copy.remote.bytes);
        // SAFETY: both ranges are device memory in bounds.
        unsafe { *bytes(copy.local as *const u8) == *bytes(copy.remote.pointer()) }
    }

    /// Makes the copies in order. They are visible to every PE on return.
    pub(super) fn complete(&self, copies: impl IntoIterator<Item = Copy>) {
        for Copy { direction, local, remote } in copies {
            let (to, from) = match direction {
                Direction::Put => (remote.pointer::<u8>(), local as *mut u8),
                Direction::Get => (local as *mut u8, remote.pointer()),
            };
            // SAFETY: both ranges are device memory in bounds. They may overlap if the PE is the
            // caller's own.
            unsafe { to.copy_from(from, remote.bytes) };
        }
        fence(SeqCst);
    }

    /// Writes one aligned element, indivisibly.
    pub(super) fn store(&self, element: Remote, bits: u64) {
        // SAFETY: the element is in bounds, and buffers are aligned for their type.
        unsafe {
            match element.bytes {
                1 => AtomicU8::from_ptr(element.pointer()).store(bits as u8, SeqCst),
                2 => AtomicU16::from_ptr(element.pointer()).store(bits as u16, SeqCst),
                4 => AtomicU32::from_ptr(element.pointer()).store(bits as u32, SeqCst),
                _ => AtomicU64::from_ptr(element.pointer()).store(bits, SeqCst),
            }
        }
    }

    /// Reads one aligned element, indivisibly.
    pub(super) fn load(&self, element: Remote) -> u64 {
        // SAFETY: as in `store`.
        unsafe {
            match element.bytes {
                1 => AtomicU8::from_ptr(element.pointer()).load(SeqCst).into(),
                2 => AtomicU16::from_ptr(element.pointer()).load(SeqCst).into(),
                4 => AtomicU32::from_ptr(element.pointer()).load(SeqCst).into(),
                _ => AtomicU64::from_ptr(element.pointer()).load(SeqCst),
            }
        }
    }

    /// Waits for a kernel of every PE. `None` if another task of `pe` is already waiting.
    pub(super) fn barrier(&self, task: Task<'_>, pe: u32) -> Option<Result<(), Stop>> {
        let is_in_barrier = &self.is_in_barrier[pe as usize];
        if is_in_barrier.swap(true, Relaxed) {
            return None;
        }
        let outcome = self.barrier.pass(task, || Ok(()));
        is_in_barrier.store(false, Relaxed);
        Some(outcome)
    }
}
