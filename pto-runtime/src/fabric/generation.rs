//! Instructions that make numbers: sequences, triangles, counts and random words.

use pto_ir::ir::{Constant, GenerateOp, TileBinary};

use super::numbers::Working;
use super::tile::{read, store, store_bits};
use crate::memory::Tensor;

const PHILOX_FACTORS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const PHILOX_KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

/// `parameter` has the bits of the first number, or is the diagonal or the byte.
pub(super) fn generate<W: Working>(op: GenerateOp, parameter: i64, to: &Tensor, from: &[Tensor]) {
    let ([rows, cols], element) = (to.layout.flat(), to.element);
    let number = |whole: i128| {
        W::of(if element.is_float() {
            Constant::float(element, whole as f64)
        } else {
            Constant::integer(element, whole)
        })
    };
    let mut values: Vec<W> = vec![W::default(); rows * cols];
    let lines = values.chunks_mut(cols).enumerate();
    match op {
        GenerateOp::Ascending | GenerateOp::Descending => {
            let first: W = W::of(Constant::from_bits(element, parameter as u64));
            let step = if op == GenerateOp::Ascending { TileBinary::Add } else { TileBinary::Sub };
            values
                .iter_mut()
                .zip(0..)
                .for_each(|(value, n)| *value = W::scalar(step, first, number(n)));
        }
        GenerateOp::Lower | GenerateOp::Upper => {
            for (row, line) in lines {
                let edge: i128 =
                    row as i128 + i128::from(parameter) + i128::from(op == GenerateOp::Lower);
                let (left, right) = line.split_at_mut(edge.clamp(0, cols as i128) as usize);
                if op == GenerateOp::Lower { left } else { right }.fill(number(1));
            }
        }
        GenerateOp::PairSum => {
            for ((_, line), xs) in lines.zip(read::<W>(&from[0]).chunks(cols)) {
                let sum = |pair: &[W]| {
                    W::scalar(TileBinary::Add, pair[0], pair.get(1).copied().unwrap_or_default())
                };
                line.iter_mut().zip(xs.chunks(2)).for_each(|(to, pair)| *to = sum(pair));
            }
        }
        GenerateOp::Histogram => return histogram(parameter as u32, to, &from[0], from.get(1)),
        GenerateOp::Random | GenerateOp::Random7 => {
            unreachable!("they have a computation of their own")
        }
    }
    store(to, &values);
}

/// `higher` is a column: of a byte for each row if `x` holds `u16`, and else of the bytes for all, from the top.
fn histogram(byte: u32, to: &Tensor, x: &Tensor, higher: Option<&Tensor>) {
    let ([rows, cols], xs, higher) =
        (x.layout.flat(), read::<i64>(x), higher.map_or(Vec::new(), read::<i64>));
    let mut counts: Vec<[u32; 256]> = vec![[0; 256]; rows];
    for (row, counts) in counts.iter_mut().enumerate() {
        let wanted: i64 = match x.element.size() {
            2 => higher.get(row).copied().unwrap_or(0),
            _ => higher.iter().fold(0, |bytes, byte| bytes << 8 | byte),
        };
        let keys = xs[row * cols..][..cols].iter().map(|x| x >> (8 * byte));
        keys.filter(|key| key >> 8 == wanted).for_each(|key| counts[usize::from(key as u8)] += 1);
        (1..256).for_each(|value| counts[value] += counts[value - 1]);
    }
    store_bits(to, counts.as_flattened());
}

fn philox(rounds: u32, mut key: [u32; 2], counter: u128) -> [u32; 4] {
    let mut words: [u32; 4] = [0, 32, 64, 96].map(|shift| (counter >> shift) as u32);
    for _ in 0..rounds {
        let [p, q]: [u64; 2] = [0, 1].map(|n| u64::from(words[2 * n]) * PHILOX_FACTORS[n]);
        words = [
            (q >> 32) as u32 ^ words[1] ^ key[0],
            q as u32,
            (p >> 32) as u32 ^ words[3] ^ key[1],
            p as u32,
        ];
        key = [0, 1].map(|n| key[n].wrapping_add(PHILOX_KEY_STEPS[n]));
    }
    words
}

pub(super) fn random(rounds: u32, key: [u32; 2], counter: [u32; 4], to: &Tensor) {
    let ([rows, cols], first) = (
        to.layout.flat(),
        counter.iter().rev().fold(0, |all: u128, &word| all << 32 | u128::from(word)),
    );
    // The chip advances the counter by this much for each row, which for some widths makes rows share numbers.
    let advance: usize = 64 * (cols.div_ceil(256) - 1) + (cols - 1) % 64 + 1;
    let row = |row: usize| {
        (row * advance..)
            .flat_map(move |n| philox(rounds, key, first.wrapping_add(n as u128)))
            .take(cols)
    };
    store_bits(to, &Vec::from_iter((0..rows).flat_map(row)));
}
