//! Votes, shuffles and reductions. A function that has any runs a whole warp as one group.

use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{
    BinaryOp, CompareOp, Constant, Opcode, Operand, Reduction, Scalar, Shuffle, Vote,
};

use super::Emitter;
use super::forms::{Form, Lanes};
use crate::lanes::{I32, Op, Value};

impl Emitter<'_> {
    pub(super) fn vote(&mut self, vote: Vote, predicate: Operand) -> Lanes {
        let (predicate, active) = (self.lanes(predicate), self.active_bits());
        let bits = self.bits(&predicate);
        let ballot = self.code.and(bits, active);
        let outcome = match vote {
            Vote::Ballot => return Lanes::uniform(Scalar::U32, ballot),
            Vote::All => self.code.ucmp(CompareOp::Eq, ballot, active),
            Vote::Any => self.code.ucmp_imm(CompareOp::Ne, ballot, 0),
        };
        Lanes::uniform(Scalar::Bool, outcome)
    }

    pub(super) fn shuffle(&mut self, shuffle: Shuffle, operands: &[Operand]) -> Lanes {
        let mut inputs = self.all_components(operands);
        let scalar = inputs[0].scalar;
        if inputs.iter().all(|input| input.as_uniform().is_some()) {
            return inputs.swap_remove(0);
        }
        let own = Lanes {
            scalar: Scalar::U32,
            form: Form::Affine { base: self.code.integer(I32, 0), stride: 1 },
        };
        let [own, selector, width] = [&own, &inputs[1], &inputs[2]].map(|lanes| self.vector(lanes));
        let (sources, x) =
            (self.source_lane(shuffle, own, selector, width), self.elements(&inputs[0]));
        let area = self.scratch_area(0);
        let shuffled = self.code.value(Op::Shuffle, &[x, sources, area], self.code.type_of(x));
        self.lanes_of_elements(scalar, shuffled)
    }

    /// In a loop over lanes: the lane that this one reads, given its selector and its width.
    pub(super) fn own_source_lane(&mut self, shuffle: Shuffle, values: &[Value]) -> Value {
        let lane = self.current_lane();
        self.source_lane(shuffle, lane, values[0], values[1])
    }

    fn source_lane(
        &mut self,
        shuffle: Shuffle,
        lane: Value,
        selector: Value,
        width: Value,
    ) -> Value {
        let last = self.code.add_imm(width, -1);
        let (segment, offset) = (self.code.and_not(lane, last), self.code.and(lane, last));
        let (source, room) = match shuffle {
            Shuffle::Index => {
                let offset = self.code.and(selector, last);
                (self.code.or(segment, offset), self.code.integer(self.code.type_of(lane), -1))
            }
            Shuffle::Up => (self.code.sub(lane, selector), offset),
            Shuffle::Down => (self.code.add(lane, selector), self.code.sub(last, offset)),
            Shuffle::Xor => (self.code.xor(lane, selector), last),
        };
        let exists = self.code.ucmp(CompareOp::Le, selector, room);
        let source = self.code.select(exists, source, lane);
        // Hand-written IR may give any width.
        self.code.and_imm(source, i64::from(WARP_SIZE - 1))
    }

    pub(super) fn reduce(&mut self, reduction: Reduction, value: Operand) -> Lanes {
        let (value, scalar) = (self.lanes(value), self.scalar_of(value));
        let (op, integer, float) = match reduction {
            Reduction::Add => (BinaryOp::Add, 0, -0.0),
            Reduction::Min => (BinaryOp::Min, scalar.max_value(), f64::INFINITY),
            Reduction::Max => (BinaryOp::Max, scalar.min_value(), f64::NEG_INFINITY),
        };
        let neutral = if scalar.is_float() {
            Constant::float(scalar, float)
        } else {
            Constant::integer(scalar, integer)
        };
        let (neutral, mut counted) = (self.lanes(neutral.into()), self.active_bits());
        // A NaN is ignored, unless there is nothing else. To leave it out first keeps each step short.
        let ignores_nan = scalar.is_float() && op != BinaryOp::Add;
        if ignores_nan {
            let vector = self.vector(&value);
            let is_number = self.code.ucmp(CompareOp::Eq, vector, vector);
            let numbers = self.code.bits_of(is_number);
            counted = self.code.and(counted, numbers);
        }
        let contributions = self.blend(&Lanes::bits(counted), &value, &neutral);
        // This order fixes the bits of a sum of floats, whatever the host's vectors.
        let total =
            [4, 8, 16, 2, 1].into_iter().fold(self.vector(&contributions), |total, distance| {
                let others = self.code.permute(total, |lane| lane ^ distance);
                match ignores_nan {
                    true => self.extreme(op, total, others),
                    false => self
                        .common(Opcode::Binary(op), scalar, &[total, others])
                        .expect("reductions take native types"),
                }
            });
        let mut total = self.code.first_lane(total);
        if ignores_nan {
            let nan = self.constant(Constant::float(scalar, f64::NAN));
            total = self.code.select(counted, total, nan);
        }
        Lanes::uniform(scalar, total)
    }
}
