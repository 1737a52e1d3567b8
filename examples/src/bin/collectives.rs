//! Broadcast, gather, scatter and reduce: by the root's vector core, or by the CCU.

use std::process::ExitCode;

use clap::Parser;
use examples::{Verdict, compare, numbers_of, run, size};
use pto_runtime::Options;
use pto_runtime::prelude::*;

const COLS: usize = 300;

/// The root gathers and reduces the PEs' `own`, broadcasts the sum, and deals the parts back.
#[vector]
fn on_vector_core(
    own: Sym<f32>,
    total: Sym<f32>,
    returned: Sym<f32>,
    stack: Gm<f32>,
    sum: Gm<f32>,
    root: u32,
) {
    let (accumulator, staging) = (tile!(f32, 16, 256), (tile!(f32, 16, 256), tile!(f32, 16, 256)));
    let rows = own.len() / COLS;
    let (stack, sum) = (stack.matrix(stack.len() / COLS, COLS), sum.matrix(rows, COLS));
    if my_pe() == root {
        tgather(own.matrix(rows, COLS).group(root), stack, staging);
        treduce(own.matrix(rows, COLS).group(root), sum, accumulator, staging, ReduceOp::Sum);
        tbroadcast(total.matrix(rows, COLS).group(root), sum, staging);
        tscatter(returned.matrix(rows, COLS).group(root), stack, staging);
    }
}

/// The same calls, but every PE makes them, and the core only signals and waits.
#[vector(target = Ascend950)]
fn on_ccu(
    own: Sym<f32>,
    total: Sym<f32>,
    returned: Sym<f32>,
    stack: Gm<f32>,
    sum: Gm<f32>,
    root: u32,
    gather: Ccu,
    reduce: Ccu,
    broadcast: Ccu,
    scatter: Ccu,
) {
    let (accumulator, staging) = (tile!(f32, 16, 256), tile!(f32, 16, 256));
    let rows = own.len() / COLS;
    let (stack, sum) = (stack.matrix(stack.len() / COLS, COLS), sum.matrix(rows, COLS));
    let parts = own.matrix(rows, COLS).group(root);
    let gathered = tgather(parts.via(gather), stack, staging);
    treduce(parts.via(reduce), sum, accumulator, staging, ReduceOp::Sum).wait();
    tbroadcast(total.matrix(rows, COLS).group(root).via(broadcast), sum, staging).wait();
    gathered.wait();
    tscatter(returned.matrix(rows, COLS).group(root).via(scatter), stack, staging).wait();
}

fn program(pe: &Pe, len: usize, uses_ccu: bool) -> Result<Verdict> {
    let root = pe.count() - 1;
    let (own, total, returned) = (pe.symmetric(len)?, pe.symmetric(len)?, pe.symmetric(len)?);
    let (stack, sum) = (pe.alloc(pe.count() as usize * len)?, pe.alloc(len)?);
    own.write(&numbers_of(pe.id(), len))?;
    pe.barrier_all()?;
    if uses_ccu {
        let (gather, reduce) =
            (pe.ccu(Collective::Gather)?, pe.ccu(Collective::Reduce(ReduceOp::Sum))?);
        let (broadcast, scatter) = (pe.ccu(Collective::Broadcast)?, pe.ccu(Collective::Scatter)?);
        on_ccu::launch(
            pe, 1, &own, &total, &returned, &stack, &sum, root, &gather, &reduce, &broadcast,
            &scatter,
        )?;
    } else {
        on_vector_core::launch(pe, 1, &own, &total, &returned, &stack, &sum, root)?;
    }
    pe.barrier_all()?;

    let parts: Vec<_> = (0..pe.count()).map(|pe| numbers_of(pe, len)).collect();
    let sums: Vec<f32> = (0..len).map(|i| parts.iter().map(|part| part[i]).sum()).collect();
    let stacked =
        if pe.id() == root { compare("stack", &stack.read()?, &parts.concat()) } else { Ok(()) };
    Ok(stacked.and(compare("total", &total.read()?, &sums)).and(compare(
        "returned",
        &returned.read()?,
        &parts[pe.id() as usize],
    )))
}

/// Runs the four collectives, with the last PE as the root.
#[derive(Parser)]
struct Arguments {
    /// Hand them to the CCU of an Ascend 950
    #[arg(long)]
    ccu: bool,
    /// The rows of each PE's matrix of 300 columns
    #[arg(long, default_value_t = 37, value_parser = size())]
    rows: usize,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { ccu, rows, options } = Arguments::parse();
    run(&options.world(), |pe| program(pe, rows * COLS, ccu))
}
