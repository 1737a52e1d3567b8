//! Iterators, against plain Rust.

use pto_runtime::prelude::*;

use crate::oracle::{like_rust, on_one_pe, upload};

#[device(host)]
fn hash(items: impl Iterator<Item = u32>) -> u32 {
    items.fold(1, |hash, item| hash.wrapping_mul(31).wrapping_add(item))
}

#[device(host)]
fn sample(x: u32, y: u32) -> [u32; 7] {
    std::array::from_fn(|i| (x >> i ^ y >> (2 * i)) % 11)
}

#[device(host)]
struct Strided(u32);

#[device(host)]
impl Strided {
    fn items(&self, end: u32) -> impl Iterator<Item = u32> {
        (self.0..end).step_by(3).map(|i| i * 2)
    }
}

like_rust! { everywhere:
    loops_over_arrays(x, y: u32) -> [u32; 5] {
        let (mut array, mut sums) = (sample(x, y), [0; 5]);
        for value in array {
            array[6] = 0;
            sums[0] += value;
        }
        for (i, value) in array.iter_mut().enumerate() {
            *value += i as u32;
        }
        for &value in &array {
            if value == 5 { continue }
            if value > 12 { break }
            sums[1] += value;
        }
        'rows: for row in [[x % 4, 1], [y % 4, 2], [3, 3]] {
            for (a, b) in row.iter().zip(array.iter().rev()) {
                if *a == 0 { continue 'rows }
                sums[2] += a * b;
            }
        }
        array[2..5].iter().for_each(|value| sums[3] += value);
        sums[4] = hash(Strided(x % 9).items(y % 20));
        sums
    }

    adapters(x, y: u32) -> [u32; 12] {
        let (array, m, n) = (sample(x, y), x as usize % 9, y as usize % 9);
        let items = || array.iter().copied();
        [
            hash(items().skip(m).take(n)), hash(items().take(m).skip(n).rev()), hash(items().rev().step_by(n + 1)),
            hash(items().filter(|v| v % 2 == 0).skip(m % 3).take(n)), hash(items().map(|v| v + 1).skip(m).rev()),
            hash(items().enumerate().rev().map(|(i, v)| i as u32 * v)),
            hash(items().zip(0..y % 9).rev().map(|(a, b)| a * 16 + b)),
            hash((0..).zip(items().filter(|&v| v > 4)).map(|(a, b)| a * 16 + b)),
            hash(items().take_while(|&v| v < 9)), hash(items().filter_map(|v| v.checked_sub(5)).rev()),
            hash(items().map(|v| v * 2).step_by(m + 1).rev()), hash((x % 9..=y % 9).skip(1).step_by(2).take(3)),
        ]
    }

    consumers(x, y: u32) -> [u32; 12] {
        let array = sample(x, y);
        let by_value = |a: &(usize, u32), b: &(usize, u32)| a.1.cmp(&b.1);
        [
            array.iter().sum(), array.into_iter().map(|v| v + 1).product::<u32>(), array.iter().filter(|v| **v > 5).count() as u32,
            array.iter().any(|&v| v == 3) as u32, array.iter().all(|v| *v > 0) as u32,
            array.iter().position(|&v| v > 7).map_or(99, |i| i as u32), *array.iter().find(|v| **v > 7).unwrap_or(&99),
            *array.iter().max().unwrap() * 16 + (x % 5..y % 5).min().unwrap_or(9),
            array.into_iter().enumerate().max_by(by_value).unwrap().0 as u32,
            array.into_iter().enumerate().min_by(by_value).unwrap().0 as u32,
            array.into_iter().reduce(u32::max).unwrap(), (0..x % 4).last().unwrap_or(9),
        ]
    }

    adapters_run_their_closures_as_often_as_in_rust(x, y: u32) -> [u32; 6] {
        let (m, n, mut calls) = (x as usize % 7, y as usize % 7, [0; 6]);
        hash((0..5).map(|v| { calls[0] += 1; v }).take(m));
        hash((0..9).filter(|v| v % 2 == 0).map(|v| { calls[1] += 1; v }).skip(m).take(n));
        hash((0..9).filter(|v| { calls[2] += 1; v % 2 == 0 }).take(n));
        (0..9).map(|v| { calls[3] += 1; v }).any(|v| v == m);
        hash((0..m as u32).zip((0..n as u32).filter(|_| { calls[4] += 1; true })).map(|(a, _)| a));
        let _unused = (0..5).map(|_| calls[5] += 1);
        calls
    }

    an_iterator_in_a_variable_keeps_its_position(x, y: u32) -> [u32; 3] {
        let mut items = sample(x, y).into_iter().filter(|v| *v != 2);
        let first = items.next().unwrap_or(99);
        let mut second = 0;
        while let Some(value) = items.next() {
            second += value;
            if value > 6 { break }
        }
        [first, second, hash(items)]
    }

    keys_chunks_and_references_to_arrays(x, y: u32) -> [u32; 6] {
        let (array, size) = (sample(x, y), x as usize % 4 + 1);
        let rows = [(x % 3, array), (y % 3, sample(y, x))];
        [
            rows.iter().max_by(|a, b| a.0.cmp(&b.0)).unwrap().1[2], rows.iter().min_by_key(|row| row.0).unwrap().1[3],
            (0..7).max_by_key(|&i| array[i]).unwrap() as u32, hash(array.chunks(size).map(|chunk| chunk.iter().sum())),
            array.into_iter().nth(y as usize % 9).unwrap_or(99), array.iter().find_map(|v| v.checked_sub(8)).unwrap_or(99),
        ]
    }

    sums_of_floats_keep_their_order(x, y: f32) -> [f32; 4] {
        let values = [x, y, -x, 1e-3];
        [
            values.iter().sum(), values.iter().rev().sum(), values.iter().take(0).sum(),
            values.into_iter().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap(),
        ]
    }
}

#[vector]
fn over_buffers(input: Gm<u32>, output: Gm<u32>) {
    for (slot, value) in output[1..].iter_mut().zip(input.iter().rev()) {
        *slot = 2 * value;
    }
    output[0] = input[1..=2].iter().sum();
    for value in input[..1] {
        output[0] += 100 * value;
    }
    output.swap(1, 2);
}

#[test]
fn buffers_give_their_elements() {
    let output = on_one_pe(|pe| {
        let output = pe.alloc(4)?;
        over_buffers::launch(pe, 1, &upload(pe, &[1, 2, 3, 4])?, &output)?;
        output.read()
    });
    assert_eq!(output.unwrap(), [105, 6, 8, 4]);
}

#[vector]
fn as_slices(input: Gm<u32>, output: Gm<u32>) {
    output.fill(*input.get(9).unwrap_or(&7));
    output[..2].copy_from_slice(&input[2..]);
    for (chunk, value) in output[2..].chunks(2).zip(&[10, 20]) {
        for slot in &mut chunk[..] {
            *slot += value * input.get(1).unwrap();
        }
    }
}

#[test]
fn buffers_have_the_methods_of_slices() {
    let output = on_one_pe(|pe| {
        let output = pe.alloc(5)?;
        as_slices::launch(pe, 1, &upload(pe, &[1, 2, 3, 4])?, &output)?;
        output.read()
    });
    assert_eq!(output.unwrap(), [3, 4, 27, 27, 47]);
}
