//! Each block sums its 256 of 16 Mi floats by a tree in on-chip memory, with a barrier per level.

use anyhow::Result;
use pto_runtime::prelude::*;

use super::{THREADS, upload, whole_numbers};
use crate::opencl::OpenCl;
use crate::timing::{Times, check, in_turns, on_one_pe, seconds};

const LEN: usize = 16 << 20;
const BLOCKS: usize = LEN / THREADS;

#[simt_vf]
fn block_reduce(sums: Gm<f32>, input: Gm<f32>) {
    let partial = ub!(f32, THREADS);
    let thread = thread_idx().x;
    partial[thread] = input[block_idx().x * block_dim().x + thread];
    sync_threads();
    let mut distance = block_dim().x / 2;
    while distance > 0 {
        if thread < distance {
            partial[thread] += partial[thread + distance];
        }
        sync_threads();
        distance /= 2;
    }
    if thread == 0 {
        sums[block_idx().x] = partial[0];
    }
}

const PEER: &str = "
kernel void run(global float *sums, global const float *input) {
    local float partial[256];
    uint thread = get_local_id(0);
    partial[thread] = input[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = get_local_size(0) / 2; distance > 0; distance /= 2) {
        if (thread < distance) partial[thread] += partial[thread + distance];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (thread == 0) sums[get_group_id(0)] = partial[0];
}";

pub(crate) fn measure() -> Result<Times> {
    on_one_pe(|pe| {
        let (pocl, values) = (OpenCl::pocl()?, whole_numbers(LEN, 1000));
        let (input, sums) = (upload(pe, &values)?, pe.alloc::<f32>(BLOCKS)?);
        let (peer_input, peer_sums) = (pocl.upload(&values)?, pocl.upload(&vec![0f32; BLOCKS])?);
        let kernel = pocl.kernel(PEER, &[(&peer_sums).into(), (&peer_input).into()])?;
        let times = in_turns(
            21,
            || {
                seconds(|| {
                    block_reduce::launch(pe, (BLOCKS, THREADS), &sums, &input).and(pe.synchronize())
                })
            },
            || seconds(|| pocl.run(&kernel, BLOCKS, THREADS)),
        )?;
        let expected: Vec<f32> = values.chunks(THREADS).map(|block| block.iter().sum()).collect();
        check("our side", &sums.read()?, &expected)?;
        check("PoCL", &pocl.download(&peer_sums)?, &expected)?;
        Ok(times)
    })
}
