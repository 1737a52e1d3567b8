//! An export in a folder of its own, and the commands that a user gives there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use pto_runtime::prelude::*;
use pto_runtime::{Ir, Optimize};

pub(crate) struct Export {
    folder: tempfile::TempDir,
    pes: u32,
}

/// What a command has printed.
pub(crate) struct Ran {
    pub(crate) has_succeeded: bool,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Export {
    /// An empty folder, for a run on so many PEs.
    pub(crate) fn new(pes: u32) -> Self {
        Self { folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), pes }
    }

    #[track_caller]
    pub(crate) fn cuda(pes: u32, program: impl Fn(&Pe) -> Result<()> + Sync) -> Self {
        let export = Self::new(pes);
        World::new(pes)
            .optimize(Optimize::Off)
            .export(export.destination("cuda"))
            .run(program)
            .unwrap();
        export
    }

    /// `line` is an example's name, and its options.
    #[track_caller]
    pub(crate) fn of_example(line: &str, platform: &str, pes: u32) -> Self {
        let (export, mut words) = (Self::new(pes), line.split(' '));
        let example =
            Path::new(env!("CARGO_BIN_EXE_hello_pe")).with_file_name(words.next().unwrap());
        let options = ["--pes", &pes.to_string(), "--export", &export.destination(platform)];
        let output = Command::new(example).env_clear().args(words).args(options).output().unwrap();
        assert!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
        export
    }

    /// The value of `--export`.
    pub(crate) fn destination(&self, platform: &str) -> String {
        format!("{platform}:{}", self.folder.path().display())
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    #[track_caller]
    pub(crate) fn edit(&self, file: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(file)).unwrap();
        assert!(text.contains(old), "no {old:?} in\n{text}");
        fs::write(self.path(file), text.replace(old, new)).unwrap();
    }

    /// Changes the first `u32` that PE 0's host writes, so that the replay does what the simulator has not done.
    pub(crate) fn set_first_input(&self, value: u32) {
        let mut data = fs::read(self.path("data/pe0.bin")).unwrap();
        data[..4].copy_from_slice(&value.to_le_bytes());
        fs::write(self.path("data/pe0.bin"), data).unwrap();
    }

    /// `make` hands the variables among its arguments on to the replay.
    pub(crate) fn make(&self, arguments: &[&str]) -> Ran {
        let mut make = Command::new("make");
        make.arg("--silent").args(arguments).current_dir(self.folder.path());
        let Output { status, stdout, stderr } = make.output().expect("`make` is installed");
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { has_succeeded: status.success(), stdout, stderr }
    }

    /// Every PE must read what it read in the simulator. Returns what the replay has printed.
    #[track_caller]
    pub(crate) fn assert_replays(&self, variables: &[&str]) -> String {
        let Ran { has_succeeded, stdout, stderr } = self.make(&[&["emulate"], variables].concat());
        let mut verdicts = Vec::from_iter(stdout.lines().filter(|line| line.contains("[SUCCESS]")));
        verdicts.sort();
        let expected = Vec::from_iter((0..self.pes).map(|pe| format!("[SUCCESS] PE {pe}")));
        self.assert(has_succeeded && verdicts == expected, &[&stdout, &stderr]);
        stdout
    }

    /// Returns what the replay has printed, which must include the phrase.
    #[track_caller]
    pub(crate) fn assert_fails(&self, phrase: &str) -> String {
        let Ran { has_succeeded, stdout, stderr } = self.make(&["emulate"]);
        self.assert(!has_succeeded && stdout.contains(phrase), &[phrase, &stdout, &stderr]);
        stdout
    }

    /// NVIDIA's compiler must build and link the replay without a word.
    #[track_caller]
    pub(crate) fn assert_builds(&self, variables: &[&str]) {
        let wheels =
            std::env::var("WHEELS").expect("WHEELS names the folder `nvidia` that pip has made");
        let Ran { has_succeeded, stdout, stderr } =
            self.make(&[&["replay", &format!("WHEELS={wheels}")], variables].concat());
        self.assert(has_succeeded && stdout.is_empty() && stderr.is_empty(), &[&stdout, &stderr]);
        assert!(self.path("build/replay").exists());
    }

    /// g++ must accept an export for Ascend without a word.
    #[track_caller]
    pub(crate) fn assert_is_well_typed(&self) {
        let Ran { has_succeeded, stdout, stderr } = self.make(&["check"]);
        self.assert(has_succeeded && stderr.is_empty(), &[&stdout, &stderr]);
    }

    /// A failure leaves the folder behind.
    #[track_caller]
    fn assert(&self, holds: bool, texts: &[&str]) {
        if !holds {
            let kept = self.folder.path().with_extension("failed");
            fs::rename(self.folder.path(), &kept).unwrap();
            panic!("in {}:\n{}", kept.display(), texts.join("\n"));
        }
    }
}

/// Has floats compared for equality.
pub(crate) const EXACTLY: &str = "PTO_TOLERANCE=0";
/// Spares nvcc its optimiser, where a test has hundreds of calls.
pub(crate) const QUICKLY: &str = "NVCCFLAGS=--Ofast-compile=max";

/// The kernel with this text, if it is well typed.
pub(crate) fn kernel(text: &str) -> Result<Ir> {
    let ir: Ir = format!("ptoir 2\ntarget ascend950\n{text}").parse()?;
    ir.verify().map(|()| ir)
}
