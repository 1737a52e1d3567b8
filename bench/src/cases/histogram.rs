//! Counts 16 Mi values in 256 bins: each block by atomics on chip, and then adds its counts to the total.

use anyhow::Result;
use pto_runtime::prelude::*;

use super::{THREADS, upload};
use crate::opencl::OpenCl;
use crate::timing::{Times, check, in_turns, on_one_pe, seconds};

const LEN: usize = 16 << 20;
const VALUES_PER_THREAD: u32 = 16;
const BLOCKS: usize = LEN / THREADS / VALUES_PER_THREAD as usize;
const SAMPLES: usize = 15;

#[simt_vf]
fn histogram(totals: Gm<u32>, values: Gm<u32>) {
    let (bins, thread) = (ub!(u32, THREADS), thread_idx().x);
    bins[thread] = 0;
    sync_threads();
    for n in 0..VALUES_PER_THREAD {
        let value = values[(block_idx().x * VALUES_PER_THREAD + n) * block_dim().x + thread];
        atomic_add(bins.at(value), 1);
    }
    sync_threads();
    atomic_add(totals.at(thread), bins[thread]);
}

const PEER: &str = "
kernel void run(global uint *totals, global const uint *values) {
    local uint bins[256];
    uint thread = get_local_id(0);
    bins[thread] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint n = 0; n < 16; n++)
        atomic_inc(&bins[values[(get_group_id(0) * 16 + n) * get_local_size(0) + thread]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&totals[thread], bins[thread]);
}";

pub(crate) fn measure() -> Result<Times> {
    on_one_pe(|pe| {
        let values = Vec::from_iter(
            (0..LEN as u32).map(|i| i.wrapping_mul(i).wrapping_mul(2_654_435_761) >> 24),
        );
        let (pocl, input, totals) =
            (OpenCl::pocl()?, upload(pe, &values)?, pe.alloc_zeroed::<u32>(THREADS)?);
        let (peer_input, peer_totals) = (pocl.upload(&values)?, pocl.upload(&[0u32; THREADS])?);
        let kernel = pocl.kernel(PEER, &[(&peer_totals).into(), (&peer_input).into()])?;
        let times = in_turns(
            SAMPLES,
            || {
                seconds(|| {
                    histogram::launch(pe, (BLOCKS, THREADS), &totals, &input).and(pe.synchronize())
                })
            },
            || seconds(|| pocl.run(&kernel, BLOCKS, THREADS)),
        )?;
        let mut expected = [0; THREADS];
        values.iter().for_each(|&value| expected[value as usize] += SAMPLES as u32 + 1);
        check("our side", &totals.read()?, &expected)?;
        check("PoCL", &pocl.download(&peer_totals)?, &expected)?;
        Ok(times)
    })
}
