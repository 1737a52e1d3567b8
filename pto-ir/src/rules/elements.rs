//! The element types of instructions.

use itertools::Itertools;

use super::conversions::{holds, route, spell_route};
use super::{Breach, Instruction};
use crate::chip::Family;
use crate::ir::Scalar::{F32, I16, I32, I64, U16};
use crate::ir::{
    Bank, CONVERSIONS, Case, CompareOp, Elements, Intrinsic, Opcode, Pipe, Reach, Role, Rule,
    Scalar, TileType, TypeSet,
};

/// "`i16`, `i32` and `f32`".
pub(super) fn list(types: TypeSet) -> String {
    let names = types.iter().map(|scalar| format!("`{scalar}`")).collect_vec();
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// The words that follow an instruction's name, to say which of its operands a limit is for.
pub(super) fn qualifier(opcode: Opcode, limit: &Elements) -> &'static str {
    let is_index = limit.operand > 0 && opcode.row().role(limit.operand) == Role::Control;
    let is_load = opcode.row().pipe == Pipe::Load;
    match limit.case {
        Case::Always if is_index => " for its indices",
        Case::Staged if matches!(opcode, Opcode::Intrinsic(Intrinsic::Collective(_))) => {
            " without the CCU"
        }
        Case::Always | Case::WithTile | Case::WithNumber | Case::Staged => "",
        Case::In(Bank::Ub) => " in UB",
        Case::In(Bank::Mat) if is_load => " into `Mat`",
        Case::In(Bank::Mat) => " from `Mat`",
        Case::In(Bank::Left) => " from `Left`",
        Case::In(Bank::Right) => " from `Right`",
        Case::In(Bank::Bias) => " into `Bias`",
        Case::In(Bank::Scaling | Bank::ScaleLeft | Bank::ScaleRight) => " into a bank of scales",
        Case::In(Bank::Acc) if limit.operand == 0 => " from `Acc`, for its destination",
        Case::In(Bank::Acc) => " from `Acc`",
    }
}

pub(super) fn types(instruction: &Instruction<'_>, family: Family) -> Option<Breach> {
    let is_broken = |limit: &&Elements| {
        // A row of words on its way to `Scaling` does not lie in fractals.
        let tile: Option<TileType> =
            instruction.operands.get(limit.operand).and_then(|operand| operand.tile());
        let is_words: bool =
            matches!(tile, Some(TileType { bank: Bank::Mat, element: Scalar::U64, rows: 1, .. }));
        instruction.is_in(limit.case)
            && !(is_words && instruction.opcode.row().pipe == Pipe::Load)
            && !limit.on(family).contains(instruction.operands[limit.operand].element())
    };
    let limit = instruction.accepts.elements.iter().find(is_broken)?;
    let (operand, which) =
        (&instruction.operands[limit.operand], qualifier(instruction.opcode, limit));
    let comma = if which.contains(',') { "," } else { "" };
    Some(Breach::new(
        format!("{}{which}{comma} takes only {}", instruction.name(), list(limit.on(family))),
        format!("{} holds `{}`", operand.name, operand.element()),
        mend(instruction, limit, family),
    ))
}

/// Prefers a type that loses nothing: the same bits for a copy, or a wider one for arithmetic.
fn mend(instruction: &Instruction<'_>, limit: &Elements, family: Family) -> String {
    let (operand, row) = (&instruction.operands[limit.operand], instruction.opcode.row());
    let (found, bank) = (operand.element(), instruction.main_tile().map(|(_, tile)| tile.bank));
    let is_legal =
        |&ty: &Scalar| limit.on(family).contains(ty) && !miscompares(instruction, ty, family);
    let roles = || (0..instruction.operands.len()).map(|position| row.role(position));
    let only_copies = row.role(limit.operand) != Role::Control
        && roles().any(|role| role == Role::Read(Reach::Copy))
        && bank == Some(Bank::Ub);
    let same_size = |ty: &Scalar| ty.size() == found.size();
    if let Some(same) = limit.on(family).iter().filter(|_| only_copies).find(same_size) {
        return format!(
            "move the same bits as `{same}`: `cast` the buffer, and declare tiles of that type"
        );
    }
    if operand.tile().is_some_and(|tile| tile.bank == Bank::Ub) {
        let wider = [F32, I32, I64].into_iter().filter(is_legal).filter(|&ty| holds(ty, found));
        if let Some(steps) = wider.filter_map(|ty| route(CONVERSIONS, family, found, ty)).next() {
            return format!("first {}", spell_route(&steps));
        }
    }
    // An `i32` can be loaded into `Mat`, but cannot leave it.
    let nearest =
        if found.is_integer() && bank != Some(Bank::Mat) { [I32, F32] } else { [F32, I32] };
    let choice = nearest.into_iter().chain(limit.on(family).iter()).find(is_legal);
    choice.map_or("simulate another chip".into(), |ty| format!("use `{ty}` for these elements"))
}

/// Whether the chip would take `ty` for this comparison, and give a wrong mask.
fn miscompares(instruction: &Instruction<'_>, ty: Scalar, family: Family) -> bool {
    instruction.rules(family).any(|rule| {
        (rule == Rule::EqualityOfI32 && orders_i32(instruction, ty))
            || (rule == Rule::NoShortIntegers && is_short(ty))
    })
}

fn orders_i32(instruction: &Instruction<'_>, ty: Scalar) -> bool {
    let equalities = [CompareOp::Eq, CompareOp::Ne].map(Intrinsic::Compare).map(Opcode::Intrinsic);
    ty == I32 && !equalities.contains(&instruction.opcode)
}

fn is_short(ty: Scalar) -> bool {
    matches!(ty, I16 | U16)
}

pub(super) fn equality_of_i32(instruction: &Instruction<'_>) -> Option<Breach> {
    let x = &instruction.operands[1];
    orders_i32(instruction, x.element()).then(|| {
        Breach::new(
            format!("{} compares `i32` only by `Cmp::Eq` and `Cmp::Ne`", instruction.name()),
            format!("{} holds `i32`, so the chip gives the mask of `==`", x.name),
            "compare an `f32` copy from `tcvt`, which is exact up to 2^24; or test `x >= y` as `max(x, y) == x`",
        )
    })
}

pub(super) fn no_short_integers(instruction: &Instruction<'_>) -> Option<Breach> {
    let x = &instruction.operands[1];
    is_short(x.element()).then(|| {
        Breach::new(
            format!("{} compares the bits of 16-bit integers as `f16`", instruction.name()),
            format!("{} holds `{}`", x.name, x.element()),
            match x.element() {
                I16 => "compare an `f32` copy from `tcvt`",
                _ => "use `f32` for these elements",
            },
        )
    })
}
