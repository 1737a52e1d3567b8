//! Branches and loops.
//!
//! Where lanes agree, these are plain jumps. Where they may not, a scope is *divergent*: some
//! lanes wait while the others run it, and when none is left running, control jumps to the
//! *reconvergence block*, where the innermost waiting lanes resume.

use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use cranelift_frontend::Variable as Register;
use pto_ir::ir::{Effect, Label, Operand, Region, Statement, StatementKind};

use super::Emitter;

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
        let condition = self.lanes(condition);
        let Some(condition) = condition.as_uniform() else {
            let taken = self.bits(&condition);
            return self.divergent_branch(statement, taken, arms);
        };
        let [then, otherwise, end] = [(); 3].map(|()| self.builder.create_block());
        self.ins().brif(condition, then, &[], otherwise, &[]);
        self.enter(then);
        self.region(arms[0]);
        self.jump_and_enter(end, otherwise);
        self.region(arms[1]);
        self.jump_and_enter(end, end);
    }

    fn divergent_branch(&mut self, statement: &Statement, condition: Value, arms: [&'a Region; 2]) {
        let (entered, divergence) = (self.active_bits(), self.begin_divergence(statement));
        let Divergence { finished, postponed, .. } = divergence;
        let (taken, others) =
            (self.ins().band(entered, condition), self.ins().band_not(entered, condition));
        self.builder.def_var(postponed, others);
        for (arm, mask) in arms.into_iter().zip([Some(taken), None]) {
            let mask = mask.unwrap_or_else(|| self.builder.use_var(postponed));
            self.builder.def_var(self.active, mask);
            if self.is_flat(arm) {
                self.flat_arm(arm, finished);
                continue;
            }
            let end = self.builder.create_block();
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
        let end = self.builder.create_block();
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
        let plain_top = self.is_watched_at_ticks(label).then(|| {
            let (top, after_tick) = (self.enter_loop(), self.builder.create_block());
            self.region(body);
            self.location = &statement.location;
            self.end_iteration(label, Some(after_tick));
            self.jump_and_enter(top, after_tick);
            self.mark_cold();
            top
        });
        let blocks_before = self.builder.func.dfg.num_blocks() as u32;
        let top = self.enter_watched_loop(statement, label, plain_top);
        self.region(body);
        self.location = &statement.location;
        self.wait_if_repeating(label, top);
        self.end_iteration(label, None);
        self.ins().jump(top, &[]);
        self.builder.seal_block(top);
        if let Some(plain_top) = plain_top {
            self.builder.seal_block(plain_top);
            for number in blocks_before..self.builder.func.dfg.num_blocks() as u32 {
                self.builder.set_cold_block(Block::from_u32(number));
            }
        }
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
            let [entered, finished, postponed] = [(); 3].map(|()| self.builder.declare_var(I32));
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
        let none = self.integer(I32, 0);
        self.builder.def_var(entered, lanes);
        self.builder.def_var(finished, none);
        self.builder.def_var(postponed, none);
    }

    /// Restores the masks after a barrier. Every lane was active there, so none waits anywhere.
    pub(super) fn reconverge(&mut self, whole_warp: Value) {
        self.builder.def_var(self.active, whole_warp);
        let divergences: Vec<_> = self.scopes.iter().filter_map(|scope| scope.divergence).collect();
        divergences.into_iter().for_each(|divergence| self.start_together(divergence, whole_warp));
    }

    fn end_divergence(&mut self, statement: &Statement, divergence: Divergence) {
        let Divergence { entered, finished, .. } = divergence;
        self.spare_divergences.push(divergence);
        let escapes = |kind: &StatementKind| matches!(kind, StatementKind::Break { label } if self.scopes.iter().any(|scope| scope.label == Some(*label)));
        if !statement.kind.regions().any(|region| region.contains(&escapes)) {
            let entered = self.builder.use_var(entered);
            return self.builder.def_var(self.active, entered);
        }
        let remaining = self.builder.use_var(finished);
        self.builder.def_var(self.active, remaining);
        self.continue_if(remaining, self.reconvergence_block());
    }

    /// Adds the active lanes to a set.
    fn gather(&mut self, set: Register) {
        let (before, active) = (self.builder.use_var(set), self.active_bits());
        let after = self.ins().bor(before, active);
        self.builder.def_var(set, after);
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
