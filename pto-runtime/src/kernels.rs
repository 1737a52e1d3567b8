//! Compiles each kernel once per process.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use pto_codegen::{Listings, Program, Variant};
use pto_ir::ir::Module;
use pto_ir::{Diagnostic, Lowered};

use crate::Target;

/// A kernel, ready to launch.
pub(crate) struct Kernel {
    pub(crate) module: Lowered,
    pub(crate) program: Program,
}

/// One instantiation of a kernel in the user's source.
#[derive(Clone, Copy)]
pub(crate) struct Definition<'a> {
    pub(crate) id: TypeId,
    pub(crate) build: &'a dyn Fn() -> Module,
}

type Compiled = Result<Arc<Kernel>, Diagnostic>;
type Cache = HashMap<(TypeId, Target, Variant), Arc<OnceLock<Compiled>>>;

pub(crate) fn compile(definition: Definition<'_>, target: Target, variant: Variant) -> Compiled {
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    // The lock is not held while compiling, so different kernels compile side by side.
    let entry = CACHE.lock().entry((definition.id, target, variant)).or_default().clone();
    let compile = || {
        let module = pto_ir::lower(&pto_ir::verify((definition.build)())?, target)?;
        let program = Program::compile(&module, variant, &mut Listings::default())?;
        Ok(Arc::new(Kernel { module, program }))
    };
    entry.get_or_init(compile).clone()
}
