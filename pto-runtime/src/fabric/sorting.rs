//! Sorts and merges records by descending value, with networks that have no branches.
//!
//! Each record gets a *key* of its value and its position. The keys are positive `f64`s, since every vector
//! instruction set has their minimum and maximum, and no two are equal, so the sorts are stable.

use bytemuck::{cast_slice, cast_slice_mut};
use pto_ir::ir::Scalar;
use pto_ir::lang::f16;
use pto_ir::{Code, Diagnostic};
use pto_math::vectorised;

use super::numbers::keep_chunks_apart;
use super::tile::{read_all, read_bits};
use crate::memory::Tensor;

pub(crate) const RECORD_BYTES: usize = 8;
/// The records that `tsort32` sorts together.
pub(crate) const RUN: usize = 32;
/// So many runs are sorted side by side.
const LANES: usize = 8;
const POSITION_BITS: u32 = 20;
/// Sorts after every key.
const PADDING: f64 = f64::MAX;

type Lanes = [f64; LANES];

/// The keys in one cache line.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Block(Lanes);

/// The keys of records that start at position 0, in ascending order if the values descend.
fn keys(element: Scalar, records: &[u64]) -> Result<Vec<Block>, Diagnostic> {
    let (shift, infinity): (u32, u32) = match element {
        Scalar::F16 => (16, u32::from(f16::INFINITY.to_bits()) << 16),
        _ => (0, f32::INFINITY.to_bits()),
    };
    let mut keys: Vec<Block> = vec![Block([0.0; LANES]); records.len().div_ceil(LANES)];
    let pairs = cast_slice_mut::<Block, f64>(&mut keys).iter_mut().zip(records).enumerate();
    let largest: u32 = vectorised(
        #[inline(always)]
        move || {
            let mut largest: u32 = 0;
            for (position, (key, &record)) in pairs {
                let bits: u32 = (record as u32) << shift;
                let (middle, magnitude) = (1u32 << 31, bits & i32::MAX as u32);
                let rank: u32 = if bits < middle { middle - magnitude } else { middle + magnitude };
                *key = f64::from_bits(
                    1f64.to_bits() | u64::from(rank) << POSITION_BITS | position as u64,
                );
                largest = largest.max(magnitude);
            }
            largest
        },
    );
    if largest > infinity {
        let error = Diagnostic::new(Code::InvalidOperand, "a tile with a NaN cannot be sorted");
        return Err(error
            .help("the chips give NaN no order, so replace it first, as with `tcmp` and `tsels`"));
    }
    Ok(keys)
}

fn position(key: f64) -> usize {
    (key.to_bits() % (1 << POSITION_BITS)) as usize
}

/// The lesser of each two, and the greater.
#[inline(always)]
fn ordered(xs: Lanes, ys: Lanes) -> [Lanes; 2] {
    let mut results: [Lanes; 2] = [[0.0; LANES]; 2];
    for n in 0..LANES {
        let (x, y) = (xs[n], ys[n]);
        // Without the sum this becomes a masked store, which stalls the next load.
        results[0][n] = if x < y { x } else { y } + 0.0;
        results[1][n] = if x > y { x } else { y };
    }
    results
}

/// Batcher's network, on each lane.
#[inline(always)]
fn sort_lanes(keys: &mut [[f64; LANES]; RUN]) {
    const PAIRS: [[u8; 2]; 191] = {
        let (mut pairs, mut count, mut size) = ([[0; 2]; 191], 0, 1);
        while size < RUN {
            let mut gap: usize = size;
            while gap > 0 {
                let mut low: usize = gap % size;
                while low + gap < RUN {
                    if ((low - gap % size) / gap).is_multiple_of(2)
                        && low / (2 * size) == (low + gap) / (2 * size)
                    {
                        (pairs[count], count) = ([low as u8, (low + gap) as u8], count + 1);
                    }
                    low += 1;
                }
                gap /= 2;
            }
            size *= 2;
        }
        pairs
    };
    for pair in &PAIRS {
        let [low, high] = pair.map(|n| usize::from(n) % RUN);
        [keys[low], keys[high]] = ordered(keys[low], keys[high]);
    }
}

/// A short last run is filled up with records of minus infinity, which come after the real ones.
pub(super) fn sort_runs(to: &Tensor, values: &Tensor, indices: &Tensor) -> Result<(), Diagnostic> {
    let ([rows, cols], indices) = (values.layout.flat(), read_bits::<u32>(indices));
    let (bits, padding): (Vec<u32>, u32) = match values.element {
        Scalar::F16 => (
            read_bits::<u16>(values).into_iter().map(u32::from).collect(),
            f16::NEG_INFINITY.to_bits().into(),
        ),
        _ => (read_bits(values), f32::NEG_INFINITY.to_bits()),
    };
    let width: usize = cols.next_multiple_of(RUN);
    let mut records: Vec<u64> = vec![padding.into(); (rows * width).next_multiple_of(RUN * LANES)];
    for ((records, bits), indices) in
        records.chunks_mut(width).zip(bits.chunks(cols)).zip(indices.chunks(cols).cycle())
    {
        let pairs = records.iter_mut().zip(bits.iter().zip(indices));
        vectorised(
            #[inline(always)]
            || {
                pairs.for_each(|(record, (&bits, &index))| {
                    *record = u64::from(bits) | u64::from(index) << 32
                })
            },
        );
    }
    let mut keys: Vec<Block> = keys(values.element, &records)?;
    vectorised(
        #[inline(always)]
        || {
            for runs in cast_slice_mut::<Block, f64>(&mut keys).as_chunks_mut::<{ RUN * LANES }>().0
            {
                let mut lanes: [[f64; LANES]; RUN] =
                    std::array::from_fn(|n| std::array::from_fn(|lane| runs[lane * RUN + n]));
                sort_lanes(&mut lanes);
                (0..RUN * LANES).for_each(|n| runs[n] = lanes[n % RUN][n / RUN]);
            }
        },
    );
    store_in_order(to, &records, &keys);
    Ok(())
}

fn store_in_order(to: &Tensor, records: &[u64], keys: &[Block]) {
    let mut rest: &[f64] = cast_slice(keys);
    to.for_each_run(|row| {
        let own: &[f64] =
            rest.split_off(..row.len() / RECORD_BYTES).expect("every record has a key");
        let gather = |to: &mut [[u8; RECORD_BYTES]], records: &[u64]| {
            // The bound changes nothing, but lets the loop do without a check.
            let Some(last) = records.len().checked_sub(1) else { return };
            to.iter_mut()
                .zip(own)
                .for_each(|(to, &key)| *to = records[position(key).min(last)].to_ne_bytes())
        };
        row.with_bytes_mut(|bytes| {
            vectorised(
                #[inline(always)]
                || gather(bytes.as_chunks_mut().0, records),
            )
        });
    });
}

/// Orders the two halves against each other, and interleaves them.
#[inline(always)]
fn shuffle_round([lows, highs]: [Lanes; 2]) -> [Lanes; 2] {
    let (halves, mut result) = (ordered(lows, highs), [[0.0; LANES]; 2]);
    for n in 0..2 * LANES {
        result[n / LANES][n % LANES] = halves[n % 2][n / 2];
    }
    result
}

/// Sorts keys that first rise and then fall. The number of blocks is a power of two from 2.
///
/// Ordering the two halves against each other leaves two such lists, of which one lies below the other. The last
/// four of those rounds stay in registers.
#[inline(always)]
fn sort_bitonic(blocks: &mut [Block]) {
    for half in (1..blocks.len().ilog2()).rev().map(|round| 1 << round) {
        for list in blocks.chunks_mut(2 * half) {
            let (lows, highs) = list.split_at_mut(half);
            for (low, high) in lows.iter_mut().zip(highs) {
                [low.0, high.0] = ordered(low.0, high.0);
                keep_chunks_apart();
            }
        }
    }
    for [low, high] in blocks.as_chunks_mut().0 {
        [low.0, high.0] =
            shuffle_round(shuffle_round(shuffle_round(shuffle_round([low.0, high.0]))));
        keep_chunks_apart();
    }
}

/// Merges the keys before `middle` with those after it. Both ascend.
#[inline(always)]
fn merge_two(keys: &mut [f64], middle: usize, scratch: &mut Vec<Block>) {
    let len: usize = keys.len().next_power_of_two().max(2 * LANES);
    keys[middle..].reverse();
    if len == keys.len()
        && let Ok(blocks) = bytemuck::try_cast_slice_mut(keys)
    {
        return sort_bitonic(blocks);
    }
    scratch.clear();
    scratch.resize(len / LANES, Block([PADDING; LANES]));
    let all: &mut [f64] = cast_slice_mut(scratch);
    all[..middle].copy_from_slice(&keys[..middle]);
    all[len + middle - keys.len()..].copy_from_slice(&keys[middle..]);
    sort_bitonic(scratch);
    keys.copy_from_slice(&cast_slice(scratch)[..keys.len()]);
}

/// The records of the sources, and their keys, in which each four lists have been merged.
fn merged(from: &[Tensor], run: Option<usize>) -> Result<(Vec<u64>, Vec<Block>), Diagnostic> {
    let records: Vec<u64> = read_all(from);
    let (mut keys, mut scratch) = (keys(from[0].element, &records)?, Vec::<Block>::new());
    let lengths: [usize; 4] = std::array::from_fn(|n| {
        run.unwrap_or(from.get(n).map_or(0, |list| list.byte_count() as usize / RECORD_BYTES))
    });
    let [a, b, c, d] = lengths;
    for (group, keys) in cast_slice_mut::<Block, f64>(&mut keys)[..records.len()]
        .chunks_mut((a + b + c + d).max(1))
        .enumerate()
    {
        let mut rest: &[f64] = keys;
        let is_sorted = |list: &[f64]| {
            vectorised(
                #[inline(always)]
                || list.iter().zip(list.iter().skip(1)).fold(true, |all, (x, y)| all & (x < y)),
            )
        };
        if let Some(list) =
            lengths.iter().position(|&len| !rest.split_off(..len).is_some_and(is_sorted))
        {
            let error = Diagnostic::new(
                Code::InvalidOperand,
                format!("list {} of a merge is not in descending order", 4 * group + list),
            );
            return Err(error.help("a merge takes sorted records, such as those of `tsort32`, and lengths count columns"));
        }
        vectorised(
            #[inline(always)]
            || {
                for (part, middle) in
                    [(0..a + b, a), (a + b..keys.len(), c), (0..keys.len(), a + b)]
                {
                    if 0 < middle && middle < part.len() {
                        merge_two(&mut keys[part], middle, &mut scratch);
                    }
                }
            },
        );
    }
    Ok((records, keys))
}

pub(super) fn merge(to: &Tensor, from: &[Tensor], run: Option<usize>) -> Result<(), Diagnostic> {
    merged(from, run).map(|(records, keys)| store_in_order(to, &records, &keys))
}

/// How many records a merge takes from each list until one of them has none left.
pub(crate) fn taken_until_empty(lists: &[Tensor]) -> Result<Vec<usize>, Diagnostic> {
    let lengths: Vec<usize> =
        lists.iter().map(|list| list.byte_count() as usize / RECORD_BYTES).collect();
    let owners: Vec<usize> = lengths
        .iter()
        .enumerate()
        .flat_map(|(list, &len)| std::iter::repeat_n(list, len))
        .collect();
    let mut taken: Vec<usize> = vec![0; lists.len()];
    for &key in &cast_slice::<Block, f64>(&merged(lists, None)?.1)[..owners.len()] {
        if taken.iter().zip(&lengths).any(|(taken, len)| taken == len) {
            break;
        }
        taken[owners[position(key)]] += 1;
    }
    Ok(taken)
}
