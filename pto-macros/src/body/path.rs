//! What a path stands for.
//!
//! rustc resolves every name, but one thing must be chosen before it does: whether the `a` of `a::f` is
//! a type or a module. Generic arguments, `Self`, type parameters and the names of scalars settle that.
//! Any other name goes by Rust's convention that types start with a capital. A wrong choice never
//! builds, and `<a>::f` says that `a` is a type.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Expr, ExprPath, Ident, PathArguments, Result, Type};

use super::expression::peel;
use super::locals::generated_name;
use super::{Lowerer, staged};
use crate::item::twin_name;
use crate::source::{At, plain_name};
use crate::types::{Stager, last_name, ungrouped};

const SCALAR_TYPES: &[&str] = &[
    "bool", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "f16", "bf16",
    "f32", "f64", "half2", "bf16x2", "f8e4m3", "f8e5m2", "f8e8m0", "hif8", "f4e2m1x2", "f4e1m2x2",
    "i4x2",
];

/// The functions of our prelude and of Rust's. A helper may hide one of them, but then no `use` can name it.
const PRELUDE: &str = include_str!("prelude.txt");

/// The library's traits whose functions are built in, so that a path need not name them.
const BUILT_IN_TRAITS: &[&str] = &["From", "Into", "TryFrom", "TryInto", "Default", "Clone", "Ord"];

pub(crate) fn is_scalar_type(ty: &Type) -> bool {
    matches!(ungrouped(ty), Type::Path(path) if SCALAR_TYPES.contains(&last_name(&path.path).as_str()))
}

pub(super) fn is_capital(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// Whether a call by this name looks for the twin of a `#[device(host)] fn`.
pub(crate) fn can_be_shared(name: &str) -> bool {
    !is_capital(name) && !PRELUDE.lines().any(|known| known == name)
}

/// The expression, if it is one identifier.
pub(super) fn single_name(expression: &Expr) -> Option<&Ident> {
    match peel(expression) {
        Expr::Path(ExprPath { qself: None, path, .. }) => path.get_ident(),
        _ => None,
    }
}

/// What stands before a path's last name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Parent {
    /// A module, or nothing.
    Module,
    /// `Self` or a scalar. A name with a small letter after it is a function.
    Certain,
    Type,
}

impl Lowerer {
    pub(super) fn parent(&self, path: &ExprPath) -> Parent {
        let Some(parent) = path.path.segments.iter().rev().nth(1).filter(|_| path.qself.is_none())
        else {
            return if path.qself.is_some() { Parent::Type } else { Parent::Module };
        };
        let name = plain_name(&parent.ident);
        if name == "Self" || SCALAR_TYPES.contains(&name.as_str()) {
            return Parent::Certain;
        }
        let is_type = is_capital(&name)
            || !parent.arguments.is_none()
            || self.enclosing.generics.contains(&parent.ident);
        if is_type { Parent::Type } else { Parent::Module }
    }

    /// The path, with staged types in its generic arguments.
    pub(super) fn staged_path(&self, path: &ExprPath) -> Result<ExprPath> {
        let (mut stager, mut path) = (Stager::default(), path.clone());
        path.path = stager.path(&path.path);
        path.qself.iter_mut().for_each(|qualified| *qualified.ty = stager.ty(&qualified.ty));
        stager.finish().map(|_| path)
    }

    /// The staged form of the function that a path names.
    pub(super) fn staged_function(&self, path: &ExprPath) -> TokenStream {
        match self.parent(path) {
            Parent::Module => free_function(path),
            Parent::Certain | Parent::Type => function_of_type(path.clone()),
        }
    }

    /// The place that a path stands for. `may_be_function` is set where a function is likely.
    pub(super) fn named(&mut self, path: &ExprPath, may_be_function: bool) -> Result<TokenStream> {
        let at = At::of(path);
        if let Some(name) =
            path.path.get_ident().filter(|name| path.qself.is_none() && self.locals.has(name))
        {
            self.locals.mention(name)?;
            let name = generated_name(name);
            return Ok(staged!(at, cx, rt => #rt::place(&#name)));
        }
        let (path, name) = (self.staged_path(path)?, last_name(&path.path));
        let is_parameter =
            path.path.get_ident().is_some_and(|name| self.enclosing.generics.contains(name));
        let item = match self.parent(&path) {
            _ if is_capital(&name) || is_parameter => staged!(at, cx => &#path),
            Parent::Module => {
                let twin = free_function(&path);
                staged!(at, cx => #cx.twin(&#path, &#twin))
            }
            Parent::Type if !may_be_function => staged!(at, cx => &#path),
            Parent::Certain | Parent::Type => {
                let twin = function_of_type(path);
                staged!(at, cx => &#twin)
            }
        };
        Ok(staged!(at, cx => #cx.item(#at, #name, #item)))
    }
}

fn function_of_type(mut path: ExprPath) -> TokenStream {
    let (at, segments) = (At::of(&path), Vec::from_iter(path.path.segments.iter().cloned()));
    let mut last = segments[segments.len() - 1].clone();
    let names_built_in = segments
        .iter()
        .rev()
        .nth(1)
        .is_some_and(|it| BUILT_IN_TRAITS.contains(&it.ident.to_string().as_str()));
    match &path.qself {
        _ if names_built_in && (last.ident == "min" || last.ident == "max") => {
            return staged!(at, cx, rt => #rt::declarations::#last);
        }
        None if names_built_in => return staged!(at, cx, rt => #rt::Val::<_>::#last),
        Some(qualified) if names_built_in => {
            let ty = &qualified.ty;
            return staged!(at, cx, rt => #rt::Val::<#ty>::#last);
        }
        _ => {}
    }
    last.ident = twin_name(&last.ident);
    path.path.segments.pop();
    path.path.segments.push(last);
    quote!(#path)
}

/// A helper is its own staged form. For one that the host shares, the same name also stands for an
/// enum with a variant `__call`. The glob import finds that, if it exists, and hides the function.
fn free_function(path: &ExprPath) -> TokenStream {
    let (mut import, name) = (path.path.clone(), last_name(&path.path));
    let Some(last) = import.segments.last_mut().filter(|_| can_be_shared(&name)) else {
        return quote!(#path);
    };
    let (generics, span) =
        (std::mem::replace(&mut last.arguments, PathArguments::None), last.ident.span());
    quote_spanned! {span=>
        ({
            #[allow(unused_imports)]
            use ::pto_runtime::staging::nothing as __twin;
            {
                #[allow(unused_imports)]
                use {#import as __twin, #import as __call};
                {
                    #[allow(unused_imports)]
                    use __twin::*;
                    __call #generics
                }
            }
        })
    }
}
