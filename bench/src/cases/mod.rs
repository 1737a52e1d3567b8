//! The rows of the table.

#[cfg(feature = "current")]
pub(crate) mod abstraction;
pub(crate) mod allreduce;
pub(crate) mod amo;
pub(crate) mod barrier;
pub(crate) mod block_reduce;
#[cfg(feature = "current")]
pub(crate) mod check_protocol;
pub(crate) mod check_saxpy;
pub(crate) mod cold_start;
pub(crate) mod gemm;
pub(crate) mod gemm_allreduce;
pub(crate) mod histogram;
pub(crate) mod mandelbrot;
#[cfg(feature = "current")]
pub(crate) mod models;
pub(crate) mod mpi_put;
pub(crate) mod pingpong;
pub(crate) mod put;
pub(crate) mod saxpy;
pub(crate) mod simt;
pub(crate) mod softmax;
pub(crate) mod stencil;
pub(crate) mod tiles;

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

/// Numbers between -4 and 4, in no order.
fn scattered(len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..len).map(|_| random.f32() * 8.0 - 4.0).collect()
}

/// Has every PE `play` a tenth of the rounds on one symmetric word, and then times the rounds from
/// barrier to barrier. Returns the seconds of one, and each PE's word.
fn rounds_on_every_pe(
    pes: u32,
    rounds: u32,
    play: impl Fn(&Pe, &DeviceBuffer<Sym<i64>>, i64, i64) -> Result<()> + Sync,
) -> Result<(f64, Vec<i64>)> {
    let outcomes = World::new(pes).workers(crate::timing::threads()).run(|pe| {
        let (word, warm) = (pe.symmetric_zeroed(1)?, i64::from(rounds / 10));
        play(pe, &word, 0, warm)?;
        pe.barrier_all()?;
        let start = std::time::Instant::now();
        play(pe, &word, warm, warm + i64::from(rounds))?;
        pe.barrier_all()?;
        Ok((start.elapsed().as_secs_f64() / f64::from(rounds), word.read()?[0]))
    })?;
    Ok((outcomes[0].0, outcomes.into_iter().map(|(_, word)| word).collect()))
}
