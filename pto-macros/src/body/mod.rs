//! Rewrites a function body. Syntax that no rule here accepts is an error that names it.

mod call;
mod closure;
mod code;
mod control;
mod expression;
mod format;
mod locals;
mod macros;
mod path;
mod pattern;
mod place;

use std::collections::BTreeMap;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Block, Error, Expr, Ident, Item, Local, Pat, Result, Stmt, Type};

use self::code::{Code, Expected};
use self::control::Scope;
use self::locals::Locals;
pub(crate) use self::path::{can_be_shared, is_scalar_type};
use crate::source::{At, plain_name};
use crate::types::{Stager, mentions};

/// The name of the `Context` in generated code.
pub(crate) fn context() -> Ident {
    Ident::new("__cx", Span::mixed_site())
}

pub(crate) fn unsupported(syntax: &impl ToTokens, what: &str, advice: &str) -> Error {
    let advice = if advice.is_empty() { String::new() } else { format!("; {advice}") };
    Error::new_spanned(syntax, format!("{what} is not supported in a kernel{advice}"))
}

/// A statement that fails the build unless `condition` holds.
pub(crate) fn static_assert(
    span: Span,
    condition: &TokenStream,
    message: &str,
    is_generic: bool,
) -> TokenStream {
    let check = quote_spanned!(span=> ::core::assert!(#condition, #message));
    // An item is checked even if the kernel is never used, but cannot name its generics.
    if is_generic {
        quote_spanned!(span=> const { #check };)
    } else {
        quote_spanned!(span=> const _: () = #check;)
    }
}

/// Like `quote!`, but rustc's errors point at `$at`. In the tokens, `#cx` is the context and `#rt`
/// the module of plumbing; the caller names them because of hygiene.
macro_rules! staged {
    ($at:expr, $cx:ident $(, $rt:ident)? => $($tokens:tt)*) => {{
        let span = $at.span;
        let $cx = $crate::body::context();
        // An expression that starts with a hygienic name would be blamed on the attribute.
        let $cx = quote::quote_spanned!(span=> (#$cx));
        let _ = &$cx;
        $(let $rt = quote::quote_spanned!(span=> ::pto_runtime::staging);)?
        quote::quote_spanned!(span=> $($tokens)*)
    }};
}

use staged;

/// What the body needs to know of its function.
pub(crate) struct Enclosing {
    pub(crate) chip: Ident,
    pub(crate) is_generic: bool,
    /// The type and const parameters that are in scope.
    pub(crate) generics: Vec<Ident>,
    /// The name by which it would call itself, and whether that is as a function of its type.
    pub(crate) own_name: Option<(Ident, bool)>,
}

pub(crate) struct Lowerer {
    enclosing: Enclosing,
    /// What `break`, `continue` and `return` can leave, outermost first.
    scopes: Vec<Scope>,
    locals: Locals,
    /// The name of each method that is called, and its number of arguments.
    methods: BTreeMap<String, (Ident, usize)>,
    /// Whether `?` has a function to return from.
    has_result: bool,
    temporaries: usize,
}

impl Lowerer {
    /// The statements of a function whose parameters have these patterns and values.
    pub(crate) fn function<'a>(
        enclosing: Enclosing,
        arguments: impl Iterator<Item = (&'a Pat, TokenStream)>,
        result: &Type,
        body: &Block,
    ) -> Result<TokenStream> {
        let has_result = !matches!(result, Type::Tuple(fields) if fields.elems.is_empty());
        let (scopes, locals, methods) = Default::default();
        let mut this = Self { enclosing, scopes, locals, methods, has_result, temporaries: 0 };
        let mut bindings = TokenStream::new();
        for (pattern, value) in arguments {
            bindings.extend(this.bind(pattern, value)?);
        }
        let at = At::of(body);
        let ty = if mentions(result, "impl") { quote!(_) } else { quote!(#result) };
        let value = this.returning(at, &Expected::of_type(at, &ty), |this, expected| {
            this.block(body, Some(expected))
        })?;
        let fallbacks = this.fallback_methods();
        Ok(quote! {
            #[allow(unused_imports)]
            use ::pto_runtime::staging::scope::*;
            #fallbacks #bindings #value
        })
    }

    /// It has the user's span and no hygiene, since rustc blames the attribute for an error at a hygienic name.
    fn temporary(&mut self, at: At) -> Ident {
        self.temporaries += 1;
        Ident::new(&format!("__pto_{}", self.temporaries), at.span)
    }

    fn ty(&self, ty: &Type) -> Result<Type> {
        let mut stager = Stager::default();
        let ty = stager.ty(ty);
        stager.finish().map(|_| ty)
    }

    /// With `expected`, the block's value is given that type.
    fn block(&mut self, block: &Block, expected: Option<&Expected>) -> Result<Code> {
        let outer = self.locals.enter();
        let (mut statements, mut tail, mut diverges) = (TokenStream::new(), None, false);
        for (position, statement) in block.stmts.iter().enumerate() {
            let rest = &block.stmts[position + 1..];
            let (expression, has_semicolon) = match statement {
                Stmt::Local(local) => {
                    statements.extend(self.local(local, rest)?);
                    continue;
                }
                Stmt::Item(item @ Item::Macro(_)) => {
                    return Err(unsupported(item, "a macro", "move it out of the function"));
                }
                Stmt::Item(item) => {
                    self.note_item(item);
                    item.to_tokens(&mut statements);
                    continue;
                }
                Stmt::Expr(expression, semicolon) => (expression.clone(), semicolon.is_some()),
                Stmt::Macro(call) => (
                    Expr::Macro(syn::ExprMacro {
                        attrs: call.attrs.clone(),
                        mac: call.mac.clone(),
                    }),
                    call.semi_token.is_some(),
                ),
            };
            let is_tail = rest.is_empty() && !has_semicolon && !diverges;
            let code = match expected {
                Some(expected) if is_tail => self.coerced(&expression, expected)?,
                _ if has_semicolon || diverges || is_tail => self.expression(&expression)?,
                _ => self.coerced(&expression, &Expected::unit(At::of(&expression)))?,
            };
            diverges |= code.diverges();
            if is_tail && !diverges {
                tail = Some(code.into_value(At::of(statement)));
            } else {
                statements.extend(code.discard());
            }
        }
        self.locals.leave(outer);
        let at = At::of(block);
        Ok(match tail {
            Some(tail) => Code::Value(quote_spanned!(at.span=> { #statements #tail })),
            None if diverges => Code::Diverges(statements),
            None => self.fitted(Code::Unit(statements), at, expected),
        })
    }

    /// An inner item or import of the function's own name hides the function.
    fn note_item(&mut self, item: &Item) {
        self.enclosing.own_name.take_if(|(name, _)| mentions(item, &name.to_string()));
    }

    /// `rest` is what follows in the same block.
    fn local(&mut self, local: &Local, rest: &[Stmt]) -> Result<TokenStream> {
        reject_cfg(local)?;
        local.modifiers.require_empty()?;
        let (pattern, ty) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some(self.ty(&typed.ty)?)),
            pattern => (pattern, None),
        };
        let Some(init) = &local.init else { return self.declare(pattern, ty.as_ref()) };
        let (at, expression) = (At::of(&init.expr), &*init.expr);
        let is_plain_name =
            matches!(pattern, Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none());
        let subject = match ty {
            None if !is_plain_name || init.diverge.is_some() => {
                self.subject(expression, [pattern])?
            }
            _ => {
                let value = match ty {
                    Some(ty) => {
                        self.coerced(expression, &Expected::of_type(at, &ty))?.into_value(at)
                    }
                    None => self.value(expression)?,
                };
                if init.diverge.is_none() {
                    let value = self.noting_alias(pattern, expression, rest, value);
                    return self.bind(pattern, value);
                }
                staged!(at, cx, rt => #rt::temporary(#value))
            }
        };
        match &init.diverge {
            Some((_, otherwise)) => self.let_else(pattern, subject, otherwise),
            None => self.bind_place(pattern, at, subject),
        }
    }

    /// `let new = old` copies only the handle of a tile, which misleads if both names stay in use.
    fn noting_alias(
        &mut self,
        pattern: &Pat,
        expression: &Expr,
        rest: &[Stmt],
        value: TokenStream,
    ) -> TokenStream {
        let (Pat::Ident(new), Some(old)) = (pattern, path::single_name(expression)) else {
            return value;
        };
        let names @ [new_name, old_name] = &[plain_name(&new.ident), plain_name(old)];
        let are_used =
            names.iter().all(|name| rest.iter().any(|statement| mentions(statement, name)));
        if new.mutability.is_some()
            || !self.locals.is_immutable(old)
            || new_name == old_name
            || !are_used
        {
            return value;
        }
        let (at, held) = (At::of(expression), self.temporary(At::of(expression)));
        staged!(at, cx => { let #held = #value; #cx.alias(#at, [#new_name, #old_name], &#held); #held })
    }
}

/// Attributes are dropped, which would change what a `#[cfg]` means.
fn reject_cfg(syntax: &impl ToTokens) -> Result<()> {
    let mut tokens = syntax.to_token_stream().into_iter();
    while let (Some(TokenTree::Punct(pound)), Some(TokenTree::Group(attribute))) =
        (tokens.next(), tokens.next())
    {
        if pound.as_char() != '#' {
            break;
        }
        if attribute
            .stream()
            .into_iter()
            .next()
            .is_some_and(|name| name.to_string().starts_with("cfg"))
        {
            return Err(unsupported(&attribute, "`#[cfg]` inside the body", "use `if cfg!(..)`"));
        }
    }
    Ok(())
}
