//! Gives each instruction the scratch tile that the vendor's library takes, so that placement finds room for it.

use std::collections::HashMap;

use pto_ir::ir::{
    Function, Module, Operand, Region, Statement, StatementKind, TileType, Type, Value, ValueData,
};
use pto_ir::rules::scratch_tile;

use crate::edit::replace_statements;

/// A tile that lasts for one instruction can share its space with others. A function may declare only so
/// many tiles, so the instructions after these share one of each type, which lasts throughout.
const MAX_SHORT_LIVED: usize = 128;

/// Makes the module a flagged one. It must name its chip, and it is not sound until it has its flags.
pub(super) fn add(module: &mut Module) {
    module.has_flags = true;
    let mut functions = std::mem::take(&mut module.functions);
    functions.values_mut().for_each(|function| add_to(module, function));
    module.functions = functions;
}

fn add_to(module: &Module, function: &mut Function) {
    let (mut count, mut shared, mut prologue) =
        (0, HashMap::<TileType, Value>::new(), Region::default());
    replace_statements(function, &mut |cursor, mut kind| {
        if let StatementKind::Operation(operation) = &mut kind
            && let Some(ty) = scratch_tile(module, cursor.function, operation)
        {
            count += 1;
            let mut declare = |region: &mut Region| {
                let data = ValueData { name: Some("scratch".into()), ..Type::Tile(ty).into() };
                let result: Value = cursor.function.values.push(data);
                let kind = StatementKind::Allocate { result, len: ty.capacity(), offset: None };
                region.0.push(Statement { kind, location: cursor.location.clone() });
                result
            };
            let tile: Value = match count <= MAX_SHORT_LIVED {
                true => declare(cursor.region),
                false => *shared.entry(ty).or_insert_with(|| declare(&mut prologue)),
            };
            operation.operands.push(Operand::Value(tile));
        }
        cursor.push(kind);
    });
    function.body.0.splice(..0, prologue.0);
}
