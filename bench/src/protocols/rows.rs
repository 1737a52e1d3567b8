//! An all-reduce in two shots, with a block and two counters for each row.

use examples::{Verdict, compare, numbers_of};
use pto_runtime::prelude::*;

const COLS: usize = 7168;
const THREADS: usize = 256;

/// Once every PE's block of this row has called it, all their puts have arrived.
#[device(simt)]
fn meet(counter: Sym<u32>) {
    fence();
    sync_threads();
    if thread_idx().x < n_pes() {
        signal_op(counter, 1, Update::Add, thread_idx().x);
    }
    wait_until(counter, Cmp::Ge, n_pes());
}

#[simt_vf]
fn allreduce(data: Sym<f32>, inbox: Sym<f32>, counters: Sym<u32>) {
    let (row, part) = (block_idx().x as usize, COLS / n_pes() as usize);
    let (data, inbox, own) = (data.at(row * COLS), inbox.at(row * COLS), my_pe() as usize * part);
    for peer in 0..n_pes() {
        block::put_nbi(inbox.at(own), data.at(peer as usize * part), part, peer);
    }
    meet(counters.at(2 * row));
    for i in (thread_idx().x as usize..part).step_by(THREADS) {
        for source in 1..n_pes() as usize {
            inbox[i] += inbox[source * part + i];
        }
    }
    // A part may be overwritten only when its own put has read it.
    quiet();
    meet(counters.at(2 * row + 1));
    for peer in 0..n_pes() {
        block::put_nbi(data.at(own), inbox, part, peer);
    }
}

pub(super) fn program(pe: &Pe, rows: usize) -> Result<Verdict> {
    let (data, inbox) = (pe.symmetric(rows * COLS)?, pe.symmetric(rows * COLS)?);
    data.write(&numbers_of(pe.id(), COLS).repeat(rows))?;
    allreduce::launch(pe, (rows, THREADS), &data, &inbox, &pe.symmetric_zeroed(2 * rows)?)?;
    pe.barrier_all()?;
    let mut sums = vec![0.0; COLS];
    for source in 0..pe.count() {
        sums.iter_mut().zip(numbers_of(source, COLS)).for_each(|(sum, x)| *sum += x);
    }
    Ok(compare("sums", &data.read()?, &sums.repeat(rows)))
}
