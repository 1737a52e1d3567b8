//! Sends a strided matrix to the next PE in three ways: through one tile, by ping-pong, and adding.

use std::process::ExitCode;

use clap::Parser;
use examples::{Verdict, compare, next_pe, numbers_of, run, size};
use pto_runtime::Options;
use pto_runtime::prelude::*;

/// The source has this many more columns on each side than are sent.
const MARGIN: usize = 3;

#[vector]
fn tile_put(inbox: Sym<f32>, data: Gm<f32>, rows: usize, cols: usize) {
    let (ping, pong) = (tile!(f32, 16, 256), tile!(f32, 16, 256));
    let source = data.matrix(rows, cols + 2 * MARGIN).window(0, MARGIN, rows, cols);
    let bands = inbox.on(next_pe()).matrix(3 * rows, cols);
    tput(bands.window(0, 0, rows, cols), source, ping);
    tput(bands.window(rows, 0, rows, cols), source, (ping, pong));
    tput_add(bands.window(2 * rows, 0, rows, cols), source, (ping, pong));
}

fn program(pe: &Pe, rows: usize, cols: usize) -> Result<Verdict> {
    let pitch = cols + 2 * MARGIN;
    let (inbox, data) = (pe.symmetric::<f32>(3 * rows * cols)?, pe.alloc::<f32>(rows * pitch)?);
    inbox.write(&vec![1.0; inbox.len()])?;
    data.write(&numbers_of(pe.id(), data.len()))?;
    pe.barrier_all()?;
    tile_put::launch(pe, 1, &inbox, &data, rows, cols)?;
    pe.barrier_all()?;

    let sent = numbers_of((pe.id() + pe.count() - 1) % pe.count(), data.len());
    let band =
        |addend| sent.chunks(pitch).flat_map(|row| &row[MARGIN..][..cols]).map(move |x| x + addend);
    Ok(compare(
        "inbox",
        &inbox.read()?,
        &Vec::from_iter([0.0, 0.0, 1.0].into_iter().flat_map(band)),
    ))
}

/// Sends a strided matrix round a ring of PEs with `tput` and `tput_add`.
#[derive(Parser)]
struct Arguments {
    /// The rows of the matrix
    #[arg(long, default_value_t = 50, value_parser = size())]
    rows: usize,
    /// Its columns
    #[arg(long, default_value_t = 700, value_parser = size())]
    cols: usize,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { rows, cols, options } = Arguments::parse();
    run(&options.world(), |pe| program(pe, rows, cols))
}
