//! The softmax of 2048 rows of 2048 `f16`, computed in `f32`, with a block for each row.

use anyhow::{Result, ensure};
use pto_runtime::prelude::*;

use super::{THREADS, upload};
use crate::opencl::OpenCl;
use crate::timing::{Times, in_turns, on_one_pe, seconds};

const ROWS: usize = 2048;
const COLS: u32 = 2048;

/// The sum or the greatest of the block's values.
#[device(simt)]
fn reduce<const SUMS: bool>(partial: Ub<f32>, value: f32) -> f32 {
    let (thread, mut distance) = (thread_idx().x, block_dim().x / 2);
    partial[thread] = value;
    sync_threads();
    while distance > 0 {
        if thread < distance {
            let (own, other) = (partial[thread], partial[thread + distance]);
            partial[thread] = if SUMS { own + other } else { own.max(other) };
        }
        sync_threads();
        distance /= 2;
    }
    partial[0]
}

#[simt_vf]
fn softmax(output: Gm<f16>, input: Gm<f16>) {
    let (terms, thread, row) = (ub!(f32, COLS as usize), thread_idx().x, block_idx().x * COLS);
    let (mut greatest, mut sum) = (f32::NEG_INFINITY, 0.0);
    for n in 0..COLS / block_dim().x {
        greatest = greatest.max(input[row + n * block_dim().x + thread].to_f32());
    }
    let greatest = reduce::<false>(ub!(f32, THREADS), greatest);
    for n in 0..COLS / block_dim().x {
        let col = n * block_dim().x + thread;
        terms[col] = (input[row + col].to_f32() - greatest).exp();
        sum += terms[col];
    }
    let sum = reduce::<true>(ub!(f32, THREADS), sum);
    for n in 0..COLS / block_dim().x {
        let col = n * block_dim().x + thread;
        output[row + col] = f16::from_f32(terms[col] / sum);
    }
}

// Its loops have the same bounds in every thread, as ours do.
const PEER: &str = "
#define FOR_OWN_COLUMNS for (uint n = 0, col = thread; n < 2048 / 256; n++, col += 256)
kernel void run(global half *restrict output, global const half *restrict input) {
    local float terms[2048], maxima[256], sums[256];
    uint thread = get_local_id(0), row = get_group_id(0) * 2048;
    float greatest = -INFINITY, sum = 0;
    FOR_OWN_COLUMNS greatest = fmax(greatest, vload_half(row + col, input));
    maxima[thread] = greatest;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = 128; distance > 0; distance /= 2) {
        if (thread < distance) maxima[thread] = fmax(maxima[thread], maxima[thread + distance]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    FOR_OWN_COLUMNS sum += terms[col] = exp(vload_half(row + col, input) - maxima[0]);
    sums[thread] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = 128; distance > 0; distance /= 2) {
        if (thread < distance) sums[thread] += sums[thread + distance];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    FOR_OWN_COLUMNS vstore_half(terms[col] / sums[0], row + col, output);
}";

/// The sums are rounded in different orders, so a result may be the neighbour of the nearest `f16`.
fn check(side: &str, found: &[f16], input: &[f16]) -> Result<()> {
    for (found, input) in found.chunks(COLS as usize).zip(input.chunks(COLS as usize)) {
        let sum: f64 = input.iter().map(|x| x.to_f64().exp()).sum();
        for (found, x) in found.iter().zip(input) {
            let expected = f16::from_f64(x.to_f64().exp() / sum);
            ensure!(
                found.to_bits().abs_diff(expected.to_bits()) <= 1,
                "{side} gave {found}, not {expected}"
            );
        }
    }
    Ok(())
}

pub(crate) fn measure() -> Result<Times> {
    on_one_pe(|pe| {
        let values = Vec::from_iter(
            (0..ROWS * COLS as usize).map(|i| f16::from_f32((i * 37 % 1009) as f32 / 256.0 - 2.0)),
        );
        let (pocl, input, output) = (OpenCl::pocl()?, upload(pe, &values)?, upload(pe, &values)?);
        let (peer_input, peer_output) = (pocl.upload(&values)?, pocl.upload(&values)?);
        let kernel = pocl.kernel(PEER, &[(&peer_output).into(), (&peer_input).into()])?;
        let times = in_turns(
            21,
            || {
                seconds(|| {
                    softmax::launch(pe, (ROWS, THREADS), &output, &input).and(pe.synchronize())
                })
            },
            || seconds(|| pocl.run(&kernel, ROWS, THREADS)),
        )?;
        check("our side", &output.read()?, &values)?;
        check("PoCL", &pocl.download(&peer_output)?, &values)?;
        Ok(times)
    })
}
