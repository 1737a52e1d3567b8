//! Literals, operators and aggregates.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{BinOp, Expr, ExprBinary, ExprRange, ExprStruct, Ident, Lit, Result, UnOp};

use super::code::{Code, Expected, sample};
use super::locals::generated_name;
use super::path::is_scalar_type;
use super::place::borrowed;
use super::{Lowerer, reject_cfg, staged, unsupported};
use crate::source::{At, member_name};
use crate::types::last_name;

/// The expression without parentheses, visible or not.
pub(super) fn peel(expression: &Expr) -> &Expr {
    match expression {
        Expr::Group(group) => peel(&group.expr),
        Expr::Paren(paren) => peel(&paren.expr),
        other => other,
    }
}

/// A literal takes its type from a sign or cast next to it, so they must reach rustc together.
fn is_literal(expression: &Expr) -> bool {
    match peel(expression) {
        Expr::Lit(literal) => !matches!(literal.lit, Lit::Str(_)),
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && is_literal(&unary.expr),
        _ => false,
    }
}

/// Applies the operator whose method is called `name`.
pub(super) fn operator(at: At, name: &str, left: &TokenStream, right: &TokenStream) -> TokenStream {
    let name = Ident::new(name, at.span);
    staged!(at, cx, rt => #cx.call(#at, #rt::operands(&#left, &#right).kind().#name()))
}

pub(super) fn not(at: At, condition: &TokenStream) -> TokenStream {
    staged!(at, cx => #cx.not(#at, #condition))
}

pub(super) fn constant(at: At, expression: &impl ToTokens) -> TokenStream {
    staged!(at, cx, rt => #rt::constant(#expression))
}

/// The value that a name stands for.
pub(super) fn read(at: At, name: &Ident) -> TokenStream {
    let name = generated_name(name);
    staged!(at, cx, rt => #cx.read(#at, &#rt::place(&#name)))
}

impl Lowerer {
    pub(super) fn value(&mut self, expression: &Expr) -> Result<TokenStream> {
        Ok(self.expression(expression)?.into_value(At::of(expression)))
    }

    pub(super) fn expression(&mut self, expression: &Expr) -> Result<Code> {
        self.flowing(expression, None)
    }

    /// Only a block, an `if` or a `match` may be given `expected`.
    pub(super) fn flowing(
        &mut self,
        expression: &Expr,
        expected: Option<&Expected>,
    ) -> Result<Code> {
        reject_cfg(expression)?;
        let at = At::of(expression);
        let code = match expression {
            Expr::Group(group) => self.flowing(&group.expr, expected)?,
            Expr::Paren(paren) => self.flowing(&paren.expr, expected)?,
            Expr::Block(block) => self.labelled_block(block, expected)?,
            Expr::If(branch) => self.branch(branch, expected)?,
            Expr::Match(choice) => self.choice(choice, expected)?,
            Expr::Loop(endless) => self.repeat(at, endless.label.as_ref(), None, &endless.body)?,
            Expr::While(repeat) => {
                self.repeat(at, repeat.label.as_ref(), Some(&repeat.cond), &repeat.body)?
            }
            Expr::ForLoop(iteration) => self.iterate(iteration)?,
            Expr::Break(jump) => self.leave_loop(jump)?,
            Expr::Continue(jump) => self.next_iteration(jump)?,
            Expr::Return(jump) => self.leave_function(jump)?,
            Expr::Try(attempt) => self.question_mark(attempt)?,
            Expr::Macro(call) => self.macro_call(&call.mac)?,
            Expr::Binary(binary) => self.binary(binary)?,
            Expr::Assign(assignment) => {
                let value = self.pending(&assignment.right)?;
                let (prelude, store) = (&value.prelude, self.assign(&assignment.left, &value)?);
                Code::Unit(quote!(#prelude #store))
            }
            other => Code::Value(self.computed(other)?),
        };
        if code.diverges() {
            self.locals.unassigned.clear();
        }
        Ok(code)
    }

    fn computed(&mut self, expression: &Expr) -> Result<TokenStream> {
        let at = At::of(expression);
        Ok(match expression {
            Expr::Lit(literal) => match literal.lit {
                Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_) => constant(at, literal),
                _ => {
                    return Err(unsupported(
                        literal,
                        "a string or `char`",
                        "kernels compute with numbers",
                    ));
                }
            },
            Expr::Const(block) => constant(at, block),
            Expr::Unary(_) if is_literal(expression) => constant(at, expression),
            Expr::Cast(cast) if is_literal(&cast.expr) && is_primitive(&cast.ty) => {
                constant(at, cast)
            }
            Expr::Cast(cast) => {
                let (value, ty) = (self.value(&cast.expr)?, self.ty(&cast.ty)?);
                staged!(at, cx, rt => #cx.call(#at, #rt::operators::cast::<#ty, _>(#value)))
            }
            Expr::Unary(unary) if let UnOp::Neg(_) | UnOp::Not(_) = unary.op => {
                let (value, held) =
                    (self.value(&unary.expr)?, self.temporary(at).into_token_stream());
                let result = operator(
                    at,
                    if let UnOp::Neg(_) = unary.op { "neg" } else { "not" },
                    &held,
                    &held,
                );
                staged!(at, cx => { let #held = #value; #result })
            }
            Expr::Path(_)
            | Expr::Field(_)
            | Expr::Index(_)
            | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), .. }) => {
                let place = self.place(expression)?;
                staged!(at, cx => #cx.read(#at, &#place))
            }
            Expr::Reference(reference) => {
                borrowed(at, &self.place(&reference.expr)?, reference.mutability.is_some())
            }
            Expr::Tuple(tuple) => {
                let fields = tuple
                    .elems
                    .iter()
                    .map(|field| self.value(field))
                    .collect::<Result<Vec<_>>>()?;
                staged!(at, cx, rt => #rt::tuple((#(#fields,)*)))
            }
            Expr::Array(array) => {
                let slot = self.temporary(at);
                let expected = Expected::of_slot(quote!(#slot));
                let element = |element: &Expr| {
                    Ok(self.coerced(element, &expected)?.into_value(At::of(element)))
                };
                let elements = array.elems.iter().map(element).collect::<Result<Vec<_>>>()?;
                staged!(at, cx, rt => { let #slot = #rt::Argument::<#rt::Val<_>>::new(); #rt::array(#slot, [#(#elements),*]) })
            }
            Expr::Repeat(array) => {
                let (element, len) = (self.value(&array.expr)?, &array.len);
                staged!(at, cx => #cx.repeat(#at, #element, [(); #len]))
            }
            Expr::Struct(literal) => self.structure(literal)?,
            Expr::Range(range) => self.range(range)?,
            Expr::Closure(closure) => {
                let ((prelude, value, definition), held) =
                    (self.closure(closure)?, self.temporary(at));
                staged!(at, cx => { #prelude let #held = #value; #definition #held })
            }
            Expr::Call(call) => self.call(call)?,
            Expr::MethodCall(call) => self.method_call(call)?,
            other => return Err(reject(other)),
        })
    }

    /// A struct called `name`. `witness` writes it in plain Rust, given a sample of each field and of the rest.
    fn literal(
        &mut self,
        at: At,
        name: &str,
        fields: &[(String, &Expr)],
        rest: Option<&Expr>,
        witness: impl FnOnce(&[TokenStream]) -> TokenStream,
    ) -> Result<TokenStream> {
        let (mut prelude, mut samples, mut parts) = (TokenStream::new(), Vec::new(), Vec::new());
        for expression in fields.iter().map(|(_, value)| *value).chain(rest) {
            let at = At::of(expression);
            let (value, held) = (self.value(expression)?, self.temporary(at));
            prelude.extend(quote!(let #held = #value;));
            samples.push(sample(at, &held));
            parts.push(quote!(#held.into_parts()));
        }
        let rest =
            rest.and_then(|_| parts.pop()).unwrap_or(quote!(::pto_runtime::staging::Parts::Absent));
        let (names, witness) = (fields.iter().map(|(name, _)| name), witness(&samples));
        Ok(staged!(at, cx => {
            #prelude
            if true { #cx.literal(#at, #name, &[#((#names, #parts)),*], #rest) } else { #cx.staged(#witness) }
        }))
    }

    fn structure(&mut self, literal: &ExprStruct) -> Result<TokenStream> {
        literal.fields.iter().try_for_each(reject_cfg)?;
        let fields = Vec::from_iter(
            literal.fields.iter().map(|field| (member_name(&field.member), &field.expr)),
        );
        self.literal(
            At::of(literal),
            &last_name(&literal.path),
            &fields,
            literal.rest.as_deref(),
            |samples| {
                let mut witness = literal.clone();
                for (field, sample) in witness.fields.iter_mut().zip(samples) {
                    field.colon_token.get_or_insert_default();
                    field.expr = Expr::Verbatim(sample.clone());
                }
                witness
                    .rest
                    .iter_mut()
                    .for_each(|rest| **rest = Expr::Verbatim(samples[fields.len()].clone()));
                witness.into_token_stream()
            },
        )
    }

    fn range(&mut self, range: &ExprRange) -> Result<TokenStream> {
        let (at, limits) = (At::of(range), &range.limits);
        let Some(start) = &range.start else {
            return Err(unsupported(
                range,
                "a range with no start, except as an index,",
                "write `0..`",
            ));
        };
        let ends = range.end.iter().map(|end| ("end".to_owned(), &**end));
        let fields = Vec::from_iter([("start".to_owned(), &**start)].into_iter().chain(ends));
        self.literal(at, "", &fields, None, |samples| {
            let (start, end) = (&samples[0], samples.get(1));
            quote_spanned!(at.span=> #start #limits #end)
        })
    }

    fn binary(&mut self, binary: &ExprBinary) -> Result<Code> {
        let at = At::of(binary);
        if let BinOp::And(_) | BinOp::Or(_) = binary.op {
            let left = self.condition(&binary.left)?;
            let right = self.perhaps(|this| this.condition(&binary.right))?;
            return Ok(Code::Value(self.short_circuit(
                at,
                &left,
                matches!(binary.op, BinOp::And(_)),
                &right,
            )));
        }
        let (name, assigns) =
            operator_name(binary.op).ok_or_else(|| unsupported(&binary.op, "this operator", ""))?;
        // rustc's errors point at the operator, and those of a running kernel at the whole expression.
        let symbol = At { span: At::of(&binary.op).span, ..at };
        if !assigns {
            return Ok(Code::Value(operator(
                symbol,
                name,
                &self.value(&binary.left)?,
                &self.value(&binary.right)?,
            )));
        }
        let (right, place, target_at) =
            (self.value(&binary.right)?, self.place(&binary.left)?, At::of(&binary.left));
        let [first, operand, second, target] = [(); 4].map(|()| self.temporary(at));
        let (method, writable) = (
            format_ident!("{name}_assign", span = symbol.span),
            staged!(target_at, cx => #cx.writable(&#target)),
        );
        Ok(Code::Unit(staged!(symbol, cx =>
            let (#first, #operand, #second, #target) = (#cx.mark(#at), #right, #cx.mark(#at), #place);
            let _ = #cx.call(#at, #cx.update(#target_at, [#first, #second], #writable, #operand).kind().#method());
        )))
    }
}

/// Whether Rust itself has `as` for the type. Kernels also have it for smaller floats and generics.
fn is_primitive(ty: &syn::Type) -> bool {
    let name: String = ty.to_token_stream().to_string();
    is_scalar_type(ty) && !["f16", "f8"].iter().any(|part| name.contains(part))
}

/// The operator's method, and whether it assigns.
fn operator_name(op: BinOp) -> Option<(&'static str, bool)> {
    macro_rules! table {
        ($($name:literal: $plain:ident $($assigning:ident)?,)*) => {
            match op {
                $(BinOp::$plain(_) => Some(($name, false)), $(BinOp::$assigning(_) => Some(($name, true)),)?)*
                _ => None,
            }
        };
    }
    table! {
        "add": Add AddAssign, "sub": Sub SubAssign, "mul": Mul MulAssign, "div": Div DivAssign,
        "rem": Rem RemAssign, "shl": Shl ShlAssign, "shr": Shr ShrAssign,
        "bitand": BitAnd BitAndAssign, "bitor": BitOr BitOrAssign, "bitxor": BitXor BitXorAssign,
        "eq": Eq, "ne": Ne, "lt": Lt, "le": Le, "gt": Gt, "ge": Ge,
    }
}

fn reject(expression: &Expr) -> syn::Error {
    let (what, advice) = match expression {
        Expr::RawAddr(_) => ("a raw pointer", "take a reference, or `b.at(i)` for an element"),
        Expr::Let(_) => ("`let` here", "it belongs in the condition of an `if` or a `while`"),
        Expr::Unsafe(_) => ("an `unsafe` block", ""),
        Expr::Async(_) | Expr::Await(_) | Expr::Yield(_) => ("asynchronous code", ""),
        _ => ("this expression", ""),
    };
    unsupported(expression, what, advice)
}
