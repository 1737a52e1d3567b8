//! `textract` and `tinsert`, which move a part of a larger tile.

use super::shapes::{c0, fractal};
use super::{Argument, Breach, Instruction, Order};
use crate::ir::{Intrinsic, Opcode, TileOp};

fn extracts(instruction: &Instruction<'_>) -> bool {
    instruction.opcode == Opcode::Intrinsic(Intrinsic::Tile(TileOp::Extract))
}

/// The part, and the tile that it leaves or enters.
fn part_and_whole<'a>(instruction: &'a Instruction<'_>) -> [&'a Argument<'a>; 2] {
    let (target, source) = (&instruction.operands[0], &instruction.operands[1]);
    if extracts(instruction) { [target, source] } else { [source, target] }
}

/// The row and the column at which the part starts, if they are known and could be in bounds.
fn corner(instruction: &Instruction<'_>) -> [Option<u32>; 2] {
    [2, 3].map(|position| instruction.operands[position].integer()?.try_into().ok())
}

pub(super) fn fits(instruction: &Instruction<'_>) -> Option<Breach> {
    let [part, whole] = part_and_whole(instruction);
    let (small, large) = (part.tile()?, whole.tile()?);
    (small.rows > large.rows || small.cols > large.cols).then(|| {
        let (rows, cols) = (small.rows.max(large.rows), small.cols.max(large.cols));
        Breach::new(
            format!(
                "the part that {} moves is declared no larger than the whole",
                instruction.name()
            ),
            format!(
                "{} is {} x {}, and {} is {} x {}",
                part.name, small.rows, small.cols, whole.name, large.rows, large.cols
            ),
            format!("declare {} as {rows} x {cols}", whole.name),
        )
    })
}

pub(super) fn aligned(instruction: &Instruction<'_>) -> Option<Breach> {
    let (source, [row, col]) = (&instruction.operands[1], corner(instruction));
    let ([mut rows, mut cols], col, element) = (source.extents()?, col?, source.element());
    if extracts(instruction) {
        let room = instruction.operands[0].tile()?;
        rows = rows.saturating_sub(row? as usize).min(room.rows as usize);
        cols = cols.saturating_sub(col as usize).min(room.cols as usize);
    }
    // A single element goes through the scalar unit.
    if rows * cols <= 1 {
        return None;
    }
    let step = c0(element);
    if !col.is_multiple_of(step) {
        return Some(Breach::new(
            format!("{} of `{element}` starts at a multiple of {step} columns", instruction.name()),
            format!("this starts at column {col}"),
            "start at such a column, or move the part through global memory with `tstore` and `tload`",
        ));
    }
    (cols * element.size() as usize % 2 == 1).then(|| {
        Breach::new(
            format!("{} moves rows of an even number of bytes", instruction.name()),
            format!("these rows have {cols}"),
            "move one more column",
        )
    })
}

pub(super) fn of_fractals(instruction: &Instruction<'_>) -> Option<Breach> {
    let [part, whole] = part_and_whole(instruction);
    let (small, large, steps) =
        (part.tile()?, whole.tile()?, fractal(part.tile()?, Order::RowMajor));
    let sides = [("row", small.rows, large.rows), ("column", small.cols, large.cols)];
    let mut sides = sides.into_iter().zip(corner(instruction)).zip(steps);
    sides.find_map(|(((line, size, room), start), step)| {
        // If the part does not fit at 0, it fits nowhere.
        let start = start.unwrap_or(0);
        let end = u64::from(start) + u64::from(size);
        if !start.is_multiple_of(step) {
            let (name, bank) = (instruction.name(), small.bank);
            return Some(Breach::new(
                format!("{name} into `{bank:?}` starts at a multiple of {step} {line}s"),
                format!("this starts at {line} {start}"),
                format!("start at such a {line}, or load the part into a `Mat` tile of its own"),
            ));
        }
        (end > room.into()).then(|| {
            Breach::new(
                format!("{} from `Mat` reads the full size of its destination", instruction.name()),
                format!("that takes {line}s {start}..{end} of {}, which has {room}", whole.name),
                format!("declare {} with at least {end} {line}s", whole.name),
            )
        })
    })
}

pub(super) fn no_route(instruction: &Instruction<'_>) -> Breach {
    let [target, source] = [0, 1].map(|position| &instruction.operands[position].name);
    Breach::new(
        format!("{} has no route from `Mat` to `Left` or `Right`", instruction.name()),
        format!("this moves {source} into {target}"),
        "fill a whole tile with `tmov` or `textract`, and multiply each part by itself",
    )
}
