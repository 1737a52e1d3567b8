//! Words a kernel's faults.

use pto_codegen::{Caller, Fault, Geometry, Stop};
use pto_ir::chip::WARP_SIZE;

use pto_ir::ir::{BinaryOp, Constant, Function, Intrinsic, Opcode, Scalar, Value};
use pto_ir::{Code, Diagnostic, Location};

use super::block::Meeting;
use super::hang::Watched;
use super::warp::Warp;
use super::{Awaited, Wait, words};
use crate::check::Condition;
use crate::facts::{number, position};

const SAME_ARGUMENTS: &str = "every thread of the group must pass the same buffers, count and PE";

/// A report of an overflow shows this many of the operations that take its result.
const MAX_DEPENDENTS: usize = 3;

fn endless(message: String) -> Diagnostic {
    Diagnostic::new(Code::StepLimit, message)
        .help("if the loop does end, raise the limit: `--step-limit`, `PTO_STEP_LIMIT` or `World::step_limit`")
}

fn overflow(
    function: &Function,
    opcode: Opcode,
    operands: &[Constant],
    result: Value,
) -> (Diagnostic, Vec<Location>) {
    let (ty, shown) =
        (operands[0].scalar(), Vec::from_iter(operands.iter().map(|&operand| number(operand))));
    let written = match opcode {
        Opcode::Binary(BinaryOp::Add) => shown.join(" + "),
        Opcode::Binary(BinaryOp::Sub) => shown.join(" - "),
        Opcode::Binary(BinaryOp::Mul) => shown.join(" * "),
        _ => format!("{opcode}({})", shown.join(", ")),
    };
    let error = Diagnostic::new(Code::Overflow, format!("`{written}` overflows `{ty}`"))
        .help(format!("compute in a wider type, or say that it may wrap: `wrapping_{opcode}`"));
    (
        error,
        pto_ir::dependents(function, result)
            .into_iter()
            .take(MAX_DEPENDENTS)
            .map(|fed| fed.location.clone())
            .collect(),
    )
}

impl Warp<'_> {
    fn thread_name(&self, thread: u32) -> String {
        format!("thread {}", position(self.threads.geometry.threads, thread))
    }

    /// The block, and in SIMT code the thread.
    fn whereabouts(&self, thread: u32) -> String {
        let Geometry { grid, block: [x, y, z], .. } = self.threads.geometry;
        let block = format!("block {}", position(grid, x + grid[0] * (y + grid[1] * z)));
        if !self.function().mode.is_simt() {
            block
        } else {
            format!("{block}, {}", self.thread_name(thread))
        }
    }

    fn fail_in(&self, thread: u32, error: Diagnostic) -> Stop {
        let (name, pe) = (&self.function().name, self.threads.geometry.pe);
        self.machine()
            .scheduler
            .fail(error.note(format!("in `{name}` on PE {pe}, {}", self.whereabouts(thread))))
    }

    /// Stops the world with an error at the caller's line.
    #[cold]
    pub(super) fn fail(
        &self,
        caller: Caller<'_>,
        error: Diagnostic,
        label: impl Into<String>,
    ) -> Stop {
        self.fail_in(caller.thread, error.at(caller.location, label))
    }

    #[cold]
    pub(super) fn report(&self, caller: Caller<'_>, fault: Fault<'_>) -> Stop {
        let out_of_bounds = |what: String, whole: &str, len: u64| {
            Diagnostic::new(
                Code::OutOfBounds,
                format!("{what} is out of bounds of {whole}, whose length is {len}"),
            )
            .help("compare the index with the length first")
        };
        let error = match fault {
            Fault::Index { buffer, index } => {
                out_of_bounds(format!("index {index}"), &buffer.info.description, buffer.len)
            }
            Fault::ArrayIndex { index, len } => {
                out_of_bounds(format!("index {index}"), "an array", len)
            }
            Fault::Slice { buffer, start, len } => {
                let end = len.map_or(String::new(), |len| (start + i128::from(len)).to_string());
                out_of_bounds(
                    format!("the range {start}..{end}"),
                    &buffer.info.description,
                    buffer.len,
                )
            }
            Fault::MisalignedCast { buffer, to } => {
                let (name, size) = (&buffer.info.description, to.size());
                let excess = buffer.address % size as usize;
                Diagnostic::new(Code::Misaligned, format!("{name} cannot be cast to `{to}`: it starts {excess} bytes past a multiple of {size}"))
                    .help("start the slice at a multiple of the new type's size")
            }
            Fault::DivideByZero => Diagnostic::new(Code::DivideByZero, "attempt to divide by zero")
                .help("test the divisor first"),
            Fault::DivisionOverflow => Diagnostic::new(
                Code::Overflow,
                "attempt to divide the least integer of its type by -1",
            )
            .help("divide in a wider type"),
            Fault::Overflow { opcode, operands, result } => {
                let (error, fed) = overflow(self.function(), opcode, &operands, result);
                let error = fed.iter().fold(error.at(caller.location, ""), |error, fed| {
                    error.at(fed, "the result feeds this")
                });
                return self.fail_in(caller.thread, error);
            }
            Fault::Panic(message) => Diagnostic::new(Code::Assertion, message),
            Fault::UnequalArguments => Diagnostic::new(
                Code::CollectiveMismatch,
                "the lanes of a warp pass different arguments to a call that they share",
            )
            .help(SAME_ARGUMENTS),
            Fault::StepLimit => endless(format!(
                "a task has used up its {} loop iterations",
                self.threads.step_limit
            )),
            Fault::SlowStepLimit => endless(format!(
                "a block has used up its {} barriers and tile instructions",
                self.threads.slow_step_limit
            )),
            Fault::AbsentLane => {
                let absent = caller.thread / WARP_SIZE * WARP_SIZE + caller.lanes.trailing_ones();
                return self.never_reached(caller.location, caller.thread, absent);
            }
            Fault::WarpsPart { first, own } => return self.part(caller.thread, own, 0, first),
            Fault::Internal => {
                Diagnostic::new(Code::Internal, "the simulator panicked while it served this call")
            }
        };
        self.fail(caller, error, "")
    }

    /// `waiting` is at a call that `absent` has passed by.
    #[cold]
    pub(super) fn never_reached(&self, call: &Location, waiting: u32, absent: u32) -> Stop {
        let message = format!(
            "{} never reaches a call that its group must make together",
            self.thread_name(absent)
        );
        let error = Diagnostic::new(Code::Deadlock, message)
            .at(call, format!("{} waits here", self.thread_name(waiting)))
            .help("move the call out of any branch, loop or early `return` that only some threads take");
        self.fail_in(waiting, error)
    }

    /// Two threads of a block have come to different barriers, or one of them to its end.
    fn part(
        &self,
        thread: u32,
        call: Option<&Location>,
        other: u32,
        other_call: Option<&Location>,
    ) -> Stop {
        let (call, other_call) = match (call, other_call) {
            (Some(call), Some(other_call)) => (call, other_call),
            (Some(call), None) => return self.never_reached(call, thread, other),
            (None, call) => {
                return self.never_reached(
                    call.unwrap_or(&self.function().location),
                    other,
                    thread,
                );
            }
        };
        let error = Diagnostic::new(
            Code::CollectiveMismatch,
            "the threads of a block wait at different barriers",
        )
        .at(call, format!("{} waits here", self.thread_name(thread)))
        .at(other_call, format!("{} waits here", self.thread_name(other)))
        .help("every thread of the block must reach the same call");
        self.fail_in(thread, error)
    }

    /// The caller's warp disagrees with the warp of `thread`, which came first.
    #[cold]
    pub(super) fn mismatch(&self, caller: Caller<'_>, first: &Meeting, thread: u32) -> Stop {
        if first.site != caller.site {
            return self.part(
                caller.thread,
                Some(caller.location),
                thread,
                Some(self.core.launch.kernel.program.location(first.site)),
            );
        }
        let (own, other) = (self.thread_name(caller.thread), self.thread_name(thread));
        let message =
            format!("{own} and {other} pass different arguments to a call that their block shares");
        self.fail(
            caller,
            Diagnostic::new(Code::CollectiveMismatch, message).help(SAME_ARGUMENTS),
            "",
        )
    }

    /// The world stopped while the caller waited for a word: in a loop, or for it to meet a condition.
    #[cold]
    pub(super) fn abandon_word(
        &self,
        caller: Caller<'_>,
        address: usize,
        element: Scalar,
        condition: Option<(Condition, &str)>,
    ) -> Stop {
        let (launch, present) = (&self.core.launch, words::load(address, element));
        let place = launch.place(address, &self.core.ub());
        let name = place.map_or("a word".into(), |place| place.describe(address..address + 1));
        // Waiters on different PEs then read alike.
        let own = name.trim_end_matches(&format!(" on PE {}", launch.geometry.pe));
        let how = match condition {
            Some((condition, others)) => {
                format!("for {own}{others} to be {condition}; it is {}", number(present))
            }
            None => format!(
                "in this loop, for a write that no task will make; it last read {own}, which is {}",
                number(present)
            ),
        };
        let missed =
            condition.zip(self.machine().checker.as_ref()).and_then(|((condition, _), checker)| {
                checker.lock().missed(self.actor(caller), address, condition, present.bits())
            });
        let signals = |opcode: Opcode| {
            opcode.is_remote() || matches!(opcode, Opcode::Intrinsic(Intrinsic::Notify(_)))
        };
        let is_mutual = launch.window_at(address).is_some()
            && self.function().body.contains(&|kind| kind.opcode().is_some_and(signals));
        self.abandon(
            caller,
            &how,
            Awaited::Word(Watched { address, present: present.bits(), name, is_mutual, missed }),
        )
    }

    /// The world stopped while the caller waited `how`.
    #[cold]
    pub(super) fn abandon(&self, caller: Caller<'_>, how: &str, awaited: Awaited) -> Stop {
        let warp = caller.thread / WARP_SIZE * WARP_SIZE..self.threads.end_thread;
        let is_partial = (caller.lanes.count_ones() as usize) < warp.len().min(WARP_SIZE as usize);
        let holds_up_lanes = matches!(awaited, Awaited::Word(_))
            && (is_partial || (caller.is_alone && caller.lanes.count_ones() > 1));
        self.machine().abandon(|| Wait {
            pe: self.threads.geometry.pe,
            thread: Some(self.whereabouts(caller.thread)),
            location: caller.location.clone(),
            how: how.into(),
            awaited,
            note: holds_up_lanes.then(|| "a warp's other lanes cannot go on while some wait: no lane can wait for its own warp, so take a lock in one lane only".into()),
        })
    }
}
