//! `tnotify`, and every wait and test.

use pto_codegen::{ElementOp, Reading, Stop};
use pto_ir::ir::{Amo, Constant, Opcode, Quantifier, Reply, Update, Watch};
use smallvec::SmallVec;

use super::operands::{Operands, Outcome};
use super::rma::access_word;
use crate::action::{Atomic, Condition, Met, Wait, Watched, WordAccess};
use crate::device::executor::{Executor, Idle};
use crate::device::faults::abandon_word;
use crate::device::trace;
use crate::device::warp::Call;
use crate::fabric;
use crate::memory::Tensor;

pub(super) fn notify(operands: &mut Operands<'_>, update: Update) -> Outcome {
    let (word, value) = (operands.view().first(1, "`tnotify`")?, operands.word());
    let (target, op) = (operands.span(&word), update.into());
    let atomic = Atomic { target, op, element: word.element, values: [value, 0], reply: None };
    let op = ElementOp::Amo(Amo { op, reply: Reply::Discarded });
    let access =
        WordAccess { opcode: operands.opcode(), op, reading: Reading::Sample, atomic, marked: 0 };
    access_word(operands.call, operands.executor, &access)?;
    Ok(())
}

/// The bits of an element of a buffer.
fn load(buffer: &Tensor, index: usize) -> u64 {
    let size = buffer.element.size() as usize;
    buffer.bounds().slice(index * size, size).load()
}

pub(super) fn watch(operands: &mut Operands<'_>, watch: Watch) -> Outcome<u64> {
    let Watch { blocks, quantifier, comparison } = watch;
    let (call, executor, opcode) = (operands.call, operands.executor, operands.opcode());
    let (signals, purpose) = (operands.view(), if blocks { "the wait" } else { "the test" });
    let signals =
        if quantifier == Quantifier::First { signals.first(1, purpose)? } else { signals };
    // The next operand, which has an element for each signal.
    let alongside = |operands: &mut Operands<'_>| {
        let buffer = operands.view().first(signals.layout.len() as u128, purpose);
        buffer.map(|buffer| operands.tensor(&buffer))
    };
    let common = operands.number();
    let each = common.is_none().then(|| alongside(operands)).transpose()?;
    let indices = (quantifier == Quantifier::Some).then(|| alongside(operands)).transpose()?;
    let mask = operands.peek().map(|_| alongside(operands)).transpose()?;
    if !call.follows() {
        executor.approach(call, false, true)?;
    }
    each.iter().chain(&mask).try_for_each(|input| executor.depend_on(call, input))?;
    each.iter().chain(&mask).for_each(|input| trace::note_tensor(&call, input, false));
    let words = operands.tensor(&signals);
    trace::note_tensor(&call, &words, false);
    indices.inspect(|indices| trace::note_tensor(&call, indices, true));
    let (mut watched, mut count) = (SmallVec::<[Watched; 1]>::new(), 0);
    let size = signals.element.size() as usize;
    words.for_each_run(|run| {
        for (offset, index) in (0..run.len()).step_by(size).zip(count..) {
            let own =
                each.as_ref().map(|each| Constant::from_bits(each.element, load(each, index)));
            let condition = Condition { comparison, value: own.or(common).expect("it has one") };
            if mask.as_ref().is_none_or(|mask| load(mask, index) == 0) {
                watched.push(Watched { index, word: run.slice(offset, size), condition });
            }
        }
        count += run.len() / size;
    });
    let look = |signals: &[Watched], most| look(call, executor, opcode, signals, blocks, most);
    if let Quantifier::First | Quantifier::All = quantifier {
        // A test that fails proves nothing, so then only the signal that it fails on is looked at.
        let failure = watched.iter().find(|signal| !blocks && signal.met().is_none());
        let (mut met, mut last) = (0, 0);
        for signal in failure.map_or(&watched[..], std::slice::from_ref).chunks(1) {
            look(signal, 1)?.first().inspect(|&&(_, bits)| (met, last) = (met + 1, bits));
        }
        let yields_value = quantifier == Quantifier::First && blocks;
        return Ok(if yields_value { last } else { (met == watched.len()).into() });
    }
    let met = look(&watched, if indices.is_some() { usize::MAX } else { 1 })?;
    let mut found = met.iter().map(|(signal, _)| signal.index as u64);
    let Some(indices) = indices else { return Ok(found.next().unwrap_or(u64::MAX)) };
    let found = Vec::from_iter(found);
    let written = indices.bounds().slice(0, size_of_val(&found[..]));
    fabric::store(written, bytemuck::cast_slice(&found));
    executor.write(call.task, call.actor(), written.bytes())?;
    Ok(found.len() as u64)
}

/// Up to `most` of the signals that meet their conditions. If it `blocks`, at least one.
fn look(
    call: Call<'_>,
    executor: &dyn Executor,
    opcode: Opcode,
    signals: &[Watched],
    blocks: bool,
    most: usize,
) -> Result<Met, Stop> {
    let Some(&Watched { word, condition, .. }) = signals.first() else { return Ok(Met::new()) };
    let (wait, element, mut again) =
        (Wait { opcode, signals, blocks, most }, condition.value.scalar(), false);
    let (machine, mut enrolment) = (&call.core.machine, None);
    loop {
        let met = executor.look(call, &wait)?;
        if !met.is_empty() {
            return Ok(met);
        }
        if !blocks {
            call.polled.set(Some((word, element)));
            return Ok(met);
        }
        trace::note_progress(&call);
        if enrolment.is_none() && machine.must_enrol_waiters() {
            let words = signals.iter().map(|signal| signal.word.bytes());
            again &= !enrolment.insert(machine.enrol_reader(call.task, words)).has_roused;
        }
        let others = if signals.len() > 1 { " or a later one" } else { "" };
        let woken = executor.idle(call.task, call.core, call.site(), Idle::Signals(&wait), again);
        woken.map_err(|Stop| {
            abandon_word(call, executor, word, element, Some((condition, others)))
        })?;
        again = true;
    }
}
