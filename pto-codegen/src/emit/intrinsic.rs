//! Allocations on a core, and the operations that the device carries out.

use std::mem::offset_of;

use pto_ir::ir::{
    Constant, Effect, Engine, Entity, Intrinsic, Opcode, Operand, Scalar, Scope, TileOp, Type,
    Value,
};
use smallvec::smallvec;

use super::forms::Lanes;
use super::{Components, Emitter, component_types};
use crate::abi::{Frame, Request};
use crate::device::{IntrinsicCall, VIEW_WORDS};
use crate::lanes::I64;

impl Emitter<'_> {
    pub(super) fn buffer_in_ub(&mut self, offset: u64, len: u64) -> Components {
        let ub = self.frame_field(I64, offset_of!(Frame<'_>, invocation.ub));
        let words = [self.code.add_imm(ub, offset as i64), self.code.integer(I64, len as i64)];
        words.map(|word| Lanes::uniform(Scalar::Usize, word)).into()
    }

    pub(super) fn allocate(&mut self, result: Value, len: u64, offset: u64) {
        let ty: Type = self.function.values[result].ty;
        if let Type::Buffer(..) = ty {
            let buffer = self.buffer_in_ub(offset, len);
            return self.define(result, buffer);
        }
        let handle = self.code.integer(I64, (result.index() as i64 + 1) << 32 | offset as i64);
        self.define(result, smallvec![Lanes::uniform(Scalar::U64, handle)]);
        let Type::Tile(tile) = ty else { return };
        let [rows, cols] = [tile.rows, tile.cols]
            .map(|extent| Constant::from_bits(Scalar::Usize, extent.into()).into());
        let operands = [Operand::Value(result), rows, cols];
        let call = IntrinsicCall {
            declares: true,
            ..self.describe_call(Intrinsic::Tile(TileOp::SetValid), &operands, None)
        };
        let inputs = self.all_components(&operands);
        let handle = self.request_with_results(call, &inputs, [Scalar::U64]);
        self.define(result, handle);
    }

    fn describe_call(
        &self,
        intrinsic: Intrinsic,
        operands: &[Operand],
        engine: Option<Engine>,
    ) -> IntrinsicCall {
        let (operands, scratch) = match operands.split_last() {
            Some((&last, rest))
                if self.module.takes_scratch(Opcode::Intrinsic(intrinsic))
                    && let Type::Tile(tile) = self.function.type_of(last) =>
            {
                (rest, Some(tile))
            }
            _ => (operands, None),
        };
        let described = operands
            .iter()
            .map(|&operand| (self.function.type_of(operand), self.describe(operand)));
        let writes = intrinsic.row().effect == Effect::Writes;
        IntrinsicCall {
            intrinsic,
            writes,
            operands: described.collect(),
            scratch,
            is_flagged: self.module.has_flags,
            engine,
            declares: false,
            result: None,
        }
    }

    pub(super) fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        operands: &[Operand],
        result: Option<Value>,
        engine: Option<Engine>,
    ) -> Components {
        let call = IntrinsicCall { result, ..self.describe_call(intrinsic, operands, engine) };
        let row = intrinsic.row();
        if row.effect == Effect::Writes {
            self.note_effect(None);
        }
        if row.scope != Scope::Thread {
            self.request_together(Request::Intrinsic(call), operands);
            return smallvec![];
        }
        let inputs = self.all_components(operands);
        match result
            .map(|value| component_types(self.function.values[value].ty))
            .unwrap_or_default()[..]
        {
            [] => self.request_with_results(call, &inputs, []),
            [scalar] => self.request_with_results(call, &inputs, [scalar]),
            [address, len] => self.request_with_results(call, &inputs, [address, len]),
            _ => self.request_with_results(call, &inputs, [Scalar::Usize; VIEW_WORDS]),
        }
    }

    fn request_with_results<const N: usize>(
        &mut self,
        call: IntrinsicCall,
        inputs: &[Lanes],
        results: [Scalar; N],
    ) -> Components {
        let for_each_lane = if call.writes { Self::each_lane } else { Self::map_lanes };
        let results = for_each_lane(self, inputs, results, |this: &mut Self, values: &[_]| {
            let mut words = values.to_vec();
            words.resize(
                values.len().max(N),
                values.first().copied().unwrap_or_else(|| this.code.integer(I64, 0)),
            );
            this.request(Request::Intrinsic(call), &words);
            std::array::from_fn(|n| this.reply(results[n], n))
        });
        results.into_iter().collect()
    }
}
