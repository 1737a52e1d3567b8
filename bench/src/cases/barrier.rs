//! `barrier_all` among all PEs, inside a kernel, against Open MPI's OpenSHMEM.
//!
//! Both sides have the same cores. The peer needs a process for each PE, however few those are.

use anyhow::Result;
use pto_runtime::prelude::*;

use crate::open_mpi::Peer;
use crate::timing::{Times, check, in_turns, seconds, threads};

const ROUNDS: u32 = 20_000;

#[simt_vf]
fn barriers(inbox: Sym<u32>, rounds: u32) {
    for _ in 0..rounds {
        barrier_all();
    }
    p(inbox, my_pe() + 1, (my_pe() + 1) % n_pes());
    barrier_all();
}

fn ours(pes: u32) -> Result<f64> {
    let outcomes = World::new(pes).workers(threads()).run(|pe| {
        let inbox = pe.symmetric_zeroed::<u32>(1)?;
        barriers::launch(pe, (1, 1), &inbox, ROUNDS / 10)?;
        inbox.write(&[0])?;
        pe.barrier_all()?;
        let time = seconds(|| barriers::launch(pe, (1, 1), &inbox, ROUNDS).and(pe.synchronize()));
        Ok((time, inbox.read()?[0]))
    })?;
    let (mut times, received): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
    check("our side", &received, &Vec::from_iter([pes].into_iter().chain(1..pes)))?;
    Ok(times.remove(0)? / f64::from(ROUNDS))
}

pub(crate) fn measure(pes: u32) -> Result<Times> {
    let peer = Peer::build("osh", "barrier")?;
    in_turns(5, || ours(pes), || peer.run(pes, ROUNDS))
}
