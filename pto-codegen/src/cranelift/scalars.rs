//! Instructions on scalars, and the arithmetic that Cranelift spells alike for vectors.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{
    self as clif, AtomicRmwOp, Endianness, InstBuilder, MemFlagsData, Value,
};
use pto_ir::ir::CompareOp;
use smallvec::SmallVec;

use super::control::{Clif, call_host, part_type};
use crate::abi::Frame;
use crate::lanes::{Arithmetic, Conversion, Element, Op, Overflow, Stored, Type, Update};

/// For memory that is constant while the function runs, so that loads may move freely.
const UNCHANGING: MemFlagsData = MemFlagsData::trusted().with_readonly().with_can_move();
/// For accesses whose bounds were checked. Vectors need not be aligned.
pub(super) const CHECKED: MemFlagsData = MemFlagsData::new().with_notrap();

impl Clif<'_> {
    pub(super) fn on_scalars(
        &mut self,
        op: &Op,
        operands: &[(Value, Element)],
        result: Option<Element>,
    ) -> Option<Value> {
        let x: SmallVec<[Value; 6]> = operands.iter().map(|operand| operand.0).collect();
        let Some(ty) = result.map(|element| part_type(Type::Scalar(element))) else {
            self.effect(op, &x);
            return None;
        };
        let frame = self.frame;
        Some(match *op {
            Op::Constant(bits) => match result? {
                Element::F32 => self.ins().f32const(f32::from_bits(bits as u32)),
                Element::F64 => self.ins().f64const(f64::from_bits(bits)),
                _ => self.ins().iconst(ty, bits as i64),
            },
            Op::Arithmetic(op) => self.arithmetic(op, &x),
            Op::Compare { op, signed } => self.compare(op, signed, x[0], x[1]),
            Op::Overflows { op, signed } => match (op, signed) {
                (Overflow::Add, true) => self.ins().sadd_overflow(x[0], x[1]).1,
                (Overflow::Add, false) => self.ins().uadd_overflow(x[0], x[1]).1,
                (Overflow::Sub, true) => self.ins().ssub_overflow(x[0], x[1]).1,
                (Overflow::Sub, false) => self.ins().usub_overflow(x[0], x[1]).1,
                (Overflow::Mul, true) => self.ins().smul_overflow(x[0], x[1]).1,
                (Overflow::Mul, false) => self.ins().umul_overflow(x[0], x[1]).1,
            },
            Op::Select => self.select(x[0], x[1], x[2]),
            Op::Convert(conversion) => self.convert(conversion, x[0], ty),
            Op::Frame => frame,
            Op::Field(offset) => self.ins().load(ty, UNCHANGING, frame, offset as i32),
            Op::Argument(n) => {
                let field = offset_of!(Frame<'_>, invocation.arguments) as i32;
                let words = self.ins().load(I64, UNCHANGING, frame, field);
                self.ins().load(ty, UNCHANGING, words, 8 * n as i32)
            }
            Op::Symbol(n) => {
                let address = self.symbols[n as usize];
                self.ins().iconst(I64, address as i64)
            }
            Op::Address(slot) => {
                let slot = self.slots[slot.index()];
                self.ins().stack_addr(I64, slot, 0)
            }
            Op::Load { offset, .. } => self.ins().load(ty, CHECKED, x[0], offset as i32),
            Op::CanStore(_) => {
                let all = u32::MAX >> (32 - self.width);
                self.ins().icmp_imm_u(IntCC::Equal, x[0], i64::from(all))
            }
            Op::Gather(stored) => {
                let address = self.indexed(stored, x[0], x[1]);
                let narrow = part_type(Type::Scalar(Element::integer(stored.bytes)));
                let loaded = self.ins().load(
                    if stored.bytes < 4 { narrow } else { ty },
                    CHECKED,
                    address,
                    0,
                );
                self.convert(Conversion::Cast { signed: stored.signed }, loaded, ty)
            }
            Op::AtomicLoad => self.ins().atomic_load(ty, CHECKED, x[0]),
            Op::AtomicUpdate(update) => {
                let op = match update {
                    Update::Add => AtomicRmwOp::Add,
                    Update::Sub => AtomicRmwOp::Sub,
                    Update::Swap => AtomicRmwOp::Xchg,
                };
                self.ins().atomic_rmw(ty, CHECKED, op, x[0], x[1])
            }
            Op::CompareSwap => self.ins().atomic_cas(CHECKED, x[0], x[1], x[2]),
            Op::Call => call_host(&mut self.builder, x[0], &x[1..], Some(ty))?,
            _ => unreachable!("{op:?} yields no scalar"),
        })
    }

    fn effect(&mut self, op: &Op, x: &[Value]) {
        match *op {
            Op::Store { offset, .. } => _ = self.ins().store(CHECKED, x[0], x[1], offset as i32),
            Op::Scatter(stored) => {
                let address = self.indexed(stored, x[1], x[2]);
                match stored.bytes {
                    1 => self.ins().istore8(CHECKED, x[0], address, 0),
                    2 => self.ins().istore16(CHECKED, x[0], address, 0),
                    _ => self.ins().store(CHECKED, x[0], address, 0),
                };
            }
            Op::AtomicStore => _ = self.ins().atomic_store(CHECKED, x[0], x[1]),
            Op::Call => _ = call_host(&mut self.builder, x[0], &x[1..], None),
            Op::DispatchRarely => {
                let trampoline = self.trampoline.expect("a program with such a call has one");
                self.ins().call(trampoline, &x[1..]);
            }
            _ => unreachable!("{op:?} yields a value"),
        }
    }

    fn indexed(&mut self, stored: Stored, start: Value, index: Value) -> Value {
        let index = self.ins().uextend(I64, index);
        let offset = self.ins().ishl_imm_u(index, i64::from(stored.bytes.ilog2()));
        self.ins().iadd(start, offset)
    }

    pub(super) fn arithmetic(&mut self, op: Arithmetic, x: &[Value]) -> Value {
        let is_float = self.type_of(x[0]).lane_type().is_float();
        if let (Arithmetic::Min { .. } | Arithmetic::Max { .. }, true) = (op, is_float) {
            let [less, more] =
                if let Arithmetic::Min { .. } = op { [x[1], x[0]] } else { [x[0], x[1]] };
            let takes_second = self.ins().fcmp(FloatCC::LessThan, less, more);
            return self.select(takes_second, x[1], x[0]);
        }
        let ins = self.ins();
        match (op, is_float) {
            (Arithmetic::Add, true) => ins.fadd(x[0], x[1]),
            (Arithmetic::Add, false) => ins.iadd(x[0], x[1]),
            (Arithmetic::Sub, true) => ins.fsub(x[0], x[1]),
            (Arithmetic::Sub, false) => ins.isub(x[0], x[1]),
            (Arithmetic::Mul, true) => ins.fmul(x[0], x[1]),
            (Arithmetic::Mul, false) => ins.imul(x[0], x[1]),
            (Arithmetic::MulHigh, _) => ins.umulhi(x[0], x[1]),
            (Arithmetic::Div { .. }, true) => ins.fdiv(x[0], x[1]),
            (Arithmetic::Div { signed: true }, _) => ins.sdiv(x[0], x[1]),
            (Arithmetic::Div { signed: false }, _) => ins.udiv(x[0], x[1]),
            (Arithmetic::Rem { signed: true }, _) => ins.srem(x[0], x[1]),
            (Arithmetic::Rem { signed: false }, _) => ins.urem(x[0], x[1]),
            (Arithmetic::Min { signed: true }, _) => ins.smin(x[0], x[1]),
            (Arithmetic::Min { signed: false }, _) => ins.umin(x[0], x[1]),
            (Arithmetic::Max { signed: true }, _) => ins.smax(x[0], x[1]),
            (Arithmetic::Max { signed: false }, _) => ins.umax(x[0], x[1]),
            (Arithmetic::And, _) => ins.band(x[0], x[1]),
            (Arithmetic::Or, _) => ins.bor(x[0], x[1]),
            (Arithmetic::Xor, _) => ins.bxor(x[0], x[1]),
            (Arithmetic::Not, _) => ins.bnot(x[0]),
            (Arithmetic::Neg, true) => ins.fneg(x[0]),
            (Arithmetic::Neg, false) => ins.ineg(x[0]),
            (Arithmetic::Abs, true) => ins.fabs(x[0]),
            (Arithmetic::Abs, false) => ins.iabs(x[0]),
            (Arithmetic::Shl, _) => ins.ishl(x[0], x[1]),
            (Arithmetic::Shr { signed: true }, _) => ins.sshr(x[0], x[1]),
            (Arithmetic::Shr { signed: false }, _) => ins.ushr(x[0], x[1]),
            (Arithmetic::CountOnes, _) => ins.popcnt(x[0]),
            (Arithmetic::LeadingZeros, _) => ins.clz(x[0]),
            (Arithmetic::TrailingZeros, _) => ins.ctz(x[0]),
            (Arithmetic::Sqrt, _) => ins.sqrt(x[0]),
            (Arithmetic::Floor, _) => ins.floor(x[0]),
            (Arithmetic::Ceil, _) => ins.ceil(x[0]),
            (Arithmetic::Trunc, _) => ins.trunc(x[0]),
            (Arithmetic::RoundTiesEven, _) => ins.nearest(x[0]),
            (Arithmetic::MulAdd, _) => ins.fma(x[0], x[1], x[2]),
        }
    }

    pub(super) fn compare(&mut self, op: CompareOp, is_signed: bool, x: Value, y: Value) -> Value {
        let (float, signed) = match op {
            CompareOp::Eq => (FloatCC::Equal, IntCC::Equal),
            CompareOp::Ne => (FloatCC::NotEqual, IntCC::NotEqual),
            CompareOp::Lt => (FloatCC::LessThan, IntCC::SignedLessThan),
            CompareOp::Le => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
            CompareOp::Gt => (FloatCC::GreaterThan, IntCC::SignedGreaterThan),
            CompareOp::Ge => (FloatCC::GreaterThanOrEqual, IntCC::SignedGreaterThanOrEqual),
        };
        if self.type_of(x).lane_type().is_float() {
            return self.ins().fcmp(float, x, y);
        }
        self.ins().icmp(if is_signed { signed } else { signed.unsigned() }, x, y)
    }

    pub(super) fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        if !self.type_of(yes).is_vector() {
            return self.ins().select(condition, yes, no);
        }
        let mask = self.bitcast(self.type_of(yes), condition);
        self.ins().bitselect(mask, yes, no)
    }

    pub(super) fn bitcast(&mut self, to: clif::Type, value: Value) -> Value {
        if self.type_of(value) == to {
            return value;
        }
        self.ins().bitcast(to, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    /// Of a scalar, or of a vector whose elements keep their size.
    pub(super) fn convert(&mut self, conversion: Conversion, x: Value, to: clif::Type) -> Value {
        let from = self.type_of(x);
        let signed = match conversion {
            _ if from == to => return x,
            Conversion::Bitcast => return self.bitcast(to, x),
            Conversion::Cast { signed } => signed,
            Conversion::Truncate => true,
            Conversion::FromHalf(_) | Conversion::ToHalf(_) if !to.is_vector() => {
                let [from, to] = [from, to].map(|lane| lane.by(4).expect("it has 32 bits"));
                let vector = self.ins().splat(from, x);
                let converted = self.convert(conversion, vector, to);
                return self.ins().extractlane(converted, 0);
            }
            Conversion::FromHalf(half) => return self.widen_half(half, x),
            Conversion::ToHalf(half) => return self.narrow_half(half, x),
        };
        match (from.lane_type().is_float(), to.lane_type().is_float()) {
            (false, false) if to.bits() < from.bits() => self.ins().ireduce(to, x),
            (false, false) if signed => self.ins().sextend(to, x),
            (false, false) => self.ins().uextend(to, x),
            (true, true) if to == F32 => self.ins().fdemote(to, x),
            (true, true) => self.ins().fpromote(to, x),
            (false, true) if signed => self.ins().fcvt_from_sint(to, x),
            (false, true) if from == I32 => {
                let wide = self.ins().uextend(I64, x);
                self.ins().fcvt_from_sint(to, wide)
            }
            (false, true) => self.ins().fcvt_from_uint(to, x),
            (true, false) if signed => self.ins().fcvt_to_sint_sat(to, x),
            (true, false) => self.ins().fcvt_to_uint_sat(to, x),
        }
    }
}
