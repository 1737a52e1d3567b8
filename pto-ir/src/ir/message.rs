//! The text of `println!` and `assert!`, in Rust's format syntax.

use std::fmt::{self, Write};
use std::iter::Peekable;
use std::str::Chars;

use super::{Constant, Operands, Scalar, Type};
use crate::keyword::keywords;

keywords! {
    /// Where a message is printed.
    pub enum OutputStream {
        Stdout = "stdout",
        Stderr = "stderr",
    }
}

/// A format string and the values that fill it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// Text with `{}` or `{:spec}` for each argument, in order. A `{?}` takes a `bool`, and hides
    /// what follows, up to its `{/}`, unless that is true.
    pub format: String,
    /// One operand for each placeholder.
    pub arguments: Operands,
}

/// An argument of a message, once the kernel runs.
#[derive(Clone, Debug)]
pub enum Shown {
    /// One value.
    Scalar(Constant),
    /// The elements of a buffer, or the rows of a tile or view.
    List(Vec<Shown>),
    /// Stands for the elements or rows that a long list leaves out.
    Gap,
}

/// A parsed format string.
#[derive(Clone, Debug)]
pub struct Template(Vec<Piece>);

/// A part of a [`Template`].
#[derive(Clone, Debug)]
pub enum Piece {
    /// Text that stands for itself.
    Text(String),
    /// The next argument.
    Value(Spec),
    /// Hides what follows unless the next argument is true.
    If,
    /// Ends the last [`If`](Self::If).
    End,
}

/// What follows the colon of a placeholder. The fields have the names that `std::fmt` gives them.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "the type explains its fields")]
pub struct Spec {
    pub fill: Option<char>,
    pub align: Option<char>,
    pub plus: bool,
    pub alternate: bool,
    pub zero: bool,
    pub width: usize,
    pub precision: Option<usize>,
    pub style: String,
}

impl Template {
    /// Parses a format string, or says what is wrong with it.
    pub fn parse(format: &str) -> Result<Self, String> {
        let (mut pieces, mut text, mut depth) = (Vec::new(), String::new(), 0usize);
        let malformed = || format!("a placeholder in {format:?} is malformed");
        let mut chars = format.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '{' | '}' if chars.next_if_eq(&c).is_some() => text.push(c),
                '{' => {
                    let piece = Piece::parse(&mut chars).ok_or_else(malformed)?;
                    depth = depth.checked_add_signed(piece.nesting()).ok_or_else(malformed)?;
                    pieces.extend([Piece::Text(std::mem::take(&mut text)), piece]);
                }
                '}' => return Err(format!("a `}}` in {format:?} closes nothing")),
                _ => text.push(c),
            }
        }
        pieces.push(Piece::Text(text));
        if depth == 0 { Ok(Self(pieces)) } else { Err(malformed()) }
    }

    /// Its parts, in order.
    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub(crate) fn has_conditions(&self) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::If))
    }

    /// Checks that arguments of these types fill the placeholders.
    pub fn check(&self, types: &[Type]) -> Result<(), String> {
        let placeholders = self.0.iter().filter(|it| matches!(it, Piece::Value(_) | Piece::If));
        let (needed, given) = (placeholders.clone().count(), types.len());
        if needed != given {
            return Err(format!("the message has {needed} placeholders but {given} arguments"));
        }
        placeholders.zip(types).try_for_each(|(piece, &ty)| match (piece, ty) {
            (_, Type::Fifo(_) | Type::Session(_) | Type::Event | Type::Ccu) => {
                Err(format!("cannot print a `{ty}`"))
            }
            (Piece::Value(spec), _) => match spec.digits(Constant::from_bits(ty.element(), 0)) {
                Some(_) => Ok(()),
                None => Err(format!("`{{:{}}}` cannot format a `{ty}`", spec.style)),
            },
            (_, Type::Scalar(Scalar::Bool)) => Ok(()),
            _ => Err(format!("`{{?}}` takes a `bool`, not a `{ty}`")),
        })
    }

    /// The text, for arguments that passed [`check`](Self::check).
    pub fn render(&self, arguments: impl IntoIterator<Item = Shown>) -> String {
        let (mut text, mut arguments) = (String::new(), arguments.into_iter());
        let mut conditions = Vec::<bool>::new();
        for piece in &self.0 {
            let is_shown = !conditions.contains(&false);
            match piece {
                Piece::Text(own) => text.extend(is_shown.then_some(own.as_str())),
                Piece::Value(spec) => {
                    if let Some(argument) = arguments.next().filter(|_| is_shown) {
                        spec.show(&argument, &mut text);
                    }
                }
                Piece::If => conditions
                    .push(matches!(arguments.next(), Some(Shown::Scalar(it)) if it.bits() != 0)),
                Piece::End => drop(conditions.pop()),
            }
        }
        text
    }
}

impl Piece {
    /// Reads from after `{` to after `}`.
    fn parse(chars: &mut Peekable<Chars<'_>>) -> Option<Self> {
        match chars.next_if(|c| matches!(c, '?' | '/')) {
            Some(mark) => {
                chars.next_if_eq(&'}').map(|_| if mark == '?' { Self::If } else { Self::End })
            }
            None => Spec::parse(chars).map(Self::Value),
        }
    }

    fn nesting(&self) -> isize {
        match self {
            Self::If => 1,
            Self::End => -1,
            Self::Text(_) | Self::Value(_) => 0,
        }
    }
}

impl Spec {
    /// Reads from after `{` to after `}`.
    fn parse(chars: &mut Peekable<Chars<'_>>) -> Option<Self> {
        let mut spec = Self::default();
        if chars.next_if_eq(&':').is_some() {
            let is_align = |c: &char| matches!(c, '<' | '^' | '>');
            if chars.peek() != Some(&'}') && chars.clone().nth(1).as_ref().is_some_and(is_align) {
                spec.fill = chars.next();
            }
            spec.align = chars.next_if(is_align);
            spec.plus = chars.next_if_eq(&'+').is_some();
            spec.alternate = chars.next_if_eq(&'#').is_some();
            spec.zero = chars.next_if_eq(&'0').is_some();
            spec.width = count(chars)?;
            if chars.next_if_eq(&'.').is_some() {
                spec.precision = Some(count(chars)?);
            }
            spec.style = std::iter::from_fn(|| chars.next_if(|&c| c != '}')).collect();
        }
        chars.next_if_eq(&'}').map(|_| spec)
    }

    /// The value with its minus sign, before any prefix or padding.
    fn digits(&self, value: Constant) -> Option<String> {
        if let Some([x, y]) = value.halves() {
            return Some(format!("({}, {})", self.digits(x)?, self.digits(y)?));
        }
        let bits = value.bits();
        match (value.scalar(), self.style.as_str()) {
            (Scalar::Bool, "" | "?") => Some(self.precise(bits != 0)),
            (Scalar::Bool, _) => None,
            (Scalar::F64, _) => self.decimal(value.as_float()),
            (pair, _) if pair.is_nibbles() => {
                let [x, y] =
                    [bits, bits >> 4].map(|code| self.decimal(pair.values()[code as usize]));
                Some(format!("({}, {})", x?, y?))
            }
            (scalar, _) if scalar.is_float() || scalar.is_narrow() => {
                self.decimal(value.as_float() as f32)
            }
            (_, "x" | "x?") => Some(format!("{bits:x}")),
            (_, "X" | "X?") => Some(format!("{bits:X}")),
            (_, "o") => Some(format!("{bits:o}")),
            (_, "b") => Some(format!("{bits:b}")),
            _ => self.decimal(value.as_integer()),
        }
    }

    fn decimal<T>(&self, number: T) -> Option<String>
    where
        T: fmt::Display + fmt::Debug + fmt::LowerExp + fmt::UpperExp,
    {
        Some(match self.style.as_str() {
            "" => self.precise(number),
            "?" => self.precise(fmt::from_fn(|f| fmt::Debug::fmt(&number, f))),
            "e" => self.precise(fmt::from_fn(|f| fmt::LowerExp::fmt(&number, f))),
            "E" => self.precise(fmt::from_fn(|f| fmt::UpperExp::fmt(&number, f))),
            _ => return None,
        })
    }

    fn precise(&self, value: impl fmt::Display) -> String {
        match self.precision {
            Some(precision) => format!("{value:.precision$}"),
            None => value.to_string(),
        }
    }

    /// The rows of a matrix stand on lines of their own, one below the other.
    fn show(&self, shown: &Shown, text: &mut String) {
        let items = match shown {
            Shown::Scalar(value) => return self.write(*value, text),
            Shown::Gap => return text.push_str("..."),
            Shown::List(items) => items,
        };
        text.push('[');
        let separator = match items.first() {
            Some(Shown::List(_)) => {
                let column = text.chars().rev().take_while(|&c| c != '\n').count();
                format!(",\n{:column$}", "", column = column.min(MAX_COUNT))
            }
            _ => ", ".into(),
        };
        for (position, item) in items.iter().enumerate() {
            text.extend((position > 0).then_some(separator.as_str()));
            self.show(item, text);
        }
        text.push(']');
    }

    fn write(&self, value: Constant, text: &mut String) {
        let digits = self.digits(value).unwrap_or_default();
        let is_number = value.scalar().is_integer() || value.scalar().is_float();
        let (sign, digits) = match digits.strip_prefix('-') {
            Some(magnitude) => ("-", magnitude),
            None if self.plus && is_number && digits != "NaN" => ("+", &*digits),
            None => ("", &*digits),
        };
        let prefix = match self.style.chars().next().filter(|_| self.alternate) {
            Some('x' | 'X') => "0x",
            Some('o') => "0o",
            Some('b') => "0b",
            _ => "",
        };
        let padding = self.width.saturating_sub(sign.len() + prefix.len() + digits.len());
        let (before, zeros, after) = match self.align {
            _ if self.zero && is_number => (0, padding, 0),
            Some('^') => (padding / 2, 0, padding.div_ceil(2)),
            Some('>') => (padding, 0, 0),
            None if is_number => (padding, 0, 0),
            _ => (0, 0, padding),
        };
        let fill = |count| self.fill.unwrap_or(' ').to_string().repeat(count);
        let zeros = "0".repeat(zeros);
        let _ = write!(text, "{}{sign}{prefix}{zeros}{digits}{}", fill(before), fill(after));
    }
}

/// The greatest width or precision. It keeps clear of the limit at which `format!` panics.
const MAX_COUNT: usize = 4096;

/// A width or precision.
fn count(chars: &mut Peekable<Chars<'_>>) -> Option<usize> {
    let digits: String = std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)).collect();
    if digits.is_empty() {
        Some(0)
    } else {
        digits.parse().ok().filter(|&count| count <= MAX_COUNT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::scalar::sealed::Sealed;

    macro_rules! assert_formats_like_rust {
        ($values:expr; $($format:literal)*) => {
            for value in $values {$(
                let rendered = Template::parse($format).unwrap().render([Shown::Scalar(value.constant())]);
                assert_eq!(rendered, format!($format, value), "{}", $format);
            )*}
        };
    }

    #[test]
    fn placeholders_mean_what_they_mean_in_rust() {
        assert_formats_like_rust!([0i32, -7, i32::MIN, 255];
            "{}" "{{{:?}}}" "{:5}|" "{:<5}|" "{:*^8}" "{:+}" "{:05}" "{:#x}" "{:#010b}" "{:X}" "{:e}");
        assert_formats_like_rust!([0.0f32, -1.5, 1e20, f32::NAN, f32::NEG_INFINITY];
            "{}" "{:?}" "{:.2}" "{:+9.3}" "{:08.1}" "{:.2e}" "{:>7?}");
        assert_formats_like_rust!([true, false]; "{}" "{:7}|" "{:>7?}");
    }

    #[test]
    fn malformed_placeholders_are_refused() {
        for format in ["{", "}", "{0}", "{:99999}", "{?}", "{/}{?}", "{?x}{/}"] {
            assert!(Template::parse(format).is_err(), "{format}");
        }
        assert!(Template::parse("{:x}").unwrap().check(&[Scalar::F32.into()]).is_err());
    }
}
