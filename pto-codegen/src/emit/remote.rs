//! Transfers, and operations on one element of another PE.

use pto_ir::ir::{Access, Engine, Operand, Reply, Scalar, Scope, Transfer, Type};
use smallvec::smallvec;

use super::forms::Lanes;
use super::{Components, Emitter};
use crate::abi::Request;
use crate::analysis::Poll;
use crate::device::{BufferInfo, ElementOp, PE_SHIFT};
use crate::lanes::{I64, Value};

impl Emitter<'_> {
    fn buffer_infos(&self, operands: &[Operand]) -> Vec<BufferInfo> {
        let buffers =
            operands.iter().filter(|&&x| matches!(self.function.type_of(x), Type::Buffer(..)));
        buffers.map(|&buffer| self.buffer_info(buffer)).collect()
    }

    pub(super) fn transfer(&mut self, transfer: Transfer, engine: Engine, operands: &[Operand]) {
        let request = Request::Transfer(transfer, engine, self.buffer_infos(operands));
        if transfer.scope != Scope::Thread {
            self.request_together(request, operands);
            return self.note_reported_effect(0);
        }
        let inputs = self.all_components(operands);
        self.each_lane(&inputs, [], |this, values| {
            this.request(request, values);
            this.note_reported_effect(0);
            []
        });
    }

    fn note_reported_effect(&mut self, word: usize) {
        let changes = self.reply(Scalar::Bool, word);
        self.note_effect(Some(changes));
    }

    /// `p`, `g` or a remote atomic. The operands are the buffer, the values, the PE, and the rest.
    pub(super) fn remote_element(
        &mut self,
        op: ElementOp,
        (reading, sentinel): Poll,
        operands: &[Operand],
    ) -> Components {
        let (arity, yields) = match op {
            ElementOp::Load(_) => (0, true),
            ElementOp::Store(_) => (1, false),
            ElementOp::Amo(amo) => (amo.op.arity(), amo.reply == Reply::Returned),
        };
        let (inputs, element) = (self.all_components(operands), self.scalar_of(operands[0]));
        let request = Request::Element(op, reading, self.buffer_infos(operands));
        let sentinel = self.sentinel(sentinel);
        let for_each_lane =
            if matches!(op, ElementOp::Load(_)) { Self::map_lanes } else { Self::each_lane };
        let [old] = for_each_lane(self, &inputs, [element], |this: &mut Self, lane: &[Value]| {
            let (buffer, rest) = lane.split_at(2);
            let (values, rest) = rest.split_at(arity);
            // The request always has two values. Any words will do for those that it ignores.
            let padding = &[sentinel.unwrap_or(buffer[0]), buffer[1]][arity..];
            [this.request_element(
                request,
                element,
                &[buffer, &rest[..1], values, padding, &rest[1..]].concat(),
            )]
        });
        if yields { smallvec![old] } else { smallvec![] }
    }

    /// A load or a store through a peer's buffer: `buffer, index`, and the value of a store.
    pub(super) fn peer_access(
        &mut self,
        access: Access,
        (reading, sentinel): Poll,
        operands: &[Operand],
    ) -> Lanes {
        let sentinel = self.sentinel(sentinel);
        let (inputs, buffer) = (self.all_components(operands), operands[0]);
        let op =
            if operands.len() == 2 { ElementOp::Load(access) } else { ElementOp::Store(access) };
        let (request, element) =
            (Request::Element(op, reading, self.buffer_infos(operands)), self.scalar_of(buffer));
        let [old] = self.map_lanes(&inputs, [element], |this, lane| {
            let address = this.checked_address(buffer, inputs[2].scalar, lane);
            let (local, tag) = (
                this.code.and_imm(address, (1 << PE_SHIFT) - 1),
                this.code.ushr_imm(address, PE_SHIFT),
            );
            let (one, pe) = (this.code.integer(I64, 1), this.code.add_imm(tag, -1));
            // This makes a buffer of one element. The values that are ignored are 1 too.
            let value = lane.get(3).copied().or(sentinel).unwrap_or(one);
            [this.request_element(request, element, &[local, one, pe, value, one])]
        });
        old
    }

    fn request_element(&mut self, request: Request, element: Scalar, words: &[Value]) -> Value {
        self.request(request, words);
        self.note_reported_effect(1);
        self.reply(element, 0)
    }
}
