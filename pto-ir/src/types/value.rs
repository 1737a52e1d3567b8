//! Types and constants.

use std::fmt;

use super::{FifoType, Scalar, TileType};
use crate::keyword::keywords;

/// The most dimensions of a view.
pub const MAX_RANK: usize = 5;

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
    /// A handle to a FIFO of a mixed kernel.
    Fifo(FifoType),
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
            Self::Fifo(_) | Self::Session(_) | Self::Event | Self::Ccu => Scalar::U64,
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
            Self::Fifo(fifo) => write!(f, "{fifo}"),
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
            narrow if narrow.is_narrow() => narrow.values()[self.bits as usize].into(),
            _ => f64::from_bits(self.bits),
        }
    }

    /// The low and the high half of a packed pair.
    pub fn halves(self) -> Option<[Self; 2]> {
        let half = self.scalar.packed_half()?;
        Some([self.bits, self.bits >> 16].map(|bits| Self::from_bits(half, bits)))
    }
}
