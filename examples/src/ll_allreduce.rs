//! A low-latency all-reduce, fused with RMSNorm.
//!
//! Each number travels in one 64-bit packet with the number of its launch, so the data is its own
//! flag: there is no fence and no barrier. Launches alternate between two halves of the workspace. A
//! PE cannot run two launches ahead, because it needs every peer's packets to end one.

use pto_runtime::prelude::*;

use crate::{Verdict, compare_closely, numbers_of};

const ROWS: usize = 4;
const WARPS: usize = 2;
const THREADS: usize = 32 * WARPS;
const EPSILON: f32 = 1e-6;

#[device(simt)]
fn block_sum(value: f32) -> f32 {
    let (sums, sum) = (ub!(f32, WARPS), warp::reduce_add(value));
    if lane_id() == 0 {
        sums[thread_idx().x / 32] = sum;
    }
    sync_threads();
    let mut total = 0.0;
    for warp in 0..WARPS {
        total += sums[warp];
    }
    total
}

/// A block for each row. `epoch` counts the launches from 1.
#[simt_vf]
fn allreduce_rmsnorm(output: Gm<f32>, input: Gm<f32>, workspace: Sym<u64>, epoch: u32) {
    let (len, cols) = (input.len(), input.len() / ROWS);
    let packets = workspace.at(epoch as usize % 2 * (workspace.len() / 2));
    let start = block_idx().x as usize * cols;
    let (first, end) = (start + thread_idx().x as usize, start + cols);
    for i in (first..end).step_by(THREADS) {
        let packet = (epoch as u64) << 32 | input[i].to_bits() as u64;
        for peer in 0..n_pes() {
            p(packets.at(my_pe() as usize * len + i), packet, peer);
        }
    }
    let mut squares = 0.0;
    for i in (first..end).step_by(THREADS) {
        let mut sum = 0.0;
        for peer in 0..n_pes() as usize {
            sum += loop {
                let packet = load_volatile(packets.at(peer * len + i));
                if packet >> 32 == epoch as u64 {
                    break f32::from_bits(packet as u32);
                }
            };
        }
        output[i] = sum;
        squares += sum * sum;
    }
    let scale = (block_sum(squares) / cols as f32 + EPSILON).rsqrt();
    for i in (first..end).step_by(THREADS) {
        output[i] *= scale;
    }
}

fn input_of(pe: u32, launch: usize, len: usize) -> Vec<f32> {
    numbers_of(pe + 5 * launch as u32, len)
}

fn output_of(pes: u32, launch: usize, cols: usize) -> Vec<f32> {
    let mut sums = vec![0.0; ROWS * cols];
    for pe in 0..pes {
        sums.iter_mut().zip(input_of(pe, launch, ROWS * cols)).for_each(|(sum, x)| *sum += x);
    }
    for row in sums.chunks_mut(cols) {
        let mean_square = row.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>() / cols as f64;
        row.iter_mut().for_each(|x| *x /= (mean_square as f32 + EPSILON).sqrt());
    }
    sums
}

/// The outputs of all launches, as the host computes them.
pub fn on_the_host(pes: u32, launches: usize, cols: usize) -> Vec<f32> {
    (0..launches).flat_map(|launch| output_of(pes, launch, cols)).collect()
}

/// Makes the launches on one workspace, and compares their outputs with the `expected` ones.
pub fn program(pe: &Pe, launches: usize, cols: usize, expected: &[f32]) -> Result<Verdict> {
    let len = ROWS * cols;
    let workspace = pe.symmetric_zeroed(2 * pe.count() as usize * len)?;
    let (inputs, outputs) = (pe.alloc(launches * len)?, pe.alloc(launches * len)?);
    inputs
        .write(&Vec::from_iter((0..launches).flat_map(|launch| input_of(pe.id(), launch, len))))?;
    for launch in 0..launches {
        let (input, output) = (inputs.slice(launch * len, len)?, outputs.slice(launch * len, len)?);
        allreduce_rmsnorm::launch(
            pe,
            (ROWS, THREADS),
            &output,
            &input,
            &workspace,
            launch as u32 + 1,
        )?;
    }
    Ok(compare_closely("outputs", &outputs.read()?, expected))
}
