//! Programs that would hang on hardware.

use pto_runtime::prelude::*;

use crate::oracle::{InModes, in_run_mode, on_one_pe};

#[track_caller]
pub(crate) fn assert_reports(outcome: Result<impl std::fmt::Debug>, code: &str, phrases: &[&str]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.code(), code, "{error}");
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "no `{phrase}` in:\n{error}");
    }
}

#[vector]
fn meet(absent: u32) {
    if my_pe() != absent {
        barrier_all();
    }
}

#[test]
fn a_pe_skips_a_kernels_barrier() {
    let run =
        |absent, workers| World::new(4).workers(workers).run(|pe| meet::launch(pe, 1, absent));
    for workers in [1, 2, 5] {
        assert_reports(
            run(2, workers),
            "deadlock",
            &[
                "PEs 0-1, 3 (block 0) wait at a barrier",
                "3 of the 4 PEs",
                "but not PE 2",
                "PE 2 ended",
                "barrier_all();",
            ],
        );
        run(4, workers).unwrap();
    }
}

#[test]
fn a_pe_skips_a_host_barrier() {
    let outcome = World::new(3).run(|pe| if pe.id() == 0 { Ok(()) } else { pe.barrier_all() });
    assert_reports(
        outcome,
        "deadlock",
        &["PEs 1-2 (host) wait", "the hosts of 2 of the 3 PEs", "PE 0 ended", file!()],
    );
}

#[test]
fn a_barrier_needs_a_core_for_every_block() {
    let run =
        |blocks| World::new(2).target(Target::Ascend910B).run(|pe| meet::launch(pe, blocks, 9));
    assert_reports(
        run(49),
        "deadlock",
        &[
            "1 of the 49 blocks of `meet` cannot start",
            "48 vector cores",
            "48 of the 49 blocks have arrived",
        ],
    );
    run(48).unwrap();
}

#[simt_vf]
fn wait_for_all(flags: Sym<u32>) {
    loop {
        let mut sum = 0;
        for i in 0..flags.len() {
            sum += g(flags.at(i), my_pe());
        }
        if sum != 0 {
            break;
        }
    }
}

#[test]
fn a_flag_is_never_set() {
    for len in [1, 500] {
        let outcome = World::new(3).run(|pe| {
            wait_for_all::launch(pe, (2, 64), &pe.symmetric_zeroed(len)?)?;
            pe.synchronize()
        });
        assert_reports(
            outcome,
            "deadlock",
            &["PEs 0-2", "in this loop", "for `wait_for_all` to end"],
        );
    }
}

#[vector]
fn set_flag(flags: Sym<u32>, target: u32) {
    p(flags, 1, target);
}

#[test]
fn waiting_for_a_slow_host_is_no_deadlock_and_costs_no_steps() {
    let outcome = World::new(2).workers(2).step_limit(100).run(|pe| {
        let flags = pe.symmetric_zeroed(10)?;
        if pe.id() == 0 {
            return wait_for_all::launch(pe, (1, 1), &flags);
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
        set_flag::launch(pe, 1, &flags, 0)
    });
    outcome.unwrap();
}

#[simt_vf]
fn lock_in_every_lane(lock: Gm<u32>) {
    while atomic_cas(lock, 0, 1) != 0 {}
    atomic_exch(lock, 0);
}

#[test]
fn lanes_of_one_warp_cannot_wait_for_each_other() {
    let run = |threads| {
        in_run_mode(|pe| lock_in_every_lane::launch(pe, (3, threads), &pe.alloc_zeroed(1)?))
    };
    assert_reports(run(2), "deadlock", &["atomic_cas"]);
    run(1).unwrap();
}

#[simt_vf]
fn count_to(data: Gm<u64>, end: u64) {
    let mut i = 0;
    while i != end {
        i += 2;
    }
    data[0] = i;
}

#[test]
fn the_step_limit_stops_an_endless_loop_and_can_be_raised() {
    let run = |limit, end| {
        World::new(2)
            .step_limit(limit)
            .run(|pe| count_to::launch(pe, (100, 64), &pe.alloc(1)?, end))
    };
    assert_reports(run(1 << 20, 1), "step-limit", &["while i != end", "--step-limit"]);
    assert_reports(run(999, 2000), "step-limit", &["999 loop iterations"]);
    run(1000, 2000).unwrap();
}

#[test]
fn one_pes_failure_stops_the_others() {
    let run = |fail: fn() -> Result<()>| {
        World::new(3).step_limit(u64::MAX).run(|pe| match pe.id() {
            0 => count_to::launch(pe, (1, 1), &pe.alloc(1)?, 1),
            1 => pe.barrier_all(),
            _ => fail(),
        })
    };
    assert_reports(run(|| panic!("on purpose")), "host-panic", &["PE 2", "on purpose"]);
    assert_reports(run(|| Err(pto_runtime::Error::host("gave up"))), "host", &["PE 2", "gave up"]);
}

#[simt_vf]
fn endless_barriers() {
    loop {
        sync_threads();
    }
}

#[test]
fn an_endless_loop_of_barriers_is_reported_before_the_step_limit() {
    let outcome = in_run_mode(|pe| endless_barriers::launch(pe, (1, 64)));
    assert_reports(outcome, "step-limit", &["10000000 barriers", "sync_threads();"]);
}

const PEERS: [u32; 2] = [1, 0];

#[vector]
fn poll_with_get(flags: Sym<u32>) {
    let copy = ub!(u32, 1);
    loop {
        get(copy, flags, 1, PEERS[my_pe()]);
        if copy[0] != 0 {
            break;
        }
    }
}

#[test]
fn a_get_that_brings_nothing_new_is_a_wait() {
    assert_reports(
        World::new(2).run(|pe| poll_with_get::launch(pe, 1, &pe.symmetric_zeroed(1)?)),
        "deadlock",
        &[],
    );
}

#[test]
fn a_host_that_polls_a_buffer_lets_kernels_run() {
    let outcome = World::new(1).workers(1).run(|pe| {
        let flags = pe.symmetric_zeroed(1)?;
        set_flag::launch(pe.stream(), 1, &flags, 0)?;
        Ok((0..1000).any(|_| flags.read().is_ok_and(|flags| flags == [1])))
    });
    assert_eq!(outcome.unwrap(), [true]);
}

#[test]
fn waiting_blocks_keep_their_cores_from_a_later_launch() {
    let run = |blocks| {
        in_run_mode(|pe| {
            let flags = pe.symmetric_zeroed(1)?;
            wait_for_all::launch(pe, (blocks, 1), &flags)?;
            set_flag::launch(pe.stream(), 1, &flags, 0)
        })
    };
    assert_reports(run(64), "deadlock", &["blocks of `set_flag` cannot start"]);
    run(63).unwrap();
}

#[simt_vf]
fn peek(copy: Ub<u32>, count: Gm<u32>) {
    copy[0] = load_volatile(count);
}

#[vector(target = Ascend950)]
fn poll_through_a_call(count: Gm<u32>) {
    let copy = ub!(u32, 1);
    copy[0] = atomic_add(count, 1);
    while copy[0] < grid_dim().x {
        vf_call!(1, peek(copy, count));
    }
}

#[test]
fn a_poll_inside_a_call_makes_room_for_later_blocks() {
    let world = World::new(1).workers(1).step_limit(1_000_000);
    world.run(|pe| poll_through_a_call::launch(pe, 4, &pe.alloc_zeroed(1)?)).unwrap();
}

#[test]
fn the_report_names_what_is_queued_behind_a_waiter() {
    let run = |queue: &str| {
        World::new(2).run_in_every_mode(|pe| {
            let (flags, other) = (pe.symmetric_zeroed(1)?, pe.stream());
            pe.default_stream().wait_until(&flags, Cmp::Eq, 1)?;
            if queue == "event" {
                other.wait_for(&pe.default_stream().record())?;
            }
            set_flag::launch(
                if queue == "same" { pe.default_stream() } else { &other },
                1,
                &flags,
                pe.id(),
            )
        })
    };
    let queued = "on PEs 0-1, `set_flag` is queued behind `wait_until`";
    assert_reports(run("same"), "deadlock", &[queued, "on the same stream"]);
    assert_reports(run("event"), "deadlock", &[queued, "by an event"]);
    run("other").unwrap();
}

#[test]
fn the_report_counts_the_warps_at_a_barrier() {
    #[simt_vf]
    fn wait_in_one_warp(flag: Gm<u32>) {
        while thread_idx().x == 0 && load_volatile(flag) == 0 {}
        sync_threads();
    }
    let outcome = on_one_pe(|pe| wait_in_one_warp::launch(pe, (1, 128), &pe.alloc_zeroed(1)?));
    assert_reports(outcome, "deadlock", &["3 of its 4 warps have arrived"]);
}
