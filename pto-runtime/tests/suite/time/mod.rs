//! Time mode. Most tests use round figures, so that the right time can be worked out on paper.

mod assumptions;
mod events;
mod layouts;
mod outputs;
mod pipes;
mod profiles;
mod sharing;
mod transfers;
mod without_data;

use pto_runtime::prelude::*;
use pto_runtime::{Prediction, Profile};

/// Nothing has a latency, and scalar code is free. `BLOCK` elements take 1 µs to load, to store or to negate,
/// and 4 µs to cross a link.
const ROUND_FIGURES: &str = r#"
version = 1
chip = "ascend950"
host = { launch_us = 0, kernel_start_us = 0, synchronize_us = 0 }
core = { clock_ghz = 1, scalar_cycles = 0.001, warp_cycles = 0.001 }
vector = { load_gb_per_s = 25.6, store_gb_per_s = 25.6, light_cycles = 10, latency_cycles = 0 }
memory = { gb_per_s = 1e6, latency_us = 0, line_bytes = 4 }
link = { gb_per_s = 6.4, mte_gb_per_s = 6.4, latency_us = 0 }
network = { cards_per_node = 4, gb_per_s = 1.6, latency_us = 0 }
urma = { start_us = 0, gb_per_s = 1e6 }
ccu = { start_us = 0, gb_per_s = 1e6 }
"#;
const BLOCK: usize = 6400;

fn timed(pes: u32, changes: &[(&str, f64)]) -> World {
    let profile = changes
        .iter()
        .try_fold(ROUND_FIGURES.parse::<Profile>().unwrap(), |profile, &(key, value)| {
            profile.with(key, value)
        });
    World::new(pes).mode(Mode::Time).profile(profile.unwrap()).quiet(true)
}

#[track_caller]
fn predict(world: World, program: impl Fn(&Pe) -> Result<()> + Sync) -> Prediction {
    world.run(program).unwrap();
    let prediction = world.prediction().unwrap();
    assert_near(
        prediction.critical_path.iter().map(|line| line.microseconds).sum(),
        prediction.microseconds,
    );
    prediction
}

#[track_caller]
fn assert_takes(
    expected: f64,
    world: World,
    program: impl Fn(&Pe) -> Result<()> + Sync,
) -> Prediction {
    let prediction = predict(world, program);
    println!("{prediction}");
    assert_near(prediction.microseconds, expected);
    prediction
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 0.005 * expected, "{found} us, not {expected}");
}

/// Keeps the vector pipe busy for so many microseconds.
#[device(vector)]
fn compute_for(microseconds: u32) {
    let tile = tile!(f32, 1, BLOCK);
    for _ in 0..microseconds {
        texpands(tile, 1.0);
    }
}

#[vector]
fn busy(microseconds: u32) {
    compute_for(microseconds);
}
