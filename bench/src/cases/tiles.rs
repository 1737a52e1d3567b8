//! Tile kernels over 512 rows of 1024 `f32` against NumPy, on one thread each.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use pto_runtime::prelude::*;

use super::{scattered, upload};
use crate::timing::{Times, check_close, in_turns, on_one_worker, per_call};

const ROWS: usize = 512;
const COLS: usize = 1024;
/// The rows of a tile, and the side of a square one.
const BAND: usize = 8;
const SIDE: usize = 64;

#[vector]
fn softmax(output: Gm<f32>, input: Gm<f32>) {
    let (x, each, row) =
        (tile!(f32, BAND, COLS), tile!(f32, BAND, 1), block_idx().x as usize * BAND);
    tload(x, input.matrix(ROWS, COLS).window(row, 0, BAND, COLS));
    trowmax(each, x);
    trowexpandsub(x, x, each);
    texp(x, x);
    trowsum(each, x);
    trowexpanddiv(x, x, each);
    tstore(output.matrix(ROWS, COLS).window(row, 0, BAND, COLS), x);
}

/// The first row serves as the weights.
#[vector]
fn rms_norm(output: Gm<f32>, input: Gm<f32>) {
    let (x, squares, weights) =
        (tile!(f32, BAND, COLS), tile!(f32, BAND, COLS), tile!(f32, 1, COLS));
    let (sums, scales, row) =
        (tile!(f32, BAND, 1), tile!(f32, BAND, 1), block_idx().x as usize * BAND);
    tload(x, input.matrix(ROWS, COLS).window(row, 0, BAND, COLS));
    tload(weights, input.slice(0, COLS));
    tmul(squares, x, x);
    trowsum(sums, squares);
    tmuls(sums, sums, 1.0 / COLS as f32);
    tadds(sums, sums, 1e-6);
    trsqrt(scales, sums);
    trowexpandmul(x, x, scales);
    tcolexpandmul(x, x, weights);
    tstore(output.matrix(ROWS, COLS).window(row, 0, BAND, COLS), x);
}

/// The chips go from `f32` to `i8` by way of `f16`.
#[vector]
fn quantise(output: Gm<i8>, input: Gm<f32>) {
    let (x, magnitudes, halves) =
        (tile!(f32, BAND, COLS), tile!(f32, BAND, COLS), tile!(f16, BAND, COLS));
    let (greatest, scales, bytes) =
        (tile!(f32, BAND, 1), tile!(f32, BAND, 1), tile!(i8, BAND, COLS));
    let row = block_idx().x as usize * BAND;
    tload(x, input.matrix(ROWS, COLS).window(row, 0, BAND, COLS));
    tabs(magnitudes, x);
    trowmax(greatest, magnitudes);
    trecip(scales, greatest);
    tmuls(scales, scales, 127.0);
    trowexpandmul(x, x, scales);
    tcvt(halves, x, RoundMode::Rint);
    tcvt(bytes, halves, RoundMode::Rint);
    tstore(output.matrix(ROWS, COLS).window(row, 0, BAND, COLS), bytes);
}

#[vector]
fn transpose(output: Gm<f32>, input: Gm<f32>) {
    let (x, y, row) =
        (tile!(f32, SIDE, SIDE), tile!(f32, SIDE, SIDE), block_idx().x as usize * SIDE);
    for col in (0..COLS).step_by(SIDE) {
        tload(x, input.matrix(ROWS, COLS).window(row, col, SIDE, SIDE));
        ttrans(y, x);
        tstore(output.matrix(COLS, ROWS).window(col, row, SIDE, SIDE), y);
    }
}

type Launch<O> =
    fn(&Pe, &DeviceBuffer<Gm<O>>, &DeviceBuffer<Gm<f32>>) -> Result<(), pto_runtime::Error>;

/// Times `ours` in turns with the function of this name in `tiles.py`, and returns that function's result too.
pub(super) fn against_numpy<O: Pod>(
    name: &str,
    data: &[f32],
    cols: usize,
    ours: impl Fn() -> Result<(), pto_runtime::Error>,
) -> Result<(Times, Vec<O>)> {
    let mut numpy = Command::new(crate::conda_path("bin/python")?)
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("peers/tiles.py"))
        .args([name, &(data.len() / cols).to_string(), &cols.to_string()])
        .env("OPENBLAS_NUM_THREADS", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut requests = numpy.stdin.take().context("it is piped")?;
    let mut replies = BufReader::new(numpy.stdout.take().context("it is piped")?);
    requests.write_all(bytemuck::cast_slice(data))?;
    let peer = || {
        let mut line = String::new();
        writeln!(requests).and_then(|()| replies.read_line(&mut line))?;
        Ok(line.trim().parse()?)
    };
    let times = in_turns(21, || per_call(&ours), peer)?;
    drop(requests);
    let mut bytes: Vec<u8> = Vec::new();
    replies.read_to_end(&mut bytes)?;
    ensure!(numpy.wait()?.success(), "NumPy failed");
    Ok((times, bytemuck::pod_collect_to_vec(&bytes)))
}

/// The tolerance is a share of the largest result.
fn measure<O: Element + Pod + Into<f64>>(
    name: &str,
    launch: Launch<O>,
    expected: fn(&[f64]) -> Vec<f64>,
    tolerance: f64,
) -> Result<Times> {
    on_one_worker(|pe| {
        let data = scattered(ROWS * COLS);
        let (input, output) = (upload(pe, &data)?, pe.alloc::<O>(data.len())?);
        let ours = || launch(pe, &output, &input).and(pe.synchronize());
        let (times, peer_output): (Times, Vec<O>) = against_numpy(name, &data, COLS, ours)?;
        let expected = expected(&Vec::from_iter(data.into_iter().map(f64::from)));
        check_close("our side", &output.read()?, &expected, tolerance)?;
        check_close("NumPy", &peer_output, &expected, tolerance)?;
        Ok(times)
    })
}

/// `element` gets a number, its column, and the `summary` of its row.
fn by_rows(
    x: &[f64],
    summary: fn(&[f64]) -> f64,
    element: impl Fn(f64, usize, f64) -> f64,
) -> Vec<f64> {
    let rows =
        x.chunks(COLS).flat_map(|row| row.iter().enumerate().zip(std::iter::repeat(summary(row))));
    rows.map(|((col, &x), summary)| element(x, col, summary)).collect()
}

pub(crate) fn measure_softmax() -> Result<Times> {
    let expected =
        |x: &[f64]| by_rows(x, |row| row.iter().map(|x| x.exp()).sum(), |x, _, sum| x.exp() / sum);
    measure("softmax", |pe, y, x| softmax::launch(pe, ROWS / BAND, y, x), expected, 1e-5)
}

pub(crate) fn measure_rms_norm() -> Result<Times> {
    let expected = |all: &[f64]| {
        let squares = |row: &[f64]| row.iter().map(|x| x * x).sum();
        by_rows(all, squares, |x, col, sum| x / (sum / COLS as f64 + 1e-6).sqrt() * all[col])
    };
    measure("rms_norm", |pe, y, x| rms_norm::launch(pe, ROWS / BAND, y, x), expected, 1e-5)
}

pub(crate) fn measure_quantise() -> Result<Times> {
    let expected = |x: &[f64]| {
        by_rows(
            x,
            |row| row.iter().fold(0.0, |most, x| x.abs().max(most)),
            |x, _, most| x * 127.0 / most,
        )
    };
    measure("quantise", |pe, y, x| quantise::launch(pe, ROWS / BAND, y, x), expected, 0.54 / 127.0)
}

pub(crate) fn measure_transpose() -> Result<Times> {
    let expected = |x: &[f64]| (0..x.len()).map(|i| x[i % ROWS * COLS + i / ROWS]).collect();
    measure("transpose", |pe, y, x| transpose::launch(pe, ROWS / SIDE, y, x), expected, 0.0)
}
