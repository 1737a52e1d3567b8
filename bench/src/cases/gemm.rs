//! A product of 2048 x 2048 elements as a tile kernel, against OpenBLAS.

use std::time::Duration;

use anyhow::Result;
use libloading::Library;
use pto_runtime::prelude::*;

use super::{upload, whole_numbers};
use crate::timing::{Times, check, check_close, in_turns, on_one_pe, seconds, threads};

const SIDE: usize = 2048;
const DEPTH: usize = 64;
const COLS: usize = 256;
/// OpenBLAS's threads spin for a while after a call.
const OPENBLAS_SPIN: Duration = Duration::from_millis(150);

/// A block computes `ROWS` by `COLS` sums.
#[cube(target = Ascend950)]
fn gemm<T: Element + Factor<Sum: Element>, const ROWS: usize>(c: Gm<T::Sum>, a: Gm<T>, b: Gm<T>) {
    let (a_staged, b_staged) = (tile!(T, ROWS, DEPTH, Mat), tile!(T, DEPTH, COLS, Mat));
    let (left, right) = (tile!(T, ROWS, DEPTH, Left), tile!(T, DEPTH, COLS, Right));
    let sum = tile!(T::Sum, ROWS, COLS, Acc);
    let (row, col) = (block_idx().y as usize * ROWS, block_idx().x as usize * COLS);
    for k in (0..SIDE).step_by(DEPTH) {
        tload(a_staged, a.matrix(SIDE, SIDE).window(row, k, ROWS, DEPTH));
        tload(b_staged, b.matrix(SIDE, SIDE).window(k, col, DEPTH, COLS));
        tmov(left, a_staged);
        tmov(right, b_staged);
        if k == 0 { tmatmul(sum, left, right) } else { tmatmul_acc(sum, sum, left, right) }
    }
    tstore(c.matrix(SIDE, SIDE).window(row, col, ROWS, COLS), sum);
}

type Sgemm = unsafe extern "C" fn(
    i32,
    i32,
    i32,
    i32,
    i32,
    i32,
    f32,
    *const f32,
    i32,
    *const f32,
    i32,
    f32,
    *mut f32,
    i32,
);

/// OpenBLAS's threads run its code, so it stays loaded.
fn load_openblas() -> Result<Sgemm> {
    // SAFETY: these are the signatures of `cblas.h`.
    unsafe {
        let library =
            Box::leak(Box::new(Library::new(crate::conda_path("lib/libopenblas.so.0")?)?));
        library.get::<extern "C" fn(i32)>(b"openblas_set_num_threads")?(threads() as i32);
        Ok(*library.get(b"cblas_sgemm")?)
    }
}

fn openblas(cblas_sgemm: Sgemm, c: &mut [f32], a: &[f32], b: &[f32]) -> Result<()> {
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
pub(crate) fn measure<T: Element + Factor<Sum: Element + Into<f64>>, const ROWS: usize>(
    narrow: fn(f32) -> T,
) -> Result<Times> {
    let sgemm = load_openblas()?;
    on_one_pe(|pe| {
        let (a, b, mut peer_c) =
            (whole_numbers(SIDE * SIDE, 13), whole_numbers(SIDE * SIDE, 7), vec![0.0; SIDE * SIDE]);
        let narrowed =
            |floats: &[f32]| upload(pe, &Vec::from_iter(floats.iter().copied().map(narrow)));
        let (device_a, device_b, c) =
            (narrowed(&a)?, narrowed(&b)?, pe.alloc::<T::Sum>(SIDE * SIDE)?);
        let blocks = dim3((SIDE / COLS) as u32, (SIDE / ROWS) as u32, 1);
        let times = in_turns(
            11,
            || {
                seconds(|| {
                    gemm::launch::<T, ROWS>(pe, blocks, &c, &device_a, &device_b)
                        .and(pe.synchronize())
                })
            },
            || {
                seconds(|| openblas(sgemm, &mut peer_c, &a, &b))
                    .inspect(|_| std::thread::sleep(OPENBLAS_SPIN))
            },
        )?;
        let diagonal = |i: usize| (0..SIDE).map(|k| a[i * SIDE + k] * b[k * SIDE + i]).sum::<f32>();
        let found: Vec<_> = peer_c.iter().copied().step_by(SIDE + 1).collect();
        check("OpenBLAS", &found, &Vec::from_iter((0..SIDE).map(diagonal)))?;
        check_close(
            "our side",
            &c.read()?,
            &Vec::from_iter(peer_c.into_iter().map(f64::from)),
            0.0,
        )?;
        Ok(times)
    })
}
