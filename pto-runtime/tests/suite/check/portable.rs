//! Orderings that hold under `pto`, and that portable code may not assume.

use super::*;

const PORTABLE: (u32, Model) = (2, Model::OpenShmem);

/// The faulty program is right under `pto`.
#[track_caller]
fn assert_not_portable(
    pes: u32,
    phrases: &[&str],
    program: impl Fn(&Pe, bool) -> Result<()> + Sync,
) {
    assert_silent_under(Model::Pto, pes, |pe| program(pe, false));
    assert_bug((pes, Model::OpenShmem), RACE, phrases, program);
}

#[vector]
fn send(inbox: Sym<u32>, data: Gm<u32>) {
    put_nbi(inbox, data, 16, peer());
}

#[test]
fn the_end_of_a_launch_completes_no_put() {
    assert_not_portable(
        2,
        &["the end of a launch completes none", "on its stream"],
        |pe, mended| {
            let (inbox, ready) = (pe.symmetric(16)?, pe.symmetric_zeroed::<u32>(1)?);
            send::launch(pe, 1, &inbox, &pe.alloc_zeroed(16)?)?;
            if mended {
                pe.default_stream().quiet()?;
            }
            pe.signal_op(&ready, 1, Update::Add, 1 - pe.id())?;
            pe.wait_until(&ready, Cmp::Eq, 1)?;
            inbox.read().map(drop)
        },
    );
}

#[test]
fn the_end_of_a_launch_frees_no_source() {
    assert_not_portable(2, &["data.write("], |pe, mended| {
        let data = pe.alloc_zeroed(16)?;
        send::launch(pe, 1, &pe.symmetric(16)?, &data)?;
        if mended {
            pe.quiet()?;
        }
        data.write(&[1])
    });
}

#[test]
fn a_hosts_barrier_completes_the_launches_before_it() {
    assert_silent(2, |pe| {
        let inbox = pe.symmetric(16)?;
        send::launch(pe, 1, &inbox, &pe.alloc_zeroed(16)?)?;
        pe.barrier_all()?;
        inbox.read().map(drop)
    });
}

#[test]
fn a_later_launchs_signal_does_not_prove_an_earlier_ones() {
    #[simt_vf]
    fn add(words: Sym<u32>, index: u32, completes: bool) {
        amo::add(words.at(index), 1, peer());
        if completes {
            quiet();
        }
    }
    #[simt_vf]
    fn reset(words: Sym<u32>) {
        wait_until(words.at(1), Cmp::Eq, 1);
        words[0] = 0;
    }
    assert_not_portable(2, &["amo::add("], |pe, mended| {
        let words = pe.symmetric_zeroed(2)?;
        add::launch(pe, (1, 1), &words, 0, mended)?;
        add::launch(pe, (1, 1), &words, 1, false)?;
        reset::launch(pe, (1, 1), &words)
    });
}

#[test]
fn a_quiet_covers_only_its_own_core() {
    #[vector]
    fn relay(inbox: Sym<u32>, data: Gm<u32>, issued: Gm<u32>, ready: Sym<u32>, mended: bool) {
        if block_idx().x == 0 {
            put_nbi(inbox, data, 16, peer());
            if mended {
                quiet();
            }
            tnotify(issued, 1, Update::Add);
        } else {
            twait(issued, 1, Cmp::Eq);
            quiet();
            signal_op(ready, 1, Update::Add, peer());
            wait_until(ready, Cmp::Eq, 1);
            assert!(inbox[0] == 0);
        }
    }
    assert_not_portable(2, &["put_nbi("], |pe, mended| {
        let (inbox, data) = (pe.symmetric(16)?, pe.alloc_zeroed(16)?);
        relay::launch(pe, 2, &inbox, &data, &pe.alloc_zeroed(1)?, &pe.symmetric_zeroed(1)?, mended)
    });
}

#[test]
fn a_collective_may_write_its_destination_at_once() {
    #[simt_vf]
    fn rounds(totals: Sym<u32>, terms: Sym<u32>, buffers: u32, syncs: bool) {
        for round in 0..4 {
            let total = totals.at(round % buffers);
            terms[0] = round;
            if syncs {
                sync_all();
            }
            sum_reduce(Team::WORLD, total, terms, 1);
            assert!(total[0] == round * n_pes());
        }
    }
    let program = |pe: &Pe, buffers, syncs| {
        rounds::launch(pe, (1, 1), &pe.symmetric(2)?, &pe.symmetric(1)?, buffers, syncs)
    };
    assert_not_portable(3, &["does not wait for its members", "`totals[0]`"], |pe, mended| {
        program(pe, 1, mended)
    });
    assert_silent(3, |pe| program(pe, 2, false));
}

#[test]
fn a_reduction_in_place_needs_no_barrier() {
    #[simt_vf]
    fn rounds(data: Sym<u32>) {
        for _ in 0..3 {
            data[0] = 1;
            sum_reduce(Team::WORLD, data, data, 1);
            assert!(data[0] == n_pes());
        }
    }
    assert_silent(3, |pe| rounds::launch(pe, (1, 1), &pe.symmetric(1)?));
}

#[test]
fn a_collective_is_no_barrier() {
    #[simt_vf]
    fn publish(data: Sym<u32>, from: Sym<u32>, to: Sym<u32>, reduces: bool, mended: bool) {
        data[0] = 1;
        if reduces {
            sum_reduce(Team::WORLD, to, from, 1);
        } else {
            broadcast(Team::WORLD, to, from, 1, TeamRank::new(0));
        }
        if mended {
            sync_all();
        }
        assert!(g(data, peer()) == 1);
    }
    for reduces in [false, true] {
        assert_not_portable(2, &["data[0] = 1"], |pe, mended| {
            let (from, to) = (pe.symmetric_zeroed(1)?, pe.symmetric(1)?);
            publish::launch(pe, (1, 1), &pe.symmetric(1)?, &from, &to, reduces, mended)
        });
    }
}

#[test]
fn a_block_fence_serves_only_its_own_block() {
    use pto_runtime::asc::asc_threadfence_block;
    #[simt_vf]
    fn publish(data: Gm<u32>, flag: Gm<u32>, reader: u32) {
        let warp = block_idx().x * 2 + thread_idx().x / 32;
        if warp == 0 && lane_id() == 0 {
            data[0] = 7;
            asc_threadfence_block();
            atomic_exch(flag, 1);
        } else if warp == reader {
            while load_volatile(flag) == 0 {}
            assert!(data[0] == 7);
        }
    }
    assert_bug(PORTABLE, RACE, &["serves only its own block"], |pe, mended| {
        publish::launch(pe, (2, 64), &pe.alloc(1)?, &pe.alloc_zeroed(1)?, 2 - mended as u32)
    });
    let text = publish::ir().to_string();
    assert!(
        text.starts_with("ptoir 2\n") && text.parse::<pto_runtime::Ir>().unwrap() == publish::ir()
    );
}

#[test]
fn a_signal_can_overtake_an_atomic() {
    #[simt_vf]
    fn count_then_flag(count: Sym<u32>, flag: Sym<u32>, out: Gm<u32>, mended: bool) {
        amo::add(count, 3, peer());
        if mended {
            fence();
        }
        signal_op(flag, 1, Update::Set, peer());
        wait_until(flag, Cmp::Eq, 1);
        for n in 0..load_volatile(count) {
            out[n] = n;
        }
    }
    assert_not_portable(2, &["may still be in flight", "the old value"], |pe, mended| {
        let (count, flag) = (pe.symmetric_zeroed(1)?, pe.symmetric_zeroed(1)?);
        count_then_flag::launch(pe, (1, 1), &count, &flag, &pe.alloc(3)?, mended)
    });
}

#[test]
fn a_fetch_can_miss_its_own_threads_addition() {
    #[simt_vf]
    fn add_and_fetch(word: Sym<u32>, mended: bool) {
        amo::add(word, 1, peer());
        if mended {
            quiet();
        }
        assert!(amo::fetch(word, peer()) == 1);
    }
    assert_not_portable(2, &["may still be in flight"], |pe, mended| {
        add_and_fetch::launch(pe, (1, 1), &pe.symmetric_zeroed(1)?, mended)
    });
}

#[test]
fn two_signals_can_set_a_word_in_either_order() {
    #[simt_vf]
    fn set_twice(word: Sym<u32>, mended: bool) {
        signal_op(word, 1, Update::Set, peer());
        if mended {
            fence();
        }
        signal_op(word, 2, Update::Set, peer());
        barrier_all();
        assert!(word[0] == 2);
    }
    assert_not_portable(2, &["the earlier value can land last"], |pe, mended| {
        set_twice::launch(pe, (1, 1), &pe.symmetric_zeroed(1)?, mended)
    });
}

#[test]
fn a_loop_may_wait_for_an_update_in_flight() {
    #[simt_vf]
    fn add_and_poll(word: Sym<u32>) {
        amo::add(word, 1, peer());
        let mut found = amo::fetch(word, peer());
        while found == 0 {
            found = amo::fetch(word, peer());
        }
    }
    assert_silent(2, |pe| add_and_poll::launch(pe, (1, 1), &pe.symmetric_zeroed(1)?));
}
