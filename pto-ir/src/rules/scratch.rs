//! The space in UB that an instruction needs beyond its operands.

use super::shapes::square_side;
use super::{Argument, Breach, Facts, Instruction};
use crate::chip::{Family, MX_GROUP, Target, UB_ALIGNMENT};
use crate::ir::{
    Bank, Function, Intrinsic, Module, Opcode, Operand, Operation, Rule, Scratch, StatementKind,
    TileBinary, TileType, Type,
};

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

fn need(
    opcode: Opcode,
    function: &Function,
    operands: &[Operand],
    family: Family,
) -> Option<Scratch> {
    let argument = |&operand: &Operand| Argument {
        ty: function.type_of(operand),
        name: "".into(),
        facts: Facts::Unknown,
    };
    Instruction::new(opcode, None, operands.iter().map(argument)).rules(family).find_map(|rule| {
        match rule {
            Rule::Scratch(need) => Some(need),
            _ => None,
        }
    })
}

/// The tile that a flagged module must append to an operation's operands, which do not have it yet.
pub fn scratch_tile(
    module: &Module,
    function: &Function,
    operation: &Operation,
) -> Option<TileType> {
    /// A broadcast along rows first spreads each row's number over 32 bytes, 8 rows at a time.
    const SPREAD_ROWS: u32 = 8;
    if !module.takes_scratch(operation.opcode) {
        return None;
    }
    let family: Family = module.target.unwrap_or_default().chip().family;
    let tiles: Vec<TileType> = Vec::from_iter(operation.operands.iter().filter_map(|&operand| {
        if let Type::Tile(tile) = function.type_of(operand) { Some(tile) } else { None }
    }));
    let source: TileType = *tiles.last()?;
    let is_composite: bool = matches!(
        operation.opcode,
        Opcode::Intrinsic(Intrinsic::Binary(TileBinary::Xor | TileBinary::Prelu, _))
    );
    let need: Option<Scratch> = need(operation.opcode, function, &operation.operands, family);
    let (rows, bytes): (u32, u64) = match need {
        Some(Scratch::Top(most)) => {
            (1, most.min(u64::from(source.rows.next_multiple_of(SPREAD_ROWS)) * UB_ALIGNMENT))
        }
        Some(need @ Scratch::Reduction) if !source.element.is_integer() => {
            (source.rows, bytes(need, source, 0))
        }
        Some(need @ Scratch::Transposition) => {
            (source.rows.next_multiple_of(square_side(source.element)), bytes(need, source, 0))
        }
        Some(need) => {
            let lists = tiles[1..].iter().filter(|tile| tile.element == source.element);
            (1, bytes(need, source, lists.map(|tile| tile.bytes()).sum()))
        }
        // A 910 makes these of several passes, and keeps a whole result between two.
        None if is_composite && family == Family::Ascend910 => (source.rows, source.bytes()),
        // One row has each group's largest magnitude, and the other the factor that follows from it.
        None if matches!(operation.opcode, Opcode::Intrinsic(Intrinsic::QuantMx(..))) => {
            (2, 2 * source.capacity().div_ceil(MX_GROUP as u64) * size_of::<f32>() as u64)
        }
        None => (1, UB_ALIGNMENT),
    };
    let row_bytes: u64 = bytes.div_ceil(rows.into()).next_multiple_of(UB_ALIGNMENT);
    let cols: u64 = row_bytes / u64::from(source.element.size());
    Some(TileType { rows, cols: cols.try_into().unwrap_or(u32::MAX), ..source })
}

/// The bytes at the top of UB that instructions of a flagged module overwrite without naming them.
pub(crate) fn reserved_top(module: &Module) -> u64 {
    let (family, mut most) = (module.target.unwrap_or_default().chip().family, 0);
    for side in module.sides().filter(|_| module.has_flags) {
        side.body.walk(&mut |statement| {
            if let StatementKind::Operation(operation) = &statement.kind
                && !module.takes_scratch(operation.opcode)
                && let Some(Scratch::Top(bytes)) =
                    need(operation.opcode, side, &operation.operands, family)
            {
                most = bytes.max(most);
            }
        });
    }
    most
}
