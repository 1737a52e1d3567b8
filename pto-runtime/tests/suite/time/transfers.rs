//! Between cards: links, engines, signals and waits.

use super::*;

#[test]
fn a_second_staging_tile_hides_the_loads() {
    #[vector]
    fn send(inbox: Sym<f32>, data: Gm<f32>, has_two: bool) {
        let (ping, pong) = (tile!(f32, 1, BLOCK), tile!(f32, 1, BLOCK));
        if has_two {
            tput(inbox.on(1 - my_pe()), data, (ping, pong))
        } else {
            tput(inbox.on(1 - my_pe()), data, ping)
        }
    }
    for (has_two, expected) in [(false, 50.0), (true, 41.0)] {
        let prediction = assert_takes(expected, timed(2, &[]), |pe| {
            send::launch(pe, 1, &pe.symmetric(10 * BLOCK)?, &pe.alloc(10 * BLOCK)?, has_two)
        });
        let traffic =
            prediction.traffic.iter().map(|traffic| (traffic.from, traffic.to, traffic.bytes));
        assert_eq!(Vec::from_iter(traffic), [(0, 1, 256_000), (1, 0, 256_000)]);
    }
}

#[test]
fn a_node_has_a_link_for_each_pair_and_one_port_outwards() {
    #[vector]
    fn send(inbox: Sym<f32>, first: u32, second: u32) {
        if my_pe() == 0 {
            tstore(inbox.on(if block_idx().x == 0 { first } else { second }), tile!(f32, 1, BLOCK));
        }
    }
    for (first, second, expected) in [(1, 2, 4.0), (1, 1, 8.0), (1, 4, 16.0), (4, 8, 32.0)] {
        assert_takes(expected, timed(9, &[]), |pe| {
            send::launch(pe, 2, &pe.symmetric(BLOCK)?, first, second)
        });
    }
}

#[test]
fn a_background_transfer_hides_behind_computation() {
    #[vector]
    fn overlap(inbox: Sym<f32>, data: Gm<f32>, how: u32) {
        let session = async_session(tile!(u8, 1, 256), Engine::Auto);
        let event = tput_async(inbox.on(1 - my_pe()), data, session);
        if how == 0 {
            event.wait();
        }
        compute_for(10);
        while how == 2 && !event.test() {}
        event.wait();
    }
    for (how, expected, hidden) in [(0, 55.0, 0.0), (1, 45.0, 10.0 / 45.0), (2, 45.0, 10.0 / 45.0)]
    {
        let world = timed(2, &[("urma.start_us", 5.0)]);
        let prediction = assert_takes(expected, world, |pe| {
            overlap::launch(pe, 1, &pe.symmetric(10 * BLOCK)?, &pe.alloc(10 * BLOCK)?, how)
        });
        assert_near(prediction.hidden_share.unwrap(), hidden);
    }
}

#[test]
fn a_signal_follows_its_payload() {
    #[vector]
    fn relay(inbox: Sym<f32>, ready: Sym<u32>) {
        if my_pe() > 0 {
            wait_until(ready, Cmp::Eq, 1);
        }
        if my_pe() < 3 {
            put_signal_nbi(inbox, inbox, inbox.len(), ready, 1, Update::Set, my_pe() + 1);
        }
    }
    let world = timed(4, &[("link.latency_us", 1.0)]);
    let prediction = assert_takes(3.0 * (4.0 + 1.0), world, |pe| {
        relay::launch(pe, 1, &pe.symmetric(BLOCK)?, &pe.symmetric_zeroed(1)?)
    });
    let wait = &prediction.waits[0];
    assert_eq!((&*wait.longest.operation, wait.pe, wait.count), ("wait_until.eq", 3, 3));
    assert_eq!(prediction.critical_path[0].operation, "put_signal_nbi.set");
}

#[test]
fn every_way_of_polling_ends_with_the_write() {
    #[vector]
    fn wait_for_news(flag: Sym<u32>, how: u32, delay: u32) {
        if my_pe() == 0 {
            compute_for(delay);
            if how == 5 {
                let ones = tile!(u32, 1, 1);
                texpands(ones, 1);
                tstore(flag.on(1), ones);
            } else {
                signal_op(flag, 1, Update::Set, (how != 3) as u32);
            }
            return;
        }
        let mut tries = 0u32;
        match how {
            0 => twait(flag, 1, Cmp::Eq),
            1 => while !test(flag, Cmp::Eq, 1) {},
            3 => while amo::fetch(flag, 0) == 0 {},
            4 => {
                while load_volatile(flag) == 0 {
                    tries += 1
                }
            }
            _ => while load_volatile(flag) == 0 {},
        }
        compute_for(100 + tries / u32::MAX);
    }
    for how in 0..6 {
        let world = timed(2, &[("memory.latency_us", 0.05)]).no_data(how != 5);
        assert_takes(300.0, world, |pe| {
            wait_for_news::launch(pe, 1, &pe.symmetric_zeroed(1)?, how, 200)
        });
    }
}

#[test]
fn a_long_wait_takes_no_steps() {
    #[vector]
    fn wait_for_news(flag: Sym<u32>) {
        if my_pe() == 0 {
            signal_op(flag, 1, Update::Set, 1);
        } else {
            while load_volatile(flag) == 0 {}
        }
    }
    let world = timed(2, &[("link.latency_us", 1e6)]).step_limit(10);
    assert_takes(1e6, world, |pe| wait_for_news::launch(pe, 1, &pe.symmetric_zeroed(1)?));
}

#[test]
fn a_barrier_waits_for_the_slowest_and_then_spreads() {
    #[vector]
    fn meet() {
        compute_for(10 * my_pe());
        barrier_all();
    }
    let prediction =
        assert_takes(30.0 + 2.0, timed(4, &[("link.latency_us", 1.0)]), |pe| meet::launch(pe, 2));
    assert_near(prediction.waits[0].longest.microseconds, 32.0);
}

#[test]
fn the_ccu_uses_all_links_at_once() {
    #[vector(target = Ascend950)]
    fn spread(data: Sym<f32>, ccu: Ccu, uses_it: bool) {
        let (group, tile) = (data.matrix(1, BLOCK).group(0), tile!(f32, 1, BLOCK));
        if uses_it {
            tbroadcast(group.via(ccu), data, tile).wait();
        } else if my_pe() == 0 {
            tbroadcast(group, data, tile);
        }
    }
    for (uses_it, expected) in [(true, 4.0), (false, 1.0 + 1.0 + 3.0 * 4.0)] {
        assert_takes(expected, timed(4, &[]), |pe| {
            spread::launch(pe, 1, &pe.symmetric(BLOCK)?, &pe.ccu(Collective::Broadcast)?, uses_it)
        });
    }
}

#[test]
fn a_hang_is_reported() {
    #[vector]
    fn forever(flag: Sym<u32>, copy: Gm<u32>, how: u32) {
        match how {
            0 => twait(flag, 1, Cmp::Eq),
            1 => while amo::fetch(flag, 0) == 0 {},
            _ => {
                while copy[0] == 0 {
                    get_nbi(copy, flag, 1, 0);
                    quiet();
                }
            }
        }
    }
    for how in 0..3 {
        let world = World::new(2).mode(Mode::Time);
        let error = world
            .run(|pe| forever::launch(pe, 1, &pe.symmetric_zeroed(1)?, &pe.alloc_zeroed(1)?, how))
            .unwrap_err();
        assert_eq!((error.code(), world.prediction()), ("deadlock", None));
    }
}

#[test]
fn a_loop_whose_wait_has_ended_looks_again_at_once() {
    #[vector]
    fn follow(count: Sym<u32>) {
        let mut seen = 0;
        while seen < 3 {
            if my_pe() == 0 {
                compute_for(10);
                tnotify(count.on(1), 1, Update::Add);
                seen += 1;
            } else if ttest(count, seen, Cmp::Gt) {
                seen += 1;
            } else {
                twait(count, seen, Cmp::Gt);
            }
        }
        compute_for(if my_pe() == 0 { 50 } else { 100 });
    }
    assert_takes(130.0, timed(2, &[]), |pe| follow::launch(pe, 1, &pe.symmetric_zeroed(1)?));
}

#[test]
fn the_slowest_lane_sets_the_time_of_a_call() {
    #[simt_vf]
    fn fan_out(data: Sym<f32>, near: u32, copies: bool) {
        let to = if lane_id() == near { 0 } else { 1 };
        if my_pe() == 0 && copies {
            put(data.at(1 + lane_id()), data, 1, to);
        } else if my_pe() == 0 {
            assert!(g(data, to) == 0.0);
        }
    }
    for (near, copies, expected) in
        [(0, false, 20.0), (1, false, 20.0), (0, true, 10.0), (1, true, 10.0)]
    {
        let world = timed(2, &[("link.latency_us", 10.0)]);
        assert_takes(expected, world, |pe| {
            fan_out::launch(pe, (1, 32), &pe.symmetric_zeroed(33)?, near, copies)
        });
    }
}

#[test]
fn a_fence_does_not_wait_for_a_transfer_that_it_cannot_know_of() {
    #[vector]
    fn work(data: Sym<f32>, flag: Sym<u32>) {
        if block_idx().x == 0 {
            put_nbi(data, data, data.len(), 1 - my_pe());
            p(flag, 1, my_pe());
        } else {
            compute_for(1);
            fence();
            compute_for(50);
        }
    }
    assert_takes(51.0, timed(2, &[]), |pe| {
        work::launch(pe, 2, &pe.symmetric(10 * BLOCK)?, &pe.symmetric(1)?)
    });
}

#[test]
fn a_host_can_poll_for_a_launch_that_has_yet_to_be_made() {
    predict(timed(2, &[("host.launch_us", 4.0)]), |pe| {
        let flag = pe.symmetric_zeroed::<u32>(1)?;
        while pe.id() == 0 && flag.read()? == [0] {}
        pe.signal_op(&flag, 1, Update::Set, 0)
    });
}
