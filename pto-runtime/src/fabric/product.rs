//! The product of two tiles.
//!
//! Tiles are small enough for the cache, so only the right factor is packed, and it is widened on the
//! way. A general library would pack both on every call.

#![expect(unsafe_code, reason = "vector instructions, and the library's raw interface")]

use std::cell::RefCell;

use matrixmultiply::sgemm;
use pto_ir::ir::Scalar;

use super::numbers::{Working, vectorised};
use crate::memory::Tensor;

/// The columns of the right factor that are multiplied at once.
const PANEL: usize = 16;

/// Rows that lie `pitch` elements apart.
#[derive(Clone, Copy)]
struct Rows {
    start: *mut f32,
    pitch: usize,
}

impl Rows {
    fn of(tile: &Tensor) -> Self {
        Self { start: tile.bounds().pointer().cast(), pitch: tile.layout.pitch() }
    }

    /// The tile's own if it holds `f32`, or else those of `copy`.
    fn widened(tile: &Tensor, copy: &mut Vec<f32>) -> Self {
        if tile.element == Scalar::F32 {
            return Self::of(tile);
        }
        copy.clear();
        tile.for_each_run(|row| row.with_bytes(|bytes| f32::widen(tile.element, bytes, copy)));
        Self { start: copy.as_mut_ptr(), pitch: tile.layout.flat()[1] }
    }
}

/// `sums = a * b`, or `sums += a * b`. The three are tiles in different banks.
pub(super) fn multiply(sums: &Tensor, a: &Tensor, b: &Tensor, accumulates: bool) {
    let ([m, n], k) = (sums.layout.flat(), a.layout.flat()[1]);
    assert!(a.layout.flat() == [m, k] && b.layout.flat() == [k, n]);
    assert!(
        [sums, a, b].iter().all(|tile| tile.layout.is_matrix() && tile.layout.has_dense_rows())
    );
    match sums.element {
        Scalar::F32 => multiply_floats(sums, a, b, accumulates),
        Scalar::I32 => {
            (0..m).for_each(|row| multiply_integers(&sums.row(row), &a.row(row), b, accumulates))
        }
        other => unreachable!("no product has sums of `{other}`"),
    }
}

/// One row of a product of `i8` matrices.
fn multiply_integers(sums: &Tensor, a: &Tensor, b: &Tensor, accumulates: bool) {
    let add_products = |sums: &mut [i32], a: &[u8], rows: &[u8]| {
        (!accumulates).then(|| sums.fill(0));
        for (&factor, row) in a.iter().zip(rows.chunks(b.layout.pitch())) {
            let product = |other: u8| i32::from(factor as i8) * i32::from(other as i8);
            sums.iter_mut()
                .zip(row)
                .for_each(|(sum, &other)| *sum = sum.wrapping_add(product(other)));
        }
    };
    sums.bounds().with_bytes_mut(|sums| {
        let sums = bytemuck::cast_slice_mut(sums);
        a.bounds()
            .with_bytes(|a| b.bounds().with_bytes(|b| vectorised(|| add_products(sums, a, b))))
    });
}

fn multiply_floats(sums: &Tensor, a: &Tensor, b: &Tensor, accumulates: bool) {
    let ([m, n], k) = (sums.layout.flat(), a.layout.flat()[1]);
    thread_local!(static COPIES: RefCell<[Vec<f32>; 3]> = RefCell::default());
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    COPIES.with_borrow_mut(|[left, right, panels]| {
        let (c, a, b) = (Rows::of(sums), Rows::widened(a, left), Rows::widened(b, right));
        #[cfg(target_arch = "x86_64")]
        if n.is_multiple_of(PANEL)
            && is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
        {
            // SAFETY: the host has the features. The shapes agree, and the three are in different banks.
            return unsafe { avx2::multiply(c, a, b, [m, k, n], accumulates, panels) };
        }
        let [c_pitch, a_pitch, b_pitch] = [c, a, b].map(|rows| rows.pitch as isize);
        let (beta, [c, a, b]) = (u8::from(accumulates).into(), [c, a, b].map(|rows| rows.start));
        // SAFETY: as above.
        unsafe { sgemm(m, k, n, 1.0, a, a_pitch, 1, b, b_pitch, 1, beta, c, c_pitch, 1) };
    });
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{PANEL, Rows};

    const LINE_BYTES: usize = 64;
    const UNROLL: usize = 4;

    /// # Safety
    /// The matrices have these extents, and `n` is a multiple of [`PANEL`].
    #[target_feature(enable = "avx2,fma")]
    pub(super) unsafe fn multiply(
        c: Rows,
        a: Rows,
        b: Rows,
        [m, k, n]: [usize; 3],
        accumulates: bool,
        panels: &mut Vec<f32>,
    ) {
        panels.resize(panels.len().max(k * n + PANEL), 0.0);
        // SAFETY: every offset is within the extents. `panels` has room to be aligned.
        unsafe {
            let panels = panels.as_mut_ptr().add(panels.as_ptr().align_offset(LINE_BYTES));
            for col in (0..n).step_by(PANEL) {
                for depth in 0..k {
                    panels
                        .add(col * k + depth * PANEL)
                        .copy_from_nonoverlapping(b.start.add(depth * b.pitch + col), PANEL);
                }
            }
            let mut row = 0;
            while row < m {
                let [c, a] =
                    [c, a].map(|rows| Rows { start: rows.start.add(row * rows.pitch), ..rows });
                // Six rows fill the registers. Four still keep the multipliers busy.
                row += match m - row {
                    4 | 5 | 8 => band::<4>(c, a, panels, [k, n], accumulates),
                    6.. => band::<6>(c, a, panels, [k, n], accumulates),
                    _ => band::<1>(c, a, panels, [k, n], accumulates),
                };
            }
        }
    }

    /// Computes `ROWS` rows, and returns that number.
    #[target_feature(enable = "avx2,fma")]
    unsafe fn band<const ROWS: usize>(
        c: Rows,
        a: Rows,
        panels: *const f32,
        [k, n]: [usize; 2],
        accumulates: bool,
    ) -> usize {
        // SAFETY: the caller has that many rows left.
        unsafe {
            for col in (0..n).step_by(PANEL) {
                let (mut sums, panel) = ([[_mm256_setzero_ps(); 2]; ROWS], panels.add(col * k));
                let place = |row: usize, half: usize| c.start.add(row * c.pitch + col + 8 * half);
                (0..ROWS).for_each(|row| _mm_prefetch::<_MM_HINT_T0>(place(row, 0).cast()));
                let mut add_products = |depth: usize| {
                    let factors = [
                        _mm256_load_ps(panel.add(depth * PANEL)),
                        _mm256_load_ps(panel.add(depth * PANEL + 8)),
                    ];
                    for (row, sums) in sums.iter_mut().enumerate() {
                        let factor = _mm256_set1_ps(*a.start.add(row * a.pitch + depth));
                        *sums = [
                            _mm256_fmadd_ps(factor, factors[0], sums[0]),
                            _mm256_fmadd_ps(factor, factors[1], sums[1]),
                        ];
                    }
                };
                for depth in (0..k / UNROLL).map(|turn| turn * UNROLL) {
                    (0..UNROLL).for_each(|step| add_products(depth + step));
                }
                (k - k % UNROLL..k).for_each(add_products);
                for (row, sums) in sums.into_iter().enumerate() {
                    for (half, sum) in sums.into_iter().enumerate() {
                        let to = place(row, half);
                        let sum =
                            if accumulates { _mm256_add_ps(sum, _mm256_loadu_ps(to)) } else { sum };
                        _mm256_storeu_ps(to, sum);
                    }
                }
            }
        }
        ROWS
    }
}
