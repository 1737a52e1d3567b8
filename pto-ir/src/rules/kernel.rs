//! Applies the rules to a kernel's IR, which tells types, shapes and constants.

use std::collections::{HashMap, HashSet};

use super::aliases::Aliases;
use super::masks::{self, mask_operand};
use super::{Argument, Breach, Facts, Instruction, shapes};
use crate::chip::{Family, Target};
use crate::diagnostic::Diagnostic;
use crate::ir::{
    Bank, Engine, EngineChoice, Entity, Function, Module, Operand, Operation, Role, Statement,
    StatementKind, Type,
};
use crate::passes::{Lowered, live_bytes};

/// A warning for each statement that breaks a rule of the module's chip whatever its data, in the
/// order of the text.
pub fn warnings(module: &Lowered) -> Vec<Diagnostic> {
    let sides = module.sides().filter(|side| !side.mode.is_simt());
    sides.flat_map(|side| of_function(module, side)).collect()
}

fn of_function(module: &Module, function: &Function) -> Vec<Diagnostic> {
    let target: Target = module.target.unwrap_or_default();
    let (family, aliases) = (target.chip().family, Aliases::new(function));
    let replaced = replaced_tiles(function, &aliases, family);
    let of_masks = masks::breaches(function, &aliases, family).into_iter();
    let mut of_masks: HashMap<*const Statement, Breach> =
        of_masks.map(|(statement, breach)| (statement as _, breach)).collect();
    let (mut live, mut warnings) = (live_bytes(function, Bank::Ub).into_iter(), Vec::new());
    function.body.walk(&mut |statement| {
        // In a flagged module, placement has found room for all scratch space.
        let (live_ub_bytes, location) =
            (live.next().filter(|_| !module.has_flags), &statement.location);
        let warn = |breach: Breach| breach.warning(target, location);
        if let StatementKind::Operation(operation) = &statement.kind {
            let instruction =
                Instruction { live_ub_bytes, ..instruction(module, function, operation) };
            let of_mask = || of_masks.remove(&(statement as _)).map(warn);
            warnings.extend(instruction.warning(target, location).or_else(of_mask));
        }
        if let Some(result) =
            statement.kind.result().filter(|_| !matches!(statement.kind, StatementKind::Get { .. }))
            && let Type::Tile(tile) = function.values[result].ty
            && !replaced.contains(&aliases.class(result))
        {
            let name = describe(function, Operand::Value(result));
            warnings.extend(shapes::declaration(&name, tile).map(warn));
        }
    });
    warnings
}

pub(super) fn describe(function: &Function, operand: Operand) -> String {
    match (function.name_of(operand), function.type_of(operand)) {
        (Some(name), _) => format!("`{name}`"),
        (None, Type::Tile(_)) => "the tile".into(),
        (None, Type::View(..)) => "the view".into(),
        (None, _) => "the buffer".into(),
    }
}

fn instruction(
    module: &Module,
    function: &Function,
    operation: &Operation,
) -> Instruction<'static> {
    let target: Target = module.target.unwrap_or_default();
    let argument = |&operand: &Operand| {
        let ty = function.type_of(operand);
        let facts = match (operand, ty) {
            (Operand::Value(value), Type::Tile(_)) => {
                Facts::Tile { identity: value.index(), valid: None, order: None }
            }
            (Operand::Constant(constant), _) if constant.scalar().is_integer() => {
                Facts::Integer(constant.as_integer())
            }
            _ => Facts::Unknown,
        };
        Argument { ty, name: describe(function, operand).into(), facts }
    };
    let engine = match operation.result.map(|result| function.values[result].ty) {
        Some(Type::Session(EngineChoice::Auto)) => Some(target.chip().best_dma()),
        Some(Type::Session(EngineChoice::Sdma)) => Some(Engine::Sdma),
        Some(Type::Session(EngineChoice::Urma)) => Some(Engine::Urma),
        _ => operation.route.as_ref().map(|route| route.engine),
    };
    Instruction::new(
        operation.opcode,
        engine,
        module.split_scratch(operation).0.iter().map(argument),
    )
}

/// The classes of tiles that no instruction of the chip sees in their declared shape: masks, which
/// it packs, the staging tiles of the CCU, and sessions' scratch tiles, which have their own rule.
fn replaced_tiles(function: &Function, aliases: &Aliases, family: Family) -> HashSet<usize> {
    let (mut replaced, mut kept) = (HashSet::new(), HashSet::new());
    function.body.walk(&mut |statement| {
        let StatementKind::Operation(operation) = &statement.kind else { return };
        let (row, mask) = (operation.opcode.row(), mask_operand(operation.opcode, family));
        let stages = operation.route.as_ref().is_some_and(|route| route.engine == Engine::Mte);
        for (position, operand) in operation.operands.iter().enumerate() {
            let uses = match row.role(position) {
                Role::Value => continue,
                Role::Scratch if !stages => &mut replaced,
                _ if mask == Some(position) => &mut replaced,
                _ => &mut kept,
            };
            uses.extend(operand.value().map(|value| aliases.class(value)));
        }
    });
    &replaced - &kept
}
