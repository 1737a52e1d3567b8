//! A call that has not been emitted yet.

use std::marker::PhantomData;

use super::requirement::{AnyChip, AnyMode};
use crate::ir::{Opcode, Operand, Operands};
use crate::stage::{Builder, KernelType, Layout, Parts, Val};

/// A call that returns an `R`, and needs the mode `M` and the chip `C`.
///
/// Kernel code sees only the `R`. Outside a kernel the call does nothing.
#[must_use = "this function works only inside a kernel"]
pub struct Call<R, M = AnyMode, C = AnyChip> {
    emit: Box<dyn FnOnce(&mut Builder) -> Parts>,
    marker: PhantomData<(R, M, C)>,
}

impl<R, M, C> Call<R, M, C> {
    pub(crate) fn new<P: Into<Parts>>(emit: impl FnOnce(&mut Builder) -> P + 'static) -> Self {
        Self { emit: Box::new(|builder| emit(builder).into()), marker: PhantomData }
    }

    pub(crate) fn emit(self, builder: &mut Builder) -> Parts {
        (self.emit)(builder)
    }

    /// This call, and then one that is made from its result.
    pub(crate) fn then<S>(
        self,
        next: impl FnOnce(Val<R>) -> Call<S, M, C> + 'static,
    ) -> Call<S, M, C> {
        let first = self.emit;
        Call::new(move |builder| next(Val::from_parts(first(builder))).emit(builder))
    }

    /// The same call, after some other statements.
    pub(crate) fn after(self, before: impl FnOnce(&mut Builder) + 'static) -> Self {
        let emit = self.emit;
        Self::new(move |builder| {
            before(builder);
            emit(builder)
        })
    }

    /// The same call, with other needs.
    pub(crate) fn requiring<OtherMode, OtherChip>(self) -> Call<R, OtherMode, OtherChip> {
        Call { emit: self.emit, marker: PhantomData }
    }

    /// The same call, without its result.
    pub(crate) fn discarded(self) -> Call<(), M, C> {
        self.then(|_| Call::new(|_| Parts::unit()))
    }

    /// A single operation. It has a result unless `R` is `()`.
    pub(crate) fn operation(opcode: Opcode, operands: &[Operand]) -> Self
    where
        R: KernelType,
    {
        Self { emit: emit_operation(opcode, operands.into(), R::__layout()), marker: PhantomData }
    }
}

// Not generic, so that users' crates do not compile it again for every type.
fn emit_operation(
    opcode: Opcode,
    operands: Operands,
    result: Layout,
) -> Box<dyn FnOnce(&mut Builder) -> Parts> {
    Box::new(move |builder| match result.ir_type() {
        Some(ty) => builder.compute(opcode, &operands, ty).into(),
        None => {
            builder.effect(opcode, &operands);
            Parts::unit()
        }
    })
}
