//! What the matrix examples share: the product of one tile, the inputs, and the check.

use pto_runtime::prelude::*;

use crate::Verdict;

/// The rows of an output tile.
pub const TILE_M: usize = 128;
/// The columns of an output tile.
pub const TILE_N: usize = 256;
/// The depth of one multiplication, and of one load.
const STEP_K: usize = 64;
const LOAD_K: usize = 4 * STEP_K;

/// The 16-bit elements in 32 bytes. Two cores that store into the same 32 bytes can undo each other,
/// so each row of a result starts at a multiple of this.
pub const ALIGNMENT: usize = 16;

/// Up to this many multiplications, the host checks every element.
const FULL_CHECK_LIMIT: usize = 1 << 26;
const SAMPLES_PER_TILE: usize = 16;

/// A 16-bit float.
pub trait Half: Float + TileAddend + Factor<Sum = f32> + Into<f32> {
    /// The greatest relative error of one rounding.
    const ROUNDOFF: f32;
    /// The nearest value.
    fn nearest(value: f32) -> Self;
}

impl Half for f16 {
    const ROUNDOFF: f32 = 1.0 / (1 << f16::MANTISSA_DIGITS) as f32;

    fn nearest(value: f32) -> Self {
        Self::from_f32(value)
    }
}

impl Half for bf16 {
    const ROUNDOFF: f32 = 1.0 / (1 << bf16::MANTISSA_DIGITS) as f32;

    fn nearest(value: f32) -> Self {
        Self::from_f32(value)
    }
}

/// An `m` by `n` result, whose rows are padded to a multiple of [`ALIGNMENT`].
#[device]
pub fn padded_matrix<B: Global>(buffer: B, m: usize, n: usize) -> View<B> {
    buffer.tensor([m, n], [n.next_multiple_of(ALIGNMENT), 1])
}

/// `c = a * b`, where `c` is at most one output tile.
///
/// Each tile has a spare that it swaps with, so that one can be filled while the other is read.
#[device(cube)]
pub fn multiply_tile<T: Half, C: Element>(c: View<Gm<C>>, a: View<Gm<T>>, b: View<Gm<T>>)
where
    f32: LeavesAs<C, Acc>,
{
    let mut loaded: [_; 2] =
        std::array::from_fn(|_| (tile!(T, TILE_M, LOAD_K, Mat), tile!(T, LOAD_K, TILE_N, Mat)));
    let mut factors: [_; 2] =
        std::array::from_fn(|_| (tile!(T, TILE_M, STEP_K, Left), tile!(T, STEP_K, TILE_N, Right)));
    let sum = tile!(f32, TILE_M, TILE_N, Acc);
    for k in (0..a.cols()).step_by(LOAD_K) {
        let (rows, cols) = loaded[0];
        tload(rows, a.window_clipped(0, k, TILE_M, LOAD_K));
        tload(cols, b.window_clipped(k, 0, LOAD_K, TILE_N));
        for step in (0..rows.valid_cols()).step_by(STEP_K) {
            let (left, right) = factors[0];
            textract(left, rows, 0, step);
            textract(right, cols, step, 0);
            if k + step == 0 {
                tmatmul(sum, left, right)
            } else {
                tmatmul_acc(sum, sum, left, right)
            }
            factors.swap(0, 1);
        }
        loaded.swap(0, 1);
    }
    tstore(c, sum);
}

/// The sizes of a product.
#[device(host)]
#[derive(Clone, Copy, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Shape {
    /// The rows of each PE's A
    #[arg(long, default_value_t = 300, value_parser = crate::positive_size())]
    pub m: usize,
    /// The columns of A, and the rows of B
    #[arg(long, default_value_t = 150, value_parser = crate::positive_size())]
    pub k: usize,
    /// The columns of B
    #[arg(long, default_value_t = 520, value_parser = crate::positive_size())]
    pub n: usize,
}

#[device(host)]
impl Shape {
    /// The number of output tiles.
    pub fn tiles(self) -> usize {
        self.m.div_ceil(TILE_M) * self.n.div_ceil(TILE_N)
    }

    /// The distance between the rows of a result.
    pub fn pitch(self) -> usize {
        self.n.next_multiple_of(ALIGNMENT)
    }
}

/// An input: a PE's A, or the B that all share.
#[derive(Clone, Copy)]
pub enum Input {
    /// The left operand of this PE.
    A(u32),
    /// The right operand.
    B,
}

impl Input {
    /// A multiple of 1/8 from -1 to 1, so that products add up exactly in `f32`.
    fn element(self, index: usize) -> f32 {
        let seed = if let Self::A(pe) = self { u64::from(pe) + 1 } else { 0 };
        f32::from(fastrand::Rng::with_seed(seed << 48 | index as u64).i8(-8..=8)) / 8.0
    }

    /// Allocates the matrix on the PE, and fills it if the world computes.
    pub fn upload<'w, T: Half>(
        self,
        pe: &Pe<'w>,
        Shape { m, k, n }: Shape,
    ) -> Result<DeviceBuffer<'w, Gm<T>>> {
        let buffer = pe.alloc(if let Self::B = self { k * n } else { m * k })?;
        if pe.has_data() {
            buffer.write(&Vec::from_iter(
                (0..buffer.len()).map(|index| T::nearest(self.element(index))),
            ))?;
        }
        Ok(buffer)
    }
}

/// The host's values for some elements of a sum of products.
pub struct Reference(Vec<Sample>);

struct Sample {
    /// Its position in the padded result.
    index: usize,
    exact: f32,
    /// How many roundings the device makes, times a bound on every value that it rounds.
    error_per_roundoff: f32,
}

impl Reference {
    /// For the sum of `A(pe) * B` over `pes`: every element if that is quick, or else a seeded
    /// sample of every tile.
    pub fn new(shape: Shape, pes: std::ops::Range<u32>) -> Self {
        let Shape { m, k, n } = shape;
        let is_quick =
            [n, k, pes.len()].into_iter().fold(m, usize::saturating_mul) <= FULL_CHECK_LIMIT;
        let positions = if is_quick { (0..m * n).collect() } else { sample_tiles(shape) };
        let sample = |index: usize| {
            let term = |pe, i| {
                Input::A(pe).element(index / n * k + i) * Input::B.element(i * n + index % n)
            };
            let products: Vec<f32> =
                pes.clone().map(|pe| (0..k).map(|i| term(pe, i)).sum()).collect();
            // Rounding the products costs one roundoff in all, and each addition one more.
            let magnitude: f32 = products.iter().map(|product| product.abs()).sum();
            Sample {
                index: index / n * shape.pitch() + index % n,
                exact: products.iter().sum(),
                error_per_roundoff: pes.len() as f32 * magnitude,
            }
        };
        Self(positions.into_iter().map(sample).collect())
    }

    /// Compares a padded result, with the tolerance that follows from its format.
    pub fn check<T: Half>(&self, name: &str, found: &[T]) -> Verdict {
        for &Sample { index, exact, error_per_roundoff } in &self.0 {
            let (found, tolerance): (f32, _) =
                (found[index].into(), error_per_roundoff * T::ROUNDOFF);
            if found.is_nan() || (found - exact).abs() > tolerance {
                return Err(format!("{name}[{index}] is {found}, expected {exact} ± {tolerance}"));
            }
        }
        Ok(())
    }
}

fn sample_tiles(Shape { m, n, .. }: Shape) -> Vec<usize> {
    let (mut random, mut positions) = (fastrand::Rng::with_seed(1), Vec::new());
    for rows in (0..m).step_by(TILE_M).map(|row| row..m.min(row + TILE_M)) {
        for cols in (0..n).step_by(TILE_N).map(|col| col..n.min(col + TILE_N)) {
            positions.push((rows.end - 1) * n + cols.end - 1);
            positions.extend(
                (1..SAMPLES_PER_TILE)
                    .map(|_| random.usize(rows.clone()) * n + random.usize(cols.clone())),
            );
        }
    }
    positions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_pes_dropped_tile_fails_the_check() {
        let shape = Shape { m: 400, k: 80, n: 608 };
        let (all, without_last) = (Reference::new(shape, 0..8), |index| -> f32 {
            let term = |pe, i| {
                Input::A(pe).element(index / 608 * 80 + i) * Input::B.element(i * 608 + index % 608)
            };
            (0..7).flat_map(|pe| (0..80).map(move |i| term(pe, i))).sum()
        });
        let tile_of = |index: usize| (index / 608 / TILE_M, index % 608 / TILE_N);
        let result = |dropped| {
            let mut result = vec![bf16::ZERO; 400 * 608];
            for &Sample { index, exact, .. } in &all.0 {
                result[index] = bf16::from_f32(if Some(tile_of(index)) == dropped {
                    without_last(index)
                } else {
                    exact
                });
            }
            result
        };
        assert_eq!(all.check("c", &result(None)), Ok(()));
        for tile in (0..4).flat_map(|row| (0..3).map(move |col| (row, col))) {
            assert!(all.check("c", &result(Some(tile))).is_err(), "{tile:?}");
        }
    }
}
