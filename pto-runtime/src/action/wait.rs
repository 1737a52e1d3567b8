//! Waits and tests.

use pto_ir::eval::compare;
use pto_ir::ir::{CompareOp, Constant, Opcode};
use smallvec::SmallVec;

use crate::launch_info::number;
use crate::memory::Span;

/// `word comparison value`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Condition {
    pub(crate) comparison: CompareOp,
    pub(crate) value: Constant,
}

impl Condition {
    pub(crate) fn holds(self, bits: u64) -> bool {
        compare(self.comparison, self.typed(bits), self.value)
    }

    pub(crate) fn typed(self, bits: u64) -> Constant {
        Constant::from_bits(self.value.scalar(), bits)
    }

    /// How much must be added to `start` before the condition holds, and in which direction.
    pub(crate) fn distance(self, start: u64, first_step: i128) -> (i128, i128) {
        let gap = self.value.as_integer() - self.typed(start).as_integer();
        match self.comparison {
            CompareOp::Eq => (gap.abs(), gap.signum()),
            CompareOp::Ne => (1, first_step.signum()),
            CompareOp::Ge => (gap, 1),
            CompareOp::Gt => (gap + 1, 1),
            CompareOp::Le => (-gap, -1),
            CompareOp::Lt => (1 - gap, -1),
        }
    }
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let relation = match self.comparison {
            CompareOp::Eq => "",
            CompareOp::Ne => "other than ",
            CompareOp::Gt => "above ",
            CompareOp::Ge => "at least ",
            CompareOp::Lt => "below ",
            CompareOp::Le => "at most ",
        };
        write!(f, "{relation}{}", number(self.value))
    }
}

/// One word that is watched.
#[derive(Clone, Copy)]
pub(crate) struct Watched {
    /// Its position among all that the call was given.
    pub(crate) index: usize,
    pub(crate) word: Span,
    pub(crate) condition: Condition,
}

impl Watched {
    /// Its bits, if they meet the condition now.
    pub(crate) fn met(&self) -> Option<u64> {
        Some(self.word.load()).filter(|&bits| self.condition.holds(bits))
    }
}

/// Signals that meet their conditions, with their bits.
pub(crate) type Met = SmallVec<[(Watched, u64); 1]>;

/// A look for signals that meet their conditions.
pub(crate) struct Wait<'a> {
    pub(crate) opcode: Opcode,
    pub(crate) signals: &'a [Watched],
    /// Whether the caller looks again until it finds one.
    pub(crate) blocks: bool,
    /// The most that the caller wants to be told of.
    pub(crate) most: usize,
}

impl Wait<'_> {
    pub(crate) fn met(&self) -> Met {
        let met = self.signals.iter().filter_map(|signal| Some((*signal, signal.met()?)));
        met.take(self.most).collect()
    }
}
