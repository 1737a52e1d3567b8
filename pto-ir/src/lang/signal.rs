//! Signals: updating one on a peer, and waiting for those on this PE.

use std::marker::PhantomData;

use super::amo::remote;
use super::choice::choose;
use super::scalar::{Element, SignalWord};
use super::{Buffer, Call, Cmp, Gm, Sym, Symmetric, Ub, Update, my_pe};
use crate::ir::{AmoOp, Intrinsic, Opcode, Operand, Quantifier, Reply, Watch};
use crate::stage::{Arg, KernelType, Layout, Val, tuple};

/// Sets, or atomically adds to, the first element of `signal` on `pe`.
pub fn signal_op<T: SignalWord>(
    signal: Arg<impl Symmetric<Element = T>>,
    value: Arg<T>,
    update: Arg<Update>,
    pe: Arg<u32>,
) -> Call<()> {
    let operands = [signal.operand(), value.operand(), pe.operand()];
    choose(update, |update| remote(update.into(), Reply::Discarded, &operands))
}

/// Reads the first element of `signal` on this PE, atomically.
pub fn signal_fetch<T: SignalWord>(signal: Arg<impl Symmetric<Element = T>>) -> Call<T> {
    my_pe().then(move |pe| remote(AmoOp::Fetch, Reply::Returned, &[signal.operand(), pe.operand()]))
}

/// Signals of which some are left out: `signals.except(mask)`.
pub struct Masked<B, S>(PhantomData<(B, S)>);

impl<B: Buffer, S: Buffer> KernelType for Masked<B, S> {
    fn __layout() -> Layout {
        <(B, S)>::__layout()
    }
}

#[pto_macros::paths(BufferPaths)]
impl<B: Buffer> Val<B> {
    /// These signals, without those whose element of `mask` is not 0.
    pub fn except<S: Buffer<Element = i32>>(self, mask: Arg<S>) -> Call<Masked<B, S>> {
        Call::new(move |_| tuple((self, mask)).into_parts())
    }
}

/// A buffer of `T` on this PE, or a [`Masked`] one.
#[diagnostic::on_unimplemented(
    message = "expected signals of type `{T}` on this PE, found `{Self}`"
)]
pub trait Signals<T>: KernelType {}

#[diagnostic::do_not_recommend]
impl<B: Buffer, S: Buffer> Signals<B::Element> for Masked<B, S> {}

/// What signals are compared with: one `T` for all, or a buffer with one for each.
#[diagnostic::on_unimplemented(message = "expected a `{T}` or a buffer of them, found `{Self}`")]
pub trait Expected<T>: KernelType {}

#[diagnostic::do_not_recommend]
impl<T: Element> Expected<T> for T {}

macro_rules! signal_buffers {
    ($($buffer:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Element> Signals<T> for $buffer<T> {}
        #[diagnostic::do_not_recommend]
        impl<T: Element> Expected<T> for $buffer<T> {}
    )*};
}

signal_buffers!(Gm Sym Ub);

/// Emits a wait or a test. `signals` is a buffer, and perhaps a mask.
pub(super) fn watch<R: KernelType>(
    (blocks, quantifier): (bool, Quantifier),
    cmp: Arg<Cmp>,
    signals: &[Operand],
    others: &[Operand],
) -> Call<R> {
    choose(cmp, |comparison| {
        let opcode = Opcode::Intrinsic(Intrinsic::Watch(Watch { blocks, quantifier, comparison }));
        Call::operation(opcode, &[&signals[..1], others, &signals[1..]].concat())
    })
}

/// Waits until [`test()`] holds.
pub fn wait_until<T: SignalWord>(
    signal: Arg<impl Buffer<Element = T>>,
    cmp: Arg<Cmp>,
    value: Arg<T>,
) -> Call<()> {
    watch::<T>((true, Quantifier::First), cmp, &[signal.operand()], &[value.operand()]).discarded()
}

/// Whether `element cmp value` holds for the first element of `signal`.
pub fn test<T: SignalWord>(
    signal: Arg<impl Buffer<Element = T>>,
    cmp: Arg<Cmp>,
    value: Arg<T>,
) -> Call<bool> {
    watch((false, Quantifier::First), cmp, &[signal.operand()], &[value.operand()])
}

macro_rules! watches {
    ($($(#[$meta:meta])* $name:ident($($indices:ident)?) -> $result:ty: $blocks:literal $quantifier:ident;)*) => {$(
        $(#[$meta])*
        pub fn $name<T: SignalWord>(
            signals: Arg<impl Signals<T>>,
            $($indices: Arg<impl Buffer<Element = usize>>,)?
            cmp: Arg<Cmp>,
            value: Arg<impl Expected<T>>,
        ) -> Call<$result> {
            let others = [value.operand() $(, $indices.operand())?];
            watch(($blocks, Quantifier::$quantifier), cmp, &signals.into_parts().leaves(), &others)
        }
    )*};
}

watches! {
    /// Waits until [`test_all`] holds.
    wait_until_all() -> (): true All;
    /// Waits until [`test_any`] finds a signal, unless there are none, and returns its result.
    wait_until_any() -> usize: true Any;
    /// Waits until [`test_some`] finds a signal, unless there are none, and returns its result.
    wait_until_some(indices) -> usize: true Some;
    /// Whether `signal cmp value` holds for every signal.
    test_all() -> bool: false All;
    /// The least index at which `signal cmp value` holds, or `usize::MAX`.
    test_any() -> usize: false Any;
    /// Writes each index at which `signal cmp value` holds to `indices`, and returns their number.
    test_some(indices) -> usize: false Some;
}
