//! Times that the PTO project has published, and the programs that predict them.

use anyhow::{Context, Result};
use examples::bandwidth::{Read, SIZES};
use examples::gemm::Shape;
use examples::gemm_allreduce::{Problem, Protocol};
use pto_runtime::prelude::*;
use pto_runtime::{Prediction, Profile};

use crate::products::{PIPES, PRODUCTS, Product, busy_time};

/// For each of [`SIZES`], in the device's ticks of 20 ns.
const TGET_TICKS: [f64; 6] = [36.28, 149.98, 579.62, 2409.72, 9317.93, 37924.12];
const TGET_ASYNC_TICKS: [f64; 6] = [136.51, 161.40, 277.25, 745.54, 2624.24, 10273.68];
const TICK_MICROSECONDS: f64 = 0.02;
pub(crate) const HIDDEN_PERCENT: f64 = 31.0;
const SHAPE: Shape = Shape { m: 5416, k: 6144, n: 1408 };

#[derive(Clone, Copy)]
pub(crate) enum Program {
    /// The device's time for one read.
    Read(Read, usize),
    /// The host's time for a launch that reads 4 KiB.
    Launch(Read),
    /// The device's time for a product, and the time in it for which one of [`PIPES`] is busy.
    Gemm(Product),
    Busy(Product, usize),
    /// The host's time for the product of `gemm_allreduce`, and for its sum after it or beside it.
    Product {
        pes: u32,
    },
    Serial {
        pes: u32,
        protocol: Protocol,
    },
    Fused,
    /// The time that overlapping saves, in percent of the shorter of the two serial phases.
    SavedShare,
}

pub(crate) struct Point {
    pub(crate) name: String,
    pub(crate) target: Target,
    pub(crate) program: Program,
    /// In microseconds, or for a share in percent.
    pub(crate) published: f64,
}

/// Every point. The stages of the fit say which of them constants are fitted to.
pub(crate) fn all() -> Vec<Point> {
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
    for product in PRODUCTS {
        let (name, target): (String, Target) = (product.name(), product.target());
        points.push(point(&name, target, Gemm(product), product.microseconds));
        let pipe: usize = match name.as_str() {
            "mxfp8-6144" => 0,
            "mxfp4-2048x8192x8192" => 1,
            _ => continue,
        };
        let busy: f64 = product.microseconds * product.busy[pipe] / 100.0;
        points.push(point(
            &format!("{}-of-{name}", PIPES[pipe]),
            target,
            Busy(product, pipe),
            busy,
        ));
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
        point("fused-910b-barrier", Ascend910B, Fused, 631.0),
        point("fused-saved-share", Ascend910B, SavedShare, HIDDEN_PERCENT),
    ]);
    points
}

fn world(pes: u32, profile: &Profile) -> World {
    World::new(pes).mode(Mode::Time).profile(profile.clone()).no_data(true).quiet(true)
}

pub(crate) fn predict(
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
    /// In microseconds, or for a share in percent.
    pub(crate) fn predict(self, profile: &Profile) -> Result<f64> {
        Ok(match self {
            Self::Read(read, bytes) => {
                read.predict(&world(2, profile), bytes)?.context("this is time mode")?
            }
            Self::Launch(read) => {
                predict(2, profile, |pe| read.program(pe, SIZES[0], 1).map(drop))?.microseconds
            }
            Self::Gemm(product) => product.predict(profile)?.microseconds,
            Self::Busy(product, pipe) => busy_time(&product.predict(profile)?, PIPES[pipe]),
            Self::Product { pes } => gemm_allreduce(pes, profile, None, false)?.microseconds,
            Self::Serial { pes, protocol } => {
                gemm_allreduce(pes, profile, Some(protocol), false)?.microseconds
            }
            Self::Fused => fused(profile)?.microseconds,
            Self::SavedShare => {
                let serial: f64 =
                    Self::Serial { pes: 8, protocol: Protocol::Barrier }.predict(profile)?;
                let product: f64 = Self::Product { pes: 8 }.predict(profile)?;
                100.0 * (serial - Self::Fused.predict(profile)?) / product.min(serial - product)
            }
        })
    }
}
