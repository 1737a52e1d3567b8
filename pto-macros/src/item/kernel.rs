//! `#[simt_vf]`, `#[vector]`, `#[cube]` and `#[mixed]`

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Ident, ItemFn, Pat, Result, ReturnType, Type};

use super::function::{Function, Owner, Parameter, source_name};
use super::{allow_lints, generic_names, only};
use crate::attribute::{Attribute, Options};
use crate::body::{context, static_assert};
use crate::source::{At, plain_name};
use crate::types::ungrouped;

const DEFAULT_LAUNCH_BOUNDS: u32 = 1024;

fn check_signature(item: &ItemFn, function: &Function<'_>) -> Result<()> {
    item.modifiers.require_empty()?;
    if let ReturnType::Type(_, ty) = &item.sig.output {
        return Err(Error::new_spanned(
            ty,
            "a kernel returns nothing; write its results to a buffer",
        ));
    }
    match function.parameters.iter().find(|it| matches!(ungrouped(&it.ty), Type::Reference(_))) {
        Some(parameter) => Err(Error::new_spanned(
            &parameter.ty,
            "the host cannot lend its memory to a kernel; pass a buffer such as `Gm<T>`, or a value",
        )),
        None => Ok(()),
    }
}

pub(super) fn expand(
    attribute: Attribute,
    options: &Options,
    item: &ItemFn,
) -> Result<TokenStream> {
    let function = Function::new(options, &item.sig, Owner::None)?;
    check_signature(item, &function)?;
    let ItemFn { attrs, vis, sig, block, .. } = item;
    let (name, generics, bounds) =
        (&sig.ident, &function.generics, &function.generics.where_clause);
    let type_attributes = only(attrs, &["doc", "cfg", "deprecated"]);
    let impl_attributes = only(attrs, &["cfg", "allow", "expect", "warn", "deny"]);
    let generic_names = generic_names(generics);
    let ir = quote!(Self::__module::<#(#generic_names),*>);
    let (arguments, types) =
        (function.names(), Vec::from_iter(function.parameters.iter().map(|it| &it.ty)));
    let (source, allow, build) =
        (function.source(vis, block), allow_lints(), build_module(attribute, &function, item));
    let [on, grid] = ["__on", "__grid"].map(|name| Ident::new(name, Span::mixed_site()));
    let (grid_trait, callable) = match attribute {
        Attribute::SimtVf => {
            let parameters = function.lenient_parameters();
            let callable = quote! {
                #[doc(hidden)]
                pub fn __call #generics(#(#parameters),*) -> ::pto_runtime::staging::SimtCall #bounds {
                    ::pto_runtime::staging::SimtCall {
                        module: #ir(),
                        arguments: ::std::vec![#((::pto_runtime::staging::layout::<#types>(), #arguments.into_parts())),*],
                    }
                }
            };
            (quote!(SimtGrid), callable)
        }
        Attribute::Vector | Attribute::Cube | Attribute::Mixed | Attribute::Device => {
            (quote!(Extent), quote!())
        }
    };
    Ok(quote! {
        #type_attributes
        #[allow(non_camel_case_types, dead_code)]
        #vis struct #name {}

        #impl_attributes
        #allow
        #[allow(dead_code, deprecated)]
        impl #name {
            /// The kernel's IR. `Display` writes it as text.
            pub fn ir #generics() -> ::pto_runtime::Ir #bounds {
                ::pto_runtime::__private::ir(#ir())
            }

            fn __module #generics() -> ::pto_runtime::__private::Module #bounds {
                #source
                #build
            }

            /// Queues the kernel on a PE's default stream or on a stream, and returns at once.
            #[track_caller]
            pub fn launch #generics(
                #on: impl ::pto_runtime::Queue,
                #grid: impl ::pto_runtime::#grid_trait,
                #(#arguments: impl ::pto_runtime::Argument<#types>),*
            ) -> ::pto_runtime::Result<()> #bounds {
                ::pto_runtime::__private::launch(
                    #on,
                    #ir,
                    ::pto_runtime::#grid_trait::into_grid(#grid),
                    ::std::vec![#(::pto_runtime::Argument::pack(#arguments).erase()),*],
                )
            }

            #callable
        }
    })
}

fn build_module(attribute: Attribute, function: &Function<'_>, item: &ItemFn) -> TokenStream {
    let (source, cx, chip) = (source_name(), context(), &function.options.chip);
    let body = function.body(&item.block, |Parameter { pattern, ty, name }| {
        let name = if let Pat::Ident(binding) = pattern { &binding.ident } else { name };
        let (at, name) = (At::of(pattern), plain_name(name));
        quote_spanned!(ty.span()=> (#cx).parameter::<#ty>(#at, #name))
    });
    let closure = quote!(|#cx| { let _: ::pto_runtime::staging::Val<()> = { #body }; });
    if attribute != Attribute::SimtVf {
        let build = match attribute {
            Attribute::Cube => quote!(cube_kernel),
            Attribute::Mixed => quote!(mixed_kernel),
            _ => quote!(vector_kernel),
        };
        return quote!(::pto_runtime::staging::#build::<::pto_runtime::staging::requirement::#chip>(&#source, #closure));
    }
    let launch_bounds = function.options.launch_bounds.as_ref().map_or(quote!(#DEFAULT_LAUNCH_BOUNDS), |bounds| {
        let is_valid = quote_spanned!(bounds.span()=> ::pto_runtime::staging::is_launch_bounds((#bounds) as i128));
        let check = static_assert(bounds.span(), &is_valid, "launch_bounds must be from 1 to 2048", function.is_generic());
        quote!({ #check (#bounds) as u32 })
    });
    quote!(::pto_runtime::staging::simt_kernel(&#source, #launch_bounds, #closure))
}
