//! The types of 8 and 4 bits. They are stored, moved, converted and multiplied, and have no arithmetic.

use std::borrow::Cow;
use std::fmt;

use super::conversion::CastsTo;
use super::scalar::sealed::Sealed;
use super::scalar::{Float, TileElement, TileNumber};
use super::{Call, Storable, Transferable, bf16, f16};
use crate::ir::{BinaryOp, Constant, Opcode, Operand, Scalar};
use crate::stage::{Builder, KernelType, Layout, Parts, Val};

/// A type that `tcvt` converts to `To`. The floats of 8 bits convert only to and from wider floats.
#[diagnostic::on_unimplemented(
    message = "`tcvt` cannot convert `{Self}` to `{To}`",
    note = "a float of 8 bits converts to and from wider floats, and a pair of 4-bit numbers by `tcvt_packed`"
)]
pub trait Converts<To>: TileElement {}

#[diagnostic::do_not_recommend]
impl<T: TileNumber, To: TileNumber> Converts<To> for T {}

/// A float that `tcvt_packed` packs into pairs `To`, or a pair that it unpacks into floats `To`.
#[diagnostic::on_unimplemented(
    message = "`tcvt_packed` cannot convert `{Self}` to `{To}`",
    note = "it converts between floats and `f4e2m1x2`, `f4e1m2x2` or `i4x2`"
)]
pub trait ConvertsPacked<To>: TileElement {}

macro_rules! narrow_types {
    ($($(#[$meta:meta])* $name:ident $scalar:ident $kind:ident $paths:ident;)*) => {
        $(
            $(#[$meta])*
            #[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
            #[repr(transparent)]
            #[allow(non_camel_case_types, reason = "a scalar type, named like the others")]
            pub struct $name(u8);

            impl $name {
                /// The value with this code.
                pub const fn from_bits(bits: u8) -> Self {
                    Self(bits)
                }

                /// Its code.
                pub const fn to_bits(self) -> u8 {
                    self.0
                }
            }

            /// As its numbers compare: NaN equals nothing, and the two zeros are equal.
            impl PartialEq for $name {
                fn eq(&self, other: &Self) -> bool {
                    self.to_f32() == other.to_f32()
                }
            }

            impl fmt::Debug for $name {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    self.to_f32().fmt(f)
                }
            }

            impl Sealed for $name {
                const SCALAR: Scalar = Scalar::$scalar;

                fn constant(&self) -> Constant {
                    Constant::from_bits(Self::SCALAR, self.0.into())
                }
            }

            impl KernelType for $name {
                fn __layout() -> Layout {
                    Layout::One(Self::SCALAR.into())
                }

                fn __parts(&self) -> Parts {
                    self.constant().into()
                }
            }

            #[diagnostic::do_not_recommend]
            impl Storable for $name {
                type __Unit = u8;

                fn __encode(&self, bytes: &mut Vec<u8>) {
                    bytes.push(self.0);
                }

                fn __decode(bytes: &mut &[u8]) -> Self {
                    Self(u8::__decode(bytes))
                }

                fn __as_bytes(values: &[Self]) -> Cow<'_, [u8]> {
                    bytemuck::cast_slice(values).into()
                }
            }

            #[diagnostic::do_not_recommend]
            impl Transferable for $name {}
            impl TileElement for $name {}

            $kind!($name $paths);
        )*

        pub(super) mod paths {
            pub use super::{$($paths as _),*};
        }
    };
}

/// The functions that kernels can call of a narrow type: these, and those that all have.
macro_rules! in_kernels {
    ($name:ident $paths:ident { $($functions:tt)* }) => {
        #[pto_macros::paths($paths)]
        impl Val<$name> {
            /// The value with this code.
            pub fn from_bits(bits: Val<u8>) -> Call<$name> {
                Call::operation(Opcode::Bitcast, &[bits.operand()])
            }

            /// Its code.
            pub fn to_bits(self) -> Call<u8> {
                Call::operation(Opcode::Bitcast, &[self.operand()])
            }

            $($functions)*
        }
    };
}

/// Every number of a narrow type is an `f32`, so the way through that rounds only once.
fn through_f32<To: Sealed>(value: Operand) -> Call<To> {
    Call::new(move |builder| {
        let wide: Operand = builder.cast(value, Scalar::F32);
        builder.cast(wide, To::SCALAR)
    })
}

macro_rules! scale {
    ($name:ident $paths:ident $($functions:tt)*) => {
        impl $name {
            /// Its exact value.
            pub fn to_f32(self) -> f32 {
                Self::SCALAR.values()[usize::from(self.0)]
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_f32().fmt(f)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<To: Float> CastsTo<To> for $name {
            fn __cast(value: Val<Self>) -> Call<To> {
                through_f32(value.operand())
            }
        }

        in_kernels!($name $paths {
            /// Its exact value.
            pub fn to_f32(self) -> Call<f32> {
                through_f32(self.operand())
            }

            $($functions)*
        });
    };
}

macro_rules! float {
    ($name:ident $paths:ident) => {
        impl $name {
            /// The nearest number. One that is too large becomes the largest, and NaN stays NaN.
            pub fn from_f32(x: f32) -> Self {
                Self(Self::SCALAR.encode(x))
            }
        }

        scale!($name $paths
            /// The nearest number. One that is too large becomes the largest, and NaN stays NaN.
            pub fn from_f32(x: Val<f32>) -> Call<$name> {
                through_f32(x.operand())
            }
        );

        float!(@from $name: f32 f16 bf16);
    };
    (@from $name:ident: $($wide:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl CastsTo<$name> for $wide {
            fn __cast(value: Val<Self>) -> Call<$name> {
                through_f32(value.operand())
            }
        }

        #[diagnostic::do_not_recommend]
        impl Converts<$name> for $wide {}
        #[diagnostic::do_not_recommend]
        impl Converts<$wide> for $name {}
    )*};
}

fn pack(builder: &mut Builder, numbers: &Parts, pair: Scalar) -> Operand {
    let [low, high]: [Operand; 2] = [0, 1].map(|position| {
        let code: Operand = builder.cast(numbers.child(position).operand(), pair);
        builder.bitcast(code, Scalar::U8)
    });
    let high: Operand = builder.binary_with(BinaryOp::Shl, high, 4);
    let bits: Operand = builder.binary(BinaryOp::Or, low, high);
    builder.bitcast(bits, pair)
}

fn unpack(builder: &mut Builder, pair: Operand) -> Parts {
    let bits: Operand = builder.bitcast(pair, Scalar::U8);
    let high: Operand = builder.binary_with(BinaryOp::Shr, bits, 4);
    let second: Operand = builder.bitcast(high, builder.scalar_of(pair));
    Parts::many([pair, second].map(|code| builder.cast(code, Scalar::F32).into()))
}

macro_rules! pair {
    ($name:ident $paths:ident) => {
        impl $name {
            /// The two nearest numbers, with ties to even. One that is too large becomes the largest.
            pub fn from_f32([x, y]: [f32; 2]) -> Self {
                Self(Self::SCALAR.encode(x) | Self::SCALAR.encode(y) << 4)
            }

            /// The exact values. The first is that of the low bits.
            pub fn to_f32(self) -> [f32; 2] {
                [self.0, self.0 >> 4].map(|code| Self::SCALAR.values()[usize::from(code)])
            }
        }

        in_kernels!($name $paths {
            /// The two nearest numbers, with ties to even. One that is too large becomes the largest.
            pub fn from_f32(numbers: Val<[f32; 2]>) -> Call<$name> {
                Call::new(move |builder| pack(builder, &numbers.parts, $name::SCALAR))
            }

            /// The exact values. The first is that of the low bits.
            pub fn to_f32(self) -> Call<[f32; 2]> {
                Call::new(move |builder| unpack(builder, self.operand()))
            }
        });

        pair!(@from $name: f32 f16 bf16);
    };
    (@from $name:ident: $($wide:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl ConvertsPacked<$name> for $wide {}
        #[diagnostic::do_not_recommend]
        impl ConvertsPacked<$wide> for $name {}
    )*};
}

narrow_types! {
    /// A float with 4 bits of exponent and 3 of mantissa, up to 448. It has NaN, and no infinity.
    f8e4m3 F8e4m3 float E4m3Paths;
    /// A float with 5 bits of exponent and 2 of mantissa, up to 57344: the upper byte of an `f16`.
    f8e5m2 F8e5m2 float E5m2Paths;
    /// A float whose mantissa is widest near 1, up to 32768. Ties round away from zero.
    hif8 Hif8 float Hif8Paths;
    /// The scale of an MX group: code `b` is 2 to the power of `b - 127`, and 255 is NaN.
    f8e8m0 F8e8m0 scale E8m0Paths;
    /// Two floats with 2 bits of exponent and 1 of mantissa, up to 6.
    f4e2m1x2 F4e2m1x2 pair E2m1Paths;
    /// Two multiples of a quarter, from -1.75 to 1.75.
    f4e1m2x2 F4e1m2x2 pair E1m2Paths;
    /// Two integers from -8 to 7. Only the Ascend 910 has this type.
    i4x2 I4x2 pair I4Paths;
}
