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

pub use call::Call;
pub use vocabulary::*;

/// The names that kernel code uses.
pub mod vocabulary {
    pub use super::atomic::*;
    pub use super::buffer::{Buffer, Gm, Sym, Symmetric, Ub};
    pub use super::collective::{block, warp};
    pub use super::identity::{
        Dim3, block_dim, block_idx, dim3, grid_dim, lane_id, my_pe, n_pes, thread_idx,
    };
    pub use super::ordering::*;
    pub use super::packed::{bf16x2, half2};
    pub use super::rma::thread::*;
    pub use super::rma::{Bits, RmaWidth, g, p};
    pub use half::{bf16, f16};
}
