//! The only way from one PE to another: by address if they share memory, and else through MPI.

#![expect(unsafe_code, reason = "moves bytes between addresses that the callers have checked")]

use std::ops::Range;
use std::sync::atomic::{Ordering, fence};

use pto_ir::ir::{AmoOp, Direction};

use super::Rendezvous;
use super::team::Arrival;
use super::words::{self, Atomic};
use crate::memory::Window;
use crate::ranks::{Far, Spot, Transport};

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
        self.window.start.wrapping_add(self.pe as usize * self.window.bytes_per_pe + self.offset)
            as *mut T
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
    pub(super) rooms: Rendezvous<Arrival>,
    /// `None` if this process can address every PE's memory.
    distant: Option<&'static dyn Transport>,
}

impl Fabric {
    pub(super) fn new(pes: u32, transport: Option<&'static dyn Transport>) -> Self {
        Self {
            rooms: Rendezvous::new(pes),
            distant: transport.filter(|transport| !transport.shares_memory()),
        }
    }

    /// The way to bytes that MPI must update atomically.
    #[inline]
    pub(super) fn through_mpi(&self, Remote { window, pe, offset, bytes }: Remote) -> Option<Far> {
        self.distant.map(|transport| Far {
            transport,
            spot: Spot { window: window.number, pe, offset, bytes },
        })
    }

    /// The way to bytes that have no address here.
    #[inline]
    pub(super) fn far(&self, remote: Remote) -> Option<Far> {
        self.through_mpi(remote).filter(|far| far.transport.rank() != remote.pe)
    }

    /// The host address of the bytes. If they are [`far`](Self::far), it only names them.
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
        let mut fetched = vec![0u8; copy.remote.bytes];
        self.complete([Copy { local: fetched.as_mut_ptr() as usize, ..*copy }.into()]);
        // SAFETY: the range is device memory in bounds.
        fetched == unsafe { std::slice::from_raw_parts(copy.local as *const u8, fetched.len()) }
    }

    /// Makes the deliveries in order. They are visible to every PE on return.
    pub(super) fn complete(&self, deliveries: impl IntoIterator<Item = Delivery>) {
        for delivery in deliveries {
            match delivery {
                Delivery::Copy(Copy { direction, local, remote })
                    if let Some(far) = self.far(remote) =>
                {
                    far.transport.copy(direction, local, far.spot)
                }
                Delivery::Copy(Copy { direction, local, remote }) => {
                    let (to, from) = match direction {
                        Direction::Put => (remote.pointer::<u8>(), local as *mut u8),
                        Direction::Get => (local as *mut u8, remote.pointer()),
                    };
                    // SAFETY: both ranges are in bounds. They may overlap if the PE is the caller's own.
                    unsafe { to.copy_from(from, remote.bytes) };
                }
                Delivery::Atomic { target, atomic, reply } => {
                    self.flush();
                    let old = self.apply(target, atomic);
                    reply.inspect(|&address| words::store(address, atomic.element, old));
                }
            }
        }
        self.flush();
        fence(Ordering::SeqCst);
    }

    #[inline]
    fn flush(&self) {
        self.distant.inspect(|transport| transport.flush());
    }

    /// Applies an atomic to one aligned element, and returns its old bits.
    #[inline]
    pub(super) fn apply(&self, target: Remote, atomic: Atomic) -> u64 {
        match self.through_mpi(target) {
            None => atomic.apply(self.map(target)),
            Some(far) => {
                far.update(atomic.op, atomic.element, atomic.values[0], |old| atomic.result(old))
            }
        }
    }
}
