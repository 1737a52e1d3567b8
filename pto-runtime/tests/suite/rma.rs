//! Every put and get: by type, width and bytes; by thread, warp and block; blocking and not.

use pto_runtime::prelude::*;

use crate::oracle::{InModes, MODES, in_run_mode, scaled, upload};

const PES: u32 = 3;
/// Two whole warps and a short one.
const THREADS: u32 = 70;
/// No multiple of any group's size.
const COUNT: usize = 37;
/// Each group copies within its own stretch, which has room for the widest unit and a gap.
const STRETCH: usize = 640;
const BYTES: usize = THREADS as usize * STRETCH;
const UNTOUCHED: u8 = 0xEE;

fn pattern(pe: u32) -> Vec<u8> {
    (0..BYTES).map(|i| ((i * 7 + i / 256) as u32 + pe * 50) as u8 % 200).collect()
}

type Bytes<'w> = DeviceBuffer<'w, Sym<u8>>;

/// Each PE puts to the next and gets from it, once with GM and once with UB as the local side.
fn check(
    modes: &[Mode],
    group: u32,
    unit: usize,
    launch: fn(&Pe, &Bytes, &[Bytes; 4]) -> Result<()>,
) {
    let run = World::new(PES).run_in(modes, |pe| {
        let source = pe.symmetric(BYTES)?;
        let targets = [
            pe.symmetric(BYTES)?,
            pe.symmetric(BYTES)?,
            pe.symmetric(BYTES)?,
            pe.symmetric(BYTES)?,
        ];
        source.write(&pattern(pe.id()))?;
        targets.iter().try_for_each(|target| target.write(&[UNTOUCHED; BYTES]))?;
        pe.barrier_all()?;
        launch(pe, &source, &targets)?;
        pe.barrier_all()?;
        for (target, sender) in targets.iter().zip([PES - 1, 1, PES - 1, 1]) {
            let mut expected = pattern((pe.id() + sender) % PES);
            let is_copied = |i: usize| {
                i / STRETCH < THREADS.div_ceil(group) as usize && i % STRETCH < COUNT * unit
            };
            (0..BYTES).filter(|&i| !is_copied(i)).for_each(|i| expected[i] = UNTOUCHED);
            assert!(target.read()? == expected, "groups of {group}, units of {unit} bytes");
        }
        Ok(())
    });
    run.unwrap();
}

#[device(simt)]
fn copy_bytes(to: impl Buffer<Element = u8>, from: impl Buffer<Element = u8>) {
    sync_threads();
    for i in (thread_idx().x as usize..BYTES).step_by(THREADS as usize) {
        to[i] = from[i];
    }
    sync_threads();
}

macro_rules! matrix {
    ($($module:ident: $group:expr, [$($scope:ident)?];)*) => {$(
        mod $module {
            use super::*;

            matrix!(@completion blocking: $group, [$($scope)?] put get put_bits get_bits put_mem get_mem);
            matrix!(@completion non_blocking: $group, [$($scope)?] put_nbi get_nbi put_bits_nbi get_bits_nbi put_mem_nbi get_mem_nbi);
        }
    )*};
    (@completion $test:ident: $group:expr, $scope:tt $put:ident $get:ident $put_bits:ident $get_bits:ident $put_mem:ident $get_mem:ident) => {
        #[test]
        fn $test() {
            matrix!(@kernel typed[T: RmaElement] T, $group, $scope $put $get []);
            matrix!(@kernel bits[const BITS: usize] half2, $group, $scope $put_bits $get_bits [::<BITS>] where Bits<BITS>: RmaWidth);
            matrix!(@kernel bytes[] f64, $group, $scope $put_mem $get_mem []);
            // The slower modes get one unit of each form.
            matrix!(@check &[Mode::Run], $group, typed: [i8] 1, [u8] 1, [i16] 2, [u16] 2, [i32] 4, [u32] 4, [i64] 8, [u64] 8, [bf16] 2, [f32] 4);
            matrix!(@check &[Mode::Run], $group, bits: [8] 1, [16] 2, [32] 4, [64] 8);
            matrix!(@check &MODES, $group, typed: [f16] 2);
            matrix!(@check &MODES, $group, bits: [128] 16);
            matrix!(@check &MODES, $group, bytes: [] 1);
        }
    };
    (@check $modes:expr, $group:expr, $kernel:ident: $([$($argument:tt)?] $unit:literal),*) => {$(
        check($modes, $group, $unit, |pe, source, [a, b, c, d]| $kernel::launch::<$($argument)?>(pe, (1, THREADS), source, a, b, c, d));
    )*};
    (@kernel $name:ident[$($generics:tt)*] $t:ty, $group:expr, [$($scope:ident)?] $put:ident $get:ident [$($turbofish:tt)*] $($bounds:tt)*) => {
        #[simt_vf]
        fn $name<$($generics)*>(source: Sym<u8>, put_gm: Sym<u8>, get_gm: Gm<u8>, put_ub: Sym<u8>, get_ub: Gm<u8>) $($bounds)* {
            let (outgoing, incoming) = (ub!(u8, BYTES), ub!(u8, BYTES));
            copy_bytes(outgoing, source);
            copy_bytes(incoming, get_ub);
            let (start, next) = ((thread_idx().x / $group) as usize * STRETCH, (my_pe() + 1) % n_pes());
            let from = source.at(start).cast::<$t>();
            $($scope::)?$put $($turbofish)*(put_gm.at(start).cast::<$t>(), from, COUNT, next);
            $($scope::)?$get $($turbofish)*(get_gm.at(start).cast::<$t>(), from, COUNT, next);
            $($scope::)?$put $($turbofish)*(put_ub.at(start).cast::<$t>(), outgoing.at(start).cast::<$t>(), COUNT, next);
            $($scope::)?$get $($turbofish)*(incoming.at(start).cast::<$t>(), from, COUNT, next);
            quiet();
            copy_bytes(get_ub, incoming);
        }
    };
}

matrix! {
    by_thread: 1, [];
    by_warp: 32, [warp];
    by_block: THREADS, [block];
}

#[simt_vf]
fn single_elements<T: RmaElement>(inbox: Sym<T>, output: Gm<T>) {
    let (i, next) = (thread_idx().x, (my_pe() + 1) % n_pes());
    p(inbox.at(i), (my_pe() * 40 + i) as T, next);
    block::barrier_all();
    output[i] = g(inbox.at(block_dim().x - 1 - i), next);
}

#[test]
fn p_and_g_move_one_element() {
    fn check<T: RmaElement>(convert: fn(u8) -> T) {
        let found = World::new(PES).run_in_every_mode(|pe| {
            let output = pe.alloc::<T>(40)?;
            single_elements::launch::<T>(pe, (1, 40), &pe.symmetric(40)?, &output)?;
            output.read()
        });
        let expected =
            [0, 40, 80].map(|first| Vec::from_iter((first..first + 40).rev().map(convert)));
        assert_eq!(found.unwrap(), expected);
    }
    check(|x| x as i8);
    check(u16::from);
    check(f16::from);
    check(bf16::from);
    check(f32::from);
    check(i64::from);
}

#[simt_vf]
fn peek_before_quiet(remote: Sym<u32>, local: Gm<u32>) {
    get_nbi(local, remote, 1, 0);
    local[1] = local[0];
    quiet();
    local[2] = local[0];
    get_nbi(local.at(3), remote, 1, 0);
}

#[test]
fn a_non_blocking_transfer_lands_late_but_before_the_launch_ends() {
    // The early read is a race. Only run mode promises that it sees stale data.
    let found = in_run_mode(|pe| {
        let (remote, local) = (pe.symmetric(1)?, upload(pe, &[1; 4])?);
        remote.write(&[9])?;
        peek_before_quiet::launch(pe, (1, 1), &remote, &local)?;
        local.read()
    });
    assert_eq!(found.unwrap(), [9, 1, 9, 9]);
}

/// A token goes round the ring. `fence` makes the payload arrive before the flag.
#[simt_vf]
fn relay(payload: Sym<u32>, flag: Sym<u32>, outgoing: Gm<u32>, rounds: u32) {
    let next = (my_pe() + 1) % n_pes();
    for round in 1..=rounds {
        while load_volatile(flag) < round - (my_pe() == 0) as u32 {}
        outgoing[0] = payload[0] + 1;
        put_nbi(payload, outgoing, 1, next);
        fence();
        p(flag, round, next);
    }
}

#[test]
fn fence_orders_a_payload_before_its_flag() {
    World::new(5)
        .run_in_every_mode(|pe| {
            let (payload, rounds) = (pe.symmetric_zeroed(1)?, scaled(pe, 200));
            relay::launch(pe, (1, 1), &payload, &pe.symmetric_zeroed(1)?, &pe.alloc(1)?, rounds)?;
            pe.barrier_all()?;
            assert_eq!(payload.read()?, [5 * rounds - (5 - pe.id()) % 5]);
            Ok(())
        })
        .unwrap();
}

#[vector]
fn rotate(cells: Sym<u32>, rounds: u32) {
    let (own, next) = (cells.at(block_idx().x), (my_pe() + 1) % n_pes());
    for _ in 0..rounds {
        let value = cells[grid_dim().x - 1 - block_idx().x];
        sync_all();
        p(own, value + 1, next);
        barrier_all();
    }
}

#[test]
fn every_block_of_a_vector_kernel_joins_the_barrier() {
    let found = World::new(4).run_in_every_mode(|pe| {
        let cells = pe.symmetric(5)?;
        cells.write(&[0, 1, 2, 3, 4].map(|block| pe.id() * 1000 + block * 100))?;
        rotate::launch(pe, 5, &cells, 9)?;
        cells.read()
    });
    assert_eq!(
        found.unwrap(),
        [3, 0, 1, 2].map(|pe| [4, 3, 2, 1, 0].map(|block| pe * 1000 + block * 100 + 9))
    );
}

#[vector]
fn from_a_vector_core(inbox: Sym<u32>, source: Sym<u32>, large: usize) {
    let next = (my_pe() + 1) % n_pes();
    put(inbox, source, 2, next);
    put_nbi(inbox.at(2), source, large, next);
    get(inbox.at(2 + large), source, 2, next);
    get_nbi(inbox.at(4 + large), source, large, next);
}

#[test]
fn vector_code_puts_and_gets_on_every_chip() {
    for target in [Target::Ascend910B, Target::Ascend910C, Target::Ascend950] {
        let found = World::new(PES).target(target).run_in_every_mode(|pe| {
            let (inbox, source) = (pe.symmetric(10_004)?, pe.symmetric(5000)?);
            source.write(&[pe.id(); 5000])?;
            pe.barrier_all()?;
            from_a_vector_core::launch(pe, 1, &inbox, &source, 5000)?;
            pe.barrier_all()?;
            inbox.read()
        });
        assert!(found.unwrap()[0] == [[2; 5002], [1; 5002]].concat(), "{target}");
    }
}
