//! What the simulator must get right about its host: rounding, stacks and files.

#![expect(unsafe_code, reason = "provokes faults in child processes")]

use std::fs;
use std::hint::black_box;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use pto_runtime::prelude::*;
use pto_runtime::{Dump, Profile};

#[simt_vf]
fn narrow(halves: Gm<f16>, brains: Gm<bf16>, reals: Gm<f64>, whole: u64) {
    halves[0] = reals[0] as f16;
    halves[1] = f16::from_f64(reals[0]);
    halves[2] = 1.0004882812509095f64 as f16;
    brains[0] = reals[1] as bf16;
    brains[1] = bf16::from_f64(reals[1]);
    brains[2] = whole as bf16;
}

/// Each input lies just above the midpoint between a power of two and the next number.
#[test]
fn a_kernel_rounds_to_half_floats_once() {
    let found = crate::oracle::on_one_pe(|pe| {
        let (halves, brains) = (pe.alloc(3)?, pe.alloc(3)?);
        let reals = [-11, -8].map(|half_unit| 1.0 + 2f64.powi(half_unit) + 2f64.powi(-40));
        let (reals, whole) = (crate::oracle::upload(pe, &reals)?, (1 << 63) + (1 << 55) + 1);
        narrow::launch(pe, (1, 1), &halves, &brains, &reals, whole)?;
        let halves = halves.read()?.into_iter().map(f16::to_bits);
        Ok(Vec::from_iter(halves.chain(brains.read()?.into_iter().map(bf16::to_bits))))
    });
    assert_eq!(found.unwrap(), [0x3c01, 0x3c01, 0x3c01, 0x3f81, 0x3f81, 0x5f01]);
}

/// Runs `body` in a process of its own, which runs only the calling test. Returns how that ended,
/// and its standard error.
fn in_child(body: impl FnOnce()) -> (ExitStatus, String) {
    const IS_CHILD: &str = "PTO_TEST_IS_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        // SAFETY: the pointer is to a valid limit.
        unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
        body();
        std::process::exit(0);
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]);
    let output = command.env(IS_CHILD, "1").output().unwrap();
    (output.status, String::from_utf8_lossy(&output.stderr).into())
}

/// Runs `body` in the host code of one of four PEs. The last two are on a second worker.
fn on_pe(id: u32, body: fn()) {
    let program = |pe: &Pe| pe.barrier_all().map(|()| (pe.id() == id).then(body));
    World::new(4).workers(2).run(program).unwrap();
}

fn recurse() {
    if black_box(true) {
        recurse();
    }
    black_box(());
}

#[track_caller]
fn assert_aborts(phrase: &str, body: impl FnOnce()) {
    let (status, stderr) = in_child(body);
    assert!(
        status.signal() == Some(libc::SIGABRT) && stderr.contains(phrase),
        "{status}: {stderr}"
    );
}

#[test]
fn endless_recursion_names_its_pe() {
    assert_aborts("the host code of PE 1 has overflowed its stack of 8 MiB", || on_pe(1, recurse));
}

#[test]
fn a_huge_frame_on_another_worker_names_its_pe() {
    assert_aborts("PE 2 has overflowed", || on_pe(2, || _ = black_box(&mut [0u8; 100 << 20])));
}

#[test]
fn an_overflow_is_reported_on_a_thread_without_a_signal_stack() {
    assert_aborts("PE 0 has overflowed", || {
        let none =
            libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        // SAFETY: this only turns the thread's signal stack off.
        unsafe { libc::sigaltstack(&none, std::ptr::null_mut()) };
        on_pe(0, recurse);
    });
}

#[test]
fn rust_still_reports_the_overflow_of_a_thread() {
    assert_aborts("fatal runtime error: stack overflow", || {
        on_pe(0, || ());
        recurse();
    });
}

fn write_to_unmapped_memory() {
    // SAFETY: the first page is never mapped, so this ends the child process and changes nothing.
    unsafe { std::ptr::without_provenance_mut::<u8>(8).write_volatile(1) };
}

#[test]
fn another_fault_still_kills_the_process() {
    let (status, stderr) = in_child(|| {
        // SAFETY: the default action is always valid.
        unsafe { libc::signal(libc::SIGSEGV, libc::SIG_DFL) };
        on_pe(3, write_to_unmapped_memory);
    });
    assert!(status.signal() == Some(libc::SIGSEGV) && stderr.is_empty(), "{status}: {stderr}");
}

#[test]
fn another_fault_goes_to_the_handler_of_the_program() {
    extern "C" fn leave(_: libc::c_int) {
        // SAFETY: a signal handler may call this.
        unsafe { libc::_exit(42) }
    }
    let (status, stderr) = in_child(|| {
        // SAFETY: `leave` has the signature of a handler.
        unsafe { libc::signal(libc::SIGSEGV, leave as *const () as usize) };
        on_pe(3, write_to_unmapped_memory);
    });
    assert_eq!(status.code(), Some(42), "{stderr}");
}

#[simt_vf]
fn fill(data: Gm<u32>) {
    data[thread_idx().x] = 1;
}

/// A fresh folder that holds only the file `old`.
fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("outputs").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("old"), "earlier").unwrap();
    folder
}

#[track_caller]
fn assert_unchanged(folder: &Path, entries: usize) {
    assert_eq!(fs::read(folder.join("old")).unwrap(), b"earlier");
    assert_eq!(fs::read_dir(folder).unwrap().count(), entries);
}

fn quiet_world() -> World {
    World::new(1).quiet(true)
}

/// The error of a world whose program fails at once. Its code is `host` only if the program ran.
fn error_of(world: World) -> pto_runtime::Error {
    world.run(|_| Err::<(), _>(pto_runtime::Error::host("it ran"))).unwrap_err()
}

fn launch_in(world: &World) -> Result<()> {
    world.run(|pe| fill::launch(pe, (1, 32), &pe.alloc(32)?)).map(drop)
}

#[test]
fn a_path_that_cannot_be_written_is_refused_before_the_run() {
    let folder = folder("unwritable");
    std::os::unix::fs::symlink("missing/file", folder.join("link")).unwrap();
    let long = "x".repeat(300);
    for name in ["missing/file", ".", "new/", "old/file", "link", &long, "/proc/file"] {
        let path = folder.join(name);
        for world in
            [quiet_world().trace(&path), quiet_world().trace(folder.join("old")).report(&path)]
        {
            let error = error_of(world);
            assert!(
                error.code() == "io" && error.message().contains(path.to_str().unwrap()),
                "{name}: {error}"
            );
        }
    }
    for name in ["old", "old/dumps", "link", "/proc/dumps/deeper"] {
        let world = quiet_world().dump_dir(folder.join(name));
        assert_eq!(error_of(world.clone().dump([Dump::Ir])).code(), "io", "{name}");
        assert_eq!(error_of(world).code(), "host", "without dumps the folder does not matter");
    }
    assert_unchanged(&folder, 2);
}

#[test]
fn the_trace_and_the_report_cannot_share_a_file() {
    let folder = folder("twice");
    fs::hard_link(folder.join("old"), folder.join("hard")).unwrap();
    for (link, target) in [("soft", "old"), ("dangling", "new"), ("here", ".")] {
        std::os::unix::fs::symlink(target, folder.join(link)).unwrap();
    }
    for (trace, report) in [
        ("new", "new"),
        ("new", "../twice/new"),
        ("new", "dangling"),
        ("new", "here/new"),
        ("old", "soft"),
        ("old", "hard"),
    ] {
        let error = error_of(quiet_world().trace(folder.join(trace)).report(folder.join(report)));
        assert_eq!(error.code(), "invalid-option", "{trace} and {report}: {error}");
    }
    assert_unchanged(&folder, 5);
}

#[test]
fn a_failed_run_changes_no_file() {
    let folder = folder("failed");
    let world = quiet_world().trace(folder.join("old")).report(folder.join("new"));
    assert_eq!(error_of(world.dump([Dump::Ir]).dump_dir(folder.join("a/b"))).code(), "host");
    assert_unchanged(&folder, 1);
}

#[test]
fn the_timeline_can_go_to_a_device_a_pipe_or_the_new_folder_of_the_dumps() {
    let folder = folder("special");
    launch_in(&quiet_world().trace("/dev/null").report("/dev/null")).unwrap();

    let (dumps, trace) = (folder.join("a/b"), folder.join("a/trace"));
    launch_in(&quiet_world().dump([Dump::Ir]).dump_dir(dumps).trace(&trace)).unwrap();

    let pipe = folder.join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let world = quiet_world().trace(&pipe);
    let reader = std::thread::spawn(|| fs::read(pipe).unwrap());
    launch_in(&world).unwrap();
    assert_eq!(reader.join().unwrap(), fs::read(trace).unwrap());
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_loses_no_prediction() {
    let world = quiet_world().trace("/dev/full");
    assert_eq!(launch_in(&world).unwrap_err().code(), "io");
    assert!(world.prediction().is_some());
}

#[test]
fn a_profile_has_a_size_limit() {
    let padded = |bytes: usize| {
        let start = "version = 1\nchip = \"ascend950\"\n#";
        format!("{start}{}", " ".repeat(bytes - start.len()))
    };
    let path = folder("profile").join("longest.toml");
    fs::write(&path, padded(4 << 20)).unwrap();
    assert_eq!(Profile::read(path).unwrap(), padded(4 << 20).parse().unwrap());
    for error in [Profile::read("/dev/zero"), padded((4 << 20) + 1).parse()].map(Result::unwrap_err)
    {
        assert!(
            error.code() == "invalid-profile" && error.message().contains("limit of 4 MiB"),
            "{error}"
        );
    }
}
