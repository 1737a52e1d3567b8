//! Division of integers. No host divides vectors, but a divisor that all lanes share becomes a factor.

use pto_ir::ir::{BinaryOp, CompareOp, Scalar};

use super::Emitter;
use super::forms::Lanes;
use crate::abi::Request;
use crate::lanes::{Arithmetic, I32, I64, Value};

impl Emitter<'_> {
    /// The quotient or the remainder of two scalars.
    pub(super) fn divide(&mut self, op: BinaryOp, scalar: Scalar, x: Value, y: Value) -> Value {
        let (signed, mut is_defined) =
            (scalar.is_signed(), self.code.ucmp_imm(CompareOp::Ne, y, 0));
        if signed {
            let x_differs = self.code.ucmp_imm(CompareOp::Ne, x, scalar.min_value() as i64);
            let y_differs = self.code.ucmp_imm(CompareOp::Ne, y, -1);
            let fits = self.code.or(x_differs, y_differs);
            is_defined = self.code.and(is_defined, fits);
        }
        self.require(is_defined, Request::DivisionFault, &[y]);
        let op = if op == BinaryOp::Div {
            Arithmetic::Div { signed }
        } else {
            Arithmetic::Rem { signed }
        };
        self.code.arithmetic(op, &[x, y])
    }

    /// The quotient or the remainder of each lane, as a vector.
    pub(super) fn divide_lanes(&mut self, op: BinaryOp, lanes: &Lanes, divisor: Value) -> Value {
        let (scalar, x, known) = (lanes.scalar, self.vector(lanes), self.code.known(divisor));
        match known.filter(|known| known.is_power_of_two() && !scalar.is_signed()) {
            Some(known) if op == BinaryOp::Div => return self.code.ushr_imm(x, known.ilog2()),
            Some(known) => return self.code.and_imm(x, (known - 1) as i64),
            None => {}
        }
        // This takes numbers of 32 bits, and a divisor for which no lane can fault.
        let by_factor = |this: &mut Self| {
            let (narrow, y) =
                (this.code.cast(x, I32, false), this.code.cast(divisor, I32, scalar.is_signed()));
            let mut result = match scalar.is_signed() && scalar.size() < 8 {
                true => this.signed_quotient(narrow, y),
                false => this.unsigned_quotient(narrow, y),
            };
            if op == BinaryOp::Rem {
                let y = this.code.splat(y);
                let multiple = this.code.mul(result, y);
                result = this.code.sub(narrow, multiple);
            }
            [this.code.cast(result, this.code.type_of(x), false)]
        };
        let by_lane = |this: &mut Self| {
            let [result] = this.each_lane(std::slice::from_ref(lanes), [scalar], |this, values| {
                [this.divide(op, scalar, values[0], divisor)]
            });
            [this.vector(&result)]
        };
        let greatest = scalar.max_value().min(u32::MAX.into()) as u64;
        if scalar.size() < 8 && known.is_some_and(|known| (1..=greatest).contains(&known)) {
            return by_factor(self)[0];
        }
        let below = self.code.add_imm(divisor, -1);
        let is_usual = self.code.ucmp_imm(CompareOp::Lt, below, greatest as i64);
        if scalar.size() < 8 {
            return self.either(is_usual, by_factor, |this| this.in_cold_blocks(by_lane))[0];
        }
        let upper_halves = self.code.ushr_imm(x, u32::BITS);
        let is_small = self.code.ucmp_imm(CompareOp::Eq, upper_halves, 0);
        let are_small = self.holds_in_active(is_small);
        let is_usual = self.code.and(is_usual, are_small);
        self.either(is_usual, by_factor, by_lane)[0]
    }

    /// The divisor is positive.
    fn signed_quotient(&mut self, x: Value, divisor: Value) -> Value {
        let magnitude = self.code.arithmetic(Arithmetic::Abs, &[x]);
        let (quotient, sign) =
            (self.unsigned_quotient(magnitude, divisor), self.code.shr_imm(x, 31, true));
        let flipped = self.code.xor(quotient, sign);
        self.code.sub(flipped, sign)
    }

    /// Granlund and Montgomery's method, from "Division by invariant integers using multiplication".
    fn unsigned_quotient(&mut self, x: Value, divisor: Value) -> Value {
        // With this the scalar division cannot trap, so it may be hoisted above the test for zero.
        let divisor = self.code.umax_imm(divisor, 1);
        let (below, all) = (self.code.add_imm(divisor, -1), self.code.integer(I32, 32));
        let unused = self.code.arithmetic(Arithmetic::LeadingZeros, &[below]);
        let (log, one) = (self.code.sub(all, unused), self.code.integer(I64, 1));
        let (power, divisor) = (self.code.shl(one, log), self.code.cast(divisor, I64, false));
        let excess = self.code.sub(power, divisor);
        let scaled = self.code.shl_imm(excess, u32::BITS);
        let factor = self.code.udiv(scaled, divisor);
        let factor = self.code.add(factor, one);
        let factor = self.code.cast(factor, I32, false);
        let first_shift = self.code.umin_imm(log, 1);
        let (last_shift, factor) = (self.code.sub(log, first_shift), self.code.splat(factor));

        let high = self.code.arithmetic(Arithmetic::MulHigh, &[x, factor]);
        let rest = self.code.sub(x, high);
        let rest = self.code.ushr(rest, first_shift);
        let sum = self.code.add(high, rest);
        self.code.ushr(sum, last_shift)
    }
}
