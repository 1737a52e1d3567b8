//! What the macros' output calls: Rust's functions, control flow and places, over staged values.

mod context;
mod control;
mod function;
mod host_call;
mod place;
mod range;

pub use context::Context;
pub use control::Exit;
pub use function::{
    Accepts, SimtCall, cube_kernel, helper, is_launch_bounds, simt_kernel, vector_kernel, vf_call,
};
pub use host_call::HostCall;
pub use place::{Immutable, Indexable, Mutable, Named, Place, Record, Writable, place};
pub use range::{Iteration, Range};
