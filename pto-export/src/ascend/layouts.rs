//! What is known of each view's strides. The vendor's tensors have their layout in their type.

use pto_ir::ir::{
    Function, Intrinsic, Opcode, Operand, Operation, StatementKind, Table, Type, Value, Variable,
    ViewOp,
};
use pto_ir::rules::Order;

use crate::cpp::Refusal;
use crate::edit::size;

/// What holds for a view on every path.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Layout {
    /// Whether the elements of a row are neighbours, and whether those of a column are.
    pub(super) is_dense: [bool; 2],
    /// Whether it has no leading dimensions.
    pub(super) is_matrix: bool,
}

impl Layout {
    /// That of a variable before anything is assigned to it.
    const ANY: Self = Self { is_dense: [true; 2], is_matrix: true };

    pub(super) fn meet(self, other: Self) -> Self {
        Self {
            is_dense: [0, 1].map(|side| self.is_dense[side] && other.is_dense[side]),
            is_matrix: self.is_matrix && other.is_matrix,
        }
    }

    pub(super) fn order(self) -> Result<Order, Refusal> {
        match self.is_dense {
            [true, _] => Ok(Order::RowMajor),
            [_, true] => Ok(Order::ColumnMajor),
            _ => Err(Refusal::new(
                "the layout of this view is known only at run time, but it is part of a tensor's type in PTO C++",
                "give one of its last two dimensions the constant stride 1, and keep views of different layouts in different variables",
            )),
        }
    }
}

pub(super) struct Layouts(Table<Value, Layout>);

impl Layouts {
    pub(super) fn of(function: &Function) -> Self {
        let (mut this, mut variables): (Self, Table<Variable, Layout>) =
            (Self(function.values.map(|_| Layout::ANY)), function.variables.map(|_| Layout::ANY));
        // Another round is needed only if a loop carries a view back that has lost a fact.
        let mut is_settled: bool = false;
        while !std::mem::replace(&mut is_settled, true) {
            function.body.walk(&mut |statement| match statement.kind {
                StatementKind::Get { result, variable, .. } => this.0[result] = variables[variable],
                StatementKind::Set { variable, value, .. }
                    if matches!(function.type_of(value), Type::View(..)) =>
                {
                    let layout: Layout = variables[variable].meet(this.get(value));
                    is_settled &= std::mem::replace(&mut variables[variable], layout) == layout;
                }
                StatementKind::Operation(
                    ref operation @ Operation { result: Some(result), .. },
                ) => this.0[result] = this.of_result(operation),
                _ => {}
            });
        }
        this
    }

    pub(super) fn get(&self, view: Operand) -> Layout {
        view.value().map_or(Layout::ANY, |view| self.0[view])
    }

    fn of_result(&self, Operation { opcode, operands, .. }: &Operation) -> Layout {
        let Opcode::Intrinsic(Intrinsic::View(op)) = opcode else {
            // A FIFO's slot is row-major.
            return Layout { is_dense: [true, false], is_matrix: true };
        };
        let (source, is_one): (Layout, _) =
            (self.get(operands[0]), |operand: &Operand| *operand == size(1));
        match op {
            ViewOp::Make => {
                let (extents, strides): (&[Operand], &[Operand]) =
                    operands[1..].split_at(operands.len() / 2);
                let is_dense = |back: usize| {
                    [extents, strides]
                        .iter()
                        .any(|all| all.iter().nth_back(back).is_none_or(is_one))
                };
                Layout {
                    is_dense: [0, 1].map(is_dense),
                    is_matrix: extents.iter().rev().skip(2).all(is_one),
                }
            }
            ViewOp::Window | ViewOp::WindowClipped => Layout {
                is_dense: [0, 1].map(|back| source.is_dense[back] || is_one(&operands[4 - back])),
                ..source
            },
            ViewOp::Transposed => {
                Layout { is_dense: [source.is_dense[1], source.is_dense[0]], ..source }
            }
            ViewOp::On | ViewOp::Rows | ViewOp::Cols => source,
        }
    }
}
