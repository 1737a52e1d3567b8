//! Finds the `warp::` calls that some warp of a block may not reach. CANN's synchronise the whole block.

use std::collections::HashSet;

use pto_ir::Location;
use pto_ir::ir::{
    Effect, Function, Identity, Label, Opcode, Operand, Region, Scope, StatementKind, Value,
    Variable,
};

pub(super) fn partial_warp_calls(function: &Function) -> Vec<&Location> {
    let mut pass = Pass::default();
    loop {
        let known: usize = pass.count();
        pass.calls.clear();
        pass.region(&function.body, false);
        if pass.count() == known {
            return pass.calls;
        }
    }
}

/// What may differ between the threads of a block.
#[derive(Default)]
struct Pass<'a> {
    values: HashSet<Value>,
    variables: HashSet<Variable>,
    /// The constructs that only some threads leave by a `break`, and those that such a `break` passes on its way.
    labels: HashSet<Label>,
    open: Vec<Label>,
    calls: Vec<&'a Location>,
}

impl<'a> Pass<'a> {
    fn count(&self) -> usize {
        self.values.len() + self.variables.len() + self.labels.len()
    }

    /// Returns the outermost construct that only some threads may have left, by its depth.
    fn region(&mut self, region: &'a Region, is_partial: bool) -> usize {
        let mut left: usize = usize::MAX;
        for statement in &region.0 {
            let (kind, is_partial): (&StatementKind, bool) =
                (&statement.kind, is_partial || left < self.open.len());
            let varies: bool = kind
                .operands()
                .filter_map(Operand::value)
                .any(|value| self.values.contains(&value));
            let inner: usize = match kind {
                StatementKind::Operation(operation) => {
                    let (opcode, row) = (operation.opcode, operation.opcode.row());
                    let is_own: bool = matches!(
                        opcode,
                        Opcode::Identity(Identity::ThreadIdx(_) | Identity::LaneId)
                    ) || matches!(
                        row.effect,
                        Effect::CrossLane | Effect::Polls | Effect::Writes
                    );
                    self.values.extend(operation.result.filter(|_| varies || is_own));
                    self.calls.extend(
                        (is_partial && row.scope == Scope::Warp).then_some(&statement.location),
                    );
                    continue;
                }
                StatementKind::Get { result, variable, .. } => {
                    self.values
                        .extend((varies || self.variables.contains(variable)).then_some(*result));
                    continue;
                }
                StatementKind::Set { variable, .. } => {
                    self.variables.extend((varies || is_partial).then_some(*variable));
                    continue;
                }
                StatementKind::If { .. } => kind
                    .regions()
                    .map(|inner| self.region(inner, is_partial || varies))
                    .min()
                    .unwrap_or(left),
                StatementKind::Loop { label, body } | StatementKind::Block { label, body } => {
                    self.open.push(*label);
                    let repeats_partly: bool =
                        matches!(kind, StatementKind::Loop { .. }) && self.labels.contains(label);
                    let inner: usize = self.region(body, is_partial || repeats_partly);
                    self.open.pop();
                    if inner < self.open.len() { inner } else { usize::MAX }
                }
                StatementKind::Break { label } if is_partial => {
                    let depth: usize = self
                        .open
                        .iter()
                        .position(|open| open == label)
                        .expect("the verifier found it");
                    self.labels.extend(&self.open[depth..]);
                    depth
                }
                _ => continue,
            };
            left = left.min(inner);
        }
        left
    }
}
