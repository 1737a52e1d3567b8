//! How the reports of faults refer to operands.

use pto_ir::ir::{BinaryOp, Intrinsic, Opcode, Operand, Type, Value, ViewOp};

use super::Emitter;
use crate::abi::AN_ARRAY;
use crate::device::BufferInfo;

/// A nameless operand is traced back so far for a name.
const MAX_ANCESTORS: usize = 16;

impl Emitter<'_> {
    pub(super) fn buffer_info(&self, buffer: Operand) -> BufferInfo {
        let record = buffer.value().and_then(|value| self.function.values[value].record.as_ref());
        BufferInfo {
            description: self.describe(buffer),
            element: self.scalar_of(buffer),
            words_per_record: record.map_or(1, |record| record.words() as u64),
        }
    }

    /// How a message refers to an operand: by its name, or by that of what it was made from.
    pub(super) fn describe(&self, operand: Operand) -> String {
        let (mut origin, mut relation) = (operand, "");
        for _ in 0..MAX_ANCESTORS {
            let definition = origin.value().and_then(|value| self.definitions[value]);
            let (None, Some(definition)) = (self.function.name_of(origin), definition) else {
                break;
            };
            relation = match definition.opcode {
                Opcode::Slice if relation.is_empty() => "a slice of ",
                Opcode::Intrinsic(Intrinsic::View(ViewOp::Window | ViewOp::WindowClipped))
                    if relation.is_empty() =>
                {
                    "a window of "
                }
                Opcode::Slice | Opcode::Reinterpret | Opcode::Local | Opcode::Intrinsic(_) => {
                    relation
                }
                _ => break,
            };
            let Some(&first) = definition.operands.first() else { break };
            origin = first;
        }
        let name = self.function.name_of(origin).or_else(|| self.variable_name(origin.value()?));
        match (name, self.function.type_of(operand)) {
            (Some(name), _) => format!("{relation}`{name}`"),
            (None, Type::Tile(_)) => "the tile".into(),
            (None, Type::View(..)) => "the view".into(),
            (None, _) => "the buffer".into(),
        }
    }

    /// The name of the variable that a buffer, view or tile was read from.
    fn variable_name(&self, value: Value) -> Option<&str> {
        self.function.variables[self.read_from[value]?].name.as_deref()
    }

    /// How a message refers to what has the length `len`: a buffer of records, or else an array.
    pub(super) fn describe_length(&self, mut len: Operand) -> String {
        while let Some(definition) = len.value().and_then(|value| self.definitions[value]) {
            match definition.opcode {
                Opcode::Binary(BinaryOp::Div) => len = definition.operands[0],
                Opcode::Len => return self.describe(definition.operands[0]),
                _ => break,
            }
        }
        AN_ARRAY.into()
    }
}
