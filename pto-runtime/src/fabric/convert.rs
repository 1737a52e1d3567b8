//! `tcvt`, with its rounding modes.

use std::cmp::Ordering;

use pto_ir::ir::{Constant, RoundMode, Scalar};

pub(super) fn between_floats(xs: Vec<f32>, from: Scalar, to: Scalar, mode: RoundMode) -> Vec<f32> {
    // Storing the result rounds to the nearest anyway.
    if from != to && matches!(mode, RoundMode::None | RoundMode::Rint) {
        return xs;
    }
    let round = |x: f64| match from == to {
        true => to_whole(x, mode) as f32,
        false => to_float(x, |y| y.partial_cmp(&x), to, mode),
    };
    xs.into_iter().map(|x| round(x.into())).collect()
}

pub(super) fn float_to_integer(xs: Vec<f32>, to: Scalar, mode: RoundMode) -> Vec<i64> {
    between_integers(xs.into_iter().map(|x| to_whole(x.into(), mode) as i64).collect(), to)
}

pub(super) fn integer_to_float(xs: Vec<i64>, to: Scalar, mode: RoundMode) -> Vec<f32> {
    // Doubling keeps a midpoint's half, and an `f64` could not hold every `i64`.
    let versus = |x: i64| move |y: f64| Some(((2.0 * y) as i128).cmp(&(2 * i128::from(x))));
    xs.into_iter().map(|x| to_float(x as f64, versus(x), to, mode)).collect()
}

pub(super) fn between_integers(xs: Vec<i64>, to: Scalar) -> Vec<i64> {
    xs.into_iter().map(|x| x.clamp(to.min_value() as i64, to.max_value() as i64)).collect()
}

fn to_whole(x: f64, mode: RoundMode) -> f64 {
    match mode {
        RoundMode::Rint => x.round_ties_even(),
        RoundMode::Round => x.round(),
        RoundMode::Floor => x.floor(),
        RoundMode::Ceil => x.ceil(),
        RoundMode::Odd if x.floor() % 2.0 == 0.0 => x.ceil(),
        RoundMode::Odd => x.floor(),
        RoundMode::None | RoundMode::Trunc => x.trunc(),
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
