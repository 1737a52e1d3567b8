//! The examples in time mode.

use super::{SMALL, assert_succeeds, run};

fn summary(line: &str) -> String {
    let (status, stdout, stderr) = run(line);
    assert_eq!(status, 0, "{line}\n{stderr}");
    stdout.lines().filter(|line| !line.starts_with('[')).collect::<Vec<_>>().join("\n")
}

fn microseconds(line: &str) -> f64 {
    summary(line).strip_prefix("predicted: ").unwrap().split(' ').next().unwrap().parse().unwrap()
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
fn the_fused_product_is_near_its_published_time() {
    let time = microseconds(
        "gemm_allreduce --pes 8 --target ascend910b --m 5416 --k 6144 --n 1408 --variant barrier --no-data",
    );
    assert!((time / 631.0 - 1.0).abs() < 0.15, "{time}");
}

#[test]
fn a_bad_profile_is_bad_usage() {
    for option in ["--profile Cargo.toml", "--profile missing.toml", "PTO_PROFILE=Cargo.toml"] {
        let (status, _, stderr) = run(&format!("tile_put {option}"));
        assert!(status == 2 && stderr.starts_with("error[invalid-profile]"), "{stderr}");
    }
}
