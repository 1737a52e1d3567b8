//! The host's vector instruction sets, and elementary functions that use them. SIMT code and tiles
//! both call these, so the two agree in every bit.
//!
//! Programs depend on `pto-runtime`. This crate's interface is not stable.

mod elementary;
mod estimates;
mod instruction_set;

pub use estimates::{Accuracy, Elementary};
pub use instruction_set::{InstructionSet, vectorised};

/// The source of [`Elementary::attempt`], as a module for generated code to include.
pub const ESTIMATES_SOURCE: &str = include_str!("estimates.rs");
