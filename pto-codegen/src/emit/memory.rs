//! Loads, stores and slices. Every one checks its bounds.
//!
//! When the lanes address consecutive elements, one check covers them all and vectors move them.
//! Anything else, including every access that will fault, goes lane by lane.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8X16, I32, I32X4, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use pto_ir::ir::{Access, Constant, Opcode, Operand, Operation, Scalar};

use super::lanes::{Form, Lanes, Parts, scalar_type};
use super::{CHECKED, Components, Emitter};
use crate::abi::Request;
use crate::analysis::{Poll, Shape};
use crate::device::Touch;

/// A group's access that may turn out to be to consecutive elements.
struct Run {
    /// Whether it is, and all of them are in bounds.
    holds: Value,
    address: Value,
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
                    return [this.ins().load(ty, CHECKED, address, 0)];
                }
                let bits = this.ins().atomic_load(ty.as_int(), CHECKED, address);
                this.note_poll(address, element);
                this.observe(
                    touch,
                    element,
                    false,
                    &[address, bits, bits, sentinel.unwrap_or(bits)],
                );
                [this.bitcast(ty, bits)]
            });
            loaded
        };
        // Inactive lanes may load too: the elements exist, and nothing uses them.
        let Some(run) = self.run(access, element, &inputs) else { return by_lane(self) };
        let parts = self.either(
            run.holds,
            |this| {
                this.observe(touch, element, true, &[run.address]);
                this.load_run(element, run.address)
            },
            |this| {
                if inputs[2].base_with_stride(1).is_some() {
                    this.mark_cold();
                }
                let loaded = by_lane(this);
                this.vectors(&loaded)
            },
        );
        Lanes::vectors(element, parts)
    }

    pub(super) fn store(
        &mut self,
        access: Access,
        buffer: Operand,
        index: Operand,
        value: Operand,
    ) {
        let (element, mut inputs) = (self.scalar_of(buffer), self.access_inputs(buffer, index));
        let run = self.run(access, element, &inputs);
        inputs.push(self.lanes(value));
        self.note_effect(None);
        let by_lane = |this: &mut Self| {
            this.map_lanes(&inputs, [], |this, values| {
                let address = this.checked_address(buffer, inputs[2].scalar, values);
                if access == Access::Plain {
                    this.ins().store(CHECKED, values[3], address, 0);
                    this.observe(Touch::Store, element, false, &[address]);
                } else {
                    let ty = scalar_type(element).as_int();
                    let (old, bits) =
                        (this.ins().load(ty, CHECKED, address, 0), this.bitcast(ty, values[3]));
                    this.ins().atomic_store(CHECKED, bits, address);
                    this.observe(Touch::Publish, element, false, &[address, old, bits]);
                }
                []
            });
        };
        let Some(run) = run else { return by_lane(self) };
        // A blend would write inactive lanes' elements back, and so race with their owners.
        let all_active = self.all_active();
        let is_whole = self.ins().band(run.holds, all_active);
        let whole = |this: &mut Self| {
            this.store_run(&inputs[3], run.address);
            this.observe(Touch::Store, element, true, &[run.address]);
            []
        };
        self.either(is_whole, whole, |this| {
            by_lane(this);
            []
        });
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
        let position = self.resize(values[2], I64, index_type.is_signed());
        let fits = self.ins().icmp(IntCC::UnsignedLessThan, position, values[1]);
        self.require(fits, Request::IndexFault(self.buffer_info(buffer), index_type), &values[..3]);
        self.offset_address(values[0], position, self.scalar_of(buffer))
    }

    fn offset_address(&mut self, start: Value, position: Value, element: Scalar) -> Value {
        let offset = self.ins().imul_imm_u(position, i64::from(element.size()));
        self.ins().iadd(start, offset)
    }

    fn run(&mut self, access: Access, element: Scalar, inputs: &[Lanes]) -> Option<Run> {
        let (start, len, index) = (inputs[0].as_uniform()?, inputs[1].as_uniform()?, &inputs[2]);
        let (first, is_consecutive) = match &index.form {
            _ if access == Access::Volatile => return None,
            Form::Affine { base, stride: 1 } => (*base, None),
            Form::Vectors(parts) if index.scalar.size() >= 4 => {
                let base = self.ins().extractlane(parts[0], 0);
                let expected = self.vectors(&Lanes {
                    scalar: index.scalar,
                    form: Form::Affine { base, stride: 1 },
                });
                let equal: Parts = parts
                    .iter()
                    .zip(expected)
                    .map(|(&x, y)| self.ins().icmp(IntCC::Equal, x, y))
                    .collect();
                let all_equal = equal.into_iter().reduce(|x, y| self.ins().band(x, y))?;
                (base, Some(self.ins().vall_true(all_equal)))
            }
            _ => return None,
        };
        // Capping the length at the index type's range also rules out a wrap within the run.
        let cap = self.integer(I64, (index.scalar.max_value() + 1).min(i64::MAX.into()) as i64);
        let (reach, others) =
            (self.ins().umin(len, cap), self.integer(I64, (self.plan.width - 1).into()));
        let reach = self.ins().umax(reach, others);
        let starts = self.ins().isub(reach, others);
        let position = self.resize(first, I64, index.scalar.is_signed());
        let fits = self.ins().icmp(IntCC::UnsignedLessThan, position, starts);
        let holds =
            is_consecutive.map_or(fits, |is_consecutive| self.ins().band(fits, is_consecutive));
        Some(Run { holds, address: self.offset_address(start, position, element) })
    }

    fn load_run(&mut self, element: Scalar, address: Value) -> Parts {
        if element.size() >= 4 {
            let loaded = self.load_vectors(element, address);
            return self.vectors(&loaded);
        }
        let offsets = (0..self.part_count(element)).map(|part| (part * 4 * element.size()) as i32);
        let part = |offset: i32| match (element.size(), element.is_signed()) {
            (2, true) => self.ins().sload16x4(CHECKED, address, offset),
            (2, false) => self.ins().uload16x4(CHECKED, address, offset),
            (_, signed) => {
                let bytes = self.ins().load(I32, CHECKED, address, offset);
                let bytes = self.ins().scalar_to_vector(I32X4, bytes);
                let bytes = self.bitcast(I8X16, bytes);
                (0..2).fold(bytes, |x, _| {
                    if signed { self.ins().swiden_low(x) } else { self.ins().uwiden_low(x) }
                })
            }
        };
        offsets.map(part).collect()
    }

    fn store_run(&mut self, value: &Lanes, address: Value) {
        let size = value.scalar.size();
        if size >= 4 {
            return self.store_vectors(value, address);
        }
        let ty = if size == 1 { I32X4 } else { cranelift_codegen::ir::types::I64X2 };
        for (part, offset) in self.vectors(value).into_iter().zip((0..).step_by(4 * size as usize))
        {
            let packed = self.pick_bytes(ty, [part, part], |byte| {
                (byte / size as u8 * 4 + byte % size as u8) % 16
            });
            let packed = self.ins().extractlane(packed, 0);
            self.ins().store(CHECKED, packed, address, offset);
        }
    }

    pub(super) fn slice(&mut self, operands: &[Operand]) -> Components {
        let (inputs, buffer) = (self.all_components(operands), operands[0]);
        let one_lane = |this: &mut Self, values: &[Value]| {
            let start = this.resize(values[2], I64, inputs[2].scalar.is_signed());
            let rest = this.ins().isub(values[1], start);
            let len = values.get(3).copied().unwrap_or(rest);
            let start_fits = this.ins().icmp(IntCC::UnsignedLessThanOrEqual, start, values[1]);
            let len_fits = this.ins().icmp(IntCC::UnsignedLessThanOrEqual, len, rest);
            let fits = this.ins().band(start_fits, len_fits);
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
        let starts = self.cast_vectors(start, Scalar::Usize).expect("an index is an integer");
        let (addresses, lens) = (self.vectors(address), self.vectors(len));
        let rests: Parts =
            lens.iter().zip(&starts).map(|(&len, &start)| self.ins().isub(len, start)).collect();
        let signs =
            starts.iter().chain(&rests).fold(starts[0], |signs, &part| self.ins().bor(signs, part));
        let misfits = self.ins().vhigh_bits(I32, signs);
        let find_misfit = |this: &mut Self| {
            this.each_lane(&inputs, [Scalar::Usize; 2], one_lane);
            []
        };
        self.either(misfits, find_misfit, |_| []);
        let shift = i64::from(self.scalar_of(buffer).size().ilog2());
        let advance = |(&address, &start): (&Value, &Value)| {
            let offset = self.ins().ishl_imm_u(start, shift);
            self.ins().iadd(address, offset)
        };
        let addresses = addresses.iter().zip(&starts).map(advance).collect();
        [addresses, rests].map(|parts| Lanes::vectors(Scalar::Usize, parts)).into()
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
    fn definition_in_phase(&self, operand: Operand) -> Option<&'a Operation> {
        self.definitions[operand.value().filter(|&value| self.carried[value].is_none())?]
    }

    pub(super) fn reinterpret(&mut self, buffer: Operand, to: Scalar) -> Components {
        let (inputs, from) = (self.components(buffer), self.scalar_of(buffer));
        let cast = self.map_lanes(&inputs, [Scalar::Usize; 2], |this, values| {
            let excess = this.ins().band_imm_u(values[0], i64::from(to.size() - 1));
            let is_aligned = this.ins().icmp_imm_u(IntCC::Equal, excess, 0);
            this.require(is_aligned, Request::CastFault(this.buffer_info(buffer), to), values);
            let bytes = this.ins().imul_imm_u(values[1], i64::from(from.size()));
            [values[0], this.ins().ushr_imm_u(bytes, i64::from(to.size().ilog2()))]
        });
        cast.into()
    }
}
