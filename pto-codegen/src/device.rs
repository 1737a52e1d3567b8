//! What generated code needs from the device that runs it.

use std::ops::Range;

use pto_ir::Location;
use pto_ir::ir::{
    Access, Amo, AtomicOp, CompareOp, Constant, Engine, FunctionId, Intrinsic, MAX_RANK, Opcode,
    OutputStream, Scalar, Shown, SyncOp, Transfer, Type, Value,
};

/// Tells generated code to return at once. The device has already recorded why.
#[derive(Clone, Copy, Debug)]
pub struct Stop;

/// Who makes a call.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    /// The statement.
    pub location: &'a Location,
    /// Stands for the statement in [`Program::location`](crate::Program::location).
    pub site: u32,
    /// The thread's linear position in its block. For a call that lanes make together, the first.
    pub thread: u32,
    /// A bit for each active lane.
    pub lanes: u32,
    /// Whether the call is made for `thread` alone, and not once for all active lanes.
    pub is_alone: bool,
}

/// What the compiler knows of a buffer operand.
#[derive(Debug)]
pub struct BufferInfo {
    /// How a message refers to it, such as "`data`" or "a slice of `data`".
    pub description: String,
    /// The type of its elements.
    pub element: Scalar,
    /// If the source sees structs or arrays in it, the elements that make up each. Otherwise 1.
    pub words_per_record: u64,
}

/// A buffer operand.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    /// The host address of the first element.
    pub address: usize,
    /// The number of elements.
    pub len: u64,
    /// The rest.
    pub info: &'a BufferInfo,
}

/// A put or get. Nothing has been checked.
pub struct TransferCall<'a> {
    /// What is asked.
    pub transfer: Transfer,
    /// What carries it.
    pub engine: Engine,
    /// Where the data goes.
    pub destination: Slice<'a>,
    /// Where it comes from.
    pub source: Slice<'a>,
    /// The number of units.
    pub count: u64,
    /// The other PE.
    pub pe: u32,
    /// The destination's and the source's, in units. They are 1 unless the form has strides.
    pub strides: [u64; 2],
    /// The signal and its value, if the form has them.
    pub signal: Option<(Slice<'a>, u64)>,
}

/// An operation on one element of symmetric memory on a given PE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementOp {
    /// `g`, or a load through a peer's buffer.
    Load(Access),
    /// `p`, or a store through a peer's buffer.
    Store(Access),
    /// A remote atomic.
    Amo(Amo),
}

/// An [`ElementOp`] on a buffer's first element. Nothing has been checked.
pub struct ElementCall<'a> {
    /// What is asked.
    pub op: ElementOp,
    /// What a read is for.
    pub reading: Reading,
    /// This PE's copy of the buffer.
    pub buffer: Slice<'a>,
    /// The other PE.
    pub pe: u32,
    /// The bits of as many values as the operation takes.
    pub values: [u64; 2],
    /// Where a deferred reply goes.
    pub fetched: Option<Slice<'a>>,
    /// If the probes mark values: the lanes for which a store copies a value that nothing wrote.
    pub unwritten: u32,
}

/// The outcome of an [`ElementCall`].
pub struct ElementReply {
    /// The old bits, if the operation reads them.
    pub old: u64,
    /// Whether memory may change.
    pub changes: bool,
    /// If the probes mark values: the lanes that have loaded a value that nothing wrote.
    pub unwritten: u32,
}

/// What a volatile load or an atomic fetch is for. Only checked code tells them apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reading {
    /// The kernel goes on with whatever it finds.
    #[default]
    Sample,
    /// A loop waits for the word.
    Poll,
    /// A loop waits for a packet.
    Packet(PacketTest),
}

/// How a loop tests a packet: a word that is both data and its own flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PacketTest {
    /// It tests these bits.
    Flag(u64),
    /// It tests all of a word of so many bytes, which is a packet's flag if a wider store writes it.
    Half(u32),
    /// It compares the word, as this type, with the [`Observation::operand`], or with the first of the [`ElementCall::values`].
    Sentinel(CompareOp, Scalar),
    /// It tests the word, as this type, for NaN.
    Nan(Scalar),
}

/// What code with probes has just done to this PE's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// A plain load.
    Load,
    /// A plain store.
    Store,
    /// A volatile load.
    Poll(Reading),
    /// A volatile store.
    Publish,
    /// A local atomic.
    Atomic {
        /// Which.
        op: AtomicOp,
        /// Whether the kernel uses the old value.
        is_used: bool,
    },
}

impl Touch {
    /// Whether it may change memory.
    pub fn writes(self) -> bool {
        !matches!(self, Self::Load | Self::Poll(_))
    }
}

/// An access by the caller's lanes.
pub struct Observation {
    /// What they did.
    pub touch: Touch,
    /// The type of the element.
    pub element: Scalar,
    /// Its host address.
    pub address: usize,
    /// Whether that is lane 0's, and the lanes touch consecutive elements.
    pub is_run: bool,
    /// Unless the access is plain: the element's bits before and after.
    pub values: [u64; 2],
    /// The bits of an atomic's first value, or of a poll's sentinel.
    pub operand: u64,
    /// The lanes for which a store copies a value that nothing wrote.
    pub unwritten: u32,
}

impl Observation {
    /// From the first byte that these lanes have touched to the last. There must be at least one lane.
    pub fn bytes(&self, lanes: u32) -> Range<usize> {
        let size: usize = self.element.size() as usize;
        let [first, last]: [u32; 2] =
            if self.is_run { [lanes.trailing_zeros(), lanes.ilog2()] } else { [0; 2] };
        self.address + first as usize * size..self.address + (last as usize + 1) * size
    }
}

/// An amount of work in scalar or SIMT code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScalarWork {
    /// The operations of the IR.
    pub instructions: u64,
    /// Those of them that may wait for memory.
    pub loads: u64,
}

impl ScalarWork {
    /// Applies `op` to each count of the two.
    pub(crate) fn combine(self, other: Self, op: fn(u64, u64) -> u64) -> Self {
        Self {
            instructions: op(self.instructions, other.instructions),
            loads: op(self.loads, other.loads),
        }
    }
}

/// A peer's address is the local one, with the PE's number plus 1 in the bits from here up.
pub const PE_SHIFT: u32 = 48;

/// The iterations of a polling loop between two calls of [`Device::tick`].
pub const POLLS_PER_TICK: u32 = 1 << 6;

/// The words of a view: an address, five extents, and five strides.
pub const VIEW_WORDS: usize = 1 + 2 * MAX_RANK;

/// What the compiler knows of a use of an intrinsic.
///
/// Its operands arrive as words, one after another: two for a buffer, [`VIEW_WORDS`] for a view,
/// and one for anything else. Where a tile or a FIFO is declared, its word has its offset in the low half,
/// and in the high half one more than the number of its value. Other handles mean what the device says.
#[derive(Debug)]
pub struct IntrinsicCall {
    /// What is asked.
    pub intrinsic: Intrinsic,
    /// Whether its row has the effect [`Writes`](pto_ir::ir::Effect::Writes).
    pub writes: bool,
    /// The type of each operand, and how a message refers to it.
    pub operands: Vec<(Type, String)>,
    /// The scratch tile of a flagged module. Its word follows those of the operands.
    pub scratch: Option<pto_ir::ir::TileType>,
    /// Whether it stands in a flagged module.
    pub is_flagged: bool,
    /// The engine, for a transfer.
    pub engine: Option<Engine>,
    /// Whether this sets the valid region of a tile that has just been declared, and yields its handle.
    pub declares: bool,
    /// The value that it defines, if any.
    pub result: Option<pto_ir::ir::Value>,
}

/// What a statement means for whether its loop is waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bearing {
    /// The loop does the same again only if the memory that this touches holds the same again.
    Input,
    /// What this writes may differ every time, and the loop does not depend on it.
    Tally,
    /// An iteration that runs this is not waiting.
    Progress,
}

/// A loop has come back to a state that it was in. The iterations since then are a *round*.
#[derive(Clone, Copy, Debug)]
pub struct Repetition {
    /// The rounds in a row, up to this one, that are known to have written nothing.
    pub silent_rounds: u64,
    /// The last element of this PE that it read with an atomic or a volatile load.
    pub polled: Option<(usize, Scalar)>,
}

/// The device's answer to a [`Repetition`].
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    /// 0 if the loop is waiting. Otherwise the rounds after which to ask again, if they write.
    pub delay: u64,
    /// Whether the device wants the [`TraceEvent`]s of the next round.
    pub is_traced: bool,
}

/// What a traced loop is about to do.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum TraceEvent {
    /// The next statement has this bearing. The device sees for itself what it touches.
    Statement(Bearing),
    /// It touches `len` elements at `address`, and with `on_any_pe` perhaps another PE's copy of them.
    Access { bearing: Bearing, address: usize, len: u64, element: Scalar, on_any_pe: bool },
    /// It has ended, or its state has moved on.
    End,
}

/// Something that a kernel did wrong.
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Fault<'a> {
    /// `buffer[index]` is out of bounds.
    Index { buffer: Slice<'a>, index: i128 },
    /// The slice of `len` elements from `start`, or of all from `start`, is out of bounds.
    Slice { buffer: Slice<'a>, start: i128, len: Option<u64> },
    /// `index` is out of the bounds of `whole`: an array, or a buffer of records, of `len` elements.
    ArrayIndex { index: i128, len: u64, whole: &'a str },
    /// `buffer` does not start where a `to` may.
    MisalignedCast { buffer: Slice<'a>, to: Scalar },
    /// An integer was divided by zero.
    DivideByZero,
    /// The least integer of its type was divided by -1.
    DivisionOverflow,
    /// In checked code: the arithmetic that defines `result` overflows.
    Overflow { opcode: Opcode, operands: Vec<Constant>, result: Value },
    /// In checked code: the statement depends on what `shuffle` has read from an inactive lane.
    InactiveLane { shuffle: &'a Location },
    /// An assertion failed, with this message.
    Panic(String),
    /// The lanes of a warp passed different arguments to a call that they make together.
    UnequalArguments,
    /// Some lane of the caller's warp is not active at a call that needs them all.
    AbsentLane,
    /// The block's first warp and the caller's have come to different barriers. `None` is the end
    /// of the function.
    WarpsPart { first: Option<&'a Location>, own: Option<&'a Location> },
    /// The task has used up its loop iterations.
    StepLimit,
    /// The block has used up its barriers and tile instructions.
    SlowStepLimit,
    /// The device itself panicked while it served a call.
    Internal,
}

/// The services of a device. Any of them may suspend the calling task.
pub trait Device {
    /// Records a fault.
    fn fault(&mut self, caller: Caller<'_>, fault: Fault<'_>) -> Stop;

    /// Performs a barrier, fence or quiet.
    fn synchronize(&mut self, caller: Caller<'_>, op: SyncOp) -> Result<(), Stop>;

    /// Performs a put or get, and says whether that may change memory.
    fn transfer(&mut self, caller: Caller<'_>, call: &TransferCall<'_>) -> Result<bool, Stop>;

    /// Performs an operation on a peer's element.
    fn remote_element(
        &mut self,
        caller: Caller<'_>,
        call: &ElementCall<'_>,
    ) -> Result<ElementReply, Stop>;

    /// Hears of an access by code with probes. Returns the lanes that have loaded what nothing wrote.
    fn observe(&mut self, caller: Caller<'_>, access: &Observation) -> Result<u32, Stop>;

    /// Hears that code is about to depend on a value that nothing wrote.
    fn use_unwritten(&mut self, caller: Caller<'_>) -> Result<(), Stop>;

    /// Hears that skipped data has decided a branch, whose work might have been greater or less by `margin`.
    fn guess(&mut self, caller: Caller<'_>, margin: ScalarWork);

    /// Hears that timed code has run so many more instructions.
    fn spend(&mut self, instructions: u64);

    /// Hears that timed code is about to make a local atomic or volatile access, in UB unless it `is_global`.
    fn approach(&mut self, caller: Caller<'_>, writes: bool, is_global: bool) -> Result<(), Stop>;

    /// Performs an intrinsic. Its result replaces the first words. Only types have been checked.
    fn intrinsic(
        &mut self,
        caller: Caller<'_>,
        call: &IntrinsicCall,
        words: &mut [u64],
    ) -> Result<(), Stop>;

    /// The elements of a buffer, view or tile, for a message. It counts as no access to them.
    fn contents(&mut self, caller: Caller<'_>, ty: Type, words: &[u64]) -> Result<Shown, Stop>;

    /// Writes text.
    fn print(&mut self, stream: OutputStream, text: &str) -> Result<(), Stop>;

    /// Runs one block of a SIMT function to its end.
    fn call(
        &mut self,
        caller: Caller<'_>,
        function: FunctionId,
        threads: [u32; 3],
        arguments: &[u64],
    ) -> Result<(), Stop>;

    /// A loop has run for a while, and others may want a turn. `polls` says whether the loop
    /// reads memory that others write.
    fn tick(&mut self, caller: Caller<'_>, polls: bool) -> Result<(), Stop>;

    /// A loop may be waiting: the variables that decide its course are as they were before.
    fn repeat(&mut self, caller: Caller<'_>, repetition: Repetition) -> Result<Verdict, Stop>;

    /// Hears from a loop whose last [`Verdict`] asked for a trace.
    fn trace(&mut self, caller: Caller<'_>, event: TraceEvent);
}
