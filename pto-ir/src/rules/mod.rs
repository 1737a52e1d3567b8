//! The chips' rules: what a chip refuses, hangs on, or computes differently from the language.
//!
//! The table of operations names the rules of each operation, and this module implements each of
//! them once, over an [`Instruction`]. That describes the operands as far as they are known. A rule
//! that lacks a fact says nothing, so [`warnings`] can apply every rule to the IR, and check mode can
//! apply them again when the instruction runs.
//!
//! Nothing is said of a difference that the vendor's C++ can make up at no cost, or of one in the
//! last bits of a result. No rule holds in SIMT code.

mod aliases;
mod conversions;
mod elements;
mod instruction;
mod kernel;
#[cfg(test)]
mod manual;
mod masks;
mod parts;
mod regions;
mod scratch;
mod shapes;
mod transfers;
mod views;

pub use aliases::Aliases;
pub use instruction::{Argument, Facts, Instruction, Order, Strided};
pub use kernel::warnings;
pub use scratch::scratch_tile;

pub(crate) use scratch::reserved_top;

use crate::chip::{Family, Target};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::Rule;
use crate::location::Location;

/// A broken rule, in words.
struct Breach {
    /// What the chip asks.
    rule: String,
    /// What the kernel does instead.
    found: String,
    /// A change that the same chip accepts.
    mend: String,
}

impl Breach {
    fn new(rule: impl Into<String>, found: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { rule: rule.into(), found: found.into(), mend: mend.into() }
    }

    fn warning(self, target: Target, location: &Location) -> Diagnostic {
        Diagnostic::new(Code::ChipRule, format!("on the {target}, {}", self.rule))
            .at(location, self.found)
            .help(self.mend)
    }
}

impl Instruction<'_> {
    /// The warning for the first rule of `target` that the instruction is known to break.
    pub fn warning(&self, target: Target, location: &Location) -> Option<Diagnostic> {
        let family = target.chip().family;
        let breach = elements::types(self, family).or_else(|| self.broken_rule(target))?;
        Some(breach.warning(target, location))
    }

    /// Its rules on the chips of `family`, other than those of element types.
    fn rules(&self, family: Family) -> impl Iterator<Item = Rule> {
        let rules = self.accepts.rules.iter();
        rules
            .filter(move |(case, chips, _)| chips.contains(&family) && self.is_in(*case))
            .map(|&(_, _, rule)| rule)
    }

    fn broken_rule(&self, target: Target) -> Option<Breach> {
        let family = target.chip().family;
        self.rules(family).find_map(|rule| match rule {
            Rule::Converts(pairs) => conversions::pair(self, pairs, family),
            Rule::RoundsToOdd => conversions::rounding_to_odd(self),
            Rule::EqualityOfI32 => elements::equality_of_i32(self),
            Rule::NoShortIntegers => elements::no_short_integers(self),
            // These concern two instructions, so `masks` follows them through the kernel.
            Rule::WritesMask | Rule::ReadsMask => None,
            Rule::NotEmpty => regions::not_empty(self),
            Rule::ColumnsToFill => regions::columns_to_fill(self),
            Rule::FillsWholeTile => regions::fills_whole_tile(self),
            Rule::ProductExtents(most) => regions::product_extents(self, most),
            Rule::NotInPlace => regions::not_in_place(self),
            Rule::DenseResult(step) => regions::dense_result(self, step),
            Rule::Distinct => regions::distinct(self),
            Rule::Absent(mend) => {
                Some(Breach::new(format!("there is no {}", self.name()), "", mend))
            }
            Rule::Quantises(pairs) => conversions::quantised(self, pairs, family),
            Rule::ScaledDepth => shapes::scaled_depth(self),
            Rule::IntegersNotInPlace => regions::integers_not_in_place(self),
            Rule::Scratch(need) => scratch::fits(self, need, target),
            Rule::UnitStride => views::unit_stride(self),
            Rule::RowMajor => views::row_major(self, family),
            Rule::RowMajorUnlessLine => views::row_major_unless_line(self, family),
            Rule::SameOrder => views::same_order(self),
            Rule::PlainMatrix => views::plain_matrix(self),
            Rule::MaxLine(most) => views::max_line(self, most),
            Rule::MaxRows(most) => shapes::max_rows(self, most),
            Rule::MaxCols(most) => shapes::max_cols(self, most),
            Rule::FractalsOfView => shapes::fractals_of_view(self),
            Rule::SquareFractals => shapes::square_fractals(self),
            Rule::IndexRow => shapes::indices(self, false),
            Rule::IndexLine => shapes::indices(self, true),
            Rule::PartFits => parts::fits(self),
            Rule::PartAligned => parts::aligned(self),
            Rule::PartOfFractals => parts::of_fractals(self),
            Rule::NoRoute => Some(parts::no_route(self)),
            Rule::SessionScratch => transfers::session_scratch(self),
            Rule::TransferSize => transfers::size(self),
            Rule::UbAligned => transfers::ub_aligned(self),
        })
    }
}
