//! The greatest values of each row, on each PE. The kernel is in `top_k.rs`.

use std::process::ExitCode;

use clap::Parser;
use examples::top_k::{BLOCKS, Shape, top_k};
use examples::{Verdict, compare, run};
use pto_runtime::Options;
use pto_runtime::prelude::*;

fn program(pe: &Pe, shape: Shape) -> Result<Verdict> {
    let (Shape { rows, cols, .. }, k, pitch) = (shape, shape.kept(), shape.pitch());
    let (values, columns, input) = (
        pe.alloc_zeroed::<f32>(rows * pitch)?,
        pe.alloc_zeroed::<u32>(rows * pitch)?,
        pe.alloc::<f32>(rows * cols)?,
    );
    // With so few different values, many are equal.
    let mut random = fastrand::Rng::with_seed(pe.id().into());
    let data: Vec<f32> = (0..rows * cols).map(|_| f32::from(random.i16(-500..500)) / 4.0).collect();
    input.write(&data)?;
    top_k::launch(pe, BLOCKS, &values, &columns, &input, shape)?;
    pe.synchronize()?;
    if !pe.has_data() {
        return Ok(Ok(()));
    }
    let (values, columns): (Vec<f32>, Vec<u32>) = (values.read()?, columns.read()?);
    Ok(data.chunks(cols).enumerate().try_for_each(|(row, data)| {
        let mut expected: Vec<(f32, u32)> = data.iter().copied().zip(0..).collect();
        expected.sort_by(|x, y| y.0.total_cmp(&x.0));
        let found: Vec<(f32, u32)> =
            (row * pitch..).take(k).map(|n| (values[n], columns[n])).collect();
        compare(&format!("top[{row}]"), &found, &expected[..k])
    }))
}

/// Finds the greatest values of each row, and their columns, by sorting and merging.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    shape: Shape,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { shape, options } = Arguments::parse();
    run(&options.world(), |pe| program(pe, shape))
}
