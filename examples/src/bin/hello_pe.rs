//! Each PE fills a symmetric buffer. After a barrier, PE 0 reads from the next PE's.

use std::process::ExitCode;

use clap::Parser;
use examples::{Verdict, compare, next_pe, run};
use pto_runtime::Options;
use pto_runtime::prelude::*;

const LEN: usize = 4;

#[simt_vf]
fn hello_pe(data: Sym<i32>, seen: Gm<i32>) {
    let i = thread_idx().x;
    data[i] = (my_pe() * 10 + i) as i32;
    block::barrier_all();
    if my_pe() == 0 && i == 0 {
        let next = next_pe();
        seen[0] = g(data, next);
        println!("PE 0 reads {} from PE {next}", seen[0]);
    }
}

fn program(pe: &Pe) -> Result<Verdict> {
    let data = pe.symmetric::<i32>(LEN)?;
    let seen = pe.alloc::<i32>(1)?;
    seen.write(&[-1])?;
    hello_pe::launch(pe, (1, LEN), &data, &seen)?;
    pe.barrier_all()?;

    let own: Vec<_> = (pe.id() as i32 * 10..).take(LEN).collect();
    let from_next = if pe.id() == 0 { (1 % pe.count()) as i32 * 10 } else { -1 };
    Ok(compare("data", &data.read()?, &own).and(compare("seen", &seen.read()?, &[from_next])))
}

/// Reads one integer from another PE's memory.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    run(&Arguments::parse().options.world(), program)
}
