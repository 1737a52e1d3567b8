//! The `pto` command, run as a user runs it.

mod export;
mod running;
mod text;
mod tiers;
mod warnings;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

/// Runs in `folder`, with `input` on standard input. `NUMPY` stands for the folder of NumPy's files.
fn pto_in(folder: &Path, line: &str, input: &[u8]) -> Ran {
    let words = line.split_whitespace().map(|word| word.replace("NUMPY", NUMPY));
    let mut command = Command::new(env!("CARGO_BIN_EXE_pto"));
    command
        .args(words)
        .current_dir(folder)
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // It may well stop reading.
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { status: output.status.code().unwrap(), stdout, stderr }
}

fn pto(line: &str, input: &str) -> Ran {
    pto_in(Path::new(env!("CARGO_TARGET_TMPDIR")), line, input.as_bytes())
}

const NUMPY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/numpy");

impl Ran {
    #[track_caller]
    fn output(self) -> String {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    fn fails(self, status: i32, phrase: &str) {
        assert!(
            self.status == status && self.stderr.contains(phrase),
            "{}: {}",
            self.status,
            self.stderr
        );
    }
}

/// Doubles each element.
fn double(element: &str) -> String {
    format!(
        "ptoir 1
target ascend950

simt(64) @double(%x: gm<{element}>) {{
  %i: u32 = pto.id.thread_idx.x
  %old: {element} = pto.mem.load %x, %i // A comment.
  %new: {element} = add %old, %old
  pto.mem.store %x, %i, %new
}}
"
    )
}

#[test]
fn explain_knows_every_code() {
    let listed = pto("explain", "").output();
    let mut listed = Vec::from_iter(listed.lines());
    listed.sort();
    assert_eq!(listed, Vec::from_iter(pto_ir::Code::ALL.iter().map(|code| code.name())));
    assert!(pto("explain error[out-of-memory]", "").output().contains("See Chips."));
    pto("explain race", "").fails(2, "`pto explain` lists them");
}

#[test]
fn targets_lists_the_chips_and_prints_their_profiles() {
    assert!(
        pto("targets", "")
            .output()
            .contains("ascend950 (default)\n  64 vector cores, 32 cube cores")
    );
    let profile: pto_runtime::Profile =
        pto("targets --profile-of Ascend910C", "").output().parse().unwrap();
    assert_eq!(profile.target(), pto_runtime::Target::Ascend910C);
}

#[test]
fn new_makes_a_crate_and_overwrites_nothing() {
    let folder = tempfile::tempdir().unwrap();
    pto_in(folder.path(), "new ring", b"").output();
    let manifest = std::fs::read_to_string(folder.path().join("ring/Cargo.toml")).unwrap();
    assert!(manifest.contains("name = \"ring\"") && manifest.contains("pto-runtime = { path = "));
    pto_in(folder.path(), "new ring", b"").fails(2, "exists");
    pto_in(folder.path(), "new 9lives", b"").fails(2, "cannot name a crate");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output =
        Command::new(env!("CARGO_BIN_EXE_pto")).arg("explain").stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}
