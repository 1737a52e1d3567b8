//! Sends a buffer in the background, piece by piece, while the core computes.

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use examples::{Verdict, compare, next_pe, numbers_of, run, size};
use pto_runtime::Options;
use pto_runtime::prelude::*;

const PIECE: usize = 4096;

/// Squares each piece and starts to send it, so that sending overlaps the later pieces' work.
#[device(vector)]
fn square_and_send<E: AsyncEngine>(inbox: Sym<f32>, data: Gm<f32>, session: AsyncSession<E>) {
    let work = tile!(f32, 1, PIECE);
    for start in (0..data.len()).step_by(PIECE) {
        let piece = data.slice(start, PIECE.min(data.len() - start));
        tload(work, piece);
        tmul(work, work, work);
        tstore(piece, work);
        let event = tput_async(inbox.on(next_pe()).at(start), piece, session);
        // The last event of a session covers all the earlier ones.
        if start + PIECE >= data.len() {
            event.wait();
        }
    }
}

#[vector]
fn by_best_engine(inbox: Sym<f32>, data: Gm<f32>) {
    square_and_send(inbox, data, async_session(tile!(u8, 1, 256), Engine::Auto));
}

#[vector]
fn by_sdma(inbox: Sym<f32>, data: Gm<f32>) {
    square_and_send(inbox, data, async_session(tile!(u8, 1, 256), Engine::Sdma));
}

#[vector(target = Ascend950)]
fn by_urma(inbox: Sym<f32>, data: Gm<f32>) {
    square_and_send(inbox, data, async_session(tile!(u8, 1, 256), Engine::Urma));
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    Auto,
    Sdma,
    Urma,
}

fn program(pe: &Pe, engine: Choice, len: usize) -> Result<Verdict> {
    let (inbox, data) = (pe.symmetric::<f32>(len)?, pe.alloc::<f32>(len)?);
    data.write(&numbers_of(pe.id(), len))?;
    match engine {
        Choice::Auto => by_best_engine::launch(pe, 1, &inbox, &data),
        Choice::Sdma => by_sdma::launch(pe, 1, &inbox, &data),
        Choice::Urma => by_urma::launch(pe, 1, &inbox, &data),
    }?;
    pe.barrier_all()?;

    let sent = numbers_of((pe.id() + pe.count() - 1) % pe.count(), len);
    Ok(compare("inbox", &inbox.read()?, &Vec::from_iter(sent.iter().map(|x| x * x))))
}

/// Overlaps a batch of asynchronous transfers with computation.
#[derive(Parser)]
struct Arguments {
    /// The engine that carries them
    #[arg(long, default_value = "auto")]
    engine: Choice,
    /// The number of elements
    #[arg(long, default_value_t = 300_001, value_parser = size())]
    len: usize,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { engine, len, options } = Arguments::parse();
    run(&options.world(), |pe| program(pe, engine, len))
}
