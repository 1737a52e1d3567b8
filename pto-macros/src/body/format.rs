//! Format strings. The IR takes one argument for each placeholder, in order.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Expr, ExprLit, Ident, Lit, LitStr, Result};

use super::expression::{peel, read};
use super::{Lowerer, staged, unsupported};
use crate::source::At;

/// A message under construction.
#[derive(Default)]
pub(super) struct Message {
    /// Statements that compute the arguments.
    pub(super) prelude: TokenStream,
    pub(super) format: String,
    /// The name of each placeholder's value.
    pub(super) arguments: Vec<Ident>,
}

impl Message {
    pub(super) fn push_text(&mut self, text: &str) {
        self.format += &text.replace('{', "{{").replace('}', "}}");
    }

    /// The prelude, and the arguments of `Context::print` or `Context::panic`.
    pub(super) fn finish(self, at: At) -> (TokenStream, TokenStream) {
        let Self { prelude, format, arguments } = self;
        let format = LitStr::new(&format, at.span);
        let values = arguments.iter().map(|argument| read(at, argument));
        let prelude = staged!(at, cx, rt =>
            #prelude
            if false {
                let _ = ::core::format_args!(#format #(, #rt::sample(&#arguments))*);
            }
        );
        (prelude, staged!(at, cx => #format, &[#(#cx.printable(#values)),*]))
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
            message.format += before;
            if let Some(after) = after.strip_prefix('{') {
                message.format += "{{";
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
            let value = match (argument, syn::parse_str::<Ident>(key)) {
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
            message.format += &format!("{{{spec}}}");
            message.arguments.push(value);
            rest = after;
        }
        message.format += rest;
        match arguments.iter().find(|argument| !argument.is_used) {
            Some(unused) => {
                Err(Error::new(unused.value.span(), "the format string does not use this argument"))
            }
            None => Ok(()),
        }
    }

    /// Computes a value once, in the message's prelude.
    pub(super) fn hold(&mut self, expression: &Expr, message: &mut Message) -> Result<Ident> {
        let (name, value) = (self.temporary(At::of(expression)), self.value(expression)?);
        message.prelude.extend(quote!(let #name = #value;));
        Ok(name)
    }
}
