//! The types that fit in a register, and the hardware's lists of them.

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
        F8e4m3 = "f8e4m3",
        F8e5m2 = "f8e5m2",
        F8e8m0 = "f8e8m0",
        Hif8 = "hif8",
        F4e2m1x2 = "f4e2m1x2",
        F4e1m2x2 = "f4e1m2x2",
        I4x2 = "i4x2",
    }
}

impl Scalar {
    /// The size in bytes, which is also the alignment.
    pub const fn size(self) -> u32 {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::F8e4m3 | Self::F8e5m2 | Self::F8e8m0 | Self::Hif8 => 1,
            Self::F4e2m1x2 | Self::F4e1m2x2 | Self::I4x2 => 1,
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
            TileNumber, supports_tile_arithmetic: i8 u8 i16 u16 i32 u32 i64 f16 bf16 f32;
            TileAddend, supports_tile_add: i8 i16 i32 f16 bf16 f32;
            SignalWord, supports_signal: i32 u32 i64 u64;
            AmoWord, supports_remote_exchange: i32 u32 i64 u64 f32 f64;
            AmoAddend, supports_remote_add: i8 i16 i32 u32 i64 u64 f16 bf16 f32 f64;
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
