//! Instructions that make numbers, or put elements in other places.

use super::*;

fn place(i: usize, j: usize) -> f32 {
    (i * COLS + j + 1) as f32
}

fn philox(mut key: [u32; 2], counter: u128) -> [u32; 4] {
    let mut c: [u32; 4] = bytemuck::cast(counter);
    for _ in 0..10 {
        let (p, q) = (c[0] as u64 * 0xd2511f53, c[2] as u64 * 0xcd9e8d57);
        c = [
            (q >> 32) as u32 ^ c[1] ^ key[0],
            q as u32,
            (p >> 32) as u32 ^ c[3] ^ key[1],
            p as u32,
        ];
        key = [key[0].wrapping_add(0x9e3779b9), key[1].wrapping_add(0xbb67ae85)];
    }
    c
}

/// Few different bytes, so that the higher ones often match.
fn key(i: usize, j: usize) -> u32 {
    noise(i, j) as u32 & 0x8101_81ff
}

fn histogram(byte: impl Fn(usize, u32) -> Option<u32>) -> Matrix {
    let count = |i, v| (0..60).filter(|&j| byte(i, key(i, j)).is_some_and(|it| it <= v)).count();
    matrix([2, 256], |i, v| count(i, v as u32) as u32)
}

/// Where row `i` of `y_at` has what `holds`, as positions from 100 on in a tile of 32 columns.
fn positions(i: usize, holds: fn(f32) -> bool) -> Vec<u32> {
    (0..COLS).filter(|&j| holds(y_at(i, j))).map(|j| (100 + 32 * i + j) as u32).collect()
}

cases! {
    sequences_and_triangles: vector [i16 u32 f32], |io| {
        let (line, d) = (tile!(T, 1, 32), tile!(T, 8, 32));
        line.set_valid(1, COLS); d.set_valid(ROWS, COLS);
        tci(line, 7 as T); show(io, line); tci_descending(line, 30 as T); show(io, line);
        for diagonal in [i64::MIN, -2, 0, 19, i64::MAX] {
            ttri_lower(d, diagonal); show(io, d); ttri_upper(d, diagonal); show(io, d);
        }
    } [] => {
        let mut all = vec![numbers::<T>([1, COLS], |_, j| 7.0 + j as f32), numbers::<T>([1, COLS], |_, j| 30.0 - j as f32)];
        for diagonal in [-99, -2, 0, 19, 99] {
            all.extend([i32::le, i32::ge].map(|holds| numbers::<T>(PART, |i, j| holds(&(j as i32 - i as i32), &diagonal).into())));
        }
        all
    };

    sequences_wrap: vector [i8], |io| {
        let line = tile!(T, 1, 320);
        tci(line, -3); show(io, line); tci_descending(line, -3); show(io, line);
    } [] => [matrix([1, 320], |_, j| (j as i32 - 3) as i8), matrix([1, 320], |_, j| (-3 - j as i32) as i8)];

    // The first four are known answers of Random123.
    random_words: vector [u32], |io| {
        let d = tile!(u32, 2, 512);
        d.set_valid(1, 4);
        trandom(d, [0; 2], [0; 4]); show(io, d);
        trandom(d, [u32::MAX; 2], [u32::MAX; 4]); show(io, d);
        trandom(d, [0xa4093822, 0x299f31d0], [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344]); show(io, d);
        trandom7(d, [0; 2], [0; 4]); show(io, d);
        for cols in [22, 200, 512] {
            d.set_valid(2, cols);
            trandom(d, [1, 2], [u32::MAX, u32::MAX, 0, 0]); show(io, d);
        }
    } [] => {
        let known: [[u32; 4]; 4] = [
            [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd],
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1], [0x5f6fb709, 0x0d893f64, 0x4f121f81, 0x4f730a48],
        ];
        let rows = [(22, 22), (200, 8), (512, 128)].map(|(cols, advance)| {
            matrix([2, cols], |i, j| philox([1, 2], u64::MAX as u128 + (i * advance + j / 4) as u128)[j % 4])
        });
        Vec::from_iter(known.iter().map(|words| row(words)).chain(rows))
    };

    histograms: vector [u32], |io| {
        let (words, bytes, d) = (load(io, tile!(u32, 4, 64)), load(io, tile!(u8, 3, 32)), tile!(u32, 4, 256));
        for byte in 0..4 {
            thistogram(d, words, bytes, byte); show(io, d);
        }
        let (shorts, high) = (load(io, tile!(u16, 4, 64)), load(io, tile!(u8, 4, 1)));
        thistogram(d, shorts, high, 0); show(io, d); thistogram(d, shorts, high, 1); show(io, d);
    } [matrix([2, 60], key), matrix([3, 32], |i, _| [0x80u8, 1, 0x81][i]), matrix([2, 60], |i, j| key(i, j) as u16), matrix([2, 1], |i, _| [0x81u8, 1][i])] => [
        histogram(|_, x| (x >> 8 == 0x800181).then_some(x & 255)), histogram(|_, x| (x >> 16 == 0x8001).then_some(x >> 8 & 255)),
        histogram(|_, x| (x >> 24 == 0x80).then_some(x >> 16 & 255)), histogram(|_, x| Some(x >> 24)),
        histogram(|i, x| (x >> 8 & 255 == [0x81, 1][i]).then_some(x & 255)), histogram(|_, x| Some(x >> 8 & 255)),
    ];

    by_indices: vector [u8 f16 f32 i64], |io| {
        let (x, indices, d, all) = (load(io, tile!(T, 8, 32)), load(io, tile!(u16, 4, 32)), tile!(T, 4, 32), tile!(T, 6, 32));
        tgather_at(d, x, indices); show(io, d);
        x.set_valid(3, 7); tscatter_at(all, tsubview::<4, T, 8, 32>(x, 0, 0), indices); show(io, all);
    } [numbers::<T>(PART, place), matrix([3, 7], |i, j| (32 * (j % 5) + 20 - i) as u16)] => [
        numbers::<T>([3, 7], |i, j| place(j % 5, 20 - i)),
        numbers::<T>([6, 32], |r, c| if r < 5 && (18..=20).contains(&c) { place(20 - c, if r < 2 { r + 5 } else { r }) } else { 0.0 }),
    ];

    blocks: vector [i16], |io| {
        let (x, offsets, d) = (load(io, tile!(T, 4, 32)), load(io, tile!(u32, 4, 8)), tile!(T, 4, 64));
        tgatherb(d, x, offsets); show(io, d);
    } [matrix([4, 32], |i, j| (32 * i + j) as T), matrix([2, 3], |i, n| 32 * (7 - i - 2 * n) as u32)]
        => [matrix([2, 48], |i, j| (16 * (7 - i - 2 * (j / 16)) + j % 16) as T)];

    by_comparison: vector [f16 i32], |io| {
        let (x, limits, lists, counts) = (load(io, tile!(T, 8, 32)), load(io, tile!(T, 8, 1)), tile!(u32, 8, 32), tile!(u32, 8, 1));
        for is_equal in [false, true] {
            if is_equal { tgather_eq(lists, counts, x, limits, 100) } else { tgather_gt(lists, counts, x, limits, 100) }
            for i in 0..counts.valid_rows() {
                let list = tsubview::<1, u32, 8, 32>(lists, i, 0);
                list.set_valid(1, counts.buffer()[i] as usize); show(io, list);
            }
        }
    } [numbers::<T>([3, COLS], y_at), numbers::<T>([3, 1], |i, _| [4.0, 6.0, 0.0][i])] => [
        positions(0, |y| y > 4.0), vec![], positions(2, |_| true), positions(0, |y| y == 4.0), positions(1, |y| y == 6.0), vec![],
    ].map(|list| row(&list));

    side_by_side: vector [i8 f32], |io| {
        let (x, y, wide) = (load(io, tile!(T, 8, 32)), load(io, tile!(T, 8, 32)), tile!(T, 8, 64));
        let (first, second, large) = (tile!(T, 8, 32), tile!(T, 8, 32), tile!(T, 9, 64));
        tinterleave(first, second, x, y); show(io, first); show(io, second);
        tdeinterleave(y, x, first, second); show(io, y); show(io, x);
        x.set_valid(ROWS, 3); tconcat(wide, x, y); show(io, wide);
        tfillpad_expand(large, y, -1 as T); show(io, large);
    } [numbers::<T>(PART, place), numbers::<T>(PART, y_at)] => [
        numbers::<T>(PART, |i, j| [place, y_at][j % 2](i, j / 2)), numbers::<T>(PART, |i, j| [place, y_at][j % 2](i, (COLS + j) / 2)),
        numbers::<T>(PART, place), numbers::<T>(PART, y_at),
        numbers::<T>([ROWS, COLS + 3], |i, j| if j < 3 { y_at(i, j) } else { place(i, j - 3) }),
        numbers::<T>([9, 64], |i, j| if i < ROWS && j < COLS { place(i, j) } else { -1.0 }),
    ];

    by_patterns: vector [f8e4m3 i32], |io| {
        let (x, d) = (load(io, tile!(T, 8, 32)), tile!(T, 20, 96));
        tgather_cols(d, x, Pattern::P0101); show(io, d); tgather_cols(d, x, Pattern::P1010); show(io, d);
        tgather_cols(d, x, Pattern::P0010); show(io, d); tgather_cols(d, x, Pattern::P1000); show(io, d);
        tgather_cols(d, x, Pattern::P1111); show(io, d);
        tgather_rows(d, x, Pattern::P0001); show(io, d); tgather_rows(d, x, Pattern::P0100); show(io, d);
        tscatter_cols(d, x, Pattern::P0100); show(io, d); tscatter_rows(d, x, Pattern::P1010); show(io, d);
        x.set_valid(1, 1); tgather_cols(d, x, Pattern::P1000); show(io, d); tscatter_cols(d, x, Pattern::P1010); show(io, d);
    } [numbers::<T>(PART, x_at)] => [
        numbers::<T>([5, 11], |i, j| x_at(i, 2 * j)), numbers::<T>([5, 11], |i, j| x_at(i, 2 * j + 1)),
        numbers::<T>([5, 6], |i, j| x_at(i, 4 * j + 1)), numbers::<T>([5, 5], |i, j| x_at(i, 4 * j + 3)),
        numbers::<T>(PART, x_at),
        numbers::<T>([2, COLS], |i, j| x_at(4 * i, j)), numbers::<T>([1, COLS], |_, j| x_at(2, j)),
        numbers::<T>([5, 88], |i, j| if j % 4 == 2 { x_at(i, j / 4) } else { 0.0 }),
        numbers::<T>([10, COLS], |i, j| if i % 2 == 1 { x_at(i / 2, j) } else { 0.0 }),
        row::<T>(&[]), row(&[0.0, x_at(0, 0)].map(T::of)),
    ];

    narrow_tiles_move: vector [f8e5m2 f8e8m0 f4e1m2x2], |io| {
        let (x, part, d) = (load(io, tile!(T, 8, 32)), tile!(T, 2, 32), tile!(T, 32, 8));
        tprefetch(part, io.1.cast::<T>().matrix(5, 70));
        textract(part, x, 3, 4); tinsert(x, part, 0, 0); ttrans(d, x); show(io, d);
    } [matrix(PART, |i, j| noise(i, j) as u8)]
        => [matrix([COLS, ROWS], |j, i| if i < 2 && j < COLS - 4 { noise(i + 3, j + 4) } else { noise(i, j) } as u8)];
}
