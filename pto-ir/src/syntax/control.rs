//! Branches, loops and labelled blocks. The macro pairs each `begin_*` with an `end`.

use super::place::{Mutable, Place};
use super::{Argument, Context};
use crate::ir::{Label, UnaryOp};
use crate::lang::iterator::{IntoIterator, Iteration};
use crate::stage::{Builder, KernelType, Span, Storage, Val, layout};

/// A loop or block that can be left with a value of type `T`.
pub struct Exit<T> {
    label: Label,
    pub result: Place<T, Mutable>,
}

impl<M, C> Context<'_, M, C> {
    pub fn begin_if(&self, at: Span, condition: Val<bool>) {
        self.builder(at).open_if(condition.operand());
    }

    pub fn not(&self, at: Span, condition: Val<bool>) -> Val<bool> {
        Val::from_parts(self.builder(at).unary(UnaryOp::Not, condition.operand()).into())
    }

    pub fn begin_else(&self, at: Span) {
        self.builder(at).open_else();
    }

    pub fn begin_loop<T: KernelType>(&self, at: Span) -> Exit<T> {
        self.begin(at, Builder::open_loop)
    }

    pub fn begin_block<T: KernelType>(&self, at: Span, _expected: Argument<Val<T>>) -> Exit<T> {
        self.begin(at, Builder::open_block)
    }

    /// A place for the value of an `if` or a `match`, which is to be passed as `_expected`.
    pub fn result<T: KernelType>(
        &self,
        at: Span,
        _expected: Argument<Val<T>>,
    ) -> Place<T, Mutable> {
        Storage::result(&mut self.builder(at), &layout::<T>()).into()
    }

    fn begin<T: KernelType>(&self, at: Span, open: fn(&mut Builder) -> Label) -> Exit<T> {
        Exit { result: self.result(at, Argument::new()), label: open(&mut self.builder(at)) }
    }

    pub fn end(&self, at: Span) {
        self.builder(at).close();
    }

    /// `break`, `continue` or `return`, once the result is assigned.
    pub fn leave<T>(&self, at: Span, exit: &Exit<T>) {
        self.builder(at).leave(exit.label);
    }

    /// Starts `for name in items`. It gives what `break` and `continue` leave, and the item.
    pub fn begin_for<I>(
        &self,
        [at, items_at]: [Span; 2],
        name: &str,
        items: Iterated<I>,
    ) -> Started<I>
    where
        I: IntoIterator,
    {
        let source = I::__source(&mut self.builder(items_at), items.parts);
        let (iteration, item) = source.begin(&mut self.builder(at), name);
        let exit = |label| Exit {
            label,
            result: Storage::declare(&mut self.builder(at), &layout::<()>(), None).into(),
        };
        (exit(iteration.exits.end), exit(iteration.exits.next), iteration, Val::from_parts(item))
    }

    pub fn end_for(&self, at: Span, iteration: Iteration) {
        iteration.end(&mut self.builder(at));
    }
}

// rustc quotes the signature of `begin_for` in its errors, where `Val` would only puzzle.
type Iterated<I> = Val<I>;
type Started<I> = (Exit<()>, Exit<()>, Iteration, Val<<I as IntoIterator>::Item>);
