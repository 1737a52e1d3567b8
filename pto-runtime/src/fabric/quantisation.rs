//! Conversions with scales, and those of pairs of 4-bit numbers.

use pto_ir::chip::MX_GROUP;
use pto_ir::ir::{Line, MxRule, QuantOp, RoundMode, Scalar};
use pto_math::vectorised;

use super::tile::{read, read_bits, store, store_bits};
use crate::memory::Tensor;

const F32_MANTISSA: u32 = f32::MANTISSA_DIGITS - 1;
/// The code of `f8e8m0` for NaN, and twice that for 1.
const NAN_SCALE: u8 = 255;
const TWICE_BIAS: u8 = 254;

/// The numbers of a tile, row after row. A pair gives two.
pub(super) fn numbers(tile: &Tensor) -> Vec<f32> {
    if !tile.element.is_nibbles() {
        return read(tile);
    }
    let table: &[f32; 256] = tile.element.values();
    read_bits::<u8>(tile)
        .into_iter()
        .flat_map(|pair| [pair, pair >> 4])
        .map(|code| table[usize::from(code)])
        .collect()
}

pub(super) fn store_numbers(tile: &Tensor, mode: RoundMode, numbers: &[f32]) {
    let element: Scalar = tile.element;
    if !element.is_nibbles() {
        return store(tile, numbers);
    }
    let mut codes: Vec<u8> = vec![0; numbers.len()];
    let pairs = codes.iter_mut().zip(numbers);
    match element.minifloat() {
        Some(format) if matches!(mode, RoundMode::None | RoundMode::Rint) => vectorised(
            #[inline(always)]
            || pairs.for_each(|(code, &x)| *code = format.encode(x)),
        ),
        _ => pairs.for_each(|(code, &x)| *code = element.encode_by(mode, x)),
    }
    store_bits(
        tile,
        &Vec::from_iter(codes.as_chunks().0.iter().map(|&[low, high]| low | high << 4)),
    );
}

/// `from` has the elements, a scale for each row, and perhaps an offset for each.
pub(super) fn by_rows(op: QuantOp, to: &Tensor, from: &[Tensor]) {
    let ([rows, cols], scales) = (to.layout.flat(), read::<f32>(&from[1]));
    let offsets: Vec<f32> = from.get(2).map_or(vec![0.0; rows], read);
    let each = |xs: &mut [f32], function: fn(f32, f32, f32) -> f32| {
        for ((row, &scale), &offset) in xs.chunks_mut(cols).zip(&scales).zip(&offsets) {
            vectorised(
                #[inline(always)]
                || row.iter_mut().for_each(|x| *x = function(*x, scale, offset)),
            );
        }
    };
    if op == QuantOp::Dequantise {
        let mut xs: Vec<f32> = read::<i32>(&from[0]).into_iter().map(|x| x as f32).collect();
        each(&mut xs, |x, scale, offset| (x - offset) * scale);
        return store(to, &xs);
    }
    let (mut xs, [least, greatest]) = (
        read::<f32>(&from[0]),
        [to.element.min_value(), to.element.max_value()].map(|bound| bound as i32),
    );
    each(&mut xs, |x, scale, offset| (x * scale + offset).round_ties_even());
    store(to, &Vec::from_iter(xs.into_iter().map(|x| (x as i32).clamp(least, greatest))));
}

/// The code of the scale for a group whose largest magnitude has these bits.
fn scale(rule: MxRule, largest: f32, magnitude: u32) -> u8 {
    let field = |x: f32| (x.to_bits() >> F32_MANTISSA) as u8;
    match f32::from_bits(magnitude) {
        magnitude if magnitude.is_nan() => NAN_SCALE,
        magnitude if rule == MxRule::Ocp => {
            field(magnitude).saturating_sub(field(largest) - field(1.0))
        }
        magnitude => {
            let ratio: f32 = magnitude * largest.recip();
            let is_above: bool = !ratio.to_bits().is_multiple_of(1 << F32_MANTISSA)
                && ratio > f32::MIN_POSITIVE / 2.0;
            (field(ratio) + u8::from(is_above)).min(NAN_SCALE - 1)
        }
    }
}

pub(super) fn mx_scales(line: Line, rule: MxRule, element: Scalar, to: &Tensor, x: &Tensor) {
    let (xs, cols) = (read::<f32>(x), x.layout.flat()[1]);
    let magnitude = |x: &f32| x.abs().to_bits();
    let magnitudes: Vec<u32> = vectorised(
        #[inline(always)]
        || match line {
            Line::Row => xs
                .chunks(MX_GROUP)
                .map(|group| group.iter().map(magnitude).fold(0, u32::max))
                .collect(),
            Line::Col => {
                let mut most: Vec<u32> = vec![0; xs.len() / MX_GROUP];
                for (n, row) in xs.chunks(cols).enumerate() {
                    most[n / MX_GROUP * cols..]
                        .iter_mut()
                        .zip(row)
                        .for_each(|(most, x)| *most = magnitude(x).max(*most));
                }
                most
            }
        },
    );
    let largest: f32 = element.minifloat().expect("the verifier checked the type").largest;
    store_bits(
        to,
        &Vec::from_iter(magnitudes.into_iter().map(|magnitude| scale(rule, largest, magnitude))),
    );
}

/// Multiplies each number of a matrix with `cols` columns by the factor of its group.
pub(super) fn scale_groups(line: Line, xs: &mut [f32], cols: usize, factors: &[f32]) {
    vectorised(
        #[inline(always)]
        || {
            for (n, row) in xs.chunks_mut(cols.max(1)).enumerate() {
                match line {
                    Line::Row => {
                        let groups =
                            row.chunks_mut(MX_GROUP).zip(&factors[n * cols.div_ceil(MX_GROUP)..]);
                        groups
                            .for_each(|(group, factor)| group.iter_mut().for_each(|x| *x *= factor))
                    }
                    Line::Col => row
                        .iter_mut()
                        .zip(&factors[n / MX_GROUP * cols..])
                        .for_each(|(x, factor)| *x *= factor),
                }
            }
        },
    );
}

pub(super) fn mx_elements(line: Line, to: &Tensor, x: &Tensor, scales: &Tensor) {
    let reciprocal = |code: u8| Scalar::F8e8m0.values()[usize::from(TWICE_BIAS.wrapping_sub(code))];
    let (mut xs, factors) =
        (read::<f32>(x), Vec::from_iter(read_bits(scales).into_iter().map(reciprocal)));
    scale_groups(line, &mut xs, x.layout.flat()[1], &factors);
    if factors.iter().any(|factor| factor.is_nan()) {
        xs.iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = f32::NAN);
    }
    store_numbers(to, RoundMode::Rint, &xs);
}
