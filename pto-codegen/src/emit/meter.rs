//! In timed code, counts instructions, and lets the device choose when a shared access happens.

use std::mem::offset_of;

use pto_ir::ir::{Access, Opcode, Region, Space, Statement, StatementKind};

use super::Emitter;
use crate::abi::{Frame, Request};
use crate::lanes::I64;

/// Whether the count of instructions must be up to date at this statement, because it may call the
/// device or branch.
fn ends_basic_block(statement: &Statement) -> bool {
    match &statement.kind {
        StatementKind::Operation(operation) => !operation.opcode.effect(None).is_pure(),
        StatementKind::Get { .. } | StatementKind::Set { .. } => false,
        _ => true,
    }
}

/// Variables are registers, and a label is only a place.
pub(super) fn is_instruction(statement: &&Statement) -> bool {
    !matches!(
        statement.kind,
        StatementKind::Get { .. }
            | StatementKind::Set { .. }
            | StatementKind::Block { .. }
            | StatementKind::Loop { .. }
    )
}

impl<'a> Emitter<'a> {
    pub(super) fn metered_region(&mut self, region: &'a Region) {
        for basic_block in region.0.split_inclusive(ends_basic_block) {
            let (frame, offset) = (self.frame, offset_of!(Frame<'_>, instructions) as u32);
            let before = self.code.load(I64, frame, offset);
            let after =
                self.code.add_imm(before, basic_block.iter().filter(is_instruction).count() as i64);
            self.code.store(after, frame, offset);
            for statement in basic_block {
                self.report_access(statement);
                self.statement(statement);
            }
        }
    }

    /// Tells the device that a local atomic or volatile access comes next, if `statement` is one.
    fn report_access(&mut self, statement: &'a Statement) {
        let StatementKind::Operation(operation) = &statement.kind else { return };
        let writes = match operation.opcode {
            Opcode::Load(Access::Volatile) => false,
            Opcode::Store(Access::Volatile) | Opcode::Atomic(_) => true,
            _ => return,
        };
        let space = self.function.type_of(operation.operands[0]).space();
        if space != Some(Space::Peer) {
            self.location = &statement.location;
            self.request(Request::Approach { writes, is_global: space != Some(Space::Ub) }, &[]);
        }
    }
}
