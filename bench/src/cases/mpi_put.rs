//! A put of 1 MiB from one rank to another, against `MPI_Put`. Both may use shared memory.

use std::time::Instant;

use anyhow::Result;
use pto_runtime::prelude::*;

use super::upload;
use crate::open_mpi::Peer;
use crate::timing::{Times, check, in_turns};

pub(crate) const CHILD_FLAG: &str = "--rank-child";
const BYTES: usize = 1 << 20;
const ROUNDS: u32 = 4000;

#[vector]
fn send(inbox: Sym<u8>, data: Gm<u8>, rounds: u32) {
    for _ in 0..rounds {
        put(inbox, data, BYTES, 1);
    }
}

pub(crate) fn measure() -> Result<Times> {
    let (ours, peer) = (Peer::ourselves(CHILD_FLAG)?, Peer::build("mpi", "put")?);
    in_turns(7, || ours.run(2, ROUNDS), || peer.run(2, ROUNDS))
}

/// One rank.
pub(crate) fn child() -> Result<()> {
    let mut outcomes = World::new(2).run(|pe| {
        let (inbox, data, mut start) =
            (pe.symmetric(BYTES)?, upload(pe, &vec![7u8; BYTES])?, Instant::now());
        for rounds in [ROUNDS / 10, ROUNDS].into_iter().filter(|_| pe.id() == 0) {
            start = Instant::now();
            send::launch(pe, 1, &inbox, &data, rounds).and(pe.synchronize())?;
        }
        let seconds = start.elapsed().as_secs_f64() / f64::from(ROUNDS);
        pe.barrier_all()?;
        Ok((pe.id(), seconds, inbox.read()?))
    })?;
    match outcomes.remove(0) {
        (0, seconds, _) => println!("seconds {seconds}"),
        (.., inbox) => check("our side", &inbox, &vec![7; BYTES])?,
    }
    Ok(())
}
