//! Which values must outlast each `sync_threads`.

use pto_ir::ir::{Function, Opcode, Statement, SyncOp, Value};

/// A call of `sync_threads`.
pub(crate) struct Barrier<'a> {
    pub(crate) statement: &'a Statement,
    /// The values that are defined before it and may be used after it. Parameters are left out.
    pub(crate) carried: Vec<Value>,
}

/// The barriers in the order of the text.
pub(crate) fn barriers(function: &Function) -> Vec<Barrier<'_>> {
    let (spans, mut position, mut barriers) = (pto_ir::spans(function), 0, Vec::new());
    function.body.walk(&mut |statement| {
        if statement.kind.opcode() == Some(Opcode::Sync(SyncOp::Threads)) {
            let across = spans
                .iter()
                .filter(|(_, span)| span.as_ref().is_some_and(|span| span.contains(&position)));
            barriers.push(Barrier { statement, carried: across.map(|(value, _)| value).collect() });
        }
        position += 1;
    });
    barriers
}
