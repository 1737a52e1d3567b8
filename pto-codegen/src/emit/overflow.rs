//! In checked code, arithmetic faults where a debug build of Rust would panic.

use cranelift_codegen::ir::{InstBuilder, Value};
use pto_ir::ir::{BinaryOp, Opcode, Operand, Operation, Scalar};

use super::Emitter;
use super::lanes::Lanes;
use crate::abi::{self, Request, ScalarOperation};

impl Emitter<'_> {
    pub(super) fn check_overflow(&mut self, operation: &Operation, inputs: &[Lanes]) {
        let Operation { opcode, result: Some(result), ref operands, .. } = *operation else {
            return;
        };
        let (scalar, amount) = (inputs[0].scalar, operands.last().and_then(|last| last.constant()));
        let may_overflow = match opcode {
            Opcode::Binary(BinaryOp::Add | BinaryOp::Mul) => {
                !self.uniformity.never_wraps(Operand::Value(result))
            }
            Opcode::Binary(BinaryOp::Shl | BinaryOp::Shr) => {
                amount.is_none_or(|amount| amount.bits() >= scalar.bits().into())
            }
            _ => true,
        };
        if !may_overflow || !pto_ir::eval::can_overflow(opcode, scalar) {
            return;
        }
        let types: Vec<_> = inputs.iter().map(|input| input.scalar).collect();
        self.map_lanes(inputs, [], |this, values| {
            let overflows = this.overflows(opcode, &types, values);
            let fits = this.ins().bxor_imm_u(overflows, 1);
            this.require(fits, Request::OverflowFault(opcode, types, result), values);
            []
        });
    }

    fn overflows(&mut self, opcode: Opcode, types: &[Scalar], values: &[Value]) -> Value {
        match (opcode, types[0].is_signed(), values) {
            (Opcode::Binary(BinaryOp::Add), true, &[x, y]) => self.ins().sadd_overflow(x, y).1,
            (Opcode::Binary(BinaryOp::Add), false, &[x, y]) => self.ins().uadd_overflow(x, y).1,
            (Opcode::Binary(BinaryOp::Sub), true, &[x, y]) => self.ins().ssub_overflow(x, y).1,
            (Opcode::Binary(BinaryOp::Sub), false, &[x, y]) => self.ins().usub_overflow(x, y).1,
            (Opcode::Binary(BinaryOp::Mul), true, &[x, y]) => self.ins().smul_overflow(x, y).1,
            (Opcode::Binary(BinaryOp::Mul), false, &[x, y]) => self.ins().umul_overflow(x, y).1,
            _ => self.call_helper(
                abi::overflows,
                ScalarOperation { opcode, operands: types.into(), result: Scalar::Bool },
                values,
            ),
        }
    }
}
