//! Cases after the unit tests of Sandia OpenSHMEM and the examples of NVSHMEM, each as SIMT code and
//! as vector code.

use pto_runtime::prelude::*;

use crate::oracle::{in_every_world, shared};

/// `case! { name(LEAST_PES): (parameters) { kernel } |pe| { setup } launch(arguments) { checks } }`
macro_rules! case {
    ($name:ident($least:literal): ($($parameter:ident: $ty:ty),*) $body:block
     |$pe:ident| { $($before:stmt;)* } launch($($argument:expr),*) $after:block) => {
        #[test]
        #[allow(redundant_semicolons)]
        fn $name() {
            #[simt_vf]
            fn simt($($parameter: $ty),*) $body
            #[vector]
            fn vector($($parameter: $ty),*) $body

            for is_simt in [true, false] {
                in_every_world($least, |$pe| {
                    $($before;)*
                    match is_simt {
                        true => simt::launch($pe, (1, 1), $($argument),*)?,
                        false => vector::launch($pe, 1, $($argument),*)?,
                    }
                    $after
                    Ok(())
                });
            }
        }
    };
}

const ONE_TO_TEN: [i64; 10] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10];

case! { neighbour_get(1): (own: Sym<i32>, seen: Gm<i32>) {
    own[0] = my_pe() as i32;
    barrier_all();
    get(seen, own, 1, (my_pe() + 1) % n_pes());
} |pe| { let (own, seen) = (pe.symmetric(1)?, pe.alloc(1)?); } launch(&own, &seen) {
    assert_eq!(seen.read()?, [((pe.id() + 1) % pe.count()) as i32]);
}}

case! { strided_put(1): (target: Sym<i64>, source: Gm<i64>) {
    if my_pe() == 0 {
        for peer in 1..n_pes() {
            iput(target, source, 1, 2, 5, peer);
        }
    }
    barrier_all();
} |pe| { let (target, source) = (pe.symmetric_zeroed(10)?, shared(pe, &ONE_TO_TEN)?); } launch(&target, &source) {
    assert_eq!(target.read()?, if pe.id() == 0 { [0; 10] } else { [1, 3, 5, 7, 9, 0, 0, 0, 0, 0] });
}}

case! { fence_orders_data_before_a_flag(1): (target: Sym<i64>, source: Gm<i64>, flag: Sym<i32>, seen: Gm<i64>) {
    if my_pe() == 0 {
        for peer in 0..n_pes() {
            put_nbi(target, source, 10, peer);
            fence();
            amo::inc(flag, peer);
        }
    }
    wait_until(flag, Cmp::Eq, 1);
    for i in 0..10 {
        seen[i] = target[i];
    }
} |pe| {
    let (target, source) = (pe.symmetric_zeroed(10)?, shared(pe, &ONE_TO_TEN)?);
    let (flag, seen) = (pe.symmetric_zeroed(1)?, pe.alloc(10)?);
} launch(&target, &source, &flag, &seen) {
    assert_eq!(seen.read()?, ONE_TO_TEN);
}}

case! { quiet_completes_a_get(1): (source: Sym<i64>, target: Gm<i64>) {
    if my_pe() == 0 {
        for peer in 0..n_pes() {
            for i in 0..10 {
                target[i] = 0;
            }
            get_nbi(target, source, 10, peer);
            quiet();
            for i in 0..10 {
                assert_eq!(target[i], i + 1);
            }
        }
    }
} |pe| { let (source, target) = (shared(pe, &ONE_TO_TEN)?, pe.alloc_zeroed(10)?); } launch(&source, &target) {
    assert_eq!(target.read()?, if pe.id() == 0 { ONE_TO_TEN } else { [0; 10] });
}}

case! { signal_relay(1): (target: Sym<i64>, source: Gm<i64>, signal: Sym<u64>) {
    let next = (my_pe() + 1) % n_pes();
    for round in 0..2 {
        if my_pe() != 0 {
            wait_until(signal, Cmp::Eq, 1);
        }
        let payload = if my_pe() == 0 { source.at(0) } else { target.local() };
        if round == 0 {
            put_signal(target, payload, 10, signal, 1, Update::Set, next);
        } else {
            put_signal(target, payload, 10, signal, 1, Update::Add, next);
        }
        wait_until(signal, Cmp::Eq, 1);
        for i in 0..10 {
            assert_eq!(target[i], i);
        }
        barrier_all();
        for i in 0..10 {
            target[i] = -1;
        }
        signal[0] = 0;
        barrier_all();
    }
} |pe| {
    let (target, signal) = (pe.symmetric_zeroed(10)?, pe.symmetric_zeroed(1)?);
    let source = shared(pe, &ONE_TO_TEN.map(|n| n - 1))?;
} launch(&target, &source, &signal) {
    assert_eq!(target.read()?, [-1; 10]);
}}

#[device]
fn swap_thrice<T: AmoWord + RmaElement>(word: Sym<T>, start: T) {
    let zero = T::ZERO;
    assert!(amo::compare_swap(word, start, zero, 1) == start && g(word, 1) == zero);
    assert!(amo::compare_swap(word, zero, start, 1) == zero && g(word, 1) == start);
    assert!(amo::compare_swap(word, zero, zero, 1) == start && g(word, 1) == start);
}

case! { compare_and_swap_sequence(2): (narrow: Sym<i32>, wide: Sym<i64>) {
    if my_pe() == 0 {
        swap_thrice(narrow, 4);
        swap_thrice(wide, 8);
        swap_thrice(wide.at(1), 16);
    }
    barrier_all();
} |pe| { let (narrow, wide) = (shared(pe, &[4])?, shared(pe, &[8, 16])?); } launch(&narrow, &wide) {
    assert_eq!((narrow.read()?, wide.read()?), (vec![4], vec![8, 16]));
}}

case! { empty_transfers(1): (remote: Sym<u8>, local: Gm<u8>, signal: Sym<u32>) {
    put_mem(remote, local, 0, 0);
    get_mem(local, remote, 0, 0);
    put_mem_nbi(remote, local, 0, 0);
    get_mem_nbi(local, remote, 0, 0);
    iput(remote, local, 1, 1, 0, 0);
    iget(local, remote, 1, 1, 0, 0);
    put_signal(remote, local, 0, signal, 1, Update::Add, 0);
    fcollect(Team::WORLD, local, remote, 0);
    barrier_all();
} |pe| { let signal = pe.symmetric_zeroed(1)?; } launch(&pe.symmetric(0)?, &pe.alloc(0)?, &signal) {
    assert_eq!(signal.read()?, [if pe.id() == 0 { pe.count() } else { 0 }]);
}}

case! { team_translation(1): (a: Team, b: Team, found: Gm<i32>) {
    let ranks = [a.my_rank(), b.my_rank(), a.translate(a.my_rank(), b), b.translate(b.my_rank(), a)];
    for i in 0..4 {
        found[i] = ranks[i].index() as i32;
    }
} |pe| {
    let every = |nth: u32| pe.split_strided(Team::WORLD, 0, nth, pe.count().div_ceil(nth));
    let (a, b, found) = (every(2)?, every(3)?, pe.alloc(4)?);
} launch(a, b, &found) {
    let p = pe.id() as i32;
    let rank = |multiple: i32, stride: i32| if p % multiple == 0 { p / stride } else { -1 };
    let expected = [rank(2, 2), rank(3, 3), rank(6, 3), rank(6, 2)];
    assert_eq!(found.read()?, expected);
    let (in_a, in_b) = (pe.team_rank(a)?, pe.team_rank(b)?);
    let on_the_host = [in_a, in_b, pe.translate(a, in_a, b)?, pe.translate(b, in_b, a)?];
    assert_eq!(on_the_host.map(|rank| rank.index() as i32), expected);
}}

case! { ring_broadcast(1): (data: Sym<i32>, signal: Sym<u64>) {
    if my_pe() == 0 {
        signal[0] = 1;
    }
    wait_until(signal, Cmp::Ne, 0);
    if my_pe() + 1 < n_pes() {
        put(data, data, 32, my_pe() + 1);
        fence();
        signal_op(signal, 1, Update::Set, my_pe() + 1);
    }
} |pe| {
    let data = shared(pe, &Vec::from_iter((0..32).map(|i| pe.id() as i32 + i)))?;
} launch(&data, &pe.symmetric_zeroed(1)?) {
    assert_eq!(data.read()?, Vec::from_iter(0..32));
}}
