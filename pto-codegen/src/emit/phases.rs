//! `sync_threads` without a task for each warp.
//!
//! Barriers cut a function into *phases*. The loop over warps runs one phase for each warp, and
//! then starts again with the next. At a barrier a warp saves what it still needs and returns to
//! the loop; a switch at the loop's top takes it to where it left off. That costs a few
//! instructions where a change of task costs a hundred.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder, JumpTableData, Value};
use cranelift_frontend::Variable as Register;
use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::ExecutionMode;

use super::lanes::{Form, Lanes, stack_slot};
use super::{CHECKED, Components, Emitter};
use crate::abi::{Frame, Request};
use crate::analysis::Barrier;

/// Barrier `n` has the number `n + 1`. The start and the end of the function have 0.
pub(super) struct Phases<'a> {
    barriers: &'a [Barrier<'a>],
    resumptions: Vec<Block>,
    /// The barriers translated so far.
    translated: usize,
    /// The barrier that this phase starts from.
    from: Register,
    /// The barrier that the first warp reached, and so the others must.
    to: Register,
    passed: Register,
    /// Takes the number of the barrier that the warp reached.
    arrival: Block,
    whole_warp: Value,
}

impl<'a> Emitter<'a> {
    /// Declares the state of the loop over warps, before that loop.
    pub(super) fn prepare_phases(&mut self, barriers: &'a [Barrier<'a>]) {
        let [from, to, passed] = [I32, I32, I64].map(|ty| {
            let (register, zero) = (self.builder.declare_var(ty), self.integer(ty, 0));
            self.builder.def_var(register, zero);
            register
        });
        let resumptions = barriers.iter().map(|_| self.builder.create_block()).collect();
        let (arrival, whole_warp) = (self.builder.create_block(), self.builder.use_var(from));
        self.phases = Some(Phases {
            barriers,
            resumptions,
            translated: 0,
            from,
            to,
            passed,
            arrival,
            whole_warp,
        });
    }

    /// At the top of the loop: jumps to the current phase. Code goes on in the first.
    pub(super) fn resume_phase(&mut self) {
        let whole_warp = self.active_bits();
        let Some(phases) = &mut self.phases else { return };
        phases.whole_warp = whole_warp;
        let start = self.builder.create_block();
        let mut target = |block| self.builder.func.dfg.block_call(block, &[]);
        let targets: Vec<_> = phases.resumptions.iter().map(|&block| target(block)).collect();
        let table = JumpTableData::new(target(start), &targets);
        let (table, from) =
            (self.builder.create_jump_table(table), self.builder.use_var(phases.from));
        let index = self.ins().iadd_imm_s(from, -1);
        self.ins().br_table(index, table);
        self.enter(start);
    }

    pub(super) fn end_phase(&mut self) {
        let phases = self.phases.as_mut().expect("the plan has phases");
        let (barrier, resumption) =
            (&phases.barriers[phases.translated], phases.resumptions[phases.translated]);
        phases.translated += 1;
        let (number, arrival, whole_warp) =
            (phases.translated as i64, phases.arrival, phases.whole_warp);
        let active = self.active_bits();
        let is_whole = self.ins().icmp(IntCC::Equal, active, whole_warp);
        self.require(is_whole, Request::AbsentLaneFault, &[]);

        let live = &self.liveness.around(barrier.statement).after;
        let mut registers = vec![self.steps_left];
        registers.extend(live.iter().flat_map(|&variable| self.registers_of(variable)));
        registers.extend(barrier.carried.iter().flat_map(|&value| &self.carried[value]).flatten());
        let mut values: Vec<_> = registers
            .into_iter()
            .map(|register| (register, self.builder.use_var(register)))
            .collect();
        values.sort_by_key(|&(_, value)| std::cmp::Reverse(self.type_of(value).bytes()));
        let pitch = values
            .iter()
            .map(|&(_, value)| self.type_of(value).bytes())
            .sum::<u32>()
            .next_multiple_of(WARP_SIZE);
        let ExecutionMode::Simt { launch_bounds } = self.function.mode else {
            unreachable!("only SIMT code has barriers")
        };
        let slot = stack_slot(&mut self.builder, pitch * launch_bounds.div_ceil(WARP_SIZE));
        let each_saved =
            |this: &mut Self, access: &dyn Fn(&mut Self, Register, Value, Value, i32)| {
                let (start, first) =
                    (this.ins().stack_addr(I64, slot, 0), this.builder.use_var(this.first_thread));
                let first = this.ins().uextend(I64, first);
                let offset = this.ins().imul_imm_u(first, i64::from(pitch / WARP_SIZE));
                let area = this.ins().iadd(start, offset);
                values.iter().fold(0, |offset, &(register, value)| {
                    access(this, register, value, area, offset);
                    offset + this.type_of(value).bytes() as i32
                });
            };

        each_saved(self, &|this, _, value, area, offset| {
            _ = this.ins().store(CHECKED, value, area, offset)
        });
        let number = self.integer(I32, number);
        self.ins().jump(arrival, &[number.into()]);

        self.enter(resumption);
        self.function
            .variables
            .iter()
            .filter(|(variable, _)| !live.contains(variable))
            .for_each(|(dead, _)| self.zero(dead));
        each_saved(self, &|this, register, value, area, offset| {
            let ty = this.type_of(value);
            let restored = this.ins().load(ty, CHECKED, area, offset);
            this.builder.def_var(register, restored);
        });
        self.reconverge(whole_warp);
    }

    /// At the end of the body: joins the warps that reached a barrier, and checks that all agree.
    pub(super) fn arrive(&mut self) {
        let Some(Phases { barriers, to, arrival, whole_warp, .. }) = self.phases else { return };
        let (reached, end) = (self.builder.append_block_param(arrival, I32), self.integer(I32, 0));
        self.ins().jump(arrival, &[end.into()]);
        self.enter(arrival);
        self.builder.def_var(self.active, whole_warp);
        let (first, earlier) = (self.builder.use_var(self.first_thread), self.builder.use_var(to));
        let expected = self.ins().select(first, earlier, reached);
        self.builder.def_var(to, expected);
        let agrees = self.ins().icmp(IntCC::Equal, expected, reached);
        self.require(agrees, Request::BarrierFault(locations(barriers)), &[expected, reached]);
    }

    /// After the last warp: goes back to `top` for another phase, unless the warps have ended.
    pub(super) fn next_phase(&mut self, top: Block, done: Block) {
        let Some(Phases { barriers, from, to, passed, .. }) = self.phases else {
            self.ins().jump(done, &[]);
            return;
        };
        let reached = self.builder.use_var(to);
        self.continue_if(reached, done);
        self.builder.def_var(from, reached);
        let (count, limit) = (
            self.builder.use_var(passed),
            self.frame_field(I64, offset_of!(Frame<'_>, invocation.slow_step_limit)),
        );
        let zero = self.integer(I32, 0);
        [self.first_thread]
            .into_iter()
            .chain(self.position)
            .for_each(|register| self.builder.def_var(register, zero));
        let may_go_on = self.ins().icmp(IntCC::UnsignedLessThan, count, limit);
        self.require(may_go_on, Request::BarrierLimitFault(locations(barriers)), &[reached]);
        let count = self.ins().iadd_imm_u(count, 1);
        self.builder.def_var(passed, count);
        self.ins().jump(top, &[]);
    }

    /// Records a statement's result. One that outlasts a barrier is kept in registers, because
    /// its definition does not dominate the code after the barrier.
    pub(super) fn define(&mut self, value: pto_ir::ir::Value, mut components: Components) {
        if self.phases.as_ref().is_some_and(|phases| {
            phases.barriers.iter().any(|barrier| barrier.carried.contains(&value))
        }) {
            let keep = |part: &mut Value| {
                let register = self.builder.declare_var(self.type_of(*part));
                self.builder.def_var(register, *part);
                register
            };
            self.carried[value] =
                Some(components.iter_mut().flat_map(host_values).map(keep).collect());
        }
        self.values[value] = components;
    }

    pub(super) fn look_up(&mut self, value: pto_ir::ir::Value) -> Components {
        let mut components = self.values[value].clone();
        for (part, &register) in
            components.iter_mut().flat_map(host_values).zip(self.carried[value].iter().flatten())
        {
            *part = self.builder.use_var(register);
        }
        components
    }
}

fn host_values(lanes: &mut Lanes) -> &mut [Value] {
    match &mut lanes.form {
        Form::Affine { base: value, .. } | Form::Bits(value) => std::slice::from_mut(value),
        Form::Vectors(parts) => parts,
    }
}

fn locations(barriers: &[Barrier<'_>]) -> Vec<pto_ir::Location> {
    barriers.iter().map(|barrier| barrier.statement.location.clone()).collect()
}
