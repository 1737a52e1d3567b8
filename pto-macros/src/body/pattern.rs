//! Patterns, in `let` and in `match`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{ExprMatch, Ident, Pat, PatIdent, RangeLimits, Result, Type};

use super::control::Arm;
use super::expression::{constant, operator, read};
use super::{Code, Lowerer, plain_name, reject_cfg, staged, unsupported};
use crate::source::At;

/// A pattern, applied to a value.
#[derive(Default)]
struct Matched {
    /// Statements that take the value apart and bind its names.
    bindings: TokenStream,
    /// Conditions that must all hold.
    tests: Vec<TokenStream>,
}

/// Syntax cannot tell a constant from a new name, so this goes by convention. rustc refuses the
/// output if the guess is wrong.
fn names_constant(pattern: &PatIdent) -> bool {
    pattern.subpat.is_none() && plain_name(&pattern.ident).starts_with(char::is_uppercase)
}

fn combine(at: At, with: &str, tests: Vec<TokenStream>) -> TokenStream {
    let combined = tests.into_iter().reduce(|left, right| operator(at, with, &[left, right]));
    combined.unwrap_or_else(|| constant(at, &true))
}

impl Lowerer {
    /// `let pattern: ty = value;`
    pub(crate) fn bind(
        &mut self,
        pattern: &Pat,
        value: TokenStream,
        ty: Option<&Type>,
    ) -> Result<TokenStream> {
        let at = At::of(pattern);
        let (held, mut matched) = (self.temporary(at), Matched::default());
        match pattern {
            Pat::Ident(binding) if binding.subpat.is_none() => {
                matched.bindings = bind_name(binding, &held)?
            }
            _ => self.destructure(pattern, &held, &mut matched)?,
        }
        if !matched.tests.is_empty() {
            return Err(unsupported(pattern, "a pattern that may not match, outside `match`,", ""));
        }
        let (ty, bindings) = (ty.map_or(quote!(_), |ty| quote!(#ty)), matched.bindings);
        Ok(staged!(at, cx, rt => let #held: #rt::Val<#ty> = #value; #bindings))
    }

    /// A statement that names each field of the tuple `value`, and those names.
    pub(super) fn split_tuple(
        &mut self,
        at: At,
        value: &Ident,
        len: usize,
    ) -> (TokenStream, Vec<Ident>) {
        let fields: Vec<_> = (0..len).map(|_| self.temporary(at)).collect();
        (staged!(at, cx, rt => let (#(#fields,)*) = #cx.fields(#at, #rt::place(&#value));), fields)
    }

    fn destructure(&mut self, pattern: &Pat, value: &Ident, matched: &mut Matched) -> Result<()> {
        let at = At::of(pattern);
        let compare = |name, bound: &dyn quote::ToTokens| {
            operator(at, name, &[read(at, value), constant(at, &bound)])
        };
        match pattern {
            Pat::Wild(_) => {}
            Pat::Paren(inner) => self.destructure(&inner.pat, value, matched)?,
            Pat::Ident(name) if names_constant(name) => matched.tests.push(compare("eq", name)),
            Pat::Lit(_) | Pat::Path(_) => matched.tests.push(compare("eq", pattern)),
            Pat::Ident(binding) => {
                matched.bindings.extend(bind_name(binding, value)?);
                if let Some((_, inner)) = &binding.subpat {
                    self.destructure(inner, value, matched)?;
                }
            }
            Pat::Range(range) => {
                let upper =
                    if matches!(range.limits, RangeLimits::Closed(_)) { "le" } else { "lt" };
                matched.tests.extend(range.start.iter().map(|start| compare("ge", start)));
                matched.tests.extend(range.end.iter().map(|end| compare(upper, end)));
            }
            Pat::Or(alternatives) => {
                let mut tests = Vec::new();
                for alternative in &alternatives.cases {
                    if binds_name(alternative) {
                        return Err(unsupported(
                            alternative,
                            "binding a name inside `|`",
                            "write `name @ (a | b)`",
                        ));
                    }
                    let mut inner = Matched::default();
                    self.destructure(alternative, value, &mut inner)?;
                    let (bindings, test) = (inner.bindings, combine(at, "bit_and", inner.tests));
                    tests.push(quote!({ #bindings #test }));
                }
                matched.tests.push(combine(at, "bit_or", tests));
            }
            Pat::Tuple(tuple) => {
                let (split, fields) = self.split_tuple(at, value, tuple.elems.len());
                matched.bindings.extend(split);
                for (inner, field) in tuple.elems.iter().zip(&fields) {
                    self.destructure(inner, field, matched)?;
                }
            }
            Pat::Slice(array) => {
                let (len, whole) = (array.elems.len(), read(at, value));
                matched
                    .bindings
                    .extend(staged!(at, cx, rt => let _: #rt::Val<[_; #len]> = #whole;));
                for (position, inner) in array.elems.iter().enumerate() {
                    let (element, index) = (self.temporary(at), constant(at, &position));
                    matched.bindings.extend(staged!(at, cx, rt => let #element = #cx.index(#at, #rt::place(&#value), #index);));
                    self.destructure(inner, &element, matched)?;
                }
            }
            Pat::Rest(_) => {
                return Err(unsupported(pattern, "`..` in a pattern", "write `_` for each field"));
            }
            _ => {
                return Err(unsupported(
                    pattern,
                    "this pattern",
                    "match numbers, ranges, tuples and arrays",
                ));
            }
        }
        Ok(())
    }

    pub(super) fn choice(&mut self, choice: &ExprMatch) -> Result<Code> {
        let at = At::of(choice);
        let (subject, value) = (self.temporary(at), self.value(&choice.expr)?);
        let (mut arms, mut patterns) = (Vec::new(), Vec::new());
        for arm in &choice.arms {
            reject_cfg(arm)?;
            let at = At::of(&arm.pat);
            let (pattern, guard) = match &arm.pat {
                Pat::Guard(guarded) => (&*guarded.pat, Some(&guarded.guard)),
                pattern => (pattern, None),
            };
            let mut matched = Matched::default();
            self.destructure(pattern, &subject, &mut matched)?;
            let mut condition = combine(at, "bit_and", matched.tests);
            if let Some(guard) = guard {
                let guard = self.expression(guard)?;
                condition = self.short_circuit(at, condition, true, guard);
            }
            let guard = guard.map(|_| quote!(if true));
            patterns.push(quote!(#pattern #guard));
            arms.push(Arm {
                at,
                bindings: matched.bindings,
                condition,
                body: self.expression(&arm.body)?,
            });
        }
        // The last arm is taken untested, so rustc must confirm that the arms cover every value.
        let prelude = staged!(at, cx, rt =>
            let #subject = #value;
            #[allow(unused_variables, unused_mut)]
            if false {
                match #rt::sample(&#subject) { #(#patterns => {})* }
            }
        );
        Ok(self.first_of(at, &prelude, arms))
    }
}

fn bind_name(binding: &PatIdent, value: &Ident) -> Result<TokenStream> {
    if binding.by_ref.is_some() {
        return Err(unsupported(binding, "`ref`", "bind the value"));
    }
    let (at, name, text) = (At::of(binding), &binding.ident, plain_name(&binding.ident));
    let (method, value) = (
        if binding.mutability.is_some() { quote!(bind_mut) } else { quote!(bind) },
        read(at, value),
    );
    Ok(staged!(at, cx => let #name = #cx.#method(#at, #text, #value);))
}

fn binds_name(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(name) => !names_constant(name),
        Pat::Paren(inner) => binds_name(&inner.pat),
        Pat::Or(alternatives) => alternatives.cases.iter().any(binds_name),
        Pat::Tuple(tuple) => tuple.elems.iter().any(binds_name),
        Pat::Slice(array) => array.elems.iter().any(binds_name),
        _ => false,
    }
}
