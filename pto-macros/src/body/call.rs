//! Calls of functions, methods and closures.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, ExprCall, ExprMethodCall, ExprPath, Ident, Result, Token};

use super::code::Pending;
use super::expression::{constant, peel};
use super::path::{Parent, is_capital, single_name};
use super::place::peeled;
use super::{Lowerer, staged};
use crate::item::selector_name;
use crate::source::{At, plain_name};
use crate::types::{Stager, last_name};

/// The functions of `pto_ir::syntax::library`.
const LIBRARY: &[&str] = &["swap", "replace", "take", "from_fn"];
/// The built-in methods whose last argument is a function.
const HIGHER_ORDER: &[&str] = &[
    "map",
    "map_or",
    "map_or_else",
    "and_then",
    "or_else",
    "unwrap_or_else",
    "is_some_and",
    "is_none_or",
    "then",
    "filter",
    "filter_map",
    "take_while",
    "fold",
    "reduce",
    "for_each",
    "any",
    "all",
    "find",
    "position",
    "min_by",
    "max_by",
    "min_by_key",
    "max_by_key",
    "find_map",
];
/// The most arguments of a closure or a constructor, which is the most fields of a tuple.
const MAX_ARGUMENTS: usize = 12;

impl Lowerer {
    /// An expression for the `Call` that `callee(arguments)` makes. `callee` is computed last.
    pub(super) fn applied(
        &mut self,
        at: At,
        callee: &TokenStream,
        arguments: &[Pending],
    ) -> TokenStream {
        let (slots, call) =
            (Vec::from_iter(arguments.iter().map(|_| self.temporary(at))), self.temporary(at));
        let passed = arguments.iter().zip(&slots).map(|(argument, slot)| argument.pass(slot));
        let witnesses = arguments.iter().zip(&slots).map(|(argument, slot)| argument.witness(slot));
        let (preludes, definitions) =
            (arguments.iter().map(|it| &it.prelude), arguments.iter().map(|it| &it.definition));
        let mut list =
            proc_macro2::Group::new(proc_macro2::Delimiter::Parenthesis, quote!(#(#passed),*));
        list.set_span(at.last);
        staged!(at, cx, rt => {
            #(#preludes)*
            #(let #slots = #rt::Argument::new();)*
            let #call = #callee #list;
            #(#witnesses)*
            #(#definitions)*
            #call
        })
    }

    /// With `ends_with_function`, a last argument such as `Type::name` is a function and no constant.
    pub(super) fn arguments(
        &mut self,
        all: &Punctuated<Expr, Token![,]>,
        ends_with_function: bool,
    ) -> Result<Vec<Pending>> {
        let lower = |(position, argument): (usize, &Expr)| match peel(argument) {
            Expr::Path(path) if ends_with_function && position + 1 == all.len() => {
                let (at, place) = (At::of(argument), self.named(path, true)?);
                Ok(self.held(at, &staged!(at, cx => #cx.read(#at, &#place))))
            }
            _ => self.pending(argument),
        };
        all.iter().enumerate().map(lower).collect()
    }

    pub(super) fn call(&mut self, call: &ExprCall) -> Result<TokenStream> {
        let at = At::of(call);
        let (prelude, callee) = match peel(&call.func) {
            Expr::Path(path)
                if single_name(&call.func).is_none_or(|name| !self.locals.has(name)) =>
            {
                if matches!(last_name(&path.path).as_str(), "size_of" | "align_of") {
                    return Ok(constant(at, call));
                }
                (quote!(), self.callee(&self.staged_path(path)?, call.args.len())?)
            }
            function => {
                let (place, held, holes) = (
                    self.place(function)?,
                    self.temporary(at),
                    call.args.iter().map(|_| quote!(_)),
                );
                (
                    quote!(let #held = #place;),
                    staged!(at, cx => #cx.invocation::<(#(#holes,)*), _, _>(#held).call),
                )
            }
        };
        let arguments = self.arguments(&call.args, false)?;
        let applied = self.applied(at, &callee, &arguments);
        Ok(staged!(at, cx => { #prelude #cx.call(#at, #applied) }))
    }

    fn callee(&self, path: &ExprPath, count: usize) -> Result<TokenStream> {
        let (at, name, parent) = (At::of(path), last_name(&path.path), self.parent(path));
        let segments = Vec::from_iter(path.path.segments.iter().map(|segment| &segment.ident));
        match (&segments[..], &self.enclosing.own_name) {
            ([called], Some((own, false))) if *called == own && path.qself.is_none() => {
                return Err(recursion(called));
            }
            ([owner, called], Some((own, true))) if *called == own && *owner == "Self" => {
                return Err(recursion(called));
            }
            _ => {}
        }
        let (last, function) = (segments[segments.len() - 1], self.staged_function(path));
        let is_in_cmp = segments.iter().rev().nth(1).is_some_and(|parent| *parent == "cmp");
        Ok(match name.as_str() {
            _ if is_capital(&name) && count > MAX_ARGUMENTS => quote!(#path),
            _ if is_capital(&name) => {
                let holes = (0..count).map(|_| quote!(_));
                staged!(at, cx, rt => #rt::Callee::<_, (#(#holes,)*), _>::new(#path, #name).call)
            }
            _ if parent != Parent::Module => function,
            "dim3" => staged!(at, cx, rt => #rt::declarations::dim3),
            "min" | "max" if is_in_cmp => staged!(at, cx, rt => #rt::declarations::#last),
            name if LIBRARY.contains(&name) => {
                staged!(at, cx, rt => #rt::library::#last::new(#function).resolve())
            }
            _ => function,
        })
    }

    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> Result<TokenStream> {
        let (at, method) = (At::of(call), &call.method);
        if single_name(&call.receiver).is_some_and(|name| name == "self")
            && self.enclosing.own_name == Some((method.clone(), true))
        {
            return Err(recursion(method));
        }
        self.methods.entry(plain_name(method)).or_insert((method.clone(), call.args.len()));
        let (receiver_at, place) = (At::of(&call.receiver), self.place(&call.receiver)?);
        let (own, receiver, selector) =
            (self.temporary(at), self.temporary(at), selector_name(method));
        let (mut stager, mut generics) = (Stager::default(), call.turbofish.clone());
        generics.iter_mut().for_each(|it| {
            syn::visit_mut::VisitMut::visit_angle_bracketed_generic_arguments_mut(&mut stager, it)
        });
        stager.finish()?;
        let arguments =
            self.arguments(&call.args, HIGHER_ORDER.contains(&method.to_string().as_str()))?;
        let applied =
            self.applied(at, &quote_spanned!(at.span=> (#receiver).#method #generics), &arguments);
        let place = peeled(receiver_at, &place);
        Ok(staged!(at, cx, rt => {
            let #own = #place;
            let #receiver = (if true { #rt::Selected::new() } else { (*(#own).sample()).#selector() }).receive(#cx, #receiver_at, (#own));
            #cx.call(#at, #applied)
        }))
    }

    /// Traits for the methods that the function calls. One has the selectors of the lowest rank. The
    /// other has the methods themselves, with a bound that fails, for those that exist nowhere.
    pub(super) fn fallback_methods(&self) -> Option<TokenStream> {
        let rt = quote!(::pto_runtime::staging);
        let selectors = self.methods.values().map(|(name, _)| selector_name(name));
        let missing = self.methods.values().map(|(name, count)| {
            let types = Vec::from_iter((0..*count).map(|n| format_ident!("A{n}")));
            let name = Ident::new_raw(&plain_name(name), proc_macro2::Span::call_site());
            quote!(fn #name<R, #(#types),*>(&self #(, _: #types)*) -> #rt::Missing<R> where T: #rt::HasMethod { #rt::unreached() })
        });
        (!self.methods.is_empty()).then(|| quote! {
            #[allow(dead_code, non_snake_case)]
            trait __Selectors {
                #(fn #selectors(&mut self) -> #rt::Selected<#rt::Val<Self>, #rt::ByValue> { #rt::Selected::new() })*
            }
            impl<T: ?::core::marker::Sized> __Selectors for T {}

            #[allow(dead_code, non_snake_case)]
            trait __Missing<T: ?::core::marker::Sized> { #(#missing)* }
            impl<T: ?::core::marker::Sized> __Missing<T> for #rt::Val<T> {}
        })
    }
}

fn recursion(name: &Ident) -> Error {
    let message = format!(
        "`{name}` calls itself, but a kernel has no call stack: every call is inlined; write a loop instead"
    );
    Error::new(name.span(), message)
}
