//! Products of matrices.

use self::sealed::RightOperand;
use super::banks::{Acc, Bias, Left, Right, ScaleLeft, ScaleRight};
use super::choice::{intrinsic, plain};
use super::requirement::{Ascend950, Cube};
use super::scalar::{Element, TileElement};
use super::{Call, Tile, bf16, f4e1m2x2, f4e2m1x2, f8e4m3, f8e5m2, f8e8m0, f16, hif8};
use crate::chip::MX_GROUP;
use crate::ir::{Intrinsic, Product, Start, product_table};
use crate::stage::Arg;

mod sealed {
    use crate::stage::KernelType;

    #[diagnostic::on_unimplemented(
        message = "expected a `Tile<{T}, {K}, {N}, Right>`, found `{Self}`",
        note = "it has as many rows as the left operand has columns, and as many columns as the result",
        note = "the two operands have one type, except that the two 8-bit floats mix, and so do the two 4-bit floats"
    )]
    pub trait RightOperand<T, const K: usize, const N: usize>: KernelType {}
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
