//! The rules of what only a flagged module has.

use super::{Rule, require, signature};
use crate::ir::{Bank, CorePipe, ExecutionMode, Intrinsic, Module, Opcode, PipeOp, Type};

pub(super) fn check(op: PipeOp, module: &Module, mode: ExecutionMode) -> Rule {
    let opcode: Opcode = Opcode::Intrinsic(Intrinsic::Pipe(op));
    require(module.has_flags, || {
        format!("`{opcode}` exists only in a module that has the line `flagged`")
    })?;
    require(!mode.is_simt(), || format!("`{opcode}` does not exist in SIMT code"))?;
    let pipes: [Option<CorePipe>; 2] = match op {
        PipeOp::Set { from, to } | PipeOp::Wait { from, to } => [Some(from), Some(to)],
        PipeOp::Barrier(pipe) => [pipe, None],
    };
    if let Some(pipe) = pipes.into_iter().flatten().find(|pipe| !pipe.exists_in(mode)) {
        return Err(format!("this kind of core has no pipe {}", pipe.title()));
    }
    let target = module.target.unwrap_or_default();
    let orders_itself: bool = !CorePipe::V.overlaps_itself(target.chip().family);
    require(op != PipeOp::Barrier(Some(CorePipe::V)) || !orders_itself, || {
        format!("the {target} orders its vector instructions itself, and has no `{opcode}`")
    })
}

/// `others` are the operands before the last. The main source is the last tile among them.
pub(super) fn check_scratch(
    opcode: Opcode,
    others: &[Type],
    result: Option<Type>,
    last: Type,
) -> Rule {
    let source: Option<&Type> = others.iter().rfind(|ty| matches!(ty, Type::Tile(_)));
    let fits: bool = matches!(last, Type::Tile(tile)
        if tile.bank == Bank::Ub && source.is_some_and(|source| source.element() == tile.element));
    require(fits && signature::accepts(opcode, others, result), || {
        format!(
            "in a flagged module, `{opcode}` takes its usual operands, and then a scratch tile in UB with its source's type of element"
        )
    })
}
