//! Loads, stores and slices. Every one checks its bounds.
//!
//! When the lanes address consecutive elements, one check covers them all and vectors move them.
//! Other indices into one buffer take a gather or a scatter. Anything else, including every access that
//! will fault, goes lane by lane.

use pto_ir::ir::{Access, CompareOp, Constant, Opcode, Operand, Operation, Scalar};

use super::forms::{Form, Lanes, scalar_type, vector_type};
use super::{Components, Emitter};
use crate::abi::Request;
use crate::analysis::{Poll, Shape};
use crate::device::Touch;
use crate::lanes::{I8, I64, Op, Stored, Value};

/// A group's access that may turn out to be to consecutive elements.
pub(super) struct Run {
    /// Whether it is, and all of them are in bounds.
    pub(super) holds: Value,
    pub(super) address: Value,
}

/// Whether the lanes make a plain access to different elements of one buffer.
fn is_vector_access(access: Access, element: Scalar, inputs: &[Lanes]) -> bool {
    let is_uniform = [0, 1, 2].map(|n| inputs[n].as_uniform().is_some());
    access == Access::Plain && element != Scalar::Bool && is_uniform == [true, true, false]
}

pub(super) fn stored(element: Scalar) -> Stored {
    Stored { bytes: element.size(), signed: element.is_signed() }
}

impl<'a> Emitter<'a> {
    /// With probes, tells the device of an access: `address`, and perhaps the old and the new value.
    pub(super) fn observe(&mut self, touch: Touch, element: Scalar, is_run: bool, words: &[Value]) {
        if self.plan.probes.sees_accesses() {
            self.request(Request::Observe { touch, element, is_run }, words);
        }
    }

    /// A sentinel is a constant or a parameter, so all lanes have the same.
    pub(super) fn sentinel(&mut self, sentinel: Option<Operand>) -> Option<Value> {
        self.lanes(sentinel?).as_uniform()
    }

    pub(super) fn load(
        &mut self,
        access: Access,
        (reading, sentinel): Poll,
        buffer: Operand,
        index: Operand,
    ) -> Lanes {
        let touch = if access == Access::Plain { Touch::Load } else { Touch::Poll(reading) };
        let sentinel = self.sentinel(sentinel);
        let (element, inputs) = (self.scalar_of(buffer), self.access_inputs(buffer, index));
        let by_lane = |this: &mut Self| {
            let [loaded] = this.map_lanes(&inputs, [element], |this, values| {
                let (address, ty) =
                    (this.checked_address(buffer, inputs[2].scalar, values), scalar_type(element));
                if access == Access::Plain {
                    this.observe(touch, element, false, &[address]);
                    return [this.code.load(ty, address, 0)];
                }
                let bits = this.code.value(Op::AtomicLoad, &[address], ty.as_int());
                this.note_poll(address, element);
                this.observe(
                    touch,
                    element,
                    false,
                    &[address, bits, bits, sentinel.unwrap_or(bits)],
                );
                [this.code.bitcast(ty, bits)]
            });
            loaded
        };
        if !is_vector_access(access, element, &inputs) {
            return by_lane(self);
        }
        let by_lane = |this: &mut Self| {
            let loaded = by_lane(this);
            [this.vector(&loaded)]
        };
        let scattered = |this: &mut Self| this.gather_or(element, &inputs, by_lane);
        // Inactive lanes may load too: the elements exist, and nothing uses them.
        let [loaded] = match self.run(element, &inputs) {
            None => scattered(self),
            Some(run) => {
                let whole = |this: &mut Self| {
                    this.observe(touch, element, true, &[run.address]);
                    let load = Op::Load { stored: stored(element), offset: 0 };
                    [this.code.value(load, &[run.address], vector_type(element))]
                };
                self.either(run.holds, whole, scattered)
            }
        };
        Lanes::vector(element, loaded)
    }

    pub(super) fn store(
        &mut self,
        access: Access,
        buffer: Operand,
        index: Operand,
        value: Operand,
    ) {
        let (element, mut inputs) = (self.scalar_of(buffer), self.access_inputs(buffer, index));
        inputs.push(self.lanes(value));
        self.note_effect(None);
        let by_lane = |this: &mut Self| {
            this.map_lanes(&inputs, [], |this, values| {
                let address = this.checked_address(buffer, inputs[2].scalar, values);
                if access == Access::Plain {
                    this.code.store(values[3], address, 0);
                    this.observe(Touch::Store, element, false, &[address]);
                } else {
                    let ty = scalar_type(element).as_int();
                    let (old, bits) =
                        (this.code.load(ty, address, 0), this.code.bitcast(ty, values[3]));
                    this.code.effect(Op::AtomicStore, &[bits, address]);
                    this.observe(Touch::Publish, element, false, &[address, old, bits]);
                }
                []
            });
            []
        };
        if !is_vector_access(access, element, &inputs) {
            by_lane(self);
            return;
        }
        let scattered = |this: &mut Self| this.scatter_or(&inputs, by_lane);
        let Some(run) = self.run(element, &inputs) else {
            scattered(self);
            return;
        };
        // A blend would write inactive lanes' elements back, and so race with their owners.
        let (stored, active) = (stored(element), self.active_bits());
        let can_store = self.code.value(Op::CanStore(stored), &[active], I8);
        let is_whole = self.code.and(run.holds, can_store);
        let whole = |this: &mut Self| {
            let value = this.vector(&inputs[3]);
            this.code.effect(Op::Store { stored, offset: 0 }, &[value, run.address, active]);
            this.observe(Touch::Store, element, true, &[run.address]);
            []
        };
        self.either(is_whole, whole, scattered);
    }

    /// The buffer's address and length, and the index.
    fn access_inputs(&mut self, buffer: Operand, index: Operand) -> Vec<Lanes> {
        // `b[i as usize]` is `b[i]`, and `i` may be affine where the wider value is not.
        let narrower = self.definition_in_phase(index).and_then(|definition| {
            let (&source, wide) = (definition.operands.first()?, self.scalar_of(index));
            let is_same_index = definition.opcode == Opcode::Cast
                && self.scalar_of(source).is_integer()
                && (wide.is_signed() || !self.scalar_of(source).is_signed())
                && wide.size() == 8;
            (is_same_index && self.uniformity.shape(index) == Shape::Varying).then_some(source)
        });
        let narrower = narrower.filter(|&source| self.uniformity.shape(source) != Shape::UNIFORM);
        self.all_components(&[buffer, narrower.unwrap_or(index)])
    }

    /// The address of one element, from the values of [`access_inputs`](Self::access_inputs).
    pub(super) fn checked_address(
        &mut self,
        buffer: Operand,
        index_type: Scalar,
        values: &[Value],
    ) -> Value {
        let position = self.code.cast(values[2], I64, index_type.is_signed());
        let fits = self.code.ucmp(CompareOp::Lt, position, values[1]);
        self.require(fits, Request::IndexFault(self.buffer_info(buffer), index_type), &values[..3]);
        self.offset_address(values[0], position, self.scalar_of(buffer))
    }

    pub(super) fn offset_address(
        &mut self,
        start: Value,
        position: Value,
        element: Scalar,
    ) -> Value {
        let offset = self.code.mul_imm(position, i64::from(element.size()));
        self.code.add(start, offset)
    }

    /// `None` if the indices cannot be consecutive.
    fn run(&mut self, element: Scalar, inputs: &[Lanes]) -> Option<Run> {
        let index = &inputs[2];
        let (first, is_consecutive) = match index.form {
            Form::Affine { base, stride: 1 } => (base, None),
            Form::Vector(indices) if index.scalar.size() >= 4 => {
                let base = self.code.first_lane(indices);
                let expected = self.vector(&Lanes {
                    scalar: index.scalar,
                    form: Form::Affine { base, stride: 1 },
                });
                (base, Some(self.same_bits(indices, expected)))
            }
            _ => return None,
        };
        let Run { holds, address } = self.stretch(element, inputs, first, self.plan.width)?;
        Some(Run { holds: is_consecutive.map_or(holds, |it| self.code.and(holds, it)), address })
    }

    /// The `count` elements from the index `first` on.
    pub(super) fn stretch(
        &mut self,
        element: Scalar,
        inputs: &[Lanes],
        first: Value,
        count: u32,
    ) -> Option<Run> {
        let (start, len, index) =
            (inputs[0].as_uniform()?, inputs[1].as_uniform()?, inputs[2].scalar);
        let (position, holds) = self.all_below(index, first, count, len);
        Some(Run { holds, address: self.offset_address(start, position, element) })
    }

    /// The index `first` as a position, and whether the `count` indices from it on are all below `len`.
    pub(super) fn all_below(
        &mut self,
        index: Scalar,
        first: Value,
        count: u32,
        len: Value,
    ) -> (Value, Value) {
        // Capping the length at the index type's range also rules out a wrap within the stretch.
        let reach = self.code.umin_imm(len, (index.max_value() + 1).min(i64::MAX.into()) as i64);
        let reach = self.code.umax_imm(reach, (count - 1).into());
        let starts = self.code.add_imm(reach, 1 - i64::from(count));
        let position = self.code.cast(first, I64, index.is_signed());
        (position, self.code.ucmp(CompareOp::Lt, position, starts))
    }

    pub(super) fn slice(&mut self, operands: &[Operand]) -> Components {
        let (inputs, buffer) = (self.all_components(operands), operands[0]);
        let one_lane = |this: &mut Self, values: &[Value]| {
            let start = this.code.cast(values[2], I64, inputs[2].scalar.is_signed());
            let rest = this.code.sub(values[1], start);
            let len = values.get(3).copied().unwrap_or(rest);
            let start_fits = this.code.ucmp(CompareOp::Le, start, values[1]);
            let len_fits = this.code.ucmp(CompareOp::Le, len, rest);
            let fits = this.code.and(start_fits, len_fits);
            this.require(
                fits,
                Request::SliceFault(this.buffer_info(buffer), inputs[2].scalar),
                values,
            );
            [this.offset_address(values[0], start, this.scalar_of(buffer)), len]
        };
        let (address, len, start) = match &inputs[..] {
            [address, len, start] if start.as_uniform().is_none() => (address, len, start),
            _ => return self.map_lanes(&inputs, [Scalar::Usize; 2], one_lane).into(),
        };
        // The results do not come from the loop over lanes, so they cost nothing if unused.
        let [addresses, lens, starts] = [address, len, start].map(|lanes| self.vector(lanes));
        let starts =
            self.cast(start.scalar, starts, Scalar::Usize).expect("an index is an integer");
        let (rests, zero) =
            (self.code.sub(lens, starts), self.code.integer(vector_type(Scalar::Usize), 0));
        let signs = self.code.or(starts, rests);
        let fits = self.code.compare(CompareOp::Ge, true, signs, zero);
        let all_fit = self.holds_in_active(fits);
        self.unless(all_fit, |this| {
            this.in_cold_blocks(|this| this.each_lane(&inputs, [Scalar::Usize; 2], one_lane));
        });
        let offsets = self.code.shl_imm(starts, self.scalar_of(buffer).size().ilog2());
        [self.code.add(addresses, offsets), rests]
            .map(|vector| Lanes::vector(Scalar::Usize, vector))
            .into()
    }

    /// The first element of `buffer`, as a buffer and its [`access_inputs`](Self::access_inputs). That
    /// of `b.at(i)` is `b[i]`, which needs no address and length for each lane.
    pub(super) fn first_element(&mut self, buffer: Operand) -> (Operand, Vec<Lanes>) {
        let (buffer, index) = match self.definition_in_phase(buffer) {
            Some(Operation { opcode: Opcode::Slice, operands, .. }) if operands.len() == 2 => {
                (operands[0], operands[1])
            }
            _ => (buffer, Constant::from_bits(Scalar::Usize, 0).into()),
        };
        (buffer, self.access_inputs(buffer, index))
    }

    /// The operation that defined `operand`. It is `None` for a value that is carried across a
    /// barrier, since the operation's own operands may not be.
    pub(super) fn definition_in_phase(&self, operand: Operand) -> Option<&'a Operation> {
        self.definitions[operand.value().filter(|&value| self.carried[value].is_none())?]
    }

    pub(super) fn reinterpret(&mut self, buffer: Operand, to: Scalar) -> Components {
        let (inputs, from) = (self.components(buffer), self.scalar_of(buffer));
        let cast = self.map_lanes(&inputs, [Scalar::Usize; 2], |this, values| {
            let excess = this.code.and_imm(values[0], i64::from(to.size() - 1));
            let is_aligned = this.code.ucmp_imm(CompareOp::Eq, excess, 0);
            this.require(is_aligned, Request::CastFault(this.buffer_info(buffer), to), values);
            let bytes = this.code.mul_imm(values[1], i64::from(from.size()));
            [values[0], this.code.ushr_imm(bytes, to.size().ilog2())]
        });
        cast.into()
    }
}
