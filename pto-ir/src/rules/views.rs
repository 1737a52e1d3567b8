//! The layouts of the views that are loaded and stored.

use super::{Breach, Instruction, Order};
use crate::chip::Family;
use crate::ir::{Bank, Intrinsic, Opcode, Scalar, TileOp};

fn can_transpose(element: Scalar, family: Family) -> bool {
    let limits = Intrinsic::Tile(TileOp::Transpose).row().accepts.elements;
    limits.iter().all(|limit| limit.on(family).contains(element))
}

pub(super) fn unit_stride(instruction: &Instruction<'_>) -> Option<Breach> {
    let mut views = instruction.views();
    let (name, view) =
        views.find(|(_, view)| !view.has(Order::RowMajor) && !view.has(Order::ColumnMajor))?;
    Some(Breach::new(
        format!(
            "{} needs a stride of 1 in one of a view's last two dimensions",
            instruction.name()
        ),
        format!("the columns of {name} have a stride of {}", view.last_strides()[1]),
        "put the elements of a row next to each other, or move them as views of one column",
    ))
}

pub(super) fn row_major(instruction: &Instruction<'_>, family: Family) -> Option<Breach> {
    let (name, _) = instruction.views().find(|(_, view)| !view.has(Order::RowMajor))?;
    let is = |op: TileOp| instruction.opcode == Opcode::Intrinsic(Intrinsic::Tile(op));
    let (_, tile) = instruction.main_tile()?;
    let mend = if tile.bank == Bank::Acc {
        "multiply the transposed factors in the other order, and store to the view's `transposed()`"
    } else if !can_transpose(tile.element, family) {
        "keep the matrix row-major, or move it as views of one column"
    } else if is(TileOp::Load) {
        "load the view's `transposed()`, and `ttrans` that into another tile"
    } else if is(TileOp::Store) || is(TileOp::StoreAdd) {
        "`ttrans` into another tile, and store that to the view's `transposed()`"
    } else {
        "keep the matrix row-major"
    };
    Some(Breach::new(
        format!("{} does not transpose, so this tile needs a row-major view", instruction.name()),
        format!("{name} is column-major"),
        mend,
    ))
}

pub(super) fn row_major_unless_line(
    instruction: &Instruction<'_>,
    family: Family,
) -> Option<Breach> {
    let (_, tile) = instruction.main_tile()?;
    (tile.rows > 1 && tile.cols > 1).then(|| row_major(instruction, family))?
}

pub(super) fn same_order(instruction: &Instruction<'_>) -> Option<Breach> {
    let mut orders = instruction.views().filter_map(|(name, view)| Some((name, view.order()?)));
    let ((first, one), (second, other)) = (orders.next()?, orders.next()?);
    (one != other).then(|| {
        Breach::new(
            format!("both sides of {} have the same layout", instruction.name()),
            format!("{first} is {}, but {second} is {}", one.name(), other.name()),
            "give both the same layout, and rearrange the data before or after the transfer",
        )
    })
}

pub(super) fn plain_matrix(instruction: &Instruction<'_>) -> Option<Breach> {
    let (name, _) = instruction.views().find(|(_, view)| view.row_stride().is_none())?;
    let bank = instruction.main_tile()?.1.bank;
    Some(Breach::new(
        format!("{} of a tile in `{bank:?}` takes a plain matrix", instruction.name()),
        format!("{name} has leading dimensions that do not continue its rows"),
        "move each matrix by itself",
    ))
}

pub(super) fn max_line(instruction: &Instruction<'_>, most: usize) -> Option<Breach> {
    let (name, view) = instruction.views().next()?;
    let [rows, cols] = view.extents();
    let (line, len, stride) = match view.has(Order::RowMajor) {
        true => ("row", cols, view.row_stride()?),
        false => ("column", rows, view.last_strides()[1]),
    };
    let (found, mend) = if len > most {
        (format!("the {line}s of {name} have {len}"), "load a smaller window")
    } else if stride > most {
        (
            format!("the {line}s of {name} are {stride} apart"),
            "keep the matrix in narrower panels, each of them contiguous",
        )
    } else {
        return None;
    };
    let name = instruction.name();
    let rule =
        format!("{name} into `Mat` takes a {line} length and stride of at most {most} elements");
    Some(Breach::new(rule, found, mend))
}
