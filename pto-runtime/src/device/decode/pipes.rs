//! What only a flagged module has: flags, barriers of pipes, and scratch operands.

use pto_ir::Code;
use pto_ir::ir::{CorePipe, Intrinsic, PipeOp, Role, TileType, Type};

use super::operands::{Operands, Outcome, Tile, Words, fault};
use crate::memory::Tensor;

pub(super) fn order(operands: &mut Operands<'_>, op: PipeOp) -> Outcome {
    let id: u32 = operands.number().map_or(0, |id| id.bits() as u32);
    if id >= CorePipe::FLAG_IDS {
        let help: String =
            format!("the ids from one pipe to another are 0 to {}", CorePipe::FLAG_IDS - 1);
        return fault(Code::InvalidOperand, format!("there is no flag {id}"), &help);
    }
    Ok(operands.executor.order_pipes(operands.call, op, id)?)
}

/// Serves an intrinsic of a flagged module. As on the chips, an instruction must find its destinations' valid regions set.
#[cold]
pub(super) fn serve_flagged(operands: Operands<'_>) -> Outcome<Words> {
    let before: Vec<(Tile<'_>, [usize; 2])> =
        presized(operands)?.into_iter().map(|tile| (tile, tile.shape())).collect();
    let result: Words = super::serve(&mut { operands })?;
    if let Some((tile, [rows, cols])) =
        before.into_iter().find(|(tile, shape)| tile.shape() != *shape)
    {
        let message: String =
            format!("{} is {rows} x {cols}, but the result is {}", tile.name, tile.valid().layout);
        return fault(
            Code::ShapeMismatch,
            message,
            "in a flagged module, `set_valid` comes before the instruction",
        );
    }
    operands.what.scratch.map_or(Ok(()), |scratch| overwrite(operands, scratch)).map(|()| result)
}

/// The destinations whose valid regions must be set. No operation of the IR counts the rows of a view's leading dimensions.
fn presized(mut operands: Operands<'_>) -> Outcome<Vec<Tile<'_>>> {
    let (intrinsic, mut tiles): (Intrinsic, Vec<Tile<'_>>) = (operands.what.intrinsic, Vec::new());
    for (position, (ty, _)) in operands.what.operands.iter().enumerate() {
        match ty {
            Type::Tile(ty)
                if intrinsic.row().role(position) == Role::Written
                    && !intrinsic.may_reshape_source(ty.bank) =>
            {
                tiles.push(operands.tile()?)
            }
            Type::View(..) | Type::Buffer(..) => {
                let layout = operands.view().layout;
                tiles.retain(|_| layout.flat() == layout.face());
            }
            _ => drop(operands.word()),
        }
    }
    Ok(tiles)
}

/// The instruction has run, and has left nothing of use in its scratch tile.
fn overwrite(mut operands: Operands<'_>, ty: TileType) -> Outcome {
    let mut others: Vec<Tile<'_>> = Vec::new();
    while let Some(ty) = operands.peek() {
        match ty {
            Type::Tile(_) => others.push(operands.tile()?),
            _ => drop(operands.word()),
        }
    }
    let scratch: Tensor = operands.scratch(ty)?.whole;
    if let Some(other) = others.iter().find(|other| other.whole.overlaps(&scratch)) {
        let message: String = format!("the scratch tile overlaps {}", other.name);
        return fault(
            Code::InvalidOperand,
            message,
            "give the instruction a scratch tile of its own",
        );
    }
    Ok(operands.executor.overwrite(operands.call, &scratch)?)
}
