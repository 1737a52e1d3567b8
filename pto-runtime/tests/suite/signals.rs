//! Signals, waits, remote atomics, locks, and accesses through a peer's buffer.

use pto_runtime::prelude::*;

use crate::oracle::{InModes, UNCHECKED, in_every_world, on_one_pe, on_one_pe_in, scaled, shared};

#[simt_vf]
fn signal_in_every_scope(inbox: Sym<u16>, source: Gm<u16>, signals: Sym<u64>, seen: Gm<u16>) {
    let (next, thread) = ((my_pe() + 1) % n_pes(), thread_idx().x as usize);
    let warp = thread / 32 * 32;
    put_signal_nbi(inbox.at(thread), source.at(thread), 1, signals, 1, Update::Add, next);
    warp::put_signal(
        inbox.at(64 + warp),
        source.at(warp),
        32,
        signals.at(1),
        32,
        Update::Add,
        next,
    );
    block::put_signal_nbi(inbox.at(128), source, 64, signals.at(2), 64, Update::Set, next);
    wait_until_all(signals, Cmp::Eq, 64);
    for part in 0..3 {
        seen[64 * part + thread] = inbox[64 * part + thread];
    }
}

#[test]
fn a_signal_follows_its_payload_in_every_scope() {
    in_every_world(1, |pe| {
        let message = |pe: u32| Vec::from_iter((0..64).map(|i| pe as u16 * 100 + i));
        let (source, seen) = (shared(pe, &message(pe.id()))?, pe.alloc(192)?);
        signal_in_every_scope::launch(
            pe,
            (1, 64),
            &pe.symmetric(192)?,
            &source,
            &pe.symmetric_zeroed(3)?,
            &seen,
        )?;
        assert_eq!(seen.read()?, message((pe.id() + pe.count() - 1) % pe.count()).repeat(3));
        Ok(())
    });
}

#[vector]
fn look(found: Gm<usize>, signals: Sym<i32>, mask: Gm<i32>, each: Gm<i32>, value: i32) {
    let (indices, unmasked) = (found.at(8), signals.except(mask));
    found[0] = test(signals, Cmp::Lt, value) as usize;
    found[1] = test_all(signals, Cmp::Lt, value) as usize;
    found[2] = test_all(unmasked, Cmp::Lt, value) as usize;
    found[3] = test_any(unmasked, Cmp::Lt, value);
    found[4] = test_any(signals, Cmp::Eq, each);
    found[5] = test_some(unmasked, indices, Cmp::Lt, value);
    if found[3] != usize::MAX || test_all(mask, Cmp::Ne, 0) {
        assert_eq!(wait_until_any(unmasked, Cmp::Lt, value), found[3]);
        assert_eq!(wait_until_some(unmasked, indices, Cmp::Lt, value), found[5]);
    }
    found[6] = signal_fetch(signals) as usize;
}

#[test]
fn tests_agree_with_iterators() {
    on_one_pe(|pe| {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..scaled(pe, 200) {
            let len = random.usize(1..5);
            let [signals, mask, each] =
                [2, 1, 2].map(|most| Vec::from_iter((0..len).map(|_| random.i32(-most..=most))));
            let (value, found) = (random.i32(-2..3), pe.alloc_zeroed(8 + len)?);
            look::launch(
                pe,
                1,
                &found,
                &shared(pe, &signals)?,
                &shared(pe, &mask)?,
                &shared(pe, &each)?,
                value,
            )?;
            let below = Vec::from_iter((0..len).filter(|&i| mask[i] == 0 && signals[i] < value));
            let expected = [
                (signals[0] < value).into(),
                signals.iter().all(|&signal| signal < value).into(),
                (below.len() == mask.iter().filter(|&&out| out == 0).count()).into(),
                below.first().copied().unwrap_or(usize::MAX),
                (0..len).position(|i| signals[i] == each[i]).unwrap_or(usize::MAX),
                below.len(),
                signals[0] as usize,
                0,
            ];
            assert_eq!(found.read_at(0, 8 + below.len())?, [&expected[..], &below].concat());
        }
        Ok(())
    })
    .unwrap();
}

#[vector]
fn serve_in_any_order(requests: Sym<u32>, served: Gm<i32>) {
    signal_op(requests.at(my_pe()), 7, Update::Set, 0);
    if my_pe() == 0 {
        for _ in 0..n_pes() {
            served[wait_until_any(requests.except(served), Cmp::Eq, 7)] += 1;
        }
    }
}

#[test]
fn a_mask_lets_each_signal_be_served_once() {
    in_every_world(1, |pe| {
        let served = pe.alloc_zeroed(pe.count() as usize)?;
        serve_in_any_order::launch(pe, 1, &pe.symmetric_zeroed(served.len())?, &served)?;
        assert_eq!(served.read()?, vec![(pe.id() == 0).into(); served.len()]);
        Ok(())
    });
}

#[vector]
fn every_atomic<T: AmoWord + AmoAddend + SignalWord>(words: Sym<T>, old: Gm<T>, x: T, y: T) {
    if my_pe() != 0 {
        return;
    }
    amo::set(words, x, 1);
    amo::add(words.at(1), x, 1);
    amo::inc(words.at(2), 1);
    amo::and(words.at(3), x, 1);
    amo::or(words.at(4), x, 1);
    amo::xor(words.at(5), x, 1);
    old[0] = amo::swap(words.at(6), x, 1);
    old[1] = amo::fetch_add(words.at(7), x, 1);
    old[2] = amo::fetch_inc(words.at(8), 1);
    old[3] = amo::fetch_and(words.at(9), x, 1);
    old[4] = amo::fetch_or(words.at(10), x, 1);
    old[5] = amo::fetch_xor(words.at(11), x, 1);
    amo::swap_nbi(old.at(6), words.at(12), x, 1);
    amo::fetch_add_nbi(old.at(7), words.at(13), x, 1);
    amo::fetch_inc_nbi(old.at(8), words.at(14), 1);
    amo::fetch_and_nbi(old.at(9), words.at(15), x, 1);
    amo::fetch_or_nbi(old.at(10), words.at(16), x, 1);
    amo::fetch_xor_nbi(old.at(11), words.at(17), x, 1);
    amo::compare_swap_nbi(old.at(12), words.at(18), y, x, 1);
    amo::fetch_nbi(old.at(13), words.at(19), 1);
    old[14] = amo::fetch(words.at(20), 1);
}

#[test]
fn atomics_agree_with_rusts_operators() {
    macro_rules! check {
        ($($ty:ty)*) => {$(
            let (x, y) = (<$ty>::MAX - 0b1010, !0b0110 as $ty);
            let results = World::new(2).run_in_every_mode(|pe| {
                let (words, old) = (shared(pe, &[y; 21])?, pe.alloc_zeroed(15)?);
                every_atomic::launch::<$ty>(pe, 1, &words, &old, x, y)?;
                pe.barrier_all()?;
                Ok((words.read()?, old.read()?))
            }).unwrap();
            let updated = [x, y.wrapping_add(x), y + 1, y & x, y | x, y ^ x].repeat(3);
            assert_eq!(results[0], (vec![y; 21], vec![y; 15]));
            assert_eq!(results[1].0, [updated, vec![x, y, y]].concat());
        )*};
    }
    check!(i32 u32 i64 u64);
}

const ROUNDS: u32 = 50;

#[simt_vf]
fn contend(tickets: Sym<u64>, drawn: Sym<u32>, floats: Sym<f32>, bytes: Sym<i8>, rounds: u32) {
    for _ in 0..rounds {
        amo::inc(drawn.at(amo::fetch_inc(tickets, 0)), 0);
        amo::add(floats, 0.5, 0);
        amo::add(bytes.at(lane_id() % 3), 1, 0);
    }
}

#[test]
fn contended_atomics_lose_no_update() {
    in_every_world(1, |pe| {
        let rounds = scaled(pe, ROUNDS);
        let total = pe.count() * 2 * 30 * rounds;
        let (drawn, floats, bytes) = (
            pe.symmetric_zeroed(total as usize)?,
            pe.symmetric_zeroed(1)?,
            pe.symmetric_zeroed(3)?,
        );
        contend::launch(pe, (2, 30), &pe.symmetric_zeroed(1)?, &drawn, &floats, &bytes, rounds)?;
        pe.barrier_all()?;
        if pe.id() == 0 {
            assert!(drawn.read()?.iter().all(|&times| times == 1));
            assert_eq!(
                (floats.read()?[0], bytes.read()?),
                (total as f32 / 2.0, vec![(total / 3) as i8; 3])
            );
        }
        Ok(())
    });
}

#[simt_vf]
fn count_under_a_lock(lock: Sym<i64>, counter: Sym<u32>, lanes: u32, rounds: u32) {
    for _ in 0..rounds {
        if lane_id() < lanes {
            amo::lock(lock);
            assert!(!amo::try_lock(lock));
            counter.on(n_pes() - 1)[0] += 1;
            amo::unlock(lock);
        }
    }
}

#[test]
fn a_lock_excludes_every_other_warp() {
    let count = |pe: &Pe, lanes| {
        let (counter, rounds) = (pe.symmetric_zeroed(1)?, scaled(pe, ROUNDS));
        count_under_a_lock::launch(pe, (2, 64), &pe.symmetric_zeroed(1)?, &counter, lanes, rounds)?;
        pe.barrier_all()?;
        assert_eq!(pe.g(&counter, pe.count() - 1)?, pe.count() * 4 * rounds);
        Ok(())
    };
    in_every_world(1, |pe| count(pe, 1));
    let error = World::new(2).run_in_every_mode(|pe| count(pe, 2)).unwrap_err();
    assert!(error.code() == "deadlock" && error.to_string().contains("one lane only"), "{error}");
}

#[simt_vf]
fn transpose_over_pes(cells: Sym<f64>, flag: Sym<u8>, seen: Gm<f64>) {
    let peer = thread_idx().x;
    cells.on(peer)[my_pe()] = (my_pe() * 10 + peer) as f64;
    quiet();
    store_volatile(flag.on(peer).at(my_pe()), 1);
    while load_volatile(flag.on(my_pe()).at(peer)) == 0 {}
    seen[peer] = cells.on(my_pe())[peer];
}

#[test]
fn each_lane_may_address_another_peer() {
    in_every_world(1, |pe| {
        let (len, seen) = (pe.count() as usize, pe.alloc(pe.count() as usize)?);
        transpose_over_pes::launch(
            pe,
            (1, len),
            &pe.symmetric(len)?,
            &pe.symmetric_zeroed(len)?,
            &seen,
        )?;
        assert_eq!(
            seen.read()?,
            Vec::from_iter((0..pe.count()).map(|peer| f64::from(peer * 10 + pe.id())))
        );
        Ok(())
    });
}

const FAR: usize = (1 << 32) + 5;

#[simt_vf]
fn reach_far(huge: Sym<u8>, seen: Gm<u8>) {
    let (lane, next) = (lane_id() as usize, (my_pe() + 1) % n_pes());
    huge[FAR + lane] = lane as u8 + 1;
    warp::iput(huge.at(1), huge.at(FAR), FAR + 100, 1, 2, next);
    warp::put(huge.at(FAR + 200), huge.slice(FAR, 32), 32, next);
    warp::barrier(Team::WORLD);
    seen[lane] = huge.on(next)[(FAR + 200 + lane) as u64];
    warp::iget(seen.at(32), huge.at(1), 1, FAR + 100, 2, next);
}

#[test]
fn indices_offsets_and_strides_pass_32_bits() {
    let seen = World::new(2).run_in_every_mode(|pe| {
        let (huge, seen) = (pe.symmetric_zeroed(FAR + 300)?, pe.alloc(34)?);
        reach_far::launch(pe, (1, 32), &huge, &seen)?;
        assert_eq!(huge.read_at(FAR + 101, 1)?, [2]);
        seen.read()
    });
    assert_eq!(seen.unwrap()[1], Vec::from_iter((1..=32).chain(1..=2)));
}

#[test]
#[ignore = "it touches 4 GiB"]
fn counts_pass_32_bits() {
    // Check mode would need shadow memory for all of it.
    on_one_pe_in(&UNCHECKED, |pe| {
        let (target, source) = (pe.symmetric_zeroed::<u8>(FAR)?, pe.alloc_zeroed(FAR)?);
        source.write_at(FAR - 1, &[7])?;
        pe.put(&target, &source, FAR, 0)?;
        assert_eq!(target.read_at(FAR - 2, 2)?, [0, 7]);
        Ok(())
    })
    .unwrap();
}
