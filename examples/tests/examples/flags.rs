//! The tile examples, as the export for Ascend leaves them: with flags between their pipes.

use super::timed::microseconds;
use super::{SMALL, assert_succeeds, run};

const CHIPS: [&str; 2] = ["ascend910b", "ascend950"];
const TILE_EXAMPLES: [&str; 11] = [
    "tile_put",
    "async_put",
    "kv_transfer",
    "collectives",
    "allreduce",
    "gemm_allreduce",
    "allgather_gemm",
    "mx_gemm",
    "flash_attention",
    "ring_attention",
    "topk",
];

/// Has `action` run the line with an export into a new folder.
fn exported<T>(line: &str, action: impl FnOnce(&str) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    action(&format!("{line} --export ascend:{}", folder.path().join("out").display()))
}

#[test]
fn every_tile_example_is_clean_and_right_with_flags() {
    let is_of_tiles = |line: &&str| {
        TILE_EXAMPLES.contains(&line.split(' ').next().unwrap()) && !line.contains("ccu")
    };
    for line in SMALL.into_iter().filter(is_of_tiles) {
        let needs_950: bool = line.contains("urma") || line.starts_with("mx_gemm");
        for chip in &CHIPS[usize::from(needs_950)..] {
            let line = format!(
                "{line} --pes 3 --target {chip} --mode check --schedules 1 --deny-warnings --dump lowered"
            );
            assert!(
                exported(&line, |line| assert_succeeds(line, 3)).contains("\nflagged\n"),
                "{line}"
            );
        }
    }
}

/// At this size every statement of the kernel runs.
#[test]
fn the_product_misses_each_of_its_flags_and_barriers() {
    let line =
        "gemm_allreduce --pes 1 --m 2 --k 70 --n 9 --target ascend910b --mode check --schedules 1";
    let mut count: usize = 0;
    for n in 0.. {
        let (status, _, stderr) = exported(&format!("{line} --omit multiply:{n}"), run);
        let Some(omitted) = stderr.lines().find(|line| line.starts_with("omitted")) else { break };
        if omitted.contains("pto.pipe") {
            let is_reported = |code: &str| stderr.contains(&format!("error[{code}]"));
            assert!(
                status == 1
                    && ["data-race", "deadlock", "missed-signal"].into_iter().any(is_reported),
                "{stderr}"
            );
            count += 1;
        }
    }
    assert!(count > 10);
}

#[test]
fn flags_keep_the_overlap() {
    for line in
        ["gemm_allreduce --pes 4 --m 520 --k 1024 --n 520", "flash_attention --pes 1 --seq 1024"]
    {
        for chip in CHIPS {
            let line = format!("{line} --target {chip} --mode time");
            let [plain, flagged] = [microseconds(&line), exported(&line, microseconds)];
            assert!((flagged / plain - 1.0).abs() < 0.05, "{line}: {plain} {flagged}");
        }
    }
}
