//! Sorts and merges, against the stable sort of the standard library.

use super::*;

type Record = (f32, u32);

/// Many ties, both zeros and both infinities.
fn value(i: usize, j: usize) -> f32 {
    [f32::NEG_INFINITY, -7.5, -0.25, -0.0, 0.0, 1.0, 1.5, 300.0, f32::INFINITY]
        [noise(i, j) as usize % 9]
}

fn sorted(records: impl IntoIterator<Item = Record>) -> Vec<Record> {
    let mut records = Vec::from_iter(records);
    records.sort_by(|x, y| y.0.partial_cmp(&x.0).unwrap());
    records
}

/// List `i`, whose indices tell it from the others.
fn list(i: usize, len: usize) -> Vec<Record> {
    sorted((0..len).map(|j| (value(i, j), (1000 * i + j) as u32)))
}

fn runs(i: usize, cols: usize, first_index: usize) -> Vec<Record> {
    let record =
        |j| if j < cols { (value(i, j), (first_index + j) as u32) } else { (f32::NEG_INFINITY, 0) };
    (0..cols).step_by(32).flat_map(|start| sorted((start..start + 32).map(record))).collect()
}

fn records<T: Rounded>(rows: &[Vec<Record>]) -> Matrix {
    let words = matrix([rows.len(), 2 * rows[0].len()], |i, j| {
        let ((value, index), mut bytes) = (rows[i][j / 2], [0; 4]);
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&T::of(value)));
        if j % 2 == 0 { u32::from_le_bytes(bytes) } else { index }
    });
    Matrix { shape: [rows.len(), rows[0].len() * 8 / size_of::<T>()], ..words }
}

const LENGTHS: [usize; 4] = [37, 5, 64, 1];

fn merged(lists: usize) -> Vec<Record> {
    sorted((0..lists).flat_map(|i| list(i, LENGTHS[i])))
}

cases! {
    runs_of_32: vector [f32 f16], |io| {
        let (x, own, common, d) = (load(io, tile!(T, 4, 96)), load(io, tile!(u32, 4, 96)), tile!(u32, 1, 96), tile!(T, 4, 384));
        tsort32(d, x, own); show(io, d);
        x.set_valid(3, 41); tci(common, 7); tsort32(d, x, common); show(io, d);
    } [numbers::<T>([3, 96], value), matrix([3, 96], |i, j| (100 * i + j) as u32)]
        => [records::<T>(&[0, 1, 2].map(|i| runs(i, 96, 100 * i))), records::<T>(&[0, 1, 2].map(|i| runs(i, 41, 7)))];

    a_whole_sort_is_stable: vector [f32 f16], |io| {
        let (x, indices, ping, pong) = (load(io, tile!(T, 1, 512)), tile!(u32, 1, 512), tile!(T, 1, 2048), tile!(T, 1, 2048));
        tci(indices, 0); tsort32(ping, x, indices);
        tmrgsort(pong, ping, const { 256 / size_of::<T>() }); show(io, pong);
        tmrgsort(ping, pong, const { 1024 / size_of::<T>() }); show(io, ping);
        tgather_cols(x, ping, const { if size_of::<T>() == 4 { Pattern::P0101 } else { Pattern::P0001 } }); show(io, x);
    } [numbers::<T>([1, 512], value)] => {
        let all = list(0, 512);
        [records::<T>(&[runs(0, 512, 0).chunks(128).flat_map(|it| sorted(it.to_vec())).collect()]), records::<T>(&[all.clone()]), numbers::<T>([1, 512], |_, j| all[j].0)]
    };

    lists: vector [f32 f16], |io| {
        let (a, b, c, e) = (load(io, tile!(T, 1, 256)), load(io, tile!(T, 1, 32)), load(io, tile!(T, 1, 256)), load(io, tile!(T, 1, 16)));
        let (d, counts) = (tile!(T, 1, 512), tile!(u16, 1, 16));
        tmrgsort_lists(d, (a, b)); show(io, d); tmrgsort_lists(d, (a, b, c)); show(io, d);
        tmrgsort_lists(d, (a, b, c, e)); show(io, d);
        tmrgsort_until_empty(d, counts, (a, b, c)); show(io, d); show(io, counts);
        e.set_valid(1, 0); tmrgsort_lists(b, (a, b, e)); show(io, b);
    } [0, 1, 2, 3].map(|i| records::<T>(&[list(i, LENGTHS[i])])) => {
        let all = merged(3);
        let taken = |len: usize| [0, 1, 2, 3].map(|i| all[..len].iter().filter(|it| it.1 / 1000 == i).count() as u16);
        let len = (0..).find(|&len| (0..3).any(|i| taken(len)[i] as usize == LENGTHS[i])).unwrap();
        [
            records::<T>(&[merged(2)]), records::<T>(&[merged(3)]), records::<T>(&[merged(4)]),
            records::<T>(&[all[..len].to_vec()]), row(&taken(len)), records::<T>(&[merged(2)[..4 * size_of::<T>()].to_vec()]),
        ]
    };
}
