//! Conversions: `as`, `From`, `TryFrom`, and to and from bytes.

use std::num::TryFromIntError;

use super::iterator::{IntoIterator, Iter};
use super::scalar::{Integer, Number, Scalar};
use super::{Call, bf16, f16};
use crate::ir::{self, BinaryOp, CompareOp, Operand};
use crate::stage::{Builder, KernelType, Parts, Val, parts};

#[diagnostic::on_unimplemented(message = "cannot cast `{Self}` as `{To}`")]
pub trait CastsTo<To>: Sized {
    fn __cast(value: Val<Self>) -> Call<To>;
}

fn scalar_cast<To: Scalar>(value: Operand) -> Call<To> {
    Call::new(move |builder| builder.cast(value, To::SCALAR))
}

#[diagnostic::do_not_recommend]
impl<T: Number, To: Number> CastsTo<To> for T {
    fn __cast(value: Val<T>) -> Call<To> {
        scalar_cast(value.operand())
    }
}

#[diagnostic::do_not_recommend]
impl<To: Integer> CastsTo<To> for bool {
    fn __cast(value: Val<bool>) -> Call<To> {
        scalar_cast(value.operand())
    }
}

/// `value as To`
pub fn cast<To, T>(value: Source<T>) -> Call<To>
where
    T: CastsTo<To>,
{
    T::__cast(value)
}

/// rustc quotes the signature of `cast` in its errors, where `Val` would only puzzle.
type Source<T> = Val<T>;

#[diagnostic::on_unimplemented(
    message = "cannot convert `{T}` into `{Self}` without loss",
    note = "convert numbers with `as`; for a type of your own, mark its `impl From` `#[device]`"
)]
pub trait From<T>: KernelType + Sized {
    fn __body_from(value: Val<T>) -> Call<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Scalar, To: Scalar + std::convert::From<T>> From<T> for To {
    fn __body_from(value: Val<T>) -> Call<To> {
        Call::new(move |builder| {
            let is_bool_to_float = T::SCALAR == ir::Scalar::Bool && To::SCALAR.is_float();
            let mut value = value.operand();
            if is_bool_to_float {
                value = builder.cast(value, ir::Scalar::U8);
            }
            builder.cast(value, To::SCALAR)
        })
    }
}

#[diagnostic::on_unimplemented(
    message = "cannot convert `{Self}` into `{To}` without loss",
    note = "convert numbers with `as`; for a type of your own, mark its `impl From` `#[device]`"
)]
pub trait Into<To>: Sized {
    fn __body_into(value: Val<Self>) -> Call<To>;
}

#[diagnostic::do_not_recommend]
impl<T, To: From<T>> Into<To> for T {
    fn __body_into(value: Val<T>) -> Call<To> {
        To::__body_from(value)
    }
}

/// A type whose `clone` is known to do nothing but copy.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot clone a `{Self}`",
    note = "it never runs a `clone` of your own, so it clones only what is `Copy`; derive that too"
)]
pub trait Copied<Kind> {}

#[diagnostic::do_not_recommend]
impl<T: Copy> Copied<()> for T {}
#[diagnostic::do_not_recommend]
impl<T> Copied<((),)> for Iter<T> {}
#[diagnostic::do_not_recommend]
impl<T: Copy> Copied<((),)> for std::ops::Range<T> {}
#[diagnostic::do_not_recommend]
impl<T: Copy> Copied<((),)> for std::ops::RangeInclusive<T> {}

#[allow(clippy::should_implement_trait, reason = "they stand for those traits inside kernels")]
#[pto_macros::paths(AnyPaths)]
impl<T: KernelType> Val<T> {
    /// `T::default()`, which the host computes.
    pub fn default() -> Call<T>
    where
        T: Default,
    {
        Call::new(|_| parts(&T::default()))
    }

    /// `T::from(value)`: a conversion that loses nothing.
    pub fn from<U>(value: Val<U>) -> Call<T>
    where
        T: From<U>,
    {
        T::__body_from(value)
    }

    /// As Rust's `into`.
    pub fn into<U>(self) -> Call<U>
    where
        T: Into<U>,
    {
        T::__body_into(self)
    }

    /// A copy.
    pub fn clone<Kind>(self) -> Call<T>
    where
        T: Copied<Kind>,
    {
        Call::new(|_| self.parts)
    }

    /// As Rust's `into_iter`.
    pub fn into_iter(self) -> Call<Iter<<T as IntoIterator>::Item>>
    where
        T: IntoIterator,
    {
        Call::new(|builder| T::__source(builder, self.parts))
    }
}

#[pto_macros::paths(TryPaths)]
impl<T: Integer> Val<T> {
    /// `T::try_from(value)`
    pub fn try_from<U: Integer>(value: Val<U>) -> Call<Result<T, TryFromIntError>> {
        Call::new(move |builder| {
            let (value, own, other) = (value.operand(), T::SCALAR, U::SCALAR);
            let is_low =
                builder.compare_with(CompareOp::Lt, value, own.min_value().max(other.min_value()));
            let is_high =
                builder.compare_with(CompareOp::Gt, value, own.max_value().min(other.max_value()));
            let fails = builder.binary(BinaryOp::Or, is_low, is_high);
            let [tag, converted] = [fails, builder.cast(value, own)].map(Parts::from);
            Parts::many([
                tag,
                Parts::many([converted]),
                Parts::many([Parts::many([Parts::unit()])]),
            ])
        })
    }

    /// As Rust's `try_into`.
    pub fn try_into<U: Integer>(self) -> Call<Result<U, TryFromIntError>> {
        Val::<U>::try_from(self)
    }
}

/// A number, and the array of its bytes.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a number whose size is known")]
pub trait HasBytes: Number {
    type Bytes: KernelType;
}

macro_rules! sizes {
    ($($ty:ty)*) => {$(
        impl HasBytes for $ty {
            type Bytes = [u8; size_of::<$ty>()];
        }
    )*};
}

sizes!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f16 bf16 f32 f64);

/// How far each byte of a number, in the array's order, is shifted.
fn shifts(scalar: ir::Scalar, is_big_endian: bool) -> impl Iterator<Item = i128> {
    let last = scalar.size() - 1;
    (0..=last).map(move |n| i128::from(8 * if is_big_endian { last - n } else { n }))
}

fn to_bytes(builder: &mut Builder, number: Operand, is_big_endian: bool) -> Parts {
    let scalar = builder.scalar_of(number);
    let bits = builder.bitcast(number, scalar.unsigned());
    Parts::many(shifts(scalar, is_big_endian).map(|shift| {
        let shifted = builder.binary_with(BinaryOp::Shr, bits, shift);
        builder.cast(shifted, ir::Scalar::U8).into()
    }))
}

fn from_bytes(
    builder: &mut Builder,
    bytes: &Parts,
    scalar: ir::Scalar,
    is_big_endian: bool,
) -> Operand {
    let zero = ir::Constant::from_bits(scalar.unsigned(), 0).into();
    let bits = bytes.leaves().into_iter().zip(shifts(scalar, is_big_endian)).fold(
        zero,
        |bits, (byte, shift)| {
            let wide = builder.cast(byte, scalar.unsigned());
            let placed = builder.binary_with(BinaryOp::Shl, wide, shift);
            builder.binary(BinaryOp::Or, bits, placed)
        },
    );
    builder.bitcast(bits, scalar)
}

macro_rules! byte_methods {
    ($($to:ident $from:ident $is_big_endian:literal),*) => {
        #[pto_macros::paths(BytePaths)]
        impl<T: HasBytes> Val<T> {$(
            #[doc = concat!("As Rust's `", stringify!($to), "`.")]
            pub fn $to(self) -> Call<T::Bytes> {
                Call::new(move |builder| to_bytes(builder, self.operand(), $is_big_endian))
            }

            #[doc = concat!("`T::", stringify!($from), "(bytes)`")]
            pub fn $from(bytes: Val<T::Bytes>) -> Call<T> {
                Call::new(move |builder| from_bytes(builder, &bytes.parts, T::SCALAR, $is_big_endian))
            }
        )*}
    };
}

byte_methods!(to_le_bytes from_le_bytes false, to_ne_bytes from_ne_bytes false, to_be_bytes from_be_bytes true);
