//! Local atomics, volatile accesses, and tasks that wait for each other through them.

use pto_runtime::prelude::*;

use crate::oracle::{InModes, on_one_pe, scaled, upload};

/// Applies an atomic once for each of `$values`, in UB if `ub` is given and in global memory, and
/// compares every old value with a fold in plain Rust.
macro_rules! sequences {
    ($($test:ident: $atomic:ident($($compare:expr)?) on [$($t:ident $($space:ident)?),*] is $update:expr;)*) => {$(
        #[test]
        fn $test() {
            sequences!(@types $atomic($($compare)?) [$($t $($space)?),*] $update);
        }
    )*};
    (@types $atomic:ident $compare:tt [$($t:ident $($space:ident)?),*] $update:expr) => {$(
        sequences!(@one $atomic $compare $t, |cell| cell, $update);
        $(sequences!(@one $atomic $compare $t, |cell| $space!($t, 1), $update);)?
    )*};
    (@one $atomic:ident($($compare:expr)?) $t:ident, |$global:ident| $cell:expr, $update:expr) => {{
        #[vector]
        #[allow(unused_variables)]
        fn kernel($global: Gm<$t>, values: Gm<$t>) {
            let target = $cell;
            target[0] = values[0];
            for i in 1..values.len() {
                values[i] = $atomic(target, $(values[$compare],)? values[i]);
            }
            values[0] = target[0];
        }
        check::<$t>($update, |pe, cell, values| kernel::launch(pe, 1, cell, values));
    }};
}

trait Small: Element {
    fn of(value: u8) -> Self;
}

macro_rules! small {
    ($($t:ident: $of:expr;)*) => {$(
        impl Small for $t {
            fn of(value: u8) -> Self {
                $of(value)
            }
        }
    )*};
}

small! {
    i32: |x| i32::from(x) - 4;
    i64: |x| (i64::from(x) - 4) << 33;
    u32: u32::from;
    u64: |x| u64::from(x) * 0x1_0000_0001;
    f32: |x| f32::from(x) - 4.5;
    f16: f16::from;
    bf16: bf16::from;
    half2: |x| half2::new(f16::from(x), f16::from(20 - x));
    bf16x2: |x| bf16x2::new(bf16::from(x), bf16::from(20 - x));
}

type Launcher<T> = fn(&Pe, &DeviceBuffer<Gm<T>>, &DeviceBuffer<Gm<T>>) -> Result<()>;

/// `update` takes the old value, the argument, and the first value.
fn check<T: Small>(update: fn(T, T, T) -> T, launch: Launcher<T>) {
    let values = [5, 5, 3, 9, 0, 12, 2, 2, 2, 7].map(T::of);
    let mut expected = values;
    for i in 1..values.len() {
        (expected[i], expected[0]) = (expected[0], update(expected[0], values[i], values[0]));
    }
    let found = on_one_pe(|pe| {
        let buffer = upload(pe, &values)?;
        launch(pe, &pe.alloc(1)?, &buffer)?;
        buffer.read()
    });
    assert_eq!(found.unwrap(), expected, "{}", std::any::type_name::<T>());
}

sequences! {
    add: atomic_add() on [i32 ub, u32 ub, f32 ub, f16 ub, bf16 ub, half2 ub, bf16x2 ub, i64, u64] is |old, x, _| old + x;
    sub: atomic_sub() on [i32 ub, f32 ub, f16 ub, bf16 ub, half2 ub, bf16x2 ub, i64] is |old, x, _| old - x;
    sub_unsigned: atomic_sub() on [u32 ub, u64] is |old, x, _| old.wrapping_sub(x);
    min: atomic_min() on [i32 ub, u32 ub, f32 ub, f16 ub, bf16 ub, i64, u64] is |old, x, _| if x < old { x } else { old };
    max: atomic_max() on [i32 ub, u32 ub, f32 ub, f16 ub, bf16 ub, i64, u64] is |old, x, _| if x > old { x } else { old };
    min_pairs: atomic_min() on [half2 ub] is |old, x, _| half2::new(old.x.min(x.x), old.y.min(x.y));
    max_pairs: atomic_max() on [bf16x2 ub] is |old, x, _| bf16x2::new(old.x.max(x.x), old.y.max(x.y));
    exch: atomic_exch() on [i32 ub, u32 ub, f32 ub, half2 ub, bf16x2 ub, i64, u64] is |_, x, _| x;
    cas: atomic_cas(0) on [i32 ub, u32 ub, f32 ub, half2 ub, bf16x2 ub, i64, u64] is |old, x, first| if old == first { x } else { old };
    and: atomic_and() on [i32 ub, u32 ub, i64, u64] is |old, x, _| old & x;
    or: atomic_or() on [i32 ub, u32 ub, i64, u64] is |old, x, _| old | x;
    xor: atomic_xor() on [i32 ub, u32 ub, i64, u64] is |old, x, _| old ^ x;
    inc: atomic_inc() on [u32 ub, u64] is |old, x, _| if old >= x { 0 } else { old + 1 };
    dec: atomic_dec() on [u32 ub, u64] is |old, x, _| if old == 0 || old > x { x } else { old - 1 };
}

#[vector]
fn swap_floats(cell: Gm<f32>) {
    atomic_cas(cell, 0.0, 1.0);
    atomic_cas(cell.at(1), f32::NAN, 2.0);
}

#[test]
fn float_compare_and_swap_compares_bits() {
    let found = on_one_pe(|pe| {
        let cells = upload(pe, &[-0.0, f32::NAN])?;
        swap_floats::launch(pe, 1, &cells)?;
        cells.read()
    });
    assert_eq!(format!("{:?}", found.unwrap()), "[-0.0, 2.0]");
}

#[simt_vf]
fn contend(counts: Gm<u32>, total: Gm<f32>) {
    atomic_add(counts.at(thread_idx().x % 3), 1);
    atomic_add(total, 1.0);
}

#[test]
fn no_update_is_lost_between_workers() {
    World::new(1)
        .workers(4)
        .run_in_every_mode(|pe| {
            let (counts, total) = (pe.alloc_zeroed(3)?, pe.alloc_zeroed(1)?);
            let blocks = scaled(pe, 2000);
            contend::launch(pe, (blocks, 99), &counts, &total)?;
            assert_eq!(
                (counts.read()?, total.read()?),
                (vec![33 * blocks; 3], vec![99.0 * blocks as f32])
            );
            Ok(())
        })
        .unwrap();
}

#[simt_vf]
fn locked_count(lock: Gm<u32>, count: Gm<u32>) {
    if lane_id() == 0 {
        while atomic_cas(lock, 0, 1) != 0 {}
        thread_fence();
        count[0] += 1;
        thread_fence();
        atomic_exch(lock, 0);
    }
}

#[test]
fn a_lock_excludes_other_warps() {
    World::new(1)
        .workers(3)
        .run_in_every_mode(|pe| {
            // Outside run mode, every waiting warp makes each hand-over of the lock dearer.
            let blocks = if pe.mode() == Mode::Run { 500 } else { 10 };
            let count = pe.alloc_zeroed(1)?;
            locked_count::launch(pe, (blocks, 128), &pe.alloc_zeroed(1)?, &count)?;
            assert_eq!(count.read()?, [4 * blocks]);
            Ok(())
        })
        .unwrap();
}

/// The last warp of the last block goes first, so every other must wait.
#[simt_vf]
fn countdown(turn: Gm<u32>, order: Gm<u32>, counts_spins: bool) {
    let warps = block_dim().x / 32;
    let rank = grid_dim().x * warps - 1 - (block_idx().x * warps + thread_idx().x / 32);
    let mut spins = 0u64;
    if lane_id() == 0 {
        while load_volatile(turn) != rank {
            spins += counts_spins as u64;
        }
        order[rank] = block_idx().x + (spins == u64::MAX) as u32;
        thread_fence();
        store_volatile(turn, rank + 1);
    }
}

#[test]
fn waiting_blocks_make_room_for_later_ones() {
    for (workers, counts_spins) in [(1, false), (2, false), (1, true), (3, true)] {
        let found = World::new(1).workers(workers).run_in_every_mode(|pe| {
            let order = pe.alloc(2 * 12)?;
            countdown::launch(pe, (12, 64), &pe.alloc_zeroed(1)?, &order, counts_spins)?;
            order.read()
        });
        assert_eq!(found.unwrap(), [Vec::from_iter((0..24).rev().map(|warp| warp / 2))]);
    }
}
