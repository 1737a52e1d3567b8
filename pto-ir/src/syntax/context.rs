//! The handle through which a kernel's body builds IR.

use std::cell::{RefCell, RefMut};
use std::marker::PhantomData;
use std::sync::Arc;

use crate::ir::{Message, Operand, OutputStream, StatementKind};
use crate::lang::Call;
use crate::lang::requirement::{Allows, Provides};
use crate::lang::scalar::Scalar;
use crate::location::{InlinedCall, Location};
use crate::stage::{Builder, Parts, Source, Span, Val};

/// Only [`Call`] has this trait. It exists for its error message.
#[diagnostic::on_unimplemented(
    message = "this function cannot be called from a kernel",
    note = "mark it `#[device]`, or compute a constant with it inside `const {{ .. }}`"
)]
pub trait KernelCall {
    type Result;
    type Mode;
    type Chip;
    fn into_call(self) -> Call<Self::Result, Self::Mode, Self::Chip>;
}

#[diagnostic::do_not_recommend]
impl<R, M, C> KernelCall for Call<R, M, C> {
    type Result = R;
    type Mode = M;
    type Chip = C;

    fn into_call(self) -> Self {
        self
    }
}

/// Builds the body of one kernel or helper, whose mode is `M` and whose chip is `C`.
pub struct Context<'a, M, C> {
    builder: RefCell<&'a mut Builder>,
    source: &'static Source,
    file: Arc<str>,
    inlined: Option<Arc<InlinedCall>>,
    marker: PhantomData<(M, C)>,
}

impl<'a, M, C> Context<'a, M, C> {
    pub(super) fn new(
        builder: &'a mut Builder,
        source: &'static Source,
        inlined: Option<InlinedCall>,
    ) -> Self {
        let (file, inlined) = (source.file.into(), inlined.map(Arc::new));
        Self { builder: RefCell::new(builder), source, file, inlined, marker: PhantomData }
    }

    /// The builder, set to give its statements the location `at`.
    pub(super) fn builder(&self, at: Span) -> RefMut<'_, Builder> {
        let mut builder = RefMut::map(self.builder.borrow_mut(), |builder| &mut **builder);
        builder.location =
            Location { inlined: self.inlined.clone(), ..self.source.locate(self.file.clone(), at) };
        builder
    }

    /// Emits a call, if this mode and chip have what it needs.
    pub fn call<F: KernelCall>(&self, at: Span, call: F) -> Val<F::Result>
    where
        M: Allows<F::Mode>,
        C: Provides<F::Chip>,
    {
        Val::from_parts(call.into_call().emit(&mut self.builder(at)))
    }

    pub fn printable<T: Scalar>(&self, value: Val<T>) -> Operand {
        value.operand()
    }

    pub fn print(&self, at: Span, to_stderr: bool, format: &str, arguments: &[Operand]) -> Val<()> {
        let stream = if to_stderr { OutputStream::Stderr } else { OutputStream::Stdout };
        let message = Message { format: format.into(), arguments: arguments.into() };
        self.builder(at).push(StatementKind::Print { stream, message });
        Val::from_parts(Parts::unit())
    }

    pub fn panic(&self, at: Span, format: &str, arguments: &[Operand]) {
        let message = Message { format: format.into(), arguments: arguments.into() };
        self.builder(at).push(StatementKind::Panic { message });
    }
}
