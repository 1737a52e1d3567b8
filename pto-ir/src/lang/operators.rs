//! The kernels' forms of Rust's operator traits.
//!
//! The macro puts these in place of the library's, in a `#[device] impl` and in bounds. Each method
//! `name` of the library's trait is `__body_name` here.

use super::scalar::{Element, Integer, Number, Scalar};
use super::{Call, Team, TeamRank};
use crate::ir::{BinaryOp, Opcode, UnaryOp};
use crate::stage::{KernelType, Parts, Val};

pub use super::comparison::{
    Comparison, PartialEq, PartialOrd, derived_eq, derived_partial_cmp, eq_of, partial_cmp_of,
};
pub use super::conversion::{CastsTo, From, Into, cast};
pub use super::iterator::{IntoIterator, Iterator};

/// A type that one operand holds, and whose operators are all built in.
pub trait Word {}

impl<T: Scalar> Word for T {}
impl Word for Team {}
impl Word for TeamRank {}

macro_rules! binary_operators {
    ($($operator:ident $method:ident $assigning:ident $assign:ident $symbol:literal $tiles:literal: $op:ident for [$($generics:tt)*] $right:ident;)*) => {pastey::paste! {$(
        #[diagnostic::on_unimplemented(
            message = $symbol,
            label = "no such operator in a kernel",
            note = $tiles,
            note = "for a type of your own, mark its `impl` of the operator `#[device]`"
        )]
        pub trait $operator<Right = Self>: KernelType + Sized {
            type Output: KernelType;
            fn [<__body_ $method>](left: Val<Self>, right: Val<Right>) -> Call<Self::Output>;
        }

        #[diagnostic::on_unimplemented(
            message = $symbol,
            label = "no such assigning operator in a kernel",
            note = $tiles,
            note = "for a type of your own, mark its `impl` of the assigning operator `#[device]`"
        )]
        pub trait $assigning<Right = Self>: KernelType + Sized {
            fn [<__body_ $assign>](left: Val<&'static mut Self>, right: Val<Right>) -> Call<()>;
        }

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $operator<$right> for T {
            type Output = T;

            fn [<__body_ $method>](left: Val<T>, right: Val<$right>) -> Call<T> {
                Call::operation(Opcode::Binary(BinaryOp::$op), &[left.operand(), right.operand()])
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $assigning<$right> for T {
            fn [<__body_ $assign>](left: Val<&'static mut T>, right: Val<$right>) -> Call<()> {
                update(BinaryOp::$op, left.parts, right.parts)
            }
        }
    )*}};
}

fn update(op: BinaryOp, left: Parts, right: Parts) -> Call<()> {
    Call::new(move |builder| {
        let old = left.target().read(builder).operand();
        let new = builder.binary(op, old, right.operand());
        left.target().write(builder, &new.into());
        Parts::unit()
    })
}

binary_operators! {
    Add add AddAssign add_assign "cannot add `{Right}` to `{Self}`"
        "tiles are added by `tadd(dst, x, y)`, or by `tadds` to a number; a buffer is advanced by `b.at(i)`; a narrow type is first cast `as f32`": Add for [T: Element] T;
    Sub sub SubAssign sub_assign "cannot subtract `{Right}` from `{Self}`"
        "tiles are subtracted by `tsub(dst, x, y)`, `tsubs` for a number, or `trowexpandsub` for a column": Sub for [T: Element] T;
    Mul mul MulAssign mul_assign "cannot multiply `{Self}` by `{Right}`"
        "tiles are multiplied by `tmul(dst, x, y)`, `tmuls` for a number, or `tmatmul` as matrices": Mul for [T: Element] T;
    Div div DivAssign div_assign "cannot divide `{Self}` by `{Right}`"
        "tiles are divided by `tdiv(dst, x, y)`, `tdivs` for a number, or `trowexpanddiv` for a column": Div for [T: Element] T;
    Rem rem RemAssign rem_assign "cannot take the remainder of `{Self}` by `{Right}`"
        "numbers have `%`": Rem for [T: Number] T;
    BitAnd bitand BitAndAssign bitand_assign "there is no `{Self} & {Right}`"
        "integers and `bool` have `&`": And for [T: Scalar + std::ops::BitAnd] T;
    BitOr bitor BitOrAssign bitor_assign "there is no `{Self} | {Right}`"
        "integers and `bool` have `|`": Or for [T: Scalar + std::ops::BitOr] T;
    BitXor bitxor BitXorAssign bitxor_assign "there is no `{Self} ^ {Right}`"
        "integers and `bool` have `^`": Xor for [T: Scalar + std::ops::BitXor] T;
    Shl shl ShlAssign shl_assign "there is no `{Self} << {Right}`"
        "integers have `<<`": Shl for [T: Integer, U: Integer] U;
    Shr shr ShrAssign shr_assign "there is no `{Self} >> {Right}`"
        "integers have `>>`": Shr for [T: Integer, U: Integer] U;
}

macro_rules! unary_operators {
    ($($operator:ident $method:ident $message:literal $note:literal;)*) => {pastey::paste! {$(
        #[diagnostic::on_unimplemented(message = $message, note = $note)]
        pub trait $operator: KernelType + Sized {
            type Output: KernelType;
            fn [<__body_ $method>](operand: Val<Self>) -> Call<Self::Output>;
        }

        #[diagnostic::do_not_recommend]
        impl<T: Scalar + std::ops::$operator> $operator for T {
            type Output = T;

            fn [<__body_ $method>](operand: Val<T>) -> Call<T> {
                Call::operation(Opcode::Unary(UnaryOp::$operator), &[operand.operand()])
            }
        }
    )*}};
}

unary_operators! {
    Neg neg "a `{Self}` has no sign" "signed numbers have `-`, and a generic one needs the bound `Neg`; a tile is negated by `tneg`";
    Not not "there is no `!{Self}`" "integers and `bool` have `!`";
}
