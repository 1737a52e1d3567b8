//! The calls on a mixed kernel's FIFOs.

use pto_ir::Code;
use pto_ir::ir::{CommOp, Engine, FifoOp, Intrinsic, Opcode, TileType, Type};

use super::operands::{Operands, Outcome, Tile, View, Words, fault, never_set};
use super::tile::copy_with_options;
use crate::action::{Computation, Handover};
use crate::device::blocked::Awaited;
use crate::device::rings::{End, Rings};
use crate::device::tiles::Handle;
use crate::device::warp::Call;
use crate::memory::{Home, Tensor};

pub(super) fn serve(operands: &mut Operands<'_>, op: FifoOp) -> Outcome<Words> {
    let call = operands.call;
    if op == FifoOp::SubBlock {
        return Ok(Words::from_slice(&[call.core.position.saturating_sub(1) as u64]));
    }
    let (handle, consumes) =
        (Handle(operands.word()), matches!(op, FifoOp::Pop | FifoOp::PopView | FifoOp::Free));
    let Some(end) = call
        .core
        .rings
        .as_deref()
        .and_then(|rings| rings.end(call.core, handle.number(), consumes))
    else {
        return never_set(format!(
            "{} is no FIFO whose other side answers `{op}`",
            operands.what.operands[0].1
        ));
    };
    let (name, gives_up) = (&end.ring.name, matches!(op, FifoOp::PushView | FifoOp::Free));
    if end.holds_slot() != gives_up {
        let [takes, gives] =
            if consumes { ["a pop", "`tfree`"] } else { ["`talloc`", "`tpush_view`"] };
        let message = format!(
            "`{op}` finds that the core holds {} slot of {name}",
            if gives_up { "no" } else { "an earlier" }
        );
        return fault(Code::InvalidOperand, message, &format!("{takes} and {gives} take turns"));
    }
    if !gives_up {
        take_slot(operands, end)?;
    }
    let mut used: Tensor = end.own_part();
    match op {
        FifoOp::Alloc | FifoOp::PopView => {
            let Tensor { element, layout, .. } = used;
            return Ok(View {
                name,
                address: used.span().address(),
                peer: None,
                entry: end.entry() as u16,
                element,
                layout,
            }
            .words());
        }
        FifoOp::Pop => {
            let tile: Tile<'_> = landing(call, end, handle)?;
            operands.step(Computation::Copy, &tile.whole, &[used])?;
            return Ok(Words::from_slice(&[tile.handle.0]));
        }
        FifoOp::Push | FifoOp::PushFixed => {
            let source: Tensor = operands.tile()?.valid();
            copy_with_options(
                operands,
                &used.window([0; 2], source.layout.flat()).expect("the types agree"),
                source,
                false,
            )?;
        }
        FifoOp::Free => {
            // On a direct route the tile is the slot, so that is free only after the tile's last use.
            if end.ring.detour.is_none() {
                used = landing(call, end, handle)?.whole;
            }
            call.core.tiles.release(handle.number());
        }
        FifoOp::PushView | FifoOp::SubBlock => {}
    }
    let handover = Handover { opcode: operands.opcode(), memory: &used, is_full: !consumes };
    end.give_up(call.task, call.site(), operands.executor.hand_over(call, handover)?);
    Ok(Words::new())
}

/// The tile in the consumer's bank for the entry that it holds.
fn landing<'a>(call: Call<'a>, end: End<'a>, fifo: Handle) -> Outcome<Tile<'a>> {
    let (ring, entry) = (end.ring, end.entry());
    let ty: TileType = ring.ty.popped(ring.consumer);
    let offset: usize =
        fifo.offset() + (entry % u64::from(ring.local_slots) * ring.slot_bytes()) as usize;
    let tile: Handle =
        call.core.tiles.make(fifo.number(), fifo.number(), offset, [ty.rows, ty.cols]);
    Tile::of(call, ty, &ring.name, tile.0)
}

fn take_slot(operands: &Operands<'_>, end: End<'_>) -> Outcome {
    let (call, executor, opcode): (_, _, Opcode) =
        (operands.call, operands.executor, operands.opcode());
    executor.await_slot(call, opcode, &|| {
        end.wait(call.task)
            .map_err(|_| call.abandon_with(&end.awaited(), Awaited::Other, Some(end.counts())))
    })?;
    let (tokens, fresh_slot) = end.take();
    fresh_slot.inspect(|&slot| executor.recycle(slot));
    Ok(executor.take_over(
        call,
        Handover { opcode, memory: &end.own_part(), is_full: end.consumes },
        &tokens,
    )?)
}

/// Faults if an operand is a view of a slot that the core does not hold.
pub(super) fn check_views(mut operands: Operands<'_>, rings: &Rings) -> Outcome {
    let core = operands.call.core;
    while let Some(ty) = operands.peek() {
        let (Type::View(..) | Type::Buffer(..)) = ty else {
            operands.word();
            continue;
        };
        let view: View<'_> = operands.view();
        if !core.memory.rings(Home::Local).bytes().contains(&view.address) {
            continue;
        }
        // Neither a push nor a free waits for the engines that run in the background.
        if operands.what.engine.is_some_and(|engine| engine != Engine::Mte)
            || matches!(
                operands.what.intrinsic,
                Intrinsic::Comm(CommOp::PutAsync | CommOp::GetAsync)
            )
        {
            let message = format!(
                "{} is a slot of a FIFO, which a background transfer could outlive",
                view.name
            );
            return fault(Code::InvalidOperand, message, "use `tput`, `tget`, or loads and stores");
        }
        if !rings.is_held(core, view.address, view.entry) {
            let message = format!("{} is used after its slot was pushed or freed", view.name);
            return fault(
                Code::InvalidOperand,
                message,
                "finish with a slot before `tpush_view` or `tfree`",
            );
        }
    }
    Ok(())
}
