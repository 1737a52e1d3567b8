//! Tile instructions that add to their destination, or that change the element type as they compute.

use self::sealed::{Accumulates, Narrows};
use super::choice::{intrinsic, plain};
use super::requirement::Vector;
use super::scalar::{Float, TileNumber};
use super::{Call, Tile, f16};
use crate::ir::{FusedOp, GenerateOp, Intrinsic};
use crate::stage::Arg;

mod sealed {
    #[diagnostic::on_unimplemented(
        message = "`taxpy` cannot add `{Self}` to `{To}`",
        note = "it adds a float to its own type, and `f16` to `f32`"
    )]
    pub trait Accumulates<To>: super::TileNumber {}

    #[diagnostic::on_unimplemented(
        message = "this cannot narrow `{Self}` to `{To}`",
        note = "it narrows `f32` to `f16`, and `f16` or `i16` to `i8`"
    )]
    pub trait Narrows<To>: super::TileNumber {}
}

impl<T: TileNumber + Float> Accumulates<T> for T {}
impl Accumulates<f32> for f16 {}
impl Narrows<f16> for f32 {}
impl Narrows<i8> for f16 {}
impl Narrows<i8> for i16 {}

/// `dst += x * factor`, rounded once.
pub fn taxpy<T: Accumulates<U>, U, const R: usize, const C: usize>(
    dst: Arg<Tile<U, R, C>>,
    x: Arg<Tile<T, R, C>>,
    factor: Arg<T>,
) -> Call<(), Vector> {
    let dst = plain(dst);
    intrinsic(Intrinsic::Fused(FusedOp::Axpy), &[dst.clone(), plain(x), plain(factor), dst])
}

macro_rules! in_place {
    ($($(#[$meta:meta])* $name:ident: $op:ident $order:expr;)*) => {$(
        $(#[$meta])*
        pub fn $name<T: TileNumber + Float, const R: usize, const C: usize>(dst: Arg<Tile<T, R, C>>, x: Arg<Tile<T, R, C>>, y: Arg<Tile<T, R, C>>) -> Call<(), Vector> {
            let tiles = [plain(dst), plain(x), plain(y)];
            intrinsic(Intrinsic::Fused(FusedOp::$op), &$order.map(|position: usize| tiles[position].clone()))
        }
    )*};
}

in_place! {
    /// `dst = x * y + dst`, rounded once.
    tmuladddst: MulAddDst [0, 1, 2, 0];
    /// `dst = x * dst + y`, rounded once.
    tfusedmuladd: MulAdd [0, 1, 0, 2];
    /// `dst = max(x * dst + y, 0)`, rounded once.
    tfusedmuladdrelu: MulAddRelu [0, 1, 0, 2];
}

macro_rules! narrowing {
    ($($(#[$meta:meta])* $name:ident: $op:ident;)*) => {$(
        $(#[$meta])*
        pub fn $name<T: Narrows<U>, U, const R: usize, const C: usize>(dst: Arg<Tile<U, R, C>>, x: Arg<Tile<T, R, C>>, y: Arg<Tile<T, R, C>>) -> Call<(), Vector> {
            intrinsic(Intrinsic::Fused(FusedOp::$op), &[plain(dst), plain(x), plain(y)])
        }
    )*};
}

narrowing! {
    /// `dst = max(x + y, 0)`, from `f32` to `f16`, or from `f16` or `i16` to `i8`. It saturates.
    taddreluconv: AddReluConv;
    /// Like [`taddreluconv`], but subtracts.
    tsubreluconv: SubReluConv;
}

/// `dst = max((x + y) * scale, 0)`. It saturates.
pub fn tadddeqrelu<const R: usize, const C: usize>(
    dst: Arg<Tile<f16, R, C>>,
    x: Arg<Tile<i32, R, C>>,
    y: Arg<Tile<i32, R, C>>,
    scale: Arg<f32>,
) -> Call<(), Vector> {
    intrinsic(
        Intrinsic::Fused(FusedOp::AddDeqRelu),
        &[plain(dst), plain(x), plain(y), plain(scale)],
    )
}

/// `dst[i, k] = src[i, 2 * k] + src[i, 2 * k + 1]`. A missing partner counts as 0, and the rest of each row is 0.
pub fn tpairreducesum<T: TileNumber + Float, const R: usize, const C: usize>(
    dst: Arg<Tile<T, R, C>>,
    src: Arg<Tile<T, R, C>>,
) -> Call<(), Vector> {
    intrinsic(Intrinsic::Generate(GenerateOp::PairSum), &[plain(dst), plain(src)])
}
