//! Branches, loops and jumps.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    Block, Error, Expr, ExprBlock, ExprBreak, ExprContinue, ExprForLoop, ExprIf, ExprReturn, Ident,
    Label, Lifetime, Pat, RangeLimits, Result,
};

use super::expression::{constant, operator, peel, read};
use super::{Code, Lowerer, plain_name, staged, unsupported};
use crate::source::At;

/// Something that a jump can leave.
pub(super) struct Scope {
    label: Option<Ident>,
    /// The `Exit` in generated code.
    exit: TokenStream,
    /// For a loop, the `Exit` of one iteration.
    iteration: Option<Ident>,
    is_left: bool,
}

impl Lowerer {
    /// Lowers `body` inside a scope, and says whether a jump leaves it.
    fn in_scope(
        &mut self,
        label: Option<&Label>,
        exit: TokenStream,
        iteration: Option<Ident>,
        body: impl FnOnce(&mut Self) -> Result<Code>,
    ) -> Result<(Code, bool)> {
        let label = label.map(|label| label.name.ident.clone());
        self.scopes.push(Scope { label, exit, iteration, is_left: false });
        let code = body(self)?;
        Ok((code, self.scopes.pop().is_some_and(|scope| scope.is_left)))
    }

    pub(crate) fn function_body(
        &mut self,
        body: &Block,
        result: &TokenStream,
    ) -> Result<TokenStream> {
        Ok(self.exitable_block(None, body, result)?.into_value(At::of(body)))
    }

    pub(super) fn labelled_block(&mut self, block: &ExprBlock) -> Result<Code> {
        match &block.label {
            Some(label) => self.exitable_block(Some(label), &block.block, &quote!(_)),
            None => self.block(&block.block),
        }
    }

    fn exitable_block(
        &mut self,
        label: Option<&Label>,
        block: &Block,
        ty: &TokenStream,
    ) -> Result<Code> {
        let at = At::of(block);
        let exit = self.temporary(at);
        let (code, is_left) =
            self.in_scope(label, quote!(#exit), None, |this| this.block(block))?;
        if !is_left {
            return Ok(code);
        }
        let body = code.assign_to(&quote!(#exit.result), at);
        Ok(Code::Value(staged!(at, cx => {
            let #exit = #cx.begin_block::<#ty>(#at);
            #body
            #cx.end(#at);
            #cx.read(#at, &#exit.result)
        })))
    }

    pub(super) fn branch(&mut self, branch: &ExprIf) -> Result<Code> {
        let at = At::of(branch);
        let (condition, then) = (self.value(&branch.cond)?, self.block(&branch.then_branch)?);
        let Some((_, otherwise)) = &branch.else_branch else {
            return Ok(Code::unit(at, &only_if(at, &condition, &then.expect_unit(at))));
        };
        let arms = vec![
            Arm { at, bindings: quote!(), condition, body: then },
            Arm {
                at: At::of(otherwise),
                bindings: quote!(),
                condition: quote!(),
                body: self.expression(otherwise)?,
            },
        ];
        Ok(self.first_of(at, &quote!(), arms))
    }

    /// Runs the first arm whose condition holds. The last one's is not tested.
    pub(super) fn first_of(&mut self, at: At, prelude: &TokenStream, arms: Vec<Arm>) -> Code {
        let result = self.temporary(at);
        let diverges = arms.iter().all(|arm| arm.body.diverges());
        let chain =
            arms.into_iter().rev().fold(None, |rest, Arm { at, bindings, condition, body }| {
                let body = body.assign_to(&quote!(#result), at);
                Some(match rest {
                    None => quote!({ #bindings #body }),
                    Some(rest) => staged!(at, cx =>
                        { #bindings #cx.begin_if(#at, #condition); #body }
                        #cx.begin_else(#at);
                        #rest
                        #cx.end(#at);
                    ),
                })
            });
        if diverges {
            return Code::Diverges(quote!(#prelude #chain));
        }
        Code::Value(staged!(at, cx => {
            #prelude
            let #result = #cx.temporary(#at);
            #chain
            #cx.read(#at, &#result)
        }))
    }

    /// `left && right` or `left || right`
    pub(super) fn short_circuit(
        &mut self,
        at: At,
        left: TokenStream,
        is_and: bool,
        right: Code,
    ) -> TokenStream {
        let (first, result) = (self.temporary(at), self.temporary(at));
        let undecided =
            if is_and { read(at, &first) } else { operator(at, "not", &[read(at, &first)]) };
        let second = only_if(at, &undecided, &right.assign_to(&quote!(#result), at));
        let first_value = read(at, &first);
        staged!(at, cx, rt => {
            let #first: #rt::Val<bool> = #left;
            let #result = #cx.temporary::<bool>(#at);
            #cx.assign(#at, &#result, #first_value);
            #second
            #cx.read(#at, &#result)
        })
    }

    /// A loop's body, inside the block that `continue` leaves.
    fn loop_body(
        &mut self,
        label: Option<&Label>,
        exit: TokenStream,
        body: &Block,
    ) -> Result<(TokenStream, bool)> {
        let at = At::of(body);
        let iteration = self.temporary(at);
        let (code, is_left) =
            self.in_scope(label, exit, Some(iteration.clone()), |this| this.block(body))?;
        let body = code.expect_unit(at);
        Ok((
            staged!(at, cx => let #iteration = #cx.begin_block::<()>(#at); #body #cx.end(#at);),
            is_left,
        ))
    }

    /// `loop`, or `while condition`
    pub(super) fn repeat(
        &mut self,
        at: At,
        label: Option<&Label>,
        condition: Option<&Expr>,
        body: &Block,
    ) -> Result<Code> {
        let exit = self.temporary(at);
        let test = condition.map(|condition| {
            let (code, _) =
                self.in_scope(label, quote!(#exit), None, |this| this.expression(condition))?;
            let is_done = operator(at, "not", &[code.into_value(at)]);
            Ok::<_, Error>(only_if(
                at,
                &is_done,
                &leave(at, &quote!(#exit), &constant(at, &quote!(()))),
            ))
        });
        let test = test.transpose()?;
        let (body, is_left) = self.loop_body(label, quote!(#exit), body)?;
        let ends = is_left || test.is_some();
        let ty = if ends { quote!(_) } else { quote!(()) };
        let whole =
            staged!(at, cx => let #exit = #cx.begin_loop::<#ty>(#at); #test #body #cx.end(#at););
        Ok(if ends {
            Code::Value(staged!(at, cx => { #whole #cx.read(#at, &#exit.result) }))
        } else {
            Code::Diverges(whole)
        })
    }

    pub(super) fn iterate(&mut self, iteration: &ExprForLoop) -> Result<Code> {
        let at = At::of(iteration);
        let (state, item, range) =
            (self.temporary(at), self.temporary(at), self.range(&iteration.expr)?);
        let name = match &*iteration.pat {
            Pat::Ident(binding) => plain_name(&binding.ident),
            _ => "counter".into(),
        };
        let bindings = self.bind(&iteration.pat, quote!(#item), None)?;
        let (body, _) =
            self.loop_body(iteration.label.as_ref(), quote!(#state.exit), &iteration.body)?;
        let whole = staged!(at, cx =>
            let (#state, #item) = #cx.begin_for(#at, #name, #range);
            #bindings
            #body
            #cx.end_for(#at, #state);
        );
        Ok(Code::unit(at, &whole))
    }

    fn range(&mut self, expression: &Expr) -> Result<TokenStream> {
        let at = At::of(expression);
        match peel(expression) {
            Expr::Range(syn::ExprRange { start: Some(start), end, limits, .. }) => {
                let start = self.value(start)?;
                let end = end.as_ref().map(|end| self.value(end)).transpose()?;
                let end = end.map_or(quote!(None), |end| quote!(Some(#end)));
                let inclusive = matches!(limits, RangeLimits::Closed(_));
                Ok(
                    staged!(at, cx => #cx.range(#at, #start, ::core::option::Option::#end, #inclusive)),
                )
            }
            Expr::MethodCall(call) if call.method == "rev" || call.method == "step_by" => {
                let (method, range, arguments) =
                    (&call.method, self.range(&call.receiver)?, self.values(&call.args)?);
                Ok(staged!(at, cx => #cx.#method(#at, #range #(, #arguments)*)))
            }
            other => Err(unsupported(
                other,
                "`for` over this iterator",
                "use a range, with `rev` or `step_by`",
            )),
        }
    }

    /// The scope that a `break` or `continue` names.
    fn target(
        &mut self,
        jump: &impl quote::ToTokens,
        label: Option<&Lifetime>,
    ) -> Result<&mut Scope> {
        let found = self.scopes.iter_mut().rev().find(|scope| match label {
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

    fn carried_value(&mut self, at: At, value: Option<&Expr>) -> Result<TokenStream> {
        value.map_or(Ok(constant(at, &quote!(()))), |value| self.value(value))
    }

    pub(super) fn leave_loop(&mut self, jump: &ExprBreak) -> Result<Code> {
        let at = At::of(jump);
        let value = self.carried_value(at, jump.expr.as_deref())?;
        let scope = self.target(jump, jump.label.as_ref())?;
        scope.is_left = true;
        Ok(Code::Diverges(leave(at, &scope.exit, &value)))
    }

    pub(super) fn next_iteration(&mut self, jump: &ExprContinue) -> Result<Code> {
        let at = At::of(jump);
        let Some(iteration) = &self.target(jump, jump.label.as_ref())?.iteration else {
            return Err(Error::new_spanned(
                jump,
                "`continue` must name a loop whose body it stands in",
            ));
        };
        Ok(Code::Diverges(leave(at, &quote!(#iteration), &constant(at, &quote!(())))))
    }

    pub(super) fn leave_function(&mut self, jump: &ExprReturn) -> Result<Code> {
        let at = At::of(jump);
        let value = self.carried_value(at, jump.expr.as_deref())?;
        let function = &mut self.scopes[0];
        function.is_left = true;
        Ok(Code::Diverges(leave(at, &function.exit, &value)))
    }
}

/// One alternative of an `if` or `match`.
pub(super) struct Arm {
    pub(super) at: At,
    pub(super) bindings: TokenStream,
    pub(super) condition: TokenStream,
    pub(super) body: Code,
}

pub(super) fn only_if(at: At, condition: &TokenStream, statements: &TokenStream) -> TokenStream {
    staged!(at, cx => #cx.begin_if(#at, #condition); #statements #cx.end(#at);)
}

fn leave(at: At, exit: &TokenStream, value: &TokenStream) -> TokenStream {
    staged!(at, cx => #cx.leave(#at, &#exit, #value);)
}
