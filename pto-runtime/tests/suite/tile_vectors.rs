//! Tile instructions on shapes that fill the host's vectors and leave a rest, against plain loops.

use pto_runtime::prelude::*;

use crate::oracle::{Sample, upload};

fn alone<T: Send>(program: impl Fn(&Pe) -> Result<T> + Sync) -> T {
    World::new(1).run(program).unwrap().remove(0)
}

/// `c = 2 * a * b[0] + a * b[1]`. The right tile is used again unchanged, and then overwritten.
#[cube]
fn three_products<T: Factor>(c: Gm<T::Sum>, a: Gm<T>, b: Gm<T>, m: usize, k: usize, n: usize) {
    let (a_staged, b_staged) = (tile!(T, 16, 64, Mat), tile!(T, 64, 128, Mat));
    let (left, right, sum) =
        (tile!(T, 16, 64, Left), tile!(T, 64, 128, Right), tile!(T::Sum, 16, 128, Acc));
    tload(a_staged, a.matrix(m, k));
    tmov(left, a_staged);
    tload(b_staged, b.matrix(k, n));
    tmov(right, b_staged);
    tmatmul(sum, left, right);
    tmatmul_acc(sum, sum, left, right);
    tload(b_staged, b.at(k * n).matrix(k, n));
    tmov(right, b_staged);
    tmatmul_acc(sum, sum, left, right);
    tstore(c.matrix(m, n), sum);
}

#[test]
fn products_with_every_panel() {
    fn check<T: Factor<Sum: Into<f64>>>(narrow: fn(i8) -> T) {
        let mut random = fastrand::Rng::with_seed(1);
        for [m, k, n] in [[16, 64, 128], [13, 37, 112], [5, 2, 48], [7, 3, 100]] {
            let [a, b] =
                [m * k, 2 * k * n].map(|len| Vec::from_iter((0..len).map(|_| random.i8(..))));
            let found = alone(|pe| {
                let [a, b] =
                    [&a, &b].map(|x| upload(pe, &Vec::from_iter(x.iter().copied().map(narrow))));
                let c = pe.alloc(m * n)?;
                three_products::launch::<T>(pe, 1, &c, &a?, &b?, m, k, n)?;
                Ok(Vec::from_iter(c.read()?.into_iter().map(Into::<f64>::into)))
            });
            let term = |i: usize, depth: usize, j: usize| {
                f64::from(a[i * k + depth])
                    * (2.0 * f64::from(b[depth * n + j]) + f64::from(b[(k + depth) * n + j]))
            };
            let expected =
                (0..m * n).map(|at| (0..k).map(|depth| term(at / n, depth, at % n)).sum::<f64>());
            assert_eq!(found, Vec::from_iter(expected), "{m} x {k} x {n}");
        }
    }
    check::<i8>(|x| x);
    check::<f32>(f32::from);
    check::<f16>(f16::from);
    check::<bf16>(bf16::from);
}

#[test]
fn transposes_of_every_size_also_in_place() {
    #[vector]
    fn transpose<T: TileNumber>(y: Gm<T>, x: Gm<T>, rows: usize, cols: usize) {
        let (source, target) = (tile!(T, 48, 48), tile!(T, 48, 48));
        tload(source, x.matrix(rows, cols));
        ttrans(target, source);
        tstore(y.matrix(cols, rows), target);
        ttrans(source, source);
        tstore(y.at(rows * cols).matrix(cols, rows), source);
    }
    fn check<T: TileNumber + PartialEq + std::fmt::Debug>(number: fn(usize) -> T) {
        for [rows, cols] in [[48, 48], [27, 43], [3, 9]] {
            let found = alone(|pe| {
                let (x, y) = (
                    upload(pe, &Vec::from_iter((0..rows * cols).map(number)))?,
                    pe.alloc(2 * rows * cols)?,
                );
                transpose::launch::<T>(pe, 1, &y, &x, rows, cols)?;
                y.read()
            });
            assert_eq!(
                found,
                Vec::from_iter((0..rows * cols).map(|at| number(at % rows * cols + at / rows)))
                    .repeat(2)
            );
        }
    }
    check(|n| n as u8);
    check(|n| n as i16);
    check(|n| n as f32);
    check(|n| n as i64);
}

#[test]
fn long_rows_are_reduced_and_combined_in_place() {
    #[vector]
    fn combine(y: Gm<f16>, lines: Gm<f16>, x: Gm<f16>, rows: usize, cols: usize) {
        let (tile, other, each) = (tile!(f16, 11, 2304), tile!(f16, 1, 2304), tile!(f16, 11, 1));
        tload(tile, x.matrix(rows, cols));
        trowsum(each, tile);
        tstore(lines.matrix(rows, 1), each);
        trowmax(each, tile);
        trowexpandsub(tile, tile, each);
        tload(other, x.slice(0, cols));
        tcolexpandadd(tile, tile, other);
        tstore(y.matrix(rows, cols), tile);
    }
    let mut random = fastrand::Rng::with_seed(2);
    let (rows, cols) = (11, 2077);
    let x = Vec::from_iter((0..rows * cols).map(|_| f16::from_f32(random.f32() - 0.4)));
    let found = alone(|pe| {
        let (y, lines) = (pe.alloc(x.len())?, pe.alloc(rows)?);
        combine::launch(pe, 1, &y, &lines, &upload(pe, &x)?, rows, cols)?;
        Ok((y.read()?, lines.read()?))
    });
    let sums = x.chunks(cols).map(|row| f16::from_f32(row.iter().map(|x| x.to_f32()).sum()));
    let shifted = x.chunks(cols).flat_map(|row| {
        let greatest = row.iter().copied().fold(f16::MIN, f16::max);
        row.iter().zip(&x).map(move |(&own, &first)| own - greatest + first)
    });
    assert_eq!(found, (shifted.collect(), sums.collect()));
}

#[test]
fn a_rows_greatest_ignores_nan_and_keeps_the_first_zero() {
    #[vector]
    fn greatest(y: Gm<f32>, x: Gm<f32>) {
        let (tile, each) = (tile!(f32, 3, 72), tile!(f32, 3, 1));
        tload(tile, x.matrix(3, 72));
        trowmax(each, tile);
        tstore(y.matrix(3, 1), each);
    }
    let mut x = [[-5f32; 72]; 3];
    (x[0][0], x[0][40], x[1][3], x[1][35], x[2][31], x[2][32]) =
        (f32::NAN, 2.0, f32::NAN, 3.0, -0.0, 0.0);
    let found = alone(|pe| {
        let y = pe.alloc(3)?;
        greatest::launch(pe, 1, &y, &upload(pe, x.as_flattened())?)?;
        y.read()
    });
    assert_eq!(
        Vec::from_iter(found.into_iter().map(f32::to_bits)),
        [2.0, 3.0, -0.0].map(f32::to_bits)
    );
}

#[test]
fn floats_saturate_as_a_cast_does() {
    #[vector]
    fn convert<T: TileNumber>(y: Gm<T>, x: Gm<f32>) {
        let (floats, integers) = (tile!(f32, 1, 104), tile!(T, 1, 104));
        tload(floats, x);
        tcvt(integers, floats, RoundMode::Round);
        tstore(y, integers);
    }
    let mut random = fastrand::Rng::with_seed(3);
    let edges =
        f32::edges().into_iter().chain([2147483648.0, 2147483520.0, -2147483648.0, 127.5, -128.5]);
    let x =
        Vec::from_iter(edges.chain(std::iter::repeat_with(|| f32::random(&mut random))).take(101));
    macro_rules! check {
        ($($ty:ident)*) => {$(
            let found = alone(|pe| {
                let y = pe.alloc(x.len())?;
                convert::launch::<$ty>(pe, 1, &y, &upload(pe, &x)?)?;
                y.read()
            });
            assert_eq!(found, Vec::from_iter(x.iter().map(|x| x.round() as $ty)));
        )*};
    }
    check!(i8 u8 i16 u16 i32 u32 i64);
}
