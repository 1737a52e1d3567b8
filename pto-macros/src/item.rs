//! The items that replace an annotated function.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Error, FnArg, GenericArgument, GenericParam, Ident, ItemFn, Pat, PatType, PathArguments,
    Result, ReturnType, Safety, Type,
};

use crate::attribute::{Attribute, Options};
use crate::body::{Lowerer, context, static_assert, unsupported};
use crate::source::{self, At};

const DEFAULT_LAUNCH_BOUNDS: u32 = 1024;

pub(crate) fn expand(
    attribute: Attribute,
    arguments: TokenStream,
    item: TokenStream,
) -> TokenStream {
    try_expand(attribute, arguments, item).unwrap_or_else(Error::into_compile_error)
}

fn try_expand(
    attribute: Attribute,
    arguments: TokenStream,
    item: TokenStream,
) -> Result<TokenStream> {
    let function: ItemFn = syn::parse2(item)?;
    let parameters = check_signature(attribute, &function)?;
    let item =
        Item { options: Options::parse(attribute, arguments)?, function: &function, parameters };
    // A faulty body still yields the item, so that its callers add no errors of their own.
    let body = item.body(attribute).unwrap_or_else(|error| {
        let error = error.into_compile_error();
        quote!(#error ::core::unreachable!())
    });
    Ok(match attribute {
        Attribute::Device => item.helper(&body),
        Attribute::SimtVf | Attribute::Vector | Attribute::Cube => item.kernel(attribute, &body),
    })
}

fn check_signature(attribute: Attribute, function: &ItemFn) -> Result<Vec<&PatType>> {
    let signature = &function.sig;
    function.modifiers.require_empty()?;
    let qualifiers = [
        signature.constness.map(|token| (token.span, "a `const fn`")),
        signature.asyncness.map(|token| (token.span, "an `async fn`")),
        (!matches!(signature.safety, Safety::Default))
            .then(|| (signature.span(), "an `unsafe fn`")),
        signature.abi.as_ref().map(|abi| (abi.span(), "an `extern fn`")),
        signature.variadic.as_ref().map(|dots| (dots.span(), "variadic")),
        signature
            .generics
            .lifetimes()
            .next()
            .map(|lifetime| (lifetime.span(), "generic over a lifetime")),
    ];
    if let Some((span, what)) = qualifiers.into_iter().flatten().next() {
        return Err(Error::new(span, format!("a kernel or helper cannot be {what}")));
    }
    if let (ReturnType::Type(_, ty), true) = (&signature.output, attribute != Attribute::Device) {
        return Err(Error::new_spanned(
            ty,
            "a kernel returns nothing; write its results to a buffer",
        ));
    }
    signature.inputs.iter().map(parameter).collect()
}

fn parameter(input: &FnArg) -> Result<&PatType> {
    match input {
        FnArg::Typed(typed) if matches!(*typed.ty, Type::Reference(_) | Type::Ptr(_)) => {
            Err(unsupported(
                &typed.ty,
                "a reference or pointer",
                "pass a buffer such as `Gm<T>`, or a value",
            ))
        }
        FnArg::Typed(typed) => Ok(typed),
        FnArg::Receiver(receiver) => {
            Err(Error::new_spanned(receiver, "a kernel or helper cannot be a method"))
        }
    }
}

/// `T`, if the type is written `Gm<T>`. Such a parameter also accepts a `Sym<T>`.
fn private_element(ty: &Type) -> Option<&GenericArgument> {
    match ty {
        Type::Group(group) => private_element(&group.elem),
        Type::Path(path) => {
            match &path.path.segments.last().filter(|last| last.ident == "Gm")?.arguments {
                PathArguments::AngleBracketed(arguments) => arguments.args.first(),
                _ => None,
            }
        }
        _ => None,
    }
}

struct Item<'a> {
    options: Options,
    function: &'a ItemFn,
    parameters: Vec<&'a PatType>,
}

impl Item<'_> {
    /// The names of the generated functions' parameters. They are apart from the user's own.
    fn argument_names(&self) -> Vec<Ident> {
        let name = |(position, parameter): (usize, &&PatType)| {
            let mut name = match &*parameter.pat {
                Pat::Ident(binding) => binding.ident.clone(),
                _ => format_ident!("argument_{position}"),
            };
            name.set_span(Span::mixed_site().located_at(parameter.span()));
            name
        };
        self.parameters.iter().enumerate().map(name).collect()
    }

    /// The parameters as other kernel code passes them.
    fn staged_parameters(&self) -> TokenStream {
        let names = self.argument_names();
        let types = self.parameters.iter().map(|PatType { ty, .. }| match private_element(ty) {
            Some(element) => quote!(impl ::pto_runtime::__private::Accepts<#element>),
            None => quote!(#ty),
        });
        quote!(#(#names: ::pto_runtime::__private::Val<#types>),*)
    }

    fn body(&self, attribute: Attribute) -> Result<TokenStream> {
        let cx = context();
        let mut lowerer = Lowerer::new(self.options.chip.clone(), self.is_generic());
        let mut bindings = TokenStream::new();
        for (PatType { pat, ty, .. }, name) in self.parameters.iter().zip(self.argument_names()) {
            let at = At::of(pat);
            let value = match (attribute, private_element(ty)) {
                (Attribute::Device, Some(_)) => {
                    quote!(::pto_runtime::__private::Accepts::into_private(#name, #cx, #at))
                }
                (Attribute::Device, None) => quote!(#name),
                _ => quote_spanned!(ty.span()=> #cx.parameter::<#ty>(#at)),
            };
            bindings.extend(lowerer.bind(pat, value, None)?);
        }
        let body = lowerer.function_body(&self.function.block, &self.result_type())?;
        Ok(quote!(#bindings #body))
    }

    fn is_generic(&self) -> bool {
        !self.function.sig.generics.params.is_empty()
    }

    fn result_type(&self) -> TokenStream {
        match &self.function.sig.output {
            ReturnType::Default => quote!(()),
            ReturnType::Type(_, ty) => quote!(#ty),
        }
    }

    fn helper(&self, body: &TokenStream) -> TokenStream {
        let ItemFn { attrs, vis, sig, .. } = self.function;
        let Options { mode, chip, .. } = &self.options;
        let (name, generics, bounds) = (&sig.ident, &sig.generics, &sig.generics.where_clause);
        let (parameters, result, cx) = (self.staged_parameters(), self.result_type(), context());
        let (source, allow) = (source::embed(self.function, &source_name()), allow_lints());
        let source_name = source_name();
        quote! {
            #(#attrs)*
            #allow
            #vis fn #name #generics(#parameters) -> ::pto_runtime::__private::Call<
                #result,
                ::pto_runtime::__private::requirement::#mode,
                ::pto_runtime::__private::requirement::#chip,
            > #bounds {
                #source
                ::pto_runtime::__private::helper(&#source_name, move |#cx| { #body })
            }
        }
    }

    fn kernel(&self, attribute: Attribute, body: &TokenStream) -> TokenStream {
        let ItemFn { attrs, vis, sig, .. } = self.function;
        let (name, generics, bounds) = (&sig.ident, &sig.generics, &sig.generics.where_clause);
        let with_path = |names: &'static [&str]| {
            attrs.iter().filter(|a| names.iter().any(|n| a.path().is_ident(n)))
        };
        let type_attributes = with_path(&["doc", "cfg", "deprecated"]);
        let impl_attributes = with_path(&["cfg", "allow", "expect", "warn", "deny"]);
        let generic_names = generics.params.iter().filter_map(|parameter| match parameter {
            GenericParam::Type(ty) => Some(&ty.ident),
            GenericParam::Const(constant) => Some(&constant.ident),
            GenericParam::Lifetime(_) => None,
        });
        let ir = quote!(Self::__module::<#(#generic_names),*>);
        let (arguments, types) =
            (self.argument_names(), self.parameters.iter().map(|parameter| &parameter.ty));
        let (source, allow) = (source::embed(self.function, &source_name()), allow_lints());
        let build = self.build_module(attribute, body);
        let [on, grid] = ["__on", "__grid"].map(|name| Ident::new(name, Span::mixed_site()));
        let (grid_trait, callable) = match attribute {
            Attribute::SimtVf => {
                let parameters = self.staged_parameters();
                let callable = quote! {
                    #[doc(hidden)]
                    pub fn __call #generics(#parameters) -> ::pto_runtime::__private::SimtCall #bounds {
                        ::pto_runtime::__private::SimtCall {
                            module: #ir(),
                            arguments: ::std::vec![#(#arguments.into_parts()),*],
                        }
                    }
                };
                (quote!(SimtGrid), callable)
            }
            Attribute::Vector | Attribute::Cube | Attribute::Device => (quote!(Extent), quote!()),
        };
        quote! {
            #(#type_attributes)*
            #[allow(non_camel_case_types, dead_code)]
            #vis struct #name {}

            #(#impl_attributes)*
            #allow
            #[allow(dead_code, deprecated, unreachable_pub)]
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
        }
    }

    fn build_module(&self, attribute: Attribute, body: &TokenStream) -> TokenStream {
        let (source, cx, chip) = (source_name(), context(), &self.options.chip);
        let closure = quote!(|#cx| { let _: ::pto_runtime::__private::Val<()> = { #body }; });
        if attribute != Attribute::SimtVf {
            let build = if attribute == Attribute::Cube {
                quote!(cube_kernel)
            } else {
                quote!(vector_kernel)
            };
            return quote! {
                ::pto_runtime::__private::#build::<::pto_runtime::__private::requirement::#chip>(&#source, #closure)
            };
        }
        let launch_bounds =
            self.options.launch_bounds.as_ref().map_or(quote!(#DEFAULT_LAUNCH_BOUNDS), |bounds| {
                let is_valid = quote_spanned!(bounds.span()=> ::pto_runtime::__private::is_launch_bounds((#bounds) as i128));
                let check = static_assert(bounds.span(), &is_valid, "launch_bounds must be from 1 to 2048", self.is_generic());
                quote!({ #check (#bounds) as u32 })
            });
        quote!(::pto_runtime::__private::simt_kernel(&#source, #launch_bounds, #closure))
    }
}

fn source_name() -> Ident {
    Ident::new("__PTO_SOURCE", Span::mixed_site())
}

/// The rewritten body has the user's spans, so its style would be blamed on the user.
fn allow_lints() -> TokenStream {
    quote!(#[allow(unused_braces, unused_parens, unreachable_code, clippy::all, clippy::pedantic, clippy::nursery)])
}
