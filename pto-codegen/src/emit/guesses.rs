//! Under `--no-data`: branches whose condition comes from skipped data, so that the arm which runs is a *guess*.
//!
//! Such a branch is allowed if its arms only compute values. Those values then count as skipped, a fault in an arm
//! is blamed on the skipped data, and the device hears how much more or less work the real data might cause.

use std::collections::VecDeque;

use pto_ir::ir::{
    Access, CompareOp, Effect, Opcode, Operand, Operation, Region, Space, Statement, StatementKind,
    Value,
};

use super::Emitter;
use super::meter::is_instruction;
use crate::abi::Request;
use crate::device::ScalarWork;
use crate::lanes;

/// A load that repeats one of this many earlier ones is taken to find its line at hand.
const REMEMBERED_LOADS: usize = 4;
/// Two addresses are compared through this many levels of the operations that compute them.
const COMPARED_DEPTH: u32 = 6;

#[derive(Default)]
pub(super) struct Guesses<'a> {
    /// The lanes for which an enclosing branch has guessed. `None` if there can be none.
    lanes: Option<lanes::Value>,
    /// The operands of the latest plain loads.
    loads: VecDeque<&'a [Operand]>,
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
            StatementKind::Operation(Operation { opcode, result, .. }) => {
                let scalar = result.map(|result| self.function.values[result].ty.element());
                opcode.effect(scalar) != Effect::None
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

    pub(super) fn remember_load(&mut self, operation: &'a Operation) {
        if self.follows_skipped_data() && operation.opcode == Opcode::Load(Access::Plain) {
            self.guesses.loads.truncate(REMEMBERED_LOADS - 1);
            self.guesses.loads.push_front(&operation.operands);
        }
    }

    fn report_guess(&mut self, lanes: lanes::Value, arms: [&'a Region; 2]) {
        let [least, most]: [ScalarWork; 2] = self.work_of_branch(arms);
        if least != most {
            let margin: ScalarWork = most.combine(least, u64::abs_diff);
            let is_known: lanes::Value = self.code.ucmp_imm(CompareOp::Eq, lanes, 0);
            self.unless(is_known, |this| this.request(Request::Guess(margin), &[]));
        }
    }

    /// The least and the most that a branch can do. A warp whose lanes disagree runs both arms.
    fn work_of_branch(&mut self, arms: [&'a Region; 2]) -> [ScalarWork; 2] {
        let [then, otherwise]: [[ScalarWork; 2]; 2] = arms.map(|arm| self.work_of_arm(arm));
        let most: fn(u64, u64) -> u64 =
            if self.function.mode.is_simt() { u64::saturating_add } else { u64::max };
        [then[0].combine(otherwise[0], u64::min), then[1].combine(otherwise[1], most)]
    }

    fn work_of_arm(&mut self, arm: &'a Region) -> [ScalarWork; 2] {
        let mut sums: [ScalarWork; 2] = Default::default();
        for statement in &arm.0 {
            let inner: [ScalarWork; 2] = match &statement.kind {
                StatementKind::If { then, otherwise, .. } => self.work_of_branch([then, otherwise]),
                _ => Default::default(),
            };
            self.note_definition(statement);
            let own = ScalarWork {
                instructions: is_instruction(&statement).into(),
                loads: self.loads_anew(statement).into(),
            };
            sums = [0, 1].map(|n| {
                sums[n].combine(own, u64::saturating_add).combine(inner[n], u64::saturating_add)
            });
        }
        sums
    }

    /// Whether the statement loads from global memory, and not what was loaded just before.
    fn loads_anew(&self, statement: &Statement) -> bool {
        let StatementKind::Operation(Operation { opcode: Opcode::Load(_), operands, .. }) =
            &statement.kind
        else {
            return false;
        };
        let repeats = |earlier: &&[Operand]| self.are_alike(earlier, operands, COMPARED_DEPTH);
        self.function.type_of(operands[0]).space() != Some(Space::Ub)
            && !self.guesses.loads.iter().any(repeats)
    }

    /// Whether two lists of operands are computed in the same way, from the same values and variables.
    fn are_alike(&self, these: &[Operand], those: &[Operand], depth: u32) -> bool {
        let have_one_source = |x: Value, y: Value| match (self.definitions[x], self.definitions[y])
        {
            (Some(x), Some(y)) => {
                x.opcode == y.opcode && self.are_alike(&x.operands, &y.operands, depth - 1)
            }
            _ => self.read_from[x].is_some() && self.read_from[x] == self.read_from[y],
        };
        these.iter().zip(those).all(|(x, y)| {
            x == y
                || x.value().zip(y.value()).is_some_and(|(x, y)| depth > 0 && have_one_source(x, y))
        })
    }
}
