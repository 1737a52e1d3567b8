//! `barrier_all` among 8 PEs, inside a kernel, against Open MPI's OpenSHMEM.
//!
//! Both sides have the same cores. The peer needs a process for each PE, however few those are.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use pto_runtime::prelude::*;

use crate::timing::{Times, check, in_turns, seconds, threads};

const PES: u32 = 8;
const ROUNDS: u32 = 20_000;

/// Keeps Open MPI on shared memory and the loopback interface.
const LAUNCH_FLAGS: &str = "--allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo --mca btl self,vader \
    --mca pml ob1 --mca memory ^patcher -x UCX_TLS=sm,self -x SHMEM_SYMMETRIC_HEAP_SIZE=256M";

#[simt_vf]
fn barriers(inbox: Sym<u32>, rounds: u32) {
    for _ in 0..rounds {
        barrier_all();
    }
    p(inbox, my_pe() + 1, (my_pe() + 1) % n_pes());
    barrier_all();
}

fn ours() -> Result<f64> {
    let outcomes = World::new(PES).workers(threads()).run(|pe| {
        let inbox = pe.symmetric_zeroed::<u32>(1)?;
        barriers::launch(pe, (1, 1), &inbox, ROUNDS / 10)?;
        inbox.write(&[0])?;
        pe.barrier_all()?;
        let time = seconds(|| barriers::launch(pe, (1, 1), &inbox, ROUNDS).and(pe.synchronize()));
        Ok((time, inbox.read()?[0]))
    })?;
    let (mut times, received): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
    check("our side", &received, &[8, 1, 2, 3, 4, 5, 6, 7])?;
    Ok(times.remove(0)? / f64::from(ROUNDS))
}

fn peer(program: &Path) -> Result<f64> {
    let mut command = Command::new("oshrun");
    command
        .args(LAUNCH_FLAGS.split_whitespace())
        .args(["-np", &PES.to_string()])
        .arg(program)
        .arg(ROUNDS.to_string());
    let output = command.output().context("cannot start `oshrun`")?;
    let text = String::from_utf8_lossy(&output.stdout);
    let figure = text.lines().find_map(|line| line.strip_prefix("seconds "));
    Ok(figure
        .with_context(|| format!("OpenSHMEM failed: {}", String::from_utf8_lossy(&output.stderr)))?
        .parse()?)
}

pub(crate) fn measure() -> Result<Times> {
    let program = std::env::current_exe()?.with_file_name("openshmem-barrier");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("peers/barrier.c");
    let built = Command::new("oshcc").arg("-O2").arg(source).arg("-o").arg(&program).status();
    ensure!(built.context("cannot start `oshcc`")?.success(), "cannot build the OpenSHMEM program");
    in_turns(5, ours, || peer(&program))
}
