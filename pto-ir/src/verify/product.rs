//! The operand types of matrix products.

use crate::chip::MX_GROUP;
use crate::ir::Scalar::{F4e1m2x2, F4e2m1x2, F8e4m3, F8e5m2, F8e8m0, F32, Hif8};
use crate::ir::{Bank, Product, Start, TileType, Type};

pub(super) fn accepts(product: Product, operands: &[Type]) -> bool {
    let tile = |ty: &Type| if let Type::Tile(tile) = *ty { Some(tile) } else { None };
    let tiles: Vec<TileType> = operands.iter().map(tile).collect::<Option<_>>().unwrap_or_default();
    let Some((&c, sources)) = tiles.split_first() else { return false };
    let Some((start, [&[a, ref of_a @ ..], &[b, ref of_b @ ..]])) = product.split(sources) else {
        return false;
    };
    let has_types: bool = match (a.element, b.element) {
        (F8e4m3 | F8e5m2, F8e4m3 | F8e5m2) => c.element == F32,
        (F4e2m1x2 | F4e1m2x2, F4e2m1x2 | F4e1m2x2) => c.element == F32 && product.is_scaled,
        (Hif8, Hif8) => c.element == F32 && !product.is_scaled,
        (left, right) => left == right && left.multiplies_into(c.element) && !product.is_scaled,
    };
    let groups: u32 = a.cols.div_ceil((MX_GROUP / a.element.numbers()) as u32);
    let scales = |bank: Bank, rows: u32, cols: u32| TileType { bank, element: F8e8m0, rows, cols };
    let first: TileType =
        if product.start == Start::Bias { TileType { bank: Bank::Bias, rows: 1, ..c } } else { c };
    has_types
        && (c.bank, a.bank, b.bank) == (Bank::Acc, Bank::Left, Bank::Right)
        && (c.rows, a.cols, b.cols) == (a.rows, b.rows, c.cols)
        && start.is_none_or(|&start| start == first)
        && of_a.iter().all(|&it| it == scales(Bank::ScaleLeft, a.rows, groups))
        && of_b.iter().all(|&it| it == scales(Bank::ScaleRight, groups, b.cols))
}
