//! Runs a grid-stride loop so that it walks memory in order.
//!
//! Each iteration of such a loop advances by the number of threads in the grid. A group of lanes that ran
//! it to its end would use a few cache lines, and then jump far. So each group
//! takes one *turn*, which is one iteration, and then saves what the loop carries. Once all have done so,
//! the loop over groups starts again. A group gets back to its loop by repeating the code before it,
//! which the analysis has found to be pure.

use pto_ir::ir::{CompareOp, Label, Region, Statement, StatementKind};

use super::Emitter;
use super::saved::SavedState;
use crate::lanes::{Block, I8, Register};

pub(super) struct Turns {
    is_first: Register,
    /// Whether the running group wants another turn. It is saved with the group.
    goes_on: Register,
    saved_goes_on: SavedState,
    /// Whether any group does.
    any_goes_on: Register,
    /// Where a group goes when its turn is over.
    end: Block,
}

impl<'a> Emitter<'a> {
    /// Declares the state of the loop over groups, before that loop.
    pub(super) fn prepare_turns(&mut self) {
        if self.plan.grid_stride_loop.is_none() {
            return;
        }
        let [is_first, goes_on, any_goes_on] = [1, 0, 0].map(|start| {
            let register = self.code.declare(I8);
            self.set_flag(register, start);
            register
        });
        let (saved_goes_on, end) = (self.saved_state(vec![goes_on]), self.code.create_block());
        self.turns = Some(Turns { is_first, goes_on, saved_goes_on, any_goes_on, end });
    }

    fn set_flag(&mut self, flag: Register, value: i64) {
        let value = self.code.integer(I8, value);
        self.code.set(flag, value);
    }

    /// At the top of the loop over groups.
    pub(super) fn skip_if_finished(&mut self) {
        let Some(turns) = self.turns.take() else { return };
        self.restore_state(&turns.saved_goes_on);
        let [is_first, goes_on] = [turns.is_first, turns.goes_on].map(|flag| self.code.get(flag));
        let takes_turn = self.code.or(is_first, goes_on);
        self.set_flag(turns.goes_on, 0);
        self.continue_if(takes_turn, turns.end);
        self.turns = Some(turns);
    }

    /// Translates the loop, whose scope is the innermost.
    pub(super) fn one_turn(&mut self, statement: &'a Statement, label: Label, body: &'a Region) {
        let Some(Turns { is_first, goes_on, any_goes_on, end, .. }) = self.turns else {
            unreachable!("the plan has the loop")
        };
        let (live, mut registers) = (&self.liveness.around(statement).before, Vec::new());
        body.walk(&mut |inner| {
            if let StatementKind::Set { variable, .. } = inner.kind
                && (live.contains(&variable) || self.uniformity.is_masked(inner))
            {
                registers.extend(self.registers_of(variable));
            }
        });
        registers.extend(self.finished_sets().chain([self.active, self.steps_left]));
        registers.sort_unstable();
        registers.dedup();
        let (carried, is_first) = (self.saved_state(registers), self.code.get(is_first));
        let restore = |this: &mut Self| {
            this.restore_state(&carried);
            []
        };
        self.either(is_first, |_| [], restore);
        self.region(body);
        self.location = &statement.location;
        self.end_iteration(label, None);
        self.save_state(&carried);
        [goes_on, any_goes_on].into_iter().for_each(|flag| self.set_flag(flag, 1));
        self.code.jump(end, &[]);
    }

    /// At the end of the function's body.
    pub(super) fn end_turn(&mut self) {
        let Some(turns) = self.turns.take() else { return };
        self.jump_and_enter(turns.end, turns.end);
        self.save_state(&turns.saved_goes_on);
        self.turns = Some(turns);
    }

    /// After the last group: goes back to `top` if some group wants another turn.
    pub(super) fn next_turn(&mut self, top: Block) {
        let Some(Turns { is_first, any_goes_on, .. }) = self.turns else { return };
        let goes_on = self.code.get(any_goes_on);
        [is_first, any_goes_on].into_iter().for_each(|flag| self.set_flag(flag, 0));
        self.rewind_groups();
        let is_over = self.code.ucmp_imm(CompareOp::Eq, goes_on, 0);
        self.continue_if(is_over, top);
    }
}
