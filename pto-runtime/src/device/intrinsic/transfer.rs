//! `tput`, `tput_add` and `tget`.
//!
//! The hardware loads each chunk into a staging tile and stores it from there. Here the tensor is
//! copied at once, and only the last chunks are loaded, since no one can see the earlier ones.

use std::sync::atomic::{Ordering, fence};

use pto_ir::Code;

use super::flows::filled;
use super::operands::{Instruction, Tile, View};
use super::tensor::Tensor;
use super::{Outcome, fault};
use crate::check::{Effect, Timing};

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
        self.carry(&target, &source, if adds { Effect::Add } else { Effect::Copy })?;
        fence(Ordering::SeqCst);
        Ok(())
    }

    pub(super) fn observe_staging(&self, tiles: &[Tile<'_>]) -> Outcome {
        self.observe(Timing::Blocking, || {
            Vec::from_iter(tiles.iter().map(|tile| filled(&tile.valid())))
        })
    }
}

/// Leaves in each tile the last chunk that would have passed through it. Chunks go to the tiles in
/// turn, column by column, then row by row, then plane by plane.
pub(super) fn stage_last_chunks(source: &Tensor, tiles: &[Tile<'_>]) -> Outcome {
    let (layout, chunk) = (source.layout(), tiles[0].capacity());
    if layout.len() == 0 {
        return Ok(());
    }
    if (0..2).all(|side| layout.flat()[side] <= chunk[side]) {
        tiles[0].resize(layout.flat())?.copy_from(source);
        return Ok(());
    }
    let (face, planes) = (layout.face(), layout.flat()[0] / layout.face()[0]);
    let [down, across] = [0, 1].map(|side| face[side].div_ceil(chunk[side]));
    let count = planes * down * across;
    for n in count.saturating_sub(tiles.len())..count {
        let corner = [n / across % down * chunk[0], n % across * chunk[1]];
        let size = [0, 1].map(|side| chunk[side].min(face[side] - corner[side]));
        let part =
            source.plane(n / across / down).window(corner, size).expect("the chunk is inside");
        tiles[n % tiles.len()].resize(size)?.copy_from(&part);
    }
    Ok(())
}
