//! What buffers can hold.

use std::borrow::Cow;

use super::scalar::{Element, RmaElement};
use super::{bf16, bf16x2, f16, half2};
use crate::ir::Record;
use crate::stage::KernelType;

/// A type that buffers can hold: any scalar but `bool`, an array of such types, or a `#[repr(C)]`
/// struct of them that has no padding.
#[diagnostic::on_unimplemented(
    message = "a buffer cannot hold a `{Self}`",
    note = "it holds numbers, arrays of them, and `#[device]` structs of those that are `#[repr(C)]` and have no padding",
    note = "to be rid of padding, put the widest fields first, and fill the end with a field of your own"
)]
pub trait Storable: KernelType + Sized {
    /// What the host copies: the scalar itself, or else bytes.
    #[doc(hidden)]
    type __Unit: Element;

    /// Fails the build for a generic struct with padding, which no bound can rule out.
    #[doc(hidden)]
    const __IS_DENSE: () = ();

    /// How it lies in memory.
    #[doc(hidden)]
    fn __record() -> Record {
        let () = Self::__IS_DENSE;
        const { assert!(size_of::<Self>() > 0, "the elements of a buffer cannot be empty") };
        Self::__layout().record()
    }

    #[doc(hidden)]
    fn __encode(&self, bytes: &mut Vec<u8>);

    /// Takes one value off the front of `bytes`.
    #[doc(hidden)]
    fn __decode(bytes: &mut &[u8]) -> Self;

    #[doc(hidden)]
    fn __as_bytes(values: &[Self]) -> Cow<'_, [u8]> {
        let mut bytes = Vec::with_capacity(size_of_val(values));
        values.iter().for_each(|value| value.__encode(&mut bytes));
        bytes.into()
    }

    #[doc(hidden)]
    fn __from_units(units: Vec<Self::__Unit>) -> Vec<Self> {
        let values = bytemuck::cast_slice(&units).chunks_exact(size_of::<Self>());
        values.map(|mut bytes| Self::__decode(&mut bytes)).collect()
    }
}

/// A type that `put` and `get` can move: a number, or an array or struct that buffers can hold.
#[diagnostic::on_unimplemented(
    message = "RMA cannot move elements of type `{Self}`",
    note = "it moves floats, 8- to 64-bit integers, and arrays and structs; for others use `put_bits` or `put_mem`"
)]
pub trait Transferable: Storable {}

#[diagnostic::do_not_recommend]
impl<T: RmaElement> Transferable for T {}
#[diagnostic::do_not_recommend]
impl Transferable for f64 {}
#[diagnostic::do_not_recommend]
impl<T: Storable, const N: usize> Transferable for [T; N] {}

/// The number of bytes of padding in a struct, as a type.
pub enum Padding<const BYTES: usize> {}

/// Holds where there is no padding.
pub trait Dense {}

impl Dense for Padding<0> {}
// With a single candidate rustc would report a type mismatch, and not that `Storable` fails.
impl Dense for Padding<{ usize::MAX }> {}

macro_rules! scalars {
    ($($ty:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Storable for $ty {
            type __Unit = Self;

            fn __encode(&self, bytes: &mut Vec<u8>) {
                bytes.extend(bytemuck::bytes_of(self));
            }

            fn __decode(bytes: &mut &[u8]) -> Self {
                bytemuck::pod_read_unaligned(bytes.split_off(..size_of::<Self>()).expect("a value is whole"))
            }

            fn __as_bytes(values: &[Self]) -> Cow<'_, [u8]> {
                bytemuck::cast_slice(values).into()
            }

            fn __from_units(units: Vec<Self>) -> Vec<Self> {
                units
            }
        }
    )*};
}

scalars!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f16 bf16 f32 f64 half2 bf16x2);

#[diagnostic::do_not_recommend]
impl<T: Storable, const N: usize> Storable for [T; N] {
    type __Unit = u8;

    const __IS_DENSE: () = T::__IS_DENSE;

    fn __encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&T::__as_bytes(self));
    }

    fn __decode(bytes: &mut &[u8]) -> Self {
        std::array::from_fn(|_| T::__decode(bytes))
    }
}
