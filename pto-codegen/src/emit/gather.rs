//! Loads and stores of elements that are not consecutive, with one check of bounds for all lanes.
//!
//! The inputs are a buffer's address and length, which all lanes share, the index, and the value of a
//! store. Code with probes goes lane by lane instead, since it reports each address.

use pto_ir::ir::{CompareOp, Scalar};

use super::Emitter;
use super::forms::{Form, Lanes, vector_type};
use super::memory::stored;
use crate::lanes::{I32, Op, Type, Value};

/// Up to this stride, it is quicker to load all the elements in between too.
const MAX_DENSE_STRIDE: i64 = 4;

impl Emitter<'_> {
    /// Loads every lane's element at once if all are in bounds. Otherwise it runs `by_lane`, which finds the fault.
    pub(super) fn gather_or(
        &mut self,
        element: Scalar,
        inputs: &[Lanes],
        by_lane: impl FnOnce(&mut Self) -> [Value; 1],
    ) -> [Value; 1] {
        let cold = |this: &mut Self| this.in_cold_blocks(by_lane);
        match inputs[2].form {
            Form::Affine { stride: 1, .. } => return cold(self),
            _ if self.plan.probes.sees_accesses() => return cold(self),
            Form::Affine { base, stride: stride @ 2..=MAX_DENSE_STRIDE } => {
                let count = (self.plan.width - 1) * stride as u32 + 1;
                let run =
                    self.stretch(element, inputs, base, count).expect("the lanes share the buffer");
                let pick = |this: &mut Self| {
                    [this.load_strided(element, run.address, stride as u32, count)]
                };
                return self.either(run.holds, pick, cold);
            }
            _ => {}
        }
        let (start, indices, fits) = self.checked_indices(inputs);
        let gather = |this: &mut Self| {
            // Some active lane is in bounds, so element 0 exists for the others.
            let zero = this.code.integer(this.code.type_of(indices), 0);
            let indices = this.code.select(fits, indices, zero);
            [this.code.value(Op::Gather(stored(element)), &[start, indices], vector_type(element))]
        };
        let all_fit = self.holds_in_active(fits);
        self.either(all_fit, gather, cold)
    }

    /// Stores evenly spaced elements at once, if every lane is active and in bounds. Otherwise it runs
    /// `by_lane`. For any other indices that loop is nearly as quick, and is far less code.
    pub(super) fn scatter_or(
        &mut self,
        inputs: &[Lanes],
        by_lane: impl FnOnce(&mut Self) -> [Value; 0],
    ) -> [Value; 0] {
        let is_spaced = matches!(inputs[2].form, Form::Affine { stride, .. } if stride != 1);
        if self.plan.probes.sees_accesses() || !is_spaced {
            return by_lane(self);
        }
        let (start, indices, fits) = self.checked_indices(inputs);
        let (all_fit, all_active) = (self.holds_in_all(fits), self.all_active());
        let is_whole = self.code.and(all_fit, all_active);
        let scatter = |this: &mut Self| {
            let value = this.vector(&inputs[3]);
            this.code.effect(Op::Scatter(stored(inputs[3].scalar)), &[value, start, indices]);
            []
        };
        self.either(is_whole, scatter, by_lane)
    }

    /// The buffer's address, the indices in 32 bits, and a mask of those that are in bounds and fit an `i32`.
    fn checked_indices(&mut self, inputs: &[Lanes]) -> (Value, Value, Value) {
        let [start, len] =
            [0, 1].map(|n| inputs[n].as_uniform().expect("the lanes share the buffer"));
        let (indices, limit) = (self.vector(&inputs[2]), self.code.umin_imm(len, 1 << 31));
        let limit = self.code.cast(limit, self.code.type_of(indices), false);
        let limit = self.code.splat(limit);
        let fits = self.code.ucmp(CompareOp::Lt, indices, limit);
        (start, self.code.cast(indices, I32, false), fits)
    }

    /// Loads `count` elements in whole vectors, and picks each lane's own from the one that has it.
    fn load_strided(&mut self, element: Scalar, address: Value, stride: u32, count: u32) -> Value {
        let (width, stored) = (self.plan.width, stored(element));
        let mut picked: Option<Value> = None;
        for first in (0..count).step_by(width as usize).map(|first| first.min(count - width)) {
            let load = Op::Load { stored, offset: first * stored.bytes };
            let loaded = self.code.value(load, &[address], vector_type(element));
            let own = self.code.permute(loaded, |lane| (lane * stride).wrapping_sub(first) % width);
            let lanes = self.code.integer(I32, -1 << first.div_ceil(stride));
            let lanes = self.code.value(Op::ToMask, &[lanes], Type::Mask);
            picked = Some(picked.map_or(own, |earlier| self.code.select(lanes, own, earlier)));
        }
        picked.expect("there is an element")
    }
}
