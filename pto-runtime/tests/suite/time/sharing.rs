//! What cores and transfers cost each other: on a link, in the cache, and by adding.

use super::*;

/// Block 0 puts ten blocks at once, and block 1 puts `second` of them after `delay`. Each then computes for its `tail`.
#[vector]
fn two_puts(inbox: Sym<f32>, data: Gm<f32>, second: usize, delay: u32, tails: [u32; 2], how: u32) {
    let is_second = block_idx().x == 1;
    let (start, len) = if is_second { (10 * BLOCK, second * BLOCK) } else { (0, 10 * BLOCK) };
    if my_pe() == 0 {
        compute_for(if is_second { delay } else { 0 });
        fence();
        let (to, from) = (inbox.slice(start, len), data.slice(start, len));
        match how {
            0 => put(to, from, len, 1),
            1 => put_nbi(to, from, len, 1),
            2 => tput_async(to.on(1), from, async_session(tile!(u8, 1, 256), Engine::Auto)).wait(),
            _ => tput(to.on(1), from, (tile!(f32, 1, 64), tile!(f32, 1, 64))),
        }
        quiet();
        compute_for(if is_second { tails[1] } else { tails[0] });
    }
}

#[test]
fn transfers_on_one_link_share_it() {
    // Alone, a block takes 4 µs. While both are under way, each goes at half that pace.
    for (second, delay, ends) in
        [(10, 0, [80.0, 80.0]), (1, 10, [44.0, 18.0]), (10, 20, [60.0, 80.0])]
    {
        for how in 0..4 {
            for (tails, end) in [[100, 0], [0, 100]].into_iter().zip(ends) {
                // Without a start-up the background engine takes every `put`.
                assert_takes(
                    end + 100.0,
                    timed(2, &[("link.turn_bytes", 256.0)]).no_data(true),
                    |pe| {
                        let (inbox, data) = (pe.symmetric(20 * BLOCK)?, pe.alloc(20 * BLOCK)?);
                        two_puts::launch(pe, 2, &inbox, &data, second, delay, tails, how)
                    },
                );
            }
        }
    }
}

#[test]
fn a_copy_that_was_slowed_down_has_landed_when_its_wait_ends() {
    #[vector]
    fn fetch(copy: Gm<u32>, original: Sym<u32>) {
        let start = block_idx().x as usize * 2 * BLOCK;
        compute_for(block_idx().x);
        fence();
        get_nbi(copy.at(start), original.at(start), BLOCK, 1 - my_pe());
        get_nbi(copy.at(start + BLOCK), original.at(start + BLOCK), BLOCK, 1 - my_pe());
        quiet();
        assert!(copy[start] == 7 && copy[start + 2 * BLOCK - 1] == 7);
    }
    assert_takes(6.0 * 4.0, timed(2, &[]), |pe| {
        let original = pe.symmetric(6 * BLOCK)?;
        original.write(&[7; 6 * BLOCK])?;
        pe.barrier_all()?;
        fetch::launch(pe, 3, &pe.alloc_zeroed(6 * BLOCK)?, &original)
    });
}

#[test]
fn a_core_computes_while_its_tiles_wait_for_the_link() {
    #[vector]
    fn send_and_compute(inbox: Sym<f32>, data: Gm<f32>) {
        tput(inbox.on(1 - my_pe()), data, (tile!(f32, 1, BLOCK), tile!(f32, 1, BLOCK)));
        compute_for(30);
    }
    assert_takes(30.0, timed(2, &[]), |pe| {
        send_and_compute::launch(pe, 1, &pe.symmetric(5 * BLOCK)?, &pe.alloc(5 * BLOCK)?)
    });
}

#[test]
fn adding_costs_more_than_storing() {
    #[vector]
    fn send(inbox: Sym<f32>, data: Gm<f32>, to: u32, adds: bool) {
        let tile = tile!(f32, 1, BLOCK);
        if my_pe() == 0 && adds {
            tput_add(inbox.on(to), data, tile);
        } else if my_pe() == 0 {
            tput(inbox.on(to), data, tile);
        }
    }
    // A block takes 1 µs to pass through the memory, and 3 µs to add if it comes from afar.
    let changes = [("memory.gb_per_s", 25.6), ("memory.remote_add_gb_per_s", 25.6 / 3.0)];
    for (to, adds, store) in
        [(0, false, 1.0), (0, true, 2.0), (1, false, 4.0), (1, true, 4.0 + 3.0)]
    {
        assert_takes(1.0 + store, timed(2, &changes), |pe| {
            send::launch(pe, 1, &pe.symmetric_zeroed(BLOCK)?, &pe.alloc_zeroed(BLOCK)?, to, adds)
        });
    }
}

#[vector]
fn load_often(data: Gm<f32>, times: u32) {
    for _ in 0..times {
        tload(tile!(f32, 1, BLOCK), data);
    }
}

#[test]
fn cores_share_the_cache() {
    // The memory serves the block once, in 1 µs, and the cache serves two blocks in each.
    let world = timed(1, &[("memory.gb_per_s", 25.6), ("memory.cache_gb_per_s", 51.2)]);
    assert_takes(8.0 * 5.0 / 2.0, world, |pe| load_often::launch(pe, 8, &pe.alloc(BLOCK)?, 5));
}

#[test]
fn launches_that_run_together_share_what_is_cached() {
    // The memory takes 10 µs for the block, which only the first launch asks it for.
    let world = timed(1, &[("memory.gb_per_s", 2.56)]);
    assert_takes(10.0, world, |pe| {
        let data = pe.alloc(BLOCK)?;
        (0..2).try_for_each(|_| load_often::launch(pe.stream(), 1, &data, 1))
    });
}

#[test]
fn additions_from_afar_hold_up_the_loads_and_are_not_hidden_meanwhile() {
    #[vector]
    fn work(inbox: Sym<f32>, data: Gm<f32>, adds: bool) {
        let (tile, target) = (tile!(f32, 1, BLOCK), inbox.on(1 - my_pe()));
        match block_idx().x {
            0 if adds => tstore_add(target, tile),
            0 => tstore(target, tile),
            1 => compute_for(10),
            _ => (0..20).for_each(|_| tload(tile, data)),
        }
    }
    // The block crosses in 4 µs. Adding it takes from then until 7 µs, and stops the load that starts at 4 µs.
    let world = || timed(2, &[("memory.remote_add_gb_per_s", 25.6 / 3.0)]).no_data(true);
    for (adds, expected, hidden) in [(false, 20.0, 1.0), (true, 22.0, 5.0 / 7.0)] {
        let prediction = assert_takes(expected, world(), |pe| {
            work::launch(pe, 3, &pe.symmetric(BLOCK)?, &pe.alloc(BLOCK)?, adds)
        });
        assert_near(prediction.hidden_share.unwrap(), hidden);
    }
}

#[test]
fn more_blocks_reduce_over_more_links_at_once() {
    #[vector]
    fn total(values: Sym<f32>) {
        sum_reduce(Team::WORLD, values, values, values.len());
    }
    // In each of two rounds a PE fetches a block from each of three others.
    let changes = [("vector.load_gb_per_s", 1e6), ("vector.store_gb_per_s", 1e6)];
    for (blocks, expected) in [(1, 2.0 * 3.0 * 4.0), (4, 2.0 * 4.0)] {
        assert_takes(expected, timed(4, &changes).no_data(true), |pe| {
            total::launch(pe, blocks, &pe.symmetric(4 * BLOCK)?)
        });
    }
}
