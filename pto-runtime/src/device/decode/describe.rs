//! Describes an intrinsic's operands to whoever applies the chip's rules.

use pto_codegen::IntrinsicCall;
use pto_ir::ir::{Intrinsic, Space, Type};
use pto_ir::rules::{Argument, Facts, Instruction, Order, Strided};

use super::operands::Operands;
use crate::device::executor::Executor;
use crate::device::warp::Call;
use crate::memory::Layout;

/// An intrinsic that is about to run. Nothing is decoded unless a mode asks for it.
pub(crate) struct Describe<'a> {
    pub(super) call: Call<'a>,
    pub(super) executor: &'a dyn Executor,
    pub(super) what: &'a IntrinsicCall,
    pub(super) words: &'a [u64],
}

impl<'a> Describe<'a> {
    pub(crate) fn intrinsic(&self) -> Intrinsic {
        self.what.intrinsic
    }

    /// `None` if the operation has no rule that a run could tell more about. `order_of` gives the
    /// order of the tile with an identity.
    pub(crate) fn instruction(
        &self,
        order_of: impl Fn(usize) -> Option<Order>,
    ) -> Option<Instruction<'a>> {
        let mut operands = Operands::new(self.call, self.executor, self.what, self.words);
        let opcode = operands.opcode();
        if opcode.row().accepts.rules.is_empty() {
            return None;
        }
        let arguments = self.what.operands.iter().map(|(ty, name)| Argument {
            ty: *ty,
            name: name.into(),
            facts: facts(&mut operands, *ty, &order_of),
        });
        Some(Instruction::new(opcode, self.what.engine, arguments))
    }
}

/// Reads the next operand, whose type is `ty`.
fn facts(
    operands: &mut Operands<'_>,
    ty: Type,
    order_of: impl Fn(usize) -> Option<Order>,
) -> Facts {
    match ty {
        // One that was never allocated is a fault, which decoding reports.
        Type::Tile(_) => operands.tile().map_or(Facts::Unknown, |tile| {
            let identity = tile.whole.bounds().address();
            Facts::Tile { identity, valid: Some(tile.shape()), order: order_of(identity) }
        }),
        Type::View(..) => {
            let Layout { shape, strides } = operands.view().layout;
            Facts::View(Strided { shape, strides })
        }
        Type::Buffer(space, _) => {
            let (buffer, ub) = (operands.view(), operands.call.core.memory.ub());
            let is_in_ub = space == Space::Ub && buffer.layout.len() > 0;
            if is_in_ub { Facts::UbOffset(buffer.address - ub.start) } else { Facts::Unknown }
        }
        Type::Scalar(scalar) if scalar.is_integer() => {
            Facts::Integer(operands.scalar().as_integer())
        }
        Type::Scalar(_) | Type::Fifo(_) | Type::Session(_) | Type::Event | Type::Ccu => {
            operands.word();
            Facts::Unknown
        }
    }
}
