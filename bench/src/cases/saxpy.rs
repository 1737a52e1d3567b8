//! `y = a * x + y` over 16 Mi floats.

use anyhow::Result;
use opencl3::kernel::Kernel;
use opencl3::memory::Buffer;
use pto_runtime::prelude::*;

use super::{THREADS, upload, whole_numbers};
use crate::opencl::{Argument, OpenCl};
use crate::timing::{Times, check, in_turns, on_one_pe, seconds};

const LEN: usize = 16 << 20;
const SAMPLES: usize = 31;
pub(super) const FACTOR: f32 = 2.0;

#[simt_vf]
pub(super) fn saxpy(y: Gm<f32>, x: Gm<f32>, a: f32, n: u32) {
    let i = block_idx().x * block_dim().x + thread_idx().x;
    if i < n {
        y[i] = a * x[i] + y[i];
    }
}

const PEER: &str = "
kernel void run(global float *y, global const float *x, float a, uint n) {
    uint i = get_global_id(0);
    if (i < n) y[i] = a * x[i] + y[i];
}";

pub(super) fn peer_kernel(
    pocl: &OpenCl,
    y: &Buffer<f32>,
    x: &Buffer<f32>,
    len: usize,
) -> Result<Kernel> {
    pocl.kernel(
        PEER,
        &[y.into(), x.into(), Argument::Word(FACTOR.to_bits()), Argument::Word(len as u32)],
    )
}

/// The result of `launches` launches, if `y` starts equal to `x`.
pub(super) fn expected(x: &[f32], launches: usize) -> Vec<f32> {
    x.iter().map(|x| x * (FACTOR * launches as f32 + 1.0)).collect()
}

pub(crate) fn measure() -> Result<Times> {
    on_one_pe(|pe| {
        let (pocl, input) = (OpenCl::pocl()?, whole_numbers(LEN, 1000));
        let (x, y) = (upload(pe, &input)?, upload(pe, &input)?);
        let (peer_x, peer_y) = (pocl.upload(&input)?, pocl.upload(&input)?);
        let kernel = peer_kernel(&pocl, &peer_y, &peer_x, LEN)?;
        let times = in_turns(
            SAMPLES,
            || {
                seconds(|| {
                    saxpy::launch(pe, (LEN / THREADS, THREADS), &y, &x, FACTOR, LEN as u32)
                        .and(pe.synchronize())
                })
            },
            || seconds(|| pocl.run(&kernel, LEN / THREADS, THREADS)),
        )?;
        let expected = expected(&input, SAMPLES + 1);
        check("our side", &y.read()?, &expected)?;
        check("PoCL", &pocl.download(&peer_y)?, &expected)?;
        Ok(times)
    })
}
