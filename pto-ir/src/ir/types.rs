//! Types and constants.

use std::fmt;

use crate::keyword::keywords;

keywords! {
    /// A type that fits in a register.
    pub enum Scalar {
        Bool = "bool",
        I8 = "i8",
        I16 = "i16",
        I32 = "i32",
        I64 = "i64",
        Isize = "isize",
        U8 = "u8",
        U16 = "u16",
        U32 = "u32",
        U64 = "u64",
        Usize = "usize",
        F16 = "f16",
        Bf16 = "bf16",
        F32 = "f32",
        F64 = "f64",
        Half2 = "half2",
        Bf16x2 = "bf16x2",
    }
}

impl Scalar {
    /// The size in bytes, which is also the alignment.
    pub const fn size(self) -> u32 {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 | Self::Half2 | Self::Bf16x2 => 4,
            Self::I64 | Self::Isize | Self::U64 | Self::Usize | Self::F64 => 8,
        }
    }

    /// The size in bits.
    pub const fn bits(self) -> u32 {
        self.size() * 8
    }

    /// Whether this is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::Isize)
    }

    /// Whether this is an integer. `bool` is none.
    pub const fn is_integer(self) -> bool {
        self.is_signed()
            || matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::Usize)
    }

    /// Whether this is a single floating-point number.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// The type of each half, if this is a packed pair.
    pub const fn packed_half(self) -> Option<Self> {
        match self {
            Self::Half2 => Some(Self::F16),
            Self::Bf16x2 => Some(Self::Bf16),
            _ => None,
        }
    }

    /// The unsigned integer of the same size.
    pub const fn unsigned(self) -> Self {
        match (self, self.size()) {
            (Self::Isize | Self::Usize, _) => Self::Usize,
            (_, 1) => Self::U8,
            (_, 2) => Self::U16,
            (_, 4) => Self::U32,
            _ => Self::U64,
        }
    }

    /// The least value of an integer type.
    pub const fn min_value(self) -> i128 {
        if self.is_signed() { -(1 << (self.bits() - 1)) } else { 0 }
    }

    /// The greatest value of an integer type.
    pub const fn max_value(self) -> i128 {
        (1 << (self.bits() - self.is_signed() as u32)) - 1
    }
}

/// The hardware's lists of types for its operations. It hands `$callback` one row per list:
/// `Trait, predicate: types`.
macro_rules! type_lists {
    ($callback:ident) => {
        $callback! {
            RmaElement, supports_rma: i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32;
            ShuffleElement, supports_shuffle: i32 u32 i64 u64 f16 f32 half2;
            ReduceElement, supports_reduction: i32 u32 f32;
        }
    };
}

pub(crate) use type_lists;

macro_rules! list_predicates {
    ($($list:ident, $predicate:ident: $($member:ident)*;)*) => {
        impl Scalar {$(
            pub(crate) fn $predicate(self) -> bool {
                [$(stringify!($member)),*].contains(&self.name())
            }
        )*}
    };
}

type_lists!(list_predicates);

keywords! {
    /// Where a buffer lives.
    pub enum Space {
        /// Global memory that only its own PE can reach.
        Gm = "gm",
        /// Global memory at the same address on every PE.
        Sym = "sym",
        /// The Unified Buffer of one block.
        Ub = "ub",
    }
}

/// The type of a value or variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// One number or truth value.
    Scalar(Scalar),
    /// A bounded slice of elements.
    Buffer(Space, Scalar),
}

impl Type {
    /// The type itself if it is scalar, or else that of its elements.
    pub const fn element(self) -> Scalar {
        match self {
            Self::Scalar(scalar) | Self::Buffer(_, scalar) => scalar,
        }
    }

    /// Where a buffer lives.
    pub const fn space(self) -> Option<Space> {
        match self {
            Self::Scalar(_) => None,
            Self::Buffer(space, _) => Some(space),
        }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Buffer(space, element) => write!(f, "{space}<{element}>"),
        }
    }
}

/// A scalar known at compile time. Equality compares bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    scalar: Scalar,
    bits: u64,
}

impl Constant {
    /// The constant with the low bits of `bits`.
    pub const fn from_bits(scalar: Scalar, bits: u64) -> Self {
        let width = if matches!(scalar, Scalar::Bool) { 1 } else { scalar.bits() };
        Self { scalar, bits: bits & (u64::MAX >> (64 - width)) }
    }

    /// The integer `value`, wrapped into its type.
    pub const fn integer(scalar: Scalar, value: i128) -> Self {
        Self::from_bits(scalar, value as u64)
    }

    /// `true` or `false`.
    pub const fn boolean(value: bool) -> Self {
        Self::from_bits(Scalar::Bool, value as u64)
    }

    /// The number of a floating-point type that is nearest to `value`.
    pub fn float(scalar: Scalar, value: f64) -> Self {
        let bits = match scalar {
            Scalar::F16 => half::f16::from_f64(value).to_bits().into(),
            Scalar::Bf16 => half::bf16::from_f64(value).to_bits().into(),
            Scalar::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        Self::from_bits(scalar, bits)
    }

    /// The type.
    pub const fn scalar(self) -> Scalar {
        self.scalar
    }

    /// The bits, extended with zeros.
    pub const fn bits(self) -> u64 {
        self.bits
    }

    /// The value of an integer or `bool`.
    pub const fn as_integer(self) -> i128 {
        let unused = 128 - self.scalar.bits();
        let bits = self.bits as i128;
        if self.scalar.is_signed() { (bits << unused) >> unused } else { bits }
    }

    /// The value of a floating-point number.
    pub fn as_float(self) -> f64 {
        match self.scalar {
            Scalar::F16 => half::f16::from_bits(self.bits as u16).to_f64(),
            Scalar::Bf16 => half::bf16::from_bits(self.bits as u16).to_f64(),
            Scalar::F32 => f32::from_bits(self.bits as u32).into(),
            _ => f64::from_bits(self.bits),
        }
    }

    /// The low and the high half of a packed pair.
    pub fn halves(self) -> Option<[Self; 2]> {
        let half = self.scalar.packed_half()?;
        Some([self.bits, self.bits >> 16].map(|bits| Self::from_bits(half, bits)))
    }
}
