//! Element-wise and fused arithmetic, and operations along lines.

use super::*;

fn x_and_y<T: Rounded>() -> [Matrix; 2] {
    [numbers::<T>(PART, x_at), numbers::<T>(PART, y_at)]
}

fn each<T: Rounded, const N: usize>(functions: [fn(f32, f32) -> f32; N]) -> [Matrix; N] {
    functions.map(|function| numbers::<T>(PART, |i, j| function(x_at(i, j), y_at(i, j))))
}

/// The position of the first of the greatest.
fn first_greatest(len: usize, element: impl Fn(usize) -> f32) -> u32 {
    (0..len).position(|n| (0..len).all(|other| element(other) <= element(n))).unwrap() as u32
}

/// Signs, with a few twos.
fn factor(i: usize, j: usize) -> f32 {
    [1.0, -1.0, 1.0, 2.0, -1.0, -1.0, 1.0][(i * 3 + j) % 7]
}

/// `x` is valid in `PART`, and `y` in 3 by 7.
fn partly<T: Rounded>(both: fn(f32, f32) -> f32, only: fn(f32) -> f32) -> Matrix {
    numbers::<T>(
        PART,
        |i, j| if i < 3 && j < 7 { both(x_at(i, j), y_at(i, j)) } else { only(x_at(i, j)) },
    )
}

cases! {
    bits: vector [i8 u16 i32 u32], |io| {
        let (x, y, d) = (load(io, tile!(T, 8, 32)), load(io, tile!(T, 8, 32)), tile!(T, 8, 32));
        tand(d, x, y); show(io, d); tor(d, x, y); show(io, d); txor(d, x, y); show(io, d);
        tshl(d, x, y); show(io, d); tshr(d, x, y); show(io, d);
        tands(d, x, !9); show(io, d); tors(d, x, 9); show(io, d); txors(d, x, !9); show(io, d);
        tshls(d, x, 7); show(io, d); tshrs(d, x, 7); show(io, d); tnot(x, x); show(io, x);
    } [matrix(PART, |i, j| noise(i, j) as T), matrix(PART, |i, j| ((3 * i + j) as u32 % T::BITS) as T)] => {
        let all: [fn(T, T) -> T; 11] = [
            |x, y| x & y, |x, y| x | y, |x, y| x ^ y, |x, y| x << y, |x, y| x >> y,
            |x, _| x & !9, |x, _| x | 9, |x, _| x ^ !9, |x, _| x << 7, |x, _| x >> 7, |x, _| !x,
        ];
        all.map(|it| matrix(PART, |i, j| it(noise(i, j) as T, ((3 * i + j) as u32 % T::BITS) as T)))
    };

    remainders: vector [f32 f16 i16 i64], |io| {
        let (x, y, d) = (load(io, tile!(T, 8, 32)), load(io, tile!(T, 8, 32)), tile!(T, 8, 32));
        tfmod(d, x, y); show(io, d); tfmods(d, x, -3 as T); show(io, d);
        trem(d, x, y); show(io, d); trems(d, x, -3 as T); show(io, d);
    } x_and_y::<T>() => each::<T, _>([|x, y| x % y + 0.0, |x, _| x % 3.0 + 0.0, |x, y| x.rem_euclid(y) + 0.0, |x, _| 0.0 - (-x).rem_euclid(3.0)]);

    float_remainders_round_each_step: vector [f32], |io| {
        let x = load(io, tile!(T, 1, 8));
        tfmods(x, x, 0.1); show(io, x);
    } [row(&[1f32])] => [row(&[0f32])];

    // The nearest `f16` would be the divisor itself.
    remainders_of_halves_narrow_towards_zero: vector [f16], |io| {
        let x = load(io, tile!(T, 1, 16));
        trems(x, x, 1 as T); show(io, x);
    } [row(&[f16::from_f32(-1e-4)])] => [row(&[f16::from_bits(0x3bff)])];

    powers: vector [f32 i32], |io| {
        let (x, y, d) = (load(io, tile!(T, 8, 32)), load(io, tile!(T, 8, 32)), tile!(T, 8, 32));
        tpow(d, x, y); show(io, d); tpows(d, x, 0 as T); show(io, d); tpows(d, y, -1 as T); show(io, d);
    } x_and_y::<T>() => each::<T, _>([|x, y| (x as i32).pow(y as u32) as f32, |_, _| 1.0, |_, y| 1.0 / y]);

    integer_powers_wrap: vector [i8], |io| {
        let (x, y) = (load(io, tile!(T, 1, 32)), load(io, tile!(T, 1, 32)));
        tpow(x, x, y); show(io, x);
    } [row(&[3i8, -1, -1, 0]), row(&[101i8, -3, -2, -1])] => [row(&[3i8.wrapping_pow(101), -1, 1, 0])];

    fused: vector [f32 f16], |io| {
        let (x, y, d) = (load(io, tile!(T, 8, 32)), load(io, tile!(T, 8, 32)), tile!(T, 8, 32));
        tprelu(d, x, y); show(io, d); tlrelu(d, x, 0.25 as T); show(io, d); tsubrelu(d, x, y); show(io, d);
        tmov(d, y); taxpy(d, x, 0.5 as T); show(io, d);
        tmov(d, x); tmuladddst(d, y, y); show(io, d);
        tmov(d, x); tfusedmuladd(d, x, y); show(io, d);
        tmov(d, y); tfusedmuladdrelu(d, x, y); show(io, d);
    } x_and_y::<T>() => each::<T, _>([
        |x, y| if x > 0.0 { x } else { x * y }, |x, _| x.max(x / 4.0), |x, y| (x - y).max(0.0),
        |x, y| x / 2.0 + y, |x, y| y * y + x, |x, y| x * x + y, |x, y| (x * y + y).max(0.0),
    ]);

    // Each product lies halfway between two numbers, so only the tiny addend decides.
    fused_sums_round_once: vector [f32 f16 bf16], |io| {
        let (x, y, z, d) = (load(io, tile!(T, 1, 16)), load(io, tile!(T, 1, 16)), load(io, tile!(T, 1, 16)), tile!(T, 1, 16));
        tmov(d, z); tmuladddst(d, x, y); show(io, d);
        tmov(d, z); taxpy(d, x, 3 as T); show(io, d);
        tfusedmuladdrelu(y, x, z); show(io, y);
    } [
        numbers::<T>([1, 3], |_, _| ((1 << T::MANTISSA_DIGITS) / 3 + 1 | 1) as f32),
        numbers::<T>([1, 3], |_, _| 3.0),
        numbers::<T>([1, 3], |_, j| [-6e-8, 6e-8, f32::INFINITY][j]),
    ] => [(); 3].map(|()| {
        let product: i32 = 3 * ((1 << T::MANTISSA_DIGITS) / 3 + 1 | 1);
        numbers::<T>([1, 3], |_, j| [(product - 1) as f32, (product + 1) as f32, f32::INFINITY][j])
    });

    three_terms_and_selection: vector [f16 i32], |io| {
        let (x, y, d) = (load(io, tile!(T, 8, 32)), load(io, tile!(T, 8, 32)), tile!(T, 8, 32));
        taddc(d, x, y, x); show(io, d); tsubc(d, x, y, x); show(io, d);
        taddsc(d, x, 3 as T, y); show(io, d); tsubsc(d, x, 3 as T, y); show(io, d);
        let mask = tile!(u8, 8, 32);
        tcmp(mask, x, y, Cmp::Gt); tsels(x, mask, x, -9 as T); show(io, x);
    } x_and_y::<T>() => each::<T, _>([|x, y| x + y + x, |x, y| x - y + x, |x, y| x + 3.0 + y, |x, y| x - 3.0 + y, |x, y| if x > y { x } else { -9.0 }]);

    changes_of_type: vector [f32], |io| {
        let (x, y, halves) = (load(io, tile!(f32, 1, 32)), load(io, tile!(f32, 1, 32)), tile!(f16, 1, 32));
        taddreluconv(halves, x, y); show(io, halves); tsubreluconv(halves, x, y); show(io, halves);
        taxpy(y, halves, 2 as f16); show(io, y);
        let (halves, shorts, bytes) = (load(io, halves), load(io, tile!(i16, 1, 32)), tile!(i8, 1, 32));
        taddreluconv(bytes, halves, halves); show(io, bytes); taddreluconv(bytes, shorts, shorts); show(io, bytes);
        let sums = load(io, tile!(i32, 1, 32));
        tadddeqrelu(halves, sums, sums, 0.25); show(io, halves);
    } [
        row(&[7e4f32, 2048.0, -3.0]), row(&[1f32, 3.0, 1.0]),
        row(&[1.25, 1.75, 90.0, -1.0].map(f16::from_f32)), row(&[30000i16, 5, -30000]), row(&[3, -3, 1 << 20]),
    ] => [
        row(&[65504.0, 2052.0, 0.0].map(f16::from_f32)), row(&[65504.0, 2045.0, 0.0].map(f16::from_f32)), row(&[131009f32, 4093.0, 1.0]),
        row(&[2i8, 4, 127, 0]), row(&[127i8, 10, 0]), row(&[1.5, 0.0, 65504.0].map(f16::from_f32)),
    ];

    along_lines: vector [f32 f16 i32], |io| {
        let (x, y) = (load(io, tile!(T, 8, 32)), load(io, tile!(T, 8, 32)));
        let (r, c, of_rows, of_cols) = (tile!(T, 8, 1), tile!(T, 1, 32), tile!(u32, 8, 1), tile!(u32, 1, 32));
        trowprod(r, x); show(io, r); tcolprod(c, x); show(io, c);
        trowargmax(of_rows, y); show(io, of_rows); trowargmin(of_rows, y); show(io, of_rows);
        tcolargmax(of_cols, x); show(io, of_cols); tcolargmin(of_cols, x); show(io, of_cols);
    } [numbers::<T>(PART, factor), numbers::<T>(PART, y_at)] => [
        numbers::<T>([ROWS, 1], |i, _| (0..COLS).map(|j| factor(i, j)).product()),
        numbers::<T>([1, COLS], |_, j| (0..ROWS).map(|i| factor(i, j)).product()),
        matrix([ROWS, 1], |i, _| first_greatest(COLS, |j| y_at(i, j))),
        matrix([ROWS, 1], |i, _| first_greatest(COLS, |j| -y_at(i, j))),
        matrix([1, COLS], |_, j| first_greatest(ROWS, |i| factor(i, j))),
        matrix([1, COLS], |_, j| first_greatest(ROWS, |i| -factor(i, j))),
    ];

    exponentials_and_pairs: vector [f32 f16], |io| {
        let (x, r, c, d) = (load(io, tile!(T, 8, 32)), load(io, tile!(T, 8, 1)), load(io, tile!(T, 1, 32)), tile!(T, 8, 32));
        trowexpandexpdif(d, x, r); show(io, d); tcolexpandexpdif(d, x, c); show(io, d);
        x.set_valid(ROWS, 5); tpairreducesum(x, x); show(io, x);
    } [numbers::<T>(PART, x_at), numbers::<T>([ROWS, 1], y_at), numbers::<T>([1, COLS], y_at)] => [
        numbers::<T>(PART, |i, j| (x_at(i, j) - y_at(i, 0)).exp()),
        numbers::<T>(PART, |i, j| (x_at(i, j) - y_at(0, j)).exp()),
        numbers::<T>([ROWS, 5], |i, k| (2 * k..5).take(2).fold(0.0, |sum, j| sum + x_at(i, j))),
    ];

    partial: vector [f32 i16], |io| {
        let (x, y, d) = (load(io, tile!(T, 8, 32)), load(io, tile!(T, 8, 32)), tile!(T, 8, 32));
        tpartadd(d, x, y); show(io, d); tpartmul(d, y, x); show(io, d); tpartmax(d, x, y); show(io, d);
        tpartmin(y, y, x); show(io, y);
        y.set_valid(0, 32); tpartadd(d, y, x); show(io, d);
    } [numbers::<T>(PART, x_at), numbers::<T>([3, 7], y_at)]
        => [|x, y| x + y, |x, y| x * y, f32::max, f32::min, |x, _| x].map(|both: fn(f32, f32) -> f32| partly::<T>(both, |x| x));

    partial_with_indices: vector [f32 f16], |io| {
        let (x, y, d) = (load(io, tile!(T, 8, 32)), load(io, tile!(T, 8, 32)), tile!(T, 8, 32));
        let (of_x, of_y, indices) = (load(io, tile!(u32, 8, 32)), load(io, tile!(u32, 8, 32)), tile!(u32, 8, 32));
        tpartargmax(d, x, y, indices, of_x, of_y); show(io, d); show(io, indices);
        tpartargmin(y, y, x, of_y, of_y, of_x); show(io, y); show(io, of_y);
    } [numbers::<T>(PART, x_at), numbers::<T>([3, 7], y_at), matrix(PART, |_, _| 1u32), matrix([3, 7], |_, _| 2u32)] => [
        partly::<T>(f32::max, |x| x), partly::<u32>(|x, y| if x >= y { 1.0 } else { 2.0 }, |_| 1.0),
        partly::<T>(f32::min, |x| x), partly::<u32>(|x, y| if y <= x { 2.0 } else { 1.0 }, |_| 1.0),
    ];
}
