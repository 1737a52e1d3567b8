//! Polynomial estimates of the elementary functions.
//!
//! They have no branch and no table, so a loop over them becomes vector code. They use only IEEE
//! operations, so every host and every width gives the same bits. Outside its domain, an estimate is
//! NaN. `polynomials.py` fits the coefficients that are not glibc's.
//!
//! The second tier includes this file's text in its source, so it must need nothing but `core`.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E};

/// What the nearest `f64` lacks of π.
const PI_LOW: f64 = 1.2246467991473532e-16;
/// Adding this rounds a small number to a whole one, which the sum's low bits then hold.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
const ROUNDER_F32: f32 = 1.5 * (1 << 23) as f32;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// Beyond these, the exponential of an `f32` is 0 or infinite.
const EXPONENTS: [f32; 2] = [-104.0, 89.0];
/// Between these, it is a normal number.
const NORMAL_EXPONENTS: [f32; 2] = [-87.0, 88.0];
/// For larger angles, π would need more digits.
const GREATEST_ANGLE: f32 = (1 << 17) as f32;

/// `(exp(r) - 1 - r) / r²`, for `r` within `ln(2) / 2` of 0.
const EXP: [f32; 6] = [0.5, 0.16666667, 0.041666467, 0.0083333105, 0.0013933642, 0.00019890981];
/// `(2ʳ - 1) / r`, for `r` within a half of 0.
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
/// `sin(r) / r` and `cos(r)`, in powers of `r²`, for `r` within `π / 4` of 0. These are glibc's coefficients,
/// so that the estimate shares its error, and few results are in doubt.
const SIN: [f64; 4] = [1.0, -0.16666654943701084, 0.008332178146138854, -0.00019517298981385725];
const COS: [f64; 5] = [
    1.0,
    -0.49999999725108224,
    0.041666623324344516,
    -0.001388676379437604,
    2.4390450703564542e-05,
];
/// `(sin(r) - r) / r³` and `(cos(r) - 1 + r² / 2) / r⁴`, in powers of `r²`, for `r` within `π / 4` of 0.
const SIN_TAIL: [f32; 4] = [-0.16666667, 0.008333332, -0.00019839997, 2.7238455e-06];
const COS_TAIL: [f32; 3] = [0.041666664, -0.0013888258, 2.4538474e-05];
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

/// What a result promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Accuracy {
    /// The bits that Rust's own function gives on this host.
    Exact,
    /// An error under 1 ulp, and the same bits on every host.
    Fast,
}

/// A function that has a vector form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each has the name of Rust's method")]
pub enum Elementary {
    Exp,
    Ln,
    Sin,
    Cos,
    Tanh,
    Erf,
}

impl Elementary {
    /// The result, or NaN if it is left to [`mend`](Self::mend).
    #[inline(always)]
    pub fn attempt(self, accuracy: Accuracy, x: f32) -> f32 {
        match accuracy {
            Accuracy::Exact => self.beyond_doubt(x),
            Accuracy::Fast => self.fast(x),
        }
    }

    #[inline(always)]
    fn estimate(self, x: f32) -> f64 {
        match self {
            Self::Exp => exp(x),
            Self::Ln => ln(x),
            Self::Sin => sin(x, 0),
            Self::Cos => sin(x, 1),
            Self::Tanh => tanh(x),
            Self::Erf => erf(x),
        }
    }

    /// The fast result, or NaN outside the estimate's domain.
    #[inline(always)]
    fn fast(self, x: f32) -> f32 {
        match self {
            Self::Exp => exp_in_f32(x),
            Self::Sin => sin_in_f32(x, 0),
            Self::Cos => sin_in_f32(x, 1),
            Self::Ln | Self::Tanh | Self::Erf => self.estimate(x) as f32,
        }
    }

    /// The library's result, or NaN if that is in doubt.
    #[inline(always)]
    fn beyond_doubt(self, x: f32) -> f32 {
        let y = self.estimate(x);
        // How far the library's result may be from the estimate, before it is rounded.
        let margin: f64 = match self {
            Self::Exp => 1.5e-10 * y,
            Self::Ln => (3e-8 * y.abs()).clamp(0.0, 3e-9),
            // glibc reduces angles under 120 by a π of only 53 bits.
            Self::Sin | Self::Cos => {
                let angle = if x.abs() < 64.0 { x.abs() } else { 64.0 };
                (1e-15 * (y.abs() + f64::from(angle))).copysign(y)
            }
            Self::Tanh => f64::NAN,
            Self::Erf => 1e-11 * y,
        };
        let [inner, outer] = [(y - margin) as f32, (y + margin) as f32];
        if inner == outer { outer } else { f32::NAN }
    }
}

/// The even and the odd terms are summed apart, so that neither waits for the other.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: &[f64; N]) -> f64 {
    let (square, mut sums) = (x * x, [0f64; 2]);
    for n in (0..N).rev() {
        sums[n % 2] =
            if n + 2 < N { sums[n % 2].mul_add(square, coefficients[n]) } else { coefficients[n] };
    }
    sums[1].mul_add(x, sums[0])
}

/// The exponential within 1 ulp. It works in `f32`, so a vector holds twice as many.
#[inline(always)]
fn exp_in_f32(x: f32) -> f32 {
    const LN_2_HIGH: f32 = LN_2 as f32;
    const LN_2_LOW: f32 = (LN_2 - LN_2_HIGH as f64) as f32;
    let rounded = x.mul_add(LOG2_E as f32, ROUNDER_F32);
    let whole = rounded - ROUNDER_F32;
    let rough = whole.mul_add(-LN_2_HIGH, x);
    let r = whole.mul_add(-LN_2_LOW, rough);
    // Pairs of terms do not wait for each other, as the steps of Horner's rule do.
    let (square, pair) = (r * r, |n: usize| EXP[n + 1].mul_add(r, EXP[n]));
    let tail = pair(4).mul_add(square, pair(2)).mul_add(square, pair(0));
    let near_one = square.mul_add(tail, whole * -LN_2_LOW) + rough + 1.0;
    let y = f32::from_bits(near_one.to_bits().wrapping_add(rounded.to_bits() << 23));
    // Masked scores are common, so a result of 0 is not left to the slow path.
    let beyond = if x < EXPONENTS[0] { 0.0 } else { f32::NAN };
    if (NORMAL_EXPONENTS[0]..=NORMAL_EXPONENTS[1]).contains(&x) { y } else { beyond }
}

/// `sin(x + quarters * π / 2)` within 1 ulp. A sine and a cosine of one angle share all but the end.
#[inline(always)]
fn sin_in_f32(x: f32, quarters: u32) -> f32 {
    const HIGH: f32 = FRAC_PI_2 as f32;
    const MIDDLE: f32 = (FRAC_PI_2 - HIGH as f64) as f32;
    const LOW: f32 = (FRAC_PI_2 - HIGH as f64 - MIDDLE as f64 + PI_LOW / 2.0) as f32;
    let rounded = x.mul_add(FRAC_2_PI as f32, ROUNDER_F32);
    let whole = rounded - ROUNDER_F32;
    // The rest of the angle is `r + low`. The second holds what rounding took from the first.
    let (rough, step) = (whole.mul_add(-HIGH, x), whole * MIDDLE);
    let r = rough - step;
    let low = rough - r - step - whole.mul_add(LOW, whole.mul_add(MIDDLE, -step));
    let (square, minus_half) = (r * r, -0.5 * r);
    let head = minus_half.mul_add(r, 1.0);
    let tail =
        |terms: &[f32], last: f32| terms.iter().rfold(last, |sum, &term| sum.mul_add(square, term));
    let sine = r + (r * square).mul_add(tail(&SIN_TAIL[..3], SIN_TAIL[3]), low * head);
    let lost = low.mul_add(-r, minus_half.mul_add(r, 1.0 - head));
    let cosine = head + (square * square).mul_add(tail(&COS_TAIL[..2], COS_TAIL[2]), lost);
    let quadrant = rounded.to_bits().wrapping_add(quarters);
    let y = if quadrant & 1 == 1 {
        cosine
    } else if x == 0.0 {
        x
    } else {
        sine
    };
    let y = f32::from_bits(y.to_bits() ^ (quadrant & 2) << 30);
    if x.abs() < GREATEST_ANGLE { y } else { f32::NAN }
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
fn exp(x: f32) -> f64 {
    let [scale, excess] = exp2_in_parts(f64::from(x.clamp(EXPONENTS[0], EXPONENTS[1])) * LOG2_E);
    scale.mul_add(excess, scale)
}

#[inline(always)]
fn ln(x: f32) -> f64 {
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

/// `sin(x + quarters * π / 2)`. A sine and a cosine of one angle share all but the end.
#[inline(always)]
fn sin(x: f32, quarters: u64) -> f64 {
    /// Beyond this, glibc may count the angle to the next quadrant, and so take the other polynomial.
    const GREATEST_REST: f64 = FRAC_PI_4 - 1e-6;
    let rounded = f64::from(x).mul_add(FRAC_2_PI, ROUNDER);
    let whole = rounded - ROUNDER;
    let r = whole.mul_add(-PI_LOW / 2.0, whole.mul_add(-FRAC_PI_2, x.into()));
    let (sine, cosine) = (r * polynomial(r * r, &SIN), polynomial(r * r, &COS));
    let quadrant = rounded.to_bits().wrapping_add(quarters);
    let y = if quadrant & 1 == 1 { cosine } else { sine };
    let y = f64::from_bits(y.to_bits() ^ (quadrant & 2) << 62);
    if (x.abs() < GREATEST_ANGLE) & (r.abs() < GREATEST_REST) { y } else { f64::NAN }
}

#[inline(always)]
fn tanh(x: f32) -> f64 {
    // From 10 on, the result rounds to 1.
    let [scale, excess] = exp2_in_parts(f64::from(x.abs().clamp(0.0, 10.0)) * (2.0 * LOG2_E));
    let exp_less_one = scale.mul_add(excess, scale - 1.0);
    (exp_less_one / (exp_less_one + 2.0)).copysign(x.into())
}

#[inline(always)]
fn erf(x: f32) -> f64 {
    // From 4 on, the result rounds to 1.
    let x = f64::from(x.clamp(-4.0, 4.0));
    x * polynomial((x * x).mul_add(0.125, -1.0), &ERF)
}
