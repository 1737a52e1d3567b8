//! The back edge of a loop: it spends a step, gives other tasks a turn, and notices waiting.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use cranelift_frontend::Variable as Register;
use pto_ir::ir::{Label, Region, Scalar, Statement, StatementKind};

use super::{CHECKED, Emitter};
use crate::abi::{Frame, Request};
use crate::plan::Probes;

/// Iterations between two ticks. All are powers of two, so the last step is a tick in any loop.
const STEPS_PER_TICK: i64 = 1 << 16;
const CHECKED_STEPS_PER_TICK: i64 = 1 << 8;

pub(super) struct Iteration {
    top: Block,
    polling: Option<Polling>,
}

struct Polling {
    /// Everything that an iteration could change, with its value at the top.
    state: Vec<(Register, Value)>,
    steps_left: Value,
    /// The iterations in a row that changed nothing.
    streak: Register,
}

impl Emitter<'_> {
    pub(super) fn reset_progress(&mut self) {
        let limit = self.frame_field(I64, offset_of!(Frame<'_>, invocation.step_limit));
        let (steps_left, zero) = (self.ins().iadd_imm_u(limit, 1), self.integer(I64, 0));
        self.builder.def_var(self.steps_left, steps_left);
        self.builder.def_var(self.effects, zero);
    }

    /// Notes that memory was written; with `only_if`, only if that is not zero.
    pub(super) fn note_effect(&mut self, only_if: Option<Value>) {
        if self.plan.polling_loops.is_empty() {
            return;
        }
        let amount = match only_if {
            Some(condition) => self.ins().uextend(I64, condition),
            None => self.integer(I64, 1),
        };
        let before = self.builder.use_var(self.effects);
        let after = self.ins().iadd(before, amount);
        self.builder.def_var(self.effects, after);
    }

    /// Notes what a loop may be waiting for, for the report of a hang.
    pub(super) fn note_poll(&mut self, address: Value, element: Scalar) {
        if self.plan.polling_loops.is_empty() {
            return;
        }
        let (frame, element, offset) =
            (self.frame, self.integer(I64, element as i64), offset_of!(Frame<'_>, polled) as i32);
        self.ins().store(CHECKED, address, frame, offset);
        self.ins().store(CHECKED, element, frame, offset + 8);
    }

    /// Notes that the current `break` was taken, if it is a `return` that the plan records.
    pub(super) fn note_return(&mut self) {
        let Some(n) = self.plan.returns.iter().position(|location| location == self.location)
        else {
            return;
        };
        let (frame, offset) = (self.frame, offset_of!(Frame<'_>, returns) as i32);
        let before = self.ins().load(I64, CHECKED, frame, offset);
        let after = self.ins().bor_imm_u(before, 1 << n);
        self.ins().store(CHECKED, after, frame, offset);
    }

    pub(super) fn begin_iteration(
        &mut self,
        statement: &Statement,
        label: Label,
        body: &Region,
    ) -> Iteration {
        if !self.plan.polling_loops.contains(&label) {
            return Iteration { top: self.enter_loop(), polling: None };
        }
        let (streak, zero) = (self.builder.declare_var(I64), self.integer(I64, 0));
        self.builder.def_var(streak, zero);
        let top = self.enter_loop();
        let mut registers = vec![self.effects, self.active];
        for &live in &self.liveness.around(statement).before {
            if body.contains(
                &|kind| matches!(kind, StatementKind::Set { variable, .. } if *variable == live),
            ) {
                registers.extend(self.registers_of(live));
            }
        }
        let state = registers
            .into_iter()
            .map(|register| (register, self.builder.use_var(register)))
            .collect();
        Iteration {
            top,
            polling: Some(Polling {
                state,
                steps_left: self.builder.use_var(self.steps_left),
                streak,
            }),
        }
    }

    pub(super) fn end_iteration(&mut self, Iteration { top, polling }: Iteration) {
        let polls = polling.is_some();
        polling.inspect(|polling| self.idle_if_unchanged(polling, top));
        let before = self.builder.use_var(self.steps_left);
        let steps_left = self.ins().iadd_imm_s(before, -1);
        self.builder.def_var(self.steps_left, steps_left);
        let period = match (polls, self.plan.probes == Probes::Check) {
            (true, _) => crate::POLLS_PER_TICK.into(),
            (false, true) => CHECKED_STEPS_PER_TICK,
            (false, false) => STEPS_PER_TICK,
        };
        let until_tick = self.ins().band_imm_u(steps_left, period - 1);
        self.unless(until_tick, |this| {
            this.request_preserving_registers(Request::Tick { polls }, &[steps_left])
        });
        self.ins().jump(top, &[]);
        self.builder.seal_block(top);
    }

    fn idle_if_unchanged(&mut self, polling: &Polling, top: Block) {
        let changed = self.builder.create_block();
        for &(register, before) in &polling.state {
            let now = self.builder.use_var(register);
            let is_same = self.same_bits(before, now);
            self.continue_if(is_same, changed);
        }
        let streak = self.builder.use_var(polling.streak);
        let streak = self.ins().iadd_imm_u(streak, 1);
        self.builder.def_var(polling.streak, streak);
        // Waiting is free, even if it takes inner loops.
        self.builder.def_var(self.steps_left, polling.steps_left);
        self.request(Request::Idle, &[streak]);
        self.jump_and_enter(top, changed);
        let zero = self.integer(I64, 0);
        self.builder.def_var(polling.streak, zero);
    }

    /// Whether two scalars or vectors are identical, even if they are NaN.
    pub(super) fn same_bits(&mut self, x: Value, y: Value) -> Value {
        let ty = self.type_of(x).as_int();
        let (x, y) = (self.bitcast(ty, x), self.bitcast(ty, y));
        let equal = self.ins().icmp(IntCC::Equal, x, y);
        if ty.is_vector() { self.ins().vall_true(equal) } else { equal }
    }
}
