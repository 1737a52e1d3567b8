//! Branches, loops and jumps.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    BinOp, Block, Error, Expr, ExprBlock, ExprBreak, ExprContinue, ExprForLoop, ExprIf, ExprReturn,
    ExprTry, Ident, Label, Lifetime, Pat, Result, parse_quote_spanned,
};

use super::code::{Code, Expected};
use super::expression::{constant, not, peel, read};
use super::locals::Unassigned;
use super::{Lowerer, plain_name, staged};
use crate::source::At;

/// Something that a jump can leave.
pub(super) struct Scope {
    label: Option<Ident>,
    /// The `Exit` in generated code.
    exit: Ident,
    /// For a loop, the `Exit` of one iteration.
    iteration: Option<Ident>,
    /// What the jumps that leave it have not assigned. `None` if there is no such jump.
    left_with: Option<Unassigned>,
}

/// One alternative of an `if` or `match`, whose body has been given the type of the result.
pub(super) struct Arm {
    pub(super) at: At,
    pub(super) test: Test,
    pub(super) body: Code,
}

/// A condition, and the statements that come before it. Those may bind names.
#[derive(Default)]
pub(super) struct Test {
    pub(super) prelude: TokenStream,
    pub(super) condition: TokenStream,
}

/// The place for the value of an `if` or `match`.
pub(super) struct Outcome {
    place: Ident,
    declaration: TokenStream,
    pub(super) expected: Expected,
    /// What the arms so far have left unassigned, and what was so before them.
    unassigned: [Unassigned; 2],
}

/// The operands of a chain of `&&`, if one of them is a `let`.
fn let_chain(condition: &Expr) -> Option<Vec<&Expr>> {
    match peel(condition) {
        link @ Expr::Let(_) => Some(vec![link]),
        Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
            match [let_chain(&both.left), let_chain(&both.right)] {
                [None, None] => None,
                [left, right] => Some(
                    [left.unwrap_or(vec![&both.left]), right.unwrap_or(vec![&both.right])].concat(),
                ),
            }
        }
        _ => None,
    }
}

impl Lowerer {
    /// Lowers code that may not run, and so assigns nothing for certain.
    pub(super) fn perhaps<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (unassigned, outer) = (self.locals.unassigned.clone(), self.locals.enter());
        let code = lower(self)?;
        self.locals.unassigned = unassigned;
        self.locals.leave(outer);
        Ok(code)
    }

    /// Lowers `body` inside a scope, and gives what the jumps that leave it have not assigned.
    fn in_scope<T>(
        &mut self,
        label: Option<&Label>,
        exit: &Ident,
        iteration: Option<Ident>,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Option<Unassigned>)> {
        let label = label.map(|label| label.name.ident.clone());
        self.scopes.push(Scope { label, exit: exit.clone(), iteration, left_with: None });
        let code = body(self)?;
        Ok((code, self.scopes.pop().and_then(|scope| scope.left_with)))
    }

    /// The value of a function or closure, which `return` can leave.
    pub(super) fn returning(
        &mut self,
        at: At,
        expected: &Expected,
        body: impl FnOnce(&mut Self, &Expected) -> Result<Code>,
    ) -> Result<TokenStream> {
        Ok(self.exitable(at, None, Some(expected), body)?.into_value(at))
    }

    pub(super) fn labelled_block(
        &mut self,
        block: &ExprBlock,
        expected: Option<&Expected>,
    ) -> Result<Code> {
        match &block.label {
            Some(label) => self.exitable(At::of(block), Some(label), expected, |this, it| {
                this.block(&block.block, Some(it))
            }),
            None => self.block(&block.block, expected),
        }
    }

    fn exitable(
        &mut self,
        at: At,
        label: Option<&Label>,
        expected: Option<&Expected>,
        body: impl FnOnce(&mut Self, &Expected) -> Result<Code>,
    ) -> Result<Code> {
        let (exit, (declaration, expected)) =
            (self.temporary(at), self.shared_expectation(at, expected));
        let (code, left_with) = self.in_scope(label, &exit, None, |this| body(this, &expected))?;
        let Some(unassigned) = left_with else {
            return Ok(match code {
                Code::Value(value) => Code::Value(staged!(at, cx => { #declaration #value })),
                Code::Unit(statements) => Code::Unit(quote!(#declaration #statements)),
                Code::Diverges(statements) => Code::Diverges(statements),
            });
        };
        self.locals.unassigned.extend(unassigned);
        let (body, slot) = (code.assign_to(&quote!(#exit.result), at), expected.slot());
        Ok(Code::Value(staged!(at, cx => {
            #declaration
            let #exit = #cx.begin_block(#at, #slot);
            #body
            #cx.end(#at);
            #cx.read(#at, &#exit.result)
        })))
    }

    pub(super) fn outcome(&mut self, at: At, expected: Option<&Expected>) -> Outcome {
        let (place, (declaration, expected)) =
            (self.temporary(at), self.shared_expectation(at, expected));
        Outcome {
            place,
            declaration,
            expected,
            unassigned: [Unassigned::new(), self.locals.unassigned.clone()],
        }
    }

    /// Lowers one arm, whose names are its own.
    pub(super) fn arm<T>(
        &mut self,
        outcome: &mut Outcome,
        lower: impl FnOnce(&mut Self, &Expected) -> Result<T>,
    ) -> Result<T> {
        let outer = self.locals.enter();
        self.locals.unassigned = outcome.unassigned[1].clone();
        let arm = lower(self, &outcome.expected)?;
        self.locals.leave(outer);
        outcome.unassigned[0].append(&mut self.locals.unassigned);
        self.locals.unassigned = outcome.unassigned[0].clone();
        Ok(arm)
    }

    /// The links of a condition. Each is tested only if those before it hold, and sees their names.
    fn tests(&mut self, condition: &Expr) -> Result<Vec<Test>> {
        let lower = |link: &Expr| match link {
            Expr::Let(binding) => {
                let subject = self.subject(&binding.expr, [&*binding.pat])?;
                self.refutable(&binding.pat, &subject)
            }
            _ => Ok(Test { prelude: quote!(), condition: self.condition(link)? }),
        };
        let_chain(condition).unwrap_or(vec![condition]).into_iter().map(lower).collect()
    }

    pub(super) fn branch(&mut self, branch: &ExprIf, expected: Option<&Expected>) -> Result<Code> {
        let (at, outer) = (At::of(branch), self.locals.enter());
        let mut tests = self.tests(&branch.cond)?;
        let Some((_, otherwise)) = &branch.else_branch else {
            let then =
                self.perhaps(|this| this.block(&branch.then_branch, Some(&Expected::unit(at))))?;
            self.locals.leave(outer);
            return Ok(self.fitted(
                Code::Unit(only_if_all(at, &tests, then.discard())),
                at,
                expected,
            ));
        };
        let mut outcome = self.outcome(at, expected);
        let then = self
            .arm(&mut outcome, |this, expected| this.block(&branch.then_branch, Some(expected)))?;
        self.locals.leave(outer);
        let body = self.arm(&mut outcome, |this, expected| this.coerced(otherwise, expected))?;
        let last = Arm { at: At::of(otherwise), test: Test::default(), body };
        if tests.len() == 1 {
            return Ok(self.first_of(
                at,
                &quote!(),
                outcome,
                vec![Arm { at, test: tests.remove(0), body: then }, last],
            ));
        }
        // The `else` must not be repeated for each link, so a flag says whether it runs.
        let (has_run, place, diverges) =
            (self.temporary(at), &outcome.place, then.diverges() && last.body.diverges());
        let [no, yes] = [false, true]
            .map(|flag| staged!(at, cx, rt => #cx.assign(#at, &#has_run, #rt::constant(#flag));));
        let then = only_if_all(at, &tests, [yes, then.assign_to(place, at)].into_iter().collect());
        let otherwise = only_if(at, &not(at, &read(at, &has_run)), &last.body.assign_to(place, at));
        Ok(outcome.finish(at, &staged!(at, cx => let #has_run = #cx.variable(#at, ::core::option::Option::None); #no #then #otherwise), diverges))
    }

    /// Runs the first arm whose condition holds. The last one's is not tested.
    pub(super) fn first_of(
        &mut self,
        at: At,
        prelude: &TokenStream,
        outcome: Outcome,
        arms: Vec<Arm>,
    ) -> Code {
        let diverges = arms.iter().all(|arm| arm.body.diverges());
        let chain = arms.into_iter().rev().fold(
            None,
            |rest, Arm { at, test: Test { prelude, condition }, body }| {
                let body = body.assign_to(&outcome.place, at);
                Some(match rest {
                    None => quote!({ #prelude #body }),
                    Some(rest) => staged!(at, cx =>
                        { #prelude #cx.begin_if(#at, #condition); #body }
                        #cx.begin_else(#at);
                        #rest
                        #cx.end(#at);
                    ),
                })
            },
        );
        outcome.finish(at, &quote!(#prelude #chain), diverges)
    }

    /// `left && right` or `left || right`
    pub(super) fn short_circuit(
        &mut self,
        at: At,
        left: &TokenStream,
        is_and: bool,
        right: &TokenStream,
    ) -> TokenStream {
        let (first, result) = (self.temporary(at), self.temporary(at));
        let undecided = if is_and { read(at, &first) } else { not(at, &read(at, &first)) };
        let second =
            only_if(at, &undecided, &staged!(at, cx => #cx.assign(#at, &#result, #right);));
        let first_value = read(at, &first);
        staged!(at, cx => {
            let #first = #left;
            let #result = #cx.variable::<bool>(#at, ::core::option::Option::None);
            #cx.assign(#at, &#result, #first_value);
            #second
            #cx.read(#at, &#result)
        })
    }

    /// `loop`, or `while condition`
    pub(super) fn repeat(
        &mut self,
        at: At,
        label: Option<&Label>,
        condition: Option<&Expr>,
        body: &Block,
    ) -> Result<Code> {
        let [exit, iteration] = [(); 2].map(|()| self.temporary(at));
        let (outer, body_at) = (self.locals.enter(), At::of(body));
        let (tests, _) = self.in_scope(label, &exit, None, |this| {
            condition.map_or(Ok(Vec::new()), |it| this.tests(it))
        })?;
        let leave = staged!(at, cx => #cx.leave(#at, &#exit););
        let tests = tests.iter().map(|Test { prelude, condition }| {
            [prelude.clone(), only_if(at, &not(at, condition), &leave)]
        });
        let tests = TokenStream::from_iter(tests.flatten());
        let (body, left_with) = self.perhaps(|this| {
            this.in_scope(label, &exit, Some(iteration.clone()), |this| {
                this.block(body, Some(&Expected::unit(body_at)))
            })
        })?;
        self.locals.leave(outer);
        let (has_value, body, unit) =
            (condition.is_none() && left_with.is_some(), body.discard(), Expected::unit(at));
        let (ty, unit) = (if has_value { quote!(_) } else { quote!(()) }, unit.slot());
        let whole = staged!(at, cx =>
            let #exit = #cx.begin_loop::<#ty>(#at);
            #tests
            let #iteration = #cx.begin_block(#body_at, #unit);
            #body
            #cx.end(#body_at);
            #cx.end(#at);
        );
        Ok(match (condition, left_with) {
            (Some(_), _) => Code::Unit(whole),
            (None, Some(unassigned)) => {
                self.locals.unassigned = unassigned;
                Code::Value(staged!(at, cx => { #whole #cx.read(#at, &#exit.result) }))
            }
            (None, None) => Code::Diverges(whole),
        })
    }

    pub(super) fn iterate(&mut self, iteration: &ExprForLoop) -> Result<Code> {
        let (at, items_at, items) =
            (At::of(iteration), At::of(&iteration.expr), self.value(&iteration.expr)?);
        let [exit, next, state, item] = [(); 4].map(|()| self.temporary(at));
        let name = match &*iteration.pat {
            Pat::Ident(binding) => plain_name(&binding.ident),
            _ => "counter".into(),
        };
        let body = self.perhaps(|this| {
            let bindings = this.bind(&iteration.pat, quote!(#item))?;
            let lower = |this: &mut Self| this.block(&iteration.body, Some(&Expected::unit(at)));
            let (body, _) =
                this.in_scope(iteration.label.as_ref(), &exit, Some(next.clone()), lower)?;
            Ok(TokenStream::from_iter([bindings, body.discard()]))
        })?;
        let begin = staged!(items_at, cx => #cx.begin_for([#at, #items_at], #name, #items));
        Ok(Code::Unit(staged!(at, cx =>
            let (#exit, #next, #state, #item) = #begin;
            #body
            #cx.end_for(#at, #state);
        )))
    }

    /// The position of the scope that a `break` or `continue` names.
    fn target(&self, jump: &impl quote::ToTokens, label: Option<&Lifetime>) -> Result<usize> {
        let found = self.scopes.iter().rposition(|scope| match label {
            Some(label) => scope.label.as_ref() == Some(&label.ident),
            None => scope.iteration.is_some(),
        });
        let complaint = if label.is_some() {
            "no enclosing loop or block has this label"
        } else {
            "this stands in no loop"
        };
        found.ok_or_else(|| Error::new_spanned(jump, complaint))
    }

    /// Leaves the scope at `position` with a value.
    fn leave(&mut self, at: At, position: usize, value: Option<&Expr>) -> Result<Code> {
        let exit = self.scopes[position].exit.clone();
        let (result, expected) =
            (quote!(#exit.result), Expected::of_place(at, &quote!(#exit.result)));
        let value = match value {
            Some(value) => self.coerced(value, &expected)?,
            None => self.fitted(Code::Value(constant(at, &quote!(()))), at, Some(&expected)),
        };
        self.scopes[position].left_with.get_or_insert_default().extend(&self.locals.unassigned);
        let assignment = value.assign_to(&result, at);
        Ok(Code::Diverges(staged!(at, cx => #assignment #cx.leave(#at, &#exit);)))
    }

    pub(super) fn leave_loop(&mut self, jump: &ExprBreak) -> Result<Code> {
        self.leave(At::of(jump), self.target(jump, jump.label.as_ref())?, jump.expr.as_deref())
    }

    pub(super) fn next_iteration(&mut self, jump: &ExprContinue) -> Result<Code> {
        let at = At::of(jump);
        let Some(iteration) = &self.scopes[self.target(jump, jump.label.as_ref())?].iteration
        else {
            return Err(Error::new_spanned(
                jump,
                "`continue` must name a loop whose body it stands in",
            ));
        };
        Ok(Code::Diverges(staged!(at, cx => #cx.leave(#at, &#iteration);)))
    }

    pub(super) fn leave_function(&mut self, jump: &ExprReturn) -> Result<Code> {
        self.leave(At::of(jump), 0, jump.expr.as_deref())
    }

    pub(super) fn question_mark(&mut self, attempt: &ExprTry) -> Result<Code> {
        if !self.has_result {
            let message = "`?` needs a function that returns an `Option`; here write `let Some(x) = .. else { return };`";
            return Err(Error::new(attempt.question_token.span, message));
        }
        let (option, span) = (&attempt.expr, attempt.question_token.span);
        let payload = self.temporary(At::of(&attempt.question_token));
        self.expression(&parse_quote_spanned! {span=>
            match #option {
                ::core::option::Option::Some(#payload) => #payload,
                ::core::option::Option::None => return ::core::option::Option::None,
            }
        })
    }
}

impl Outcome {
    fn finish(self, at: At, statements: &TokenStream, diverges: bool) -> Code {
        let Self { place, declaration, expected, .. } = self;
        let slot = expected.slot();
        match diverges {
            true => Code::Diverges(statements.clone()),
            false => Code::Value(staged!(at, cx => {
                #declaration
                let #place = #cx.result(#at, #slot);
                #statements
                #cx.read(#at, &#place)
            })),
        }
    }
}

pub(super) fn only_if(at: At, condition: &TokenStream, statements: &TokenStream) -> TokenStream {
    staged!(at, cx => #cx.begin_if(#at, #condition); #statements #cx.end(#at);)
}

fn only_if_all(at: At, tests: &[Test], statements: TokenStream) -> TokenStream {
    tests.iter().rfold(statements, |inner, Test { prelude, condition }| {
        let guarded = only_if(at, condition, &inner);
        quote!({ #prelude #guarded })
    })
}
