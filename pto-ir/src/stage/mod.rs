//! Staged values, and the builder of IR that they come from.
//!
//! A kernel becomes a Rust function that builds its IR when it runs. Each expression of type `T`
//! becomes one of type `Val<T>`, so rustc checks types, modes and chips at the user's own tokens.
//!
//! The IR has only scalars and handles. Here every other type is taken apart: its [`Layout`] says
//! into what, its [`Parts`] hold an operand for each piece, and a `Storage` says where it lives.
//! References, closures and iterators leave nothing in the IR but the code that uses them.

mod builder;
mod closure;
mod layout;
mod memory;
mod source;
mod std_types;
mod storage;
mod value;
mod variables;

pub use builder::Builder;
pub(crate) use closure::Closure;
pub use layout::{Constructed, KernelType, Layout, Variant, layout};
pub(crate) use memory::{Memory, usize_constant};
pub use source::{Source, Span};
pub(crate) use std_types::for_each_tuple;
pub(crate) use storage::Storage;
pub(crate) use value::{Arg, Opaque};
pub use value::{BufferHandle, Parts, Val, constant, parts, tuple};
