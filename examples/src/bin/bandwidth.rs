//! Predicts `tget` and `tget_async` from 4 KiB to 4 MiB. The kernels are in `../bandwidth.rs`, which
//! the test of accuracy uses too.

use std::process::ExitCode;

use clap::Parser;
use examples::bandwidth::{Read, SIZES};
use examples::{fail, print, run};
use pto_runtime::Options;
use pto_runtime::prelude::*;

const READS: [Read; 2] = [Read::Blocking, Read::Background];

fn sweep(world: &World) -> Result<()> {
    let mut crossover = None;
    for (n, bytes) in SIZES.into_iter().enumerate() {
        let [blocking, background] = READS.map(|read| read.predict(world, bytes));
        let Some((blocking, background)) = blocking?.zip(background?) else { return Ok(()) };
        if n == 0 {
            print(&format!("{:>8} {:>26} {:>26}\n", "size", "tget", "tget_async"));
        }
        let cell = |time: f64| format!("{time:>10.2} us {:>7.2} GB/s", bytes as f64 / time / 1e3);
        print(&format!("{:>4} KiB {} {}\n", bytes >> 10, cell(blocking), cell(background)));
        crossover = crossover.or((background < blocking).then_some(n));
    }
    print(&match crossover {
        None => "crossover: tget is always quicker\n".into(),
        Some(0) => "crossover: tget_async is always quicker\n".into(),
        Some(n) => {
            format!("crossover: between {} and {} KiB\n", SIZES[n - 1] >> 10, SIZES[n] >> 10)
        }
    });
    Ok(())
}

/// Predicts how long one core takes to read a peer's memory. Here the default mode is `time`.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { options } = Arguments::parse();
    let world = options.world().mode(options.mode().unwrap_or(Mode::Time));
    let world = world.quiet(options.mode() != Some(Mode::Check));
    if let Err(error) = sweep(&world.clone().quiet(true)) {
        return fail(&error);
    }
    run(&world, |pe| {
        let [blocking, background] = READS.map(|read| read.program(pe, SIZES[2], 2));
        Ok(blocking?.and(background?))
    })
}
