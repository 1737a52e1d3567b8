//! The operand types of the vector instructions that are not plain element-wise functions.

use super::intrinsic::{one_each, same_shape};
use super::types::{U32, USIZE, is_index};
use crate::chip::MX_GROUP;
use crate::ir::Scalar::{self, Bf16, F4e2m1x2, F8e4m3, F8e8m0, F16, F32, I8, I16, I32, U8, U16};
use crate::ir::Type::{self, Scalar as Of, Tile};
use crate::ir::{
    ArrangeOp, Bank, FusedOp, GenerateOp, Intrinsic, Line, LineOp, PartialOp, QuantOp, SortOp,
    TileType,
};

pub(super) fn accepts(intrinsic: Intrinsic, operands: &[Type]) -> bool {
    let [Tile(to), ref rest @ ..] = *operands else { return false };
    let fits: bool = match (intrinsic, rest) {
        (Intrinsic::Fused(op), &[Tile(x), ref rest @ ..]) => {
            computes(x) && same_shape(to, x) && fused(op, to, x, rest)
        }
        (
            Intrinsic::Partial(PartialOp::ArgMax | PartialOp::ArgMin),
            &[x, y, Tile(indices), of_x, of_y],
        ) => {
            let has_indices: bool = same_shape(indices, to)
                && is_integer(indices, if to.element == F16 { 2 } else { 4 }..=4);
            computes(to)
                && [x, y] == [Tile(to); 2]
                && has_indices
                && [of_x, of_y] == [Tile(indices); 2]
        }
        (Intrinsic::Partial(op), &[x, y]) => {
            op <= PartialOp::Min && computes(to) && [x, y] == [Tile(to); 2]
        }
        (Intrinsic::Along(line, op), &[Tile(x), ref rest @ ..]) => {
            computes(x)
                && match (op, rest) {
                    (LineOp::Prod, []) => to == one_each(line, x),
                    (LineOp::ArgMax | LineOp::ArgMin, []) => {
                        same_shape(to, one_each(line, x)) && is_integer(to, 4..=4)
                    }
                    (LineOp::ExpDif, &[y]) => {
                        to == x && x.element.is_float() && y == Tile(one_each(line, x))
                    }
                    _ => false,
                }
        }
        (Intrinsic::Arrange(op), _) => arrange(op, to, rest),
        (Intrinsic::GatherLines(..) | Intrinsic::ScatterLines(..), &[Tile(x)]) => {
            to.element.size() == x.element.size()
        }
        (Intrinsic::Generate(op), _) => computes(to) && generate(op, to, rest),
        (Intrinsic::Sort(op), _) => matches!(to.element, F16 | F32) && sort(op, to, rest),
        (Intrinsic::Quant(op), &[Tile(x), ref parameters @ ..]) => {
            let is_by_row = |&ty: &Type| ty == Tile(TileType { element: F32, cols: 1, ..x });
            let types = (op, to.element, x.element, parameters.len());
            matches!(
                types,
                (QuantOp::Integer, I8, F32, 1)
                    | (QuantOp::Integer, U8, F32, 2)
                    | (QuantOp::Dequantise, F32, I8 | I16, 2)
            ) && same_shape(to, x)
                && parameters.iter().all(is_by_row)
        }
        (Intrinsic::QuantMx(line, _), &[Tile(scales), Tile(x)]) => {
            let groups = |extent: u32, along: Line| {
                if along == line { extent.div_ceil(MX_GROUP as u32) } else { extent }
            };
            matches!(
                (to.element, x.element, line),
                (F8e4m3, F32 | F16 | Bf16, _) | (F4e2m1x2, F16 | Bf16, Line::Row)
            ) && (to.rows, u64::from(to.cols) * to.element.numbers() as u64)
                == (x.rows, x.cols.into())
                && (scales.element, scales.rows) == (F8e8m0, groups(x.rows, Line::Col))
                && scales.cols >= groups(x.cols, Line::Row)
        }
        _ => false,
    };
    fits && operands.iter().all(|ty| !matches!(ty, Tile(tile) if tile.bank != Bank::Ub))
}

fn computes(tile: TileType) -> bool {
    tile.element.supports_tile_arithmetic()
}

fn is_integer(tile: TileType, sizes: std::ops::RangeInclusive<u32>) -> bool {
    tile.element.is_integer() && sizes.contains(&tile.element.size())
}

fn fused(op: FusedOp, to: TileType, x: TileType, rest: &[Type]) -> bool {
    let (same, number, types) = (Tile(x), Of(x.element), (to.element, x.element));
    match op {
        FusedOp::Axpy => {
            x.element.is_float() && (to == x || types == (F32, F16)) && rest == [number, Tile(to)]
        }
        FusedOp::MulAddDst | FusedOp::MulAdd | FusedOp::MulAddRelu => {
            to == x && x.element.is_float() && rest == [same; 2]
        }
        FusedOp::AddC | FusedOp::SubC => to == x && rest == [same; 2],
        FusedOp::AddSC | FusedOp::SubSC => to == x && rest == [number, same],
        FusedOp::SubRelu => to == x && x.element.is_float() && rest == [same],
        FusedOp::AddReluConv | FusedOp::SubReluConv => {
            matches!(types, (F16, F32) | (I8, F16 | I16)) && rest == [same]
        }
        FusedOp::AddDeqRelu => types == (F16, I32) && rest == [same, Of(F32)],
    }
}

fn arrange(op: ArrangeOp, to: TileType, rest: &[Type]) -> bool {
    match (op, rest) {
        (ArrangeOp::GatherAt, &[Tile(x), Tile(indices)]) => {
            to.element == x.element && same_shape(to, indices) && is_integer(indices, 2..=4)
        }
        (ArrangeOp::GatherBlocks, &[Tile(x), Tile(offsets)]) => {
            to.element == x.element && offsets.element == Scalar::U32
        }
        (ArrangeOp::ScatterAt, &[Tile(x), Tile(indices)]) => {
            to.element == x.element && same_shape(x, indices) && is_integer(indices, 2..=4)
        }
        (
            ArrangeOp::GatherGreater | ArrangeOp::GatherEqual,
            &[Tile(counts), Tile(x), thresholds, U32],
        ) => {
            let has_results: bool =
                is_integer(to, 4..=4) && to.rows == x.rows && counts == one_each(Line::Row, to);
            computes(x) && has_results && thresholds == Tile(one_each(Line::Row, x))
        }
        (ArrangeOp::Concat, &[Tile(x), Tile(y)]) => [x.element, y.element] == [to.element; 2],
        (ArrangeOp::Interleave | ArrangeOp::Deinterleave, _) => rest == [Tile(to); 3],
        (ArrangeOp::PadExpand, &[Tile(x), Of(value)]) => {
            [x.element, value] == [to.element; 2] && x.rows <= to.rows && x.cols <= to.cols
        }
        (ArrangeOp::SelectOr, _) => {
            rest == [Tile(TileType { element: U8, ..to }), Tile(to), Of(to.element)]
        }
        _ => false,
    }
}

fn generate(op: GenerateOp, to: TileType, rest: &[Type]) -> bool {
    match (op, rest) {
        (GenerateOp::Ascending | GenerateOp::Descending, &[Of(first)]) => {
            to.rows == 1 && first == to.element
        }
        (GenerateOp::Lower | GenerateOp::Upper, &[diagonal]) => is_index(diagonal),
        (GenerateOp::Random | GenerateOp::Random7, _) => is_integer(to, 4..=4) && rest == [U32; 6],
        (GenerateOp::Histogram, &[Tile(x), Tile(higher), U32]) => {
            to == TileType { element: Scalar::U32, cols: 256, ..x }
                && matches!(x.element, U16 | Scalar::U32)
                && higher.element == U8
        }
        (GenerateOp::PairSum, &[x]) => x == Tile(to) && to.element.is_float(),
        _ => false,
    }
}

fn sort(op: SortOp, to: TileType, rest: &[Type]) -> bool {
    let is_list =
        |&ty: &Type| matches!(ty, Tile(list) if (list.element, list.rows) == (to.element, 1));
    let merges = |lists: &[Type]| {
        to.rows == 1 && (2..=4).contains(&lists.len()) && lists.iter().all(is_list)
    };
    match (op, rest) {
        (SortOp::Sort32, &[Tile(x), Tile(indices)]) => {
            to.element == x.element && indices.element == Scalar::U32
        }
        (SortOp::MergeRuns, &[x, USIZE]) => to.rows == 1 && is_list(&x),
        (SortOp::MergeLists, lists) => merges(lists),
        (SortOp::MergeUntilEmpty, &[Tile(counts), ref lists @ ..]) => {
            (counts.element, counts.rows) == (U16, 1) && merges(lists)
        }
        _ => false,
    }
}
