//! Products of matrices, and the ways in which their sums leave a cube core.

use self::sealed::{RightOperand, Words};
use super::banks::{Acc, Bias, Left, Mat, Right, ScaleLeft, ScaleRight, Scaling};
use super::choice::{Input, intrinsic, plain, tensor};
use super::requirement::{Ascend950, Cube};
use super::scalar::{Element, Integer, TileAddend, TileElement};
use super::{
    Call, LeavesAs, Tensor, Tile, bf16, f4e1m2x2, f4e2m1x2, f8e4m3, f8e5m2, f8e8m0, f16, hif8,
};
use crate::chip::MX_GROUP;
use crate::ir::{BinaryOp, Intrinsic, Operand, Product, Scalar, Start, TileOp, product_table};
use crate::stage::{Arg, KernelType, Layout, Parts, Val, constant};

pub(super) mod sealed {
    use crate::stage::KernelType;

    #[diagnostic::on_unimplemented(
        message = "expected a `Tile<{T}, {K}, {N}, Right>`, found `{Self}`",
        note = "it has as many rows as the left operand has columns, and as many columns as the result",
        note = "the two operands have one type, except that the two 8-bit floats mix, and so do the two 4-bit floats"
    )]
    pub trait RightOperand<T, const K: usize, const N: usize>: KernelType {}

    #[diagnostic::on_unimplemented(
        message = "`{Self}` does not turn sums of `{T}` into `{U}`",
        note = "without words, `f32` becomes `f16` or `bf16` only; `quant_word` makes a word",
        note = "a word for each column comes as one row of `u64` in `Scaling`, as wide as the sums"
    )]
    pub trait Words<T, U, const C: usize>: KernelType {}
}

/// An element type that a cube core multiplies: a [`Factor`], or a float of 8 bits.
#[diagnostic::on_unimplemented(
    message = "a cube core cannot multiply `{Self}`",
    note = "it multiplies `f16`, `bf16`, `f32`, `i8` and the floats of 8 bits; those of 4 bits need `tmatmul_mx`"
)]
pub trait Multiplicand: TileElement {
    /// The element type of the accumulator.
    type Accumulator: Element;
}

/// A [`Multiplicand`] that has arithmetic of its own.
#[diagnostic::on_unimplemented(
    message = "a cube core cannot multiply `{Self}`",
    note = "it multiplies `f16`, `bf16`, `f32` and `i8`"
)]
pub trait Factor: Element + Multiplicand<Accumulator = <Self as Factor>::Sum> {
    /// The element type of the accumulator.
    type Sum: Element;
}

/// An element type of a product with MX scales.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no product with scales",
    note = "`f8e4m3`, `f8e5m2`, `f4e2m1x2` and `f4e1m2x2` have one"
)]
pub trait MxFactor: TileElement {}

macro_rules! multiplicands {
    ($($operand:ident => $sum:ident),*) => {$(
        impl Multiplicand for $operand {
            type Accumulator = $sum;
        }
    )*};
}

macro_rules! factors {
    ($($operand:ident => $sum:ident),*) => {$(
        multiplicands!($operand => $sum);

        impl Factor for $operand {
            type Sum = $sum;
        }
    )*};
}

product_table!(factors);
multiplicands!(f8e4m3 => f32, f8e5m2 => f32, hif8 => f32);

#[diagnostic::do_not_recommend]
impl<T: TileElement, const K: usize, const N: usize> RightOperand<T, K, N>
    for Tile<T, K, N, Right>
{
}

macro_rules! mx_factors {
    ($($left:ident $other:ident),*) => {$(
        impl MxFactor for $left {}
        #[diagnostic::do_not_recommend]
        impl<const K: usize, const N: usize> RightOperand<$left, K, N> for Tile<$other, K, N, Right> {}
    )*};
}

mx_factors!(f8e4m3 f8e5m2, f8e5m2 f8e4m3, f4e2m1x2 f4e1m2x2, f4e1m2x2 f4e2m1x2);

/// Rows are `name is_gemv start [addend] [bias]`, for a plain product and for one with scales.
macro_rules! products {
    ($($(#[$meta:meta])* $name:ident $scaled:ident $is_gemv:literal $start:ident [$($addend:ident)?] [$($bias:ident)?];)*) => {$(
        $(#[$meta])*
        pub fn $name<T: Multiplicand, const M: usize, const K: usize, const N: usize>(
            dst: Arg<Tile<T::Accumulator, M, N, Acc>>,
            $($addend: Arg<Tile<T::Accumulator, M, N, Acc>>,)?
            a: Arg<Tile<T, M, K, Left>>,
            b: Arg<impl RightOperand<T, K, N>>,
            $($bias: Arg<Tile<T::Accumulator, 1, N, Bias>>,)?
        ) -> Call<(), Cube> {
            let product = Product { is_gemv: $is_gemv, is_scaled: false, start: Start::$start };
            intrinsic(Intrinsic::Product(product), &[plain(dst), $(plain($addend),)? plain(a), plain(b), $(plain($bias))?])
        }

        #[doc = concat!("[`", stringify!($name), "`], where each 32 numbers along the depth share a scale. A pair counts as two.")]
        pub fn $scaled<T: MxFactor, const M: usize, const K: usize, const N: usize, const GROUPS: usize>(
            dst: Arg<Tile<f32, M, N, Acc>>,
            $($addend: Arg<Tile<f32, M, N, Acc>>,)?
            a: Arg<Tile<T, M, K, Left>>,
            a_scales: Arg<Tile<f8e8m0, M, GROUPS, ScaleLeft>>,
            b: Arg<impl RightOperand<T, K, N>>,
            b_scales: Arg<Tile<f8e8m0, GROUPS, N, ScaleRight>>,
            $($bias: Arg<Tile<f32, 1, N, Bias>>,)?
        ) -> Call<(), Cube, Ascend950> {
            const { assert!(GROUPS == (K * T::SCALAR.numbers()).div_ceil(MX_GROUP), "there is one scale for each 32 numbers along the depth") };
            let product = Product { is_gemv: $is_gemv, is_scaled: true, start: Start::$start };
            let inputs = [plain(dst), $(plain($addend),)? plain(a), plain(a_scales), plain(b), plain(b_scales), $(plain($bias))?];
            intrinsic(Intrinsic::Product(product), &inputs)
        }
    )*};
}

products! {
    /// `dst = a * b`, over the valid regions.
    tmatmul tmatmul_mx false Zero [] [];
    /// `dst = addend + a * b`, over the valid regions. `addend` is usually `dst` itself.
    tmatmul_acc tmatmul_mx_acc false Addend [addend] [];
    /// `dst[i, j] = bias[0, j] + (a * b)[i, j]`
    tmatmul_bias tmatmul_mx_bias false Bias [] [bias];
    /// [`tmatmul`] of the first row of `a`.
    tgemv tgemv_mx true Zero [] [];
    /// [`tmatmul_acc`] of the first row of `a`.
    tgemv_acc tgemv_mx_acc true Addend [addend] [];
    /// [`tmatmul_bias`] of the first row of `a`.
    tgemv_bias tgemv_mx_bias true Bias [] [bias];
}

/// Whether negative results become 0 as they leave an accumulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// They stay.
    None,
    /// They become 0, after any scaling.
    Relu,
}

impl KernelType for Activation {
    fn __layout() -> Layout {
        bool::__layout()
    }

    fn __parts(&self) -> Parts {
        (*self == Self::Relu).__parts()
    }
}

#[diagnostic::do_not_recommend]
impl<T: LeavesAs<U, Acc>, U, const C: usize> Words<T, U, C> for () {}

macro_rules! quantisations {
    ($($sum:ident: $($to:ident)*;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl<const C: usize> Words<$sum, $to, C> for u64 {}
        #[diagnostic::do_not_recommend]
        impl<const C: usize> Words<$sum, $to, C> for Tile<u64, 1, C, Scaling> {}
    )*)*};
}

quantisations! {
    f32: i8 u8 f16 bf16 f32 f8e4m3 hif8;
    i32: i8 u8 f16 bf16 i16;
}

/// The word with which [`tstore_fp`] and its kin turn a sum `x` into a `T`: `x * scale`, and for bytes plus
/// `offset`, which is from -256 to 255. The scale keeps 10 bits of its mantissa.
pub fn quant_word<T: TileElement>(scale: Arg<f32>, offset: Arg<i32>) -> Call<u64> {
    Call::new(move |builder| {
        let biased: Operand = builder.binary_with(BinaryOp::WrappingAdd, offset.operand(), 256);
        let biased: Operand = builder.cast(biased, Scalar::U32);
        let is_outside: Operand = builder.compare_with(crate::ir::CompareOp::Ge, biased, 512);
        builder.panic_if(is_outside, "the offset of a quantisation word is from -256 to 255");
        let scale: Operand = builder.bitcast(scale.operand(), Scalar::U32);
        let [scale, offset]: [Operand; 2] =
            [(scale, 0xffff_e000), (offset.operand(), 0x1ff)].map(|(field, mask)| {
                let wide: Operand = builder.cast(field, Scalar::U64);
                builder.binary_with(BinaryOp::And, wide, mask)
            });
        let offset: Operand = builder.binary_with(BinaryOp::Shl, offset, 37);
        let word: Operand = builder.binary(BinaryOp::Or, scale, offset);
        builder.binary(
            BinaryOp::Or,
            word,
            constant(u64::from(T::SCALAR == Scalar::I8) << 46).operand(),
        )
    })
}

pub(super) fn fixed<W>(
    instruction: Intrinsic,
    operands: &[Vec<Input>],
    words: Val<W>,
    activation: Val<Activation>,
) -> Call<(), Cube> {
    intrinsic(instruction, &[operands.concat(), plain(words), plain(activation)])
}

/// [`tstore`](super::tstore) through the *fix pipe*, which can quantise and apply a ReLU on the way.
///
/// `words` is `()`, one [`quant_word`], or a tile in `Scaling` with a word for each column.
pub fn tstore_fp<T, U, const R: usize, const C: usize>(
    dst: Arg<impl Tensor<U>>,
    src: Arg<Tile<T, R, C, Acc>>,
    words: Arg<impl Words<T, U, C>>,
    activation: Arg<Activation>,
) -> Call<(), Cube> {
    fixed(Intrinsic::Fixed(TileOp::Store), &[tensor(dst), plain(src)], words, activation)
}

/// [`tstore_add`](super::tstore_add), with the options of [`tstore_fp`].
pub fn tstore_add_fp<T, U: TileAddend, const R: usize, const C: usize>(
    dst: Arg<impl Tensor<U>>,
    src: Arg<Tile<T, R, C, Acc>>,
    words: Arg<impl Words<T, U, C>>,
    activation: Arg<Activation>,
) -> Call<(), Cube> {
    fixed(Intrinsic::Fixed(TileOp::StoreAdd), &[tensor(dst), plain(src)], words, activation)
}

/// [`tmov`](super::tmov), with the options of [`tstore_fp`].
pub fn tmov_fp<T, U, const R: usize, const C: usize>(
    dst: Arg<Tile<U, R, C, Mat>>,
    src: Arg<Tile<T, R, C, Acc>>,
    words: Arg<impl Words<T, U, C>>,
    activation: Arg<Activation>,
) -> Call<(), Cube> {
    fixed(Intrinsic::Fixed(TileOp::Move), &[plain(dst), plain(src)], words, activation)
}

macro_rules! partial_moves {
    ($($name:ident $plain:ident $op:ident $width:ident;)*) => {$(
        #[doc = concat!("[`", stringify!($plain), "`](super::", stringify!($plain), "), with the options of [`tstore_fp`]. The first word is for the first column that moves.")]
        pub fn $name<T, U, const R: usize, const C: usize, const R2: usize, const C2: usize>(
            dst: Arg<Tile<U, R, C, Mat>>,
            src: Arg<Tile<T, R2, C2, Acc>>,
            row: Arg<impl Integer>,
            col: Arg<impl Integer>,
            words: Arg<impl Words<T, U, $width>>,
            activation: Arg<Activation>,
        ) -> Call<(), Cube> {
            fixed(Intrinsic::Fixed(TileOp::$op), &[plain(dst), plain(src), plain(row), plain(col)], words, activation)
        }
    )*};
}

partial_moves! {
    textract_fp textract Extract C;
    tinsert_fp tinsert Insert C2;
}
