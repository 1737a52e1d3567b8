//! Branches, loops and labelled blocks. The macro pairs each `begin_*` with an `end`.

use super::{Context, Mutable, Place};
use crate::ir::{Label, Region, StatementKind};
use crate::stage::{KernelType, Span, Val};

/// A loop or block that can be left with a value of type `T`.
pub struct Exit<T> {
    pub(super) label: Label,
    pub result: Place<T, Mutable>,
}

impl<M, C> Context<'_, M, C> {
    pub fn begin_if(&self, at: Span, condition: Val<bool>) {
        self.builder(at).open_if(condition.operand());
    }

    pub fn begin_else(&self, at: Span) {
        self.builder(at).open_else();
    }

    pub fn begin_loop<T: KernelType>(&self, at: Span) -> Exit<T> {
        self.begin(at, |label, body| StatementKind::Loop { label, body })
    }

    pub fn begin_block<T: KernelType>(&self, at: Span) -> Exit<T> {
        self.begin(at, |label, body| StatementKind::Block { label, body })
    }

    fn begin<T: KernelType>(
        &self,
        at: Span,
        construct: fn(Label, Region) -> StatementKind,
    ) -> Exit<T> {
        let result = self.temporary(at);
        let mut builder = self.builder(at);
        let label = builder.function.labels.push(());
        builder.open(construct(label, Region::default()));
        Exit { label, result }
    }

    pub fn end(&self, at: Span) {
        self.builder(at).close();
    }

    /// `break`, `continue` or `return`.
    pub fn leave<T>(&self, at: Span, exit: &Exit<T>, value: Val<T>) {
        self.assign(at, &exit.result, value);
        self.builder(at).push(StatementKind::Break { label: exit.label });
    }
}
