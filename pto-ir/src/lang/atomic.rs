//! Atomics on this PE's memory. Each acts on a buffer's first element and returns its old value.

use super::{Buffer, Call, Gm, Sym, Ub, bf16, bf16x2, f16, half2};
use crate::ir::{AtomicOp, Opcode, atomic_table};
use crate::stage::Arg;

macro_rules! atomic_traits {
    ($($family:ident: $($op:ident)*; $($anywhere:ident)*; $($global:ident)*;)*) => {$(
        #[doc = concat!("A buffer on which the hardware has these atomics:", $(" `", stringify!($op), "`",)* ".")]
        #[diagnostic::on_unimplemented(
            message = "the hardware has no such atomic on a `{Self}`",
            note = "pass a buffer, such as `b.at(i)`, and not an element",
            note = "64-bit atomics exist only in global memory, and each operation takes only some types"
        )]
        pub trait $family: Buffer {}

        $(
            impl $family for Gm<$anywhere> {}
            impl $family for Sym<$anywhere> {}
            impl $family for Ub<$anywhere> {}
        )*
        $(
            impl $family for Gm<$global> {}
            impl $family for Sym<$global> {}
        )*
    )*};
}

atomic_table!(atomic_traits);

macro_rules! atomics {
    ($($(#[$meta:meta])* $name:ident: $op:ident for $family:ident;)*) => {$(
        $(#[$meta])*
        /// Returns the old value.
        pub fn $name<B: $family>(buffer: Arg<B>, value: Arg<B::Element>) -> Call<B::Element> {
            Call::operation(Opcode::Atomic(AtomicOp::$op), &[buffer.operand(), value.operand()])
        }
    )*};
}

atomics! {
    /// Adds `value` to the first element; integers wrap.
    atomic_add: Add for AtomicArithmetic;
    /// Subtracts `value` from the first element; integers wrap.
    atomic_sub: Sub for AtomicArithmetic;
    /// Lowers the first element to `value`, if that is less.
    atomic_min: Min for AtomicArithmetic;
    /// Raises the first element to `value`, if that is greater.
    atomic_max: Max for AtomicArithmetic;
    /// Replaces the first element with `value`.
    atomic_exch: Exch for AtomicExchange;
    /// Applies `& value` to the first element.
    atomic_and: And for AtomicBitwise;
    /// Applies `| value` to the first element.
    atomic_or: Or for AtomicBitwise;
    /// Applies `^ value` to the first element.
    atomic_xor: Xor for AtomicBitwise;
    /// Counts the first element up, and back to 0 once it has reached `value`.
    atomic_inc: Inc for AtomicCounter;
    /// Counts the first element down, and back to `value` from 0 or from above `value`.
    atomic_dec: Dec for AtomicCounter;
}

/// Replaces the first element with `value` if it has the bits of `compare`. Returns the old value.
pub fn atomic_cas<B: AtomicExchange>(
    buffer: Arg<B>,
    compare: Arg<B::Element>,
    value: Arg<B::Element>,
) -> Call<B::Element> {
    Call::operation(
        Opcode::Atomic(AtomicOp::Cas),
        &[buffer.operand(), compare.operand(), value.operand()],
    )
}
