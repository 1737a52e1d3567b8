//! Three ways to leave the sum of every PE's buffer on every PE.

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use examples::{Verdict, compare, next_pe, numbers_of, run, size};
use pto_runtime::Options;
use pto_runtime::prelude::*;

const CHUNK: usize = 8192;
const BLOCKS: usize = 4;
/// The elements in 32 bytes. Two cores that store into the same 32 bytes can undo each other.
const ALIGNMENT: usize = 8;

/// The `n`th of `parts` nearly equal parts, each of which starts at a multiple of 32 bytes.
#[device]
fn part(buffer: Sym<f32>, n: u32, parts: u32) -> Sym<f32> {
    let size = buffer.len().div_ceil(parts as usize).next_multiple_of(ALIGNMENT);
    let rest = buffer.at(buffer.len().min(n as usize * size));
    rest.slice(0, size.min(rest.len()))
}

#[device]
fn block_part(buffer: Sym<f32>) -> Sym<f32> {
    part(buffer, block_idx().x, grid_dim().x)
}

/// Sums `input` over all PEs into this PE's `output`.
#[device(vector)]
fn reduce_here(output: Sym<f32>, input: Sym<f32>) {
    let (sum, received) = (tile!(f32, 1, CHUNK), tile!(f32, 1, CHUNK));
    treduce(input.matrix(1, input.len()).group(my_pe()), output, sum, received, ReduceOp::Sum);
}

/// Every PE reads everything: the fewest steps, and the most traffic.
#[vector]
fn one_shot(output: Sym<f32>, input: Sym<f32>) {
    reduce_here(block_part(output), block_part(input));
}

/// Each PE sums its own part, and then sends that to all.
#[vector]
fn two_shot(output: Sym<f32>, input: Sym<f32>) {
    let own = part(block_part(output), my_pe(), n_pes());
    reduce_here(own, part(block_part(input), my_pe(), n_pes()));
    let staging = (tile!(f32, 1, CHUNK), tile!(f32, 1, CHUNK));
    for distance in 1..n_pes() {
        tput(own.on((my_pe() + distance) % n_pes()), own, staging);
    }
}

/// Parts go round the ring twice: first collecting the sum, and then delivering it.
#[vector]
fn ring(output: Sym<f32>, input: Sym<f32>, steps_done: Sym<u32>) {
    let staging = (tile!(f32, 1, CHUNK), tile!(f32, 1, CHUNK));
    let (output, steps_done, pes) = (block_part(output), steps_done.at(block_idx().x), n_pes());
    tput(output.on(my_pe()), block_part(input), staging);
    barrier_all();
    for step in 0..2 * (pes - 1) {
        let moving = part(output, (my_pe() + 2 * pes - step) % pes, pes);
        if step < pes - 1 {
            tput_add(moving.on(next_pe()), moving, staging);
        } else {
            tput(moving.on(next_pe()), moving, staging);
        }
        fence();
        tnotify(steps_done.on(next_pe()), 1, Update::Add);
        twait(steps_done, step + 1, Cmp::Ge);
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Algorithm {
    OneShot,
    TwoShot,
    Ring,
}

fn program(pe: &Pe, algorithm: Algorithm, expected: &[f32]) -> Result<Verdict> {
    let (input, output) = (pe.symmetric(expected.len())?, pe.symmetric(expected.len())?);
    input.write(&numbers_of(pe.id(), input.len()))?;
    pe.barrier_all()?;
    match algorithm {
        Algorithm::OneShot => one_shot::launch(pe, BLOCKS, &output, &input),
        Algorithm::TwoShot => two_shot::launch(pe, BLOCKS, &output, &input),
        Algorithm::Ring => ring::launch(pe, BLOCKS, &output, &input, &pe.symmetric_zeroed(BLOCKS)?),
    }?;
    pe.barrier_all()?;
    Ok(compare("output", &output.read()?, expected))
}

/// Sums a buffer over all PEs.
#[derive(Parser)]
struct Arguments {
    /// How
    #[arg(long, default_value = "two-shot")]
    algorithm: Algorithm,
    /// The number of elements
    #[arg(long, default_value_t = 100_003, value_parser = size())]
    len: usize,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { algorithm, len, options } = Arguments::parse();
    let mut expected = vec![0.0; len];
    for pe in 0..options.pes() {
        expected.iter_mut().zip(numbers_of(pe, len)).for_each(|(sum, x)| *sum += x);
    }
    run(&options.world(), |pe| program(pe, algorithm, &expected))
}
