//! Classic faults, and what check mode says of them. Most give the right answer in run mode.

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use examples::{fail, next_pe};
use pto_runtime::Options;
use pto_runtime::prelude::*;

const LEN: usize = 64;

#[vector]
fn missing_fence(inbox: Sym<f32>, data: Gm<f32>, ready: Sym<u32>) {
    put_nbi(inbox, data, LEN, next_pe());
    signal_op(ready, 1, Update::Set, next_pe());
    wait_until(ready, Cmp::Eq, 1);
    assert!(inbox[0] >= 0.0);
}

#[vector]
fn shared_counter(inbox: Sym<f32>, data: Gm<f32>, arrived: Sym<u32>) {
    for start in (0..LEN).step_by(LEN / 2) {
        put_signal_nbi(inbox.at(start), data, LEN / 2, arrived, 1, Update::Add, next_pe());
    }
    wait_until(arrived, Cmp::Ge, 1);
    assert!(inbox[0] >= 0.0);
}

#[vector]
fn constant_flag(inbox: Sym<f32>, data: Gm<f32>, ready: Sym<u32>) {
    put_signal(inbox, data, LEN, ready, 1, Update::Set, next_pe());
    wait_until(ready, Cmp::Eq, 1);
    assert!(inbox[0] >= 0.0);
}

#[vector]
fn equality_wait(round_reached: Sym<u32>) {
    for round in 1..=2 {
        signal_op(round_reached, round, Update::Set, next_pe());
        wait_until(round_reached, Cmp::Eq, round);
    }
}

#[vector]
fn racing_reset(flag: Sym<u32>) {
    for _ in 0..2 {
        signal_op(flag, 1, Update::Set, next_pe());
        wait_until(flag, Cmp::Eq, 1);
        flag[0] = 0;
    }
}

#[vector]
fn source_in_flight(inbox: Sym<f32>, data: Gm<f32>) {
    let session = async_session(tile!(u8, 1, 256), Engine::Auto);
    let sent = tput_async(inbox.on(next_pe()), data, session);
    data[0] = 0.0;
    sent.wait();
}

#[simt_vf]
fn missing_block_barrier(data: Gm<f32>) {
    let (staged, i) = (ub!(f32, LEN), thread_idx().x as usize);
    staged[i] = data[i];
    data[i] = staged[LEN - 1 - i];
}

#[vector]
fn early_return(ready: Sym<u32>, tokens: u32) {
    if tokens == 0 {
        return;
    }
    signal_op(ready, 1, Update::Set, next_pe());
    wait_until(ready, Cmp::Eq, 1);
}

#[vector]
fn unwritten_padding(data: Gm<f32>) {
    let (padded, sum) = (tile!(f32, 1, 2 * LEN), tile!(f32, 1, 1));
    tload(padded, data);
    padded.set_valid(1, 2 * LEN);
    trowsum(sum, padded);
    tstore(data.slice(0, 1), sum);
}

#[vector]
fn narrow_offset(data: Gm<f32>, row: i32, cols: i32) {
    let offset = row * cols;
    data[offset as usize % LEN] = 1.0;
}

#[derive(Clone, Copy, ValueEnum)]
enum Case {
    /// A signal can overtake the put before it
    MissingFence,
    /// Either of two transfers can raise the counter
    SharedCounter,
    /// A second launch finds the first one's flag
    StaleSignal,
    /// A fast PE overwrites the value that a slow one waits for
    EqualityWait,
    /// A reset can erase the next signal
    RacingReset,
    /// A source is written while a background transfer reads it
    SourceInFlight,
    /// Warps exchange values through UB without `sync_threads`
    MissingBlockBarrier,
    /// A PE with no work returns before it signals
    EarlyReturn,
    /// A sum takes in a tile's padding
    UnwrittenPadding,
    /// An offset overflows `i32`
    NarrowOffset,
}

fn program(pe: &Pe, case: Case) -> Result<()> {
    let (inbox, data) = (pe.symmetric_zeroed(LEN)?, pe.alloc_zeroed(LEN)?);
    let signal = pe.symmetric_zeroed(1)?;
    match case {
        Case::MissingFence => missing_fence::launch(pe, 1, &inbox, &data, &signal),
        Case::SharedCounter => shared_counter::launch(pe, 1, &inbox, &data, &signal),
        Case::StaleSignal => (0..2).try_for_each(|_| {
            constant_flag::launch(pe, 1, &inbox, &data, &signal)?;
            pe.barrier_all()
        }),
        Case::EqualityWait => equality_wait::launch(pe, 1, &signal),
        Case::RacingReset => racing_reset::launch(pe, 1, &signal),
        Case::SourceInFlight => source_in_flight::launch(pe, 1, &inbox, &data),
        Case::MissingBlockBarrier => missing_block_barrier::launch(pe, (1, LEN), &data),
        Case::EarlyReturn => early_return::launch(pe, 1, &signal, pe.id()),
        Case::UnwrittenPadding => unwritten_padding::launch(pe, 1, &data),
        Case::NarrowOffset => narrow_offset::launch(pe, 1, &data, 300_000, 7168),
    }
}

/// Runs a faulty kernel, in check mode unless another is chosen. Most faults need two PEs or more.
#[derive(Parser)]
struct Arguments {
    /// The fault to show
    #[arg(long, value_name = "NAME", required_unless_present = "list")]
    case: Option<Case>,
    /// Name the faults
    #[arg(long, conflicts_with = "case")]
    list: bool,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { case, list: _, options } = Arguments::parse();
    let Some(case) = case else {
        let names = Case::value_variants().iter().filter_map(Case::to_possible_value);
        let lines: String = names.map(|name| format!("{}\n", name.get_name())).collect();
        examples::print(&lines);
        return ExitCode::SUCCESS;
    };
    let world = options.world().mode(options.mode().unwrap_or(Mode::Check));
    world.run(|pe| program(pe, case)).map_or_else(|error| fail(&error), |_| ExitCode::SUCCESS)
}
