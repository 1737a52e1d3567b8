//! Compiles each kernel once per process.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use pto_codegen::{Listings, Program, Variant};
use pto_export::Prepared;
use pto_ir::ir::Module;
use pto_ir::{Diagnostic, Lowered, SyncEdit};

use crate::options::Settings;
use crate::site::CallSite;
use crate::tiers::Tiers;
use crate::{Optimize, Target};

/// A kernel, ready to launch.
pub(crate) struct Kernel {
    pub(crate) module: Lowered,
    pub(crate) program: Program,
    pub(crate) tiers: Tiers,
    /// The chip rules that its IR breaks. Only check mode asks.
    pub(crate) chip_warnings: OnceLock<Vec<Diagnostic>>,
    /// Why the passes of the export could not prepare it. It then runs as it was written.
    pub(crate) refusals: Vec<Diagnostic>,
    /// The pairs of parameters that those passes were told to overlap.
    pub(crate) overlapping: Vec<[usize; 2]>,
}

/// Tells kernels apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum KernelId {
    /// The type of the function that builds it.
    Built(TypeId),
    Text(Arc<str>),
}

/// One instantiation of a kernel in the user's source.
#[derive(Clone, Copy)]
pub(crate) struct Definition<'a> {
    pub(crate) id: &'a KernelId,
    /// For the kernel behind a host call: where that stands, and the variant that it chose.
    pub(crate) host_call: Option<(CallSite, u8)>,
    pub(crate) build: &'a dyn Fn() -> Module,
}

type Compiled = Result<&'static Kernel, Diagnostic>;

/// All that a compilation depends on.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    id: KernelId,
    host_call: Option<(CallSite, u8)>,
    target: Target,
    mte_limit: u64,
    optimize: Optimize,
    variant: Variant,
    export: Option<pto_export::Options>,
    omit: Option<(String, usize)>,
    edits: Vec<SyncEdit>,
}

/// Verifies a module, and lowers it for a launch.
fn lower(module: Module, settings: &Settings, variant: Variant) -> Result<Lowered, Diagnostic> {
    let Settings { target, mte_limit, .. } = *settings;
    pto_ir::lower_with(&pto_ir::verify(module)?, target, mte_limit, variant.unused_arithmetic())
}

/// The module that a launch runs: lowered, and if it is to be exported, as the passes leave it.
pub(crate) fn prepare(
    module: Module,
    settings: &Settings,
    variant: Variant,
    export: Option<&pto_export::Options>,
) -> Result<Prepared, Diagnostic> {
    let lower = |module: Module| lower(module, settings, variant);
    let omit = |module: &mut Module| {
        if let Some((_, n)) =
            settings.omit.as_ref().filter(|(name, _)| *name == module.kernel().name)
            && let Some((opcode, location)) = pto_ir::omit_synchronisation(module, *n)
        {
            eprintln!("omitted: {opcode} at {location}");
        }
        Ok(())
    };
    let prepared: Prepared = match export {
        Some(options) => pto_export::prepare(module, options, &lower)?,
        None => Prepared { module: lower(module)?, refusals: Vec::new() },
    };
    match settings.omit {
        Some(_) => Ok(Prepared { module: prepared.module.rewrite(omit)?, ..prepared }),
        None => Ok(prepared),
    }
}

pub(crate) fn compile(
    definition: Definition<'_>,
    settings: &Settings,
    variant: Variant,
    export: Option<&pto_export::Options>,
    edits: &[SyncEdit],
) -> Compiled {
    static CACHE: LazyLock<Mutex<HashMap<Key, Arc<OnceLock<Compiled>>>>> =
        LazyLock::new(Mutex::default);
    let Settings { target, mte_limit, optimize, ref omit, .. } = *settings;
    let (id, host_call, omit) = (definition.id.clone(), definition.host_call, omit.clone());
    let key = Key {
        id,
        host_call,
        target,
        mte_limit,
        optimize,
        variant,
        export: export.cloned(),
        omit,
        edits: edits.into(),
    };
    // The lock is not held while compiling, so different kernels compile side by side.
    let entry = CACHE.lock().entry(key).or_default().clone();
    let compile = || {
        let Prepared { mut module, refusals } =
            prepare((definition.build)(), settings, variant, export)?;
        if !edits.is_empty() {
            module = module.rewrite(|module| {
                pto_ir::edit_synchronisation(module, edits);
                Ok(())
            })?;
        }
        let program = Program::compile(&module, variant, &mut Listings::default())?;
        let (tiers, chip_warnings) = (Tiers::new(optimize, &program), OnceLock::new());
        let overlapping: Vec<[usize; 2]> =
            export.map(|options| options.overlapping.clone()).unwrap_or_default();
        let kernel = Kernel { module, program, tiers, chip_warnings, refusals, overlapping };
        // The cache never forgets, so reports may keep references into a kernel.
        Ok(&*Box::leak(Box::new(kernel)))
    };
    entry.get_or_init(compile).clone()
}
