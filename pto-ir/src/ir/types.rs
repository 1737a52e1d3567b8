//! Types and constants.

use std::fmt;

use super::TileType;
use crate::keyword::keywords;

/// The most dimensions of a view.
pub const MAX_RANK: usize = 5;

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

keywords! {
    /// Where a buffer lives.
    pub enum Space {
        /// Global memory that only its own PE can reach.
        Gm = "gm",
        /// Global memory at the same address on every PE.
        Sym = "sym",
        /// The Unified Buffer of one block.
        Ub = "ub",
        /// A given PE's copy of symmetric memory.
        Peer = "peer",
    }
}

keywords! {
    /// The engine that a session asks for.
    pub enum EngineChoice {
        Auto = "auto",
        Sdma = "sdma",
        Urma = "urma",
    }
}

/// The type of a value or variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// One number or truth value.
    Scalar(Scalar),
    /// A bounded slice of elements.
    Buffer(Space, Scalar),
    /// A strided tensor in global memory.
    View(Space, Scalar),
    /// A handle to a tile.
    Tile(TileType),
    /// A queue of background transfers.
    Session(EngineChoice),
    /// The end of a background transfer.
    Event,
    /// A collective that the host has registered.
    Ccu,
}

impl Type {
    /// The type itself if it is scalar, or else that of its elements. A handle is a word.
    pub const fn element(self) -> Scalar {
        match self {
            Self::Scalar(scalar) | Self::Buffer(_, scalar) | Self::View(_, scalar) => scalar,
            Self::Tile(tile) => tile.element,
            Self::Session(_) | Self::Event | Self::Ccu => Scalar::U64,
        }
    }

    /// Where a buffer or view lives.
    pub const fn space(self) -> Option<Space> {
        match self {
            Self::Buffer(space, _) | Self::View(space, _) => Some(space),
            _ => None,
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
            Self::View(space, element) => write!(f, "view<{space}, {element}>"),
            Self::Tile(tile) => write!(f, "{tile}"),
            Self::Session(engine) => write!(f, "session<{engine}>"),
            Self::Event => f.write_str("event"),
            Self::Ccu => f.write_str("ccu"),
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
