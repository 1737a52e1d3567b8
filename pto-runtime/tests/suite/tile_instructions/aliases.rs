//! Two names for the same bytes.

use super::*;

cases! {
    reshapes: vector [f32], |io| {
        let column = load(io, tile!(f32, 8, 1));
        let line: Tile<f32, 1, 8> = treshape(column);
        tadds(line, line, 1.0); show(io, column);
        let bits: Tile<u16, 1, 16> = treshape(line);
        show(io, bits);
    } [matrix([8, 1], x_at)] => [
        matrix([8, 1], |i, _| x_at(i, 0) + 1.0), matrix([1, 16], |_, j| ((x_at(j / 2, 0) + 1.0).to_bits() >> (j % 2 * 16)) as u16),
    ];

    subviews: vector [f32 f16], |io| {
        let x = load(io, tile!(T, 8, 48));
        let part = tsubview::<4, T, 8, 48>(x, 2, 16);
        show(io, part);
        let inner = tsubview::<1, T, 4, 48>(part, 1, 0);
        tmuls(inner, inner, 2 as T); show(io, x);
        tfillpad(part, part, 9 as T); show(io, part);
        show(io, tsubview::<2, T, 8, 48>(x, 6, 32));
    } [numbers::<T>(PART, x_at)] => {
        let doubled = |i, j| if i == 3 && j >= 16 { 2.0 * x_at(i, j) } else { x_at(i, j) };
        [
            numbers::<T>([3, 6], |i, j| x_at(i + 2, j + 16)), numbers::<T>(PART, doubled),
            numbers::<T>([4, 32], |i, j| if i < 3 && j < 6 { doubled(i + 2, j + 16) } else { 9.0 }), numbers::<T>([0, 0], x_at),
        ]
    };

    subviews_in_a_loop: vector [f32], |io| {
        let x = load(io, tile!(T, 8, 32));
        for i in 1..ROWS {
            let next = tsubview::<1, T, 8, 32>(x, i, 0);
            tadd(next, next, tsubview::<1, T, 8, 32>(x, i - 1, 0));
        }
        show(io, x);
    } [matrix(PART, y_at)] => [matrix(PART, |i, j| (0..=i).map(|i| y_at(i, j)).sum::<f32>())];

    // The rows of these subviews have gaps, which must keep their ones.
    subviews_as_operands: vector [f32], |io| {
        let (x, whole) = (tsubview::<2, T, 4, 48>(load(io, tile!(T, 4, 48)), 1, 16), filled::<T, 3, 128>(1.0));
        let (d, indices) = (tsubview::<2, T, 3, 128>(whole, 1, 16), filled::<u32, 2, 48>(129));
        tsort32(d, x, indices); show(io, whole);
        indices.set_valid(2, 32); tscatter_at(d, x, indices); show(io, whole);
        tgather_cols(d, x, Pattern::P1010); tmuladddst(d, d, d); show(io, d);
        let gathered = tile!(T, 1, 8);
        tgather_at(gathered, x, filled::<u32, 1, 8>(49)); show(io, gathered);
    } [matrix([3, 48], |i, j| (100 * i + j) as f32)] => [
        matrix([3, 128], |i, j| if i == 0 || !(16..80).contains(&j) { 1.0 } else if j % 2 == 0 { (100 * i + 55 - j / 2) as f32 } else { f32::from_bits(129) }),
        matrix([3, 128], |i, j| if i == 0 || j < 16 { 1f32 } else if (i, j) == (2, 17) { 247.0 } else { 0.0 }),
        matrix([2, 16], |i, j| (100 * i + 117 + 2 * j) as f32 * (100 * i + 118 + 2 * j) as f32), row(&[217f32; 8]),
    ];

    aliases_of_swapped_tiles: vector [i32], |io| {
        let (mut ping, mut pong) = (filled::<i32, 2, 8>(1), filled::<i32, 2, 8>(10));
        for _ in 0..3 {
            let flat: Tile<i32, 1, 16> = treshape(ping);
            tadds(flat, flat, 1);
            (ping, pong) = (pong, ping);
        }
        show(io, ping); show(io, pong);
    } [] => [11, 3].map(|value| matrix([2, 8], |_, _| value));

    // Each large tile takes 80 KiB, so they fit only if some share space.
    an_alias_keeps_the_space_of_its_tile: vector [i32], |io| {
        let kept = tsubview::<1, i32, 80, 256>(filled::<i32, 80, 256>(1), 79, 248);
        for value in 2..4 {
            let (first, sums) = (filled::<i32, 80, 256>(value), tile!(i32, 1, 256));
            tcolsum(sums, first); show(io, sums);
            tcolsum(sums, filled::<i32, 80, 256>(-value));
            tcolsum(sums, filled::<i32, 80, 256>(0));
        }
        show(io, kept);
    } [] => [row(&[160; 256]), row(&[240; 256]), row(&[1; 8])];
}

#[test]
fn a_subview_cannot_outlive_its_iteration() {
    #[vector]
    fn kernel() {
        let x = filled::<f32, 4, 8>(1.0);
        let mut last = tsubview::<1, f32, 4, 8>(x, 0, 0);
        for i in 1..4 {
            let next = tsubview::<1, f32, 4, 8>(x, i, 0);
            tadd(next, next, last);
            last = next;
        }
    }
    let error = kernel::ir().lower(Target::Ascend950).unwrap_err();
    assert!(error.message().contains("cannot outlive"), "{error}");
}

/// Each kernel leaves an element unwritten if `n` is 0, and only check mode sees that.
macro_rules! unwritten {
    (|$data:ident| $($name:ident($x:ident, $n:ident) $body:block)*) => {$(
        #[test]
        fn $name() {
            #[vector(target = Ascend950)]
            fn kernel($data: Gm<f32>, $n: usize) {
                let $x = tile!(f32, 2, 32);
                tload($x, $data.matrix(1, 32));
                let result = $body;
                tstore($data.matrix(result.valid_rows(), result.valid_cols()), result);
                assert!($data[0] < 1e9);
            }
            let run = |n| World::new(1).mode(Mode::Check).quiet(true).run(|pe| kernel::launch(pe, 1, &pe.alloc_zeroed(256)?, n));
            assert_eq!(run(0).unwrap_err().code(), "uninitialized-read");
            run(1).unwrap();
        }
    )*};
}

unwritten! { |data|
    unwritten_through_a_reshape(x, n) {
        let flat: Tile<f32, 1, 64> = treshape(x);
        let sum = tile!(f32, 1, 1);
        flat.set_valid(1, 33 - n); trowsum(sum, flat);
        sum
    }
    unwritten_through_a_subview(x, n) {
        let line = tsubview::<1, f32, 2, 32>(x, 1 - n, 8);
        line.set_valid(1, 8); tadds(line, line, 1.0);
        line
    }
    unwritten_through_a_gather(x, n) {
        let d = tile!(f32, 1, 8);
        tgather_at(d, x, filled::<u32, 1, 8>(32 - n as u32));
        d
    }
    unwritten_after_a_prefetch(x, n) {
        if n == 0 {
            tprefetch(x, data.matrix(1, 32));
        }
        x.set_valid(1, 8); tadds(x, x, 1.0);
        x
    }
    unwritten_through_a_sort(x, n) {
        let (d, line) = (tile!(f32, 1, 64), tsubview::<1, f32, 2, 32>(x, 1 - n, 0));
        line.set_valid(1, 32); tsort32(d, line, filled::<u32, 1, 32>(0));
        d
    }
}
