//! Gives the bytes of a tile a second name.

use pto_ir::Code;
use pto_ir::chip::UB_ALIGNMENT;
use pto_ir::ir::{Entity, Type, Value};

use super::operands::{Operands, Outcome, Tile, Words, fault};

/// A reshape, or with a position, a subview.
pub(super) fn make(operands: &mut Operands<'_>) -> Outcome<Words> {
    let (call, whole, result): (_, Tile<'_>, Value) =
        (operands.call, operands.tile()?, operands.what.result.expect("it yields a tile"));
    let (Type::Tile(ty), name) = (call.function.values[result].ty, whole.name) else {
        unreachable!("the verifier checked the types")
    };
    let alias = |skipped: usize, cols: u32| {
        call.core.tiles.make_alias(result.index(), whole.handle, skipped, [ty.rows, cols]).0
    };
    if operands.peek().is_none() {
        refuse_gaps(&whole, (ty.bytes() / u64::from(whole.whole.element.size())) as usize)?;
        return Ok(Words::from_slice(&[alias(0, ty.cols)]));
    }
    let (corner @ [row, col], rows) = (operands.pair(), ty.rows as usize);
    let cols: usize = whole.capacity()[1].saturating_sub(col).max(1);
    let Some(part) = whole.whole.window(corner, [rows, cols]) else {
        let (row, col, room) = (row as isize, col as isize, whole.whole.layout);
        let message = format!(
            "{rows} rows at ({row}, {col}) are out of bounds of {name}, which holds {room}"
        );
        return fault(Code::OutOfBounds, message, "check the position");
    };
    let skipped: usize = part.span().address() - whole.whole.span().address();
    if !skipped.is_multiple_of(UB_ALIGNMENT as usize) {
        let message = format!("a subview at ({row}, {col}) starts {skipped} bytes into {name}");
        return fault(
            Code::Misaligned,
            message,
            "a tile starts at a multiple of 32 bytes; `textract` copies from any position",
        );
    }
    let valid: [usize; 2] =
        [0, 1].map(|side| whole.shape()[side].saturating_sub(corner[side]).min([rows, cols][side]));
    let handle: u64 = alias(skipped, cols as u32);
    Tile::of(call, ty, name, handle)?.resize(valid).map(|_| Words::from_slice(&[handle]))
}

/// Faults unless the tile has as many elements as are about to be taken for its own.
pub(super) fn refuse_gaps(tile: &Tile<'_>, elements: usize) -> Outcome {
    if tile.whole.layout.len() == elements {
        return Ok(());
    }
    let message = format!("{} is a subview of some columns, so its bytes have gaps", tile.name);
    fault(
        Code::ShapeMismatch,
        message,
        "start from the whole tile, or from a subview of whole rows",
    )
}
