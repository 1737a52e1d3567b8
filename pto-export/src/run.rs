//! What a program did in the simulator, as far as a replay needs it.

use std::panic::Location;
use std::sync::Arc;

use pto_ir::chip::Target;
use pto_ir::ir::{Constant, Record, Scalar};
use pto_ir::{Code, Diagnostic, Lowered};

/// A run of a world.
pub struct Run<'a> {
    /// The chip that was simulated.
    pub target: Target,
    /// Each kernel that was launched.
    pub kernels: Vec<Kernel<'a>>,
    /// What each PE's host did, in order. It is empty if only the kernels are to be written.
    pub hosts: Vec<Vec<Step>>,
    /// Whether the run passed check mode.
    pub was_checked: bool,
    /// The warnings that the user has turned off.
    pub allowed_warnings: Vec<Code>,
}

impl<'a> Run<'a> {
    /// One kernel, which has not been run.
    pub fn of_kernel(kernel: Kernel<'a>, target: Target) -> Self {
        Self {
            target,
            kernels: vec![kernel],
            hosts: Vec::new(),
            was_checked: false,
            allowed_warnings: Vec::new(),
        }
    }
}

/// What [`prepare`](crate::prepare) has made of a kernel.
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    /// What is printed.
    pub module: &'a Lowered,
    /// If there are any, the module has not been through the passes.
    pub refusals: &'a [Diagnostic],
    /// The pairs of parameters that the passes were told to overlap.
    pub overlapping: &'a [[usize; 2]],
}

/// One call of a host.
pub struct Step {
    /// What it did.
    pub action: Action,
    /// Where it stands.
    pub site: &'static Location<'static>,
}

/// A PE's buffers and streams are numbered in the order in which they first appear.
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Action {
    /// A buffer of zeros. If it is symmetric, the hosts meet.
    Allocate { element: Scalar, len: usize, alignment: u64, is_symmetric: bool },
    /// A copy to the device.
    Write { part: Part, bytes: Vec<u8> },
    /// A copy from the device. It is a poll if the host had read something else there just before.
    Read { part: Part, bytes: Vec<u8>, element: Arc<Record>, comparison: Comparison, is_poll: bool },
    /// A launch, which is the next entry of its stream.
    Launch(Launch),
    /// A launch that writes one word to its first argument, which the host waits for and reads.
    Query { launch: Launch, answer: u64 },
    /// The next entry of the stream holds it back until an event.
    Hold { stream: usize, event: Event },
    /// The host waits for an event.
    Synchronize(Event),
    /// The hosts of a team meet. At a barrier they first complete their transfers.
    Meet { team: u64, is_barrier: bool },
    /// The host has made the team with this word.
    Split(u64),
}

/// How a replay compares a buffer with what the simulator read there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Comparison {
    /// Element by element.
    #[default]
    InOrder,
    /// It must hold the same elements, but in any order. That suits a table whose slots go to whichever thread comes first.
    AnyOrder,
    /// Not at all, since even the values depend on which thread came first. The replay says that it has left it out.
    Skipped,
}

/// Some bytes of a buffer.
#[derive(Clone, Copy, PartialEq)]
#[expect(missing_docs, reason = "the type explains its fields")]
pub struct Part {
    pub buffer: usize,
    pub offset: usize,
    pub bytes: usize,
}

/// The end of a stream's first `count` entries.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the type explains its fields")]
pub struct Event {
    pub stream: usize,
    pub count: u64,
}

/// The extents of a launch.
#[derive(Clone, Copy, PartialEq)]
#[expect(missing_docs, reason = "the type explains its fields")]
pub struct Grid {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
}

/// A launch of the kernel at this position in [`Run::kernels`].
#[derive(Clone, PartialEq)]
#[expect(missing_docs, reason = "the type explains its fields")]
pub struct Launch {
    pub kernel: usize,
    pub stream: usize,
    pub grid: Grid,
    pub arguments: Vec<Argument>,
}

/// What a launch passes for one parameter.
#[derive(Clone, Copy, PartialEq)]
pub enum Argument {
    /// A number, or the word of a team or a handle.
    Scalar(Constant),
    /// A buffer with elements.
    Buffer(Part),
    /// A buffer with none.
    Empty,
    /// The word that answers a query.
    Answer,
}
