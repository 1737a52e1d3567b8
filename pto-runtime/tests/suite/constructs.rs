//! Each construct of the language against plain Rust. Inputs differ by lane, so lanes diverge.

use pto_runtime::prelude::*;

use crate::oracle::{InModes, UNCHECKED, like_rust, on_one_pe, on_one_pe_in, upload};

const LIMIT: u32 = 10;
const TABLE: [u32; 5] = [3, 1, 4, 1, 5];
const PAIR: (u32, bool) = (9, true);

like_rust! {
    shadowing_and_snapshots(x, y: u32) -> [u32; 3] {
        let mut a = x % 100;
        let b = a;
        a += 1;
        let x = a + { a *= 2; a };
        [a, b, x]
    }

    tuples(x, y: u32) -> [u32; 4] {
        let (mut a, (b, _)) = (x, (y, 0.5));
        let mut t = (a ^ b, (1, PAIR));
        (a, t.0) = (t.0, a);
        if x < y {
            t.1.0 += t.1.1.0;
        }
        [a, t.0, t.1.0, PAIR.1 as u32]
    }

    arrays(x, y: u32) -> [u32; 5] {
        let mut grid = [[0; 3]; 4];
        let (row, column) = ((x % 4) as usize, (y % 3) as usize);
        grid[row][column] = x;
        if x > y {
            grid[1] = [7, 8, y];
        }
        let [first, _, last] = grid[1];
        let mut pairs = [(1, 2.0); 2];
        pairs[row % 2].0 += 5;
        [first, last, grid[row][2 - column], TABLE[row], pairs[1].0]
    }

    branches(x, y: u32) -> [u32; 2] {
        let mut side = 0;
        let sign = if x < y { side = 1; 10 } else if x == y { 20 } else { if y % 2 == 0 { side = 2; } 30 };
        [sign, side]
    }

    short_circuits(x, y: u32) -> [u32; 4] {
        let mut evaluated = 0;
        let both = y != 0 && { evaluated += 1; x / y > 1 };
        let either = y == 0 || { evaluated += 10; x % y == 0 };
        [both as u32, either as u32, evaluated, (3..=40).contains(&x) as u32]
    }

    matches(x, y: i32) -> [i32; 3] {
        let first = match x {
            0 => 100,
            1 | 2 => 200,
            i32::MIN => 300,
            -9..0 => 400,
            n @ 3..=40 if n > y => n,
            n if n % 2 == 0 => 500,
            _ => y,
        };
        let second = match (x > y, y as u32 % 16) {
            (true, LIMIT) => 1,
            (true, n) => n as i32,
            (false, 0 | 1) => 2,
            (false, _) => return [first, -1, -1],
        };
        [first, second, 0]
    }

    ranges(x, y: i8) -> [u32; 7] {
        let step = (x as u8 % 9) as usize * (y as u8 % 40) as usize + 1;
        let mut hashes = [0u32; 7];
        for i in x..y { hashes[0] = hashes[0].wrapping_mul(31) ^ i as u32; }
        for i in x..=y { hashes[1] = hashes[1].wrapping_mul(31) ^ i as u32; }
        for i in (x..y).rev() { hashes[2] = hashes[2].wrapping_mul(31) ^ i as u32; }
        for i in (x..=y).step_by(step) { hashes[3] = hashes[3].wrapping_mul(31) ^ i as u32; }
        for i in (x..y).step_by(step).rev() { hashes[4] = hashes[4].wrapping_mul(31) ^ i as u32; }
        for i in (x..=y).rev().step_by(step) { hashes[5] = hashes[5].wrapping_mul(31) ^ i as u32; }
        for i in (x as u8..y as u8).step_by(2).rev().step_by(3) { hashes[6] = hashes[6].wrapping_mul(31) ^ i as u32; }
        hashes
    }

    range_at_the_type_limit(x, y: u64) -> [u64; 2] {
        let (mut count, mut last) = (0, 0);
        for i in (u64::MAX - x % 9..=u64::MAX).step_by(1 + y as usize % 4) {
            (count, last) = (count + 1, i);
        }
        [count, last]
    }

    loops(x, y: u32) -> [u32; 3] {
        let (mut n, mut steps) = (x % 1000 + 1, 0);
        while n != 1 {
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        }
        let mut k = 0;
        let root = loop {
            k += 1;
            if k * k > y % 500 {
                break k - 1;
            }
        };
        let mut open = 0;
        for i in x % 5.. {
            if i > 7 { break; }
            open += i; }
        open += matches!(x % 9, 1 | 4..=6) as u32;
        [steps, root, open]
    }

    labels(x, y: u32) -> [u32; 2] {
        let mut sum = 0;
        'outer: for i in 0..LIMIT {
            for j in 0..y % 7 {
                if (i + j) % 5 == x % 5 { continue 'outer; }
                if i * j > x % 40 { break 'outer; }
                if j == 2 { continue; }
                sum += i * j + 1;
            }
            sum += 100;
        }
        let found = 'search: {
            if x % 3 == 0 { break 'search 1; }
            sum += 1;
            2
        };
        [sum, found]
    }

    early_returns(x, y: u32) -> [u32; 1] {
        for i in 0..LIMIT {
            if x % 13 == i {
                return [i];
            }
        }
        loop {
            if y % 2 == 0 { return [77] } else { return [const { LIMIT * 2 }] }
        }
    }

    inner_constants(x, y: u32) -> [u32; 2] {
        const SHIFT: u32 = 3;
        type Word = u16;
        assert!(x >> SHIFT <= x, "{x} grew");
        debug_assert_eq!(y, y);
        [x >> SHIFT, y as Word as u32 + b'a' as u32 + cfg!(test) as u32]
    }
}

#[device]
fn dot<T: Number, const N: usize>(a: impl Buffer<Element = T>, b: Gm<T>) -> T {
    let mut sum = T::ZERO;
    for i in 0..N {
        sum += a[i] * b[i];
    }
    sum
}

#[vector]
fn generic<T: Number, const N: usize>(data: Sym<T>, scale: (T, [T; 2])) {
    let (low, high) = (data.slice(0, N), data.at(N));
    let chosen = if scale.0 > T::ONE { low } else { high };
    data[2 * N] = dot::<T, N>(chosen, high) * scale.0 + scale.1[1];
}

#[test]
fn generics_are_instantiated_separately() {
    for target in [Target::Ascend910B, Target::Ascend910C, Target::Ascend950] {
        let found = World::new(1).target(target).run_in_every_mode(|pe| {
            let (integers, floats) = (pe.symmetric::<i64>(7)?, pe.symmetric::<f32>(5)?);
            integers.write(&[1, 2, 3, 4, 5, 6])?;
            floats.write(&[0.5, 1.5, 2.0, 4.0])?;
            generic::launch::<i64, 3>(pe, 1, &integers, (2, [0, 1]))?;
            generic::launch::<f32, 2>(pe, 1, &floats, (0.5, [0.0, 0.25]))?;
            Ok((integers.read()?[6], floats.read()?[4]))
        });
        assert_eq!(found.unwrap(), [((4 + 10 + 18) * 2 + 1, (4.0 + 16.0) * 0.5 + 0.25)]);
    }
}

#[simt_vf]
fn pick(even: Gm<u32>, odd: Gm<u32>) {
    let i = thread_idx().x;
    let mut own = if i % 2 == 0 { even } else { odd };
    for _ in 0..i / 2 {
        own = own.at(1);
    }
    own.cast::<u8>()[1u8] = own.len() as u8;
}

#[test]
fn lanes_may_hold_different_buffers() {
    let (even, odd) = on_one_pe(|pe| {
        let (even, odd) = (upload(pe, &[1; 20])?, upload(pe, &[2; 30])?);
        pick::launch(pe, (1, 40), &even, &odd)?;
        Ok((even.read()?, odd.read_at(0, 20)?))
    })
    .unwrap();
    assert_eq!(even, Vec::from_iter((0..20).map(|i| (20 - i) << 8 | 1)));
    assert_eq!(odd, Vec::from_iter((0..20).map(|i| (30 - i) << 8 | 2)));
}

#[vector]
fn count_past_the_limit(count: Gm<u32>) {
    for i in 250u8.. {
        if i == 3 {
            break;
        }
        count[0] += 1;
    }
}

#[test]
fn an_open_range_wraps() {
    // The counter overflows, which check mode may report.
    let found = on_one_pe_in(&UNCHECKED, |pe| {
        let count = pe.alloc_zeroed(1)?;
        count_past_the_limit::launch(pe, 1, &count)?;
        count.read()
    });
    assert_eq!(found.unwrap(), [9]);
}

#[simt_vf]
fn wrapping_index(data: Gm<u32>, start: u8) {
    let i = start.wrapping_add(thread_idx().x as u8);
    if i < 250 {
        data[i as usize] = thread_idx().x + 1;
    }
}

#[test]
fn a_sequence_of_indices_may_wrap() {
    let found = on_one_pe(|pe| {
        let data = pe.alloc_zeroed::<u32>(400)?;
        wrapping_index::launch(pe, (1, 64), &data, 245)?;
        data.read()
    });
    let mut expected = vec![0; 400];
    (0..64)
        .map(|t| (t, (245 + t) % 256))
        .filter(|&(_, i)| i < 250)
        .for_each(|(t, i)| expected[i] = t as u32 + 1);
    assert_eq!(found.unwrap(), expected);
}
