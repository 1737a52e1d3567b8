//! Comparisons.

use pto_ir::ir::{CompareOp, Operand, Scalar};

use super::Emitter;
use super::arithmetic::is_native;
use super::forms::{Lanes, scalar_type};
use crate::lanes::{I32, I64, Value};

impl Emitter<'_> {
    /// Compares two scalars or two vectors.
    pub(super) fn compare(&mut self, op: CompareOp, scalar: Scalar, x: Value, y: Value) -> Value {
        self.code.compare(op, scalar.is_signed(), x, y)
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
            if self.uniformity.stays_in_range(operand)
                || matches!(op, CompareOp::Eq | CompareOp::Ne)
            {
                return Some(Lanes::bits(self.compare_sequence(op, scalar, first, limit)));
            }
            let last_start = self.code.integer(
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
        let [left, right] = [x, y].map(|lanes| self.elements(lanes));
        Lanes::vector(Scalar::Bool, self.compare(op, x.scalar, left, right))
    }

    /// Compares `first + lane` with `limit` in scalar code. This is the `i < n` of most kernels.
    fn compare_sequence(
        &mut self,
        op: CompareOp,
        scalar: Scalar,
        first: Value,
        limit: Value,
    ) -> Value {
        let distance = self.code.sub(limit, first);
        let distance = self.code.cast(distance, I64, false);
        let below = self.first_lanes(distance);
        let (none, is_ahead) =
            (self.code.integer(I32, 0), self.compare(CompareOp::Le, scalar, first, limit));
        // If the limit lies beyond the group, this bit lies beyond its lanes.
        let equal = self.code.add_imm(below, 1);
        let bits = match op {
            CompareOp::Eq | CompareOp::Ne => equal,
            CompareOp::Lt | CompareOp::Ge => self.code.select(is_ahead, below, none),
            CompareOp::Le | CompareOp::Gt => {
                let up_to = self.code.or(below, equal);
                self.code.select(is_ahead, up_to, none)
            }
        };
        if matches!(op, CompareOp::Ne | CompareOp::Ge | CompareOp::Gt) {
            self.code.not(bits)
        } else {
            bits
        }
    }
}
