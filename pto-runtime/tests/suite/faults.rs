//! Each rule, with a program that keeps it and one that breaks it.

use pto_runtime::prelude::*;

use crate::oracle::in_run_mode;

/// `rules! { name(data, n) { body } accepts GOOD, rejects BAD: "code", "text"; }` launches two
/// blocks of 40 threads on two PEs, with 64 symmetric `u32` in `data`.
macro_rules! rules {
    ($($name:ident($data:ident, $n:ident) $body:block accepts $good:literal, rejects $bad:literal: $code:literal, $text:literal;)*) => {$(
        #[test]
        #[allow(unused_variables)]
        fn $name() {
            #[simt_vf]
            fn kernel($data: Sym<u32>, $n: i32) $body

            let run = |n| World::new(2).run(|pe| kernel::launch(pe, (2, 40), &pe.symmetric_zeroed(64)?, n));
            let error = run($bad).unwrap_err();
            assert_eq!(error.code(), $code, "{error}");
            assert!(error.to_string().contains($text), "{error}");
            assert_eq!(error.location().unwrap().0, file!());
            run($good).unwrap();
        }
    )*};
}

rules! {
    load(data, n) { let _ = data[thread_idx().x as i32 + n]; }
        accepts 24, rejects 25: "out-of-bounds", "index 64 is out of bounds of `data`, whose length is 64";
    unused_reference(data, n) { let _ = &data[n]; }
        accepts 63, rejects 64: "out-of-bounds", "index 64 is out of bounds of `data`";
    reversed_range(data, n) { data[5..n]; }
        accepts 5, rejects 4: "assertion", "cannot end before it starts";
    part_of_an_array(data, n) { let a = [0; 3]; a[1..n].len(); }
        accepts 3, rejects 4: "out-of-bounds", "index 3 is out of bounds of an array";
    store(data, n) { data[thread_idx().x + n as u32] = 0; }
        accepts 24, rejects 30: "out-of-bounds", "thread 34";
    negative_index(data, n) { data[n] = 0; }
        accepts 0, rejects -1: "out-of-bounds", "index -1";
    inactive_lanes(data, n) { if thread_idx().x < n as u32 { data[thread_idx().x * 2] = 0; } }
        accepts 32, rejects 33: "out-of-bounds", "thread 32";
    slice(data, n) { data.slice(60, n as usize); }
        accepts 4, rejects 5: "out-of-bounds", "the range 60..65";
    huge_slice(data, n) { data.slice(1, n as usize); }
        accepts 0, rejects -1: "out-of-bounds", "the range 1..18446744073709551616";
    tail(data, n) { data.at(n); }
        accepts 64, rejects 65: "out-of-bounds", "the range 65..";
    array(data, n) { let mut a = [[0; 2]; 3]; a[0][n] = 1; }
        accepts 1, rejects 2: "out-of-bounds", "index 2 is out of bounds of an array";
    unified_buffer(data, n) { let shared = ub!(u8, 3); shared[n] = 1; }
        accepts 2, rejects 3: "out-of-bounds", "`shared`";
    atomic(data, n) { atomic_add(data.at(n), 1); }
        accepts 63, rejects 64: "out-of-bounds", "index 64 is out of bounds of `data`";
    slice_of_each_lane(data, n) { data[0] = data.at(thread_idx().x % 2 * n as u32).len() as u32; }
        accepts 64, rejects 65: "out-of-bounds", "`data`";
    put_source(data, n) { warp::put(data, data.at(60), n as usize, 0); }
        accepts 4, rejects 5: "out-of-bounds", "a put reads elements 0..5";
    get_destination(data, n) { get_mem(data.at(63), data, n as usize, 0); }
        accepts 4, rejects 5: "out-of-bounds", "a get writes bytes 0..5";
    overflowing_count(data, n) { put_nbi(data, data, (n as usize) << 62, 0); }
        accepts 0, rejects 1: "out-of-bounds", "elements 0..4611686018427387904";
    remote_element(data, n) { g(data.at(n), 1); }
        accepts 63, rejects 64: "out-of-bounds", "whose length is 0";
    put_pe(data, n) { put(data, data, 0, n as u32); }
        accepts 1, rejects 2: "invalid-pe", "there is no PE 2 in a world of 2";
    p_pe(data, n) { p(data, 0, n as u32); }
        accepts 0, rejects -1: "invalid-pe", "PE 4294967295";
    cast(data, n) { data.at(n).cast::<u64>(); }
        accepts 2, rejects 1: "misaligned", "4 bytes past a multiple of 8";
    wide_words(data, n) { put_bits::<128>(data.at(n), data, 1, 0); }
        accepts 4, rejects 2: "misaligned", "16 bytes";
    division(data, n) { data[0] = 7 / (thread_idx().x ^ n as u32); }
        accepts 40, rejects 39: "divide-by-zero", "thread 39";
    unused_remainder(data, n) { let _ = 7 % n; }
        accepts 1, rejects 0: "divide-by-zero", "7 % n";
    guarded_division(data, n) { if thread_idx().x < n as u32 { data[0] = 7 / (thread_idx().x ^ 5); } }
        accepts 5, rejects 6: "divide-by-zero", "thread 5";
    division_overflow(data, n) { data[0] = (i32::MIN / n) as u32; }
        accepts 1, rejects -1: "overflow", "by -1";
    assertion(data, n) { assert!(thread_idx().x as i32 != n); }
        accepts 40, rejects 33: "assertion", "assertion failed: thread_idx().x as i32 != n";
    formatted_assertion(data, n) { assert_eq!(n, 1, "{{{n:#x}}} {0:.1} {half}", 0.25, half = n / 2); }
        accepts 1, rejects 26: "assertion", "(left: 26, right: 1): {0x1a} 0.2 13";
    explicit_panic(data, n) { data[0] = match n { 0 => 1, _ => unreachable!("no {}", n) }; }
        accepts 0, rejects 3: "assertion", "no 3";
    zero_step(data, n) { for _ in (0..4).step_by(n as usize) {} }
        accepts 1, rejects 0: "assertion", "step_by";
    shuffle_width(data, n) { warp::shfl_within(n, 0, n as u32); }
        accepts 8, rejects 6: "assertion", "power of two";
    lane_skips_barrier(data, n) { if thread_idx().x as i32 == n { return; } sync_threads(); }
        accepts 40, rejects 3: "deadlock", "thread 3 never reaches";
    last_warp_skips_barrier(data, n) { if (thread_idx().x as i32) < n { sync_threads(); } }
        accepts 40, rejects 32: "deadlock", "thread 32 never reaches";
    first_warp_skips_barrier(data, n) { if thread_idx().x as i32 >= n { sync_threads(); } }
        accepts 0, rejects 32: "deadlock", "thread 0 never reaches";
    different_barriers(data, n) { if (thread_idx().x as i32) < n { sync_threads(); } else { sync_threads(); } }
        accepts 40, rejects 32: "collective-mismatch", "different barriers";
    lane_skips_block_put(data, n) { if thread_idx().x as i32 != n { block::put(data, data, 1, 0); } }
        accepts 40, rejects 3: "deadlock", "thread 3 never reaches";
    last_warp_skips_block_put(data, n) { if (thread_idx().x as i32) < n { block::put(data, data, 1, 0); } }
        accepts 40, rejects 32: "deadlock", "thread 32 never reaches";
    first_warp_skips_block_put(data, n) { if thread_idx().x as i32 >= n { block::put(data, data, 1, 0); } }
        accepts 0, rejects 32: "deadlock", "thread 0 never reaches";
    block_put_meets_barrier(data, n) { if (thread_idx().x as i32) < n { block::put(data, data, 1, 0); } else { sync_threads(); } }
        accepts 40, rejects 32: "collective-mismatch", "different barriers";
    lane_skips_warp_put(data, n) { if thread_idx().x as i32 != n { warp::put(data, data, 1, 0); } }
        accepts 40, rejects 39: "deadlock", "thread 39 never reaches";
    lanes_disagree(data, n) { warp::get(data, data.at(thread_idx().x >> n), 1, 0); }
        accepts 5, rejects 4: "collective-mismatch", "different arguments";
    warps_disagree(data, n) { block::get(data, data, thread_idx().x as usize >> n, 0); }
        accepts 6, rejects 5: "collective-mismatch", "different arguments";
    peer_load(data, n) { let _ = data.on(1)[n]; }
        accepts 63, rejects 64: "out-of-bounds", "index 64 is out of bounds of `data`";
    peer_of_each_lane(data, n) { data.on(thread_idx().x % n as u32)[0] = 1; }
        accepts 2, rejects 3: "invalid-pe", "no PE 2";
    zero_stride(data, n) { iput(data, data.at(8), 1, n as usize, 2, 0); }
        accepts 1, rejects 0: "invalid-transfer", "the stride of a slice of `data` is 0";
    long_stride(data, n) { iget(data, data.at(1), n as usize, 1, 4, 0); }
        accepts 21, rejects 22: "out-of-bounds", "a get writes elements 0..67";
    huge_stride(data, n) { iget(data, data, 1, n as usize, 3, 0); }
        accepts 1, rejects -1: "out-of-bounds", "a get reads elements 0..36893488147419103231";
    signal_in_payload(data, n) { put_signal(data, data.at(32), 8, data.at(n), 1, Update::Set, 0); }
        accepts 8, rejects 7: "invalid-transfer", "overlaps";
    lanes_disagree_on_signal(data, n) { warp::put_signal(data, data, 0, data, thread_idx().x >> n, Update::Set, 0); }
        accepts 5, rejects 4: "collective-mismatch", "different arguments";
    warps_disagree_on_stride(data, n) { block::iput(data, data, 1, 1 + (thread_idx().x as usize >> n), 1, 0); }
        accepts 6, rejects 5: "collective-mismatch", "different arguments";
    empty_atomic(data, n) { amo::add(data.at(n), 1, 0); }
        accepts 63, rejects 64: "out-of-bounds", "whose length is 0";
    empty_reply(data, n) { amo::fetch_nbi(data.at(n), data, 0); }
        accepts 63, rejects 64: "out-of-bounds", "whose length is 0";
    negative_vendor_rank(data, n) { nvshmem::nvshmem_uint_atomic_inc(data, n); }
        accepts 1, rejects -1: "invalid-pe", "as an `i32`, -1";
    short_indices(data, n) { test_some(data, ub!(usize, 64).at(n), Cmp::Eq, 1); }
        accepts 0, rejects 1: "out-of-bounds", "the test needs elements 0..64";
    endless_wait(data, n) { wait_until_any(data, Cmp::Eq, n as u32); }
        accepts 0, rejects 1: "deadlock", "for `data[0]` or a later one to be 1";
    foreign_unlock(data, n) { if n == 1 { amo::unlock(data); } }
        accepts 0, rejects 1: "assertion", "does not hold";
    rank_outside_team(data, n) { Team::WORLD.pe(TeamRank::new(n as u32)); }
        accepts 1, rejects 2: "invalid-pe", "there is no rank 2 in a team of 2";
    root_outside_team(data, n) { if block_idx().x == 0 { block::broadcast(Team::WORLD, data, data, 1, TeamRank::new(n as u32)); } }
        accepts 1, rejects 2: "invalid-pe", "there is no rank 2";
    short_fcollect(data, n) { if block_idx().x == 0 { block::fcollect(Team::WORLD, data, data, n as usize); } }
        accepts 32, rejects 33: "out-of-bounds", "`fcollect` needs elements 0..66";
    lanes_disagree_on_count(data, n) { if block_idx().x == 0 && thread_idx().x < 32 { warp::alltoall(Team::WORLD, data, data, lane_id() as usize >> n); } }
        accepts 5, rejects 4: "collective-mismatch", "different arguments";
    barrier_meets_sync(data, n) { if block_idx().x == 0 { if my_pe() as i32 == n { block::sync_all(); } else { block::barrier_all(); } } }
        accepts 2, rejects 1: "collective-mismatch", "PE 1: a sync of all PEs";
    pes_disagree_on_count(data, n) { if block_idx().x == 0 { block::sum_reduce(Team::WORLD, data, data, my_pe() as usize * n as usize); } }
        accepts 0, rejects 3: "collective-mismatch", "a count of 3 `u32`";
    pes_disagree_on_source(data, n) { if block_idx().x == 0 { block::max_reduce(Team::WORLD, data, data.at(my_pe() as i32 * n), 1); } }
        accepts 0, rejects 3: "collective-mismatch", "different buffers";
    many_threads_in_barrier_all(data, n) { if block_idx().x == 0 && (thread_idx().x as i32) < n { barrier_all(); } }
        accepts 1, rejects 2: "collective-mismatch", "more than one thread";
}

#[simt_vf(launch_bounds = 64)]
fn bounded() {}

#[vector(target = Ascend950)]
fn calls_bounded(threads: u32) {
    vf_call!(dim3(threads, 2, 1), bounded());
}

#[test]
fn launch_sizes_are_checked() {
    in_run_mode(|pe| {
        let sizes =
            [(1, 65), (1, 0), (0, 1), (-1, 1), (1, -1), (1, 1i64 << 32 | 1), (1i64 << 32 | 1, 1)];
        for grid in sizes {
            let (error, line) = (bounded::launch(pe, grid).unwrap_err(), line!());
            assert_eq!((error.code(), error.location()), ("invalid-launch", Some((file!(), line))));
        }
        bounded::launch(pe, (1, 64))?;
        calls_bounded::launch(pe, 1, 32)
    })
    .unwrap();
    assert_eq!(
        in_run_mode(|pe| calls_bounded::launch(pe, 1, 33)).unwrap_err().code(),
        "invalid-launch"
    );
}

#[test]
fn simt_needs_a_950() {
    let error =
        World::new(1).target(Target::Ascend910C).run(|pe| bounded::launch(pe, (1, 1))).unwrap_err();
    assert!(
        error.code() == "invalid-launch" && error.to_string().contains("cannot run SIMT"),
        "{error}"
    );
}

#[vector]
fn two_buffers<const LEN: usize>() {
    let (first, second) = (ub!(u8, LEN), ub!(u8, LEN));
    (first[LEN - 1], second[LEN - 1]) = (1, 2);
}

#[test]
fn buffers_must_fit_the_chips_ub() {
    let run =
        |target| World::new(1).target(target).run(|pe| two_buffers::launch::<{ 100 << 10 }>(pe, 1));
    run(Target::Ascend950).unwrap();
    assert_eq!(run(Target::Ascend910B).unwrap_err().code(), "out-of-memory");
}

#[device]
fn ping(n: u32) -> u32 {
    if n == 0 { 0 } else { pong(n - 1) + pong(n - 1) }
}

#[device]
fn pong(n: u32) -> u32 {
    ping(n)
}

#[vector]
fn recursive(data: Gm<u32>) {
    data[0] = ping(data[0]);
}

#[test]
fn recursion_is_refused() {
    let error = in_run_mode(|pe| recursive::launch(pe, 1, &pe.alloc(1)?)).unwrap_err();
    assert!(
        error.code() == "invalid-ir" && error.message().contains("`ping` calls itself"),
        "{error}"
    );
}
