//! Source positions and text, for the errors of a running kernel.

use std::collections::BTreeMap;

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Block, Ident, Member, Signature, Visibility};

/// A name without any `r#`.
pub(crate) fn plain_name(name: &Ident) -> String {
    name.unraw().to_string()
}

/// A field's name, or its position.
pub(crate) fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => plain_name(name),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

/// Where a piece of syntax stands. As tokens it is a `pto_ir::stage::Span`.
#[derive(Clone, Copy)]
pub(crate) struct At {
    /// For rustc's errors.
    pub(crate) span: Span,
    /// That of its last token.
    pub(crate) last: Span,
    pub(crate) line: u32,
    pub(crate) column: u32,
    pub(crate) end_column: u32,
}

impl At {
    /// Syntax that runs over several lines is cut to its first token.
    pub(crate) fn of(syntax: &impl ToTokens) -> Self {
        let tokens = flatten(syntax.to_token_stream());
        let span = tokens.first().map_or_else(Span::call_site, TokenTree::span);
        let start = span.unwrap().start();
        let ends = tokens.iter().map(|token| token.span().unwrap().end());
        let end_column =
            ends.filter(|end| end.line() == start.line()).map(|end| end.column()).max();
        let (line, column) = (start.line() as u32, start.column() as u32);
        let last = tokens.last().map_or(span, TokenTree::span);
        Self {
            span,
            last,
            line,
            column,
            end_column: end_column.map_or(column + 1, |end| end as u32),
        }
    }
}

impl ToTokens for At {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let [line, column, end] =
            [self.line, self.column, self.end_column].map(proc_macro2::Literal::u32_unsuffixed);
        tokens.extend(quote!((#line, #column, #end)));
    }
}

/// Opens the invisible groups that `macro_rules!` puts around its fragments.
fn flatten(tokens: TokenStream) -> Vec<TokenTree> {
    let open = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => flatten(group.stream()),
        other => vec![other],
    };
    tokens.into_iter().flat_map(open).collect()
}

/// Declares the static `name`, a `pto_ir::stage::Source` for the function.
pub(crate) fn embed(vis: &Visibility, sig: &Signature, block: &Block, name: &Ident) -> TokenStream {
    let file = sig.ident.span().unwrap().file();
    // Spans cannot be joined on stable Rust, so each token's text is put back where it stood.
    let mut lines = BTreeMap::<u32, String>::new();
    for token in flatten(quote!(#vis #sig #block)) {
        let span = token.span().unwrap();
        let text = span.source_text().filter(|_| span.file() == file).unwrap_or_default();
        for (offset, piece) in text.lines().enumerate() {
            let line = lines.entry((span.line() + offset) as u32).or_default();
            let indent = if offset == 0 { span.column().saturating_sub(1) } else { 0 };
            *line = format!("{line:indent$.indent$}{piece}");
        }
    }
    let lines = lines.iter().map(|(number, text)| quote!((#number, #text)));
    let (function_name, at) = (plain_name(&sig.ident), At::of(&sig.ident));
    quote! {
        static #name: ::pto_runtime::staging::Source = ::pto_runtime::staging::Source {
            file: #file,
            name: #function_name,
            span: #at,
            lines: &[#(#lines),*],
        };
    }
}
