//! Variables: in registers, or on the stack if they are arrays.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I32X4, I64};
use cranelift_codegen::ir::{InstBuilder, Opcode, StackSlot, Value};
use cranelift_frontend::Variable as Register;
use pto_ir::ir::{Constant, Operand, Scalar, Variable};

use super::lanes::{Form, Lanes, VECTOR_BYTES, scalar_type, stack_slot, vector_type};
use super::{CHECKED, Components, Emitter, component_types};
use crate::abi::Request;
use crate::analysis::Shape;

/// Where one component of a variable is kept.
#[derive(Clone)]
pub(super) struct Storage {
    scalar: Scalar,
    shape: Shape,
    placement: Placement,
}

#[derive(Clone)]
enum Placement {
    /// Lane 0's value if it is affine, bits if it is a `bool`, or else vectors.
    Registers(Vec<Register>),
    Array(Array),
}

/// An element takes `pitch` bytes: one scalar if the array is uniform, or else vectors.
#[derive(Clone, Copy)]
struct Array {
    slot: StackSlot,
    len: u32,
    pitch: u32,
}

impl Array {
    fn bytes(len: u32, pitch: u32) -> u32 {
        (len * pitch).max(1).next_multiple_of(VECTOR_BYTES)
    }
}

impl Emitter<'_> {
    pub(super) fn declare_variables(&mut self) {
        for (variable, data) in self.function.variables.iter() {
            let shape = self.uniformity.variable(variable);
            let declare = |scalar| {
                let (ty, count) = match shape {
                    Shape::Affine(_) => (scalar_type(scalar), 1),
                    Shape::Varying if scalar == Scalar::Bool && data.len.is_none() => (I32, 1),
                    Shape::Varying => (vector_type(scalar), self.part_count(scalar)),
                };
                let placement = match data.len {
                    None => Placement::Registers(
                        (0..count).map(|_| self.builder.declare_var(ty)).collect(),
                    ),
                    Some(len) => {
                        let pitch = ty.bytes() * count;
                        Placement::Array(Array {
                            slot: stack_slot(&mut self.builder, Array::bytes(len, pitch)),
                            len,
                            pitch,
                        })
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
                Placement::Registers(registers) => {
                    let zero = self.constant(Constant::from_bits(storage.scalar, 0));
                    self.write_registers(
                        &storage,
                        registers,
                        &Lanes::uniform(storage.scalar, zero),
                    );
                }
                Placement::Array(array) => self.zero_array(*array),
            }
        }
    }

    /// A stack slot for `len` elements of `pitch` bytes, which holds zeros from here on.
    pub(super) fn zeroed_slot(&mut self, len: u32, pitch: u32) -> StackSlot {
        let slot = stack_slot(&mut self.builder, Array::bytes(len, pitch));
        self.zero_array(Array { slot, len, pitch });
        slot
    }

    fn zero_array(&mut self, Array { slot, len, pitch }: Array) {
        let (start, zero) =
            (self.ins().stack_addr(I64, slot, 0), self.vector_constant(I32X4, |_| 0));
        let (left, bytes) =
            (self.builder.declare_var(I64), self.integer(I64, Array::bytes(len, pitch).into()));
        self.builder.def_var(left, bytes);
        let top = self.enter_loop();
        let offset = self.builder.use_var(left);
        let offset = self.ins().iadd_imm_s(offset, -i64::from(VECTOR_BYTES));
        self.builder.def_var(left, offset);
        let address = self.ins().iadd(start, offset);
        self.ins().store(CHECKED, zero, address, 0);
        let is_done = self.ins().icmp_imm_u(IntCC::Equal, offset, 0);
        self.continue_if(is_done, top);
        self.builder.seal_block(top);
    }

    pub(super) fn registers_of(&self, variable: Variable) -> Vec<Register> {
        let registers = |storage: &Storage| match &storage.placement {
            Placement::Registers(registers) => registers.clone(),
            Placement::Array(_) => Vec::new(),
        };
        self.variables[variable].iter().flat_map(registers).collect()
    }

    pub(super) fn get(&mut self, variable: Variable, index: Option<Operand>) -> Components {
        let components = self.variables[variable].clone();
        let read = |storage: Storage| match (&storage.placement, index) {
            (Placement::Registers(registers), _) => self.read_registers(&storage, registers),
            (&Placement::Array(array), index) => {
                self.read_array(&storage, array, index.expect("an array takes an index"))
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
            match &storage.placement {
                Placement::Registers(registers) => {
                    if is_masked {
                        let old = self.read_registers(&storage, registers);
                        value = self.keep_inactive(&value, &old);
                    }
                    self.write_registers(&storage, registers, &value);
                }
                &Placement::Array(array) => {
                    self.write_array(
                        &storage,
                        array,
                        index.expect("an array takes an index"),
                        value,
                        is_masked,
                    );
                }
            }
        }
    }

    fn keep_inactive(&mut self, new: &Lanes, old: &Lanes) -> Lanes {
        let active = Lanes::bits(self.active_bits());
        self.blend(&active, new, old)
    }

    fn read_registers(&mut self, storage: &Storage, registers: &[Register]) -> Lanes {
        let parts: super::lanes::Parts =
            registers.iter().map(|&register| self.builder.use_var(register)).collect();
        let form = match storage.shape {
            Shape::Affine(stride) => Form::Affine { base: parts[0], stride },
            Shape::Varying if storage.scalar == Scalar::Bool => Form::Bits(parts[0]),
            Shape::Varying => Form::Vectors(parts),
        };
        Lanes { scalar: storage.scalar, form }
    }

    fn write_registers(&mut self, storage: &Storage, registers: &[Register], value: &Lanes) {
        let parts = match (storage.shape, &value.form) {
            (Shape::Affine(_), Form::Affine { base, .. }) => [*base][..].into(),
            (Shape::Affine(_), _) => {
                unreachable!("a variable is affine only if all its values are")
            }
            (Shape::Varying, _) if storage.scalar == Scalar::Bool => [self.bits(value)][..].into(),
            (Shape::Varying, _) => self.vectors(value),
        };
        registers
            .iter()
            .zip(parts)
            .for_each(|(&register, part)| self.builder.def_var(register, part));
    }

    fn read_array(&mut self, storage: &Storage, array: Array, index: Operand) -> Lanes {
        let (scalar, index) = (storage.scalar, self.lanes(index));
        if let (Shape::Varying, Some(position)) = (storage.shape, index.as_uniform()) {
            let address = self.array_element(array, index.scalar, position);
            return self.load_vectors(scalar, address);
        }
        let [element] = self.map_lanes(std::slice::from_ref(&index), [scalar], |this, values| {
            let address = this.array_element(array, index.scalar, values[0]);
            if storage.shape == Shape::Varying {
                let lane = this.current_lane();
                return [this.load_element(scalar, address, lane)];
            }
            [this.ins().load(scalar_type(scalar), CHECKED, address, 0)]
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
            self.ins().store(CHECKED, value, address, 0);
            return;
        }
        if is_masked {
            let old = self.load_vectors(storage.scalar, address);
            value = self.keep_inactive(&value, &old);
        }
        self.store_vectors(&value, address);
    }

    fn array_element(&mut self, array: Array, index_type: Scalar, index: Value) -> Value {
        let position = match self
            .known_integer(index)
            .filter(|&known| index_type == Scalar::Usize && known < array.len.into())
        {
            Some(_) => index,
            None => {
                let len = self.integer(I64, array.len.into());
                self.checked_position(index_type, index, len)
            }
        };
        let (start, offset) = (
            self.ins().stack_addr(I64, array.slot, 0),
            self.ins().imul_imm_u(position, i64::from(array.pitch)),
        );
        self.ins().iadd(start, offset)
    }

    fn known_integer(&self, value: Value) -> Option<u64> {
        let dfg = &self.builder.func.dfg;
        match dfg.insts[dfg.value_def(value).inst()?] {
            cranelift_codegen::ir::InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => {
                Some(imm.bits() as u64)
            }
            _ => None,
        }
    }

    fn checked_position(&mut self, index_type: Scalar, index: Value, len: Value) -> Value {
        let position = self.resize(index, I64, index_type.is_signed());
        let fits = self.ins().icmp(IntCC::UnsignedLessThan, position, len);
        self.require(fits, Request::ArrayIndexFault(index_type), &[index, len]);
        position
    }

    pub(super) fn check_index(&mut self, index: Operand, len: Operand) -> Lanes {
        let inputs = self.all_components(&[index, len]);
        let [position] = self.map_lanes(&inputs, [Scalar::Usize], |this, values| {
            [this.checked_position(inputs[0].scalar, values[0], values[1])]
        });
        position
    }
}
