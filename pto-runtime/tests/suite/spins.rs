//! Loops that wait for a flag while they do something else.

use pto_runtime::prelude::*;

use crate::hangs::assert_reports;
use crate::oracle::{InModes, MODES, UNCHECKED, on_one_pe};

/// A spin that is not noticed fails its test with `step-limit`, and soon.
fn world(pes: u32) -> World {
    World::new(pes).step_limit(2_000_000).quiet(true)
}

/// Works for long enough that a spin is found waiting, and then sets both PEs' flags.
#[vector]
fn release(flag: Sym<u32>, turns: Gm<u32>) {
    for _ in 0..3000 {
        if load_volatile(turns) != 0 {
            break;
        }
    }
    signal_op(flag, 1, Update::Set, 0);
    signal_op(flag, 1, Update::Set, 1);
}

/// Each kernel spins on `flag[0]`. It is a deadlock in every mode, and ends in `$modes` if a kernel
/// on another stream sets the flag.
macro_rules! spins {
    ($($name:ident: $kind:ident $([$($option:tt)*])?, $grid:expr, $modes:ident, |$flag:ident, $out:ident| $body:block)*) => {$(
        #[test]
        #[allow(unused_variables)]
        fn $name() {
            #[$kind $(($($option)*))?]
            fn kernel($flag: Sym<u32>, $out: Gm<u32>) $body

            let run = |is_released: bool, modes: &[Mode]| {
                world(2).run_in(modes, |pe| {
                    let (flag, out) = (pe.symmetric_zeroed(256)?, pe.alloc_zeroed(256)?);
                    kernel::launch(pe, $grid, &flag, &out)?;
                    if is_released && pe.id() == 1 {
                        release::launch(pe.stream(), 1, &flag, &pe.alloc_zeroed(1)?)?;
                    }
                    pe.synchronize()
                })
            };
            assert_reports(run(false, &MODES), "deadlock", &["in this loop"]);
            run(true, &$modes).unwrap();
        }
    )*};
}

/// The thread's position in its launch.
#[device(simt)]
fn own() -> u32 {
    block_idx().x * block_dim().x + thread_idx().x
}

spins! {
    counting: simt_vf, (2, 64), MODES, |flag, out| {
        let mut n = 0;
        while load_volatile(flag) == 0 { n += 1; }
        out[own()] = n;
    }
    counting_with_an_open_range: cube, 2, MODES, |flag, out| {
        for n in 0u32.. {
            if ttest(flag, 1, Cmp::Eq) { out[block_idx().x] = n; break; }
        }
    }
    counting_in_memory: simt_vf, (2, 64), MODES, |flag, out| {
        while load_volatile(flag) == 0 { out[own()] += 1; }
    }
    counting_beside_the_flag: simt_vf, (2, 64), MODES, |flag, out| {
        while load_volatile(flag) == 0 { flag[1 + own()] += 1; }
    }
    counting_atomically: simt_vf, (2, 64), MODES, |flag, out| {
        while amo::fetch(flag, my_pe()) == 0 { atomic_add(out, 1); }
    }
    counting_on_a_peer: vector, 2, MODES, |flag, out| {
        while !test(flag, Cmp::Eq, 1) { amo::add(flag.at(1), 1, 1 - my_pe()); }
    }
    counting_in_a_tile: vector, 2, MODES, |flag, out| {
        let count = tile!(f32, 1, 8);
        texpands(count, 0.0);
        while load_volatile(flag) == 0 { tadds(count, count, 1.0); }
    }
    logging_now_and_then: vector, 1, MODES, |flag, out| {
        let mut n = 0u32;
        while load_volatile(flag) == 0 {
            n += 1;
            if n % 1000 == 0 { out[n / 1000 % 16] = n; }
        }
    }
    sending_again: vector, 1, MODES, |flag, out| {
        while load_volatile(flag) == 0 { signal_op(flag.at(1), 7, Update::Set, 1 - my_pe()); }
    }
    backing_off: simt_vf, (2, 64), MODES, |flag, out| {
        let (mut delay, mut noise) = (1u32, 1u32);
        while load_volatile(flag) == 0 {
            for i in 0..delay { noise = noise.wrapping_mul(31) ^ i; }
            delay = (delay * 2).min(300);
        }
        out[own()] = noise;
    }
    in_turn: vector, 2, MODES, |flag, out| {
        let mut i = 1;
        while load_volatile(flag.at(i)) == 0 { i = (i + 1) % 7; }
    }
    in_turn_by_a_count: simt_vf, (2, 64), MODES, |flag, out| {
        let mut n = 0;
        while load_volatile(flag.at((n % 3 + 1) % 3)) == 0 { n += 1; }
        out[own()] = n;
    }
    on_each_peer_in_turn: vector, 2, MODES, |flag, out| {
        let mut n = 0;
        while amo::fetch(flag, n % n_pes()) == 0 { n += 1; }
    }
    looking_now_and_then: vector, 2, MODES, |flag, out| {
        for n in 1u32.. {
            if n & 63 == 0 && load_volatile(flag) != 0 { break; }
        }
    }
    nested: simt_vf, (2, 64), MODES, |flag, out| {
        'outer: loop {
            for i in 0..4 {
                if load_volatile(flag.at(i)) != 0 { break 'outer; }
                out[own()] += 1;
            }
        }
    }
    voting: simt_vf, (2, 64), MODES, |flag, out| {
        let mut n = 0;
        while !warp::any(load_volatile(flag.at(lane_id())) != 0) { n += 1; }
        out[own()] = n;
    }
    with_barriers: simt_vf, (2, 96), MODES, |flag, out| {
        let seen = ub!(u32, 1);
        loop {
            if thread_idx().x == 0 { seen[0] = load_volatile(flag); }
            sync_threads();
            let is_set = seen[0] != 0;
            sync_threads();
            if is_set { break; }
            out[own()] += 1;
        }
    }
    with_a_count_of_the_block: simt_vf, (2, 96), MODES, |flag, out| {
        let unset = ub!(u32, 1);
        loop {
            if thread_idx().x == 0 { unset[0] = 0; }
            sync_threads();
            if load_volatile(flag) == 0 { atomic_add(unset, 1); }
            sync_threads();
            let count = unset[0];
            sync_threads();
            if count == 0 { break; }
        }
    }
    through_a_call: vector [target = Ascend950], 2, MODES, |flag, out| {
        let copy = ub!(u32, 1);
        copy[0] = 0;
        while copy[0] == 0 { vf_call!(64, peek(copy, flag)); }
    }
    on_a_plain_load: simt_vf, (2, 64), UNCHECKED, |flag, out| {
        while flag[0] == 0 {}
    }
    on_a_plain_load_counting: vector, 2, UNCHECKED, |flag, out| {
        while flag[0] == 0 { out[block_idx().x] += 1; }
    }
    on_plain_loads_in_turn: simt_vf, (2, 64), UNCHECKED, |flag, out| {
        let mut i = 1;
        while flag[i] == 0 { i = (i + 1) % 3; }
    }
    on_a_sum_of_plain_loads: simt_vf, (2, 64), UNCHECKED, |flag, out| {
        loop {
            let mut sum = 0;
            for i in 0..8 { sum += flag[i]; }
            if sum != 0 { break; }
        }
    }
    on_g: simt_vf, (2, 64), UNCHECKED, |flag, out| {
        while g(flag, 1 - my_pe()) == 0 { out[own()] += 1; }
    }
    on_a_tile_load: vector, 2, UNCHECKED, |flag, out| {
        let copy = tile!(u32, 1, 8);
        loop {
            tload(copy, flag.slice(0, 8));
            if copy.buffer()[0] != 0 { break; }
        }
    }
    on_a_tile_get: vector, 1, UNCHECKED, |flag, out| {
        let staging = tile!(u32, 1, 8);
        while out[0] == 0 { tget(out.slice(0, 8), flag.slice(0, 8).on(1 - my_pe()), staging); }
    }
}

#[simt_vf]
fn peek(copy: Ub<u32>, flag: Gm<u32>) {
    if thread_idx().x == 40 {
        copy[0] = load_volatile(flag);
    }
}

#[test]
fn a_bounded_retry_ends_by_itself() {
    #[simt_vf]
    fn retry(flag: Gm<u32>, out: Gm<u32>) {
        let t = thread_idx().x;
        let mut tries = 0;
        while load_volatile(flag) == 0 && tries * 3 < 1500 {
            tries = (tries + 1).max(2);
        }
        while load_volatile(flag) == 0 && out[t] < 700 {
            out[t] += 1;
        }
        while flag[0] == 0 && atomic_add(out.at(t), t % 2 + 1) < 1000 {}
        out[t] += tries;
    }
    let out = on_one_pe(|pe| {
        let out = pe.alloc_zeroed(2)?;
        retry::launch(pe, (1, 2), &pe.alloc_zeroed(1)?, &out)?;
        out.read()
    });
    assert_eq!(out.unwrap(), [1501, 1502]);
}

#[test]
fn a_remainder_of_a_count_comes_round_to_the_exit() {
    #[vector]
    fn retry(flag: Gm<u32>, out: Gm<i32>) {
        let (mut up, mut from_below) = (0, -999);
        while load_volatile(flag) == 0 && !(up % 15 == 14 && up & 15 == 15) {
            up += 1;
        }
        while load_volatile(flag) == 0 && from_below % 4 != 3 {
            from_below += 1;
        }
        out[0] = up;
        out[1] = from_below;
    }
    let out = on_one_pe(|pe| {
        let out = pe.alloc(2)?;
        retry::launch(pe, 1, &pe.alloc_zeroed(1)?, &out)?;
        out.read()
    });
    assert_eq!(out.unwrap(), [239, 3]);
}

#[test]
fn a_count_that_leads_to_a_fault_is_progress() {
    #[vector]
    fn retry(flag: Gm<u32>, log: Gm<u32>, limit: u32) {
        let mut tries = 0;
        while load_volatile(flag) == 0 {
            assert!(tries < limit);
            log[tries] = 1;
            tries += 1;
        }
    }
    for (limit, code) in [(900, "assertion"), (2000, "out-of-bounds")] {
        let outcome =
            on_one_pe(|pe| retry::launch(pe, 1, &pe.alloc_zeroed(1)?, &pe.alloc(1000)?, limit));
        assert_reports(outcome, code, &[]);
    }
}

#[test]
fn a_count_in_a_buffer_that_is_the_flag_too_is_progress() {
    #[vector]
    fn count(flag: Gm<u32>, tries: Gm<u32>) {
        while load_volatile(flag) < 5000 {
            tries[0] += 1;
        }
    }
    let count = on_one_pe(|pe| {
        let both = pe.alloc_zeroed(1)?;
        count::launch(pe, 1, &both, &both)?;
        both.read()
    });
    assert_eq!(count.unwrap(), [5000]);
}

#[test]
fn a_loop_whose_state_is_in_memory_runs_to_its_end() {
    #[simt_vf]
    fn count_down(out: Gm<u32>) {
        let left = ub!(u32, 1);
        if thread_idx().x == 0 {
            left[0] = 500;
        }
        loop {
            sync_threads();
            let is_over = left[0] == 0 || load_volatile(out) != 0;
            sync_threads();
            if is_over {
                break;
            }
            if thread_idx().x == 70 {
                left[0] -= 1;
            }
        }
        out[1 + thread_idx().x] = left[0] + 1;
    }
    #[vector]
    fn shrink(out: Gm<u32>) {
        let tile = tile!(u32, 200, 8);
        while load_volatile(out) == 0 && tile.valid_rows() > 1 {
            tile.set_valid(tile.valid_rows() - 1, 8);
        }
        out[1] += tile.valid_rows() as u32;
    }
    let out = on_one_pe(|pe| {
        let out = pe.alloc_zeroed(97)?;
        count_down::launch(pe, (1, 96), &out)?;
        shrink::launch(pe, 1, &out)?;
        out.read_at(0, 3)
    });
    assert_eq!(out.unwrap(), [0, 2, 1]);
}

/// PE 0 spins on `words[0]`. It raises `words[1]` of PE 1 only after many attempts.
#[vector]
fn spin_and_send(words: Sym<u32>, how: u32) {
    let mut n = 0u32;
    if how == 0 {
        while load_volatile(words) == 0 {
            amo::add(words.at(1), 1, 1);
        }
    } else if how == 1 {
        while load_volatile(words) == 0 {
            n += 1;
            signal_op(words.at(1), n / 600 * 600, Update::Set, 1);
        }
    } else {
        while load_volatile(words) == 0 {
            n += 1;
            if n == 900 {
                signal_op(words.at(1), n, Update::Set, 1);
            }
        }
    }
}

#[test]
fn a_spin_that_will_release_another_task_is_no_deadlock() {
    #[vector]
    fn answer(words: Sym<u32>, how: u32) {
        if how == 0 {
            wait_until(words.at(1), Cmp::Ge, 600);
        } else if how == 1 {
            while load_volatile(words.at(1)) < 600 {}
        } else {
            while load_volatile(words.at(1)) < 600 {
                words[2] += 1;
            }
        }
        signal_op(words, 1, Update::Set, 0);
    }
    for (sender, receiver, workers) in (0..18).map(|n| (n % 3, n / 3 % 3, 1 + n as usize / 9)) {
        let modes = if workers == 1 { &MODES[..] } else { &[Mode::Run] };
        let outcome = World::new(2).workers(workers).run_in(modes, |pe| {
            let words = pe.symmetric_zeroed(3)?;
            match pe.id() {
                0 => spin_and_send::launch(pe, 1, &words, sender),
                _ => answer::launch(pe, 1, &words, receiver),
            }
        });
        outcome.unwrap();
    }
}

#[test]
fn a_spin_that_its_host_is_watching_goes_on() {
    let outcome = World::new(2).run_in_every_mode(|pe| {
        let words = pe.symmetric_zeroed(2)?;
        if pe.id() == 0 {
            return spin_and_send::launch(pe, 1, &words, 0);
        }
        while pe.signal_fetch(&words.at(1)?)? < 600 {}
        pe.signal_op(&words, 1, Update::Set, 0)
    });
    outcome.unwrap();
}

#[test]
fn a_spin_that_takes_a_lock_lets_its_writer_have_it() {
    #[vector]
    fn share(lock: Gm<u32>, value: Gm<u32>) {
        let mut is_done = false;
        while !is_done {
            while atomic_cas(lock, 0, 1) != 0 {}
            thread_fence();
            if block_idx().x == 3 {
                value[0] += 1;
            }
            is_done = value[0] >= 100;
            thread_fence();
            atomic_exch(lock, 0);
        }
    }
    let value = on_one_pe(|pe| {
        let value = pe.alloc_zeroed(1)?;
        share::launch(pe, 4, &pe.alloc_zeroed(1)?, &value)?;
        value.read()
    });
    assert_eq!(value.unwrap(), [100]);
}

#[test]
fn a_spin_with_barriers_ends_in_virtual_time_when_its_flag_is_set() {
    #[simt_vf]
    fn wait_together(flag: Sym<u32>) {
        let seen = ub!(u32, 1);
        loop {
            sync_threads();
            if thread_idx().x == 0 {
                seen[0] = load_volatile(flag);
            }
            sync_threads();
            if seen[0] != 0 {
                break;
            }
        }
        if thread_idx().x == 0 {
            signal_op(flag.at(1), 1, Update::Set, 1);
        }
    }
    /// Returns long before its limit, unless the other kernel sleeps through the signal.
    #[vector]
    fn set_and_time(flag: Sym<u32>, tries: Gm<u32>) {
        for n in 0..5000 {
            if n == 500 {
                signal_op(flag, 1, Update::Set, 0);
            }
            tries[0] = n;
            if load_volatile(flag.at(1)) != 0 {
                break;
            }
        }
    }
    let tries = world(2).mode(Mode::Time).run(|pe| {
        let (flag, tries) = (pe.symmetric_zeroed(2)?, pe.alloc_zeroed(1)?);
        match pe.id() {
            0 => wait_together::launch(pe, (1, 96), &flag),
            _ => set_and_time::launch(pe, 1, &flag, &tries),
        }?;
        Ok(tries.read()?[0])
    });
    let tries = tries.unwrap()[1];
    assert!((500..600).contains(&tries), "{tries}");
}
