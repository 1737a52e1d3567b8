//! Tiles, and the routes between the buffers that hold them.

use std::fmt;

use super::Scalar;
use crate::keyword::keywords;

keywords! {
    /// A buffer on a core.
    pub enum Bank {
        /// The Unified Buffer of a vector core.
        Ub = "ub",
        /// L1 of a cube core.
        Mat = "mat",
        /// L0A.
        Left = "left",
        /// L0B.
        Right = "right",
        /// L0C.
        Acc = "acc",
        /// The bias table.
        Bias = "bias",
        /// The words that quantise each column on its way out of L0C.
        Scaling = "scaling",
        /// The MX scales of L0A.
        ScaleLeft = "scale_left",
        /// The MX scales of L0B.
        ScaleRight = "scale_right",
    }
}

/// The hardware's data paths. It hands `$callback` the banks that load from global memory, those
/// that store to it, and the moves between banks.
macro_rules! route_table {
    ($callback:ident) => {
        $callback! {
            load Ub Mat; store Ub Acc;
            move Ub => Ub, Mat => Left, Mat => Right, Acc => Mat, Mat => Bias, Mat => Scaling, Mat => ScaleLeft, Mat => ScaleRight
        }
    };
}

/// The types of a matrix product: `operands => accumulator`.
macro_rules! product_table {
    ($callback:ident) => {
        $callback! { f16 => f32, bf16 => f32, f32 => f32, i8 => i32 }
    };
}

pub(crate) use {product_table, route_table};

macro_rules! route_predicates {
    (load $($load:ident)*; store $($store:ident)*; move $($from:ident => $to:ident),*) => {
        impl Bank {
            pub(crate) fn loads(self) -> bool {
                matches!(self, $(Self::$load)|*)
            }

            pub(crate) fn stores(self) -> bool {
                matches!(self, $(Self::$store)|*)
            }

            pub(crate) fn moves_to(self, to: Self) -> bool {
                matches!((self, to), $((Self::$from, Self::$to))|*)
            }
        }
    };
}

route_table!(route_predicates);

macro_rules! product_predicate {
    ($($operand:ident => $sum:ident),*) => {
        impl Scalar {
            pub(crate) fn multiplies_into(self, sum: Self) -> bool {
                [$((stringify!($operand), stringify!($sum))),*].contains(&(self.name(), sum.name()))
            }
        }
    };
}

product_table!(product_predicate);

impl Bank {
    /// The hardware's name for it.
    pub const fn title(self) -> &'static str {
        match self {
            Self::Ub => "UB",
            Self::Mat => "L1",
            Self::Left => "L0A",
            Self::Right => "L0B",
            Self::Acc => "L0C",
            Self::Bias => "the bias table",
            Self::Scaling => "the fix-pipe buffer",
            Self::ScaleLeft => "the scales of L0A",
            Self::ScaleRight => "the scales of L0B",
        }
    }

    /// Whether it holds only the biases or the scales for another bank.
    pub const fn is_auxiliary(self) -> bool {
        matches!(self, Self::Bias | Self::Scaling | Self::ScaleLeft | Self::ScaleRight)
    }
}

/// The place, element type and capacity of a tile. Its valid region is known only at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileType {
    /// Where it is.
    pub bank: Bank,
    /// The type of its elements.
    pub element: Scalar,
    /// The most rows that can be valid.
    pub rows: u32,
    /// The most columns that can be valid, and the distance between rows.
    pub cols: u32,
}

impl TileType {
    /// The number of elements that it has room for.
    pub const fn capacity(self) -> u64 {
        self.rows as u64 * self.cols as u64
    }

    /// The bytes of all those elements.
    pub const fn bytes(self) -> u64 {
        self.capacity() * self.element.size() as u64
    }

    /// Whether its elements may become `to` on their way out. Only an accumulator converts.
    pub(crate) fn leaves_as(self, to: Scalar) -> bool {
        self.element == to
            || (self.bank == Bank::Acc
                && self.element == Scalar::F32
                && matches!(to, Scalar::F16 | Scalar::Bf16))
    }
}

impl fmt::Display for TileType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tile<{}, {}, {}, {}>", self.bank, self.element, self.rows, self.cols)
    }
}
