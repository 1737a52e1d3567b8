//! What the macros' output calls.
//!
//! A kernel becomes a Rust function that builds its IR when it runs. Each expression of type `T`
//! becomes one of type `Val<T>`, so rustc checks types, modes and chips at the user's own tokens.

mod builder;
mod context;
mod control;
mod function;
mod host_call;
pub mod operators;
mod place;
mod range;
mod value;

pub(crate) use builder::Builder;
pub use context::{Context, Source, Span};
pub use control::Exit;
pub use function::{
    Accepts, SimtCall, cube_kernel, helper, is_launch_bounds, simt_kernel, vector_kernel, vf_call,
};
pub use host_call::HostCall;
pub use place::{Immutable, Indexable, Mutable, Named, Place, Record, Writable, place};
pub use range::{Iteration, Range};
pub use value::{KernelType, Literal, Parts, Tree, Val, array, constant, repeat, sample, tuple};
