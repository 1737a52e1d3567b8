//! Rewrites a function body. Syntax that no rule here accepts is an error that names it.

mod control;
mod expression;
mod format;
mod macros;
mod pattern;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Block, Error, Ident, Item, Local, Pat, Result, Stmt};

use self::control::Scope;
use crate::source::{At, plain_name};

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
        $(let $rt = quote::quote_spanned!(span=> ::pto_runtime::__private);)?
        quote::quote_spanned!(span=> $($tokens)*)
    }};
}

use staged;

/// Rewritten code.
enum Code {
    /// An expression of some type `Val<T>`.
    Value(TokenStream),
    /// Statements for an expression that never has a value, such as `return`.
    Diverges(TokenStream),
}

impl Code {
    fn unit(at: At, statements: &TokenStream) -> Self {
        Self::Value(staged!(at, cx, rt => { #statements #rt::constant(()) }))
    }

    fn diverges(&self) -> bool {
        matches!(self, Self::Diverges(_))
    }

    fn into_value(self, at: At) -> TokenStream {
        match self {
            Self::Value(value) => value,
            Self::Diverges(statements) => staged!(at, cx => { #statements #cx.never(#at) }),
        }
    }

    /// Statements that do `with` to the value, if there is one.
    fn consume(self, with: impl FnOnce(TokenStream) -> TokenStream) -> TokenStream {
        match self {
            Self::Value(value) => with(value),
            Self::Diverges(statements) => quote!({ #statements }),
        }
    }

    fn discard(self) -> TokenStream {
        self.consume(|value| quote!(let _ = #value;))
    }

    /// Statements that insist on the type `()`.
    fn expect_unit(self, at: At) -> TokenStream {
        self.consume(|value| staged!(at, cx, rt => let _: #rt::Val<()> = #value;))
    }

    fn assign_to(self, place: &TokenStream, at: At) -> TokenStream {
        self.consume(|value| staged!(at, cx => #cx.assign(#at, &#place, #value);))
    }
}

pub(crate) struct Lowerer {
    /// The function's chip requirement.
    chip: Ident,
    is_generic: bool,
    /// What `break`, `continue` and `return` can leave, outermost first.
    scopes: Vec<Scope>,
    temporaries: usize,
}

impl Lowerer {
    pub(crate) fn new(chip: Ident, is_generic: bool) -> Self {
        Self { chip, is_generic, scopes: Vec::new(), temporaries: 0 }
    }

    fn temporary(&mut self, at: At) -> Ident {
        self.temporaries += 1;
        Ident::new(&format!("__{}", self.temporaries), Span::mixed_site().located_at(at.span))
    }

    fn block(&mut self, block: &Block) -> Result<Code> {
        let (mut statements, mut tail, mut diverges) = (TokenStream::new(), None, false);
        for (position, statement) in block.stmts.iter().enumerate() {
            let (code, has_semicolon) = match statement {
                Stmt::Local(local) => {
                    statements.extend(self.local(local)?);
                    continue;
                }
                Stmt::Item(item @ (Item::Const(_) | Item::Use(_) | Item::Type(_))) => {
                    item.to_tokens(&mut statements);
                    continue;
                }
                Stmt::Item(item) => {
                    return Err(unsupported(item, "a nested item", "move it out of the function"));
                }
                Stmt::Expr(expression, semicolon) => {
                    (self.expression(expression)?, semicolon.is_some())
                }
                Stmt::Macro(call) => {
                    reject_cfg(call)?;
                    (self.macro_call(&call.mac)?, call.semi_token.is_some())
                }
            };
            diverges |= code.diverges();
            if has_semicolon || diverges {
                statements.extend(code.discard());
            } else if position + 1 == block.stmts.len() {
                tail = Some(code.into_value(At::of(statement)));
            } else {
                statements.extend(code.expect_unit(At::of(statement)));
            }
        }
        let at = At::of(block);
        Ok(match tail {
            Some(tail) => Code::Value(quote_spanned!(at.span=> { #statements #tail })),
            None if diverges => Code::Diverges(statements),
            None => Code::unit(at, &statements),
        })
    }

    fn local(&mut self, local: &Local) -> Result<TokenStream> {
        reject_cfg(local)?;
        local.modifiers.require_empty()?;
        let Some(init) = &local.init else {
            return Err(unsupported(local, "`let` without a value", "give the variable one"));
        };
        if let Some((_, otherwise)) = &init.diverge {
            return Err(unsupported(otherwise, "`let ... else`", "use `if` or `match`"));
        }
        let value = self.value(&init.expr)?;
        match &local.pat {
            Pat::Type(typed) => self.bind(&typed.pat, value, Some(&typed.ty)),
            pattern => self.bind(pattern, value, None),
        }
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
