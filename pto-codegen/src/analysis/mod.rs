//! What the emitter must know of a function before it starts.

mod carried;
mod counters;
mod dependence;
mod grid_stride;
mod liveness;
mod polls;
mod repeats;
mod uniformity;
mod waiting;

use std::collections::HashSet;

use pto_ir::ir::{BinaryOp, Function, Opcode, Operand, Statement, Value};

pub(crate) use carried::{Barrier, barriers};
pub(crate) use counters::{MAX_PERIOD, Period};
pub(crate) use grid_stride::{grid_stride_loop, is_order_free};
pub(crate) use liveness::Liveness;
pub(crate) use polls::{Poll, polls};
pub(crate) use repeats::repeated_loads;
pub(crate) use uniformity::{Shape, Uniformity};
pub(crate) use waiting::{Buffer, Loops, Watch};

/// The values that something other than arithmetic takes. Arithmetic makes a NaN quiet by itself.
pub(crate) fn exposed_values(function: &Function) -> HashSet<Value> {
    use BinaryOp::{Add, Div, Mul, Sub};
    let mut exposed = HashSet::new();
    function.body.walk(&mut |Statement { kind, .. }| {
        if !matches!(
            kind.opcode(),
            Some(Opcode::Binary(Add | Sub | Mul | Div) | Opcode::MulAdd | Opcode::Compare(_))
        ) {
            exposed.extend(kind.operands().filter_map(Operand::value));
        }
    });
    exposed
}

/// Identifies a statement of a function that is borrowed for the whole compilation.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct StatementKey(*const Statement);

impl From<&Statement> for StatementKey {
    fn from(statement: &Statement) -> Self {
        Self(statement)
    }
}
