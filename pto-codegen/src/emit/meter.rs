//! In timed code, counts instructions, and lets the device choose when a shared access happens.

use std::mem::offset_of;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::types::I64;
use pto_ir::ir::{Access, Opcode, Region, Space, Statement, StatementKind};

use super::{CHECKED, Emitter};
use crate::abi::{Frame, Request};

/// Whether the device may hear of the statement, or the next may not run.
fn ends_stretch(statement: &Statement) -> bool {
    match &statement.kind {
        StatementKind::Operation(operation) => !operation.opcode.effect(None).is_pure(),
        StatementKind::Get { .. } | StatementKind::Set { .. } => false,
        _ => true,
    }
}

/// Variables are registers, and a label is only a place.
fn is_instruction(statement: &&Statement) -> bool {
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
        for stretch in region.0.split_inclusive(ends_stretch) {
            let (frame, offset) = (self.frame, offset_of!(Frame<'_>, instructions) as i32);
            let before = self.ins().load(I64, CHECKED, frame, offset);
            let after =
                self.ins().iadd_imm_u(before, stretch.iter().filter(is_instruction).count() as i64);
            self.ins().store(CHECKED, after, frame, offset);
            for statement in stretch {
                self.announce(statement);
                self.statement(statement);
            }
        }
    }

    fn announce(&mut self, statement: &'a Statement) {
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
