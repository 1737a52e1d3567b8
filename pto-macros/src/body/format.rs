//! Format strings. The IR takes one argument for each placeholder, in order.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{Error, Expr, ExprLit, Ident, Lit, LitStr, Result};

use super::code::sample;
use super::expression::{constant, peel};
use super::{Lowerer, staged, unsupported};
use crate::source::At;

/// A message under construction.
#[derive(Default)]
pub(super) struct Message {
    /// Statements that compute the arguments.
    pub(super) prelude: TokenStream,
    /// Text whose braces are doubled, and the value that follows it with its `:spec`, if one does.
    pieces: Vec<(String, Option<(Ident, String)>)>,
}

impl Message {
    pub(super) fn push_text(&mut self, text: &str) {
        self.push_format(&text.replace('{', "{{").replace('}', "}}"));
    }

    fn push_format(&mut self, text: &str) {
        self.pieces.push((text.into(), None));
    }

    pub(super) fn push_value(&mut self, value: &Ident, spec: &str) {
        self.pieces.push((String::new(), Some((value.clone(), spec.into()))));
    }

    /// The prelude, and the pieces for `Context::print` or `Context::panic`.
    pub(super) fn finish(self, at: At) -> (TokenStream, TokenStream) {
        let (mut format, mut samples, mut pieces) = (String::new(), Vec::new(), Vec::new());
        for (text, value) in &self.pieces {
            format += text;
            pieces.extend((!text.is_empty()).then(|| staged!(at, cx => #cx.text(#text))));
            if let Some((value, spec)) = value {
                format += &format!("{{{spec}}}");
                let span = value.span().resolved_at(at.span);
                samples.push(sample(At { span, last: span, ..at }, value));
                pieces.push(staged!(at, cx => #cx.shown(&#value, #spec)));
            }
        }
        let (format, prelude) = (LitStr::new(&format, at.span), self.prelude);
        let prelude = staged!(at, cx => #prelude if false { let _ = ::core::format_args!(#format #(, #samples)*); });
        (prelude, quote!(&[#(#pieces),*]))
    }
}

struct Argument {
    name: Option<String>,
    value: Ident,
    is_used: bool,
}

impl Lowerer {
    /// Appends `"format", arguments..` to a message.
    pub(super) fn format(&mut self, input: &[&Expr], message: &mut Message) -> Result<()> {
        let Some((first, rest)) = input.split_first() else { return Ok(()) };
        let Expr::Lit(ExprLit { lit: Lit::Str(literal), .. }) = peel(first) else {
            return Err(Error::new_spanned(first, "expected a string literal"));
        };
        let mut arguments = Vec::new();
        for &argument in rest {
            let (name, value) = match argument {
                Expr::Assign(named) => {
                    (Some(quote::ToTokens::to_token_stream(&named.left).to_string()), &*named.right)
                }
                positional => (None, positional),
            };
            arguments.push(Argument { name, value: self.hold(value, message)?, is_used: false });
        }

        let (text, mut next_position) = (literal.value(), 0..);
        let mut rest = text.as_str();
        while let Some((before, after)) = rest.split_once('{') {
            message.push_format(before);
            if let Some(after) = after.strip_prefix('{') {
                message.push_format("{{");
                rest = after;
                continue;
            }
            let (placeholder, after) = after
                .split_once('}')
                .ok_or_else(|| Error::new(literal.span(), "a `{` is not closed"))?;
            let (key, spec) =
                placeholder.split_at(placeholder.find(':').unwrap_or(placeholder.len()));
            if spec.ends_with('$')
                || spec.contains(".*")
                || spec.get(3..).is_some_and(|rest| rest.contains('$'))
            {
                return Err(unsupported(
                    literal,
                    "a width or precision from an argument",
                    "write the number",
                ));
            }
            let position = if key.is_empty() { next_position.next() } else { key.parse().ok() };
            let argument = match position {
                Some(position) => arguments.get_mut(position),
                None => arguments.iter_mut().find(|argument| argument.name.as_deref() == Some(key)),
            };
            let value = match (argument, Ident::parse_any.parse_str(key)) {
                (Some(argument), _) => {
                    argument.is_used = true;
                    argument.value.clone()
                }
                (None, Ok(mut captured)) => {
                    captured.set_span(literal.span());
                    self.hold(&syn::parse_quote!(#captured), message)?
                }
                (None, Err(_)) => {
                    return Err(Error::new(
                        literal.span(),
                        format!("`{{{placeholder}}}` has no argument"),
                    ));
                }
            };
            message.push_value(&value, spec);
            rest = after;
        }
        message.push_format(rest);
        match arguments.iter().find(|argument| !argument.is_used) {
            Some(unused) => {
                Err(Error::new(unused.value.span(), "the format string does not use this argument"))
            }
            None => Ok(()),
        }
    }

    /// Computes a value once, in the message's prelude.
    pub(super) fn hold(&mut self, expression: &Expr, message: &mut Message) -> Result<Ident> {
        let at = At::of(expression);
        let value = match peel(expression) {
            Expr::Lit(text @ ExprLit { lit: Lit::Str(_), .. }) => constant(at, text),
            // A part of an array has no size, and so no value of its own.
            Expr::Index(part) if matches!(peel(&part.index), Expr::Range(_)) => {
                super::place::borrowed(at, &self.place(expression)?, false)
            }
            _ => self.value(expression)?,
        };
        let name = self.temporary(at);
        message.prelude.extend(quote!(let #name = #value;));
        Ok(name)
    }
}
