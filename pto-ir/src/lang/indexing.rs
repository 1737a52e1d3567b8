//! Tile instructions that make numbers, put elements in other places, or give a tile a second name.

use self::sealed::{Index, Keys};
use super::choice::{chosen, intrinsic, plain};
use super::requirement::Vector;
use super::scalar::{Integer, TileElement, TileNumber};
use super::{Call, Tile};
pub use crate::ir::Pattern;
use crate::ir::{ArrangeOp, GenerateOp, Intrinsic, Line, TileOp};
use crate::stage::Arg;

mod sealed {
    #[diagnostic::on_unimplemented(
        message = "an index in a tile is a 16- or 32-bit integer, not a `{Self}`"
    )]
    pub trait Index {}

    #[diagnostic::on_unimplemented(message = "`thistogram` takes `u16` or `u32`, not `{Self}`")]
    pub trait Keys {}

    #[diagnostic::on_unimplemented(message = "expected a tile in UB, found `{Self}`")]
    pub trait InUb: crate::stage::KernelType {
        const BYTES: usize;
    }
}

impl Index for i16 {}
impl Index for u16 {}
impl Index for i32 {}
impl Index for u32 {}
impl Keys for u16 {}
impl Keys for u32 {}

impl<T: TileElement, const R: usize, const C: usize> sealed::InUb for Tile<T, R, C> {
    const BYTES: usize = R * C * size_of::<T>();
}

/// Each row is `name [types] [extents] (operands) = intrinsic;`.
macro_rules! instructions {
    ($($(#[$meta:meta])* $name:ident [$($ty:ident: $bound:path),*] [$($extent:ident)*] ($($operand:ident: $kind:ty),*) = $intrinsic:expr $(, if $holds:expr, $complaint:literal)?;)*) => {$(
        $(#[$meta])*
        pub fn $name<$($ty: $bound,)* $(const $extent: usize),*>($($operand: Arg<$kind>),*) -> Call<(), Vector> {
            $(const { assert!($holds, $complaint) };)?
            intrinsic($intrinsic, &[$(plain($operand)),*])
        }
    )*};
}

pub(super) use instructions;

instructions! {
    /// `dst[0, j] = first + j`, over the valid region.
    tci [T: TileNumber] [C] (dst: Tile<T, 1, C>, first: T) = Intrinsic::Generate(GenerateOp::Ascending);
    /// `dst[0, j] = first - j`, over the valid region.
    tci_descending [T: TileNumber] [C] (dst: Tile<T, 1, C>, first: T) = Intrinsic::Generate(GenerateOp::Descending);
    /// `dst[i, j]` is 1 where `j <= i + diagonal` and 0 elsewhere, over the valid region.
    ttri_lower [T: TileNumber] [R C] (dst: Tile<T, R, C>, diagonal: impl Integer) = Intrinsic::Generate(GenerateOp::Lower);
    /// `dst[i, j]` is 1 where `j >= i + diagonal` and 0 elsewhere, over the valid region.
    ttri_upper [T: TileNumber] [R C] (dst: Tile<T, R, C>, diagonal: impl Integer) = Intrinsic::Generate(GenerateOp::Upper);
    /// Fills the valid region with the words of Philox4x32-10 for `key`, from `counter` on. Low words come first.
    trandom [] [R C] (dst: Tile<u32, R, C>, key: [u32; 2], counter: [u32; 4]) = Intrinsic::Generate(GenerateOp::Random);
    /// [`trandom`] with 7 rounds.
    trandom7 [] [R C] (dst: Tile<u32, R, C>, key: [u32; 2], counter: [u32; 4]) = Intrinsic::Generate(GenerateOp::Random7);
    /// `dst[i, v]` counts the elements of row `i` whose byte number `byte` is at most `v`, and whose higher bytes match.
    ///
    /// For `u16`, `higher[i, 0]` is the high byte for row `i`. For `u32`, the rows of `higher` start with the
    /// wanted bytes 3, 2 and 1. The top byte needs none.
    thistogram [T: Keys] [R C R2 C2] (dst: Tile<u32, R, 256>, src: Tile<T, R, C>, higher: Tile<u8, R2, C2>, byte: u32) = Intrinsic::Generate(GenerateOp::Histogram);
    /// `dst[i, j]` is element `indices[i, j]` of `src`, where row `r` starts at `r` times its declared columns.
    tgather_at [T: TileElement, I: Index] [R C R2 C2] (dst: Tile<T, R, C>, src: Tile<T, R2, C2>, indices: Tile<I, R, C>) = Intrinsic::Arrange(ArrangeOp::GatherAt);
    /// Zeroes all of `dst`, and sets its element `indices[i, j]` to `src[i, j]`. The last of equal indices wins.
    tscatter_at [T: TileElement, I: Index] [R C R2 C2] (dst: Tile<T, R2, C2>, src: Tile<T, R, C>, indices: Tile<I, R, C>) = Intrinsic::Arrange(ArrangeOp::ScatterAt);
    /// Block `n` of 32 bytes in row `i` of `dst` comes from byte `offsets[i, n]` of `src`.
    tgatherb [T: TileElement] [R C R2 C2 N] (dst: Tile<T, R, C>, src: Tile<T, R2, C2>, offsets: Tile<u32, R, N>) = Intrinsic::Arrange(ArrangeOp::GatherBlocks);
    /// Lists in row `i` of `positions` where `src[i, j] > limits[i, 0]`, as `base + i * C + j`, and counts those.
    /// The rest of the row holds nothing.
    tgather_gt [T: TileNumber] [R C N] (positions: Tile<u32, R, N>, counts: Tile<u32, R, 1>, src: Tile<T, R, C>, limits: Tile<T, R, 1>, base: u32) = Intrinsic::Arrange(ArrangeOp::GatherGreater);
    /// Like [`tgather_gt`], but lists the equal elements.
    tgather_eq [T: TileNumber] [R C N] (positions: Tile<u32, R, N>, counts: Tile<u32, R, 1>, src: Tile<T, R, C>, values: Tile<T, R, 1>, base: u32) = Intrinsic::Arrange(ArrangeOp::GatherEqual);
    /// Each row of `dst` is that of `x`, and then that of `y`.
    tconcat [T: TileElement] [R C C2 C3] (dst: Tile<T, R, C>, x: Tile<T, R, C2>, y: Tile<T, R, C3>) = Intrinsic::Arrange(ArrangeOp::Concat);
    /// Takes elements from each row of `x` and `y` in turn. The first half goes to `first`, and the rest to `second`.
    tinterleave [T: TileElement] [R C] (first: Tile<T, R, C>, second: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, R, C>) = Intrinsic::Arrange(ArrangeOp::Interleave);
    /// Undoes [`tinterleave`].
    tdeinterleave [T: TileElement] [R C] (even: Tile<T, R, C>, odd: Tile<T, R, C>, first: Tile<T, R, C>, second: Tile<T, R, C>) = Intrinsic::Arrange(ArrangeOp::Deinterleave);
    /// [`tfillpad`](super::tfillpad) into a larger tile.
    tfillpad_expand [T: TileElement] [R C R2 C2] (dst: Tile<T, R, C>, src: Tile<T, R2, C2>, value: T) = Intrinsic::Arrange(ArrangeOp::PadExpand),
        if R >= R2 && C >= C2, "the destination is at least as large as the source";
}

macro_rules! by_pattern {
    ($($(#[$meta:meta])* $name:ident: $op:ident $line:ident;)*) => {$(
        $(#[$meta])*
        ///
        /// It copies bits, so the two types need only have one size.
        pub fn $name<T: TileElement, U: TileElement, const R: usize, const C: usize, const R2: usize, const C2: usize>(
            dst: Arg<Tile<U, R, C>>,
            src: Arg<Tile<T, R2, C2>>,
            pattern: Arg<Pattern>,
        ) -> Call<(), Vector> {
            const { assert!(size_of::<T>() == size_of::<U>(), "the elements of the two tiles have one size") };
            chosen(pattern, |pattern| Intrinsic::$op(Line::$line, pattern), &[plain(dst), plain(src)])
        }
    )*};
}

by_pattern! {
    /// Keeps the columns that `pattern` names.
    tgather_cols: GatherLines Col;
    /// Keeps the rows that `pattern` names.
    tgather_rows: GatherLines Row;
    /// Puts the columns where `pattern` says, with zeros between.
    tscatter_cols: ScatterLines Col;
    /// Puts the rows where `pattern` says, with zeros between.
    tscatter_rows: ScatterLines Row;
}

/// An *alias* of `src`: a tile of another type or shape over the same bytes. All of it is valid.
///
/// Name the result's type, as in `let row: Tile<f32, 1, 64> = treshape(column);`.
pub fn treshape<U: TileElement, const R: usize, const C: usize>(
    src: Arg<impl sealed::InUb>,
) -> Call<Tile<U, R, C>, Vector> {
    fn check<S: sealed::InUb, U, const R: usize, const C: usize>(_: &Arg<S>) {
        const { assert!(S::BYTES == R * C * size_of::<U>(), "an alias has as many bytes as its tile") };
    }
    check::<_, U, R, C>(&src);
    intrinsic(Intrinsic::Tile(TileOp::Reshape), &[plain(src)])
}

/// An alias of `ROWS` rows of `src`, from `(row, col)` on, which must be a multiple of 32 bytes into it.
///
/// It starts with the part of the valid region that it covers, and has room for the columns from `col` on.
pub fn tsubview<const ROWS: usize, T: TileElement, const R: usize, const C: usize>(
    src: Arg<Tile<T, R, C>>,
    row: Arg<impl Integer>,
    col: Arg<impl Integer>,
) -> Call<Tile<T, ROWS, C>, Vector> {
    const { assert!(ROWS <= R, "a subview has no more rows than its tile") };
    intrinsic(Intrinsic::Tile(TileOp::Subview), &[plain(src), plain(row), plain(col)])
}
