//! Conversions to the float types that round once, to nearest and ties to even.
//!
//! Rounding to nearest twice is wrong where the first result is a midpoint of the narrower type.
//! So every step but the last *rounds to odd*: an inexact result takes whichever neighbour has an
//! odd last bit. No midpoint of a narrower type has one, so the last step sees the right side of it.

use std::cmp::Ordering;

use super::{Constant, Scalar};

/// No `f32` has more significant decimal digits than this.
const F32_DIGITS: usize = 112;

/// Rounds to odd, given the bits of the nearest float and how the exact magnitude compares with it.
fn to_odd(nearest: u64, exact: Ordering) -> u64 {
    if nearest % 2 == 1 { nearest } else { nearest.wrapping_add_signed(exact as i64) }
}

fn to_odd_f32(value: f64) -> f32 {
    let nearest = value as f32;
    let exact = value.abs().partial_cmp(&nearest.abs().into()).unwrap_or(Ordering::Equal);
    f32::from_bits(to_odd(nearest.to_bits().into(), exact) as u32)
}

/// The digits of a decimal number, from the first that is not zero to the last.
fn significant_digits(number: &str) -> String {
    let mantissa = number.chars().take_while(|c| !matches!(c, 'e' | 'E'));
    String::from_iter(mantissa.filter(char::is_ascii_digit)).trim_matches('0').into()
}

impl Constant {
    /// The number of a floating-point type that is nearest to `value`.
    pub fn float(scalar: Scalar, value: f64) -> Self {
        // The `half` crate's `from_f64` rounds twice, or ignores the low bits.
        let bits = match scalar {
            Scalar::F16 => half::f16::from_f32(to_odd_f32(value)).to_bits().into(),
            Scalar::Bf16 => half::bf16::from_f32(to_odd_f32(value)).to_bits().into(),
            Scalar::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        Self::from_bits(scalar, bits)
    }

    /// The number of a floating-point type that is nearest to an integer of up to 64 bits.
    pub(crate) fn float_from_integer(scalar: Scalar, value: i128) -> Self {
        let nearest = value as f64;
        Self::float_near(scalar, nearest, value.abs().cmp(&(nearest.abs() as i128)))
    }

    /// The number of a floating-point type that is nearest to a decimal, in the syntax of `f64`.
    pub fn float_from_decimal(scalar: Scalar, text: &str) -> Option<Self> {
        let nearest: f64 = text.parse().ok()?;
        let exact = match scalar {
            Scalar::F32 => return Some(Self::float(scalar, text.parse::<f32>().ok()?.into())),
            // The side matters only at a midpoint of a 16-bit type. Each is an `f32`, and none is a
            // power of ten, so there the two numbers have the same decimal exponent.
            Scalar::F16 | Scalar::Bf16
                if nearest.is_normal() && f64::from(nearest as f32) == nearest =>
            {
                significant_digits(text)
                    .cmp(&significant_digits(&format!("{nearest:.F32_DIGITS$e}")))
            }
            _ => Ordering::Equal,
        };
        Some(Self::float_near(scalar, nearest, exact))
    }

    /// Rounds a number, given its nearest `f64` and how its magnitude compares with that.
    fn float_near(scalar: Scalar, nearest: f64, exact: Ordering) -> Self {
        match scalar {
            Scalar::F64 => Self::float(scalar, nearest),
            _ => Self::float(scalar, f64::from_bits(to_odd(nearest.to_bits(), exact))),
        }
    }
}
