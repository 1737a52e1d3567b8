//! `tput`, `tput_add` and `tget`.
//!
//! The hardware loads each chunk into a staging tile and stores it from there. Here the tensor is
//! copied at once, and only the last chunks are loaded, since no one can see the earlier ones.

use std::sync::atomic::{Ordering, fence};

use pto_ir::Code;

use super::operands::{Instruction, Tile, View};
use super::steps::{Step, copy, filled};
use super::tensor::Tensor;
use super::{Outcome, fault};
use crate::check::{Effect, Timing};
use crate::timing::Clock;

pub(super) fn unequal_shapes<T>(target: &View<'_>, source: &View<'_>) -> Outcome<T> {
    let message =
        format!("{} is {}, but {} is {}", target.name, target.layout, source.name, source.layout);
    fault(Code::ShapeMismatch, message, "the two sides of a transfer must have the same extents")
}

impl Instruction<'_> {
    pub(super) fn transfer(&mut self, adds: bool) -> Outcome {
        let (target, source, staging) = (self.view(), self.view(), self.staging()?);
        if target.layout.shape != source.layout.shape {
            return unequal_shapes(&target, &source);
        }
        let (target, source) = (self.tensor(&target), self.tensor(&source));
        stage_last_chunks(&source, &staging)?;
        self.observe_staging(&staging)?;
        let effect = if adds { Effect::Add } else { Effect::Copy };
        self.check(Timing::Blocking, || [Step { effect, ..copy(&target, &source) }])?;
        if let Some(clock) = self.clock() {
            self.time_staged(clock, &[target], &source, &mut staging.iter().cycle())?;
        }
        if adds {
            target.add_from(&source)
        } else {
            target.copy_from(&source)
        }
        fence(Ordering::SeqCst);
        Ok(())
    }

    pub(super) fn observe_staging(&self, tiles: &[Tile<'_>]) -> Outcome {
        self.check(Timing::Blocking, || tiles.iter().map(|tile| filled(&tile.valid())))
    }

    /// Each chunk is loaded into the next of the tiles, which go round, and stored to every target.
    pub(super) fn time_staged<'t>(
        &self,
        clock: Clock<'_>,
        targets: &[Tensor],
        source: &Tensor,
        tiles: &mut (impl Iterator<Item = &'t Tile<'t>> + Clone),
    ) -> Outcome {
        let chunks = Chunks::new(source, tiles.clone().next().expect("a transfer has a tile"));
        for (n, tile) in (0..chunks.count).zip(tiles) {
            let (part, staged) = chunks.staged(source, n, tile);
            self.time(clock, &copy(&staged, &part))?;
            targets
                .iter()
                .try_for_each(|target| self.time(clock, &copy(&chunks.nth(target, n), &staged)))?;
        }
        Ok(())
    }
}

/// How a tensor is cut to fit a tile: column by column, then row by row, then plane by plane.
pub(super) struct Chunks {
    pub(super) count: usize,
    /// `None` if it fits whole.
    size: Option<[usize; 2]>,
}

impl Chunks {
    pub(super) fn new(tensor: &Tensor, tile: &Tile<'_>) -> Self {
        let (layout, size) = (tensor.layout(), tile.capacity());
        if layout.len() == 0 || (0..2).all(|side| layout.flat()[side] <= size[side]) {
            return Self { count: layout.len().min(1), size: None };
        }
        let [down, across] = [0, 1].map(|side| layout.face()[side].div_ceil(size[side]));
        Self { count: layout.flat()[0] / layout.face()[0] * down * across, size: Some(size) }
    }

    pub(super) fn nth(&self, tensor: &Tensor, n: usize) -> Tensor {
        let (Some(chunk), face) = (self.size, tensor.layout().face()) else { return *tensor };
        let [down, across] = [0, 1].map(|side| face[side].div_ceil(chunk[side]));
        let corner = [n / across % down * chunk[0], n % across * chunk[1]];
        let size = [0, 1].map(|side| chunk[side].min(face[side] - corner[side]));
        tensor.plane(n / across / down).window(corner, size).expect("the chunk is inside")
    }

    /// A chunk, and the part of `tile` that it fills.
    pub(super) fn staged(&self, tensor: &Tensor, n: usize, tile: &Tile<'_>) -> (Tensor, Tensor) {
        let part = self.nth(tensor, n);
        (part, tile.whole().window([0; 2], part.layout().flat()).unwrap_or(tile.whole()))
    }
}

/// Leaves in each tile the last chunk that would have passed through it. They go to the tiles in turn.
pub(super) fn stage_last_chunks(source: &Tensor, tiles: &[Tile<'_>]) -> Outcome {
    let chunks = Chunks::new(source, &tiles[0]);
    for n in chunks.count.saturating_sub(tiles.len())..chunks.count {
        let part = chunks.nth(source, n);
        tiles[n % tiles.len()].resize(part.layout().flat())?.copy_from(&part);
    }
    Ok(())
}
