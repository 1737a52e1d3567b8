//! Compiles a module's functions, and then places them all in one mapping.
//!
//! One generated function calls another by a 32-bit distance. Separate allocations, which the JIT
//! makes by default, can lie further apart than that once a large buffer exists. A call by full
//! address would need a register, which makes loops spill more. So nothing is placed until the size
//! of the whole is known. Rust functions and data are always reached by their full addresses.

use cranelift_codegen::Context;
use cranelift_codegen::ir::{
    self as clif, ExtFuncData, ExternalName, FuncRef, Signature, UserExternalName,
};
use cranelift_codegen::isa::{OwnedTargetIsa, TargetFrontendConfig};
use cranelift_jit::{ArenaMemoryProvider, JITModule};
use cranelift_module::{FuncId, Module, ModuleReloc};

/// The arena rounds each function up to whole pages, and no common page is larger.
const MAX_PAGE_BYTES: usize = 64 << 10;
/// On AArch64 the JIT reserves room for a veneer after a function, for each call in it.
const MAX_VENEER_BYTES: usize = 32;

struct MachineCode {
    signature: Signature,
    alignment: u64,
    bytes: Vec<u8>,
    relocations: Vec<ModuleReloc>,
}

/// Functions that have been compiled, but have no address yet. A [`FuncId`] is a position here.
pub(crate) struct Linker {
    isa: OwnedTargetIsa,
    functions: Vec<MachineCode>,
}

impl Linker {
    pub(crate) fn new(isa: OwnedTargetIsa) -> Self {
        Self { isa, functions: Vec::new() }
    }

    pub(crate) fn target_config(&self) -> TargetFrontendConfig {
        self.isa.frontend_config()
    }

    /// Empties `context` for the next function.
    pub(crate) fn reset(&self, context: &mut Context) {
        context.clear();
        context.func.signature.call_conv = self.isa.default_call_conv();
    }

    /// Lets `caller` call a function that has been compiled.
    pub(crate) fn import(&self, callee: FuncId, caller: &mut clif::Function) -> FuncRef {
        let signature =
            caller.import_signature(self.functions[callee.as_u32() as usize].signature.clone());
        // `cranelift_module` keeps functions in namespace 0.
        let name = caller.declare_imported_user_function(UserExternalName::new(0, callee.as_u32()));
        let name = ExternalName::user(name);
        caller.import_function(ExtFuncData { name, signature, colocated: true, patchable: false })
    }

    pub(crate) fn compile(&mut self, context: &mut Context) -> Result<FuncId, String> {
        let id = FuncId::from_u32(self.functions.len() as u32);
        context
            .compile(&*self.isa, &mut Default::default())
            .map_err(|error| format!("{:?}", error.inner))?;
        let code = &context.compiled_code().expect("it has just been compiled").buffer;
        let relocation = |relocation| ModuleReloc::from_mach_reloc(relocation, &context.func, id);
        self.functions.push(MachineCode {
            signature: context.func.signature.clone(),
            alignment: code.alignment.into(),
            bytes: code.data().to_vec(),
            relocations: code.relocs().iter().map(relocation).collect(),
        });
        Ok(id)
    }

    /// Makes the functions executable. They keep their ids.
    pub(crate) fn link(self) -> Result<JITModule, String> {
        let bound = |code: &MachineCode| {
            (code.bytes.len() + code.relocations.len() * MAX_VENEER_BYTES)
                .next_multiple_of(MAX_PAGE_BYTES)
        };
        let arena = ArenaMemoryProvider::new_with_size(self.functions.iter().map(bound).sum())
            .map_err(|error| error.to_string())?;
        let mut builder = super::isa::jit_builder(self.isa);
        builder.memory_provider(Box::new(arena));
        let mut jit = JITModule::new(builder);
        for code in &self.functions {
            let id = jit
                .declare_anonymous_function(&code.signature)
                .map_err(|error| error.to_string())?;
            jit.define_function_bytes(id, code.alignment, &code.bytes, &code.relocations)
                .map_err(|error| error.to_string())?;
        }
        jit.finalize_definitions().map_err(|error| error.to_string())?;
        Ok(jit)
    }
}
