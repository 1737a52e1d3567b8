//! The calling convention between generated code and Rust.

#![expect(unsafe_code, reason = "generated code passes raw pointers")]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use pto_ir::Location;
use pto_ir::ir::{
    Constant, Engine, Form, FunctionId, Opcode, OutputStream, Scalar, Shown, SyncOp, Template,
    Transfer, Type, Value,
};
use smallvec::SmallVec;

use crate::device::{
    Bearing, BufferInfo, Caller, Device, ElementCall, ElementOp, Fault, IntrinsicCall, Observation,
    Reading, Repetition, ScalarWork, Slice, Stop, Touch, TraceEvent, TransferCall,
};
use crate::emit::component_types;

/// Where a block stands in its world and its grid.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Geometry {
    /// The PE's rank.
    pub pe: u32,
    /// The number of PEs.
    pub pe_count: u32,
    /// The blocks of the grid.
    pub grid: [u32; 3],
    /// The block's position in the grid.
    pub block: [u32; 3],
    /// The threads of the block.
    pub threads: [u32; 3],
}

impl Geometry {
    /// The position of the thread or block with this linear index.
    #[inline]
    pub fn position([x, y, _]: [u32; 3], index: u32) -> [u32; 3] {
        if index < x { [index, 0, 0] } else { [index % x, index / x % y, index / x / y] }
    }
}

/// A stretch of one block's threads, to be run.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Invocation {
    /// The block.
    pub geometry: Geometry,
    /// The linear index of the first thread: a multiple of the warp size.
    pub first_thread: u32,
    /// One past the last thread. Where blocks are [joined](crate::Joining), it may lie in a later one.
    pub end_thread: u32,
    /// The loop iterations that each group of lanes may spend.
    pub step_limit: u64,
    /// The barriers and tile instructions allowed to a block.
    pub slow_step_limit: u64,
    /// One word for each scalar parameter, and an address and a length for each buffer.
    pub arguments: *const u64,
    /// The block's Unified Buffer.
    pub ub: *mut u8,
}

/// The state of one call of a generated function.
#[repr(C)]
pub(crate) struct Frame<'a> {
    pub(crate) invocation: Invocation,
    pub(crate) first_position: [u32; 3],
    /// The result of the last [`dispatch`], for callers that cannot take one in a register.
    pub(crate) status: u32,
    /// The lanes whose value nothing wrote, on their way from a load or to a store.
    pub(crate) unwritten: u32,
    /// In timed code: the instructions that the device has not heard of yet.
    pub(crate) instructions: u64,
    /// The address of the element that was last polled, and its type's position in [`Scalar::ALL`].
    pub(crate) polled: [usize; 2],
    /// The number of the loop that is being traced, or 0.
    pub(crate) traced: u32,
    /// A bit for each of the plan's `returns` that some lane has taken.
    pub(crate) returns: u64,
    pub(crate) sites: &'a [Site],
    pub(crate) device: &'a mut dyn Device,
}

/// A generated function, which also takes the program's symbols. It returns 0 unless it was told to stop.
pub(crate) type Entry = unsafe extern "C" fn(*mut Frame<'_>, *const usize) -> u32;

/// A place in generated code that calls [`dispatch`].
pub(crate) struct Site {
    pub(crate) location: Location,
    pub(crate) request: Request,
    /// Whether it stands in a loop over lanes.
    pub(crate) is_alone: bool,
    /// The number of operand words. The first also takes the result.
    pub(crate) words: usize,
}

/// What a site asks for. Each variant lists its operand words; a buffer takes two.
pub(crate) enum Request {
    /// `buffer, index`
    IndexFault(BufferInfo, Scalar),
    /// `buffer, start` and perhaps `len`
    SliceFault(BufferInfo, Scalar),
    /// `index, len`
    ArrayIndexFault(Scalar, String),
    /// `buffer`
    CastFault(BufferInfo, Scalar),
    /// `divisor`
    DivisionFault,
    ArgumentsFault,
    AbsentLaneFault,
    /// The numbers of the first warp's barrier and of the caller's, from 1; 0 is the function's end.
    BarrierFault(Vec<Location>),
    /// The barrier's number.
    BarrierLimitFault(Vec<Location>),
    /// The message's arguments.
    Panic(Template, Vec<Type>),
    /// The message's arguments.
    Print(OutputStream, Template, Vec<Type>),
    Synchronize(SyncOp),
    /// The opcode's operands. It yields whether memory may change.
    Transfer(Transfer, Engine, Vec<BufferInfo>),
    /// `buffer, pe, value, value`, and the buffer for a deferred reply. It yields the old value, and
    /// whether memory may change.
    Element(ElementOp, Reading, Vec<BufferInfo>),
    /// `address`, and perhaps the old and the new value, and an atomic's operand.
    Observe {
        touch: Touch,
        element: Scalar,
        is_run: bool,
    },
    Approach {
        writes: bool,
        is_global: bool,
    },
    UseUnwritten,
    Guess(ScalarWork),
    /// The lanes at fault, and the bit planes of each lane's number in this list of shuffles, from 1.
    ShuffleFault(Arc<[Location]>),
    /// The operands.
    OverflowFault(Opcode, Vec<Scalar>, Value),
    /// See [`IntrinsicCall`].
    Intrinsic(IntrinsicCall),
    /// `x, y, z`, then the arguments.
    Call(FunctionId),
    /// `steps_left`
    Tick {
        polls: bool,
    },
    /// `silent_rounds`, of the loop with this number. It yields the verdict's delay.
    Repeat(u32),
    Trace(TraceEvent),
    /// `buffer`, and the index if it has a type here. Without one, the access is to the whole buffer.
    TraceAccess {
        bearing: Bearing,
        element: Scalar,
        index: Option<Scalar>,
        on_any_pe: bool,
    },
}

/// How a message refers to an array in a variable.
pub(crate) const AN_ARRAY: &str = "an array";

impl Request {
    pub(crate) fn array_fault(index: Scalar) -> Self {
        Self::ArrayIndexFault(index, AN_ARRAY.into())
    }
}

fn render(
    device: &mut dyn Device,
    caller: Caller<'_>,
    template: &Template,
    types: &[Type],
    mut words: &[u64],
) -> Result<String, Stop> {
    let shown = types.iter().map(|&ty| {
        let own =
            words.split_off(..component_types(ty).len()).expect("each argument has its words");
        match ty {
            Type::Scalar(scalar) => Ok(Shown::Scalar(Constant::from_bits(scalar, own[0]))),
            _ => device.contents(caller, ty, own),
        }
    });
    Ok(template.render(shown.collect::<Result<Vec<_>, Stop>>()?))
}

/// Serves a site.
///
/// # Safety
/// `frame` is the one that the calling function was given, and `words` has the site's length.
pub(crate) unsafe extern "C" fn dispatch(
    frame: *mut Frame<'_>,
    number: u32,
    thread: u32,
    lanes: u32,
    words: *mut u64,
) -> u32 {
    // SAFETY: the caller is suspended in this call, so nothing else uses its frame.
    let frame = unsafe { &mut *frame };
    let site = &frame.sites[number as usize];
    // SAFETY: the emitter sized the stack slot for the site.
    let words = unsafe { std::slice::from_raw_parts_mut(words, site.words) };
    let caller =
        Caller { location: &site.location, site: number, thread, lanes, is_alone: site.is_alone };
    // Generated code cannot be unwound.
    let outcome = catch_unwind(AssertUnwindSafe(|| serve(frame, caller, &site.request, words)));
    let outcome = outcome.unwrap_or_else(|_| Err(frame.device.fault(caller, Fault::Internal)));
    frame.status = outcome.is_err().into();
    frame.status
}

#[inline(always)]
fn serve(
    frame: &mut Frame<'_>,
    caller: Caller<'_>,
    request: &Request,
    words: &mut [u64],
) -> Result<(), Stop> {
    let device = &mut *frame.device;
    if frame.instructions != 0 {
        device.spend(std::mem::take(&mut frame.instructions));
    }
    let slice = |info, at: usize| Slice { address: words[at] as usize, len: words[at + 1], info };
    let integer = |&scalar: &Scalar, at: usize| Constant::from_bits(scalar, words[at]).as_integer();
    fn barrier(barriers: &[Location], number: u64) -> Option<&Location> {
        barriers.get((number as usize).checked_sub(1)?)
    }
    let fault = match request {
        Request::Synchronize(op) => return device.synchronize(caller, *op),
        Request::Transfer(transfer, engine, buffers) => {
            let call = TransferCall {
                engine: *engine,
                transfer: *transfer,
                destination: slice(&buffers[0], 0),
                source: slice(&buffers[1], 2),
                count: words[4],
                pe: words[5] as u32,
                strides: if transfer.form == Form::Strided { [words[6], words[7]] } else { [1; 2] },
                signal: buffers.get(2).map(|signal| (slice(signal, 6), words[8])),
            };
            words[0] = device.transfer(caller, &call)?.into();
            return Ok(());
        }
        Request::Element(op, reading, buffers) => {
            let call = ElementCall {
                op: *op,
                reading: *reading,
                buffer: slice(&buffers[0], 0),
                pe: words[2] as u32,
                values: [words[3], words[4]],
                fetched: buffers.get(1).map(|fetched| slice(fetched, 5)),
                unwritten: frame.unwritten,
            };
            let reply = device.remote_element(caller, &call)?;
            (words[0], words[1]) = (reply.old, reply.changes.into());
            frame.unwritten |= reply.unwritten;
            return Ok(());
        }
        &Request::Observe { touch, element, is_run } => {
            let (address, values) =
                (words[0] as usize, [1, 2].map(|n| words.get(n).copied().unwrap_or(0)));
            let access = Observation {
                touch,
                element,
                address,
                is_run,
                values,
                operand: words.get(3).copied().unwrap_or(0),
                unwritten: frame.unwritten,
            };
            frame.unwritten |= device.observe(caller, &access)?;
            return Ok(());
        }
        &Request::Approach { writes, is_global } => {
            return device.approach(caller, writes, is_global);
        }
        Request::UseUnwritten => return device.use_unwritten(caller),
        &Request::Guess(margin) => {
            device.guess(caller, margin);
            return Ok(());
        }
        Request::ShuffleFault(shuffles) => {
            let lane = words[0].trailing_zeros();
            let number =
                words[1..].iter().rfold(0, |number, plane| number << 1 | plane >> lane & 1);
            let thread = caller.thread - caller.lanes.trailing_zeros() + lane;
            let fault = Fault::InactiveLane { shuffle: &shuffles[number as usize - 1] };
            return Err(device.fault(Caller { thread, ..caller }, fault));
        }
        Request::OverflowFault(opcode, types, result) => {
            let operands =
                types.iter().zip(&*words).map(|(&scalar, &bits)| Constant::from_bits(scalar, bits));
            Fault::Overflow { opcode: *opcode, operands: operands.collect(), result: *result }
        }
        Request::Print(stream, template, types) => {
            let text = render(device, caller, template, types, words)?;
            return device.print(*stream, &text);
        }
        Request::Call(function) => {
            return device.call(
                caller,
                *function,
                [0, 1, 2].map(|axis| words[axis] as u32),
                &words[3..],
            );
        }
        Request::Intrinsic(call) => return device.intrinsic(caller, call, words),
        &Request::Repeat(number) => {
            let [address, element] = std::mem::take(&mut frame.polled);
            let polled = (address != 0).then(|| (address, Scalar::ALL[element]));
            let verdict = device.repeat(caller, Repetition { silent_rounds: words[0], polled })?;
            (words[0], frame.traced) = (verdict.delay, if verdict.is_traced { number } else { 0 });
            return Ok(());
        }
        &Request::Trace(event) => {
            if let TraceEvent::End = event {
                frame.traced = 0;
            }
            device.trace(caller, event);
            return Ok(());
        }
        &Request::TraceAccess { bearing, element, index, on_any_pe } => {
            let (start, len) = index.map_or((0, words[1]), |index| (integer(&index, 2), 1));
            // An access that is out of bounds is about to fault.
            if (0..words[1].into()).contains(&start) {
                let address = words[0] as usize + start as usize * element.size() as usize;
                device.trace(
                    caller,
                    TraceEvent::Access { bearing, address, len, element, on_any_pe },
                );
            }
            return Ok(());
        }
        Request::Tick { polls } if words[0] != 0 => return device.tick(caller, *polls),
        Request::Tick { .. } => Fault::StepLimit,
        Request::IndexFault(info, index) => {
            Fault::Index { buffer: slice(info, 0), index: integer(index, 2) }
        }
        Request::SliceFault(info, start) => Fault::Slice {
            buffer: slice(info, 0),
            start: integer(start, 2),
            len: words.get(3).copied(),
        },
        Request::ArrayIndexFault(index, whole) => {
            Fault::ArrayIndex { index: integer(index, 0), len: words[1], whole }
        }
        Request::CastFault(info, to) => Fault::MisalignedCast { buffer: slice(info, 0), to: *to },
        Request::DivisionFault if words[0] == 0 => Fault::DivideByZero,
        Request::DivisionFault => Fault::DivisionOverflow,
        Request::ArgumentsFault => Fault::UnequalArguments,
        Request::AbsentLaneFault => Fault::AbsentLane,
        Request::BarrierFault(all) => {
            Fault::WarpsPart { first: barrier(all, words[0]), own: barrier(all, words[1]) }
        }
        Request::BarrierLimitFault(all) => {
            let location = barrier(all, words[0]).unwrap_or(caller.location);
            return Err(device.fault(Caller { location, ..caller }, Fault::SlowStepLimit));
        }
        Request::Panic(template, types) => {
            Fault::Panic(render(device, caller, template, types, words)?)
        }
    };
    Err(device.fault(caller, fault))
}

/// An arithmetic operation for which the host has no instruction.
pub(crate) struct ScalarOperation {
    pub(crate) opcode: Opcode,
    pub(crate) operands: SmallVec<[Scalar; 3]>,
    pub(crate) result: Scalar,
}

impl ScalarOperation {
    fn typed(&self, bits: [u64; 3]) -> SmallVec<[Constant; 3]> {
        self.operands
            .iter()
            .zip(bits)
            .map(|(&scalar, bits)| Constant::from_bits(scalar, bits))
            .collect()
    }
}

/// A Rust function that generated code calls with an operation and the bits of up to three operands.
pub(crate) type ScalarHelper = extern "C" fn(&ScalarOperation, u64, u64, u64) -> u64;

pub(crate) extern "C" fn evaluate(operation: &ScalarOperation, x: u64, y: u64, z: u64) -> u64 {
    let result =
        pto_ir::eval::evaluate(operation.opcode, &operation.typed([x, y, z]), operation.result);
    result.expect("integer division, which alone can fail, has instructions").bits()
}

pub(crate) extern "C" fn overflows(operation: &ScalarOperation, x: u64, y: u64, z: u64) -> u64 {
    pto_ir::eval::overflows(operation.opcode, &operation.typed([x, y, z])).into()
}
