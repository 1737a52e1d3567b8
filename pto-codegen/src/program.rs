//! Compiles a module, and runs the result.

#![expect(unsafe_code, reason = "calls generated code")]

use std::sync::OnceLock;

use cranelift_codegen::isa::OwnedTargetIsa;
use pto_ir::ir::{Entity, FunctionId, Table};
use pto_ir::{Code, Diagnostic, Location, Lowered};
use pto_math::InstructionSet;

use crate::abi::{Entry, Frame, Geometry, Invocation};
use crate::cranelift::{self, Listings, isa};
use crate::device::{Device, Stop};
use crate::emit::{self, Tables};
use crate::exits::store_results_at_exits;
use crate::plan::{Cooperation, Joining, Plan, Variant};
use crate::{lanes, rust};

struct Compiled {
    cooperation: Cooperation,
    shows_order: bool,
    joining: Joining,
    returns: Vec<Location>,
}

/// How the second tier's code came about.
#[derive(Clone, Copy, Debug)]
pub struct SecondTier {
    /// What it was built for.
    pub instructions: InstructionSet,
    /// Whether an earlier run had built it.
    pub was_cached: bool,
}

/// Native code for every function of a module.
pub struct Program {
    functions: Table<FunctionId, Compiled>,
    tables: Tables,
    first_tier: cranelift::Code,
    /// What the second tier takes: SIMT functions without probes, with their positions.
    optimizable: Vec<(usize, lanes::Function)>,
    second_tier: OnceLock<Result<(rust::Library, SecondTier), String>>,
}

impl Program {
    /// Compiles every function of `module` with Cranelift.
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
        let mut module = pto_ir::ir::Module::clone(module);
        for function in module.functions.values_mut().filter(|function| function.mode.is_simt()) {
            *function = store_results_at_exits(function);
        }
        let (mut tables, mut functions, mut emitted) =
            (Tables::default(), Table::default(), Vec::new());
        for (id, function) in module.functions.iter() {
            let plan = Plan::new(&module, id, variant);
            emitted.push((function, emit::function(&module, function, &plan, &mut tables)));
            let joining: Joining = plan.joining();
            let Plan { cooperation, shows_order, returns, .. } = plan;
            functions.push(Compiled { cooperation, shows_order, joining, returns });
        }
        let named = Vec::from_iter(emitted.iter().map(|(function, code)| (&*function.name, code)));
        let first_tier = cranelift::compile(isa, &named, &tables.symbols, listings)?;
        // Vector and cube code spends its time in tile instructions, which are compiled already.
        let optimizable =
            emitted.into_iter().enumerate().filter_map(|(position, (function, code))| {
                (function.mode.is_simt() && !variant.has_probes()).then_some((position, code))
            });
        let optimizable = optimizable.collect();
        Ok(Self { functions, tables, first_tier, optimizable, second_tier: OnceLock::new() })
    }

    /// Whether the second tier has anything to work on.
    pub fn is_optimizable(&self) -> bool {
        !self.optimizable.is_empty()
    }

    fn print(&self, widest: InstructionSet) -> Result<rust::Source, String> {
        match self.is_optimizable() {
            true => rust::print(&self.optimizable, widest),
            false => Err("the second tier takes only SIMT code in run mode".into()),
        }
    }

    /// The Rust that the second tier builds, or why there is none.
    pub fn source(&self, widest: InstructionSet) -> Result<String, String> {
        self.print(widest).map(|source| source.text)
    }

    /// Builds the second tier, with no instructions beyond `widest`, unless that has been tried. Blocks
    /// that start after this use it. If it fails, they go on with Cranelift's code.
    pub fn optimize(&self, widest: InstructionSet) {
        self.second_tier.get_or_init(|| {
            let source = self.print(widest.min(InstructionSet::host()))?;
            let library = rust::Library::of(&source, self.first_tier.entries.len())?;
            let tier =
                SecondTier { instructions: source.instructions, was_cached: library.was_cached };
            Ok((library, tier))
        });
    }

    /// The outcome of [`optimize`](Self::optimize), once it has one. An error says why there is no code.
    pub fn second_tier(&self) -> Option<Result<SecondTier, &str>> {
        Some(self.second_tier.get()?.as_ref().map(|&(_, tier)| tier).map_err(String::as_str))
    }

    #[inline]
    fn entry(&self, function: FunctionId) -> Entry {
        let optimized = match self.second_tier.get() {
            Some(Ok((library, _))) => library.entries[function.index()],
            _ => None,
        };
        let address = optimized.unwrap_or(self.first_tier.entries[function.index()]);
        // SAFETY: both tiers give every function this signature.
        unsafe { std::mem::transmute::<usize, Entry>(address) }
    }

    /// Whom the threads of one function may wait for.
    pub fn cooperation(&self, function: FunctionId) -> Cooperation {
        self.functions[function].cooperation
    }

    /// Whether a function has atomics, or anything else whose result can depend on the order of its threads.
    pub fn shows_order(&self, function: FunctionId) -> bool {
        self.functions[function].shows_order
    }

    /// How the kernel's blocks may be run together.
    pub fn joining(&self) -> Joining {
        self.functions[FunctionId::new(0)].joining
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
        self.first_tier.frame_bytes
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
        if unsafe { self.entry(function)(&raw mut frame, self.tables.symbols.as_ptr()) } != 0 {
            return Err(Stop);
        }
        if frame.instructions != 0 {
            frame.device.spend(frame.instructions);
        }
        Ok(frame.returns)
    }
}
