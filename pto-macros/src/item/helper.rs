//! `#[device] fn`

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Error, ItemFn, Result, Type, TypeParam, parse_quote};

use super::function::{Function, Owner};
use super::{allow_lints, only};
use crate::attribute::Options;
use crate::body::can_be_shared;
use crate::source::plain_name;
use crate::types::{closure_type, mentions};

pub(super) fn expand(options: &Options, item: &ItemFn) -> Result<TokenStream> {
    item.modifiers.require_empty()?;
    let function = Function::new(options, &item.sig, Owner::None)?;
    if options.is_for_host {
        return shared(&function, item);
    }
    let ItemFn { attrs, vis, sig, block, .. } = item;
    let (name, generics, bounds) =
        (&sig.ident, &function.generics, &function.generics.where_clause);
    let (parameters, result, body) =
        (function.lenient_parameters(), function.call_type(), function.inlined(vis, block));
    let allow = allow_lints();
    Ok(quote!(#(#attrs)* #allow #vis fn #name #generics(#(#parameters),*) -> #result #bounds #body))
}

/// Turns each `impl Trait` into a type parameter.
#[derive(Default)]
struct Named(Vec<TypeParam>);

impl VisitMut for Named {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        let default = closure_type(ty).map(|closure| quote!(= #closure));
        if let Type::ImplTrait(opaque) = ty {
            let (name, bounds) = (format_ident!("__Impl{}", self.0.len()), &opaque.bounds);
            // The default lets a caller name the other parameters without this one.
            self.0.push(parse_quote!(#name: #bounds #default));
            *ty = parse_quote!(#name);
        }
    }
}

/// The host keeps the function. Kernels get an enum of the same name, which the same `use` imports.
/// Its variant `__call` takes the staged arguments.
fn shared(function: &Function<'_>, item: &ItemFn) -> Result<TokenStream> {
    let ItemFn { attrs, vis, sig, block, .. } = item;
    if !can_be_shared(&plain_name(&sig.ident)) {
        let message = "the name of a function that the host shares must start with a small letter, and differ from the prelude's";
        return Err(Error::new_spanned(&sig.ident, message));
    }
    if mentions(&function.result, "impl") {
        let message = "a function that the host shares can return `impl Fn`, but no other `impl Trait`; make it a function of a type";
        return Err(Error::new_spanned(&sig.output, message));
    }
    let (mut generics, mut named) = (function.generics.clone(), Named::default());
    let mut types =
        Vec::from_iter(function.parameters.iter().map(|parameter| parameter.ty.clone()));
    types.iter_mut().for_each(|ty| named.visit_type_mut(ty));
    named.0.sort_by_key(|parameter| parameter.default.is_some());
    generics.params.extend(named.0.into_iter().map(syn::GenericParam::Type));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let phantoms = generics.type_params().map(|parameter| &parameter.ident);
    let (name, names, result) = (&sig.ident, function.names(), &function.result);
    let (call, body) = (function.call_type(), function.inlined(vis, block));
    let (cfg, lints, allow) = (only(attrs, &["cfg"]), only(attrs, &["allow"]), allow_lints());
    Ok(quote! {
        #[allow(dead_code)]
        #item

        #cfg
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #allow
        #vis enum #name #generics #bounds {
            __call(#(::pto_runtime::staging::Val<#types>),*),
            __never(::core::convert::Infallible, ::core::marker::PhantomData<(#(#phantoms,)*)>),
        }

        #cfg #lints #allow
        impl #parameters ::pto_runtime::staging::KernelCall for #name #arguments #bounds {
            type Result = #result;
            type Mode = ::pto_runtime::staging::requirement::AnyMode;
            type Chip = ::pto_runtime::staging::requirement::AnyChip;

            fn into_call(self) -> #call {
                match self {
                    Self::__call(#(#names),*) => #body,
                    Self::__never(never, _) => match never {},
                }
            }
        }
    })
}
