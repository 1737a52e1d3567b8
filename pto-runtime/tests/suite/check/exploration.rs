//! Schedules, seeds, and what a run says of itself.

use std::collections::BTreeSet;

use super::*;

#[vector]
fn take_turns(order: Gm<u32>, next: Gm<u32>) {
    for _ in 0..2 {
        order[atomic_add(next, 1)] = block_idx().x;
    }
}

type Words<'a> = pto_runtime::DeviceBuffer<'a, Gm<u32>>;

/// The numbers that a kernel writes down, in the order of its `len` turns.
fn turns(
    seed: u64,
    len: usize,
    launch: impl Fn(&Pe, &Words<'_>, &Words<'_>) -> Result<()> + Sync,
) -> Vec<u32> {
    let orders = checked(1, Model::Pto).seed(seed).run(|pe| {
        let order = pe.alloc(len)?;
        launch(pe, &order, &pe.alloc_zeroed(1)?)?;
        order.read()
    });
    orders.unwrap().remove(0)
}

#[test]
fn seeds_reach_every_interleaving_and_each_repeats() {
    let order = |seed| turns(seed, 4, |pe, order, next| take_turns::launch(pe, 2, order, next));
    let orders = Vec::from_iter((0..200).map(order));
    assert_eq!(orders, Vec::from_iter((0..200).map(order)));
    let distinct = BTreeSet::from_iter(orders);
    assert_eq!(distinct.len(), 6, "{distinct:?}");
}

#[test]
fn seeds_reach_every_order_of_a_blocks_warps() {
    #[simt_vf]
    fn queue_up(order: Gm<u32>, next: Gm<u32>) {
        if lane_id() == 0 {
            order[atomic_add(next, 1)] = thread_idx().x / 32;
        }
    }
    #[simt_vf]
    fn queue_up_and_meet(order: Gm<u32>, next: Gm<u32>) {
        if lane_id() == 0 {
            order[atomic_add(next, 1)] = thread_idx().x / 32;
        }
        sync_threads();
    }
    for meets in [false, true] {
        let order = |seed| {
            turns(seed, 3, |pe, order, next| match meets {
                false => queue_up::launch(pe, (1, 96), order, next),
                true => queue_up_and_meet::launch(pe, (1, 96), order, next),
            })
        };
        assert_eq!(order(0), [0, 1, 2]);
        assert_eq!(BTreeSet::from_iter((0..60).map(order)).len(), 6);
    }
}

#[test]
fn the_last_to_reach_a_barrier_need_not_be_the_first_to_leave() {
    #[simt_vf]
    fn warps(order: Gm<u32>, next: Gm<u32>) {
        for _ in 0..2 {
            if lane_id() == 0 {
                order[atomic_add(next, 1)] = thread_idx().x / 32;
            }
            sync_threads();
        }
    }
    #[vector]
    fn blocks(order: Gm<u32>, next: Gm<u32>) {
        for _ in 0..2 {
            order[atomic_add(next, 1)] = block_idx().x;
            sync_cores();
        }
    }
    for are_warps in [false, true] {
        let order = |seed| {
            turns(seed, 4, |pe, order, next| match are_warps {
                false => blocks::launch(pe, 2, order, next),
                true => warps::launch(pe, (1, 64), order, next),
            })
        };
        assert_eq!(BTreeSet::from_iter((0..40).map(order)).len(), 4);
    }
}

#[test]
fn a_failure_gives_the_seed_that_replays_it() {
    let program = |pe: &Pe| {
        let order = pe.alloc(4)?;
        take_turns::launch(pe, 2, &order, &pe.alloc_zeroed(1)?)?;
        if order.read()? == [1, 0, 1, 0] { Err(pto_runtime::Error::host("rare")) } else { Ok(()) }
    };
    let error = checked(1, Model::Pto).seed(3).schedules(500).run(program).unwrap_err();
    let seed = error.seed().unwrap();
    assert_says(&error, &[&format!("--seed {seed}")]);
    let replayed = checked(1, Model::Pto).seed(seed).run(program).unwrap_err();
    assert_eq!(replayed.to_string(), error.to_string());
}

#[test]
fn a_pass_says_what_it_covered() {
    let world = checked(2, Model::OpenShmem).seed(10).schedules(5);
    world.run(|pe| take_turns::launch(pe, 2, &pe.alloc(4)?, &pe.alloc_zeroed(1)?)).unwrap();
    let coverage = world.coverage().unwrap();
    assert_eq!((coverage.schedules, coverage.launches, coverage.accesses), (5, 10, 40));
    assert_says(&coverage, &["seeds 10 to 14", "openshmem"]);
}

#[test]
fn a_cycle_of_1024_waits_has_a_short_report() {
    #[vector]
    fn wait_first(flag: Sym<u32>) {
        wait_until(flag, Cmp::Eq, 1);
        signal_op(flag, 1, Update::Set, (my_pe() + 1) % n_pes());
    }
    for mode in [Mode::Run, Mode::Check] {
        let world = World::new(1024).mode(mode);
        let error =
            world.run(|pe| wait_first::launch(pe, 1, &pe.symmetric_zeroed(1)?)).unwrap_err();
        assert_says(&error, &["PEs 0-1023", "cycle"]);
        assert!(error.to_string().lines().count() < 20);
    }
}

#[test]
fn a_broken_chain_of_waits_is_no_cycle() {
    #[vector]
    fn relay(flag: Sym<u32>) {
        if my_pe() > 0 {
            wait_until(flag, Cmp::Eq, 1);
            signal_op(flag, 1, Update::Set, (my_pe() + 1) % n_pes());
        }
        barrier_all();
    }
    let error = World::new(4).run(|pe| relay::launch(pe, 1, &pe.symmetric_zeroed(1)?)).unwrap_err();
    assert_says(&error, &["deadlock", "PEs 1-3"]);
    assert!(!error.to_string().contains("cycle"), "{error}");
}

#[test]
fn unordered_streams_start_in_either_order_on_each_card() {
    #[vector]
    fn greet(flag: Sym<u32>) {
        signal_op(flag, 1, Update::Add, peer());
        wait_until(flag, Cmp::Ge, 1);
    }
    let run = |world: World, blocks: u32, is_ordered: bool| {
        world.target(Target::Ascend910B).run(|pe| {
            let flags = [pe.symmetric_zeroed(1)?, pe.symmetric_zeroed(1)?];
            let streams = [pe.stream(), pe.stream()];
            greet::launch(&streams[0], blocks, &flags[0])?;
            if is_ordered {
                streams[1].wait_for(&streams[0].record())?;
            }
            greet::launch(&streams[1], blocks, &flags[1])?;
            pe.synchronize()
        })
    };
    let world = || checked(2, Model::Pto);
    let error = run(world().schedules(20), 48, false).unwrap_err();
    assert_says(&error, &["deadlock", "48 of the 48 blocks of `greet` cannot start"]);
    let replayed = run(world().seed(error.seed().unwrap()), 48, false).unwrap_err();
    assert_eq!(replayed.to_string(), error.to_string());
    run(world().seed(0), 48, false).unwrap();
    run(world().schedules(20), 24, false).unwrap();
    run(world().schedules(20), 48, true).unwrap();
}
