//! Branches and loops.
//!
//! Where lanes agree, these are plain jumps. Where they may not, a scope is *divergent*: some
//! lanes wait while the others run it, and when none is left running, control jumps to the
//! *reconvergence block*, where the innermost waiting lanes resume.

use pto_ir::ir::{Effect, Label, Opcode, Operand, Region, Statement, StatementKind, UnaryOp};

use super::Emitter;
use crate::lanes::{Block, I32, Register, Value};

/// Up to this many cheap statements cost less than a branch that is hard to predict.
const FLAT_ARM_LIMIT: usize = 8;

pub(super) struct Scope {
    /// `None` for an arm of an `if`.
    label: Option<Label>,
    end: Block,
    divergence: Option<Divergence>,
}

/// Sets of lanes.
#[derive(Clone, Copy)]
pub(super) struct Divergence {
    entered: Register,
    /// Those that have reached the scope's end.
    finished: Register,
    /// Those that wait for the `else` arm.
    postponed: Register,
}

impl<'a> Emitter<'a> {
    pub(super) fn branch(
        &mut self,
        statement: &Statement,
        condition: Operand,
        arms: [&'a Region; 2],
    ) {
        let (usual, condition) = (self.usual_outcome(condition), self.lanes(condition));
        let Some(condition) = condition.as_uniform() else {
            let taken = self.bits(&condition);
            // This is the exit of most loops, which then costs one branch that is easy to predict.
            return match usual.filter(|&(_, holds)| arms[usize::from(!holds)].0.is_empty()) {
                Some((is_usual, _)) => {
                    self.unless(is_usual, |this| this.divergent_branch(statement, taken, arms))
                }
                None => self.divergent_branch(statement, taken, arms),
            };
        };
        let [then, otherwise, end] = [(); 3].map(|()| self.code.create_block());
        self.code.branch(condition, then, otherwise);
        self.enter(then);
        self.region(arms[0]);
        self.jump_and_enter(end, otherwise);
        self.region(arms[1]);
        self.jump_and_enter(end, end);
    }

    /// A scalar condition under which every lane gets the same `bool`, and that `bool`.
    fn usual_outcome(&self, condition: Operand) -> Option<(Value, bool)> {
        let definition = self.definition_in_phase(condition)?;
        if definition.opcode != Opcode::Unary(UnaryOp::Not) {
            return self.usual_outcomes.get(&condition.value()?).copied();
        }
        self.usual_outcome(definition.operands[0]).map(|(is_usual, holds)| (is_usual, !holds))
    }

    fn divergent_branch(&mut self, statement: &Statement, condition: Value, arms: [&'a Region; 2]) {
        let (entered, divergence) = (self.active_bits(), self.begin_divergence(statement));
        let Divergence { finished, postponed, .. } = divergence;
        let (taken, others) =
            (self.code.and(entered, condition), self.code.and_not(entered, condition));
        self.code.set(postponed, others);
        for (arm, mask) in arms.into_iter().zip([Some(taken), None]) {
            let mask = mask.unwrap_or_else(|| self.code.get(postponed));
            self.code.set(self.active, mask);
            if self.is_flat(arm) {
                self.flat_arm(arm, finished);
                continue;
            }
            let end = self.code.create_block();
            self.continue_if(mask, end);
            self.scopes.push(Scope { label: None, end, divergence: Some(divergence) });
            self.region(arm);
            self.scopes.pop();
            self.gather(finished);
            self.jump_and_enter(end, end);
        }
        self.end_divergence(statement, divergence);
    }

    /// Whether an arm is short, and harmless to run with no lane active. Work before a `break` is
    /// seldom due, so it is better skipped.
    fn is_flat(&self, arm: &Region) -> bool {
        !self.plan.probes.sees_accesses()
            && arm.0.len() <= if arm.is_terminated() { 1 } else { FLAT_ARM_LIMIT }
            && arm.0.iter().all(|statement| match &statement.kind {
                StatementKind::Operation(operation) => {
                    let result =
                        operation.result.map(|result| self.function.values[result].ty.element());
                    operation.opcode.effect(result) == Effect::None
                }
                StatementKind::Get { index, .. } | StatementKind::Set { index, .. } => {
                    index.is_none()
                }
                StatementKind::Break { label } => {
                    !self.plan.returns.contains(&statement.location)
                        && self.watched_loops_left(*label).is_empty()
                }
                _ => false,
            })
    }

    fn flat_arm(&mut self, arm: &'a Region, mut finished: Register) {
        for statement in &arm.0 {
            match statement.kind {
                StatementKind::Break { label } => {
                    let divergence = self.scope_of(label).divergence;
                    finished = divergence
                        .expect("a break under a mask makes its scope divergent")
                        .finished;
                }
                _ => self.statement(statement),
            }
        }
        self.gather(finished);
    }

    /// A `loop` or a `block`.
    pub(super) fn labelled(
        &mut self,
        statement: &'a Statement,
        label: Label,
        body: &'a Region,
        repeats: bool,
    ) {
        let end = self.code.create_block();
        let divergence =
            self.uniformity.is_divergent(label).then(|| self.begin_divergence(statement));
        self.scopes.push(Scope { label: Some(label), end, divergence });
        if repeats {
            self.repeat(statement, label, body);
            self.enter(end);
        } else {
            self.region(body);
            divergence.inspect(|divergence| self.gather(divergence.finished));
            self.jump_and_enter(end, end);
        }
        self.scopes.pop();
        divergence.inspect(|&divergence| self.end_divergence(statement, divergence));
    }

    /// Translates a loop's iterations. One that is seldom a wait gets its body twice: a plain copy,
    /// and a watched one that takes over for a while after each tick.
    fn repeat(&mut self, statement: &'a Statement, label: Label, body: &'a Region) {
        if self.plan.grid_stride_loop == Some(label) {
            return self.one_turn(statement, label, body);
        }
        if !self.is_watched_at_ticks(label) {
            return self.watched_iterations(statement, label, body, None);
        }
        let (top, after_tick) = (self.enter_loop(), self.code.create_block());
        self.region(body);
        self.location = &statement.location;
        self.end_iteration(label, Some(after_tick));
        self.jump_and_enter(top, after_tick);
        self.mark_cold();
        self.in_cold_blocks(|this| this.watched_iterations(statement, label, body, Some(top)));
    }

    fn watched_iterations(
        &mut self,
        statement: &'a Statement,
        label: Label,
        body: &'a Region,
        plain_top: Option<Block>,
    ) {
        let top = self.enter_watched_loop(statement, label, plain_top);
        self.region(body);
        self.location = &statement.location;
        self.wait_if_repeating(label, top);
        self.end_iteration(label, None);
        self.code.jump(top, &[]);
    }

    /// The sets of lanes that have left each enclosing scope.
    pub(super) fn finished_sets(&self) -> impl Iterator<Item = Register> {
        self.scopes.iter().filter_map(|scope| Some(scope.divergence?.finished))
    }

    pub(super) fn leave(&mut self, label: Label) {
        self.note_return();
        self.watched_loops_left(label).into_iter().for_each(|left| self.end_trace(left));
        let &Scope { end, divergence, .. } = self.scope_of(label);
        let target = divergence.map_or(end, |divergence| {
            self.gather(divergence.finished);
            self.reconvergence_block()
        });
        self.jump_away(target);
    }

    fn begin_divergence(&mut self, statement: &Statement) -> Divergence {
        // A masked assignment reads the old value, which would otherwise stay alive for nothing.
        self.uniformity
            .first_assigned_in(statement)
            .iter()
            .for_each(|&variable| self.zero(variable));
        let divergence = self.spare_divergences.pop().unwrap_or_else(|| {
            let [entered, finished, postponed] = [(); 3].map(|()| self.code.declare(I32));
            Divergence { entered, finished, postponed }
        });
        let active = self.active_bits();
        self.start_together(divergence, active);
        divergence
    }

    fn start_together(
        &mut self,
        Divergence { entered, finished, postponed }: Divergence,
        lanes: Value,
    ) {
        let none = self.code.integer(I32, 0);
        self.code.set(entered, lanes);
        self.code.set(finished, none);
        self.code.set(postponed, none);
    }

    /// Restores the masks after a barrier. Every lane was active there, so none waits anywhere.
    pub(super) fn reconverge(&mut self, whole_warp: Value) {
        self.code.set(self.active, whole_warp);
        let divergences: Vec<_> = self.scopes.iter().filter_map(|scope| scope.divergence).collect();
        divergences.into_iter().for_each(|divergence| self.start_together(divergence, whole_warp));
    }

    fn end_divergence(&mut self, statement: &Statement, divergence: Divergence) {
        let Divergence { entered, finished, .. } = divergence;
        self.spare_divergences.push(divergence);
        let escapes = |kind: &StatementKind| matches!(kind, StatementKind::Break { label } if self.scopes.iter().any(|scope| scope.label == Some(*label)));
        if !statement.kind.regions().any(|region| region.contains(&escapes)) {
            let entered = self.code.get(entered);
            return self.code.set(self.active, entered);
        }
        let remaining = self.code.get(finished);
        self.code.set(self.active, remaining);
        self.continue_if(remaining, self.reconvergence_block());
    }

    /// Adds the active lanes to a set.
    fn gather(&mut self, set: Register) {
        let (before, active) = (self.code.get(set), self.active_bits());
        let after = self.code.or(before, active);
        self.code.set(set, after);
    }

    fn reconvergence_block(&self) -> Block {
        let innermost = self.scopes.iter().rfind(|scope| scope.divergence.is_some());
        innermost.expect("lanes that leave wait in some divergent scope").end
    }

    fn scope_of(&self, label: Label) -> &Scope {
        &self.scopes[self.depth_of(label)]
    }

    /// The position of a label's scope, from the outermost.
    pub(super) fn depth_of(&self, label: Label) -> usize {
        self.scopes
            .iter()
            .rposition(|scope| scope.label == Some(label))
            .expect("the verifier checks labels")
    }
}
