//! Every thread reads the whole of one small table.

use examples::{Verdict, compare};
use pto_runtime::prelude::*;

const ENTRIES: u32 = 16;
const THREADS: usize = 256;

#[simt_vf]
fn total(totals: Gm<u32>, table: Gm<u32>) {
    let mut total = 0;
    for entry in 0..ENTRIES {
        total += table[entry];
    }
    totals[block_idx().x * block_dim().x + thread_idx().x] = total;
}

pub(super) fn program(pe: &Pe, blocks: usize) -> Result<Verdict> {
    let (table, totals) = (pe.alloc(ENTRIES as usize)?, pe.alloc(blocks * THREADS)?);
    table.write(&Vec::from_iter(0..ENTRIES))?;
    total::launch(pe, (blocks, THREADS), &totals, &table)?;
    Ok(compare("totals", &totals.read()?, &vec![(0..ENTRIES).sum(); totals.len()]))
}
