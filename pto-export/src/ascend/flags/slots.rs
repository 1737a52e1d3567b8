//! Frees the slots that a block still holds at its end. The language lets it keep them, but a chip's
//! producer waits for them.

use pto_ir::ir::{
    Constant, FifoOp, Function, Intrinsic, Opcode, Operand, Operation, Region, Scalar, Statement,
    StatementKind, Type, Variable, VariableData,
};
use pto_ir::{Diagnostic, Location, Ring};

use super::flow::{Flow, Join, Node, Point};
use super::resources::Resources;
use crate::edit::{Cursor, replace_statements};

/// Whether a slot may be held, and whether none may be.
#[derive(Clone, Copy, PartialEq)]
struct Held([bool; 2]);

impl Join for Held {
    fn join(&mut self, other: &Self) -> bool {
        let both = Self([0, 1].map(|n| self.0[n] || other.0[n]));
        std::mem::replace(self, both) != both
    }
}

pub(super) fn free_last(function: &mut Function, rings: &[Ring]) -> Result<(), Diagnostic> {
    if !rings.iter().any(|ring| ring.consumer == function.mode) {
        return Ok(());
    }
    let original: Function = function.clone();
    let (flow, resources) = (Flow::new(&original), Resources::new(&original, rings, &[])?);
    let mut epilogue = Region::default();
    for (position, ring) in
        rings.iter().enumerate().filter(|(_, ring)| ring.consumer == original.mode)
    {
        // Whether the core holds a slot after a statement, if that changes it.
        let holds = |kind: &StatementKind| {
            resources
                .fifo_call(kind)
                .filter(|call| call.1 == position)
                .map(|(op, ..)| op != FifoOp::Free)
        };
        let mut at_exit = Held([false; 2]);
        flow.forward(&Held([false, true]), |at, held| {
            flow.points[at].kind().and_then(holds).inspect(|&holds| *held = Held([holds, !holds]));
            at_exit = if at + 1 == flow.points.len() { *held } else { at_exit };
        });
        let Held([true, may_be_free]) = at_exit else { continue };
        let last_pop = |point: &Point<'_>| match point.node {
            Node::Statement(Statement { kind, location }) if holds(kind) == Some(true) => {
                Some(location.clone())
            }
            _ => None,
        };
        let location: Location =
            flow.points.iter().rev().find_map(last_pop).expect("a pop takes the slot");
        let variable: Option<Variable> = may_be_free.then(|| mirror(function, holds));
        let (opcode, fifo) = (
            Opcode::Intrinsic(Intrinsic::Fifo(FifoOp::Free)),
            Operand::Value(ring.declaration(original.mode)),
        );
        let free = StatementKind::Operation(Operation {
            opcode,
            operands: [fifo][..].into(),
            result: None,
            route: None,
        });
        let mut cursor = Cursor { function, region: &mut epilogue, location: &location };
        match variable.map(|variable| cursor.get(variable)) {
            Some(is_held) => cursor.when(is_held, free),
            None => cursor.push(free),
        }
    }
    if !epilogue.0.is_empty() {
        declare_fifos_first(function);
        function.body.0.append(&mut epilogue.0);
    }
    Ok(())
}

/// Adds a variable that says whether the slot is held.
fn mirror(function: &mut Function, holds: impl Fn(&StatementKind) -> Option<bool>) -> Variable {
    let data = VariableData {
        ty: Scalar::Bool.into(),
        len: None,
        name: Some("holds_slot".into()),
        constants: None,
    };
    let variable: Variable = function.variables.push(data);
    replace_statements(function, &mut |cursor, kind| {
        let change: Option<bool> = holds(&kind);
        cursor.push(kind);
        change.inspect(|&holds| cursor.set(variable, Constant::boolean(holds).into()));
    });
    variable
}

/// A FIFO may be declared in a block that an early return leaves, and would not be visible at the end.
fn declare_fifos_first(function: &mut Function) {
    let mut declarations: Vec<Statement> = Vec::new();
    replace_statements(function, &mut |cursor, kind| match kind {
        StatementKind::Allocate { result, .. }
            if matches!(cursor.function.values[result].ty, Type::Fifo(_)) =>
        {
            declarations.push(Statement { kind, location: cursor.location.clone() });
        }
        _ => cursor.push(kind),
    });
    function.body.0.splice(..0, declarations);
}
