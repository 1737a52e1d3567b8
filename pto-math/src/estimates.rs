//! Polynomial estimates of the elementary functions.
//!
//! They have no branch and no table, so a loop over them becomes vector code. They use only IEEE
//! operations, so every host and every width gives the same bits. Outside its domain, an estimate is
//! NaN. `polynomials.py` fits the coefficients.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

/// Adding this rounds a small number to a whole one, which the sum's low bits then hold.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// Beyond these, the exponential of an `f32` is 0 or infinite.
const EXPONENTS: [f32; 2] = [-104.0, 89.0];
/// For larger angles, π would need more digits.
const GREATEST_ANGLE: f32 = (1 << 20) as f32;

/// `(exp(r) - 1 - r) / r²`, for `r` within `ln(2) / 2` of 0.
const EXP: [f32; 6] = [0.5, 0.16666667, 0.041666467, 0.0083333105, 0.0013933642, 0.00019890981];
/// `(2ʳ - 1) / r`, for `r` within a half of 0.
#[expect(clippy::approx_constant, reason = "it is fitted, and differs from ln(2)")]
const EXP2: [f64; 8] = [
    0.6931471805568327,
    0.2402265069588854,
    0.055504109063244156,
    0.009618129135234632,
    0.0013333478475345828,
    0.00015403475185848947,
    1.530370025193406e-05,
    1.3250805750431027e-06,
];
/// `ln((1 + s) / (1 - s)) / s`, in powers of `s²`.
const LN: [f64; 5] = [
    2.000000000008358,
    0.666666652475539,
    0.4000038466280402,
    0.28535051538081857,
    0.23616350547469905,
];
/// `sin(r) / r`, in powers of `r²`, for `r` within `π / 2` of 0.
const SIN: [f64; 6] = [
    0.9999999999829183,
    -0.16666666616814624,
    0.008333330974187259,
    -0.00019840861177625554,
    2.7525269752616146e-06,
    -2.3889217031975298e-08,
];
/// `erf(x) / x`, in powers of `x² / 8 - 1`, for `x` within 4 of 0.
const ERF: [f64; 22] = [
    0.3535309956440968,
    -0.17657623330157507,
    0.13167511672734483,
    -0.10771044247713334,
    0.09020900079364216,
    -0.07472786781577358,
    0.05988680112652042,
    -0.045765078117041454,
    0.033061458803874864,
    -0.022473825967686458,
    0.014345775838808484,
    -0.00860502737167074,
    0.004864538878957155,
    -0.0025816569757559863,
    0.0012724494409171287,
    -0.000606643636522428,
    0.0002990740804307281,
    -0.00012507789518746332,
    3.112490445677061e-05,
    -1.3265733121608553e-05,
    1.3245380779897625e-05,
    -4.466183203145523e-06,
];

#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: &[f64; N]) -> f64 {
    let mut sum = coefficients[N - 1];
    for n in 2..N + 1 {
        sum = sum.mul_add(x, coefficients[N - n]);
    }
    sum
}

/// The exponential within 1 ulp. It works in `f32`, so a vector holds twice as many.
#[inline(always)]
pub(crate) fn exp_in_f32(x: f32) -> f32 {
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    const LN_2_HIGH: f32 = LN_2 as f32;
    const LN_2_LOW: f32 = (LN_2 - LN_2_HIGH as f64) as f32;
    // A result that underflows takes some processors a hundred cycles, and masked scores are common.
    let is_zero = x < EXPONENTS[0];
    let x = if is_zero { 0.0 } else { x.clamp(f32::NEG_INFINITY, EXPONENTS[1]) };
    let rounded = x.mul_add(LOG2_E as f32, ROUNDER);
    let whole = rounded - ROUNDER;
    let r = whole.mul_add(-LN_2_LOW, whole.mul_add(-LN_2_HIGH, x));
    let tail = EXP[..5].iter().rfold(EXP[5], |sum, &coefficient| sum.mul_add(r, coefficient));
    let near_one = (r * r).mul_add(tail, r) + 1.0;
    // The power of two may lie outside the normal range, so it is applied in two halves.
    let exponent = rounded.to_bits().wrapping_sub(ROUNDER.to_bits()).wrapping_add(2 * 127);
    let [first, second] = [exponent >> 1, exponent - (exponent >> 1)];
    let y = near_one * f32::from_bits(first << 23) * f32::from_bits(second << 23);
    if is_zero { 0.0 } else { y }
}

/// `[scale, excess]`, such that `2ᶻ` is `scale * (1 + excess)`.
#[inline(always)]
fn exp2_in_parts(z: f64) -> [f64; 2] {
    let rounded = z + ROUNDER;
    let r = z - (rounded - ROUNDER);
    let scale = (rounded.to_bits() << FRACTION_BITS).wrapping_add(1f64.to_bits());
    [f64::from_bits(scale), r * polynomial(r, &EXP2)]
}

#[inline(always)]
pub(crate) fn exp(x: f32) -> f64 {
    let [scale, excess] = exp2_in_parts(f64::from(x.clamp(EXPONENTS[0], EXPONENTS[1])) * LOG2_E);
    scale.mul_add(excess, scale)
}

#[inline(always)]
pub(crate) fn ln(x: f32) -> f64 {
    const BIAS: u64 = 1023;
    // This splits `x` into a power of two and a factor between √½ and √2.
    let shifted = f64::from(x).to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let fraction = shifted & ((1 << FRACTION_BITS) - 1);
    let factor = f64::from_bits(fraction + FRAC_1_SQRT_2.to_bits());
    let exponent =
        f64::from_bits(ROUNDER.to_bits() | shifted >> FRACTION_BITS) - (ROUNDER + BIAS as f64);
    let s = (factor - 1.0) / (factor + 1.0);
    let y = exponent.mul_add(LN_2, s * polynomial(s * s, &LN));
    if (x > 0.0) & (x < f32::INFINITY) { y } else { f64::NAN }
}

/// `sin(x + turn * π)`, for a turn of 0 or a half.
#[inline(always)]
fn turned_sin(x: f32, turn: f64) -> f64 {
    /// What the constant `PI` lacks of π.
    const PI_LOW: f64 = 1.2246467991473532e-16;
    let rounded = f64::from(x).mul_add(FRAC_1_PI, turn) + ROUNDER;
    let turns = rounded - ROUNDER - turn;
    let r = turns.mul_add(-PI_LOW, turns.mul_add(-PI, x.into()));
    let y = f64::from_bits((r * polynomial(r * r, &SIN)).to_bits() ^ rounded.to_bits() << 63);
    if x.abs() < GREATEST_ANGLE { y } else { f64::NAN }
}

#[inline(always)]
pub(crate) fn sin(x: f32) -> f64 {
    turned_sin(x, 0.0)
}

#[inline(always)]
pub(crate) fn cos(x: f32) -> f64 {
    turned_sin(x, 0.5)
}

#[inline(always)]
pub(crate) fn tanh(x: f32) -> f64 {
    // From 10 on, the result rounds to 1.
    let [scale, excess] = exp2_in_parts(f64::from(x.abs().clamp(0.0, 10.0)) * (2.0 * LOG2_E));
    let exp_less_one = scale.mul_add(excess, scale - 1.0);
    (exp_less_one / (exp_less_one + 2.0)).copysign(x.into())
}

#[inline(always)]
pub(crate) fn erf(x: f32) -> f64 {
    // From 4 on, the result rounds to 1.
    let x = f64::from(x.clamp(-4.0, 4.0));
    x * polynomial((x * x).mul_add(0.125, -1.0), &ERF)
}
