//! A task that runs generated code, and a call that it makes of the device.

use std::cell::{Cell, RefCell};
use std::ops::Deref;

use pto_codegen::{Caller, Geometry, Invocation, Stop};
use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{Function, Scalar};
use pto_ir::{Code, Diagnostic, Location};

use super::blocked::{Awaited, Blocked};
use super::core::Core;
use super::siblings::Siblings;
use super::trace::SharedTrace;
use crate::action::{Actor, Threads};
use crate::launch_info::position;
use crate::memory::Span;
use crate::scheduler::Task;
use crate::site::Site;

/// One warp, or a whole block whose warps never wait for each other.
pub(crate) struct Warp<'a> {
    pub(crate) task: Task<'a>,
    pub(crate) core: &'a Core,
    pub(crate) function: &'static Function,
    pub(crate) threads: &'a Invocation,
    /// `None` if this task is the block's only one.
    pub(super) siblings: Option<&'a Siblings>,
    /// The barriers and tile instructions so far.
    pub(super) slow_steps: Cell<u64>,
    /// Whether one of its loops has reported a tick before.
    pub(crate) has_ticked: Cell<bool>,
    /// The element that a remote read or a failed test last looked at, for the report of a hang.
    pub(super) polled: Cell<Option<(Span, Scalar)>>,
    /// Set while one of its loops is being traced.
    pub(super) trace: RefCell<Option<SharedTrace>>,
    /// The rounds that it last let pass between two traces.
    pub(super) trace_delay: Cell<u64>,
}

impl Warp<'_> {
    pub(crate) fn pe(&self) -> u32 {
        self.threads.geometry.pe
    }

    pub(super) fn thread_name(&self, thread: u32) -> String {
        format!("thread {}", position(self.threads.geometry.threads, thread))
    }

    /// The block, and in SIMT code the thread.
    fn whereabouts(&self, thread: u32) -> String {
        let Geometry { grid, block: [x, y, z], .. } = self.threads.geometry;
        // The threads of joined blocks are numbered on from the first block's.
        let size: u32 = self.threads.geometry.threads.iter().product();
        let (x, thread) = (x + thread / size, thread % size);
        let launch = &self.core.launch;
        let block: String = launch.whereabouts(
            launch.core_number(x + grid[0] * (y + grid[1] * z), self.core.position),
            None,
        );
        match self.function.mode.is_simt() {
            true => format!("{block}, {}", self.thread_name(thread)),
            false => block,
        }
    }

    /// Stops the world with an error of one of its threads.
    pub(crate) fn fail_in(&self, thread: u32, error: Diagnostic) -> Stop {
        let (name, place) = (&self.function.name, self.whereabouts(thread));
        self.task.fail(error.note(format!("in `{name}` on PE {}, {place}", self.pe())))
    }
}

/// A call of the device by some lanes of a warp.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(super) warp: &'a Warp<'a>,
    pub(crate) caller: Caller<'a>,
}

impl<'a> Deref for Call<'a> {
    type Target = Warp<'a>;

    fn deref(&self) -> &Warp<'a> {
        self.warp
    }
}

/// The error of a loop that has reached a limit.
pub(super) fn endless(message: String) -> Diagnostic {
    Diagnostic::new(Code::StepLimit, message)
        .help("if the loop does end, raise the limit: `--step-limit`, `PTO_STEP_LIMIT` or `World::step_limit`")
}

impl Call<'_> {
    pub(super) fn location(self) -> &'static Location {
        self.core.launch.kernel.program.location(self.caller.site)
    }

    pub(crate) fn site(self) -> Site {
        Site::Kernel(self.location())
    }

    /// The lanes that the call is made for.
    pub(crate) fn lanes(self) -> u32 {
        let Caller { is_alone, thread, lanes, .. } = self.caller;
        if is_alone { 1 << (thread % WARP_SIZE) } else { lanes }
    }

    /// Whether an earlier lane has just made the same call.
    pub(crate) fn follows(self) -> bool {
        self.caller.is_alone && self.caller.thread % WARP_SIZE != self.caller.lanes.trailing_zeros()
    }

    /// Whether a later lane is about to make the same call.
    pub(crate) fn precedes(self) -> bool {
        self.caller.is_alone && self.caller.lanes >> (self.caller.thread % WARP_SIZE) > 1
    }

    pub(crate) fn actor(self) -> Actor {
        let lanes = Threads::Lanes { warp: self.caller.thread / WARP_SIZE, mask: self.lanes() };
        let threads = if self.function.mode.is_simt() { lanes } else { Threads::All };
        Actor { party: self.core.agent.get(), threads, site: self.site() }
    }

    /// Stops the world with an error at the caller's line.
    #[cold]
    pub(crate) fn fail(self, error: Diagnostic, label: impl Into<String>) -> Stop {
        self.fail_in(self.caller.thread, error.at(self.caller.location, label))
    }

    #[inline]
    pub(crate) fn count_slow_steps(self, count: u32) -> Result<(), Stop> {
        self.slow_steps.set(self.slow_steps.get() + u64::from(count));
        if self.slow_steps.get() > self.threads.slow_step_limit {
            Err(self.out_of_slow_steps())
        } else {
            Ok(())
        }
    }

    #[cold]
    pub(super) fn out_of_slow_steps(self) -> Stop {
        let limit = self.threads.slow_step_limit;
        let message = format!("a block has used up its {limit} barriers and tile instructions");
        self.fail(endless(message), "")
    }

    /// The world stopped while the caller waited `how`.
    #[cold]
    pub(super) fn abandon(self, how: &str, awaited: Awaited) -> Stop {
        self.abandon_with(how, awaited, None)
    }

    #[cold]
    pub(super) fn abandon_with(self, how: &str, awaited: Awaited, note: Option<String>) -> Stop {
        let Caller { thread, lanes, is_alone, location, .. } = self.caller;
        let warp = thread / WARP_SIZE * WARP_SIZE..self.threads.end_thread;
        let is_partial = (lanes.count_ones() as usize) < warp.len().min(WARP_SIZE as usize);
        let holds_up_lanes = matches!(awaited, Awaited::Word(_))
            && (is_partial || (is_alone && lanes.count_ones() > 1));
        self.core.machine.abandon(|| Blocked {
            pe: self.pe(),
            thread: Some(self.whereabouts(thread)),
            location: location.clone(),
            how: how.into(),
            awaited,
            note: holds_up_lanes.then(|| "a warp's other lanes cannot go on while some wait: no lane can wait for its own warp, so take a lock in one lane only".into()).or(note),
        })
    }
}
