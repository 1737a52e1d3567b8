//! Atomics on the first element of a symmetric buffer, on any PE, and a lock built on them.
//!
//! A fetching atomic returns the old value, and is done on return. Its `_nbi` form writes that
//! value to `fetched` by the next `quiet`. The others complete as a blocking put does.

use super::scalar::{AmoAddend, AmoWord, Integer, SignalWord};
use super::{Buffer, Call, Symmetric, my_pe, quiet};
use crate::ir::{Amo, AmoOp, BinaryOp, CompareOp, Opcode, Operand, Reply, Scalar};
use crate::stage::{Arg, Builder, KernelType, Parts, constant};

/// Emits a remote atomic. The PE may be an `i32`, as in the vendors' calls.
pub(super) fn remote<R: KernelType>(op: AmoOp, reply: Reply, operands: &[Operand]) -> Call<R> {
    let mut operands = operands.to_vec();
    Call::new(move |builder| {
        operands[1 + op.arity()] = builder.cast(operands[1 + op.arity()], Scalar::U32);
        Call::<R>::operation(Opcode::Amo(Amo { op, reply }), &operands).emit(builder)
    })
}

/// Hands `$callback` its arguments and one row for each remote atomic, with the names that it has
/// when it discards, returns and defers the old value.
macro_rules! amo_table {
    (exchange $callback:ident $arguments:tt) => {
        $callback!($arguments Fetch [AmoWord] () () "Reads the element": [] fetch fetch_nbi);
        $callback!($arguments Swap [AmoWord] (value) () "Replaces the element with `value`": [set] swap swap_nbi);
        $callback!($arguments CompareSwap [AmoWord] (compare value) ()
            "Replaces the element with `value` if it has the bits of `compare`": [] compare_swap compare_swap_nbi);
    };
    (add $callback:ident $arguments:tt) => {
        $callback!($arguments Add [AmoAddend] (value) () "Adds `value` to the element": [add] fetch_add fetch_add_nbi);
    };
    (integer $callback:ident $arguments:tt) => {
        $callback!($arguments Add [AmoAddend + Integer] () (ONE) "Adds 1 to the element": [inc] fetch_inc fetch_inc_nbi);
        $callback!($arguments And [SignalWord] (value) () "Applies `& value` to the element": [and] fetch_and fetch_and_nbi);
        $callback!($arguments Or [SignalWord] (value) () "Applies `| value` to the element": [or] fetch_or fetch_or_nbi);
        $callback!($arguments Xor [SignalWord] (value) () "Applies `^ value` to the element": [xor] fetch_xor fetch_xor_nbi);
    };
}

/// Defines the three forms of one row. `$t` is the element type, and `$rank` that of a PE.
macro_rules! amo_forms {
    ([$($generics:tt)*] $t:ty, $rank:ty, $op:ident $values:tt $fixed:tt $doc:literal: [$($plain:ident)?] $fetching:ident $nbi:ident) => {
        amo_forms!(@discarding [$($plain)?] [$($generics)*] $t, $rank, $op $values $fixed $doc);
        amo_forms!(@one $fetching [$($generics)*] $t, $rank, $op Returned $t, () $values $fixed concat!($doc, ", and returns its old value."));
        amo_forms!(@one $nbi [$($generics)*] $t, $rank, $op Deferred (), (fetched) $values $fixed
            concat!($doc, ". Its old value is in `fetched` after `quiet`."));
    };
    (@discarding [] $($rest:tt)*) => {};
    (@discarding [$name:ident] $generics:tt $t:ty, $rank:ty, $op:ident $values:tt $fixed:tt $doc:literal) => {
        amo_forms!(@one $name $generics $t, $rank, $op Discarded (), () $values $fixed concat!($doc, "."));
    };
    (@one $name:ident [$($generics:tt)*] $t:ty, $rank:ty, $op:ident $reply:ident $result:ty,
     ($($fetched:ident)?) ($($value:ident)*) ($($fixed:ident)?) $doc:expr) => {
        #[doc = $doc]
        pub fn $name<$($generics)*>(
            $($fetched: Arg<impl Buffer<Element = $t>>,)?
            dst: Arg<impl Symmetric<Element = $t>>,
            $($value: Arg<$t>,)*
            pe: Arg<$rank>,
        ) -> Call<$result> {
            let operands = [
                dst.operand(),
                $($value.operand(),)*
                $($crate::stage::constant(<$t as $crate::lang::scalar::Number>::$fixed).operand(),)?
                pe.operand(),
                $($fetched.operand(),)?
            ];
            $crate::lang::amo::remote($crate::ir::AmoOp::$op, $crate::ir::Reply::$reply, &operands)
        }
    };
}

pub(super) use {amo_forms, amo_table};

macro_rules! generic_amo {
    (() $op:ident [$($bound:tt)*] $($row:tt)*) => {
        amo_forms!([T: $($bound)*] T, u32, $op $($row)*);
    };
}

amo_table!(exchange generic_amo ());
amo_table!(add generic_amo ());
amo_table!(integer generic_amo ());

/// Tries to take or to free a lock, and says whether that worked. It lives on PE 0, and holds 0 while
/// it is free, and otherwise its holder's PE plus 1.
fn exchange_lock(builder: &mut Builder, word: Operand, takes: bool) -> Operand {
    let (element, pe) = (builder.scalar_of(word), my_pe().emit(builder).leaves()[0]);
    let pe = builder.cast(pe, element);
    let (free, held) = (builder.number_like(pe, 0), builder.binary_with(BinaryOp::Add, pe, 1));
    let (from, to) = if takes { (free, held) } else { (held, free) };
    let opcode = Opcode::Amo(Amo { op: AmoOp::CompareSwap, reply: Reply::Returned });
    let old = builder.compute(opcode, &[word, from, to, constant(0u32).operand()], element);
    builder.compare(CompareOp::Eq, old, from)
}

/// Takes a lock if it is free, and says whether it was. The word must start as 0.
pub fn try_lock(word: Arg<impl Symmetric<Element: SignalWord>>) -> Call<bool> {
    Call::new(move |builder| exchange_lock(builder, word.operand(), true))
}

/// Waits until [`try_lock`] succeeds. In SIMT code, call it in one lane of a warp at a time.
pub fn lock(word: Arg<impl Symmetric<Element: SignalWord>>) -> Call<()> {
    Call::new(move |builder| {
        builder.repeat_until(|builder| exchange_lock(builder, word.operand(), true));
        Parts::unit()
    })
}

/// Calls `quiet`, and then frees a lock. Faults unless this PE holds it.
pub fn unlock(word: Arg<impl Symmetric<Element: SignalWord>>) -> Call<()> {
    Call::new(move |builder| {
        quiet().emit(builder);
        let was_held = exchange_lock(builder, word.operand(), false);
        let was_not = builder.compare_with(CompareOp::Eq, was_held, 0);
        builder.panic_if(was_not, "this PE frees a lock that it does not hold");
        Parts::unit()
    })
}
