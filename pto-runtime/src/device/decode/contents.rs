//! What `println!` shows of a buffer, a view or a tile.

use pto_codegen::Stop;
use pto_ir::ir::{Constant, Shown, Type};

use super::operands::{Tile, View, locate};
use crate::device::executor::Executor;
use crate::device::warp::Call;
use crate::fabric;

/// Up to this many elements are shown whole.
const MAX_WHOLE: usize = 1024;
/// Of anything larger, so many rows and columns are shown at each edge.
const EDGE: usize = 4;

pub(in crate::device) fn contents(
    call: Call<'_>,
    executor: &dyn Executor,
    ty: Type,
    mut words: &[u64],
) -> Result<Shown, Stop> {
    let tensor = match ty {
        Type::Tile(tile) => locate(call, Tile::of(call, tile, "the tile", words[0]))?.valid(),
        _ => View::take(ty, "", &mut words).tensor(call),
    };
    executor.show(call, &tensor)?;
    let [rows, cols] = tensor.layout.flat();
    let is_long = rows.saturating_mul(cols.max(1)) > MAX_WHOLE;
    let list = |len: usize, item: &dyn Fn(usize) -> Shown| {
        Shown::List(if is_long && len > 2 * EDGE {
            (0..EDGE).map(item).chain([Shown::Gap]).chain((len - EDGE..len).map(item)).collect()
        } else {
            (0..len).map(item).collect()
        })
    };
    let row = |row: usize| {
        list(cols, &|col| {
            let element = tensor.row(row).window([0, col], [1, 1]).expect("it is in the row");
            Shown::Scalar(Constant::from_bits(tensor.element, fabric::peek(element.bounds())))
        })
    };
    Ok(if let Type::Buffer(..) = ty { row(0) } else { list(rows, &row) })
}
