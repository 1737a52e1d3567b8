//! The examples, run as a user runs them.

mod checked;
mod chips;
mod command_line;
mod export;
mod flags;
#[cfg(feature = "mpi")]
mod ranks;
mod soak;
mod timed;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_BIN_EXE_hello_pe")).with_file_name(name)
}

/// `line` starts with the example's name. Its words with `=` in them are environment variables.
fn run(line: &str) -> (i32, String, String) {
    let (variables, mut words): (Vec<_>, Vec<_>) =
        line.split_whitespace().partition(|word| word.contains('='));
    let example = example(words.remove(0));
    let variables = variables.into_iter().filter_map(|word| word.split_once('='));
    let Output { status, stdout, stderr } =
        Command::new(example).env_clear().envs(variables).args(words).output().unwrap();
    (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

/// Returns standard error.
#[track_caller]
fn assert_succeeds(line: &str, pes: u32) -> String {
    let (status, stdout, stderr) = run(line);
    let verdicts: Vec<_> = stdout.lines().filter(|line| line.starts_with('[')).collect();
    let expected = Vec::from_iter((0..pes).map(|pe| format!("[SUCCESS] PE {pe}")));
    assert_eq!(verdicts, expected, "{line}\n{stderr}");
    assert_eq!(status, 0);
    stderr
}

/// Every example and variant, at a size that an unoptimised build checks quickly.
const SMALL: [&str; 31] = [
    "bandwidth",
    "hello_pe",
    "simt_rma",
    "peer_exchange --len 600",
    "claim_task",
    "hash_table --keys 150",
    "moe",
    "moe_fp8 --tokens 3 --rounds 3",
    "ll_allreduce --launches 3 --hidden 35",
    "halo --rows 3 --cols 50 --iterations 4",
    "tile_put",
    "async_put --len 9000",
    "async_put --len 9000 --engine urma",
    "kv_transfer --layers 2 --pages 5",
    "collectives --rows 2",
    "collectives --rows 2 --ccu",
    "allreduce --algorithm one-shot --len 100",
    "allreduce --algorithm two-shot --len 100",
    "allreduce --algorithm ring --len 100",
    "hierarchical_allreduce --node-size 2 --len 100",
    "hierarchical_allreduce --node-size 3 --len 100",
    "gemm_allreduce --m 260 --k 2 --n 9 --variant serial",
    "gemm_allreduce --m 260 --k 2 --n 9 --variant barrier",
    "gemm_allreduce --m 260 --k 2 --n 9 --variant counters",
    "gemm_allreduce --m 260 --k 2 --n 9 --variant ccu",
    "allgather_gemm --m 130 --k 2 --n 9",
    "mx_gemm --m 130 --k 130 --n 130",
    "mx_gemm --m 130 --k 130 --n 130 --format fp4",
    "flash_attention --seq 70 --causal",
    "ring_attention --seq 20",
    "topk",
];
