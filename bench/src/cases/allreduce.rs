//! Sums 16 MiB of floats over 8 PEs, with a barrier after each round, against `MPI_Allreduce`.

use anyhow::Result;
use pto_runtime::prelude::*;

use super::whole_numbers;
use crate::open_mpi::Peer;
use crate::timing::{Times, check, in_turns, seconds, threads};

const PES: u32 = 8;
const LEN: usize = 4 << 20;
const SHARE: usize = LEN / PES as usize;
const CHUNK: usize = 8192;
const ROUNDS: u32 = 10;

#[vector]
fn two_shot(output: Sym<f32>, input: Sym<f32>) {
    let (sum, received) = (tile!(f32, 1, CHUNK), tile!(f32, 1, CHUNK));
    for start in (0..SHARE).step_by(CHUNK) {
        let start = my_pe() as usize * SHARE + start;
        let own = output.slice(start, CHUNK);
        treduce(input.at(start).matrix(1, CHUNK).group(my_pe()), own, sum, received, ReduceOp::Sum);
        for distance in 1..n_pes() {
            tput(own.on((my_pe() + distance) % n_pes()), own, received);
        }
    }
    barrier_all();
}

fn ours(base: &[f32]) -> Result<f64> {
    let expected: Vec<_> =
        base.iter().map(|x| x * PES as f32 + (0..PES).sum::<u32>() as f32).collect();
    let mut outcomes = World::new(PES).workers(threads()).run(|pe| {
        let (input, output) = (pe.symmetric::<f32>(LEN)?, pe.symmetric::<f32>(LEN)?);
        input.write(&Vec::from_iter(base.iter().map(|x| x + pe.id() as f32)))?;
        let rounds = |count| {
            (0..count)
                .try_for_each(|_| two_shot::launch(pe, 1, &output, &input))
                .and(pe.barrier_all())
        };
        pe.barrier_all().and(rounds(1))?;
        let time = seconds(|| rounds(ROUNDS));
        pe.barrier_all()?;
        Ok(check("our side", &output.read()?, &expected).and(time))
    })?;
    let first = outcomes.remove(0);
    outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?;
    Ok(first? / f64::from(ROUNDS))
}

pub(crate) fn measure() -> Result<Times> {
    let (peer, base) = (Peer::build("mpi", "allreduce")?, whole_numbers(LEN, 1000));
    in_turns(5, || ours(&base), || peer.run(PES, ROUNDS))
}
