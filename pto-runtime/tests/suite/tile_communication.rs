//! Tile transfers, sessions, signals, collectives, and the choice of engines.

use pto_runtime::Ir;
use pto_runtime::prelude::*;

use crate::oracle::{InModes, on_one_pe, scaled, upload};

#[vector]
fn fetch_by_ping_pong(remote: Sym<u32>, local: Gm<u32>, staged: Gm<u32>) {
    let (ping, pong) = (tile!(u32, 2, 4), tile!(u32, 2, 4));
    tget(local.matrix(5, 6), remote.on(0).matrix(5, 6), (ping, pong));
    tstore(staged.matrix(1, 4), ping);
    tstore(staged.at(4).matrix(1, 2), pong);
}

#[test]
fn staging_tiles_keep_the_last_two_chunks() {
    let found = on_one_pe(|pe| {
        let (remote, local, staged) = (pe.symmetric(30)?, pe.alloc(30)?, pe.alloc(6)?);
        remote.write(&Vec::from_iter(0..30))?;
        fetch_by_ping_pong::launch(pe, 1, &remote, &local, &staged)?;
        Ok((local.read()?, staged.read()?))
    });
    assert_eq!(found.unwrap(), (Vec::from_iter(0..30), Vec::from_iter(24..30)));
}

#[vector]
fn pile_on<T: TileAddend>(total: Sym<T>, ones: Gm<T>) {
    for _ in 0..20 {
        tput_add(total.on(0).slice(1, ones.len()), ones, tile!(T, 1, 64));
    }
}

#[test]
fn no_addition_is_lost_between_pes_and_workers() {
    fn check<T: TileAddend>(expected: T) {
        World::new(4)
            .workers(4)
            .run_in_every_mode(|pe| {
                let len = scaled(pe, 1001) as usize;
                let total = pe.symmetric_zeroed::<T>(len + 2)?;
                pile_on::launch::<T>(pe, 3, &total, &upload(pe, &vec![T::ONE; len])?)?;
                pe.barrier_all()?;
                if pe.id() == 0 {
                    assert_eq!(
                        total.read()?,
                        [vec![T::ZERO], vec![expected; len], vec![T::ZERO]].concat()
                    );
                }
                Ok(())
            })
            .unwrap();
    }
    check(240u8 as i8);
    check(240i32);
    check(240f32);
    check(bf16::from(240u8));
}

#[vector]
fn watch_a_session(remote: Sym<u32>, local: Gm<u32>, seen: Gm<u32>, waits_for_last: bool) {
    let (session, source) = (async_session(tile!(u8, 1, 8), Engine::Auto), remote.on(0));
    tget_async(local, source, session);
    let second = tget_async(local.at(1), source, session);
    let mut last = tget_async(local.at(2), source, session);
    seen[0] = local[0];
    second.wait();
    (seen[1], seen[2]) = (local[0] + local[1], local[2]);
    for _ in 0..64 {
        last = tget_async(local.at(3), source, session);
    }
    (seen[3], seen[4]) = (local[2], local[3]);
    while waits_for_last && !last.test() {}
}

#[test]
fn an_event_covers_earlier_transfers_and_a_full_queue_drains_its_oldest() {
    for (waits_for_last, warnings) in [(true, &[][..]), (false, &["unwaited-event"])] {
        // The kernel reads destinations in flight, to see how late run mode lands them.
        let world = World::new(1).mode(Mode::Run);
        let found = world.run(|pe| {
            let (remote, local, seen) = (pe.symmetric(1)?, pe.alloc_zeroed(4)?, pe.alloc(5)?);
            remote.write(&[7])?;
            watch_a_session::launch(pe, 1, &remote, &local, &seen, waits_for_last)?;
            Ok((seen.read()?, local.read()?))
        });
        assert_eq!(found.unwrap(), [(vec![0, 14, 0, 7, 0], vec![7; 4])]);
        assert_eq!(Vec::from_iter(world.warnings().iter().map(|warning| warning.code())), warnings);
    }
}

#[vector]
fn every_portable_transfer(data: Sym<f32>, count: usize) {
    let (tile, peer) = (tile!(f32, 1, 64), data.on(0));
    tput(peer, data, tile);
    tput_async(peer, data, async_session(tile, Engine::Auto));
    let sdma = async_session(tile, Engine::Sdma);
    tget_async(data, peer, sdma);
    tput_async(peer, data, sdma);
    put(data, data, 4096, 0);
    get_nbi(data, data, 4097, 0);
    put_mem(data, data, count, 0);
    tbroadcast(data.matrix(1, 1).group(0), data, tile);
}

#[vector(target = Ascend950)]
fn only_on_a_950(data: Sym<f32>, ccu: Ccu) {
    let tile = tile!(f32, 1, 64);
    tput_async(data.on(0), data, async_session(tile, Engine::Urma));
    tbroadcast(data.matrix(1, 1).group(0).via(ccu), data, tile);
}

#[test]
fn engines_follow_the_table() {
    let engines = |ir: Ir, target| {
        let lowered = ir.lower(target).unwrap();
        assert_eq!(lowered.to_string().parse::<Ir>().unwrap(), lowered);
        let text = lowered.to_string();
        text.lines()
            .filter_map(|line| line.split_once(" engine ")?.1.split(' ').next())
            .collect::<Vec<_>>()
            .join(" ")
    };
    for target in [Target::Ascend910B, Target::Ascend910C] {
        assert_eq!(
            engines(every_portable_transfer::ir(), target),
            "mte sdma sdma sdma mte sdma sdma mte"
        );
    }
    assert_eq!(
        engines(every_portable_transfer::ir(), Target::Ascend950),
        "mte urma sdma mte mte mte urma mte"
    );
    assert_eq!(engines(only_on_a_950::ir(), Target::Ascend950), "urma ccu");
}

#[vector]
fn signal_grid(signals: Sym<i32>, verdicts: Gm<u8>) {
    tnotify(signals.on(0).at(my_pe() / 2 * 4 + my_pe() % 2), -(my_pe() as i32) - 1, Update::Set);
    if my_pe() == 0 {
        let grid = signals.matrix(2, 4).window(0, 0, 2, 2);
        twait(grid, 0, Cmp::Lt);
        let tests = [
            ttest(signals, -1, Cmp::Eq),
            ttest(grid, -1, Cmp::Eq),
            ttest(grid, 0, Cmp::Ne),
            ttest(grid, -4, Cmp::Gt),
            ttest(grid, -4, Cmp::Ge),
            ttest(grid, -1, Cmp::Le),
        ];
        for n in 0..6 {
            verdicts[n] = tests[n] as u8;
        }
    }
}

#[test]
fn a_wait_on_a_grid_needs_every_signal() {
    let found = World::new(4).run_in_every_mode(|pe| {
        let verdicts = pe.alloc_zeroed(6)?;
        signal_grid::launch(pe, 1, &pe.symmetric_zeroed(8)?, &verdicts)?;
        verdicts.read()
    });
    assert_eq!(found.unwrap()[0], [1, 0, 1, 0, 1, 1]);
}

#[vector]
fn reduce_part_of_the_world(own: Sym<bf16>, results: Gm<bf16>) {
    let (group, accumulator, staging) =
        (own.matrix(1, 1).group_of(2, 1, 3), tile!(bf16, 1, 16), tile!(bf16, 1, 16));
    if my_pe() == 2 {
        treduce(group, results.slice(0, 1), accumulator, staging, ReduceOp::Sum);
        treduce(group, results.slice(1, 1), accumulator, staging, ReduceOp::Max);
        treduce(group, results.slice(2, 1), accumulator, staging, ReduceOp::Min);
    }
}

#[test]
fn a_reduction_starts_at_the_root_and_rounds_each_step() {
    let found = World::new(5).run_in_every_mode(|pe| {
        let (own, results) = (pe.symmetric(1)?, pe.alloc_zeroed(3)?);
        own.write(&[bf16::from_f32([-9.0, 1.0, 256.0, 1.0, 999.0][pe.id() as usize])])?;
        pe.barrier_all()?;
        reduce_part_of_the_world::launch(pe, 1, &own, &results)?;
        results.read()
    });
    // In `bf16`, 256 + 1 is 256.
    assert_eq!(found.unwrap()[2], [256.0, 256.0, 1.0].map(bf16::from_f32));
}

#[vector(target = Ascend950)]
fn reduce_in_two_levels(own: Sym<i32>, ccu: Ccu) {
    let (view, pair) = (own.matrix(1, 1), my_pe() / 2 * 2);
    let (accumulator, staging) = (tile!(i32, 1, 8), tile!(i32, 1, 8));
    treduce(view.group_of(pair, pair, 2).via(ccu), view, accumulator, staging, ReduceOp::Sum)
        .wait();
    treduce(view.group(0).via(ccu), view, accumulator, staging, ReduceOp::Sum).wait();
}

#[test]
fn the_ccu_tells_groups_on_one_view_apart() {
    let found = World::new(4).run_in_every_mode(|pe| {
        let (own, ccu) = (pe.symmetric(1)?, pe.ccu(Collective::Reduce(ReduceOp::Sum))?);
        own.write(&[1])?;
        // The first pair reaches the second level before PE 3 starts.
        std::thread::sleep(std::time::Duration::from_millis(u64::from(pe.id() / 3) * 30));
        reduce_in_two_levels::launch(pe, 1, &own, &ccu)?;
        Ok(own.read()?[0])
    });
    assert_eq!(found.unwrap(), [6, 1, 2, 1]);
}
