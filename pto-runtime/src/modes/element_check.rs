//! Tells the checker what a load, a store or an atomic on single elements means: a plain access, a poll or a signal.

use pto_codegen::{ElementOp, Observation, Touch};
use pto_ir::ir::{Access, AmoOp, AtomicOp, Constant, Intrinsic, Opcode, Update};

use crate::action::{Atomic, Completion, WordAccess};
use crate::check::{Checker, Elements, Finding, Flow, PendingUpdate, Signal, WriteBack};
use crate::device::Call;
use crate::options::Model;

/// The caller is about to store one element, or to set a signal.
fn tell_scalar_store(checker: &mut Checker, call: Call<'_>, address: usize) {
    if !call.function.mode.is_simt() {
        checker.note_store(call.actor(), address, WriteBack::Line);
    }
}

/// Returns the update that the access makes, and the lanes that load what nothing wrote.
pub(super) fn tell_word(
    checker: &mut Checker,
    call: Call<'_>,
    access: &WordAccess,
) -> Finding<(Option<PendingUpdate>, u32)> {
    let (actor, Atomic { target, element, op, reply, .. }) = (call.actor(), access.atomic);
    let (address, home, signal) = (target.address(), target.home(), Signal::of(&access.atomic));
    let completion = if reply.is_some() { Completion::Quiet } else { Completion::Return };
    if op != AmoOp::Fetch {
        checker.note_put(actor, home, address);
    }
    // CANN's library sets a signal with a scalar store, as `tnotify` does.
    let sets_signal = access.opcode == Opcode::Intrinsic(Intrinsic::Notify(Update::Set))
        || (op == AmoOp::Swap
            && !access.fetches()
            && call.core.machine.settings.model == Model::OpenShmem);
    if sets_signal || matches!(access.op, ElementOp::Store(_)) {
        tell_scalar_store(checker, call, address);
    }
    reply.map_or(Ok(()), |reply| checker.flows(actor, &[Flow::fill(reply)], completion))?;
    let (is_unwritten, nothing) = (access.marked & actor.threads.mask() != 0, |()| (None, 0));
    let elements = Elements {
        home,
        has_more: call.precedes(),
        ..Elements::alone(actor, address, target.len())
    };
    let judge_read = |checker: &mut Checker| {
        let found = Constant::from_bits(element, target.load());
        checker.judge_read(actor, address, found, access.reading, access.atomic.values[0])
    };
    let signal = match access.op {
        ElementOp::Load(Access::Plain) => {
            return Ok((None, checker.load(elements)?));
        }
        ElementOp::Load(Access::Volatile) => {
            judge_read(checker)?;
            checker.poll(actor, address, element);
            return Ok((None, 0));
        }
        ElementOp::Amo(_) if op == AmoOp::Fetch => {
            judge_read(checker)?;
            return checker.fetch(actor, address, element, home, completion).map(nothing);
        }
        // Only an integer can serve as a signal.
        ElementOp::Store(Access::Plain) if !element.is_integer() => {
            return checker.store(elements, access.marked).map(nothing);
        }
        ElementOp::Store(Access::Plain) if is_unwritten => {
            return checker
                .store(Elements { has_more: false, ..elements }, access.marked)
                .map(nothing);
        }
        ElementOp::Store(Access::Plain) => signal.as_put(),
        ElementOp::Store(Access::Volatile) => signal.as_volatile_store(),
        ElementOp::Amo(_) => signal.fetching(access.fetches()),
    };
    Ok((Some(checker.issue(actor, signal, completion, None)?), 0))
}

/// For an access that generated code has made by itself. Returns the lanes that load what nothing wrote.
#[inline]
pub(super) fn tell_observation(
    checker: &mut Checker,
    call: Call<'_>,
    access: &Observation,
) -> Finding<u32> {
    let Observation { touch, element, address, is_run, values, operand, unwritten } = *access;
    let (actor, size) = (call.actor(), element.size() as usize);
    let elements =
        Elements { is_run, has_more: call.precedes(), ..Elements::alone(actor, address, size) };
    let signal: Signal = match touch {
        Touch::Load => return checker.load(elements),
        Touch::Store => {
            tell_scalar_store(checker, call, address);
            return checker.store(elements, unwritten).map(|()| 0);
        }
        Touch::Poll(reading) => {
            checker.judge_read(
                actor,
                address,
                Constant::from_bits(element, values[0]),
                reading,
                operand,
            )?;
            checker.poll(actor, address, element);
            return Ok(0);
        }
        Touch::Publish => {
            tell_scalar_store(checker, call, address);
            Signal::local(address, element, AtomicOp::Exch, values[1]).as_volatile_store()
        }
        Touch::Atomic { op, is_used } => {
            Signal::local(address, element, op, operand).fetching(is_used)
        }
    };
    let pending: PendingUpdate = checker.issue(actor, signal, Completion::Return, None)?;
    checker.land(pending, values).map(|()| 0)
}
