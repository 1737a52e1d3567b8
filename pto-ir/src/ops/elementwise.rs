//! The rows of the element-wise tile instructions.
//!
//! Each table hands its rows to a macro. The opcodes below and the functions that kernels call are
//! both made from them, so a new instruction needs only a row here and its arithmetic in the runtime.

use super::accepts::{Accepts, Case, Rule};
use super::intrinsic::{Line, Spread};
use super::limits::{A910, BASE, DIVIDENDS, FACTORS, FLOATS, SMALL, TOP_OF_UB, WIDE, takes};
use super::row::CostClass;
use crate::keyword::keywords;
use crate::types::Scalar::{I8, I32};

/// Rows are `Variant "spelling" function, bound of the element, cost class, formula`, and then
/// `[the 910's types, the 950's] [further rules, each with its chips]`.
macro_rules! unary_table {
    ($callback:ident) => {
        $callback! {
            Abs "abs" tabs, Number, Light, "|x|", [FLOATS, BASE.with(&[I8])] [];
            Neg "neg" tneg, Number, Light, "-x", [BASE, FACTORS] [];
            Relu "relu" trelu, Number, Light, "max(x, 0)", [FLOATS.with(&[I32]); 2] [];
            Exp "exp" texp, Float, Arithmetic, "exp(x)", [FLOATS; 2] [];
            Log "log" tlog, Float, Arithmetic, "ln(x)", [FLOATS; 2] [];
            Sqrt "sqrt" tsqrt, Float, Arithmetic, "sqrt(x)", [FLOATS; 2] [];
            Rsqrt "rsqrt" trsqrt, Float, Arithmetic, "1 / sqrt(x)", [FLOATS; 2] [];
            Recip "recip" trecip, Float, Divide, "1 / x", [FLOATS; 2] [A910 NotInPlace];
        }
    };
}

/// Rows are `Variant "spelling" functions, [cost classes], symbol, {what the chips accept}`. The
/// functions take a tile, a number, a column and a row as their second operand. The second class is
/// that for a number. The chips' types are given for a tile, for a number and for a line, and the
/// further rules are those for a number.
macro_rules! binary_table {
    ($callback:ident) => {
        $callback! {
            Add "add" tadd tadds trowexpandadd tcolexpandadd, [Arithmetic Light], "+",
                { [BASE, WIDE] [BASE, WIDE] [BASE, SMALL] [] };
            Sub "sub" tsub tsubs trowexpandsub tcolexpandsub, [Arithmetic Light], "-",
                { [BASE, WIDE] [BASE, WIDE] [BASE, SMALL] [] };
            Mul "mul" tmul tmuls trowexpandmul tcolexpandmul, [Arithmetic Light], "*",
                { [BASE, FACTORS] [BASE, FACTORS] [BASE, SMALL] [] };
            Div "div" tdiv tdivs trowexpanddiv tcolexpanddiv, [Divide Divide], "/",
                { [FLOATS, DIVIDENDS] [BASE, DIVIDENDS] [FLOATS, SMALL] [A910 IntegersNotInPlace] };
            Min "min" tmin tmins trowexpandmin tcolexpandmin, [Arithmetic Light], "min",
                { [BASE, WIDE] [BASE, WIDE] [BASE, SMALL] [] };
            Max "max" tmax tmaxs trowexpandmax tcolexpandmax, [Arithmetic Light], "max",
                { [BASE, WIDE] [BASE, WIDE] [BASE, SMALL] [] };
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

/// The entry of an instruction whose first source has these types.
macro_rules! accepts {
    ($types:expr $(, $chips:ident $rule:expr)*) => {
        const {
            Accepts {
                elements: &const { [takes(Case::Always, 1, $types)] },
                rules: &[$((Case::Always, $chips, $rule)),*],
            }
        }
    };
}

macro_rules! unary_opcodes {
    ($($op:ident $text:literal $name:ident, $bound:ident, $cost:ident, $formula:literal, $types:tt [$($chips:ident $rule:ident),*];)*) => {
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

            pub(super) const fn accepts(self) -> Accepts {
                match self {
                    $(Self::$op => accepts!($types $(, $chips Rule::$rule)*),)*
                }
            }
        }
    };
}

unary_table!(unary_opcodes);

macro_rules! binary_opcodes {
    ($(
        $op:ident $text:literal $($name:ident)*, [$cost:ident $scalar_cost:ident], $symbol:literal,
        { $tile:tt $number:tt $line:tt [$($chips:ident $rule:ident),*] };
    )*) => {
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

            pub(super) const fn accepts(self, spread: Spread) -> Accepts {
                match (self, spread) {$(
                    (Self::$op, Spread::Tile) => accepts!($tile),
                    (Self::$op, Spread::Scalar) => {
                        accepts!($number, A910 Rule::NotEmpty $(, $chips Rule::$rule)*)
                    }
                    (Self::$op, Spread::Each(Line::Row)) => accepts!($line, A910 TOP_OF_UB),
                    (Self::$op, Spread::Each(Line::Col)) => accepts!($line),
                )*}
            }
        }
    };
}

binary_table!(binary_opcodes);
