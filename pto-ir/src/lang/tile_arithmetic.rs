//! Arithmetic on tiles in UB. The operands' valid regions must agree, and `dst` may be one of them.

use self::operand::SameTile;
use super::choice::{chosen, intrinsic, plain};
use super::requirement::Vector;
use super::scalar::{Float, Integer, Number, TileElement, TileNumber};
use super::{Call, Cmp, Converts, ConvertsPacked, RoundMode, Tile};
use crate::ir::{
    ArrangeOp, FusedOp, Intrinsic, Line, LineOp, PartialOp, ReduceOp, Spread, TileBinary, TileOp,
    TileUnary,
};
use crate::ops::{binary_table, spread, unary_table};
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
impl<T: TileElement, const R: usize, const C: usize> SameTile<T, R, C> for Tile<T, R, C> {}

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
    ($($op:ident $text:literal $bound:ident, $formula:literal { $($kind:ident $name:ident $cost:ident $types:tt $rules:tt;)* })*) => {
        $($(binary!(@ $kind $name $bound, $formula, Intrinsic::Binary(TileBinary::$op, spread!($kind)));)*)*
    };
    (@ Tile $($rest:tt)*) => { binary!(@with impl SameTile<T, R, C>, "element by element", $($rest)*); };
    (@ Number $($rest:tt)*) => { binary!(@with T, "with one `y` for all elements", $($rest)*); };
    (@ Row $($rest:tt)*) => { binary!(@with Tile<T, R, 1>, "with one `y` for each row", $($rest)*); };
    (@ Col $($rest:tt)*) => { binary!(@with Tile<T, 1, C>, "with one `y` for each column", $($rest)*); };
    (@with $y:ty, $how:literal, $name:ident $bound:ident, $formula:literal, $intrinsic:expr) => {
        instructions! {
            concat!("`dst = ", $formula, "`, ", $how, "."),
            $name(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: $y) [$bound] = $intrinsic;
        }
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
    "The product of each row.",
    trowprod(dst: Tile<T, R, 1>, src: Tile<T, R, C>) = Intrinsic::Along(Line::Row, LineOp::Prod);
    "The product of each column.",
    tcolprod(dst: Tile<T, 1, C>, src: Tile<T, R, C>) = Intrinsic::Along(Line::Col, LineOp::Prod);
    "The column of each row's greatest element, or of the first of several.",
    trowargmax(dst: Tile<u32, R, 1>, src: Tile<T, R, C>) = Intrinsic::Along(Line::Row, LineOp::ArgMax);
    "The column of each row's least element, or of the first of several.",
    trowargmin(dst: Tile<u32, R, 1>, src: Tile<T, R, C>) = Intrinsic::Along(Line::Row, LineOp::ArgMin);
    "The row of each column's greatest element, or of the first of several.",
    tcolargmax(dst: Tile<u32, 1, C>, src: Tile<T, R, C>) = Intrinsic::Along(Line::Col, LineOp::ArgMax);
    "The row of each column's least element, or of the first of several.",
    tcolargmin(dst: Tile<u32, 1, C>, src: Tile<T, R, C>) = Intrinsic::Along(Line::Col, LineOp::ArgMin);
    "`dst[i, j] = exp(x[i, j] - y[i, 0])`",
    trowexpandexpdif(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, R, 1>) [Float] = Intrinsic::Along(Line::Row, LineOp::ExpDif);
    "`dst[i, j] = exp(x[i, j] - y[0, j])`",
    tcolexpandexpdif(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, 1, C>) [Float] = Intrinsic::Along(Line::Col, LineOp::ExpDif);
    "`x + y` where both are valid, and elsewhere the one that is. One valid region must contain the other.",
    tpartadd(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, R, C>) = Intrinsic::Partial(PartialOp::Add);
    "Like [`tpartadd`], but multiplies.",
    tpartmul(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, R, C>) = Intrinsic::Partial(PartialOp::Mul);
    "Like [`tpartadd`], but takes the greater.",
    tpartmax(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, R, C>) = Intrinsic::Partial(PartialOp::Max);
    "Like [`tpartadd`], but takes the lesser.",
    tpartmin(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, R, C>) = Intrinsic::Partial(PartialOp::Min);
    "[`tpartmax`], which also keeps the index that came with each winner. A tie takes `x`.",
    tpartargmax(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, R, C>, indices: Tile<u32, R, C>, of_x: Tile<u32, R, C>, of_y: Tile<u32, R, C>)
        [Float] = Intrinsic::Partial(PartialOp::ArgMax);
    "[`tpartmin`], which also keeps the index that came with each winner. A tie takes `x`.",
    tpartargmin(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, R, C>, indices: Tile<u32, R, C>, of_x: Tile<u32, R, C>, of_y: Tile<u32, R, C>)
        [Float] = Intrinsic::Partial(PartialOp::ArgMin);
    "`dst = max(x - y, 0)`",
    tsubrelu(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, R, C>) [Float] = Intrinsic::Fused(FusedOp::SubRelu);
    "`dst = x + y + z`. No chip has this instruction.",
    taddc(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, R, C>, z: Tile<T, R, C>) = Intrinsic::Fused(FusedOp::AddC);
    "`dst = x - y + z`. No chip has this instruction.",
    tsubc(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: Tile<T, R, C>, z: Tile<T, R, C>) = Intrinsic::Fused(FusedOp::SubC);
    "`dst = x + y + z`, with one `y` for all elements. No chip has this instruction.",
    taddsc(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: T, z: Tile<T, R, C>) = Intrinsic::Fused(FusedOp::AddSC);
    "`dst = x - y + z`, with one `y` for all elements. No chip has this instruction.",
    tsubsc(dst: Tile<T, R, C>, x: Tile<T, R, C>, y: T, z: Tile<T, R, C>) = Intrinsic::Fused(FusedOp::SubSC);
    "`dst[i, j]` is `x[i, j]` where `mask[i, j]` is not 0, and `y` elsewhere.",
    tsels(dst: Tile<T, R, C>, mask: Tile<u8, R, C>, x: Tile<T, R, C>, y: T) = Intrinsic::Arrange(ArrangeOp::SelectOr);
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
pub fn tsel<T: TileElement, const R: usize, const C: usize>(
    dst: Arg<Tile<T, R, C>>,
    mask: Arg<Tile<u8, R, C>>,
    x: Arg<Tile<T, R, C>>,
    y: Arg<Tile<T, R, C>>,
) -> Call<(), Vector> {
    intrinsic(Intrinsic::Tile(TileOp::Select), &[plain(dst), plain(mask), plain(x), plain(y)])
}

/// Converts each element. Integers saturate, and NaN becomes 0.
///
/// From a float type to itself, it rounds to a whole number. A float of 8 bits ignores the mode, and saturates.
pub fn tcvt<T: Converts<U>, U: TileElement, const R: usize, const C: usize>(
    dst: Arg<Tile<U, R, C>>,
    src: Arg<Tile<T, R, C>>,
    mode: Arg<RoundMode>,
) -> Call<(), Vector> {
    chosen(mode, Intrinsic::Convert, &[plain(dst), plain(src)])
}

/// [`tcvt`] between a float and pairs of 4-bit numbers. The tile of pairs has half as many columns.
pub fn tcvt_packed<
    T: ConvertsPacked<U>,
    U: TileElement,
    const R: usize,
    const C: usize,
    const C2: usize,
>(
    dst: Arg<Tile<U, R, C>>,
    src: Arg<Tile<T, R, C2>>,
    mode: Arg<RoundMode>,
) -> Call<(), Vector> {
    const {
        assert!(
            C * U::SCALAR.numbers() == C2 * T::SCALAR.numbers(),
            "a tile of pairs has half as many columns"
        )
    };
    chosen(mode, Intrinsic::Convert, &[plain(dst), plain(src)])
}
