//! The forms in which a scalar of every lane is held, and code that goes lane by lane.

use pto_ir::ir::{CompareOp, Scalar};

use super::Emitter;
use crate::lanes::{Edge, Element, F32, F64, I8, I32, I64, Op, Type, Value};

#[derive(Clone)]
pub(super) struct Lanes {
    pub(super) scalar: Scalar,
    pub(super) form: Form,
}

#[derive(Clone)]
pub(super) enum Form {
    /// Lane `n` holds `base + n * stride`.
    Affine { base: Value, stride: i64 },
    /// Types of less than 32 bits are extended to 32, and a `bool` is a mask.
    Vector(Value),
    /// A `bool` for each lane, as one bit each of an `i32`.
    Bits(Value),
}

impl Lanes {
    pub(super) fn uniform(scalar: Scalar, base: Value) -> Self {
        Self { scalar, form: Form::Affine { base, stride: 0 } }
    }

    pub(super) fn vector(scalar: Scalar, vector: Value) -> Self {
        Self { scalar, form: Form::Vector(vector) }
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
    match scalar {
        Scalar::F32 => F32,
        Scalar::F64 => F64,
        _ => Type::Scalar(Element::integer(scalar.size())),
    }
}

/// The type of a vector in memory. There, `true` is all ones.
pub(super) fn vector_type(scalar: Scalar) -> Type {
    Type::Vector(if scalar.size() < 4 { Element::I32 } else { scalar_type(scalar).element() })
}

impl Emitter<'_> {
    /// A scalar as it stands in a vector.
    pub(super) fn widen_to_element(&mut self, scalar: Scalar, value: Value) -> Value {
        match scalar {
            Scalar::Bool => self.code.ones_if(I32, value),
            _ if scalar.size() < 4 => self.code.cast(value, I32, scalar.is_signed()),
            _ => value,
        }
    }

    /// Restores the extension of a narrow type after arithmetic in 32 bits.
    pub(super) fn normalize(&mut self, scalar: Scalar, vector: Value) -> Value {
        if scalar.size() >= 4 || scalar == Scalar::Bool {
            return vector;
        }
        if !scalar.is_signed() {
            return self.code.and_imm(vector, (1 << scalar.bits()) - 1);
        }
        let high = self.code.shl_imm(vector, 32 - scalar.bits());
        self.code.shr_imm(high, 32 - scalar.bits(), true)
    }

    /// A vector, or a mask if the lanes hold a `bool`.
    pub(super) fn vector(&mut self, lanes: &Lanes) -> Value {
        match lanes.form {
            Form::Vector(vector) => vector,
            Form::Affine { base, stride } if lanes.scalar != Scalar::Bool => {
                let base = self.widen_to_element(lanes.scalar, base);
                let base = self.code.splat(base);
                if stride == 0 {
                    return base;
                }
                let element = vector_type(lanes.scalar).element();
                let offsets = self.code.constants(element, |n| stride.wrapping_mul(n.into()));
                let sum = self.code.add(base, offsets);
                self.normalize(lanes.scalar, sum)
            }
            Form::Affine { .. } | Form::Bits(_) => {
                let bits = self.bits(lanes);
                self.code.value(Op::ToMask, &[bits], Type::Mask)
            }
        }
    }

    /// The lanes as they stand in memory.
    pub(super) fn elements(&mut self, lanes: &Lanes) -> Value {
        let vector = self.vector(lanes);
        match lanes.scalar {
            Scalar::Bool => self.code.ones_if(vector_type(Scalar::Bool), vector),
            _ => vector,
        }
    }

    /// The reverse of [`elements`](Self::elements).
    pub(super) fn lanes_of_elements(&mut self, scalar: Scalar, elements: Value) -> Lanes {
        match scalar {
            Scalar::Bool => Lanes::vector(scalar, self.code.ucmp_imm(CompareOp::Ne, elements, 0)),
            _ => Lanes::vector(scalar, elements),
        }
    }

    /// A `bool` of every lane, as bits. Those of inactive lanes mean nothing.
    pub(super) fn bits(&mut self, lanes: &Lanes) -> Value {
        match lanes.form {
            Form::Bits(bits) => bits,
            Form::Affine { base, .. } => self.code.ones_if(I32, base),
            Form::Vector(mask) => self.code.bits_of(mask),
        }
    }

    /// `yes` in the lanes where `mask` holds, and `no` in the others.
    pub(super) fn blend(&mut self, mask: &Lanes, yes: &Lanes, no: &Lanes) -> Lanes {
        if yes.scalar == Scalar::Bool {
            let [mask, yes, no] = [mask, yes, no].map(|lanes| self.bits(lanes));
            return Lanes::bits(self.code.select_bits(mask, yes, no));
        }
        let [mask, taken, others] = [mask, yes, no].map(|lanes| self.vector(lanes));
        Lanes::vector(yes.scalar, self.code.select(mask, taken, others))
    }

    /// A bit for each lane of the group.
    pub(super) fn every_lane(&mut self) -> Value {
        self.code.integer(I32, (u32::MAX >> (32 - self.plan.width)).into())
    }

    fn has_every_lane(&mut self, bits: Value) -> Value {
        let all = self.every_lane();
        self.code.ucmp(CompareOp::Eq, bits, all)
    }

    /// Whether a mask holds in every lane, active or not.
    pub(super) fn holds_in_all(&mut self, mask: Value) -> Value {
        let bits = self.code.bits_of(mask);
        self.has_every_lane(bits)
    }

    pub(super) fn holds_in_active(&mut self, mask: Value) -> Value {
        let (active, bits) = (self.active_bits(), self.code.bits_of(mask));
        let others = self.code.and_not(active, bits);
        self.code.ucmp_imm(CompareOp::Eq, others, 0)
    }

    /// The bits of the first `count` lanes. `count` is unsigned, and may exceed the width.
    pub(super) fn first_lanes(&mut self, count: Value) -> Value {
        let count = self.code.cast(count, I64, false);
        let (width, one) =
            (self.code.integer(I64, self.plan.width.into()), self.code.integer(I64, 1));
        let count = self.code.umin(count, width);
        let next_bit = self.code.shl(one, count);
        let bits = self.code.sub(next_bit, one);
        self.code.cast(bits, I32, false)
    }

    pub(super) fn active_bits(&mut self) -> Value {
        self.code.get(self.active)
    }

    pub(super) fn all_active(&mut self) -> Value {
        let active = self.active_bits();
        self.has_every_lane(active)
    }

    /// The lane on whose behalf scalar code runs.
    pub(super) fn current_lane(&mut self) -> Value {
        self.lane.unwrap_or_else(|| {
            let active = self.active_bits();
            self.code.trailing_zeros(active)
        })
    }

    /// The address of the `n`th scratch area, which has room for any value of every lane.
    pub(super) fn scratch_area(&mut self, n: usize) -> Value {
        while self.scratch.len() <= n {
            self.scratch.push(self.code.create_slot(self.plan.width * 8));
        }
        let slot = self.scratch[n];
        self.code.address(slot)
    }

    pub(super) fn store_vector(&mut self, lanes: &Lanes, address: Value) {
        let elements = self.elements(lanes);
        self.code.store(elements, address, 0);
    }

    pub(super) fn load_vector(&mut self, scalar: Scalar, address: Value) -> Lanes {
        let elements = self.code.load(vector_type(scalar), address, 0);
        self.lanes_of_elements(scalar, elements)
    }

    fn element_address(&mut self, scalar: Scalar, vector: Value, lane: Value) -> Value {
        let lane = self.code.cast(lane, I64, false);
        let offset = self.code.mul_imm(lane, i64::from(vector_type(scalar).element().bytes()));
        self.code.add(vector, offset)
    }

    /// One lane of the vector that is stored at the address `vector`.
    pub(super) fn load_element(&mut self, scalar: Scalar, vector: Value, lane: Value) -> Value {
        let address = self.element_address(scalar, vector, lane);
        let value = self.code.load(scalar_type(scalar), address, 0);
        if scalar == Scalar::Bool { self.code.and_imm(value, 1) } else { value }
    }

    pub(super) fn store_element(
        &mut self,
        scalar: Scalar,
        vector: Value,
        lane: Value,
        value: Value,
    ) {
        let (address, element) =
            (self.element_address(scalar, vector, lane), self.widen_to_element(scalar, value));
        self.code.store(element, address, 0);
    }

    /// Puts the inputs that are vectors where [`lane_values`](Self::lane_values) finds them.
    pub(super) fn spill(&mut self, inputs: &[Lanes]) {
        for (n, input) in
            inputs.iter().enumerate().filter(|(_, input)| matches!(input.form, Form::Vector(_)))
        {
            let area = self.scratch_area(n);
            self.store_vector(input, area);
        }
    }

    /// What one lane holds in each of the inputs that were just spilled.
    pub(super) fn lane_values(&mut self, inputs: &[Lanes], lane: Value) -> Vec<Value> {
        let value = |(n, input): (usize, &Lanes)| match input.form {
            Form::Affine { base, stride: 0 } => base,
            Form::Affine { base, stride } => {
                let ty = scalar_type(input.scalar);
                let (lane, stride) =
                    (self.code.cast(lane, ty, false), self.code.integer(ty, stride));
                let offset = self.code.mul(lane, stride);
                self.code.add(base, offset)
            }
            Form::Vector(_) => {
                let area = self.scratch_area(n);
                self.load_element(input.scalar, area, lane)
            }
            Form::Bits(bits) => {
                let shifted = self.code.ushr(bits, lane);
                let bit = self.code.and_imm(shifted, 1);
                self.code.cast(bit, I8, false)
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
            (self.code.create_block(), self.code.create_block(), self.active_bits());
        let waiting = self.code.append_parameter(turn, I32);
        self.code.branch(active, Edge { target: turn, arguments: [active][..].into() }, done);

        self.code.switch_to_block(turn);
        let lane = self.code.trailing_zeros(waiting);
        self.lane = Some(lane);
        let values = self.lane_values(inputs, lane);
        for (n, result) in body(self, &values).into_iter().enumerate() {
            self.store_element(outputs[n], areas[n], lane, result);
        }
        self.lane = None;
        let below = self.code.add_imm(waiting, -1);
        let rest = self.code.and(waiting, below);
        self.code.branch(rest, Edge { target: turn, arguments: [rest][..].into() }, done);

        self.enter(done);
        std::array::from_fn(|n| self.load_vector(outputs[n], areas[n]))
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
