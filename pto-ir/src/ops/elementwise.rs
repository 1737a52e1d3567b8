//! The rows of the element-wise tile instructions.
//!
//! Each table hands its rows to a macro. The opcodes below and the functions that kernels call are
//! both made from them, so a new instruction needs only a row here and its arithmetic in the runtime.

use super::accepts::{Accepts, Rule};
use super::intrinsic::{Line, Spread};
use super::limits::{
    A910, BASE, DIVIDENDS, FACTORS, FLOATS, INTEGERS, SMALL, TOP_OF_UB, WIDE, accepts,
};
use super::row::CostClass;
use crate::keyword::keywords;
use crate::types::Scalar::{self, F32, I8, I32, I64, U8};
use crate::types::TypeSet;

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
            Not "not" tnot, Integer, Light, "!x", [INTEGERS; 2] [];
        }
    };
}

/// Rows are `Variant "name" bound of the element, formula`, and then a line for each kind of second
/// operand: `kind function cost [the 910's types, the 950's] [further rules, each with its chips]`.
macro_rules! binary_table {
    ($callback:ident) => {
        $callback! {
            Add "add" Number, "x + y" {
                Tile tadd Arithmetic [BASE, WIDE] [];
                Number tadds Light [BASE, WIDE] [A910 Rule::NotEmpty];
                Row trowexpandadd Arithmetic [BASE, SMALL] [A910 TOP_OF_UB];
                Col tcolexpandadd Arithmetic [BASE, SMALL] [];
            }
            Sub "sub" Number, "x - y" {
                Tile tsub Arithmetic [BASE, WIDE] [];
                Number tsubs Light [BASE, WIDE] [A910 Rule::NotEmpty];
                Row trowexpandsub Arithmetic [BASE, SMALL] [A910 TOP_OF_UB];
                Col tcolexpandsub Arithmetic [BASE, SMALL] [];
            }
            Mul "mul" Number, "x * y" {
                Tile tmul Arithmetic [BASE, FACTORS] [];
                Number tmuls Light [BASE, FACTORS] [A910 Rule::NotEmpty];
                Row trowexpandmul Arithmetic [BASE, SMALL] [A910 TOP_OF_UB];
                Col tcolexpandmul Arithmetic [BASE, SMALL] [];
            }
            Div "div" Number, "x / y" {
                Tile tdiv Divide [FLOATS, DIVIDENDS] [];
                Number tdivs Divide [BASE, DIVIDENDS] [A910 Rule::NotEmpty, A910 Rule::IntegersNotInPlace];
                Row trowexpanddiv Divide [FLOATS, SMALL] [A910 TOP_OF_UB];
                Col tcolexpanddiv Divide [FLOATS, SMALL] [];
            }
            Min "min" Number, "min(x, y)" {
                Tile tmin Arithmetic [BASE, WIDE] [];
                Number tmins Light [BASE, WIDE] [A910 Rule::NotEmpty];
                Row trowexpandmin Arithmetic [BASE, SMALL] [A910 TOP_OF_UB];
                Col tcolexpandmin Arithmetic [BASE, SMALL] [];
            }
            Max "max" Number, "max(x, y)" {
                Tile tmax Arithmetic [BASE, WIDE] [];
                Number tmaxs Light [BASE, WIDE] [A910 Rule::NotEmpty];
                Row trowexpandmax Arithmetic [BASE, SMALL] [A910 TOP_OF_UB];
                Col tcolexpandmax Arithmetic [BASE, SMALL] [];
            }
            And "and" Integer, "x & y" {
                Tile tand Arithmetic [INTEGERS; 2] [];
                Number tands Arithmetic [INTEGERS; 2] [A910 Rule::NotInPlace];
            }
            Or "or" Integer, "x | y" {
                Tile tor Arithmetic [INTEGERS; 2] [];
                Number tors Arithmetic [INTEGERS; 2] [A910 Rule::NotInPlace];
            }
            Xor "xor" Integer, "x ^ y" {
                Tile txor Composite [INTEGERS; 2] [A910 Rule::Distinct];
                Number txors Composite [INTEGERS; 2] [A910 Rule::NotInPlace];
            }
            Shl "shl" Integer, "x << y" {
                Tile tshl Serial [INTEGERS, INTEGERS.with(&[I64])] [];
                Number tshls Arithmetic [INTEGERS.without(&[I8, U8]), INTEGERS.with(&[I64])] [];
            }
            Shr "shr" Integer, "x >> y" {
                Tile tshr Serial [INTEGERS, INTEGERS.with(&[I64])] [];
                Number tshrs Arithmetic [INTEGERS.without(&[I8, U8]), INTEGERS.with(&[I64])] [];
            }
            Fmod "fmod" Number, "x - trunc(x / y) * y" {
                Tile tfmod Composite [TypeSet::of(&[F32]), DIVIDENDS.without(&[I64, Scalar::U64])] [];
                Number tfmods Composite [TypeSet::of(&[F32]), DIVIDENDS.without(&[I64, Scalar::U64])] [];
            }
            Rem "rem" Number, "x - floor(x / y) * y" {
                Tile trem Composite [TypeSet::of(&[F32, I32]), DIVIDENDS] [];
                Number trems Composite [TypeSet::of(&[F32, I32]), DIVIDENDS] [];
            }
            Pow "pow" Number, "x to the power of y" {
                Tile tpow Serial [INTEGERS.with(&[F32]), SMALL] [];
                Number tpows Serial [INTEGERS.with(&[F32]), SMALL] [];
            }
            Prelu "prelu" Float, "if x > 0 { x } else { x * y }" {
                Tile tprelu Composite [FLOATS; 2] [A910 Rule::Distinct];
                Number tlrelu Light [FLOATS; 2] [];
            }
        }
    };
}

pub(crate) use {binary_table, unary_table};

macro_rules! takes {
    (Number, $element:ident) => {
        $element.is_integer() || $element.is_float()
    };
    (Float, $element:ident) => {
        $element.is_float()
    };
    (Integer, $element:ident) => {
        $element.is_integer()
    };
}

macro_rules! spread {
    (Tile) => {
        Spread::Tile
    };
    (Number) => {
        Spread::Scalar
    };
    ($line:ident) => {
        Spread::Each(Line::$line)
    };
}

pub(crate) use spread;

macro_rules! unary_opcodes {
    ($($op:ident $text:literal $name:ident, $bound:ident, $cost:ident, $formula:literal, $types:tt [$($chips:ident $rule:ident),*];)*) => {
        keywords! {
            /// An element-wise function of one tile.
            pub enum TileUnary {
                $($op = $text,)*
            }
        }

        impl TileUnary {
            /// Whether it is defined for elements of this type.
            pub const fn takes(self, element: Scalar) -> bool {
                match self {
                    $(Self::$op => takes!($bound, element),)*
                }
            }

            pub(super) const fn cost(self) -> CostClass {
                match self {
                    $(Self::$op => CostClass::$cost,)*
                }
            }

            pub(super) const fn accepts(self) -> Accepts {
                match self {
                    $(Self::$op => accepts!(1: $types $(, $chips Rule::$rule)*),)*
                }
            }
        }
    };
}

unary_table!(unary_opcodes);

macro_rules! binary_opcodes {
    ($($op:ident $text:literal $bound:ident, $formula:literal {
        $($kind:ident $name:ident $cost:ident $types:tt [$($chips:ident $rule:expr),*];)*
    })*) => {
        keywords! {
            /// An element-wise function of two operands.
            pub enum TileBinary {
                $($op = $text,)*
            }
        }

        impl TileBinary {
            /// The functions, each with every kind of second operand that it can have.
            pub(super) const FORMS: &[(Self, Spread)] = &[$($((Self::$op, spread!($kind)),)*)*];

            /// Whether it is defined for elements of this type.
            pub const fn takes(self, element: Scalar) -> bool {
                match self {
                    $(Self::$op => takes!($bound, element),)*
                }
            }

            /// The spelling, the cost and the chips' limits of one of its [`FORMS`](Self::FORMS).
            pub(super) const fn form(self, spread: Spread) -> (&'static str, CostClass, Accepts) {
                match (self, spread) {
                    $($((Self::$op, spread!($kind)) => (stringify!($name), CostClass::$cost, accepts!(1: $types $(, $chips $rule)*)),)*)*
                    _ => panic!("no opcode has this form"),
                }
            }
        }
    };
}

binary_table!(binary_opcodes);
