//! The macros that a kernel may use. An attribute sees them unexpanded, so each has a rule here.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Macro, Result, Token, Type};

use super::control::only_if;
use super::expression::{constant, operator, peel, read};
use super::format::Message;
use super::{Code, Lowerer, staged, static_assert, unsupported};
use crate::source::At;

fn arguments(call: &Macro) -> Result<Punctuated<Expr, Token![,]>> {
    call.parse_body_with(Punctuated::parse_terminated)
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
                Ok(Code::Value(
                    staged!(at, cx => { #prelude #cx.print(#at, #to_stderr, #message) }),
                ))
            }
            "panic" | "unreachable" => {
                let mut message = Message::default();
                self.format(&Vec::from_iter(&arguments(call)?), &mut message)?;
                if call.tokens.is_empty() {
                    message.push_text(if name == "panic" {
                        "explicit panic"
                    } else {
                        "entered unreachable code"
                    });
                }
                Ok(Code::Diverges(panic(at, message)))
            }
            "assert" | "assert_eq" | "assert_ne" => {
                Ok(Code::unit(at, &self.assertion(at, &name, call)?))
            }
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let check = self.assertion(at, name.trim_start_matches("debug_"), call)?;
                Ok(Code::unit(at, &quote!(if ::core::cfg!(debug_assertions) { #check })))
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
                operator(at, "not", &[self.value(condition)?])
            }
            (_, [left, right, rest @ ..]) => {
                let (left, right) =
                    (self.hold(left, &mut operands)?, self.hold(right, &mut operands)?);
                let (symbol, opposite) =
                    if name == "assert_eq" { ("==", "ne") } else { ("!=", "eq") };
                let failed = operator(at, opposite, &[read(at, &left), read(at, &right)]);
                message.format =
                    format!("assertion `left {symbol} right` failed (left: {{:?}}, right: {{:?}})");
                message.arguments = vec![left, right];
                message.push_text(if rest.is_empty() { "" } else { ": " });
                self.format(rest, &mut message)?;
                failed
            }
            _ => return Err(Error::new_spanned(call, format!("`{name}!` lacks an argument"))),
        };
        let (prelude, check) = (operands.prelude, only_if(at, &failed, &panic(at, message)));
        Ok(quote!(#prelude #check))
    }

    /// `ub!(T, LEN)`, `tile!(T, ROWS, COLS)` or `tile!(T, ROWS, COLS, Bank)`
    fn allocation(&self, at: At, call: &Macro, is_tile: bool) -> Result<TokenStream> {
        let (element, rest) = call.parse_body_with(|input: ParseStream<'_>| {
            let (element, _): (Type, Token![,]) = (input.parse()?, input.parse()?);
            Ok((element, Vec::from_iter(Punctuated::<Expr, Token![,]>::parse_terminated(input)?)))
        })?;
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
        let chip = &self.chip;
        let fits = staged!(at, cx, rt => #rt::operators::fits::<#element, #bank, #rt::requirement::#chip>(#rows, #cols));
        let message = "this is larger than the buffer that holds it; without `target = ..` it must fit every chip";
        let check = static_assert(at.span, &fits, message, self.is_generic);
        let declare = if is_tile {
            quote::quote_spanned!(at.span=> tile::<#element, { #rows }, { #cols }, #bank>())
        } else {
            quote::quote_spanned!(at.span=> ub::<#element>(const { #cols }))
        };
        Ok(staged!(at, cx, rt => { #check #cx.call(#at, #rt::operators::#declare) }))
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
        let (threads, arguments) = (self.value(threads)?, self.values(&callee.args)?);
        Ok(staged!(at, cx, rt => #cx.call(#at, #rt::vf_call(
            #rt::operators::Threads::dimensions(#threads),
            #function::__call #generics(#(#arguments),*),
        ))))
    }
}
