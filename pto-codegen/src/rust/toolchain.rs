//! Runs the user's `rustc`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use pto_math::InstructionSet;

/// A compiler that takes longer is taken to have hung.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(60);
/// Waiting with a time-out would need a handler for `SIGCHLD`, which belongs to the user's program.
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Cargo's convention: the variable `RUSTC`, or else whatever the path has.
fn program() -> OsString {
    std::env::var_os("RUSTC").filter(|name| !name.is_empty()).unwrap_or_else(|| "rustc".into())
}

/// All that `rustc` says of its version.
pub(super) fn version() -> Result<&'static str, String> {
    static VERSION: OnceLock<Result<String, String>> = OnceLock::new();
    VERSION
        .get_or_init(|| run(Command::new(program()).arg("-vV")))
        .as_deref()
        .map_err(String::clone)
}

/// All flags but the files' names. They do not depend on the processor beyond its instruction set.
pub(super) fn flags(instructions: InstructionSet) -> Vec<&'static str> {
    let mut flags = vec![
        "--edition=2021",
        "--crate-type=cdylib",
        "--crate-name=kernel",
        "-Copt-level=3",
        "-Cpanic=abort",
        "-Ccodegen-units=1",
        "-Cstrip=debuginfo",
        "-Ctarget-cpu=x86-64-v3",
    ];
    if instructions == InstructionSet::Avx512 {
        flags.push("-Ctarget-feature=+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl");
    }
    flags
}

pub(super) fn command(source: &Path, flags: &[&str]) -> Command {
    let mut command = Command::new(program());
    command.args(flags).arg(source);
    command
}

/// Runs the compiler, or a command that wraps it. Returns what that printed.
pub(super) fn run(command: &mut Command) -> Result<String, String> {
    let name = program().display().to_string();
    let (succeeded, output) =
        try_run(command).map_err(|error| format!("`{name}` cannot be run: {error}"))?;
    let complaint = output.lines().find(|line| line.starts_with("error")).or(output.lines().next());
    match succeeded {
        Some(true) => Ok(output),
        Some(false) => {
            Err(format!("`{name}` failed: {}", complaint.unwrap_or("it gave no reason")))
        }
        None => Err(format!("`{name}` took more than {} seconds", TIME_LIMIT.as_secs())),
    }
}

/// The compiler may outlive this process, so it shares none of its streams.
fn try_run(command: &mut Command) -> io::Result<(Option<bool>, String)> {
    let mut log: File = tempfile::tempfile()?;
    // Where a folder names a toolchain that is not installed, rustup would download it.
    command.env("RUSTUP_AUTO_INSTALL", "0");
    let mut child =
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < TIME_LIMIT {
        std::thread::sleep(POLL_INTERVAL);
    }
    let status = child.try_wait()?;
    if status.is_none() {
        child.kill().and_then(|()| child.wait())?;
    }
    let mut output = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut output))?;
    Ok((status.map(|status| status.success()), String::from_utf8_lossy(&output).into_owned()))
}
