//! The examples keep the rules of every chip that they support.

use super::{SMALL, assert_succeeds, run};

const CHIPS: [&str; 3] = ["ascend910b", "ascend910c", "ascend950"];
/// The words of the command lines that use SIMT code, fp8, URMA or the CCU.
const ONLY_950: [&str; 12] = [
    "hello_pe",
    "simt_rma",
    "peer_exchange",
    "claim_task",
    "hash_table",
    "moe",
    "moe_fp8",
    "mx_gemm",
    "ll_allreduce",
    "halo",
    "urma",
    "ccu",
];
/// Sizes at which several cores store parts of one row, and a product takes several loads.
const RAGGED: [&str; 4] = [
    "gemm_allreduce --m 3 --k 2 --n 265",
    "gemm_allreduce --m 3 --k 2 --n 265 --variant ccu",
    "gemm_allreduce --m 3 --k 300 --n 9 --dtype f16",
    "allgather_gemm --m 3 --k 3 --n 265",
];
const STRICT: &str = "--mode check --deny-warnings";

#[test]
fn every_example_is_clean_on_each_chip_that_it_supports() {
    for line in SMALL.into_iter().chain(RAGGED) {
        let needs_950 = line.split([' ', '-']).any(|word| ONLY_950.contains(&word));
        for chip in CHIPS {
            let line = format!("{line} --pes 3 --target {chip} {STRICT}");
            if needs_950 && chip != "ascend950" {
                let (status, _, stderr) = run(&line);
                let is_refused =
                    stderr.contains("error[invalid-launch]") && stderr.contains("ascend950");
                assert!(status == 1 && is_refused, "{line}\n{stderr}");
            } else {
                assert_succeeds(&line, 3);
            }
        }
    }
}

#[test]
fn the_faulty_examples_break_no_chip_rule() {
    for case in run("find_bugs --list").1.lines() {
        for chip in CHIPS {
            let stderr = run(&format!("find_bugs --case {case} --target {chip}")).2;
            assert!(stderr.contains("error[") && !stderr.contains("chip-rule"), "{stderr}");
        }
    }
}

/// SDMA cannot write on a 950, which this variant is there to show.
#[test]
fn flags_and_variables_deny_and_allow_the_fallback_from_sdma() {
    let line = "async_put --len 9000 --engine sdma";
    for chip in &CHIPS[..2] {
        assert_succeeds(&format!("{line} --target {chip} {STRICT}"), 2);
    }
    assert!(assert_succeeds(line, 2).contains("warning[engine-fallback]"));
    for (options, status, phrase) in [
        ("--deny-warnings", 1, "error[engine-fallback]"),
        ("PTO_DENY_WARNINGS=1", 1, "error[engine-fallback]"),
        ("PTO_DENY_WARNINGS=0", 0, "warning[engine-fallback]"),
        ("PTO_ALLOW=engine-fallback --allow chip-rule", 0, "warning[engine-fallback]"),
        ("PTO_DENY_WARNINGS=often", 2, "error[invalid-option]"),
        ("PTO_ALLOW=fallback", 2, "error[invalid-option]"),
    ] {
        let (found, _, stderr) = run(&format!("{line} {options}"));
        assert!(found == status && stderr.contains(phrase), "{options}\n{stderr}");
    }
    for options in ["--allow engine-fallback", "PTO_ALLOW=chip-rule,engine-fallback"] {
        assert_eq!(assert_succeeds(&format!("{line} --deny-warnings {options}"), 2), "");
    }
}
