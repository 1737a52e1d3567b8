//! The macros that a kernel may use. An attribute sees them unexpanded, so each has a rule here.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::token::Brace;
use syn::{Block, Error, Expr, Ident, Macro, Result, Token, Type};

use super::code::Code;
use super::control::only_if;
use super::expression::{constant, not, operator, peel};
use super::format::Message;
use super::{Lowerer, context, staged, static_assert, unsupported};
use crate::source::At;
use crate::types::has_word;

fn arguments(call: &Macro) -> Result<Punctuated<Expr, Token![,]>> {
    call.parse_body_with(Punctuated::parse_terminated)
}

fn type_and_extents(call: &Macro) -> Result<(Type, Vec<Expr>)> {
    call.parse_body_with(|input: ParseStream<'_>| {
        let (element, _): (Type, Token![,]) = (input.parse()?, input.parse()?);
        Ok((element, Vec::from_iter(Punctuated::<Expr, Token![,]>::parse_terminated(input)?)))
    })
}

fn panic(at: At, message: Message) -> TokenStream {
    let (prelude, message) = message.finish(at);
    staged!(at, cx => #prelude #cx.panic(#at, #message);)
}

impl Lowerer {
    pub(super) fn macro_call(&mut self, call: &Macro) -> Result<Code> {
        let at = At::of(call);
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        match name.as_str() {
            "ub" | "tile" => self.allocation(at, call, name == "tile").map(Code::Value),
            "fifo" => self.fifo(at, call).map(Code::Value),
            "on_cube" | "on_vector" => self.side(at, call, &name).map(Code::Unit),
            "vf_call" => self.vf_call(at, call).map(Code::Value),
            "matches" => {
                let (subject, pattern) = call.parse_body_with(|input: ParseStream<'_>| {
                    let (subject, _, pattern): (Expr, Token![,], TokenStream) =
                        (input.parse()?, input.parse()?, input.parse()?);
                    Ok((subject, pattern))
                })?;
                self.expression(&syn::parse2(quote::quote_spanned!(at.span=> match #subject { #pattern => true, _ => false }))?)
            }
            "cfg" => Ok(Code::Value(constant(at, call))),
            "print" | "println" | "eprint" | "eprintln" => {
                let mut message = Message::default();
                self.format(&Vec::from_iter(&arguments(call)?), &mut message)?;
                message.push_text(if name.ends_with("ln") { "\n" } else { "" });
                let ((prelude, message), to_stderr) = (message.finish(at), name.starts_with('e'));
                Ok(Code::Unit(staged!(at, cx => #prelude #cx.print(#at, #to_stderr, #message);)))
            }
            "dbg" => self.debug(at, call).map(Code::Value),
            "vec" | "format" => Err(Error::new_spanned(
                &call.path,
                format!(
                    "a kernel has no heap, so it has no `{name}!`; use an array, or a buffer that the host allocates"
                ),
            )),
            "panic" | "unreachable" | "todo" | "unimplemented" => {
                let mut message = Message::default();
                self.format(&Vec::from_iter(&arguments(call)?), &mut message)?;
                if call.tokens.is_empty() {
                    message.push_text(match name.as_str() {
                        "panic" => "explicit panic",
                        "unreachable" => "entered unreachable code",
                        _ => "not implemented",
                    });
                }
                Ok(Code::Diverges(panic(at, message)))
            }
            "assert" | "assert_eq" | "assert_ne" => {
                Ok(Code::Unit(self.assertion(at, &name, call)?))
            }
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let check = self.assertion(at, name.trim_start_matches("debug_"), call)?;
                Ok(Code::Unit(quote!(if ::core::cfg!(debug_assertions) { #check })))
            }
            _ => Err(unsupported(
                &call.path,
                &format!("the macro `{name}!`"),
                "write its code out, or in a `#[device]` function",
            )),
        }
    }

    fn assertion(&mut self, at: At, name: &str, call: &Macro) -> Result<TokenStream> {
        let arguments = arguments(call)?;
        let (mut operands, mut message) = (Message::default(), Message::default());
        let failed = match (name, Vec::from_iter(&arguments).as_slice()) {
            ("assert", [condition, rest @ ..]) => {
                if rest.is_empty() {
                    message.push_text(&format!(
                        "assertion failed: {}",
                        call.tokens.to_string().trim_end_matches(',')
                    ));
                }
                self.format(rest, &mut message)?;
                not(at, &self.condition(condition)?)
            }
            (_, [left, right, rest @ ..]) => {
                let (left, right) =
                    (self.hold(left, &mut operands)?, self.hold(right, &mut operands)?);
                let (symbol, opposite) =
                    if name == "assert_eq" { ("==", "ne") } else { ("!=", "eq") };
                let failed = operator(at, opposite, &quote!(#left), &quote!(#right));
                message.push_text(&format!("assertion `left {symbol} right` failed (left: "));
                message.push_value(&left, ":?");
                message.push_text(", right: ");
                message.push_value(&right, ":?");
                message.push_text(")");
                message.push_text(if rest.is_empty() { "" } else { ": " });
                self.format(rest, &mut message)?;
                failed
            }
            _ => return Err(Error::new_spanned(call, format!("`{name}!` lacks an argument"))),
        };
        let (prelude, check) = (operands.prelude, only_if(at, &failed, &panic(at, message)));
        Ok(quote!(#prelude #check))
    }

    /// `dbg!`, which prints each argument and gives it back.
    fn debug(&mut self, at: At, call: &Macro) -> Result<TokenStream> {
        let place = format!("[{}:{}:{}]", at.span.unwrap().file(), at.line, at.column);
        let (mut message, mut values) = (Message::default(), Vec::new());
        for argument in &arguments(call)? {
            let value = self.hold(argument, &mut message)?;
            message.push_text(&format!("{place} {} = ", source_text(argument)));
            message.push_value(&value, ":#?");
            message.push_text("\n");
            values.push(value);
        }
        if values.is_empty() {
            message.push_text(&format!("{place}\n"));
        }
        let result = match &values[..] {
            [value] => quote!(#value),
            all => staged!(at, cx, rt => #rt::tuple((#(#all,)*))),
        };
        let (prelude, message) = message.finish(at);
        Ok(staged!(at, cx => { #prelude #cx.print(#at, true, #message); #result }))
    }

    /// A type's arguments cannot be computed from a const parameter in stable Rust.
    fn check_extent(&self, extent: &Expr) -> Result<()> {
        let is_generic = has_word(extent, &|word, _| self.enclosing.generics.contains(word));
        if !is_generic || super::path::single_name(extent).is_some() {
            return Ok(());
        }
        let text = source_text(extent);
        Err(Error::new_spanned(
            extent,
            format!(
                "a tile's size is part of its type, and Rust cannot compute a type from a generic parameter; \
             add a parameter such as `const N: usize` for it, and tie the two with `const {{ assert!(N == {text}) }};`, \
             or declare the largest size and call `set_valid`"
            ),
        ))
    }

    /// `ub!(T, LEN)`, `tile!(T, ROWS, COLS)` or `tile!(T, ROWS, COLS, Bank)`
    fn allocation(&self, at: At, call: &Macro, is_tile: bool) -> Result<TokenStream> {
        let (element, rest) = type_and_extents(call)?;
        let in_ub = quote!(::pto_runtime::kernel::banks::Ub);
        let (rows, cols, bank) = match (is_tile, &rest[..]) {
            (false, [len]) => (quote!(1), len, in_ub),
            (true, [rows, cols]) => (quote!(#rows), cols, in_ub),
            (true, [rows, cols, bank]) => (quote!(#rows), cols, quote!(#bank)),
            (false, _) => return Err(Error::new_spanned(call, "expected `ub!(T, LEN)`")),
            (true, _) => {
                return Err(Error::new_spanned(
                    call,
                    "expected `tile!(T, ROWS, COLS)`, and perhaps a bank",
                ));
            }
        };
        rest.iter().filter(|_| is_tile).try_for_each(|extent| self.check_extent(extent))?;
        let chip = &self.enclosing.chip;
        let fits = staged!(at, cx, rt => #rt::declarations::fits::<#element, #bank, #rt::requirement::#chip>(#rows, #cols));
        let message = "this is larger than the buffer that holds it; without `target = ..` it must fit every chip";
        let check = static_assert(at.span, &fits, message, self.enclosing.is_generic);
        let has_element = is_tile.then(|| self.check_element(at, &element));
        let declare = if is_tile {
            quote::quote_spanned!(at.span=> tile::<#element, { #rows }, { #cols }, #bank>())
        } else {
            quote::quote_spanned!(at.span=> ub::<#element>(const { #cols }))
        };
        Ok(
            staged!(at, cx, rt => { #check #has_element #cx.call(#at, #rt::declarations::#declare) }),
        )
    }

    fn check_element(&self, at: At, element: &Type) -> TokenStream {
        let chip = &self.enclosing.chip;
        let holds: TokenStream = staged!(at, cx, rt => #rt::declarations::has_element::<#element, #rt::requirement::#chip>());
        let message: &str =
            "a narrow type needs a chip that has it: `target = Ascend950`, or a 910 for `i4x2`";
        static_assert(at.span, &holds, message, self.enclosing.is_generic)
    }

    /// `fifo!(T, ROWS, COLS, DEPTH)`, and perhaps the rows and the columns of each vector core.
    fn fifo(&self, at: At, call: &Macro) -> Result<TokenStream> {
        let (element, mut extents) = type_and_extents(call)?;
        if let [rows, cols, _] = &extents[..] {
            let is_generic: bool =
                has_word(rows, &|word, _| self.enclosing.generics.contains(word));
            if is_generic {
                let message: &str = "Rust cannot halve a generic parameter in a type; give each vector core's rows and columns as two more arguments";
                return Err(Error::new_spanned(rows, message));
            }
            extents.extend([syn::parse_quote_spanned!(at.span=> #rows / 2), cols.clone()]);
        }
        if extents.len() != 5 {
            return Err(Error::new_spanned(
                call,
                "expected `fifo!(T, ROWS, COLS, DEPTH)`, and perhaps the rows and columns of each vector core",
            ));
        }
        extents.iter().try_for_each(|extent| self.check_extent(extent))?;
        let arguments: TokenStream =
            quote::quote_spanned!(at.span=> ::<#element, #({ #extents }),*>);
        let is_valid: TokenStream =
            staged!(at, cx, rt => #rt::declarations::check_fifo #arguments());
        let checks: [TokenStream; 2] = [
            static_assert(at.span, &is_valid, "this FIFO cannot exist", self.enclosing.is_generic),
            self.check_element(at, &element),
        ];
        Ok(
            staged!(at, cx, rt => { #(#checks)* #cx.call(#at, #rt::declarations::fifo #arguments()) }),
        )
    }

    /// `on_cube!(statements)` or `on_vector!(statements)`
    fn side(&mut self, at: At, call: &Macro, name: &str) -> Result<TokenStream> {
        let block = Block {
            brace_token: Brace(at.span),
            stmts: call.parse_body_with(Block::parse_within)?,
        };
        let (body, inner, method) =
            (self.block(&block, None)?.discard(), context(), Ident::new(name, at.span));
        Ok(staged!(at, cx => #cx.#method(#at, |#inner| { #body });))
    }

    fn vf_call(&mut self, at: At, call: &Macro) -> Result<TokenStream> {
        let usage =
            || Error::new_spanned(call, "expected `vf_call!(dim3(x, y, z), function(arguments))`");
        let arguments = arguments(call)?;
        let [threads, callee] = Vec::from_iter(&arguments)[..] else { return Err(usage()) };
        let Expr::Call(callee) = peel(callee) else { return Err(usage()) };
        let Expr::Path(mut function) = peel(&callee.func).clone() else { return Err(usage()) };
        // The kernel's generics belong to the functions of the type that stands for it.
        let last = function.path.segments.last_mut().ok_or_else(usage)?;
        let generics = std::mem::take(&mut last.arguments).into_token_stream();
        let (threads, arguments) = (self.value(threads)?, self.arguments(&callee.args, false)?);
        let applied =
            self.applied(At::of(callee), &quote!(#function::__call #generics), &arguments);
        Ok(
            staged!(at, cx, rt => #cx.call(#at, #rt::vf_call(#rt::declarations::Threads::dimensions(#threads), #applied))),
        )
    }
}

/// An expression as the user wrote it.
fn source_text(expression: &Expr) -> String {
    let (mut text, mut end) = (String::new(), None);
    for token in expression.to_token_stream() {
        let span = token.span().unwrap();
        text.extend(end.is_some_and(|end| end != span.column()).then_some(' '));
        text += &span.source_text().unwrap_or_else(|| token.to_string());
        end = Some(span.end().column());
    }
    text
}
