//! How values differ between the active lanes, and where lanes part ways.
//!
//! One rule covers variables. An assignment is *masked* if some inactive lane may later read the
//! variable; it must then keep that lane's value, and the variable varies. Any other assignment
//! may overwrite every lane. So a loop counter stays scalar inside a branch that only some lanes
//! take, and a value that is dead after a loop costs no blend inside it.

use std::collections::{HashMap, HashSet};

use pto_ir::chip::{MAX_BLOCK_THREADS, WARP_SIZE};
use pto_ir::ir::{
    Axis, BinaryOp, Function, Identity, Label, Opcode, Operand, Operation, Region, Scalar,
    Statement, StatementKind, Table, UnaryOp, Value, Variable,
};

use super::liveness::Variables;
use super::{Liveness, StatementKey};
use crate::plan::{Plan, REGULAR_GRID_LIMIT};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Lane `n` holds lane 0's value plus `n` times this stride, wrapping. Only integers have a
    /// stride other than 0.
    Affine(i64),
    Varying,
}

impl Shape {
    pub(crate) const UNIFORM: Self = Self::Affine(0);
}

pub(crate) struct Uniformity {
    values: Table<Value, Shape>,
    /// For integers that are known not to be negative and not to wrap: an upper bound.
    bounds: Table<Value, Option<u64>>,
    /// For affine integers: how many of the low bits are known to be 0 in lane 0.
    zeros: Table<Value, u32>,
    variable_zeros: Table<Variable, u32>,
    /// The logarithm of the group's width, if the analysis may use the zeros.
    lane_bits: Option<u32>,
    /// `None` until the first assignment is seen.
    variables: Table<Variable, Option<Shape>>,
    /// The loops and blocks that lanes may leave at different times.
    divergent: Table<Label, bool>,
    masked: HashSet<StatementKey>,
    first_assigned: HashMap<StatementKey, Vec<Variable>>,
}

impl Uniformity {
    pub(crate) fn of(function: &Function, plan: &Plan, liveness: &Liveness) -> Self {
        let mut facts = Self {
            values: function.values.map(|_| Shape::UNIFORM),
            bounds: function.values.map(|_| None),
            zeros: function.values.map(|_| 0),
            variable_zeros: function
                .variables
                .map(|data| if data.len.is_some() { 0 } else { u64::BITS }),
            // Probes report a shared address once, so this would change what the modes hear.
            lane_bits: (!plan.probes.sees_accesses()).then(|| plan.width.ilog2()),
            // An array is never assigned whole, so it cannot be affine.
            variables: function.variables.map(|data| data.len.map(|_| Shape::UNIFORM)),
            divergent: function.labels.map(|()| false),
            masked: HashSet::new(),
            first_assigned: HashMap::new(),
        };
        for &variable in &liveness.at_entry {
            facts.variables[variable] = Some(Shape::UNIFORM);
        }
        let mut pass = Pass { function, plan, liveness, facts, scopes: Vec::new(), changed: true };
        while std::mem::take(&mut pass.changed) {
            pass.region(&function.body);
        }
        pass.facts
    }

    pub(crate) fn shape(&self, operand: Operand) -> Shape {
        operand.value().map_or(Shape::UNIFORM, |value| self.values[value])
    }

    pub(crate) fn variable(&self, variable: Variable) -> Shape {
        self.variables[variable].unwrap_or(Shape::UNIFORM)
    }

    pub(crate) fn is_divergent(&self, label: Label) -> bool {
        self.divergent[label]
    }

    pub(crate) fn is_masked(&self, assignment: &Statement) -> bool {
        self.masked.contains(&assignment.into())
    }

    /// The variables that are read after an `if`, `loop` or `block`, but whose values before it no
    /// lane needs, active or not.
    pub(crate) fn first_assigned_in(&self, construct: &Statement) -> &[Variable] {
        &self.first_assigned[&construct.into()]
    }

    /// Whether an integer is known not to be negative, and not to have wrapped.
    pub(crate) fn never_wraps(&self, operand: Operand) -> bool {
        self.bound(operand).is_some()
    }

    /// Whether an affine integer is known not to wrap between its first and its last lane.
    pub(crate) fn stays_in_range(&self, operand: Operand) -> bool {
        self.never_wraps(operand) || self.aligned_bits(operand).is_some()
    }

    /// If the low bits of an integer are the lane's number, and all lanes share the others: their count.
    /// In a warp whose global indices run from 96 to 127, that is 5.
    fn aligned_bits(&self, operand: Operand) -> Option<u32> {
        self.lane_bits
            .filter(|&bits| self.shape(operand) == Shape::Affine(1) && self.zeros(operand) >= bits)
    }

    fn zeros(&self, operand: Operand) -> u32 {
        match operand {
            Operand::Value(value) => self.zeros[value],
            Operand::Constant(constant) => constant.bits().trailing_zeros(),
        }
    }

    fn bound(&self, operand: Operand) -> Option<u64> {
        match operand {
            Operand::Value(value) => self.bounds[value],
            Operand::Constant(constant) => {
                u64::try_from(constant.as_integer()).ok().filter(|_| constant.scalar().is_integer())
            }
        }
    }
}

struct Scope<'a> {
    label: Option<Label>,
    /// If lanes can sit this scope out: what they may read when they resume.
    waiting: Option<&'a Variables>,
}

struct Pass<'a> {
    function: &'a Function,
    plan: &'a Plan,
    liveness: &'a Liveness,
    facts: Uniformity,
    scopes: Vec<Scope<'a>>,
    changed: bool,
}

impl<'a> Pass<'a> {
    fn region(&mut self, region: &Region) {
        region.0.iter().for_each(|statement| self.statement(statement));
    }

    fn scope(&mut self, label: Option<Label>, waiting: Option<&'a Variables>, region: &Region) {
        self.scopes.push(Scope { label, waiting });
        self.region(region);
        self.scopes.pop();
    }

    /// Whether a lane that is inactive now may read the variable later.
    fn is_awaited(&self, variable: Variable) -> bool {
        self.scopes.iter().filter_map(|scope| scope.waiting).any(|live| live.contains(&variable))
    }

    fn statement(&mut self, statement: &Statement) {
        if statement.kind.regions().next().is_some() {
            let live = self.liveness.around(statement);
            let new =
                live.after.difference(&live.before).copied().filter(|&new| !self.is_awaited(new));
            self.facts.first_assigned.insert(statement.into(), new.collect());
        }
        let varies = |index: &Option<Operand>| {
            index.is_some_and(|index| self.facts.shape(index) != Shape::UNIFORM)
        };
        match &statement.kind {
            StatementKind::Operation(operation) => {
                if let Some(result) = operation.result {
                    let scalar = self.function.values[result].ty.element();
                    let bound = self
                        .bound(operation)
                        .filter(|&bound| i128::from(bound) <= scalar.max_value());
                    self.facts.bounds[result] = bound.filter(|_| scalar.is_integer());
                    self.facts.values[result] = self.shape(operation, scalar);
                    self.facts.zeros[result] =
                        if scalar.is_integer() { self.zeros(operation) } else { 0 };
                }
            }
            StatementKind::Get { result, variable, index } => {
                self.facts.values[*result] =
                    if varies(index) { Shape::Varying } else { self.facts.variable(*variable) };
                self.facts.zeros[*result] = self.facts.variable_zeros[*variable];
            }
            StatementKind::Set { variable, index, value } => {
                let is_masked = self.is_awaited(*variable);
                let (old, assigned) = (self.facts.variables[*variable], self.facts.shape(*value));
                let keeps_shape =
                    !is_masked && !varies(index) && old.is_none_or(|old| old == assigned);
                let new = Some(if keeps_shape { assigned } else { Shape::Varying });
                let zeros = self.facts.variable_zeros[*variable].min(self.facts.zeros(*value));
                self.changed |= new != old || zeros != self.facts.variable_zeros[*variable];
                self.facts.variable_zeros[*variable] = zeros;
                self.facts.variables[*variable] = new;
                if is_masked {
                    self.facts.masked.insert(statement.into());
                }
            }
            StatementKind::If { condition, then, otherwise } => {
                let diverges = self.facts.shape(*condition) != Shape::UNIFORM;
                let live = self.liveness.around(statement);
                self.scope(None, diverges.then_some(&live.otherwise), then);
                self.scope(None, diverges.then_some(&live.after), otherwise);
            }
            StatementKind::Loop { label, body } | StatementKind::Block { label, body } => {
                let live = self.liveness.around(statement);
                self.scope(Some(*label), self.facts.divergent[*label].then_some(&live.after), body);
            }
            StatementKind::Break { label } => {
                let mut crossed =
                    self.scopes.iter().rev().take_while(|scope| scope.label != Some(*label));
                if crossed.any(|scope| scope.waiting.is_some()) {
                    self.changed |= !std::mem::replace(&mut self.facts.divergent[*label], true);
                }
            }
            StatementKind::Allocate { .. }
            | StatementKind::Print { .. }
            | StatementKind::Panic { .. }
            | StatementKind::Call { .. }
            | StatementKind::Invalid { .. } => {}
        }
    }

    fn shape(&self, operation: &Operation, result: Scalar) -> Shape {
        let is_uniform = |operand: &Operand| self.facts.shape(*operand) == Shape::UNIFORM;
        match operation.opcode {
            _ if self.plan.width == 1 => Shape::UNIFORM,
            Opcode::Identity(Identity::ThreadIdx(_)) if !self.plan.is_regular => Shape::Varying,
            Opcode::Identity(Identity::LaneId | Identity::ThreadIdx(Axis::X)) => Shape::Affine(1),
            Opcode::Atomic(_) | Opcode::Amo(_) => Shape::Varying,
            Opcode::Vote(_) | Opcode::Reduce(_) => Shape::UNIFORM,
            _ if operation.operands.iter().all(is_uniform) => Shape::UNIFORM,
            _ => self.stride(operation, result).filter(|_| result.is_integer()).map_or(
                Shape::Varying,
                |stride| {
                    let unused = 64 - result.bits();
                    Shape::Affine(stride << unused >> unused)
                },
            ),
        }
    }

    /// The stride of an integer result, if applying the operation to lane 0 gives its lane 0.
    fn stride(&self, operation: &Operation, result: Scalar) -> Option<i64> {
        use BinaryOp::*;
        let operands = &operation.operands;
        let stride = |position: usize| match self.facts.shape(operands[position]) {
            Shape::Affine(stride) => Some(stride),
            Shape::Varying => None,
        };
        let constant =
            |position: usize| operands[position].constant().map(|constant| constant.bits() as i64);
        match operation.opcode {
            Opcode::Binary(Add | WrappingAdd) => Some(stride(0)?.wrapping_add(stride(1)?)),
            Opcode::Binary(Sub | WrappingSub) => Some(stride(0)?.wrapping_sub(stride(1)?)),
            Opcode::Binary(Mul | WrappingMul) => {
                let (stride, factor) = stride(0).zip(constant(1)).or(stride(1).zip(constant(0)))?;
                Some(stride.wrapping_mul(factor))
            }
            Opcode::Binary(Shl | WrappingShl) => {
                Some(stride(0)? << (constant(1)? as u32 % result.bits()))
            }
            Opcode::Unary(UnaryOp::Neg | UnaryOp::WrappingNeg | UnaryOp::Not) => {
                Some(stride(0)?.wrapping_neg())
            }
            Opcode::Cast => {
                let widens = result.size() > self.function.type_of(operands[0]).element().size();
                stride(0).filter(|_| !widens || self.facts.stays_in_range(operands[0]))
            }
            Opcode::Binary(op) => {
                let commutes = matches!(op, And | Or | Xor);
                self.aligned_stride(op, result, operands[0], operands[1]).or_else(|| {
                    self.aligned_stride(op, result, operands[1], operands[0]).filter(|_| commutes)
                })
            }
            _ => None,
        }
    }

    /// The stride of an operation that keeps the lane's number in the low bits of `x`, or drops it.
    /// So `id ^ 32` and `id % 64` have stride 1, and `id / 32` and `id & !31` have stride 0.
    fn aligned_stride(&self, op: BinaryOp, result: Scalar, x: Operand, y: Operand) -> Option<i64> {
        use BinaryOp::*;
        let bits = self.facts.aligned_bits(x).filter(|_| self.facts.shape(y) == Shape::UNIFORM)?;
        let (is_multiple, constant) = (self.facts.zeros(y) >= bits, y.constant().map(|y| y.bits()));
        // A negative quotient is rounded upwards.
        let is_natural =
            !result.is_signed() || (self.facts.never_wraps(x) && self.facts.never_wraps(y));
        match op {
            Div if is_multiple && is_natural => Some(0),
            Rem if is_multiple && is_natural => Some(1),
            Shr | WrappingShr if constant? as u32 % result.bits() >= bits => Some(0),
            And if is_multiple => Some(0),
            And if constant?.trailing_ones() >= bits => Some(1),
            Or | Xor if is_multiple => Some(1),
            _ => None,
        }
    }

    /// The low bits of an integer result that are 0 in lane 0.
    fn zeros(&self, operation: &Operation) -> u32 {
        use BinaryOp::*;
        let operands = &operation.operands;
        let zeros = |position: usize| self.facts.zeros(operands[position]);
        let bits = || self.function.type_of(operands[0]).element().bits();
        match operation.opcode {
            Opcode::Identity(Identity::LaneId | Identity::ThreadIdx(Axis::X)) => {
                self.plan.width.ilog2()
            }
            Opcode::Identity(Identity::BlockDim(Axis::X)) if self.plan.has_whole_warps => {
                WARP_SIZE.ilog2()
            }
            Opcode::Binary(Add | WrappingAdd | Sub | WrappingSub | Or | Xor | Rem) => {
                zeros(0).min(zeros(1))
            }
            Opcode::Binary(Mul | WrappingMul) => (zeros(0) + zeros(1)).min(u64::BITS),
            Opcode::Binary(And) => zeros(0).max(zeros(1)),
            Opcode::Binary(Shl | WrappingShl) => {
                let amount =
                    operands[1].constant().map_or(0, |amount| amount.bits() as u32 % bits());
                (zeros(0) + amount).min(u64::BITS)
            }
            Opcode::Cast if self.function.type_of(operands[0]).element().is_integer() => zeros(0),
            _ => 0,
        }
    }

    fn bound(&self, operation: &Operation) -> Option<u64> {
        let bound = |position: usize| self.facts.bound(operation.operands[position]);
        match operation.opcode {
            Opcode::Identity(Identity::LaneId) => Some((WARP_SIZE - 1).into()),
            Opcode::Identity(Identity::ThreadIdx(_) | Identity::BlockDim(_)) => {
                Some(MAX_BLOCK_THREADS.into())
            }
            Opcode::Identity(Identity::BlockIdx(Axis::X)) if self.plan.is_regular => {
                Some(REGULAR_GRID_LIMIT.into())
            }
            Opcode::Binary(BinaryOp::Add | BinaryOp::WrappingAdd) => {
                bound(0)?.checked_add(bound(1)?)
            }
            Opcode::Binary(BinaryOp::Mul | BinaryOp::WrappingMul) => {
                bound(0)?.checked_mul(bound(1)?)
            }
            Opcode::Cast => bound(0),
            _ => None,
        }
    }
}
