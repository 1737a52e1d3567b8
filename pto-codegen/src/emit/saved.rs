//! Registers that each group of lanes keeps on the stack while the block's other groups run.

use pto_ir::ir::ExecutionMode;

use super::Emitter;
use crate::lanes::{I64, Register, Slot, Value};

pub(super) struct SavedState {
    /// Each with its offset in a group's area.
    registers: Vec<(Register, u32)>,
    slot: Slot,
    /// A group's area has so many bytes for each of its lanes.
    bytes_per_lane: u32,
}

impl Emitter<'_> {
    /// Makes room for these registers, for every group that one call can have.
    pub(super) fn saved_state(&mut self, registers: Vec<Register>) -> SavedState {
        let size = |register: Register| self.code.size_of(self.code.register_type(register));
        let mut registers =
            Vec::from_iter(registers.into_iter().map(|register| (register, size(register))));
        // With the largest first, each is aligned.
        registers.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
        let bytes = registers
            .iter_mut()
            .fold(0, |offset, (_, size)| offset + std::mem::replace(size, offset));
        let ExecutionMode::Simt { launch_bounds } = self.function.mode else {
            unreachable!("only SIMT code has several groups")
        };
        let width = self.plan.width;
        let bytes_per_lane = bytes.div_ceil(width).next_multiple_of(2);
        let threads = launch_bounds.max(self.plan.joining().most_threads);
        let slot = self.code.create_slot(bytes_per_lane * threads.next_multiple_of(width));
        SavedState { registers, slot, bytes_per_lane }
    }

    fn own_area(&mut self, state: &SavedState) -> Value {
        let (start, first) = (self.code.address(state.slot), self.code.get(self.first_thread));
        let first = self.code.cast(first, I64, false);
        let offset = self.code.mul_imm(first, state.bytes_per_lane.into());
        self.code.add(start, offset)
    }

    pub(super) fn save_state(&mut self, state: &SavedState) {
        let area = self.own_area(state);
        for &(register, offset) in &state.registers {
            let value = self.code.get(register);
            self.code.store(value, area, offset);
        }
    }

    pub(super) fn restore_state(&mut self, state: &SavedState) {
        let area = self.own_area(state);
        for &(register, offset) in &state.registers {
            let value = self.code.load(self.code.register_type(register), area, offset);
            self.code.set(register, value);
        }
    }
}
