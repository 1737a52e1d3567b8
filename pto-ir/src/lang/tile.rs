//! Tiles, and the instructions that move and multiply them.

use std::marker::PhantomData;

use super::choice::{intrinsic, plain, tensor};
use super::requirement::{Cube, Vector};
use super::scalar::{Integer, TileAddend, TileElement};
use super::{Call, Tensor, Ub, bf16, f16};
use crate::ir::{Bank, Intrinsic, TileOp, TileType, Type, route_table};
use crate::stage::{Arg, KernelType, Layout, Val};

/// Room for `ROWS` by `COLS` elements in the bank `B` of a core. `tile!` declares one.
///
/// Only the *valid region*, a rectangle at the top left, has meaning. It starts as the whole tile,
/// and an instruction that writes the tile sets it to the shape of what it wrote.
pub struct Tile<T, const ROWS: usize, const COLS: usize, B = banks::Ub>(PhantomData<(T, B)>);

/// A buffer on a core that holds tiles.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a place for a tile",
    note = "use `Mat`, `Left`, `Right` or `Acc`, or nothing for UB"
)]
pub trait TileBank: KernelType {
    #[doc(hidden)]
    const BANK: Bank;
    /// The code that runs on its core.
    type Mode;
}

pub mod banks {
    //! The buffers on a core that hold tiles.

    use super::{Bank, Cube, KernelType, Layout, TileBank, Vector};

    macro_rules! banks {
        ($($(#[$meta:meta])* $name:ident in $mode:ident;)*) => {$(
            $(#[$meta])*
            pub enum $name {}

            // A generic helper asks this of every type that its parameters mention.
            impl KernelType for $name {
                fn __layout() -> Layout {
                    <()>::__layout()
                }
            }

            impl TileBank for $name {
                const BANK: Bank = Bank::$name;
                type Mode = $mode;
            }
        )*};
    }

    banks! {
        /// The Unified Buffer of a vector core: the default.
        Ub in Vector;
        /// L1 of a cube core, where operands arrive from global memory.
        Mat in Cube;
        /// L0A: the left operand of a product.
        Left in Cube;
        /// L0B: the right operand of a product.
        Right in Cube;
        /// L0C: the accumulator of a product.
        Acc in Cube;
        /// The bias table: one row that a product's sums start from.
        Bias in Cube;
        /// One row of words that quantise the columns of an accumulator.
        Scaling in Cube;
        /// The MX scales of the left operand. Only the Ascend 950 has this bank.
        ScaleLeft in Cube;
        /// The MX scales of the right operand. Only the Ascend 950 has this bank.
        ScaleRight in Cube;
    }
}

use banks::Acc;

impl<T: TileElement, const ROWS: usize, const COLS: usize, B: TileBank> Tile<T, ROWS, COLS, B> {
    pub(crate) const TYPE: TileType =
        TileType { bank: B::BANK, element: T::SCALAR, rows: ROWS as u32, cols: COLS as u32 };
}

impl<T: TileElement, const ROWS: usize, const COLS: usize, B: TileBank> KernelType
    for Tile<T, ROWS, COLS, B>
{
    fn __layout() -> Layout {
        Layout::One(Type::Tile(Self::TYPE))
    }
}

/// A bank that loads from global memory.
#[diagnostic::on_unimplemented(
    message = "there is no route from global memory to `{Self}`",
    note = "load a `Mat` tile, and `tmov` or `textract` from it"
)]
pub trait Loads: TileBank {}

/// A bank whose tiles can be filled with a value.
#[diagnostic::on_unimplemented(
    message = "a tile in `{Self}` cannot be filled",
    note = "an accumulator needs no zeros: use `tmatmul` for the first step, and `tmatmul_acc` for the others",
    note = "for `Left` or `Right`, fill a `Mat` tile and `tmov` it"
)]
pub trait Fills: TileBank {}

#[diagnostic::do_not_recommend]
impl<B: Loads> Fills for B {}

/// A bank that stores to global memory.
#[diagnostic::on_unimplemented(
    message = "there is no route from `{Self}` to global memory",
    note = "only tiles in UB and `Acc` can be stored"
)]
pub trait Stores: TileBank {}

/// A bank with a route to `To`.
#[diagnostic::on_unimplemented(
    message = "there is no route from `{Self}` to `{To}`",
    note = "tiles move within UB, from `Mat` to `Left`, `Right` and the banks of biases and scales, and from `Acc` to `Mat`"
)]
pub trait MovesTo<To>: TileBank {}

macro_rules! route_impls {
    (load $($load:ident)*; store $($store:ident)*; move $($from:ident => $to:ident),*) => {
        $(impl Loads for banks::$load {})*
        $(impl Stores for banks::$store {})*
        $(#[diagnostic::do_not_recommend] impl MovesTo<banks::$to> for banks::$from {})*
        // With a single candidate rustc would report a type mismatch, and not the message above.
        $(#[diagnostic::do_not_recommend] impl MovesTo<(banks::$to,)> for banks::$from {})*
    };
}

route_table!(route_impls);

/// An element type that may become `To` as it leaves the bank `B`.
#[diagnostic::on_unimplemented(
    message = "a tile of `{Self}` cannot be written to elements of `{To}`",
    note = "only an `Acc` tile of `f32` converts, to `f16` or `bf16`; in UB use `tcvt` first"
)]
pub trait LeavesAs<To, B>: TileElement {}

impl<T: TileElement, B> LeavesAs<T, B> for T {}
impl LeavesAs<f16, Acc> for f32 {}
impl LeavesAs<bf16, Acc> for f32 {}

#[pto_macros::paths(TilePaths)]
impl<T: TileElement, const R: usize, const C: usize, B: TileBank> Val<Tile<T, R, C, B>> {
    /// The rows of the valid region.
    pub fn valid_rows(self) -> Call<usize, B::Mode> {
        intrinsic(Intrinsic::Tile(TileOp::ValidRows), &[plain(self)])
    }

    /// The columns of the valid region.
    pub fn valid_cols(self) -> Call<usize, B::Mode> {
        intrinsic(Intrinsic::Tile(TileOp::ValidCols), &[plain(self)])
    }

    /// Sets the valid region. No element moves.
    pub fn set_valid(self, rows: Arg<usize>, cols: Arg<usize>) -> Call<(), B::Mode> {
        intrinsic(Intrinsic::Tile(TileOp::SetValid), &[plain(self), plain(rows), plain(cols)])
    }
}

#[pto_macros::paths(UbTilePaths)]
impl<T: TileElement, const R: usize, const C: usize> Val<Tile<T, R, C>> {
    /// All its elements, valid or not, row after row: for scalar code and for `vf_call!`.
    pub fn buffer(self) -> Call<Ub<T>, Vector> {
        intrinsic(Intrinsic::Tile(TileOp::Buffer), &[plain(self)])
    }
}

/// Loads `src`, which must fit. Its leading dimensions become more rows.
pub fn tload<T: TileElement, const R: usize, const C: usize, B: Loads>(
    dst: Arg<Tile<T, R, C, B>>,
    src: Arg<impl Tensor<T>>,
) -> Call<(), B::Mode> {
    intrinsic(Intrinsic::Tile(TileOp::Load), &[plain(dst), tensor(src)])
}

/// Stores the valid region to `dst`, which must have its shape.
pub fn tstore<T: LeavesAs<U, B>, U, const R: usize, const C: usize, B: Stores>(
    dst: Arg<impl Tensor<U>>,
    src: Arg<Tile<T, R, C, B>>,
) -> Call<(), B::Mode> {
    intrinsic(Intrinsic::Tile(TileOp::Store), &[tensor(dst), plain(src)])
}

/// Like [`tstore`], but adds to each element of `dst` atomically.
pub fn tstore_add<T: LeavesAs<U, B>, U: TileAddend, const R: usize, const C: usize, B: Stores>(
    dst: Arg<impl Tensor<U>>,
    src: Arg<Tile<T, R, C, B>>,
) -> Call<(), B::Mode> {
    intrinsic(Intrinsic::Tile(TileOp::StoreAdd), &[tensor(dst), plain(src)])
}

/// Copies the valid region to another tile.
pub fn tmov<T: LeavesAs<U, From>, U, const R: usize, const C: usize, From: MovesTo<To>, To>(
    dst: Arg<Tile<U, R, C, To>>,
    src: Arg<Tile<T, R, C, From>>,
) -> Call<(), From::Mode> {
    intrinsic(Intrinsic::Tile(TileOp::Move), &[plain(dst), plain(src)])
}

macro_rules! partial_moves {
    ($($(#[$meta:meta])* $name:ident: $op:ident;)*) => {$(
        $(#[$meta])*
        pub fn $name<T: LeavesAs<U, From>, U, const R: usize, const C: usize, const R2: usize, const C2: usize, From: MovesTo<To>, To>(
            dst: Arg<Tile<U, R, C, To>>,
            src: Arg<Tile<T, R2, C2, From>>,
            row: Arg<impl Integer>,
            col: Arg<impl Integer>,
        ) -> Call<(), From::Mode> {
            intrinsic(Intrinsic::Tile(TileOp::$op), &[plain(dst), plain(src), plain(row), plain(col)])
        }
    )*};
}

partial_moves! {
    /// Copies as much of the valid region of `src`, from `(row, col)` on, as `dst` holds.
    textract: Extract;
    /// Copies the valid region of `src` into that of `dst`, at `(row, col)`.
    tinsert: Insert;
}

/// Transposes the valid region.
pub fn ttrans<T: TileElement, const R: usize, const C: usize>(
    dst: Arg<Tile<T, C, R>>,
    src: Arg<Tile<T, R, C>>,
) -> Call<(), Vector> {
    intrinsic(Intrinsic::Tile(TileOp::Transpose), &[plain(dst), plain(src)])
}

/// Fills the valid region with `value`.
pub fn texpands<T: TileElement, const R: usize, const C: usize, B: Fills>(
    dst: Arg<Tile<T, R, C, B>>,
    value: Arg<T>,
) -> Call<(), B::Mode> {
    intrinsic(Intrinsic::Tile(TileOp::Fill), &[plain(dst), plain(value)])
}

/// Copies the valid region and fills the rest with `value`, so that all of `dst` is valid.
pub fn tfillpad<T: TileElement, const R: usize, const C: usize>(
    dst: Arg<Tile<T, R, C>>,
    src: Arg<Tile<T, R, C>>,
    value: Arg<T>,
) -> Call<(), Vector> {
    intrinsic(Intrinsic::Tile(TileOp::Pad), &[plain(dst), plain(src), plain(value)])
}

/// Loads the rows of `src` that the valid elements of `indices` name.
pub fn mgather<
    T: TileElement,
    I: Integer,
    const R: usize,
    const C: usize,
    const R2: usize,
    const C2: usize,
>(
    dst: Arg<Tile<T, R, C>>,
    src: Arg<impl Tensor<T>>,
    indices: Arg<Tile<I, R2, C2>>,
) -> Call<(), Vector> {
    intrinsic(Intrinsic::Tile(TileOp::GatherRows), &[plain(dst), tensor(src), plain(indices)])
}

/// Stores each valid row, in order, to the row of `dst` that `indices` names.
pub fn mscatter<
    T: TileElement,
    I: Integer,
    const R: usize,
    const C: usize,
    const R2: usize,
    const C2: usize,
>(
    dst: Arg<impl Tensor<T>>,
    src: Arg<Tile<T, R, C>>,
    indices: Arg<Tile<I, R2, C2>>,
) -> Call<(), Vector> {
    intrinsic(Intrinsic::Tile(TileOp::ScatterRows), &[tensor(dst), plain(src), plain(indices)])
}

/// Loads `src` into `scratch`, in pieces if it is larger, only to bring it into the cache. Afterwards the tile holds nothing.
pub fn tprefetch<T: TileElement, const R: usize, const C: usize, B: Loads>(
    scratch: Arg<Tile<T, R, C, B>>,
    src: Arg<impl Tensor<T>>,
) -> Call<(), B::Mode> {
    intrinsic(Intrinsic::Tile(TileOp::Prefetch), &[plain(scratch), tensor(src)])
}

/// [`tmov`] of a row of `f16` or `bf16` into the bias table, which widens it.
pub fn tmov_bias<T: TileElement, const C: usize>(
    dst: Arg<Tile<f32, 1, C, banks::Bias>>,
    src: Arg<Tile<T, 1, C, banks::Mat>>,
) -> Call<(), Cube>
where
    f32: LeavesAs<T, Acc>,
{
    intrinsic(Intrinsic::Tile(TileOp::Move), &[plain(dst), plain(src)])
}
