//! Writes kernels as source for the hardware, with a host program that replays a simulated run.
//!
//! Export has two halves. [`prepare`] is a sequence of passes from IR to IR, which make explicit what the
//! language promises and the platform does not. The simulator runs their result, so check mode and time mode judge
//! the code that leaves. [`Files`] then prints that IR as C++, statement by statement.
//!
//! Programs depend on `pto-runtime`, which offers this as `--export`. Only that is stable.

mod ascend;
mod cpp;
mod cuda;
mod edit;
mod files;
mod folder;
mod quiets;
mod replay;
pub mod run;
mod source;
mod support;

use pto_ir::ir::Module;
use pto_ir::{Diagnostic, Lowered};

pub use self::files::Files;
pub use self::folder::check_folder;

/// The vendor's tools that an export is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Platform {
    /// CUDA C++ with NVSHMEM.
    Cuda,
    /// PTO C++ for tile code, and Ascend C for SIMT code, with CANN SHMEM.
    Ascend,
}

impl Platform {
    /// The platform that options call by this name.
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Cuda, Self::Ascend].into_iter().find(|it| it.name().eq_ignore_ascii_case(name))
    }

    /// Its name in options.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Ascend => "ascend",
        }
    }
}

/// What the passes need to know beside a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// Where the kernel goes.
    pub platform: Platform,
    /// Whether the kernel may rely on the language's own memory model. If not, it assumes only what OpenSHMEM promises.
    pub adds_quiets: bool,
    /// The pairs of parameters whose buffers overlap. All others are distinct memory.
    pub overlapping: Vec<[usize; 2]>,
}

/// Verifies a module, and lowers it for the simulated chip.
pub type Lower<'a> = &'a dyn Fn(Module) -> Result<Lowered, Diagnostic>;

/// A kernel after the passes.
pub struct Prepared {
    /// What is printed. If a pass has failed, it is the kernel as it was, which can still run.
    pub module: Lowered,
    /// Why the kernel cannot be exported, as far as the passes can tell.
    pub refusals: Vec<Diagnostic>,
}

/// Runs the platform's passes. It fails only for a kernel that cannot run in the simulator either.
pub fn prepare(
    module: Module,
    options: &Options,
    lower: Lower<'_>,
) -> Result<Prepared, Diagnostic> {
    let original: Lowered = lower(module)?;
    let outcome: Result<Lowered, Vec<Diagnostic>> = match options.platform {
        Platform::Cuda => cuda::passes::run(&original, options, lower),
        Platform::Ascend => ascend::passes::run(&original, options, lower),
    };
    Ok(match outcome {
        Ok(module) => Prepared { module, refusals: Vec::new() },
        Err(refusals) => Prepared { module: original, refusals },
    })
}
