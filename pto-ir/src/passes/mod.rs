//! Transformations of the IR.

mod lower;
mod tidy;

pub use lower::{Lowered, lower};
pub(crate) use tidy::tidy;
