//! The trait through which built-in functions are called by their paths.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, FnArg, Ident, ImplItem, ItemImpl, Result, parse_quote};

use crate::item::{generic_names, twin_name};
use crate::types::only_argument;

pub(crate) fn expand(name: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let (name, item): (Ident, ItemImpl) = (syn::parse2(name)?, syn::parse2(item)?);
    let staged = &item.self_ty;
    let plain = only_argument(staged, "Val")
        .ok_or_else(|| Error::new_spanned(staged, "expected `Val<T>`"))?;
    let functions = item.items.iter().filter_map(|member| {
        let ImplItem::Fn(function) = member else { return None };
        let (own, mut twin) = (&function.sig.ident, function.sig.clone());
        twin.ident = twin_name(own);
        let pass = |input: &mut FnArg| match input {
            FnArg::Typed(typed) => {
                let name = &typed.pat;
                quote!(#name)
            }
            FnArg::Receiver(_) => {
                *input = parse_quote!(this: #staged);
                quote!(this)
            }
        };
        let (arguments, generics) =
            (Vec::from_iter(twin.inputs.iter_mut().map(pass)), generic_names(&twin.generics));
        Some(quote!(#twin { <#staged>::#own::<#(#generics),*>(#(#arguments),*) }))
    });
    let (parameters, arguments, _) = item.generics.split_for_impl();
    Ok(quote! {
        #item

        #[doc(hidden)]
        pub trait #name #parameters { #(#functions)* }

        impl #parameters #name #arguments for #plain {}
    })
}
