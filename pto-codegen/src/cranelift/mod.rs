//! The first tier: prints the lane-wise IR as Cranelift's, in vectors of 128 bits, and compiles that.

mod control;
mod halves;
pub(crate) mod isa;
mod link;
mod scalars;
mod vectors;

use std::fmt::Write;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::JITModule;
use parking_lot::Mutex;

use self::link::Linker;
use crate::lanes::{self, Op};

/// Text forms of the generated code. Each that is `Some` is appended to.
#[derive(Default)]
pub struct Listings {
    /// Cranelift's IR, after its optimiser.
    pub clif: Option<String>,
    /// The host's assembly.
    pub asm: Option<String>,
}

/// Native code, which is freed when this is dropped.
pub(crate) struct Code {
    /// The address of each function.
    pub(crate) entries: Vec<usize>,
    /// An upper bound on the stack that one of them uses itself.
    pub(crate) frame_bytes: usize,
    /// The lock only makes it `Sync`.
    memory: Mutex<Option<JITModule>>,
}

impl Drop for Code {
    #[expect(unsafe_code, reason = "frees generated code")]
    fn drop(&mut self) {
        if let Some(jit) = self.memory.get_mut().take() {
            // SAFETY: code runs only while `Program::run` borrows the owner of this memory.
            unsafe { jit.free_memory() };
        }
    }
}

/// Compiles functions, which come with their names for the listings.
pub(crate) fn compile(
    isa: OwnedTargetIsa,
    functions: &[(&str, &lanes::Function)],
    symbols: &[usize],
    listings: &mut Listings,
) -> Result<Code, String> {
    let (mut linker, mut context) = (Linker::new(isa), cranelift_codegen::Context::new());
    let (mut frame_bytes, mut defined, mut trampoline) = (0, Vec::new(), None);
    let mut instructions = functions.iter().flat_map(|(_, function)| function.instructions());
    if instructions.any(|instruction| instruction.op == Op::DispatchRarely) {
        control::trampoline(&mut context.func, linker.target_config());
        trampoline = Some(linker.compile(&mut context)?);
    }
    for &(name, function) in functions {
        linker.reset(&mut context);
        context.set_disasm(listings.asm.is_some());
        let trampoline = trampoline.map(|id| linker.import(id, &mut context.func));
        control::print(function, symbols, trampoline, &mut context.func, linker.target_config());
        defined.push(linker.compile(&mut context)?);
        frame_bytes = frame_bytes.max(frame_bound(&context.func));
        let title = format!("; {name}, {} lanes", function.width);
        if let Some(clif) = &mut listings.clif {
            let _ = writeln!(clif, "{title}\n{}", context.func.display());
        }
        if let (Some(asm), Some(code)) = (&mut listings.asm, context.compiled_code()) {
            let _ = writeln!(asm, "{title}\n{}", code.vcode.as_deref().unwrap_or_default());
        }
    }
    let jit = linker.link()?;
    let entries = defined.into_iter().map(|id| jit.get_finalized_function(id) as usize).collect();
    Ok(Code { entries, frame_bytes, memory: Mutex::new(Some(jit)) })
}

/// At worst every value is a vector that is spilled. The bound also holds for the second tier,
/// which has the same slots and values, if each slot may take a cache line more.
fn frame_bound(function: &cranelift_codegen::ir::Function) -> usize {
    let slots: usize =
        function.sized_stack_slots.values().map(|slot| slot.size as usize + 64).sum();
    slots + 16 * function.dfg.num_values()
}
