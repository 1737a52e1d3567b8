//! Scaling, narrowing and ReLU, as sums leave an accumulator.

use self::sealed::Words;
use super::banks::{Acc, Mat, Scaling};
use super::choice::{Input, intrinsic, plain, tensor};
use super::requirement::Cube;
use super::scalar::{Integer, TileAddend, TileElement};
use super::{Call, Fifo, LeavesAs, Tensor, Tile, bf16, f8e4m3, f16, hif8};
use crate::ir::{BinaryOp, CompareOp, FifoOp, Intrinsic, Operand, Scalar, TileOp};
use crate::stage::{Arg, KernelType, Layout, Parts, Val, constant};

mod sealed {
    use crate::stage::KernelType;

    #[diagnostic::on_unimplemented(
        message = "`{Self}` does not turn sums of `{T}` into `{U}`",
        note = "without words, `f32` becomes `f16` or `bf16` only; `quant_word` makes a word",
        note = "a word for each column comes as one row of `u64` in `Scaling`, as wide as the sums"
    )]
    pub trait Words<T, U, const C: usize>: KernelType {}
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
        let is_outside: Operand = builder.compare_with(CompareOp::Ge, biased, 512);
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

fn fixed<W>(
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

/// [`tpush`](super::tpush), with the options of [`tstore_fp`].
pub fn tpush_fp<
    S,
    T,
    const R: usize,
    const C: usize,
    const D: usize,
    const PR: usize,
    const PC: usize,
>(
    fifo: Arg<Fifo<T, R, C, D, PR, PC>>,
    tile: Arg<Tile<S, R, C, Acc>>,
    words: Arg<impl Words<S, T, C>>,
    activation: Arg<Activation>,
) -> Call<(), Cube> {
    fixed(Intrinsic::Fifo(FifoOp::PushFixed), &[plain(fifo), plain(tile)], words, activation)
}
