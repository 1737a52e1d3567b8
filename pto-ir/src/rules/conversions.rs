//! The pairs of types and the rounding modes of `tcvt`.

use std::collections::VecDeque;

use itertools::Itertools;

use super::elements::list;
use super::{Breach, Instruction};
use crate::chip::Family;
use crate::ir::Scalar::{F16, F32};
use crate::ir::{Conversions, Intrinsic, Opcode, RoundMode, Scalar, Type, TypeSet};

pub(super) fn targets(pairs: &[Conversions], family: Family, from: Scalar) -> TypeSet {
    let row = pairs.iter().find(|(source, _)| *source == from);
    row.map_or(TypeSet::of(&[]), |(_, targets)| targets[family as usize])
}

/// Whether every value of `narrow` is also one of `wide`.
pub(super) fn holds(wide: Scalar, narrow: Scalar) -> bool {
    match (wide.is_integer(), narrow.is_integer()) {
        (true, true) => {
            wide.min_value() <= narrow.min_value() && narrow.max_value() <= wide.max_value()
        }
        (true, false) => false,
        (false, _) => wide == narrow || wide.size() > narrow.size(),
    }
}

/// The shortest chain of conversions, from `from` to `to` inclusive, that loses no value which both
/// ends hold.
pub(super) fn route(
    pairs: &[Conversions],
    family: Family,
    from: Scalar,
    to: Scalar,
) -> Option<Vec<Scalar>> {
    let mut chains = VecDeque::from([vec![from]]);
    while let Some(chain) = chains.pop_front() {
        let last = chain[chain.len() - 1];
        if last == to {
            return Some(chain);
        }
        let suits =
            |next: &Scalar| !chain.contains(next) && (holds(*next, from) || holds(*next, to));
        let steps = targets(pairs, family, last).iter().filter(suits);
        chains.extend(steps.map(|next| [&chain[..], &[next]].concat()));
    }
    None
}

pub(super) fn spell_route(chain: &[Scalar]) -> String {
    let steps = chain[1..].iter().map(|step| format!("to `{step}`")).join(", then ");
    format!("convert with `tcvt` {steps}")
}

pub(super) fn pair(
    instruction: &Instruction<'_>,
    pairs: &[Conversions],
    family: Family,
) -> Option<Breach> {
    let [to, from] = [0, 1].map(|position| instruction.operands[position].element());
    let legal = targets(pairs, family, from);
    if legal.contains(to) {
        return None;
    }
    let mend = match route(pairs, family, from, to) {
        _ if from == to && from.is_integer() => "copy the tile with `tmov`".into(),
        _ if from == to => "convert to `f32`, round that to `f32`, and convert back".into(),
        Some(chain) => spell_route(&chain),
        None => "convert each element with `as`, in a loop over the tiles' `buffer()`s".into(),
    };
    let rule = match legal.iter().next() {
        Some(_) => format!("{} converts `{from}` only to {}", instruction.name(), list(legal)),
        None => format!("{} converts `{from}` to no type", instruction.name()),
    };
    Some(Breach::new(rule, format!("{} holds `{to}`", instruction.operands[0].name), mend))
}

pub(super) fn rounding_to_odd(instruction: &Instruction<'_>) -> Option<Breach> {
    let [to, from] = [0, 1].map(|position| instruction.operands[position].element());
    let rounds = if from.is_integer() {
        to.is_float() && !holds(to, from)
    } else {
        from == to || !holds(to, from)
    };
    let is_odd = instruction.opcode == Opcode::Intrinsic(Intrinsic::Convert(RoundMode::Odd));
    (is_odd && rounds && (from, to) != (F32, F16)).then(|| {
        Breach::new(
            format!("{} rounds to odd only from `f32` to `f16`", instruction.name()),
            format!("from `{from}` to `{to}` the chip ignores the mode"),
            "use another mode, such as `RoundMode::Rint`",
        )
    })
}

pub(super) fn quantised(
    instruction: &Instruction<'_>,
    pairs: &[Conversions],
    family: Family,
) -> Option<Breach> {
    let [to, from] = [0, 1].map(|position| match instruction.operands[position].ty {
        Type::Fifo(fifo) => fifo.element,
        other => other.element(),
    });
    // The other operands come in pairs, but for the one that asks for a ReLU.
    let (has_word, legal) =
        (instruction.operands.len().is_multiple_of(2), targets(pairs, family, from));
    (has_word && !legal.contains(to)).then(|| {
        Breach::new(
            format!("{} quantises `{from}` only to {}", instruction.name(), list(legal)),
            format!("{} holds `{to}`", instruction.operands[0].name),
            "move the sums as they are, and scale them on a vector core",
        )
    })
}
