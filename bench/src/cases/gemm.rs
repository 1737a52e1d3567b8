//! A product of 2048 x 2048 floats as a tile kernel, against OpenBLAS.

use std::time::Duration;

use anyhow::Result;
use pto_runtime::prelude::*;

use super::{upload, whole_numbers};
use crate::timing::{Times, check, in_turns, on_one_pe, seconds, threads};

const SIDE: usize = 2048;
const TILE: usize = 256;
const DEPTH: usize = 64;
/// OpenBLAS's threads spin for a while after a call.
const OPENBLAS_SPIN: Duration = Duration::from_millis(150);

#[cube(target = Ascend950)]
fn gemm<T: Element + Factor<Sum = f32>>(c: Gm<f32>, a: Gm<T>, b: Gm<T>) {
    let (a_staged, b_staged) = (tile!(T, TILE, DEPTH, Mat), tile!(T, DEPTH, TILE, Mat));
    let (left, right) = (tile!(T, TILE, DEPTH, Left), tile!(T, DEPTH, TILE, Right));
    let sum = tile!(f32, TILE, TILE, Acc);
    let (row, col) = (block_idx().y as usize * TILE, block_idx().x as usize * TILE);
    for k in (0..SIDE).step_by(DEPTH) {
        tload(a_staged, a.matrix(SIDE, SIDE).window(row, k, TILE, DEPTH));
        tload(b_staged, b.matrix(SIDE, SIDE).window(k, col, DEPTH, TILE));
        tmov(left, a_staged);
        tmov(right, b_staged);
        if k == 0 { tmatmul(sum, left, right) } else { tmatmul_acc(sum, sum, left, right) }
    }
    tstore(c.matrix(SIDE, SIDE).window(row, col, TILE, TILE), sum);
}

#[link(name = "openblas")]
unsafe extern "C" {
    safe fn openblas_set_num_threads(count: i32);
    fn cblas_sgemm(
        order: i32,
        trans_a: i32,
        trans_b: i32,
        m: i32,
        n: i32,
        k: i32,
        alpha: f32,
        a: *const f32,
        lda: i32,
        b: *const f32,
        ldb: i32,
        beta: f32,
        c: *mut f32,
        ldc: i32,
    );
}

fn openblas(c: &mut [f32], a: &[f32], b: &[f32]) -> Result<()> {
    let (row_major, as_is, n) = (101, 111, SIDE as i32);
    // SAFETY: all three have `SIDE * SIDE` elements.
    unsafe {
        cblas_sgemm(
            row_major,
            as_is,
            as_is,
            n,
            n,
            n,
            1.0,
            a.as_ptr(),
            n,
            b.as_ptr(),
            n,
            0.0,
            c.as_mut_ptr(),
            n,
        )
    };
    Ok(())
}

/// OpenBLAS multiplies the same numbers as `f32`.
pub(crate) fn measure<T: Element + Factor<Sum = f32>>(narrow: fn(f32) -> T) -> Result<Times> {
    openblas_set_num_threads(threads() as i32);
    on_one_pe(|pe| {
        let (a, b, mut peer_c) =
            (whole_numbers(SIDE * SIDE, 13), whole_numbers(SIDE * SIDE, 7), vec![0.0; SIDE * SIDE]);
        let narrowed =
            |floats: &[f32]| upload(pe, &Vec::from_iter(floats.iter().copied().map(narrow)));
        let (device_a, device_b, c) = (narrowed(&a)?, narrowed(&b)?, pe.alloc::<f32>(SIDE * SIDE)?);
        let blocks = dim3((SIDE / TILE) as u32, (SIDE / TILE) as u32, 1);
        let times = in_turns(
            11,
            || {
                seconds(|| {
                    gemm::launch::<T>(pe, blocks, &c, &device_a, &device_b).and(pe.synchronize())
                })
            },
            || {
                seconds(|| openblas(&mut peer_c, &a, &b))
                    .inspect(|_| std::thread::sleep(OPENBLAS_SPIN))
            },
        )?;
        let diagonal = |i: usize| (0..SIDE).map(|k| a[i * SIDE + k] * b[k * SIDE + i]).sum::<f32>();
        let found: Vec<_> = peer_c.iter().copied().step_by(SIDE + 1).collect();
        check("OpenBLAS", &found, &Vec::from_iter((0..SIDE).map(diagonal)))?;
        check("our side", &c.read()?, &peer_c)?;
        Ok(times)
    })
}
