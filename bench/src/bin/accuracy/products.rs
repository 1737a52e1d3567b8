//! The published products on one card, with the share of their time for which each pipe was busy.

use anyhow::Result;
use examples::gemm::{Shape, TILE_M, TILE_N, multiply_tile, padded_matrix};
use pto_runtime::prelude::*;
use pto_runtime::{KernelTime, Profile};

use crate::points::predict;

/// In the order of [`Product::busy`].
pub(crate) const PIPES: [&str; 4] = ["cube", "move", "load", "store"];
/// The numbers along the depth that share a scale.
const GROUP: usize = 32;
/// An MX kernel multiplies so many elements along the depth at once, whether each holds one number or two.
const STEP: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    F16,
    MxFp8,
    MxFp4,
}

#[derive(Clone, Copy)]
pub(crate) struct Product {
    pub(crate) format: Format,
    shape: Shape,
    /// In percent.
    pub(crate) busy: [f64; 4],
    pub(crate) microseconds: f64,
}

const fn product(
    format: Format,
    [m, k, n]: [usize; 3],
    busy: [f64; 4],
    microseconds: f64,
) -> Product {
    Product { format, shape: Shape { m, k, n }, busy, microseconds }
}

pub(crate) const PRODUCTS: [Product; 14] = [
    product(Format::F16, [1536; 3], [54.5, 42.2, 72.2, 7.7], 38.8),
    product(Format::F16, [3072; 3], [79.0, 62.0, 90.9, 5.8], 206.7),
    product(Format::F16, [6144; 3], [86.7, 68.1, 95.2, 3.1], 1506.0),
    product(Format::F16, [7680; 3], [80.6, 63.0, 98.4, 2.4], 3168.0),
    product(Format::MxFp8, [2048; 3], [58.2, 35.1, 84.6, 7.3], 38.3),
    product(Format::MxFp8, [4096; 3], [87.7, 54.2, 96.3, 5.3], 187.9),
    product(Format::MxFp8, [6144; 3], [91.6, 57.3, 98.2, 3.5], 602.0),
    product(Format::MxFp8, [8192; 3], [90.1, 56.2, 99.6, 2.6], 1474.9),
    product(Format::MxFp4, [2048; 3], [44.7, 46.6, 22.1, 25.6], 42.5),
    product(Format::MxFp4, [2048, 4096, 4096], [77.4, 76.7, 38.5, 7.7], 100.3),
    product(Format::MxFp4, [4096, 1024, 8192], [64.9, 58.4, 29.3, 25.7], 122.6),
    product(Format::MxFp4, [1024, 12288, 4096], [84.9, 87.4, 43.4, 2.8], 137.7),
    product(Format::MxFp4, [2048, 8192, 8192], [90.7, 88.1, 45.8, 4.6], 348.9),
    product(Format::MxFp4, [2040, 8192, 8100], [83.0, 83.0, 42.1, 12.3], 377.3),
];

#[cube]
fn gemm(c: Gm<f32>, a: Gm<f16>, b: Gm<f16>, side: usize) {
    let across = side / TILE_N;
    for tile in (block_idx().x as usize..side / TILE_M * across).step_by(grid_dim().x as usize) {
        let (row, col) = (tile / across * TILE_M, tile % across * TILE_N);
        multiply_tile(
            c.matrix(side, side).window(row, col, TILE_M, TILE_N),
            a.matrix(side, side).window(row, 0, TILE_M, side),
            b.matrix(side, side).window(0, col, side, TILE_N),
        );
    }
}

/// A factor's elements, and its scales, of which those for one load lie together.
#[device]
#[derive(Clone, Copy)]
struct Scaled<T: TileElement> {
    elements: Gm<T>,
    scales: Gm<f8e8m0>,
}

/// Output tiles have `M` rows. A load is `LOAD` elements deep and has `SCALES` scales a row, and a step has `GROUPS`.
#[cube(target = Ascend950)]
fn mx_gemm<
    T: MxFactor,
    const M: usize,
    const LOAD: usize,
    const SCALES: usize,
    const GROUPS: usize,
>(
    c: Gm<bf16>,
    a: Scaled<T>,
    b: Scaled<T>,
    shape: Shape,
) {
    let mut loaded: [_; 2] = std::array::from_fn(|_| {
        (
            (tile!(T, M, LOAD, Mat), tile!(f8e8m0, M, SCALES, Mat)),
            (tile!(T, LOAD, TILE_N, Mat), tile!(f8e8m0, SCALES, TILE_N, Mat)),
        )
    });
    let mut factors: [_; 2] = std::array::from_fn(|_| {
        (
            (tile!(T, M, STEP, Left), tile!(f8e8m0, M, GROUPS, ScaleLeft)),
            (tile!(T, STEP, TILE_N, Right), tile!(f8e8m0, GROUPS, TILE_N, ScaleRight)),
        )
    });
    let (sum, Shape { m, k, n }) = (tile!(f32, M, TILE_N, Acc), shape);
    let (across, loads): (usize, usize) = (n.div_ceil(TILE_N), k / (SCALES * GROUP));
    for tile in (block_idx().x as usize..m.div_ceil(M) * across).step_by(grid_dim().x as usize) {
        let (row, col): (usize, usize) = (tile / across * M, tile % across * TILE_N);
        for load in 0..loads {
            let ((rows, row_scales), (cols, col_scales)) = loaded[0];
            let depth: usize = loads * LOAD;
            tload(rows, a.elements.matrix(m, depth).window_clipped(row, load * LOAD, M, LOAD));
            tload(
                row_scales,
                a.scales.at(load * m * SCALES).matrix(m, SCALES).window_clipped(row, 0, M, SCALES),
            );
            tload(
                cols,
                b.elements
                    .matrix(n, depth)
                    .window_clipped(col, load * LOAD, TILE_N, LOAD)
                    .transposed(),
            );
            tload(
                col_scales,
                b.scales
                    .at(load * n * SCALES)
                    .matrix(n, SCALES)
                    .window_clipped(col, 0, TILE_N, SCALES)
                    .transposed(),
            );
            for step in 0..LOAD / STEP {
                let ((left, left_scales), (right, right_scales)) = factors[0];
                textract(left, rows, 0, step * STEP);
                textract(left_scales, row_scales, 0, step * GROUPS);
                textract(right, cols, step * STEP, 0);
                textract(right_scales, col_scales, step * GROUPS, 0);
                if load + step == 0 {
                    tmatmul_mx(sum, left, left_scales, right, right_scales);
                } else {
                    tmatmul_mx_acc(sum, sum, left, left_scales, right, right_scales);
                }
                factors.swap(0, 1);
            }
            loaded.swap(0, 1);
        }
        tstore(padded_matrix(c, m, n).window_clipped(row, col, M, TILE_N), sum);
    }
}

fn launch_mx<
    T: MxFactor,
    const M: usize,
    const LOAD: usize,
    const SCALES: usize,
    const GROUPS: usize,
>(
    pe: &Pe,
    shape: Shape,
) -> pto_runtime::Result<()> {
    let Shape { m, k, n } = shape;
    let depth: usize = k / (GROUPS * GROUP) * STEP;
    let (a, b) = (pe.alloc::<T>(m * depth)?, pe.alloc::<T>(n * depth)?);
    let (a_scales, b_scales) = (pe.alloc(m * k / GROUP)?, pe.alloc(n * k / GROUP)?);
    mx_gemm::launch::<T, M, LOAD, SCALES, GROUPS>(
        pe,
        pe.target().cube_cores(),
        &pe.alloc(m * shape.pitch())?,
        Scaled { elements: a.handle(), scales: a_scales.handle() },
        Scaled { elements: b.handle(), scales: b_scales.handle() },
        shape,
    )
}

impl Product {
    pub(crate) fn name(&self) -> String {
        let Shape { m, k, n } = self.shape;
        let family: &str = match self.format {
            Format::F16 => "gemm",
            Format::MxFp8 => "mxfp8",
            Format::MxFp4 => "mxfp4",
        };
        if m == k && k == n { format!("{family}-{m}") } else { format!("{family}-{m}x{k}x{n}") }
    }

    pub(crate) fn target(&self) -> Target {
        if self.format == Format::F16 { Target::Ascend910C } else { Target::Ascend950 }
    }

    /// The tiles are the published ones. A load is as many steps deep as L1 has room for.
    pub(crate) fn predict(&self, profile: &Profile) -> Result<KernelTime> {
        let (shape, side): (Shape, usize) = (self.shape, self.shape.m);
        let launch = |pe: &Pe| match self.format {
            Format::F16 => {
                let (blocks, len): (u32, usize) = (pe.target().cube_cores(), side * side);
                gemm::launch(pe, blocks, &pe.alloc(len)?, &pe.alloc(len)?, &pe.alloc(len)?, side)
            }
            Format::MxFp8 => launch_mx::<f8e4m3, 128, 512, 16, 4>(pe, shape),
            Format::MxFp4 => launch_mx::<f4e2m1x2, 256, 256, 16, 8>(pe, shape),
        };
        Ok(predict(1, profile, launch)?.kernels.remove(0))
    }
}

/// How long a pipe is busy in a launch, in microseconds.
pub(crate) fn busy_time(kernel: &KernelTime, pipe: &str) -> f64 {
    kernel.engines.iter().find(|used| used.engine == pipe).map_or(0.0, |used| used.microseconds)
}
