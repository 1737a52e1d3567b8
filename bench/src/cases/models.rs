//! Attention, conversion to 8 bits and sorting, against NumPy and `ml_dtypes` on one thread each.

use anyhow::{Result, anyhow};
use examples::attention::{self, BAND, HEAD, Input, flash_attention};
use examples::top_k::{BLOCKS, Shape, top_k};
use pto_runtime::prelude::*;

use super::tiles::against_numpy;
use super::{scattered, upload};
use crate::timing::{Times, check, on_one_worker};

const SEQ: usize = 2048;
const ROWS: usize = 512;
const COLS: usize = 1024;
const K: usize = 1000;
const TILE: usize = 8 * COLS;

/// NumPy gets its inputs as `f32`, and so converts nothing.
pub(crate) fn measure_attention() -> Result<Times> {
    on_one_worker(|pe| {
        let inputs: [Vec<f16>; 3] = [Input::Q, Input::K, Input::V].map(|input| input.of(0, SEQ));
        let (q, k, v) = (upload(pe, &inputs[0])?, upload(pe, &inputs[1])?, upload(pe, &inputs[2])?);
        let (o, shape) = (
            pe.alloc::<f32>(SEQ * HEAD)?,
            attention::Shape { seq: SEQ, shards: 1, is_causal: false },
        );
        let ours =
            || flash_attention::launch(pe, SEQ / BAND, &o, &q, &k, &v, shape).and(pe.synchronize());
        let data: Vec<f32> = inputs.concat().into_iter().map(f32::from).collect();
        let (times, peer): (Times, Vec<f32>) = against_numpy("attention", &data, HEAD, ours)?;
        for (side, found) in [("our side", o.read()?), ("NumPy", peer)] {
            attention::check(&found, 0, 0..1, shape).map_err(|why| anyhow!("{side}: {why}"))?;
        }
        Ok(times)
    })
}

#[vector(target = Ascend950)]
fn to_fp8(output: Gm<f8e4m3>, input: Gm<f32>) {
    let (x, codes, first) =
        (tile!(f32, 1, TILE), tile!(f8e4m3, 1, TILE), block_idx().x as usize * TILE);
    tload(x, input.slice(first, TILE));
    tcvt(codes, x, RoundMode::Rint);
    tstore(output.slice(first, TILE), codes);
}

pub(crate) fn measure_fp8() -> Result<Times> {
    on_one_worker(|pe| {
        let data: Vec<f32> = scattered(ROWS * COLS);
        let (input, output) = (upload(pe, &data)?, pe.alloc::<f8e4m3>(data.len())?);
        let ours = || to_fp8::launch(pe, data.len() / TILE, &output, &input).and(pe.synchronize());
        let (times, peer): (Times, Vec<f8e4m3>) = against_numpy("fp8", &data, COLS, ours)?;
        check("our side", &output.read()?, &peer).map(|()| times)
    })
}

/// NumPy only finds the order, ascending and with ties in any order. The kernel also gathers the values.
pub(crate) fn measure_top_k() -> Result<Times> {
    on_one_worker(|pe| {
        let (data, shape): (Vec<f32>, _) =
            (scattered(ROWS * COLS), Shape { rows: ROWS, cols: COLS, k: K });
        let (input, values, columns) =
            (upload(pe, &data)?, pe.alloc::<f32>(ROWS * K)?, pe.alloc::<u32>(ROWS * K)?);
        let ours =
            || top_k::launch(pe, BLOCKS, &values, &columns, &input, shape).and(pe.synchronize());
        let (times, order): (Times, Vec<i64>) = against_numpy("argsort", &data, COLS, ours)?;
        let expected: Vec<f32> = (0..ROWS * K)
            .map(|n| data[n / K * COLS + order[(n / K + 1) * COLS - 1 - n % K] as usize])
            .collect();
        let at_columns: Vec<f32> = columns
            .read()?
            .into_iter()
            .enumerate()
            .map(|(n, col)| data[n / K * COLS + col as usize])
            .collect();
        check("our values", &values.read()?, &expected)
            .and(check("our columns", &at_columns, &expected))
            .map(|()| times)
    })
}
