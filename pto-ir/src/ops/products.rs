//! The forms of a matrix product.

use super::limits;
use super::row::Role::{self, Written};
use super::row::{Pipe, Row};
use super::table::{COLS, EACH, ROWS, named};

/// What the sums of a product start from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Start {
    /// Zero.
    Zero,
    /// A tile like the result, which follows it among the operands.
    Addend,
    /// One number for each column, which is the last operand.
    Bias,
}

/// `result, a, b`, with what its [`Start`] adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    /// Whether only the first row of `a` is multiplied.
    pub is_gemv: bool,
    /// Whether each factor is followed by its MX scales.
    pub is_scaled: bool,
    /// What the sums start from.
    pub start: Start,
}

impl Product {
    /// `tmatmul`
    pub const PLAIN: Self = Self { is_gemv: false, is_scaled: false, start: Start::Zero };

    pub(super) fn all() -> impl Iterator<Item = Self> {
        let forms = itertools::iproduct!(
            [false, true],
            [false, true],
            [Start::Zero, Start::Addend, Start::Bias]
        );
        forms.map(|(is_gemv, is_scaled, start)| Self { is_gemv, is_scaled, start })
    }

    /// Splits the operands after the result: the addend or the bias, then each factor with its scales.
    /// `None` if there are too few or too many.
    pub fn split<T>(self, sources: &[T]) -> Option<(Option<&T>, [&[T]; 2])> {
        let (start, factors) = match self.start {
            Start::Zero => (None, sources),
            Start::Addend => sources.split_first().map(|(addend, rest)| (Some(addend), rest))?,
            Start::Bias => sources.split_last().map(|(bias, rest)| (Some(bias), rest))?,
        };
        let each: usize = 1 + usize::from(self.is_scaled);
        (factors.len() == 2 * each).then(|| (start, factors.split_at(each).into()))
    }

    pub(super) fn row(self) -> Row {
        let (accepts, roles): (_, &[Role]) = match (self.is_scaled, self.start == Start::Addend) {
            (false, false) => (limits::PRODUCT, &[Written, ROWS, COLS]),
            (false, true) => (limits::PRODUCT_WITH_ADDEND, &[Written, EACH, ROWS, COLS]),
            (true, false) => (limits::SCALED_PRODUCT, &[Written, ROWS, ROWS, COLS]),
            (true, true) => (limits::SCALED_PRODUCT, &[Written, EACH, ROWS, ROWS, COLS]),
        };
        let (name, scaled) = (
            if self.is_gemv { "tgemv" } else { "tmatmul" },
            if self.is_scaled { "_mx" } else { "" },
        );
        let start: &str = ["", "_acc", "_bias"][self.start as usize];
        let row: Row =
            named(&["pto.tile.", name, scaled, start], accepts).writes(roles).on(Pipe::Cube);
        if self.is_gemv || self.is_scaled || self.start == Start::Bias {
            row.of_version_2()
        } else {
            row
        }
    }
}
