//! Turns lowered IR into native code, in two tiers: with Cranelift at once, and with `rustc` on request.
//!
//! SIMT code is compiled for several lanes at once, under a mask. Whatever a kernel cannot do by
//! itself it asks of a [`Device`].
//!
//! Programs depend on `pto-runtime`. This crate's interface is not stable.

mod abi;
mod analysis;
mod cranelift;
mod device;
mod emit;
mod exits;
mod lanes;
mod plan;
mod program;
mod rust;

pub use abi::{Geometry, Invocation};
pub use cranelift::Listings;
pub use device::{
    Bearing, BufferInfo, Caller, Device, ElementCall, ElementOp, ElementReply, Fault,
    IntrinsicCall, Observation, PE_SHIFT, POLLS_PER_TICK, PacketTest, Reading, Repetition,
    ScalarWork, Slice, Stop, Touch, TraceEvent, TransferCall, VIEW_WORDS, Verdict,
};
pub use plan::{Cooperation, Joining, LANE_WIDTHS, Probes, Variant};
pub use program::{Program, SecondTier};
