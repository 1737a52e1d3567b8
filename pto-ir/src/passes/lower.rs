//! Fits a module to one chip: chooses each transfer's engine, and places tiles and buffers.

use std::collections::HashSet;
use std::fmt;
use std::ops::Deref;

use super::engines::select_engines;
use super::placement::{Usage, place};
use super::rings::{self, Ring};
use super::tidy::{UnusedArithmetic, drop_unused_arithmetic};
use crate::chip::Target;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Bank, Function, Module, Opcode, Operand, Operation, Role, StatementKind, Type};
use crate::verify::Verified;

/// A verified module in which every transfer has an engine, and every allocation an offset.
#[derive(Clone, Debug)]
pub struct Lowered {
    module: Module,
    usage: Usage,
    rings: Vec<Ring>,
    warnings: Vec<Diagnostic>,
}

impl Lowered {
    /// The bytes of a bank that one block needs.
    pub fn bytes_in(&self, bank: Bank) -> u64 {
        self.usage[bank as usize]
    }

    /// The rings behind the FIFOs of a mixed kernel.
    pub fn rings(&self) -> &[Ring] {
        &self.rings
    }

    /// What the user should know about the choices that were made.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Changes the module, and verifies it again. Its engines, offsets and rings stay as they are.
    pub fn rewrite(
        mut self,
        change: impl FnOnce(&mut Module) -> Result<(), Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        change(&mut self.module)?;
        crate::verify(self.module.clone()).map(|_| self)
    }
}

impl fmt::Display for Lowered {
    /// The module as text, and a comment on the route of each ring.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.module)?;
        self.rings.iter().try_for_each(|ring| writeln!(f, "// {ring}"))
    }
}

impl Deref for Lowered {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.module
    }
}

/// Lowers a module for `target`. Engines and offsets that it already has are chosen afresh.
///
/// Up to `mte_limit` bytes, MTE has finished a put or get before a background engine would have.
pub fn lower(module: &Verified, target: Target, mte_limit: u64) -> Result<Lowered, Diagnostic> {
    lower_with(module, target, mte_limit, UnusedArithmetic::Drop)
}

/// [`lower`], with the choice to keep arithmetic that matters only if it overflows.
pub fn lower_with(
    module: &Verified,
    target: Target,
    mte_limit: u64,
    unused: UnusedArithmetic,
) -> Result<Lowered, Diagnostic> {
    if let Some(needed) = module.target.filter(|&needed| needed != target) {
        let kernel = module.kernel();
        let message =
            format!("`{}` needs an {needed}, but the world simulates an {target}", kernel.name);
        let mut error =
            Diagnostic::new(Code::InvalidLaunch, message).at(&kernel.location, "declared here");
        if module.uses_simt() && target.chip().simt_ub_bytes.is_none() {
            error = error.note(format!("the {target} cannot run SIMT code"));
        }
        return Err(error.help(format!("simulate the chip that it needs: `--target {needed}`")));
    }
    module.sides().try_for_each(|side| check_staging(side).and(check_loop_tiles(side)))?;
    let mut module = Module { target: Some(target), ..Module::clone(module) };
    if unused == UnusedArithmetic::Drop {
        module.functions.values_mut().for_each(drop_unused_arithmetic);
    }
    let warnings = module
        .functions
        .values_mut()
        .flat_map(|function| {
            [select_engines(function, target, mte_limit), function.warnings.clone()].concat()
        })
        .collect();
    let mut rings = rings::plan(&module, target)?;
    loop {
        rings::reserve_slots(&mut module, &rings);
        match place(&mut module, target) {
            Ok(usage) => return Ok(Lowered { module, usage, rings, warnings }),
            Err((bank, _))
                if rings::shrink(&mut rings, |ring| ring.ty.popped(ring.consumer).bank == bank) => {
            }
            Err((_, error)) => return Err(error),
        }
    }
}

/// Refuses a tile that is named twice in one transfer. One that arrives by a variable is caught
/// when the transfer runs.
fn check_staging(function: &Function) -> Result<(), Diagnostic> {
    let mut outcome = Ok(());
    function.body.walk(&mut |statement| {
        let Some(row) = statement.kind.opcode().map(Opcode::row).filter(|_| outcome.is_ok()) else {
            return;
        };
        let is_scratch = |&(n, x): &(usize, Operand)| {
            row.role(n) == Role::Scratch && matches!(function.type_of(x), Type::Tile(_))
        };
        let tiles: Vec<_> =
            statement.kind.operands().enumerate().filter(is_scratch).map(|(_, x)| x).collect();
        if (1..tiles.len()).any(|n| tiles[..n].contains(&tiles[n])) {
            outcome = Err(overlapping_staging().at(&statement.location, ""));
        }
    });
    outcome
}

/// Refuses to let a tile outlive the iteration that declares it. A `tile!` is one allocation, so the
/// next iteration's tile would be the same one.
fn check_loop_tiles(function: &Function) -> Result<(), Diagnostic> {
    let (mut assigned_before, mut outcome) = (HashSet::new(), Ok(()));
    function.body.walk(&mut |statement| match &statement.kind {
        StatementKind::Set { variable, .. } => assigned_before.extend([*variable]),
        StatementKind::Loop { body, .. } => {
            let (mut own_tiles, mut own_variables) = (HashSet::new(), HashSet::new());
            body.walk(&mut |inner| match inner.kind {
                StatementKind::Allocate { result, .. }
                    if matches!(function.values[result].ty, Type::Tile(_)) =>
                {
                    own_tiles.extend([result])
                }
                StatementKind::Operation(Operation { opcode, result: Some(result), .. })
                    if opcode.makes_alias() =>
                {
                    own_tiles.extend([result])
                }
                StatementKind::Get { result, variable, .. }
                    if own_variables.contains(&variable) =>
                {
                    own_tiles.extend([result])
                }
                StatementKind::Set { variable, value: Operand::Value(value), .. }
                    if own_tiles.contains(&value) =>
                {
                    own_variables.insert(variable);
                    if assigned_before.contains(&variable) {
                        let error = Diagnostic::new(
                            Code::InvalidIr,
                            "a tile that is declared in a loop cannot outlive its iteration",
                        );
                        outcome = Err(error
                            .at(&inner.location, "")
                            .help("declare two tiles before the loop, and swap them"));
                    }
                }
                _ => {}
            });
        }
        _ => {}
    });
    outcome
}

/// The error for a transfer whose staging tiles are not all different.
pub fn overlapping_staging() -> Diagnostic {
    Diagnostic::new(
        Code::InvalidTransfer,
        "the staging tiles overlap: the same tile is given twice",
    )
    .help("one is loaded while the other is stored, so declare each with a `tile!` of its own")
}
