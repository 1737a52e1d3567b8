//! Arithmetic on tiles in UB. The operands' valid regions must agree, and `dst` may be one of them.

use self::operand::SameTile;
use super::choice::{chosen, intrinsic, plain};
use super::requirement::Vector;
use super::scalar::{Element, Float, Number, TileNumber};
use super::{Call, Cmp, RoundMode, Tile};
use crate::ir::{Intrinsic, Line, ReduceOp, Spread, TileBinary, TileOp, TileUnary};
use crate::ops::{binary_table, unary_table};
use crate::stage::Arg;

mod operand {
    /// `Tile<T, R, C>` itself. As a trait, it can say what was meant by another type.
    #[diagnostic::on_unimplemented(
        message = "expected a `Tile<{T}, {R}, {C}>`, found `{Self}`",
        label = "both operands must be declared alike",
        note = "for a column on the right use `trowexpandadd`, `trowexpandsub` and so on, and for a row `tcolexpandadd` and so on",
        note = "for a number use `tadds`, `tsubs` and so on; `tcvt` changes a tile's element type, and `textract` its size"
    )]
    pub trait SameTile<T, const R: usize, const C: usize>: crate::stage::KernelType {}
}

#[diagnostic::do_not_recommend]
impl<T: Element, const R: usize, const C: usize> SameTile<T, R, C> for Tile<T, R, C> {}

/// Each row is `doc, name(operands) [more bounds] = intrinsic;`, over `T`, `R` and `C`.
macro_rules! instructions {
    ($($doc:expr, $name:ident($($operand:ident: $ty:ty),*) $([$bound:ident])? = $intrinsic:expr;)*) => {$(
        #[doc = $doc]
        pub fn $name<T: TileNumber $(+ $bound)?, const R: usize, const C: usize>($($operand: Arg<$ty>),*) -> Call<(), Vector> {
            intrinsic($intrinsic, &[$(plain($operand)),*])
        }
    )*};
}

macro_rules! unary {
    ($($op:ident $text:literal $name:ident, $bound:ident, $cost:ident, $formula:literal, $types:tt $rules:tt;)*) => {
        instructions! {$(
            concat!("`dst[i, j] = ", $formula, "`, for each `x = src[i, j]`."),
            $name(dst: Tile<T, R, C>, src: Tile<T, R, C>) [$bound] = Intrinsic::Unary(TileUnary::$op);
        )*}
    };
}

unary_table!(unary);

macro_rules! binary {
    ($($op:ident $text:literal $tiles:ident $scalar:ident $rows:ident $cols:ident, $costs:tt, $symbol:literal, $accepts:tt;)*) => {
        instructions! {$(
            concat!("`dst[i, j] = x[i, j] ", $symbol, " y[i, j]`"),
            $tiles(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: impl SameTile<T, R, C>) = Intrinsic::Binary(TileBinary::$op, Spread::Tile);
            concat!("`dst[i, j] = x[i, j] ", $symbol, " y`"),
            $scalar(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: T) = Intrinsic::Binary(TileBinary::$op, Spread::Scalar);
            concat!("`dst[i, j] = x[i, j] ", $symbol, " y[i, 0]`"),
            $rows(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, R, 1>) = Intrinsic::Binary(TileBinary::$op, Spread::Each(Line::Row));
            concat!("`dst[i, j] = x[i, j] ", $symbol, " y[0, j]`"),
            $cols(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, 1, C>) = Intrinsic::Binary(TileBinary::$op, Spread::Each(Line::Col));
        )*}
    };
}

binary_table!(binary);

macro_rules! reductions {
    ($($op:ident $what:literal: $rows:ident $cols:ident;)*) => {
        instructions! {$(
            concat!("The ", $what, " of each row."),
            $rows(dst: Tile<T, R, 1>, src: Tile<T, R, C>) = Intrinsic::Reduce(Line::Row, ReduceOp::$op);
            concat!("The ", $what, " of each column."),
            $cols(dst: Tile<T, 1, C>, src: Tile<T, R, C>) = Intrinsic::Reduce(Line::Col, ReduceOp::$op);
        )*}
    };
}

reductions! {
    Sum "sum": trowsum tcolsum;
    Max "greatest element": trowmax tcolmax;
    Min "least element": trowmin tcolmin;
}

instructions! {
    "`dst[i, j] = src[i, 0]`. `dst` keeps its valid columns.",
    trowexpand(dst: Tile<T, R, C>, src: Tile<T, R, 1>) = Intrinsic::Expand(Line::Row);
    "`dst[i, j] = src[0, j]`. `dst` keeps its valid rows.",
    tcolexpand(dst: Tile<T, R, C>, src: Tile<T, 1, C>) = Intrinsic::Expand(Line::Col);
}

/// `mask[i, j]` is 1 where `x[i, j]` compares so with `y[i, j]`, and 0 elsewhere.
pub fn tcmp<T: TileNumber, const R: usize, const C: usize>(
    mask: Arg<Tile<u8, R, C>>,
    x: Arg<Tile<T, R, C>>,
    y: Arg<Tile<T, R, C>>,
    cmp: Arg<Cmp>,
) -> Call<(), Vector> {
    chosen(cmp, Intrinsic::Compare, &[plain(mask), plain(x), plain(y)])
}

/// [`tcmp`] with one number on the right.
pub fn tcmps<T: TileNumber, const R: usize, const C: usize>(
    mask: Arg<Tile<u8, R, C>>,
    x: Arg<Tile<T, R, C>>,
    y: Arg<T>,
    cmp: Arg<Cmp>,
) -> Call<(), Vector> {
    chosen(cmp, Intrinsic::Compare, &[plain(mask), plain(x), plain(y)])
}

/// `dst[i, j]` is `x[i, j]` where `mask[i, j]` is not 0, and `y[i, j]` elsewhere.
pub fn tsel<T: Element, const R: usize, const C: usize>(
    dst: Arg<Tile<T, R, C>>,
    mask: Arg<Tile<u8, R, C>>,
    x: Arg<Tile<T, R, C>>,
    y: Arg<Tile<T, R, C>>,
) -> Call<(), Vector> {
    intrinsic(Intrinsic::Tile(TileOp::Select), &[plain(dst), plain(mask), plain(x), plain(y)])
}

/// Converts each element. Integers saturate, and NaN becomes 0.
///
/// From a float type to itself, it rounds to a whole number.
pub fn tcvt<T: TileNumber, U: TileNumber, const R: usize, const C: usize>(
    dst: Arg<Tile<U, R, C>>,
    src: Arg<Tile<T, R, C>>,
    mode: Arg<RoundMode>,
) -> Call<(), Vector> {
    chosen(mode, Intrinsic::Convert, &[plain(dst), plain(src)])
}
