//! Times that the PTO project has published, and the programs that predict them.

use anyhow::{Context, Result};
use examples::bandwidth::{Read, SIZES};
use examples::gemm::{Shape, TILE_M, TILE_N, multiply_tile};
use examples::gemm_allreduce::{Problem, Protocol};
use pto_runtime::prelude::*;
use pto_runtime::{Prediction, Profile};

/// For each of [`SIZES`], in the device's ticks of 20 ns.
const TGET_TICKS: [f64; 6] = [36.28, 149.98, 579.62, 2409.72, 9317.93, 37924.12];
const TGET_ASYNC_TICKS: [f64; 6] = [136.51, 161.40, 277.25, 745.54, 2624.24, 10273.68];
const TICK_MICROSECONDS: f64 = 0.02;
const SHAPE: Shape = Shape { m: 5416, k: 6144, n: 1408 };

#[derive(Clone, Copy)]
pub(crate) enum Program {
    /// The device's time for one read.
    Read(Read, usize),
    /// The host's time for a launch that reads 4 KiB.
    Launch(Read),
    /// The device's time for a square product.
    Gemm(usize),
    /// The host's time for the product of `gemm_allreduce`, and for its sum after it or beside it.
    Product {
        pes: u32,
    },
    Serial {
        pes: u32,
        protocol: Protocol,
    },
    Fused,
}

pub(crate) struct Point {
    pub(crate) name: String,
    pub(crate) target: Target,
    pub(crate) program: Program,
    /// In microseconds.
    pub(crate) published: f64,
}

/// The points that constants may be fitted to.
pub(crate) fn for_fitting() -> Vec<Point> {
    use Program::*;
    use Target::*;
    let point = |name: &str, target, program, published| Point {
        name: name.into(),
        target,
        program,
        published,
    };
    let mut points = Vec::new();
    for (name, read, ticks) in [
        ("tget", self::Read::Blocking, TGET_TICKS),
        ("tget_async", self::Read::Background, TGET_ASYNC_TICKS),
    ] {
        for (bytes, ticks) in SIZES.into_iter().zip(ticks) {
            points.push(point(
                &format!("{name}-{}k", bytes >> 10),
                Ascend910B,
                Read(read, bytes),
                ticks * TICK_MICROSECONDS,
            ));
        }
    }
    for (side, time) in [(1536, 38.8), (3072, 206.7), (6144, 1506.0), (7680, 3168.0)] {
        points.push(point(&format!("gemm-{side}"), Ascend910C, Gemm(side), time));
    }
    points.extend([
        // From rates of 0.20 and 0.18 GB/s.
        point("launch-tget", Ascend910B, Launch(self::Read::Blocking), 20.48),
        point("launch-tget_async", Ascend910B, Launch(self::Read::Background), 22.76),
        point("product-910b", Ascend910B, Product { pes: 8 }, 368.0),
        point("product-950", Ascend950, Product { pes: 2 }, 325.8),
        point(
            "serial-910b-barrier",
            Ascend910B,
            Serial { pes: 8, protocol: Protocol::Barrier },
            743.0,
        ),
        point(
            "serial-910b-counters",
            Ascend910B,
            Serial { pes: 8, protocol: Protocol::Counters },
            808.9,
        ),
        point(
            "serial-950-counters",
            Ascend950,
            Serial { pes: 2, protocol: Protocol::Counters },
            856.7,
        ),
    ]);
    points
}

/// The point that no constant is fitted to.
pub(crate) fn for_validation() -> Point {
    Point {
        name: "fused-910b-barrier".into(),
        target: Target::Ascend910B,
        program: Program::Fused,
        published: 631.0,
    }
}

#[cube]
fn gemm(c: Gm<f32>, a: Gm<f16>, b: Gm<f16>, side: usize) {
    let across = side / TILE_N;
    for tile in (block_idx().x as usize..side / TILE_M * across).step_by(grid_dim().x as usize) {
        let (row, col) = (tile / across * TILE_M, tile % across * TILE_N);
        multiply_tile(
            c.matrix(side, side).window(row, col, TILE_M, TILE_N),
            a.matrix(side, side).window(row, 0, TILE_M, side),
            b.matrix(side, side).window(0, col, side, TILE_N),
        );
    }
}

fn world(pes: u32, profile: &Profile) -> World {
    World::new(pes).mode(Mode::Time).profile(profile.clone()).no_data(true).quiet(true)
}

fn predict(
    pes: u32,
    profile: &Profile,
    program: impl Fn(&Pe) -> pto_runtime::Result<()> + Sync,
) -> Result<Prediction> {
    let world = world(pes, profile);
    world.run(program)?;
    world.prediction().context("this is time mode")
}

fn gemm_allreduce(
    pes: u32,
    profile: &Profile,
    protocol: Option<Protocol>,
    overlaps: bool,
) -> Result<Prediction> {
    predict(pes, profile, |pe| {
        let problem = Problem::<f16>::new(pe, SHAPE)?;
        problem.multiply(&pe.stream())?;
        if !overlaps {
            pe.synchronize()?;
        }
        protocol.map_or(Ok(()), |protocol| problem.reduce(&pe.stream(), protocol))?;
        pe.synchronize()
    })
}

pub(crate) fn fused(profile: &Profile) -> Result<Prediction> {
    gemm_allreduce(8, profile, Some(Protocol::Barrier), true)
}

impl Program {
    /// In microseconds.
    pub(crate) fn predict(self, profile: &Profile) -> Result<f64> {
        Ok(match self {
            Self::Read(read, bytes) => {
                read.predict(&world(2, profile), bytes)?.context("this is time mode")?
            }
            Self::Launch(read) => {
                predict(2, profile, |pe| read.program(pe, SIZES[0], 1).map(drop))?.microseconds
            }
            Self::Gemm(side) => {
                let (blocks, len) = (profile.target().cube_cores(), side * side);
                let launch = |pe: &Pe| {
                    gemm::launch(
                        pe,
                        blocks,
                        &pe.alloc(len)?,
                        &pe.alloc(len)?,
                        &pe.alloc(len)?,
                        side,
                    )
                };
                predict(1, profile, launch)?.kernels[0].microseconds
            }
            Self::Product { pes } => gemm_allreduce(pes, profile, None, false)?.microseconds,
            Self::Serial { pes, protocol } => {
                gemm_allreduce(pes, profile, Some(protocol), false)?.microseconds
            }
            Self::Fused => fused(profile)?.microseconds,
        })
    }
}
