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
    (
        "peer_exchange",
        "peer_exchange:0",
        "the host's barrier comes next, and that completes the puts",
    ),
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

/// This atomic adds to a count and orders nothing. Without it there is no fault to report, only a
/// wrong result.
const NOT_SYNCHRONISING: &str = "count_everywhere:0";

/// The codes by which check mode reports a lack of synchronisation. A crash is no report.
const REPORTS: [&str; 4] = ["data-race", "deadlock", "missed-signal", "unwaited-event"];

/// The code of the error that ends a run. For a run that succeeds, that of an unwaited event.
fn report(status: i32, stderr: &str) -> Option<&str> {
    if status == 0 {
        return stderr.contains("warning[unwaited-event]").then_some("unwaited-event");
    }
    let error = stderr.lines().find_map(|line| line.strip_prefix("error[")?.split_once(']'));
    error.filter(|_| status == 1).map(|(code, _)| code)
}

#[test]
fn every_mutant_is_reported_or_still_correct() {
    let (mut outcomes, mut unexpected) = (String::new(), Vec::new());
    for line in SMALL {
        let dump = run(&format!("{line} --dump ir")).2;
        let mut kernels = Vec::from_iter(
            dump.lines().filter_map(|line| line.strip_prefix("// ")?.strip_suffix(".ptoir")),
        );
        // Dumps come in any order, and each world of an example repeats them.
        kernels.sort();
        kernels.dedup();
        for kernel in kernels {
            for omission in (0..).map(|n| format!("{kernel}:{n}")) {
                let options = "--pes 3 --mode check --model openshmem --schedules 4";
                let (status, stdout, stderr) = run(&format!("{line} {options} --omit {omission}"));
                if !stderr.lines().any(|line| line.starts_with("omitted")) {
                    break;
                }
                let is_harmless = HARMLESS
                    .iter()
                    .any(|&(words, harmless, _)| line.contains(words) && harmless == omission);
                match report(status, &stderr) {
                    Some(code) if !is_harmless && REPORTS.contains(&code) => {
                        outcomes += &format!("{line}: {omission}: {code}\n");
                    }
                    None if is_harmless && status == 0 => {
                        outcomes += &format!("{line}: {omission}: harmless\n");
                    }
                    None if omission == NOT_SYNCHRONISING && stdout.contains("[FAILURE]") => {
                        outcomes += &format!("{line}: {omission}: wrong result\n");
                    }
                    _ => unexpected.push(format!("{line}: {omission}: status {status}\n{stderr}")),
                }
            }
        }
    }
    assert!(unexpected.is_empty(), "not as listed:\n{}", unexpected.join("\n"));
    insta::assert_snapshot!(outcomes);
}

/// Each call that advice names is among the harmless mutants, whose reasons are above.
#[test]
fn advice_names_only_harmless_calls() {
    for (line, expected) in [
        ("peer_exchange --len 600", "2"),
        ("halo --rows 3 --cols 50 --iterations 4", "0"),
        ("kv_transfer --layers 2 --pages 5", "0"),
        ("allreduce --algorithm ring --len 100", "0"),
        ("gemm_allreduce --m 260 --k 2 --n 9 --variant barrier", "1"),
    ] {
        let (status, stdout, stderr) =
            run(&format!("{line} --pes 3 --model openshmem --schedules 3 --advise"));
        assert!(
            status == 0 && stdout.starts_with(&format!("advice: {expected} of ")),
            "{line}\n{stdout}{stderr}"
        );
        assert_eq!(
            (stdout.matches("[SUCCESS]").count(), stderr.lines().count()),
            (3, 1),
            "{stderr}"
        );
    }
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
