//! The vendors' spellings. Every name must exist, and each family runs for some types.

use pastey::paste;
use pto_runtime::aclshmem::*;
use pto_runtime::asc::*;
use pto_runtime::nvshmem::*;
use pto_runtime::prelude::*;

use super::{digits, five, item, items, private, shared};

/// Imports from a module each name that has one piece of every list, in order.
macro_rules! names {
    ($module:ident: $($([$($piece:tt)*])*;)*) => { $(names!(@ $module () $([$($piece)*])*);)* };
    (@ $module:ident $stem:tt [$($piece:tt)*] $($rest:tt)*) => { names!(@each $module $stem [$($piece)*] ($($rest)*)); };
    (@ $module:ident ($($stem:tt)*)) => { paste! { use pto_runtime::$module::[<$($stem)*>] as _; } };
    (@each $module:ident $stem:tt [$($piece:tt)*] $rest:tt) => { $(names!(@add $module $stem $piece $rest);)* };
    (@add $module:ident ($($stem:tt)*) $piece:tt ($($rest:tt)*)) => { names!(@ $module ($($stem)* $piece) $($rest)*); };
}

macro_rules! common_names {
    ($module:ident $extended:ident: $types:tt, waits $waits:tt, integers $integers:tt, floats $floats:tt) => {
        names! { $module:
            [$module] $types [_put _get _put_signal] ["" _nbi];
            [$module] $types [_p _g _iput _iget];
            [$module] [_put _get] [8 16 32 64 128 mem] ["" _nbi];
            [$module] [_put] [8 16 32 64 128 mem] [_signal _signal_nbi];
            [$module] [_iput _iget] [8 16 32 64 128];
            [$extended] $types [_put _get] ["" _nbi] [_warp _block];
            [$extended] [_put _get] [8 16 32 64 128 mem] ["" _nbi] [_warp _block];
            [$module] $waits [_wait _wait_until _test];
            [$module] $waits [_wait_until _test] [_all _any _some] ["" _vector];
            [$module] $integers [_atomic_] [set add inc and or xor];
            [$module] $integers [_atomic_] [fetch swap compare_swap fetch_add fetch_inc fetch_and fetch_or fetch_xor] ["" _nbi];
            [$module] $floats [_atomic_] [set add];
            [$module] $floats [_atomic_] [fetch swap compare_swap fetch_add] ["" _nbi];
        }
    };
}

common_names! { aclshmem aclshmemx:
    [_half _bfloat16 _float _double _char _int8 _int16 _int32 _int64 _uint8 _uint16 _uint32 _uint64],
    waits [_float _char _int8 _int16 _int32 _int64 _uint8 _uint16 _uint32 _uint64], integers [_int32 _uint32 _int64 _uint64], floats [_float]
}

names! { aclshmem:
    [aclshmem] [_int8 _int16 _half _bfloat16] [_atomic_] [add fetch_add fetch_add_nbi];
    [aclshmemx_mte_] [put get] [_nbi] ["" _warp _block];
    [Null Status];
}

macro_rules! nvshmem_names {
    ([$($wide:tt)*] [$($other:tt)*] [$($float:tt)*]) => {
        common_names! { nvshmem nvshmemx: [$($wide)* $($other)* $($float)*],
            waits [$($wide)* _short _ushort _size _ptrdiff], integers [$($wide)*], floats [_float _double]
        }
        names! { nvshmem:
            [nvshmemx] [$($wide)* $($other)* $($float)*] [_iput _iget _put_signal _put_signal_nbi] [_warp _block];
            [nvshmemx] [_iput _iget] [8 16 32 64 128] [_warp _block];
            [nvshmemx_put] [8 16 32 64 128 mem] [_signal _signal_nbi] [_warp _block];
            [nvshmem] [$($wide)* $($other)* $($float)*] [_broadcast _fcollect _alltoall _sum_reduce _prod_reduce _max_reduce _min_reduce];
            [nvshmemx] [$($wide)* $($other)* $($float)*] [_broadcast _fcollect _alltoall _sum_reduce _prod_reduce _max_reduce _min_reduce] [_warp _block];
            [nvshmem] [$($wide)* $($other)*] [_and _or _xor] [_reduce];
            [nvshmemx] [$($wide)* $($other)*] [_and _or _xor] [_reduce] [_warp _block];
            [Null Status];
        }
    };
}

nvshmem_names! {
    [_int _long _longlong _uint _ulong _ulonglong _int32 _int64 _uint32 _uint64]
    [_char _schar _uchar _short _ushort _int8 _int16 _uint8 _uint16 _size _ptrdiff] [_half _bfloat16 _float _double]
}

/// Each type's name stands for this type.
macro_rules! typed {
    ($($test:ident $x:ident: $($name:ident $ty:ident)*;)*) => { paste! {$(
        rows! { $test: [vector] -> i64, files 0; |pe, me, next, prev, t| (cells: Sym<u64> = pe.symmetric_zeroed(128)?) { let mut at = 0; }
            $({
                let cell = cells.at(at).cast::<$ty>();
                at += 2;
                [<$x _ $name _p>](cell, (me + 1) as $ty, next as i32);
                barrier_all();
                [<$x _ $name _get>](cell.at(1), cell, 1, prev as i32);
                [<$x _ $name _g>](cell, next as i32) as i64 * 10 + cell[1] as i64
            } => (me + 1) * 10 + next + 1;)*
        }
    )*}};
}

typed! {
    aclshmem_types aclshmem: half f16 bfloat16 bf16 float f32 double f64 char i8 int8 i8 int16 i16 int32 i32 int64 i64 uint8 u8
        uint16 u16 uint32 u32 uint64 u64;
    nvshmem_types nvshmem: half f16 bfloat16 bf16 float f32 double f64 char i8 schar i8 uchar u8 short i16 ushort u16 int i32 uint u32
        long i64 ulong u64 longlong i64 ulonglong u64 size usize ptrdiff isize int8 i8 int16 i16 int32 i32 int64 i64 uint8 u8
        uint16 u16 uint32 u32 uint64 u64;
}

/// What both libraries have.
macro_rules! common {
    ($($test:ident: $x:ident $extended:ident $upper:ident, signal $signal:ident;)*) => { paste! {$(
        rows! { $test: [simt 1] -> i64, files 0; |pe, me, next, prev, t|
            (to: Sym<i32> = pe.symmetric_zeroed(256)?, from: Sym<i32> = shared(pe, &items(me))?, flags: Sym<$signal> = pe.symmetric_zeroed(64)?,
             words: Sym<i32> = shared(pe, &[3, 5, 3, 9])?, mask: Gm<i32> = private(pe, &[1, 0, 0, 1])?, hits: Gm<usize> = pe.alloc_zeroed(4)?,
             a: Sym<u64> = shared(pe, &[12])?, old: Gm<u64> = pe.alloc(1)?, f: Sym<f32> = shared(pe, &[1.5])?) {
                let (peer, world) = (next as i32, [<$upper _TEAM_WORLD>]);
                [<$x _int32_put>](to, from, 4, peer);
                [<$x _int32_put_nbi>](to.at(16), from, 3, peer);
                [<$x _put64>](to.at(32), from, 1, peer);
                [<$x _putmem_nbi>](to.at(48), from, 12, peer);
                [<$x _int32_iput>](to.at(64), from, 2, 3, 2, peer);
                [<$x _int32_get_nbi>](to.at(80), from, 2, peer);
                [<$x _get128_nbi>](to.at(96), from, 1, peer);
                [<$x _getmem>](to.at(112), from, 4, peer);
                [<$x _iget32>](to.at(128), from, 3, 2, 2, peer);
                [<$x _barrier_all>]();
            }
            [<$x _my_pe>]() * 10 + [<$x _n_pes>]() => me * 10 + 3;
            [<$x _team_my_pe>](world) * 100 + [<$x _team_n_pes>](world) * 10 + [<$x _team_translate_pe>](world, 2, world) => me * 100 + 32;
            five(to) => digits(&items(prev)[..4]);
            five(to.at(16)) => digits(&items(prev)[..3]);
            five(to.at(32)) => digits(&items(prev)[..2]);
            five(to.at(48)) => digits(&items(prev)[..3]);
            five(to.at(64)) => digits(&[item(prev, 0), 0, item(prev, 3)]);
            five(to.at(80)) => digits(&items(next)[..2]);
            five(to.at(96)) => digits(&items(next)[..4]);
            five(to.at(112)) => digits(&items(next)[..1]);
            five(to.at(128)) => digits(&[item(next, 0), 0, 0, item(next, 2)]);
            [<$x _ptr>](from, peer)[1] => item(next, 1);
            { [<$x _int32_put_signal>](to.at(144), from, 2, flags, 7, [<$upper _SIGNAL_SET>], peer);
              [<$x _signal_wait_until>](flags, [<$upper _CMP_EQ>], 7) as i64 + five(to.at(144)) } => 7 + digits(&items(prev)[..2]);
            { [<$x _putmem_signal_nbi>](to.at(160), from, 4, flags.at(16), 2, [<$upper _SIGNAL_ADD>], peer);
              [<$x _signal_wait_until>](flags.at(16), [<$upper _CMP_GE>], 2); five(to.at(160)) } => digits(&items(prev)[..1]);
            { [<$x _fence>](); [<$extended _signal_op>](flags.at(32), 6, [<$upper _SIGNAL_SET>], peer); [<$x _barrier>](world); [<$x _signal_fetch>](flags.at(32)) } => 6;
            { [<$x _sync_all>](); [<$x _sync>](world); [<$x _team_sync>](world); [<$x _int32_wait>](words, 0);
              [<$x _int32_wait_until>](words, [<$upper _CMP_LE>], 3); [<$x _int32_test>](words, [<$upper _CMP_LT>], 3) } => false;
            [<$x _int32_test_all>](words, 3, NULL, [<$upper _CMP_LT>], 9) => true;
            [<$x _int32_test_any>](words, 4, mask, [<$upper _CMP_EQ>], 3) => 2;
            [<$x _int32_test_some>](words, 4, hits, NULL, [<$upper _CMP_GT>], 3) * 100 + hits[0] * 10 + hits[1] => 213;
            [<$x _int32_test_all_vector>](words, 4, NULL, [<$upper _CMP_NE>], mask) => true;
            { [<$x _int32_wait_until_all>](words, 4, mask, [<$upper _CMP_LT>], 9); [<$x _int32_wait_until_any>](words, 4, NULL, [<$upper _CMP_GT>], 5) } => 3;
            [<$x _int32_wait_until_some_vector>](words, 4, hits, mask, [<$upper _CMP_EQ>], words) * 100 + hits[0] * 10 + hits[1] => 212;
            { [<$x _uint64_atomic_set>](a, 20, peer); [<$x _quiet>](); [<$x _uint64_atomic_swap>](a, 21, peer) } => 20;
            { [<$x _uint64_atomic_add>](a, 4, peer); quiet(); [<$x _uint64_atomic_fetch_add>](a, 2, peer) } => 25;
            { [<$x _uint64_atomic_inc>](a, peer); quiet(); [<$x _uint64_atomic_fetch_inc>](a, peer) } => 28;
            { [<$x _uint64_atomic_and>](a, 15, peer); quiet(); [<$x _uint64_atomic_fetch_and>](a, 7, peer) } => 13;
            { [<$x _uint64_atomic_or>](a, 12, peer); quiet(); [<$x _uint64_atomic_fetch_or>](a, 3, peer) } => 13;
            { [<$x _uint64_atomic_xor>](a, 17, peer); quiet(); [<$x _uint64_atomic_fetch_xor>](a, 6, peer) } => 30;
            [<$x _uint64_atomic_compare_swap>](a, 24, 40, peer) => 24;
            { [<$x _uint64_atomic_fetch_add_nbi>](old, a, 3, peer); quiet(); old[0] * 100 + [<$x _uint64_atomic_fetch>](a, peer) } => 4043;
            [<$x _float_atomic_fetch_add>](f, 2.0, peer) + [<$x _float_atomic_fetch>](f, peer) => 5;
        }
    )*}};
}

common! {
    aclshmem_calls: aclshmem aclshmemx ACLSHMEM, signal i32;
    nvshmem_calls: nvshmem nvshmemx NVSHMEM, signal u64;
}

rows! { aclshmem_engines: [vector] -> i64, files 0; |pe, me, next, prev, t|
    (to: Sym<i32> = pe.symmetric_zeroed(128)?, from: Sym<i32> = shared(pe, &items(me))?, small: Sym<i16> = shared(pe, &[7])?) { let peer = next as i32; }
    { aclshmemx_mte_put_nbi(to, from, 2, peer); aclshmemx_barrier_all_vec(); five(to) } => digits(&items(prev)[..2]);
    { aclshmemx_mte_get_nbi(to.at(16), from, 2, peer); aclshmemx_mte_quiet(); five(to.at(16)) } => digits(&items(next)[..2]);
    { get_nbi(to.at(32), from, 1, next); aclshmemx_sdma_quiet(); to[32] } => item(next, 0);
    { get_nbi(to.at(48), from, 1, next); aclshmemx_udma_quiet(peer); to[48] } => item(next, 0);
    { get_nbi(to.at(64), from, 1, next); aclshmemx_roce_quiet(peer); to[64] } => item(next, 0);
    { aclshmem_int16_atomic_add(small, 2, peer); aclshmemx_barrier_vec(ACLSHMEM_TEAM_WORLD); small[0] } => 9;
    aclshmem_team_pe_mapping(ACLSHMEM_TEAM_WORLD, peer) => next;
}

macro_rules! groups {
    ($($test:ident: $threads:literal $scope:ident;)*) => { paste! {$(
        rows! { $test: [simt $threads] -> i64, files 0; |pe, me, next, prev, t|
            (to: Sym<i32> = pe.symmetric_zeroed(256)?, from: Sym<i32> = shared(pe, &items(me))?, flag: Sym<u64> = pe.symmetric_zeroed(1)?) {
                let (peer, world) = (next as i32, NVSHMEM_TEAM_WORLD);
                [<aclshmemx_int32_put_ $scope>](to, from, 4, peer);
                [<aclshmemx_getmem_nbi_ $scope>](to.at(16), from, 8, peer);
                [<aclshmemx_mte_put_nbi_ $scope>](to.at(32), from, 3, peer);
                [<nvshmemx_put32_nbi_ $scope>](to.at(48), from, 2, peer);
                [<nvshmemx_int_iget_ $scope>](to.at(64), from, 3, 2, 2, peer);
                [<nvshmemx_barrier_all_ $scope>]();
            }
            five(to) => digits(&items(prev)[..4]);
            five(to.at(16)) => digits(&items(next)[..2]);
            five(to.at(32)) => digits(&items(prev)[..3]);
            five(to.at(48)) => digits(&items(prev)[..2]);
            five(to.at(64)) => digits(&[item(next, 0), 0, 0, item(next, 2)]);
            { [<nvshmemx_int_put_signal_ $scope>](to.at(80), from, 2, flag, 1, NVSHMEM_SIGNAL_SET, peer); nvshmem_uint64_wait(flag, 0); five(to.at(80)) }
                => digits(&items(prev)[..2]);
            { [<nvshmemx_sync_all_ $scope>](); [<nvshmemx_int_sum_reduce_ $scope>](world, to.at(96), from, 2); five(to.at(96)) } => digits(&[33, 36]);
            { [<nvshmemx_sync_ $scope>](world); [<nvshmemx_broadcastmem_ $scope>](world, to.at(112), from, 8, 2); five(to.at(112)) } => digits(&[21, 22]);
            { [<nvshmemx_team_sync_ $scope>](world); [<nvshmemx_fcollectmem_ $scope>](world, to.at(128), from, 4); five(to.at(128)) } => digits(&[1, 11, 21]);
            { [<nvshmemx_barrier_ $scope>](world); [<nvshmemx_alltoallmem_ $scope>](world, to.at(144), from, 4); five(to.at(144)) } => digits(&[0, 1, 2].map(|pe| item(pe, me)));
        }
    )*}};
}

groups!(vendor_warps: 32 warp; vendor_blocks: 64 block;);

rows! { nvshmem_collectives: [simt 1] -> i64, files 0; |pe, me, next, prev, t|
    (to: Gm<i32> = pe.alloc_zeroed(5)?, from: Sym<i32> = shared(pe, &items(me))?) { let world = NVSHMEM_TEAM_WORLD; }
    { nvshmem_int_broadcast(world, to, from, 2, 1); five(to) } => digits(&[11, 12]);
    { nvshmem_broadcastmem(world, to, from, 8, 2); five(to) } => digits(&[21, 22]);
    { nvshmem_int_sum_reduce(world, to, from, 2); five(to) } => digits(&[33, 36]);
    { nvshmem_int_prod_reduce(world, to, from, 2); five(to) } => digits(&[231, 528]);
    { nvshmem_int_max_reduce(world, to, from, 2); five(to) } => digits(&[21, 22]);
    { nvshmem_int_min_reduce(world, to, from, 2); five(to) } => digits(&[1, 2]);
    { nvshmem_int32_and_reduce(world, to, from, 2); five(to) } => digits(&[1, 0]);
    { nvshmem_int32_or_reduce(world, to, from, 2); five(to) } => digits(&[31, 30]);
    { nvshmem_int32_xor_reduce(world, to, from, 2); five(to) } => digits(&[31, 24]);
    { nvshmem_int_fcollect(world, to, from, 1); five(to) } => digits(&[1, 11, 21]);
    { nvshmem_int_alltoall(world, to, from, 1); five(to) } => digits(&[0, 1, 2].map(|pe| item(pe, me)));
    { nvshmem_fcollectmem(world, to, from.at(1), 4); five(to) } => digits(&[2, 12, 22]);
    { nvshmem_alltoallmem(world, to, from.at(1), 4); five(to) } => digits(&[0, 1, 2].map(|pe| item(pe, me + 1)));
}

rows! { asc_threads: [simt 32] -> i64, files 0; |pe, me, next, prev, t| (cells: Gm<u32> = private(pe, &[12; 32])?) { let own = cells.at(t); }
    laneid() => t;
    asc_all(t < 9) as u32 * 10 + asc_any(t < 9) as u32 => 1;
    asc_ballot(t < 4) ^ asc_activemask() => !15u32;
    asc_shfl(t, 3, 8) => t / 8 * 8 + 3;
    asc_shfl_up(t, 1, 32) => t.max(1) - 1;
    asc_shfl_down(t, 1, 32) => t.min(30) + 1;
    asc_shfl_xor(t, 5, 32) => t ^ 5;
    asc_reduce_add(t) * 10_000 + asc_reduce_max(t) * 100 + asc_reduce_min(t + 2) => 4_963_102;
    lanemask_lt() as i64 + lanemask_le() as i64 + lanemask_eq() as i64 => (4i64 << t) - 2;
    lanemask_ge() - lanemask_gt() => 1u32 << t;
    asc_atomic_add(own, 5) * 100 + asc_atomic_sub(own, 3) => 1217;
    asc_atomic_min(own, 9) * 100 + asc_atomic_max(own, 11) => 1409;
    asc_atomic_and(own, 6) * 100 + asc_atomic_or(own, 7) => 1102;
    asc_atomic_xor(own, 9) * 100 + asc_atomic_exch(own, 4) => 714;
    asc_atomic_cas(own, 4, 8) * 100 + asc_atomic_inc(own, 20) => 408;
    asc_atomic_dec(own, 20) * 100 + asc_ldca(own) => 908;
    { asc_stcg(own, 1); asc_threadfence(); asc_ldcg(own) } => 1;
    { asc_stwt(own, t); asc_threadfence_block(); asc_syncthreads(); cells[31 - t] } => 31 - t;
}

macro_rules! math {
    (|$x:ident, $y:ident, $h:ident| $($theirs:expr => $plain:expr;)*) => {
        rows! { asc_math: [simt 8] -> f64, files 0; |pe, me, next, prev, t| () {
                let ($x, $y) = (t as f32 * 0.75 - 2.5, t as f32 / 8.0 + 0.125);
                let $h = __float2half($y);
            }
            $($theirs => {
                let ($x, $y) = (t as f32 * 0.75 - 2.5, t as f32 / 8.0 + 0.125);
                let $h = |x: f32| f16::from_f32(x).to_f32();
                $plain
            };)*
        }
    };
}

math! { |x, y, h|
    sqrtf(y) => y.sqrt(); rsqrtf(y) => 1.0 / y.sqrt(); cbrtf(x) => x.cbrt(); expf(x) => x.exp(); exp2f(x) => x.exp2();
    expm1f(x) => x.exp_m1(); logf(y) => y.ln(); log2f(y) => y.log2(); log10f(y) => y.log10(); log1pf(y) => y.ln_1p();
    powf(y, x) => y.powf(x); sinf(x) => x.sin(); cosf(x) => x.cos(); tanf(x) => x.tan(); asinf(y) => y.asin(); acosf(y) => y.acos();
    atanf(x) => x.atan(); atan2f(x, y) => x.atan2(y); sinhf(x) => x.sinh(); coshf(x) => x.cosh(); tanhf(x) => x.tanh();
    roundf(erff(1.0) * 1e4) => 8427; fmaf(x, y, 2.0) => x.mul_add(y, 2.0); fabsf(x) => x.abs(); fminf(x, y) => x.min(y);
    fmaxf(x, y) => x.max(y); copysignf(y, x) => y.copysign(x); floorf(x) => x.floor(); ceilf(x) => x.ceil(); truncf(x) => x.trunc();
    roundf(x) => x.round(); rintf(x) => x.round_ties_even(); hypotf(x, y) => x.hypot(y); fmodf(x, y) => x % y;
    isnan(sqrtf(x)) as u8 => (x < 0.0) as u8; isinf(1.0 / (x - 0.5)) as u8 => (x == 0.5) as u8;
    isfinite(1.0 / (x - 0.5)) as u8 => (x != 0.5) as u8; signbit(x) as u8 => (x < 0.0) as u8;
    __half2float(__hadd(h, h)) => 2.0 * y; __hsub(h, 1 as f16) => y - 1.0; __hmul(h, h) => y * y; __hdiv(2 as f16, h) => h(2.0 / y);
    __hneg(h) => -y; __hfma(h, h, h) => y * y + y; __habs(-h) => y; __hmax(h, 0.5 as f16) => y.max(0.5); __hmin(h, 0.5 as f16) => y.min(0.5);
    hexp(h) => h(y.exp()); hlog(h) => h(y.ln()); hsqrt(h) => h(y.sqrt()); hrsqrt(4 as f16) => 0.5; hrcp(h) => h(1.0 / y);
    htanh(h) => h(y.tanh()); hsin(h) => h(y.sin()); hcos(h) => h(y.cos());
    __heq(h, 0.5 as f16) as u8 => (y == 0.5) as u8; __hlt(h, 0.5 as f16) as u8 => (y < 0.5) as u8; __hle(h, 0.5 as f16) as u8 => (y <= 0.5) as u8;
    __hgt(h, 0.5 as f16) as u8 => (y > 0.5) as u8; __hge(h, 0.5 as f16) as u8 => (y >= 0.5) as u8;
    __float2half_rn(x / 3.0) => h(x / 3.0); __bfloat162float(__float2bfloat16(x / 3.0)) => bf16::from_f32(x / 3.0).to_f32();
    __float2bfloat16_rn(y / 3.0) => bf16::from_f32(y / 3.0).to_f32();
    __float2int_rn(x) => x.round_ties_even() as i32; __float2int_rna(x) => x.round() as i32; __float2int_rz(x) => x as i32;
    __float2int_rd(x) => x.floor() as i32; __float2int_ru(x) => x.ceil() as i32;
}
