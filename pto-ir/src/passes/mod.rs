//! Analyses and transformations of the IR.

mod engines;
mod lower;
mod placement;
mod spans;
mod tidy;

pub use lower::{Lowered, lower, overlapping_staging};
pub use spans::spans;
pub(crate) use tidy::tidy;
