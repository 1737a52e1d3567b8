//! Casts, of scalars and vectors alike.

use pto_ir::ir::{BinaryOp, Constant, Minifloat, Scalar};

use super::Emitter;
use super::arithmetic::is_native;
use super::forms::{Lanes, scalar_type, vector_type};
use crate::lanes::{Conversion, Element, I16, I32, Type, Value};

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
            _ if matches!(from, Scalar::F8e4m3 | Scalar::F8e5m2) => self.widen_byte(from, x),
            _ if let Some(format) = to.minifloat() => {
                let code: Value = self.encode(format, x);
                if is_scalar { self.code.cast(code, ty, false) } else { code }
            }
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

    /// The steps of [`Minifloat::encode`], on 32-bit lanes.
    fn encode(&mut self, format: Minifloat, x: Value) -> Value {
        let (float, code) = (self.code.type_of(x), &mut self.code);
        let integer: Type = if float.is_scalar() { I32 } else { vector_type(Scalar::U32) };
        let (dropped, least): (u32, i64) = (format.dropped_bits(), format.least_normal().into());
        let bits: Value = code.bitcast(integer, x);
        let unbounded: Value = code.and_imm(bits, i32::MAX.into());
        let magnitude: Value = code.umin_imm(unbounded, format.largest.to_bits().into());

        let (small, grid) = (
            code.umin_imm(magnitude, least),
            code.integer(integer, format.subnormal_grid().into()),
        );
        let [small, float_grid]: [Value; 2] = [small, grid].map(|bits| code.bitcast(float, bits));
        let sum: Value = code.add(small, float_grid);
        let sum: Value = code.bitcast(integer, sum);
        let below: Value = code.sub(sum, grid);

        let large: Value = code.umax_imm(magnitude, least);
        let kept: Value = code.ushr_imm(large, dropped);
        let (is_odd, raised) =
            (code.and_imm(kept, 1), code.add_imm(large, (1 << (dropped - 1)) - 1 - least));
        let raised: Value = code.add(raised, is_odd);
        let above: Value = code.ushr_imm(raised, dropped);

        // Only for a NaN does the sum carry into the sign.
        let carried: Value =
            code.add_imm(unbounded, (i32::MAX as u32 - f32::INFINITY.to_bits()).into());
        let is_nan: Value = code.shr_imm(carried, 31, true);
        let (number, nan) =
            (code.add(below, above), code.ushr_imm(is_nan, 32 - format.magnitude_bits));
        let sign: Value = code.ushr_imm(bits, 31);
        let (unsigned, sign) = (code.or(number, nan), code.shl_imm(sign, format.magnitude_bits));
        code.or(unsigned, sign)
    }

    /// An `f8e5m2` is the top of an `f16`. So is an `f8e4m3` a bit further down, with its exponent 8 too low.
    fn widen_byte(&mut self, from: Scalar, x: Value) -> Value {
        let code = &mut self.code;
        let byte: Value = code.cast(x, I32, false);
        let top: Value = code.shl_imm(byte, 8);
        if from == Scalar::F8e5m2 {
            return code.convert(Conversion::FromHalf(Scalar::F16), Element::F32, top);
        }
        let (magnitude, sign) = (code.and_imm(byte, 0x7f), code.and_imm(top, 0x8000));
        let next: Value = code.add_imm(magnitude, 1);
        let is_nan: Value = code.and_imm(next, 0x80);
        let unsigned: Value = code.or(magnitude, is_nan);
        let placed: Value = code.shl_imm(unsigned, 7);
        let half: Value = code.or(placed, sign);
        let small: Value = code.convert(Conversion::FromHalf(Scalar::F16), Element::F32, half);
        let factor: Value = code.constant(code.type_of(small), 256f32.to_bits().into());
        code.mul(small, factor)
    }

    /// A cast between a half and `f32`, in the form that the lanes are in.
    pub(super) fn cast_half(&mut self, x: &Lanes, to: Scalar) -> Lanes {
        let value = x.as_uniform().unwrap_or_else(|| self.vector(x));
        let value = self.cast(x.scalar, value, to).expect("every half converts to and from `f32`");
        if x.as_uniform().is_some() { Lanes::uniform(to, value) } else { Lanes::vector(to, value) }
    }
}
