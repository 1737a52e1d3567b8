//! Compiles each kernel once per process.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use pto_codegen::{Listings, Program, Variant};
use pto_ir::ir::Module;
use pto_ir::{Diagnostic, Lowered};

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
type Cache = HashMap<
    (KernelId, Option<(CallSite, u8)>, (Target, u64, Optimize), Variant, Option<(String, usize)>),
    Arc<OnceLock<Compiled>>,
>;

/// Verifies a module, and lowers it for a launch.
pub(crate) fn lower(
    module: Module,
    settings: &Settings,
    variant: Variant,
) -> Result<Lowered, Diagnostic> {
    let Settings { target, mte_limit, .. } = *settings;
    pto_ir::lower_with(&pto_ir::verify(module)?, target, mte_limit, variant.unused_arithmetic())
}

pub(crate) fn compile(
    definition: Definition<'_>,
    settings: &Settings,
    variant: Variant,
) -> Compiled {
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    let Settings { target, mte_limit, optimize, ref omit, .. } = *settings;
    let key = (
        definition.id.clone(),
        definition.host_call,
        (target, mte_limit, optimize),
        variant,
        omit.clone(),
    );
    // The lock is not held while compiling, so different kernels compile side by side.
    let entry = CACHE.lock().entry(key).or_default().clone();
    let compile = || {
        let mut module = (definition.build)();
        if let Some((_, n)) = omit.as_ref().filter(|(name, _)| *name == module.kernel().name)
            && let Some((opcode, location)) = pto_ir::omit_synchronisation(&mut module, *n)
        {
            eprintln!("omitted: {opcode} at {location}");
        }
        let module = lower(module, settings, variant)?;
        let program = Program::compile(&module, variant, &mut Listings::default())?;
        let tiers = Tiers::new(optimize, &program);
        // The cache never forgets, so reports may keep references into a kernel.
        Ok(&*Box::leak(Box::new(Kernel { module, program, tiers, chip_warnings: OnceLock::new() })))
    };
    entry.get_or_init(compile).clone()
}
