//! What a value goes on to affect.

use std::collections::HashSet;

use crate::ir::{Function, Intrinsic, Opcode, Operand, Statement, StatementKind, Value};

/// The accesses, transfers and waits that take `source`, or something that is computed from it.
pub fn dependents(function: &Function, source: Value) -> Vec<&Statement> {
    let (mut values, mut variables, mut found) =
        (HashSet::from([source]), HashSet::new(), Vec::<&Statement>::new());
    // A loop carries a value back to earlier statements.
    for _ in 0..2 {
        function.body.walk(&mut |statement| {
            let kind = &statement.kind;
            let takes_it =
                kind.operands().filter_map(Operand::value).any(|value| values.contains(&value));
            match *kind {
                StatementKind::Get { result, variable, .. } if variables.contains(&variable) => {
                    values.extend([result])
                }
                StatementKind::Set { variable, .. } if takes_it => variables.extend([variable]),
                StatementKind::Operation(ref operation) if takes_it => {
                    let only_derives = operation.opcode.effect(None).is_pure()
                        || matches!(
                            operation.opcode,
                            Opcode::Slice
                                | Opcode::Reinterpret
                                | Opcode::Intrinsic(Intrinsic::View(_))
                        );
                    if only_derives {
                        values.extend(operation.result);
                    } else if !found.iter().any(|&known| std::ptr::eq(known, statement)) {
                        found.push(statement);
                    }
                }
                _ => {}
            }
        });
    }
    found
}
