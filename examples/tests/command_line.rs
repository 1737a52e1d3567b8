//! The examples, run as a user runs them.

use std::process::{Command, Output};

const SIMT_RMA: &str = env!("CARGO_BIN_EXE_simt_rma");
const HELLO_PE: &str = env!("CARGO_BIN_EXE_hello_pe");
const ALL: [&str; 8] = [
    SIMT_RMA,
    HELLO_PE,
    env!("CARGO_BIN_EXE_peer_exchange"),
    env!("CARGO_BIN_EXE_claim_task"),
    env!("CARGO_BIN_EXE_hash_table"),
    env!("CARGO_BIN_EXE_moe"),
    env!("CARGO_BIN_EXE_ll_allreduce"),
    env!("CARGO_BIN_EXE_halo"),
];

/// Words of `line` with `=` in them are environment variables, and the others are arguments.
fn run(example: &str, line: &str) -> (i32, String, String) {
    let variables = line.split_whitespace().filter_map(|word| word.split_once('='));
    let arguments = line.split_whitespace().filter(|word| !word.contains('='));
    let Output { status, stdout, stderr } =
        Command::new(example).env_clear().envs(variables).args(arguments).output().unwrap();
    (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[track_caller]
fn assert_succeeds(example: &str, line: &str, pes: u32) {
    let (status, stdout, stderr) = run(example, line);
    let verdicts: Vec<_> = stdout.lines().filter(|line| line.starts_with('[')).collect();
    assert_eq!(
        verdicts,
        Vec::from_iter((0..pes).map(|pe| format!("[SUCCESS] PE {pe}"))),
        "{example} {line}\n{stderr}"
    );
    assert_eq!(status, 0);
}

#[test]
fn every_example_succeeds() {
    for example in ALL {
        assert_succeeds(example, "", 2);
        assert_succeeds(example, "--pes 1 --workers 3", 1);
        assert_succeeds(example, "--pes 7 --target ASCEND950 --mode run", 7);
    }
    for form in ["type", "bits", "mem"] {
        assert_succeeds(SIMT_RMA, &format!("--pes 4 --form {form}"), 4);
    }
    assert_succeeds(SIMT_RMA, "--pes 1024", 1024);
}

#[test]
fn a_kernel_prints() {
    assert!(run(HELLO_PE, "--pes 3").1.starts_with("PE 0 reads 10 from PE 1\n"));
}

#[test]
fn bad_usage_exits_with_2_and_names_the_option() {
    for line in [
        "--pes 0",
        "--pes -1",
        "--pes abc",
        "--target h100",
        "--dump all",
        "--workers 0",
        "--form x",
        "PTO_TARGET=h100",
        "PTO_STEP_LIMIT=-1",
        "PTO_MODE=fast",
    ] {
        let (status, stdout, stderr) = run(SIMT_RMA, line);
        assert_eq!((status, stdout.as_str()), (2, ""), "{line}");
        assert!(stderr.contains(line.split([' ', '=']).next().unwrap()), "{stderr}");
    }
}

#[test]
fn a_flag_overrides_its_variable() {
    let (status, _, stderr) = run(SIMT_RMA, "PTO_TARGET=ascend910b");
    assert!(status == 1 && stderr.starts_with("error[invalid-launch]"), "{stderr}");
    assert_succeeds(SIMT_RMA, "PTO_TARGET=ascend910b --target ascend950", 2);
}

#[test]
fn dumps_go_to_standard_error_once() {
    for line in ["--dump ir,asm", "PTO_DUMP=ir,asm"] {
        let (_, _, stderr) = run(SIMT_RMA, line);
        assert_eq!(
            (stderr.matches("ptoir 1\n").count(), stderr.matches("// simt_rma.s\n").count()),
            (1, 1)
        );
    }
}

#[test]
fn a_wrong_result_names_the_first_index_and_both_values() {
    assert_eq!(
        examples::compare("data", &[1, 5, 6], &[1, 2, 3]),
        Err("data[1] is 5, expected 2".into())
    );
}

#[test]
fn every_tile_example_succeeds_on_each_chip_that_can_run_it() {
    let (async_put, collectives) =
        (env!("CARGO_BIN_EXE_async_put"), env!("CARGO_BIN_EXE_collectives"));
    let (allreduce, gemm) = (env!("CARGO_BIN_EXE_allreduce"), env!("CARGO_BIN_EXE_gemm_allreduce"));
    let on_a_950 = [
        (async_put, "--engine urma"),
        (collectives, "--ccu"),
        (gemm, "--m 130 --k 3 --n 260 --variant ccu"),
    ];
    let anywhere = [
        (env!("CARGO_BIN_EXE_tile_put"), ""),
        (async_put, ""),
        (async_put, "--engine sdma --len 5"),
        (collectives, ""),
        (allreduce, "--algorithm one-shot --len 9001"),
        (allreduce, "--algorithm two-shot --len 3"),
        (allreduce, "--algorithm ring --len 9001"),
        (gemm, "--m 9 --k 130 --n 260 --variant serial --dtype f16"),
        (gemm, "--m 130 --k 3 --n 260 --variant barrier"),
        (gemm, "--m 3300 --k 2 --n 9 --variant counters"),
        (env!("CARGO_BIN_EXE_allgather_gemm"), "--m 130 --k 3 --n 260"),
    ];
    for (example, line) in anywhere {
        assert_succeeds(example, &format!("{line} --pes 3 --target ascend910b"), 3);
    }
    for (example, line) in anywhere.into_iter().chain(on_a_950) {
        assert_succeeds(example, &format!("{line} --pes 1"), 1);
        assert_succeeds(example, &format!("{line} --pes 4"), 4);
    }
    for (example, line) in on_a_950 {
        assert_eq!(run(example, &format!("{line} --target ascend910c")).0, 1);
    }
}
