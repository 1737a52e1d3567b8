//! In checked code, arithmetic faults where a debug build of Rust would panic.

use pto_ir::ir::{BinaryOp, Opcode, Operand, Operation, Scalar};

use super::Emitter;
use super::forms::Lanes;
use crate::abi::{self, Request, ScalarOperation};
use crate::lanes::{I8, Op, Overflow, Value};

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
            let fits = this.code.xor_imm(overflows, 1);
            this.require(fits, Request::OverflowFault(opcode, types, result), values);
            []
        });
    }

    fn overflows(&mut self, opcode: Opcode, types: &[Scalar], values: &[Value]) -> Value {
        let op = match opcode {
            Opcode::Binary(BinaryOp::Add) => Overflow::Add,
            Opcode::Binary(BinaryOp::Sub) => Overflow::Sub,
            Opcode::Binary(BinaryOp::Mul) => Overflow::Mul,
            _ => {
                let operation =
                    ScalarOperation { opcode, operands: types.into(), result: Scalar::Bool };
                return self.call_helper(abi::overflows, operation, values);
            }
        };
        self.code.value(Op::Overflows { op, signed: types[0].is_signed() }, values, I8)
    }
}
