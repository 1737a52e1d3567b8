//! The lane-wise IR, which stands between the emitter and the two tiers.
//!
//! A function is a graph of blocks. Its values are scalars, or have an element for each lane of a
//! group, however many of the host's registers that takes. Masks, phases, bounds checks and probes
//! are ordinary instructions here, so a tier only has to print them.

mod builder;
mod ir;
mod split;

pub(crate) use builder::Builder;
pub(crate) use ir::{
    Arithmetic, Block, Conversion, Edge, Element, Exit, F32, F64, Function, I8, I16, I32, I64,
    Instruction, Op, Overflow, Register, Slot, Stored, Type, Update, Value,
};
pub(crate) use split::{Parts, Printer, split};
