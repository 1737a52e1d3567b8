//! Closures.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{ExprClosure, Pat, Result, ReturnType};

use super::code::Expected;
use super::locals::Variable;
use super::{Lowerer, context, staged, unsupported};
use crate::source::At;

impl Lowerer {
    /// The statements that capture its variables, its value, and the statements that give its body.
    pub(super) fn closure(
        &mut self,
        closure: &ExprClosure,
    ) -> Result<(TokenStream, TokenStream, TokenStream)> {
        closure.modifiers.require_empty()?;
        if closure.asyncness.is_some() || closure.constness.is_some() {
            return Err(unsupported(closure, "this kind of closure", ""));
        }
        let at = At::of(closure);
        let [definition, state, arguments, result] = [(); 4].map(|()| self.temporary(at));
        let (outer_scopes, unassigned) =
            (std::mem::take(&mut self.scopes), self.locals.unassigned.clone());
        let had_result = std::mem::replace(&mut self.has_result, true);
        self.locals.enter_closure();

        let (mut types, mut bindings) = (Vec::new(), TokenStream::new());
        for (position, input) in closure.inputs.iter().enumerate() {
            let (pattern, ty) = match input {
                Pat::Type(typed) => (&*typed.pat, self.ty(&typed.ty).map(|ty| quote!(#ty))?),
                pattern => (pattern, quote_spanned!(At::of(pattern).span=> _)),
            };
            let (at, position) = (At::of(pattern), syn::Index::from(position));
            let argument = staged!(at, cx, rt => #rt::place(&#arguments));
            let argument = self.field(at, &argument, &position.into());
            bindings.extend(self.bind(pattern, staged!(at, cx => #cx.read(#at, &#argument)))?);
            types.push(ty);
        }
        let expected = Expected::of_slot(quote!(#result));
        let body =
            self.returning(at, &expected, |this, expected| this.coerced(&closure.body, expected))?;

        let (mut prelude, mut places) = (TokenStream::new(), TokenStream::new());
        for Variable { ident, is_mutable, .. } in self.locals.leave_closure() {
            let held = self.temporary(at);
            if is_mutable && closure.capture.is_some() {
                prelude.extend(staged!(at, cx, rt => let #held = #definition.take(#cx.read(#at, &#rt::place(&#ident)));));
                places.extend(quote!(#[allow(unused_variables)] let #ident = #held.place(#state);));
            } else {
                prelude.extend(staged!(at, cx, rt => let #held = #rt::place(&#ident);));
                places.extend(staged!(at, cx, rt => #[allow(unused_variables)] let #ident = #rt::place(&#held);));
            }
        }
        (self.scopes, self.locals.unassigned, self.has_result) =
            (outer_scopes, unassigned, had_result);
        let output = match &closure.output {
            ReturnType::Type(_, ty) => self.ty(ty).map(|ty| quote!(#ty))?,
            ReturnType::Default => quote_spanned!(at.span=> _),
        };
        let inner = context();
        Ok((
            staged!(at, cx, rt => let #definition = #rt::Definition::<(#(#types,)*), #output>::new(); #prelude),
            staged!(at, cx => #definition.value(#cx, #at)),
            staged!(at, cx => #definition.define(#cx, move |#inner, #state, #arguments, #result| { #places #bindings #body });),
        ))
    }
}
