//! Finds packets: volatile loads of which the kernel tests some bits for equality, and so takes the
//! others for data.

use std::collections::HashMap;

use pto_ir::ir::{
    Access, BinaryOp, CompareOp, Function, Opcode, Operand, StatementKind, Value, Variable,
};

/// How far back a compared value is followed.
const MAX_STEPS: u32 = 6;

/// The flag bits of each such load.
pub(crate) fn flags(function: &Function) -> HashMap<Value, u64> {
    let mut pass = Pass {
        function,
        definitions: HashMap::new(),
        assignments: HashMap::new(),
        flags: HashMap::new(),
    };
    let mut compared = Vec::new();
    function.body.walk(&mut |statement| {
        let kind = &statement.kind;
        pass.definitions.extend(kind.result().map(|result| (result, kind)));
        match *kind {
            StatementKind::Set { variable, value, .. } => {
                pass.assignments.entry(variable).or_default().push(value)
            }
            _ if matches!(kind.opcode(), Some(Opcode::Compare(CompareOp::Eq | CompareOp::Ne))) => {
                compared.extend(kind.operands())
            }
            _ => {}
        }
    });
    compared.into_iter().for_each(|operand| pass.trace(operand, u64::MAX, MAX_STEPS));
    pass.flags
        .retain(|&load, &mut bits| bits != 0 && bits != all_bits(function, Operand::Value(load)));
    pass.flags
}

fn all_bits(function: &Function, operand: Operand) -> u64 {
    u64::MAX >> (64 - function.type_of(operand).element().bits())
}

struct Pass<'a> {
    function: &'a Function,
    definitions: HashMap<Value, &'a StatementKind>,
    assignments: HashMap<Variable, Vec<Operand>>,
    flags: HashMap<Value, u64>,
}

impl Pass<'_> {
    /// These `bits` of the operand are compared.
    fn trace(&mut self, operand: Operand, bits: u64, steps: u32) {
        let Some((value, steps)) = operand.value().zip(steps.checked_sub(1)) else { return };
        let bits = bits & all_bits(self.function, operand);
        match self.definitions.get(&value) {
            Some(StatementKind::Get { variable, .. }) => {
                for source in self.assignments.get(variable).cloned().unwrap_or_default() {
                    self.trace(source, bits, steps);
                }
            }
            Some(StatementKind::Operation(operation)) => {
                match (operation.opcode, &operation.operands[..]) {
                    (Opcode::Load(Access::Volatile), _) => {
                        *self.flags.entry(value).or_default() |= bits
                    }
                    (Opcode::Cast | Opcode::Bitcast, &[x]) => self.trace(x, bits, steps),
                    (
                        Opcode::Binary(BinaryOp::And),
                        &[x, Operand::Constant(mask)] | &[Operand::Constant(mask), x],
                    ) => self.trace(x, bits & mask.bits(), steps),
                    (Opcode::Binary(BinaryOp::Shr), &[x, Operand::Constant(amount)]) => {
                        self.trace(x, bits.wrapping_shl(amount.bits() as u32), steps)
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
}
