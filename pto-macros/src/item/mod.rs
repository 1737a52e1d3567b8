//! The items that replace an annotated one.
//!
//! A helper keeps its name, and takes staged values. A function of a type cannot, since the host may
//! need that name: it gets a *twin* called `__device_name`.

mod data;
mod function;
mod helper;
mod kernel;
mod methods;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Attribute as Marking, Error, GenericParam, Generics, Ident, Item, Result};

use crate::attribute::{Attribute, Options};
use crate::source::plain_name;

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
    let (item, options) = (syn::parse2(item)?, Options::parse(attribute, arguments)?);
    match (attribute, item) {
        (Attribute::Device, Item::Fn(function)) => helper::expand(&options, &function),
        (Attribute::Device, Item::Struct(item)) => Ok(data::expand(&options, item.into())),
        (Attribute::Device, Item::Enum(item)) => Ok(data::expand(&options, item.into())),
        (Attribute::Device, Item::Impl(item)) => methods::implementation(&options, item),
        (Attribute::Device, Item::Trait(item)) => methods::declaration(&options, item),
        (Attribute::Device, other) => Err(Error::new_spanned(
            other,
            "`#[device]` goes on a function, a struct, an enum, an `impl` or a trait; constants and aliases need none",
        )),
        (_, Item::Fn(function)) => kernel::expand(attribute, &options, &function),
        (_, other) => Err(Error::new_spanned(other, "a kernel is a function")),
    }
}

/// The name of the staged form of a type's function.
pub(crate) fn twin_name(name: &Ident) -> Ident {
    format_ident!("__device_{}", plain_name(name), span = name.span())
}

/// The name of the method through which rustc finds a method's twin.
pub(crate) fn selector_name(name: &Ident) -> Ident {
    format_ident!("__select_{}", plain_name(name), span = name.span())
}

/// The names of the type and const parameters.
pub(crate) fn generic_names(generics: &Generics) -> Vec<Ident> {
    let name = |parameter: &GenericParam| match parameter {
        GenericParam::Type(ty) => Some(ty.ident.clone()),
        GenericParam::Const(constant) => Some(constant.ident.clone()),
        GenericParam::Lifetime(_) => None,
    };
    generics.params.iter().filter_map(name).collect()
}

/// Those of `markings` that have one of these names.
fn only(markings: &[Marking], names: &[&str]) -> TokenStream {
    let kept =
        markings.iter().filter(|marking| names.iter().any(|name| marking.path().is_ident(name)));
    quote!(#(#kept)*)
}

/// Generated code has the user's spans, so its style would be blamed on the user.
fn allow_lints() -> TokenStream {
    quote!(#[allow(
        unused_braces, unused_parens, unreachable_code, unused_qualifications, private_interfaces, private_bounds,
        unreachable_pub, clippy::all, clippy::pedantic, clippy::nursery
    )])
}
