//! What the simulator must get right about its host: rounding, stacks and files.

use pto_runtime::prelude::*;

#[simt_vf]
fn narrow(halves: Gm<f16>, brains: Gm<bf16>, reals: Gm<f64>, whole: u64) {
    halves[0] = reals[0] as f16;
    halves[1] = f16::from_f64(reals[0]);
    halves[2] = 1.0004882812509095f64 as f16;
    brains[0] = reals[1] as bf16;
    brains[1] = bf16::from_f64(reals[1]);
    brains[2] = whole as bf16;
}

/// Each input lies just above the midpoint between a power of two and the next number.
#[test]
fn a_kernel_rounds_to_half_floats_once() {
    let found = crate::oracle::on_one_pe(|pe| {
        let (halves, brains) = (pe.alloc(3)?, pe.alloc(3)?);
        let reals = [-11, -8].map(|half_unit| 1.0 + 2f64.powi(half_unit) + 2f64.powi(-40));
        let (reals, whole) = (crate::oracle::upload(pe, &reals)?, (1 << 63) + (1 << 55) + 1);
        narrow::launch(pe, (1, 1), &halves, &brains, &reals, whole)?;
        let halves = halves.read()?.into_iter().map(f16::to_bits);
        Ok(Vec::from_iter(halves.chain(brains.read()?.into_iter().map(bf16::to_bits))))
    });
    assert_eq!(found.unwrap(), [0x3c01, 0x3c01, 0x3c01, 0x3f81, 0x3f81, 0x5f01]);
}
