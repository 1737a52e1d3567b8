//! Rewritten code, and giving it the type that its place expects.
//!
//! `pto_ir::syntax::argument` explains the witnesses that are emitted here.

use proc_macro2::{Delimiter, Group, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprLit, Ident, Lit, Result, UnOp};

use super::expression::{constant, peel};
use super::{Lowerer, staged};
use crate::source::At;

pub(super) enum Code {
    /// An expression of some type `Val<T>`.
    Value(TokenStream),
    /// Statements for an expression whose value is `()`.
    Unit(TokenStream),
    /// Statements for an expression that never has a value, such as `return`.
    Diverges(TokenStream),
}

impl Code {
    pub(super) fn diverges(&self) -> bool {
        matches!(self, Self::Diverges(_))
    }

    pub(super) fn into_value(self, at: At) -> TokenStream {
        match self {
            Self::Value(value) => value,
            Self::Unit(statements) => staged!(at, cx, rt => { #statements #rt::constant(()) }),
            Self::Diverges(statements) => staged!(at, cx => { #statements #cx.never(#at) }),
        }
    }

    pub(super) fn discard(self) -> TokenStream {
        match self {
            Self::Value(value) => quote!(let _ = #value;),
            Self::Unit(statements) | Self::Diverges(statements) => quote!({ #statements }),
        }
    }

    /// The code has been given the type of `place`.
    pub(super) fn assign_to(self, place: &impl ToTokens, at: At) -> TokenStream {
        match self {
            Self::Value(value) => staged!(at, cx => #cx.assign(#at, &#place, #value);),
            other => other.discard(),
        }
    }
}

/// The type that a value must have.
pub(super) struct Expected {
    /// An expression of the type `Argument<Val<T>>`, which may be repeated.
    slot: TokenStream,
    is_unit: bool,
}

impl Expected {
    pub(super) fn of_type(at: At, ty: &impl ToTokens) -> Self {
        let is_unit = ty.to_token_stream().to_string() == "()";
        Self { slot: staged!(at, cx, rt => #rt::Argument::<#rt::Val<#ty>>::new()), is_unit }
    }

    pub(super) fn unit(at: At) -> Self {
        Self::of_type(at, &quote!(()))
    }

    pub(super) fn of_place(at: At, place: &impl ToTokens) -> Self {
        Self::of_slot(staged!(at, cx => (#place).expected()))
    }

    pub(super) fn of_slot(slot: TokenStream) -> Self {
        Self { slot, is_unit: false }
    }

    pub(super) fn slot(&self) -> &TokenStream {
        &self.slot
    }
}

/// A value that has been computed, and is about to be passed.
pub(super) struct Pending {
    at: At,
    /// The statements that compute it.
    pub(super) prelude: TokenStream,
    value: Ident,
    is_float_literal: bool,
    /// For a closure, the statements that give its body.
    pub(super) definition: TokenStream,
}

/// `value` as a plain value, in tokens that cover the source at `at`.
pub(super) fn sample(at: At, value: &Ident) -> TokenStream {
    let mut parentheses = Group::new(Delimiter::Parenthesis, TokenStream::new());
    parentheses.set_span(at.last);
    quote_spanned!(at.span=> (#value).__sample #parentheses)
}

impl Pending {
    /// The value, as the type of `slot`.
    pub(super) fn pass(&self, slot: &Ident) -> TokenStream {
        let Self { at, value, .. } = self;
        let mut arguments =
            Group::new(Delimiter::Parenthesis, staged!(at, cx => #cx, #at, &#value));
        arguments.set_span(at.last);
        quote_spanned!(at.span=> (#slot).pass #arguments)
    }

    /// A statement that has rustc check the value against `slot`.
    pub(super) fn witness(&self, slot: &Ident) -> TokenStream {
        let (at, sample) = (self.at, sample(self.at, &self.value));
        match self.is_float_literal {
            true => staged!(at, cx => if false { #cx.expect_float((#slot).expected(), #sample); }),
            false => staged!(at, cx => if false { *(#slot).expected() = #sample; }),
        }
    }
}

fn is_float_literal(expression: &Expr) -> bool {
    match peel(expression) {
        Expr::Lit(ExprLit { lit: Lit::Float(number), .. }) => number.suffix().is_empty(),
        Expr::Unary(unary) => matches!(unary.op, UnOp::Neg(_)) && is_float_literal(&unary.expr),
        _ => false,
    }
}

impl Lowerer {
    /// An expectation that several branches share, and the statement that declares it. Without `outer`,
    /// the first of them decides the type.
    pub(super) fn shared_expectation(
        &mut self,
        at: At,
        outer: Option<&Expected>,
    ) -> (TokenStream, Expected) {
        let (name, any) = (self.temporary(at), Expected::of_type(at, &quote!(_)));
        let Expected { slot, is_unit } = outer.unwrap_or(&any);
        (quote!(let #name = #slot;), Expected { slot: quote!(#name), is_unit: *is_unit })
    }

    /// Holds a value that is already rewritten.
    pub(super) fn held(&mut self, at: At, value: &TokenStream) -> Pending {
        let name = self.temporary(at);
        Pending {
            at,
            prelude: quote!(let #name = #value;),
            value: name,
            is_float_literal: false,
            definition: quote!(),
        }
    }

    pub(super) fn pending(&mut self, expression: &Expr) -> Result<Pending> {
        let at = At::of(expression);
        let (prelude, value, definition) = match peel(expression) {
            Expr::Closure(closure) => self.closure(closure)?,
            Expr::Reference(reference) if let Expr::Closure(closure) = peel(&reference.expr) => {
                let (prelude, value, definition) = self.closure(closure)?;
                let place = staged!(at, cx, rt => #rt::temporary(#value));
                (
                    prelude,
                    super::place::borrowed(at, &place, reference.mutability.is_some()),
                    definition,
                )
            }
            // Only a call can make use of text, as `expect` does.
            Expr::Lit(text @ ExprLit { lit: Lit::Str(_), .. }) => {
                (quote!(), constant(at, text), quote!())
            }
            _ => (quote!(), self.value(expression)?, quote!()),
        };
        let held = self.held(at, &value);
        let prelude = [prelude, held.prelude].into_iter().collect();
        Ok(Pending { prelude, is_float_literal: is_float_literal(expression), definition, ..held })
    }

    /// An expression for the value, with the expected type.
    pub(super) fn deliver(&mut self, value: &Pending, expected: &Expected) -> TokenStream {
        let (slot, own) = (&expected.slot, self.temporary(value.at));
        let (witness, pass, definition) =
            (value.witness(&own), value.pass(&own), &value.definition);
        quote_spanned!(value.at.span=> { let #own = #slot; #witness #definition #pass })
    }

    /// Gives the expected type, if there is one, to code that has not had it.
    pub(super) fn fitted(&mut self, code: Code, at: At, expected: Option<&Expected>) -> Code {
        match (code, expected) {
            (code @ Code::Diverges(_), _)
            | (code, None)
            | (code @ Code::Unit(_), Some(Expected { is_unit: true, .. })) => code,
            (code, Some(expected)) => {
                let value = self.held(at, &code.into_value(at));
                let (prelude, delivered) = (&value.prelude, self.deliver(&value, expected));
                Code::Value(quote_spanned!(at.span=> { #prelude #delivered }))
            }
        }
    }

    /// An expression with the expected type. As in Rust, each branch of it is coerced on its own.
    pub(super) fn coerced(&mut self, expression: &Expr, expected: &Expected) -> Result<Code> {
        let at = At::of(expression);
        match peel(expression) {
            Expr::Block(_) | Expr::If(_) | Expr::Match(_) => {
                self.flowing(expression, Some(expected))
            }
            inner if is_float_literal(inner) || matches!(inner, Expr::Closure(_)) => {
                let value = self.pending(expression)?;
                let (prelude, delivered) = (&value.prelude, self.deliver(&value, expected));
                Ok(Code::Value(quote_spanned!(at.span=> { #prelude #delivered })))
            }
            _ => {
                let code = self.expression(expression)?;
                Ok(self.fitted(code, at, Some(expected)))
            }
        }
    }

    /// The condition of an `if`, a `while` or an `assert!`.
    pub(super) fn condition(&mut self, expression: &Expr) -> Result<TokenStream> {
        let at = At::of(expression);
        Ok(self.coerced(expression, &Expected::of_type(at, &quote!(bool)))?.into_value(at))
    }
}
