//! Escape times of 512 x 512 points, up to 256 iterations each.

use anyhow::Result;
use pto_runtime::prelude::*;

use super::THREADS;
use crate::opencl::OpenCl;
use crate::timing::{Times, check, in_turns, on_one_pe, seconds};

const SIDE: u32 = 512;
const POINTS: usize = (SIDE * SIDE) as usize;
const LIMIT: u32 = 256;

/// Defines the same function for the kernel and for the host's check.
macro_rules! escape_time {
    ($(#[$attribute:meta])? $name:ident) => {
        $(#[$attribute])?
        fn $name(point: u32) -> u32 {
            let re = (point % SIDE) as f32 * (3.0 / SIDE as f32) - 2.0;
            let im = (point / SIDE) as f32 * (3.0 / SIDE as f32) - 1.5;
            let (mut x, mut y, mut count) = (0.0f32, 0.0f32, 0);
            while count < LIMIT && x * x + y * y <= 4.0 {
                (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
                count += 1;
            }
            count
        }
    };
}

escape_time!(
    #[device]
    escape_time
);
escape_time!(escape_time_on_host);

#[simt_vf]
fn mandelbrot(counts: Gm<u32>) {
    let i = block_idx().x * block_dim().x + thread_idx().x;
    counts[i] = escape_time(i);
}

// Rust never fuses a multiply and an add. With fusing, the counts would differ.
const PEER: &str = "
#pragma OPENCL FP_CONTRACT OFF
kernel void run(global uint *counts) {
    uint i = get_global_id(0), count = 0;
    float re = (float)(i % 512) * (3.0f / 512) - 2.0f, im = (float)(i / 512) * (3.0f / 512) - 1.5f;
    float x = 0.0f, y = 0.0f;
    while (count < 256 && x * x + y * y <= 4.0f) {
        float next = x * x - y * y + re;
        y = 2.0f * x * y + im;
        x = next;
        count++;
    }
    counts[i] = count;
}";

pub(crate) fn measure() -> Result<Times> {
    on_one_pe(|pe| {
        let pocl = OpenCl::pocl()?;
        let (counts, peer_counts) = (pe.alloc::<u32>(POINTS)?, pocl.upload(&vec![0u32; POINTS])?);
        let kernel = pocl.kernel(PEER, &[(&peer_counts).into()])?;
        let times = in_turns(
            41,
            || {
                seconds(|| {
                    mandelbrot::launch(pe, (POINTS / THREADS, THREADS), &counts)
                        .and(pe.synchronize())
                })
            },
            || seconds(|| pocl.run(&kernel, POINTS / THREADS, THREADS)),
        )?;
        let expected: Vec<_> = (0..POINTS as u32).map(escape_time_on_host).collect();
        check("our side", &counts.read()?, &expected)?;
        check("PoCL", &pocl.download(&peer_counts)?, &expected)?;
        Ok(times)
    })
}
