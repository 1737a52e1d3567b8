//! Faults within one launch, reduced from reports against multi-card libraries.

use super::*;

#[test]
fn a_signal_overtakes_a_tile_without_a_fence() {
    #[vector]
    fn send(inbox: Sym<f32>, ready: Sym<i32>, mended: bool) {
        let tile = tile!(f32, 4, 8);
        if my_pe() == 0 {
            texpands(tile, 1.0);
            tstore(inbox.on(1).matrix(4, 8), tile);
            if mended {
                fence();
            }
            tnotify(ready.on(1), 1, Update::Add);
        } else {
            twait(ready, 1, Cmp::Ge);
            tload(tile, inbox.matrix(4, 8));
        }
    }
    let program =
        |pe: &Pe, mended| send::launch(pe, 1, &pe.symmetric(32)?, &pe.symmetric_zeroed(1)?, mended);
    let phrases = ["can overtake the data", "`fence()` between the put and the signal", "tnotify("];
    assert_bug((2, Model::OpenShmem), RACE, &phrases, program);
    assert_silent_under(Model::Pto, 2, |pe| program(pe, false));
}

#[test]
fn either_of_two_chunks_can_raise_their_counter() {
    #[vector]
    fn send(inbox: Sym<u32>, data: Gm<u32>, count: Sym<u64>, mended: bool) {
        if my_pe() == 0 {
            put_signal_nbi(inbox, data, 8, count, 1, Update::Add, 1);
            put_signal_nbi(inbox.at(8), data.at(8), 8, count, 1, Update::Add, 1);
        }
        // A wait is judged by the updates that have landed, so both must have in every schedule.
        sync_all();
        if my_pe() == 1 {
            wait_until(count, Cmp::Ge, 1 + mended as u64);
            data[0] = inbox[0];
        }
    }
    assert_bug(TWO_PES, RACE, &["either alone can satisfy it", "`inbox[0]`"], |pe, mended| {
        let (inbox, count) = (pe.symmetric(16)?, pe.symmetric_zeroed(1)?);
        send::launch(pe, 1, &inbox, &pe.alloc_zeroed(16)?, &count, mended)
    });
}

#[test]
fn two_puts_to_one_place_need_a_fence() {
    #[vector]
    fn send(inbox: Sym<f32>, zeros: Gm<f32>, values: Gm<f32>, mended: bool) {
        put(inbox, zeros, 8, peer());
        if mended {
            fence();
        }
        put(inbox, values, 8, peer());
    }
    assert_bug((2, Model::OpenShmem), RACE, &["two puts are unordered"], |pe, mended| {
        send::launch(pe, 1, &pe.symmetric(8)?, &pe.alloc_zeroed(8)?, &pe.alloc_zeroed(8)?, mended)
    });
}

#[test]
fn one_warp_signals_for_two() {
    #[simt_vf]
    fn send(inbox: Sym<u32>, data: Gm<u32>, ready: Sym<u32>, mended: bool) {
        let half = thread_idx().x / 32 * 64;
        if my_pe() == 0 {
            warp::put(inbox.at(half), data.at(half), 64, 1);
            if mended {
                sync_threads();
            }
            if thread_idx().x == 0 {
                fence();
                signal_op(ready, 1, Update::Set, 1);
            }
        } else {
            wait_until(ready, Cmp::Eq, 1);
            block::get(data, inbox, 128, 1);
        }
    }
    assert_bug(TWO_PES, RACE, &["`inbox[64..128]`", "sync_threads"], |pe, mended| {
        let (inbox, ready) = (pe.symmetric(128)?, pe.symmetric_zeroed(1)?);
        send::launch(pe, (1, 64), &inbox, &pe.alloc_zeroed(128)?, &ready, mended)
    });
}

#[test]
fn a_wait_for_equality_can_miss_its_value() {
    #[vector]
    fn two_barriers(cell: Sym<u32>, mended: bool) {
        for round in 1..=2 {
            signal_op(cell, round, Update::Set, peer());
            fence();
            if mended { wait_until(cell, Cmp::Ge, round) } else { wait_until(cell, Cmp::Eq, round) }
        }
    }
    assert_bug(TWO_PES, &["missed-signal"], &["`cell[0]`", "Cmp::Ge"], |pe, mended| {
        two_barriers::launch(pe, 1, &pe.symmetric_zeroed(1)?, mended)
    });
}

#[test]
fn a_reset_races_with_the_next_signal() {
    #[vector]
    fn rounds(flag: Sym<u32>, mended: bool) {
        for _ in 0..2 {
            signal_op(flag, 1, Update::Set, peer());
            wait_until(flag, Cmp::Eq, 1);
            flag[0] = 0;
            if mended {
                barrier_all();
            }
        }
    }
    assert_bug(TWO_PES, RACE, &["flag[0] = 0", "signal_op(", "reset"], |pe, mended| {
        rounds::launch(pe, 1, &pe.symmetric_zeroed(1)?, mended)
    });
}

#[test]
fn an_epoch_overflows() {
    #[vector]
    fn barriers(cell: Sym<i32>, first: i32) {
        let mut epoch = first;
        for _ in 0..3 {
            epoch += 1;
            signal_op(cell, epoch, Update::Set, peer());
            fence();
            wait_until(cell, Cmp::Ge, epoch);
        }
    }
    assert_bug(TWO_PES, &["overflow"], &["epoch += 1", "wait_until("], |pe, mended| {
        barriers::launch(pe, 1, &pe.symmetric_zeroed(1)?, if mended { 0 } else { i32::MAX - 1 })
    });
}

#[test]
fn a_row_offset_overflows() {
    #[vector]
    fn mark(table: Gm<u8>, row: i32, cols: i32, mended: bool) {
        if mended {
            table[row as usize * cols as usize] = 1;
        } else {
            let offset = row * cols;
            table[offset] = 1;
        }
    }
    assert_bug(ONE_PE, &["overflow"], &["300000 * 7168", "table[offset]"], |pe, mended| {
        mark::launch(pe, 1, &pe.alloc(300_001 * 7168)?, 300_000, 7168, mended)
    });
}

#[test]
fn signals_that_share_a_line_get_a_warning() {
    #[vector]
    fn notify(slots: Sym<i32>, spacing: u32) {
        if my_pe() != 0 {
            tnotify(slots.on(0).at(my_pe() * spacing), 1, Update::Set);
        }
    }
    let program = |pe: &Pe, spacing| notify::launch(pe, 1, &pe.symmetric_zeroed(48)?, spacing);
    let world = checked(3, Model::Pto);
    world.run(|pe| program(pe, 1)).unwrap();
    assert_says(&world.warnings()[0], &["warning[false-sharing]", "64-byte line", "undo"]);
    assert_silent(3, |pe| program(pe, 16));
}

#[test]
fn a_whole_tile_passes_the_end_of_its_buffer() {
    #[vector]
    fn reduce(sums: Gm<f32>, data: Gm<f32>, mended: bool) {
        let (tile, sum) = (tile!(f32, 1, 128), tile!(f32, 1, 1));
        for n in 0..data.len().div_ceil(128) {
            let len = if mended { (data.len() - n * 128).min(128) } else { 128 };
            tload(tile, data.slice(n * 128, len));
            trowsum(sum, tile);
            tstore(sums.slice(n, 1), sum);
        }
    }
    assert_bug(ONE_PE, &["out-of-bounds"], &["128..256", "130"], |pe, mended| {
        reduce::launch(pe, 1, &pe.alloc(2)?, &pe.alloc_zeroed(130)?, mended)
    });
}

#[test]
fn resident_blocks_wait_for_one_that_cannot_start() {
    #[vector]
    fn meet(arrived: Gm<u32>) {
        atomic_add(arrived, 1);
        while load_volatile(arrived) < grid_dim().x {}
    }
    assert_bug(ONE_PE, &["deadlock"], &["1 of the 65 blocks", "cannot start"], |pe, mended| {
        meet::launch(pe, if mended { 64 } else { 65 }, &pe.alloc_zeroed(1)?)
    });
}

#[test]
fn a_pe_without_tokens_returns_before_its_signal() {
    #[vector]
    fn combine(done: Sym<u32>, tokens: u32, mended: bool) {
        if tokens == 0 && !mended {
            return;
        }
        signal_op(done.at(my_pe()), 1, Update::Add, 0);
        if my_pe() == 0 {
            wait_until_all(done, Cmp::Eq, 1);
        }
    }
    let program =
        |pe: &Pe, mended| combine::launch(pe, 1, &pe.symmetric_zeroed(3)?, 2 - pe.id(), mended);
    let phrases = ["PE 0 (block 0) waits", "`done[2]`", "on PE 2, `combine` was left through this"];
    assert_bug((3, Model::Pto), &["deadlock"], &phrases, program);
    assert_says(&World::new(3).run(|pe| program(pe, false)).unwrap_err(), &phrases);
}

#[test]
fn nobody_sets_a_flag() {
    #[vector]
    fn consume(flag: Sym<u32>, mended: bool) {
        if my_pe() == 1 {
            wait_until(flag, Cmp::Ne, 0);
        } else if mended {
            signal_op(flag, 1, Update::Set, 1);
        }
    }
    let phrases = ["`flag[0]` on PE 1 was never written", "every other task has ended"];
    let program = |pe: &Pe, mended| consume::launch(pe, 1, &pe.symmetric_zeroed(1)?, mended);
    assert_bug(TWO_PES, &["deadlock"], &phrases, program);
    assert_says(&World::new(2).run(|pe| program(pe, false)).unwrap_err(), &phrases);
}

#[test]
fn one_threads_quiet_does_not_cover_other_blocks() {
    #[simt_vf]
    fn send(inbox: Sym<u32>, data: Gm<u32>, ready: Sym<u32>, mended: bool) {
        let i = block_idx().x * block_dim().x + thread_idx().x;
        if my_pe() == 0 {
            put_nbi(inbox.at(2 * i), data.at(2 * i), 2, 1);
            sync_threads();
            if i == 0 || (mended && thread_idx().x == 0) {
                quiet();
                signal_op(ready, 1, Update::Add, 1);
            }
        } else {
            wait_until(ready, Cmp::Ge, if mended { grid_dim().x } else { 1 });
            data[i] = inbox[2 * i];
        }
    }
    assert_bug(TWO_PES, RACE, &["covers other blocks only", "put_nbi("], |pe, mended| {
        let (inbox, ready) = (pe.symmetric(384)?, pe.symmetric_zeroed(1)?);
        send::launch(pe, (3, 64), &inbox, &pe.alloc_zeroed(384)?, &ready, mended)
    });
}

#[test]
fn one_block_announces_a_barrier_for_its_siblings() {
    #[vector]
    fn reduce(sum: Sym<f32>, partial: Gm<f32>, added: Gm<u32>, announced: Sym<u32>, mended: bool) {
        let (staging, own) = (tile!(f32, 1, 16), block_idx().x * 16);
        tput_add(sum.on(0).slice(own, 16), partial.slice(own, 16), staging);
        fence();
        tnotify(added, 1, Update::Add);
        if block_idx().x == 0 {
            if mended {
                twait(added, grid_dim().x, Cmp::Ge);
            }
            fence();
            tnotify(announced.on(0), 1, Update::Add);
        }
        if my_pe() == 0 {
            twait(announced, n_pes(), Cmp::Ge);
            tput(sum.on(1).slice(own, 16), sum.slice(own, 16), staging);
        }
    }
    assert_bug(TWO_PES, RACE, &["tput_add(", "tput(sum", "other blocks"], |pe, mended| {
        let (sum, announced) = (pe.symmetric_zeroed(48)?, pe.symmetric_zeroed(1)?);
        reduce::launch(pe, 3, &sum, &pe.alloc_zeroed(48)?, &pe.alloc_zeroed(1)?, &announced, mended)
    });
}

#[test]
fn a_background_transfer_is_still_in_flight() {
    #[vector]
    fn send(inbox: Sym<f32>, data: Gm<f32>, ready: Sym<i32>, notifies: bool, mended: bool) {
        if my_pe() == 0 {
            let session = async_session(tile!(u8, 1, 256), Engine::Auto);
            let event = tput_async(inbox.on(1), data, session);
            if mended {
                event.wait();
            }
            if notifies {
                fence();
                tnotify(ready.on(1), 1, Update::Add);
            } else {
                data[3] = 1.0;
            }
            event.wait();
        } else if notifies {
            twait(ready, 1, Cmp::Ge);
            data[0] = inbox[0];
        }
    }
    for notifies in [false, true] {
        assert_bug(TWO_PES, RACE, &["still be in flight", "`wait()`"], |pe, mended| {
            let (inbox, ready) = (pe.symmetric(8)?, pe.symmetric_zeroed(1)?);
            send::launch(pe, 1, &inbox, &pe.alloc_zeroed(8)?, &ready, notifies, mended)
        });
    }
}

#[test]
fn ping_and_pong_are_one_tile() {
    #[vector]
    fn send<const MENDED: bool>(inbox: Sym<f32>, data: Gm<f32>) {
        let (ping, pong) = (tile!(f32, 1, 8), tile!(f32, 1, 8));
        if MENDED {
            tput(inbox.on(peer()), data, (ping, pong));
        } else {
            tput(inbox.on(peer()), data, (ping, ping));
        }
    }
    assert_bug(TWO_PES, &["invalid-transfer"], &["(ping, ping)"], |pe, mended| {
        let (inbox, data) = (pe.symmetric(16)?, pe.alloc_zeroed(16)?);
        if mended {
            return send::launch::<true>(pe, 1, &inbox, &data);
        }
        Err(send::launch::<false>(pe, 1, &inbox, &data).expect_err("the launch is refused"))
    });
}
