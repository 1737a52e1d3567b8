//! Kernels that use structs, traits, closures and iterators, against twins that use none of them.

use anyhow::Result;
use pto_runtime::prelude::*;

use super::{THREADS, scattered, upload};
use crate::timing::{Times, check, in_turns, on_one_worker, per_call};

const BODIES: usize = 1024;
const TOKENS: usize = 1 << 15;
const EXPERTS: usize = 8;
const SAMPLES: usize = 41;

#[device]
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Vector {
    x: f32,
    y: f32,
}

#[device]
impl std::ops::Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y }
    }
}

#[device]
impl Vector {
    fn scaled(self, factor: f32) -> Self {
        Self { x: self.x * factor, y: self.y * factor }
    }

    fn towards(&self, other: &Self) -> Self {
        Self { x: other.x - self.x, y: other.y - self.y }
    }
}

#[device]
trait Field {
    fn strength(&self, squared_distance: f32) -> f32;

    fn force(&self, offset: Vector) -> Vector {
        offset.scaled(self.strength(offset.x * offset.x + offset.y * offset.y))
    }
}

#[device]
struct Softened(f32);

#[device]
impl Field for Softened {
    fn strength(&self, squared_distance: f32) -> f32 {
        1.0 / (squared_distance + self.0)
    }
}

#[device]
fn total_force(field: impl Field, own: Vector, bodies: Gm<Vector>) -> Vector {
    let forces = bodies.iter().map(|other| field.force(own.towards(other)));
    forces.fold(Vector::default(), |sum, force| sum + force)
}

#[device(simt)]
fn thread() -> usize {
    (block_idx().x * block_dim().x + thread_idx().x) as usize
}

#[simt_vf]
fn forces(output: Gm<Vector>, bodies: Gm<Vector>) {
    output[thread()] = total_force(Softened(0.01), bodies[thread()], bodies);
}

#[simt_vf]
fn flat_forces(output: Gm<f32>, bodies: Gm<f32>) {
    let i = thread();
    let (x, y, mut sum_x, mut sum_y) = (bodies[2 * i], bodies[2 * i + 1], 0.0, 0.0);
    for j in 0..bodies.len() / 2 {
        let (dx, dy) = (bodies[2 * j] - x, bodies[2 * j + 1] - y);
        let strength = 1.0 / (dx * dx + dy * dy + 0.01);
        sum_x += dx * strength;
        sum_y += dy * strength;
    }
    output[2 * i] = sum_x;
    output[2 * i + 1] = sum_y;
}

#[device]
enum Route {
    Drop,
    Local(f32),
    Remote { expert: usize, score: f32 },
}

#[device]
fn best_above(scores: impl Iterator<Item = f32>, floor: f32) -> Option<(usize, f32)> {
    let mut best = None;
    for (expert, score) in scores.enumerate() {
        if score > best.map_or(floor, |(_, score)| score) {
            best = Some((expert, score));
        }
    }
    best
}

#[simt_vf]
fn routing(output: Gm<f32>, scores: Gm<f32>) {
    let route = match best_above((0..EXPERTS).map(|expert| scores[expert * TOKENS + thread()]), 2.0)
    {
        None => Route::Drop,
        Some((0, score)) => Route::Local(score),
        Some((expert, score)) => Route::Remote { expert, score },
    };
    output[thread()] = match route {
        Route::Drop => 0.0,
        Route::Local(score) => -score,
        Route::Remote { expert, score } => score + expert as f32,
    };
}

/// The same steps, with a flag for the `Option` and a number for the `Route`.
#[simt_vf]
fn flat_routing(output: Gm<f32>, scores: Gm<f32>) {
    let (mut is_found, mut best, mut best_score) = (false, 0, 0.0);
    for expert in 0..EXPERTS {
        let score = scores[expert * TOKENS + thread()];
        if score > if is_found { best_score } else { 2.0 } {
            (is_found, best, best_score) = (true, expert, score);
        }
    }
    let route: u32 = if !is_found {
        0
    } else if best == 0 {
        1
    } else {
        2
    };
    output[thread()] = match route {
        0 => 0.0,
        1 => -best_score,
        _ => best_score + best as f32,
    };
}

/// Fewer steps: the floor is the first best score, and an expert that does not exist means none.
#[simt_vf]
fn tuned_routing(output: Gm<f32>, scores: Gm<f32>) {
    let (mut best, mut best_score) = (EXPERTS, 2.0);
    for expert in 0..EXPERTS {
        let score = scores[expert * TOKENS + thread()];
        if score > best_score {
            (best, best_score) = (expert, score);
        }
    }
    output[thread()] = if best == EXPERTS {
        0.0
    } else if best == 0 {
        -best_score
    } else {
        best_score + best as f32
    };
}

type Numbers<'w> = DeviceBuffer<'w, Gm<f32>>;
type Launch = fn(&Pe, &Numbers, &Numbers) -> Result<(), pto_runtime::Error>;

fn measure(inputs: usize, outputs: usize, [structured, flat]: [Launch; 2]) -> Result<Times> {
    on_one_worker(|pe| {
        let (input, output) = (upload(pe, &scattered(inputs))?, pe.alloc(outputs)?);
        let time = |launch: Launch| per_call(|| launch(pe, &output, &input).and(pe.synchronize()));
        let times: Times = in_turns(SAMPLES, || time(structured), || time(flat))?;
        let expected: Vec<f32> = output.read()?;
        output.write(&vec![f32::NAN; outputs])?;
        structured(pe, &output, &input)?;
        check("the structured kernel", &output.read()?, &expected)?;
        Ok(times)
    })
}

pub(crate) fn measure_forces() -> Result<Times> {
    const GRID: (usize, usize) = (BODIES / THREADS, THREADS);
    measure(
        2 * BODIES,
        2 * BODIES,
        [
            |pe, output, input| forces::launch(pe, GRID, &output.cast()?, &input.cast()?),
            |pe, output, input| flat_forces::launch(pe, GRID, output, input),
        ],
    )
}

const EACH_TOKEN: (usize, usize) = (TOKENS / THREADS, THREADS);

fn measure_routing_against(twin: Launch) -> Result<Times> {
    let structured: Launch = |pe, output, input| routing::launch(pe, EACH_TOKEN, output, input);
    measure(EXPERTS * TOKENS, TOKENS, [structured, twin])
}

pub(crate) fn measure_routing() -> Result<Times> {
    measure_routing_against(|pe, output, input| flat_routing::launch(pe, EACH_TOKEN, output, input))
}

pub(crate) fn measure_tuned_routing() -> Result<Times> {
    measure_routing_against(|pe, output, input| {
        tuned_routing::launch(pe, EACH_TOKEN, output, input)
    })
}
