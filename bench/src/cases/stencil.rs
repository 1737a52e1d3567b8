//! A five-point stencil over 2048 x 2048 floats.

use anyhow::Result;
use pto_runtime::prelude::*;

use super::{THREADS, upload, whole_numbers};
use crate::opencl::OpenCl;
use crate::timing::{Times, check, in_turns, on_one_pe, seconds};

const SIDE: u32 = 2048;
const LEN: usize = (SIDE * SIDE) as usize;

#[simt_vf]
fn stencil(next: Gm<f32>, grid: Gm<f32>) {
    let (x, y) = (block_idx().x * block_dim().x + thread_idx().x, block_idx().y);
    let i = y * SIDE + x;
    if x > 0 && x < SIDE - 1 && y > 0 && y < SIDE - 1 {
        next[i] = grid[i - 1] + grid[i + 1] + grid[i - SIDE] + grid[i + SIDE] - 4.0 * grid[i];
    }
}

const PEER: &str = "
kernel void run(global float *restrict next, global const float *restrict grid) {
    size_t x = get_global_id(0), y = get_global_id(1), i = y * 2048 + x;
    if (x > 0 && x < 2047 && y > 0 && y < 2047)
        next[i] = grid[i - 1] + grid[i + 1] + grid[i - 2048] + grid[i + 2048] - 4.0f * grid[i];
}";

pub(crate) fn measure() -> Result<Times> {
    on_one_pe(|pe| {
        let (pocl, values, side) = (OpenCl::pocl()?, whole_numbers(LEN, 1009), SIDE as usize);
        let (grid, next) = (upload(pe, &values)?, upload(pe, &vec![0f32; LEN])?);
        let (peer_grid, peer_next) = (pocl.upload(&values)?, pocl.upload(&vec![0f32; LEN])?);
        let kernel = pocl.kernel(PEER, &[(&peer_next).into(), (&peer_grid).into()])?;
        let blocks = dim3(SIDE / THREADS as u32, SIDE, 1);
        let times = in_turns(
            41,
            || {
                seconds(|| {
                    stencil::launch(pe, (blocks, THREADS), &next, &grid).and(pe.synchronize())
                })
            },
            || seconds(|| pocl.run_rows(&kernel, [side, side], THREADS)),
        )?;
        let point =
            |i: usize| match [i % side, i / side].iter().all(|along| (1..side - 1).contains(along))
            {
                true => {
                    values[i - 1] + values[i + 1] + values[i - side] + values[i + side]
                        - 4.0 * values[i]
                }
                false => 0.0,
            };
        let expected = Vec::from_iter((0..LEN).map(point));
        check("our side", &next.read()?, &expected)?;
        check("PoCL", &pocl.download(&peer_next)?, &expected)?;
        Ok(times)
    })
}
