//! Quantisation on a vector core.

use super::*;

fn scale(i: usize, _: usize) -> f32 {
    [0.5, -1.5, 40.0, 0.1, 0.0][i]
}

/// Each group has its own magnitude, and a largest element of 8 times that.
fn grouped(line: usize, n: usize) -> f32 {
    x_at(line, n) * 2f32.powi(exponent(line, n / 32))
}

fn exponent(line: usize, group: usize) -> i32 {
    (line % 5 * 3) as i32 - 5 * group as i32
}

/// A group for each of these magnitudes, of which the rest is 0.
const EDGES: [f32; 7] = [500.0, 448.0, 0.0, f32::NAN, f32::NEG_INFINITY, 1e-40, f32::MAX];

fn edge_codes(first: [u8; 7]) -> Matrix {
    matrix([7, 32], |i, j| if j == 0 || EDGES[i].is_nan() { first[i] } else { 0 })
}

cases! {
    integers: vector [i8 i16], |io| {
        let (x, scales, offsets) = (load(io, tile!(f32, 8, 32)), load(io, tile!(f32, 8, 1)), load(io, tile!(f32, 8, 1)));
        let (signed, unsigned) = (tile!(i8, 8, 32), tile!(u8, 8, 32));
        tquant(signed, x, scales); show(io, signed); tquant_offset(unsigned, x, scales, offsets); show(io, unsigned);
        tdequant(x, load(io, tile!(T, 8, 32)), scales, offsets); show(io, x);
    } [matrix(PART, x_at), matrix([ROWS, 1], scale), matrix([ROWS, 1], y_at), matrix(PART, |i, j| noise(i, j) as T)] => [
        matrix(PART, |i, j| (x_at(i, j) * scale(i, 0)).round_ties_even() as i8),
        matrix(PART, |i, j| (x_at(i, j) * scale(i, 0) + y_at(i, 0)).round_ties_even() as u8),
        matrix(PART, |i, j| (noise(i, j) as T as f32 - y_at(i, 0)) * scale(i, 0)),
    ];

    mx_edges: vector [f32], |io| {
        let (x, d, scales) = (load(io, tile!(f32, 8, 64)), tile!(f8e4m3, 8, 64), tile!(f8e8m0, 8, 32));
        tquant_mx(d, scales, x, MxRule::Ocp); show(io, scales); show(io, d);
        tquant_mx(d, scales, x, MxRule::Nv); show(io, scales); show(io, d);
    } [matrix([7, 32], |i, j| if j == 0 { EDGES[i] } else { 0.0 })] => [
        matrix([7, 1], |i, _| [127u8, 127, 0, 255, 247, 0, 246][i]), edge_codes([0x7e, 0x7e, 0, 0x7f, 0xfe, 0x09, 0x7e]),
        matrix([7, 1], |i, _| [128u8, 127, 0, 255, 254, 0, 247][i]), edge_codes([0x78, 0x7e, 0, 0x7f, 0xfe, 0x09, 0x78]),
    ];

    mx_groups: vector [f16 bf16], |io| {
        let (x, bytes, pairs, scales) = (load(io, tile!(T, 8, 128)), tile!(f8e4m3, 8, 128), tile!(f4e2m1x2, 8, 64), tile!(f8e8m0, 8, 32));
        tquant_mx(bytes, scales, x, MxRule::Ocp); show(io, scales); show(io, bytes);
        tquant_mx(pairs, scales, x, MxRule::Nv); show(io, scales); show(io, pairs);
        let (x, bytes, scales) = (load(io, tile!(T, 96, 32)), tile!(f8e4m3, 96, 32), tile!(f8e8m0, 3, 32));
        tquant_mx_cols(bytes, scales, x, MxRule::Ocp); show(io, scales); show(io, bytes);
    } [numbers::<T>([ROWS, 96], grouped), numbers::<T>([64, COLS], |i, j| grouped(j, i))] => [
        matrix([ROWS, 3], |i, g| (127 + 3 - 8 + exponent(i, g)) as u8), numbers::<f8e4m3>([ROWS, 96], |i, j| 32.0 * x_at(i, j)),
        matrix([ROWS, 3], |i, g| (127 + 1 + exponent(i, g)) as u8), matrix([ROWS, 48], |i, j| f4e2m1x2::from_f32([0, 1].map(|n| x_at(i, 2 * j + n) / 2.0))),
        matrix([2, COLS], |g, j| (127 + 3 - 8 + exponent(j, g)) as u8), numbers::<f8e4m3>([64, COLS], |i, j| 32.0 * x_at(j, i)),
    ];
}
