//! Attention over a sequence of which each PE has a part. Its stages are in `attention.rs`.
//!
//! The queries stay. Each PE's keys and values are a *shard* that travels round the ring, so that shard `n` of a PE
//! comes from `n` places before it. Attention starts on the PE's own shard, while the others are on their way.

use std::process::ExitCode;

use clap::Parser;
use examples::attention::{
    BAND, DEPTH, Fifos, HEAD, Input, KEYS, Shape, check, multiply, normalise,
};
use examples::{Verdict, next_pe, positive_size, run};
use pto_runtime::Options;
use pto_runtime::prelude::*;

/// A block holds its cores while it waits for a shard, so some must be left for the kernel that forwards them.
const MAX_BLOCKS: usize = 20;

/// `arrived` counts the shards that have come from the previous PE.
#[vector]
fn forward(k: Sym<f16>, v: Sym<f16>, arrived: Sym<u32>, shape: Shape) {
    let (staging, len): (_, usize) =
        ((tile!(f16, 64, HEAD), tile!(f16, 64, HEAD)), shape.seq * HEAD);
    for shard in 0..shape.shards - 1 {
        twait(arrived, shard as u32, Cmp::Ge);
        for all in [k, v] {
            tput(
                all.on(next_pe()).at((shard + 1) * len).matrix(shape.seq, HEAD),
                all.at(shard * len).matrix(shape.seq, HEAD),
                staging,
            );
        }
        fence();
        tnotify(arrived.on(next_pe()), 1, Update::Add);
    }
}

#[mixed]
fn ring_attention(o: Gm<f32>, q: Gm<f16>, k: Gm<f16>, v: Gm<f16>, arrived: Gm<u32>, shape: Shape) {
    let fifos = Fifos {
        scores: fifo!(f32, BAND, KEYS, DEPTH),
        weights: fifo!(f16, BAND, KEYS, DEPTH),
        products: fifo!(f32, BAND, HEAD, DEPTH),
    };
    on_cube!(multiply(fifos, q, k, v, shape, |shard| twait(arrived, shard as u32, Cmp::Ge)));
    on_vector!(normalise(fifos, o, shape));
}

fn program(pe: &Pe, seq: usize) -> Result<Verdict> {
    let (shape, len): (Shape, usize) =
        (Shape { seq, shards: pe.count() as usize, is_causal: false }, seq * HEAD);
    let (o, q, arrived) =
        (pe.alloc::<f32>(len)?, pe.alloc::<f16>(len)?, pe.symmetric_zeroed::<u32>(1)?);
    let (k, v) =
        (pe.symmetric::<f16>(shape.shards * len)?, pe.symmetric::<f16>(shape.shards * len)?);
    if pe.has_data() {
        q.write(&Input::Q.of(pe.id(), seq))?;
        k.write_at(0, &Input::K.of(pe.id(), seq))?;
        v.write_at(0, &Input::V.of(pe.id(), seq))?;
    }
    forward::launch(pe.stream(), 1, &k, &v, &arrived, shape)?;
    ring_attention::launch(
        pe,
        seq.div_ceil(BAND).min(MAX_BLOCKS),
        &o,
        &q,
        &k,
        &v,
        &arrived,
        shape,
    )?;
    pe.synchronize()?;
    Ok(if pe.has_data() { check(&o.read()?, pe.id(), 0..pe.count(), shape) } else { Ok(()) })
}

/// Computes attention over the keys of all PEs, which travel round a ring.
#[derive(Parser)]
struct Arguments {
    /// The queries, and the keys, of each PE
    #[arg(long, default_value_t = 100, value_parser = positive_size())]
    seq: usize,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { seq, options } = Arguments::parse();
    run(&options.world(), |pe| program(pe, seq))
}
