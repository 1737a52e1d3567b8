//! The `pto` command.

mod arguments;
mod explain;
mod export;
mod files;
mod new;
mod run;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use pto_runtime::__command::WarningOptions;
use pto_runtime::{Dump, Ir, Profile, Target};

use crate::files::{Source, print};

const EXAMPLES: &str = "Examples:
  pto new ring                               Make a crate with a kernel and a test
  PTO_DUMP=ir PTO_DUMP_DIR=. cargo run       Write its kernels to .ptoir files
  pto verify pass_on.ptoir --target ascend910b
  pto lower pass_on.ptoir --emit asm
  pto run pass_on.ptoir --pes 4 --arg inbox=zeros:64 --arg message=in{pe}.npy --out inbox=out.npy
  pto export pass_on.ptoir --to cuda
  pto explain data-race

A FILE of `-` is standard input. The exit status is 1 for a fault, and 2 for bad usage.";

/// Verifies, formats, lowers, runs and exports kernels in the .ptoir text form, on simulated cards.
#[derive(Parser)]
#[command(name = "pto", version, after_help = EXAMPLES)]
enum Command {
    /// Check that a file parses, and breaks no rule
    #[command(after_help = "Example:\n  pto verify send.ptoir --target ascend910b --deny-warnings")]
    Verify {
        file: PathBuf,
        /// Also warn of what this chip would refuse, as far as that needs no data
        #[arg(long, value_name = "CHIP", value_parser = target, env = "PTO_TARGET")]
        target: Option<Target>,
        #[command(flatten)]
        warnings: WarningOptions,
    },
    /// Print a file in the standard layout, with its comments
    Fmt {
        file: PathBuf,
        /// Rewrite the file instead
        #[arg(long, conflicts_with = "check")]
        write: bool,
        /// Print nothing, and fail unless the file is laid out so already
        #[arg(long)]
        check: bool,
    },
    /// Print a stage of a file's compilation
    #[command(after_help = "Example:\n  pto lower send.ptoir --target ascend910b --emit lowered")]
    Lower {
        file: PathBuf,
        /// The chip [default: the profile's, the file's, or ascend950]
        #[arg(long, value_name = "CHIP", value_parser = target, env = "PTO_TARGET")]
        target: Option<Target>,
        /// A chip profile, which decides between engines
        #[arg(long, value_name = "FILE", env = "PTO_PROFILE")]
        profile: Option<PathBuf>,
        #[arg(long, default_value = "lowered")]
        emit: Stage,
    },
    Run(Box<run::Run>),
    Export(export::Export),
    /// Say what an error or a warning means, or list them all
    Explain {
        code: Option<String>,
    },
    /// List the chips that can be simulated
    Targets {
        /// Print this chip's built-in profile instead, to edit and pass to --profile
        #[arg(long, value_name = "CHIP", value_parser = target)]
        profile_of: Option<Target>,
    },
    New(new::New),
}

#[derive(Clone, Copy, ValueEnum)]
enum Stage {
    /// The IR with engines chosen and tiles placed
    Lowered,
    /// Cranelift's IR
    Clif,
    /// The host's assembly
    Asm,
    /// The Rust that the second tier builds for this host
    Rust,
}

/// Why a command has failed.
enum Failure {
    Usage(String),
    Other(String),
    Library(pto_runtime::Error),
}

impl From<pto_runtime::Error> for Failure {
    fn from(error: pto_runtime::Error) -> Self {
        Self::Library(error)
    }
}

type Outcome<T = ()> = Result<T, Failure>;

fn target(name: &str) -> Result<Target, String> {
    Target::from_name(&name.to_lowercase()).ok_or_else(|| "`pto targets` lists the chips".into())
}

fn format(source: &Source, write: bool, check: bool) -> Outcome {
    let formatted = Ir::format(&source.text, &source.name)?;
    match &source.path {
        _ if check && formatted != source.text => {
            Err(Failure::Other(format!("{} is not in the standard layout", source.name)))
        }
        _ if check => Ok(()),
        Some(path) if write => files::write_all([(path.clone(), formatted.into_bytes())]),
        _ => print(&formatted),
    }
}

fn lower(ir: &Ir, target: Option<Target>, profile: Option<PathBuf>, stage: Stage) -> Outcome {
    let profile = profile.map_or_else(
        || Ok(Profile::builtin(target.or(ir.target()).unwrap_or_default())),
        Profile::read,
    )?;
    if let Some(target) = target.filter(|&target| target != profile.target()) {
        return Err(Failure::Usage(format!(
            "the profile is for an {}, and not for an {target}",
            profile.target()
        )));
    }
    let stage = match stage {
        Stage::Lowered => Dump::Lowered,
        Stage::Clif => Dump::Clif,
        Stage::Asm => Dump::Asm,
        Stage::Rust => Dump::Rust,
    };
    print(&ir.emit(stage, &profile)?)
}

fn targets() -> String {
    let entry = |&target: &Target| {
        let remark = if target == Target::default() { " (default)" } else { "" };
        format!("{target}{remark}\n  {}\n", target.describe().replace('\n', "\n  "))
    };
    Target::ALL.iter().map(entry).collect()
}

fn execute(command: Command) -> Outcome {
    match command {
        Command::Verify { file, target, warnings } => {
            warnings.verify(&Source::read(&file)?.ir()?, target)?.iter().for_each(report);
            Ok(())
        }
        Command::Fmt { file, write, check } => format(&Source::read(&file)?, write, check),
        Command::Lower { file, target, profile, emit } => {
            lower(&Source::read(&file)?.ir()?, target, profile, emit)
        }
        Command::Run(run) => run.execute(),
        Command::Export(export) => export.execute(),
        Command::Explain { code } => print(&explain::explain(code.as_deref())?),
        Command::Targets { profile_of } => {
            print(&profile_of.map_or_else(targets, |target| Profile::builtin(target).to_string()))
        }
        Command::New(new) => new.execute(),
    }
}

/// A kernel prints by `print!`, which panics on a closed pipe. The runtime makes an error of that.
fn hide_printing_panics() {
    let show = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.payload_as_str().is_some_and(|text| text.starts_with("failed printing to")) {
            show(panic);
        }
    }));
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
fn report(text: impl std::fmt::Display) {
    let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{text}\n").as_bytes());
}

fn main() -> ExitCode {
    hide_printing_panics();
    let (text, status) = match execute(Command::parse()) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Usage(message)) => (format!("error: {message}"), 2),
        Err(Failure::Other(message)) => (format!("error: {message}"), 1),
        Err(Failure::Library(error)) => (error.to_string(), error.exit_code()),
    };
    report(text);
    status.into()
}
