//! `C = A * B` in 8 or 4 bits, where each 32 numbers along the depth share a scale.
//!
//! B comes transposed, so that one kernel can quantise both factors along their rows.

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use examples::gemm::{Shape, padded_matrix};
use examples::{Verdict, compare_closely, run};
use pto_runtime::Options;
use pto_runtime::kernel::quant::{MxRule, QuantisesMx, tquant_mx};
use pto_runtime::prelude::*;

/// The numbers that share a scale.
const GROUP: usize = 32;
/// The rows and the numbers that are quantised at once. Their scales fill rows of 32 bytes.
const BAND: usize = 16;
const WIDTH: usize = 32 * GROUP;
/// The side of an output tile, and the numbers along the depth of one multiplication.
const SIDE: usize = 128;
const CHECKED_ROWS: usize = 4;

/// A quantised factor. Each of its rows runs along the depth.
#[device]
#[derive(Clone, Copy)]
struct Quantised<T: TileElement> {
    elements: View<Gm<T>>,
    scales: View<Gm<f8e8m0>>,
}

#[device]
impl<T: TileElement> Quantised<T> {
    /// Rows of scales start 32 bytes apart or more, so that no two cores store into the same 32 bytes.
    fn new(elements: Gm<T>, scales: Gm<f8e8m0>, rows: usize, depth: usize) -> Self {
        Self {
            elements: elements.matrix(rows, elements.len() / rows),
            scales: scales.tensor([rows, depth / GROUP], [scales.len() / rows, 1]),
        }
    }

    /// `numbers` numbers from `first` on, in so many rows. They take `cols` columns of elements.
    fn part(self, row: usize, rows: usize, first: usize, numbers: usize, cols: usize) -> Self {
        Self {
            elements: self.elements.window_clipped(row, first / numbers * cols, rows, cols),
            scales: self.scales.window_clipped(row, first / GROUP, rows, numbers / GROUP),
        }
    }
}

/// [`WIDTH`] numbers take `COLS` elements.
#[vector(target = Ascend950)]
fn quantise<T: TileElement, const COLS: usize>(
    elements: Gm<T>,
    scales: Gm<f8e8m0>,
    input: Gm<bf16>,
    rows: usize,
) where
    bf16: QuantisesMx<T>,
{
    let (x, codes, exponents) =
        (tile!(bf16, BAND, WIDTH), tile!(T, BAND, COLS), tile!(f8e8m0, BAND, WIDTH / GROUP));
    let (row, depth): (usize, usize) = (block_idx().x as usize * BAND, input.len() / rows);
    for first in (0..depth).step_by(WIDTH) {
        tload(x, input.matrix(rows, depth).window_clipped(row, first, BAND, WIDTH));
        tquant_mx(codes, exponents, x, MxRule::Ocp);
        let output: Quantised<T> =
            Quantised::new(elements, scales, rows, depth).part(row, BAND, first, WIDTH, COLS);
        tstore(output.elements, codes);
        tstore(output.scales, exponents);
    }
}

/// [`SIDE`] numbers take `DEPTH` elements.
#[cube(target = Ascend950)]
fn multiply<T: MxFactor, const DEPTH: usize>(
    c: Gm<f32>,
    a: Gm<T>,
    a_scales: Gm<f8e8m0>,
    b: Gm<T>,
    b_scales: Gm<f8e8m0>,
    shape: Shape,
) {
    const GROUPS: usize = SIDE / GROUP;
    let (a_mat, a_left, b_mat, b_right) = (
        tile!(T, SIDE, DEPTH, Mat),
        tile!(T, SIDE, DEPTH, Left),
        tile!(T, DEPTH, SIDE, Mat),
        tile!(T, DEPTH, SIDE, Right),
    );
    let (sa_mat, sa_left) =
        (tile!(f8e8m0, SIDE, GROUPS, Mat), tile!(f8e8m0, SIDE, GROUPS, ScaleLeft));
    let (sb_mat, sb_right) =
        (tile!(f8e8m0, GROUPS, SIDE, Mat), tile!(f8e8m0, GROUPS, SIDE, ScaleRight));
    let (sum, Shape { m, k, n }) = (tile!(f32, SIDE, SIDE, Acc), shape);
    let (row, col): (usize, usize) = (
        block_idx().x as usize / n.div_ceil(SIDE) * SIDE,
        block_idx().x as usize % n.div_ceil(SIDE) * SIDE,
    );
    for first in (0..k).step_by(SIDE) {
        let rows: Quantised<T> =
            Quantised::new(a, a_scales, m, k).part(row, SIDE, first, SIDE, DEPTH);
        let cols: Quantised<T> =
            Quantised::new(b, b_scales, n, k).part(col, SIDE, first, SIDE, DEPTH);
        tload(a_mat, rows.elements);
        tload(sa_mat, rows.scales);
        tload(b_mat, cols.elements.transposed());
        tload(sb_mat, cols.scales.transposed());
        tmov(a_left, a_mat);
        tmov(sa_left, sa_mat);
        tmov(b_right, b_mat);
        tmov(sb_right, sb_mat);
        if first == 0 {
            tmatmul_mx(sum, a_left, sa_left, b_right, sb_right);
        } else {
            tmatmul_mx_acc(sum, sum, a_left, sa_left, b_right, sb_right);
        }
    }
    tstore(padded_matrix(c, m, n).window_clipped(row, col, SIDE, SIDE), sum);
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// `f8e4m3`
    Fp8,
    /// Pairs of `e2m1`
    Fp4,
}

impl Format {
    /// What the numbers become, by the host's arithmetic.
    fn round(self, numbers: &[bf16]) -> Vec<f32> {
        let (top_exponent, nearest): (f32, fn(f32) -> f32) = match self {
            Self::Fp8 => (8.0, |x| f8e4m3::from_f32(x).to_f32()),
            Self::Fp4 => (2.0, |x| f4e2m1x2::from_f32([x, 0.0]).to_f32()[0]),
        };
        let round_group = |group: &[bf16]| {
            let greatest: f32 =
                group.iter().fold(f32::EPSILON, |most, x| x.to_f32().abs().max(most));
            let scale: f32 = (greatest.log2().floor() - top_exponent).exp2();
            Vec::from_iter(group.iter().map(|x| nearest(x.to_f32() / scale) * scale))
        };
        numbers.chunks(GROUP).flat_map(round_group).collect()
    }
}

/// Seeded rows of `k` numbers, padded with zeros to `depth`. Neighbouring groups differ in size.
fn factor(seed: u64, rows: usize, k: usize, depth: usize) -> Vec<bf16> {
    let mut random = fastrand::Rng::with_seed(seed);
    let number = |n: usize| {
        if n % depth < k { (random.f32() - 0.5) / (1 << (n / GROUP % 3)) as f32 } else { 0.0 }
    };
    (0..rows * depth).map(number).map(bf16::from_f32).collect()
}

fn program<T: MxFactor, const COLS: usize, const DEPTH: usize>(
    pe: &Pe,
    given: Shape,
    format: Format,
) -> Result<Verdict>
where
    bf16: QuantisesMx<T>,
{
    // The chip takes the groups in pairs.
    let shape @ Shape { m, k, n } = Shape { k: given.k.next_multiple_of(2 * GROUP), ..given };
    let quantised = |seed: u64, rows: usize| -> Result<_> {
        let (numbers, input) = (factor(seed, rows, given.k, k), pe.alloc::<bf16>(rows * k)?);
        let (elements, scales) = (
            pe.alloc::<T>(rows * k * COLS / WIDTH)?,
            pe.alloc::<f8e8m0>(rows * (k / GROUP).next_multiple_of(32))?,
        );
        input.write(&numbers)?;
        quantise::launch::<T, COLS>(pe, rows.div_ceil(BAND), &elements, &scales, &input, rows)?;
        Ok((numbers, elements, scales))
    };
    let ((a, a_elements, a_scales), (b, b_elements, b_scales)) =
        (quantised(1 + u64::from(pe.id()), m)?, quantised(0, n)?);
    let c = pe.alloc_zeroed::<f32>(m * shape.pitch())?;
    multiply::launch::<T, DEPTH>(
        pe,
        m.div_ceil(SIDE) * n.div_ceil(SIDE),
        &c,
        &a_elements,
        &a_scales,
        &b_elements,
        &b_scales,
        shape,
    )?;
    pe.synchronize()?;
    if !pe.has_data() {
        return Ok(Ok(()));
    }
    let (c, b): (Vec<f32>, Vec<f32>) = (c.read()?, format.round(&b));
    // Every band of rows has a few checked, and the last row is among them.
    Ok((0..m).rev().step_by(SIDE / CHECKED_ROWS - 1).try_for_each(|row| {
        let a: Vec<f32> = format.round(&a[row * k..][..k]);
        let expected: Vec<f32> =
            b.chunks(k).map(|b| a.iter().zip(b).map(|(x, y)| x * y).sum()).collect();
        compare_closely(&format!("c[{row}]"), &c[row * shape.pitch()..][..n], &expected)
    }))
}

/// Quantises two matrices with MX scales, and multiplies them on each PE.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    shape: Shape,
    /// The type of the quantised elements
    #[arg(long, value_enum, default_value_t = Format::Fp8)]
    format: Format,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { shape, format, options } = Arguments::parse();
    run(&options.world(), |pe| match format {
        Format::Fp8 => program::<f8e4m3, WIDTH, SIDE>(pe, shape, format),
        Format::Fp4 => program::<f4e2m1x2, { WIDTH / 2 }, { SIDE / 2 }>(pe, shape, format),
    })
}
