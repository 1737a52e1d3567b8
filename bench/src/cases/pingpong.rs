//! Pairs of PEs pass a signal to and fro, all at once, against Open MPI's OpenSHMEM.

use anyhow::Result;
use pto_runtime::prelude::*;

use super::rounds_on_every_pe;
use crate::open_mpi::Peer;
use crate::timing::{Times, check, in_turns};

const ROUNDS: u32 = 20_000;

#[simt_vf]
fn pingpong(ball: Sym<i64>, from: i64, to: i64) {
    for round in from + 1..=to {
        if my_pe() % 2 == 1 {
            wait_until(ball, Cmp::Ge, round);
        }
        signal_op(ball, round, Update::Set, my_pe() ^ 1);
        if my_pe() % 2 == 0 {
            wait_until(ball, Cmp::Ge, round);
        }
    }
}

fn ours(pes: u32) -> Result<f64> {
    let (time, balls) = rounds_on_every_pe(pes, ROUNDS, |pe, ball, from, to| {
        pingpong::launch(pe, (1, 1), ball, from, to)
    })?;
    check("our side", &balls, &vec![(ROUNDS + ROUNDS / 10).into(); pes as usize])?;
    Ok(time)
}

pub(crate) fn measure(pes: u32) -> Result<Times> {
    let peer = Peer::build("osh", "pingpong")?;
    in_turns(5, || ours(pes), || peer.run(pes, ROUNDS))
}
