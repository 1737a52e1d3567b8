//! What happens to sums on their way out of an accumulator.

use pto_ir::ir::Scalar;
use pto_ir::lang::f16;
use pto_ir::{Code, Diagnostic};

use super::numbers::Working;
use super::tile::{read, read_bits};
use crate::memory::Tensor;

/// How one column is quantised.
#[derive(Clone, Copy)]
struct Word(u64);

impl Word {
    fn scale(self) -> f32 {
        f32::from_bits(self.0 as u32 & 0xffff_e000)
    }

    fn shift(self) -> u32 {
        1 + (self.0 >> 32 & 0xf) as u32
    }

    /// Bits 45 to 37, with a sign.
    fn offset(self) -> i32 {
        ((self.0 << 18) as i64 >> 55) as i32
    }

    fn is_signed(self) -> bool {
        self.0 >> 46 & 1 == 1
    }
}

/// The results as `element`s, row after row. `from` has the sums, and perhaps a word for each column.
pub(super) fn convert(
    element: Scalar,
    from: &[Tensor],
    word: Option<u64>,
    applies_relu: bool,
) -> Result<Vec<u64>, Diagnostic> {
    let (sums, cols) = (&from[0], from[0].layout.flat()[1]);
    let words: Option<Vec<u64>> = from.get(1).map(read_bits).or(word.map(|word| vec![word; cols]));
    let is_byte: bool = matches!(element, Scalar::I8 | Scalar::U8);
    if is_byte && words.iter().flatten().any(|&word| Word(word).is_signed() != element.is_signed())
    {
        let error = Diagnostic::new(
            Code::InvalidOperand,
            format!("a quantisation word is not for `{element}`, by its bit 46"),
        );
        return Err(error.help(format!("make it with `quant_word::<{element}>`")));
    }
    let mut result: Vec<u64> =
        vec![0; (sums.layout.len() * element.size() as usize).div_ceil(size_of::<u64>())];
    let bytes: &mut [u8] =
        &mut bytemuck::cast_slice_mut(&mut result)[..sums.layout.len() * element.size() as usize];
    let column = |n: usize| words.as_ref().map(|words| Word(words[n % cols]));
    let as_floats = || match sums.element {
        Scalar::F32 => read::<f32>(sums),
        _ => read::<i32>(sums).into_iter().map(|x| x as f32).collect(),
    };
    if element.is_integer() {
        let least: i32 = if applies_relu { 0 } else { element.min_value() as i32 };
        let mut values: Vec<i32> = if is_byte {
            let quantise = |x: f32, word: Word| {
                (x * word.scale()).clamp(-256.0, 255.0).round_ties_even() as i32 + word.offset()
            };
            as_floats()
                .into_iter()
                .enumerate()
                .filter_map(|(n, x)| Some(quantise(x, column(n)?)))
                .collect()
        } else {
            read::<i32>(sums)
                .into_iter()
                .enumerate()
                .map(|(n, x)| x >> column(n).map_or(0, Word::shift))
                .collect()
        };
        values.iter_mut().for_each(|x| *x = (*x).clamp(least, element.max_value() as i32));
        i32::narrow(element, &values, bytes);
    } else {
        let largest: f32 = if element == Scalar::F16 { f16::MAX.into() } else { f32::INFINITY };
        let mut values: Vec<f32> = as_floats();
        for (n, x) in values.iter_mut().enumerate() {
            let scaled: f32 =
                column(n).map_or(*x, |word| (*x * word.scale()).clamp(-largest, largest));
            *x = if applies_relu { scaled.max(0.0) } else { scaled };
        }
        f32::narrow(element, &values, bytes);
    }
    Ok(result)
}
