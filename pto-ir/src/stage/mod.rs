//! Staged values, and the builder of IR that they come from.
//!
//! A kernel becomes a Rust function that builds its IR when it runs. Each expression of type `T`
//! becomes one of type `Val<T>`, so rustc checks types, modes and chips at the user's own tokens.

mod builder;
mod source;
mod storage;
mod value;

pub(crate) use builder::Builder;
pub use source::{Source, Span};
pub(crate) use storage::Storage;
pub(crate) use value::for_each_tuple;
pub use value::{KernelType, Literal, Parts, Tree, Val, array, constant, repeat, sample, tuple};
