//! `pto export`: one kernel, as source for the hardware.

use std::path::PathBuf;

use pto_runtime::__command::{ExportOptions, Platform};
use pto_runtime::{Ir, Model, Target};

use crate::files::{Source, print};
use crate::{Outcome, target};

/// Print a file's kernel as source for the hardware
#[derive(clap::Args)]
#[command(after_help = "Example:
  pto export send.ptoir --to cuda --out send

For a replay as well, run the kernel: pto run send.ptoir --export cuda:send ...")]
pub(crate) struct Export {
    file: PathBuf,
    /// The platform: cuda or ascend
    #[arg(long, value_name = "PLATFORM", value_parser = platform)]
    to: Platform,
    /// Write a folder instead, with the headers that the kernel needs, its launcher and a build file
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The chip [default: the file's, or ascend950]
    #[arg(long, value_name = "CHIP", value_parser = target, env = "PTO_TARGET")]
    target: Option<Target>,
    /// What the kernel assumes. Under openshmem no quiet is added
    #[arg(long, ignore_case = true, default_value = "pto", env = "PTO_MODEL")]
    model: Model,
}

fn platform(name: &str) -> Result<Platform, String> {
    Platform::from_name(name).ok_or_else(|| "expected cuda or ascend".into())
}

impl Export {
    pub(crate) fn execute(self) -> Outcome {
        let ir: Ir = Source::read(&self.file)?.ir()?;
        let options = ExportOptions {
            platform: self.to,
            adds_quiets: self.model == Model::Pto,
            overlapping: Vec::new(),
        };
        let text: String = ir.export(
            &options,
            self.target.or(ir.target()).unwrap_or_default(),
            self.out.as_deref(),
        )?;
        if self.out.is_some() { Ok(()) } else { print(&text) }
    }
}
