//! Types and tests of types that many signatures share.

use crate::ir::{Scalar, Type};

pub(super) const BOOL: Type = Type::Scalar(Scalar::Bool);
pub(super) const U32: Type = Type::Scalar(Scalar::U32);
pub(super) const USIZE: Type = Type::Scalar(Scalar::Usize);

pub(super) fn is_index(ty: Type) -> bool {
    matches!(ty, Type::Scalar(scalar) if scalar.is_integer())
}

pub(super) fn is_number(scalar: Scalar) -> bool {
    scalar.is_integer() || scalar.is_float()
}
