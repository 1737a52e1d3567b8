//! Patterns, in `let`, `if let` and `match`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Error, Expr, ExprMatch, Ident, Pat, PatIdent, PatOr, RangeLimits, Result, Token, Type};

use super::code::{Code, Expected};
use super::control::{Arm, Test, only_if};
use super::expression::{constant, not, operator, read};
use super::locals::generated_name;
use super::path::is_capital;
use super::place::borrowed;
use super::{Lowerer, plain_name, reject_cfg, staged, unsupported};
use crate::source::{At, member_name};
use crate::types::{last_name, mentions};

/// A pattern, applied to a place.
#[derive(Default)]
struct Matched {
    /// Statements that take the place apart.
    steps: TokenStream,
    /// Conditions that must all hold.
    tests: Vec<TokenStream>,
    /// Each name, and an expression for what it stands for.
    names: Vec<(PatIdent, TokenStream)>,
    /// Whether the pattern may fail. Where it may not, every lone name is a new one.
    is_refutable: bool,
    has_alternatives_with_names: bool,
}

/// A place that a pattern looks at, and how names bind there. Both are expressions that can be repeated.
#[derive(Clone)]
struct Subject {
    place: Ident,
    binding: TokenStream,
}

/// Syntax cannot tell a constant or a variant from a new name, so this goes by convention. rustc refuses
/// the output if the guess is wrong.
fn names_constant(pattern: &PatIdent) -> bool {
    pattern.subpat.is_none()
        && pattern.mutability.is_none()
        && is_capital(&plain_name(&pattern.ident))
}

fn by_value(at: At, place: &Ident) -> Subject {
    Subject { place: place.clone(), binding: staged!(at, cx, rt => #rt::BY_VALUE) }
}

impl Matched {
    fn condition(&self, at: At) -> TokenStream {
        let tests = &self.tests;
        staged!(at, cx => #cx.all(#at, &[#(#tests),*]))
    }
}

impl Lowerer {
    /// The place that these patterns look at.
    pub(super) fn subject<'a>(
        &mut self,
        expression: &Expr,
        patterns: impl IntoIterator<Item = &'a Pat>,
    ) -> Result<TokenStream> {
        let (at, place) = (At::of(expression), self.place(expression)?);
        let is_borrowed = patterns.into_iter().any(|pattern| mentions(pattern, "ref"));
        Ok(if is_borrowed { place } else { staged!(at, cx => #cx.subject(#at, #place)) })
    }

    /// `let pattern = value;`
    pub(super) fn bind(&mut self, pattern: &Pat, value: TokenStream) -> Result<TokenStream> {
        match pattern {
            Pat::Ident(binding) if binding.subpat.is_none() && binding.by_ref.is_none() => {
                Ok(self.bind_names(&[(binding.clone(), value)]))
            }
            _ => {
                let at = At::of(pattern);
                self.bind_place(pattern, at, staged!(at, cx, rt => #rt::temporary(#value)))
            }
        }
    }

    /// `let pattern = place;`, where the place stands at `at`.
    pub(super) fn bind_place(
        &mut self,
        pattern: &Pat,
        at: At,
        place: TokenStream,
    ) -> Result<TokenStream> {
        let held = self.temporary(at);
        let matched = self.matched(pattern, &held, false)?;
        let is_whole = (!matched.tests.is_empty()).then(|| {
            let value = quote_spanned!(at.last=> (#held).owned());
            staged!(at, cx => #[allow(unused_variables, unused_mut)] if false { let #pattern = #value; })
        });
        let (steps, bindings) = (&matched.steps, self.bind_names(&matched.names));
        Ok(quote!(let #held = #place; #is_whole #steps #bindings))
    }

    /// `let pattern: ty;`
    pub(super) fn declare(&mut self, pattern: &Pat, ty: Option<&Type>) -> Result<TokenStream> {
        let at = At::of(pattern);
        match (pattern, ty) {
            (Pat::Ident(PatIdent { ident, by_ref: None, subpat: None, .. }), _) => {
                self.locals.declare_unassigned(ident);
                let (name, ty) =
                    (plain_name(ident), ty.map_or(quote!(_), ToTokens::to_token_stream));
                Ok(
                    staged!(at, cx => let #ident = #cx.variable::<#ty>(#at, ::core::option::Option::Some(#name));),
                )
            }
            (Pat::Tuple(tuple), None) => {
                tuple.elems.iter().map(|field| self.declare(field, None)).collect()
            }
            (Pat::Tuple(tuple), Some(Type::Tuple(types)))
                if tuple.elems.len() == types.elems.len() =>
            {
                tuple
                    .elems
                    .iter()
                    .zip(&types.elems)
                    .map(|(field, ty)| self.declare(field, Some(ty)))
                    .collect()
            }
            _ => Err(unsupported(
                pattern,
                "this pattern without a value",
                "declare each variable on its own",
            )),
        }
    }

    /// `let pattern = place`, as a condition.
    pub(super) fn refutable(&mut self, pattern: &Pat, place: &TokenStream) -> Result<Test> {
        let (at, held) = (At::of(pattern), self.temporary(At::of(pattern)));
        let matched = self.matched(pattern, &held, true)?;
        let (steps, bindings) = (&matched.steps, self.bind_names(&matched.names));
        Ok(Test {
            prelude: quote!(let #held = #place; #steps #bindings),
            condition: matched.condition(at),
        })
    }

    /// `let pattern = place else { otherwise };`
    pub(super) fn let_else(
        &mut self,
        pattern: &Pat,
        place: TokenStream,
        otherwise: &Expr,
    ) -> Result<TokenStream> {
        let (at, held) = (At::of(pattern), self.temporary(At::of(pattern)));
        let matched = self.matched(pattern, &held, true)?;
        let Code::Diverges(escape) = self.perhaps(|this| this.expression(otherwise))? else {
            let message =
                "the `else` of a `let` must end in `return`, `break`, `continue` or `panic!`";
            return Err(Error::new_spanned(otherwise, message));
        };
        let escape = only_if(at, &not(at, &matched.condition(at)), &quote!({ #escape }));
        let (steps, bindings) = (&matched.steps, self.bind_names(&matched.names));
        Ok(quote!(let #held = #place; #steps #escape #bindings))
    }

    fn bind_names(&mut self, names: &[(PatIdent, TokenStream)]) -> TokenStream {
        let bound = names.iter().map(|(binding, value)| {
            let is_mutable = binding.mutability.is_some() && binding.by_ref.is_none();
            let (at, text, method) = (
                At::of(binding),
                plain_name(&binding.ident),
                if is_mutable { quote!(bind_mut) } else { quote!(bind) },
            );
            self.locals.declare(&binding.ident, is_mutable);
            let name = generated_name(&binding.ident);
            staged!(at, cx => let #name = #cx.#method(#at, #text, #value);)
        });
        bound.collect()
    }

    fn matched(&mut self, pattern: &Pat, place: &Ident, is_refutable: bool) -> Result<Matched> {
        let mut matched = Matched { is_refutable, ..Matched::default() };
        self.destructure(pattern, &by_value(At::of(pattern), place), &mut matched)?;
        Ok(matched)
    }

    /// Looks through any references, as Rust does for a pattern that is not one.
    ///
    /// `outline` is the pattern without its names. It settles a type that rustc has not inferred yet.
    fn behind_references(
        &mut self,
        outline: &impl ToTokens,
        subject: &Subject,
        matched: &mut Matched,
    ) -> Subject {
        let at = At::of(outline);
        let (Subject { place: outer, binding: how }, [place, binding]) =
            (subject, [(); 2].map(|()| self.temporary(at)));
        matched.steps.extend(staged!(at, cx, rt =>
            #[allow(irrefutable_let_patterns)]
            if false { if let #outline = (#outer).owned() {} }
            let (#place, #binding) = #rt::place(&#outer).peel_for_pattern(#cx, #at, #how);
            let (#place, #binding) = (#place).peel_for_pattern(#cx, #at, #binding);
        ));
        Subject { place, binding: quote!(#binding) }
    }

    fn destructure(
        &mut self,
        pattern: &Pat,
        subject: &Subject,
        matched: &mut Matched,
    ) -> Result<()> {
        let at = At::of(pattern);
        match pattern {
            Pat::Wild(_) => {}
            Pat::Paren(inner) => self.destructure(&inner.pat, subject, matched)?,
            Pat::Ident(name) if matched.is_refutable && names_constant(name) => {
                self.compare(at, name, subject, matched)
            }
            Pat::Lit(_) | Pat::Path(_) | Pat::Const(_) => {
                self.compare(at, pattern, subject, matched)
            }
            Pat::Ident(name) => {
                let Subject { place, binding } = subject;
                let value = match name.by_ref {
                    Some(_) => borrowed(at, &quote!(#place), name.mutability.is_some()),
                    None => staged!(at, cx => #cx.bound(#at, &#place, #binding)),
                };
                matched.names.push((name.clone(), value));
                name.subpat
                    .iter()
                    .try_for_each(|(_, inner)| self.destructure(inner, subject, matched))?;
            }
            Pat::Range(range) => {
                let place = self.behind_references(range, subject, matched).place;
                let upper =
                    if matches!(range.limits, RangeLimits::Closed(_)) { "le" } else { "lt" };
                let bounds = [("ge", &range.start), (upper, &range.end)]
                    .into_iter()
                    .filter_map(|(name, bound)| Some((name, bound.as_ref()?)));
                for (name, bound) in bounds {
                    let (test, value) = (
                        self.temporary(at),
                        operator(at, name, &read(at, &place), &constant(at, bound)),
                    );
                    matched.steps.extend(quote!(let #test = #value;));
                    matched.tests.push(read(at, &test));
                }
            }
            Pat::Reference(reference) => {
                let (outer, place) = (&subject.place, self.temporary(at));
                matched.steps.extend(
                    staged!(at, cx, rt => let #place = #cx.dereference(#at, #rt::place(&#outer));),
                );
                self.destructure(&reference.pat, &by_value(at, &place), matched)?;
            }
            Pat::Or(alternatives) => self.alternatives(alternatives, subject, matched)?,
            Pat::Tuple(_) | Pat::Slice(_) | Pat::TupleStruct(_) | Pat::Struct(_) => {
                self.members(pattern, subject, matched)?
            }
            _ => return Err(unsupported(pattern, "this pattern", "")),
        }
        Ok(())
    }

    fn compare(&mut self, at: At, value: &impl ToTokens, subject: &Subject, matched: &mut Matched) {
        let (place, test) =
            (self.behind_references(value, subject, matched).place, self.temporary(at));
        let value = self.held(at, &constant(at, value));
        let (prelude, value) =
            (&value.prelude, self.deliver(&value, &Expected::of_place(at, &place)));
        matched
            .steps
            .extend(staged!(at, cx => #prelude let #test = #cx.equals(#at, &#place, #value);));
        matched.tests.push(read(at, &test));
    }

    /// A pattern with fields or elements.
    fn members(&mut self, pattern: &Pat, subject: &Subject, matched: &mut Matched) -> Result<()> {
        let (at, mut witness, mut members) = (At::of(pattern), pattern.clone(), Vec::new());
        let name = match &mut witness {
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. }) => {
                members = positional(elems)?;
                None
            }
            Pat::TupleStruct(variant) => {
                members = positional(&mut variant.elems)?;
                Some(last_name(&variant.path))
            }
            Pat::Struct(variant) => {
                for field in &mut variant.fields {
                    let name = member_name(&field.member);
                    field.colon_token.get_or_insert_default();
                    members.push((quote!(Named(#name)), &mut *field.pat));
                }
                Some(last_name(&variant.path))
            }
            _ => unreachable!("the caller has chosen among these"),
        };
        let (Subject { place, binding }, whole) =
            (self.behind_references(&outline(pattern), subject, matched), self.temporary(at));
        let (mut inner, mut staged_members, mut samples) = (Vec::new(), Vec::new(), Vec::new());
        for (member, own) in members {
            let (own_at, field) = (At::of(own), self.temporary(At::of(own)));
            staged_members.push(
                staged!(own_at, cx, rt => #cx.member(#own_at, &#whole, #rt::Member::#member)),
            );
            samples.push(staged!(own_at, cx => (#place).projected(#field)));
            inner.push((
                std::mem::replace(own, Pat::Verbatim(quote_spanned!(own_at.span=> ref #field))),
                field,
            ));
        }
        let (fields, text) =
            (inner.iter().map(|(_, field)| field), name.clone().unwrap_or_default());
        matched.steps.extend(staged!(at, cx, rt =>
            let #whole = #cx.destructure(#at, &#place, #text);
            #[allow(unreachable_patterns)]
            let (#(#fields,)*) = if true {
                (#(#staged_members,)*)
            } else {
                match (#place).owned() { #witness => (#(#samples,)*), _ => #rt::unreached() }
            };
        ));
        matched.tests.extend(name.map(|_| quote!(#whole.test())));
        inner.into_iter().try_for_each(|(pattern, place)| {
            self.destructure(&pattern, &Subject { place, binding: binding.clone() }, matched)
        })
    }

    /// A name stands for its value in the first alternative that matches.
    fn alternatives(
        &mut self,
        alternatives: &PatOr,
        subject: &Subject,
        matched: &mut Matched,
    ) -> Result<()> {
        let (at, any) = (At::of(alternatives), self.temporary(At::of(alternatives)));
        let mut variables = Vec::<(PatIdent, Ident)>::new();
        matched.steps.extend(staged!(at, cx, rt => let #any = #rt::constant(false);));
        for alternative in alternatives.cases.iter().rev() {
            let mut inner = Matched { is_refutable: true, ..Matched::default() };
            self.destructure(alternative, subject, &mut inner)?;
            let (test, condition, mut assignments) =
                (self.temporary(at), inner.condition(at), TokenStream::new());
            for (name, value) in inner.names {
                let variable = match variables.iter().find(|(known, _)| known.ident == name.ident) {
                    Some((_, variable)) => variable.clone(),
                    None => {
                        let variable = self.temporary(at);
                        matched.steps.extend(staged!(at, cx => let #variable = #cx.variable(#at, ::core::option::Option::None);));
                        variables.push((name, variable.clone()));
                        variable
                    }
                };
                assignments.extend(staged!(at, cx => #cx.assign(#at, &#variable, #value);));
            }
            let (steps, assignments) = (inner.steps, only_if(at, &read(at, &test), &assignments));
            matched.steps.extend(staged!(at, cx => #steps let #test = #condition; #assignments let #any = #cx.either(#at, &#test, &#any);));
        }
        // rustc checks that all the alternatives have the same names.
        let place = &subject.place;
        matched.steps.extend((!variables.is_empty()).then(|| {
            staged!(at, cx => #[allow(unused_variables, unused_mut, irrefutable_let_patterns)] if false { if let #alternatives = (#place).owned() {} })
        }));
        matched.has_alternatives_with_names |= !variables.is_empty();
        matched.names.extend(
            variables
                .into_iter()
                .map(|(name, variable)| (PatIdent { by_ref: None, ..name }, read(at, &variable))),
        );
        matched.tests.push(read(at, &any));
        Ok(())
    }

    pub(super) fn choice(
        &mut self,
        choice: &ExprMatch,
        expected: Option<&Expected>,
    ) -> Result<Code> {
        let at = At::of(choice);
        let (subject, place) = (
            self.temporary(at),
            self.subject(&choice.expr, choice.arms.iter().map(|arm| &arm.pat))?,
        );
        let (mut outcome, mut arms, mut patterns) =
            (self.outcome(at, expected), Vec::new(), Vec::new());
        for arm in &choice.arms {
            reject_cfg(arm)?;
            let (pattern, guard) = match &arm.pat {
                Pat::Guard(guarded) => (&*guarded.pat, Some(&*guarded.guard)),
                pattern => (pattern, None),
            };
            // With the arm's own spans, rustc suggests a missing arm in the right place.
            let (test, comma) = (guard.map(|_| quote!(if true)), &arm.comma);
            patterns.push(quote_spanned!(At::of(&arm.body).last=> #pattern #test => {} #comma));
            // Rust tries a guard for each alternative that matches, and their names may differ in value.
            let alternatives = match pattern {
                Pat::Or(all)
                    if guard.is_some()
                        && self.matched(pattern, &subject, true)?.has_alternatives_with_names =>
                {
                    all.cases.iter().collect()
                }
                _ => vec![pattern],
            };
            for pattern in alternatives {
                arms.push(self.arm(&mut outcome, |this, expected| {
                    this.choice_arm(&subject, pattern, guard, &arm.body, expected)
                })?);
            }
        }
        // The last arm is taken untested, so rustc must confirm that the arms cover every value.
        let sample = staged!(At::of(&choice.expr), cx => (#subject).owned());
        let prelude = staged!(at, cx =>
            let #subject = #place;
            #[allow(unused_variables, unused_mut)]
            if false {
                match #sample { #(#patterns)* }
            }
        );
        Ok(self.first_of(at, &prelude, outcome, arms))
    }

    fn choice_arm(
        &mut self,
        subject: &Ident,
        pattern: &Pat,
        guard: Option<&Expr>,
        body: &Expr,
        expected: &Expected,
    ) -> Result<Arm> {
        let (at, matched) = (At::of(pattern), self.matched(pattern, subject, true)?);
        if guard.is_some() && matched.has_alternatives_with_names {
            return Err(unsupported(
                pattern,
                "a guard on names inside a nested `|`",
                "put the `|` at the top of the pattern",
            ));
        }
        let (bindings, mut condition) = (self.bind_names(&matched.names), matched.condition(at));
        if let Some(guard) = guard {
            let guard = self.perhaps(|this| this.condition(guard))?;
            condition = self.short_circuit(at, &condition, true, &guard);
        }
        let prelude = [matched.steps, bindings].into_iter().collect();
        Ok(Arm { at, test: Test { prelude, condition }, body: self.coerced(body, expected)? })
    }
}

/// The pattern, with `_` for each of its fields or elements.
fn outline(pattern: &Pat) -> Pat {
    struct Wildcards;
    impl VisitMut for Wildcards {
        fn visit_pat_mut(&mut self, inner: &mut Pat) {
            if !matches!(inner, Pat::Rest(_)) {
                *inner = Pat::Verbatim(quote_spanned!(At::of(inner).span=> _));
            }
        }

        fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
            field.colon_token.get_or_insert_default();
            self.visit_pat_mut(&mut field.pat);
        }
    }
    let mut outline = pattern.clone();
    visit_mut::visit_pat_mut(&mut Wildcards, &mut outline);
    outline
}

/// Each pattern but a `..`, with the `Member` that it stands for.
fn positional(patterns: &mut Punctuated<Pat, Token![,]>) -> Result<Vec<(TokenStream, &mut Pat)>> {
    let (count, mut is_after_rest, mut members) = (patterns.len(), false, Vec::new());
    for (position, pattern) in patterns.iter_mut().enumerate() {
        let distance = count - position;
        match pattern {
            Pat::Rest(_) => is_after_rest = true,
            Pat::Ident(PatIdent { subpat: Some((_, rest)), .. })
                if matches!(**rest, Pat::Rest(_)) =>
            {
                return Err(unsupported(
                    pattern,
                    "naming the rest of an array",
                    "write `..`, and take `array[a..b]`",
                ));
            }
            _ if is_after_rest => members.push((quote!(FromEnd(#distance)), pattern)),
            _ => members.push((quote!(At(#position)), pattern)),
        }
    }
    Ok(members)
}
