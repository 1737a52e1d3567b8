//! The forms of a product, and the fix pipe. All sums are exact, so their order does not matter.

use super::*;

#[device(cube)]
fn fetch<T: TileElement, const R: usize, const C: usize>(
    io: Io,
    tile: Tile<T, R, C, Mat>,
) -> Tile<T, R, C, Mat> {
    tload(tile, input::<T>(io));
    tile
}

#[device(cube)]
fn show_sums<T: TileElement, const R: usize, const C: usize>(io: Io, sums: Tile<T, R, C, Acc>) {
    tstore(output::<T>(io, sums.valid_rows(), sums.valid_cols()), sums);
}

/// Nothing stores from `Mat`, so the tile is multiplied by an identity, which is the next input.
#[device(cube)]
fn show_bytes(io: Io, tile: Tile<i8, 32, 32, Mat>) {
    let (a, b, sums) = (tile!(i8, 32, 32, Left), tile!(i8, 32, 32, Right), tile!(i32, 32, 32, Acc));
    tmov(a, tile);
    tmov(b, fetch(io, tile!(i8, 32, 32, Mat)));
    tmatmul(sums, a, b);
    show_sums(io, sums);
}

fn identity<T: Rounded>(side: usize) -> Matrix {
    numbers::<T>([side; 2], |i, j| (i == j).into())
}

fn bias(_: usize, j: usize) -> f32 {
    j as f32 - 9.0
}

/// The results of a product, of one with itself as the addend and of one with a bias; then the same for one row.
fn forms<T: Rounded>(depth: usize, term: impl Fn(usize, usize, usize) -> f32) -> Vec<Matrix> {
    let sum = |i, j| (0..depth).fold(0.0, |sum, k| sum + term(i, k, j));
    let of_rows = |rows| {
        let shape = [rows, COLS];
        [
            numbers::<T>(shape, sum),
            numbers::<T>(shape, |i, j| 2.0 * sum(i, j)),
            numbers::<T>(shape, |i, j| sum(i, j) + bias(0, j)),
        ]
    };
    [ROWS, 1].into_iter().flat_map(of_rows).collect()
}

/// What every type of 8 or 4 bits holds.
fn small(i: usize, j: usize) -> f32 {
    [-1.5, -1.0, 0.0, 0.5, 1.0, 1.5][noise(i, j) as usize % 6]
}

fn scale(i: usize, j: usize) -> f8e8m0 {
    f8e8m0::from_bits(125 + (noise(i, j + 500) % 5) as u8)
}

fn scaled_term(i: usize, k: usize, j: usize) -> f32 {
    small(i, k) * scale(i, k / 32).to_f32() * small(k, j) * scale(k / 32, j).to_f32()
}

/// The other type that an operand mixes with.
trait Mixes {
    type With;
}

impl Mixes for f8e4m3 {
    type With = f8e5m2;
}
impl Mixes for f8e5m2 {
    type With = f8e5m2;
}
impl Mixes for hif8 {
    type With = hif8;
}
impl Mixes for f16 {
    type With = f16;
}
impl Mixes for i8 {
    type With = i8;
}
impl Mixes for f4e2m1x2 {
    type With = f4e1m2x2;
}

type With<T> = <T as Mixes>::With;
type Sum<T> = <T as Multiplicand>::Accumulator;

fn word(scale: f32, offset: i32, is_signed: bool) -> u64 {
    scale.to_bits() as u64 | (offset as u64 & 0x1ff) << 37 | (is_signed as u64) << 46
}

fn to_byte(x: f32, scale: f32, offset: i32) -> f32 {
    (x * scale).clamp(-256.0, 255.0).round_ties_even() + offset as f32
}

fn by_column(i: usize, j: usize, word: usize) -> f32 {
    to_byte(x_at(i, j), 1.5 * word as f32, 3 - word as i32).clamp(-128.0, 127.0)
}

cases! {
    plain: cube [f16 i8 f8e4m3 f8e5m2 hif8], |io| {
        let (a, b, row, c) = (tile!(T, 32, 64, Left), tile!(With<T>, 64, 32, Right), tile!(Sum<T>, 1, 32, Bias), tile!(Sum<T>, 32, 32, Acc));
        tmov(a, fetch(io, tile!(T, 32, 64, Mat))); tmov(b, fetch(io, tile!(With<T>, 64, 32, Mat))); tmov(row, fetch(io, tile!(Sum<T>, 1, 32, Mat)));
        tmatmul(c, a, b); show_sums(io, c); tmatmul_acc(c, c, a, b); show_sums(io, c); tmatmul_bias(c, a, b, row); show_sums(io, c);
        tgemv(c, a, b); show_sums(io, c); tgemv_acc(c, c, a, b); show_sums(io, c); tgemv_bias(c, a, b, row); show_sums(io, c);
    } [numbers::<T>([ROWS, 37], x_at), numbers::<With<T>>([37, COLS], y_at), numbers::<Sum<T>>([1, COLS], bias)]
        => forms::<Sum<T>>(37, |i, k, j| x_at(i, k) * y_at(k, j));

    // The depth ends inside a group.
    scaled_bytes: cube [f8e4m3], |io| {
        let (a, b, row, c) = (tile!(T, 32, 128, Left), tile!(With<T>, 128, 32, Right), tile!(f32, 1, 32, Bias), tile!(f32, 32, 32, Acc));
        let (sa, sb) = (tile!(f8e8m0, 32, 4, ScaleLeft), tile!(f8e8m0, 4, 32, ScaleRight));
        tmov(a, fetch(io, tile!(T, 32, 128, Mat))); tmov(b, fetch(io, tile!(With<T>, 128, 32, Mat))); tmov_bias(row, fetch(io, tile!(f16, 1, 32, Mat)));
        tmov(sa, fetch(io, tile!(f8e8m0, 32, 4, Mat))); tmov(sb, fetch(io, tile!(f8e8m0, 4, 32, Mat)));
        tmatmul_mx(c, a, sa, b, sb); show_sums(io, c); tmatmul_mx_acc(c, c, a, sa, b, sb); show_sums(io, c); tmatmul_mx_bias(c, a, sa, b, sb, row); show_sums(io, c);
        tgemv_mx(c, a, sa, b, sb); show_sums(io, c); tgemv_mx_acc(c, c, a, sa, b, sb); show_sums(io, c); tgemv_mx_bias(c, a, sa, b, sb, row); show_sums(io, c);
    } [numbers::<T>([ROWS, 75], small), numbers::<With<T>>([75, COLS], small), numbers::<f16>([1, COLS], bias), matrix([ROWS, 3], scale), matrix([3, COLS], scale)]
        => forms::<f32>(75, scaled_term);

    no_depth: cube [f4e2m1x2], |io| {
        let (a, b, row, c) = (tile!(T, 32, 32, Left), tile!(T, 32, 32, Right), tile!(f32, 1, 32, Bias), tile!(f32, 32, 32, Acc));
        let (sa, sb) = (tile!(f8e8m0, 32, 2, ScaleLeft), tile!(f8e8m0, 2, 32, ScaleRight));
        tmov(row, fetch(io, tile!(f32, 1, 32, Mat))); a.set_valid(ROWS, 0); b.set_valid(0, COLS);
        tmatmul_mx_bias(c, a, sa, b, sb, row); show_sums(io, c); tmatmul_mx(c, a, sa, b, sb); show_sums(io, c);
    } [matrix([1, COLS], bias)] => [matrix(PART, bias), matrix(PART, |_, _| 0f32)];

    // The same tiles get new contents, which a cache of the packed right factor must not hide.
    scaled_steps: cube [f8e4m3], |io| {
        let (a, b, c) = (tile!(T, 32, 64, Left), tile!(T, 64, 64, Right), tile!(f32, 32, 64, Acc));
        let (sa, sb) = (tile!(f8e8m0, 32, 2, ScaleLeft), tile!(f8e8m0, 2, 64, ScaleRight));
        tmov(a, fetch(io, tile!(T, 32, 64, Mat))); tmov(sa, fetch(io, tile!(f8e8m0, 32, 2, Mat))); tmov(b, fetch(io, tile!(T, 64, 64, Mat)));
        for _ in 0..2 {
            tmov(sb, fetch(io, tile!(f8e8m0, 2, 64, Mat)));
            tmatmul_mx(c, a, sa, b, sb); show_sums(io, c);
        }
    } [numbers::<T>([32, 64], small), matrix([32, 2], scale), numbers::<T>([64, 64], small), matrix([2, 64], scale), matrix([2, 64], |g, j| scale(g, j).to_bits() + 1)]
        => [1.0, 2.0].map(|times| matrix([32, 64], |i, j| times * (0..64).fold(0.0, |sum, k| sum + scaled_term(i, k, j))));

    scaled_pairs: cube [f4e2m1x2], |io| {
        let (a, b, row, c) = (tile!(T, 32, 64, Left), tile!(With<T>, 64, 32, Right), tile!(f32, 1, 32, Bias), tile!(f32, 32, 32, Acc));
        let (sa, sb) = (tile!(f8e8m0, 32, 4, ScaleLeft), tile!(f8e8m0, 4, 32, ScaleRight));
        tmov(a, fetch(io, tile!(T, 32, 64, Mat))); tmov(b, fetch(io, tile!(With<T>, 64, 32, Mat))); tmov_bias(row, fetch(io, tile!(bf16, 1, 32, Mat)));
        tmov(sa, fetch(io, tile!(f8e8m0, 32, 4, Mat))); tmov(sb, fetch(io, tile!(f8e8m0, 4, 32, Mat)));
        tmatmul_mx(c, a, sa, b, sb); show_sums(io, c); tmatmul_mx_acc(c, c, a, sa, b, sb); show_sums(io, c); tmatmul_mx_bias(c, a, sa, b, sb, row); show_sums(io, c);
        tgemv_mx(c, a, sa, b, sb); show_sums(io, c);
    } [
        matrix([ROWS, 37], |i, k| T::from_f32([0, 1].map(|n| small(i, 2 * k + n)))),
        matrix([37, COLS], |k, j| f4e1m2x2::from_f32([0, 1].map(|n| small(2 * k + n, j)))),
        numbers::<bf16>([1, COLS], bias), matrix([ROWS, 4], scale), matrix([4, COLS], scale),
    ] => forms::<f32>(74, scaled_term)[..4];

    fix_pipe_to_bytes: cube [f16 i8], |io| {
        let (a, b, c, words) = (tile!(T, 32, 32, Left), tile!(T, 32, 32, Right), tile!(Sum<T>, 32, 32, Acc), tile!(u64, 1, 32, Scaling));
        tmov(a, fetch(io, tile!(T, 32, 32, Mat))); tmov(b, fetch(io, tile!(T, 32, 32, Mat))); tmov(words, fetch(io, tile!(u64, 1, 32, Mat)));
        tmatmul(c, a, b);
        tstore_fp(output::<i8>(io, ROWS, COLS), c, quant_word::<i8>(50.0, -200), Activation::None);
        tstore_fp(output::<u8>(io, ROWS, COLS), c, quant_word::<u8>(0.5001, 1), Activation::None);
        tstore_fp(output::<i8>(io, ROWS, COLS), c, words, Activation::None);
        let twice = output::<f16>(io, ROWS, COLS);
        tstore_fp(twice, c, quant_word::<f16>(0.25, 0), Activation::Relu);
        tstore_add_fp(twice, c, quant_word::<f16>(2.0, 0), Activation::None);
        tstore_fp(output::<f16>(io, ROWS, COLS), c, quant_word::<f16>(16384.0, 0), Activation::None);
        let bytes = tile!(i8, 32, 32, Mat);
        textract_fp(bytes, c, 1, 2, words, Activation::None); show_bytes(io, bytes);
        tmov_fp(bytes, c, quant_word::<i8>(-2.0, 0), Activation::Relu);
        c.set_valid(2, 3); tinsert_fp(bytes, c, 3, 4, words, Activation::None); show_bytes(io, bytes);
    } [
        numbers::<T>(PART, x_at), identity::<T>(COLS), matrix([1, COLS], |_, j| word(1.5 * j as f32, 3 - j as i32, true)),
        identity::<i8>(COLS - 2), identity::<i8>(COLS),
    ] => [
        numbers::<i8>(PART, |i, j| to_byte(x_at(i, j), 50.0, -200)), numbers::<u8>(PART, |i, j| to_byte(x_at(i, j), 0.5, 1)),
        numbers::<i8>(PART, |i, j| by_column(i, j, j)), numbers::<f16>(PART, |i, j| x_at(i, j).max(0.0) / 4.0 + 2.0 * x_at(i, j)),
        numbers::<f16>(PART, |i, j| (16384.0 * x_at(i, j)).clamp(-65504.0, 65504.0)),
        numbers::<i32>([ROWS - 1, COLS - 2], |i, j| by_column(i + 1, j + 2, j)),
        numbers::<i32>(PART, |i, j| if i >= 3 && (4..7).contains(&j) { by_column(i - 3, j - 4, j - 4) } else { (-2.0 * x_at(i, j)).max(0.0) }),
    ];

    fix_pipe_to_floats: cube [f32], |io| {
        let (a, b, c) = (tile!(T, 32, 32, Left), tile!(T, 32, 32, Right), tile!(T, 32, 32, Acc));
        tmov(a, fetch(io, tile!(T, 32, 32, Mat))); tmov(b, fetch(io, tile!(T, 32, 32, Mat)));
        tmatmul(c, a, b);
        tstore_fp(output::<f32>(io, ROWS, COLS), c, (), Activation::Relu);
        tstore_fp(output::<bf16>(io, ROWS, COLS), c, (), Activation::None);
        tstore_fp(output::<f8e4m3>(io, ROWS, COLS), c, quant_word::<f8e4m3>(70.0, 0), Activation::None);
        tstore_fp(output::<hif8>(io, ROWS, COLS), c, quant_word::<hif8>(70.0, 0), Activation::Relu);
    } [matrix(PART, x_at), identity::<T>(COLS)] => [
        matrix(PART, |i, j| x_at(i, j).max(0.0)), numbers::<bf16>(PART, x_at),
        numbers::<f8e4m3>(PART, |i, j| 70.0 * x_at(i, j)), numbers::<hif8>(PART, |i, j| 70.0 * x_at(i, j).max(0.0)),
    ];

    fix_pipe_of_integers: cube [i8], |io| {
        let (a, b, c) = (tile!(T, 32, 32, Left), tile!(T, 32, 32, Right), tile!(i32, 32, 32, Acc));
        tmov(a, fetch(io, tile!(T, 32, 32, Mat))); tmov(b, fetch(io, tile!(T, 32, 32, Mat)));
        tmatmul(c, a, b);
        tstore_fp(output::<i32>(io, ROWS, COLS), c, (), Activation::Relu);
        tstore_fp(output::<i16>(io, ROWS, COLS), c, 1u64 << 32, Activation::None);
    } [numbers::<T>(PART, x_at), identity::<T>(COLS)]
        => [numbers::<i32>(PART, |i, j| x_at(i, j).max(0.0)), matrix(PART, |i, j| x_at(i, j) as i16 >> 2)];
}
