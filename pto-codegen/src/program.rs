//! Compiles a module, and runs the result.

#![expect(unsafe_code, reason = "calls generated code")]

use std::fmt::Write;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::JITModule;
use cranelift_module::FuncId;
use parking_lot::Mutex;
use pto_ir::ir::{FunctionId, Table};
use pto_ir::{Code, Diagnostic, Location, Lowered};

use crate::abi::{Entry, Frame, Geometry, Invocation};
use crate::device::{Device, Stop};
use crate::emit::{self, Tables};
use crate::exits::store_results_at_exits;
use crate::isa;
use crate::link::Linker;
use crate::plan::{Cooperation, Plan, Variant};

/// Text forms of the generated code. Each that is `Some` is appended to.
#[derive(Default)]
pub struct Listings {
    /// Cranelift's IR, after its optimiser.
    pub clif: Option<String>,
    /// The host's assembly.
    pub asm: Option<String>,
}

struct Compiled {
    entry: Entry,
    cooperation: Cooperation,
    returns: Vec<Location>,
}

/// Native code for every function of a module.
pub struct Program {
    functions: Table<FunctionId, Compiled>,
    tables: Tables,
    frame_bytes: usize,
    _code: Memory,
}

/// Frees the code when dropped. The lock only makes it `Sync`.
struct Memory(Mutex<Option<JITModule>>);

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(jit) = self.0.get_mut().take() {
            // SAFETY: code runs only while `Program::run` borrows the owner of this memory.
            unsafe { jit.free_memory() };
        }
    }
}

impl Program {
    /// Compiles every function of `module`.
    pub fn compile(
        module: &Lowered,
        variant: Variant,
        listings: &mut Listings,
    ) -> Result<Self, Diagnostic> {
        let program = isa::host().and_then(|isa| Self::try_compile(isa, module, variant, listings));
        program.map_err(|cause| {
            let kernel = module.kernel();
            Diagnostic::new(
                Code::Internal,
                format!("cannot compile `{}` for this host", kernel.name),
            )
            .at(&kernel.location, "")
            .note(cause)
        })
    }

    /// For tests: compiles as for an older processor, which has only these of the host's extensions.
    #[doc(hidden)]
    pub fn compile_with_extensions(
        module: &Lowered,
        variant: Variant,
        extensions: &[&str],
    ) -> Result<Self, String> {
        Self::try_compile(
            isa::with_extensions(extensions)?,
            module,
            variant,
            &mut Listings::default(),
        )
    }

    fn try_compile(
        isa: OwnedTargetIsa,
        module: &Lowered,
        variant: Variant,
        listings: &mut Listings,
    ) -> Result<Self, String> {
        let mut linker = Linker::new(isa);
        let mut module = pto_ir::ir::Module::clone(module);
        for function in module.functions.values_mut().filter(|function| function.mode.is_simt()) {
            *function = store_results_at_exits(function);
        }
        let module = &module;
        let (mut tables, mut frame_bytes, mut defined) = (Tables::default(), 0, Vec::new());
        let mut context = cranelift_codegen::Context::new();
        let trampoline = if emit::needs_trampoline(module) {
            emit::trampoline(&mut context.func, linker.target_config());
            Some(linker.compile(&mut context)?)
        } else {
            None
        };
        for (id, function) in module.functions.iter() {
            linker.reset(&mut context);
            context.set_disasm(listings.asm.is_some());
            let plan = Plan::new(module, id, variant);
            let trampoline = trampoline.map(|id| linker.import(id, &mut context.func));
            emit::function(
                function,
                &plan,
                &mut context.func,
                linker.target_config(),
                trampoline,
                &mut tables,
            );
            defined.push((linker.compile(&mut context)?, plan.cooperation, plan.returns));
            frame_bytes = frame_bytes.max(frame_bound(&context.func));
            let title = format!("; {}, {} lanes", function.name, plan.width);
            if let Some(clif) = &mut listings.clif {
                let _ = writeln!(clif, "{title}\n{}", context.func.display());
            }
            if let (Some(asm), Some(code)) = (&mut listings.asm, context.compiled_code()) {
                let _ = writeln!(asm, "{title}\n{}", code.vcode.as_deref().unwrap_or_default());
            }
        }
        let jit = linker.link()?;
        let compiled = |(id, cooperation, returns): (FuncId, _, _)| Compiled {
            // SAFETY: the emitter gives every function this signature.
            entry: unsafe {
                std::mem::transmute::<*const u8, Entry>(jit.get_finalized_function(id))
            },
            cooperation,
            returns,
        };
        let functions = defined.into_iter().map(compiled).collect();
        Ok(Self { functions, tables, frame_bytes, _code: Memory(Mutex::new(Some(jit))) })
    }

    /// Whom the threads of one function may wait for.
    pub fn cooperation(&self, function: FunctionId) -> Cooperation {
        self.functions[function].cooperation
    }

    /// Whether any function may wait for another block or PE.
    pub fn waits_for_others(&self) -> bool {
        self.functions.iter().any(|(_, function)| function.cooperation == Cooperation::World)
    }

    /// The statement that a [`Caller`](crate::Caller) with this `site` stands at.
    pub fn location(&self, site: u32) -> &Location {
        &self.tables.sites[site as usize].location
    }

    /// An upper bound on the stack that one generated function uses itself.
    pub fn frame_bytes(&self) -> usize {
        self.frame_bytes
    }

    /// The `return` statements of a function that others may be waiting for.
    pub fn returns(&self, function: FunctionId) -> &[Location] {
        &self.functions[function].returns
    }

    /// Runs some threads of one block of `function`. The result has a bit for each of its
    /// [`returns`](Self::returns) that was taken.
    ///
    /// # Safety
    /// The geometry must suit the [`Variant`] that was compiled. `arguments` must match the
    /// function's parameters, each buffer in them must be aligned, valid memory, and `ub` must
    /// point to the UB that the module needs. All must stay so until the call returns.
    #[inline]
    pub unsafe fn run(
        &self,
        function: FunctionId,
        invocation: &Invocation,
        device: &mut dyn Device,
    ) -> Result<u64, Stop> {
        let first_position =
            Geometry::position(invocation.geometry.threads, invocation.first_thread);
        let mut frame = Frame {
            invocation: *invocation,
            first_position,
            status: 0,
            unwritten: 0,
            instructions: 0,
            polled: [0; 2],
            traced: 0,
            returns: 0,
            sites: &self.tables.sites,
            device,
        };
        // SAFETY: the code checks every access against the bounds that the caller vouches for.
        if unsafe { (self.functions[function].entry)(&raw mut frame) } != 0 {
            return Err(Stop);
        }
        if frame.instructions != 0 {
            frame.device.spend(frame.instructions);
        }
        Ok(frame.returns)
    }
}

/// At worst every value is a vector that is spilled.
fn frame_bound(function: &cranelift_codegen::ir::Function) -> usize {
    let slots: usize =
        function.sized_stack_slots.values().map(|slot| slot.size as usize + 16).sum();
    slots + 16 * function.dfg.num_values()
}
