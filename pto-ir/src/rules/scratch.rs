//! The space in UB that an instruction needs beyond its operands.

use super::shapes::square_side;
use super::{Breach, Instruction};
use crate::chip::{Target, UB_ALIGNMENT};
use crate::ir::{Bank, Scratch, TileType};

fn bytes(need: Scratch, source: TileType, all_sources: u64) -> u64 {
    let row_bytes = u64::from(source.cols) * u64::from(source.element.size());
    let bytes = match need {
        Scratch::Top(bytes) | Scratch::Bytes(bytes) => bytes,
        Scratch::Reduction if source.element.is_integer() => UB_ALIGNMENT,
        Scratch::Reduction => u64::from(source.rows) * row_bytes,
        Scratch::Lists => all_sources,
        Scratch::Transposition => {
            u64::from(source.rows.next_multiple_of(square_side(source.element))) * row_bytes
        }
    };
    bytes.next_multiple_of(UB_ALIGNMENT)
}

pub(super) fn fits(instruction: &Instruction<'_>, need: Scratch, target: Target) -> Option<Breach> {
    let (live, capacity) = (instruction.live_ub_bytes?, target.chip().capacity(Bank::Ub, false));
    let sources = instruction.operands.iter().skip(1).filter_map(|operand| operand.tile());
    let scratch = bytes(need, instruction.main_tile()?.1, sources.map(TileType::bytes).sum());
    let excess = (live + scratch).checked_sub(capacity).filter(|&excess| excess > 0)?;
    let place = if matches!(need, Scratch::Top(_)) { "at the top of UB" } else { "in UB" };
    Some(Breach::new(
        format!("{} needs {scratch} bytes of scratch space {place}", instruction.name()),
        format!("tiles and buffers take {live} of its {capacity} bytes here"),
        format!("free {excess} bytes: make tiles smaller, or finish with one before this line"),
    ))
}
