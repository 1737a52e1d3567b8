//! The codes of the types of 8 and 4 bits. Every conversion to one of them saturates.

use std::sync::LazyLock;

use super::Scalar;
use crate::chip::Family;
use crate::ops::RoundMode;

const F32_MANTISSA: u32 = f32::MANTISSA_DIGITS - 1;
const F32_BIAS: u32 = 127;

/// A float with a sign, an exponent and a mantissa of fixed widths.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Minifloat {
    /// The bits of the exponent and the mantissa together.
    pub magnitude_bits: u32,
    /// The bits of the mantissa.
    pub mantissa_bits: u32,
    bias: u32,
    /// The largest finite number.
    pub largest: f32,
}

impl Minifloat {
    /// The low bits of an `f32` that it has no room for.
    pub const fn dropped_bits(self) -> u32 {
        F32_MANTISSA - self.mantissa_bits
    }

    /// The bits of the `f32` that equals its least normal number.
    pub const fn least_normal(self) -> u32 {
        (F32_BIAS + 1 - self.bias) << F32_MANTISSA
    }

    /// The bits of the `f32` whose last place is worth its least subnormal number.
    pub const fn subnormal_grid(self) -> u32 {
        self.least_normal() + (self.dropped_bits() << F32_MANTISSA)
    }

    /// Rounds to the nearest, and ties to even. NaN becomes the greatest code. It has no branch.
    #[inline(always)]
    pub fn encode(self, x: f32) -> u8 {
        let (dropped, least, grid) =
            (self.dropped_bits(), self.least_normal(), self.subnormal_grid());
        let magnitude: u32 = x.abs().to_bits().min(self.largest.to_bits());
        // An addition of floats rounds the part below the least normal number, and one of integers the rest.
        let below: u32 =
            (f32::from_bits(magnitude.min(least)) + f32::from_bits(grid)).to_bits() - grid;
        let rest: u32 = magnitude.max(least) - least;
        let above: u32 = (rest + (1 << (dropped - 1)) - 1 + (rest >> dropped & 1)) >> dropped;
        let code: u32 = if x.is_nan() { (1 << self.magnitude_bits) - 1 } else { below + above };
        (code | x.to_bits() >> 31 << self.magnitude_bits) as u8
    }

    /// The value that a code would have if none stood for infinity or NaN.
    fn decode(self, code: u8) -> f32 {
        let magnitude: u32 = u32::from(code) % (1 << self.magnitude_bits);
        let value: f32 = match magnitude.checked_sub(1 << self.mantissa_bits) {
            Some(rest) => f32::from_bits(self.least_normal() + (rest << self.dropped_bits())),
            None => {
                f32::from_bits(self.subnormal_grid() + magnitude)
                    - f32::from_bits(self.subnormal_grid())
            }
        };
        if code >> self.magnitude_bits & 1 == 1 { -value } else { value }
    }
}

const HIF8_NAN: u8 = 0x80;
const HIF8_INFINITY: u8 = 0x6f;
const HIF8_LARGEST: f32 = 32768.0;
/// Anything of a smaller exponent rounds to zero.
const HIF8_LEAST_EXPONENT: i32 = -23;

/// After the sign, a prefix says how the other bits are shared between exponent and mantissa.
fn decode_hif8(code: u8) -> f32 {
    let (exponent_bits, mantissa_bits): (u32, u32) = match code & 0x7f {
        _ if code == HIF8_NAN => return f32::NAN,
        0x60.. => (4, 1),
        0x40.. => (3, 2),
        0x20.. => (2, 3),
        0x10.. => (1, 3),
        _ => (0, 3),
    };
    let field: i32 = i32::from(code >> mantissa_bits) % (1 << exponent_bits);
    let sign: i32 = 1 << exponent_bits >> 1;
    let exponent: i32 = if field >= sign { -field } else { sign + field };
    let mantissa: u8 = code % (1 << mantissa_bits);
    let magnitude: f32 = match code & 0x7f {
        0 => 0.0,
        1..8 => 2f32.powi(HIF8_LEAST_EXPONENT + i32::from(mantissa)),
        HIF8_INFINITY => f32::INFINITY,
        _ => 2f32.powi(exponent) * (1.0 + f32::from(mantissa) / f32::from(1u8 << mantissa_bits)),
    };
    if code > HIF8_NAN { -magnitude } else { magnitude }
}

/// Rounds to the nearest, and ties away from zero.
#[inline(always)]
fn encode_hif8(x: f32) -> u8 {
    // A midpoint has at most four bits of mantissa, so those and the exponent decide.
    const DROPPED: u32 = F32_MANTISSA - 4;
    static CODES: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let nearest = |x: f64| {
            let value = |code: &u8| f64::from(decode_hif8(*code));
            let order = |a: &u8, b: &u8| {
                (value(a) - x)
                    .abs()
                    .total_cmp(&(value(b) - x).abs())
                    .then(value(b).total_cmp(&value(a)))
            };
            (0..HIF8_NAN).min_by(order).unwrap_or_default()
        };
        (0..=HIF8_LARGEST.to_bits() >> DROPPED)
            .map(|top| nearest(f32::from_bits(top << DROPPED).into()))
            .collect()
    });
    let code: u8 = CODES[(x.abs().to_bits().min(HIF8_LARGEST.to_bits()) >> DROPPED) as usize];
    match code {
        _ if x.is_nan() => HIF8_NAN,
        1.. if x < 0.0 => code | 0x80,
        _ => code,
    }
}

impl Scalar {
    /// Whether it has 8 or 4 bits and no arithmetic.
    pub const fn is_narrow(self) -> bool {
        self.is_nibbles() || matches!(self, Self::F8e4m3 | Self::F8e5m2 | Self::F8e8m0 | Self::Hif8)
    }

    /// Whether it is two numbers of 4 bits, the first in the low bits.
    pub const fn is_nibbles(self) -> bool {
        matches!(self, Self::F4e2m1x2 | Self::F4e1m2x2 | Self::I4x2)
    }

    /// The numbers in one element of a tile.
    pub const fn numbers(self) -> usize {
        1 + self.is_nibbles() as usize
    }

    /// The only chips that have it, if it is narrow.
    pub const fn family(self) -> Option<Family> {
        match self {
            Self::I4x2 => Some(Family::Ascend910),
            _ if self.is_narrow() => Some(Family::Ascend950),
            _ => None,
        }
    }

    /// Its format, or that of each of its two numbers.
    #[inline(always)]
    pub const fn minifloat(self) -> Option<Minifloat> {
        let (magnitude_bits, mantissa_bits, bias, largest): (u32, u32, u32, f32) = match self {
            Self::F8e4m3 => (7, 3, 7, 448.0),
            Self::F8e5m2 => (7, 2, 15, 57344.0),
            Self::F4e2m1x2 => (3, 1, 1, 6.0),
            Self::F4e1m2x2 => (3, 2, 1, 1.75),
            _ => return None,
        };
        Some(Minifloat { magnitude_bits, mantissa_bits, bias, largest })
    }

    /// For a narrow type, the value of each byte. That of a pair is its first number.
    pub fn values(self) -> &'static [f32; 256] {
        static TABLES: LazyLock<Vec<[f32; 256]>> = LazyLock::new(|| {
            let narrow = Scalar::ALL.iter().filter(|scalar| scalar.is_narrow());
            narrow.map(|scalar| std::array::from_fn(|code| scalar.decode(code as u8))).collect()
        });
        &TABLES[self as usize - Self::F8e4m3 as usize]
    }

    fn decode(self, code: u8) -> f32 {
        match (self, self.minifloat()) {
            (Self::F8e5m2, _) => half::f16::from_bits(u16::from(code) << 8).to_f32(),
            (Self::F8e4m3, _) if code & 0x7f == 0x7f => f32::NAN,
            (_, Some(format)) => format.decode(code),
            (Self::Hif8, _) => decode_hif8(code),
            (Self::I4x2, _) => ((code << 4) as i8 >> 4).into(),
            _ if code == u8::MAX => f32::NAN,
            _ => 2f64.powi(i32::from(code) - F32_BIAS as i32) as f32,
        }
    }

    /// The code of the nearest number of a narrow type other than `f8e8m0`.
    #[inline(always)]
    pub fn encode(self, x: f32) -> u8 {
        match self.minifloat() {
            Some(format) => format.encode(x),
            None if self == Self::Hif8 => encode_hif8(x),
            None => x.round_ties_even().clamp(-8.0, 7.0) as i8 as u8 & 0xf,
        }
    }

    /// Only the types of 4 bits heed the mode.
    pub fn encode_by(self, mode: RoundMode, x: f32) -> u8 {
        let (nearest, value) = (self.encode(x), |code: u8| self.values()[usize::from(code)]);
        let is_integer: bool = self == Self::I4x2;
        if !self.is_nibbles()
            || x.is_nan()
            || x == value(nearest)
            || (mode == RoundMode::None && !is_integer)
        {
            return nearest;
        }
        // The neighbour on the other side of `x` has the next or the previous code, unless `x` is out of range.
        let step: u8 = if (x > value(nearest)) == (is_integer || nearest < 8) { 1 } else { 15 };
        let other: u8 = (nearest + step) % 16;
        let [low, high] = if x > value(nearest) { [nearest, other] } else { [other, nearest] };
        if !(value(low) < x && x < value(high)) {
            return nearest;
        }
        let [inner, outer] = if x < 0.0 { [high, low] } else { [low, high] };
        match mode {
            RoundMode::Rint => nearest,
            RoundMode::Round if x == value(low).midpoint(value(high)) => outer,
            RoundMode::Round => nearest,
            RoundMode::Floor => low,
            RoundMode::Ceil => high,
            RoundMode::None | RoundMode::Trunc => inner,
            RoundMode::Odd => {
                if low % 2 == 1 {
                    low
                } else {
                    high
                }
            }
        }
    }
}
