//! Follows the values that nothing wrote from their loads to where they matter.
//!
//! A value's *mark* has a bit for each such lane in its low half. The high half has the bit too if
//! the value was computed from one, and is not a mere copy. A copy may be stored.
//!
//! Data that the device has skipped counts as unwritten too, but matters only to branches and addresses.
//! The branches that may depend on it are the subject of [`guesses`](super::guesses).

use std::mem::offset_of;

use pto_ir::ir::{
    Access, AtomicOp, CompareOp, Effect, Intrinsic, Opcode, Operand, Operation, Shuffle,
    StatementKind, Table, TileOp, Value, Variable,
};

use super::Emitter;
use crate::abi::{Frame, Request};
use crate::lanes::{self, I32, I64, Register};
use crate::plan::Probes;

const IN_FRAME: u32 = offset_of!(Frame<'_>, unwritten) as u32;

pub(super) struct Unwritten {
    /// `None` where no lane can have a bit.
    values: Table<Value, Option<lanes::Value>>,
    variables: Table<Variable, Register>,
}

impl Emitter<'_> {
    /// At the start of a group of lanes.
    pub(super) fn track_unwritten(&mut self) {
        let (function, none) = (self.function, self.code.integer(I64, 0));
        let variables = function.variables.iter().map(|_| {
            let register = self.code.declare(I64);
            self.code.set(register, none);
            register
        });
        self.unwritten = Some(Unwritten {
            variables: variables.collect(),
            values: function.values.map(|_| None),
        });
    }

    fn marks(&mut self) -> &mut Unwritten {
        self.unwritten.as_mut().expect("the probes mark values")
    }

    pub(super) fn follows_skipped_data(&self) -> bool {
        self.plan.probes == Probes::TimeWithoutData
    }

    /// Whether the device says of the result if it is marked.
    fn loads_mark(&self, opcode: Opcode) -> bool {
        match opcode {
            Opcode::Load(Access::Plain) | Opcode::GetValue => true,
            Opcode::Load(Access::Volatile) | Opcode::Atomic(_) | Opcode::Amo(_) => {
                self.follows_skipped_data()
            }
            _ => false,
        }
    }

    /// The operand whose mark goes to memory with it.
    fn stored_operand(&self, opcode: Opcode) -> Option<usize> {
        match opcode {
            Opcode::Store(Access::Plain) => Some(2),
            Opcode::PutValue => Some(1),
            _ if !self.follows_skipped_data() => None,
            Opcode::Atomic(AtomicOp::Cas) => None,
            Opcode::Amo(amo) => (amo.op.arity() == 1).then_some(1),
            Opcode::Atomic(_) | Opcode::Intrinsic(Intrinsic::Tile(TileOp::Fill)) => Some(1),
            Opcode::Store(Access::Volatile)
            | Opcode::Intrinsic(
                Intrinsic::Binary(..) | Intrinsic::Compare(_) | Intrinsic::Tile(TileOp::Pad),
            ) => Some(2),
            _ => None,
        }
    }

    fn mark(&mut self, operand: Operand) -> Option<lanes::Value> {
        self.marks().values[operand.value()?]
    }

    fn mark_or_none(&mut self, operand: Operand) -> lanes::Value {
        self.mark(operand).unwrap_or_else(|| self.code.integer(I64, 0))
    }

    fn in_both_halves(&mut self, lanes: lanes::Value) -> lanes::Value {
        let wide = self.code.cast(lanes, I64, false);
        self.code.mul_imm(wide, 1 << 32 | 1)
    }

    /// The lanes in which any of the operands has a bit.
    pub(super) fn marked_lanes(
        &mut self,
        operands: impl IntoIterator<Item = Operand>,
    ) -> Option<lanes::Value> {
        let marks: Vec<_> = operands.into_iter().filter_map(|operand| self.mark(operand)).collect();
        let all = marks.into_iter().reduce(|x, y| self.code.or(x, y))?;
        Some(self.code.cast(all, I32, false))
    }

    pub(super) fn report_unwritten_use(&mut self, lanes: lanes::Value) {
        let active = self.active_bits();
        let offending = self.code.and(lanes, active);
        let is_fine = self.code.ucmp_imm(CompareOp::Eq, offending, 0);
        self.unless(is_fine, |this| this.request(Request::UseUnwritten, &[]));
    }

    fn depend_on(&mut self, operands: impl IntoIterator<Item = Operand>) {
        self.marked_lanes(operands).inspect(|&lanes| self.report_unwritten_use(lanes));
    }

    pub(super) fn before_marked(&mut self, statement: &StatementKind) {
        match *statement {
            StatementKind::Get { result, variable, index: None } => {
                let register = self.marks().variables[variable];
                self.marks().values[result] = Some(self.code.get(register));
            }
            StatementKind::Set { variable, index: None, value } => {
                let (register, new, active) = (
                    self.marks().variables[variable],
                    self.mark_or_none(value),
                    self.active_bits(),
                );
                let (old, active) = (self.code.get(register), self.in_both_halves(active));
                let merged = self.code.select_bits(active, new, old);
                self.code.set(register, merged);
            }
            // One mark stands for all the elements of an array.
            StatementKind::Get { result, variable, index } if self.follows_skipped_data() => {
                self.depend_on(index);
                let register = self.marks().variables[variable];
                self.marks().values[result] = Some(self.code.get(register));
            }
            StatementKind::Set { variable, index, value } if self.follows_skipped_data() => {
                self.depend_on(index);
                let (register, new) = (self.marks().variables[variable], self.mark_or_none(value));
                let old = self.code.get(register);
                let merged = self.code.or(old, new);
                self.code.set(register, merged);
            }
            StatementKind::Print { .. } if self.follows_skipped_data() => {}
            StatementKind::If { ref then, ref otherwise, .. }
                if self.only_selects([then, otherwise]) => {}
            StatementKind::Operation(ref operation) => self.before_operation(operation),
            _ => self.depend_on(statement.operands()),
        }
    }

    /// Marks the variable in these lanes, besides those in which it is marked already.
    pub(super) fn mark_variable(&mut self, variable: Variable, lanes: lanes::Value) {
        let (register, mark): (Register, lanes::Value) =
            (self.marks().variables[variable], self.in_both_halves(lanes));
        let old: lanes::Value = self.code.get(register);
        let merged: lanes::Value = self.code.or(old, mark);
        self.code.set(register, merged);
    }

    fn before_operation(&mut self, &Operation { opcode, ref operands, result, .. }: &Operation) {
        let scalar = result.map(|result| self.function.values[result].ty.element());
        if let (Some(result), Effect::None) = (result, opcode.effect(scalar)) {
            self.marks().values[result] = self.computed_mark(opcode, operands);
            return;
        }
        if let (Some(result), Effect::CrossLane, true) =
            (result, opcode.effect(scalar), self.follows_skipped_data())
        {
            self.marks().values[result] = self
                .marked_lanes(operands.iter().copied())
                .map(|lanes| self.code.ones_if(I64, lanes));
            return;
        }
        if let (Some(result), Opcode::Shuffle(shuffle)) = (result, opcode) {
            self.depend_on(operands[1..].iter().copied());
            self.marks().values[result] = self
                .mark(operands[0])
                .map(|mark| self.shuffled_mark(shuffle, mark, &operands[1..]));
            return;
        }
        let copied = self.stored_operand(opcode);
        self.depend_on((0..operands.len()).filter(|&n| Some(n) != copied).map(|n| operands[n]));
        let mark = copied.and_then(|n| self.mark(operands[n]));
        if let Some(mark) = mark.filter(|_| !self.follows_skipped_data()) {
            let computed = self.code.ushr_imm(mark, 32);
            let computed = self.code.cast(computed, I32, false);
            self.report_unwritten_use(computed);
        }
        if copied.is_some() || self.loads_mark(opcode) {
            let (frame, mark) = (self.frame, mark.unwrap_or_else(|| self.code.integer(I64, 0)));
            let copies = self.code.cast(mark, I32, false);
            self.code.store(copies, frame, IN_FRAME);
        }
    }

    /// Each lane takes the bits of the lane that it reads.
    fn shuffled_mark(
        &mut self,
        shuffle: Shuffle,
        mark: lanes::Value,
        operands: &[Operand],
    ) -> lanes::Value {
        let (inputs, all, none) =
            (self.all_components(operands), self.code.declare(I64), self.code.integer(I64, 0));
        self.code.set(all, none);
        self.each_lane(&inputs, [], |this, values| {
            let (source, lane) = (this.own_source_lane(shuffle, values), this.current_lane());
            let bits = this.code.ushr(mark, source);
            let bits = this.code.and_imm(bits, 1 << 32 | 1);
            let (before, bits) = (this.code.get(all), this.code.shl(bits, lane));
            let after = this.code.or(before, bits);
            this.code.set(all, after);
            []
        });
        self.code.get(all)
    }

    fn computed_mark(&mut self, opcode: Opcode, operands: &[Operand]) -> Option<lanes::Value> {
        let any = self.marked_lanes(operands.iter().copied())?;
        match (opcode, operands) {
            (Opcode::Bitcast, &[x]) => self.mark(x),
            (Opcode::Select, &[condition, x, y]) if !self.follows_skipped_data() => {
                self.depend_on([condition]);
                let (condition, x, y) =
                    (self.lanes(condition), self.mark_or_none(x), self.mark_or_none(y));
                let takes_x = self.bits(&condition);
                let takes_x = self.in_both_halves(takes_x);
                Some(self.code.select_bits(takes_x, x, y))
            }
            _ => Some(self.in_both_halves(any)),
        }
    }

    pub(super) fn after_load(&mut self, operation: &Operation, result: Value) {
        if self.plan.probes.marks_values() && self.loads_mark(operation.opcode) {
            let lanes = self.code.load(I32, self.frame, IN_FRAME);
            self.marks().values[result] = Some(self.code.cast(lanes, I64, false));
        }
    }
}
