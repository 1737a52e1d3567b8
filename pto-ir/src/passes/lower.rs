//! Fits a module to one chip: chooses each transfer's engine and places buffers in UB.

use std::ops::Deref;

use crate::chip::{Target, UB_ALIGNMENT};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Engine, ExecutionMode, Function, Module, Opcode, Route, Scope, StatementKind};
use crate::verify::Verified;

/// A verified module in which every transfer has an engine and every UB buffer an offset.
#[derive(Clone, Debug)]
pub struct Lowered {
    module: Module,
    ub_bytes: u64,
}

impl Lowered {
    /// The bytes of UB that one block needs.
    pub fn ub_bytes(&self) -> u64 {
        self.ub_bytes
    }
}

impl Deref for Lowered {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.module
    }
}

/// Lowers a module for `target`. Engines and offsets that it already has are chosen afresh.
pub fn lower(module: &Verified, target: Target) -> Result<Lowered, Diagnostic> {
    if let Some(needed) = module.target.filter(|&needed| needed != target) {
        let kernel = module.kernel();
        let message =
            format!("`{}` needs an {needed}, but the world simulates an {target}", kernel.name);
        let mut error =
            Diagnostic::new(Code::InvalidLaunch, message).at(&kernel.location, "declared here");
        if uses_simt(module) && target.chip().simt_ub_bytes.is_none() {
            error = error.note(format!("the {target} cannot run SIMT code"));
        }
        return Err(error.help(format!("simulate the chip that it needs: `--target {needed}`")));
    }
    let mut module = Module { target: Some(target), ..Module::clone(module) };
    module.functions.values_mut().for_each(select_engines);
    let ub_bytes = place_buffers(&mut module, target)?;
    Ok(Lowered { module, ub_bytes })
}

fn uses_simt(module: &Module) -> bool {
    module.functions.iter().any(|(_, function)| function.mode != ExecutionMode::Vector)
}

fn select_engines(function: &mut Function) {
    let mode = function.mode;
    function.body.walk_mut(&mut |statement| {
        let StatementKind::Operation(operation) = &mut statement.kind else { return };
        let reason = match operation.opcode {
            Opcode::Transfer(_) if mode == ExecutionMode::Vector => "the core copies through UB",
            Opcode::Transfer(transfer) => match transfer.scope {
                Scope::Thread => "SIMT RMA: the calling thread copies",
                Scope::Warp => "SIMT RMA: the warp's threads share the copy",
                Scope::Block => "SIMT RMA: the block's threads share the copy",
            },
            opcode if opcode.is_remote() => "a single element",
            _ => return,
        };
        operation.route = Some(Route { engine: Engine::Mte, reason: reason.into() });
    });
}

/// Returns the bytes used. The kernel's buffers come first; the functions that it calls run one
/// at a time, so they share the space after them.
fn place_buffers(module: &mut Module, target: Target) -> Result<u64, Diagnostic> {
    let chip = target.chip();
    let capacity = chip.simt_ub_bytes.filter(|_| uses_simt(module)).unwrap_or(chip.ub_bytes);
    let (mut kernel_end, mut used) = (None, 0);
    for function in module.functions.values_mut() {
        let mut end = kernel_end.unwrap_or(0u128);
        let mut first_misfit = None;
        function.body.walk_mut(&mut |statement| {
            if let StatementKind::Allocate { result, len, offset } = &mut statement.kind {
                let bytes =
                    u128::from(*len) * u128::from(function.values[*result].ty.element().size());
                *offset = Some(end as u64);
                end += bytes.next_multiple_of(UB_ALIGNMENT.into());
                if end > capacity.into() {
                    first_misfit.get_or_insert((statement.location.clone(), bytes));
                }
            }
        });
        if let Some((location, bytes)) = first_misfit {
            let name = &function.name;
            let message =
                format!("`{name}` needs {end} bytes of UB, but the {target} gives it {capacity}");
            return Err(Diagnostic::new(Code::OutOfMemory, message)
                .at(&location, format!("these {bytes} bytes do not fit"))
                .help("use smaller buffers, or reuse one"));
        }
        kernel_end.get_or_insert(end);
        used = used.max(end as u64);
    }
    Ok(used)
}
