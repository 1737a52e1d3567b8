//! Sessions, their transfers in the background, and their events.

use pto_codegen::Stop;
use pto_ir::ir::Scope;
use pto_ir::{Code, Diagnostic};

use super::operands::{Operands, Outcome, View, fault, never_set, unequal_shapes};
use crate::action::{Completion, Event, Transfer};
use crate::device::blocked::{Awaited, Blocked};
use crate::device::core::Core;
use crate::device::executor::{Executor, Idle};
use crate::device::sessions::{CcuEnd, Session};
use crate::device::trace;
use crate::scheduler::Task;
use crate::site::Site;

const FOR_THE_CCU: &str = "for the CCU, which needs every member of the group to make the call";

pub(super) fn open(operands: &mut Operands<'_>) -> Outcome<u64> {
    let (scratch, call) = (operands.tile()?, operands.call);
    scratch.refuse_popped(call, "a session")?;
    // The control words take the place of whatever it held.
    scratch.resize([0; 2])?;
    let session = call.core.sessions.open(call.location(), None);
    operands.executor.open_session(call, session, scratch.whole.bounds())?;
    Ok(session.word())
}

pub(super) fn transfer(operands: &mut Operands<'_>) -> Outcome<u64> {
    let (call, target, source) = (operands.call, operands.view(), operands.view());
    let is_strided = |view: &&View<'_>| !view.layout.is_contiguous() && view.layout.len() > 0;
    if let Some(View { name, layout, .. }) = [target, source].iter().find(is_strided) {
        let message = format!("{name}, which is {layout}, is not contiguous in row-major order");
        let help =
            "a background engine copies one stretch of memory; `tput` and `tget` take strides";
        return fault(Code::InvalidTransfer, message, help);
    }
    let is_long_row = target.layout.flat()[0] == 1 && target.layout.len() >= source.layout.len();
    if target.layout.shape != source.layout.shape && !is_long_row {
        return unequal_shapes(&target, &source);
    }
    let Some(event) = call.core.sessions.issue(Event::from_word(operands.word()), call.location())
    else {
        return never_set("the session was never opened".into());
    };
    let transfer = Transfer {
        opcode: operands.opcode(),
        scope: Scope::Thread,
        engine: operands.what.engine.expect("lowering routes every transfer"),
        completion: Completion::Event(event),
        to: operands.span(&View { layout: source.layout, ..target }),
        from: operands.span(&source),
        element: source.element,
        count: source.layout.len(),
        unit: source.element.size() as usize,
        strides: [1; 2],
        signal: None,
    };
    trace::note_transfer(&call, &transfer);
    operands.executor.transfer(call, &transfer)?;
    Ok(event.word())
}

/// Waits for an event if it `blocks`. Returns whether the event's transfers are over.
pub(super) fn await_event(operands: &mut Operands<'_>, blocks: bool) -> Outcome<bool> {
    let (call, executor, event) =
        (operands.call, operands.executor, Event::from_word(operands.word()));
    let ccu = call.core.sessions.ccu_end(event);
    let outcome =
        await_ccu(call.task, call.core, executor, call.site(), ccu.as_ref().filter(|_| blocks));
    outcome.map_err(|Stop| call.abandon(FOR_THE_CCU, Awaited::Other))?;
    let is_over = executor.await_event(call, event, ccu.as_ref(), blocks)?;
    Ok(is_over.then(|| call.core.sessions.mark_awaited(event)).is_some())
}

fn await_ccu(
    task: Task<'_>,
    core: &Core,
    executor: &dyn Executor,
    site: Site,
    end: Option<&CcuEnd>,
) -> Result<(), Stop> {
    let mut again = false;
    while let Some(end) = end.filter(|end| end.get().is_none()) {
        executor.idle(task, core, site, Idle::Ccu(end), std::mem::replace(&mut again, true))?;
    }
    Ok(())
}

/// At a block's end: waits for the CCU, and warns of events that the kernel did not wait for.
#[inline]
pub(in crate::device) fn close_sessions(
    task: Task<'_>,
    core: &Core,
    executor: &dyn Executor,
) -> Result<(), Stop> {
    for Session { last_issue, ccu, .. } in core.sessions.close() {
        let warning =
            Diagnostic::new(Code::UnwaitedEvent, "a block ended without waiting for this transfer");
        core.machine
            .warn(warning.at(last_issue, "").help("call `wait()` on the session's last event"));
        let pe = core.launch.geometry.pe;
        let blocked = || Blocked {
            thread: Some("a block that has ended".into()),
            ..Blocked::new(pe, last_issue.clone(), FOR_THE_CCU.into(), Awaited::Other)
        };
        let outcome = await_ccu(task, core, executor, Site::Kernel(last_issue), ccu.as_ref());
        outcome.map_err(|Stop| core.machine.abandon(blocked))?;
    }
    Ok(())
}
