//! A low-latency all-reduce, fused with RMSNorm. The kernel is in `../ll_allreduce.rs`, which the
//! benchmarks use too.

use std::process::ExitCode;

use clap::Parser;
use examples::ll_allreduce::{on_the_host, program};
use examples::{positive_size, run};
use pto_runtime::Options;

/// Sums rows over all PEs and normalises them, many times on one workspace.
#[derive(Parser)]
struct Arguments {
    /// How many times
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
    launches: u16,
    /// The elements of each of the four rows
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = positive_size())]
    hidden: usize,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { launches, hidden, options } = Arguments::parse();
    let launches = usize::from(launches);
    let expected = on_the_host(options.pes(), launches, hidden);
    run(&options.world(), |pe| program(pe, launches, hidden, &expected))
}
