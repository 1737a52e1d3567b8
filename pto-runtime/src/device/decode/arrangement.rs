//! Instructions that put the elements of tiles in other places: gathers, scatters and sorts.

use pto_ir::Code;
use pto_ir::chip::UB_ALIGNMENT;
use pto_ir::ir::{ArrangeOp, CompareOp, Constant, Line, Pattern, SortOp};

use super::operands::{Operands, Outcome, Tile, fault, keep_apart};
use super::tile::{self, expect_shape, one_each};
use crate::action::Computation;
use crate::fabric::{self, RECORD_BYTES, RUN};
use crate::memory::{Layout, Tensor};

/// The length of a run that `tmrgsort` takes is a multiple of this, and it makes at most so many merges.
const RUN_COLUMNS: usize = 64;
const MAX_MERGES: usize = 255;

fn columns(tile: &Tensor, first: usize, count: usize) -> Tensor {
    tile.window([0, first], [tile.layout.flat()[0], count]).expect("they are inside")
}

fn copy(operands: &Operands<'_>, to: Tensor, from: Tensor) -> Outcome {
    operands.step(Computation::Copy, &to, &[from.cast(to.element)])
}

fn fill(operands: &Operands<'_>, to: Tensor, bits: usize) -> Outcome {
    operands.step(Computation::Fill(Constant::from_bits(to.element, bits as u64)), &to, &[])
}

pub(super) fn arrange(operands: &mut Operands<'_>, op: ArrangeOp) -> Outcome {
    match op {
        ArrangeOp::GatherAt | ArrangeOp::GatherBlocks | ArrangeOp::ScatterAt => {
            by_indices(operands, op)
        }
        ArrangeOp::GatherGreater => by_comparison(operands, CompareOp::Gt),
        ArrangeOp::GatherEqual => by_comparison(operands, CompareOp::Eq),
        ArrangeOp::Interleave | ArrangeOp::Deinterleave => {
            interleave(operands, op == ArrangeOp::Deinterleave)
        }
        ArrangeOp::PadExpand => tile::pad(operands),
        ArrangeOp::Concat => {
            let [to, x, y] = operands.tiles()?;
            let ([rows, left], right, from) = (x.shape(), y.shape()[1], [x.valid(), y.valid()]);
            expect_shape(y.name, y.shape(), x.name, [rows, right])?;
            let to: Tensor = to.resize([rows, left + right])?;
            keep_apart(&to, &from[1..])?;
            copy(operands, columns(&to, 0, left), from[0])?;
            copy(operands, columns(&to, left, right), from[1])
        }
        ArrangeOp::SelectOr => {
            let ([to, mask, x], number) = (operands.tiles()?, operands.number());
            expect_shape(mask.name, mask.shape(), x.name, x.shape())?;
            operands.step_into(Computation::Select(number), to, &[mask.valid(), x.valid()])
        }
    }
}

fn by_indices(operands: &mut Operands<'_>, op: ArrangeOp) -> Outcome {
    let [to, x, indices] = operands.tiles()?;
    let ([rows, cols], element, storage) =
        (indices.shape(), x.whole.element, x.whole.layout.reach());
    let flat: Tensor = Tensor::new(x.whole.bounds(), element, Layout::matrix(1, storage, storage));
    let (shape, source): ([usize; 2], Tensor) = match op {
        ArrangeOp::ScatterAt => (
            to.capacity(),
            expect_shape(x.name, x.shape(), indices.name, [rows, cols]).map(|()| x.valid())?,
        ),
        ArrangeOp::GatherBlocks => {
            ([rows, cols * UB_ALIGNMENT as usize / element.size() as usize], flat)
        }
        _ => ([rows, cols], flat),
    };
    let from: [Tensor; 2] = [source, indices.valid()];
    let to: Tensor = to.resize(shape)?;
    keep_apart(&to, &from[..1])?;
    operands.step(Computation::Indexed(op), &to, &from)
}

/// How much of each row is written depends on the data.
fn by_comparison(operands: &mut Operands<'_>, op: CompareOp) -> Outcome {
    let ([positions, counts, x, others], base) = (operands.tiles()?, operands.word() as u32);
    expect_shape(others.name, others.shape(), x.name, one_each(Line::Row, x.shape()))?;
    let (sources, rows) = ([x.valid(), others.valid()], x.shape()[0]);
    let [lists, counts] =
        [positions.resize([rows, positions.capacity()[1]])?, counts.resize([rows, 1])?];
    keep_apart(&lists, sources.iter().chain([&counts])).and(keep_apart(&counts, &sources))?;
    sources.iter().try_for_each(|source| operands.depend_on(source))?;
    for row in 0..rows {
        let from: [Tensor; 2] = sources.map(|source| source.row(row));
        let count: usize = fabric::matches(op, &from[0], &from[1]).len();
        let Some(list) = lists.row(row).window([0; 2], [1, count]) else {
            let message =
                format!("row {row} has {count} such elements, which do not fit {}", positions.name);
            return fault(Code::ShapeMismatch, message, "declare it as wide as the source");
        };
        operands.executor.declare(lists.row(row).bounds());
        let base: u32 = base.wrapping_add((row * x.whole.layout.pitch()) as u32);
        operands.step(Computation::Matches { op, base }, &list, &from)?;
        fill(operands, counts.row(row), count)?;
    }
    Ok(())
}

fn interleave(operands: &mut Operands<'_>, is_undone: bool) -> Outcome {
    let [first, second, x, y] = operands.tiles()?;
    let (shape @ [_, cols], from) = (x.shape(), [x.valid(), y.valid()]);
    expect_shape(y.name, y.shape(), x.name, shape)?;
    tile::packed_shape(&x, 2)?;
    let to: [Tensor; 2] = [first.resize(shape)?, second.resize(shape)?];
    keep_apart(&to[0], from.iter().chain(&to[1..])).and(keep_apart(&to[1], &from))?;
    let [apart, woven] = if is_undone { [to, from] } else { [from, to] };
    for (half, parity) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let (dense, spaced) = (
            columns(&apart[parity], half * cols / 2, cols / 2),
            woven[half].spaced(Line::Col, [parity, 2]),
        );
        if is_undone { copy(operands, dense, spaced) } else { copy(operands, spaced, dense) }?;
    }
    Ok(())
}

pub(super) fn gather_lines(operands: &mut Operands<'_>, line: Line, pattern: Pattern) -> Outcome {
    let [to, x] = operands.tiles()?;
    let kept: Tensor = x.valid().spaced(line, pattern.spacing());
    let to: Tensor = to.resize(kept.layout.flat())?;
    keep_apart(&to, [&kept]).and_then(|()| copy(operands, to, kept))
}

pub(super) fn scatter_lines(operands: &mut Operands<'_>, line: Line, pattern: Pattern) -> Outcome {
    let [to, x] = operands.tiles()?;
    let (mut shape, source) = (x.shape(), x.valid());
    shape[usize::from(line == Line::Col)] *= pattern.spacing()[1];
    let to: Tensor = to.resize(shape)?;
    keep_apart(&to, [&source])?;
    fill(operands, to, 0).and_then(|()| copy(operands, to.spaced(line, pattern.spacing()), source))
}

pub(super) fn sort(operands: &mut Operands<'_>, op: SortOp) -> Outcome {
    let (to, tiles) = (operands.tile()?, operands.next_tiles()?);
    let ([rows, cols], x, record) =
        (tiles[0].shape(), tiles[0], RECORD_BYTES / to.whole.element.size() as usize);
    let (shape, computation, from): ([usize; 2], Computation, Vec<Tensor>) = match op {
        SortOp::Sort32 => {
            let indices: Tensor = tile::leading(
                &tiles[1],
                x.name,
                [if tiles[1].shape()[0] == 1 { 1 } else { rows }, cols],
            )?;
            (
                [rows, cols.next_multiple_of(RUN) * record],
                Computation::Sort32,
                vec![x.valid(), indices],
            )
        }
        SortOp::MergeRuns => {
            let run: usize = operands.word() as usize;
            if run == 0
                || !run.is_multiple_of(RUN_COLUMNS)
                || !cols.is_multiple_of(run.saturating_mul(4))
                || cols / 4 / run > MAX_MERGES
            {
                let message = format!(
                    "{} has {cols} valid columns, which cannot be merged in runs of {run}",
                    x.name
                );
                let help = format!(
                    "a run is a multiple of {RUN_COLUMNS} columns, and the row is four runs, up to {MAX_MERGES} times"
                );
                return fault(Code::ShapeMismatch, message, &help);
            }
            ([rows, cols], Computation::Merge { run: Some(run / record) }, vec![x.valid()])
        }
        SortOp::MergeLists | SortOp::MergeUntilEmpty => {
            return merge_lists(operands, to, &tiles, op == SortOp::MergeUntilEmpty);
        }
    };
    let to: Tensor = to.resize(shape)?;
    keep_apart(&to, &from).and_then(|()| operands.step(computation, &to, &from))
}

/// If the merge `stops` when a list runs out, the first tile is for the counts.
fn merge_lists(operands: &Operands<'_>, to: Tile<'_>, tiles: &[Tile<'_>], stops: bool) -> Outcome {
    let (lists, record) =
        (&tiles[usize::from(stops)..], RECORD_BYTES / to.whole.element.size() as usize);
    if let Some(list) = lists.iter().find(|list| !list.shape()[1].is_multiple_of(record)) {
        let message = format!(
            "{} has {} valid columns, but a record takes {record}",
            list.name,
            list.shape()[1]
        );
        return fault(Code::ShapeMismatch, message, "`set_valid` counts columns, not records");
    }
    let mut from: Vec<Tensor> = lists.iter().map(Tile::valid).collect();
    if stops {
        from.iter().try_for_each(|list| operands.depend_on(list))?;
        let (taken, counts) = (fabric::taken_until_empty(&from)?, tiles[0].resize([1, 4])?);
        keep_apart(&counts, &from)?;
        (0..4).try_for_each(|n| {
            fill(operands, columns(&counts, n, 1), taken.get(n).copied().unwrap_or(0))
        })?;
        from.iter_mut()
            .zip(taken)
            .for_each(|(list, count)| *list = columns(list, 0, count * record));
    }
    let cols: usize = from
        .iter()
        .map(|list| list.layout.len())
        .sum::<usize>()
        .min(to.capacity()[1] / record * record);
    operands.step(Computation::Merge { run: None }, &to.resize([1, cols])?, &from)
}
