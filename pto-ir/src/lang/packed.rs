//! Pairs of 16-bit floats in one 32-bit word.

use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::scalar::Float;
use super::scalar::sealed::Sealed;
use super::{Call, bf16, f16};
use crate::stage::Val;

macro_rules! elementwise {
    ($pair:ident: $($operator:ident $method:ident),*) => {$(
        impl $operator for $pair {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self::new(self.x.$method(other.x), self.y.$method(other.y))
            }
        }
    )*};
}

macro_rules! pairs {
    ($($pair:ident: $half:ident),*) => {$(
        #[doc = concat!("Two `", stringify!($half), "`. Arithmetic acts on each.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C, align(4))]
        #[allow(non_camel_case_types, reason = "a scalar type, named like the others")]
        pub struct $pair {
            /// The half at the lower address.
            pub x: $half,
            /// The other half.
            pub y: $half,
        }

        impl $pair {
            /// The pair of `x` and `y`.
            pub const fn new(x: $half, y: $half) -> Self {
                Self { x, y }
            }

            /// The pair whose bits these are, with `x` in the low half.
            pub const fn from_bits(bits: u32) -> Self {
                Self::new($half::from_bits(bits as u16), $half::from_bits((bits >> 16) as u16))
            }

            /// The bits, with `x` in the low half.
            pub const fn to_bits(self) -> u32 {
                self.x.to_bits() as u32 | (self.y.to_bits() as u32) << 16
            }
        }

        elementwise!($pair: Add add, Sub sub, Mul mul, Div div);

        impl Neg for $pair {
            type Output = Self;

            fn neg(self) -> Self {
                Self::new(-self.x, -self.y)
            }
        }

        impl fmt::Display for $pair {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "({}, {})", self.x, self.y)
            }
        }
    )*};
}

pairs!(half2: f16, bf16x2: bf16);

/// `half2` or `bf16x2`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a packed pair")]
pub trait Pair: Sealed {
    /// The type of each half.
    type Half: Float;
}

impl Pair for half2 {
    type Half = f16;
}

impl Pair for bf16x2 {
    type Half = bf16;
}

#[pto_macros::paths(PairPaths)]
impl<T: Pair> Val<T> {
    /// `half2::new(x, y)` or `bf16x2::new(x, y)`.
    #[expect(clippy::new_ret_no_self, reason = "in a kernel it does return the pair")]
    pub fn new(x: Val<T::Half>, y: Val<T::Half>) -> Call<T> {
        let (halves, pair) = ([x.operand(), y.operand()], T::SCALAR);
        Call::new(move |builder| builder.pack(halves, pair))
    }
}
