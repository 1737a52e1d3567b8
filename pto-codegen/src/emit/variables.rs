//! Variables: in registers, or on the stack if they are arrays.

use pto_ir::ir::{CompareOp, Constant, Operand, Scalar, Variable};

use super::constants::Constants;
use super::forms::{Form, Lanes, scalar_type, vector_type};
use super::{Components, Emitter, component_types};
use crate::abi::Request;
use crate::analysis::Shape;
use crate::lanes::{Element, I32, I64, Register, Slot, Type, Value};

/// Where one component of a variable is kept.
#[derive(Clone)]
pub(super) struct Storage {
    scalar: Scalar,
    shape: Shape,
    placement: Placement,
}

#[derive(Clone)]
enum Placement {
    /// Lane 0's value if it is affine, bits if it is a `bool`, or else a vector.
    Register(Register),
    Array(Array),
    Constants(Constants),
}

/// An element takes `pitch` bytes: one scalar if the array is uniform, or else a vector.
#[derive(Clone, Copy)]
struct Array {
    slot: Slot,
    len: u32,
    pitch: u32,
}

impl Emitter<'_> {
    pub(super) fn declare_variables(&mut self) {
        for (variable, data) in self.function.variables.iter() {
            let shape = self.uniformity.variable(variable);
            let declare = |scalar| {
                let ty = match shape {
                    Shape::Affine(_) => scalar_type(scalar),
                    Shape::Varying if scalar == Scalar::Bool && data.len.is_none() => I32,
                    Shape::Varying => vector_type(scalar),
                };
                let placement = match (&data.constants, data.len) {
                    (Some(constants), _) => Placement::Constants(self.keep_constants(constants)),
                    (None, None) => Placement::Register(self.code.declare(ty)),
                    (None, Some(len)) => {
                        Placement::Array(self.new_array(len, self.code.size_of(ty)))
                    }
                };
                Storage { scalar, shape, placement }
            };
            let storage = component_types(data.ty).into_iter().map(declare).collect();
            self.variables.push(storage);
        }
    }

    pub(super) fn reset_variables(&mut self) {
        self.liveness.at_entry.iter().for_each(|&variable| self.zero(variable));
    }

    pub(super) fn zero(&mut self, variable: Variable) {
        for storage in self.variables[variable].clone() {
            match &storage.placement {
                Placement::Register(register) => {
                    let zero = self.constant(Constant::from_bits(storage.scalar, 0));
                    self.write_register(&storage, *register, &Lanes::uniform(storage.scalar, zero));
                }
                Placement::Array(array) => self.zero_array(*array),
                Placement::Constants(_) => {}
            }
        }
    }

    /// Arrays are zeroed in pieces of this type.
    fn zeroing_unit(&self) -> Type {
        if self.plan.width > 1 { Type::Vector(Element::I32) } else { I64 }
    }

    fn padded_bytes(&self, len: u32, pitch: u32) -> u32 {
        (len * pitch).max(1).next_multiple_of(self.code.size_of(self.zeroing_unit()))
    }

    fn new_array(&mut self, len: u32, pitch: u32) -> Array {
        Array { slot: self.code.create_slot(self.padded_bytes(len, pitch)), len, pitch }
    }

    /// A stack slot for `len` elements of `pitch` bytes, which holds zeros from here on.
    pub(super) fn zeroed_slot(&mut self, len: u32, pitch: u32) -> Slot {
        let array = self.new_array(len, pitch);
        self.zero_array(array);
        array.slot
    }

    fn zero_array(&mut self, Array { slot, len, pitch }: Array) {
        let (start, zero) = (self.code.address(slot), self.code.integer(self.zeroing_unit(), 0));
        let bytes = self.code.integer(I64, self.padded_bytes(len, pitch).into());
        let left = self.code.declare(I64);
        self.code.set(left, bytes);
        let top = self.enter_loop();
        let offset = self.code.get(left);
        let offset = self.code.add_imm(offset, -i64::from(self.code.bytes_of(zero)));
        self.code.set(left, offset);
        let address = self.code.add(start, offset);
        self.code.store(zero, address, 0);
        let is_done = self.code.ucmp_imm(CompareOp::Eq, offset, 0);
        self.continue_if(is_done, top);
    }

    pub(super) fn registers_of(&self, variable: Variable) -> Vec<Register> {
        let register = |storage: &Storage| match storage.placement {
            Placement::Register(register) => Some(register),
            Placement::Array(_) | Placement::Constants(_) => None,
        };
        self.variables[variable].iter().filter_map(register).collect()
    }

    pub(super) fn get(&mut self, variable: Variable, index: Option<Operand>) -> Components {
        let components = self.variables[variable].clone();
        let read = |storage: Storage| match (&storage.placement, index) {
            (&Placement::Register(register), _) => self.read_register(&storage, register),
            (&Placement::Array(array), index) => {
                self.read_array(&storage, array, index.expect("an array takes an index"))
            }
            (&Placement::Constants(table), index) => {
                self.read_constant(table, storage.scalar, index.expect("a table takes an index"))
            }
        };
        components.into_iter().map(read).collect()
    }

    pub(super) fn set(
        &mut self,
        variable: Variable,
        index: Option<Operand>,
        value: Operand,
        is_masked: bool,
    ) {
        for (storage, mut value) in
            self.variables[variable].clone().into_iter().zip(self.components(value))
        {
            match storage.placement {
                Placement::Register(register) => {
                    if is_masked {
                        let old = self.read_register(&storage, register);
                        value = self.keep_inactive(&value, &old);
                    }
                    self.write_register(&storage, register, &value);
                }
                Placement::Array(array) => {
                    self.write_array(
                        &storage,
                        array,
                        index.expect("an array takes an index"),
                        value,
                        is_masked,
                    );
                }
                Placement::Constants(_) => unreachable!("the verifier refuses it"),
            }
        }
    }

    fn keep_inactive(&mut self, new: &Lanes, old: &Lanes) -> Lanes {
        let active = Lanes::bits(self.active_bits());
        self.blend(&active, new, old)
    }

    fn read_register(&mut self, storage: &Storage, register: Register) -> Lanes {
        let value = self.code.get(register);
        let form = match storage.shape {
            Shape::Affine(stride) => Form::Affine { base: value, stride },
            Shape::Varying if storage.scalar == Scalar::Bool => Form::Bits(value),
            Shape::Varying => Form::Vector(value),
        };
        Lanes { scalar: storage.scalar, form }
    }

    fn write_register(&mut self, storage: &Storage, register: Register, lanes: &Lanes) {
        let value = match (storage.shape, &lanes.form) {
            (Shape::Affine(_), &Form::Affine { base, .. }) => base,
            (Shape::Affine(_), _) => {
                unreachable!("a variable is affine only if all its values are")
            }
            (Shape::Varying, _) if storage.scalar == Scalar::Bool => self.bits(lanes),
            (Shape::Varying, _) => self.vector(lanes),
        };
        self.code.set(register, value);
    }

    fn read_array(&mut self, storage: &Storage, array: Array, index: Operand) -> Lanes {
        let (scalar, index) = (storage.scalar, self.lanes(index));
        if let (Shape::Varying, Some(position)) = (storage.shape, index.as_uniform()) {
            let address = self.array_element(array, index.scalar, position);
            return self.load_vector(scalar, address);
        }
        let [element] = self.map_lanes(std::slice::from_ref(&index), [scalar], |this, values| {
            let address = this.array_element(array, index.scalar, values[0]);
            if storage.shape == Shape::Varying {
                let lane = this.current_lane();
                return [this.load_element(scalar, address, lane)];
            }
            [this.code.load(scalar_type(scalar), address, 0)]
        });
        element
    }

    fn write_array(
        &mut self,
        storage: &Storage,
        array: Array,
        index: Operand,
        mut value: Lanes,
        is_masked: bool,
    ) {
        let index = self.lanes(index);
        self.note_effect(None);
        let Some(position) = index.as_uniform() else {
            let index_type = index.scalar;
            self.each_lane(&[index, value], [], |this, values| {
                let (address, lane) =
                    (this.array_element(array, index_type, values[0]), this.current_lane());
                this.store_element(storage.scalar, address, lane, values[1]);
                []
            });
            return;
        };
        let address = self.array_element(array, index.scalar, position);
        if let (Shape::UNIFORM, Some(value)) = (storage.shape, value.as_uniform()) {
            self.code.store(value, address, 0);
            return;
        }
        if is_masked {
            let old = self.load_vector(storage.scalar, address);
            value = self.keep_inactive(&value, &old);
        }
        self.store_vector(&value, address);
    }

    fn array_element(&mut self, array: Array, index_type: Scalar, index: Value) -> Value {
        let position = match self
            .code
            .known(index)
            .filter(|&known| index_type == Scalar::Usize && known < array.len.into())
        {
            Some(_) => index,
            None => {
                let len = self.code.integer(I64, array.len.into());
                self.checked_position(index_type, index, len, Request::array_fault(index_type))
            }
        };
        let (start, offset) =
            (self.code.address(array.slot), self.code.mul_imm(position, i64::from(array.pitch)));
        self.code.add(start, offset)
    }

    pub(super) fn checked_position(
        &mut self,
        index_type: Scalar,
        index: Value,
        len: Value,
        fault: Request,
    ) -> Value {
        let position = self.code.cast(index, I64, index_type.is_signed());
        let fits = self.code.ucmp(CompareOp::Lt, position, len);
        self.require(fits, fault, &[index, len]);
        position
    }

    /// The lanes are checked one by one only if a check of them all has failed.
    pub(super) fn check_index(&mut self, index: Operand, len: Operand) -> Lanes {
        let (inputs, whole) = (self.all_components(&[index, len]), self.describe_length(len));
        let scalar = inputs[0].scalar;
        let one_lane = |this: &mut Self, values: &[Value]| {
            let fault = Request::ArrayIndexFault(scalar, whole);
            [this.checked_position(scalar, values[0], values[1], fault)]
        };
        let (None, Some(len)) = (inputs[0].as_uniform(), inputs[1].as_uniform()) else {
            let [position] = self.map_lanes(&inputs, [Scalar::Usize], one_lane);
            return position;
        };
        let indices = self.vector(&inputs[0]);
        let positions = self.cast(scalar, indices, Scalar::Usize).expect("an index is an integer");
        let all_fit = match inputs[0].form {
            Form::Affine { base, stride: 1 } => {
                self.all_below(scalar, base, self.plan.width, len).1
            }
            _ => {
                let limit = self.code.splat(len);
                let fits = self.code.ucmp(CompareOp::Lt, positions, limit);
                self.holds_in_active(fits)
            }
        };
        self.unless(all_fit, |this| {
            this.in_cold_blocks(|this| this.each_lane(&inputs, [Scalar::Usize], one_lane));
        });
        Lanes::vector(Scalar::Usize, positions)
    }
}
