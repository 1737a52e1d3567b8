//! Compares time mode's predictions with published measurements, or with `--fit` fits the profiles to them.

mod fit;
mod points;

use anyhow::{Context, Result};
use pto_runtime::Profile;

const PUBLISHED_HIDDEN_SHARE: f64 = 31.0;

fn row(name: &str, published: f64, predicted: f64) {
    println!(
        "{name:<22} {published:>9.2} {predicted:>9.2} {:>+6.1}%",
        100.0 * (predicted / published - 1.0)
    );
}

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("--fit") => return fit::run(),
        Some(other) => anyhow::bail!("`bench/accuracy` takes no argument such as `{other}`"),
        None => {}
    }
    eprintln!("{:<22} {:>9} {:>9} {:>7}", "NAME", "published", "predicted", "error%");
    let (validation, mut times) = (points::for_validation(), std::collections::HashMap::new());
    for point in points::for_fitting().iter().chain([&validation]) {
        let predicted = point.program.predict(&Profile::builtin(point.target))?;
        row(&point.name, point.published, predicted);
        times.insert(point.name.clone(), predicted);
    }
    // The published share is the time saved, over the shorter of the two serial phases.
    let (serial, product) = (times["serial-910b-barrier"], times["product-910b"]);
    row(
        "fused-saved-share",
        PUBLISHED_HIDDEN_SHARE,
        100.0 * (serial - times[&validation.name]) / product.min(serial - product),
    );
    let hidden = points::fused(&Profile::builtin(validation.target))?
        .hidden_share
        .context("it communicates")?;
    row("fused-hidden-share", PUBLISHED_HIDDEN_SHARE, 100.0 * hidden);
    Ok(())
}
