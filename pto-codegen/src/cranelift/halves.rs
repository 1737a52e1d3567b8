//! The 16-bit floats, which Cranelift cannot compute with. They are converted by integer arithmetic
//! on vectors, to the same bits as the `half` crate gives.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32X4, I32X4};
use cranelift_codegen::ir::{InstBuilder, Value};
use pto_ir::ir::Scalar;

use super::control::Clif;

const MAGNITUDE: u32 = 0x7fff_ffff;
const INFINITY: u32 = 0x7f80_0000;
const QUIET: u32 = 0x0040_0000;
/// The bits of an `f32`'s fraction that an `f16` lacks, and the difference of their exponents' biases.
const DROPPED_BITS: i64 = 13;
const REBIAS: u32 = (127 - 15) << 23;
/// As `f32`: the least normal `f16`, and the least power of two that is too large for one.
const LEAST_NORMAL: u32 = REBIAS + (1 << 23);
const TOO_LARGE: u32 = REBIAS + (31 << 23);

impl Clif<'_> {
    fn each(&mut self, bits: u32) -> Value {
        self.vector_constant(I32X4, |_| bits.into())
    }

    fn masked(&mut self, x: Value, mask: u32) -> Value {
        let mask = self.each(mask);
        self.ins().band(x, mask)
    }

    fn with_bits(&mut self, x: Value, bits: u32) -> Value {
        let bits = self.each(bits);
        self.ins().bor(x, bits)
    }

    fn plus(&mut self, x: Value, addend: u32) -> Value {
        let addend = self.each(addend);
        self.ins().iadd(x, addend)
    }

    /// `high` where `magnitude` is at least `bound`, and else `low`.
    fn by_size(&mut self, magnitude: Value, bound: u32, high: Value, low: Value) -> Value {
        let below = self.each(bound - 1);
        let is_high = self.ins().icmp(IntCC::SignedGreaterThan, magnitude, below);
        self.ins().bitselect(is_high, high, low)
    }

    fn float_sum(&mut self, bits: Value, addend: f32) -> Value {
        let addend = self.each(addend.to_bits());
        let [x, y] = [bits, addend].map(|bits| self.bitcast(F32X4, bits));
        let sum = self.ins().fadd(x, y);
        self.bitcast(I32X4, sum)
    }

    /// Shifts right, to the nearest and ties to even.
    fn rounded(&mut self, x: Value, dropped: i64) -> Value {
        let kept = self.ins().ushr_imm_u(x, dropped);
        let (is_odd, raised) = (self.masked(kept, 1), self.plus(x, (1 << (dropped - 1)) - 1));
        let raised = self.ins().iadd(raised, is_odd);
        self.ins().ushr_imm_u(raised, dropped)
    }

    pub(super) fn widen_half(&mut self, from: Scalar, x: Value) -> Value {
        let mut bits = self.ins().ishl_imm_u(x, 16);
        if from == Scalar::F16 {
            let (sign, magnitude) = (self.masked(bits, !MAGNITUDE), self.masked(x, 0x7fff));
            let shifted = self.ins().ishl_imm_u(magnitude, DROPPED_BITS);
            let (normal, special, tiny) = (
                self.plus(shifted, REBIAS),
                self.with_bits(shifted, INFINITY),
                self.plus(shifted, LEAST_NORMAL),
            );
            let tiny = self.float_sum(tiny, -f32::from_bits(LEAST_NORMAL));
            let finite = self.by_size(magnitude, 0x0400, normal, tiny);
            let unsigned = self.by_size(magnitude, 0x7c00, special, finite);
            bits = self.ins().bor(unsigned, sign);
        }
        let (magnitude, nan) = (self.masked(bits, MAGNITUDE), self.with_bits(bits, QUIET));
        let bits = self.by_size(magnitude, INFINITY + 1, nan, bits);
        self.bitcast(F32X4, bits)
    }

    pub(super) fn narrow_half(&mut self, to: Scalar, x: Value) -> Value {
        let bits = self.bitcast(I32X4, x);
        let (magnitude, top) = (self.masked(bits, MAGNITUDE), self.ins().ushr_imm_u(bits, 16));
        if to == Scalar::Bf16 {
            let (nan, number) = (self.with_bits(top, QUIET >> 16), self.rounded(bits, 16));
            return self.by_size(magnitude, INFINITY + 1, nan, number);
        }
        // Adding a half makes the host round to the last place of a subnormal `f16`.
        let (tiny, rebiased) =
            (self.float_sum(magnitude, 0.5), self.plus(magnitude, REBIAS.wrapping_neg()));
        let (tiny, normal) = (
            self.plus(tiny, 0.5f32.to_bits().wrapping_neg()),
            self.rounded(rebiased, DROPPED_BITS),
        );
        let (finite, infinity) =
            (self.by_size(magnitude, LEAST_NORMAL, normal, tiny), self.each(0x7c00));
        let (number, payload) = (
            self.by_size(magnitude, TOO_LARGE, infinity, finite),
            self.ins().ushr_imm_u(magnitude, DROPPED_BITS),
        );
        let payload = self.masked(payload, 0x03ff);
        let nan = self.with_bits(payload, 0x7e00);
        let (unsigned, sign) =
            (self.by_size(magnitude, INFINITY + 1, nan, number), self.masked(top, 0x8000));
        self.ins().bor(unsigned, sign)
    }
}
