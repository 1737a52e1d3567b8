//! The back edge of a loop: it spends a step, and gives other tasks a turn.

use std::mem::offset_of;

use pto_ir::ir::{CompareOp, Label};

use super::Emitter;
use crate::abi::{Frame, Request};
use crate::lanes::{Block, I64, Value};
use crate::plan::Probes;

/// Iterations between two ticks. All are powers of two, so the last step is a tick in any loop.
const STEPS_PER_TICK: i64 = 1 << 16;
const CHECKED_STEPS_PER_TICK: i64 = 1 << 8;

impl Emitter<'_> {
    pub(super) fn reset_progress(&mut self) {
        let limit = self.frame_field(I64, offset_of!(Frame<'_>, invocation.step_limit));
        let (steps_left, zero) = (self.code.add_imm(limit, 1), self.code.integer(I64, 0));
        self.code.set(self.steps_left, steps_left);
        self.code.set(self.effects, zero);
    }

    /// Notes that the current `break` was taken, if it is a `return` that the plan records.
    pub(super) fn note_return(&mut self) {
        let Some(n) = self.plan.returns.iter().position(|location| location == self.location)
        else {
            return;
        };
        let (frame, offset) = (self.frame, offset_of!(Frame<'_>, returns) as u32);
        let before = self.code.load(I64, frame, offset);
        let after = self.code.or_imm(before, 1 << n);
        self.code.store(after, frame, offset);
    }

    /// Code goes on at the back edge, or after a tick at `after_tick` if there is one.
    pub(super) fn end_iteration(&mut self, label: Label, after_tick: Option<Block>) {
        let polls = self.plan.loops.polling.contains(&label);
        let before = self.code.get(self.steps_left);
        let steps_left = self.code.add_imm(before, -1);
        self.code.set(self.steps_left, steps_left);
        let period = match (polls, self.plan.probes == Probes::Check) {
            (true, _) => crate::POLLS_PER_TICK.into(),
            (false, true) => CHECKED_STEPS_PER_TICK,
            (false, false) => STEPS_PER_TICK,
        };
        let until_tick = self.code.and_imm(steps_left, period - 1);
        self.unless(until_tick, |this| {
            this.request_preserving_registers(Request::Tick { polls }, &[steps_left]);
            after_tick.inspect(|&target| this.jump_away(target));
        });
    }

    /// Whether two scalars or vectors are identical, even if they are NaN.
    pub(super) fn same_bits(&mut self, x: Value, y: Value) -> Value {
        let ty = self.code.type_of(x).as_int();
        let (x, y) = (self.code.bitcast(ty, x), self.code.bitcast(ty, y));
        let equal = self.code.ucmp(CompareOp::Eq, x, y);
        if ty.is_scalar() { equal } else { self.holds_in_all(equal) }
    }
}
