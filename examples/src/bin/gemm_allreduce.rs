//! A matrix product whose tiles are summed over all PEs. The kernels are in `../gemm_allreduce.rs`,
//! which the benchmarks use too.

use std::process::ExitCode;
use std::sync::OnceLock;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use examples::gemm::{Half, Reference, Shape};
use examples::gemm_allreduce::{Problem, Protocol};
use examples::{Verdict, run};
use pto_runtime::Options;
use pto_runtime::prelude::*;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Variant {
    /// Multiply everything, and only then communicate
    Serial,
    /// Overlap, with a barrier before the sums go out
    Barrier,
    /// Overlap, with a counter for each tile
    Counters,
    /// Overlap, with the CCU of an Ascend 950
    Ccu,
}

fn program<T: Half>(
    pe: &Pe,
    variant: Variant,
    shape: Shape,
    reference: &OnceLock<Reference>,
) -> Result<Verdict>
where
    f32: LeavesAs<T, Acc>,
{
    let (problem, compute) = (Problem::<T>::new(pe, shape)?, pe.stream());
    problem.multiply(&compute)?;
    let protocol = match variant {
        Variant::Serial => compute.synchronize().map(|()| Protocol::Barrier)?,
        Variant::Barrier => Protocol::Barrier,
        Variant::Counters => Protocol::Counters,
        Variant::Ccu => Protocol::Ccu,
    };
    problem.reduce(&pe.stream(), protocol)?;
    // The bar reads counters that are changing, which is a race.
    if pe.id() == 0 && pe.mode() == Mode::Run {
        show_progress(&compute, &problem.queued, shape.tiles())?;
    }
    pe.synchronize()?;
    pe.barrier_all()?;
    if !pe.has_data() {
        return Ok(Ok(()));
    }
    let reference = reference.get_or_init(|| Reference::new(shape, 0..pe.count()));
    Ok(reference.check("sum", &problem.sum.read()?))
}

/// Draws a bar for this PE's tiles, if standard error is a terminal.
fn show_progress(compute: &Stream, queued: &DeviceBuffer<Gm<u32>>, tiles: usize) -> Result<()> {
    let bar = indicatif::ProgressBar::new(tiles as u64);
    while !bar.is_hidden() && !compute.synchronize_for(Duration::from_millis(100))? {
        bar.set_position(queued.read()?.into_iter().map(u64::from).sum());
    }
    bar.finish_and_clear();
    Ok(())
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Bf16,
    F16,
}

/// Multiplies matrices on cube cores while vector cores sum the finished tiles over all PEs.
#[derive(Parser)]
struct Arguments {
    /// How the tiles are summed
    #[arg(long, default_value = "counters")]
    variant: Variant,
    /// The type of the elements
    #[arg(long, default_value = "bf16")]
    dtype: Format,
    #[command(flatten)]
    shape: Shape,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Arguments { variant, dtype, shape, options } = Arguments::parse();
    let reference = OnceLock::new();
    run(&options.world(), |pe| match dtype {
        Format::Bf16 => program::<bf16>(pe, variant, shape, &reference),
        Format::F16 => program::<f16>(pe, variant, shape, &reference),
    })
}
