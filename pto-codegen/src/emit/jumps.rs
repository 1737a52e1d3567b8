//! Small patterns of blocks, for control flow on which all lanes agree.

use pto_ir::ir::CompareOp;

use super::Emitter;
use crate::lanes::{Block, Value};

impl Emitter<'_> {
    pub(super) fn enter(&mut self, block: Block) {
        self.code.switch_to_block(block);
    }

    /// Falls through into the top of a loop.
    pub(super) fn enter_loop(&mut self) -> Block {
        let top = self.code.create_block();
        self.jump_and_enter(top, top);
        top
    }

    pub(super) fn jump_and_enter(&mut self, target: Block, next: Block) {
        self.code.jump(target, &[]);
        self.enter(next);
    }

    /// What follows cannot be reached.
    pub(super) fn jump_away(&mut self, target: Block) {
        let unreachable = self.code.create_block();
        self.jump_and_enter(target, unreachable);
    }

    /// Goes to `target` if `condition` is zero.
    pub(super) fn continue_if(&mut self, condition: Value, target: Block) {
        let next = self.code.create_block();
        self.branch_on_zero(condition, target, next);
        self.enter(next);
    }

    /// The order of the targets matters. Cranelift visits the second one first, and stops hoisting
    /// code out of a loop once it has visited a block outside it. The Rust printer nests the first.
    pub(super) fn branch_on_zero(&mut self, condition: Value, aside: Block, onwards: Block) {
        let is_zero = self.code.ucmp_imm(CompareOp::Eq, condition, 0);
        self.code.branch(is_zero, aside, onwards);
    }

    /// Runs `rare`, laid out away from the hot code, if `is_usual` is zero.
    pub(super) fn unless(&mut self, is_usual: Value, rare: impl FnOnce(&mut Self)) {
        let (cold, next) = (self.code.create_block(), self.code.create_block());
        self.code.set_cold(cold);
        self.branch_on_zero(is_usual, cold, next);
        self.enter(cold);
        rare(self);
        self.jump_and_enter(next, next);
    }

    /// The value of `yes` if `condition` is not zero, or else that of `no`. Both may yield nothing.
    pub(super) fn either<const N: usize>(
        &mut self,
        condition: Value,
        yes: impl FnOnce(&mut Self) -> [Value; N],
        no: impl FnOnce(&mut Self) -> [Value; N],
    ) -> [Value; N] {
        let [yes_block, no_block, join] = [(); 3].map(|()| self.code.create_block());
        self.branch_on_zero(condition, no_block, yes_block);
        self.enter(yes_block);
        let first = yes(self);
        self.code.jump(join, &first);
        self.enter(no_block);
        let second = no(self);
        self.code.jump(join, &second);
        self.enter(join);
        first.map(|value| self.code.append_parameter(join, self.code.type_of(value)))
    }

    /// Runs `rare` away from the hot code, with all the blocks that it makes.
    pub(super) fn in_cold_blocks<R>(&mut self, rare: impl FnOnce(&mut Self) -> R) -> R {
        let first = self.code.create_block();
        self.jump_and_enter(first, first);
        let result = rare(self);
        self.code.set_cold_from(first);
        result
    }

    pub(super) fn mark_cold(&mut self) {
        self.code.set_cold(self.code.current_block());
    }
}
