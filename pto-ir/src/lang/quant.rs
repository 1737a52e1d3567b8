//! Conversions of tiles with scales.

use self::sealed::Quantised;
use super::choice::{chosen, intrinsic, plain};
use super::requirement::{Ascend950, Vector};
use super::scalar::TileElement;
use super::{Call, Tile, bf16, f4e2m1x2, f8e4m3, f8e8m0, f16};
use crate::chip::MX_GROUP;
pub use crate::ir::MxRule;
use crate::ir::{Intrinsic, Line, QuantOp};
use crate::stage::Arg;

mod sealed {
    #[diagnostic::on_unimplemented(message = "`tdequant` takes `i8` or `i16`, not `{Self}`")]
    pub trait Quantised {}
}

impl Quantised for i8 {}
impl Quantised for i16 {}

/// A float that [`tquant_mx`] quantises to `To`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be quantised to `{To}` with MX scales",
    note = "`f32`, `f16` and `bf16` become `f8e4m3`, and the last two also `f4e2m1x2`"
)]
pub trait QuantisesMx<To>: TileElement {}

impl QuantisesMx<f8e4m3> for f32 {}
impl QuantisesMx<f8e4m3> for f16 {}
impl QuantisesMx<f8e4m3> for bf16 {}
impl QuantisesMx<f4e2m1x2> for f16 {}
impl QuantisesMx<f4e2m1x2> for bf16 {}

/// `dst[i, j] = src[i, j] * scales[i, 0]`, rounded to the nearest with ties to even. It saturates.
pub fn tquant<const R: usize, const C: usize>(
    dst: Arg<Tile<i8, R, C>>,
    src: Arg<Tile<f32, R, C>>,
    scales: Arg<Tile<f32, R, 1>>,
) -> Call<(), Vector> {
    intrinsic(Intrinsic::Quant(QuantOp::Integer), &[plain(dst), plain(src), plain(scales)])
}

/// Like [`tquant`], but adds `offsets[i, 0]` before it rounds.
pub fn tquant_offset<const R: usize, const C: usize>(
    dst: Arg<Tile<u8, R, C>>,
    src: Arg<Tile<f32, R, C>>,
    scales: Arg<Tile<f32, R, 1>>,
    offsets: Arg<Tile<f32, R, 1>>,
) -> Call<(), Vector> {
    intrinsic(
        Intrinsic::Quant(QuantOp::Integer),
        &[plain(dst), plain(src), plain(scales), plain(offsets)],
    )
}

/// `dst[i, j] = (src[i, j] - offsets[i, 0]) * scales[i, 0]`, for `i8` or `i16`.
pub fn tdequant<T: Quantised, const R: usize, const C: usize>(
    dst: Arg<Tile<f32, R, C>>,
    src: Arg<Tile<T, R, C>>,
    scales: Arg<Tile<f32, R, 1>>,
    offsets: Arg<Tile<f32, R, 1>>,
) -> Call<(), Vector> {
    intrinsic(
        Intrinsic::Quant(QuantOp::Dequantise),
        &[plain(dst), plain(src), plain(scales), plain(offsets)],
    )
}

/// Gives each 32 neighbours in a row a scale, and divides them by it.
///
/// `scales` may be declared wider than needed, since a row in UB is a multiple of 32 bytes.
pub fn tquant_mx<
    T: QuantisesMx<U>,
    U: TileElement,
    const R: usize,
    const C: usize,
    const C2: usize,
    const GROUPS: usize,
>(
    dst: Arg<Tile<U, R, C2>>,
    scales: Arg<Tile<f8e8m0, R, GROUPS>>,
    src: Arg<Tile<T, R, C>>,
    rule: Arg<MxRule>,
) -> Call<(), Vector, Ascend950> {
    const {
        assert!(
            C2 * U::SCALAR.numbers() == C,
            "the destination holds as many numbers as the source"
        )
    };
    const { assert!(GROUPS * MX_GROUP >= C, "there is one scale for each 32 numbers of a row") };
    chosen(
        rule,
        |rule| Intrinsic::QuantMx(Line::Row, rule),
        &[plain(dst), plain(scales), plain(src)],
    )
}

/// Like [`tquant_mx`], but each 32 neighbours in a column share a scale.
pub fn tquant_mx_cols<
    T: QuantisesMx<f8e4m3>,
    const R: usize,
    const C: usize,
    const GROUPS: usize,
>(
    dst: Arg<Tile<f8e4m3, R, C>>,
    scales: Arg<Tile<f8e8m0, GROUPS, C>>,
    src: Arg<Tile<T, R, C>>,
    rule: Arg<MxRule>,
) -> Call<(), Vector, Ascend950> {
    const {
        assert!(
            GROUPS == R.div_ceil(MX_GROUP),
            "there is one scale for each 32 numbers of a column"
        )
    };
    chosen(
        rule,
        |rule| Intrinsic::QuantMx(Line::Col, rule),
        &[plain(dst), plain(scales), plain(src)],
    )
}
