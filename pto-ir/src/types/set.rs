//! Sets of element types.

use super::Scalar;

/// A set of element types. `isize` and `usize` count as `i64` and `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeSet(u64);

impl TypeSet {
    pub(crate) const fn of(members: &[Scalar]) -> Self {
        match members {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32 | Self::of(rest).0),
        }
    }

    /// Every element type of `least` to `most` bytes, but for the narrow ones.
    pub(crate) const fn sized(least: u32, most: u32) -> Self {
        let (mut bits, mut n) = (0, 0);
        while n < Scalar::ALL.len() {
            let size = Scalar::ALL[n].size();
            bits |= ((least <= size && size <= most && !Scalar::ALL[n].is_narrow()) as u64) << n;
            n += 1;
        }
        Self(bits).without(&[Scalar::Bool, Scalar::Isize, Scalar::Usize])
    }

    pub(crate) const fn with(self, more: &[Scalar]) -> Self {
        Self(self.0 | Self::of(more).0)
    }

    pub(crate) const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) const fn without(self, fewer: &[Scalar]) -> Self {
        Self(self.0 & !Self::of(fewer).0)
    }

    /// Whether the set has this type.
    pub const fn contains(self, scalar: Scalar) -> bool {
        let scalar = match scalar {
            Scalar::Isize => Scalar::I64,
            Scalar::Usize => Scalar::U64,
            other => other,
        };
        self.0 & Self::of(&[scalar]).0 != 0
    }

    /// Its members, in the order of [`Scalar::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Scalar> {
        Scalar::ALL.iter().copied().filter(move |&scalar| self.0 & Self::of(&[scalar]).0 != 0)
    }
}
