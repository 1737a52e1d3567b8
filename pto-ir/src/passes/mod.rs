//! Analyses and transformations of the IR.

mod dependents;
mod engines;
mod lower;
mod omit;
mod placement;
mod spans;
mod tidy;

pub use dependents::dependents;
pub use lower::{Lowered, lower, overlapping_staging};
pub use omit::omit_synchronisation;
pub(crate) use placement::live_bytes;
pub use spans::spans;
pub(crate) use tidy::tidy;
