//! The product of two tiles.
//!
//! Tiles are small enough for the cache, so only the right factor is packed, and it stays so while its
//! tile is unchanged. A general library would pack both on every call, and serves only the shapes and
//! the hosts that have no kernel here.

#![expect(unsafe_code, reason = "vector instructions, and the library's raw interface")]

#[cfg(target_arch = "x86_64")]
mod kernels;
#[cfg(target_arch = "x86_64")]
mod packing;

use std::cell::RefCell;

use bytemuck::{cast_slice, cast_slice_mut};
use matrixmultiply::sgemm;
use pto_ir::ir::{Line, Product, Scalar, Start};
use pto_math::vectorised;

use super::rows::{Piece, Rows};
use super::{access, quantisation, tile};
use crate::memory::{Layout, Span, Tensor};

/// Rows of 32-bit words that lie `pitch` words apart.
#[derive(Clone, Copy)]
struct Words {
    start: *mut u32,
    pitch: usize,
}

impl Words {
    fn of(tile: Rows<'_>) -> Self {
        Self { start: tile.all::<u32>().as_ptr().cast_mut().cast(), pitch: tile.pitch }
    }

    /// The tile's own if it holds `f32`, or else those of `copy`.
    fn of_floats(tile: Rows<'_>, copy: &mut Vec<u32>) -> Self {
        if tile.element == Scalar::F32 {
            return Self::of(tile);
        }
        let [rows, cols] = tile.shape;
        let [count, len] = if tile.is_contiguous() { [1, rows * cols] } else { [rows, cols] };
        copy.resize(copy.len().max(rows * cols), 0);
        for row in 0..count {
            tile.load::<f32>(
                Piece { row, col: 0, len },
                cast_slice_mut(&mut copy[row * len..][..len]),
            );
        }
        Self { start: copy.as_mut_ptr(), pitch: cols }
    }
}

/// A step is about to write `tensor`.
#[inline]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(super) fn forget_packed(tensor: &Tensor) {
    #[cfg(target_arch = "x86_64")]
    if tensor.home() == crate::memory::Home::Tile(pto_ir::ir::Bank::Right) {
        packing::forget(tensor.bounds().bytes());
    }
}

/// Any form of product.
pub(super) fn compute(form: Product, sums: &Tensor, from: &[Tensor]) {
    let (start, [a, b]) = form.split(from).expect("the verifier counted the operands");
    match start {
        Some(bias) if form.start == Start::Bias => {
            (0..sums.layout.flat()[0]).for_each(|row| access::copy(&sums.row(row), bias))
        }
        Some(addend) if addend.bounds().address() != sums.bounds().address() => {
            access::copy(sums, addend)
        }
        _ => {}
    }
    if !form.is_scaled {
        return multiply(sums, &a[0], &b[0], start.is_some());
    }
    with_scales_applied(Line::Row, a, |a| {
        with_scales_applied(Line::Col, b, |b| multiply(sums, a, b, start.is_some()))
    });
}

/// Lends a factor as `f32`s, each times its scale. Its depth runs along each `line`.
fn with_scales_applied(line: Line, factor_and_scales: &[Tensor], work: impl FnOnce(&Tensor)) {
    let (factor, scales) = (&factor_and_scales[0], &factor_and_scales[1]);
    let ([mut rows, mut cols], mut numbers) = (factor.layout.flat(), quantisation::numbers(factor));
    *(if line == Line::Row { &mut cols } else { &mut rows }) *= factor.element.numbers();
    if line == Line::Col && factor.element.is_nibbles() && cols > 0 {
        // The two numbers of a pair belong to neighbouring rows.
        let unzipped = numbers
            .chunks(2 * cols)
            .flat_map(|pairs| pairs.iter().step_by(2).chain(pairs[1..].iter().step_by(2)));
        numbers = unzipped.copied().collect();
    }
    quantisation::scale_groups(line, &mut numbers, cols, &tile::read::<f32>(scales));
    Span::lend(&mut bytemuck::pod_collect_to_vec::<f32, u64>(&numbers), factor.home(), |span| {
        let copy: Tensor = Tensor::new(span, Scalar::F32, Layout::matrix(rows, cols, cols));
        work(&copy);
        forget_packed(&copy);
    });
}

/// `sums = a * b`, or `sums += a * b`. The three are tiles in different banks.
fn multiply(sums: &Tensor, a: &Tensor, b: &Tensor, accumulates: bool) {
    thread_local!(static COPIES: RefCell<[Vec<u32>; 2]> = RefCell::default());
    let ([m, n], k) = (sums.layout.flat(), a.layout.flat()[1]);
    assert!(a.layout.flat() == [m, k] && b.layout.flat() == [k, n] && sums.element.size() == 4);
    COPIES.with_borrow_mut(|[left, right]| {
        let (sums, a) = (Rows::of(sums), Rows::of(a));
        #[cfg(target_arch = "x86_64")]
        if kernels::multiply(sums, a, b, accumulates, [left, right]) {
            return;
        }
        if sums.element == Scalar::I32 {
            return (0..m)
                .for_each(|row| multiply_integers(row, sums, a, Rows::of(b), accumulates));
        }
        let all =
            [Words::of(sums), Words::of_floats(a, left), Words::of_floats(Rows::of(b), right)];
        let [c_pitch, a_pitch, b_pitch] = all.map(|rows| rows.pitch as isize);
        let (beta, [c, a, b]) =
            (u8::from(accumulates).into(), all.map(|rows| rows.start.cast::<f32>()));
        // SAFETY: the shapes agree, and the three are in different banks.
        unsafe { sgemm(m, k, n, 1.0, a, a_pitch, 1, b, b_pitch, 1, beta, c, c_pitch, 1) };
    });
}

fn whole_row(tile: Rows<'_>, row: usize) -> crate::memory::Span {
    tile.bytes(Piece { row, col: 0, len: tile.shape[1] })
}

/// One row of a product of `i8` matrices.
fn multiply_integers(row: usize, sums: Rows<'_>, a: Rows<'_>, b: Rows<'_>, accumulates: bool) {
    whole_row(sums, row).with_bytes_mut(|sums| {
        let sums: &mut [i32] = cast_slice_mut(sums);
        (!accumulates).then(|| sums.fill(0));
        for (depth, factor) in
            a.cells::<i8>(Piece { row, col: 0, len: a.shape[1] }).iter().enumerate()
        {
            let factor = i32::from(factor.get());
            whole_row(b, depth).with_bytes(|others| {
                let pairs = sums.iter_mut().zip(cast_slice::<u8, i8>(others));
                vectorised(|| {
                    pairs.for_each(|(sum, &other)| {
                        *sum = sum.wrapping_add(factor * i32::from(other))
                    })
                })
            });
        }
    });
}
