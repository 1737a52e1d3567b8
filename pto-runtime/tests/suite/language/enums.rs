//! Enums, `Option` and refutable patterns, against plain Rust.

use pto_runtime::prelude::*;

use self::Route::Local;
use crate::oracle::{like_rust, on_one_pe};

#[device(host)]
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Route {
    Drop,
    Local(u32),
    Remote { pe: u32, slot: Option<u8> },
}

#[device(host)]
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    High = 40,
    #[default]
    Low = -2,
    Middle,
}

#[device(host)]
enum Either<A, B> {
    First(A),
    Second(B),
}

#[device(host)]
impl Route {
    fn of(token: u32) -> Self {
        match token % 5 {
            0 => Self::Drop,
            1 | 2 => Self::Local(token % 3),
            _ => Self::Remote { pe: token % 2, slot: (token % 7 > 2).then_some(token as u8 % 4) },
        }
    }

    fn code(self) -> u32 {
        match self {
            Route::Drop => 1,
            Local(0) => 2,
            Route::Local(n) | Route::Remote { pe: n, slot: None } => 10 + n,
            Route::Remote { pe, slot: Some(slot) } => 100 * pe + 20 + slot as u32,
        }
    }

    fn advance(&mut self) {
        match self {
            Self::Drop => *self = Local(7),
            Self::Local(n) => *n += 1,
            Self::Remote { slot, .. } => *slot = slot.map(|slot| slot + 1).or(Some(0)),
        }
    }

    fn slot(&self) -> Option<u8> {
        let Self::Remote { slot, .. } = self else { return None };
        *slot
    }
}

#[device(host)]
fn both_slots(a: Route, b: Route) -> Option<u32> {
    Some(u32::from(a.slot()? + b.slot()?.checked_sub(1)?))
}

#[device(host)]
fn code(option: Option<u32>) -> u32 {
    option.map_or(0, |value| value.wrapping_add(1))
}

const ROUTES: [Route; 3] = [Route::Drop, Local(2), Route::Remote { pe: 1, slot: Some(3) }];

like_rust! { everywhere:
    payloads(x, y: u32) -> [u32; 6] {
        let (mut a, b) = (Route::of(x), Route::of(y));
        let (old, order) = (a, (a == b) as u32 + 2 * (a < b) as u32 + 4 * (a >= b) as u32);
        a.advance();
        let mut all = [a, b, Route::Drop];
        all[y as usize % 3].advance();
        let either = if x < y { Either::First(x % 9) } else { Either::Second((b, 2u8)) };
        let either = match either {
            Either::First(n) => n,
            Either::Second((route, n)) => route.code() * n as u32,
        };
        [old.code(), a.code(), order, all[x as usize % 3].code(), ROUTES[y as usize % 3].code(), either]
    }

    discriminants(x, y: u32) -> [i32; 3] {
        let levels = [Level::High, Level::default(), Level::Middle];
        let (a, b) = (levels[x as usize % 3], levels[y as usize % 3]);
        [a as i32, (a < b) as i32 + 2 * (a == b) as i32, a.cmp(&b).reverse().is_lt() as i32]
    }

    conditions_that_bind(x, y: u32) -> [u32; 5] {
        let (a, b) = (Route::of(x), Route::of(y));
        let first = if let Local(n) = a { n } else if let Route::Remote { pe, .. } = b { 10 + pe } else { 99 };
        let chained = if let Local(n) = a && n > 0 && let Some(slot) = b.slot() { n + slot as u32 } else { 50 };
        let (mut next, mut steps) = (Some(x % 20), 0);
        while let Some(n) = next {
            steps += n;
            next = n.checked_sub(3);
        }
        let mut kept = 0;
        for token in [x, y, 3] {
            let Route::Remote { pe, .. } = Route::of(token) else { continue };
            kept += 1 + pe;
        }
        [first, chained, steps, kept, code(both_slots(a, b)) + matches!(a, Local(1..)) as u32]
    }

    a_pattern_settles_a_type_that_is_still_open(x, y: u32) -> [u32; 1] {
        let mut best = None;
        for score in [x, y] {
            if score > best.map_or(1, |(_, score)| score) && !matches!(best, Some((0, _))) {
                best = Some((score % 2, score));
            }
        }
        [best.map_or(0, |pair| pair.1)]
    }

    late_initialisation(x, y: u32) -> [u32; 3] {
        let (low, high);
        if x < y { (low, high) = (x, y) } else { low = y; high = x; }
        let found: u32;
        let mut n = x % 50;
        loop {
            if n % 7 == 0 {
                found = n;
                break;
            }
            n += 1;
        }
        [low, high, found]
    }

    option_methods(x, y: u32) -> [u32; 16] {
        let (a, b) = ((x % 3 > 0).then(|| 30 / (x % 3)), if y % 2 == 0 { Some(y % 9) } else { None });
        let (mut held, mut calls) = (a, 0);
        let taken = held.take();
        let lazy = a.unwrap_or_else(|| { calls += 1; 5 });
        let mut other = b;
        if let Some(value) = other.as_mut() {
            *value += 1;
        }
        [
            a.is_some() as u32 + 2 * b.is_none() as u32, a.unwrap_or(y), lazy, calls, b.unwrap_or_default(),
            code(a.and_then(|a| b.map(|b| a + b))), code(a.filter(|a| *a > 20)), code(a.or(b)), code(a.and(b)),
            code(a.zip(b).map(|(a, b)| a * b)), code(taken) + code(held.replace(4)) + held.unwrap(), code(other),
            a.is_some_and(|a| a > 20) as u32, (a == b) as u32 + 2 * (a < b) as u32, code(a.or_else(|| Some(1))),
            code(Some(b).flatten().as_ref().copied()),
        ]
    }
}

#[vector]
fn steered(route: Route, output: Gm<u32>) {
    output[0] = route.code() + route.slot().expect("a {slot} is needed") as u32;
}

#[test]
fn an_enum_is_a_parameter_and_a_missing_value_is_a_fault() {
    let run = |route: Route| {
        on_one_pe(|pe| {
            let output = pe.alloc(1)?;
            steered::launch(pe, 1, route, &output)?;
            output.read()
        })
    };
    assert_eq!(run(ROUTES[2]).unwrap(), [ROUTES[2].code() + 3]);
    assert!(run(Local(1)).unwrap_err().to_string().contains("a {slot} is needed"));
}
