//! What a mode must do for the device.

use std::ops::Range;

use pto_codegen::{Observation, Probes, ScalarWork, Stop};
use pto_ir::Diagnostic;
use pto_ir::ir::{Function, Opcode, PipeOp, Scope, SyncOp, TeamOp};

use super::ccu::CcuJob;
use super::core::Core;
use super::decode::Describe;
use super::launch::Launch;
use super::machine::Machine;
use super::sessions::CcuEnd;
use super::stream::Mark;
use super::trail::Writer;
use super::warp::{Call, Warp};
use crate::action::{
    Actor, Collect, Condition, Event, Exchange, Handover, HostRead, Meeting, Met, Step, Token,
    Transfer, Wait, WordAccess,
};
use crate::kernels::Kernel;
use crate::launch_info::LaunchInfo;
use crate::memory::{Span, Tensor};
use crate::scheduler::{Task, TaskId};
use crate::site::Site;

/// A point in the life of a core.
#[derive(Clone, Copy)]
pub(crate) enum Milestone {
    CoreStarts,
    /// The block with this linear index.
    BlockStarts(u32),
    /// A `vf_call!` of this function.
    CallStarts(&'static Function),
    /// The task is a further warp of the block that `leader` has begun.
    WarpStarts {
        function: &'static Function,
        leader: TaskId,
    },
    WarpEnds(&'static Function),
    /// The next function may be given the same part of UB. The site is the call's.
    CallEnds(&'static Function, Site),
    /// Every transfer of the block must land now.
    BlockEnds,
    CoreEnds,
}

/// What a task has nothing to do but wait for.
#[derive(Clone, Copy)]
pub(crate) enum Idle<'a> {
    /// A change to whatever its polling loop reads.
    Loop,
    /// A change to these bytes, which a loop reads. There are none once it has a reason to go on.
    Memory(&'a dyn Fn() -> Option<Vec<Range<usize>>>),
    Signals(&'a Wait<'a>),
    Ccu(&'a CcuEnd),
}

/// Returns when all have come to a meeting.
pub(crate) type Gather<'a> = &'a dyn Fn() -> Result<(), Stop>;

/// The outcome of a [`WordAccess`].
pub(crate) struct Reply {
    pub(crate) old: u64,
    /// The lanes that have loaded a value that the probes are to follow.
    pub(crate) marked: u32,
}

/// A mode: it decides when each action lands, and who hears of it. The fabric does the landing.
///
/// Every host and every core has an executor of its own, and all of one world share its findings.
/// The methods that have a body only give news, so a mode that needs none leaves them out. Any
/// method that takes a task may suspend it.
pub(crate) trait Executor: Send {
    /// An executor for another core of the same world.
    fn fork(&self) -> Box<dyn Executor>;

    /// What generated code is to tell the device.
    fn probes(&self) -> Probes;

    /// The launch has its turn on its stream. Returns how many cores are to start on it.
    fn start_launch(&self, task: Task<'_>, launch: &Launch, workers: usize) -> usize;

    fn reach(&self, task: Task<'_>, core: &Core, milestone: Milestone) -> Result<(), Stop>;

    /// Returns whether memory may change.
    fn transfer(&self, call: Call<'_>, transfer: &Transfer) -> Result<bool, Stop>;

    fn access_word(&self, call: Call<'_>, access: &WordAccess) -> Result<Reply, Stop>;

    /// A `thread_fence`, a `fence` or a `quiet`.
    fn fence(&self, call: Call<'_>, op: SyncOp) -> Result<(), Stop>;

    fn compute(&self, call: Call<'_>, step: &Step<'_>) -> Result<(), Stop>;

    fn exchange(&self, call: Call<'_>, exchange: &Exchange) -> Result<(), Stop>;

    /// Looks at the signals once.
    fn look(&self, call: Call<'_>, wait: &Wait<'_>) -> Result<Met, Stop>;

    /// Returns whether the event's transfers are over. If it `blocks`, `ccu` has ended, and they
    /// must be over on return.
    fn await_event(
        &self,
        call: Call<'_>,
        event: Event,
        ccu: Option<&CcuEnd>,
        blocks: bool,
    ) -> Result<bool, Stop>;

    fn meet(&self, call: Call<'_>, meeting: Meeting, gather: Gather<'_>) -> Result<(), Stop>;

    /// Reads the parts, meets the others at the `exit`, and then writes the destination.
    fn collect(&self, call: Call<'_>, collect: &Collect, exit: Gather<'_>) -> Result<(), Stop>;

    /// The caller needs a FIFO's slot. `wait` returns when the other side has given it up.
    fn await_slot(&self, call: Call<'_>, opcode: Opcode, wait: Gather<'_>) -> Result<(), Stop>;

    /// The task is the CCU, and carries out the job.
    fn run_ccu(&self, task: Task<'_>, job: &CcuJob, end: &CcuEnd) -> Result<(), Stop>;

    /// Suspends the task until what it waits for may have happened. `again` says that it has done
    /// nothing since it last idled.
    fn idle(
        &self,
        task: Task<'_>,
        core: &Core,
        site: Site,
        idle: Idle<'_>,
        again: bool,
    ) -> Result<(), Stop>;

    /// A loop has run for a while, and others may want a turn.
    fn tick(&self, call: Call<'_>, polls: bool) -> Result<(), Stop>;

    /// A host has allocated `bytes`. The host's memory in `freed` has been unmapped.
    fn allocated(&self, _bytes: Range<usize>, _is_zeroed: bool, _freed: Vec<Range<usize>>) {}

    /// A host has compiled a kernel, or found it compiled, and is about to launch it.
    fn prepared(&self, _machine: &Machine, _kernel: &Kernel) {}

    /// The device is about to decode an intrinsic.
    fn inspect(&self, _call: Call<'_>, _intrinsic: &Describe<'_>) {}

    /// A host submits a launch, which follows those with the tokens `after`. Returns its own.
    fn submit(
        &self,
        _task: Task<'_>,
        _info: &LaunchInfo,
        _after: Vec<Token>,
    ) -> Result<Option<Token>, Stop> {
        Ok(None)
    }

    fn end_launch(&self, _task: Task<'_>, _launch: &Launch) {}

    /// The predicted time in microseconds, in a mode that predicts.
    fn present(&self) -> Option<f64> {
        None
    }

    /// The same for the end of the launches before a mark that has been reached, if there are any.
    fn reached_at(&self, _mark: &Mark) -> Option<f64> {
        None
    }

    /// A host has waited until a stream reached the mark.
    fn synchronize(&self, _task: Task<'_>, _host: Actor, _mark: &Mark) -> Result<(), Stop> {
        Ok(())
    }

    /// A host begins a barrier, and so completes the transfers of the launches that it has waited for.
    fn host_quiet(&self, _host: Actor) {}

    fn host_read(&self, _task: Task<'_>, _host: Actor, _read: &HostRead) -> Result<(), Stop> {
        Ok(())
    }

    /// A host, or the device for a kernel, writes bytes that depend on no memory.
    fn write(&self, _task: Task<'_>, _actor: Actor, _bytes: Range<usize>) -> Result<(), Stop> {
        Ok(())
    }

    /// The device is about to read these elements, to decide what a call means.
    fn depend_on(&self, _call: Call<'_>, _tensor: &Tensor) -> Result<(), Stop> {
        Ok(())
    }

    /// The device is about to print these elements.
    fn show(&self, _call: Call<'_>, _tensor: &Tensor) -> Result<(), Stop> {
        Ok(())
    }

    /// A tile has been declared here, and holds nothing yet.
    fn declare(&self, _tile: Span) {}

    /// An instruction has used this tile as scratch space, so it holds nothing any more.
    fn overwrite(&self, _call: Call<'_>, scratch: &Tensor) -> Result<(), Stop> {
        self.declare(scratch.bounds());
        Ok(())
    }

    /// A flagged kernel sets a flag, waits for one, or has a barrier of pipes, whose id is 0.
    fn order_pipes(&self, _call: Call<'_>, _op: PipeOp, _id: u32) -> Result<(), Stop> {
        Ok(())
    }

    /// A FIFO's slot starts a new life. Nothing that happened to it before matters.
    fn recycle(&self, _slot: Span) {}

    /// The caller gives a slot up. Returns a token for whoever takes it.
    fn hand_over(&self, _call: Call<'_>, _handover: Handover<'_>) -> Result<Option<Token>, Stop> {
        Ok(None)
    }

    fn take_over(
        &self,
        _call: Call<'_>,
        _handover: Handover<'_>,
        _tokens: &[Token],
    ) -> Result<(), Stop> {
        Ok(())
    }

    /// The threads of `scope` pass a barrier.
    fn barrier(&self, _call: Call<'_>, _scope: Scope) {}

    /// A session has been opened with this scratch tile.
    fn open_session(&self, _call: Call<'_>, _session: Event, _scratch: Span) -> Result<(), Stop> {
        Ok(())
    }

    /// All of these have come to one meeting. They stand for the members of a team if it has an `op`.
    fn met(&self, _op: Option<TeamOp>, _actors: &mut dyn Iterator<Item = Actor>) {}

    /// The caller is about to tell the CCU that its part is ready. Returns a token for the job.
    fn release(&self, _call: Call<'_>) -> Result<Option<Token>, Stop> {
        Ok(None)
    }

    /// Every member is ready, and has given its token. Returns one for the job's end.
    fn start_ccu(
        &self,
        _task: Task<'_>,
        _job: &CcuJob,
        _ready: &[Token],
    ) -> Result<Option<Token>, Stop> {
        Ok(None)
    }

    /// The caller is about to do what other tasks can see, in global memory if `is_global`.
    fn approach(&self, _call: Call<'_>, _writes: bool, _is_global: bool) -> Result<(), Stop> {
        Ok(())
    }

    /// A probe reports an access. Returns the lanes that have loaded a value that is to be followed.
    fn observe(&self, _call: Call<'_>, _access: &Observation) -> Result<u32, Stop> {
        Ok(0)
    }

    /// A probe reports that the caller is about to depend on such a value.
    fn use_marked(&self, _call: Call<'_>) -> Result<(), Stop> {
        Ok(())
    }

    /// A probe reports that skipped data has decided a branch, whose work might have been greater or less by `margin`.
    fn guess(&self, _call: Call<'_>, _margin: ScalarWork) {}

    /// A probe reports that the warp has run so many more instructions.
    fn spend(&self, _warp: &Warp<'_>, _instructions: u64) {}

    /// For the report of a hang: who last wrote a word, and the better report if the word has met
    /// the condition and lost it again.
    fn explain(
        &self,
        _actor: Actor,
        _word: Span,
        _condition: Option<Condition>,
    ) -> (Option<Writer>, Option<Diagnostic>) {
        (None, None)
    }
}
