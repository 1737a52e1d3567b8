//! Converts many `f16` at once. The `half` crate's own loops make a call for every eight.

#![cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "vector instructions"))]

use half::f16;
use half::slice::HalfFloatSliceExt;
#[cfg(target_arch = "x86_64")]
use pto_math::InstructionSet;

/// Converts whole registers with the host's instruction, and returns how many elements that took.
macro_rules! in_registers {
    ($from:ident: $source:ty => $to:ident: $target:ty, $convert:expr) => {{
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,f16c")]
        fn convert(from: &[$source], to: &mut [$target]) -> usize {
            use std::arch::x86_64::*;
            for (from, to) in from.as_chunks::<8>().0.iter().zip(to.as_chunks_mut::<8>().0) {
                *to = bytemuck::cast($convert(bytemuck::cast(*from)));
            }
            from.len() / 8 * 8
        }
        match () {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the host has these extensions.
            () if InstructionSet::host() >= InstructionSet::Avx2 => unsafe { convert($from, $to) },
            () => 0,
        }
    }};
}

pub(super) fn widen(halves: &[f16], floats: &mut [f32]) {
    let done = in_registers!(halves: f16 => floats: f32, _mm256_cvtph_ps);
    halves[done..].convert_to_f32_slice(&mut floats[done..]);
}

pub(super) fn narrow(floats: &[f32], halves: &mut [f16]) {
    let done =
        in_registers!(floats: f32 => halves: f16, _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>);
    halves[done..].convert_from_f32_slice(&floats[done..]);
}
