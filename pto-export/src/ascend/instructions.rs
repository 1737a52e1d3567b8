//! Tile instructions. Most have the vendor's name in capitals, and the same operands.
//!
//! The vendor's calls take references, so each tensor and each second name of a tile gets a declaration of its own.

use pto_ir::ir::{
    ArrangeOp, Bank, CompareOp, Constant, FusedOp, GenerateOp, Intrinsic, Line, LineOp, MxRule,
    Opcode, Operand, Operation, QuantOp, Role, RoundMode, Rule, Scalar, SortOp, Spread, Start,
    TileOp, Type,
};
use pto_ir::rules::Order;

use super::dialect::Tiles;
use super::layouts::Layout;
use super::tiles::is_column;
use crate::cpp::{Expression, Printed, Printer, Refusal, call, element_type, literal};

pub(super) fn print(
    tiles: &Tiles<'_>,
    printer: &mut Printer<'_>,
    intrinsic: Intrinsic,
    operation: &Operation,
) -> Printed {
    let operands: &[Operand] = &operation.operands;
    if let Intrinsic::Tile(
        op @ (TileOp::SetValid
        | TileOp::ValidRows
        | TileOp::ValidCols
        | TileOp::Buffer
        | TileOp::Reshape
        | TileOp::Subview),
    ) = intrinsic
    {
        return Ok(describe(tiles, printer, op, operation));
    }
    let mut all: Vec<Expression> = arguments(tiles, printer, intrinsic, operation)?;
    let name: String = match intrinsic {
        Intrinsic::Tile(TileOp::StoreAdd) => "rs::store_add".into(),
        Intrinsic::Tile(TileOp::Pad) | Intrinsic::Arrange(ArrangeOp::PadExpand) => {
            let padding: String = padding(known(operands[2], "the padding")?)?;
            all = vec![
                printer.local(
                    "auto",
                    "padded",
                    call(format!("rs::with_padding<{padding}>"), [&all[0]]),
                ),
                all[1].clone(),
            ];
            capitals(intrinsic)
        }
        Intrinsic::Fixed(op) => return fixed(op, operands, all).map(Some),
        Intrinsic::Product(product) if product.is_scaled => {
            let factors: usize = 1 + usize::from(product.start == Start::Addend);
            all[factors..factors + 4]
                .chunks(2)
                .for_each(|pair| printer.line(call("rs::check_scales", pair)));
            if product.is_gemv { "TGEMV_MX" } else { "TMATMUL_MX" }.into()
        }
        // The language names the destination again where it is also a source.
        Intrinsic::Fused(
            op @ (FusedOp::Axpy | FusedOp::MulAddDst | FusedOp::MulAdd | FusedOp::MulAddRelu),
        ) => {
            let again: usize = if op <= FusedOp::MulAddDst { 3 } else { 2 };
            if operands[again] != operands[0] {
                return Err(Refusal::new(
                    format!("`{op}` on the chips works in its destination"),
                    "name the destination as that source",
                ));
            }
            all.remove(again);
            capitals(intrinsic)
        }
        Intrinsic::Compare(op) => {
            all.push(Expression::simple(compare_mode(op)));
            if matches!(printer.type_of(operands[2]), Type::Tile(_)) { "TCMP" } else { "TCMPS" }
                .into()
        }
        // The language copies here, but the chips would round to whole numbers.
        Intrinsic::Convert(RoundMode::None)
            if printer.element(operands[0]) == printer.element(operands[1]) =>
        {
            "TMOV".into()
        }
        // Some pairs of types saturate only if they are told to, and others unless they are told not to.
        Intrinsic::Convert(mode) => {
            let saturation: &str =
                if printer.element(operands[0]).is_float() { "OFF" } else { "ON" };
            all.extend(
                [
                    format!("RoundMode::CAST_{}", mode.name().to_uppercase()),
                    format!("SaturationMode::{saturation}"),
                ]
                .map(Expression::simple),
            );
            "TCVT".into()
        }
        Intrinsic::Arrange(ArrangeOp::GatherAt) => "TGATHER".into(),
        Intrinsic::Arrange(ArrangeOp::ScatterAt) => "TSCATTER".into(),
        Intrinsic::Arrange(ArrangeOp::GatherGreater) => {
            format!("rs::gather_where<{}>", compare_mode(CompareOp::Gt))
        }
        Intrinsic::Arrange(ArrangeOp::GatherEqual) => {
            format!("rs::gather_where<{}>", compare_mode(CompareOp::Eq))
        }
        Intrinsic::Arrange(ArrangeOp::Interleave | ArrangeOp::Deinterleave) => {
            all.chunks_mut(2).for_each(<[Expression]>::reverse);
            capitals(intrinsic)
        }
        Intrinsic::GatherLines(Line::Col, pattern) => {
            format!("rs::gather<MaskPattern::{}>", pattern.name().to_uppercase())
        }
        Intrinsic::ScatterLines(Line::Col, pattern) => {
            format!("rs::scatter<MaskPattern::{}>", pattern.name().to_uppercase())
        }
        Intrinsic::Generate(op @ (GenerateOp::Ascending | GenerateOp::Descending)) => {
            format!("rs::count<{}>", op == GenerateOp::Descending)
        }
        Intrinsic::Generate(op @ (GenerateOp::Lower | GenerateOp::Upper)) => {
            format!("rs::triangle<{}>", op == GenerateOp::Upper)
        }
        Intrinsic::Generate(GenerateOp::Random) => "rs::random<10>".into(),
        Intrinsic::Generate(GenerateOp::Random7) => "rs::random<7>".into(),
        Intrinsic::Generate(GenerateOp::Histogram) => {
            all.pop();
            format!("rs::histogram<{}>", known(operands[3], "the byte of `thistogram`")?.bits())
        }
        Intrinsic::Sort(SortOp::MergeLists) => {
            all[1..].rotate_right(1);
            "rs::merge".into()
        }
        Intrinsic::Quant(QuantOp::Integer) => "rs::quantise".into(),
        Intrinsic::QuantMx(Line::Row, rule) => format!("rs::quantise_mx<{}>", rule == MxRule::Nv),
        Intrinsic::Sort(SortOp::MergeUntilEmpty) => {
            return Err(Refusal::new(
                "`tmrgsort_until_empty` gives a length that the chips' tiles do not record",
                "merge whole lists",
            ));
        }
        Intrinsic::GatherLines(Line::Row, _)
        | Intrinsic::ScatterLines(Line::Row, _)
        | Intrinsic::QuantMx(Line::Col, _) => {
            let reason: String = format!(
                "the export knows no spelling of `{}` in PTO C++",
                Opcode::Intrinsic(intrinsic)
            );
            return Err(Refusal::new(reason, "transpose the tile, and work along its rows"));
        }
        _ => capitals(intrinsic),
    };
    Ok(Some(call(name, all)))
}

/// The operations that touch no element of a tile.
fn describe(
    tiles: &Tiles<'_>,
    printer: &mut Printer<'_>,
    op: TileOp,
    Operation { operands, result, .. }: &Operation,
) -> Option<Expression> {
    let all: Vec<Expression> = printer.operands(operands);
    match (
        result.map(|result| (result, printer.function.values[result].ty)),
        printer.type_of(operands[0]),
    ) {
        (Some((alias, Type::Tile(ty))), _) => {
            let (alias, extents) = (
                tiles.declare_tile(printer, alias, 0),
                [ty.rows, ty.cols].map(|it| Expression::simple(it.to_string())),
            );
            printer.line(call(format!("rs::{op}"), [alias].into_iter().chain(all).chain(extents)));
            None
        }
        (Some((_, Type::Buffer(_, element))), Type::Tile(ty)) => Some(call(
            format!("rs::in_ub<{}>", element_type(element)),
            [call("rs::offset_of", all).to_string(), ty.capacity().to_string()],
        )),
        _ => Some(call(format!("rs::{op}"), all)),
    }
}

fn capitals(intrinsic: Intrinsic) -> String {
    Opcode::Intrinsic(intrinsic).to_string().trim_start_matches("pto.tile.").to_uppercase()
}

fn compare_mode(op: CompareOp) -> String {
    format!("CmpMode::{}", op.name().to_uppercase())
}

fn known(operand: Operand, what: &str) -> Result<Constant, Refusal> {
    operand.constant().ok_or_else(|| {
        Refusal::new(
            format!("{what} is known only at run time, but is part of a type in PTO C++"),
            "make it a constant",
        )
    })
}

/// A copy out of an accumulator, whose last operand says whether to apply a ReLU.
pub(super) fn fixed(
    op: TileOp,
    operands: &[Operand],
    mut all: Vec<Expression>,
) -> Result<Expression, Refusal> {
    let applies_relu: Expression = literal(known(operands[operands.len() - 1], "the ReLU")?);
    all.pop();
    Ok(call(
        match op {
            TileOp::Store | TileOp::StoreAdd => {
                format!("rs::fixed_store<{applies_relu}, {}>", op == TileOp::StoreAdd)
            }
            _ => format!("rs::fixed_{}<{applies_relu}>", &op.name()[1..]),
        },
        all,
    ))
}

fn padding(value: Constant) -> Result<String, Refusal> {
    let scalar: Scalar = value.scalar();
    let is = |integer: i128, float: f64| {
        if scalar.is_integer() { value.as_integer() == integer } else { value.as_float() == float }
    };
    Ok(match value.bits() {
        0 => "PadValue::Zero".into(),
        _ if is(scalar.min_value(), f64::NEG_INFINITY) => "PadValue::Min".into(),
        _ if is(scalar.max_value(), f64::INFINITY) => "PadValue::Max".into(),
        _ if scalar.is_float() && value.as_float().is_finite() => {
            format!("PadValueCustom({:?}f)", value.as_float() as f32)
        }
        _ => {
            return Err(Refusal::new(
                format!("PTO C++ cannot pad with {value}"),
                "fill a tile with `texpands`, and `tinsert` the source into it",
            ));
        }
    })
}

/// Whether the vendor's instruction takes the operand at this position as a column-major tile.
fn takes_column(intrinsic: Intrinsic, position: usize) -> bool {
    matches!(
        (intrinsic, position),
        (
            Intrinsic::Reduce(Line::Row, _)
                | Intrinsic::Along(Line::Row, LineOp::Prod | LineOp::ArgMax | LineOp::ArgMin),
            0
        ) | (Intrinsic::Expand(Line::Row), 1)
            | (
                Intrinsic::Binary(_, Spread::Each(Line::Row))
                    | Intrinsic::Along(Line::Row, LineOp::ExpDif),
                2
            )
            | (
                Intrinsic::Tile(TileOp::GatherRows | TileOp::ScatterRows)
                    | Intrinsic::Generate(GenerateOp::Histogram),
                2
            )
            | (Intrinsic::Quant(_), 2 | 3)
            | (Intrinsic::Arrange(ArrangeOp::GatherGreater | ArrangeOp::GatherEqual), 1 | 3)
    )
}

/// Whether the instruction does the same to columns if each is taken for a row.
fn ignores_direction(intrinsic: Intrinsic) -> bool {
    matches!(
        intrinsic,
        Intrinsic::Unary(_)
            | Intrinsic::Binary(_, Spread::Tile | Spread::Scalar)
            | Intrinsic::Compare(_)
            | Intrinsic::Convert(_)
            | Intrinsic::Fused(_)
            | Intrinsic::Partial(_)
            | Intrinsic::Arrange(ArrangeOp::SelectOr)
            | Intrinsic::Tile(
                TileOp::Load
                    | TileOp::Store
                    | TileOp::StoreAdd
                    | TileOp::Move
                    | TileOp::Fill
                    | TileOp::Pad
                    | TileOp::Select
            )
    )
}

/// The operands, each in the form that the vendor's call takes.
fn arguments(
    tiles: &Tiles<'_>,
    printer: &mut Printer<'_>,
    intrinsic: Intrinsic,
    operation: &Operation,
) -> Result<Vec<Expression>, Refusal> {
    let (operands, row) = (&operation.operands, intrinsic.row());
    let mask: Option<usize> = row.accepts.rules.iter().find_map(|(.., rule)| {
        [Rule::WritesMask, Rule::ReadsMask].iter().position(|it| it == rule)
    });
    let late_region: Option<&[Operand; 2]> = tiles.late_regions.get(&std::ptr::from_ref(operation));
    let mut all: Vec<Expression> = Vec::new();
    for (position, &operand) in operands.iter().enumerate() {
        let ty: Type = printer.type_of(operand);
        let mut argument: Expression = match ty {
            Type::View(..) => tensor(tiles, printer, intrinsic, operands, position)?,
            // A tile's element has the vendor's type.
            Type::Scalar(narrow) if narrow.is_narrow() => {
                call(format!("rs::bit_cast<rs::Native<rs::{narrow}>>"), [printer.named(operand)])
            }
            _ => printer.named(operand),
        };
        if let Some(region) = late_region.filter(|_| row.role(position) == Role::Written) {
            let [rows, cols] = region.map(|extent| printer.named(extent));
            argument = printer.local("auto", "result", call("rs::resized", [argument, rows, cols]));
        }
        if is_column(ty) && !takes_column(intrinsic, position) {
            if !ignores_direction(intrinsic) {
                let reason: String = format!(
                    "in PTO C++, `{}` cannot take a tile of one column here",
                    capitals(intrinsic).to_lowercase()
                );
                return Err(Refusal::new(
                    reason,
                    "see the column as a row with `treshape`, or declare it 32 bytes wide",
                ));
            }
            argument = printer.local("auto", "row", call("rs::as_row", [argument]));
        }
        if mask == Some(position) {
            argument = printer.local("auto", "bits", call("rs::as_mask", [argument]));
        }
        all.push(argument);
    }
    Ok(all)
}

/// Declares the vendor's tensor for a view, in this order.
pub(super) fn declare_tensor(
    printer: &mut Printer<'_>,
    view: Operand,
    layout: Layout,
) -> Result<Expression, Refusal> {
    let order: &str = if layout.order()? == Order::RowMajor { "row_major" } else { "column_major" };
    let tensor: Expression = printer
        .operand(view)
        .method(&format!("{order}{}", if layout.is_matrix { "" } else { "_5d" }), [""]);
    Ok(printer.local("auto", "tensor", tensor))
}

/// The view at this position, which the first two operands' tile is loaded from or stored to.
fn tensor(
    tiles: &Tiles<'_>,
    printer: &mut Printer<'_>,
    intrinsic: Intrinsic,
    operands: &[Operand],
    position: usize,
) -> Result<Expression, Refusal> {
    let (view, tile): (Operand, Operand) = (operands[position], operands[1 - position]);
    let (mut layout, ty): (Layout, Type) = (tiles.layouts.get(view), printer.type_of(tile));
    let is_load: bool = intrinsic == Intrinsic::Tile(TileOp::Load);
    if is_load && !layout.is_matrix {
        let (tile, view) = (printer.named(tile), printer.named(view));
        printer.line(call(
            "rs::set_valid",
            [tile, view.method("all_rows", [""]), view.method("cols", [""])],
        ));
    }
    let form: &str = match (ty, tile.value()) {
        _ if is_column(ty) && !(layout.is_dense[1] && layout.is_matrix) => {
            let reason: &str = "the chips move a tile of one column as one line, but this view's rows are not known to be neighbours";
            return Err(Refusal::new(
                reason,
                "declare the tile 32 bytes wide, and keep one column of it valid",
            ));
        }
        _ if is_column(ty) => "flat",
        (Type::Tile(ty), Some(tile)) if ty.bank == Bank::Mat && is_load => {
            let (order, feeds): (Order, Option<Bank>) =
                (tiles.types.order(tile), tiles.types.feeds(tile));
            layout.order()?;
            if !layout.is_dense[usize::from(order == Order::ColumnMajor)] {
                let reason: &str = "this tile in `Mat` is filled in both orders, but its order is part of its type in PTO C++";
                return Err(Refusal::new(
                    reason,
                    "declare one tile for row-major views, and another for column-major ones",
                ));
            }
            layout.is_dense[0] = order == Order::RowMajor;
            match (feeds, order) {
                (Some(Bank::ScaleLeft), Order::RowMajor) => "left_scales",
                (Some(Bank::ScaleRight), Order::ColumnMajor) => "right_scales",
                (Some(Bank::ScaleLeft | Bank::ScaleRight), _) => {
                    let reason: &str = "the chips load MX scales only if those along the depth are neighbours in memory";
                    return Err(Refusal::new(
                        reason,
                        "keep the left scales row-major, and the right ones column-major",
                    ));
                }
                // The chip rules have seen to it that any leading dimensions continue the rows.
                _ if !layout.is_matrix && order == Order::RowMajor => "merged_rows",
                _ => return declare_tensor(printer, view, Layout { is_matrix: true, ..layout }),
            }
        }
        // Running finds this as a broken chip rule, but `pto export` runs nothing.
        (Type::Tile(ty), _)
            if ty.bank != Bank::Mat
                && (is_load || ty.rows > 1)
                && layout.order()? == Order::ColumnMajor =>
        {
            return Err(Refusal::new(
                format!(
                    "the chips move a tile in `{}` only from and to row-major views",
                    ty.bank.title()
                ),
                "move the transposed view, and transpose the tile with `ttrans`",
            ));
        }
        _ => return declare_tensor(printer, view, layout),
    };
    let tensor: Expression = printer.operand(view).method(form, [""]);
    Ok(printer.local("auto", "tensor", tensor))
}
