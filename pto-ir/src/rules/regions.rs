//! Valid regions, and instructions that write over their own source.

use super::{Breach, Instruction};
use crate::ir::Bank;

const SKIP: &str = "skip it with an `if` when there is nothing to work on";

pub(super) fn not_empty(instruction: &Instruction<'_>) -> Option<Breach> {
    let source = &instruction.operands[1];
    let [rows, cols] = source.extents().filter(|extents| extents.contains(&0))?;
    Some(Breach::new(
        format!("{} cannot take an empty region", instruction.name()),
        format!("{} is {rows} x {cols}", source.name),
        SKIP,
    ))
}

pub(super) fn columns_to_fill(instruction: &Instruction<'_>) -> Option<Breach> {
    let target = &instruction.operands[0];
    (target.extents()?[1] == 0).then(|| {
        Breach::new(
            format!("{} cannot fill an empty region", instruction.name()),
            format!("{} has no valid column", target.name),
            SKIP,
        )
    })
}

pub(super) fn fills_whole_tile(instruction: &Instruction<'_>) -> Option<Breach> {
    let (operand, tile) = instruction.main_tile()?;
    let [rows, cols] = operand.extents()?;
    ([rows, cols] != [tile.rows as usize, tile.cols as usize]).then(|| {
        Breach::new(
            format!("{} fills all of a tile in `Mat`, whatever is valid", instruction.name()),
            format!("only {rows} x {cols} elements of {} are valid", operand.name),
            format!(
                "call `set_valid({}, {})` before it, and narrow the region afterwards",
                tile.rows, tile.cols
            ),
        )
    })
}

pub(super) fn product_extents(instruction: &Instruction<'_>, most: usize) -> Option<Breach> {
    let extents = |bank: Bank| {
        instruction
            .operands
            .iter()
            .find(|it| it.tile().is_some_and(|tile| tile.bank == bank))?
            .extents()
    };
    let ([m, k], [_, n]) = (extents(Bank::Left)?, extents(Bank::Right)?);
    let extent = [m, k, n].into_iter().find(|extent| !(1..=most).contains(extent))?;
    Some(Breach::new(
        format!("each extent of {} is from 1 to {most}", instruction.name()),
        format!("this multiplies {m} x {k} by {k} x {n}"),
        if extent == 0 { SKIP } else { "cut the product into smaller ones" },
    ))
}

/// The breach if the destination is one of the first so many `sources`, which the message calls `which`.
fn in_place(instruction: &Instruction<'_>, sources: usize, which: &str) -> Option<Breach> {
    let (target, all) = instruction.operands.split_first()?;
    let target = Some(target.identity()?);
    let source = all.iter().take(sources).find(|source| source.identity() == target)?;
    Some(Breach::new(
        format!("{} gives wrong values if its destination is {which}", instruction.name()),
        format!("{} is both", source.name),
        "write the result to a tile of its own",
    ))
}

pub(super) fn not_in_place(instruction: &Instruction<'_>) -> Option<Breach> {
    in_place(instruction, 1, "its source")
}

/// In place the chip multiplies by a reciprocal of the element type. For a float that only changes
/// the last bits.
pub(super) fn integers_not_in_place(instruction: &Instruction<'_>) -> Option<Breach> {
    instruction.operands[1].element().is_integer().then(|| not_in_place(instruction))?
}

pub(super) fn distinct(instruction: &Instruction<'_>) -> Option<Breach> {
    in_place(instruction, usize::MAX, "one of its sources")
}

pub(super) fn dense_result(instruction: &Instruction<'_>, step: usize) -> Option<Breach> {
    let (target, [rows, cols]) =
        (instruction.operands.first()?, instruction.operands.last()?.extents()?);
    let (declared, written): (usize, usize) = (target.tile()?.cols as usize, cols / step);
    (rows > 1 && written != declared).then(|| {
        Breach::new(
            format!("{} writes its rows without gaps", instruction.name()),
            format!("{} is declared with {declared} columns, and gets {written}", target.name),
            "make the result as wide as its tile, or take one row at a time",
        )
    })
}
