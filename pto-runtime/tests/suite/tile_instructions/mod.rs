//! Tile instructions against plain Rust and published vectors, mostly on valid regions that do not fill their tiles.

use std::fmt::Debug;

use bytemuck::Pod;
use pto_runtime::Ir;
use pto_runtime::kernel::{fixpipe::*, fused::*, indexing::*, quant::*, sorting::*};
use pto_runtime::prelude::*;

use crate::oracle::{InModes, upload};

/// `name: core [types], |io| { body } inputs => outputs;` is a test for each type `T`. The body takes
/// the inputs in order with `load` or `fetch`, and gives the outputs in order with `show` or `output`.
macro_rules! cases {
    ($($name:ident: $core:ident $types:tt, |$io:ident| $body:block $inputs:expr => $outputs:expr;)*) => {$(
        #[test]
        fn $name() {
            cases!(@each $core $types $io $body $inputs, $outputs);
        }
    )*};
    (@each $core:ident [$($t:ident)*] $io:ident $body:block $inputs:expr, $outputs:expr) => {$({
        #[allow(dead_code)]
        type T = $t;
        #[$core(target = Ascend950)]
        fn kernel(shapes: Gm<usize>, data: Gm<u8>) {
            let $io = (shapes, data);
            $body
        }
        compare(stringify!($t), kernel::ir(), &$inputs, &$outputs);
    })*};
}

mod aliases;
mod arithmetic;
mod arrangement;
mod chip_rules;
mod faults;
mod products;
mod quantisation;
mod sorting;

/// The bytes that each input and each output has room for.
const SLOT: usize = 8192;

/// Two counters and then each slot's shape, and the slots.
type Io = (Gm<usize>, Gm<u8>);

#[device]
fn input<T: TileElement>((shapes, data): Io) -> View<Gm<T>> {
    let slot = shapes[0];
    shapes[0] += 1;
    data.at(slot * SLOT).cast::<T>().matrix(shapes[2 + 2 * slot], shapes[3 + 2 * slot])
}

#[device]
fn output<T: TileElement>((shapes, data): Io, rows: usize, cols: usize) -> View<Gm<T>> {
    let slot = shapes[1];
    shapes[1] += 1;
    (shapes[2 + 2 * slot], shapes[3 + 2 * slot]) = (rows, cols);
    data.at(slot * SLOT).cast::<T>().matrix(rows, cols)
}

#[device(vector)]
fn load<T: TileElement, const R: usize, const C: usize>(
    io: Io,
    tile: Tile<T, R, C>,
) -> Tile<T, R, C> {
    tload(tile, input::<T>(io));
    tile
}

#[device(vector)]
fn show<T: TileElement, const R: usize, const C: usize>(io: Io, tile: Tile<T, R, C>) {
    tstore(output::<T>(io, tile.valid_rows(), tile.valid_cols()), tile);
}

#[device(vector)]
fn filled<T: TileNumber, const R: usize, const C: usize>(value: T) -> Tile<T, R, C> {
    let tile = tile!(T, R, C);
    texpands(tile, value);
    tile
}

/// Fills a tile of a cube core by way of `staged`.
#[device(cube)]
fn fill_from<T: TileElement, const R: usize, const C: usize, B: TileBank>(
    tile: Tile<T, R, C, B>,
    staged: Tile<T, R, C, Mat>,
    data: Gm<u8>,
) -> Tile<T, R, C, B>
where
    Mat: MovesTo<B>,
{
    tload(staged, data.cast::<T>().matrix(R, C));
    tmov(tile, staged);
    tile
}

struct Matrix {
    shape: [usize; 2],
    bytes: Vec<u8>,
    /// As text, one NaN equals another, and the two zeros differ.
    text: fn(&[u8]) -> String,
}

fn matrix<T: Pod + Debug>(
    shape @ [rows, cols]: [usize; 2],
    element: impl Fn(usize, usize) -> T,
) -> Matrix {
    let elements: Vec<T> = (0..rows * cols).map(|n| element(n / cols, n % cols)).collect();
    let text = |bytes: &[u8]| format!("{:?}", bytemuck::pod_collect_to_vec::<u8, T>(bytes));
    Matrix { shape, bytes: bytemuck::cast_slice(&elements).to_vec(), text }
}

fn row<T: Pod + Debug>(elements: &[T]) -> Matrix {
    matrix([1, elements.len()], |_, j| elements[j])
}

trait Rounded: Pod + Debug {
    fn of(value: f32) -> Self;
}

macro_rules! rounded {
    ($($t:ident)*; $($float:ident)*) => {
        $(impl Rounded for $t { fn of(value: f32) -> Self { value as $t } })*
        $(impl Rounded for $float { fn of(value: f32) -> Self { $float::from_f32(value) } })*
    };
}

rounded!(f32 i8 u8 i16 u16 i32 u32 i64; f16 bf16 f8e4m3 f8e5m2 hif8);

fn numbers<T: Rounded>(shape: [usize; 2], element: impl Fn(usize, usize) -> f32) -> Matrix {
    matrix(shape, |i, j| T::of(element(i, j)))
}

const ROWS: usize = 5;
const COLS: usize = 22;
const PART: [usize; 2] = [ROWS, COLS];

/// From -4 to 8.
fn x_at(i: usize, j: usize) -> f32 {
    ((i * 7 + j * 3) % 13) as f32 - 4.0
}

/// From 1 to 6.
fn y_at(i: usize, j: usize) -> f32 {
    ((i * 5 + j) % 6) as f32 + 1.0
}

/// Bits without a pattern.
fn noise(i: usize, j: usize) -> u64 {
    fastrand::Rng::with_seed((i << 20 | j) as u64).u64(..)
}

/// Runs the kernel as it is read back from its text.
#[track_caller]
fn compare(element: &str, kernel: Ir, inputs: &[Matrix], outputs: &[Matrix]) {
    let parsed: Ir = kernel.to_string().parse().unwrap();
    assert_eq!(parsed, kernel);
    let slots: usize = inputs.len() + outputs.len();
    let (mut shapes, mut data) = (vec![0, inputs.len()], vec![0u8; slots * SLOT]);
    for (input, slot) in inputs.iter().zip(data.chunks_mut(SLOT)) {
        shapes.extend(input.shape);
        slot[..input.bytes.len()].copy_from_slice(&input.bytes);
    }
    shapes.resize(2 + 2 * slots, 0);
    let found = World::new(1).run_in_every_mode(|pe| {
        let (shapes, data) = (upload(pe, &shapes)?, upload(pe, &data)?);
        parsed.launch(pe, 1, 1, &[(&shapes).into(), (&data).into()])?;
        let shapes: Vec<usize> = shapes.read()?;
        assert_eq!(shapes[..2], [inputs.len(), slots]);
        let each = outputs.iter().zip(inputs.len()..).map(|(output, slot)| {
            let text: String = (output.text)(&data.read_at(slot * SLOT, output.bytes.len())?);
            Ok(([shapes[2 + 2 * slot], shapes[3 + 2 * slot]], text))
        });
        each.collect::<Result<Vec<_>>>()
    });
    let found = found.unwrap_or_else(|error| panic!("{element}: {error}")).remove(0);
    for (n, (found, output)) in found.into_iter().zip(outputs).enumerate() {
        assert_eq!(found, (output.shape, (output.text)(&output.bytes)), "output {n} for {element}");
    }
}
