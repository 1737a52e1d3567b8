//! Constants and strings, both ways.

use std::fmt;

use crate::ir::{Constant, Scalar};

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scalar = self.scalar();
        if scalar == Scalar::Bool {
            write!(f, "{}", self.bits() != 0)
        } else if scalar.is_integer() {
            write!(f, "{}_{scalar}", self.as_integer())
        } else if !scalar.is_float() || !self.as_float().is_finite() {
            // Bits keep a NaN's payload.
            write!(f, "{:#x}_{scalar}", self.bits())
        } else if scalar == Scalar::F64 {
            write!(f, "{:?}_{scalar}", self.as_float())
        } else {
            write!(f, "{:?}_{scalar}", self.as_float() as f32)
        }
    }
}

/// Reads `NUMBER_TYPE`. `None` if the type is unknown or the number does not fit it.
pub(super) fn constant(text: &str) -> Option<Constant> {
    let (number, scalar) = text.split_once('_')?;
    let scalar = Scalar::from_name(scalar).filter(|&scalar| scalar != Scalar::Bool)?;
    if let Some(digits) = number.strip_prefix("0x") {
        let bits = u64::from_str_radix(digits, 16).ok()?;
        Some(Constant::from_bits(scalar, bits)).filter(|constant| constant.bits() == bits)
    } else if scalar.is_integer() {
        let value = number.parse().ok()?;
        Some(Constant::integer(scalar, value)).filter(|constant| constant.as_integer() == value)
    } else if scalar.is_float() {
        let value = match scalar {
            Scalar::F64 => number.parse().ok()?,
            _ => number.parse::<f32>().ok()?.into(),
        };
        Some(Constant::float(scalar, value)).filter(|constant| constant.as_float().is_finite())
    } else {
        None
    }
}

/// Reads a quoted string as `{:?}` writes it. `None` if an escape is unknown.
pub(super) fn string(quoted: &str) -> Option<String> {
    let mut chars = quoted[1..quoted.len() - 1].chars();
    let mut text = String::new();
    while let Some(c) = chars.next() {
        if c != '\\' {
            text.push(c);
            continue;
        }
        text.push(match chars.next()? {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            '0' => '\0',
            escaped @ ('\\' | '"' | '\'') => escaped,
            'u' => {
                let (digits, rest) = chars.as_str().strip_prefix('{')?.split_once('}')?;
                chars = rest.chars();
                char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
            }
            _ => return None,
        });
    }
    Some(text)
}
