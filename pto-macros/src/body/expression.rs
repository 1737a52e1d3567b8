//! Operators, calls and places.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{
    BinOp, Expr, ExprBinary, ExprCall, ExprMethodCall, ExprPath, Ident, Lit, RangeLimits, Result,
    Token, UnOp,
};

use super::{Code, Lowerer, reject_cfg, staged, unsupported};
use crate::source::At;

const SCALAR_TYPES: &[&str] = &[
    "bool", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "f16", "bf16",
    "f32", "f64", "half2", "bf16x2",
];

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
        Expr::Lit(_) => true,
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && is_literal(&unary.expr),
        _ => false,
    }
}

/// Applies the function `name` of `pto_ir::lang::operators`.
pub(super) fn operator(at: At, name: &str, operands: &[TokenStream]) -> TokenStream {
    let name = Ident::new(name, at.span);
    staged!(at, cx, rt => #cx.call(#at, #rt::operators::#name(#(#operands),*)))
}

pub(super) fn constant(at: At, expression: &impl quote::ToTokens) -> TokenStream {
    staged!(at, cx, rt => #rt::constant(#expression))
}

/// The value that a name stands for.
pub(super) fn read(at: At, name: &impl quote::ToTokens) -> TokenStream {
    staged!(at, cx, rt => #cx.read(#at, &#rt::place(&#name)))
}

impl Lowerer {
    pub(super) fn value(&mut self, expression: &Expr) -> Result<TokenStream> {
        Ok(self.expression(expression)?.into_value(At::of(expression)))
    }

    pub(super) fn values(
        &mut self,
        expressions: &Punctuated<Expr, Token![,]>,
    ) -> Result<Vec<TokenStream>> {
        expressions.iter().map(|expression| self.value(expression)).collect()
    }

    pub(super) fn expression(&mut self, expression: &Expr) -> Result<Code> {
        reject_cfg(expression)?;
        let at = At::of(expression);
        let value = match expression {
            Expr::Group(group) => return self.expression(&group.expr),
            Expr::Paren(paren) => return self.expression(&paren.expr),
            Expr::Block(block) => return self.labelled_block(block),
            Expr::If(branch) => return self.branch(branch),
            Expr::Match(choice) => return self.choice(choice),
            Expr::Loop(endless) => {
                return self.repeat(at, endless.label.as_ref(), None, &endless.body);
            }
            Expr::While(repeat) => {
                return self.repeat(at, repeat.label.as_ref(), Some(&repeat.cond), &repeat.body);
            }
            Expr::ForLoop(iteration) => return self.iterate(iteration),
            Expr::Break(jump) => return self.leave_loop(jump),
            Expr::Continue(jump) => return self.next_iteration(jump),
            Expr::Return(jump) => return self.leave_function(jump),
            Expr::Macro(call) => return self.macro_call(&call.mac),
            Expr::Binary(binary) => return self.binary(binary),
            Expr::Assign(assignment) => {
                let value = self.value(&assignment.right)?;
                return Ok(Code::unit(at, &self.assign(&assignment.left, value)?));
            }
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
                let (value, ty) = (self.value(&cast.expr)?, &cast.ty);
                staged!(at, cx, rt => #cx.call(#at, #rt::operators::cast::<#ty, _>(#value)))
            }
            Expr::Unary(unary) => match unary.op {
                UnOp::Neg(_) => operator(at, "neg", &[self.value(&unary.expr)?]),
                UnOp::Not(_) => operator(at, "not", &[self.value(&unary.expr)?]),
                _ => return Err(unsupported(unary, "dereferencing", "index a buffer: `b[0]`")),
            },
            Expr::Path(_) | Expr::Field(_) | Expr::Index(_) => {
                let place = self.place(expression)?;
                staged!(at, cx => #cx.read(#at, &#place))
            }
            Expr::Tuple(tuple) => {
                let fields = self.values(&tuple.elems)?;
                staged!(at, cx, rt => #rt::tuple((#(#fields,)*)))
            }
            Expr::Array(array) => {
                let elements = self.values(&array.elems)?;
                staged!(at, cx, rt => #rt::array([#(#elements),*]))
            }
            Expr::Repeat(array) => {
                let (element, len) = (self.value(&array.expr)?, &array.len);
                staged!(at, cx, rt => #rt::repeat(#element, [(); #len]))
            }
            Expr::Call(call) => self.call(call)?,
            Expr::MethodCall(call) => self.method_call(call)?,
            other => return Err(reject(other)),
        };
        Ok(Code::Value(value))
    }

    fn place(&mut self, expression: &Expr) -> Result<TokenStream> {
        let at = At::of(expression);
        Ok(match peel(expression) {
            Expr::Field(field) => {
                let (base, member) = (self.place(&field.base)?, &field.member);
                staged!(at, cx => #cx.fields(#at, #base).#member)
            }
            Expr::Index(element) => {
                let (base, index) = (self.place(&element.expr)?, self.value(&element.index)?);
                staged!(at, cx => #cx.index(#at, #base, #index))
            }
            Expr::Path(path) => staged!(at, cx, rt => #rt::place(&#path)),
            other => {
                let value = self.value(other)?;
                staged!(at, cx, rt => #rt::place(&#value))
            }
        })
    }

    /// As in Rust, the value is computed before the place.
    fn assign(&mut self, target: &Expr, value: TokenStream) -> Result<TokenStream> {
        let at = At::of(target);
        let held = self.temporary(at);
        let store = match peel(target) {
            Expr::Infer(_) => quote!(),
            Expr::Tuple(tuple) => {
                let (split, fields) = self.split_tuple(at, &held, tuple.elems.len());
                let stores = tuple
                    .elems
                    .iter()
                    .zip(fields)
                    .map(|(target, field)| self.assign(target, read(at, &field)));
                let stores = stores.collect::<Result<TokenStream>>()?;
                quote!(#split #stores)
            }
            _ => {
                let place = self.place(target)?;
                staged!(at, cx => #cx.assign(#at, &#place, (#held));)
            }
        };
        Ok(quote!(let #held = #value; #store))
    }

    fn binary(&mut self, binary: &ExprBinary) -> Result<Code> {
        let at = At::of(binary);
        if let BinOp::And(_) | BinOp::Or(_) = binary.op {
            let (left, right) = (self.value(&binary.left)?, self.expression(&binary.right)?);
            return Ok(Code::Value(self.short_circuit(
                at,
                left,
                matches!(binary.op, BinOp::And(_)),
                right,
            )));
        }
        let (name, assigns) =
            operator_name(binary.op).ok_or_else(|| unsupported(&binary.op, "this operator", ""))?;
        let right = self.value(&binary.right)?;
        if !assigns {
            return Ok(Code::Value(operator(at, name, &[self.value(&binary.left)?, right])));
        }
        let (operand, target, place) =
            (self.temporary(at), self.temporary(at), self.place(&binary.left)?);
        let target_at = At::of(&binary.left);
        let result = operator(at, name, &[read(target_at, &target), quote!(#operand)]);
        let update = staged!(at, cx =>
            let #operand = #right;
            let #target = #place;
            #cx.assign(#target_at, &#target, #result);
        );
        Ok(Code::unit(at, &update))
    }

    fn call(&mut self, call: &ExprCall) -> Result<TokenStream> {
        let at = At::of(call);
        let Expr::Path(function) = peel(&call.func) else {
            return Err(unsupported(
                &call.func,
                "calling the result of an expression",
                "call a function by name",
            ));
        };
        let arguments = self.values(&call.args)?;
        let mut names =
            function.path.segments.iter().rev().map(|segment| segment.ident.to_string());
        let (name, parent) = (names.next().unwrap_or_default(), names.next().unwrap_or_default());
        let last = function.path.segments.last();
        let callee = match (parent.as_str(), name.as_str()) {
            (_, "size_of" | "align_of") => return Ok(constant(at, call)),
            (_, "dim3") => return Ok(operator(at, "dim3", &arguments)),
            ("cmp", "min" | "max") => staged!(at, cx, rt => #rt::Val::#last),
            _ => match owner_type(function, &parent) {
                Some(owner) => staged!(at, cx, rt => #rt::Val::<#owner>::#last),
                None => quote!(#function),
            },
        };
        Ok(staged!(at, cx => #cx.call(#at, #callee(#(#arguments),*))))
    }

    fn method_call(&mut self, call: &ExprMethodCall) -> Result<TokenStream> {
        let at = At::of(call);
        if let (Expr::Range(range), Some(Expr::Reference(item))) =
            (peel(&call.receiver), call.args.first().map(peel))
            && let (Some(start), Some(end)) = (&range.start, &range.end)
            && call.method == "contains"
            && call.args.len() == 1
        {
            let values = [self.value(start)?, self.value(end)?, self.value(&item.expr)?];
            let names @ [start, end, item] = &[(); 3].map(|()| self.temporary(at));
            let upper = if matches!(range.limits, RangeLimits::Closed(_)) { "le" } else { "lt" };
            let above = operator(at, "ge", &[read(at, item), quote!(#start)]);
            let both = operator(
                at,
                "bit_and",
                &[above, operator(at, upper, &[read(at, item), quote!(#end)])],
            );
            return Ok(quote!({ #(let #names = #values;)* #both }));
        }
        let (receiver, arguments) = (self.value(&call.receiver)?, self.values(&call.args)?);
        let (method, generics) = (&call.method, &call.turbofish);
        Ok(staged!(at, cx => #cx.call(#at, (#receiver).#method #generics(#(#arguments),*))))
    }
}

/// Whether Rust itself has `as` for the type. Kernels also have it for 16-bit floats and generics.
fn is_primitive(ty: &syn::Type) -> bool {
    let name = quote!(#ty).to_string();
    SCALAR_TYPES.contains(&name.as_str()) && !name.ends_with("f16")
}

/// `T`, if the path is `T::function` and `T` is a type and no module.
fn owner_type(function: &ExprPath, parent: &str) -> Option<TokenStream> {
    if let Some(qualified) = &function.qself {
        let ty = &qualified.ty;
        return Some(quote!(#ty));
    }
    let segments = function.path.segments.iter().take(function.path.segments.len() - 1);
    let root = &function.path.leading_colon;
    (SCALAR_TYPES.contains(&parent) || parent.starts_with(char::is_uppercase))
        .then(|| quote!(#root #(#segments)::*))
}

/// The operator's function, and whether it assigns.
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
        "bit_and": BitAnd BitAndAssign, "bit_or": BitOr BitOrAssign, "bit_xor": BitXor BitXorAssign,
        "eq": Eq, "ne": Ne, "lt": Lt, "le": Le, "gt": Gt, "ge": Ge,
    }
}

fn reject(expression: &Expr) -> syn::Error {
    let (what, advice) = match expression {
        Expr::Closure(_) => ("a closure", "write a `#[device]` function"),
        Expr::Reference(_) | Expr::RawAddr(_) => {
            ("taking a reference", "pass the value, or `b.at(i)` for an element")
        }
        Expr::Struct(_) => ("a struct", "use a tuple"),
        Expr::Range(_) => {
            ("a range outside `for`", "take part of a buffer with `b.slice(start, len)`")
        }
        Expr::Let(_) => ("`if let` or `while let`", "use `match`"),
        Expr::Try(_) | Expr::TryBlock(_) => ("`?`", "use `assert!` or `return`"),
        Expr::Unsafe(_) => ("an `unsafe` block", ""),
        Expr::Async(_) | Expr::Await(_) | Expr::Yield(_) => ("asynchronous code", ""),
        _ => ("this expression", ""),
    };
    unsupported(expression, what, advice)
}
