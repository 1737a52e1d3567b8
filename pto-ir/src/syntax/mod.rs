//! What the macros' output calls: Rust's own constructs, over staged values.
//!
//! Many of these functions are loosely typed. The macro pairs each such call with a *witness*: the
//! same construct over plain types, in a branch that never runs. rustc checks the witness, so that a
//! mistake gets the message that it would get in ordinary Rust.

mod aggregate;
mod argument;
mod closure;
mod context;
mod control;
mod format;
mod function;
mod host_call;
mod index;
pub mod library;
mod method;
mod operands;
mod pattern;
mod place;

pub use aggregate::{Callee, array, compare_discriminants, discriminant};
pub use argument::{Argument, Same, Types};
pub use closure::{Definition, Item};
pub use context::{Context, KernelCall};
pub use control::Exit;
pub use function::{
    Accepts, Requirement, SimtCall, cube_kernel, enter, helper, implement, is_launch_bounds,
    mixed_kernel, retype, simt_kernel, vector_kernel, vf_call,
};
pub use host_call::HostCall;
pub use method::{
    Borrowed, BorrowedMutably, ByValue, HasMethod, Missing, Receiver, Selected, Unclaimed,
    require_unclaimed, with_requirement,
};
pub use operands::{Operands, operands};
pub use pattern::{BY_VALUE, Member};
pub use place::{Place, place, temporary, unreached};

/// What a call imports in place of a twin, where a helper has none.
pub mod nothing {}

/// The traits whose methods generated code calls.
pub mod scope {
    pub use super::library::{HeapOfNothing as _, HeapOfOne as _, NotFromLibrary as _};
    pub use super::method::selectors::*;
    pub use super::operands::{OverloadedKind as _, ReferenceKind as _};
    pub use super::place::NoReference as _;
    pub use crate::lang::paths::*;
}
