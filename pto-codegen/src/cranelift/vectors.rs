//! Instructions on vectors of 128 bits. A mask has all ones in each lane where it holds.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32X4, I8X16, I32, I32X4, I64X2};
use cranelift_codegen::ir::{self as clif, InstBuilder, Value};
use smallvec::SmallVec;

use super::control::{Clif, VECTOR_BYTES, part_type};
use super::scalars::CHECKED;
use crate::lanes::{Arithmetic, Conversion, Element, Op, Parts, Printer, Stored, Type};

impl Clif<'_> {
    /// An integer vector whose element `n` is `element(n)`.
    pub(super) fn vector_constant(
        &mut self,
        ty: clif::Type,
        element: impl Fn(u32) -> i64,
    ) -> Value {
        let size = ty.lane_type().bytes() as usize;
        let bytes: Vec<u8> = (0..ty.lane_count())
            .flat_map(|n| element(n).to_le_bytes().into_iter().take(size))
            .collect();
        let constant = self.builder.func.dfg.constants.insert(bytes.into());
        self.ins().vconst(ty, constant)
    }

    /// Picks the bytes of a vector of type `ty` from the 32 bytes of `low` and `high`.
    fn pick_bytes(
        &mut self,
        ty: clif::Type,
        [low, high]: [Value; 2],
        source: impl Fn(u8) -> u8,
    ) -> Value {
        let (low, high) = (self.bitcast(I8X16, low), self.bitcast(I8X16, high));
        let mask =
            self.builder.func.dfg.immediates.push((0..16).map(source).collect::<Vec<_>>().into());
        let picked = self.ins().shuffle(low, high, mask);
        self.bitcast(ty, picked)
    }

    fn load(&mut self, ty: clif::Type, stored: Stored, address: Value, offset: i32) -> Value {
        match (stored.bytes, stored.signed) {
            (1, signed) => {
                let bytes = self.ins().load(I32, CHECKED, address, offset);
                let bytes = self.ins().scalar_to_vector(I32X4, bytes);
                let bytes = self.bitcast(I8X16, bytes);
                (0..2).fold(bytes, |x, _| {
                    if signed { self.ins().swiden_low(x) } else { self.ins().uwiden_low(x) }
                })
            }
            (2, true) => self.ins().sload16x4(CHECKED, address, offset),
            (2, false) => self.ins().uload16x4(CHECKED, address, offset),
            _ => self.ins().load(ty, CHECKED, address, offset),
        }
    }

    fn multiply_high(&mut self, x: Value, y: Value) -> Value {
        let low = [x, y].map(|factor| self.ins().uwiden_low(factor));
        let high = [x, y].map(|factor| self.ins().uwiden_high(factor));
        let products = [low, high].map(|[x, y]| self.ins().imul(x, y));
        self.pick_bytes(I32X4, products, |byte| 4 + byte % 4 + byte / 4 * 8)
    }
}

impl Printer for Clif<'_> {
    type Part = Value;

    fn register_bytes(&self) -> u32 {
        VECTOR_BYTES
    }

    fn scalar(
        &mut self,
        op: &Op,
        operands: &[(Value, Element)],
        result: Option<Element>,
    ) -> Option<Value> {
        self.on_scalars(op, operands, result)
    }

    fn vector(&mut self, op: &Op, operands: &[(Value, Type)], result: Type) -> Option<Value> {
        use Arithmetic::{CountOnes, LeadingZeros, MulHigh, Shl, Shr, TrailingZeros};
        let x: SmallVec<[Value; 4]> = operands.iter().map(|operand| operand.0).collect();
        let ty = part_type(result);
        Some(match *op {
            Op::Constants(ref numbers) => self.vector_constant(ty, |n| numbers[n as usize]),
            Op::Splat => self.ins().splat(ty, x[0]),
            Op::Arithmetic(CountOnes | LeadingZeros | TrailingZeros) => return None,
            Op::Arithmetic(Shl | Shr { .. }) if !operands[1].1.is_scalar() => return None,
            Op::Arithmetic(MulHigh) => self.multiply_high(x[0], x[1]),
            Op::Arithmetic(op) => self.arithmetic(op, &x),
            Op::Compare { op, signed } => self.compare(op, signed, x[0], x[1]),
            Op::Select => self.select(x[0], x[1], x[2]),
            Op::Convert(Conversion::Cast { .. }) if ty.lane_bits() == 64 => return None,
            Op::Convert(conversion) => self.convert(conversion, x[0], ty),
            Op::Load { stored, offset } => self.load(ty, stored, x[0], offset as i32),
            _ => return None,
        })
    }

    /// `CanStore` accepts only all lanes, so their bits can be ignored.
    fn store(&mut self, op: &Op, operands: &[(Value, Type)], _: u32) {
        let (&Op::Store { stored, offset }, &[(mut part, _), (address, _), ..]) = (op, operands)
        else {
            unreachable!("it is a store")
        };
        if let size @ (1 | 2) = stored.bytes as u8 {
            let ty = if size == 1 { I32X4 } else { I64X2 };
            let packed =
                self.pick_bytes(ty, [part; 2], |byte| (byte / size * 4 + byte % size) % 16);
            part = self.ins().extractlane(packed, 0);
        }
        self.ins().store(CHECKED, part, address, offset as i32);
    }

    fn widen(&mut self, signed: bool, &x: &Value, from: Type, to: Type) -> Option<[Value; 2]> {
        Some(match (from.element().is_float(), to.element().is_float()) {
            (false, false) if signed => [self.ins().swiden_low(x), self.ins().swiden_high(x)],
            (false, false) => [self.ins().uwiden_low(x), self.ins().uwiden_high(x)],
            (true, true) => {
                let high = self.pick_bytes(F32X4, [x; 2], |byte| 8 + byte % 8);
                [x, high].map(|half| self.ins().fvpromote_low(half))
            }
            _ => return None,
        })
    }

    fn narrow(&mut self, parts: &[Value], from: Type, to: Type) -> Option<Value> {
        let pair = [parts[0], parts[1]];
        match (from.element().is_float(), to.element().is_float()) {
            (false, false) => Some(self.pick_bytes(I32X4, pair, |byte| byte % 4 + byte / 4 * 8)),
            (true, true) => {
                let halves = pair.map(|part| self.ins().fvdemote(part));
                Some(self.pick_bytes(F32X4, halves, |byte| byte % 8 + byte / 8 * 16))
            }
            _ => None,
        }
    }

    fn extract(&mut self, &part: &Value, _: Element, lane: u32) -> Value {
        self.ins().extractlane(part, lane as u8)
    }

    fn assemble(&mut self, element: Element, lanes: &[Value]) -> Value {
        let first = self.ins().scalar_to_vector(part_type(Type::Vector(element)), lanes[0]);
        let others = lanes.iter().zip(0..).skip(1);
        others.fold(first, |vector, (&lane, n)| self.ins().insertlane(vector, lane, n))
    }

    fn permute(&mut self, element: Element, [&low, &high]: [&Value; 2], sources: &[u32]) -> Value {
        let size = element.bytes() as u8;
        self.pick_bytes(self.type_of(low), [low, high], |byte| {
            sources[usize::from(byte / size)] as u8 * size + byte % size
        })
    }

    fn shuffle(&mut self, _: &[Value], _: &Value) -> Option<Value> {
        None
    }

    fn mask(&mut self, &bits: &Value, first_lane: u32) -> Value {
        let bits = self.ins().splat(I32X4, bits);
        let own_bit = self.vector_constant(I32X4, |n| 1 << (first_lane + n));
        let found = self.ins().band(bits, own_bit);
        self.ins().icmp(IntCC::Equal, found, own_bit)
    }

    fn bits(&mut self, mask: &[Value]) -> Value {
        let mut parts = Parts::from_slice(mask);
        // Packing first makes fewer moves from vector to integer registers.
        while parts.len() > 1 && self.type_of(parts[0]) != I8X16 {
            parts = parts.chunks(2).map(|pair| self.ins().snarrow(pair[0], pair[1])).collect();
        }
        let low = self.ins().vhigh_bits(I32, parts[0]);
        let Some(&high) = parts.get(1) else { return low };
        let high = self.ins().vhigh_bits(I32, high);
        let high = self.ins().ishl_imm_u(high, 16);
        self.ins().bor(low, high)
    }
}
