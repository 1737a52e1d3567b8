//! Many threads compete for one task by compare-and-swap, and exactly one wins.

use std::process::ExitCode;

use clap::Parser;
use examples::{Verdict, compare, run};
use pto_runtime::Options;
use pto_runtime::export::Comparison;
use pto_runtime::prelude::*;

const THREADS: u32 = 128;
const UNCLAIMED: u32 = 0;

#[simt_vf]
fn claim_task(owner: Gm<u32>, won: Gm<u32>, ids: Gm<u32>, n: u32) {
    let i = block_idx().x * block_dim().x + thread_idx().x;
    if i >= n {
        return;
    }
    won[i] = (atomic_cas(owner, UNCLAIMED, ids[i]) == UNCLAIMED) as u32;
}

fn program(pe: &Pe, threads: u32) -> Result<Verdict> {
    let ids: Vec<u32> = (1001..).take(threads as usize).collect();
    let owner = pe.alloc_zeroed::<u32>(1)?;
    let won = pe.alloc::<u32>(ids.len())?;
    let device_ids = pe.alloc::<u32>(ids.len())?;
    device_ids.write(&ids)?;
    claim_task::launch(
        pe,
        (threads.div_ceil(THREADS), THREADS),
        &owner,
        &won,
        &device_ids,
        threads,
    )?;

    // Another thread may win on the hardware, but there is still exactly one.
    owner.compare_in_replay(Comparison::Skipped);
    won.compare_in_replay(Comparison::AnyOrder);
    let owner = owner.read()?[0];
    if !ids.contains(&owner) {
        return Ok(Err(format!("owner[0] is {owner}, expected the id of a thread")));
    }
    let expected: Vec<_> = ids.iter().map(|&id| u32::from(id == owner)).collect();
    Ok(compare("won", &won.read()?, &expected))
}

/// Lets many threads on each PE compete for one task.
#[derive(Parser)]
struct Arguments {
    /// The number of threads that compete
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=1 << 28))]
    threads: u32,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { threads, options } = Arguments::parse();
    run(&options.world(), |pe| program(pe, threads))
}
