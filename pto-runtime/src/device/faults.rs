//! Words a kernel's faults.

use pto_codegen::{Caller, Fault, Geometry, Stop};
use pto_ir::chip::WARP_SIZE;

use pto_ir::{Code, Diagnostic, Location};

use super::Wait;
use super::block::Meeting;
use super::warp::Warp;

const SAME_ARGUMENTS: &str = "every thread of the group must pass the same buffers, count and PE";

fn endless(message: String) -> Diagnostic {
    Diagnostic::new(Code::StepLimit, message)
        .help("if the loop does end, raise the limit: `--step-limit`, `PTO_STEP_LIMIT` or `World::step_limit`")
}

/// One number if only x is in use, or else all three.
fn position(extents: [u32; 3], [x, y, z]: [u32; 3]) -> String {
    if extents[1..] == [1, 1] { x.to_string() } else { format!("({x}, {y}, {z})") }
}

impl Warp<'_> {
    fn thread_name(&self, thread: u32) -> String {
        let threads = self.threads.geometry.threads;
        format!("thread {}", position(threads, Geometry::position(threads, thread)))
    }

    /// The block, and in SIMT code the thread.
    fn whereabouts(&self, thread: u32) -> String {
        let Geometry { grid, block, .. } = self.threads.geometry;
        let block = format!("block {}", position(grid, block));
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

    /// The world stopped while the caller waited `how`.
    #[cold]
    pub(super) fn abandon(&self, caller: Caller<'_>, how: &str) -> Stop {
        let warp = caller.thread / WARP_SIZE * WARP_SIZE..self.threads.end_thread;
        let is_partial = caller.lanes.count_ones() > 1
            && (caller.lanes.count_ones() as usize) < warp.len().min(WARP_SIZE as usize);
        self.machine().abandon(|| Wait {
            pe: self.threads.geometry.pe,
            thread: Some(self.whereabouts(caller.thread)),
            location: caller.location.clone(),
            how: how.into(),
            note: is_partial.then(|| "a warp's other lanes cannot go on while some wait, so take a lock in one lane only".into()),
        })
    }
}
