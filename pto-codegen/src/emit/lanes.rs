//! How a scalar of every lane is held in host registers.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{
    F32, F32X4, F64, F64X2, I8, I8X16, I16, I32, I32X4, I64, I64X2,
};
use cranelift_codegen::ir::{
    Endianness, InstBuilder, MemFlagsData, StackSlot, StackSlotData, StackSlotKind, Type, Value,
};
use cranelift_frontend::FunctionBuilder;
use pto_ir::ir::Scalar;
use smallvec::{SmallVec, smallvec};

use super::{CHECKED, Emitter};

pub(super) const VECTOR_BYTES: u32 = 16;

/// 128-bit vectors, lowest lanes first.
pub(super) type Parts = SmallVec<[Value; 4]>;

#[derive(Clone)]
pub(super) struct Lanes {
    pub(super) scalar: Scalar,
    pub(super) form: Form,
}

#[derive(Clone)]
pub(super) enum Form {
    /// Lane `n` holds `base + n * stride`.
    Affine { base: Value, stride: i64 },
    /// Types of less than 32 bits are extended to 32, and `true` is all ones.
    Vectors(Parts),
    /// A `bool` for each lane, as one bit each of an `i32`.
    Bits(Value),
}

impl Lanes {
    pub(super) fn uniform(scalar: Scalar, base: Value) -> Self {
        Self { scalar, form: Form::Affine { base, stride: 0 } }
    }

    pub(super) fn vectors(scalar: Scalar, parts: Parts) -> Self {
        Self { scalar, form: Form::Vectors(parts) }
    }

    pub(super) fn bits(bits: Value) -> Self {
        Self { scalar: Scalar::Bool, form: Form::Bits(bits) }
    }

    /// Lane 0's value, if the lanes step by `stride`.
    pub(super) fn base_with_stride(&self, wanted: i64) -> Option<Value> {
        match self.form {
            Form::Affine { base, stride } if stride == wanted => Some(base),
            _ => None,
        }
    }

    pub(super) fn as_uniform(&self) -> Option<Value> {
        self.base_with_stride(0)
    }
}

/// The type of one scalar in a register. The 16-bit floats and pairs are held as bits.
pub(super) fn scalar_type(scalar: Scalar) -> Type {
    match (scalar, scalar.size()) {
        (Scalar::F32, _) => F32,
        (Scalar::F64, _) => F64,
        (_, 1) => I8,
        (_, 2) => I16,
        (_, 4) => I32,
        _ => I64,
    }
}

pub(super) fn vector_type(scalar: Scalar) -> Type {
    match scalar_type(scalar) {
        F32 => F32X4,
        F64 => F64X2,
        I64 => I64X2,
        _ => I32X4,
    }
}

pub(super) fn stack_slot(builder: &mut FunctionBuilder<'_>, bytes: u32) -> StackSlot {
    builder.create_sized_stack_slot(StackSlotData::new(
        StackSlotKind::ExplicitSlot,
        bytes,
        VECTOR_BYTES.ilog2() as u8,
    ))
}

impl Emitter<'_> {
    pub(super) fn part_count(&self, scalar: Scalar) -> u32 {
        self.plan.width / vector_type(scalar).lane_count()
    }

    pub(super) fn bitcast(&mut self, to: Type, value: Value) -> Value {
        if self.type_of(value) == to {
            return value;
        }
        self.ins().bitcast(to, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    /// Truncates or extends an integer.
    pub(super) fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        match self.type_of(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.ins().ireduce(to, value),
            std::cmp::Ordering::Less if signed => self.ins().sextend(to, value),
            std::cmp::Ordering::Less => self.ins().uextend(to, value),
        }
    }

    /// An integer vector whose element `n` is `element(n)`.
    pub(super) fn vector_constant(&mut self, ty: Type, element: impl Fn(u32) -> i64) -> Value {
        let size = ty.lane_type().bytes() as usize;
        let bytes: Vec<u8> = (0..ty.lane_count())
            .flat_map(|n| element(n).to_le_bytes().into_iter().take(size))
            .collect();
        let constant = self.builder.func.dfg.constants.insert(bytes.into());
        self.ins().vconst(ty, constant)
    }

    /// Picks the bytes of a vector of type `ty` from the 32 bytes of `low` and `high`.
    pub(super) fn pick_bytes(
        &mut self,
        ty: Type,
        [low, high]: [Value; 2],
        source: impl Fn(u8) -> u8,
    ) -> Value {
        let (low, high) = (self.bitcast(I8X16, low), self.bitcast(I8X16, high));
        let mask =
            self.builder.func.dfg.immediates.push((0..16).map(source).collect::<Vec<_>>().into());
        let picked = self.ins().shuffle(low, high, mask);
        self.bitcast(ty, picked)
    }

    /// A scalar as it stands in a vector.
    pub(super) fn widen_to_element(&mut self, scalar: Scalar, value: Value) -> Value {
        match scalar {
            Scalar::Bool => self.ins().bmask(I32, value),
            _ if scalar.size() < 4 => self.resize(value, I32, scalar.is_signed()),
            _ => value,
        }
    }

    /// Restores the extension of a narrow type after arithmetic in 32 bits.
    pub(super) fn normalize(&mut self, scalar: Scalar, vector: Value) -> Value {
        if scalar.size() >= 4 || scalar == Scalar::Bool {
            return vector;
        }
        let unused = i64::from(32 - scalar.bits());
        let high = self.ins().ishl_imm_u(vector, unused);
        if scalar.is_signed() {
            self.ins().sshr_imm_u(high, unused)
        } else {
            self.ins().ushr_imm_u(high, unused)
        }
    }

    pub(super) fn vectors(&mut self, lanes: &Lanes) -> Parts {
        let (ty, count) = (vector_type(lanes.scalar), self.part_count(lanes.scalar));
        let first_lanes = (0..count).map(|part| part * ty.lane_count());
        match lanes.form {
            Form::Vectors(ref parts) => parts.clone(),
            Form::Affine { base, stride } => {
                let base = self.widen_to_element(lanes.scalar, base);
                let base = self.ins().splat(ty, base);
                if stride == 0 {
                    return smallvec![base; count as usize];
                }
                let part = |first: u32| {
                    let offsets =
                        self.vector_constant(ty, |n| stride.wrapping_mul((first + n).into()));
                    let sum = self.ins().iadd(base, offsets);
                    self.normalize(lanes.scalar, sum)
                };
                first_lanes.map(part).collect()
            }
            Form::Bits(bits) => {
                let bits = self.ins().splat(ty, bits);
                let part = |first: u32| {
                    let own_bit = self.vector_constant(ty, |n| 1 << (first + n));
                    let found = self.ins().band(bits, own_bit);
                    self.ins().icmp(IntCC::Equal, found, own_bit)
                };
                first_lanes.map(part).collect()
            }
        }
    }

    /// A `bool` of every lane, as bits. Those of inactive lanes mean nothing.
    pub(super) fn bits(&mut self, lanes: &Lanes) -> Value {
        let parts = match &lanes.form {
            Form::Bits(bits) => return *bits,
            Form::Affine { base, .. } => return self.ins().bmask(I32, *base),
            Form::Vectors(parts) => parts,
        };
        let mut parts = parts.clone();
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

    /// `yes` in the lanes where `mask` holds, and `no` in the others.
    pub(super) fn blend(&mut self, mask: &Lanes, yes: &Lanes, no: &Lanes) -> Lanes {
        if yes.scalar == Scalar::Bool {
            let [mask, yes, no] = [mask, yes, no].map(|lanes| self.bits(lanes));
            return Lanes::bits(self.ins().bitselect(mask, yes, no));
        }
        let mut masks = self.vectors(mask);
        if yes.scalar.size() == 8 {
            masks = self.widen_parts(&masks, true);
        }
        let (ty, yes_parts, no_parts) =
            (vector_type(yes.scalar), self.vectors(yes), self.vectors(no));
        let parts = masks.into_iter().zip(yes_parts).zip(no_parts).map(|((mask, yes), no)| {
            let mask = self.bitcast(ty, mask);
            self.ins().bitselect(mask, yes, no)
        });
        Lanes::vectors(yes.scalar, parts.collect())
    }

    /// The bits of the first `count` lanes. `count` is unsigned, and may exceed the width.
    pub(super) fn first_lanes(&mut self, count: Value) -> Value {
        let count = self.resize(count, I64, false);
        let (width, one) = (self.integer(I64, self.plan.width.into()), self.integer(I64, 1));
        let count = self.ins().umin(count, width);
        let next_bit = self.ins().ishl(one, count);
        let bits = self.ins().isub(next_bit, one);
        self.ins().ireduce(I32, bits)
    }

    pub(super) fn active_bits(&mut self) -> Value {
        self.builder.use_var(self.active)
    }

    pub(super) fn all_active(&mut self) -> Value {
        let (active, all) = (self.active_bits(), u32::MAX >> (32 - self.plan.width));
        self.ins().icmp_imm_u(IntCC::Equal, active, i64::from(all))
    }

    /// The lane on whose behalf scalar code runs.
    pub(super) fn current_lane(&mut self) -> Value {
        self.lane.unwrap_or_else(|| {
            let active = self.active_bits();
            self.ins().ctz(active)
        })
    }

    /// The address of the `n`th scratch area, which has room for any value of every lane.
    pub(super) fn scratch_area(&mut self, n: usize) -> Value {
        while self.scratch.len() <= n {
            self.scratch.push(stack_slot(&mut self.builder, self.plan.width * 8));
        }
        let slot = self.scratch[n];
        self.ins().stack_addr(I64, slot, 0)
    }

    pub(super) fn store_vectors(&mut self, lanes: &Lanes, address: Value) {
        for (part, offset) in
            self.vectors(lanes).into_iter().zip((0..).step_by(VECTOR_BYTES as usize))
        {
            self.ins().store(CHECKED, part, address, offset);
        }
    }

    pub(super) fn load_vectors(&mut self, scalar: Scalar, address: Value) -> Lanes {
        let offsets = (0..self.part_count(scalar)).map(|part| (part * VECTOR_BYTES) as i32);
        Lanes::vectors(
            scalar,
            offsets
                .map(|offset| self.ins().load(vector_type(scalar), CHECKED, address, offset))
                .collect(),
        )
    }

    fn element_address(&mut self, scalar: Scalar, vectors: Value, lane: Value) -> Value {
        let lane = self.resize(lane, I64, false);
        let offset =
            self.ins().imul_imm_u(lane, i64::from(vector_type(scalar).lane_type().bytes()));
        self.ins().iadd(vectors, offset)
    }

    /// One lane of the vectors stored at `vectors`.
    pub(super) fn load_element(&mut self, scalar: Scalar, vectors: Value, lane: Value) -> Value {
        let address = self.element_address(scalar, vectors, lane);
        let value = self.ins().load(scalar_type(scalar), CHECKED, address, 0);
        if scalar == Scalar::Bool { self.ins().band_imm_u(value, 1) } else { value }
    }

    pub(super) fn store_element(
        &mut self,
        scalar: Scalar,
        vectors: Value,
        lane: Value,
        value: Value,
    ) {
        let (address, element) =
            (self.element_address(scalar, vectors, lane), self.widen_to_element(scalar, value));
        self.ins().store(CHECKED, element, address, 0);
    }

    /// Puts the inputs that are vectors where [`lane_values`](Self::lane_values) finds them.
    pub(super) fn spill(&mut self, inputs: &[Lanes]) {
        for (n, input) in
            inputs.iter().enumerate().filter(|(_, input)| matches!(input.form, Form::Vectors(_)))
        {
            let area = self.scratch_area(n);
            self.store_vectors(input, area);
        }
    }

    /// What one lane holds in each of the inputs that were just spilled.
    pub(super) fn lane_values(&mut self, inputs: &[Lanes], lane: Value) -> Vec<Value> {
        let value = |(n, input): (usize, &Lanes)| match input.form {
            Form::Affine { base, stride: 0 } => base,
            Form::Affine { base, stride } => {
                let ty = scalar_type(input.scalar);
                let (lane, stride) = (self.resize(lane, ty, false), self.integer(ty, stride));
                let offset = self.ins().imul(lane, stride);
                self.ins().iadd(base, offset)
            }
            Form::Vectors(_) => {
                let area = self.scratch_area(n);
                self.load_element(input.scalar, area, lane)
            }
            Form::Bits(bits) => {
                let shifted = self.ins().ushr(bits, lane);
                let bit = self.ins().band_imm_u(shifted, 1);
                self.ins().ireduce(I8, bit)
            }
        };
        inputs.iter().enumerate().map(value).collect()
    }

    /// The inputs of the first active lane.
    pub(super) fn first_lane_values(&mut self, inputs: &[Lanes]) -> Vec<Value> {
        self.spill(inputs);
        let lane = self.current_lane();
        self.lane_values(inputs, lane)
    }

    /// Runs scalar code for each active lane in turn. Whatever has no vector form ends up here.
    pub(super) fn each_lane<const N: usize>(
        &mut self,
        inputs: &[Lanes],
        outputs: [Scalar; N],
        body: impl FnOnce(&mut Self, &[Value]) -> [Value; N],
    ) -> [Lanes; N] {
        if self.plan.width == 1 {
            return self.map_lanes(inputs, outputs, body);
        }
        self.spill(inputs);
        let areas: [_; N] = std::array::from_fn(|n| self.scratch_area(inputs.len() + n));
        let (turn, done, active) =
            (self.builder.create_block(), self.builder.create_block(), self.active_bits());
        let waiting = self.builder.append_block_param(turn, I32);
        self.ins().brif(active, turn, &[active.into()], done, &[]);

        self.builder.switch_to_block(turn);
        let lane = self.ins().ctz(waiting);
        self.lane = Some(lane);
        let values = self.lane_values(inputs, lane);
        for (n, result) in body(self, &values).into_iter().enumerate() {
            self.store_element(outputs[n], areas[n], lane, result);
        }
        self.lane = None;
        let below = self.ins().iadd_imm_s(waiting, -1);
        let rest = self.ins().band(waiting, below);
        self.ins().brif(rest, turn, &[rest.into()], done, &[]);

        self.builder.seal_block(turn);
        self.enter(done);
        std::array::from_fn(|n| self.load_vectors(outputs[n], areas[n]))
    }

    /// Like [`each_lane`](Self::each_lane), but runs only once if every lane has the same inputs.
    pub(super) fn map_lanes<const N: usize>(
        &mut self,
        inputs: &[Lanes],
        outputs: [Scalar; N],
        body: impl FnOnce(&mut Self, &[Value]) -> [Value; N],
    ) -> [Lanes; N] {
        let Some(values) = inputs.iter().map(Lanes::as_uniform).collect::<Option<Vec<_>>>() else {
            return self.each_lane(inputs, outputs, body);
        };
        let results = body(self, &values);
        std::array::from_fn(|n| Lanes::uniform(outputs[n], results[n]))
    }
}
