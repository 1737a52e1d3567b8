//! Closures, functions as values, and references, against plain Rust.

use std::mem;

use pto_runtime::prelude::*;

use crate::oracle::like_rust;

#[device(host)]
fn apply(f: impl Fn(u32) -> u32, x: u32) -> u32 {
    f(f(x))
}

#[device(host)]
fn repeat<F: FnMut(u32)>(count: u32, mut f: F) {
    for i in 0..count {
        f(i);
    }
}

#[device(host)]
fn once<T, F>(f: F) -> T
where
    F: FnOnce() -> T,
{
    f()
}

#[device(host)]
fn adder(amount: u32) -> impl Fn(u32) -> u32 {
    move |x| x.wrapping_add(amount)
}

#[device(host)]
fn halve(x: u32) -> u32 {
    x / 2
}

#[device(host)]
#[derive(Clone, Copy)]
struct Scaled<F> {
    factor: u32,
    then: F,
}

#[device(host)]
impl<F: Fn(u32) -> u32> Scaled<F> {
    fn run(&self, x: u32) -> u32 {
        (self.then)(x.wrapping_mul(self.factor))
    }
}

#[device(host)]
fn order(low: &mut u32, high: &mut u32) {
    if *low > *high {
        mem::swap(low, high);
    }
}

#[device(host)]
fn total(values: &[u32]) -> u32 {
    values.iter().fold(0, |sum, value| sum ^ value)
}

#[device(host)]
fn bump_all(values: &mut [u32]) {
    for value in values {
        *value = value.wrapping_add(1);
    }
}

#[device(host)]
fn longer<'a>(a: &'a (u32, u32), b: &'a (u32, u32)) -> &'a u32 {
    if a.0 > b.0 { &a.1 } else { &b.1 }
}

like_rust! { everywhere:
    closures_capture(x, y: u32) -> [u32; 6] {
        let mut seen = x % 10;
        let early = move || seen;
        let mut count = |by: u32| { seen += by; seen };
        let first = count(1);
        if x < y {
            count(10);
        }
        repeat(y % 5, |i| seen += i);
        let pick = |(a, b): (u32, u32), flag| -> u32 {
            if flag {
                return a;
            }
            b
        };
        [early(), first, seen, pick((x, y), x % 2 == 0), once(|| seen + 1), (|| 4)()]
    }

    a_moved_variable_belongs_to_its_closure(x, y: u32) -> [u32; 4] {
        let mut state = x % 10;
        let mut next = move || { state += 1; state };
        for _ in 0..y % 4 {
            next();
        }
        let mut copy = next;
        copy();
        [next(), copy(), once(next), state]
    }

    functions_are_values(x, y: u32) -> [u32; 7] {
        let nested = |a| apply(|b| apply(adder(b), a), a);
        let scaled = Scaled { factor: 3, then: |v: u32| v ^ y };
        let by_reference = |v| v / 3;
        [
            apply(halve, x), apply(adder(y), x), nested(x), scaled.run(x), apply(&by_reference, y),
            apply(u32::count_ones, x), Some(x).map(Some).flatten().map(halve).unwrap(),
        ]
    }

    references(x, y: u32) -> [u32; 8] {
        let (mut a, mut pair, mut array) = (x, (y, 5), [x, y, 7, 9]);
        order(&mut a, &mut pair.0);
        order(&mut array[x as usize % 4], &mut pair.1);
        let chosen = if y % 3 == 0 { &mut a } else { &mut pair.1 };
        *chosen ^= 1;
        bump_all(&mut array[1..]);
        let row = &mut array;
        row[0] = mem::take(&mut row[3]);
        let shared = &a;
        [
            *shared, shared.count_ones(), pair.0, pair.1, total(&array), total(&array[y as usize % 3..3]),
            *longer(&pair, &(x, 1)), mem::replace(&mut a, 0) ^ a,
        ]
    }

    an_index_is_computed_where_the_reference_is_made(x, y: u32) -> [u32; 3] {
        let (mut array, mut i) = ([0; 3], x as usize % 3);
        let element = &mut array[i];
        i = y as usize % 3;
        *element = 1;
        array[i] += 2;
        array
    }
}
