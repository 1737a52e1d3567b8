//! Kernels in the vendors' spellings.

use pto_runtime::aclshmem::*;
use pto_runtime::asc::*;
use pto_runtime::nvshmem::*;
use pto_runtime::prelude::*;

use crate::oracle::{in_every_world, on_one_pe, shared};

/// The SHMEM operations of a kernel, in order.
fn operations(ir: pto_runtime::Ir) -> Vec<String> {
    let families = ["pto.shmem.", "pto.amo.", "pto.team.", "pto.atomic."];
    let text = ir.to_string();
    text.split_whitespace()
        .filter(|word| families.iter().any(|family| word.starts_with(family)))
        .map(Into::into)
        .collect()
}

#[test]
fn each_spelling_emits_what_ours_does() {
    macro_rules! pairs {
        (($($parameter:ident: $ty:ty),*) $($theirs:expr => $ours:expr;)*) => {
            #[simt_vf]
            fn theirs($($parameter: $ty),*) { $($theirs;)* }
            #[simt_vf]
            fn ours($($parameter: $ty),*) { $($ours;)* }
        };
    }
    pairs! { (h: Sym<i16>, f: Sym<f32>, d: Sym<f64>, i: Sym<i32>, s: Sym<u64>, z: Gm<usize>)
        aclshmemx_int16_put_warp(h, h, 1, 0) => warp::put(h, h, 1, 0);
        aclshmemx_get128_nbi_block(h, f, 1, 0) => block::get_bits_nbi::<128>(h, f, 1, 0);
        aclshmem_getmem(h, f, 1, 0) => get_mem(h, f, 1, 0);
        aclshmemx_mte_put_nbi_warp(f, f, 1, 0) => warp::put_nbi(f, f, 1, 0);
        aclshmem_double_put(d, d, 1, 0) => put_bits::<64>(d, d, 1, 0);
        aclshmem_float_put_signal(f, f, 1, i, 1, ACLSHMEM_SIGNAL_ADD, 0) => put_signal(f, f, 1, i, 1, Update::Add, 0);
        aclshmem_int32_wait(i, 0) => wait_until(i, Cmp::Ne, 0);
        aclshmem_int16_atomic_add(h, 1, 0) => amo::add(h, 1, 0);
        aclshmem_barrier(ACLSHMEM_TEAM_WORLD) => barrier(Team::WORLD);
        nvshmem_float_put_nbi(f, f, 1, 0) => put_nbi(f, f, 1, 0);
        nvshmemx_short_iget_block(h, h, 2, 1, 1, 0) => block::iget(h, h, 2, 1, 1, 0);
        nvshmemx_float_put_signal_nbi_warp(f, f, 1, s, 1, NVSHMEM_SIGNAL_SET, 0) => warp::put_signal_nbi(f, f, 1, s, 1, Update::Set, 0);
        nvshmem_int_test_some_vector(i, 1, z, NULL, NVSHMEM_CMP_LE, i) => test_some(i, z, Cmp::Le, i);
        nvshmem_uint64_atomic_fetch_xor_nbi(s, s, 1, 0) => amo::fetch_xor_nbi(s, s, 1, 0);
        nvshmemx_int_xor_reduce_block(NVSHMEM_TEAM_WORLD, i, i, 1) => block::xor_reduce(Team::WORLD, i, i, 1);
        nvshmemx_fcollectmem_warp(NVSHMEM_TEAM_WORLD, z, f, 1) => warp::fcollect(Team::WORLD, i, i, 1);
        nvshmemx_sync_all_block() => block::sync_all();
        asc_atomic_cas(i, 0, 1) => atomic_cas(i, 0, 1);
    }
    assert_eq!(operations(ours::ir()).len(), 18);
    assert_eq!(operations(theirs::ir()), operations(ours::ir()));
    let ir = theirs::ir();
    ir.verify().unwrap();
    assert_eq!(ir.to_string().parse::<pto_runtime::Ir>().unwrap(), ir);
}

#[simt_vf]
fn ring(data: Sym<f64>, signals: Sym<u64>, found: Gm<f64>) {
    let (me, count) = (nvshmem_my_pe(), nvshmem_n_pes());
    let next = (me + 1) % count;
    nvshmem_double_p(data, me as f64 + 0.5, next);
    nvshmem_fence();
    nvshmemx_signal_op(signals.at(1), 9, NVSHMEM_SIGNAL_SET, next);
    found[0] = nvshmem_uint64_wait_until_any(signals, 2, NULL, NVSHMEM_CMP_NE, 0) as f64;
    found[1] = nvshmem_signal_wait_until(signals.at(1), NVSHMEM_CMP_GT, 3) as f64;
    found[2] = data[0];
    nvshmem_barrier_all();
    found[3] = nvshmem_double_g(data, next) + nvshmem_ptr(data, next)[0];
    nvshmem_double_broadcast(NVSHMEM_TEAM_WORLD, found.at(4), data, 1, 0);
    found[5] = nvshmem_team_translate_pe(NVSHMEM_TEAM_WORLD, -1, NVSHMEM_TEAM_WORLD) as f64;
}

#[test]
fn a_port_runs() {
    in_every_world(1, |pe| {
        let (found, me, count) = (pe.alloc(6)?, f64::from(pe.id()), f64::from(pe.count()));
        ring::launch(pe, (1, 1), &pe.symmetric(1)?, &pe.symmetric_zeroed(3)?, &found)?;
        assert_eq!(
            found.read()?,
            [1.0, 9.0, (me + count - 1.0) % count + 0.5, 2.0 * me + 1.0, count - 0.5, -1.0]
        );
        Ok(())
    });
}

#[simt_vf]
fn math(output: Gm<f32>, input: Gm<f32>) {
    let (x, row) = (input[thread_idx().x], output.at(thread_idx().x * 12));
    let h = __float2half(x);
    let results = [
        erff(x),
        rsqrtf(x),
        expf(x),
        logf(x),
        sqrtf(x),
        tanhf(x),
        sinf(x),
        cosf(x),
        fmaf(x, x, -1.0),
        __half2float(__hadd(__hmul(h, h), hrcp(h))),
        __float2int_ru(x) as f32,
        asc_shfl_xor(x, 1, 32),
    ];
    for i in 0..12 {
        row[i] = results[i];
    }
}

#[test]
fn math_agrees_with_rust_and_with_a_table() {
    // Abramowitz and Stegun, table 7.1.
    let table = [
        (0.1f32, 0.112_462_916_0f64),
        (0.5, 0.520_499_877_8),
        (1.0, 0.842_700_792_9),
        (2.0, 0.995_322_265_0),
    ];
    let output = on_one_pe(|pe| {
        let output = pe.alloc(48)?;
        math::launch(pe, (1, 4), &output, &shared(pe, &table.map(|(x, _)| x))?)?;
        output.read()
    });
    for (lane, row) in output.unwrap().chunks(12).enumerate() {
        let (x, erf) = table[lane];
        let h = f16::from_f32(x);
        assert!((f64::from(row[0]) - erf).abs() < 1e-7);
        let expected = [
            1.0 / x.sqrt(),
            x.exp(),
            x.ln(),
            x.sqrt(),
            x.tanh(),
            x.sin(),
            x.cos(),
            x.mul_add(x, -1.0),
            (h * h + f16::ONE / h).to_f32(),
            x.ceil(),
            table[lane ^ 1].0,
        ];
        assert_eq!(row[1..], expected);
    }
}
