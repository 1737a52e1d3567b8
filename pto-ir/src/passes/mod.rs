//! Analyses and transformations of the IR.

mod dependents;
mod engines;
mod lower;
mod omit;
mod placement;
mod relaxed;
mod rings;
mod spans;
mod tidy;

pub use dependents::dependents;
pub use lower::{Lowered, lower, lower_with, overlapping_staging};
pub use omit::{
    Position, SyncCall, SyncEdit, edit_synchronisation, omit_synchronisation, sync_calls,
};
pub(crate) use placement::live_bytes;
pub use rings::Ring;
pub use spans::spans;
pub use tidy::UnusedArithmetic;
pub(crate) use tidy::tidy;
