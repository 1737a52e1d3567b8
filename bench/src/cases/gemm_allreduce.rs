//! The kernels of the example `gemm_allreduce`, against themselves in run mode on one worker.

use std::time::Instant;

use anyhow::{Error, Result};
use examples::gemm::{Reference, Shape};
use examples::gemm_allreduce::{Problem, Protocol};
use pto_runtime::prelude::*;

use crate::timing::{Times, in_turns};

const PES: u32 = 8;
const SHAPE: Shape = Shape { m: 1024, k: 1024, n: 1024 };

/// The seconds from barrier to barrier.
fn sample(world: &World, reference: &Reference) -> Result<f64> {
    let outcomes = world.run(|pe| {
        let problem = Problem::<bf16>::new(pe, SHAPE)?;
        pe.barrier_all()?;
        let start = Instant::now();
        problem.multiply(&pe.stream())?;
        problem.reduce(&pe.stream(), Protocol::Counters)?;
        pe.synchronize()?;
        pe.barrier_all()?;
        Ok((start.elapsed().as_secs_f64(), reference.check("sum", &problem.sum.read()?)))
    })?;
    let times =
        outcomes.into_iter().map(|(time, verdict)| verdict.map(|()| time).map_err(Error::msg));
    Ok(times.collect::<Result<Vec<_>>>()?.into_iter().fold(0.0, f64::max))
}

fn against_one_worker(world: &World) -> Result<Times> {
    let (reference, plain) = (Reference::new(SHAPE, 0..PES), World::new(PES).workers(1));
    in_turns(7, || sample(world, &reference), || sample(&plain, &reference))
}

pub(crate) fn measure_checked() -> Result<Times> {
    against_one_worker(&World::new(PES).mode(Mode::Check).quiet(true))
}

pub(crate) fn measure_two_workers() -> Result<Times> {
    against_one_worker(&World::new(PES).workers(2))
}
