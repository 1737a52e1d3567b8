//! How long things take when nothing is in their way.

use pto_ir::ir::{Bank, CostClass, Engine, Pipe, Scalar};

use super::basis::{Latencies, Paced};
use super::record::{Time, Unit};
use crate::action::Step;
use crate::memory::{Home, Tensor};
use crate::profile::{Constant, Profile};

/// The vector unit takes this many bytes at a time.
const REPEAT_BYTES: u64 = 256;
/// The cube unit takes this many rows and columns at a time, to this depth.
const BLOCK_SIDE: usize = 16;
const BLOCK_DEPTH_BYTES: usize = 32;
/// Keeps sums of times from overflowing, whatever a profile says.
const LONGEST: f64 = (1u64 << 56) as f64;

/// What a tile instruction asks of its core.
#[derive(Clone, Copy)]
pub(super) enum Work {
    /// From the memory of this PE.
    Load(u32),
    Store {
        owner: u32,
        adds: bool,
    },
    /// To this bank of a cube core.
    Move(Bank),
    /// Of 4-bit factors, to L0A or L0B.
    MoveFp4,
    /// Straight into this bank of another core.
    Direct(Bank),
    /// A pop of what lies in this bank already.
    Arrival(Bank),
    Vector(CostClass),
    Product {
        m: usize,
        k: usize,
        n: usize,
        factors: Scalar,
    },
}

impl Work {
    /// What a step of a core of `pe` asks, by its instruction's row, and of how many bytes.
    pub(super) fn of(step: &Step<'_>, pe: u32) -> (Self, u64) {
        let (row, bytes) = (step.instruction.row(), step.to.byte_count());
        let owner = |tensor: &Tensor| tensor.home().peer().unwrap_or(pe);
        match (row.pipe, step.to.home()) {
            (Pipe::Load, Home::Tile(bank)) if step.from[0].home().is_tile() => {
                (Self::Arrival(bank), bytes)
            }
            (Pipe::Store, Home::Tile(bank)) => (Self::Direct(bank), bytes),
            (Pipe::Load, _) => (Self::Load(owner(&step.from[0])), bytes),
            (Pipe::Store, _) => (Self::Store { owner: owner(step.to), adds: step.adds() }, bytes),
            (Pipe::Cube, _) => {
                let factor = |bank: Bank| {
                    step.from
                        .iter()
                        .find(|tile| tile.home() == Home::Tile(bank))
                        .expect("a product has two factors")
                };
                let [a, b] = [Bank::Left, Bank::Right].map(factor);
                let ([m, k], [_, n]) = (a.layout.flat(), b.layout.flat());
                (Self::Product { m, k, n, factors: a.element }, a.byte_count() + b.byte_count())
            }
            (Pipe::Move, Home::Tile(Bank::Left | Bank::Right)) if is_fp4(step.to.element) => {
                (Self::MoveFp4, bytes)
            }
            (Pipe::Move, Home::Tile(bank)) if bank != Bank::Ub => (Self::Move(bank), bytes),
            (Pipe::Move | Pipe::Vector, _) => {
                let widest =
                    step.sources().map(|(source, _)| source.byte_count()).fold(bytes, u64::max);
                (Self::Vector(row.cost.expect("the table's tests demand it")), widest)
            }
            (Pipe::Scalar | Pipe::Simt | Pipe::Engine, _) => unreachable!("it takes no steps"),
        }
    }
}

/// What copies from one card's memory to another's.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mover {
    /// The core's MTE, or a background engine, for vector code.
    Engine(Engine),
    /// The MTEs of so many cores of a launch, each with an equal share. `first` tells such groups apart.
    Cores { count: u32, first: u32 },
    /// So many SIMT threads.
    Threads(u32),
}

/// A unit is `busy`, and the result lags behind by the `latencies`.
pub(super) struct Cost {
    pub(super) unit: Unit,
    pub(super) busy: Paced,
    pub(super) latencies: Latencies,
    /// What it lags further, while the vector unit packs rows into fractals.
    pub(super) packing: Time,
}

fn picoseconds(time: f64) -> Time {
    time.min(LONGEST).round() as Time
}

impl Profile {
    pub(super) fn delay(&self, microseconds: Constant) -> Time {
        picoseconds(self.value(microseconds) * 1e6)
    }

    pub(super) fn cycles(&self, each: Constant, count: u64) -> Time {
        picoseconds(self.value(each) * count as f64 * 1e3 / self.value(Constant::Clock))
    }

    pub(super) fn carrying(&self, rate: Constant, bytes: u64) -> Time {
        picoseconds(bytes as f64 * 1e3 / self.value(rate))
    }

    pub(super) fn shares_node(&self, pe: u32, other: u32) -> bool {
        let size = self.value(Constant::CardsPerNode) as u32;
        pe / size == other / size
    }

    pub(super) fn paced(&self, rate: Constant, bytes: u64) -> Paced {
        Paced { time: self.carrying(rate, bytes), by: rate }
    }

    /// The time of a latency, whether the profile has it in cycles or in microseconds.
    pub(super) fn lag(&self, latency: Constant) -> Time {
        if latency.counts_cycles() { self.cycles(latency, 1) } else { self.delay(latency) }
    }

    pub(super) fn latency(&self, latencies: Latencies) -> Time {
        latencies.each().map(|latency| self.lag(latency)).sum()
    }

    /// Until a write by `pe` is in the memory of `owner`, or the answer to a read is back.
    pub(super) fn access(&self, pe: u32, owner: u32, reads: bool) -> Latencies {
        let flight: Option<Constant> = match pe == owner {
            true => None,
            false if self.shares_node(pe, owner) => Some(Constant::LinkLatency),
            false => Some(Constant::NetworkLatency),
        };
        Latencies::default().and(Constant::MemoryLatency).and(flight).and(flight.filter(|_| reads))
    }

    /// How long bytes occupy the way from one card to another, apart from the ports between nodes.
    pub(super) fn on_link(&self, [from, to]: [u32; 2], bytes: u64, is_by_core: bool) -> Paced {
        let bytes_if = |applies: bool| if applies && from != to { bytes } else { 0 };
        self.paced(Constant::LinkByMte, bytes_if(is_by_core))
            .max(self.paced(Constant::Link, bytes_if(self.shares_node(from, to))))
    }

    /// The same with the ports.
    pub(super) fn crossing(&self, route: [u32; 2], bytes: u64, is_by_core: bool) -> Paced {
        let outside: u64 = if self.shares_node(route[0], route[1]) { 0 } else { bytes };
        self.on_link(route, bytes, is_by_core).max(self.paced(Constant::Network, outside))
    }

    pub(super) fn instruction(&self, work: Work, bytes: u64, pe: u32, on_cube: bool) -> Cost {
        use Constant::*;
        let [load, store] = if on_cube { [CubeLoad, CubeStore] } else { [VectorLoad, VectorStore] };
        let (none, repeats): (Latencies, u64) =
            (Latencies::default(), bytes.div_ceil(REPEAT_BYTES));
        let carry = |unit: Unit, rate: Constant, latencies: Latencies| Cost {
            unit,
            busy: self.paced(rate, bytes),
            latencies,
            packing: 0,
        };
        let compute = |unit: Unit, time: Time, by: Constant, latencies: Latencies| Cost {
            unit,
            busy: Paced { time, by },
            latencies,
            packing: 0,
        };
        match work {
            Work::Load(owner) => carry(Unit::Load, load, self.access(pe, owner, true)),
            // An addition reads before it writes.
            Work::Store { owner, adds } => carry(
                Unit::Store,
                store,
                self.access(pe, owner, false).and(adds.then_some(MemoryLatency)),
            ),
            Work::MoveFp4 => carry(Unit::Move, Fp4Move, none),
            Work::Move(Bank::Left) => carry(Unit::Move, ToLeft, none),
            Work::Move(Bank::Right | Bank::ScaleLeft | Bank::ScaleRight) => {
                carry(Unit::Move, ToRight, none)
            }
            Work::Move(Bank::Bias | Bank::Scaling) => carry(Unit::Move, ToBias, none),
            Work::Move(_) => carry(Unit::Store, ToMat, none),
            Work::Direct(Bank::Ub) => carry(Unit::Store, AccToUb, none),
            Work::Direct(_) => Cost {
                packing: self.cycles(LightCycles, repeats),
                ..carry(Unit::Store, UbToMat, none)
            },
            Work::Arrival(bank) => compute(
                if bank == Bank::Ub { Unit::Vector } else { Unit::Move },
                0,
                ScalarCycles,
                none,
            ),
            Work::Vector(class) => {
                let each: Constant = vector_cycles(class);
                compute(Unit::Vector, self.cycles(each, repeats), each, none.and(VectorLatency))
            }
            Work::Product { m, k, n, factors } => {
                let depth = (k * factors.size() as usize).div_ceil(BLOCK_DEPTH_BYTES);
                let (each, passes): (Constant, usize) = match factors {
                    Scalar::F32 => (BlockCycles, 2),
                    _ if is_fp4(factors) => (Fp4BlockCycles, 1),
                    _ => (BlockCycles, 1),
                };
                let blocks = m.div_ceil(BLOCK_SIDE) * depth * n.div_ceil(BLOCK_SIDE) * passes;
                compute(
                    Unit::Cube,
                    self.cycles(CubeStart, 1) + self.cycles(each, blocks as u64),
                    each,
                    none,
                )
            }
        }
    }

    /// A copy between the memories of `pe` and `peer`.
    pub(super) fn copy(&self, mover: Mover, bytes: u64, pe: u32, peer: u32, reads: bool) -> Cost {
        use Constant::*;
        let latencies: Latencies = self.access(pe, peer, reads);
        let background = |unit, rate, start: Constant| Cost {
            unit,
            busy: self.paced(rate, bytes),
            latencies: latencies.and(start),
            packing: 0,
        };
        let (window, windows): (Constant, u64) = match mover {
            Mover::Cores { count, .. } => {
                let share: u64 = bytes.div_ceil(count.into());
                return self.copy(Mover::Engine(Engine::Mte), share, pe, peer, reads);
            }
            Mover::Engine(Engine::Sdma) => return background(Unit::Sdma, Sdma, SdmaStart),
            Mover::Engine(Engine::Urma) => return background(Unit::Urma, Urma, UrmaStart),
            Mover::Engine(Engine::Ccu) => return background(Unit::Ccu, Ccu, CcuStart),
            Mover::Engine(Engine::Mte) => (StagingBytes, 1),
            Mover::Threads(count) => (ThreadBytes, count.into()),
        };
        // Each windowful is read, and then written, before the next.
        let [near, far] = if reads { [VectorStore, VectorLoad] } else { [VectorLoad, VectorStore] };
        let link: Paced = self.paced(LinkByMte, if peer == pe { 0 } else { bytes });
        let trips: u64 = bytes.div_ceil(self.value(window) as u64 * windows).saturating_sub(1);
        let waits: Paced =
            Paced { time: picoseconds(trips as f64 * self.latency(latencies) as f64), by: window };
        let (near, far): (Paced, Paced) =
            (self.paced(near, bytes), self.paced(far, bytes).max(link));
        let busy: Paced =
            Paced { time: near.time + far.time + waits.time, ..near.max(far).max(waits) };
        Cost { unit: if reads { Unit::Load } else { Unit::Store }, busy, latencies, packing: 0 }
    }
}

fn is_fp4(element: Scalar) -> bool {
    matches!(element, Scalar::F4e2m1x2 | Scalar::F4e1m2x2)
}

fn vector_cycles(class: CostClass) -> Constant {
    match class {
        CostClass::Light => Constant::LightCycles,
        CostClass::Arithmetic => Constant::ArithmeticCycles,
        CostClass::Divide => Constant::DivideCycles,
        CostClass::Reduce => Constant::ReduceCycles,
        CostClass::Composite => Constant::CompositeCycles,
        CostClass::Sort => Constant::SortCycles,
        CostClass::Merge => Constant::MergeCycles,
        CostClass::Serial => Constant::SerialCycles,
    }
}

/// The most whole windowfuls that MTE reads from a neighbour sooner than the best background engine.
pub(crate) fn mte_limit(profile: &Profile) -> u64 {
    const MOST_WINDOWS: u64 = 1 << 24;
    let (window, dma) =
        (profile.value(Constant::StagingBytes) as u64, profile.target().chip().best_dma());
    let time = |engine, windows: u64| {
        let Cost { busy, latencies, .. } =
            profile.copy(Mover::Engine(engine), windows * window, 0, 1, true);
        busy.time + profile.latency(latencies)
    };
    // Both times are linear in the size, so they cross at most once.
    let wins = |windows| time(Engine::Mte, windows) <= time(dma, windows);
    (0..=MOST_WINDOWS.ilog2())
        .rev()
        .fold(0, |most, bit| if wins(most + (1 << bit)) { most + (1 << bit) } else { most })
        * window
}
