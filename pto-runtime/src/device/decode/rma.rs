//! Puts, gets and remote atomics.

use pto_codegen::{ElementCall, ElementOp, ElementReply, Fault, Slice, Stop, TransferCall};
use pto_ir::ir::{self, AmoOp, Direction, Form, Opcode, Unit};
use pto_ir::{Code, Diagnostic};

use super::operands::check_pe;
use crate::action::{Atomic, Completion, Transfer, WordAccess};
use crate::device::executor::Executor;
use crate::device::trail::Write;
use crate::device::warp::Call;
use crate::device::{faults, group, trace};
use crate::memory::Span;

/// Says whether memory may have changed.
pub(in crate::device) fn transfer(
    call: Call<'_>,
    executor: &dyn Executor,
    operands: &TransferCall<'_>,
) -> Result<bool, Stop> {
    let TransferCall { transfer: op, destination, source, count, pe, strides, signal, engine } =
        *operands;
    check_pe(call, pe)?;
    check_sides(operands).map_err(|error| call.fail(error, ""))?;
    let signal = match (op.form, signal) {
        (Form::Signalled(update), Some((word, value))) => {
            let (target, element) = (first_element(call, word, Some(pe))?, word.info.element);
            Some(Atomic { target, op: update.into(), element, values: [value, 0], reply: None })
        }
        _ => None,
    };
    let (count, unit) = (count as usize, op.unit.size(source.info.element) as usize);
    let side = |buffer: Slice<'_>, stride: u64, direction: Direction| {
        let bytes = count.checked_sub(1).map_or(0, |last| (last * stride as usize + 1) * unit);
        call.core.memory.span(buffer.address, bytes, (op.direction == direction).then_some(pe))
    };
    let blocks = op.completion == ir::Completion::Blocking;
    let transfer = Transfer {
        opcode: Opcode::Transfer(op),
        scope: op.scope,
        engine,
        completion: if blocks { Completion::Return } else { Completion::Quiet },
        to: side(destination, strides[0], Direction::Put),
        from: side(source, strides[1], Direction::Get),
        element: destination.info.element,
        count,
        unit,
        strides: strides.map(|stride| stride as usize),
        signal,
    };
    let word = signal.map(|signal| (signal.target.address(), signal.values[0]));
    let (arguments, mut changes) =
        ((destination.address, source.address, count, pe, strides, word), true);
    group::together(call, executor, op.scope, &arguments, || {
        signal.inspect(|signal| note_write(call, signal.target, None));
        trace::note_transfer(&call, &transfer);
        executor.transfer(call, &transfer).map(|may| changes = may)
    })?;
    Ok(changes)
}

#[inline]
pub(in crate::device) fn element(
    call: Call<'_>,
    executor: &dyn Executor,
    &ElementCall { op, reading, buffer, pe, values, fetched, unwritten }: &ElementCall<'_>,
) -> Result<ElementReply, Stop> {
    check_pe(call, pe)?;
    let (opcode, amo) = match op {
        ElementOp::Load(_) => (Opcode::GetValue, AmoOp::Fetch),
        ElementOp::Store(_) => (Opcode::PutValue, AmoOp::Swap),
        ElementOp::Amo(amo) => (Opcode::Amo(amo), amo.op),
    };
    let target = first_element(call, buffer, Some(pe))?;
    let reply = fetched.map(|fetched| first_element(call, fetched, None)).transpose()?;
    let atomic = Atomic { target, op: amo, element: buffer.info.element, values, reply };
    access_word(call, executor, &WordAccess { opcode, op, reading, atomic, marked: unwritten })
}

#[inline]
pub(super) fn access_word(
    call: Call<'_>,
    executor: &dyn Executor,
    access: &WordAccess,
) -> Result<ElementReply, Stop> {
    let atomic = &access.atomic;
    trace::note_span(&call, atomic.target, atomic.element, atomic.op != AmoOp::Fetch);
    atomic.reply.inspect(|&reply| trace::note_span(&call, reply, atomic.element, true));
    let answer = executor.access_word(call, access)?;
    let (old, new, unwritten) = (answer.old, atomic.result(answer.old), answer.marked);
    if new != old {
        trace::note_change(&call);
    }
    if new != old || !access.fetches() {
        note_write(call, atomic.target, Some(new));
        return Ok(ElementReply { old, changes: true, unwritten });
    }
    // A failed attempt to take a lock changes nothing, so its loop can be parked.
    call.polled.set(atomic.target.is_mapped().then_some((atomic.target, atomic.element)));
    let changes = atomic.reply.is_some_and(|reply| reply.load() != old);
    Ok(ElementReply { old, changes, unwritten })
}

#[inline]
fn note_write(call: Call<'_>, word: Span, value: Option<u64>) {
    call.core.trail.note_write(Write { address: word.address(), value, location: call.location() });
}

#[inline]
fn first_element(call: Call<'_>, buffer: Slice<'_>, peer: Option<u32>) -> Result<Span, Stop> {
    if buffer.len == 0 {
        return Err(faults::report(call, Fault::Index { buffer, index: 0 }));
    }
    Ok(call.core.memory.span(buffer.address, buffer.info.element.size() as usize, peer))
}

fn check_sides(call: &TransferCall<'_>) -> Result<(), Diagnostic> {
    let TransferCall { transfer, destination, source, count, strides, signal, .. } = *call;
    if count == 0 {
        return Ok(());
    }
    let unit = transfer.unit.size(source.info.element);
    for (buffer, stride, verb) in
        [(source, strides[1], "reads"), (destination, strides[0], "writes")]
    {
        let name = &buffer.info.description;
        if stride == 0 {
            let error =
                Diagnostic::new(Code::InvalidTransfer, format!("the stride of {name} is 0"));
            return Err(error.help("a stride is at least 1, which means consecutive elements"));
        }
        let reach = u128::from(count - 1) * u128::from(stride) + 1;
        if reach.saturating_mul(unit.into())
            > (buffer.len * u64::from(buffer.info.element.size())).into()
        {
            return Err(overrun(call, verb, buffer, reach));
        }
        if buffer.address & (unit as usize - 1) != 0 {
            let message =
                format!("{name} is not aligned to the {unit} bytes of the words that are copied");
            let error = Diagnostic::new(Code::Misaligned, message);
            return Err(error.help("copy narrower words, or bytes"));
        }
    }
    let payload = destination.address..destination.address + count as usize * unit as usize;
    let Some((word, _)) = signal else { return Ok(()) };
    let word_end = word.address + word.info.element.size() as usize;
    if word.address < payload.end && payload.start < word_end {
        let (signal, data) = (&word.info.description, &destination.info.description);
        let message = format!("the signal, {signal}, overlaps what is put into {data}");
        let error = Diagnostic::new(Code::InvalidTransfer, message);
        return Err(error.help("give the signal a word of its own, outside the payload"));
    }
    Ok(())
}

/// `reach` is in units.
#[cold]
fn overrun(call: &TransferCall<'_>, verb: &str, buffer: Slice<'_>, reach: u128) -> Diagnostic {
    let (direction, name, element) =
        (call.transfer.direction, &buffer.info.description, buffer.info.element);
    let (wanted, available) = match call.transfer.unit {
        Unit::Element => {
            let unit = buffer.info.words_per_record;
            (format!("elements 0..{}", reach.div_ceil(unit.into())), buffer.len / unit)
        }
        unit => {
            let bytes = reach.saturating_mul(unit.size(element).into());
            (format!("bytes 0..{bytes}"), buffer.len * u64::from(element.size()))
        }
    };
    let message = format!("a {direction} {verb} {wanted} of {name}, which has {available}");
    Diagnostic::new(Code::OutOfBounds, message)
        .help("check the count: `put` and `get` count elements, `_bits` words and `_mem` bytes")
}
