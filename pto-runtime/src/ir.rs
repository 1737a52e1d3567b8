//! A kernel's IR, as users see it.

use std::fmt;
use std::str::FromStr;

use pto_ir::ir::Module;

use crate::timing::mte_limit;
use crate::{Error, Profile, Result, Target};

/// A kernel and the functions that it calls.
///
/// `Display` writes the `.ptoir` text form, and `FromStr` reads it back to an equal value.
#[derive(Clone, PartialEq, Eq)]
pub struct Ir(Module);

/// Wraps what a kernel built.
pub fn ir(module: Module) -> Ir {
    Ir(module)
}

impl Ir {
    /// Checks scopes and types, and that the kernel uses only what its mode and chip have.
    pub fn verify(&self) -> Result<()> {
        pto_ir::verify(self.0.clone())?;
        Ok(())
    }

    /// The IR as it is compiled for `target`, with an engine for each transfer and an offset for
    /// each buffer in UB.
    pub fn lower(&self, target: Target) -> Result<Self> {
        let lowered = pto_ir::lower(
            &pto_ir::verify(self.0.clone())?,
            target,
            mte_limit(&Profile::builtin(target)),
        )?;
        Ok(Self(Module::clone(&lowered)))
    }
}

impl FromStr for Ir {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self(text.parse()?))
    }
}

impl fmt::Display for Ir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Ir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
