//! The reports of a kernel's faults.

use pto_codegen::{Fault, Slice, Stop};
use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{BinaryOp, Constant, Intrinsic, Opcode, Scalar, Value};
use pto_ir::{Code, Diagnostic, Location};

use super::blocked::{Awaited, AwaitedWord};
use super::executor::Executor;
use super::warp::{Call, Warp, endless};
use crate::action::Condition;
use crate::launch_info::number;
use crate::memory::Span;

const SAME_ARGUMENTS: &str = "every thread of the group must pass the same buffers, count and PE";

/// A report of an overflow shows this many of the operations that take its result.
const MAX_DEPENDENTS: usize = 3;

fn overflow(call: Call<'_>, opcode: Opcode, operands: &[Constant], result: Value) -> Stop {
    let shown = Vec::from_iter(operands.iter().map(|&operand| number(operand)));
    let written = match opcode {
        Opcode::Binary(BinaryOp::Add) => shown.join(" + "),
        Opcode::Binary(BinaryOp::Sub) => shown.join(" - "),
        Opcode::Binary(BinaryOp::Mul) => shown.join(" * "),
        _ => format!("{opcode}({})", shown.join(", ")),
    };
    let message = format!("`{written}` overflows `{}`", operands[0].scalar());
    let error = Diagnostic::new(Code::Overflow, message)
        .at(call.caller.location, "")
        .help(format!("compute in a wider type, or say that it may wrap: `wrapping_{opcode}`"));
    let fed = pto_ir::dependents(call.function, result).into_iter().take(MAX_DEPENDENTS);
    let error = fed.fold(error, |error, fed| error.at(&fed.location, "the result feeds this"));
    call.fail_in(call.caller.thread, error)
}

/// If `buffer` is only a part of an argument, says where in that its element `index` would lie.
fn in_terms_of_the_argument(
    error: Diagnostic,
    call: Call<'_>,
    buffer: Slice<'_>,
    index: i128,
) -> Diagnostic {
    let size = buffer.info.element.size() as usize;
    let bytes = buffer.address..buffer.address + buffer.len as usize * size;
    let Some((whole, len)) = call.core.launch.argument_around(&bytes) else { return error };
    let (name, position) =
        (&whole.name, whole.index_at(bytes.start as i128 + index * size as i128));
    error.note(format!(
        "that is at `{name}[{position}]`, and the whole of `{name}` has {len} elements"
    ))
}

#[cold]
pub(super) fn report(call: Call<'_>, fault: Fault<'_>) -> Stop {
    let caller = call.caller;
    let out_of_bounds = |what: String, whole: &str, len: u64| {
        let message = format!("{what} is out of bounds of {whole}, whose length is {len}");
        Diagnostic::new(Code::OutOfBounds, message).help("compare the index with the length first")
    };
    let error = match fault {
        Fault::Index { buffer, index } => {
            let error =
                out_of_bounds(format!("index {index}"), &buffer.info.description, buffer.len);
            in_terms_of_the_argument(error, call, buffer, index)
        }
        Fault::ArrayIndex { index, len, whole } => {
            out_of_bounds(format!("index {index}"), whole, len)
        }
        Fault::Slice { buffer, start, len } => {
            let unit = buffer.info.words_per_record;
            let [first, end] =
                [0, len.unwrap_or(0)].map(|len| (start + i128::from(len)) / i128::from(unit));
            let end = len.map_or(String::new(), |_| end.to_string());
            let range = format!("the range {first}..{end}");
            let error = out_of_bounds(range, &buffer.info.description, buffer.len / unit);
            in_terms_of_the_argument(error, call, buffer, start)
        }
        Fault::MisalignedCast { buffer, to } => {
            let (name, size) = (&buffer.info.description, to.size());
            let excess = buffer.address % size as usize;
            Diagnostic::new(Code::Misaligned, format!("{name} cannot be cast to `{to}`: it starts {excess} bytes past a multiple of {size}"))
                    .help("start the slice at a multiple of the new type's size")
        }
        Fault::DivideByZero => Diagnostic::new(Code::DivideByZero, "attempt to divide by zero")
            .help("test the divisor first"),
        Fault::DivisionOverflow => {
            Diagnostic::new(Code::Overflow, "attempt to divide the least integer of its type by -1")
                .help("divide in a wider type")
        }
        Fault::Overflow { opcode, operands, result } => {
            return overflow(call, opcode, &operands, result);
        }
        Fault::InactiveLane { shuffle } => {
            let message = "a value that was shuffled from an inactive lane is used";
            let error = Diagnostic::new(Code::UninitializedRead, message)
                .at(shuffle, "this reads a lane that is inactive, or that a short warp lacks")
                .help("let all 32 lanes make the shuffle, with a neutral value in those that have no data; or use its result only where the source lane is active");
            return call.fail(error, "and this depends on its value");
        }
        Fault::Panic(message) => Diagnostic::new(Code::Assertion, message),
        Fault::UnequalArguments => Diagnostic::new(
            Code::CollectiveMismatch,
            "the lanes of a warp pass different arguments to a call that they share",
        )
        .help(SAME_ARGUMENTS),
        Fault::StepLimit => {
            endless(format!("a task has used up its {} loop iterations", call.threads.step_limit))
        }
        Fault::SlowStepLimit => return call.out_of_slow_steps(),
        Fault::AbsentLane => {
            let absent = caller.thread / WARP_SIZE * WARP_SIZE + caller.lanes.trailing_ones();
            return never_reached(&call, caller.location, caller.thread, absent);
        }
        Fault::WarpsPart { first, own } => {
            return diverged(&call, [(caller.thread, own), (0, first)]);
        }
        Fault::Internal => {
            Diagnostic::new(Code::Internal, "the simulator panicked while it served this call")
        }
    };
    call.fail(error, "")
}

/// `waiting` is at a call that `absent` has passed by.
#[cold]
pub(super) fn never_reached(warp: &Warp<'_>, call: &Location, waiting: u32, absent: u32) -> Stop {
    let absent = warp.thread_name(absent);
    let message = format!("{absent} never reaches a call that its group must make together");
    let help =
        "move the call out of any branch, loop or early `return` that only some threads take";
    let error = Diagnostic::new(Code::Deadlock, message)
        .at(call, format!("{} waits here", warp.thread_name(waiting)))
        .help(help);
    warp.fail_in(waiting, error)
}

/// Two threads of a block have come to different barriers, or one of them to its end.
fn diverged(warp: &Warp<'_>, sides: [(u32, Option<&Location>); 2]) -> Stop {
    match sides {
        [(thread, Some(call)), (other, Some(other_call))] => {
            let message = "the threads of a block wait at different barriers";
            let error = Diagnostic::new(Code::CollectiveMismatch, message)
                .at(call, format!("{} waits here", warp.thread_name(thread)))
                .at(other_call, format!("{} waits here", warp.thread_name(other)));
            warp.fail_in(thread, error.help("every thread of the block must reach the same call"))
        }
        [(waiting, call @ Some(_)), (absent, None)] | [(absent, None), (waiting, call)] => {
            never_reached(warp, call.unwrap_or(&warp.function.location), waiting, absent)
        }
    }
}

/// The caller's warp disagrees with the warp of `thread`, which came first, to the call at `site`.
#[cold]
pub(super) fn mismatch(call: Call<'_>, site: u32, thread: u32) -> Stop {
    if site != call.caller.site {
        let first = call.core.launch.kernel.program.location(site);
        let own = (call.caller.thread, Some(call.location()));
        return diverged(&call, [own, (thread, Some(first))]);
    }
    let (own, other) = (call.thread_name(call.caller.thread), call.thread_name(thread));
    let message =
        format!("{own} and {other} pass different arguments to a call that their block shares");
    call.fail(Diagnostic::new(Code::CollectiveMismatch, message).help(SAME_ARGUMENTS), "")
}

/// The world stopped while the caller waited for a word: in a loop, or for it to meet a condition.
/// The condition comes with words for the other signals that would do.
#[cold]
pub(super) fn abandon_word(
    call: Call<'_>,
    executor: &dyn Executor,
    word: Span,
    element: Scalar,
    condition: Option<(Condition, &str)>,
) -> Stop {
    let (launch, address, present) = (&call.core.launch, word.address(), word.load());
    let place = launch.place(address, &call.core.memory.ub());
    let name = place.map_or("a word".into(), |place| place.describe(address..address + 1));
    // Waiters on different PEs then read alike.
    let own = name.trim_end_matches(&format!(" on PE {}", call.pe()));
    let value = number(Constant::from_bits(element, present));
    let how = match condition {
        Some((condition, others)) => format!("for {own}{others} to be {condition}; it is {value}"),
        None => format!(
            "in this loop, for a write that no task will make; it last read {own}, which is {value}"
        ),
    };
    let signals = |opcode: Opcode| {
        opcode.is_remote() || matches!(opcode, Opcode::Intrinsic(Intrinsic::Notify(_)))
    };
    let is_mutual = launch.symmetric_at(address).is_some()
        && call.function.body.contains(&|kind| kind.opcode().is_some_and(signals));
    let (writer, missed) =
        executor.explain(call.actor(), word, condition.map(|(condition, _)| condition));
    let word = AwaitedWord { address, present, name, is_mutual, writer, missed };
    call.abandon(&how, Awaited::Word(word))
}
