//! Instructions that do several element-wise steps in one, and those that combine the elements of a line.

use pto_ir::ir::{Constant, FusedOp, Line, LineOp, Scalar, TileBinary};
use pto_ir::lang::f16;

use super::numbers::{Working, in_working_type, zip_three};
use super::rows::{PIECE, Rows, pieces};
use super::tile::{read, read_bits, store, store_bits};
use crate::memory::Tensor;

/// `to = function(x, y, z)`. A source that is absent repeats the one before.
///
/// If it were inlined, a debug build would give each call its own buffers, and overflow a task's stack.
#[inline(never)]
fn each<X: Working, Y: Working>(
    to: &Tensor,
    from: &[Tensor],
    function: impl Fn(X, X, X) -> Y + Copy,
) {
    let (to, sources) =
        (Rows::of(to), [0, 1, 2].map(|n: usize| Rows::of(&from[n.min(from.len() - 1)])));
    let (mut results, [mut xs, mut ys, mut zs]) =
        ([Y::default(); PIECE], [[X::default(); PIECE]; 3]);
    for piece in
        pieces(to.shape, to.is_contiguous() && sources.iter().all(|rows| rows.is_contiguous()))
    {
        let [x, y, z] = sources;
        let (x, y, z) = (x.read(piece, &mut xs), y.read(piece, &mut ys), z.read(piece, &mut zs));
        to.write(piece, &mut results, |to| zip_three(to, x, y, z, function));
    }
}

fn three_terms<W: Working>(
    first: TileBinary,
    number: Option<Constant>,
    to: &Tensor,
    from: &[Tensor],
) {
    let number: Option<W> = number.map(W::of);
    each(to, from, move |x: W, y: W, z: W| {
        W::scalar(TileBinary::Add, W::scalar(first, x, number.unwrap_or(y)), z)
    });
}

/// `x * y + z` of 16-bit floats. An inexact sum gets an odd last bit, so that narrowing cannot take it for a tie.
#[inline(always)]
fn mul_add_to_odd(x: f32, y: f32, z: f32) -> f32 {
    // The product is exact, so Knuth's two-sum gives the error.
    let (product, sum): (f32, f32) = (x * y, x.mul_add(y, z));
    let added: f32 = sum - product;
    let error: f32 = (product - (sum - added)) + (z - added);
    let truncated: u32 = sum.to_bits().wrapping_sub((sum.to_bits() ^ error.to_bits()) >> 31);
    if error.abs() > 0.0 { f32::from_bits(truncated | 1) } else { sum }
}

pub(super) fn fused(op: FusedOp, number: Option<Constant>, to: &Tensor, from: &[Tensor]) {
    let (factor, largest_half): (f32, f32) =
        (number.filter(|it| it.scalar().is_float()).map_or(1.0, f32::of), f16::MAX.into());
    let sign: i32 = if op == FusedOp::SubReluConv { -1 } else { 1 };
    let is_half: bool = to.element.size() == 2;
    match op {
        FusedOp::Axpy if is_half => each(to, from, move |x, _, z| mul_add_to_odd(x, factor, z)),
        FusedOp::MulAddDst | FusedOp::MulAdd if is_half => each(to, from, mul_add_to_odd),
        FusedOp::MulAddRelu if is_half => {
            each(to, from, |x, y, z| mul_add_to_odd(x, y, z).max(0.0))
        }
        FusedOp::Axpy => each(to, from, move |x: f32, _, z| x.mul_add(factor, z)),
        FusedOp::MulAddDst | FusedOp::MulAdd => each(to, from, f32::mul_add),
        FusedOp::MulAddRelu => each(to, from, |x: f32, y, z| x.mul_add(y, z).max(0.0)),
        FusedOp::AddC | FusedOp::AddSC => {
            in_working_type!(to.element, three_terms(TileBinary::Add, number, to, from))
        }
        FusedOp::SubC | FusedOp::SubSC => {
            in_working_type!(to.element, three_terms(TileBinary::Sub, number, to, from))
        }
        FusedOp::SubRelu => each(to, from, |x: f32, y, _| (x - y).max(0.0)),
        FusedOp::AddReluConv | FusedOp::SubReluConv => match from[0].element {
            Scalar::F32 => {
                each(to, from, move |x: f32, y, _| (x + sign as f32 * y).clamp(0.0, largest_half))
            }
            Scalar::F16 => each(to, from, move |x: f32, y, _| {
                (x + sign as f32 * y).clamp(0.0, i8::MAX.into()).round_ties_even() as i32
            }),
            _ => each(to, from, move |x: i32, y, _| (x + sign * y).clamp(0, i8::MAX.into())),
        },
        FusedOp::AddDeqRelu => each(to, from, move |x: i32, y, _| {
            (x.wrapping_add(y) as f32 * factor).clamp(0.0, largest_half)
        }),
    }
}

/// A product or the position of an extreme, from the first element of each line to the last. Nothing beats a NaN.
pub(super) fn along<W: Working>(line: Line, op: LineOp, to: &Tensor, x: &Tensor) {
    let ([rows, cols], xs) = (x.layout.flat(), read::<W>(x));
    let [lines, len, first, step] =
        if line == Line::Row { [rows, cols, cols, 1] } else { [cols, rows, 1, cols] };
    let elements = |line: usize| xs[line * first..].iter().step_by(step).take(len).copied();
    if op == LineOp::Prod {
        let product = |line: usize| {
            elements(line).reduce(|x, y| W::scalar(TileBinary::Mul, x, y)).unwrap_or_default()
        };
        return store(to, &Vec::from_iter((0..lines).map(product)));
    }
    let better = |best: (W, u32), next: (W, u32)| {
        if beats(op == LineOp::ArgMax, next.0, best.0) { next } else { best }
    };
    store_bits(
        to,
        &Vec::from_iter(
            (0..lines)
                .map(|line| elements(line).zip(0u32..).reduce(better).map_or(0, |best| best.1)),
        ),
    );
}

fn beats<W: Working>(is_greater: bool, x: W, y: W) -> bool {
    if is_greater { x > y } else { x < y }
}

/// `from` has two values and their two indices. Where one value is NaN, the other wins, as in `max` and `min`.
pub(super) fn winners<I: bytemuck::Pod>(is_greater: bool, to: &Tensor, from: &[Tensor]) {
    let ([xs, ys], [mut indices, of_y]) =
        ([0, 1].map(|n| read::<f32>(&from[n])), [2, 3].map(|n| read_bits::<I>(&from[n])));
    for (((index, other), x), y) in indices.iter_mut().zip(of_y).zip(xs).zip(ys) {
        *index = if beats(is_greater, y, x) || x.is_nan() { other } else { *index };
    }
    store_bits(to, &indices);
}
