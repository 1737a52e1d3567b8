//! The examples in run mode, and their options.

use super::{assert_succeeds, run};

const SIMT: [&str; 9] = [
    "simt_rma",
    "hello_pe",
    "peer_exchange",
    "claim_task",
    "hash_table",
    "moe",
    "moe_fp8",
    "ll_allreduce",
    "halo",
];

#[test]
fn every_example_succeeds() {
    for example in SIMT {
        assert_succeeds(example, 2);
        assert_succeeds(&format!("{example} --pes 1 --workers 3"), 1);
        assert_succeeds(&format!("{example} --pes 7 --target ASCEND950 --mode run"), 7);
    }
    for form in ["type", "bits", "mem"] {
        assert_succeeds(&format!("simt_rma --pes 4 --form {form}"), 4);
    }
    assert_succeeds("simt_rma --pes 1024", 1024);
}

#[test]
fn a_kernel_prints() {
    assert!(run("hello_pe --pes 3").1.starts_with("PE 0 reads 10 from PE 1\n"));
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
        let (status, stdout, stderr) = run(&format!("simt_rma {line}"));
        assert_eq!((status, stdout.as_str()), (2, ""), "{line}");
        assert!(stderr.contains(line.split([' ', '=']).next().unwrap()), "{stderr}");
    }
}

#[test]
fn a_flag_overrides_its_variable() {
    let (status, _, stderr) = run("simt_rma PTO_TARGET=ascend910b");
    assert!(status == 1 && stderr.starts_with("error[invalid-launch]"), "{stderr}");
    assert_succeeds("simt_rma PTO_TARGET=ascend910b --target ascend950", 2);
}

#[test]
fn dumps_go_to_standard_error_once() {
    for line in ["--dump ir,asm", "PTO_DUMP=ir,asm"] {
        let (_, _, stderr) = run(&format!("simt_rma {line}"));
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
    let on_a_950 = [
        "async_put --engine urma",
        "collectives --ccu",
        "mx_gemm",
        "gemm_allreduce --m 130 --k 3 --n 260 --variant ccu",
    ];
    let anywhere = [
        "tile_put",
        "async_put",
        "async_put --engine sdma --len 5",
        "collectives",
        "allreduce --algorithm one-shot --len 9001",
        "allreduce --algorithm two-shot --len 3",
        "allreduce --algorithm ring --len 9001",
        "gemm_allreduce --m 9 --k 130 --n 260 --variant serial --dtype f16",
        "gemm_allreduce --m 130 --k 3 --n 260 --variant barrier",
        "gemm_allreduce --m 3300 --k 2 --n 9 --variant counters",
        "allgather_gemm --m 130 --k 3 --n 260",
        "kv_transfer",
        "hierarchical_allreduce",
        "flash_attention",
        "ring_attention",
        "topk",
    ];
    for line in anywhere {
        assert_succeeds(&format!("{line} --pes 3 --target ascend910b"), 3);
    }
    for line in anywhere.into_iter().chain(on_a_950) {
        assert_succeeds(&format!("{line} --pes 1"), 1);
        assert_succeeds(&format!("{line} --pes 4"), 4);
    }
    for line in on_a_950 {
        assert_eq!(run(&format!("{line} --target ascend910c")).0, 1);
    }
}

#[test]
#[cfg(not(feature = "mpi"))]
fn a_build_without_mpi_refuses_to_be_a_rank() {
    let (status, _, stderr) = run("simt_rma OMPI_COMM_WORLD_SIZE=4");
    assert!(status == 2 && stderr.contains("built without the feature `mpi`"), "{stderr}");
}
