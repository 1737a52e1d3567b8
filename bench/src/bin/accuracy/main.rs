//! Compares time mode's predictions with published measurements: of times, or with `--pipes` of
//! each pipe's busy share. With `--fit` it fits the profiles to them.

mod fit;
mod points;
mod products;

use anyhow::{Context, Result};
use pto_runtime::{KernelTime, Profile, Target};

use crate::products::{PIPES, PRODUCTS, busy_time};

fn row(name: &str, published: f64, predicted: f64, is_fitted: bool) {
    println!(
        "{name:<22} {published:>9.2} {predicted:>9.2} {:>+6.1}% {}",
        100.0 * (predicted / published - 1.0),
        if is_fitted { "fitted" } else { "held-out" }
    );
}

/// Prints the published and the predicted share of each product's time for which each pipe is busy.
fn compare_pipes() -> Result<()> {
    eprintln!("{:<22} {:<5} {:>10} {:>10}", "NAME", "pipe", "published%", "predicted%");
    for product in PRODUCTS {
        let kernel: KernelTime = product.predict(&Profile::builtin(product.target()))?;
        for (pipe, published) in PIPES.into_iter().zip(product.busy) {
            let predicted: f64 = 100.0 * busy_time(&kernel, pipe) / kernel.microseconds;
            println!("{:<22} {pipe:<5} {published:>10.1} {predicted:>10.1}", product.name());
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("--fit") => return fit::run(),
        Some("--pipes") => return compare_pipes(),
        Some(other) => anyhow::bail!("`bench/accuracy` takes no argument such as `{other}`"),
        None => {}
    }
    eprintln!("{:<22} {:>9} {:>9} {:>7}", "NAME", "published", "predicted", "error%");
    for point in &points::all() {
        let predicted = point.program.predict(&Profile::builtin(point.target))?;
        row(&point.name, point.published, predicted, fit::uses(point));
    }
    // The summary's own measure of the same thing.
    let hidden = points::fused(&Profile::builtin(Target::Ascend910B))?
        .hidden_share
        .context("it communicates")?;
    row("fused-hidden-share", points::HIDDEN_PERCENT, 100.0 * hidden, true);
    Ok(())
}
