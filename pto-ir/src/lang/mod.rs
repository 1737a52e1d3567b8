//! The vocabulary of kernels.
//!
//! Read the signatures with two substitutions: a `Val<T>` is an argument of type `T`, and a
//! `Call<R, ..>` is a call that returns an `R`.

pub mod amo;
mod atomic;
mod buffer;
mod call;
mod choice;
mod collective;
mod float_methods;
mod identity;
mod integer_methods;
mod number_methods;
#[doc(hidden)]
pub mod operators;
mod ordering;
pub(crate) mod packed;
pub mod requirement;
mod rma;
pub mod scalar;
mod signal;
mod team;
mod tile;
mod tile_arithmetic;
mod tile_collective;
mod tile_transfer;
mod vendor;
mod view;

pub use call::Call;
#[doc(hidden)]
pub use team::Roster;
pub use vocabulary::*;

/// The names that kernel code uses.
pub mod vocabulary {
    pub use super::amo;
    pub use super::atomic::*;
    pub use super::buffer::{Buffer, Elements, Gm, Peer, Sym, Symmetric, Ub};
    pub use super::collective::{block, warp};
    pub use super::identity::{
        Dim3, block_dim, block_idx, dim3, grid_dim, lane_id, my_pe, n_pes, thread_idx,
    };
    pub use super::ordering::*;
    pub use super::packed::{bf16x2, half2};
    pub use super::rma::thread::*;
    pub use super::rma::{Bits, RmaWidth, g, p};
    pub use super::signal::{
        Expected, Masked, Signals, signal_fetch, signal_op, test, test_all, test_any, test_some,
        wait_until, wait_until_all, wait_until_any, wait_until_some,
    };
    pub use super::team::{Team, TeamRank};
    pub use super::tile::banks::{Acc, Left, Mat, Right};
    pub use super::tile::*;
    pub use super::tile_arithmetic::*;
    pub use super::tile_collective::*;
    pub use super::tile_transfer::*;
    pub use super::vendor::{aclshmem, asc, nvshmem};
    pub use super::view::{Global, LocalTensor, RemoteTensor, Tensor, View};
    pub use crate::ir::{Collective, CompareOp as Cmp, ReduceOp, RoundMode, Update};
    pub use half::{bf16, f16};
}
