//! The rules of mixed kernels and their FIFOs.

use super::intrinsic::without_options;
use super::types::U32;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::Type::{self, Fifo, Tile, View};
use crate::ir::{
    Bank, ExecutionMode, FifoOp, Function, Module, Region, Space, StatementKind, TileType,
};

pub(super) fn accepts(op: FifoOp, operands: &[Type], result: Option<Type>) -> bool {
    let (operands, converts) = match without_options(operands) {
        Some(plain) if op == FifoOp::PushFixed => plain,
        None if op == FifoOp::PushFixed => return false,
        _ => (operands, TileType::leaves_as as _),
    };
    match (op, operands, result) {
        (FifoOp::Push | FifoOp::PushFixed, &[Fifo(fifo), Tile(tile)], None) => {
            let shape: [u32; 2] = if tile.bank == Bank::Ub { fifo.part } else { fifo.whole };
            tile.bank.stores() && [tile.rows, tile.cols] == shape && converts(tile, fifo.element)
        }
        (FifoOp::Pop, &[Fifo(fifo)], Some(Tile(tile))) => tile == fifo.popped(tile.bank.mode()),
        (FifoOp::Alloc | FifoOp::PopView, &[Fifo(fifo)], _) => {
            result == Some(View(Space::Gm, fifo.element))
        }
        (FifoOp::PushView | FifoOp::Free, [Fifo(_)], None) | (FifoOp::SubBlock, [], Some(U32)) => {
            true
        }
        _ => false,
    }
}

/// The types of a side's parameters, and then those of its FIFOs.
fn interface(side: &Function) -> Vec<Type> {
    let parameters = side.parameters.iter().map(|&parameter| side.values[parameter].ty);
    parameters.chain(side.fifos(&side.body).into_iter().map(|(_, fifo)| Fifo(fifo))).collect()
}

/// A FIFO is one queue however often its declaration runs, and both sides must have it.
fn check_declarations(side: &Function) -> Result<(), Diagnostic> {
    let mut outcome: Result<(), Diagnostic> = Ok(());
    side.body.walk(&mut |statement| {
        let declares = |region: &Region| !side.fifos(region).is_empty();
        let is_misplaced: bool = match &statement.kind {
            StatementKind::If { then, otherwise, .. } => declares(then) || declares(otherwise),
            StatementKind::Loop { body, .. } => declares(body),
            _ => false,
        };
        if is_misplaced {
            let error = Diagnostic::new(
                Code::InvalidIr,
                "a FIFO must be declared outside any branch or loop",
            );
            outcome = Err(error.at(&statement.location, "this holds a declaration"));
        }
    });
    outcome
}

pub(super) fn check_sides(module: &Module) -> Result<(), Diagnostic> {
    let complaint: &str = match Vec::from_iter(module.sides())[..] {
        _ if !module.is_mixed => return Ok(()),
        [cube, vector]
            if (cube.mode, vector.mode) == (ExecutionMode::Cube, ExecutionMode::Vector) =>
        {
            check_declarations(cube).and(check_declarations(vector))?;
            if interface(cube) == interface(vector) {
                return Ok(());
            }
            "the two sides of a mixed kernel must have the same parameters and the same FIFOs"
        }
        _ => "a mixed kernel starts with a `cube` function and a `vector` function",
    };
    Err(Diagnostic::new(Code::InvalidIr, complaint).at(&module.kernel().location, ""))
}
