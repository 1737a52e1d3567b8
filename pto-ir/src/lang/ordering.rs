//! Barriers, fences and volatile accesses.

use super::requirement::{AnyMode, Simt};
use super::{Call, Elements};
use crate::ir::{Access, Opcode, SyncOp};
use crate::stage::{Arg, constant};

macro_rules! synchronisations {
    ($($(#[$meta:meta])* $name:ident: $op:ident in $mode:ident;)*) => {$(
        $(#[$meta])*
        pub fn $name() -> Call<(), $mode> {
            Call::operation(Opcode::Sync(SyncOp::$op), &[])
        }
    )*};
}

synchronisations! {
    /// Waits for every thread of the block. All must reach this same call.
    sync_threads: Threads in Simt;
    /// Orders the memory accesses of the warp's active lanes.
    sync_warp: Warp in Simt;
    /// Makes the thread's earlier writes visible before its later atomics and volatile stores.
    thread_fence: ThreadFence in AnyMode;
    /// Makes earlier puts arrive before later ones to the same PE.
    fence: Fence in AnyMode;
    /// Completes this PE's transfers that are ordered before the call.
    quiet: Quiet in AnyMode;
    /// [`quiet`], then waits for every PE. In SIMT code one thread per PE calls it; in vector code
    /// every block of the launch does.
    barrier_all: BarrierAll in AnyMode;
    /// Like [`barrier_all`], but promises nothing about transfers.
    sync_all: SyncAll in AnyMode;
}

/// Reads the buffer's first element from memory, each time.
pub fn load_volatile<B: Elements>(buffer: Arg<B>) -> Call<B::Element> {
    Call::operation(Opcode::Load(Access::Volatile), &[buffer.operand(), constant(0usize).operand()])
}

/// Writes the buffer's first element to memory, each time.
pub fn store_volatile<B: Elements>(buffer: Arg<B>, value: Arg<B::Element>) -> Call<()> {
    let operands = [buffer.operand(), constant(0usize).operand(), value.operand()];
    Call::operation(Opcode::Store(Access::Volatile), &operands)
}
