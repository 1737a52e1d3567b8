//! Arithmetic. An operation is done once if its result is affine, on vectors if the host has the
//! instructions, and otherwise lane by lane.

use std::sync::Arc;

use pto_ir::ir::{BinaryOp, CompareOp, Constant, Opcode, Operand, Operation, Scalar, UnaryOp};

use super::Emitter;
use super::convert::is_half;
use super::forms::{Form, Lanes, scalar_type, vector_type};
use crate::abi::{self, ScalarOperation};
use crate::analysis::Shape;
use crate::lanes::{Arithmetic, I32, I64, Value};

/// Whether the host computes with this type, and does not just hold its bits.
pub(super) fn is_native(scalar: Scalar) -> bool {
    scalar.is_integer() || matches!(scalar, Scalar::Bool | Scalar::F32 | Scalar::F64)
}

/// Whether the operation on halves is that on `f32`, rounded.
fn works_in_f32(opcode: Opcode) -> bool {
    use BinaryOp::{Add, Div, Max, Min, Mul, Sub};
    use UnaryOp::{Ceil, Cos, Exp, Floor, Ln, Round, RoundTiesEven, Sin, Sqrt, Tanh, Trunc};
    matches!(
        opcode,
        Opcode::Binary(Add | Sub | Mul | Div | Min | Max)
            | Opcode::Compare(_)
            | Opcode::MulAdd
            | Opcode::Unary(
                Sqrt | Exp | Ln | Sin | Cos | Tanh | Floor | Ceil | Trunc | Round | RoundTiesEven
            )
    )
}

impl Emitter<'_> {
    pub(super) fn arithmetic(&mut self, operation: &Operation, result: Scalar) -> Lanes {
        let inputs = self.all_components(&operation.operands);
        if self.plan.probes == crate::Probes::Check {
            self.check_overflow(operation, &inputs);
        }
        match (operation.opcode, inputs[0].scalar) {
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
            (Opcode::Select, &[condition, x, y]) => Some(self.code.select(condition, x, y)),
            (Opcode::Bitcast, &[x]) => Some(self.code.bitcast(scalar_type(result), x)),
            (Opcode::Cast, &[x]) => self.cast(types[0], x, result),
            (Opcode::Compare(op), &[x, y]) => {
                is_native(types[0]).then(|| self.compare(op, types[0], x, y))
            }
            (Opcode::Unary(UnaryOp::Not), &[x]) if result == Scalar::Bool => {
                Some(self.code.xor_imm(x, 1))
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
        let vector = match (operation.opcode, inputs) {
            (Opcode::Compare(op), [x, y]) => {
                return self.compare_lanes(op, operation, x, y);
            }
            (Opcode::Select, [condition, x, y]) => return Some(self.blend(condition, x, y)),
            // Only a NaN needs more than a shift.
            (Opcode::Cast, [x])
                if (x.scalar, result) == (Scalar::Bf16, Scalar::F32)
                    && !self.plan.exposed.contains(&operation.result?) =>
            {
                let halves = self.vector(x);
                let bits = self.code.shl_imm(halves, 16);
                self.code.bitcast(vector_type(result), bits)
            }
            (Opcode::Cast, [x]) => {
                let vector = self.vector(x);
                return Some(Lanes::vector(result, self.cast(x.scalar, vector, result)?));
            }
            (Opcode::Bitcast, [x]) => {
                let vector = self.vector(x);
                self.code.bitcast(vector_type(result), vector)
            }
            (opcode, _)
                if result == Scalar::Bool
                    && !inputs.iter().all(|x| matches!(x.form, Form::Vector(_))) =>
            {
                let bits: Vec<_> = inputs.iter().map(|input| self.bits(input)).collect();
                return self.common(opcode, result, &bits).map(Lanes::bits);
            }
            (Opcode::Binary(op @ (BinaryOp::Div | BinaryOp::Rem)), [x, y])
                if result.is_integer() =>
            {
                self.divide_lanes(op, x, y.as_uniform()?)
            }
            (Opcode::Binary(op), [x, amount]) if op.is_shift() => {
                let amount = amount.as_uniform().unwrap_or_else(|| self.vector(amount));
                let x = self.vector(x);
                self.common(operation.opcode, result, &[x, amount])?
            }
            (Opcode::Unary(op), [x]) if let Some(function) = self.vector_function(op, result) => {
                self.elementary(&function, x)
            }
            (opcode, _) => {
                let operands: Vec<_> = inputs.iter().map(|input| self.vector(input)).collect();
                self.common(opcode, result, &operands)?
            }
        };
        Some(Lanes::vector(result, self.normalize(result, vector)))
    }

    /// The operations whose instructions take scalars and vectors alike.
    pub(super) fn common(
        &mut self,
        opcode: Opcode,
        scalar: Scalar,
        values: &[Value],
    ) -> Option<Value> {
        match (opcode, values) {
            (Opcode::Unary(UnaryOp::Neg), &[x]) if is_half(scalar) => {
                Some(self.code.xor_imm(x, 0x8000))
            }
            (Opcode::Unary(UnaryOp::Abs), &[x]) if is_half(scalar) => {
                Some(self.code.and_imm(x, 0x7fff))
            }
            _ if !is_native(scalar) => None,
            (Opcode::Unary(op), &[x]) => self.unary(op, scalar, x),
            (Opcode::Binary(op), &[x, y]) if scalar.is_float() => self.float_binary(op, x, y),
            (Opcode::Binary(op), &[x, y]) => self.integer_binary(op, scalar, x, y),
            (Opcode::MulAdd, _) => Some(self.code.arithmetic(Arithmetic::MulAdd, values)),
            _ => None,
        }
    }

    /// Whether a value has just the bits of its type. A narrow type's vector has more.
    fn is_unextended(&self, scalar: Scalar, x: Value) -> bool {
        self.code.type_of(x).element().bytes() == scalar.size()
    }

    fn unary(&mut self, op: UnaryOp, scalar: Scalar, x: Value) -> Option<Value> {
        let counts = self.is_unextended(scalar, x);
        let op = match op {
            UnaryOp::Neg | UnaryOp::WrappingNeg => Arithmetic::Neg,
            UnaryOp::Abs | UnaryOp::WrappingAbs => Arithmetic::Abs,
            UnaryOp::Not => Arithmetic::Not,
            UnaryOp::CountOnes if counts => Arithmetic::CountOnes,
            UnaryOp::LeadingZeros if counts => Arithmetic::LeadingZeros,
            UnaryOp::TrailingZeros if counts => Arithmetic::TrailingZeros,
            UnaryOp::Sqrt => Arithmetic::Sqrt,
            UnaryOp::Floor => Arithmetic::Floor,
            UnaryOp::Ceil => Arithmetic::Ceil,
            UnaryOp::Trunc => Arithmetic::Trunc,
            UnaryOp::RoundTiesEven => Arithmetic::RoundTiesEven,
            UnaryOp::Round => return Some(self.round(scalar, x)),
            _ => return None,
        };
        Some(self.code.arithmetic(op, &[x]))
    }

    /// Ties go away from zero. Adding a whole half would also round up the greatest number below a half.
    fn round(&mut self, scalar: Scalar, x: Value) -> Value {
        let almost_half = Constant::float(scalar, 0.5).bits() - 1;
        let almost_half = self.code.constant(self.code.type_of(x), almost_half);
        let addend = self.copy_sign(almost_half, x);
        let sum = self.code.add(x, addend);
        self.code.arithmetic(Arithmetic::Trunc, &[sum])
    }

    fn copy_sign(&mut self, x: Value, y: Value) -> Value {
        let ty = self.code.type_of(x);
        let [magnitude, sign] = [x, y].map(|value| self.code.bitcast(ty.as_int(), value));
        let sign_bit = self.code.constant(ty.as_int(), 1 << (ty.element().bits() - 1));
        let bits = self.code.select_bits(sign_bit, sign, magnitude);
        self.code.bitcast(ty, bits)
    }

    fn float_binary(&mut self, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
        Some(match op {
            BinaryOp::Add => self.code.add(x, y),
            BinaryOp::Sub => self.code.sub(x, y),
            BinaryOp::Mul => self.code.mul(x, y),
            BinaryOp::Div => self.code.arithmetic(Arithmetic::Div { signed: true }, &[x, y]),
            BinaryOp::Copysign => self.copy_sign(x, y),
            // The hosts' own instructions yield NaN where Rust's methods ignore it.
            BinaryOp::Min | BinaryOp::Max => {
                let (winner, x_is_nan) =
                    (self.extreme(op, x, y), self.code.ucmp(CompareOp::Ne, x, x));
                self.code.select(x_is_nan, y, winner)
            }
            _ => return None,
        })
    }

    /// The lesser or the greater of two floats. It is `x` if they are equal, or if either is NaN.
    pub(super) fn extreme(&mut self, op: BinaryOp, x: Value, y: Value) -> Value {
        let op = if op == BinaryOp::Min {
            Arithmetic::Min { signed: true }
        } else {
            Arithmetic::Max { signed: true }
        };
        self.code.arithmetic(op, &[x, y])
    }

    fn integer_binary(
        &mut self,
        op: BinaryOp,
        scalar: Scalar,
        x: Value,
        y: Value,
    ) -> Option<Value> {
        use BinaryOp::*;
        let signed = scalar.is_signed();
        Some(match op {
            Add | WrappingAdd => self.code.add(x, y),
            Sub | WrappingSub => self.code.sub(x, y),
            Mul | WrappingMul => self.code.mul(x, y),
            And => self.code.and(x, y),
            Or => self.code.or(x, y),
            Xor => self.code.xor(x, y),
            Min if scalar == Scalar::Bool => self.code.and(x, y),
            Max if scalar == Scalar::Bool => self.code.or(x, y),
            Min => self.code.arithmetic(Arithmetic::Min { signed }, &[x, y]),
            Max => self.code.arithmetic(Arithmetic::Max { signed }, &[x, y]),
            SaturatingSub if !signed => {
                let larger = self.code.umax(x, y);
                self.code.sub(larger, y)
            }
            Shl | WrappingShl => self.shift(Arithmetic::Shl, scalar, x, y),
            Shr | WrappingShr => self.shift(Arithmetic::Shr { signed }, scalar, x, y),
            RotateLeft | RotateRight if self.is_unextended(scalar, x) => {
                let rest = self.code.neg(y);
                let [left, right] = if op == RotateLeft { [y, rest] } else { [rest, y] };
                let high = self.shift(Arithmetic::Shl, scalar, x, left);
                let low = self.shift(Arithmetic::Shr { signed: false }, scalar, x, right);
                self.code.or(high, low)
            }
            _ => return None,
        })
    }

    fn shift(&mut self, op: Arithmetic, scalar: Scalar, x: Value, amount: Value) -> Value {
        let ty = if self.code.type_of(amount).is_scalar() { I32 } else { self.code.type_of(x) };
        let amount = self.code.cast(amount, ty, false);
        let amount = self.code.and_imm(amount, i64::from(scalar.bits() - 1));
        self.code.arithmetic(op, &[x, amount])
    }

    fn scalar_only(&mut self, opcode: Opcode, scalar: Scalar, values: &[Value]) -> Option<Value> {
        match (opcode, values) {
            (Opcode::Unary(op), &[x]) if scalar == Scalar::F32 => self.scalar_function(op, x),
            (Opcode::Binary(op @ (BinaryOp::Div | BinaryOp::Rem)), &[x, y])
                if scalar.is_integer() =>
            {
                Some(self.divide(op, scalar, x, y))
            }
            _ => None,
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
        let mut arguments = vec![self.symbol(Arc::as_ptr(&operation).cast())];
        self.tables.scalar_operations.push(operation);
        arguments.extend(values.iter().map(|&value| self.word(value)));
        arguments.resize(4, arguments[0]);
        let bits = self.call_host(helper as *const (), &arguments, I64);
        self.scalar_from_word(result, bits)
    }
}
