//! The only way from one PE to another. Here all PEs share the process.

#![expect(unsafe_code, reason = "moves bytes between addresses that the callers have checked")]

use std::ops::Range;
use std::sync::atomic::{Ordering, fence};

use pto_ir::ir::{AmoOp, Direction};

use super::Rooms;
use super::team::Arrival;
use super::words::{self, Atomic};
use crate::memory::Window;

/// Bytes of a symmetric allocation on some PE. They are in bounds, and a launch keeps them alive.
#[derive(Clone, Copy, PartialEq, Hash)]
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

/// What can be in flight.
pub(super) enum Delivery {
    Copy(Copy),
    /// `reply` is the host address that takes the old value.
    Atomic {
        target: Remote,
        atomic: Atomic,
        reply: Option<usize>,
    },
}

impl From<Copy> for Delivery {
    fn from(copy: Copy) -> Self {
        Self::Copy(copy)
    }
}

impl Delivery {
    /// The host address of what it uses on the issuing PE.
    pub(super) fn local(&self) -> Option<usize> {
        match *self {
            Self::Copy(Copy { local, .. }) => Some(local),
            Self::Atomic { reply, .. } => reply,
        }
    }
}

pub(super) struct Fabric {
    /// Where kernels meet.
    pub(super) rooms: Rooms<Arrival>,
}

impl Fabric {
    pub(super) fn new(pes: u32) -> Self {
        Self { rooms: Rooms::new(pes) }
    }

    /// Where this process can reach a peer's memory, for tile instructions.
    pub(super) fn map(&self, remote: Remote) -> usize {
        remote.pointer::<u8>() as usize
    }

    /// The host's bytes that a delivery writes, and those that its result depends on.
    pub(super) fn sides(&self, delivery: &Delivery) -> [Range<usize>; 2] {
        let bytes = |remote: Remote| self.map(remote)..self.map(remote) + remote.bytes;
        match *delivery {
            Delivery::Copy(Copy { direction: Direction::Put, local, remote }) => {
                [bytes(remote), local..local + remote.bytes]
            }
            Delivery::Copy(Copy { direction: Direction::Get, local, remote }) => {
                [local..local + remote.bytes, bytes(remote)]
            }
            Delivery::Atomic { target, atomic: Atomic { op: AmoOp::Swap, .. }, .. } => {
                [bytes(target), 0..0]
            }
            Delivery::Atomic { target, .. } => [bytes(target), bytes(target)],
        }
    }

    /// Whether a get would leave the local bytes as they are.
    pub(super) fn is_current(&self, copy: &Copy) -> bool {
        let bytes = |start: *const u8| std::ptr::slice_from_raw_parts(start, copy.remote.bytes);
        // SAFETY: both ranges are device memory in bounds.
        unsafe { *bytes(copy.local as *const u8) == *bytes(copy.remote.pointer()) }
    }

    /// Makes the deliveries in order. They are visible to every PE on return.
    pub(super) fn complete(&self, deliveries: impl IntoIterator<Item = Delivery>) {
        for delivery in deliveries {
            match delivery {
                Delivery::Copy(Copy { direction, local, remote }) => {
                    let (to, from) = match direction {
                        Direction::Put => (remote.pointer::<u8>(), local as *mut u8),
                        Direction::Get => (local as *mut u8, remote.pointer()),
                    };
                    // SAFETY: both ranges are in bounds. They may overlap if the PE is the caller's own.
                    unsafe { to.copy_from(from, remote.bytes) };
                }
                Delivery::Atomic { target, atomic, reply } => {
                    let old = self.apply(target, atomic);
                    reply.inspect(|&address| words::store(address, atomic.element, old));
                }
            }
        }
        fence(Ordering::SeqCst);
    }

    /// Applies an atomic to one aligned element, and returns its old bits.
    #[inline]
    pub(super) fn apply(&self, target: Remote, atomic: Atomic) -> u64 {
        atomic.apply(self.map(target))
    }
}
