//! The declared shapes of tiles: rows of 32 bytes in UB, and whole fractals on a cube core.

use super::{Breach, Facts, Instruction, Order};
use crate::chip::{MX_GROUP, UB_ALIGNMENT};
use crate::ir::{Bank, Scalar, TileType};

/// The side of a fractal that does not depend on the element type.
const FRACTAL_LINES: u32 = 16;

/// The elements in 32 bytes, which the vendor calls C0.
pub(super) fn c0(element: Scalar) -> u32 {
    UB_ALIGNMENT as u32 / element.size()
}

/// The side of the smallest square that is whole fractals in either order.
pub(super) fn square_side(element: Scalar) -> u32 {
    c0(element).max(FRACTAL_LINES)
}

/// The rows and columns of one fractal. `order` matters only in `Mat`.
pub(super) fn fractal(tile: TileType, order: Order) -> [u32; 2] {
    match (tile.bank, order) {
        (Bank::Ub, _) => [1, c0(tile.element)],
        (Bank::Bias, _) => [1, 2 * c0(tile.element)],
        (Bank::Scaling, _) => [1, 4 * c0(tile.element)],
        (Bank::ScaleLeft, _) => [FRACTAL_LINES, 2],
        (Bank::ScaleRight, _) => [2, FRACTAL_LINES],
        // Scales pass through `Mat` in the fractals of either of their banks.
        (Bank::Mat, _) if tile.element == Scalar::F8e8m0 => {
            if tile.cols.is_multiple_of(FRACTAL_LINES) {
                [2, FRACTAL_LINES]
            } else {
                [FRACTAL_LINES, 2]
            }
        }
        (Bank::Left, _) | (Bank::Mat, Order::RowMajor) => [FRACTAL_LINES, c0(tile.element)],
        (Bank::Right, _) | (Bank::Mat, Order::ColumnMajor) => [c0(tile.element), FRACTAL_LINES],
        (Bank::Acc, _) => [FRACTAL_LINES; 2],
    }
}

fn is_whole(tile: TileType, order: Order) -> bool {
    let [rows, cols] = fractal(tile, order);
    (tile.rows == 1 || tile.rows.is_multiple_of(rows)) && tile.cols.is_multiple_of(cols)
}

/// Whether the chip can declare the tile. One column in UB becomes a column-major or a padded tile.
pub(super) fn is_legal(tile: TileType) -> bool {
    (tile.bank == Bank::Ub && tile.cols == 1)
        || is_whole(tile, Order::RowMajor)
        || is_whole(tile, Order::ColumnMajor)
}

/// Advises a shape that suits every route, so that mending one tile does not break the next.
fn pad(name: &str, tile: TileType) -> String {
    let [rows, cols] = match tile.bank {
        Bank::Mat | Bank::Left | Bank::Right | Bank::Acc if tile.element != Scalar::F8e8m0 => {
            [square_side(tile.element); 2]
        }
        _ => fractal(tile, Order::RowMajor),
    };
    let (rows, cols) = (tile.rows.next_multiple_of(rows), tile.cols.next_multiple_of(cols));
    format!("declare {name} as {rows} x {cols}; its valid region can stay as it is")
}

fn declared(name: &str, tile: TileType) -> String {
    format!("{name} is declared as {} x {}", tile.rows, tile.cols)
}

fn not_whole(name: &str, tile: TileType, order: Order, place: String) -> Breach {
    let ([rows, cols], element) = (fractal(tile, order), tile.element);
    Breach::new(
        format!("a tile of `{element}` {place} consists of whole fractals of {rows} x {cols}"),
        declared(name, tile),
        pad(name, tile),
    )
}

pub(super) fn declaration(name: &str, tile: TileType) -> Option<Breach> {
    if is_legal(tile) {
        return None;
    }
    if tile.bank != Bank::Ub {
        return Some(not_whole(name, tile, Order::RowMajor, format!("in `{:?}`", tile.bank)));
    }
    Some(Breach::new(
        format!("each row of a tile in UB is a multiple of {UB_ALIGNMENT} bytes"),
        format!("{name} has rows of {} bytes", tile.cols * tile.element.size()),
        pad(name, tile),
    ))
}

/// A tile that suits neither order has had its warning where it is declared.
pub(super) fn fractals_of_view(instruction: &Instruction<'_>) -> Option<Breach> {
    let ((operand, tile), (_, view)) = (instruction.main_tile()?, instruction.views().next()?);
    let order = view.order().filter(|&order| is_legal(tile) && !is_whole(tile, order))?;
    let place = format!("that is loaded into `Mat` from a {} view", order.name());
    Some(not_whole(&operand.name, tile, order, place))
}

pub(super) fn square_fractals(instruction: &Instruction<'_>) -> Option<Breach> {
    let [target, source] = instruction.operands.first_chunk()?;
    let (Facts::Tile { order: Some(order), .. }, bank) = (source.facts, target.tile()?.bank) else {
        return None;
    };
    if bank.is_auxiliary() || (order == Order::RowMajor) == (bank == Bank::Left) {
        return None;
    }
    let side = square_side(source.element());
    [target, source].into_iter().find_map(|operand| {
        let tile = operand.tile().filter(|&tile| is_legal(tile))?;
        (!tile.rows.is_multiple_of(side) || !tile.cols.is_multiple_of(side)).then(|| {
            Breach::new(
                format!(
                    "a move from a {} `Mat` to `{bank:?}` needs extents that are multiples of {side}",
                    order.name()
                ),
                declared(&operand.name, tile),
                pad(&operand.name, tile),
            )
        })
    })
}

fn too_large(instruction: &Instruction<'_>, most: u32, lines: &str) -> Option<Breach> {
    let (operand, tile) = instruction.main_tile()?;
    Some(Breach::new(
        format!("{} takes a tile of at most {most} {lines}", instruction.name()),
        declared(&operand.name, tile),
        format!("declare fewer {lines}, and move the data in several parts"),
    ))
}

/// One column in UB is a column-major tile, which is moved as a single line.
pub(super) fn max_rows(instruction: &Instruction<'_>, most: u32) -> Option<Breach> {
    let (_, tile) = instruction.main_tile()?;
    let is_column = tile.bank == Bank::Ub && tile.cols == 1;
    (tile.rows > most && !is_column).then(|| too_large(instruction, most, "rows"))?
}

pub(super) fn max_cols(instruction: &Instruction<'_>, most: u32) -> Option<Breach> {
    (instruction.main_tile()?.1.cols > most).then(|| too_large(instruction, most, "columns"))?
}

pub(super) fn indices(instruction: &Instruction<'_>, takes_column: bool) -> Option<Breach> {
    let operand = instruction.operands.last()?;
    let tile = operand.tile().filter(|tile| tile.rows > 1 && !(takes_column && tile.cols == 1))?;
    let shapes = if takes_column { "one row or one column" } else { "one row" };
    Some(Breach::new(
        format!("the indices of {} are {shapes}", instruction.name()),
        declared(&operand.name, tile),
        format!("declare it as 1 x {}", tile.capacity().next_multiple_of(c0(tile.element).into())),
    ))
}

pub(super) fn scaled_depth(instruction: &Instruction<'_>) -> Option<Breach> {
    let (a, tile) = instruction
        .operands
        .iter()
        .find_map(|it| Some((it, it.tile().filter(|tile| tile.bank == Bank::Left)?)))?;
    let (depth, least) = (tile.cols as usize * tile.element.numbers(), 2 * MX_GROUP);
    (!depth.is_multiple_of(least)).then(|| {
        Breach::new(
            format!(
                "the rows of the left factor of {} hold a multiple of {least} numbers",
                instruction.name()
            ),
            format!("those of {} hold {depth}", a.name),
            format!(
                "declare both factors with a depth of {} numbers",
                depth.next_multiple_of(least)
            ),
        )
    })
}
