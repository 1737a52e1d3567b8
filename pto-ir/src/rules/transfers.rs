//! The limits of the engines that copy.

use super::shapes::is_legal;
use super::{Breach, Facts, Instruction};
use crate::chip::UB_ALIGNMENT;
use crate::ir::Engine;

const MAX_URMA_BYTES: u64 = 256 << 20;
/// The vendor's library holds an extent in an `int`.
const MAX_ELEMENTS: u64 = i32::MAX as u64;

/// URMA has no use for the tile.
pub(super) fn session_scratch(instruction: &Instruction<'_>) -> Option<Breach> {
    let (operand, tile) = instruction.main_tile()?;
    let row_bytes = u64::from(tile.cols * tile.element.size());
    let suits = is_legal(tile) && u64::from(tile.rows) * row_bytes >= UB_ALIGNMENT;
    (instruction.engine? == Engine::Sdma && !suits).then(|| {
        Breach::new(
            format!(
                "the scratch tile of an SDMA session has rows of a multiple of {UB_ALIGNMENT} bytes"
            ),
            format!("{} has rows of {row_bytes} bytes", operand.name),
            "give the session a `tile!(u8, 1, 256)`",
        )
    })
}

pub(super) fn size(instruction: &Instruction<'_>) -> Option<Breach> {
    let source = &instruction.operands[1];
    let [rows, cols] = source.extents()?;
    let count = rows as u64 * cols as u64;
    let bytes = count * u64::from(source.element().size());
    let split = "cut it into several transfers";
    if instruction.engine == Some(Engine::Urma) && !(1..=MAX_URMA_BYTES).contains(&bytes) {
        return Some(Breach::new(
            format!("a transfer by URMA is from 1 byte to {} MiB", MAX_URMA_BYTES >> 20),
            format!("{} has {bytes} bytes", source.name),
            if bytes == 0 { "skip it with an `if` when there is nothing to move" } else { split },
        ));
    }
    (count > MAX_ELEMENTS).then(|| {
        Breach::new(
            format!("{} moves at most {MAX_ELEMENTS} elements", instruction.name()),
            format!("{} has {count}", source.name),
            split,
        )
    })
}

pub(super) fn ub_aligned(instruction: &Instruction<'_>) -> Option<Breach> {
    instruction.operands.iter().find_map(|operand| {
        let Facts::UbOffset(offset) = operand.facts else { return None };
        let excess = offset as u64 % UB_ALIGNMENT;
        (excess != 0).then(|| {
            Breach::new(
                format!("a copy between UB and global memory starts at a multiple of {UB_ALIGNMENT} bytes of UB"),
                format!("{} starts {excess} bytes past one", operand.name),
                format!("keep the data at a multiple of {UB_ALIGNMENT} bytes from the start of its `ub!` or tile"),
            )
        })
    })
}
