//! Local atomics, one lane after another.

use pto_ir::ir::{AtomicOp, BinaryOp, CompareOp, Opcode, Operand, Scalar, Space};

use super::Emitter;
use super::forms::{Lanes, scalar_type};
use crate::device::Touch;
use crate::lanes::{Op, Update, Value};

impl Emitter<'_> {
    pub(super) fn atomic(&mut self, op: AtomicOp, operands: &[Operand], is_used: bool) -> Lanes {
        let (element, (buffer, mut inputs)) =
            (self.scalar_of(operands[0]), self.first_element(operands[0]));
        inputs.extend(self.all_components(&operands[1..]));
        // A block never leaves its worker thread, so its UB needs no locked instruction.
        let is_shared = self.function.type_of(buffer).space() != Some(Space::Ub);
        let [old] = self.each_lane(&inputs, [element], |this, values| {
            let (address, arguments) =
                (this.checked_address(buffer, inputs[2].scalar, values), &values[3..]);
            let (old, new) = match (is_shared, native_op(op, element)) {
                (false, _) => {
                    let old = this.code.load(scalar_type(element), address, 0);
                    let new = this.updated(op, element, old, arguments);
                    this.code.store(new, address, 0);
                    (old, new)
                }
                (true, Some(native)) => {
                    let operands = [address, arguments[0]];
                    let old =
                        this.code.value(Op::AtomicUpdate(native), &operands, scalar_type(element));
                    (old, this.updated(op, element, old, arguments))
                }
                (true, None) => this.retry_until_swapped(op, element, address, arguments),
            };
            // A failed attempt to take a lock changes nothing, so its loop can be parked.
            let is_same = this.same_bits(old, new);
            let differs = this.code.xor_imm(is_same, 1);
            this.note_effect(Some(differs));
            this.note_poll(address, element);
            this.observe(
                Touch::Atomic { op, is_used },
                element,
                false,
                &[address, old, new, arguments[0]],
            );
            [old]
        });
        old
    }

    /// Returns the old and the new value.
    fn retry_until_swapped(
        &mut self,
        op: AtomicOp,
        element: Scalar,
        address: Value,
        arguments: &[Value],
    ) -> (Value, Value) {
        let (ty, attempt) = (scalar_type(element), self.enter_loop());
        let old_bits = self.code.value(Op::AtomicLoad, &[address], ty.as_int());
        let old = self.code.bitcast(ty, old_bits);
        let new = self.updated(op, element, old, arguments);
        let new_bits = self.code.bitcast(ty.as_int(), new);
        let found = self.code.value(Op::CompareSwap, &[address, old_bits, new_bits], ty.as_int());
        let succeeded = self.code.ucmp(CompareOp::Eq, found, old_bits);
        self.continue_if(succeeded, attempt);
        (old, new)
    }

    /// What the element becomes.
    fn updated(&mut self, op: AtomicOp, element: Scalar, old: Value, arguments: &[Value]) -> Value {
        let argument = arguments[0];
        let binary = match op {
            AtomicOp::Add => BinaryOp::Add,
            AtomicOp::Sub => BinaryOp::Sub,
            AtomicOp::Min => BinaryOp::Min,
            AtomicOp::Max => BinaryOp::Max,
            AtomicOp::And => BinaryOp::And,
            AtomicOp::Or => BinaryOp::Or,
            AtomicOp::Xor => BinaryOp::Xor,
            AtomicOp::Exch => return argument,
            AtomicOp::Cas => {
                let matches = self.same_bits(old, argument);
                return self.code.select(matches, arguments[1], old);
            }
            AtomicOp::Inc => {
                let is_below = self.code.ucmp(CompareOp::Lt, old, argument);
                let (next, zero) =
                    (self.code.add_imm(old, 1), self.code.integer(scalar_type(element), 0));
                return self.code.select(is_below, next, zero);
            }
            // From 0 this wraps to the greatest value, which is above any limit.
            AtomicOp::Dec => {
                let previous = self.code.add_imm(old, -1);
                return self.code.umin(previous, argument);
            }
        };
        self.on_scalars(Opcode::Binary(binary), &[element; 2], &[old, argument], element)
    }
}

fn native_op(op: AtomicOp, element: Scalar) -> Option<Update> {
    match op {
        _ if !element.is_integer() => None,
        AtomicOp::Add => Some(Update::Add),
        AtomicOp::Sub => Some(Update::Sub),
        AtomicOp::Exch => Some(Update::Swap),
        _ => None,
    }
}
