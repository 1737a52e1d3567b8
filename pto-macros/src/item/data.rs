//! `#[device]` on a struct or an enum. The type stays as it is, and gets the traits that describe it.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Field, Fields, Generics, Ident, Result, parse_quote};

use super::{allow_lints, generic_names, only};
use crate::attribute::Options;
use crate::source::{member_name, plain_name};
use crate::types::{Stager, has_word, mentions};

/// A struct, or a variant of an enum.
struct Shape<'a> {
    name: &'a Ident,
    /// `Self`, or `Self::Name`.
    path: TokenStream,
    fields: &'a Fields,
}

struct Described<'a> {
    item: &'a DeriveInput,
    shapes: Vec<Shape<'a>>,
}

pub(super) fn expand(options: &Options, mut item: DeriveInput) -> TokenStream {
    let traits = stage_bounds(options, &mut item).and_then(|imports| {
        let traits = Described::new(options, &item)?.traits();
        let (cfg, allow) = (only(&item.attrs, &["cfg"]), allow_lints());
        Ok(quote!(#cfg #allow const _: () = { #imports #traits };))
    });
    let traits = traits.unwrap_or_else(Error::into_compile_error);
    quote!(#item #traits)
}

/// The type's own bounds must hold in its twins, which have ours in place of the library's.
fn stage_bounds(options: &Options, item: &mut DeriveInput) -> Result<TokenStream> {
    if let Some(lifetime) = item.generics.lifetimes().next() {
        return Err(Error::new_spanned(lifetime, NO_REFERENCES));
    }
    let mut stager = Stager::new(options.is_for_host);
    if !options.is_for_host {
        item.generics = stager.generics(&item.generics, |_| false);
    }
    stager.finish()
}

const NO_REFERENCES: &str = "a struct or an enum in a kernel cannot hold references; hold values or buffers, or pass the reference beside it";

impl<'a> Described<'a> {
    fn new(options: &Options, item: &'a DeriveInput) -> Result<Self> {
        if !options.needs_nothing() {
            return Err(Error::new_spanned(
                &item.ident,
                "a type serves every mode and chip; name those on its `impl`",
            ));
        }
        let shapes = match &item.data {
            Data::Struct(data) => {
                vec![Shape { name: &item.ident, path: quote!(Self), fields: &data.fields }]
            }
            Data::Enum(data) => Vec::from_iter(data.variants.iter().map(|variant| {
                let name = &variant.ident;
                Shape { name, path: quote!(Self::#name), fields: &variant.fields }
            })),
            Data::Union(_) => unreachable!("the attribute is refused there"),
        };
        let this = Self { item, shapes };
        if this.is_marked("repr", "packed") {
            return Err(Error::new_spanned(
                &item.ident,
                "a kernel cannot hold a packed struct, whose fields may be misaligned",
            ));
        }
        for field in this.fields() {
            let mut stager = Stager::default();
            let has_reference =
                stager.ty(&field.ty).to_token_stream().to_string().contains("& 'static");
            stager.finish()?;
            if has_reference {
                return Err(Error::new_spanned(&field.ty, NO_REFERENCES));
            }
        }
        Ok(this)
    }

    fn fields(&self) -> impl Iterator<Item = &'a Field> {
        self.shapes.iter().flat_map(|shape| shape.fields)
    }

    /// Whether it has `#[marking(.., word, ..)]`.
    fn is_marked(&self, marking: &str, word: &str) -> bool {
        mentions(&only(&self.item.attrs, &[marking]), word)
    }

    fn is_enum(&self) -> bool {
        matches!(self.item.data, Data::Enum(_))
    }

    /// `impl<..> name for Type<..> where ..`, if each field has the trait `of_fields`.
    ///
    /// Under `for<'a>`, a bound that fails leaves the `impl` without effect, and is no error.
    fn header(
        &self,
        name: &TokenStream,
        of_fields: &TokenStream,
        may_fail: bool,
        more: &[TokenStream],
    ) -> TokenStream {
        let (own, parameters) = (&self.item.ident, generic_names(&self.item.generics));
        let mut generics: Generics = self.item.generics.clone();
        let lifetimes =
            self.item.generics.type_params().map(|it| &it.ident).map(|ty| quote!(#ty: 'static));
        let bounded = self
            .fields()
            .filter(|it| may_fail || has_word(&it.ty, &|word, _| parameters.contains(word)));
        let fields =
            bounded.map(|Field { ty, .. }| quote_spanned!(ty.span()=> for<'__any> #ty: #of_fields));
        for predicate in lifetimes.chain(fields).chain(more.iter().cloned()) {
            generics.make_where_clause().predicates.push(parse_quote!(#predicate));
        }
        let (parameters, arguments, bounds) = generics.split_for_impl();
        quote!(#[diagnostic::do_not_recommend] impl #parameters #name for #own #arguments #bounds)
    }

    fn traits(&self) -> TokenStream {
        let kernel_type = quote!(::pto_runtime::staging::KernelType);
        let header = |name: &TokenStream| self.header(name, &kernel_type, false, &[]);
        let (held, constructed) =
            (header(&kernel_type), header(&quote!(::pto_runtime::staging::Constructed)));
        let (layout, parts, storable, cast) =
            (self.layout(), self.parts(), self.storable(), self.cast());
        let equality = self.comparison("PartialEq", "eq", &quote!(bool));
        let order = self.comparison(
            "PartialOrd",
            "partial_cmp",
            &quote!(::core::option::Option<::core::cmp::Ordering>),
        );
        let no_drop = quote_spanned! {self.item.ident.span()=>
            const { ::core::assert!(!::core::mem::needs_drop::<Self>(), "a kernel never runs `Drop`") };
        };
        quote! {
            #held {
                fn __layout() -> ::pto_runtime::staging::Layout { #no_drop #layout }
                fn __parts(&self) -> ::pto_runtime::staging::Parts { #parts }
            }
            #constructed {}
            #storable #cast #equality #order
        }
    }

    fn layout(&self) -> TokenStream {
        let variants = self.shapes.iter().map(|Shape { name, fields, .. }| {
            let fields = fields.members().zip(*fields).map(|(member, Field { ty, .. })| {
                let name = member_name(&member);
                quote_spanned!(ty.span()=> (#name, ::pto_runtime::staging::layout::<#ty>()))
            });
            let name = plain_name(name);
            quote!(::pto_runtime::staging::Variant::new(#name, &[#(#fields),*]))
        });
        match self.is_enum() {
            true => quote!(::pto_runtime::staging::Layout::of_enum(&[#(#variants),*])),
            false => quote!(::pto_runtime::staging::Layout::Struct(#(#variants)*)),
        }
    }

    fn parts(&self) -> TokenStream {
        let count = self.shapes.len();
        let arms = self.shapes.iter().enumerate().map(|(position, Shape { path, fields, .. })| {
            let (members, names) = (
                fields.members(),
                Vec::from_iter((0..fields.len()).map(|n| format_ident!("__field_{n}"))),
            );
            // The same span as in the layout, so that a field of another type is reported once.
            let parts = names.iter().zip(*fields).map(|(name, Field { ty, .. })| {
                quote_spanned!(ty.span()=> ::pto_runtime::staging::parts::<#ty>(#name))
            });
            let mut parts = quote!(::pto_runtime::staging::Parts::many([#(#parts),*]));
            if self.is_enum() {
                parts = quote!(::pto_runtime::staging::Parts::variant(#position, #count, #parts));
            }
            quote!(#path { #(#members: ref #names),* } => #parts,)
        });
        quote!(match *self { #(#arms)* })
    }

    /// Lets buffers hold a `#[repr(C)]` struct.
    fn storable(&self) -> Option<TokenStream> {
        let fields =
            self.shapes.first().filter(|_| !self.is_enum() && self.is_marked("repr", "C"))?.fields;
        let (storable, own) = (quote!(::pto_runtime::kernel::Storable), &self.item.ident);
        let (members, types) =
            (Vec::from_iter(fields.members()), Vec::from_iter(fields.iter().map(|it| &it.ty)));
        let padding = |whole: TokenStream| quote!(::core::mem::size_of::<#whole>() #(- ::core::mem::size_of::<#types>())*);
        let (known, any) = (padding(quote!(#own)), padding(quote!(Self)));
        let is_plain = self.item.generics.params.is_empty() && !mentions(fields, "Self");
        let dense = Vec::from_iter(is_plain.then(|| {
            quote!(for<'__any> ::pto_runtime::staging::Padding<{ #known }>: ::pto_runtime::staging::Dense)
        }));
        let [held, moved] = [storable.clone(), quote!(::pto_runtime::kernel::Transferable)]
            .map(|name| self.header(&name, &storable, true, &dense));
        let check = (!is_plain).then(|| {
            quote_spanned! {own.span()=>
                ::core::assert!(#any == 0, "a buffer cannot hold a struct that has padding");
            }
        });
        Some(quote! {
            #held {
                type __Unit = u8;

                const __IS_DENSE: () = { #(let () = <#types as #storable>::__IS_DENSE;)* #check };

                fn __encode(&self, __bytes: &mut ::std::vec::Vec<u8>) {
                    #(#storable::__encode(&self.#members, __bytes);)*
                }

                fn __decode(__bytes: &mut &[u8]) -> Self {
                    Self { #(#members: #storable::__decode(__bytes)),* }
                }
            }
            #moved {}
        })
    }

    /// `as`, for an enum that has no payloads.
    fn cast(&self) -> Option<TokenStream> {
        let has_payloads = self.shapes.iter().any(|shape| !matches!(shape.fields, Fields::Unit));
        let (own, paths) = (&self.item.ident, self.shapes.iter().map(|shape| &shape.path));
        (self.is_enum() && !has_payloads && self.item.generics.params.is_empty()).then(|| quote! {
            #[diagnostic::do_not_recommend]
            impl<__To: ::pto_runtime::kernel::Integer> ::pto_runtime::staging::operators::CastsTo<__To> for #own {
                fn __cast(__value: ::pto_runtime::staging::Val<Self>) -> ::pto_runtime::staging::Call<__To> {
                    ::pto_runtime::staging::discriminant(__value, &[#(#paths as i128),*])
                }
            }
        })
    }

    /// The kernels' form of a `derive`, whose one method is `method`.
    fn comparison(&self, derived: &str, method: &str, result: &TokenStream) -> Option<TokenStream> {
        let [name, body, whole, part] = [
            derived.into(),
            format!("__body_{method}"),
            format!("derived_{method}"),
            format!("{method}_of"),
        ]
        .map(|name: String| format_ident!("{name}"));
        let operators = quote!(::pto_runtime::staging::operators);
        let more = Vec::from_iter(self.order_by_discriminants(derived));
        let header = self.header(&quote!(#operators::#name), &quote!(#operators::#name), true, &[]);
        let shapes = self.shapes.iter().map(|shape| {
            let types = shape.fields.iter().map(|field| &field.ty);
            quote!(::std::vec![#(#operators::#part::<#types>),*])
        });
        let side = quote!(::pto_runtime::staging::Val<&'static Self>);
        self.is_marked("derive", derived).then(|| quote! {
            #header {
                fn #body(__left: #side, __right: #side) -> ::pto_runtime::staging::Call<#result> {
                    #(#more)*
                    #operators::#whole(__left, __right, ::std::vec![#(#shapes),*])
                }
            }
        })
    }

    /// Rust orders variants by their discriminants, which need not rise with their positions.
    fn order_by_discriminants(&self, derived: &str) -> Option<TokenStream> {
        let Data::Enum(data) = &self.item.data else { return None };
        let (_, first) = data
            .variants
            .iter()
            .find_map(|variant| variant.discriminant.as_ref())
            .filter(|_| derived == "PartialOrd")?;
        let paths = self.shapes.iter().map(|shape| &shape.path);
        Some(match self.fields().next() {
            None => quote! {
                return ::pto_runtime::staging::compare_discriminants(__left, __right, &[#(#paths as i128),*]);
            },
            Some(_) => Error::new_spanned(
                first,
                "a kernel cannot order variants that have both payloads and discriminants",
            )
            .into_compile_error(),
        })
    }
}
