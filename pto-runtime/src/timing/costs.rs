//! How long things take when nothing is in their way.

use pto_ir::ir::{Bank, CostClass, Engine, Pipe, Scalar};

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
    Store(u32),
    /// To this bank of a cube core.
    Move(Bank),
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
            (Pipe::Store, _) => (Self::Store(owner(step.to)), bytes),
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

/// A unit is `busy`, and the result lags behind by `latency`.
pub(super) struct Cost {
    pub(super) unit: Unit,
    pub(super) busy: Time,
    pub(super) latency: Time,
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

    /// The latency from one card to another.
    pub(super) fn flight(&self, pe: u32, other: u32) -> Time {
        match pe == other {
            true => 0,
            false if self.shares_node(pe, other) => self.delay(Constant::LinkLatency),
            false => self.delay(Constant::NetworkLatency),
        }
    }

    /// Until a write by `pe` is in the memory of `owner`, or the answer to a read is back.
    pub(super) fn access(&self, pe: u32, owner: u32, reads: bool) -> Time {
        self.delay(Constant::MemoryLatency) + self.flight(pe, owner) * (1 + u64::from(reads))
    }

    pub(super) fn instruction(&self, work: Work, bytes: u64, pe: u32, on_cube: bool) -> Cost {
        use Constant::*;
        let [load, store] = if on_cube { [CubeLoad, CubeStore] } else { [VectorLoad, VectorStore] };
        let (unit, busy, latency) = match work {
            Work::Load(owner) => {
                (Unit::Load, self.carrying(load, bytes), self.access(pe, owner, true))
            }
            Work::Store(owner) => {
                (Unit::Store, self.carrying(store, bytes), self.access(pe, owner, false))
            }
            Work::Move(Bank::Left) => (Unit::Move, self.carrying(ToLeft, bytes), 0),
            Work::Move(Bank::Right) => (Unit::Move, self.carrying(ToRight, bytes), 0),
            Work::Move(Bank::ScaleLeft | Bank::ScaleRight) => {
                (Unit::Move, self.carrying(ToRight, bytes), 0)
            }
            Work::Move(Bank::Bias | Bank::Scaling) => (Unit::Move, self.carrying(ToBias, bytes), 0),
            Work::Move(_) => (Unit::Store, self.carrying(ToMat, bytes), 0),
            Work::Direct(Bank::Ub) => (Unit::Store, self.carrying(AccToUb, bytes), 0),
            // The vector unit first packs the rows into fractals.
            Work::Direct(_) => (
                Unit::Store,
                self.carrying(UbToMat, bytes),
                self.cycles(LightCycles, bytes.div_ceil(REPEAT_BYTES)),
            ),
            Work::Arrival(bank) => (if bank == Bank::Ub { Unit::Vector } else { Unit::Move }, 0, 0),
            Work::Vector(class) => (
                Unit::Vector,
                self.cycles(vector_cycles(class), bytes.div_ceil(REPEAT_BYTES)),
                self.cycles(VectorLatency, 1),
            ),
            Work::Product { m, k, n, factors } => {
                let depth = (k * factors.size() as usize).div_ceil(BLOCK_DEPTH_BYTES);
                let passes = if factors == Scalar::F32 { 2 } else { 1 };
                let blocks = m.div_ceil(BLOCK_SIDE) * depth * n.div_ceil(BLOCK_SIDE) * passes;
                (Unit::Cube, self.cycles(CubeStart, 1) + self.cycles(BlockCycles, blocks as u64), 0)
            }
        };
        Cost { unit, busy, latency }
    }

    /// A copy between the memories of `pe` and `peer`.
    pub(super) fn copy(&self, mover: Mover, bytes: u64, pe: u32, peer: u32, reads: bool) -> Cost {
        use Constant::*;
        let latency = self.access(pe, peer, reads);
        let background = |unit, rate, start| Cost {
            unit,
            busy: self.carrying(rate, bytes),
            latency: latency + self.delay(start),
        };
        let window = match mover {
            Mover::Cores { count, .. } => {
                return self.copy(
                    Mover::Engine(Engine::Mte),
                    bytes.div_ceil(count.into()),
                    pe,
                    peer,
                    reads,
                );
            }
            Mover::Engine(Engine::Sdma) => return background(Unit::Sdma, Sdma, SdmaStart),
            Mover::Engine(Engine::Urma) => return background(Unit::Urma, Urma, UrmaStart),
            Mover::Engine(Engine::Ccu) => return background(Unit::Ccu, Ccu, CcuStart),
            Mover::Engine(Engine::Mte) => self.value(StagingBytes) as u64,
            Mover::Threads(count) => self.value(ThreadBytes) as u64 * u64::from(count),
        };
        // Each windowful is read, and then written, before the next.
        let [near, far] = if reads { [VectorStore, VectorLoad] } else { [VectorLoad, VectorStore] };
        let link = if peer == pe { 0 } else { self.carrying(LinkByMte, bytes) };
        let waits = picoseconds(bytes.div_ceil(window).saturating_sub(1) as f64 * latency as f64);
        let busy = self.carrying(near, bytes) + self.carrying(far, bytes).max(link) + waits;
        Cost { unit: if reads { Unit::Load } else { Unit::Store }, busy, latency }
    }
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
        let Cost { busy, latency, .. } =
            profile.copy(Mover::Engine(engine), windows * window, 0, 1, true);
        busy + latency
    };
    // Both times are linear in the size, so they cross at most once.
    let wins = |windows| time(Engine::Mte, windows) <= time(dma, windows);
    (0..=MOST_WINDOWS.ilog2())
        .rev()
        .fold(0, |most, bit| if wins(most + (1 << bit)) { most + (1 << bit) } else { most })
        * window
}
