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
const HARMLESS: [(&str, &str, &str); 0] = [];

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
                let (_, _, stderr) = run(&format!("{line} {options} --omit {omission}"));
                let Some(omitted) = stderr.lines().find(|line| line.starts_with("omitted")) else {
                    break;
                };
                mutants += 1;
                let is_it = |&(words, harmless, _): &(&str, &str, &str)| {
                    line.contains(words) && harmless == omission
                };
                if stderr.contains("error[") == HARMLESS.iter().any(is_it) {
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
