//! The rows of the table.

pub(crate) mod allreduce;
pub(crate) mod barrier;
pub(crate) mod block_reduce;
pub(crate) mod cold_start;
pub(crate) mod gemm;
pub(crate) mod mandelbrot;
pub(crate) mod put;
pub(crate) mod saxpy;

use pto_runtime::prelude::*;

/// The threads of a block, on both sides.
const THREADS: usize = 256;

fn upload<'w, T: Element>(pe: &Pe<'w>, data: &[T]) -> Result<DeviceBuffer<'w, Gm<T>>> {
    let buffer = pe.alloc(data.len())?;
    buffer.write(data)?;
    Ok(buffer)
}

/// Small whole numbers, whose sums are exact in any order.
fn whole_numbers(len: usize, modulus: usize) -> Vec<f32> {
    (0..len).map(|i| (i % modulus) as f32).collect()
}
