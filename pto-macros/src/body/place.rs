//! Places, and what reads, borrows and assigns them.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, ExprRange, Member, RangeLimits, Result, UnOp};

use super::code::{Expected, Pending};
use super::expression::peel;
use super::path::single_name;
use super::{Lowerer, staged, unsupported};
use crate::source::{At, member_name};

/// The place behind any references that `place` holds. Adapters such as `filter` make two in a row.
pub(super) fn peeled(at: At, place: &impl ToTokens) -> TokenStream {
    staged!(at, cx => (#place).peel(#cx, #at).peel(#cx, #at))
}

/// `&place` or `&mut place`
pub(super) fn borrowed(at: At, place: &TokenStream, is_mutable: bool) -> TokenStream {
    let place = staged!(at, cx => #cx.in_bounds(#at, &#place));
    match is_mutable {
        true => staged!(at, cx => #cx.borrow_mut(#at, #cx.writable(&#place))),
        false => staged!(at, cx => #cx.borrow(&#place)),
    }
}

impl Lowerer {
    pub(super) fn place(&mut self, expression: &Expr) -> Result<TokenStream> {
        let at = At::of(expression);
        Ok(match peel(expression) {
            Expr::Field(field) => {
                let base = peeled(at, &self.place(&field.base)?);
                self.field(at, &base, &field.member)
            }
            Expr::Index(element) => {
                let base = peeled(at, &self.place(&element.expr)?);
                match peel(&element.index) {
                    Expr::Range(range) => self.subrange(at, &base, range)?,
                    _ => {
                        let index = self.position(&element.index)?;
                        staged!(at, cx => #cx.index(#at, #base, #index))
                    }
                }
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                let reference = self.place(&unary.expr)?;
                staged!(at, cx => #cx.dereference(#at, #reference))
            }
            Expr::Path(path) => self.named(path, false)?,
            other => {
                let value = self.value(other)?;
                staged!(at, cx, rt => #rt::temporary(#value))
            }
        })
    }

    pub(super) fn field(&mut self, at: At, base: &TokenStream, member: &Member) -> TokenStream {
        let (own, name) = (self.temporary(at), member_name(member));
        staged!(at, cx => ({
            let #own = #base;
            if true { #cx.field(#at, &#own, #name) } else { (#own).projected(&(*(#own).sample()).#member) }
        }))
    }

    fn position(&mut self, index: &Expr) -> Result<TokenStream> {
        let (at, index) = (At::of(index), self.value(index)?);
        Ok(staged!(at, cx => #cx.position(#index)))
    }

    fn subrange(&mut self, at: At, base: &TokenStream, range: &ExprRange) -> Result<TokenStream> {
        let mut bound = |bound: &Option<Box<Expr>>| {
            let position = bound.as_ref().map(|bound| self.position(bound)).transpose()?;
            Ok::<_, syn::Error>(position.map_or(quote!(None), |position| quote!(Some(#position))))
        };
        let (start, end, is_inclusive) = (
            bound(&range.start)?,
            bound(&range.end)?,
            matches!(range.limits, RangeLimits::Closed(_)),
        );
        Ok(
            staged!(at, cx => #cx.subrange(#at, #base, [::core::option::Option::#start, ::core::option::Option::#end], #is_inclusive)),
        )
    }

    /// Statements that assign a value which, as in Rust, has been computed before the place.
    pub(super) fn assign(&mut self, target: &Expr, value: &Pending) -> Result<TokenStream> {
        let at = At::of(target);
        let own = self.temporary(at);
        let (parts, shape) = match peel(target) {
            Expr::Infer(_) => return Ok(value.definition.clone()),
            Expr::Tuple(tuple) => {
                let holes = tuple.elems.iter().map(|_| quote!(_));
                (&tuple.elems, staged!(at, cx => (#(#holes,)*)))
            }
            Expr::Array(array) => {
                let len = array.elems.len();
                (&array.elems, staged!(at, cx => [_; #len]))
            }
            Expr::Struct(_) | Expr::Call(_) | Expr::Range(_) => {
                return Err(unsupported(
                    target,
                    "assigning to this pattern",
                    "take the value apart with `let`",
                ));
            }
            _ => {
                single_name(target).into_iter().for_each(|name| self.locals.assign(name));
                let (place, value) =
                    (self.place(target)?, self.deliver(value, &Expected::of_place(at, &own)));
                return Ok(
                    staged!(at, cx => let #own = #place; #cx.assign(#at, #cx.writable(&#own), #value);),
                );
            }
        };
        let whole = self.deliver(value, &Expected::of_type(at, &shape));
        let mut statements = quote!(let #own = #whole;);
        for (position, part) in parts.iter().enumerate() {
            let (at, whole) = (At::of(part), staged!(at, cx, rt => #rt::place(&#own)));
            let place = match peel(target) {
                Expr::Tuple(_) => self.field(
                    at,
                    &whole,
                    &syn::Index { index: position as u32, span: at.span }.into(),
                ),
                _ => {
                    staged!(at, cx, rt => #cx.index(#at, #whole, #cx.position(#rt::constant(#position))))
                }
            };
            let value = self.held(at, &staged!(at, cx => #cx.read(#at, &#place)));
            statements.extend([value.prelude.clone(), self.assign(part, &value)?]);
        }
        Ok(statements)
    }
}
