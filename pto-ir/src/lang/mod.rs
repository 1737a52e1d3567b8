//! The vocabulary of kernels.
//!
//! Read the signatures with two substitutions: a `Val<T>` is an argument of type `T`, and a
//! `Call<R, ..>` is a call that returns an `R`.

mod atomic;
mod buffer;
mod call;
mod collective;
mod float_methods;
mod identity;
mod integer_methods;
mod number_methods;
mod ordering;
pub(crate) mod packed;
pub mod requirement;
mod rma;
pub mod scalar;

pub use atomic::*;
pub use buffer::{Buffer, Gm, Sym, Symmetric, Ub};
pub use call::Call;
pub use collective::{block, warp};
pub use half::{bf16, f16};
pub use identity::{Dim3, block_dim, block_idx, dim3, grid_dim, lane_id, my_pe, n_pes, thread_idx};
pub use ordering::*;
pub use packed::{bf16x2, half2};
pub use rma::thread::*;
pub use rma::{Bits, RmaWidth, g, p};
