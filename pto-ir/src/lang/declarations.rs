//! The built-in forms that are not plain calls.

use super::requirement::{ChipRequirement, Mixed};
use super::scalar::{Element, TileElement};
use super::{Call, Dim3, Fifo, Storable, Tile, TileBank, Ub};
use crate::chip::Target;
use crate::ir::{Operand, Space, StatementKind, Type};
use crate::stage::{Parts, Val, constant, tuple};

pub fn dim3(x: Val<u32>, y: Val<u32>, z: Val<u32>) -> Call<Dim3> {
    Call::new(|_| Parts::Many([x, y, z].map(Val::into_parts).into()))
}

/// `std::cmp::min`
pub fn min<T: Element>(x: Val<T>, y: Val<T>) -> Call<T> {
    x.min(y)
}

/// `std::cmp::max`
pub fn max<T: Element>(x: Val<T>, y: Val<T>) -> Call<T> {
    x.max(y)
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
pub fn ub<T: Storable>(len: usize) -> Call<Ub<T>> {
    Call::new(move |builder| {
        let record = T::__record();
        let result = builder.value(Type::Buffer(Space::Ub, record.word()));
        builder.annotate(Operand::Value(result), &record);
        builder.push(StatementKind::Allocate {
            result,
            len: (len * record.words()) as u64,
            offset: None,
        });
        Operand::Value(result)
    })
}

/// `tile!(T, ROWS, COLS, B)`
pub fn tile<T: TileElement, const ROWS: usize, const COLS: usize, B: TileBank>()
-> Call<Tile<T, ROWS, COLS, B>, B::Mode> {
    let ty = Tile::<T, ROWS, COLS, B>::TYPE;
    Call::new(move |builder| {
        let result = builder.value(Type::Tile(ty));
        builder.push(StatementKind::Allocate { result, len: ty.capacity(), offset: None });
        Operand::Value(result)
    })
}

/// `fifo!(T, R, C, D, PR, PC)`
pub fn fifo<
    T: TileElement,
    const R: usize,
    const C: usize,
    const D: usize,
    const PR: usize,
    const PC: usize,
>() -> Call<Fifo<T, R, C, D, PR, PC>, Mixed> {
    Call::new(|builder| {
        let result = builder.value(Type::Fifo(Fifo::<T, R, C, D, PR, PC>::TYPE));
        builder.push(StatementKind::Allocate { result, len: 0, offset: None });
        Operand::Value(result)
    })
}

/// Fails the build with the rule that a FIFO breaks.
pub const fn check_fifo<
    T: TileElement,
    const R: usize,
    const C: usize,
    const D: usize,
    const PR: usize,
    const PC: usize,
>() -> bool {
    if let Some(complaint) = Fifo::<T, R, C, D, PR, PC>::TYPE.complaint() {
        panic!("{}", complaint);
    }
    true
}

/// Whether every chip that `C` allows has tiles of `T`.
pub const fn has_element<T: TileElement, C: ChipRequirement>() -> bool {
    match (T::SCALAR.family(), C::TARGET) {
        (Some(family), Some(target)) => family as u8 == target.chip().family as u8,
        (family, _) => family.is_none(),
    }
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
