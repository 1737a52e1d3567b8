//! The rows of the element-wise tile instructions.
//!
//! Each table hands its rows to a macro. The opcodes below and the functions that kernels call are
//! both made from them, so a new instruction needs only a row here and its arithmetic in the runtime.

use super::row::CostClass;
use crate::keyword::keywords;

/// Rows are `Variant "spelling" function, bound of the element, cost class, formula`.
macro_rules! unary_table {
    ($callback:ident) => {
        $callback! {
            Abs "abs" tabs, Number, Light, "|x|";
            Neg "neg" tneg, Number, Light, "-x";
            Relu "relu" trelu, Number, Light, "max(x, 0)";
            Exp "exp" texp, Float, Arithmetic, "exp(x)";
            Log "log" tlog, Float, Arithmetic, "ln(x)";
            Sqrt "sqrt" tsqrt, Float, Arithmetic, "sqrt(x)";
            Rsqrt "rsqrt" trsqrt, Float, Arithmetic, "1 / sqrt(x)";
            Recip "recip" trecip, Float, Divide, "1 / x";
        }
    };
}

/// Rows are `Variant "spelling" functions, [cost classes], symbol`. The functions take a tile, a
/// number, a column and a row as their second operand. The second class is that for a number.
macro_rules! binary_table {
    ($callback:ident) => {
        $callback! {
            Add "add" tadd tadds trowexpandadd tcolexpandadd, [Arithmetic Light], "+";
            Sub "sub" tsub tsubs trowexpandsub tcolexpandsub, [Arithmetic Light], "-";
            Mul "mul" tmul tmuls trowexpandmul tcolexpandmul, [Arithmetic Light], "*";
            Div "div" tdiv tdivs trowexpanddiv tcolexpanddiv, [Divide Divide], "/";
            Min "min" tmin tmins trowexpandmin tcolexpandmin, [Arithmetic Light], "min";
            Max "max" tmax tmaxs trowexpandmax tcolexpandmax, [Arithmetic Light], "max";
        }
    };
}

pub(crate) use {binary_table, unary_table};

macro_rules! takes_integers {
    (Number) => {
        true
    };
    (Float) => {
        false
    };
}

macro_rules! unary_opcodes {
    ($($op:ident $text:literal $name:ident, $bound:ident, $cost:ident, $formula:literal;)*) => {
        keywords! {
            /// An element-wise function of one tile.
            pub enum TileUnary {
                $($op = $text,)*
            }
        }

        impl TileUnary {
            /// Whether it is defined for integers, and not only for floats.
            pub const fn takes_integers(self) -> bool {
                match self {
                    $(Self::$op => takes_integers!($bound),)*
                }
            }

            pub(super) const fn cost(self) -> CostClass {
                match self {
                    $(Self::$op => CostClass::$cost,)*
                }
            }
        }
    };
}

unary_table!(unary_opcodes);

macro_rules! binary_opcodes {
    ($($op:ident $text:literal $($name:ident)*, [$cost:ident $scalar_cost:ident], $symbol:literal;)*) => {
        keywords! {
            /// An element-wise function of two operands.
            pub enum TileBinary {
                $($op = $text,)*
            }
        }

        impl TileBinary {
            pub(super) const fn cost(self, takes_number: bool) -> CostClass {
                match self {
                    $(Self::$op if takes_number => CostClass::$scalar_cost,)*
                    $(Self::$op => CostClass::$cost,)*
                }
            }
        }
    };
}

binary_table!(binary_opcodes);
