//! The vendor's type for each tile. `support/ascend/tiles.h` has the aliases that are named here.

use std::collections::{HashMap, HashSet};

use pto_ir::chip::UB_ALIGNMENT;
use pto_ir::ir::{
    Bank, Function, Intrinsic, Opcode, Operand, Operation, StatementKind, TileOp, TileType, Type,
    Value, Variable,
};
use pto_ir::rules::{Aliases, Order};

use super::layouts::Layouts;
use crate::cpp::element_type;

/// A tile of one column in UB. The chips keep its elements side by side, as a column-major tile.
pub(super) fn is_column(ty: Type) -> bool {
    matches!(ty, Type::Tile(TileType { bank: Bank::Ub, cols: 1, .. }))
}

/// Makes room for rows of 32 bytes. Only masks and tiles that no instruction reads may be declared with others.
pub(super) fn pad_rows(function: &mut Function) {
    let Function { values, body, .. } = function;
    body.walk_mut(&mut |statement| {
        if let StatementKind::Allocate { result, len, .. } = &mut statement.kind
            && let Type::Tile(tile @ TileType { bank: Bank::Ub, cols: 2.., .. }) =
                values[*result].ty
        {
            *len = u64::from(tile.rows)
                * u64::from(tile.cols)
                    .next_multiple_of(UB_ALIGNMENT / u64::from(tile.element.size()));
        }
    });
}

/// The subviews that may start past the first column of their tile. They have less room than their type says.
pub(super) fn shifted_subviews(function: &Function) -> HashSet<Value> {
    let (mut values, mut variables): (HashSet<Value>, HashSet<Variable>) = Default::default();
    let mut is_settled: bool = false;
    while !std::mem::replace(&mut is_settled, true) {
        function.body.walk(&mut |statement| {
            let is_shifted =
                |tile: &Operand| tile.value().is_some_and(|tile| values.contains(&tile));
            match &statement.kind {
                StatementKind::Set { variable, value, .. } if is_shifted(value) => {
                    is_settled &= !variables.insert(*variable)
                }
                StatementKind::Get { result, variable, .. } if variables.contains(variable) => {
                    values.extend([*result])
                }
                StatementKind::Operation(Operation {
                    opcode: Opcode::Intrinsic(Intrinsic::Tile(TileOp::Subview)),
                    operands,
                    result,
                    ..
                }) if is_shifted(&operands[0])
                    || operands[2].constant().is_none_or(|col| col.bits() != 0) =>
                {
                    values.extend(*result)
                }
                _ => {}
            }
        });
    }
    values
}

/// How the tiles in `Mat` are laid out. That follows from what they are loaded from, and where they are moved to.
pub(super) struct TileTypes {
    aliases: Aliases,
    /// By class: the order of the first load.
    orders: HashMap<usize, Order>,
    /// By class: the bank of biases or scales that it fills.
    feeds: HashMap<usize, Bank>,
}

impl TileTypes {
    pub(super) fn of(function: &Function, layouts: &Layouts) -> Self {
        let (aliases, mut orders, mut feeds) =
            (Aliases::new(function), HashMap::new(), HashMap::new());
        function.body.walk(&mut |statement| {
            let StatementKind::Operation(operation) = &statement.kind else { return };
            let class = |operand: Operand| operand.value().map_or(0, |tile| aliases.class(tile));
            let first: Option<Type> =
                operation.operands.first().map(|&operand| function.type_of(operand));
            match (operation.opcode, first) {
                (Opcode::Intrinsic(Intrinsic::Tile(TileOp::Load)), _) => {
                    if let Ok(order) = layouts.get(operation.operands[1]).order() {
                        orders.entry(class(operation.operands[0])).or_insert(order);
                    }
                }
                (
                    Opcode::Intrinsic(Intrinsic::Tile(TileOp::Move | TileOp::Extract)),
                    Some(Type::Tile(to)),
                ) if to.bank.is_auxiliary() => {
                    feeds.insert(class(operation.operands[1]), to.bank);
                }
                // What a FIFO or the fix pipe brings is row-major.
                (
                    Opcode::Intrinsic(
                        Intrinsic::Tile(TileOp::Move | TileOp::Extract | TileOp::Insert)
                        | Intrinsic::Fixed(_),
                    ),
                    Some(Type::Tile(_)),
                ) => {
                    orders.insert(class(operation.operands[0]), Order::RowMajor);
                }
                (Opcode::Intrinsic(Intrinsic::Fifo(_)), _) => orders
                    .extend(operation.result.map(|tile| (aliases.class(tile), Order::RowMajor))),
                _ => {}
            }
        });
        Self { aliases, orders, feeds }
    }

    pub(super) fn order(&self, tile: Value) -> Order {
        self.orders.get(&self.aliases.class(tile)).copied().unwrap_or(Order::RowMajor)
    }

    /// The bank of biases or scales that a tile in `Mat` is moved to.
    pub(super) fn feeds(&self, tile: Value) -> Option<Bank> {
        self.feeds.get(&self.aliases.class(tile)).copied()
    }

    pub(super) fn name(
        &self,
        tile: Value,
        ty @ TileType { bank, element, rows, cols }: TileType,
    ) -> String {
        let alias: &str = match (bank, self.feeds(tile), self.order(tile)) {
            _ if is_column(Type::Tile(ty)) => "Column",
            (Bank::Ub, ..) => "Vec",
            (Bank::Mat, Some(Bank::ScaleLeft), _) => "MatOfLeftScales",
            (Bank::Mat, Some(Bank::ScaleRight), _) => "MatOfRightScales",
            (Bank::Mat, Some(_), _) => "MatRow",
            (Bank::Mat, _, Order::RowMajor) if rows == 1 => "MatRow",
            (Bank::Mat, _, Order::RowMajor) => "Mat",
            (Bank::Mat, _, Order::ColumnMajor) => "MatByColumns",
            (Bank::Left, ..) => "Left",
            (Bank::Right, ..) => "Right",
            (Bank::Acc, ..) => "Acc",
            (Bank::Bias, ..) => "Bias",
            (Bank::Scaling, ..) => "Scaling",
            (Bank::ScaleLeft, ..) => "ScaleLeft",
            (Bank::ScaleRight, ..) => "ScaleRight",
        };
        format!("rs::{alias}<{}, {rows}, {cols}>", element_type(element))
    }
}
