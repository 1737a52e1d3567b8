//! The second tier's compiler and cache, when they are missing, broken or shared.

#![cfg(target_arch = "x86_64")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant, SystemTime};

use tempfile::TempDir;

/// Each thread counts to `%n`, and the first prints its count. The names would be code in Rust.
const KERNEL: &str = r#"ptoir 1
target ascend950

simt(64) @compile_error(%n: u32) {
  var $unsafe_name: u32
  %thread: u32 = pto.id.thread_idx.x
  loop ^0 {
    %count: u32 = get $unsafe_name
    %done: bool = ge %count, %n
    if %done {
      break ^0
    }
    %next: u32 = add %count, 1_u32
    set $unsafe_name, %next
  }
  %is_first: bool = eq %thread, 0_u32
  if %is_first {
    %total: u32 = get $unsafe_name
    print stdout "*/ \"; secret {}\n" %total
  }
}
"#;

struct Setting(TempDir);

impl Setting {
    /// `None` on a processor that has no second tier.
    fn new() -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("k.ptoir"), KERNEL).unwrap();
        is_x86_feature_detected!("avx2").then_some(Self(folder))
    }

    fn cache(&self) -> PathBuf {
        self.0.path().join("cache/kernels")
    }

    fn entries(&self) -> Vec<PathBuf> {
        fs::read_dir(self.cache()).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    fn command(&self, optimize: &str, count: u32) -> Command {
        let line = format!(
            "run k.ptoir --pes 1 --threads 64 --arg n={count} --dump rust --optimize {optimize}"
        );
        let mut command = Command::new(env!("CARGO_BIN_EXE_pto"));
        command.args(line.split(' ')).current_dir(self.0.path()).env("PTO_CACHE_DIR", "cache");
        command
    }

    /// A stand-in for `rustc` that tells its version, and otherwise runs `script`.
    fn compiler(&self, script: &str) -> PathBuf {
        let (text, path) = (self.0.path().join("script"), self.0.path().join("compiler"));
        fs::write(&text, format!("#!/bin/sh\n[ \"$1\" = -vV ] && exec echo 1\n{script}\n"))
            .unwrap();
        // A file that this process had open for writing might still be so in a child of another test.
        assert!(Command::new("install").arg(text).arg(&path).status().unwrap().success());
        path
    }

    #[track_caller]
    fn expect(&self, compiler: Option<&Path>, phrase: &str) -> String {
        let mut command = self.command("always", 7);
        assert_ran(command.envs(compiler.map(|path| ("RUSTC", path))).output().unwrap(), 7, phrase)
    }
}

/// The result is right, whichever tier ran. Returns the dump.
#[track_caller]
fn assert_ran(output: Output, count: u32, phrase: &str) -> String {
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let last = stderr.trim().lines().last().unwrap_or_default();
    assert!(output.status.success() && last.contains(phrase), "{last}");
    assert!(stdout.contains(&format!("secret {count}\n")), "{stdout}");
    stderr
}

#[test]
fn a_library_is_built_once_and_holds_none_of_the_users_text() {
    let Some(setting) = Setting::new() else { return };
    let dump = setting.expect(None, "code from `rustc`");
    setting.expect(None, "code from the cache");
    let source =
        &dump[dump.find("#![no_std]").unwrap()..dump.find("// compile_error.tier").unwrap()];
    assert!(
        ["compile_error", "unsafe_name", "secret", "k.ptoir"]
            .iter()
            .all(|text| !source.contains(text))
    );
    assert_eq!(fs::metadata(setting.cache()).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn with_optimize_off_no_cache_is_made() {
    let Some(setting) = Setting::new() else { return };
    assert_ran(
        setting.command("off", 7).output().unwrap(),
        7,
        "Cranelift, because `--optimize` is `off`",
    );
    assert!(!setting.cache().exists());
}

#[test]
fn a_missing_or_failing_compiler_leaves_cranelift() {
    let Some(setting) = Setting::new() else { return };
    setting.expect(Some(Path::new("/no/rustc")), "Cranelift, because `/no/rustc` cannot be run");
    setting.expect(
        Some(&setting.compiler("echo 'error: no room' >&2; exit 1")),
        "failed: error: no room",
    );
    setting.expect(Some(&setting.compiler("exit 0")), "Cranelift, because");
    setting.expect(
        Some(&setting.compiler("for last; do :; done; echo junk >\"$last\"")),
        "cannot be loaded",
    );
}

#[test]
fn a_damaged_entry_is_built_again() {
    let Some(setting) = Setting::new() else { return };
    setting.expect(None, "`rustc`");
    let entry = setting.entries().remove(0);
    let whole = fs::read(&entry).unwrap();
    let flipped = Vec::from_iter(whole.iter().zip(0..).map(|(byte, n)| byte ^ u8::from(n == 1000)));
    for damaged in [&whole[..whole.len() / 2], &[], &flipped] {
        fs::write(&entry, damaged).unwrap();
        setting.expect(None, "code from `rustc`");
    }
}

#[test]
fn a_cache_that_cannot_be_written_or_trusted_leaves_cranelift() {
    let Some(setting) = Setting::new() else { return };
    fs::write(setting.0.path().join("cache"), "").unwrap();
    setting.expect(None, "cannot be used");
    fs::remove_file(setting.0.path().join("cache")).unwrap();
    fs::create_dir_all(setting.cache()).unwrap();
    fs::set_permissions(setting.cache(), PermissionsExt::from_mode(0o777)).unwrap();
    setting.expect(None, "other users can write it");
    fs::set_permissions(setting.cache(), PermissionsExt::from_mode(0o500)).unwrap();
    // The superuser can write even so.
    let is_writable = fs::write(setting.cache().join("probe"), "").is_ok();
    setting.expect(None, if is_writable { "`rustc`" } else { "cannot be used" });
}

#[test]
fn eight_processes_share_one_cache() {
    let Some(setting) = Setting::new() else { return };
    let start = |()| {
        setting.command("always", 7).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    for child in [(); 8].map(start) {
        assert_ran(child.wait_with_output().unwrap(), 7, "the second tier");
    }
    assert_eq!(setting.entries().len(), 1);
    setting.expect(None, "the cache");
}

#[test]
fn old_entries_and_abandoned_builds_are_removed() {
    let Some(setting) = Setting::new() else { return };
    fs::create_dir_all(setting.cache().join("build-old")).unwrap();
    fs::set_permissions(setting.cache(), PermissionsExt::from_mode(0o700)).unwrap();
    for (name, hours) in [("older.so", 3), ("newer.so", 2), ("build-old", 1)] {
        let path = setting.cache().join(name);
        (!path.exists()).then(|| fs::File::create(&path).unwrap().set_len(40 << 20).unwrap());
        fs::File::open(path)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(3600 * hours))
            .unwrap();
    }
    setting.expect(None, "`rustc`");
    assert!(setting.entries().len() == 2 && setting.cache().join("newer.so").exists());
}

/// The compiler starts only when the test lets it, so the program cannot have waited for it.
#[test]
fn a_build_outlives_an_exit_and_serves_the_next_run() {
    let Some(setting) = Setting::new() else { return };
    let compiler = setting.compiler(
        "touch started; for n in $(seq 600); do [ -e go ] && exec rustc \"$@\"; sleep 0.1; done",
    );
    let start = Instant::now();
    let is_on_time = || start.elapsed() < Duration::from_secs(120);
    while !setting.0.path().join("started").exists() {
        let mut command = setting.command("auto", 100_000_000);
        assert_ran(
            command.env("RUSTC", &compiler).output().unwrap(),
            100_000_000,
            "still being built",
        );
        assert!(is_on_time());
    }
    fs::write(setting.0.path().join("go"), "").unwrap();
    while setting.entries().iter().all(|entry| entry.is_dir()) {
        std::thread::sleep(Duration::from_millis(20));
        assert!(is_on_time());
    }
    setting.expect(Some(&compiler), "code from the cache");
}
