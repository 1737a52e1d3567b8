//! Notices that a loop is back in a state that it was in, and traces it if the device asks.
//!
//! The state is the active lanes and the variables of the loop's slice. It is compared with a
//! *checkpoint*, which moves on only now and then, so a loop that polls several words in turn is noticed too.

use std::mem::offset_of;

use pto_ir::ir::{
    CompareOp, Entity, Label, Opcode, Operand, Scalar, Space, Statement, StatementKind,
};

use super::Emitter;
use super::forms::Lanes;
use crate::abi::{Frame, Request};
use crate::analysis::{Buffer, MAX_PERIOD, Period, Watch};
use crate::device::{Bearing, TraceEvent};
use crate::lanes::{Block, I32, I64, Register, Slot, Type, Value};

/// The device hears of a loop that writes only after so many rounds, since most end sooner.
const FIRST_DELAY: i64 = 4;

/// A loop that may be waiting, while its body is being translated.
pub(super) struct Watched<'a> {
    label: Label,
    watch: &'a Watch,
    /// The position of its scope.
    depth: usize,
    /// The top of the loop's plain copy, if it has one. Control returns there if it is at work.
    plain_top: Option<Block>,
    /// The state, and then the steps left and the count of effects.
    tracked: Vec<Tracked>,
    /// The iterations since the loop was last at its checkpoint.
    age: Local,
    silent_rounds: Local,
    delay: Local,
}

/// A variable on the stack, where it takes no register from the loop's own work.
#[derive(Clone, Copy)]
struct Local(Slot, Type);

#[derive(Clone, Copy)]
struct Tracked {
    register: Register,
    checkpoint: Local,
    at_top: Value,
}

/// What [`Frame::traced`] holds while the loop is traced.
fn number(label: Label) -> u32 {
    label.index() as u32 + 1
}

impl<'a> Emitter<'a> {
    /// Notes that memory was written; with `only_if`, only if that is not zero.
    pub(super) fn note_effect(&mut self, only_if: Option<Value>) {
        if !self.watched.iter().any(|watched| watched.watch.polls) {
            return;
        }
        let amount = match only_if {
            Some(condition) => self.code.cast(condition, I64, false),
            None => self.code.integer(I64, 1),
        };
        let before = self.code.get(self.effects);
        let after = self.code.add(before, amount);
        self.code.set(self.effects, after);
    }

    /// Notes what a loop may be waiting for, for the report of a hang.
    pub(super) fn note_poll(&mut self, address: Value, element: Scalar) {
        if self.watched.is_empty() {
            return;
        }
        let (frame, element, offset) = (
            self.frame,
            self.code.integer(I64, element as i64),
            offset_of!(Frame<'_>, polled) as u32,
        );
        self.code.store(address, frame, offset);
        self.code.store(element, frame, offset + 8);
    }

    /// Whether the loop is too tight, and too seldom a wait, to be watched in every iteration.
    pub(super) fn is_watched_at_ticks(&self, label: Label) -> bool {
        let loops = &self.plan.loops;
        !self.plan.probes.sees_accesses()
            && !loops.polling.contains(&label)
            && loops
                .watched
                .get(&label)
                .is_some_and(|watch| watch.is_innermost && !watch.has_barrier)
    }

    /// Enters the loop whose scope is the innermost, and returns its top.
    pub(super) fn enter_watched_loop(
        &mut self,
        statement: &Statement,
        label: Label,
        plain_top: Option<Block>,
    ) -> Block {
        let Some(watch) = self.plan.loops.watched.get(&label) else { return self.enter_loop() };
        let live = self.liveness.around(statement).before.intersection(&watch.variables);
        let mut registers = Vec::from_iter(live.flat_map(|&variable| self.registers_of(variable)));
        registers.push(self.active);
        registers.extend([self.steps_left, self.effects].into_iter().filter(|_| watch.polls));
        let checkpoints = Vec::from_iter(registers.iter().map(|&register| {
            let value = self.code.get(register);
            self.new_slot(value)
        }));
        let [age, silent_rounds, delay] = [0, 0, FIRST_DELAY].map(|start| {
            let start = self.code.integer(I64, start);
            self.new_slot(start)
        });
        let top = self.enter_loop();
        let track = |(register, checkpoint)| Tracked {
            register,
            checkpoint,
            at_top: self.code.get(register),
        };
        let tracked = registers.into_iter().zip(checkpoints).map(track).collect();
        let depth = self.scopes.len() - 1;
        self.watched.push(Watched {
            label,
            watch,
            depth,
            plain_top,
            tracked,
            age,
            silent_rounds,
            delay,
        });
        if watch.buffers.iter().any(|&(_, bearing)| bearing == Bearing::Tally) {
            self.note_effect(None);
        }
        if !watch.buffers.is_empty() {
            self.if_traced(label, |this| {
                watch
                    .buffers
                    .iter()
                    .for_each(|&(buffer, bearing)| this.trace_buffer(buffer, bearing));
            });
        }
        top
    }

    fn new_slot(&mut self, value: Value) -> Local {
        let slot =
            Local(self.code.create_slot(self.code.bytes_of(value)), self.code.type_of(value));
        self.save(slot, value);
        slot
    }

    fn save(&mut self, Local(slot, _): Local, value: Value) {
        let address = self.code.address(slot);
        self.code.store(value, address, 0);
    }

    fn saved(&mut self, Local(slot, ty): Local) -> Value {
        let address = self.code.address(slot);
        self.code.load(ty, address, 0)
    }

    fn set_count(&mut self, slot: Local, count: i64) {
        let count = self.code.integer(I64, count);
        self.save(slot, count);
    }

    fn add_to_count(&mut self, slot: Local, amount: i64) -> Value {
        let before = self.saved(slot);
        let after = self.code.add_imm(before, amount);
        self.save(slot, after);
        after
    }

    /// At the back edge: goes to `top` if the loop has waited. Code goes on where it has not.
    pub(super) fn wait_if_repeating(&mut self, label: Label, top: Block) {
        let Some(watched) = self.watched.pop_if(|watched| watched.label == label) else { return };
        let (polls, tracked) = (watched.watch.polls, &watched.tracked[..]);
        let state = &tracked[..tracked.len() - if polls { 2 } else { 0 }];
        let [repeated, onwards] = [(); 2].map(|()| self.code.create_block());

        let moved = self.go_on_if_same(state, |this, part| this.saved(part.checkpoint));
        let period = watched.watch.period;
        if period != Period::ONE {
            let is_over = self.is_period_over(period, watched.age);
            self.continue_if(is_over, moved);
        }
        self.jump_and_enter(repeated, moved);
        // A poller's wait is to begin at once, and not when the checkpoint next moves.
        if polls && period == Period::ONE {
            let moved = self.go_on_if_same(state, |_, part| part.at_top);
            self.move_checkpoint(&watched, |_, part| part.at_top);
            self.jump_and_enter(repeated, moved);
        }
        let age = self.add_to_count(watched.age, 1);
        let is_young = self.code.ucmp_imm(CompareOp::Lt, age, MAX_PERIOD as i64);
        self.unless(is_young, |this| {
            this.move_checkpoint(&watched, |this, part| this.code.get(part.register));
            watched.plain_top.inspect(|&plain_top| this.jump_away(plain_top));
        });
        self.jump_and_enter(onwards, repeated);

        self.end_round(&watched, onwards);
        self.jump_and_enter(top, onwards);
    }

    /// Whether a whole number of periods will have passed with this iteration.
    fn is_period_over(&mut self, period: Period, age: Local) -> Value {
        let (age, mut length) = (self.saved(age), self.code.integer(I64, period.factor as i64));
        if period.is_per_pe {
            let pes = self.frame_field(I32, offset_of!(Frame<'_>, invocation.geometry.pe_count));
            let pes = self.code.cast(pes, I64, false);
            length = self.code.mul(length, pes);
        }
        let iterations = self.code.add_imm(age, 1);
        let excess = self.code.urem(iterations, length);
        self.code.ucmp_imm(CompareOp::Eq, excess, 0)
    }

    /// Returns the block that control goes to if some part of the state is not what it was `before`.
    fn go_on_if_same(
        &mut self,
        state: &[Tracked],
        before: impl Fn(&mut Self, Tracked) -> Value,
    ) -> Block {
        let moved = self.code.create_block();
        for &part in state {
            let (before, now) = (before(self, part), self.code.get(part.register));
            let is_same = self.same_bits(before, now);
            self.continue_if(is_same, moved);
        }
        moved
    }

    fn move_checkpoint(&mut self, watched: &Watched<'_>, to: impl Fn(&mut Self, Tracked) -> Value) {
        for &part in &watched.tracked {
            let value = to(self, part);
            self.save(part.checkpoint, value);
        }
        self.set_count(watched.age, 0);
        self.set_count(watched.silent_rounds, 0);
        self.set_count(watched.delay, FIRST_DELAY);
        self.end_trace(watched.label);
    }

    /// Tells the device of a round, if that is due. Goes to `onwards` unless the loop is waiting.
    fn end_round(&mut self, watched: &Watched<'_>, onwards: Block) {
        self.set_count(watched.age, 0);
        let delay = self.add_to_count(watched.delay, -1);
        let zero = self.code.integer(I64, 0);
        let mut is_due = self.code.compare(CompareOp::Le, true, delay, zero);
        let (mut silent_rounds, mut steps_before) = (zero, None);
        if let (true, &[.., steps, effects]) = (watched.watch.polls, &watched.tracked[..]) {
            let [steps, effects] = [steps, effects].map(|part| {
                let (before, now) = (self.saved(part.checkpoint), self.code.get(part.register));
                self.save(part.checkpoint, now);
                [before, now]
            });
            let is_silent = self.same_bits(effects[0], effects[1]);
            let one_more = self.add_to_count(watched.silent_rounds, 1);
            silent_rounds = self.code.select(is_silent, one_more, silent_rounds);
            self.save(watched.silent_rounds, silent_rounds);
            (is_due, steps_before) = (self.code.or(is_due, is_silent), Some(steps[0]));
        }
        self.continue_if(is_due, onwards);
        if !watched.watch.polls {
            self.mark_cold();
        }
        self.request_preserving_registers(Request::Repeat(number(watched.label)), &[silent_rounds]);
        let delay = self.reply(Scalar::U64, 0);
        // The rounds that write after a silent wait are most likely the work that it was for.
        let first_delay = self.code.integer(I64, FIRST_DELAY);
        let next_delay = self.code.select(silent_rounds, first_delay, delay);
        self.save(watched.delay, next_delay);
        if let Some(plain_top) = watched.plain_top {
            let is_soon = self.code.ucmp_imm(CompareOp::Le, delay, 1);
            self.continue_if(is_soon, plain_top);
        }
        let is_waiting = self.code.ucmp_imm(CompareOp::Eq, delay, 0);
        self.continue_if(is_waiting, onwards);
        self.mark_cold();
        // Waiting is free, even if it takes inner loops.
        if let (Some(before), &[.., steps, _]) = (steps_before, &watched.tracked[..]) {
            self.code.set(steps.register, before);
            self.save(steps.checkpoint, before);
        }
    }

    fn if_traced(&mut self, label: Label, report: impl FnOnce(&mut Self)) {
        let frame = self.frame;
        let traced = self.code.load(I32, frame, offset_of!(Frame<'_>, traced) as u32);
        let is_other = self.code.ucmp_imm(CompareOp::Ne, traced, i64::from(number(label)));
        self.unless(is_other, report);
    }

    /// The loop has ended, or is in a new state.
    pub(super) fn end_trace(&mut self, label: Label) {
        self.if_traced(label, |this| {
            this.request_preserving_registers(Request::Trace(TraceEvent::End), &[])
        });
    }

    /// The watched loops that a `break` leaves.
    pub(super) fn watched_loops_left(&self, target: Label) -> Vec<Label> {
        let depth = self.depth_of(target);
        let inside = self.watched.iter().filter(|watched| watched.depth >= depth);
        inside.map(|watched| watched.label).collect()
    }

    /// Before a statement: tells the device of it, if a loop that it bears on is being traced.
    pub(super) fn trace_statement(&mut self, statement: &Statement) {
        for n in 0..self.watched.len() {
            let Watched { label, watch, .. } = self.watched[n];
            let Some(bearing) = watch.bearing(statement) else { continue };
            // What leaves memory as it was this time may not the next.
            if bearing == Bearing::Tally {
                self.note_effect(None);
            }
            self.if_traced(label, |this| this.trace_operands(&statement.kind, bearing));
        }
    }

    fn trace_operands(&mut self, kind: &StatementKind, bearing: Bearing) {
        let operands = Vec::from_iter(kind.operands());
        let is_local = |operand: &&Operand| {
            matches!(
                self.function.type_of(**operand).space(),
                Some(Space::Gm | Space::Sym | Space::Ub)
            )
        };
        match (kind, kind.opcode(), operands.first().filter(is_local)) {
            (_, Some(Opcode::Load(_) | Opcode::Store(_)), Some(&buffer)) => {
                let inputs = self.all_components(&operands[..2]);
                self.trace_access(bearing, self.scalar_of(buffer), &inputs, false);
            }
            (_, Some(Opcode::Atomic(_)), Some(&buffer)) => {
                let (_, inputs) = self.first_element(buffer);
                self.trace_access(bearing, self.scalar_of(buffer), &inputs, false);
            }
            (StatementKind::Call { .. }, ..) if bearing == Bearing::Input => {
                for buffer in Vec::from_iter(operands.iter().filter(is_local).copied()) {
                    let inputs = self.components(buffer);
                    self.trace_access(bearing, self.scalar_of(buffer), &inputs, false);
                }
            }
            _ => self
                .request_preserving_registers(Request::Trace(TraceEvent::Statement(bearing)), &[]),
        }
    }

    fn trace_buffer(&mut self, Buffer { value, allocation }: Buffer, bearing: Bearing) {
        let inputs = match allocation {
            Some([offset, len]) => self.buffer_in_ub(offset, len),
            None => self.components(Operand::Value(value)),
        };
        let ty = self.function.values[value].ty;
        let on_any_pe = bearing == Bearing::Tally && ty.space() == Some(Space::Sym);
        self.trace_access(bearing, ty.element(), &inputs, on_any_pe);
    }

    /// The inputs are a buffer's address and length, and perhaps an index.
    fn trace_access(
        &mut self,
        bearing: Bearing,
        element: Scalar,
        inputs: &[Lanes],
        on_any_pe: bool,
    ) {
        let index = inputs.get(2).map(|index| index.scalar);
        self.map_lanes(inputs, [], |this, values| {
            this.mark_cold();
            this.request_preserving_registers(
                Request::TraceAccess { bearing, element, index, on_any_pe },
                values,
            );
            []
        });
        self.mark_cold();
    }
}
