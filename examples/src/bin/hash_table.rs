//! Many threads count keys in one hash table, which they fill by compare-and-swap: first in a table
//! of each card's own, and then in one that is spread over all PEs.

use std::collections::BTreeMap;
use std::process::ExitCode;

use clap::Parser;
use examples::{Verdict, compare, run, size};
use pto_runtime::Options;
use pto_runtime::export::Comparison;
use pto_runtime::kernel::LocalMemory;
use pto_runtime::prelude::*;

const THREADS: usize = 128;
const EMPTY: u64 = 0;
const MIX: u64 = 0x9E37_79B9_7F4A_7C15;

#[device]
fn home_slot(key: u64, slots: usize) -> usize {
    (key.wrapping_mul(MIX) >> 32) as usize % slots
}

#[simt_vf]
fn count_here(table: Gm<u64>, counts: Gm<u32>, keys: Gm<u64>) {
    let i = (block_idx().x * block_dim().x + thread_idx().x) as usize;
    if i >= keys.len() {
        return;
    }
    let (key, home) = (keys[i], home_slot(keys[i], table.len()));
    for probe in 0..table.len() {
        let slot = (home + probe) % table.len();
        let found = atomic_cas(table.at(slot), EMPTY, key);
        if found == EMPTY || found == key {
            atomic_add(counts.at(slot), 1);
            return;
        }
    }
    panic!("the table is full");
}

/// The same loop, on the part of the table that the key's owner holds.
#[simt_vf]
fn count_everywhere(table: Sym<u64>, counts: Sym<u32>, keys: Gm<u64>) {
    let i = (block_idx().x * block_dim().x + thread_idx().x) as usize;
    if i >= keys.len() {
        return;
    }
    let (key, home) = (keys[i], home_slot(keys[i], table.len()));
    let owner = (key % n_pes() as u64) as u32;
    for probe in 0..table.len() {
        let slot = (home + probe) % table.len();
        let found = amo::compare_swap(table.at(slot), EMPTY, key, owner);
        if found == EMPTY || found == key {
            amo::inc(counts.at(slot), owner);
            return;
        }
    }
    panic!("the table is full");
}

/// Keys from 1 to `len`, so that they repeat within a PE and between PEs.
fn keys_of(pe: u32, len: usize) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(pe.into());
    (0..len).map(|_| random.u64(1..=len as u64)).collect()
}

/// The table must hold each key once, with its count.
fn check(
    name: &str,
    table: Vec<u64>,
    counts: Vec<u32>,
    keys: impl Iterator<Item = u64>,
) -> Verdict {
    let mut expected = BTreeMap::new();
    keys.for_each(|key| *expected.entry(key).or_default() += 1);
    let mut found: Vec<_> =
        table.into_iter().zip(counts).filter(|&entry| entry != (EMPTY, 0)).collect();
    found.sort_unstable();
    compare(name, &found, &Vec::from_iter(expected))
}

/// Which slot a key gets depends on the order of the threads, so an export's replay may find another.
fn read_slots<B: LocalMemory>(buffer: &DeviceBuffer<B>) -> Result<Vec<B::Stored>> {
    buffer.compare_in_replay(Comparison::AnyOrder);
    buffer.read()
}

fn program(pe: &Pe, len: usize, is_one_card: bool) -> Result<Verdict> {
    let (grid, slots) = ((len.div_ceil(THREADS).max(1), THREADS), len + len / 4);
    let keys = pe.alloc(len)?;
    keys.write(&keys_of(pe.id(), len))?;

    let (table, counts) = (pe.alloc_zeroed(slots)?, pe.alloc_zeroed(slots)?);
    count_here::launch(pe, grid, &table, &counts, &keys)?;
    let own = check(
        "the card's table",
        read_slots(&table)?,
        read_slots(&counts)?,
        keys.read()?.into_iter(),
    );

    if is_one_card {
        return Ok(own);
    }
    let (table, counts) = (pe.symmetric_zeroed(slots)?, pe.symmetric_zeroed(slots)?);
    count_everywhere::launch(pe, grid, &table, &counts, &keys)?;
    pe.barrier_all()?;
    let all_keys = (0..pe.count()).flat_map(|source| keys_of(source, len));
    let owned = all_keys.filter(|key| key % u64::from(pe.count()) == pe.id().into());
    Ok(own.and(check("the shared table", read_slots(&table)?, read_slots(&counts)?, owned)))
}

/// Counts keys in a hash table with linear probing.
#[derive(Parser)]
struct Arguments {
    /// The keys that each PE inserts
    #[arg(long, value_name = "N", default_value_t = 4000, value_parser = size())]
    keys: usize,
    /// Fill only each card's own table, which needs no remote atomics
    #[arg(long)]
    one_card: bool,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { keys, one_card, options } = Arguments::parse();
    run(&options.world(), |pe| program(pe, keys, one_card))
}
