//! Moves the scales of MX products to where the cube unit looks for them: at their factor's address, divided by 16.

use std::collections::HashMap;
use std::ops::Range;

use pto_ir::Diagnostic;
use pto_ir::ir::{
    Bank, Function, Intrinsic, Module, Opcode, Operand, StatementKind, TileType, Type, Value,
};
use pto_ir::rules::Aliases;

use crate::cpp::Refusal;

const BYTES_FOR_EACH_OF_SCALES: u64 = 16;

pub(super) fn place(module: &mut Module) -> Result<(), Diagnostic> {
    module.functions.values_mut().try_for_each(place_in)
}

/// Tiles that take turns in a variable are paired in the order of their declarations. The printed code checks each pair.
fn place_in(function: &mut Function) -> Result<(), Diagnostic> {
    let (aliases, mut declared) =
        (Aliases::new(function), HashMap::<usize, Vec<(Value, u64)>>::new());
    function.body.walk(&mut |statement| {
        if let StatementKind::Allocate { result, offset: Some(offset), .. } = statement.kind {
            declared.entry(aliases.class(result)).or_default().push((result, offset));
        }
    });
    let tiles_of = |operand: Operand| {
        operand
            .value()
            .and_then(|tile| declared.get(&aliases.class(tile)))
            .map_or(&[][..], Vec::as_slice)
    };
    let (mut moved, mut refusals) = (HashMap::<Value, u64>::new(), Vec::<Diagnostic>::new());
    function.body.walk(&mut |statement| {
        if let StatementKind::Operation(operation) = &statement.kind
            && let Opcode::Intrinsic(Intrinsic::Product(product)) = operation.opcode
            && let Some((_, [&[a, of_a], &[b, of_b]])) = product.split(&operation.operands[1..])
        {
            let mut follows = |factors: &[(Value, u64)], scales: &[(Value, u64)]| {
                factors.len() == scales.len()
                    && factors.iter().zip(scales).all(|(&(_, offset), &(scales, _))| {
                        let wanted: u64 = offset / BYTES_FOR_EACH_OF_SCALES;
                        *moved.entry(scales).or_insert(wanted) == wanted
                    })
            };
            if !(follows(tiles_of(a), tiles_of(of_a)) && follows(tiles_of(b), tiles_of(of_b))) {
                let reason: &str = "the chip finds a factor's scales by that factor's address, but these scales serve several factors";
                refusals.push(Refusal::new(reason, "declare a tile of scales for each tile in `Left` and `Right`").at(&statement.location));
            }
        }
    });
    refusals.extend(shared_places(function, &moved));
    function.body.walk_mut(&mut |statement| {
        if let StatementKind::Allocate { result, offset, .. } = &mut statement.kind {
            *offset = moved.get(result).copied().or(*offset);
        }
    });
    Diagnostic::join(refusals).map_or(Ok(()), Err)
}

/// Scales would overwrite each other if they served one factor, or factors that share their space.
fn shared_places(function: &Function, moved: &HashMap<Value, u64>) -> Vec<Diagnostic> {
    let (mut taken, mut refusals) = (Vec::<(Bank, Range<u64>)>::new(), Vec::<Diagnostic>::new());
    function.body.walk(&mut |statement| {
        if let StatementKind::Allocate { result, offset: Some(offset), .. } = statement.kind
            && let Type::Tile(tile @ TileType { bank: Bank::ScaleLeft | Bank::ScaleRight, .. }) = function.values[result].ty
        {
            let start: u64 = moved.get(&result).copied().unwrap_or(offset);
            let bytes: Range<u64> = start..start + tile.bytes();
            if taken.iter().any(|(bank, other)| *bank == tile.bank && other.start < bytes.end && bytes.start < other.end) {
                let reason: &str = "the chip finds a factor's scales by that factor's address, so these would lie on top of others";
                refusals.push(Refusal::new(reason, "declare one tile of scales for each factor, and only factors that fit side by side").at(&statement.location));
            }
            taken.push((tile.bank, bytes));
        }
    });
    refusals
}
