//! The back edge of a loop: it spends a step, and gives other tasks a turn.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use pto_ir::ir::Label;

use super::{CHECKED, Emitter};
use crate::abi::{Frame, Request};
use crate::plan::Probes;

/// Iterations between two ticks. All are powers of two, so the last step is a tick in any loop.
const STEPS_PER_TICK: i64 = 1 << 16;
const CHECKED_STEPS_PER_TICK: i64 = 1 << 8;

impl Emitter<'_> {
    pub(super) fn reset_progress(&mut self) {
        let limit = self.frame_field(I64, offset_of!(Frame<'_>, invocation.step_limit));
        let (steps_left, zero) = (self.ins().iadd_imm_u(limit, 1), self.integer(I64, 0));
        self.builder.def_var(self.steps_left, steps_left);
        self.builder.def_var(self.effects, zero);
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

    /// Code goes on at the back edge, or after a tick at `after_tick` if there is one.
    pub(super) fn end_iteration(&mut self, label: Label, after_tick: Option<Block>) {
        let polls = self.plan.loops.polling.contains(&label);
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
            this.request_preserving_registers(Request::Tick { polls }, &[steps_left]);
            after_tick.inspect(|&target| this.jump_away(target));
        });
    }

    /// Whether two scalars or vectors are identical, even if they are NaN.
    pub(super) fn same_bits(&mut self, x: Value, y: Value) -> Value {
        let ty = self.type_of(x).as_int();
        let (x, y) = (self.bitcast(ty, x), self.bitcast(ty, y));
        let equal = self.ins().icmp(IntCC::Equal, x, y);
        if ty.is_vector() { self.ins().vall_true(equal) } else { equal }
    }
}
