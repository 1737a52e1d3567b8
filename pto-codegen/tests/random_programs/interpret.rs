//! Runs a generated program one thread at a time. It knows nothing of lanes.

use std::collections::HashMap;

use pto_ir::ir::{
    Constant, Entity, Function, Identity, Label, Opcode, Operand, Region, Scalar, StatementKind,
    Value, Variable,
};

use crate::generate::OUTPUTS_PER_THREAD;

/// A label that no construct has.
const ENDLESS: usize = 1 << 30;

struct Thread<'a> {
    function: &'a Function,
    index: u32,
    count: u32,
    input: &'a [u32],
    output: &'a mut [u64],
    values: HashMap<Value, Constant>,
    variables: HashMap<(Variable, Option<Constant>), Constant>,
}

/// `None` if a loop seems endless, as it may be once a program has been shrunk.
pub(crate) fn run(function: &Function, count: u32, input: &[u32]) -> Option<Vec<u64>> {
    let mut output = vec![0; count as usize * OUTPUTS_PER_THREAD];
    for index in 0..count {
        let (values, variables) = Default::default();
        Thread { function, index, count, input, output: &mut output, values, variables }
            .region(&function.body)
            .ok()?;
    }
    Some(output)
}

impl Thread<'_> {
    fn read(&self, operand: Operand) -> Constant {
        operand.constant().unwrap_or_else(|| self.values[&operand.value().unwrap()])
    }

    /// The error is a `break` on its way out.
    fn region(&mut self, region: &Region) -> Result<(), Label> {
        region.0.iter().try_for_each(|statement| self.statement(&statement.kind))
    }

    fn statement(&mut self, kind: &StatementKind) -> Result<(), Label> {
        let scalar = kind.result().map(|result| self.function.values[result].ty.element());
        let caught = |outcome: Result<(), Label>, own: &Label| {
            if outcome == Err(*own) { Ok(()) } else { outcome }
        };
        let result = match kind {
            StatementKind::Operation(operation) => {
                self.operation(operation.opcode, &operation.operands, scalar)
            }
            StatementKind::Get { variable, index, .. } => {
                let known = self.variables.get(&(*variable, index.map(|index| self.read(index))));
                known.copied().or(scalar.map(|scalar| Constant::from_bits(scalar, 0)))
            }
            StatementKind::Set { variable, index, value } => {
                self.variables
                    .insert((*variable, index.map(|index| self.read(index))), self.read(*value));
                None
            }
            StatementKind::If { condition, then, otherwise } => {
                return self.region(if self.read(*condition).bits() != 0 {
                    then
                } else {
                    otherwise
                });
            }
            StatementKind::Block { label, body } => return caught(self.region(body), label),
            StatementKind::Loop { label, body } => {
                return caught(
                    (0..10).try_for_each(|_| self.region(body)).and(Err(Label::new(ENDLESS))),
                    label,
                );
            }
            StatementKind::Break { label } => return Err(*label),
            other => unreachable!("the generator never writes {other:?}"),
        };
        self.values.extend(kind.result().zip(result));
        Ok(())
    }

    fn operation(
        &mut self,
        opcode: Opcode,
        operands: &[Operand],
        result: Option<Scalar>,
    ) -> Option<Constant> {
        let bits = match opcode {
            Opcode::Identity(Identity::ThreadIdx(_)) => self.index,
            Opcode::Identity(_) => self.count,
            Opcode::Load(_) => self.input[self.read(operands[1]).bits() as usize],
            // Threads share no data, so a barrier changes nothing.
            Opcode::Sync(_) => return None,
            Opcode::Store(_) => {
                self.output[self.read(operands[1]).bits() as usize] = self.read(operands[2]).bits();
                return None;
            }
            _ => {
                let constants: Vec<_> =
                    operands.iter().map(|&operand| self.read(operand)).collect();
                return pto_ir::eval::evaluate(opcode, &constants, result?);
            }
        };
        Some(Constant::from_bits(Scalar::U32, bits.into()))
    }
}
