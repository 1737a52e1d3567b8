//! The signature and the body of any function that is staged.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{
    Block, Error, FnArg, Generics, Ident, Pat, PatIdent, Receiver, ReceiverKind, Result,
    ReturnType, Safety, Signature, Type, Visibility, parse_quote, parse_quote_spanned,
};

use super::generic_names;
use crate::attribute::Options;
use crate::body::{Enclosing, Lowerer, context};
use crate::source::{self, At};
use crate::types::{Stager, has_word, kernel_type, mentions, only_argument, ungrouped};

pub(super) struct Parameter {
    pub(super) pattern: Pat,
    pub(super) ty: Type,
    /// Its name in generated signatures, which is apart from the user's names.
    pub(super) name: Ident,
}

/// What a function belongs to.
#[derive(Clone, Copy)]
pub(super) enum Owner<'a> {
    None,
    Type(&'a Generics),
    /// A trait, or an `impl` of one.
    Trait(&'a Generics),
}

pub(super) struct Function<'a> {
    pub(super) options: &'a Options,
    pub(super) original: &'a Signature,
    owner: Owner<'a>,
    pub(super) generics: Generics,
    /// A method's receiver comes first.
    pub(super) parameters: Vec<Parameter>,
    pub(super) result: Type,
    /// Items for the body.
    imports: TokenStream,
}

fn check_qualifiers(options: &Options, signature: &Signature) -> Result<()> {
    let qualifiers = [
        signature
            .constness
            .filter(|_| !options.is_for_host)
            .map(|token| (token.span, "a `const fn`, unless it is marked `#[device(host)]`")),
        signature.asyncness.map(|token| (token.span, "an `async fn`")),
        (!matches!(signature.safety, Safety::Default))
            .then(|| (signature.span(), "an `unsafe fn`")),
        signature.abi.as_ref().map(|abi| (abi.span(), "an `extern fn`")),
        signature.variadic.as_ref().map(|dots| (dots.span(), "variadic")),
    ];
    match qualifiers.into_iter().flatten().next() {
        Some((span, what)) => Err(Error::new(span, format!("a kernel or helper cannot be {what}"))),
        None => Ok(()),
    }
}

fn receiver(receiver: &Receiver) -> Result<(Pat, Type)> {
    let span = receiver.self_token.span;
    let ty = match &receiver.kind {
        ReceiverKind::Value => parse_quote_spanned!(span=> Self),
        ReceiverKind::Reference(_, _, mutability) => parse_quote_spanned!(span=> &#mutability Self),
        _ => {
            return Err(Error::new_spanned(
                receiver,
                "write the receiver as `self`, `&self` or `&mut self`",
            ));
        }
    };
    let (ident, mutability) = (Ident::from(receiver.self_token), receiver.mutability);
    Ok((
        Pat::Ident(PatIdent { attrs: Vec::new(), by_ref: None, mutability, ident, subpat: None }),
        ty,
    ))
}

impl<'a> Function<'a> {
    pub(super) fn new(
        options: &'a Options,
        original: &'a Signature,
        owner: Owner<'a>,
    ) -> Result<Self> {
        check_qualifiers(options, original)?;
        let mut stager = Stager::default();
        let parameter = |(position, input): (usize, &FnArg)| {
            let (pattern, ty) = match (input, owner) {
                (FnArg::Typed(typed), _) => (Pat::clone(&typed.pat), Type::clone(&typed.ty)),
                (FnArg::Receiver(own), Owner::None) => {
                    return Err(Error::new_spanned(
                        own,
                        "put `#[device]` on the whole `impl`, and not on one method",
                    ));
                }
                (FnArg::Receiver(own), _) => receiver(own)?,
            };
            let mut name = match &pattern {
                Pat::Ident(binding) if binding.ident != "self" => binding.ident.clone(),
                _ => format_ident!("argument_{position}"),
            };
            name.set_span(Span::mixed_site().located_at(input.span()));
            Ok(Parameter { pattern, ty: stager.ty(&ty), name })
        };
        let parameters =
            original.inputs.iter().enumerate().map(parameter).collect::<Result<Vec<_>>>()?;
        let result = match &original.output {
            ReturnType::Default => parse_quote_spanned!(original.ident.span()=> ()),
            ReturnType::Type(_, ty) => stager.result(ty),
        };
        let types =
            Vec::from_iter(parameters.iter().map(|parameter| &parameter.ty).chain([&result]));
        let mut generics = stager
            .generics(&original.generics, |name| is_held(name, &types, &original.generics, owner));
        for ty in types.iter().filter(|ty| is_projection(ty, &original.generics)) {
            let bound = kernel_type(ty.span());
            generics.make_where_clause().predicates.push(parse_quote!(#ty: #bound));
        }
        Ok(Self {
            options,
            original,
            owner,
            generics,
            parameters,
            result,
            imports: stager.finish()?,
        })
    }

    pub(super) fn names(&self) -> Vec<&Ident> {
        self.parameters.iter().map(|parameter| &parameter.name).collect()
    }

    /// The parameters as other kernel code passes them. One that is written `Gm<T>` also accepts a `Sym<T>`.
    pub(super) fn lenient_parameters(&self) -> Vec<TokenStream> {
        let declare = |Parameter { ty, name, .. }: &Parameter| match only_argument(ty, "Gm") {
            Some(element) => {
                quote!(#name: ::pto_runtime::staging::Val<impl ::pto_runtime::staging::Accepts<#element>>)
            }
            None => quote!(#name: ::pto_runtime::staging::Val<#ty>),
        };
        self.parameters.iter().map(declare).collect()
    }

    pub(super) fn exact_parameters(&self) -> Vec<TokenStream> {
        self.parameters
            .iter()
            .map(|Parameter { ty, name, .. }| quote!(#name: ::pto_runtime::staging::Val<#ty>))
            .collect()
    }

    /// The type of a call of it.
    pub(super) fn call_type(&self) -> TokenStream {
        let (result, requirement) = (&self.result, self.options.requirement());
        quote!(::pto_runtime::staging::Call<#result, #requirement>)
    }

    pub(super) fn is_generic(&self) -> bool {
        !self.generics.params.is_empty() || !matches!(self.owner, Owner::None)
    }

    /// Declares the static that [`source_name`] names.
    pub(super) fn source(&self, visibility: &Visibility, block: &Block) -> TokenStream {
        let (source, imports) =
            (source::embed(visibility, self.original, block, &source_name()), &self.imports);
        quote!(#source #imports)
    }

    /// The statements of the staged body. `argument` gives the value of each parameter.
    pub(super) fn body(
        &self,
        block: &Block,
        argument: impl Fn(&Parameter) -> TokenStream,
    ) -> TokenStream {
        let mut generics = generic_names(&self.generics);
        if let Owner::Type(outer) | Owner::Trait(outer) = self.owner {
            generics.extend(generic_names(outer));
        }
        let own_name = match self.owner {
            Owner::None => Some((self.original.ident.clone(), false)),
            Owner::Type(_) => Some((self.original.ident.clone(), true)),
            // A call by this name may mean an inherent method.
            Owner::Trait(_) => None,
        };
        let enclosing = Enclosing {
            chip: self.options.chip.clone(),
            is_generic: self.is_generic(),
            generics,
            own_name,
        };
        let arguments =
            self.parameters.iter().map(|parameter| (&parameter.pattern, argument(parameter)));
        // A faulty body still yields the item, so that its callers add no errors of their own.
        Lowerer::function(enclosing, arguments, &self.result, block).unwrap_or_else(|error| {
            let error = error.into_compile_error();
            quote!(#error ::core::unreachable!())
        })
    }

    /// The body of a function that returns a `Call` which inlines `block`.
    pub(super) fn inlined(&self, visibility: &Visibility, block: &Block) -> TokenStream {
        let cx = context();
        let body = self.body(block, |Parameter { pattern, ty, name }| {
            // The trait's declaration may say `Gm<T>` where this does not.
            let may_be_private =
                only_argument(ty, "Gm").is_some() || matches!(self.owner, Owner::Trait(_));
            if !may_be_private || mentions(ty, "impl") {
                return name.to_token_stream();
            }
            let at = At::of(pattern);
            quote!(::pto_runtime::staging::enter::<#ty, _, _>(#cx, #at, #name))
        });
        let (source, name, requirement) =
            (self.source(visibility, block), source_name(), self.options.requirement());
        quote!({
            #source
            ::pto_runtime::staging::helper::<_, #requirement, _>(&#name, move |#cx| { #body })
        })
    }
}

/// Whether a function may have values of the type parameter `name`. One that only lends its constants
/// and types, as `C` does in `Gm<C::Element>`, can be any type.
fn is_held(name: &Ident, types: &[&Type], generics: &Generics, owner: Owner<'_>) -> bool {
    let stands_alone = |word: &Ident, next: Option<&proc_macro2::TokenTree>| {
        word == name && next.is_none_or(|next| !matches!(next.to_string().as_str(), ":" | "as"))
    };
    let bounds = generics.type_params().map(|parameter| &parameter.bounds);
    let in_closure = |bounds: &dyn ToTokens| {
        has_word(&bounds, &|word, _| word == "Fn" || word == "FnMut" || word == "FnOnce")
            && has_word(&bounds, &stands_alone)
    };
    !matches!(owner, Owner::None)
        || types.iter().any(|ty| has_word(ty, &stands_alone))
        || bounds.into_iter().any(|bounds| in_closure(bounds))
        || in_closure(&generics.where_clause)
}

/// Whether the type is written `T::Name`, for a type parameter `T`.
fn is_projection(ty: &Type, generics: &Generics) -> bool {
    let Type::Path(ty) = ungrouped(ty) else { return false };
    let is_parameter =
        |word: &Ident| generics.type_params().any(|parameter| parameter.ident == *word);
    match &ty.qself {
        Some(qualified) => has_word(&qualified.ty, &|word, _| is_parameter(word)),
        None => ty.path.segments.len() > 1 && is_parameter(&ty.path.segments[0].ident),
    }
}

pub(super) fn source_name() -> Ident {
    Ident::new("__PTO_SOURCE", Span::mixed_site())
}
