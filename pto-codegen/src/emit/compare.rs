//! Comparisons.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use pto_ir::ir::{CompareOp, Operand, Scalar};

use super::Emitter;
use super::arithmetic::is_native;
use super::lanes::{Lanes, Parts, scalar_type};

impl Emitter<'_> {
    /// Compares two scalars or two vectors.
    pub(super) fn compare(&mut self, op: CompareOp, scalar: Scalar, x: Value, y: Value) -> Value {
        let (float, signed) = match op {
            CompareOp::Eq => (FloatCC::Equal, IntCC::Equal),
            CompareOp::Ne => (FloatCC::NotEqual, IntCC::NotEqual),
            CompareOp::Lt => (FloatCC::LessThan, IntCC::SignedLessThan),
            CompareOp::Le => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
            CompareOp::Gt => (FloatCC::GreaterThan, IntCC::SignedGreaterThan),
            CompareOp::Ge => (FloatCC::GreaterThanOrEqual, IntCC::SignedGreaterThanOrEqual),
        };
        if scalar.is_float() {
            return self.ins().fcmp(float, x, y);
        }
        self.ins().icmp(if scalar.is_signed() { signed } else { signed.unsigned() }, x, y)
    }

    pub(super) fn compare_lanes(
        &mut self,
        op: CompareOp,
        operands: &[Operand],
        x: &Lanes,
        y: &Lanes,
    ) -> Option<Lanes> {
        if !is_native(x.scalar) {
            return None;
        }
        for (op, operand, sequence, bound) in
            [(op, operands[0], x, y), (op.swapped(), operands[1], y, x)]
        {
            let (Some(first), Some(limit)) = (sequence.base_with_stride(1), bound.as_uniform())
            else {
                continue;
            };
            let scalar = x.scalar;
            if self.uniformity.never_wraps(operand) || matches!(op, CompareOp::Eq | CompareOp::Ne) {
                return Some(Lanes::bits(self.compare_sequence(op, scalar, first, limit)));
            }
            let last_start = self.integer(
                scalar_type(scalar),
                (scalar.max_value() - i128::from(self.plan.width - 1)) as i64,
            );
            let stays_in_range = self.compare(CompareOp::Le, scalar, first, last_start);
            let bits = self.either(
                stays_in_range,
                |this| [this.compare_sequence(op, scalar, first, limit)],
                |this| {
                    this.mark_cold();
                    let result = this.compare_vectors(op, sequence, bound);
                    [this.bits(&result)]
                },
            );
            return Some(Lanes::bits(bits[0]));
        }
        Some(self.compare_vectors(op, x, y))
    }

    fn compare_vectors(&mut self, op: CompareOp, x: &Lanes, y: &Lanes) -> Lanes {
        let pairs = self.vectors(x).into_iter().zip(self.vectors(y));
        let masks: Parts =
            pairs.map(|(left, right)| self.compare(op, x.scalar, left, right)).collect();
        Lanes::vectors(
            Scalar::Bool,
            if x.scalar.size() == 8 { self.narrow_parts(&masks) } else { masks },
        )
    }

    /// Compares `first + lane` with `limit` in scalar code. This is the `i < n` of most kernels.
    fn compare_sequence(
        &mut self,
        op: CompareOp,
        scalar: Scalar,
        first: Value,
        limit: Value,
    ) -> Value {
        let distance = self.ins().isub(limit, first);
        let distance = self.resize(distance, I64, false);
        let below = self.first_lanes(distance);
        let (none, is_ahead) =
            (self.integer(I32, 0), self.compare(CompareOp::Le, scalar, first, limit));
        // If the limit lies beyond the group, this bit lies beyond its lanes.
        let equal = self.ins().iadd_imm_u(below, 1);
        let bits = match op {
            CompareOp::Eq | CompareOp::Ne => equal,
            CompareOp::Lt | CompareOp::Ge => self.ins().select(is_ahead, below, none),
            CompareOp::Le | CompareOp::Gt => {
                let up_to = self.ins().bor(below, equal);
                self.ins().select(is_ahead, up_to, none)
            }
        };
        if matches!(op, CompareOp::Ne | CompareOp::Ge | CompareOp::Gt) {
            self.ins().bnot(bits)
        } else {
            bits
        }
    }
}
