//! The host's vector instruction sets, and elementary functions that use them. SIMT code and tiles
//! both call these, so the two agree in every bit.
//!
//! Programs depend on `pto-runtime`. This crate's interface is not stable.

mod elementary;
mod estimates;
mod instruction_set;

pub use elementary::{Accuracy, Elementary};
pub use instruction_set::{InstructionSet, vectorised};
