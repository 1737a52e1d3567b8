//! What the emitter must know of a function before it starts.

mod carried;
mod liveness;
mod packets;
mod uniformity;

use pto_ir::ir::Statement;

pub(crate) use carried::{Barrier, barriers};
pub(crate) use liveness::Liveness;
pub(crate) use packets::{Packet, packets};
pub(crate) use uniformity::{Shape, Uniformity};

/// Identifies a statement of a function that is borrowed for the whole compilation.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct StatementKey(*const Statement);

impl From<&Statement> for StatementKey {
    fn from(statement: &Statement) -> Self {
        Self(statement)
    }
}
