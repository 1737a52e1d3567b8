//! Every thread sends one element to the next PE without waiting for it.

use std::process::ExitCode;

use clap::Parser;
use examples::{Verdict, compare, next_pe, run};
use pto_runtime::Options;
use pto_runtime::prelude::*;

const THREADS: usize = 256;

#[simt_vf]
fn peer_exchange(inbox: Sym<f32>, outbox: Gm<f32>) {
    let i = (block_idx().x * block_dim().x + thread_idx().x) as usize;
    if i < outbox.len() {
        put_nbi(inbox.at(i), outbox.at(i), 1, next_pe());
    }
    // `quiet` covers other threads' transfers only after a barrier with them, so each block needs
    // its own.
    sync_threads();
    if thread_idx().x == 0 {
        quiet();
    }
}

fn message_of(pe: u32, len: usize) -> Vec<f32> {
    (0..len).map(|i| pe as f32 * 1000.0 + i as f32 * 0.5).collect()
}

fn program(pe: &Pe, len: usize) -> Result<Verdict> {
    let inbox = pe.symmetric_zeroed::<f32>(len)?;
    let outbox = pe.alloc::<f32>(len)?;
    outbox.write(&message_of(pe.id(), len))?;
    peer_exchange::launch(pe, (len.div_ceil(THREADS).max(1), THREADS), &inbox, &outbox)?;
    pe.barrier_all()?;

    let prev = (pe.id() + pe.count() - 1) % pe.count();
    Ok(compare("inbox", &inbox.read()?, &message_of(prev, len)))
}

/// Sends a buffer round a ring of PEs with one non-blocking put per thread.
#[derive(Parser)]
struct Arguments {
    /// The number of elements, and so of threads
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(..=1 << 28))]
    len: u32,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { len, options } = Arguments::parse();
    run(&options.world(), |pe| program(pe, len as usize))
}
