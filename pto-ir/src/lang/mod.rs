//! The vocabulary of kernels.
//!
//! Read the signatures with two substitutions: a `Val<T>` is an argument of type `T`, and a
//! `Call<R, ..>` is a call that returns an `R`.

pub mod amo;
mod array_methods;
mod atomic;
mod buffer;
mod call;
mod choice;
mod collective;
#[doc(hidden)]
mod comparison;
#[doc(hidden)]
mod conversion;
#[doc(hidden)]
pub mod declarations;
mod fifo;
pub mod fixpipe;
mod float_methods;
pub mod fused;
mod handle;
mod identity;
pub mod indexing;
mod integer_methods;
#[doc(hidden)]
pub mod iterator;
mod narrow;
mod number_methods;
#[doc(hidden)]
pub mod operators;
mod option_methods;
mod ordering;
mod packed;
pub mod quant;
pub mod requirement;
mod rma;
pub mod scalar;
mod signal;
pub mod sorting;
mod storable;
mod team;
mod tile;
mod tile_arithmetic;
mod tile_collective;
mod tile_product;
mod tile_transfer;
mod vendor;
mod view;

pub use buffer::{LocalMemory, Memory, SymmetricMemory};
pub use call::Call;
#[doc(hidden)]
pub use storable::{Dense, Padding};
#[doc(hidden)]
pub use team::Roster;
pub use vocabulary::*;

/// The names that kernel code uses.
pub mod vocabulary {
    pub use super::atomic::*;
    pub use super::buffer::{Buffer, Elements, Gm, Peer, Sym, Symmetric, Ub};
    pub use super::collective::{block, warp};
    pub use super::fifo::*;
    pub use super::identity::{
        Dim3, block_dim, block_idx, dim3, grid_dim, lane_id, my_pe, n_pes, thread_idx,
    };
    pub use super::narrow::{
        Converts, ConvertsPacked, f4e1m2x2, f4e2m1x2, f8e4m3, f8e5m2, f8e8m0, hif8, i4x2,
    };
    pub use super::ordering::*;
    pub use super::packed::{bf16x2, half2};
    pub use super::rma::thread::*;
    pub use super::rma::{Bits, RmaWidth, g, p};
    pub use super::signal::{
        Expected, Masked, Signals, signal_fetch, signal_op, test, test_all, test_any, test_some,
        wait_until, wait_until_all, wait_until_any, wait_until_some,
    };
    pub use super::storable::{Storable, Transferable};
    pub use super::team::{Team, TeamRank};
    pub use super::tile::banks::{Acc, Bias, Left, Mat, Right, ScaleLeft, ScaleRight, Scaling};
    pub use super::tile::*;
    pub use super::tile_arithmetic::*;
    pub use super::tile_collective::*;
    pub use super::tile_product::*;
    pub use super::tile_transfer::*;
    pub use super::vendor::{aclshmem, asc, nvshmem};
    pub use super::view::{Global, LocalTensor, RemoteTensor, Tensor, View, Viewable};
    pub use super::{amo, fixpipe, fused, indexing, quant, sorting};
    pub use crate::ir::{Collective, CompareOp as Cmp, ReduceOp, RoundMode, Update};
    pub use half::{bf16, f16};
}

/// The traits through which a built-in function is called by its path, as in `f32::max(x, y)`.
pub(crate) mod paths {
    pub use super::buffer::{MemoryPaths as _, SymPaths as _};
    pub use super::conversion::{AnyPaths as _, BytePaths as _, TryPaths as _};
    pub use super::float_methods::FloatPaths as _;
    pub use super::integer_methods::IntegerPaths as _;
    pub use super::narrow::paths::*;
    pub use super::number_methods::{ElementPaths as _, EncodedPaths as _, NumberPaths as _};
    pub use super::option_methods::OptionPaths as _;
    pub use super::packed::PairPaths as _;
    pub use super::signal::BufferPaths as _;
    pub use super::team::{RankPaths as _, TeamPaths as _};
    pub use super::tile::{TilePaths as _, UbTilePaths as _};
    pub use super::tile_collective::{GroupPaths as _, SymViewPaths as _};
    pub use super::tile_transfer::EventPaths as _;
    pub use super::view::{GlobalPaths as _, OnPaths as _, ViewOnPaths as _, ViewPaths as _};
}
