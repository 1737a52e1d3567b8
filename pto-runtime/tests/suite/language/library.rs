//! Functions of Rust's library on numbers and arrays, against plain Rust.

use pto_runtime::prelude::*;

use crate::oracle::like_rust;

const SQUARES: [u32; 20_000] = {
    let (mut table, mut i) = ([0; 20_000], 0);
    while i < table.len() {
        table[i] = (i * i) as u32;
        i += 1;
    }
    table
};
static PAIRS: [[(u8, f32); 2]; 2] = [[(1, 0.5), (2, 1.5)], [(3, 2.5), (4, 3.5)]];
const PRIMES: &[u32] = &[2, 3, 5, 7, 11];

macro_rules! checked {
    ($($name:ident: $ty:ident)*) => {like_rust! {$(
        $name(x, y: $ty) -> [$ty; 14] {
            let all = [
                x.checked_add(y), x.checked_sub(y), x.checked_mul(y), x.checked_div(y), x.checked_rem(y), x.checked_neg(),
                x.checked_shl(y as u32 % 80), x.checked_shr(y as u32 % 80), x.checked_pow(y as u32 % 5),
                $ty::try_from(x as i64 ^ 0x80).ok(),
            ];
            let present = all.iter().fold(0u32, |bits, it| bits * 2 + it.is_some() as u32);
            let (sum, carries) = x.overflowing_add(y);
            let all = all.map(|it| it.unwrap_or(1));
            std::array::from_fn(|i| match i {
                0..10 => all[i % 10],
                10 => present as $ty,
                11 => (present >> 7) as $ty,
                12 => sum,
                _ => carries as $ty + 2 * x.overflowing_mul(y).1 as $ty + 4 * x.overflowing_sub(y).1 as $ty,
            })
        }
    )*}};
}

checked!(checked_i8: i8 checked_u16: u16 checked_i32: i32 checked_u32: u32 checked_i64: i64 checked_u64: u64);

like_rust! { everywhere:
    array_methods(x, y: u32) -> [u32; 9] {
        let (mut a, mut b) = ([x % 3, y % 3, 1, 2], [0; 4]);
        let before = a;
        a.swap(x as usize % 4, y as usize % 4);
        b.fill(y % 5);
        b[1..3].copy_from_slice(&a[2..]);
        b[..3].reverse();
        [
            (a == before) as u32 + 2 * (a != b) as u32 + 4 * (a < b) as u32, a[0], b[0], b[2], a.contains(&0) as u32,
            *a.get(y as usize % 6).unwrap_or(&9), a.first().unwrap() + b.last().unwrap(), a[x as usize % 4..].len() as u32,
            ([a, b] == [before, b]) as u32 + 2 * ((x, 1) <= (y, 1)) as u32,
        ]
    }

    constant_tables(x, y: u32) -> [u32; 4] {
        let (byte, float) = PAIRS[x as usize % 2][y as usize % 2];
        [SQUARES[x as usize % 20_000], byte as u32 + float as u32, PRIMES[y as usize % PRIMES.len()], PRIMES.iter().sum()]
    }

    bytes(x, y: i64) -> [i64; 5] {
        let (mut little, big) = (x.to_le_bytes(), y.to_be_bytes());
        little[y as usize % 8] = big[1];
        let float = f32::from_le_bytes([little[0], little[1], 0x80, 0x3f]);
        [
            i64::from_le_bytes(little), i64::from_be_bytes(little), i16::from_ne_bytes([big[7], big[6]]) as i64,
            float.to_bits() as i64, (x as f64).to_le_bytes()[6] as i64,
        ]
    }

    total_order(x, y: f32) -> [i32; 3] {
        use std::cmp::Ordering;
        let total = match x.total_cmp(&y) {
            Ordering::Less => -1,
            Ordering::Equal => 0,
            Ordering::Greater => 1,
        };
        [total, x.partial_cmp(&y).map_or(9, |order| order.is_gt() as i32), ((x, 1) < (y, 2)) as i32]
    }
}
