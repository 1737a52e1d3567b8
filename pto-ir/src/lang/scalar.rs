//! The classes of scalar types, for the bounds of generic kernels.

use std::fmt::{Binary, Debug, Display, LowerHex, Octal, UpperHex};
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Sub};

use super::{Storable, bf16, bf16x2, f16, half2, operators};
use crate::ir::{self, Constant, type_lists};
use crate::stage::{KernelType, Layout, Parts};

pub(crate) mod sealed {
    pub trait Sealed {
        const SCALAR: crate::ir::Scalar;
        fn constant(&self) -> crate::ir::Constant;
    }
}

/// A type that fits in a register: `bool`, a number, or a packed pair.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a scalar that kernels can compute with")]
pub trait Scalar:
    sealed::Sealed
    + KernelType
    + operators::PartialEq
    + Copy
    + Default
    + PartialEq
    + Debug
    + Display
    + Send
    + Sync
{
}

/// A type that tiles and views can hold: an [`Element`], or a narrow type such as [`f8e4m3`](super::f8e4m3).
#[diagnostic::on_unimplemented(
    message = "a tile cannot hold a `{Self}`",
    note = "it holds numbers, packed pairs and the narrow types"
)]
pub trait TileElement:
    sealed::Sealed + Storable + bytemuck::Pod + Default + Debug + Send + Sync
{
}

/// A type that buffers can hold: every scalar but `bool`. All have `+`, `-`, `*` and `/`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number or a packed pair",
    note = "only those have arithmetic; convert a narrow type with `as f32` or `tcvt` first"
)]
pub trait Element:
    Scalar
    + TileElement
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
}

/// An integer or a floating-point number.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a number")]
pub trait Number: Element + PartialOrd + Rem<Output = Self> {
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
}

/// An integer of up to 64 bits.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer")]
pub trait Integer:
    Number
    + Ord
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + LowerHex
    + UpperHex
    + Binary
    + Octal
{
    /// The unsigned integer of the same size.
    type Unsigned: Integer;
}

/// `f16`, `bf16`, `f32` or `f64`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a floating-point number")]
pub trait Float: Number + Neg<Output = Self> {
    /// The unsigned integer of the same size.
    type Bits: Integer;
}

macro_rules! scalars {
    ($($ty:ident: $variant:ident, |$value:ident| $bits:expr;)*) => {$(
        impl sealed::Sealed for $ty {
            const SCALAR: ir::Scalar = ir::Scalar::$variant;

            fn constant(&self) -> Constant {
                let $value = *self;
                Constant::from_bits(Self::SCALAR, $bits as u64)
            }
        }

        impl KernelType for $ty {
            fn __layout() -> Layout {
                Layout::One(ir::Scalar::$variant.into())
            }

            fn __parts(&self) -> Parts {
                sealed::Sealed::constant(self).into()
            }
        }

        impl Scalar for $ty {}
    )*};
}

macro_rules! numbers {
    ($class:ident::$twin:ident: $($ty:ident $variant:ident $other:ident [$zero:expr, $one:expr] |$value:ident| $bits:expr;)*) => {$(
        scalars!($ty: $variant, |$value| $bits;);

        impl TileElement for $ty {}
        impl Element for $ty {}

        impl Number for $ty {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
        }

        impl $class for $ty {
            type $twin = $other;
        }
    )*};
}

macro_rules! integers {
    ($($ty:ident $variant:ident $unsigned:ident),*) => {
        numbers!(Integer::Unsigned: $($ty $variant $unsigned [0, 1] |value| value;)*);
    };
}

integers!(i8 I8 u8, i16 I16 u16, i32 I32 u32, i64 I64 u64, isize Isize usize);
integers!(u8 U8 u8, u16 U16 u16, u32 U32 u32, u64 U64 u64, usize Usize usize);

numbers! {
    Float::Bits:
    f16 F16 u16 [f16::ZERO, f16::ONE] |value| value.to_bits();
    bf16 Bf16 u16 [bf16::ZERO, bf16::ONE] |value| value.to_bits();
    f32 F32 u32 [0.0, 1.0] |value| value.to_bits();
    f64 F64 u64 [0.0, 1.0] |value| value.to_bits();
}

scalars! {
    bool: Bool, |value| value;
    half2: Half2, |value| value.to_bits();
    bf16x2: Bf16x2, |value| value.to_bits();
}

impl TileElement for half2 {}
impl TileElement for bf16x2 {}
impl Element for half2 {}
impl Element for bf16x2 {}

/// An element type that the hardware moves in `p`, `g` and strided transfers.
#[diagnostic::on_unimplemented(
    message = "RMA cannot move elements of type `{Self}`",
    note = "it moves `f16`, `bf16`, `f32` and 8- to 64-bit integers; for others use `put_bits` or `put_mem`"
)]
pub trait RmaElement: Number {}

/// A type that one shuffle of the hardware exchanges. `warp::shfl` and its kin widen any other scalar.
#[diagnostic::on_unimplemented(message = "a warp cannot shuffle a `{Self}`")]
pub trait ShuffleElement: Element {}

/// A type that warp reductions can combine.
#[diagnostic::on_unimplemented(message = "a warp cannot reduce a `{Self}`")]
pub trait ReduceElement: Number {}

macro_rules! list_impls {
    ($($list:ident, $predicate:ident: $($member:ident)*;)*) => {
        $($(impl $list for $member {})*)*
    };
}

type_lists!(list_impls);

/// An element type of tile arithmetic.
#[diagnostic::on_unimplemented(
    message = "tiles of `{Self}` have no arithmetic",
    note = "`tcvt` converts a tile to a type that has it"
)]
pub trait TileNumber: Number {}

/// An element type that `tstore_add` and `tput_add` can add atomically.
#[diagnostic::on_unimplemented(
    message = "a tile of `{Self}` cannot be added atomically",
    note = "the hardware adds `i8`, `i16`, `i32`, `f16`, `bf16` and `f32`"
)]
pub trait TileAddend: TileNumber {}

/// The type of a signal: a 32- or 64-bit integer.
#[diagnostic::on_unimplemented(message = "a signal is a 32- or 64-bit integer, not a `{Self}`")]
pub trait SignalWord: Integer {}

/// A type that remote atomics can fetch, set and swap.
#[diagnostic::on_unimplemented(
    message = "a remote atomic cannot exchange a `{Self}`",
    note = "it takes 32- and 64-bit integers and floats"
)]
pub trait AmoWord: Number {}

/// A type that remote atomics can add to.
#[diagnostic::on_unimplemented(
    message = "a remote atomic cannot add a `{Self}`",
    note = "it takes `i8`, `i16`, 32- and 64-bit integers, and floats"
)]
pub trait AmoAddend: Number {}
