//! The chip rules in `verify` and `run`, and the options for warnings.

use super::*;

/// Only a 950 adds `bf16`.
const ADD: &str = "ptoir 1
vector @add() {
  %x: tile<ub, bf16, 1, 16> = pto.buffer.alloc 16
  pto.tile.texpands %x, 1.0_bf16
  pto.tile.tadd %x, %x, %x
}
";

#[test]
fn verify_and_run_give_deny_and_allow_a_chip_rule() {
    for command in ["verify -", "run - --mode check"] {
        let run = |flags: &str| pto(&format!("{command} {flags}"), ADD);
        let warned = run("--target ascend910c");
        assert!(warned.stderr.contains("<stdin>:5:3"), "{}", warned.stderr);
        warned.fails(0, "warning[chip-rule]: on the ascend910c, `tadd` takes only");
        run("--target ascend910b --deny-warnings").fails(1, "error[chip-rule]");
        run("--target ascend910b --deny-warnings --allow false-sharing")
            .fails(1, "error[chip-rule]");
        for flags in [
            "",
            "--target ascend950 --deny-warnings",
            "--target ascend910b --allow chip-rule",
            "--target ascend910b --deny-warnings --allow false-sharing --allow chip-rule",
        ] {
            let ran = run(flags);
            assert!(
                ran.status == 0 && !ran.stderr.contains("chip-rule"),
                "{flags}: {}",
                ran.stderr
            );
        }
        run("--allow chip").fails(2, "error[invalid-option]");
        run("--allow deadlock").fails(2, "`deadlock` is an error");
    }
}

#[test]
fn denying_takes_the_chip_that_the_file_names() {
    let named = ADD.replace("ptoir 1\n", "ptoir 1\ntarget ascend910b\n");
    assert_eq!(pto("verify -", &named).stderr, "");
    pto("verify - --deny-warnings", &named).fails(1, "error[chip-rule]");
    pto("verify - --target ascend950", &named).fails(1, "needs an ascend910b");
}

#[test]
fn verify_finds_tiles_that_do_not_fit_the_chip() {
    let large = ADD.replace("1, 16>", "100, 1024>").replace("alloc 16", "alloc 102400");
    pto("verify - --target ascend950", &large).output();
    pto("verify - --target ascend910b", &large).fails(1, "error[out-of-memory]");
}
