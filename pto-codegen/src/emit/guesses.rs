//! Under `--no-data`: branches whose condition comes from skipped data, so that the arm which runs is a *guess*.
//!
//! Such a branch is allowed if its arms only compute values. Those values then count as skipped, a fault in an arm
//! is blamed on the skipped data, and the device hears how much more or less work the real data might cause.

use std::collections::HashSet;

use pto_ir::ir::{
    Access, CompareOp, Effect, Function, Opcode, Operand, Operation, Region, Space, Statement,
    StatementKind, Value,
};

use super::Emitter;
use super::meter::is_instruction;
use crate::abi::Request;
use crate::analysis::{Uniformity, repeated_loads};
use crate::device::ScalarWork;
use crate::lanes;
use crate::plan::Probes;

pub(super) struct Guesses {
    /// The lanes for which an enclosing branch has guessed. `None` if there can be none.
    lanes: Option<lanes::Value>,
    /// The results of the loads that wait for nothing, because they repeat a recent access.
    repeated_loads: HashSet<Value>,
}

impl Guesses {
    pub(super) fn new(function: &Function, uniformity: &Uniformity, probes: Probes) -> Self {
        let repeats =
            (probes == Probes::TimeWithoutData).then(|| repeated_loads(function, uniformity));
        Self { lanes: None, repeated_loads: repeats.unwrap_or_default() }
    }
}

/// The work of the cheapest and of the dearest way through some code.
#[derive(Clone, Copy, Default)]
struct WorkRange {
    least: ScalarWork,
    most: ScalarWork,
}

impl<'a> Emitter<'a> {
    /// Whether skipped data may decide between these arms, because all that they do is give values to variables.
    pub(super) fn only_selects(&self, arms: [&Region; 2]) -> bool {
        let acts = |statement: &StatementKind| match statement {
            StatementKind::Get { .. } | StatementKind::Set { .. } | StatementKind::If { .. } => {
                false
            }
            StatementKind::Operation(Operation {
                opcode: Opcode::Load(Access::Plain),
                operands,
                ..
            }) => self.function.type_of(operands[0]).space() == Some(Space::Peer),
            // A division may fault, which is blamed on the guess.
            StatementKind::Operation(Operation { opcode, .. }) => {
                *opcode != Opcode::CheckIndex && opcode.row().effect != Effect::None
            }
            _ => true,
        };
        self.follows_skipped_data() && !arms.iter().any(|arm| arm.contains(&acts))
    }

    /// Translates a branch that [only selects](Self::only_selects).
    pub(super) fn selection(
        &mut self,
        statement: &Statement,
        condition: Operand,
        arms: [&'a Region; 2],
    ) {
        let Some(marked) = self.marked_lanes([condition]) else {
            return self.branch(statement, condition, arms);
        };
        let (active, outer): (lanes::Value, Option<lanes::Value>) =
            (self.active_bits(), self.guesses.lanes);
        let guessing: lanes::Value = self.code.and(marked, active);
        // An enclosing guess has already answered for all the work within it.
        let first: lanes::Value =
            outer.map_or(guessing, |outer| self.code.and_not(guessing, outer));
        self.report_guess(first, arms);
        self.guesses.lanes = Some(outer.map_or(guessing, |outer| self.code.or(guessing, outer)));
        self.branch(statement, condition, arms);
        self.guesses.lanes = outer;
        for arm in arms {
            arm.walk(&mut |statement| {
                if let StatementKind::Set { variable, .. } = statement.kind {
                    self.mark_variable(variable, guessing);
                }
            });
        }
    }

    /// Before a fault: the real data might never have led here.
    pub(super) fn blame_guess(&mut self) {
        self.guesses.lanes.inspect(|&lanes| self.report_unwritten_use(lanes));
    }

    fn report_guess(&mut self, lanes: lanes::Value, arms: [&Region; 2]) {
        let WorkRange { least, most } = self.work_of_branch(arms);
        // A load in each arm does not cancel out, since only one of the two may find its line at hand.
        let margin = ScalarWork { instructions: most.instructions - least.instructions, ..most };
        if margin != ScalarWork::default() {
            let is_known: lanes::Value = self.code.ucmp_imm(CompareOp::Eq, lanes, 0);
            self.unless(is_known, |this| this.request(Request::Guess(margin), &[]));
        }
    }

    fn work_of_branch(&self, arms: [&Region; 2]) -> WorkRange {
        let [then, otherwise]: [WorkRange; 2] = arms.map(|arm| self.work_of_arm(arm));
        // A warp whose lanes disagree runs both arms.
        let dearest: fn(u64, u64) -> u64 =
            if self.function.mode.is_simt() { u64::saturating_add } else { u64::max };
        WorkRange {
            least: then.least.combine(otherwise.least, u64::min),
            most: then.most.combine(otherwise.most, dearest),
        }
    }

    fn work_of_arm(&self, arm: &Region) -> WorkRange {
        let add = |x: ScalarWork, y: ScalarWork| x.combine(y, u64::saturating_add);
        arm.0.iter().fold(WorkRange::default(), |sum, statement| {
            let inner: WorkRange = match &statement.kind {
                StatementKind::If { then, otherwise, .. } => self.work_of_branch([then, otherwise]),
                _ => WorkRange::default(),
            };
            let own = ScalarWork {
                instructions: is_instruction(&statement).into(),
                loads: self.may_stall(statement).into(),
            };
            WorkRange {
                least: add(sum.least, add(own, inner.least)),
                most: add(sum.most, add(own, inner.most)),
            }
        })
    }

    /// Whether the statement is a load that may have to wait: for global memory, or in vector code for a tile instruction.
    fn may_stall(&self, statement: &Statement) -> bool {
        let StatementKind::Operation(Operation {
            opcode: Opcode::Load(_),
            operands,
            result: Some(result),
            ..
        }) = &statement.kind
        else {
            return false;
        };
        let is_in_ub: bool = self.function.type_of(operands[0]).space() == Some(Space::Ub);
        !(self.guesses.repeated_loads.contains(result)
            || (is_in_ub && self.function.mode.is_simt()))
    }
}
