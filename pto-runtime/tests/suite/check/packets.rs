//! Polls of words that are both data and flag, and other volatile accesses.

use super::*;
use crate::oracle::shared;

const EMPTY: u32 = 0x8000_0000;

/// Some schedule of twenty must find a stale packet.
#[track_caller]
fn assert_stale(program: impl Fn(&Pe, bool) -> Result<()> + Sync) {
    let error = checked(2, Model::Pto).schedules(20).run(|pe| program(pe, false)).unwrap_err();
    assert_says(&error, &["error[data-race]", "stale packet"]);
    assert_silent(2, |pe| program(pe, true));
}

#[test]
fn a_sentinel_is_restored_in_only_part_of_a_buffer() {
    #[simt_vf]
    fn swap(slots: Sym<u32>, out: Gm<u32>, call: u32, len: u32, cleared: u32) {
        let (i, current) = (thread_idx().x, slots.at(call % 3 * 8));
        if i < cleared {
            store_volatile(slots.at((call + 2) % 3 * 8 + i), EMPTY);
        }
        thread_fence();
        sync_threads();
        if i < len {
            p(current.at(i), 5, peer());
            while load_volatile(current.at(i)) == EMPTY {}
            out[i] = load_volatile(current.at(i));
        }
    }
    assert_stale(|pe, mended| {
        let (slots, out) = (shared(pe, &[EMPTY; 24])?, pe.alloc(8)?);
        let lens = [0, 8, 2, 2, 8];
        (0..).zip(lens.windows(2)).try_for_each(|(call, lens)| {
            swap::launch(pe, (1, 8), &slots, &out, call, lens[1], lens[!mended as usize])
        })
    });
}

#[test]
fn rounds_of_one_launch_share_an_epoch() {
    #[simt_vf]
    fn rounds(packets: Sym<u64>, out: Gm<u32>, epochs: u32) {
        let i = thread_idx().x;
        for round in 0..4 {
            let (packet, epoch) = (packets.at(round % 2 * 32 + i), (1 + round % epochs) as u64);
            p(packet, epoch << 32 | round as u64, peer());
            out[i] = loop {
                let found = load_volatile(packet);
                if found >> 32 == epoch {
                    break found as u32;
                }
            };
        }
    }
    assert_stale(|pe, mended| {
        rounds::launch(
            pe,
            (1, 32),
            &pe.symmetric_zeroed(64)?,
            &pe.alloc(32)?,
            if mended { 4 } else { 2 },
        )
    });
}

#[test]
fn a_nan_is_never_restored() {
    #[simt_vf]
    fn swap(slot: Sym<f32>, out: Gm<f32>) {
        p(slot, 1.0, peer());
        out[0] = loop {
            let found = load_volatile(slot);
            if !found.is_nan() {
                break found;
            }
        };
    }
    assert_stale(|pe, mended| {
        let (slot, out) = (shared(pe, &[f32::NAN])?, pe.alloc(1)?);
        for _ in 0..2 {
            swap::launch(pe, (1, 1), &slot, &out)?;
            pe.barrier_all()?;
            if mended {
                slot.write(&[f32::NAN])?;
            }
            pe.barrier_all()?;
        }
        Ok(())
    });
}

#[test]
fn a_word_that_reports_progress_is_no_stale_packet() {
    #[simt_vf]
    fn work(status: Sym<u32>, out: Gm<u32>) {
        if my_pe() == 0 {
            for step in 1..6 {
                p(status, step << 1 | (step == 5) as u32, 1);
                fence();
            }
        } else {
            out[0] = loop {
                let found = load_volatile(status);
                if found & 1 == 1 {
                    break found >> 1;
                }
            };
        }
    }
    assert_silent(2, |pe| work::launch(pe, (1, 1), &pe.symmetric_zeroed(1)?, &pe.alloc(1)?));
}

#[test]
fn a_polled_word_may_be_stored_again_once_that_is_known() {
    #[simt_vf]
    fn rally(balls: Sym<u32>, waits: bool) {
        let ball = balls.at(thread_idx().x);
        for turn in 1..=8 {
            if turn % 2 == my_pe() {
                p(ball, turn, peer());
            } else if waits && turn > 4 {
                wait_until(ball, Cmp::Eq, turn);
            } else {
                while load_volatile(ball) != turn {}
            }
        }
    }
    for waits in [false, true] {
        assert_silent(2, |pe| rally::launch(pe, (1, 40), &pe.symmetric_zeroed(40)?, waits));
    }
}

#[test]
fn volatile_stores_of_different_values() {
    #[simt_vf]
    fn store(word: Gm<u32>, spread: u32) {
        store_volatile(word, 1 + spread * (block_idx().x + thread_idx().x));
    }
    for grid in [(2, 1), (1, 2)] {
        assert_bug(ONE_PE, RACE, &["two volatile stores", "stores 1", "stores 2"], |pe, mended| {
            store::launch(pe, grid, &pe.alloc(1)?, !mended as u32)
        });
    }
}

#[test]
fn volatile_stores_that_take_turns() {
    #[simt_vf]
    fn take_turns(turn: Gm<u32>) {
        for own in (block_idx().x..9).step_by(3) {
            while load_volatile(turn) != own {}
            store_volatile(turn, own + 1);
        }
    }
    assert_silent(1, |pe| take_turns::launch(pe, (3, 1), &pe.alloc_zeroed(1)?));
}

#[test]
fn a_doorbell_is_rung_by_many_and_cleared_by_one() {
    #[simt_vf]
    fn ring(bell: Gm<u32>) {
        if block_idx().x == 0 { _ = atomic_exch(bell, 0) } else { store_volatile(bell, 1) }
    }
    assert_silent(1, |pe| ring::launch(pe, (5, 1), &pe.alloc_zeroed(1)?));
}

#[test]
fn a_word_of_a_larger_store_is_no_signal() {
    #[vector]
    fn swap(table: Sym<i32>) {
        let row = tile!(i32, 1, 16);
        texpands(row, 5);
        tstore(table.on(peer()), row);
        twait(table, 0, Cmp::Ne);
    }
    for seed in 0..SEEDS {
        let world = checked(2, Model::Pto).seed(seed);
        let error = world.run(|pe| swap::launch(pe, 1, &pe.symmetric_zeroed(16)?)).unwrap_err();
        assert_says(&error, &["error[data-race]", "part of a plain write", "a word of its own"]);
        assert!(!error.to_string().contains("stale"));
    }
}

/// Each body is a way to spell a poll of `slot`. It runs in two launches, which share their epoch unless mended.
macro_rules! stale_spellings {
    ($($name:ident |$slot:ident, $epoch:ident| $body:block)*) => {$(
        #[test]
        fn $name() {
            #[simt_vf]
            fn swap($slot: Sym<u64>, out: Gm<u32>, $epoch: u32, data: u32) {
                amo::set($slot, ($epoch as u64) << 32 | data as u64, peer());
                out[0] = $body;
            }
            assert_stale(|pe, mended| {
                let (slot, out) = (pe.symmetric_zeroed(1)?, pe.alloc(1)?);
                (1..3).try_for_each(|round| {
                    swap::launch(pe, (1, 1), &slot, &out, if mended { round } else { 1 }, round)?;
                    pe.barrier_all()
                })
            });
        }
    )*};
}

stale_spellings! {
    a_load_before_the_loop_accepts_a_stale_packet |slot, epoch| {
        let mut found = load_volatile(slot);
        while (found >> 32) as u32 != epoch {
            found = load_volatile(slot);
        }
        found as u32
    }
    a_flag_is_tested_for_order |slot, epoch| {
        let mut found = 0;
        while found >> 32 < epoch as u64 {
            found = load_volatile(slot);
        }
        found as u32
    }
    the_halves_of_a_packet_are_loaded_apart |slot, epoch| {
        let halves = slot.cast::<u32>();
        while load_volatile(halves.at(1)) != epoch {}
        load_volatile(halves)
    }
    a_packet_is_polled_with_a_fetch |slot, epoch| {
        loop {
            let found = signal_fetch(slot);
            if (found >> 32) as u32 == epoch {
                break found as u32;
            }
        }
    }
}

#[test]
fn a_count_that_is_its_own_flag_bounds_a_loop() {
    #[simt_vf]
    fn swap(slot: Sym<u32>, out: Gm<u32>, own: u32) {
        p(slot, own, peer());
        let mut count = 0;
        while count == 0 {
            count = load_volatile(slot);
        }
        for n in 0..count {
            out[n] = 1;
        }
    }
    assert_stale(|pe, mended| {
        let (slots, out) = ([pe.symmetric_zeroed(1)?, pe.symmetric_zeroed(1)?], pe.alloc(8)?);
        (0..2).try_for_each(|round| {
            swap::launch(pe, (1, 1), &slots[round * mended as usize], &out, 5 + round as u32)?;
            pe.barrier_all()
        })
    });
}
