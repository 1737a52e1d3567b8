//! The handle through which a kernel's body builds IR.

use std::cell::{RefCell, RefMut};
use std::marker::PhantomData;
use std::sync::Arc;

use crate::lang::Call;
use crate::lang::requirement::{Allows, Provides};
use crate::location::{InlinedCall, Location};
use crate::stage::{Builder, Source, Span, Val};

/// What a function that kernels can call returns.
#[diagnostic::on_unimplemented(
    message = "this function cannot be called from a kernel",
    label = "it is an ordinary function",
    note = "mark it `#[device]`, or `#[device(host)]` if the host calls it too",
    note = "or compute a constant with it inside `const {{ .. }}`"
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

/// The source of a function, and the calls through which it is being inlined.
#[derive(Clone)]
pub(super) struct Frame {
    source: &'static Source,
    file: Arc<str>,
    inlined: Option<Arc<InlinedCall>>,
}

impl Frame {
    pub(super) fn new(source: &'static Source, inlined: Option<InlinedCall>) -> Self {
        Self { source, file: source.file.into(), inlined: inlined.map(Arc::new) }
    }

    pub(super) fn locate(&self, at: Span) -> Location {
        Location { inlined: self.inlined.clone(), ..self.source.locate(self.file.clone(), at) }
    }
}

/// Builds the body of one kernel or helper, whose mode is `M` and whose chip is `C`.
pub struct Context<'a, M, C> {
    builder: RefCell<&'a mut Builder>,
    pub(super) frame: Frame,
    marker: PhantomData<(M, C)>,
}

/// rustc quotes the signature of `call` in its errors, where `Val` would only puzzle.
type Yielded<F> = Val<<F as KernelCall>::Result>;

impl<'a, M, C> Context<'a, M, C> {
    pub(super) fn new(builder: &'a mut Builder, frame: Frame) -> Self {
        Self { builder: RefCell::new(builder), frame, marker: PhantomData }
    }

    /// The builder, set to give its statements the location `at`.
    pub(super) fn builder(&self, at: Span) -> RefMut<'_, Builder> {
        let mut builder = RefMut::map(self.builder.borrow_mut(), |builder| &mut **builder);
        builder.location = self.frame.locate(at);
        builder
    }

    /// Emits a call, if this mode and chip have what it needs.
    pub fn call<F>(&self, at: Span, call: F) -> Yielded<F>
    where
        F: KernelCall,
        M: Allows<F::Mode>,
        C: Provides<F::Chip>,
    {
        Val::from_parts(call.into_call().emit(&mut self.builder(at)))
    }
}
