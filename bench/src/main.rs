//! Times each case on both sides, in turns, and checks both sides' results.

mod cases;
mod ispc;
mod open_mpi;
mod opencl;
#[cfg(feature = "current")]
mod protocols;
mod timing;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
#[cfg(feature = "current")]
use pto_runtime::Model;
use pto_runtime::prelude::bf16;

#[cfg(feature = "current")]
use crate::cases::check_protocol::{DISPATCH, MANY_PACKETS, WIDE_PACKETS};
use crate::cases::*;
#[cfg(feature = "current")]
use crate::protocols::Protocol;
use crate::timing::Times;

type Case = (&'static str, fn() -> Result<Times>);

const CASES: &[Case] = &[
    ("simt-update", simt::update),
    ("simt-escape", simt::escape_coherent),
    ("simt-shuffled", simt::escape_shuffled),
    ("simt-gated", simt::gated),
    ("simt-rotary", simt::rotary),
    ("simt-forces", simt::forces),
    ("simt-lookup", simt::lookup),
    ("simt-row-sum", simt::row_sum),
    ("simt-rms-norm", simt::rms_norm),
    ("simt-quantise", simt::quantise),
    ("tile-softmax", tiles::measure_softmax),
    ("tile-rms-norm", tiles::measure_rms_norm),
    ("tile-quantise", tiles::measure_quantise),
    ("tile-transpose", tiles::measure_transpose),
    #[cfg(feature = "current")]
    ("attention", models::measure_attention),
    #[cfg(feature = "current")]
    ("to-fp8", models::measure_fp8),
    #[cfg(feature = "current")]
    ("topk", models::measure_top_k),
    #[cfg(feature = "current")]
    ("twin-forces", abstraction::measure_forces),
    #[cfg(feature = "current")]
    ("twin-routing", abstraction::measure_routing),
    #[cfg(feature = "current")]
    ("twin-tuned", abstraction::measure_tuned_routing),
    ("saxpy", saxpy::measure),
    ("mandelbrot", mandelbrot::measure),
    ("block-reduce", block_reduce::measure),
    ("histogram", histogram::measure),
    ("stencil", stencil::measure),
    ("softmax", softmax::measure),
    ("cold-start", || cold_start::measure(false)),
    ("cold-start-cached", || cold_start::measure(true)),
    ("put-1m", put::measure_warp),
    ("barrier-2", || barrier::measure(2)),
    ("barrier-8", || barrier::measure(8)),
    ("gemm", || gemm::measure::<f32, 256>(|x| x)),
    ("gemm-128", || gemm::measure::<f32, 128>(|x| x)),
    ("gemm-bf16", || gemm::measure::<bf16, 256>(bf16::from_f32)),
    ("gemm-bf16-128", || gemm::measure::<bf16, 128>(bf16::from_f32)),
    ("gemm-i8", || gemm::measure::<i8, 256>(|x| x as i8)),
    ("tput-16m", put::measure_tiles),
    ("allreduce-8", allreduce::measure),
    ("pingpong-2", || pingpong::measure(2)),
    ("pingpong-8", || pingpong::measure(8)),
    ("amo-2", || amo::measure(2)),
    ("amo-8", || amo::measure(8)),
    ("mpi-put-1m", mpi_put::measure),
    ("check-saxpy", check_saxpy::measure),
    ("check-gemm", gemm_allreduce::measure_checked),
    #[cfg(feature = "current")]
    ("check-ll", || check_protocol::measure(WIDE_PACKETS, Model::Pto)),
    #[cfg(feature = "current")]
    ("check-ll-shmem", || check_protocol::measure(WIDE_PACKETS, Model::OpenShmem)),
    #[cfg(feature = "current")]
    ("check-ll-3", || check_protocol::measure(MANY_PACKETS, Model::Pto)),
    #[cfg(feature = "current")]
    ("check-ll-3-shmem", || check_protocol::measure(MANY_PACKETS, Model::OpenShmem)),
    #[cfg(feature = "current")]
    ("check-moe", || check_protocol::measure(DISPATCH, Model::Pto)),
    #[cfg(feature = "current")]
    ("check-moe-shmem", || check_protocol::measure(DISPATCH, Model::OpenShmem)),
    ("workers-2", gemm_allreduce::measure_two_workers),
];

/// Each of these stands for the cases whose names begin with it, and gets a row with their geometric mean.
const GROUPS: [&str; 2] = ["simt", "tile"];

/// A file of the peers that `bench/run` installs from conda-forge.
fn conda_path(file: &str) -> Result<PathBuf> {
    let prefix = std::env::var_os("BENCH_PEERS").context("start this with `bench/run`")?;
    Ok(PathBuf::from(prefix).join(file))
}

fn main() -> Result<ExitCode> {
    // SAFETY: no other thread exists yet.
    unsafe { std::env::set_var("POCL_MAX_PTHREAD_COUNT", timing::threads().to_string()) };
    let mut names: Vec<_> = std::env::args().skip(1).collect();
    match &names[..] {
        [flag, side] if flag == cold_start::CHILD_FLAG => {
            return cold_start::child(side).map(|()| ExitCode::SUCCESS);
        }
        [flag] if flag == check_saxpy::CHILD_FLAG => {
            return check_saxpy::child().map(|()| ExitCode::SUCCESS);
        }
        [flag, _] if flag == mpi_put::CHILD_FLAG => {
            return mpi_put::child().map(|()| ExitCode::SUCCESS);
        }
        #[cfg(feature = "current")]
        [flag, name, size] if flag == protocols::FLAG => {
            let protocol = Protocol::parse(name, size)?;
            return protocol.run(&protocol.world()).map(|()| ExitCode::SUCCESS);
        }
        _ => {}
    }
    let only_lists = names.extract_if(.., |name| name == "--list").count() > 0;
    let is_named =
        |case: &str, name: &str| case == name || (GROUPS.contains(&name) && case.starts_with(name));
    if let Some(unknown) =
        names.iter().find(|name| !CASES.iter().any(|case| is_named(case.0, name)))
    {
        let all = Vec::from_iter(GROUPS.into_iter().chain(CASES.iter().map(|case| case.0)));
        eprintln!("there is no case `{unknown}`; the cases are: {}", all.join(", "));
        return Ok(ExitCode::from(2));
    }
    let is_wanted = |case: &str| names.is_empty() || names.iter().any(|name| is_named(case, name));
    if only_lists {
        CASES.iter().filter(|case| is_wanted(case.0)).for_each(|case| println!("{}", case.0));
        return Ok(ExitCode::SUCCESS);
    }
    eprintln!("{:<18} {:>12} {:>12} {:>9}  range", "CASE", "ours", "peer", "speedup");
    let mut logarithms = Vec::<(&str, f64)>::new();
    for (name, measure) in CASES.iter().filter(|case| is_wanted(case.0)) {
        let times = measure()?;
        println!("{name:<18} {times}");
        logarithms.push((name, times.speedup().ln()));
    }
    for group in GROUPS.into_iter().filter(|group| is_wanted(group)) {
        let own = Vec::from_iter(
            logarithms.iter().filter(|case| is_named(case.0, group)).map(|case| case.1),
        );
        println!(
            "{:<44} {:>9.2}",
            format!("{group}, geometric mean"),
            (own.iter().sum::<f64>() / own.len() as f64).exp()
        );
    }
    Ok(ExitCode::SUCCESS)
}
