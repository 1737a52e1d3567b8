//! Thread numbering, barriers, warp operations and local atomics.

use pto_runtime::prelude::*;

use super::{in_every_mode, private};

rows! { warps: [simt 64] -> i64, files 2; |pe, me, next, prev, t| () { let staged = ub!(u32, 64); }
    n_pes() * 1000 + block_dim().x * 10 + grid_dim().x + block_idx().x => 3641;
    lane_id() => t % 32;
    { staged[t] = t * 3; sync_threads(); staged[63 - t] } => (63 - t) * 3;
    { sync_threads(); staged[t] = t; sync_warp(); staged[t ^ 1] } => t ^ 1;
    warp::all(t < 40) => t < 32;
    warp::any(t == 40) => t >= 32;
    warp::ballot(t % 4 == 1) => 0x2222_2222;
    if t % 2 == 0 { warp::active_mask() } else { 0 } => if t % 2 == 0 { 0x5555_5555 } else { 0 };
    warp::shfl(t, 5) => t / 32 * 32 + 5;
    warp::shfl_up(t as i64, 2) => if t % 32 < 2 { t } else { t - 2 };
    warp::shfl_down(t as f32, 3) => if t % 32 < 29 { t + 3 } else { t };
    warp::shfl_xor(t as f16, 6) => t ^ 6;
    warp::shfl_within(t as i32, 1, 8) => t / 8 * 8 + 1;
    warp::shfl_up_within(t as u64, 1, 4) => if t % 4 == 0 { t } else { t - 1 };
    warp::shfl_down_within(t, 1, 4) => if t % 4 == 3 { t } else { t + 1 };
    warp::shfl_xor_within(half2::new(0 as f16, t as f16), 1, 2).y => t ^ 1;
    warp::reduce_add(t) => 496 + t / 32 * 1024;
    warp::reduce_min(-(t as i32)) => -((t | 31) as i32);
    warp::reduce_max(t as f32) => t | 31;
    warp::lanemask_eq() => 1u32 << t % 32;
    warp::lanemask_lt() => (1u32 << t % 32) - 1;
    warp::lanemask_le() => u32::MAX >> 31 - t % 32;
    warp::lanemask_gt() => !(u32::MAX >> 31 - t % 32);
    warp::lanemask_ge() => u32::MAX << t % 32;
}

// Each row has the old value in its hundreds, and the new one below.
rows! { atomics: [simt 1] -> i64, files 1; |pe, me, next, prev, t|
    (a: Gm<u32> = private(pe, &[12])?, b: Gm<i64> = private(pe, &[12])?, c: Gm<u64> = private(pe, &[12])?, f: Gm<f32> = private(pe, &[1.0])?,
     h: Gm<f16> = private(pe, &[f16::ONE])?, w: Gm<bf16x2> = private(pe, &[bf16x2::new(bf16::ONE, bf16::ONE)])?) {
        let near = ub!(i32, 8);
        near[0] = 12;
    }
    atomic_add(a, 5) * 100 + a[0] => 1217;
    atomic_sub(a, 3) * 100 + a[0] => 1714;
    atomic_min(a, 9) * 100 + a[0] => 1409;
    atomic_max(a, 11) * 100 + a[0] => 911;
    atomic_and(a, 6) * 100 + a[0] => 1102;
    atomic_or(a, 7) * 100 + a[0] => 207;
    atomic_xor(a, 9) * 100 + a[0] => 714;
    atomic_exch(a, 4) * 100 + a[0] => 1404;
    atomic_cas(a, 3, 8) * 100 + a[0] => 404;
    atomic_cas(a, 4, 8) * 100 + a[0] => 408;
    atomic_inc(a, 9) * 100 + a[0] => 809;
    atomic_inc(a, 9) * 100 + a[0] => 900;
    atomic_dec(a, 6) * 100 + a[0] => 6;
    atomic_dec(a, 6) * 100 + a[0] => 605;
    atomic_min(b, -2) * 100 + b[0] => 1198;
    atomic_inc(c, 20) * 100 + atomic_xor(c, 1 << 40) + c[0] => (1i64 << 40) + 1226;
    atomic_sub(near, 20) * 100 + near[0] => 1192;
    atomic_add(f, 2.0) * 100.0 + atomic_cas(f, 3.0, 7.0) * 10.0 + f[0] => 137;
    atomic_max(h, 5 as f16) as i32 * 100 + h[0] as i32 => 105;
    atomic_add(w, bf16x2::new(1 as bf16, 2 as bf16)).x as i32 * 100 + w[0].y as i32 => 103;
}

#[simt_vf]
fn fill<T: Number>(table: Ub<T>, base: u32) {
    let i = thread_idx().y * block_dim().x + thread_idx().x;
    table[i] = (base + i) as T;
}

rows! { simt_calls: [vector(target = Ascend950)] -> i64, files 2; |pe, me, next, prev, t| () { let table = ub!(f32, 64); }
    { vf_call!(64, fill(table, me)); table[63] } => me + 63;
    { vf_call!(dim3(8, 4, 1), fill(table, 100)); table[31] + table[32] } => me + 163;
}

#[simt_vf(launch_bounds = 2048)]
fn places(found: Gm<u32>, total: Gm<u32>) {
    let (t, b, size, grid) = (thread_idx(), block_idx(), block_dim(), grid_dim());
    let (thread, block) = ((t.z * size.y + t.y) * size.x + t.x, (b.z * grid.y + b.y) * grid.x + b.x);
    found[block * size.x * size.y * size.z + thread] = block * 10_000 + thread;
    atomic_add(total, grid.z);
}

#[test]
fn grids_have_three_dimensions() {
    in_every_mode(1, |pe| {
        for (blocks, threads) in [(dim3(2, 3, 2), dim3(5, 3, 2)), (dim3(1, 1, 1), dim3(2048, 1, 1))] {
            let size = threads.x * threads.y * threads.z;
            let count = blocks.x * blocks.y * blocks.z * size;
            let (found, total) = (pe.alloc(count as usize)?, pe.alloc_zeroed(1)?);
            places::launch(pe, (blocks, threads), &found, &total)?;
            assert_eq!(found.read()?, Vec::from_iter((0..count).map(|i| i / size * 10_000 + i % size)));
            assert_eq!(total.read()?, [count * blocks.z]);
        }
        Ok(())
    });
}
