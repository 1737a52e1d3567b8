//! The IR of PTO for Rust: its text form, verifier and passes, the chip table, and the typed
//! vocabulary that kernels call.
//!
//! Programs depend on `pto-runtime`, which re-exports what they need. Only that is stable.

pub mod chip;
mod diagnostic;
pub mod eval;
pub mod ir;
mod keyword;
pub mod lang;
mod location;
mod ops;
mod passes;
pub mod rules;
#[doc(hidden)]
pub mod stage;
#[doc(hidden)]
pub mod syntax;
mod text;
mod types;
mod verify;

pub use diagnostic::{Code, Diagnostic};
pub use location::{InlinedCall, Location};
pub use passes::{
    Lowered, Position, Ring, SyncCall, SyncEdit, UnusedArithmetic, dependents,
    edit_synchronisation, lower, lower_with, omit_synchronisation, overlapping_staging, spans,
    sync_calls,
};
pub use text::{Locations, MAX_TEXT_BYTES, format, parse};
pub use verify::{Verified, verify};
