//! Casts, of scalars and vectors alike.

use pto_ir::ir::{BinaryOp, Constant, Scalar};

use super::Emitter;
use super::arithmetic::is_native;
use super::forms::{Lanes, scalar_type, vector_type};
use crate::lanes::{Conversion, Element, I16, I32, Value};

pub(super) fn is_half(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::F16 | Scalar::Bf16)
}

impl Emitter<'_> {
    /// `None` leaves the cast to a slower path.
    pub(super) fn cast(&mut self, from: Scalar, x: Value, to: Scalar) -> Option<Value> {
        let is_scalar = self.code.type_of(x).is_scalar();
        let ty = if is_scalar { scalar_type(to) } else { vector_type(to) };
        Some(match (from.is_float(), to.is_float()) {
            _ if from == to => x,
            _ if is_half(from) => {
                let bits = self.code.cast(x, I32, false);
                let wide = self.code.convert(Conversion::FromHalf(from), Element::F32, bits);
                return self.cast(Scalar::F32, wide, to);
            }
            // Any other type would be rounded twice on its way through `f32`.
            _ if is_half(to) && (from == Scalar::F32 || from.size() < 4) => {
                let wide = self.cast(from, x, Scalar::F32)?;
                let bits = self.code.convert(Conversion::ToHalf(to), Element::I32, wide);
                if is_scalar { self.code.cast(bits, I16, false) } else { bits }
            }
            _ if !is_native(from) || !is_native(to) => return None,
            _ if from == Scalar::Bool && !is_scalar => {
                let ones = self.code.ones_if(vector_type(from), x);
                let one = self.code.neg(ones);
                return self.cast(Scalar::U8, one, to);
            }
            (false, false) => {
                let resized = self.code.cast(x, ty, from.is_signed());
                if is_scalar { resized } else { self.normalize(to, resized) }
            }
            (false, true) if from.size() < 4 => {
                let wide = self.code.cast(x, I32, from.is_signed());
                self.code.cast(wide, ty, true)
            }
            (true, false) if to.size() < 4 && from == Scalar::F32 && !is_scalar => {
                let [least, greatest] = [to.min_value(), to.max_value()].map(|bound| {
                    let bound = self.lanes(Constant::float(from, bound as f64).into());
                    self.vector(&bound)
                });
                // A NaN passes through both.
                let raised = self.extreme(BinaryOp::Max, x, least);
                let clamped = self.extreme(BinaryOp::Min, raised, greatest);
                let whole = self.code.convert(Conversion::Truncate, Element::I32, clamped);
                self.normalize(to, whole)
            }
            (true, false) if to.size() < 4 => {
                let wide = self.code.cast(x, I32, true);
                let raised = self.code.smax_imm(wide, to.min_value() as i64);
                let clamped = self.code.smin_imm(raised, to.max_value() as i64);
                self.code.cast(clamped, ty, false)
            }
            (true, false) => self.code.cast(x, ty, to.is_signed()),
            (_, true) => self.code.cast(x, ty, from.is_signed()),
        })
    }

    /// A cast between a half and `f32`, in the form that the lanes are in.
    pub(super) fn cast_half(&mut self, x: &Lanes, to: Scalar) -> Lanes {
        let value = x.as_uniform().unwrap_or_else(|| self.vector(x));
        let value = self.cast(x.scalar, value, to).expect("every half converts to and from `f32`");
        if x.as_uniform().is_some() { Lanes::uniform(to, value) } else { Lanes::vector(to, value) }
    }
}
