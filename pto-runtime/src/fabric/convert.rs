//! `tcvt`, with its rounding modes.

#![expect(unsafe_code, reason = "a saturating cast does not become vector code")]

use std::cmp::Ordering;

use bytemuck::{cast_slice, cast_slice_mut};
use pto_ir::ir::{Constant, RoundMode, Scalar};

use super::numbers::{Working, map};
use super::rows::{Piece, Rows, pieces, with_buffers};

pub(super) fn convert(mode: RoundMode, to: Rows<'_>, from: Rows<'_>) {
    let (source, target) = (from.element, to.element);
    let fits_i32 = |integer: Scalar| integer.max_value() <= i32::MAX.into();
    // Storing a float rounds to the nearest anyway.
    let is_nearest = matches!(mode, RoundMode::None | RoundMode::Rint)
        || target.is_narrow()
        || source.is_narrow();
    let is_float = |scalar: Scalar| scalar.is_float() || scalar.is_narrow();
    match (is_float(source), is_float(target)) {
        (true, true) if source == target => to_whole_numbers(mode, to, from, |x| x),
        (true, true) if target == Scalar::F32 => each_piece(to, from, |piece| {
            to.bytes(piece).with_bytes_mut(|floats| from.load::<f32>(piece, cast_slice_mut(floats)))
        }),
        (true, true) if is_nearest && source == Scalar::F32 => each_piece(to, from, |piece| {
            from.bytes(piece).with_bytes(|floats| to.store::<f32>(piece, cast_slice(floats)))
        }),
        (true, true) if is_nearest => by(to, from, |x: f32| x),
        // With its last bit set, an `f32` is no longer a tie, and no other rounds differently.
        (true, true) if mode == RoundMode::Round && source == Scalar::F32 => {
            by(to, from, |x: f32| f32::from_bits(x.to_bits() | u32::from(x.is_finite())))
        }
        (true, true) => {
            by(to, from, |x: f32| to_float(x.into(), |y| y.partial_cmp(&x.into()), target, mode))
        }
        (true, false) if fits_i32(target) => {
            let (least, greatest) = (target.min_value() as f32, target.max_value() as i32);
            to_whole_numbers(mode, to, from, move |x| saturated(x, least, greatest))
        }
        (true, false) => {
            let [least, greatest] = bounds(target);
            to_whole_numbers(mode, to, from, move |x| (x as i64).clamp(least, greatest))
        }
        // An integer that `f32` rounds is beyond the range of `f16`.
        (false, true)
            if is_nearest && fits_i32(source) && (source.size() < 4 || target != Scalar::Bf16) =>
        {
            by(to, from, |x: i32| x as f32)
        }
        (false, true) => {
            // Doubling keeps a midpoint's half, and an `f64` could not hold every `i64`.
            let versus = |x: i64| move |y: f64| Some(((2.0 * y) as i128).cmp(&(2 * i128::from(x))));
            by(to, from, |x: i64| to_float(x as f64, versus(x), target, mode))
        }
        (false, false) => {
            let [least, greatest] = bounds(target);
            by(to, from, move |x: i64| x.max(least).min(greatest))
        }
    }
}

#[inline(always)]
fn each_piece(to: Rows<'_>, from: Rows<'_>, visit: impl FnMut(Piece)) {
    pieces(to.shape, to.is_contiguous() && from.is_contiguous()).for_each(visit);
}

fn bounds(integer: Scalar) -> [i64; 2] {
    [integer.min_value() as i64, integer.max_value() as i64]
}

/// Widens each element to `X`, and narrows its `function` from `Y`.
#[inline(always)]
fn by<X: Working, Y: Working>(to: Rows<'_>, from: Rows<'_>, function: impl Fn(X) -> Y + Copy) {
    with_buffers(|[xs, ys, _]: [&mut [X]; 3]| {
        each_piece(to, from, |piece| {
            let xs = from.read(piece, xs);
            to.write(piece, cast_slice_mut::<X, Y>(ys), |to| map(to, xs, function));
        })
    });
}

/// A whole number as an integer from `least` to `greatest`. NaN gives 0.
#[inline(always)]
fn saturated(x: f32, least: f32, greatest: i32) -> i32 {
    const GREATEST_I32: f32 = (i32::MAX as f32).next_down();
    let number = if x.is_nan() { 0.0 } else { x };
    let raised = if number > least { number } else { least };
    // SAFETY: the number lies in the range of `i32`.
    let whole: i32 =
        unsafe { if raised < GREATEST_I32 { raised } else { GREATEST_I32 }.to_int_unchecked() };
    if raised > GREATEST_I32 { greatest } else { whole.min(greatest) }
}

#[inline(always)]
fn to_whole_numbers<Y: Working>(
    mode: RoundMode,
    to: Rows<'_>,
    from: Rows<'_>,
    finish: impl Fn(f32) -> Y + Copy,
) {
    match mode {
        RoundMode::Rint => by(to, from, move |x: f32| finish(x.round_ties_even())),
        RoundMode::Round => by(to, from, move |x: f32| finish(x.round())),
        RoundMode::Floor => by(to, from, move |x: f32| finish(x.floor())),
        RoundMode::Ceil => by(to, from, move |x: f32| finish(x.ceil())),
        RoundMode::Odd => by(to, from, move |x: f32| {
            finish(if x.floor() % 2.0 == 0.0 { x.ceil() } else { x.floor() })
        }),
        RoundMode::None | RoundMode::Trunc => by(to, from, move |x: f32| finish(x.trunc())),
    }
}

/// Rounds a number that is about `estimate`. `versus` compares its argument with the exact number.
fn to_float(
    estimate: f64,
    versus: impl Fn(f64) -> Option<Ordering>,
    to: Scalar,
    mode: RoundMode,
) -> f32 {
    let (near, is_negative) = (Constant::float(to, estimate), estimate.is_sign_negative());
    let in_magnitude =
        |value: f64| versus(value).map(|order| if is_negative { order.reverse() } else { order });
    // The two neighbours, towards zero and away from it, have consecutive bits.
    let inner_bits = match in_magnitude(near.as_float()) {
        None | Some(Ordering::Equal) => return near.as_float() as f32,
        Some(Ordering::Less) => near.bits(),
        Some(Ordering::Greater) => near.bits() - 1,
    };
    let [inner, outer] =
        [inner_bits, inner_bits + 1].map(|bits| Constant::from_bits(to, bits).as_float());
    let is_even = inner_bits % 2 == 0;
    let goes_out = match (mode, in_magnitude(inner.midpoint(outer))) {
        (RoundMode::Trunc, _) => false,
        (RoundMode::Floor, _) => is_negative,
        (RoundMode::Ceil, _) => !is_negative,
        (RoundMode::Odd, _) => is_even,
        _ if outer.is_infinite() => near.as_float().is_infinite(),
        (_, Some(Ordering::Equal)) => mode == RoundMode::Round || !is_even,
        (_, midpoint) => midpoint == Some(Ordering::Less),
    };
    (if goes_out { outer } else { inner }) as f32
}
