//! `#[device]` on an `impl` or a trait.
//!
//! Each function `name` gets a twin, `__device_name`, which is what `Type::name(..)` calls. A method also
//! gets a selector, and a method `name` on a type that holds its receiver; `pto_ir::syntax::method` says
//! why. In a trait, the twin only calls `__body_name`. That is what an `impl` provides, and its type names
//! no mode, so that an `impl` may need less than its trait allows.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Attribute as Marking, Error, Generics, Ident, ImplItem, ImplItemFn, ItemImpl, ItemTrait, Meta,
    Path, ReceiverKind, Result, TraitItem, Type, parse_quote,
};

use super::function::{Function, Owner, Parameter};
use super::{allow_lints, generic_names, only, selector_name, twin_name};
use crate::attribute::{Attribute, Options};
use crate::body::is_scalar_type;
use crate::source::plain_name;
use crate::types::{
    Stager, is_operator, kernel_type, last_name, only_argument, staged_trait, without_self,
};

/// The traits of the library that mean something to kernels as they are, or nothing at all.
const LEFT_ALONE: &[&str] = &["Default", "Copy", "Eq", "Debug", "Display", "Hash"];
/// Those that kernels would have to run, and cannot.
const REFUSED: &[(&str, &str)] = &[
    ("Clone", "`clone` always copies, so derive it"),
    ("TryFrom", "write a function that returns an `Option`"),
    ("Drop", "a kernel never runs it"),
    ("Deref", "name the field"),
    ("DerefMut", "name the field"),
    ("Index", "write a method that returns a reference"),
    ("IndexMut", "write a method that returns a reference"),
    ("Iterator", "write a function that returns `impl Iterator`, or call `next` in a `while let`"),
    ("IntoIterator", "write a method that returns `impl Iterator`"),
];

fn body_name(name: &Ident) -> Ident {
    format_ident!("__body_{}", plain_name(name), span = name.span())
}

/// What every generated item of a function keeps of its attributes.
fn kept(markings: &[Marking]) -> TokenStream {
    let (own, allow) = (only(markings, &["cfg", "allow"]), allow_lints());
    quote!(#own #allow #[allow(dead_code, non_snake_case)] #[doc(hidden)])
}

fn is_device(marking: &Marking) -> bool {
    last_name(marking.path()) == "device"
}

/// The options of one function in an `impl`: those of its own `#[device]`, which is removed, or else `outer`.
fn own_options(outer: &Options, markings: &mut Vec<Marking>) -> Result<Options> {
    match markings.extract_if(.., |marking| is_device(marking)).last().map(|marking| marking.meta) {
        Some(Meta::List(list)) => Options::parse(Attribute::Device, list.tokens),
        Some(_) => Options::parse(Attribute::Device, TokenStream::new()),
        None => Ok(outer.clone()),
    }
}

fn refuse_own_options(markings: &[Marking]) -> Result<()> {
    let message =
        "the functions of a trait share one `#[device]`: that of the trait, or of the `impl`";
    markings
        .iter()
        .find(|marking| is_device(marking))
        .map_or(Ok(()), |it| Err(Error::new_spanned(it, message)))
}

/// The type that holds a receiver. Its first parameter is the receiver's type, and it has `generics` too.
fn holder(name: &Ident, visibility: &TokenStream, generics: &Generics) -> TokenStream {
    let declared = Vec::from_iter(generics.params.iter().map(|parameter| match parameter {
        syn::GenericParam::Const(syn::ConstParam { ident, ty, .. }) => quote!(const #ident: #ty),
        syn::GenericParam::Type(ty) => ty.ident.to_token_stream(),
        syn::GenericParam::Lifetime(_) => unreachable!("staged generics have none"),
    }));
    let (names, types) =
        (generic_names(generics), generics.type_params().map(|parameter| &parameter.ident));
    quote! {
        #[doc(hidden)]
        #[allow(dead_code, unreachable_pub, missing_debug_implementations)]
        #visibility struct #name<__Self, #(#declared),*>(
            ::pto_runtime::staging::Parts,
            ::core::marker::PhantomData<(__Self, #(#types),*)>,
        );

        impl<__Self, #(#declared),*> ::pto_runtime::staging::Receiver for #name<__Self, #(#names),*> {
            fn new(__receiver: ::pto_runtime::staging::Parts) -> Self {
                Self(__receiver, ::core::marker::PhantomData)
            }
        }
    }
}

impl Function<'_> {
    /// The selector, which gives a `holder`, if the function is a method.
    fn selector(&self, holder: &TokenStream) -> Option<TokenStream> {
        let passing = match self.original.receiver()?.kind {
            ReceiverKind::Reference(_, _, None) => quote!(Borrowed),
            ReceiverKind::Reference(..) => quote!(BorrowedMutably),
            _ => quote!(ByValue),
        };
        let name = selector_name(&self.original.ident);
        Some(quote! {
            fn #name(&self) -> ::pto_runtime::staging::Selected<#holder, ::pto_runtime::staging::#passing>
            where
                Self: ::core::marker::Sized,
            {
                ::pto_runtime::staging::Selected::new()
            }
        })
    }

    /// The holder's method, which calls the twin of `owner`. `ty` is what `Self` stood for.
    fn forwarder(&self, ty: &TokenStream, owner: &TokenStream) -> Option<TokenStream> {
        self.original.receiver()?;
        let (name, twin) = (&self.original.ident, twin_name(&self.original.ident));
        let (generics, bounds, turbofish) =
            (&self.generics, &self.generics.where_clause, generic_names(&self.generics));
        let (parameters, arguments, result) =
            (&self.lenient_parameters()[1..], &self.names()[1..], self.call_type());
        let [generics, rest] =
            [quote!(#generics), quote!(#(, #parameters)*)].map(|part| without_self(&part, ty));
        let (result, receiver) =
            (without_self(&quote!(#result #bounds), ty), without_self(&self.parameters[0].ty, ty));
        Some(quote! {
            pub fn #name #generics(self #rest) -> #result {
                let __receiver: ::pto_runtime::staging::Val<#receiver> = ::pto_runtime::staging::Receiver::new(self.0);
                #owner::#twin::<#(#turbofish),*>(__receiver #(, #arguments)*)
            }
        })
    }

    /// The signature of what an `impl` of a trait provides.
    fn body_signature(&self) -> TokenStream {
        let (name, generics, bounds) =
            (body_name(&self.original.ident), &self.generics, &self.generics.where_clause);
        let (parameters, result) = (self.exact_parameters(), &self.result);
        quote!(fn #name #generics(#(#parameters),*) -> ::pto_runtime::staging::Call<#result> #bounds)
    }

    fn twin_signature(&self) -> TokenStream {
        let (name, generics, bounds) =
            (twin_name(&self.original.ident), &self.generics, &self.generics.where_clause);
        let (parameters, result) = (self.lenient_parameters(), self.call_type());
        quote!(fn #name #generics(#(#parameters),*) -> #result #bounds)
    }
}

pub(super) fn implementation(options: &Options, item: ItemImpl) -> Result<TokenStream> {
    item.modifiers.require_empty()?;
    let Some((path, _)) = item.trait_.clone() else { return inherent(options, item) };
    let name = last_name(&path);
    if let Some((_, advice)) = REFUSED.iter().find(|(refused, _)| *refused == name) {
        return Err(Error::new_spanned(
            path,
            format!("a kernel cannot use your own `{name}`; {advice}"),
        ));
    }
    match name.as_str() {
        name if LEFT_ALONE.contains(&name) => Ok(item.into_token_stream()),
        "Ord" => total_order(options, &item),
        name if is_operator(name) => operator(options, &item, &path),
        _ => of_trait(options, &item, &path),
    }
}

/// The `impl`'s generics and type, as its twins need them, and items that must go with those.
fn staged_header(
    item: &ItemImpl,
    serves_host: bool,
    path: Option<&Path>,
) -> Result<(Generics, Type, Option<Path>, TokenStream)> {
    let mut stager = Stager::new(serves_host);
    let (generics, ty) = (stager.generics(&item.generics, |_| true), stager.ty(&item.self_ty));
    Ok((generics, ty, path.map(|path| stager.path(path)), stager.finish()?))
}

fn inherent(options: &Options, mut item: ItemImpl) -> Result<TokenStream> {
    let (generics, ty, _, imports) = staged_header(&item, options.is_for_host, None)?;
    let (name, mut twins, mut forwarders) =
        (format_ident!("__Methods"), TokenStream::new(), TokenStream::new());
    for mut member in std::mem::take(&mut item.items) {
        let ImplItem::Fn(ImplItemFn { attrs, vis, sig, block, .. }) = &mut member else {
            item.items.push(member);
            continue;
        };
        let options = own_options(options, attrs)?;
        let (function, kept) = (Function::new(&options, sig, Owner::Type(&generics))?, kept(attrs));
        let (signature, body) = (function.twin_signature(), function.inlined(vis, block));
        twins.extend(quote!(#kept #vis #signature #body));
        twins.extend(
            function.selector(&quote!(#name<Self>)).map(|selector| quote!(#kept #vis #selector)),
        );
        forwarders.extend(
            function.forwarder(&quote!(#ty), &quote!(<#ty>)).map(|method| quote!(#kept #method)),
        );
        if options.is_for_host {
            attrs.push(parse_quote!(#[allow(dead_code)]));
            item.items.push(member);
        }
    }
    if !options.is_for_host {
        item.generics = generics.clone();
    }
    let (parameters, _, bounds) = generics.split_for_impl();
    let (holder, outer_bounds) =
        (holder(&name, &quote!(pub), &Generics::default()), without_self(&bounds, &quote!(#ty)));
    let (kept, outer_parameters) = (kept(&item.attrs), without_self(&parameters, &quote!(#ty)));
    Ok(quote! {
        #item

        #kept
        const _: () = {
            #imports
            #holder
            impl #parameters #ty #bounds { #twins }
            impl #outer_parameters #name<#ty> #outer_bounds { #forwarders }
        };
    })
}

/// Kernels call the methods of an `impl Ord` as if they were the type's own.
fn total_order(options: &Options, item: &ItemImpl) -> Result<TokenStream> {
    let mut own = ItemImpl { trait_: None, ..item.clone() };
    for member in &mut own.items {
        if let ImplItem::Fn(function) = member {
            function.vis = parse_quote!(pub);
        }
    }
    let twins = inherent(&Options { is_for_host: false, ..options.clone() }, own)?;
    Ok(quote!(#item #twins))
}

fn operator(options: &Options, item: &ItemImpl, path: &Path) -> Result<TokenStream> {
    if !options.needs_nothing() {
        return Err(Error::new_spanned(
            path,
            "an operator must serve every mode and chip; write a method instead",
        ));
    }
    let (generics, ty, staged, imports) =
        staged_header(item, options.is_for_host, Some(&staged_trait(path)))?;
    let members = item.items.iter().map(|member| match member {
        ImplItem::Fn(ImplItemFn { attrs, vis, sig, block, .. }) => {
            refuse_own_options(attrs)?;
            let (function, kept) =
                (Function::new(options, sig, Owner::Trait(&generics))?, kept(attrs));
            let (signature, body) = (function.body_signature(), function.inlined(vis, block));
            Ok(quote!(#kept #signature #body))
        }
        other => Ok(other.to_token_stream()),
    });
    let (members, (parameters, _, bounds)) =
        (members.collect::<Result<TokenStream>>()?, generics.split_for_impl());
    let (host, kept, mut plain) =
        (options.is_for_host.then_some(item), kept(&item.attrs), path.clone());
    plain.segments.iter_mut().for_each(|segment| segment.arguments = syn::PathArguments::None);
    Ok(quote! {
        #host

        #kept
        const _: () = {
            #[allow(unused_imports)]
            use #plain as _;
            #imports
            impl #parameters #staged for #ty #bounds { #members }
        };
    })
}

/// Fails the build if the built-in type has a method `name` of its own. Rust would prefer that to a
/// trait's, and a selector cannot.
fn refuse_built_in(name: &Ident) -> TokenStream {
    quote_spanned! {name.span()=>
        #[allow(non_upper_case_globals)]
        trait __Absent { const #name: ::pto_runtime::staging::Unclaimed = ::pto_runtime::staging::Unclaimed; }
        impl<T> __Absent for ::pto_runtime::staging::Val<T> {}
        ::pto_runtime::staging::require_unclaimed(::pto_runtime::staging::Val::<Self>::#name);
    }
}

fn of_trait(options: &Options, item: &ItemImpl, path: &Path) -> Result<TokenStream> {
    let (generics, ty, path, imports) = staged_header(item, options.is_for_host, Some(path))?;
    let members = item.items.iter().map(|member| match member {
        ImplItem::Fn(original @ ImplItemFn { attrs, vis, sig, block, .. }) => {
            refuse_own_options(attrs)?;
            let (function, kept) = (Function::new(options, sig, Owner::Trait(&generics))?, kept(attrs));
            let (signature, body, host) = (function.body_signature(), function.inlined(vis, block), options.is_for_host.then_some(original));
            let check = (is_scalar_type(&ty) && sig.receiver().is_some()).then(|| refuse_built_in(&sig.ident));
            let call = quote_spanned!(sig.ident.span()=> ::pto_runtime::staging::implement(<Self as #path>::__requirement(), #body));
            Ok(quote!(#host #kept #signature { { #check } #call }))
        }
        other => Ok(other.to_token_stream()),
    });
    let (members, (parameters, _, bounds)) =
        (members.collect::<Result<TokenStream>>()?, generics.split_for_impl());
    let markings = &item.attrs;
    Ok(
        quote!(#(#markings)* impl #parameters #path for #ty #bounds { #members fn put_device_on_this_impl() {} } const _: () = { #imports };),
    )
}

pub(super) fn declaration(options: &Options, mut item: ItemTrait) -> Result<TokenStream> {
    item.modifiers.require_empty()?;
    let mut stager = Stager::new(options.is_for_host);
    item.generics = stager.generics(&item.generics, |_| true);
    stager.bounds(&mut item.supertraits);
    item.supertraits.push(kernel_type(item.ident.span()));
    item.colon_token.get_or_insert_default();
    let (generics, own, names) =
        (item.generics.clone(), item.ident.clone(), generic_names(&item.generics));
    let (name, this_trait) =
        (format_ident!("__{}Methods", plain_name(&own)), quote!(#own<#(#names),*>));
    let mut forwarders = TokenStream::new();
    for mut member in std::mem::take(&mut item.items) {
        match &mut member {
            TraitItem::Fn(original) => {
                refuse_own_options(&original.attrs)?;
                let (mut function, kept) = (
                    Function::new(options, &original.sig, Owner::Trait(&generics))?,
                    kept(&original.attrs),
                );
                // This leaves the host's trait as fit for `dyn` as it was.
                function
                    .generics
                    .make_where_clause()
                    .predicates
                    .push(parse_quote!(Self: ::core::marker::Sized));
                let default = original.default.as_ref().map_or(quote!(;), |block| {
                    let body = function.inlined(&syn::Visibility::Inherited, block);
                    quote!({ ::pto_runtime::staging::with_requirement(#body) })
                });
                let arguments =
                    function.parameters.iter().map(
                        |Parameter { ty, name, .. }| match only_argument(ty, "Gm") {
                            Some(_) => quote!(::pto_runtime::staging::retype(#name)),
                            None => quote!(#name),
                        },
                    );
                let (body, turbofish) =
                    (body_name(&original.sig.ident), generic_names(&function.generics));
                let (required, twin) = (function.body_signature(), function.twin_signature());
                let call = quote!(<Self as #this_trait>::#body::<#(#turbofish),*>(#(#arguments),*));
                let selector = function
                    .selector(&quote!(#name<Self, #(#names),*>))
                    .map(|selector| quote!(#kept #selector));
                item.items.push(TraitItem::Verbatim(quote! {
                    #kept #required #default
                    #kept #twin { ::pto_runtime::staging::with_requirement(#call) }
                    #selector
                }));
                let forwarder =
                    function.forwarder(&quote!(__Self), &quote!(<__Self as #this_trait>));
                forwarders.extend(forwarder.map(|method| quote!(#kept #method)));
                if !options.is_for_host {
                    continue;
                }
                original.attrs.push(parse_quote!(#[allow(dead_code)]));
            }
            TraitItem::Type(ty) => {
                stager.bounds(&mut ty.bounds);
                ty.bounds.push(kernel_type(ty.ident.span()));
                ty.colon_token.get_or_insert_default();
            }
            _ => {}
        }
        item.items.push(member);
    }
    let (requirement, kept, imports) = (options.requirement(), kept(&item.attrs), stager.finish()?);
    item.items.push(parse_quote! {
        #[doc(hidden)]
        #[allow(dead_code)]
        fn __requirement() -> ::pto_runtime::staging::Requirement<#requirement> where Self: ::core::marker::Sized {
            ::core::marker::PhantomData
        }
    });
    // Kernels would run the trait's default methods in place of those of an unmarked `impl`.
    item.items.push(parse_quote! {
        #[doc(hidden)]
        #[allow(dead_code)]
        fn put_device_on_this_impl() where Self: ::core::marker::Sized;
    });
    let mut outer = generics.clone();
    outer.params.insert(0, parse_quote!(__Self: #this_trait));
    let (parameters, _, bounds) = outer.split_for_impl();
    let header =
        without_self(&quote!(impl #parameters #name<__Self, #(#names),*> #bounds), &quote!(__Self));
    let holder = holder(&name, &item.vis.to_token_stream(), &generics);
    Ok(quote!(#item #holder #kept const _: () = { #imports #header { #forwarders } };))
}
