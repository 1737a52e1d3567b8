//! How long each value is needed.

use std::ops::RangeInclusive;

use crate::ir::{Function, Operand, Region, StatementKind, Table, Value};

/// For each statement's result, the positions from its definition to its last use. Statements are
/// numbered from 0 in the order in which [`Region::walk`] visits them.
pub fn spans(function: &Function) -> Table<Value, Option<RangeInclusive<usize>>> {
    let mut pass = Pass { next: 0, loops: Vec::new(), spans: function.values.map(|_| None) };
    pass.region(&function.body);
    pass.spans
}

struct Pass {
    next: usize,
    /// The enclosing loops, outermost first.
    loops: Vec<RangeInclusive<usize>>,
    spans: Table<Value, Option<RangeInclusive<usize>>>,
}

impl Pass {
    fn region(&mut self, region: &Region) {
        for statement in &region.0 {
            let position = self.next;
            self.next += 1;
            for value in statement.kind.operands().filter_map(Operand::value) {
                let Some(span) = &mut self.spans[value] else { continue };
                // A loop that began after the definition will need the value again.
                let repeating = self.loops.iter().find(|outer| outer.start() > span.start());
                *span = *span.start()
                    ..=repeating.map_or(position, |outer| *outer.end()).max(*span.end());
            }
            if let Some(result) = statement.kind.result() {
                self.spans[result] = Some(position..=position);
            }
            if let StatementKind::Loop { body, .. } = &statement.kind {
                let mut last = position;
                body.walk(&mut |_| last += 1);
                self.loops.push(position..=last);
                self.region(body);
                self.loops.pop();
            } else {
                statement.kind.regions().for_each(|inner| self.region(inner));
            }
        }
    }
}
