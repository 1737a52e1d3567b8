//! Rust's operators, and the built-in forms that are not plain calls.

use std::ops::{BitAnd, BitOr, BitXor, Neg, Not};

use super::requirement::ChipRequirement;
use super::scalar::{Element, Integer, Number, Scalar};
use super::{Call, Dim3, Team, TeamRank, Tile, TileBank, Ub};
use crate::chip::Target;
use crate::ir::{BinaryOp, CompareOp, Opcode, Operand, Space, StatementKind, Type, UnaryOp};
use crate::stage::{Parts, Val, constant, tuple};

macro_rules! binary_operators {
    ($($name:ident: $op:ident for [$($bound:tt)*];)*) => {$(
        pub fn $name<T: $($bound)*>(x: Val<T>, y: Val<T>) -> Call<T> {
            Call::operation(Opcode::Binary(BinaryOp::$op), &[x.operand(), y.operand()])
        }
    )*};
}

binary_operators! {
    add: Add for [Element];
    sub: Sub for [Element];
    mul: Mul for [Element];
    div: Div for [Element];
    rem: Rem for [Number];
    bit_and: And for [Scalar + BitAnd];
    bit_or: Or for [Scalar + BitOr];
    bit_xor: Xor for [Scalar + BitXor];
}

#[diagnostic::on_unimplemented(message = "`{Self}` is not a scalar that kernels can compare")]
pub trait Equatable {}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Equatable for T {}
#[diagnostic::do_not_recommend]
impl Equatable for Team {}
#[diagnostic::do_not_recommend]
impl Equatable for TeamRank {}

macro_rules! comparisons {
    ($($name:ident: $op:ident for [$($bound:tt)*];)*) => {$(
        pub fn $name<T: $($bound)*>(x: Val<T>, y: Val<T>) -> Call<bool> {
            Call::operation(Opcode::Compare(CompareOp::$op), &[x.operand(), y.operand()])
        }
    )*};
}

comparisons! {
    eq: Eq for [Equatable];
    ne: Ne for [Equatable];
    lt: Lt for [Scalar + PartialOrd];
    le: Le for [Scalar + PartialOrd];
    gt: Gt for [Scalar + PartialOrd];
    ge: Ge for [Scalar + PartialOrd];
}

pub fn shl<T: Integer, U: Integer>(x: Val<T>, amount: Val<U>) -> Call<T> {
    Call::operation(Opcode::Binary(BinaryOp::Shl), &[x.operand(), amount.operand()])
}

pub fn shr<T: Integer, U: Integer>(x: Val<T>, amount: Val<U>) -> Call<T> {
    Call::operation(Opcode::Binary(BinaryOp::Shr), &[x.operand(), amount.operand()])
}

pub fn neg<T: Element + Neg>(x: Val<T>) -> Call<T> {
    Call::operation(Opcode::Unary(UnaryOp::Neg), &[x.operand()])
}

pub fn not<T: Scalar + Not>(x: Val<T>) -> Call<T> {
    Call::operation(Opcode::Unary(UnaryOp::Not), &[x.operand()])
}

#[diagnostic::on_unimplemented(message = "cannot cast `{Self}` as `{To}`")]
pub trait CastsTo<To>: Scalar {}

#[diagnostic::do_not_recommend]
impl<T: Number, To: Number> CastsTo<To> for T {}
#[diagnostic::do_not_recommend]
impl<To: Integer> CastsTo<To> for bool {}

pub fn cast<To: Scalar, T: CastsTo<To>>(x: Val<T>) -> Call<To> {
    Call::new(move |builder| builder.cast(x.operand(), To::SCALAR))
}

pub fn dim3(x: Val<u32>, y: Val<u32>, z: Val<u32>) -> Call<Dim3> {
    Call::new(|_| Parts::Many([x, y, z].map(Val::into_parts).into()))
}

/// The first argument of `vf_call!`.
#[diagnostic::on_unimplemented(
    message = "expected a `dim3(..)` or a `u32` count of threads, found `{Self}`"
)]
pub trait Threads: Sized {
    fn dimensions(threads: Val<Self>) -> Val<Dim3>;
}

impl Threads for Dim3 {
    fn dimensions(threads: Val<Self>) -> Val<Dim3> {
        threads
    }
}

impl Threads for u32 {
    fn dimensions(count: Val<Self>) -> Val<Dim3> {
        Val::from_parts(tuple((count, constant(1u32), constant(1u32))).parts)
    }
}

/// `ub!(T, len)`
pub fn ub<T: Element>(len: usize) -> Call<Ub<T>> {
    Call::new(move |builder| {
        let result = builder.value(Type::Buffer(Space::Ub, T::SCALAR));
        builder.push(StatementKind::Allocate { result, len: len as u64, offset: None });
        Operand::Value(result)
    })
}

/// `tile!(T, ROWS, COLS, B)`
pub fn tile<T: Element, const ROWS: usize, const COLS: usize, B: TileBank>()
-> Call<Tile<T, ROWS, COLS, B>, B::Mode> {
    let ty = Tile::<T, ROWS, COLS, B>::TYPE;
    Call::new(move |builder| {
        let result = builder.value(Type::Tile(ty));
        builder.push(StatementKind::Allocate { result, len: ty.capacity(), offset: None });
        Operand::Value(result)
    })
}

/// Whether `rows * cols` elements fit the bank on every chip that `C` allows. Lowering checks
/// everything that is there together.
pub const fn fits<T, B: TileBank, C: ChipRequirement>(rows: usize, cols: usize) -> bool {
    let bytes = rows.saturating_mul(cols).saturating_mul(size_of::<T>()) as u64;
    let mut targets =
        if let Some(target) = &C::TARGET { std::slice::from_ref(target) } else { Target::ALL };
    while let [target, rest @ ..] = targets {
        if bytes > target.chip().capacity(B::BANK, false) {
            return false;
        }
        targets = rest;
    }
    true
}
