//! The examples in check mode: as they are, and with each synchronising operation left out.

use super::{SMALL, assert_succeeds, run};

#[test]
fn every_example_is_clean_under_both_models() {
    for line in SMALL {
        for model in ["pto", "openshmem"] {
            let line = format!("{line} --pes 3 --mode check --model {model} --schedules 4");
            let stderr = assert_succeeds(&line, 3);
            assert!(stderr.starts_with("check: no fault in 4 schedules"), "{line}\n{stderr}");
        }
    }
}

/// The mutants that are still correct: words of the command line, the omission, and why.
const HARMLESS: [(&str, &str, &str); 6] = [
    ("peer_exchange", "peer_exchange:0", "the launch ends next, and that completes its puts"),
    ("peer_exchange", "peer_exchange:1", "likewise"),
    ("gemm_allreduce", "multiply:0", "a store to the PE's own memory is visible on return"),
    ("serial", "reduce_with_barrier:0", "the host has waited for the product"),
    (
        "counters",
        "reduce_with_counters:2",
        "the loop tests again; the wait only spares it spinning",
    ),
    ("counters", "reduce_with_counters:3", "likewise"),
];

#[test]
fn every_mutant_is_reported_or_still_correct() {
    let (mut survivors, mut mutants) = (Vec::new(), 0);
    for line in SMALL {
        let dump = run(&format!("{line} --dump ir")).2;
        let kernels =
            dump.lines().filter_map(|line| line.strip_prefix("// ")?.strip_suffix(".ptoir"));
        for kernel in kernels {
            for omission in (0..).map(|n| format!("{kernel}:{n}")) {
                let options = "--pes 3 --mode check --model openshmem --schedules 4";
                let (status, _, stderr) = run(&format!("{line} {options} --omit {omission}"));
                let Some(omitted) = stderr.lines().find(|line| line.starts_with("omitted")) else {
                    break;
                };
                mutants += 1;
                let is_it = |&(words, harmless, _): &(&str, &str, &str)| {
                    line.contains(words) && harmless == omission
                };
                let is_reported = status == 1 || stderr.contains("warning[unwaited-event]");
                if is_reported == HARMLESS.iter().any(is_it) {
                    survivors.push(format!("{line}: {omission}, {omitted}"));
                }
            }
        }
    }
    println!("{mutants} mutants");
    assert!(survivors.is_empty(), "not as listed:\n{}", survivors.join("\n"));
    assert!(mutants > 30);
}

#[test]
fn find_bugs_reports_each_case() {
    let codes = run("find_bugs --list")
        .1
        .lines()
        .map(|case| {
            let (status, _, stderr) = run(&format!("find_bugs --case {case}"));
            assert_eq!(status, 1, "{case}");
            format!("{case}: {}\n", stderr.lines().next().unwrap())
        })
        .collect::<String>();
    insta::assert_snapshot!(codes);
}

#[test]
fn the_readme_shows_a_real_report() {
    let report = run("find_bugs --case missing-fence").2;
    assert!(include_str!("../../../README.md").contains(&report), "{report}");
}
