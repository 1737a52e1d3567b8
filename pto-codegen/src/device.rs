//! What generated code needs from the device that runs it.

use pto_ir::Location;
use pto_ir::ir::{
    Constant, Engine, FunctionId, Intrinsic, MAX_RANK, OutputStream, Scalar, SyncOp, Transfer, Type,
};

/// Tells generated code to return at once. The device has already recorded why.
#[derive(Clone, Copy, Debug)]
pub struct Stop;

/// Who makes a call.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    /// The statement.
    pub location: &'a Location,
    /// The thread's linear position in its block. For a call that lanes make together, the first.
    pub thread: u32,
    /// A bit for each active lane.
    pub lanes: u32,
}

/// What the compiler knows of a buffer operand.
#[derive(Debug)]
pub struct BufferInfo {
    /// How a message refers to it, such as "`data`" or "a slice of `data`".
    pub description: String,

    /// The type of its elements.
    pub element: Scalar,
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

/// The words of a view: an address, five extents, and five strides.
pub const VIEW_WORDS: usize = 1 + 2 * MAX_RANK;

/// What the compiler knows of a use of an intrinsic.
///
/// Its operands arrive as words, one after another: two for a buffer, [`VIEW_WORDS`] for a view,
/// and one for anything else. A tile's word has its offset in the low half, and in the high half a
/// number from 1 that no other tile of the kernel has. The other handles, and the high bits of a
/// peer's address, mean what the device says.
#[derive(Debug)]
pub struct IntrinsicCall {
    /// What is asked.
    pub intrinsic: Intrinsic,
    /// The type of each operand, and how a message refers to it.
    pub operands: Vec<(Type, String)>,
    /// The engine, for a transfer.
    pub engine: Option<Engine>,
}

/// Something that a kernel did wrong.
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Fault<'a> {
    /// `buffer[index]` is out of bounds.
    Index { buffer: Slice<'a>, index: i128 },
    /// The slice of `len` elements from `start`, or of all from `start`, is out of bounds.
    Slice { buffer: Slice<'a>, start: i128, len: Option<u64> },
    /// `index` is out of the bounds of an array of `len` elements.
    ArrayIndex { index: i128, len: u64 },
    /// `buffer` does not start where a `to` may.
    MisalignedCast { buffer: Slice<'a>, to: Scalar },
    /// An integer was divided by zero.
    DivideByZero,
    /// The least integer of its type was divided by -1.
    DivisionOverflow,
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
    /// The block has used up its barriers.
    BarrierLimit,
    /// The device itself panicked while it served a call.
    Internal,
}

/// The services of a device. Any of them may suspend the calling task.
pub trait Device {
    /// Records a fault.
    fn fault(&mut self, caller: Caller<'_>, fault: Fault<'_>) -> Stop;

    /// Performs a barrier, fence or quiet.
    fn synchronize(&mut self, caller: Caller<'_>, op: SyncOp) -> Result<(), Stop>;

    /// Performs a put or get from the second buffer to the first, and says whether that may change
    /// memory. Nothing has been checked.
    fn transfer(
        &mut self,
        caller: Caller<'_>,
        transfer: Transfer,
        buffers: [Slice<'_>; 2],
        count: u64,
        pe: u32,
    ) -> Result<bool, Stop>;

    /// Writes the first element of `buffer` on `pe`. Nothing has been checked.
    fn put_value(
        &mut self,
        caller: Caller<'_>,
        buffer: Slice<'_>,
        value: Constant,
        pe: u32,
    ) -> Result<(), Stop>;

    /// Reads the bits of the first element of `buffer` on `pe`. Nothing has been checked.
    fn get_value(&mut self, caller: Caller<'_>, buffer: Slice<'_>, pe: u32) -> Result<u64, Stop>;

    /// Performs an intrinsic. Its result replaces the first words. Only types have been checked.
    fn intrinsic(
        &mut self,
        caller: Caller<'_>,
        call: &IntrinsicCall,
        words: &mut [u64],
    ) -> Result<(), Stop>;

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

    /// An iteration of a polling loop changed nothing, so the next will do the same until someone
    /// else writes. `again` says that the one before it changed nothing either.
    fn idle(&mut self, caller: Caller<'_>, again: bool) -> Result<(), Stop>;
}
