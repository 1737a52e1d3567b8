//! A Jacobi stencil on a torus, whose rows are dealt out to the PEs. One kernel runs every
//! iteration, and exchanges its edge rows by put-with-signal.

use std::process::ExitCode;

use clap::Parser;
use examples::{Verdict, compare, next_pe, numbers_of, positive_size, previous_pe, run};
use pto_runtime::Options;
use pto_runtime::prelude::*;

const THREADS: usize = 128;

/// Sends a grid's edge rows to the neighbours' halos, and waits for theirs.
#[device(simt)]
fn exchange(grid: Sym<f32>, cols: usize, arrived: Sym<u32>, round: u32) {
    let (from_above, from_below) = (arrived, arrived.at(1));
    let (bottom_halo, last_row) = (grid.at(grid.len() - cols), grid.at(grid.len() - 2 * cols));
    block::put_signal_nbi(
        bottom_halo,
        grid.at(cols),
        cols,
        from_below,
        round,
        Update::Set,
        previous_pe(),
    );
    block::put_signal_nbi(grid, last_row, cols, from_above, round, Update::Set, next_pe());
    if thread_idx().x == 0 {
        // The next round's signals must not overtake these.
        fence();
        wait_until_all(arrived, Cmp::Ge, round);
    }
    sync_threads();
}

/// `grids` holds two grids, each with a halo row above and below. A neighbour's signal also says
/// that it has finished with the other grid, whose halo is written next.
#[simt_vf]
fn jacobi(grids: Sym<f32>, cols: usize, arrived: Sym<u32>, iterations: u32) {
    let len = grids.len() / 2;
    let (mut old, mut new) = (grids.slice(0, len), grids.slice(len, len));
    for round in 1..=iterations {
        exchange(old, cols, arrived, round);
        for i in (cols + thread_idx().x as usize..len - cols).step_by(THREADS) {
            let (row, col) = (old.at(i - i % cols), i % cols);
            let sides = row[(col + cols - 1) % cols] + row[(col + 1) % cols];
            new[i] = 0.25 * (old[i - cols] + old[i + cols] + sides);
        }
        (old, new) = (new, old);
    }
}

fn on_the_host(mut grid: Vec<f32>, cols: usize, iterations: u32) -> Vec<f32> {
    let rows = grid.len() / cols;
    for _ in 0..iterations {
        let at = |row: usize, col: usize| grid[row % rows * cols + col % cols];
        let average = |i: usize| {
            let (row, col) = (rows + i / cols, cols + i % cols);
            0.25 * (at(row - 1, col) + at(row + 1, col) + (at(row, col - 1) + at(row, col + 1)))
        };
        grid = (0..grid.len()).map(average).collect();
    }
    grid
}

fn program(pe: &Pe, cols: usize, iterations: u32, expected: &[f32]) -> Result<Verdict> {
    let (len, with_halos) = (expected.len(), expected.len() + 2 * cols);
    let (grids, arrived) = (pe.symmetric(2 * with_halos)?, pe.symmetric_zeroed(2)?);
    grids.write_at(cols, &numbers_of(pe.id(), len))?;
    jacobi::launch(pe, (1, THREADS), &grids, cols, &arrived, iterations)?;
    let result = grids.read_at(iterations as usize % 2 * with_halos + cols, len)?;
    Ok(compare("grid", &result, expected))
}

/// Smooths a grid that is spread over the PEs.
#[derive(Parser)]
struct Arguments {
    /// The rows of each PE
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = positive_size())]
    rows: usize,
    /// The columns
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = positive_size())]
    cols: usize,
    /// The number of iterations
    #[arg(long, value_name = "N", default_value_t = 25)]
    iterations: u32,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { rows, cols, iterations, options } = Arguments::parse();
    let start = (0..options.pes()).flat_map(|pe| numbers_of(pe, rows * cols)).collect();
    let expected = on_the_host(start, cols, iterations);
    let parts: Vec<_> = expected.chunks(rows * cols).collect();
    run(&options.world(), |pe| program(pe, cols, iterations, parts[pe.id() as usize]))
}
