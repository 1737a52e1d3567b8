//! Tables of constants. They lie in this process's memory, where all threads share them.

use std::sync::Arc;

use pto_ir::ir::{Constant, Operand, Scalar};

use super::Emitter;
use super::forms::{Lanes, scalar_type};
use crate::abi::Request;
use crate::lanes::I64;

#[derive(Clone, Copy)]
pub(super) struct Constants {
    address: *const (),
    len: usize,
}

impl Emitter<'_> {
    pub(super) fn keep_constants(&mut self, constants: &[Constant]) -> Constants {
        let bytes_of = |constant: &Constant| {
            constant.bits().to_le_bytes().into_iter().take(constant.scalar().size() as usize)
        };
        let mut bytes = Vec::from_iter(constants.iter().flat_map(bytes_of));
        // A gather of narrow elements reads a whole word at each.
        bytes.resize(bytes.len().next_multiple_of(8) + 8, 0);
        let words: Arc<[u64]> =
            bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        let kept = Constants { address: words.as_ptr().cast(), len: constants.len() };
        self.tables.constants.push(words);
        kept
    }

    pub(super) fn read_constant(
        &mut self,
        table: Constants,
        element: Scalar,
        index: Operand,
    ) -> Lanes {
        let (start, len) = (self.symbol(table.address), self.code.integer(I64, table.len as i64));
        let index = self.lanes(index);
        let by_lane = |this: &mut Self| {
            let [loaded] =
                this.map_lanes(std::slice::from_ref(&index), [element], |this, values| {
                    let fault = Request::array_fault(index.scalar);
                    let position = this.checked_position(index.scalar, values[0], len, fault);
                    let address = this.offset_address(start, position, element);
                    [this.code.load(scalar_type(element), address, 0)]
                });
            loaded
        };
        if index.as_uniform().is_some() || element == Scalar::Bool {
            return by_lane(self);
        }
        let indices = Lanes::vector(index.scalar, self.vector(&index));
        let [start, len] = [start, len].map(|word| Lanes::uniform(Scalar::Usize, word));
        let [loaded] = self.gather_or(element, &[start, len, indices], |this| {
            let loaded = by_lane(this);
            [this.vector(&loaded)]
        });
        Lanes::vector(element, loaded)
    }
}
