//! Tile instructions against plain Rust, on valid regions that do not fill their tiles.

use pto_runtime::prelude::*;

use crate::oracle::{InModes, on_one_pe, upload};

const ROWS: usize = 5;
const COLS: usize = 11;

fn x_at(i: usize, j: usize) -> f32 {
    ((i * 7 + j * 3) % 13) as f32 - 4.0
}

fn y_at(i: usize, j: usize) -> f32 {
    ((i * 5 + j) % 6) as f32 + 1.0
}

fn matrix<T>([rows, cols]: [usize; 2], element: impl Fn(usize, usize) -> T) -> Vec<T> {
    (0..rows * cols).map(|n| element(n / cols, n % cols)).collect()
}

/// `name(x, y) [types] { body that yields a tile } is [rows, cols], |i, j| element;`
macro_rules! instructions {
    ($($name:ident($x:ident, $y:ident) $types:tt $body:block is $shape:expr, $element:expr;)*) => {$(
        #[test]
        fn $name() {
            instructions!(@types $types $x $y $body $shape, $element);
        }
    )*};
    (@types [$($t:ident)*] $x:ident $y:ident $body:block $shape:expr, $element:expr) => {$({
        type T = $t;
        #[vector]
        #[allow(unused_variables)]
        fn kernel(xs: Gm<f32>, ys: Gm<f32>, output: Gm<T>, shape: Gm<usize>) {
            let ($x, $y, wide) = (tile!(T, 8, 16), tile!(T, 8, 16), tile!(f32, 8, 16));
            tload(wide, xs.matrix(ROWS, COLS));
            tcvt($x, wide, RoundMode::None);
            tload(wide, ys.matrix(ROWS, COLS));
            tcvt($y, wide, RoundMode::None);
            let result = $body;
            (shape[0], shape[1]) = (result.valid_rows(), result.valid_cols());
            tstore(output.matrix(shape[0], shape[1]), result);
        }
        assert_eq!(kernel::ir().to_string().parse::<pto_runtime::Ir>().unwrap(), kernel::ir());
        let expected = matrix($shape, |i, j| <T as Rounded>::from(($element as fn(usize, usize) -> f32)(i, j)));
        let found = on_one_pe(|pe| {
            let (xs, ys) = (upload(pe, &matrix([ROWS, COLS], x_at))?, upload(pe, &matrix([ROWS, COLS], y_at))?);
            let (output, shape) = (pe.alloc(expected.len())?, pe.alloc(2)?);
            kernel::launch(pe, 1, &xs, &ys, &output, &shape)?;
            Ok((shape.read()?, output.read()?))
        });
        assert_eq!(found.unwrap(), ($shape.to_vec(), expected), stringify!($t));
    })*};
}

trait Rounded {
    fn from(value: f32) -> Self;
}

macro_rules! rounded {
    ($($t:ident: $from:expr),*) => {$(
        impl Rounded for $t {
            fn from(value: f32) -> Self {
                $from(value)
            }
        }
    )*};
}

rounded!(f32: |x| x, f16: f16::from_f32, bf16: bf16::from_f32, i8: |x| x as i8, i32: |x| x as i32);

const WHOLE: [usize; 2] = [ROWS, COLS];

instructions! {
    add_sub_mul(x, y) [f32 f16 bf16 i8 i32] { tadd(x, x, y); tmul(x, x, y); tsub(y, y, x); y }
        is WHOLE, |i, j| y_at(i, j) - (x_at(i, j) + y_at(i, j)) * y_at(i, j);
    div(x, y) [f32 f16 bf16 i32] { tdiv(x, x, y); x } is WHOLE, |i, j| x_at(i, j) / y_at(i, j);
    min_max(x, y) [f32 i8] { tmin(x, x, y); tneg(y, y); tmax(x, x, y); x } is WHOLE, |i, j| x_at(i, j).min(y_at(i, j)).max(-y_at(i, j));
    scalars(x, y) [f32 bf16 i32] { tmuls(x, x, 6 as T); tadds(x, x, 4 as T); tdivs(x, x, 2 as T); tsubs(x, x, 1 as T); tmins(x, x, 9 as T); tmaxs(x, x, -5 as T); x }
        is WHOLE, |i, j| (x_at(i, j) * 3.0 + 1.0).clamp(-5.0, 9.0);
    abs_relu(x, y) [f32 i32] { trelu(y, x); tabs(x, x); tadd(x, x, y); x } is WHOLE, |i, j| x_at(i, j).abs() + x_at(i, j).max(0.0);
    exp(x, y) [f32 f16] { texp(x, x); x } is WHOLE, |i, j| x_at(i, j).exp();
    roots(x, y) [f32] { tlog(x, y); tsqrt(x, x); trsqrt(y, y); trecip(y, y); tadd(x, x, y); x }
        is WHOLE, |i, j| y_at(i, j).ln().sqrt() + y_at(i, j).sqrt().recip().recip();
    select(x, y) [f16 i32] { let mask = tile!(u8, 8, 16); tcmp(mask, x, y, Cmp::Gt); tsel(x, mask, x, y); tcmps(mask, x, 3 as T, Cmp::Ne); tneg(y, y); tsel(y, mask, x, y); y }
        is WHOLE, |i, j| if x_at(i, j).max(y_at(i, j)) != 3.0 { x_at(i, j).max(y_at(i, j)) } else { -y_at(i, j) };
    row_sums(x, y) [f32 f16 i32] { let r = tile!(T, 8, 1); trowsum(r, x); r } is [ROWS, 1], |i, _| (0..COLS).map(|j| x_at(i, j)).sum();
    column_minima(x, y) [f32 i8] { let c = tile!(T, 1, 16); tcolmin(c, x); c } is [1, COLS], |_, j| (0..ROWS).map(|i| x_at(i, j)).fold(99.0, f32::min);
    broadcasts(x, y) [f32 i32] { let (r, c) = (tile!(T, 8, 1), tile!(T, 1, 16)); trowmax(r, x); tcolsum(c, y); trowexpand(y, r); tcolexpandmul(y, y, c); tcolexpand(x, c); trowexpandsub(x, x, r); tadd(x, x, y); x }
        is WHOLE, |i, j| { let (r, c) = ((0..COLS).map(|j| x_at(i, j)).fold(-99.0, f32::max), (0..ROWS).map(|i| y_at(i, j)).sum::<f32>()); r * c + c - r };
    transpose(x, y) [f32 i8] { let t = tile!(T, 16, 8); ttrans(t, x); t } is [COLS, ROWS], |i, j| x_at(j, i);
    extract(x, y) [f16] { let part = tile!(T, 2, 8); textract(part, x, 1, 6); part } is [2, 5], |i, j| x_at(i + 1, j + 6);
    insert_and_fill(x, y) [i32] { y.set_valid(2, 3); texpands(y, 50); tinsert(x, y, 3, 8); tmov(y, x); y }
        is WHOLE, |i, j| if i >= 3 && j >= 8 { 50.0 } else { x_at(i, j) };
    pad(x, y) [bf16] { tfillpad(x, x, 9 as T); x.buffer()[127] = T::ONE; x }
        is [8, 16], |i, j| if i < ROWS && j < COLS { x_at(i, j) } else if i * j == 105 { 1.0 } else { 9.0 };
}

#[vector]
fn conversions<T: TileNumber, U: TileNumber>(input: Gm<T>, output: Gm<U>) {
    let (x, y, rows) = (tile!(T, 1, 8), tile!(U, 1, 8), output.matrix(6, input.len()));
    tload(x, input);
    for row in 0..6 {
        match row {
            0 => tcvt(y, x, RoundMode::Rint),
            1 => tcvt(y, x, RoundMode::Round),
            2 => tcvt(y, x, RoundMode::Floor),
            3 => tcvt(y, x, RoundMode::Ceil),
            4 => tcvt(y, x, RoundMode::Trunc),
            _ => tcvt(y, x, RoundMode::Odd),
        }
        tstore(rows.window(row, 0, 1, input.len()), y);
    }
}

/// For each input, the results of `Rint`, `Round`, `Floor`, `Ceil`, `Trunc` and `Odd`.
fn assert_converts<T: TileNumber, U: TileNumber>(table: &[(T, [U; 6])]) {
    let found = on_one_pe(|pe| {
        let output = pe.alloc::<U>(6 * table.len())?;
        conversions::launch::<T, U>(
            pe,
            1,
            &upload(pe, &Vec::from_iter(table.iter().map(|row| row.0)))?,
            &output,
        )?;
        output.read()
    });
    assert_eq!(found.unwrap(), matrix([6, table.len()], |mode, input| table[input].1[mode]));
}

#[test]
fn rounding_modes() {
    assert_converts::<f32, i8>(&[
        (2.5, [2, 3, 2, 3, 2, 3]),
        (-1.5, [-2, -2, -2, -1, -1, -1]),
        (4.0, [4; 6]),
        (1e9, [127; 6]),
        (f32::NAN, [0; 6]),
    ]);
    assert_converts::<f32, f32>(&[(-2.5, [-2.0, -3.0, -3.0, -2.0, -2.0, -3.0])]);
    assert_converts::<i32, u8>(&[(-3, [0; 6]), (300, [255; 6])]);
    // From 2048 on, an `f16` steps by 2.
    let halves = |row: [f32; 6]| row.map(f16::from_f32);
    let (tie, above) = (
        halves([2048.0, 2050.0, 2048.0, 2050.0, 2048.0, 2050.0]),
        halves([-2052.0, -2052.0, -2052.0, -2050.0, -2050.0, -2050.0]),
    );
    let huge = halves([f32::INFINITY, f32::INFINITY, 65504.0, f32::INFINITY, 65504.0, 65504.0]);
    assert_converts(&[(2049.0f32, tie), (-2051.5, above), (1e6, huge)]);
    assert_converts(&[(2049i32, tie), (1_000_000, huge)]);
    let (low, high) = (2f32.powi(60), 2f32.powi(60).next_up());
    assert_converts(&[((1i64 << 60) + (1 << 36) + 1, [high, high, low, high, low, high])]);
}

#[vector]
fn strides_and_indices(data: Gm<i16>, indices: Gm<u32>, output: Gm<i16>) {
    let (x, order) = (tile!(i16, 8, 4), tile!(u32, 1, 4));
    tload(x, data.tensor([2, 1, 2, 2, 3], [30, 0, 12, 1, 4]));
    tstore(output.column_major(8, 3), x);
    tload(order, indices);
    mgather(x, data.matrix(3, 20).transposed(), order);
    mscatter(output.at(24).matrix(6, 3), x, order);
    tstore_add(output.at(24).column_major(3, 6).transposed().window(0, 0, 2, 3), x);
}

#[test]
fn strided_and_indexed_access() {
    let found = on_one_pe(|pe| {
        let output = pe.alloc_zeroed(42)?;
        strides_and_indices::launch(
            pe,
            1,
            &upload(pe, &Vec::from_iter(0..60))?,
            &upload(pe, &[5, 1])?,
            &output,
        )?;
        output.read()
    });
    let mut expected =
        matrix([3, 8], |col, row| (row / 4 * 30 + row / 2 % 2 * 12 + row % 2 + col * 4) as i16);
    expected.extend([[5, 25, 45], [2, 42, 82], [0; 3], [0; 3], [0; 3], [5, 25, 45]].concat());
    assert_eq!(found.unwrap(), expected);
}

#[cube]
fn product<T: Factor>(c: Gm<T::Sum>, a: Gm<T>, b: Gm<T>) {
    let (a_whole, b_whole) = (tile!(T, 8, 16, Mat), tile!(T, 16, 8, Mat));
    let (left, right) = (tile!(T, 8, 8, Left), tile!(T, 8, 8, Right));
    let (first, both) = (tile!(T::Sum, 8, 8, Acc), tile!(T::Sum, 8, 8, Acc));
    tload(a_whole, a.matrix(ROWS, COLS));
    tload(b_whole, b.column_major(COLS, ROWS));
    for k in 0..2 {
        textract(left, a_whole, 0, 8 * k);
        textract(right, b_whole, 8 * k, 0);
        if k == 0 { tmatmul(first, left, right) } else { tmatmul_acc(both, first, left, right) }
    }
    tstore(c.matrix(ROWS, ROWS), both);
}

#[test]
fn products() {
    fn check<T: Factor<Sum: Rounded> + Rounded>() {
        let found = on_one_pe(|pe| {
            let [a, b] =
                [x_at, y_at].map(|at| matrix(WHOLE, |i, j| <T as Rounded>::from(at(i, j))));
            let c = pe.alloc(ROWS * ROWS)?;
            product::launch::<T>(pe, 1, &c, &upload(pe, &a)?, &upload(pe, &b)?)?;
            c.read()
        });
        let exact =
            |i, j| <T::Sum as Rounded>::from((0..COLS).map(|k| x_at(i, k) * y_at(j, k)).sum());
        assert_eq!(found.unwrap(), matrix([ROWS, ROWS], exact));
    }
    [check::<f32>, check::<f16>, check::<bf16>, check::<i8>].iter().for_each(|check| check());
}

/// `c = 2 a b`.
#[cube]
fn twice_the_product(c: Gm<f32>, a: Gm<f32>, b: Gm<f32>, m: usize, k: usize, n: usize) {
    let staged = (tile!(f32, 16, 16, Mat), tile!(f32, 16, 32, Mat));
    let (left, right) = (tile!(f32, 16, 16, Left), tile!(f32, 16, 32, Right));
    let sum = tile!(f32, 16, 32, Acc);
    tload(staged.0, a.matrix(m, k));
    tload(staged.1, b.matrix(k, n));
    tmov(left, staged.0);
    tmov(right, staged.1);
    tmatmul(sum, left, right);
    tmatmul_acc(sum, sum, left, right);
    tstore(c.matrix(m, n), sum);
}

#[test]
fn products_of_every_shape() {
    let shapes = (1..=16).flat_map(|m| [[m, 1, 16], [m, 7, 32], [m, 16, 16], [m, 4, 17]]);
    for [m, k, n] in shapes {
        let (a_at, b_at) = (|i, j| ((i * 5 + j) % 7) as f32, |i, j| ((i + j * 3) % 11) as f32);
        let found = on_one_pe(|pe| {
            let (a, b) = (upload(pe, &matrix([m, k], a_at))?, upload(pe, &matrix([k, n], b_at))?);
            let c = pe.alloc(m * n)?;
            twice_the_product::launch(pe, 1, &c, &a, &b, m, k, n)?;
            c.read()
        });
        let exact = |i, j| (0..k).map(|depth| 2.0 * a_at(i, depth) * b_at(depth, j)).sum::<f32>();
        assert_eq!(found.unwrap(), matrix([m, n], exact), "{m} x {k} x {n}");
    }
}

/// Four tiles of 80 KiB fit 192 KiB only because at most two are needed at once.
#[vector]
fn relay_through_tiles(data: Gm<u8>) {
    let kept = tile!(u8, 80, 1024);
    tload(kept, data);
    for _ in 0..2 {
        let first = tile!(u8, 80, 1024);
        tadd(first, kept, kept);
        tstore(data, first);
        let second = tile!(u8, 80, 1024);
        texpands(second, 99);
    }
    let last = tile!(u8, 80, 1024);
    tload(last, data);
    tadds(last, last, 1);
    tstore(data, last);
}

#[test]
fn dead_tiles_make_room_and_live_ones_keep_theirs() {
    let found = World::new(1).target(Target::Ascend910B).run_in_every_mode(|pe| {
        let data = upload(pe, &[3u8, 4])?;
        relay_through_tiles::launch(pe, 1, &data)?;
        data.read()
    });
    assert_eq!(found.unwrap(), [[7, 9]]);
}

#[cube]
fn fourth_power(data: Gm<f16>) {
    let (staged, sum) = (tile!(f16, 8, 8, Mat), tile!(f32, 8, 8, Acc));
    let (left, right) = (tile!(f16, 8, 8, Left), tile!(f16, 8, 8, Right));
    tload(staged, data.matrix(2, 2));
    for _ in 0..2 {
        tmov(left, staged);
        tmov(right, staged);
        tmatmul(sum, left, right);
        tmov(staged, sum);
    }
    tstore_add(data.matrix(2, 2), sum);
}

#[test]
fn an_accumulator_converts_on_its_way_to_l1_and_to_memory() {
    let found = on_one_pe(|pe| {
        let data = upload(pe, &[1.0, 1.0, 1.0, 0.0].map(f16::from_f32))?;
        fourth_power::launch(pe, 1, &data)?;
        data.read()
    });
    assert_eq!(found.unwrap(), [5.0 + 1.0, 3.0 + 1.0, 3.0 + 1.0, 2.0].map(f16::from_f32));
}
