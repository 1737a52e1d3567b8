//! The FIFOs of a mixed kernel, as the vendor's pipes.
//!
//! A ring in global memory is used only through views of its slots, so that an entry keeps its layout whatever is valid of it.

use pto_ir::ir::{
    ExecutionMode, FifoOp, FifoType, Operand, Operation, StatementKind, TileOp, Value,
};
use pto_ir::{Lowered, Ring};

use super::dialect::Tiles;
use super::instructions::fixed;
use crate::cpp::{Expression, Printed, Printer, Refusal, element_type};

/// The rings in global memory start at multiples of this.
const ALIGNMENT: u64 = 512;

fn entry_bytes(FifoType { element, whole: [rows, cols], .. }: FifoType) -> u64 {
    u64::from(rows) * u64::from(cols) * u64::from(element.size())
}

/// The global memory that one block needs for these rings.
pub(super) fn bytes_of(rings: &[Ring]) -> u64 {
    let bytes =
        |ring: &Ring| (entry_bytes(ring.ty) * u64::from(ring.ty.depth)).next_multiple_of(ALIGNMENT);
    rings.iter().filter(|ring| ring.detour.is_some()).map(bytes).sum()
}

/// Where the consumer has the ring's slots in its own bank.
fn local_offset(module: &Lowered, ring: &Ring) -> u64 {
    let mut found: Option<u64> = None;
    for side in module.sides().filter(|side| side.mode == ring.consumer) {
        side.body.walk(&mut |statement| match statement.kind {
            StatementKind::Allocate { result, offset, .. }
                if result == ring.declaration(side.mode) =>
            {
                found = offset
            }
            _ => {}
        });
    }
    found.expect("both sides declare each FIFO")
}

/// A FIFO is an object with an end for each direction, of which it may lack either.
pub(super) fn declare(module: &Lowered, printer: &mut Printer<'_>, fifo: Value) {
    let (mode, rings): (ExecutionMode, &[Ring]) = (printer.function.mode, module.rings());
    let [pushes, pops] = [false, true].map(|consumes| {
        let Some(n) = rings
            .iter()
            .position(|ring| ring.declaration(mode) == fifo && (ring.consumer == mode) == consumes)
        else {
            return ["rs::Unused".into(), "{}".into()];
        };
        let ring @ Ring { ty: FifoType { element, whole, depth, part }, flag, local_slots, .. } =
            &rings[n];
        let (to_cube, is_direct): (bool, bool) =
            (ring.consumer == ExecutionMode::Cube, ring.detour.is_none());
        let shapes: String = format!("{}, {}, {}, {}", whole[0], whole[1], part[0], part[1]);
        let memory: String = match is_direct {
            true => "nullptr".into(),
            false => format!(
                "rings + get_block_idx() * {}ul + {}",
                bytes_of(rings),
                bytes_of(&rings[..n])
            ),
        };
        [
            format!(
                "rs::Ring<{}, {shapes}, {depth}, {local_slots}, {flag}, {to_cube}, {is_direct}>",
                element_type(*element)
            ),
            format!("{{{memory}, {}}}", local_offset(module, ring)),
        ]
    });
    printer.hoist(
        fifo,
        "fifo",
        format_args!("rs::Fifo<{}, {}>{{{}, {}}}", pushes[0], pops[0], pushes[1], pops[1]),
    );
}

pub(super) fn operation(
    tiles: &Tiles<'_>,
    printer: &mut Printer<'_>,
    op: FifoOp,
    operation: &Operation,
) -> Printed {
    let (operands, mode): (&[Operand], ExecutionMode) =
        (&operation.operands, printer.function.mode);
    if op == FifoOp::SubBlock {
        let is_second: bool = tiles.module.is_mixed && mode == ExecutionMode::Vector;
        return Ok(Some(Expression::simple(if is_second {
            "uint32_t(get_subblockid())"
        } else {
            "0u"
        })));
    }
    let consumes: bool = matches!(op, FifoOp::Pop | FifoOp::PopView | FifoOp::Free);
    let is_meant = |ring: &&Ring| {
        Operand::Value(ring.declaration(mode)) == operands[0] && (ring.consumer == mode) == consumes
    };
    let Some(ring) = tiles.module.rings().iter().find(is_meant) else {
        let reason: &str =
            "this FIFO is chosen at run time, but each has a type of its own in PTO C++";
        return Err(Refusal::new(reason, "branch around the call, and name a FIFO in each arm"));
    };
    let end: Expression = printer.operand(operands[0]).field(if consumes { "in" } else { "out" });
    Ok(Some(match op {
        FifoOp::Alloc => end.method("alloc", [""]),
        FifoOp::PushView => end.method("push", [""]),
        FifoOp::PopView => end.method("pop", [""]),
        FifoOp::Free => end.method("free", [""]),
        FifoOp::Pop => {
            let tile: Expression =
                tiles.declare_tile(printer, operation.result.expect("it yields a tile"), 0);
            printer.line(end.method("pop", [tile]));
            return Ok(None);
        }
        FifoOp::Push => end.method("push", [printer.named(operands[1])]),
        FifoOp::PushFixed if ring.detour.is_some() => {
            let all: Vec<Expression> =
                operands[1..].iter().map(|&operand| printer.named(operand)).collect();
            let slot: Expression =
                printer.local("auto", "slot", end.method("alloc_for", [&all[0]]));
            printer.line(fixed(TileOp::Store, operands, [slot].into_iter().chain(all).collect())?);
            end.method("push", [""])
        }
        FifoOp::PushFixed | FifoOp::SubBlock => {
            let reason: &str =
                "the route on the chip to two vector cores takes no option of the fix pipe";
            return Err(Refusal::new(
                reason,
                "apply it on the vector side, or store into the slot that `talloc` gives",
            ));
        }
    }))
}
