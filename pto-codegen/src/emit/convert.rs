//! Casts. `None` leaves one to a slower path.

use cranelift_codegen::ir::types::{F32, F32X4, F64, I32, I32X4, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use pto_ir::ir::Scalar;

use super::Emitter;
use super::arithmetic::is_native;
use super::lanes::{Lanes, Parts, scalar_type};

impl Emitter<'_> {
    pub(super) fn cast_scalar(&mut self, from: Scalar, x: Value, to: Scalar) -> Option<Value> {
        let ty = scalar_type(to);
        Some(match (from.is_float(), to.is_float()) {
            _ if from == to => x,
            _ if !is_native(from) || !is_native(to) => return None,
            (false, false) => self.resize(x, ty, from.is_signed()),
            (true, true) if to == Scalar::F64 => self.ins().fpromote(F64, x),
            (true, true) => self.ins().fdemote(F32, x),
            (false, true) if from.size() == 8 && !from.is_signed() => {
                self.ins().fcvt_from_uint(ty, x)
            }
            (false, true) => {
                let wide = self.resize(x, I64, from.is_signed());
                self.ins().fcvt_from_sint(ty, wide)
            }
            (true, false) if to.size() < 4 => {
                let wide = self.ins().fcvt_to_sint_sat(I32, x);
                let [least, greatest] =
                    [to.min_value(), to.max_value()].map(|bound| self.integer(I32, bound as i64));
                let raised = self.ins().smax(wide, least);
                let clamped = self.ins().smin(raised, greatest);
                self.ins().ireduce(ty, clamped)
            }
            (true, false) if to.is_signed() => self.ins().fcvt_to_sint_sat(ty, x),
            (true, false) => self.ins().fcvt_to_uint_sat(ty, x),
        })
    }

    pub(super) fn cast_vectors(&mut self, x: &Lanes, to: Scalar) -> Option<Parts> {
        let (from, parts) = (x.scalar, self.vectors(x));
        let mut each = |convert: fn(&mut Self, Value) -> Value| {
            parts.iter().map(|&part| convert(self, part)).collect()
        };
        Some(match (from, to) {
            _ if from == to => parts,
            (Scalar::U32, Scalar::F32) => each(|this, part| this.ins().fcvt_from_uint(F32X4, part)),
            (_, Scalar::F32) if from.is_integer() && from.size() <= 4 => {
                each(|this, part| this.ins().fcvt_from_sint(F32X4, part))
            }
            (Scalar::F32, Scalar::I32) => {
                each(|this, part| this.ins().fcvt_to_sint_sat(I32X4, part))
            }
            (Scalar::F32, Scalar::U32) => {
                each(|this, part| this.ins().fcvt_to_uint_sat(I32X4, part))
            }
            (Scalar::F64, Scalar::F32) => {
                let halves: Parts = each(|this, part| this.ins().fvdemote(part));
                let join = |pair: &[Value]| {
                    self.pick_bytes(F32X4, [pair[0], pair[1]], |byte| byte % 8 + byte / 8 * 16)
                };
                halves.chunks(2).map(join).collect()
            }
            (Scalar::F32, Scalar::F64) => {
                let split = |&low: &Value| {
                    let high = self.pick_bytes(F32X4, [low, low], |byte| 8 + byte % 8);
                    [low, high].map(|half| self.ins().fvpromote_low(half))
                };
                parts.iter().flat_map(split).collect()
            }
            _ if from.is_float() || to.is_float() => return None,
            (Scalar::Bool, _) => {
                let ones = each(|this, part| this.ins().ineg(part));
                self.resize_parts(Scalar::U32, ones, to)
            }
            _ => self.resize_parts(from, parts, to),
        })
    }

    fn resize_parts(&mut self, from: Scalar, parts: Parts, to: Scalar) -> Parts {
        let parts = match (from.size() == 8, to.size() == 8) {
            (false, true) => self.widen_parts(&parts, from.is_signed()),
            (true, false) => self.narrow_parts(&parts),
            _ => parts,
        };
        parts.into_iter().map(|part| self.normalize(to, part)).collect()
    }

    /// From 32-bit elements to 64-bit ones.
    pub(super) fn widen_parts(&mut self, parts: &[Value], signed: bool) -> Parts {
        let widen = |&part: &Value| match signed {
            true => [self.ins().swiden_low(part), self.ins().swiden_high(part)],
            false => [self.ins().uwiden_low(part), self.ins().uwiden_high(part)],
        };
        parts.iter().flat_map(widen).collect()
    }

    /// From 64-bit elements to their low halves.
    pub(super) fn narrow_parts(&mut self, parts: &[Value]) -> Parts {
        parts
            .chunks(2)
            .map(|pair| self.pick_bytes(I32X4, [pair[0], pair[1]], |byte| byte % 4 + byte / 4 * 8))
            .collect()
    }
}
