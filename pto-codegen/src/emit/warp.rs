//! Votes, shuffles and reductions. A function that has any runs a whole warp as one group.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{InstBuilder, Value};
use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{BinaryOp, Constant, Opcode, Operand, Reduction, Scalar, Shuffle, Vote};

use super::Emitter;
use super::lanes::{Lanes, Parts, vector_type};

impl Emitter<'_> {
    pub(super) fn vote(&mut self, vote: Vote, predicate: Operand) -> Lanes {
        let (predicate, active) = (self.lanes(predicate), self.active_bits());
        let bits = self.bits(&predicate);
        let ballot = self.ins().band(bits, active);
        let outcome = match vote {
            Vote::Ballot => return Lanes::uniform(Scalar::U32, ballot),
            Vote::All => self.ins().icmp(IntCC::Equal, ballot, active),
            Vote::Any => self.ins().icmp_imm_u(IntCC::NotEqual, ballot, 0),
        };
        Lanes::uniform(Scalar::Bool, outcome)
    }

    pub(super) fn shuffle(&mut self, shuffle: Shuffle, operands: &[Operand]) -> Lanes {
        let mut inputs = self.all_components(operands);
        let scalar = inputs[0].scalar;
        if inputs.iter().all(|input| input.as_uniform().is_some()) {
            return inputs.swap_remove(0);
        }
        // As vectors it is spilled to the first scratch area, where any lane can be read.
        inputs[0] = Lanes::vectors(scalar, self.vectors(&inputs[0]));
        let [shuffled] = self.each_lane(&inputs, [scalar], |this, values| {
            let (source, area) =
                (this.source_lane(shuffle, values[1], values[2]), this.scratch_area(0));
            [this.load_element(scalar, area, source)]
        });
        shuffled
    }

    pub(super) fn source_lane(&mut self, shuffle: Shuffle, selector: Value, width: Value) -> Value {
        let (lane, last) = (self.current_lane(), self.ins().iadd_imm_s(width, -1));
        let (segment, offset) = (self.ins().band_not(lane, last), self.ins().band(lane, last));
        let (source, room) = match shuffle {
            Shuffle::Index => {
                let offset = self.ins().band(selector, last);
                (self.ins().bor(segment, offset), self.integer(I32, -1))
            }
            Shuffle::Up => (self.ins().isub(lane, selector), offset),
            Shuffle::Down => (self.ins().iadd(lane, selector), self.ins().isub(last, offset)),
            Shuffle::Xor => (self.ins().bxor(lane, selector), last),
        };
        let exists = self.ins().icmp(IntCC::UnsignedLessThanOrEqual, selector, room);
        let source = self.ins().select(exists, source, lane);
        // Hand-written IR may give any width.
        self.ins().band_imm_u(source, i64::from(WARP_SIZE - 1))
    }

    pub(super) fn reduce(&mut self, reduction: Reduction, value: Operand) -> Lanes {
        let (value, scalar) = (self.lanes(value), self.scalar_of(value));
        let (op, integer, float) = match reduction {
            Reduction::Add => (BinaryOp::Add, 0, -0.0),
            Reduction::Min => (BinaryOp::Min, scalar.max_value(), f64::NAN),
            Reduction::Max => (BinaryOp::Max, scalar.min_value(), f64::NAN),
        };
        let neutral = if scalar.is_float() {
            Constant::float(scalar, float)
        } else {
            Constant::integer(scalar, integer)
        };
        let (neutral, active) = (self.lanes(neutral.into()), Lanes::bits(self.active_bits()));
        let contributions = self.blend(&active, &value, &neutral);
        let combine = |this: &mut Self, x, y| {
            this.common(Opcode::Binary(op), scalar, &[x, y]).expect("reductions take native types")
        };
        let mut parts = self.vectors(&contributions);
        while parts.len() > 1 {
            parts = parts.chunks(2).map(|pair| combine(self, pair[0], pair[1])).collect::<Parts>();
        }
        let total = [8, 4].into_iter().fold(parts[0], |total, distance| {
            let others =
                self.pick_bytes(vector_type(scalar), [total, total], |byte| byte ^ distance);
            combine(self, total, others)
        });
        Lanes::uniform(scalar, self.ins().extractlane(total, 0))
    }
}
