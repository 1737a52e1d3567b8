//! The variables that every iteration of a loop steps.

use std::collections::HashMap;

use pto_ir::ir::{
    BinaryOp, Identity, Opcode, Operand, Operation, Scalar, StatementKind, Value, Variable,
};

use super::dependence::{Definitions, Graph, Node};

/// The most iterations that a round of a waiting loop may have.
pub(crate) const MAX_PERIOD: u64 = 256;

/// A number of iterations: `factor`, times the number of PEs if `is_per_pe`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Period {
    pub(crate) factor: u64,
    pub(crate) is_per_pe: bool,
}

impl Period {
    pub(crate) const ONE: Self = Self { factor: 1, is_per_pe: false };

    /// A common multiple, unless that is too long.
    pub(super) fn with(self, other: Self) -> Option<Self> {
        let mut multiples = (self.factor..=MAX_PERIOD).step_by(self.factor as usize);
        let factor = multiples.find(|multiple| multiple.is_multiple_of(other.factor))?;
        Some(Self { factor, is_per_pe: self.is_per_pe || other.is_per_pe })
    }
}

/// The loop's only assignment to `variable` adds or subtracts `step`.
pub(super) struct Counter<'a> {
    pub(super) variable: Variable,
    pub(super) step: Operand,
    pub(super) assignment: &'a Node<'a>,
    next: Value,
    adds: bool,
}

pub(super) fn counters<'a>(
    definitions: &Definitions<'_>,
    graph: &'a Graph<'a>,
) -> Vec<Counter<'a>> {
    use BinaryOp::{Add, Sub, WrappingAdd, WrappingSub};
    let mut assignments = HashMap::<Variable, usize>::new();
    for node in &graph.nodes {
        if let StatementKind::Set { variable, .. } = node.statement.kind {
            *assignments.entry(variable).or_default() += 1;
        }
    }
    let counter = |assignment: &'a Node<'a>| {
        let StatementKind::Set { variable, index: None, value } = assignment.statement.kind else {
            return None;
        };
        let StatementKind::Operation(Operation {
            opcode: Opcode::Binary(op @ (Add | Sub | WrappingAdd | WrappingSub)),
            operands,
            ..
        }) = definitions.statement(value)?
        else {
            return None;
        };
        let (next, adds) = (value.value()?, matches!(op, Add | WrappingAdd));
        let is_counter = assignment.is_certain
            && assignments[&variable] == 1
            && graph.readings(variable).any(|read| operands[0] == Operand::Value(read));
        is_counter.then_some(Counter { variable, step: operands[1], assignment, next, adds })
    };
    graph.nodes.iter().filter_map(counter).collect()
}

impl Counter<'_> {
    /// If the slice takes only remainders of the counter, as in `flags[n % 4]`: when they recur.
    pub(super) fn period(
        &self,
        definitions: &Definitions<'_>,
        graph: &Graph<'_>,
        slice: &[bool],
    ) -> Option<Period> {
        let step = self.step.constant().filter(|step| step.scalar().is_integer())?;
        let mut period = Period::ONE;
        for value in graph.readings(self.variable).chain([self.next]) {
            for user in graph.users(value, slice)? {
                if user.id == self.assignment.id || user.statement.kind.result() == Some(self.next)
                {
                    continue;
                }
                let StatementKind::Operation(Operation {
                    opcode: Opcode::Binary(op),
                    operands,
                    ..
                }) = &user.statement.kind
                else {
                    return None;
                };
                let number = operands[1].constant().map(|number| number.as_integer());
                let number = number
                    .filter(|number| (1..=MAX_PERIOD.into()).contains(number))
                    .map(|number| number as u64);
                let is_pe_count =
                    definitions.statement(operands[1]).and_then(StatementKind::opcode)
                        == Some(Opcode::Identity(Identity::PeCount));
                period = period.with(match op {
                    BinaryOp::And => {
                        Period { factor: (number? + 1).next_power_of_two(), ..Period::ONE }
                    }
                    BinaryOp::Rem
                        if step.as_integer() < 0
                            || !self.stays_positive(definitions, step.scalar()) =>
                    {
                        return None;
                    }
                    BinaryOp::Rem if is_pe_count => Period { is_per_pe: true, ..Period::ONE },
                    BinaryOp::Rem => Period { factor: number?, ..Period::ONE },
                    _ => return None,
                })?;
            }
        }
        Some(period)
    }

    /// Remainders change their pattern where a counter passes 0 or wraps.
    fn stays_positive(&self, definitions: &Definitions<'_>, scalar: Scalar) -> bool {
        let may_be_negative = |kind: &StatementKind| {
            matches!(*kind, StatementKind::Set { variable, value, .. }
                if variable == self.variable
                    && value != Operand::Value(self.next)
                    && value.constant().is_none_or(|start| start.as_integer() < 0))
        };
        self.adds
            && scalar.bits() >= 32
            && !(scalar.is_signed() && definitions.function.body.contains(&may_be_negative))
    }
}
