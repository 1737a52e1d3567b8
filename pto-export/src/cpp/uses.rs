//! Where a function uses its values and variables. Statements are numbered as in [`pto_ir::spans`].

use std::ops::RangeInclusive;

use pto_ir::ir::{Function, Operand, StatementKind, Table, Value, Variable};

pub(super) struct Uses {
    counts: Table<Value, usize>,
    spans: Table<Value, Option<RangeInclusive<usize>>>,
    /// In order.
    writes: Table<Variable, Vec<usize>>,
    /// The first access and the last.
    extents: Table<Variable, Option<[usize; 2]>>,
}

impl Uses {
    pub(super) fn of(function: &Function) -> Self {
        let mut uses = Self {
            counts: function.values.map(|_| 0),
            spans: pto_ir::spans(function),
            writes: function.variables.map(|_| Vec::new()),
            extents: function.variables.map(|_| None),
        };
        let mut position: usize = 0;
        function.body.walk(&mut |statement| {
            statement
                .kind
                .operands()
                .filter_map(Operand::value)
                .for_each(|value| uses.counts[value] += 1);
            if let StatementKind::Get { variable, .. } | StatementKind::Set { variable, .. } =
                statement.kind
            {
                uses.extents[variable].get_or_insert([position; 2])[1] = position;
                uses.writes[variable].extend(statement.kind.result().is_none().then_some(position));
            }
            position += 1;
        });
        uses
    }

    pub(super) fn count(&self, value: Value) -> usize {
        self.counts[value]
    }

    /// Whether the variable keeps its contents for as long as a value that was read from it is needed.
    pub(super) fn stays(&self, variable: Variable, read: Value) -> bool {
        let (writes, Some(span)) = (&self.writes[variable], &self.spans[read]) else {
            return false;
        };
        writes
            .get(writes.partition_point(|write| write < span.start()))
            .is_none_or(|write| write > span.end())
    }

    /// The first and the last statement that access the variable.
    pub(super) fn extent(&self, variable: Variable) -> Option<[usize; 2]> {
        self.extents[variable]
    }
}
