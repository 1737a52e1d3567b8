//! Constants, strings and types.

use std::fmt;

use super::tokens::{Parsed, Token, Tokens};
use crate::ir::{Bank, Constant, EngineChoice, FifoType, Scalar, Space, TileType, Type};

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
        Constant::float_from_decimal(scalar, number)
            .filter(|constant| constant.as_float().is_finite())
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

pub(super) fn ty(tokens: &mut Tokens<'_>) -> Parsed<Type> {
    let name = tokens.take(Token::Word, "a type")?;
    match (name, Scalar::from_name(name)) {
        ("event", _) => return Ok(Type::Event),
        ("ccu", _) => return Ok(Type::Ccu),
        (_, Some(scalar)) => return Ok(scalar.into()),
        _ if tokens.eat("<") => {}
        _ => return Err(tokens.reject(format!("`{name}` is not a type"))),
    }
    let element =
        |tokens: &mut Tokens<'_>| tokens.convert(Token::Word, "a scalar type", Scalar::from_name);
    let ty = match (name, Space::from_name(name)) {
        (_, Some(space)) => Type::Buffer(space, element(tokens)?),
        ("session", _) => {
            Type::Session(tokens.convert(Token::Word, "an engine", EngineChoice::from_name)?)
        }
        ("view", _) => {
            let space = tokens.convert(Token::Word, "a memory space", Space::from_name)?;
            Type::View(space, after_comma(tokens, element)?)
        }
        ("fifo", _) => {
            let element = element(tokens)?;
            let mut next = || after_comma(tokens, Tokens::count);
            Type::Fifo(FifoType {
                element,
                whole: [next()?, next()?],
                depth: next()?,
                part: [next()?, next()?],
            })
        }
        ("tile", _) => Type::Tile(TileType {
            bank: tokens.convert(Token::Word, "a bank", Bank::from_name)?,
            element: after_comma(tokens, element)?,
            rows: after_comma(tokens, Tokens::count)?,
            cols: after_comma(tokens, Tokens::count)?,
        }),
        _ => return Err(tokens.reject(format!("`{name}` is not a type"))),
    };
    tokens.expect(">").map(|()| ty)
}

fn after_comma<'a, T>(
    tokens: &mut Tokens<'a>,
    read: impl FnOnce(&mut Tokens<'a>) -> Parsed<T>,
) -> Parsed<T> {
    tokens.expect(",").and_then(|()| read(tokens))
}
