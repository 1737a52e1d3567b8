//! Transposes a tile, in square blocks that fit registers.

#![cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "vector instructions"))]

use std::cell::Cell;

use bytemuck::Pod;

use super::rows::{Rows, with_type_of_size};

const BLOCK: usize = 8;

type Block<'a, T> = [&'a [Cell<T>; BLOCK]; BLOCK];

/// The two do not overlap.
pub(super) fn transpose(to: Rows<'_>, from: Rows<'_>) {
    with_type_of_size!(to.element, of_type(to, from));
}

fn of_type<T: Pod>(to: Rows<'_>, from: Rows<'_>) {
    #[cfg(target_arch = "x86_64")]
    if pto_math::InstructionSet::host() >= pto_math::InstructionSet::Avx2
        && matches!(size_of::<T>(), 2 | 4)
    {
        // SAFETY: the host has AVX2.
        return unsafe { x86::transpose::<T>(to, from) };
    }
    in_blocks::<T>(to, from, |to, from| {
        (0..BLOCK * BLOCK)
            .for_each(|n| to[n / BLOCK][n % BLOCK].set(from[n % BLOCK][n / BLOCK].get()))
    });
}

#[inline(always)]
fn in_blocks<T: Pod>(to: Rows<'_>, from: Rows<'_>, one_block: impl Fn(Block<'_, T>, Block<'_, T>)) {
    #[inline(always)]
    fn block<T: Pod>(all: &[Cell<T>], pitch: usize, row: usize, col: usize) -> Block<'_, T> {
        std::array::from_fn(|n| all[(row + n) * pitch + col..].first_chunk().expect("it is inside"))
    }
    let ([rows, cols], targets, sources) = (from.shape, to.all::<T>(), from.all::<T>());
    let [whole_rows, whole_cols] = [rows, cols].map(|extent| extent - extent % BLOCK);
    // Two blocks make a cache line on either side, so they are taken in pairs.
    for band in (0..whole_rows).step_by(2 * BLOCK) {
        for col in (0..whole_cols).step_by(BLOCK) {
            for row in (band..whole_rows.min(band + 2 * BLOCK)).step_by(BLOCK) {
                one_block(block(targets, to.pitch, col, row), block(sources, from.pitch, row, col));
            }
        }
    }
    for row in 0..rows {
        for col in if row < whole_rows { whole_cols } else { 0 }..cols {
            targets[col * to.pitch + row].set(sources[row * from.pitch + col].get());
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::array::from_fn;

    use super::{BLOCK, Pod, Rows, in_blocks};

    /// Interleaving each row with the one four below it, three times over, transposes eight rows.
    #[inline(always)]
    fn shuffled<V: Copy>(rows: [V; BLOCK], interleave: impl Fn(V, V) -> [V; 2]) -> [V; BLOCK] {
        let round = |rows: [V; BLOCK]| from_fn(|n| interleave(rows[n / 2], rows[n / 2 + 4])[n % 2]);
        round(round(round(rows)))
    }

    /// For elements of 2 or 4 bytes.
    #[target_feature(enable = "avx2")]
    pub(super) fn transpose<T: Pod>(to: Rows<'_>, from: Rows<'_>) {
        // SAFETY: each row of a block has eight elements, which is a register. Cells may be written.
        in_blocks::<T>(to, from, |to, from| unsafe {
            if size_of::<T>() == 2 {
                let rows = from_fn(|n| _mm_loadu_si128(from[n].as_ptr().cast()));
                let cols =
                    shuffled(rows, |x, y| [_mm_unpacklo_epi16(x, y), _mm_unpackhi_epi16(x, y)]);
                return (0..BLOCK)
                    .for_each(|n| _mm_storeu_si128(to[n].as_ptr().cast_mut().cast(), cols[n]));
            }
            let rows = from_fn(|n| _mm256_loadu_ps(from[n].as_ptr().cast()));
            let cols = shuffled(rows, |x, y| {
                let (low, high) = (_mm256_unpacklo_ps(x, y), _mm256_unpackhi_ps(x, y));
                [
                    _mm256_permute2f128_ps::<0x20>(low, high),
                    _mm256_permute2f128_ps::<0x31>(low, high),
                ]
            });
            (0..BLOCK).for_each(|n| _mm256_storeu_ps(to[n].as_ptr().cast_mut().cast(), cols[n]));
        });
    }
}
