//! SIMT kernels against ISPC, on one thread each, with data that fits the last cache.

mod kernels;

use anyhow::Result;
use bytemuck::Pod;
use pto_runtime::prelude::*;

use super::{THREADS, scattered, upload};
use crate::ispc::Program;
use crate::timing::{Times, check_close, in_turns, on_one_worker, per_call};

const LEN: usize = 1 << 18;
const SAMPLES: usize = 21;
/// Each of ISPC's targets is tried so often, and the quickest is the peer.
const TRIALS: usize = 5;
const ESCAPE_LIMIT: usize = 256;

struct Case<'a, I> {
    name: &'static str,
    input: Vec<I>,
    /// The kernel's two numbers.
    numbers: [usize; 2],
    threads: usize,
    /// What an output element is, given the input and its index.
    expected: &'a (dyn Fn(&[I], usize) -> f64 + Sync),
    outputs: usize,
    /// The error allowed, as a share of the largest result. With none, ISPC may not fuse operations.
    tolerance: f64,
}

/// A copy that starts on a cache line, as the simulator's buffers do.
fn aligned<T: Pod>(data: &[T]) -> Result<memmap2::MmapMut> {
    let mut map = memmap2::MmapMut::map_anon(size_of_val(data))?;
    map.advise(memmap2::Advice::HugePage)?;
    map.copy_from_slice(bytemuck::cast_slice(data));
    Ok(map)
}

type Launch<O, I> = fn(
    &Pe,
    (usize, usize),
    &DeviceBuffer<Gm<O>>,
    &DeviceBuffer<Gm<I>>,
    u32,
    u32,
) -> Result<(), pto_runtime::Error>;

fn measure<O: Element + Pod + Into<f64>, I: Element + Pod>(
    launch: Launch<O, I>,
    case: Case<'_, I>,
) -> Result<Times> {
    let Case { name, ref input, numbers, threads, expected, outputs, tolerance } = case;
    let (numbers, zeros) =
        (numbers.map(|number| number as u32), vec![<O as bytemuck::Zeroable>::zeroed(); outputs]);
    on_one_worker(|pe| {
        let (device_input, output) = (upload(pe, input)?, upload(pe, &zeros)?);
        let (peer_input, mut peer_output) = (aligned(input)?, aligned(&zeros)?);
        let mut peer = |program: &Program| {
            // SAFETY: the twin kernels take the same buffers, and ours has its bounds checked.
            per_call(|| unsafe { program.call(name, &mut peer_output, &peer_input, numbers) })
        };
        let programs = Program::build_all(tolerance > 0.0)?;
        let mut best = (f64::INFINITY, &programs[0]);
        for program in programs.iter().cycle().take(TRIALS * programs.len()) {
            let time = peer(program)?;
            best = if time < best.0 { (time, program) } else { best };
        }
        let times = in_turns(
            SAMPLES,
            || {
                let grid = (threads / THREADS, THREADS);
                per_call(|| {
                    launch(pe, grid, &output, &device_input, numbers[0], numbers[1])
                        .and(pe.synchronize())
                })
            },
            || peer(best.1),
        )?;
        let expected = Vec::from_iter((0..outputs).map(|i| expected(input, i)));
        check_close("our side", &output.read()?, &expected, tolerance)?;
        check_close("ISPC", bytemuck::cast_slice::<u8, O>(&peer_output), &expected, tolerance)?;
        Ok(times)
    })
}

macro_rules! measure {
    ($kernel:ident, $($field:ident $(: $value:expr)?),* $(,)?) => {
        measure(
            |pe, grid, output, input, len, size| kernels::$kernel::launch(pe, grid, output, input, len, size),
            Case { name: stringify!($kernel), $($field $(: $value)?),* },
        )
    };
}

/// It converges within a few dozen launches.
pub(crate) fn update() -> Result<Times> {
    let expected = &|x: &[f32], i: usize| 2.0 * f64::from(x[i]);
    measure!(update, input: scattered(LEN), numbers: [LEN, 0], threads: 8 * THREADS, expected, outputs: LEN, tolerance: 1e-6)
}

/// `order` says which point of the image each thread gets.
fn escape(order: fn(usize) -> usize) -> Result<Times> {
    let re = (0..LEN).map(|i| (order(i) % 512) as f32 * (3.0 / 512.0) - 2.0);
    let input = re.chain((0..LEN).map(|i| (order(i) / 512) as f32 * (3.0 / 512.0) - 1.5)).collect();
    let expected = &|points: &[f32], i: usize| {
        let step =
            |&(x, y): &(f32, f32)| Some((x * x - y * y + points[i], 2.0 * x * y + points[LEN + i]));
        let orbit = std::iter::successors(Some((0.0, 0.0)), step).take(ESCAPE_LIMIT);
        orbit.take_while(|(x, y)| x * x + y * y <= 4.0).count() as f64
    };
    measure!(escape, input, numbers: [LEN, ESCAPE_LIMIT], threads: LEN, expected, outputs: LEN, tolerance: 0.0)
}

pub(crate) fn escape_coherent() -> Result<Times> {
    escape(|i| i)
}

pub(crate) fn escape_shuffled() -> Result<Times> {
    escape(|i| i * 162_013 % LEN)
}

pub(crate) fn gated() -> Result<Times> {
    let expected =
        &|x: &[f32], i: usize| f64::from(x[i] * x[LEN + i]) / (1.0 + f64::from(-x[i]).exp());
    measure!(gated, input: scattered(2 * LEN), numbers: [LEN, 0], threads: LEN, expected, outputs: LEN, tolerance: 1e-5)
}

/// An ulp of a frequency moves the largest angles by a two-thousandth.
pub(crate) fn rotary() -> Result<Times> {
    let expected = &|x: &[f32], i: usize| {
        let (sine, cosine) = ((i / 64) as f64 * 10_000f64.powf((i % 32) as f64 / -32.0)).sin_cos();
        f64::from(x[i]) * cosine + f64::from(x[i ^ 32]) * if i & 32 == 0 { -sine } else { sine }
    };
    measure!(rotary, input: scattered(LEN), numbers: [LEN, 0], threads: LEN / 2, expected, outputs: LEN, tolerance: 2e-3)
}

pub(crate) fn forces() -> Result<Times> {
    const BODIES: usize = 2048;
    let expected = &|places: &[f32], i: usize| {
        let pull = |other: usize| {
            let towards = [0, BODIES, 2 * BODIES]
                .map(|axis| f64::from(places[axis + other] - places[axis + i % BODIES]));
            towards[i / BODIES] / (towards.iter().map(|d| d * d).sum::<f64>() + 0.01).powf(1.5)
        };
        (0..BODIES).map(pull).sum()
    };
    measure!(forces, input: scattered(3 * BODIES), numbers: [BODIES, 0], threads: BODIES, expected, outputs: 3 * BODIES, tolerance: 1e-4)
}

pub(crate) fn lookup() -> Result<Times> {
    const SLOTS: usize = 65_521;
    let expected = &|table: &[f32], i: usize| {
        let hash = (i as u32).wrapping_mul(2_654_435_761);
        table[(hash ^ hash >> 15) as usize % SLOTS].into()
    };
    measure!(lookup, input: scattered(SLOTS), numbers: [LEN, SLOTS], threads: LEN, expected, outputs: LEN, tolerance: 0.0)
}

/// The length of a row, and the number of rows.
const COLS: usize = 1024;
const ROWS: usize = LEN / COLS;

pub(crate) fn row_sum() -> Result<Times> {
    let expected =
        &|x: &[f32], row: usize| x[row * COLS..][..COLS].iter().copied().map(f64::from).sum();
    measure!(row_sum, input: scattered(LEN), numbers: [ROWS, COLS], threads: 32 * ROWS, expected, outputs: ROWS, tolerance: 1e-4)
}

pub(crate) fn rms_norm() -> Result<Times> {
    let input = scattered(LEN + COLS).into_iter().map(bf16::from_f32).collect();
    let expected = &|x: &[bf16], i: usize| {
        let squares: f64 = x[i / COLS * COLS..][..COLS].iter().map(|x| x.to_f64().powi(2)).sum();
        x[i].to_f64() / (squares / COLS as f64 + 1e-6).sqrt() * x[LEN + i % COLS].to_f64()
    };
    measure!(rms_norm, input, numbers: [ROWS, COLS], threads: 32 * ROWS, expected, outputs: LEN, tolerance: 4e-3)
}

pub(crate) fn quantise() -> Result<Times> {
    const GROUP: usize = 128;
    let expected = &|x: &[f32], i: usize| {
        let greatest =
            x[i / GROUP * GROUP..][..GROUP].iter().fold(0f32, |greatest, x| greatest.max(x.abs()));
        (x[i] * (127.0 / greatest)).round_ties_even().into()
    };
    measure!(quantise, input: scattered(LEN), numbers: [LEN / GROUP, GROUP], threads: 32 * LEN / GROUP, expected, outputs: LEN, tolerance: 0.0)
}
