//! Types and bounds, as staged code needs them.
//!
//! A staged reference is only a name for a place, so every lifetime becomes `'static`. The library's
//! traits for operators and iterators give way to ours, and type parameters get the bound `KernelType`.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Error, GenericArgument, GenericParam, Generics, Ident, Lifetime, Path, PathArguments,
    PredicateType, Result, Token, TraitBound, Type, TypeImplTrait, TypeParam, TypeParamBound,
    parse_quote, parse_quote_spanned,
};

use crate::body::unsupported;

const WITH_OUTPUT: &[&str] =
    &["Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr", "Neg", "Not"];
const OTHER_OPERATORS: &[&str] = &["PartialEq", "PartialOrd", "From", "Into"];
/// A type with one of these bounds is a scalar, whose built-in operators go by the library's traits.
const SCALAR_CLASSES: &[&str] = &["Scalar", "Element", "Number", "Integer", "Float"];

pub(crate) type Bounds = Punctuated<TypeParamBound, Token![+]>;

pub(crate) fn last_name(path: &Path) -> String {
    path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}

/// Whether `pto_ir::lang::operators` has a trait that stands for the library's of this name.
pub(crate) fn is_operator(name: &str) -> bool {
    WITH_OUTPUT.contains(&name.strip_suffix("Assign").unwrap_or(name))
        || OTHER_OPERATORS.contains(&name)
}

/// Our trait of the same name, with the same arguments.
pub(crate) fn staged_trait(path: &Path) -> Path {
    let last = path.segments.last();
    parse_quote_spanned!(path.span()=> ::pto_runtime::staging::operators::#last)
}

pub(crate) fn kernel_type(span: Span) -> TypeParamBound {
    parse_quote_spanned!(span=> ::pto_runtime::staging::KernelType)
}

pub(crate) fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        other => other,
    }
}

/// `T`, if the type is written `name<T>`.
pub(crate) fn only_argument<'a>(ty: &'a Type, name: &str) -> Option<&'a GenericArgument> {
    let Type::Path(path) = ungrouped(ty) else { return None };
    match &path.path.segments.last().filter(|last| last.ident == name)?.arguments {
        PathArguments::AngleBracketed(arguments) => arguments.args.first(),
        _ => None,
    }
}

/// Whether some identifier in `syntax` satisfies `test`, which also sees the token after it.
pub(crate) fn has_word(
    syntax: &impl ToTokens,
    test: &impl Fn(&Ident, Option<&TokenTree>) -> bool,
) -> bool {
    let tokens = Vec::from_iter(syntax.to_token_stream());
    tokens.iter().enumerate().any(|(position, token)| match token {
        TokenTree::Ident(word) => test(word, tokens.get(position + 1)),
        TokenTree::Group(group) => has_word(&group.stream(), test),
        _ => false,
    })
}

pub(crate) fn mentions(syntax: &impl ToTokens, name: &str) -> bool {
    has_word(syntax, &|word, _| word == name)
}

/// `syntax` with `ty` in place of `Self`.
pub(crate) fn without_self(syntax: &impl ToTokens, ty: &TokenStream) -> TokenStream {
    let tokens = Vec::from_iter(syntax.to_token_stream());
    let replace = |(position, token): (usize, &TokenTree)| match token {
        TokenTree::Ident(word) if word == "Self" && starts_path(&tokens[position + 1..]) => {
            // `<T>::Name` would not find the associated types of a type parameter's bounds.
            if ty.clone().into_iter().count() == 1 { ty.clone() } else { quote!(<#ty>) }
        }
        TokenTree::Ident(word) if word == "Self" => ty.clone(),
        TokenTree::Group(group) => {
            let mut new = Group::new(group.delimiter(), without_self(&group.stream(), ty));
            new.set_span(group.span());
            quote!(#new)
        }
        other => quote!(#other),
    };
    tokens.iter().enumerate().map(replace).collect()
}

fn starts_path(rest: &[TokenTree]) -> bool {
    matches!(rest, [TokenTree::Punct(a), TokenTree::Punct(b), ..] if a.as_char() == ':' && b.as_char() == ':')
}

/// Rewrites the types and bounds of one item.
#[derive(Default)]
pub(crate) struct Stager {
    /// Set where one declaration serves the host too. The library's bounds then stay beside ours.
    pub(crate) serves_host: bool,
    /// The library's traits whose bounds have been replaced.
    replaced: Vec<Path>,
    error: Option<Error>,
}

impl Stager {
    pub(crate) fn new(serves_host: bool) -> Self {
        Self { serves_host, ..Self::default() }
    }

    pub(crate) fn ty(&mut self, ty: &Type) -> Type {
        let mut ty = ty.clone();
        self.visit_type_mut(&mut ty);
        ty
    }

    /// A closure has the type of a function pointer, and naming that gives its parameters their types.
    pub(crate) fn result(&mut self, ty: &Type) -> Type {
        let ty = self.ty(ty);
        closure_type(&ty).unwrap_or(ty)
    }

    pub(crate) fn path(&mut self, path: &Path) -> Path {
        let mut path = path.clone();
        self.visit_path_mut(&mut path);
        path
    }

    /// `is_held` says which type parameters need the bound `KernelType`.
    pub(crate) fn generics(
        &mut self,
        generics: &Generics,
        is_held: impl Fn(&Ident) -> bool,
    ) -> Generics {
        let mut generics = generics.clone();
        let is_kept = |parameter: &GenericParam| !matches!(parameter, GenericParam::Lifetime(_));
        generics.params = generics.params.into_iter().filter(is_kept).collect();
        self.visit_generics_mut(&mut generics);
        let held =
            Vec::from_iter(generics.type_params().map(|it| it.ident.clone()).filter(is_held));
        for name in held {
            let bound = kernel_type(name.span());
            generics.make_where_clause().predicates.push(parse_quote!(#name: #bound));
        }
        generics
    }

    pub(crate) fn bounds(&mut self, bounds: &mut Bounds) {
        let class = |bound: &TypeParamBound| match bound {
            TypeParamBound::Trait(bound) => {
                SCALAR_CLASSES.contains(&last_name(&bound.path).as_str())
            }
            _ => false,
        };
        let is_scalar = bounds.iter().any(class);
        for mut bound in std::mem::take(bounds) {
            self.visit_type_param_bound_mut(&mut bound);
            let replacement = match &bound {
                TypeParamBound::Trait(TraitBound { maybe: Some(_), .. }) if !self.serves_host => {
                    continue;
                }
                TypeParamBound::Trait(bound) => self.replacement(&bound.path, is_scalar),
                _ => None,
            };
            bounds.extend((replacement.is_none() || self.serves_host).then_some(bound));
            bounds.extend(replacement);
        }
    }

    fn replacement(&mut self, path: &Path, is_scalar: bool) -> Option<TypeParamBound> {
        let (name, last) = (last_name(path), path.segments.last()?);
        let has_operand = match &last.arguments {
            PathArguments::AngleBracketed(all) => {
                all.args.iter().any(|it| matches!(it, GenericArgument::Type(_)))
            }
            _ => false,
        };
        let is_iterator = ["Iterator", "IntoIterator", "DoubleEndedIterator", "ExactSizeIterator"]
            .contains(&name.as_str());
        if !is_iterator && (!is_operator(&name) || (is_scalar && !has_operand)) {
            return None;
        }
        let (mut staged, mut plain) = (staged_trait(path), path.clone());
        if is_iterator && name != "IntoIterator" {
            staged.segments.last_mut()?.ident = Ident::new("Iterator", last.ident.span());
        }
        plain.segments.last_mut()?.arguments = PathArguments::None;
        self.replaced.push(plain);
        Some(parse_quote!(#staged))
    }

    /// Items that keep the imports of replaced traits in use.
    pub(crate) fn finish(self) -> Result<TokenStream> {
        let imports =
            self.replaced.iter().map(|path| quote!(#[allow(unused_imports)] use #path as _;));
        self.error.map_or(Ok(imports.collect()), Err)
    }

    fn refuse(&mut self, ty: &Type, what: &str, advice: &str) {
        self.error.get_or_insert_with(|| unsupported(ty, what, advice));
    }
}

/// `fn(A) -> R`, if the type is written `impl Fn(A) -> R`.
pub(crate) fn closure_type(ty: &Type) -> Option<Type> {
    let Type::ImplTrait(opaque) = ungrouped(ty) else { return None };
    opaque.bounds.iter().find_map(|bound| match bound {
        TypeParamBound::Trait(bound) => match &bound.path.segments.last()?.arguments {
            PathArguments::Parenthesized(signature) => {
                Some(parse_quote_spanned!(ty.span()=> fn #signature))
            }
            _ => None,
        },
        _ => None,
    })
}

impl VisitMut for Stager {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Reference(reference) => reference.lifetime = Some(Lifetime::new("'static", reference.and_token.span)),
            Type::FnPtr(function) => function.lifetimes = None,
            Type::TraitObject(_) => self.refuse(ty, "`dyn`", "every call is inlined, so take `impl Trait` or a type parameter, or choose with an enum"),
            Type::Ptr(_) => self.refuse(ty, "a raw pointer", "pass a buffer such as `Gm<T>`, or a reference"),
            _ => {}
        }
        visit_mut::visit_type_mut(self, ty);
        // With our bound added, `&impl A + B` would be ambiguous.
        if let Type::Reference(syn::TypeReference { elem, .. }) = ty
            && let Type::ImplTrait(opaque) = &**elem
        {
            **elem = parse_quote_spanned!(opaque.span()=> (#opaque));
        }
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = Lifetime::new("'static", lifetime.span());
    }

    fn visit_trait_bound_mut(&mut self, bound: &mut TraitBound) {
        bound.lifetimes = None;
        self.visit_path_mut(&mut bound.path);
    }

    fn visit_type_param_mut(&mut self, parameter: &mut TypeParam) {
        self.bounds(&mut parameter.bounds);
    }

    fn visit_predicate_type_mut(&mut self, predicate: &mut PredicateType) {
        predicate.lifetimes = None;
        self.visit_type_mut(&mut predicate.bounded_ty);
        self.bounds(&mut predicate.bounds);
    }

    fn visit_type_impl_trait_mut(&mut self, opaque: &mut TypeImplTrait) {
        let span = opaque.impl_token.span;
        self.bounds(&mut opaque.bounds);
        opaque.bounds.push(kernel_type(span));
    }

    /// An array's length, or a const argument, is ordinary Rust.
    fn visit_expr_mut(&mut self, _: &mut syn::Expr) {}
}
