//! The passing of a FIFO's slot from one core of a mixed kernel to another.

use pto_ir::ir::{CorePipe, ExecutionMode, Opcode};

use crate::memory::Tensor;

/// A core gives a slot up, or takes it.
#[derive(Clone, Copy)]
pub(crate) struct Handover<'a> {
    pub(crate) opcode: Opcode,
    /// What the core has used, or is about to use.
    pub(crate) memory: &'a Tensor,
    /// A full slot goes to the consumer, and orders all that its producer has done. An empty one goes back,
    /// and orders nothing but its own reuse.
    pub(crate) is_full: bool,
}

impl Handover<'_> {
    /// The pipe on which a core of this mode gives the slot up, or else takes it.
    pub(crate) fn pipe(&self, mode: ExecutionMode, gives_up: bool) -> CorePipe {
        CorePipe::of_slot(self.is_full != gives_up, mode, self.memory.home().bank())
    }
}
