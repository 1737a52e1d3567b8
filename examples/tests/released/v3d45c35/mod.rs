//! The examples' flags in commit 3d45c35. That commit wrote the profile.

use std::path::{Path, PathBuf};
use std::process::Command;

/// Each example with all its own flags, and then each of their other values.
const LINES: [&[&str]; 15] = [
    &["allgather_gemm --m 5 --k 2 --n 3"],
    &["allreduce --len 9 --algorithm one-shot", "allreduce --len 9 --algorithm two-shot", "allreduce --len 9 --algorithm ring"],
    &["async_put --len 70 --engine auto", "async_put --len 70 --engine sdma", "async_put --len 70 --engine urma"],
    &["bandwidth"],
    &["claim_task --threads 40"],
    &["collectives --rows 1", "collectives --rows 1 --ccu"],
    &[
        "gemm_allreduce --m 5 --k 2 --n 3 --variant serial --dtype bf16", "gemm_allreduce --m 5 --k 2 --n 3 --variant barrier --dtype f16",
        "gemm_allreduce --m 5 --k 2 --n 3 --variant counters", "gemm_allreduce --m 5 --k 2 --n 3 --variant ccu",
    ],
    &["halo --rows 2 --cols 5 --iterations 2"],
    &["hash_table --keys 20"],
    &["hello_pe"],
    &["ll_allreduce --launches 2 --hidden 8"],
    &["moe --tokens 3"],
    &["peer_exchange --len 10"],
    &["simt_rma --form type", "simt_rma --form bits", "simt_rma --form mem"],
    &["tile_put --rows 2 --cols 9"],
];

fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("v3d45c35-examples").join(name);
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// `line` starts with the example's name. Gives the status and both outputs.
fn run(folder: &Path, line: &str) -> (i32, String, String) {
    let mut words = line.split_whitespace();
    let example = Path::new(env!("CARGO_BIN_EXE_hello_pe")).with_file_name(words.next().unwrap());
    let output = Command::new(example).args(words).current_dir(folder).env_clear().output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
fn assert_succeeds(folder: &Path, line: &str, pes: usize) {
    let (status, stdout, stderr) = run(folder, line);
    assert_eq!((status, stdout.matches("[SUCCESS]").count()), (0, pes), "{line}\n{stdout}{stderr}");
}

#[test]
fn every_example_succeeds_with_its_own_flags() {
    let folder = folder("own");
    for line in LINES.concat() {
        assert_succeeds(&folder, line, 2);
    }
}

#[test]
fn every_example_takes_the_shared_flags() {
    let folder = folder("shared");
    for line in LINES.map(|lines| lines[0]).into_iter().chain(["find_bugs --list"]) {
        let name = line.split(' ').next().unwrap();
        let (status, help, _) = run(&folder, &format!("{name} --help"));
        assert_eq!((status, run(&folder, &format!("{line} --no-such-flag")).0), (0, 2), "{name}");
        for flag in "pes target mode model seed schedules profile no-data trace report workers step-limit hang-timeout dump dump-dir".split(' ') {
            assert!(help.split_whitespace().any(|word| word == format!("--{flag}")), "{name} --{flag}");
        }
    }
}

#[test]
fn the_shared_flags_work() {
    let folder = folder("work");
    std::fs::write(folder.join("chip.toml"), include_str!("ascend910b.toml")).unwrap();
    for flags in [
        "--mode run --target ascend910c --workers 2 --step-limit 100000 --hang-timeout 5",
        "--mode check --model openshmem --seed 2 --schedules 2",
        "--mode time --profile chip.toml --trace trace.json --report report.html",
        "--target ascend950 --dump ir,lowered,clif,asm --dump-dir dumps",
    ] {
        assert_succeeds(&folder, &format!("allreduce --len 9 --pes 3 {flags}"), 3);
    }
    assert!(folder.join("trace.json").exists() && folder.join("report.html").exists());
    assert!(std::fs::read_dir(folder.join("dumps")).unwrap().count() >= 4);
    assert_succeeds(&folder, "allreduce --len 9 --no-data", 0);
}

#[test]
fn find_bugs_has_its_cases() {
    let folder = folder("bugs");
    let (status, listed, _) = run(&folder, "find_bugs --list");
    assert_eq!(status, 0);
    for (case, code) in [
        ("missing-fence", "data-race"), ("shared-counter", "data-race"), ("stale-signal", "data-race"), ("equality-wait", "missed-signal"),
        ("racing-reset", "data-race"), ("source-in-flight", "data-race"), ("missing-block-barrier", "data-race"),
        ("early-return", "deadlock"), ("unwritten-padding", "uninitialized-read"), ("narrow-offset", "overflow"),
    ] {
        let (status, _, stderr) = run(&folder, &format!("find_bugs --case {case}"));
        assert!(listed.lines().any(|line| line == case), "{case}");
        assert!(status == 1 && stderr.contains(&format!("error[{code}]")), "{case}\n{stderr}");
    }
}
