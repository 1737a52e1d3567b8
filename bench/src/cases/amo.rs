//! All PEs fetch-add to one counter, against Open MPI's OpenSHMEM.

use anyhow::Result;
use pto_runtime::prelude::*;

use super::rounds_on_every_pe;
use crate::open_mpi::Peer;
use crate::timing::{Times, check, in_turns};

const ROUNDS: u32 = 500_000;

#[simt_vf]
fn draw_tickets(counter: Sym<i64>, from: i64, to: i64) {
    let mut last = -1;
    for _ in from..to {
        let ticket = amo::fetch_add(counter, 1, 0);
        assert!(ticket > last);
        last = ticket;
    }
}

fn ours(pes: u32) -> Result<f64> {
    let (time, counters) = rounds_on_every_pe(pes, ROUNDS, |pe, counter, from, to| {
        draw_tickets::launch(pe, (1, 1), counter, from, to)
    })?;
    check("our side", &counters[..1], &[(pes * (ROUNDS + ROUNDS / 10)).into()])?;
    Ok(time)
}

pub(crate) fn measure(pes: u32) -> Result<Times> {
    let peer = Peer::build("osh", "amo")?;
    in_turns(5, || ours(pes), || peer.run(pes, ROUNDS))
}
