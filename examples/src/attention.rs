//! The stages of flash attention for one head, and the check of its result.
//!
//! A block takes a *band* of 128 queries, and walks over the keys in *tiles* of 256. For each tile the cube core
//! multiplies queries by keys, the vector cores turn those scores into weights, the cube core multiplies the weights
//! by values, and the vector cores add that to the output. The first two stages run four tiles ahead of the others.

use pto_runtime::kernel::fused::{taxpy, tfusedmuladd};
use pto_runtime::kernel::indexing::ttri_upper;
use pto_runtime::prelude::*;

use crate::Verdict;

/// The length of a query, a key and a value.
pub const HEAD: usize = 128;
/// The queries of a block.
pub const BAND: usize = 128;
/// The keys of a tile.
pub const KEYS: usize = 2 * STEP;
/// The slots of each FIFO.
pub const DEPTH: usize = 8;
/// The keys of one multiplication.
const STEP: usize = 128;
/// A vector core takes its half of a band in two slices of so many queries.
const SLICE: usize = BAND / 4;
const LEAD: usize = 4;
/// One over the square root of [`HEAD`].
const SCALE: f32 = std::f32::consts::SQRT_2 / 16.0;

const CHECKED_ROWS: usize = 12;
const TOLERANCE: f64 = 1e-3;

/// What joins the two sides.
#[device]
#[derive(Clone, Copy)]
pub struct Fifos {
    /// From the cube core.
    pub scores: Fifo<f32, BAND, KEYS, DEPTH, { BAND / 2 }>,
    /// To the cube core.
    pub weights: Fifo<f16, BAND, KEYS, DEPTH, { BAND / 2 }>,
    /// From the cube core.
    pub products: Fifo<f32, BAND, HEAD, DEPTH, { BAND / 2 }>,
}

/// The sizes of a problem.
#[device(host)]
#[derive(Clone, Copy)]
pub struct Shape {
    /// The number of queries, and of keys in each shard.
    pub seq: usize,
    /// The keys and the values each lie in so many shards, one after another.
    pub shards: usize,
    /// Whether a query sees no key after its own position. There is one shard then.
    pub is_causal: bool,
}

/// A part of the keys, and of the values.
#[device]
#[derive(Clone, Copy)]
struct Stretch {
    shard: usize,
    /// Its first row in the shard.
    first: usize,
    len: usize,
}

#[device]
impl Stretch {
    fn of(self, shape: Shape, all: Gm<f16>) -> View<Gm<f16>> {
        all.at(self.shard * shape.seq * HEAD)
            .matrix(shape.seq, HEAD)
            .window(self.first, 0, self.len, HEAD)
    }

    /// The keys of one multiplication, if the tile has any from `start` on.
    fn step(self, start: usize) -> Option<Self> {
        if start < self.len {
            Some(Self { first: self.first + start, len: STEP.min(self.len - start), ..self })
        } else {
            None
        }
    }
}

#[device]
impl Shape {
    /// The keys of a shard that the band which starts at the query `band` sees.
    fn visible(self, band: usize) -> usize {
        if self.is_causal { self.seq.min(band + BAND) } else { self.seq }
    }

    fn tiles(self, band: usize) -> usize {
        self.shards * self.visible(band).div_ceil(KEYS)
    }

    fn tile(self, band: usize, number: usize) -> Stretch {
        let in_shard: usize = self.visible(band).div_ceil(KEYS);
        let first: usize = number % in_shard * KEYS;
        Stretch { shard: number / in_shard, first, len: KEYS.min(self.visible(band) - first) }
    }

    /// The first query of each of the block's bands.
    fn bands(self) -> impl Iterator<Item = usize> {
        (block_idx().x as usize * BAND..self.seq).step_by(grid_dim().x as usize * BAND)
    }
}

/// The cube side. It calls `await_shard` before it reads a tile of a shard.
#[device(cube)]
pub fn multiply(
    fifos: Fifos,
    q: Gm<f16>,
    k: Gm<f16>,
    v: Gm<f16>,
    shape: Shape,
    await_shard: impl Fn(usize),
) {
    let queries = tile!(f16, BAND, HEAD, Mat);
    // Each half of a tile has its own room in L1, so that one loads while the other is multiplied.
    let loaded: [_; 2] = std::array::from_fn(|_| {
        (tile!(f16, HEAD, STEP, Mat), tile!(f16, BAND, STEP, Mat), tile!(f16, STEP, HEAD, Mat))
    });
    let (q_left, k_right, scores) =
        (tile!(f16, BAND, HEAD, Left), tile!(f16, HEAD, STEP, Right), tile!(f32, BAND, STEP, Acc));
    let (p_left, v_right, product) =
        (tile!(f16, BAND, STEP, Left), tile!(f16, STEP, HEAD, Right), tile!(f32, BAND, HEAD, Acc));
    for band in shape.bands() {
        tload(queries, q.matrix(shape.seq, HEAD).window_clipped(band, 0, BAND, HEAD));
        tmov(q_left, queries);
        let (tiles, rows): (usize, usize) = (shape.tiles(band), queries.valid_rows());
        for turn in 0..tiles + LEAD {
            let ahead = if turn < tiles {
                Some((shape.tile(band, turn), talloc(fifos.scores)))
            } else {
                None
            };
            let behind = if turn >= LEAD {
                Some((shape.tile(band, turn - LEAD), tpop_view(fifos.weights)))
            } else {
                None
            };
            for (half, (keys, weights, values)) in loaded.into_iter().enumerate() {
                if let Some((tile, slot)) = ahead
                    && let Some(step) = tile.step(half * STEP)
                {
                    await_shard(step.shard);
                    tload(keys, step.of(shape, k).transposed());
                    tmov(k_right, keys);
                    tmatmul(scores, q_left, k_right);
                    tstore(slot.window(0, half * STEP, rows, step.len), scores);
                }
                if let Some((tile, slot)) = behind
                    && let Some(step) = tile.step(half * STEP)
                {
                    tload(values, step.of(shape, v));
                    tload(weights, slot.window(0, half * STEP, rows, step.len));
                    tmov(p_left, weights);
                    tmov(v_right, values);
                    if half == 0 {
                        tmatmul(product, p_left, v_right)
                    } else {
                        tmatmul_acc(product, product, p_left, v_right)
                    }
                }
            }
            if ahead.is_some() {
                tpush_view(fifos.scores);
            }
            if behind.is_some() {
                tfree(fifos.weights);
                tstore(talloc(fifos.products).window(0, 0, rows, HEAD), product);
                tpush_view(fifos.products);
            }
        }
    }
}

type Column = Tile<f32, SLICE, 1>;

/// What a vector core keeps for one slice of queries.
#[device]
#[derive(Clone, Copy)]
struct Slice {
    scores: Tile<f32, SLICE, KEYS>,
    /// The greatest score so far, and the sum of the weights if that counts as 1.
    greatest: Column,
    sum: Column,
    /// For each tile on its way: how much the earlier tiles' output shrinks, now that the greatest score has grown.
    corrections: [Column; LEAD + 1],
    output: Tile<f32, SLICE, HEAD>,
}

#[device(vector)]
impl Slice {
    fn new() -> Self {
        Self {
            scores: tile!(f32, SLICE, KEYS),
            greatest: tile!(f32, SLICE, 1),
            sum: tile!(f32, SLICE, 1),
            corrections: std::array::from_fn(|_| tile!(f32, SLICE, 1)),
            output: tile!(f32, SLICE, HEAD),
        }
    }

    /// Hides the scores from column `row + diagonal` on.
    fn mask(self, diagonal: isize) {
        let hidden = tile!(f32, SLICE, KEYS);
        hidden.set_valid(self.scores.valid_rows(), self.scores.valid_cols());
        ttri_upper(hidden, diagonal);
        taxpy(self.scores, hidden, f32::MIN);
    }

    /// Turns the scores of the tile with this number into weights, in place.
    fn weigh(self, number: usize) {
        let Self { scores, greatest, sum, .. } = self;
        let (own, correction): (Column, Column) =
            (tile!(f32, SLICE, 1), self.corrections[number % (LEAD + 1)]);
        trowmax(own, scores);
        if number > 0 {
            tmax(own, own, greatest);
            tsub(correction, greatest, own);
            tmuls(correction, correction, SCALE);
            texp(correction, correction);
        }
        tmov(greatest, own);
        trowexpandsub(scores, scores, greatest);
        tmuls(scores, scores, SCALE);
        texp(scores, scores);
        if number > 0 {
            trowsum(own, scores);
            tfusedmuladd(sum, correction, own);
        } else {
            trowsum(sum, scores);
        }
    }

    fn accumulate(self, number: usize, product: View<Gm<f32>>) {
        if number == 0 {
            return tload(self.output, product);
        }
        let term = tile!(f32, SLICE, HEAD);
        tload(term, product);
        trowexpandmul(self.output, self.output, self.corrections[number % (LEAD + 1)]);
        tadd(self.output, self.output, term);
    }
}

/// The vector side. A core without queries still takes part in every push and pop.
#[device(vector)]
pub fn normalise(fifos: Fifos, o: Gm<f32>, shape: Shape) {
    let (slices, halves): ([Slice; 2], _) =
        (std::array::from_fn(|_| Slice::new()), tile!(f16, SLICE, KEYS));
    for band in shape.bands() {
        let (first, tiles): (usize, usize) =
            (band + sub_block_idx() as usize * (BAND / 2), shape.tiles(band));
        let rows: usize = shape.seq.saturating_sub(first).min(BAND / 2);
        for turn in 0..tiles + LEAD {
            if turn < tiles {
                let tile: Stretch = shape.tile(band, turn);
                let (scores, weights) = (
                    tpop_view(fifos.scores).window(0, 0, rows, tile.len),
                    talloc(fifos.weights).window(0, 0, rows, tile.len),
                );
                for row in (0..rows).step_by(SLICE) {
                    let slice: Slice = slices[row / SLICE];
                    tload(slice.scores, scores.window_clipped(row, 0, SLICE, KEYS));
                    if shape.is_causal && turn + 1 == tiles {
                        slice.mask((first + row + 1 - tile.first) as isize);
                    }
                    slice.weigh(turn);
                    tcvt(halves, slice.scores, RoundMode::Round);
                    tstore(weights.window_clipped(row, 0, SLICE, KEYS), halves);
                }
                tfree(fifos.scores);
                tpush_view(fifos.weights);
            }
            if turn >= LEAD {
                let products = tpop_view(fifos.products).window(0, 0, rows, HEAD);
                for row in (0..rows).step_by(SLICE) {
                    slices[row / SLICE]
                        .accumulate(turn - LEAD, products.window_clipped(row, 0, SLICE, HEAD));
                }
                tfree(fifos.products);
            }
        }
        for row in (0..rows).step_by(SLICE) {
            let Slice { output, sum, .. } = slices[row / SLICE];
            trowexpanddiv(output, output, sum);
            tstore(o.matrix(shape.seq, HEAD).window_clipped(first + row, 0, SLICE, HEAD), output);
        }
    }
}

/// `o = softmax(q * transpose(k) / sqrt(HEAD)) * v`
#[mixed]
pub fn flash_attention(o: Gm<f32>, q: Gm<f16>, k: Gm<f16>, v: Gm<f16>, shape: Shape) {
    let fifos = Fifos {
        scores: fifo!(f32, BAND, KEYS, DEPTH),
        weights: fifo!(f16, BAND, KEYS, DEPTH),
        products: fifo!(f32, BAND, HEAD, DEPTH),
    };
    on_cube!(multiply(fifos, q, k, v, shape, |_| {}));
    on_vector!(normalise(fifos, o, shape));
}

/// One of a PE's three matrices.
#[derive(Clone, Copy)]
pub enum Input {
    /// Its queries.
    Q,
    /// Its keys.
    K,
    /// Its values.
    V,
}

impl Input {
    /// Seeded numbers from -2 to 2, which spread the weights widely.
    pub fn of(self, pe: u32, seq: usize) -> Vec<f16> {
        let mut random = fastrand::Rng::with_seed(u64::from(pe) << 2 | self as u64);
        (0..seq * HEAD).map(|_| f16::from_f32(4.0 * random.f32() - 2.0)).collect()
    }
}

/// Compares some rows, the first and the last among them, with attention in `f64` over the keys of the PEs `sources`.
pub fn check(
    found: &[f32],
    pe: u32,
    sources: std::ops::Range<u32>,
    Shape { seq, is_causal, .. }: Shape,
) -> Verdict {
    let all = |input: Input| {
        Vec::from_iter(sources.clone().flat_map(|source| input.of(source, seq)).map(f64::from))
    };
    let (queries, keys, values): (Vec<f16>, Vec<f64>, Vec<f64>) =
        (Input::Q.of(pe, seq), all(Input::K), all(Input::V));
    for row in (0..CHECKED_ROWS).map(|n| n * (seq - 1) / (CHECKED_ROWS - 1)) {
        let query: Vec<f64> = queries[row * HEAD..][..HEAD].iter().map(|&x| x.into()).collect();
        let weight = |key: &[f64]| {
            (f64::from(SCALE) * key.iter().zip(&query).map(|(x, y)| x * y).sum::<f64>()).exp()
        };
        let weights: Vec<f64> = keys
            .chunks(HEAD)
            .take(if is_causal { row + 1 } else { usize::MAX })
            .map(weight)
            .collect();
        let sum: f64 = weights.iter().sum();
        for (col, &found) in found[row * HEAD..][..HEAD].iter().enumerate() {
            let expected: f64 = weights
                .iter()
                .zip(values.chunks(HEAD))
                .map(|(weight, value)| weight * value[col])
                .sum::<f64>()
                / sum;
            if found.is_nan() || (f64::from(found) - expected).abs() > TOLERANCE {
                return Err(format!(
                    "o[{row}, {col}] is {found}, expected {expected} ± {TOLERANCE}"
                ));
            }
        }
    }
    Ok(())
}
