//! Times each case on both sides, in turns, and checks both sides' results.

mod cases;
mod open_mpi;
mod opencl;
mod protocols;
mod timing;

use std::process::ExitCode;

use anyhow::Result;
use pto_runtime::prelude::Model;

use crate::cases::check_protocol::{DISPATCH, MANY_PACKETS, WIDE_PACKETS};
use crate::cases::*;
use crate::protocols::Protocol;
use crate::timing::Times;

type Case = (&'static str, fn() -> Result<Times>);

const CASES: &[Case] = &[
    ("saxpy", saxpy::measure),
    ("mandelbrot", mandelbrot::measure),
    ("block-reduce", block_reduce::measure),
    ("histogram", histogram::measure),
    ("stencil", stencil::measure),
    ("softmax", softmax::measure),
    ("cold-start", cold_start::measure),
    ("put-1m", put::measure_warp),
    ("barrier-8", barrier::measure),
    ("gemm", || gemm::measure(|x| x)),
    ("gemm-bf16", || gemm::measure(pto_runtime::prelude::bf16::from_f32)),
    ("tput-16m", put::measure_tiles),
    ("allreduce-8", allreduce::measure),
    ("pingpong-8", pingpong::measure),
    ("amo-8", amo::measure),
    ("mpi-put-1m", mpi_put::measure),
    ("check-saxpy", check_saxpy::measure),
    ("check-gemm", gemm_allreduce::measure_checked),
    ("check-ll", || check_protocol::measure(WIDE_PACKETS, Model::Pto)),
    ("check-ll-shmem", || check_protocol::measure(WIDE_PACKETS, Model::OpenShmem)),
    ("check-ll-3", || check_protocol::measure(MANY_PACKETS, Model::Pto)),
    ("check-ll-3-shmem", || check_protocol::measure(MANY_PACKETS, Model::OpenShmem)),
    ("check-moe", || check_protocol::measure(DISPATCH, Model::Pto)),
    ("check-moe-shmem", || check_protocol::measure(DISPATCH, Model::OpenShmem)),
    ("workers-2", gemm_allreduce::measure_two_workers),
];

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
        [flag, name, size] if flag == protocols::FLAG => {
            let protocol = Protocol::parse(name, size)?;
            return protocol.run(&protocol.world()).map(|()| ExitCode::SUCCESS);
        }
        _ => {}
    }
    let all = || CASES.iter().map(|case| case.0.to_owned()).collect::<Vec<_>>();
    if names.is_empty() {
        names = all();
    }
    let find = |name: &String| CASES.iter().find(|case| case.0 == name);
    if let Some(unknown) = names.iter().find(|name| find(name).is_none()) {
        eprintln!("there is no case `{unknown}`; the cases are: {}", all().join(", "));
        return Ok(ExitCode::from(2));
    }
    eprintln!("{:<16} {:>12} {:>12} {:>9}  range", "CASE", "ours", "peer", "speedup");
    for (name, measure) in names.iter().filter_map(find) {
        println!("{name:<16} {}", measure()?);
    }
    Ok(ExitCode::SUCCESS)
}
