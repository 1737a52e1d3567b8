//! Fits the built-in profiles' few free constants, by least squares of the relative errors.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use pto_runtime::{Profile, Target};

use crate::points::{self, Point};

/// In order: the file's chip, constants that are fitted together, and how their points' names start.
const STAGES: [(Target, &[&str], &[&str]); 11] = [
    (Target::Ascend910B, &["link.latency_us"], &["tget-"]),
    (Target::Ascend910B, &["sdma.start_us", "sdma.gb_per_s"], &["tget_async-"]),
    (
        Target::Ascend910B,
        &["cube.load_gb_per_s", "host.kernel_start_us"],
        &["gemm-", "product-910b"],
    ),
    (Target::Ascend910B, &["host.synchronize_us"], &["launch-"]),
    (Target::Ascend910B, &["link.mte_gb_per_s"], &["serial-910b"]),
    (Target::Ascend910B, &["memory.remote_add_gb_per_s"], &["fused-"]),
    (Target::Ascend950, &["core.clock_ghz"], &["cube-of-mxfp8-6144"]),
    (Target::Ascend950, &["cube.fp4_move_gb_per_s"], &["move-of-mxfp4-2048x8192x8192"]),
    (Target::Ascend950, &["cube.load_gb_per_s"], &["product-950", "mxfp8-6144"]),
    (
        Target::Ascend950,
        &["cube.fp4_block_cycles", "host.kernel_start_us"],
        &["mxfp8-2048", "mxfp4-2048x8192x8192"],
    ),
    (Target::Ascend950, &["link.mte_gb_per_s"], &["serial-950"]),
];
/// The stages affect each other a little, so each takes one Gauss-Newton step in each round.
const ROUNDS: usize = 6;
/// A small change of a rate reorders transfers, so a slope must be taken over a step that outweighs that.
const NUDGE: f64 = 0.1;

type Values = BTreeMap<(Target, &'static str), f64>;

fn is_among(point: &Point, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| point.name.starts_with(prefix))
}

/// Whether any constant is fitted to the point.
pub(crate) fn uses(point: &Point) -> bool {
    STAGES.iter().any(|(_, _, prefixes)| is_among(point, prefixes))
}

/// A chip takes the 910B's value of whatever is not fitted to its own measurements.
fn profile(target: Target, values: &Values) -> Result<Profile> {
    let mut applying = [Target::Ascend910B, target]
        .into_iter()
        .flat_map(|chip| values.iter().filter(move |((of, _), _)| *of == chip));
    Ok(applying.try_fold(Profile::builtin(target), |profile, ((_, key), &value)| {
        profile.with(key, value)
    })?)
}

fn errors(points: &[&Point], values: &Values) -> Result<Vec<f64>> {
    points
        .iter()
        .map(|point| {
            Ok(point.program.predict(&profile(point.target, values)?)? / point.published - 1.0)
        })
        .collect()
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

fn step(
    target: Target,
    keys: &[&'static str],
    points: &[&Point],
    values: &mut Values,
) -> Result<()> {
    let (mut residue, mut slopes) = (errors(points, values)?, Vec::new());
    for &key in keys {
        let mut nudged = values.clone();
        nudged.entry((target, key)).and_modify(|value| *value *= 1.0 + NUDGE);
        slopes.push(Vec::from_iter(
            errors(points, &nudged)?.iter().zip(&residue).map(|(new, old)| (new - old) / NUDGE),
        ));
    }
    // Solves the linear problem by improving one constant at a time.
    let mut changes = vec![0.0; keys.len()];
    for n in (0..keys.len()).cycle().take(1000) {
        let change = -dot(&slopes[n], &residue) / dot(&slopes[n], &slopes[n]);
        residue.iter_mut().zip(&slopes[n]).for_each(|(error, slope)| *error += change * slope);
        changes[n] += change;
    }
    for (&key, change) in keys.iter().zip(changes) {
        values
            .entry((target, key))
            .and_modify(|value| *value *= 1.0 + f64::clamp(change, -0.5, 1.0));
    }
    Ok(())
}

/// Replaces the value on the key's line, and leaves the comments.
fn write(target: Target, key: &str, value: f64) -> Result<()> {
    let path = format!("{}/../pto-runtime/src/profile/{target}.toml", env!("CARGO_MANIFEST_DIR"));
    let (mut text, (table, name)) =
        (std::fs::read_to_string(&path)?, key.split_once('.').context("a key has a table")?);
    let after = |from: usize, marker: &str| {
        text[from..]
            .find(marker)
            .map(|at| from + at + marker.len())
            .context("the file lacks the key")
    };
    let start = after(after(0, &format!("[{table}]"))?, &format!("\n{name} = {{ value = "))?;
    let (end, three_digits) = (after(start, ",")? - 1, format!("{value:.2e}").parse::<f64>()?);
    text.replace_range(start..end, &three_digits.to_string());
    Ok(std::fs::write(path, text)?)
}

pub(crate) fn run() -> Result<()> {
    let (points, mut values) = (points::all(), Values::new());
    for (target, keys, _) in STAGES {
        for &key in keys {
            values
                .insert((target, key), Profile::builtin(target).get(key).context("it is a key")?.0);
        }
    }
    for (target, keys, prefixes) in STAGES.into_iter().cycle().take(ROUNDS * STAGES.len()) {
        let own = points.iter().filter(|point| is_among(point, prefixes));
        step(target, keys, &Vec::from_iter(own), &mut values)?;
    }
    for (&(target, key), &value) in &values {
        println!("{target} {key} {value:.4}");
        write(target, key, value)?;
        if !values.contains_key(&(Target::Ascend950, key)) {
            write(Target::Ascend950, key, value)?;
        }
    }
    Ok(())
}
