//! Which values must outlast each `sync_threads`.

use pto_ir::ir::{
    Function, Opcode, Operand, Region, Statement, StatementKind, SyncOp, Table, Value,
};

/// A call of `sync_threads`.
pub(crate) struct Barrier<'a> {
    pub(crate) statement: &'a Statement,
    /// The values that are defined before it and may be used after it. Parameters are left out.
    pub(crate) carried: Vec<Value>,
}

/// The barriers in the order of the text.
pub(crate) fn barriers(function: &Function) -> Vec<Barrier<'_>> {
    let mut pass = Pass {
        position: 0,
        loops: Vec::new(),
        spans: function.values.map(|_| None),
        barriers: Vec::new(),
    };
    pass.region(&function.body);
    let barrier = |&(position, statement)| {
        let spans = pass.spans.iter().filter(|(_, span)| {
            span.is_some_and(|(start, end)| start < position && position <= end)
        });
        Barrier { statement, carried: spans.map(|(value, _)| value).collect() }
    };
    pass.barriers.iter().map(barrier).collect()
}

/// Numbers the statements in the order of the text.
struct Pass<'a> {
    position: usize,
    /// The first and last position of each enclosing loop, outermost first.
    loops: Vec<(usize, usize)>,
    /// From each value's definition to its last use.
    spans: Table<Value, Option<(usize, usize)>>,
    barriers: Vec<(usize, &'a Statement)>,
}

impl<'a> Pass<'a> {
    fn region(&mut self, region: &'a Region) {
        for statement in &region.0 {
            self.position += 1;
            for value in statement.kind.operands().filter_map(Operand::value) {
                let Some((start, end)) = &mut self.spans[value] else { continue };
                // A loop that began after the definition will need the value again.
                let repeating = self.loops.iter().find(|(first, _)| first > start);
                *end = (*end).max(repeating.map_or(self.position, |&(_, last)| last));
            }
            if let Some(result) = statement.kind.result() {
                self.spans[result] = Some((self.position, self.position));
            }
            if statement.kind.opcode() == Some(Opcode::Sync(SyncOp::Threads)) {
                self.barriers.push((self.position, statement));
            }
            if let StatementKind::Loop { body, .. } = &statement.kind {
                let mut last = self.position;
                body.walk(&mut |_| last += 1);
                self.loops.push((self.position, last));
                self.region(body);
                self.loops.pop();
            } else {
                statement.kind.regions().for_each(|inner| self.region(inner));
            }
        }
    }
}
