//! Comparisons.

use pto_ir::ir::{CompareOp, Operation, Scalar};

use super::Emitter;
use super::arithmetic::is_native;
use super::forms::{Lanes, scalar_type};
use crate::lanes::{Arithmetic, I32, I64, Value};

impl Emitter<'_> {
    /// Compares two scalars or two vectors.
    pub(super) fn compare(&mut self, op: CompareOp, scalar: Scalar, x: Value, y: Value) -> Value {
        self.code.compare(op, scalar.is_signed(), x, y)
    }

    pub(super) fn compare_lanes(
        &mut self,
        op: CompareOp,
        Operation { operands, result, .. }: &Operation,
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
            // Mostly the whole group lies below the limit. A branch on that is cheaper than the bits.
            let (scalar, others) = (x.scalar, i64::from(self.plan.width - 1));
            let least = self.code.integer(scalar_type(scalar), scalar.min_value() as i64 + others);
            let reach = self
                .code
                .arithmetic(Arithmetic::Max { signed: scalar.is_signed() }, &[limit, least]);
            let starts = self.code.add_imm(reach, -others);
            let is_below = self.compare(CompareOp::Lt, scalar, first, starts);
            let holds_below = matches!(op, CompareOp::Lt | CompareOp::Le | CompareOp::Ne);
            let may_wrap = !self.uniformity.stays_in_range(operand)
                && !matches!(op, CompareOp::Eq | CompareOp::Ne);
            self.usual_outcomes.extend(result.map(|result| (result, (is_below, holds_below))));
            let bits = self.either(
                is_below,
                |this| [this.code.integer(I32, -i64::from(holds_below))],
                |this| {
                    this.mark_cold();
                    if !may_wrap {
                        return [this.compare_sequence(op, scalar, first, limit)];
                    }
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
