//! Finds a grid-stride loop whose groups of lanes can take its iterations in turns.

use std::collections::HashSet;

use pto_ir::ir::{
    Access, BinaryOp, Effect, Function, Identity, Label, Opcode, Operand, Operation, Region, Space,
    StatementKind, Value,
};

/// Whether the order in which a block's threads run cannot change a result, unless they race. It can
/// still decide which of several faults is met first.
pub(crate) fn is_order_free(function: &Function) -> bool {
    !function.body.contains(&|kind| match kind {
        StatementKind::Operation(Operation { opcode, operands, .. }) => match opcode {
            Opcode::Load(Access::Plain) | Opcode::Store(Access::Plain) => {
                function.type_of(operands[0]).space() == Some(Space::Peer)
            }
            _ => !is_repeatable(*opcode),
        },
        StatementKind::Print { .. } | StatementKind::Call { .. } => true,
        _ => false,
    })
}

/// Whether the operation gives the same, and changes nothing, if it is done again.
fn is_repeatable(opcode: Opcode) -> bool {
    matches!(opcode.effect(None), Effect::None | Effect::CrossLane | Effect::Faults)
}

/// The function's first loop, if it steps by the size of the grid, and only pure code comes before it.
pub(crate) fn grid_stride_loop(function: &Function) -> Option<Label> {
    let (mut first, mut is_pure) = (None::<(Label, &Region)>, true);
    let (mut strides, mut steps) = (HashSet::<Value>::new(), HashSet::<Value>::new());
    function.body.walk(&mut |statement| match &statement.kind {
        StatementKind::Loop { label, body } => _ = first.get_or_insert((*label, body)),
        StatementKind::Operation(Operation { opcode, operands, result, .. }) => {
            is_pure &= first.is_some() || is_repeatable(*opcode);
            let has_stride =
                operands.iter().filter_map(|x| x.value()).any(|x| strides.contains(&x));
            match opcode {
                Opcode::Identity(Identity::GridDim(_)) => strides.extend(*result),
                Opcode::Cast | Opcode::Binary(BinaryOp::Mul | BinaryOp::WrappingMul)
                    if has_stride =>
                {
                    strides.extend(*result)
                }
                Opcode::Binary(BinaryOp::Add | BinaryOp::WrappingAdd) if has_stride => {
                    steps.extend(*result)
                }
                _ => {}
            }
        }
        _ => {}
    });
    let (label, body) = first?;
    let takes_step = body.0.iter().any(|statement| {
        matches!(statement.kind, StatementKind::Set { value: Operand::Value(value), .. } if steps.contains(&value))
    });
    let is_innermost = !body.contains(&|kind| matches!(kind, StatementKind::Loop { .. }));
    (takes_step && is_pure && is_innermost).then_some(label)
}
