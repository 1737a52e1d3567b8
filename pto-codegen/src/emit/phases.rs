//! `sync_threads` without a task for each warp.
//!
//! Barriers cut a function into *phases*. The loop over warps runs one phase for each warp, and
//! then starts again with the next. At a barrier a warp saves what it still needs and returns to
//! the loop; a switch at the loop's top takes it to where it left off. That costs a few
//! instructions where a change of task costs a hundred.

use std::mem::offset_of;

use pto_ir::ir::{CompareOp, Scalar};

use super::forms::{Form, Lanes};
use super::{Components, Emitter};
use crate::abi::{Frame, Request};
use crate::analysis::Barrier;
use crate::lanes::{Block, Exit, I32, I64, Register, Value};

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
            let (register, zero) = (self.code.declare(ty), self.code.integer(ty, 0));
            self.code.set(register, zero);
            register
        });
        let resumptions = barriers.iter().map(|_| self.code.create_block()).collect();
        let (arrival, whole_warp) = (self.code.create_block(), self.code.get(from));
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
        let start = self.code.create_block();
        let edges = phases.resumptions.iter().chain([&start]).map(|&block| block.into()).collect();
        let from = self.code.get(phases.from);
        let index = self.code.add_imm(from, -1);
        self.code.exit(Exit::Switch(index, edges));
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
        let is_whole = self.code.ucmp(CompareOp::Eq, active, whole_warp);
        self.require(is_whole, Request::AbsentLaneFault, &[]);

        let live = &self.liveness.around(barrier.statement).after;
        let mut registers = vec![self.steps_left];
        registers.extend(live.iter().flat_map(|&variable| self.registers_of(variable)));
        registers.extend(barrier.carried.iter().flat_map(|&value| &self.carried[value]).flatten());
        let saved = self.saved_state(registers);
        self.save_state(&saved);
        let number = self.code.integer(I32, number);
        self.code.jump(arrival, &[number]);

        self.enter(resumption);
        self.function
            .variables
            .iter()
            .filter(|(variable, _)| !live.contains(variable))
            .for_each(|(dead, _)| self.zero(dead));
        self.restore_state(&saved);
        self.reconverge(whole_warp);
    }

    /// At the end of the body: joins the warps that reached a barrier, and checks that all agree.
    pub(super) fn arrive(&mut self) {
        let Some(Phases { barriers, to, arrival, whole_warp, .. }) = self.phases else { return };
        let (reached, end) = (self.code.append_parameter(arrival, I32), self.code.integer(I32, 0));
        self.code.jump(arrival, &[end]);
        self.enter(arrival);
        self.code.set(self.active, whole_warp);
        let (first, earlier) = (self.code.get(self.first_thread), self.code.get(to));
        let expected = self.code.select(first, earlier, reached);
        self.code.set(to, expected);
        let agrees = self.code.ucmp(CompareOp::Eq, expected, reached);
        self.require(agrees, Request::BarrierFault(locations(barriers)), &[expected, reached]);
    }

    /// After the last warp: goes back to `top` for another phase, unless the warps have ended.
    pub(super) fn next_phase(&mut self, top: Block, done: Block) {
        let Some(Phases { barriers, from, to, passed, .. }) = self.phases else {
            self.code.jump(done, &[]);
            return;
        };
        let reached = self.code.get(to);
        self.continue_if(reached, done);
        self.code.set(from, reached);
        let (count, limit) = (
            self.code.get(passed),
            self.frame_field(I64, offset_of!(Frame<'_>, invocation.slow_step_limit)),
        );
        self.rewind_groups();
        let may_go_on = self.code.ucmp(CompareOp::Lt, count, limit);
        self.require(may_go_on, Request::BarrierLimitFault(locations(barriers)), &[reached]);
        let count = self.code.add_imm(count, 1);
        self.code.set(passed, count);
        self.code.jump(top, &[]);
    }

    /// Records a statement's result. One that outlasts a barrier is kept in registers, because
    /// its definition does not dominate the code after the barrier.
    pub(super) fn define(&mut self, value: pto_ir::ir::Value, mut components: Components) {
        if self.phases.as_ref().is_some_and(|phases| {
            phases.barriers.iter().any(|barrier| barrier.carried.contains(&value))
        }) {
            for lanes in &mut components {
                if let (Scalar::Bool, Form::Vector(_)) = (lanes.scalar, &lanes.form) {
                    *lanes = Lanes::bits(self.bits(lanes));
                }
            }
            let keep = |part: &mut Value| {
                let register = self.code.declare(self.code.type_of(*part));
                self.code.set(register, *part);
                register
            };
            self.carried[value] = Some(components.iter_mut().map(host_value).map(keep).collect());
        }
        self.values[value] = components;
    }

    pub(super) fn look_up(&mut self, value: pto_ir::ir::Value) -> Components {
        let mut components = self.values[value].clone();
        for (part, &register) in
            components.iter_mut().map(host_value).zip(self.carried[value].iter().flatten())
        {
            *part = self.code.get(register);
        }
        components
    }
}

fn host_value(lanes: &mut Lanes) -> &mut Value {
    let (Form::Affine { base: value, .. } | Form::Bits(value) | Form::Vector(value)) =
        &mut lanes.form;
    value
}

fn locations(barriers: &[Barrier<'_>]) -> Vec<pto_ir::Location> {
    barriers.iter().map(|barrier| barrier.statement.location.clone()).collect()
}
