//! The examples in time mode.

use super::{SMALL, assert_succeeds, run};

fn summary(line: &str) -> String {
    let (status, stdout, stderr) = run(line);
    assert_eq!(status, 0, "{line}\n{stderr}");
    stdout.lines().filter(|line| !line.starts_with('[')).collect::<Vec<_>>().join("\n")
}

fn number_after(summary: &str, marker: &str) -> f64 {
    summary.split_once(marker).unwrap().1.split([' ', '%']).next().unwrap().parse().unwrap()
}

pub(super) fn microseconds(line: &str) -> f64 {
    number_after(&summary(line), "predicted: ")
}

#[test]
fn every_example_gets_its_result_and_the_same_prediction_without_data() {
    for line in SMALL.into_iter().filter(|&line| line != "bandwidth") {
        let line = format!("{line} --pes 3 --mode time");
        assert_succeeds(&line, 3);
        assert!(!run(&format!("{line} --no-data")).1.contains("[SUCCESS]"));
        assert_eq!(summary(&format!("{line} --no-data")), summary(&line), "{line}");
    }
}

#[test]
fn the_two_reads_cross_between_16_and_64_kib() {
    assert!(summary("bandwidth --target ascend910b").contains("crossover: between 16 and 64 KiB"));
}

#[test]
fn the_fused_product_is_near_its_published_time_and_hidden_share() {
    let summary = summary(
        "gemm_allreduce --pes 8 --target ascend910b --m 5416 --k 6144 --n 1408 --variant barrier --no-data",
    );
    let [time, hidden] =
        ["predicted: ", "between cards, "].map(|marker| number_after(&summary, marker));
    assert!((time / 631.0 - 1.0).abs() < 0.05 && (hidden - 31.0).abs() <= 8.0, "{summary}");
}

#[test]
fn a_bad_profile_is_bad_usage() {
    for option in ["--profile Cargo.toml", "--profile missing.toml", "PTO_PROFILE=Cargo.toml"] {
        let (status, _, stderr) = run(&format!("tile_put {option}"));
        assert!(status == 2 && stderr.starts_with("error[invalid-profile]"), "{stderr}");
    }
}
