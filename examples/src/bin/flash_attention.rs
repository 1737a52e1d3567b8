//! Flash attention for one head of 128 on each PE. Its stages are in `attention.rs`.

use std::process::ExitCode;

use clap::Parser;
use examples::attention::{BAND, HEAD, Input, Shape, check, flash_attention};
use examples::{Verdict, positive_size, run};
use pto_runtime::Options;
use pto_runtime::prelude::*;

fn program(pe: &Pe, shape: Shape) -> Result<Verdict> {
    let len: usize = shape.seq * HEAD;
    let (o, q, k, v) = (
        pe.alloc::<f32>(len)?,
        pe.alloc::<f16>(len)?,
        pe.alloc::<f16>(len)?,
        pe.alloc::<f16>(len)?,
    );
    for (buffer, input) in
        [(&q, Input::Q), (&k, Input::K), (&v, Input::V)].into_iter().filter(|_| pe.has_data())
    {
        buffer.write(&input.of(pe.id(), shape.seq))?;
    }
    flash_attention::launch(pe, shape.seq.div_ceil(BAND), &o, &q, &k, &v, shape)?;
    pe.synchronize()?;
    Ok(if pe.has_data() { check(&o.read()?, pe.id(), pe.id()..pe.id() + 1, shape) } else { Ok(()) })
}

/// Computes attention for one head on each PE, with a cube core and two vector cores for each 128 queries.
#[derive(Parser)]
struct Arguments {
    /// The number of queries, and of keys
    #[arg(long, default_value_t = 300, value_parser = positive_size())]
    seq: usize,
    /// Hide from each query the keys that come after it
    #[arg(long)]
    causal: bool,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { seq, causal, options } = Arguments::parse();
    run(&options.world(), |pe| program(pe, Shape { seq, shards: 1, is_causal: causal }))
}
