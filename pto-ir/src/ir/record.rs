//! The structure of a buffer's elements, where they are not scalars.
//!
//! To every operation, such a buffer holds unsigned *words*. The structure serves only to let reports
//! count in elements, and name their fields.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::Scalar;

/// A scalar, array or struct in memory. It has no padding, so each part starts where the last ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// One number.
    Scalar(Scalar),
    /// So many of one type.
    Array(usize, Arc<Record>),
    /// Named fields, in order.
    Struct(Arc<[(String, Record)]>),
}

impl Record {
    /// The number of scalars in it.
    pub(crate) fn scalars(&self) -> usize {
        match self {
            Self::Scalar(_) => 1,
            Self::Array(len, element) => len.saturating_mul(element.scalars()),
            Self::Struct(fields) => fields.iter().map(|(_, field)| field.scalars()).sum(),
        }
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.size() as usize,
            Self::Array(len, element) => len.saturating_mul(element.size()),
            Self::Struct(fields) => {
                fields.iter().map(|(_, field)| field.size()).fold(0, usize::saturating_add)
            }
        }
    }

    /// What a buffer of it holds: the scalar itself, or else words as wide as its widest scalar.
    pub fn word(&self) -> Scalar {
        match (self, self.widest()) {
            (Self::Scalar(scalar), _) => *scalar,
            (_, 8) => Scalar::U64,
            (_, 4) => Scalar::U32,
            (_, 2) => Scalar::U16,
            _ => Scalar::U8,
        }
    }

    /// The number of words in it.
    pub fn words(&self) -> usize {
        self.size() / self.word().size() as usize
    }

    fn widest(&self) -> u32 {
        match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Array(_, element) => element.widest(),
            Self::Struct(fields) => fields.iter().map(|(_, it)| it.widest()).max().unwrap_or(1),
        }
    }

    /// The offset and the type of a field or an element.
    pub(crate) fn part(&self, position: usize) -> (usize, &Self) {
        match self {
            Self::Scalar(_) => (0, self),
            Self::Array(_, element) => (position * element.size(), element),
            Self::Struct(fields) => {
                (fields[..position].iter().map(|(_, it)| it.size()).sum(), &fields[position].1)
            }
        }
    }

    /// Names the narrowest part of a row of these that has all of `bytes`, as in `[3].scales[0..2]`.
    pub fn path_in_row(&self, bytes: Range<usize>) -> String {
        let size = self.size();
        let (first, end) = (bytes.start / size, bytes.end.div_ceil(size));
        if first + 1 != end {
            return format!("[{first}..{end}]");
        }
        format!("[{first}]{}", self.path(bytes.start - first * size..bytes.end - first * size))
    }

    fn path(&self, bytes: Range<usize>) -> String {
        let has_several_parts = !matches!(self, Self::Struct(fields) if fields.len() == 1);
        match self {
            _ if has_several_parts && bytes.len() == self.size() => String::new(),
            Self::Scalar(_) => String::new(),
            Self::Array(_, element) => element.path_in_row(bytes),
            Self::Struct(fields) => {
                let within = |(position, (name, field)): (usize, &(String, Self))| {
                    let start = self.part(position).0;
                    let own = bytes.start.checked_sub(start)?..bytes.end - start;
                    (own.end <= field.size()).then(|| format!(".{name}{}", field.path(own)))
                };
                fields.iter().enumerate().find_map(within).unwrap_or_default()
            }
        }
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Array(len, element) => write!(f, "[{element}; {len}]"),
            Self::Struct(fields) => {
                let fields = fields.iter().map(|(name, field)| format!("{name:?}: {field}"));
                write!(f, "{{{}}}", Vec::from_iter(fields).join(", "))
            }
        }
    }
}
