//! Arithmetic. An operation is done once if its result is affine, on vectors if the host has the
//! instructions, and otherwise lane by lane.

use std::sync::Arc;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use pto_ir::ir::{BinaryOp, Opcode, Operand, Operation, Scalar, UnaryOp};

use super::Emitter;
use super::halves::{is_half, works_in_f32};
use super::lanes::{Form, Lanes, Parts, scalar_type, vector_type};
use crate::abi::{self, Request, ScalarOperation};
use crate::analysis::Shape;

/// Whether the host computes with this type, and does not just hold its bits.
pub(super) fn is_native(scalar: Scalar) -> bool {
    scalar.is_integer() || matches!(scalar, Scalar::Bool | Scalar::F32 | Scalar::F64)
}

impl Emitter<'_> {
    pub(super) fn arithmetic(&mut self, operation: &Operation, result: Scalar) -> Lanes {
        let inputs = self.all_components(&operation.operands);
        if self.plan.probes == crate::Probes::Check {
            self.check_overflow(operation, &inputs);
        }
        match (operation.opcode, inputs[0].scalar) {
            (Opcode::Cast, from)
                if [[from, result], [result, from]]
                    .iter()
                    .any(|&[x, y]| is_half(x) && y == Scalar::F32) =>
            {
                self.cast_half(&inputs[0], result)
            }
            (opcode, from) if is_half(from) && works_in_f32(opcode) => {
                let inputs =
                    Vec::from_iter(inputs.iter().map(|input| self.cast_half(input, Scalar::F32)));
                let wide = self.compute(
                    operation,
                    &inputs,
                    if result == from { Scalar::F32 } else { result },
                );
                if result == from { self.cast_half(&wide, result) } else { wide }
            }
            _ => self.compute(operation, &inputs, result),
        }
    }

    fn compute(&mut self, operation: &Operation, inputs: &[Lanes], result: Scalar) -> Lanes {
        let types: Vec<_> = inputs.iter().map(|input| input.scalar).collect();
        if let Some(Shape::Affine(stride)) =
            operation.result.map(|value| self.uniformity.shape(Operand::Value(value)))
        {
            let base = |input: &Lanes| match input.form {
                Form::Affine { base, .. } => base,
                _ => unreachable!("an affine result has affine operands"),
            };
            let base = self.on_scalars(
                operation.opcode,
                &types,
                &Vec::from_iter(inputs.iter().map(base)),
                result,
            );
            return Lanes { scalar: result, form: Form::Affine { base, stride } };
        }
        self.on_vectors(operation, inputs, result).unwrap_or_else(|| {
            let [lanes] = self.each_lane(inputs, [result], |this, values| {
                [this.on_scalars(operation.opcode, &types, values, result)]
            });
            lanes
        })
    }

    pub(super) fn on_scalars(
        &mut self,
        opcode: Opcode,
        types: &[Scalar],
        values: &[Value],
        result: Scalar,
    ) -> Value {
        let native = match (opcode, values) {
            (Opcode::Select, &[condition, x, y]) => Some(self.ins().select(condition, x, y)),
            (Opcode::Bitcast, &[x]) => Some(self.bitcast(scalar_type(result), x)),
            (Opcode::Cast, &[x]) => self.cast_scalar(types[0], x, result),
            (Opcode::Compare(op), &[x, y]) => {
                is_native(types[0]).then(|| self.compare(op, types[0], x, y))
            }
            (Opcode::Unary(UnaryOp::Not), &[x]) if result == Scalar::Bool => {
                Some(self.ins().bxor_imm_u(x, 1))
            }
            _ => self
                .common(opcode, result, values)
                .or_else(|| self.scalar_only(opcode, result, values)),
        };
        native.unwrap_or_else(|| {
            self.call_helper(
                abi::evaluate,
                ScalarOperation { opcode, operands: types.into(), result },
                values,
            )
        })
    }

    fn on_vectors(
        &mut self,
        operation: &Operation,
        inputs: &[Lanes],
        result: Scalar,
    ) -> Option<Lanes> {
        let divisor = operation.operands.last()?.constant().map(|constant| constant.bits());
        let power_of_two = divisor.filter(|divisor| {
            divisor.is_power_of_two() && result.is_integer() && !result.is_signed()
        });
        let parts: Parts = match (operation.opcode, inputs, power_of_two) {
            (Opcode::Compare(op), [x, y], _) => {
                return self.compare_lanes(op, &operation.operands, x, y);
            }
            (Opcode::Select, [condition, x, y], _) => return Some(self.blend(condition, x, y)),
            (Opcode::Cast, [x], _) => self.cast_vectors(x, result)?,
            (Opcode::Bitcast, [x], _) => self
                .map_parts(x, result, |this, part| Some(this.bitcast(vector_type(result), part)))?,
            (opcode, _, _)
                if result == Scalar::Bool
                    && !inputs.iter().all(|x| matches!(x.form, Form::Vectors(_))) =>
            {
                let bits: Vec<_> = inputs.iter().map(|input| self.bits(input)).collect();
                return self.common(opcode, result, &bits).map(Lanes::bits);
            }
            (Opcode::Binary(BinaryOp::Div), [x, _], Some(divisor)) => {
                self.map_parts(x, result, |this, part| {
                    Some(this.ins().ushr_imm_u(part, i64::from(divisor.ilog2())))
                })?
            }
            (Opcode::Binary(BinaryOp::Rem), [x, _], Some(divisor)) => {
                let low_bits = self.vector_constant(vector_type(result), |_| (divisor - 1) as i64);
                self.map_parts(x, result, |this, part| Some(this.ins().band(part, low_bits)))?
            }
            (Opcode::Binary(op), [x, amount], _) if op.is_shift() => {
                let amount = amount.as_uniform()?;
                self.map_parts(x, result, |this, part| {
                    this.common(operation.opcode, result, &[part, amount])
                })?
            }
            (opcode, _, _) => {
                let operands: Vec<_> = inputs.iter().map(|input| self.vectors(input)).collect();
                let part = |n: usize| {
                    let values: Vec<_> = operands
                        .iter()
                        .map(|parts| parts.get(n).copied())
                        .collect::<Option<_>>()?;
                    let part = self.common(opcode, result, &values)?;
                    Some(self.normalize(result, part))
                };
                (0..operands[0].len()).map(part).collect::<Option<_>>()?
            }
        };
        Some(Lanes::vectors(result, parts))
    }

    fn map_parts(
        &mut self,
        x: &Lanes,
        result: Scalar,
        map: impl Fn(&mut Self, Value) -> Option<Value>,
    ) -> Option<Parts> {
        self.vectors(x)
            .into_iter()
            .map(|part| map(self, part).map(|part| self.normalize(result, part)))
            .collect()
    }

    /// The operations whose instructions take scalars and vectors alike.
    pub(super) fn common(
        &mut self,
        opcode: Opcode,
        scalar: Scalar,
        values: &[Value],
    ) -> Option<Value> {
        match (opcode, values) {
            _ if !is_native(scalar) => None,
            (Opcode::Unary(op), &[x]) if scalar.is_float() => self.float_unary(op, x),
            (Opcode::Binary(op), &[x, y]) if scalar.is_float() => self.float_binary(op, x, y),
            (Opcode::MulAdd, &[x, y, z]) => Some(self.ins().fma(x, y, z)),
            (Opcode::Unary(UnaryOp::Neg | UnaryOp::WrappingNeg), &[x]) => Some(self.ins().ineg(x)),
            (Opcode::Unary(UnaryOp::Abs | UnaryOp::WrappingAbs), &[x]) => Some(self.ins().iabs(x)),
            (Opcode::Unary(UnaryOp::Not), &[x]) => Some(self.ins().bnot(x)),
            (Opcode::Binary(op), &[x, y]) => self.integer_binary(op, scalar, x, y),
            _ => None,
        }
    }

    fn float_unary(&mut self, op: UnaryOp, x: Value) -> Option<Value> {
        Some(match op {
            UnaryOp::Neg => self.ins().fneg(x),
            UnaryOp::Abs => self.ins().fabs(x),
            UnaryOp::Sqrt => self.ins().sqrt(x),
            UnaryOp::Floor => self.ins().floor(x),
            UnaryOp::Ceil => self.ins().ceil(x),
            UnaryOp::Trunc => self.ins().trunc(x),
            UnaryOp::RoundTiesEven => self.ins().nearest(x),
            _ => return None,
        })
    }

    fn float_binary(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        Some(match op {
            BinaryOp::Add => self.ins().fadd(x, y),
            BinaryOp::Sub => self.ins().fsub(x, y),
            BinaryOp::Mul => self.ins().fmul(x, y),
            BinaryOp::Div => self.ins().fdiv(x, y),
            // Cranelift's own `fmin` yields NaN where Rust's ignores it.
            BinaryOp::Min | BinaryOp::Max => {
                let order =
                    if op == BinaryOp::Min { FloatCC::LessThan } else { FloatCC::GreaterThan };
                let (y_wins, x_is_nan) =
                    (self.ins().fcmp(order, y, x), self.ins().fcmp(FloatCC::Unordered, x, x));
                let (takes_y, ty) = (self.ins().bor(y_wins, x_is_nan), self.type_of(x));
                if !ty.is_vector() {
                    return Some(self.ins().select(takes_y, y, x));
                }
                let takes_y = self.bitcast(ty, takes_y);
                self.ins().bitselect(takes_y, y, x)
            }
            _ => return None,
        })
    }

    fn integer_binary(
        &mut self,
        op: BinaryOp,
        scalar: Scalar,
        x: Value,
        y: Value,
    ) -> Option<Value> {
        use BinaryOp::*;
        Some(match (op, scalar.is_signed()) {
            (Add | WrappingAdd, _) => self.ins().iadd(x, y),
            (Sub | WrappingSub, _) => self.ins().isub(x, y),
            (Mul | WrappingMul, _) => self.ins().imul(x, y),
            (And, _) => self.ins().band(x, y),
            (Or, _) => self.ins().bor(x, y),
            (Xor, _) => self.ins().bxor(x, y),
            (Min, true) => self.ins().smin(x, y),
            (Min, false) => self.ins().umin(x, y),
            (Max, true) => self.ins().smax(x, y),
            (Max, false) => self.ins().umax(x, y),
            (SaturatingSub, false) => {
                let larger = self.ins().umax(x, y);
                self.ins().isub(larger, y)
            }
            (Shl | WrappingShl | Shr | WrappingShr, signed) => {
                // A narrow type's vector has 32-bit elements, which would allow longer shifts.
                let amount = self.resize(y, I32, false);
                let amount = self.ins().band_imm_u(amount, i64::from(scalar.bits() - 1));
                match (op, signed) {
                    (Shl | WrappingShl, _) => self.ins().ishl(x, amount),
                    (_, true) => self.ins().sshr(x, amount),
                    (_, false) => self.ins().ushr(x, amount),
                }
            }
            _ => return None,
        })
    }

    fn scalar_only(&mut self, opcode: Opcode, scalar: Scalar, values: &[Value]) -> Option<Value> {
        Some(match (opcode, values) {
            (Opcode::Binary(BinaryOp::Copysign), &[x, y]) if is_native(scalar) => {
                self.ins().fcopysign(x, y)
            }
            (Opcode::Unary(op), &[x]) if scalar == Scalar::F32 => super::calls::call_host(
                &mut self.builder,
                abi::float_function(op)? as *const (),
                &[x],
                F32,
            ),
            _ if !scalar.is_integer() => return None,
            (Opcode::Unary(UnaryOp::CountOnes), &[x]) => self.ins().popcnt(x),
            (Opcode::Unary(UnaryOp::LeadingZeros), &[x]) => self.ins().clz(x),
            (Opcode::Unary(UnaryOp::TrailingZeros), &[x]) => self.ins().ctz(x),
            (Opcode::Binary(BinaryOp::RotateLeft), &[x, y]) => self.ins().rotl(x, y),
            (Opcode::Binary(BinaryOp::RotateRight), &[x, y]) => self.ins().rotr(x, y),
            (Opcode::Binary(op @ (BinaryOp::Div | BinaryOp::Rem)), &[x, y]) => {
                self.divide(op, scalar, x, y)
            }
            _ => return None,
        })
    }

    fn divide(&mut self, op: BinaryOp, scalar: Scalar, x: Value, y: Value) -> Value {
        let mut is_defined = self.ins().icmp_imm_u(IntCC::NotEqual, y, 0);
        if scalar.is_signed() {
            let ty = scalar_type(scalar);
            let (least, minus_one) =
                (self.integer(ty, scalar.min_value() as i64), self.integer(ty, -1));
            let (x_differs, y_differs) = (
                self.ins().icmp(IntCC::NotEqual, x, least),
                self.ins().icmp(IntCC::NotEqual, y, minus_one),
            );
            let fits = self.ins().bor(x_differs, y_differs);
            is_defined = self.ins().band(is_defined, fits);
        }
        self.require(is_defined, Request::DivisionFault, &[y]);
        match (op, scalar.is_signed()) {
            (BinaryOp::Div, true) => self.ins().sdiv(x, y),
            (BinaryOp::Div, false) => self.ins().udiv(x, y),
            (_, true) => self.ins().srem(x, y),
            (_, false) => self.ins().urem(x, y),
        }
    }

    /// Calls `helper` on one lane's `values`, and returns a scalar of the operation's result type.
    pub(super) fn call_helper(
        &mut self,
        helper: abi::ScalarHelper,
        operation: ScalarOperation,
        values: &[Value],
    ) -> Value {
        let (result, operation) = (operation.result, Arc::new(operation));
        let mut arguments = vec![self.integer(I64, Arc::as_ptr(&operation) as i64)];
        self.tables.scalar_operations.push(operation);
        arguments.extend(values.iter().map(|&value| self.word(value)));
        arguments.resize(4, arguments[0]);
        let bits = super::calls::call_host(&mut self.builder, helper as *const (), &arguments, I64);
        self.scalar_from_word(result, bits)
    }
}
