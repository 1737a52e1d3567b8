//! Sorting, always by descending value.
//!
//! A *record* is 8 bytes: a value, and a `u32` index in its last four. A tile of records has the value's type, so
//! a record is 2 columns of `f32`, or 4 of `f16`.

use self::sealed::Lists;
use super::choice::{intrinsic, plain};
use super::indexing::instructions;
use super::requirement::Vector;
use super::scalar::TileNumber;
use super::{Call, Tile, f16};
use crate::ir::{Intrinsic, SortOp};
use crate::stage::Arg;

mod sealed {
    #[diagnostic::on_unimplemented(
        message = "expected a tuple of two to four tiles of `{T}` with one row each, found `{Self}`"
    )]
    pub trait Lists<T>: crate::stage::KernelType {}
}

/// An element type that tiles are sorted by: `f16` or `f32`.
#[diagnostic::on_unimplemented(message = "tiles are sorted by `f16` or `f32`, not by `{Self}`")]
pub trait SortKey: TileNumber {}

impl SortKey for f16 {}
impl SortKey for f32 {}

macro_rules! lists {
    ($($($cols:ident)*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: SortKey, $(const $cols: usize),*> Lists<T> for ($(Tile<T, 1, $cols>),*) {}
    )*};
}

lists!(A B; A B C; A B C D;);

instructions! {
    /// Makes a *record* of each value and its index, and sorts each 32 neighbours in a row by descending value.
    ///
    /// A record is 8 bytes: 2 columns of `f32` or 4 of `f16`, with the index in the last four bytes. `indices` has
    /// the shape of `values`, or one row for all. Equal values keep their order.
    tsort32 [T: SortKey] [R C R2 C2] (records: Tile<T, R, C2>, values: Tile<T, R, C>, indices: Tile<u32, R2, C>) = Intrinsic::Sort(SortOp::Sort32),
        if C2 * size_of::<T>() >= C.next_multiple_of(32) * 8, "each 32 values become 32 records of 8 bytes";
    /// Merges each four neighbouring sorted runs of `run_columns` columns, which is a multiple of 64.
    tmrgsort [T: SortKey] [C C2] (dst: Tile<T, 1, C>, src: Tile<T, 1, C2>, run_columns: usize) = Intrinsic::Sort(SortOp::MergeRuns);
    /// Merges a tuple of two to four sorted lists, and keeps as many records as `dst` holds. Ties go to the earlier list.
    tmrgsort_lists [T: SortKey] [C] (dst: Tile<T, 1, C>, lists: impl Lists<T>) = Intrinsic::Sort(SortOp::MergeLists);
    /// Like [`tmrgsort_lists`], but stops when a list runs out. `counts` gets the number of records taken from each.
    tmrgsort_until_empty [T: SortKey] [C N] (dst: Tile<T, 1, C>, counts: Tile<u16, 1, N>, lists: impl Lists<T>) = Intrinsic::Sort(SortOp::MergeUntilEmpty);
}
