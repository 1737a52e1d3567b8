//! Carries out views, tile instructions and tile communication.

mod arithmetic;
mod background;
mod collective;
mod convert;
mod movement;
mod numbers;
mod operands;
mod signal;
mod tensor;
mod transfer;
mod view;

use pto_codegen::{Caller, IntrinsicCall, Stop};
use pto_ir::ir::{CommOp, Intrinsic};
use pto_ir::{Code, Diagnostic};
use smallvec::SmallVec;

pub(super) use self::background::Queues;
pub(crate) use self::collective::Ccus;
use self::operands::Instruction;
use super::warp::Warp;

/// The words of a result.
type Words = SmallVec<[u64; pto_codegen::VIEW_WORDS]>;
type Outcome<T = ()> = Result<T, Interruption>;

enum Interruption {
    /// It has no location yet.
    Fault(Diagnostic),
    Stop,
}

impl From<Diagnostic> for Interruption {
    fn from(fault: Diagnostic) -> Self {
        Self::Fault(fault)
    }
}

impl From<Stop> for Interruption {
    fn from(Stop: Stop) -> Self {
        Self::Stop
    }
}

fn fault<T>(code: Code, message: String, help: &str) -> Outcome<T> {
    Err(Diagnostic::new(code, message).help(help).into())
}

pub(super) fn execute(
    warp: &Warp<'_>,
    caller: Caller<'_>,
    call: &IntrinsicCall,
    words: &mut [u64],
) -> Result<(), Stop> {
    match Instruction::new(warp, caller, call, words).run(call.intrinsic) {
        Ok(result) => words[..result.len()].copy_from_slice(&result),
        Err(Interruption::Fault(fault)) => return Err(warp.fail(caller, fault, "")),
        Err(Interruption::Stop) => return Err(Stop),
    }
    Ok(())
}

impl Instruction<'_> {
    fn run(&mut self, intrinsic: Intrinsic) -> Outcome<Words> {
        let one = |word: u64| Words::from_slice(&[word]);
        match intrinsic {
            Intrinsic::View(op) => return self.on_view(op),
            Intrinsic::Tile(op) => return self.on_tile(op),
            Intrinsic::Collective(op) => return Ok(self.collective(op)?.into_iter().collect()),
            Intrinsic::Test(op) => return Ok(one(self.signals(op)?.hold().into())),
            Intrinsic::Comm(CommOp::Session) => return Ok(one(self.open_session()?)),
            Intrinsic::Comm(op @ (CommOp::PutAsync | CommOp::GetAsync)) => {
                return Ok(one(self.start_transfer(op)?));
            }
            Intrinsic::Comm(CommOp::TestEvent) => return Ok(one(self.test_event().into())),
            Intrinsic::Comm(CommOp::WaitEvent) => self.wait_for_event(),
            Intrinsic::Comm(op @ (CommOp::Put | CommOp::PutAdd | CommOp::Get)) => {
                self.transfer(op == CommOp::PutAdd)
            }
            Intrinsic::Notify(update) => self.notify(update),
            Intrinsic::Wait(op) => self.wait_for_signals(op),
            Intrinsic::Convert(mode) => self.convert(mode),
            Intrinsic::Unary(_)
            | Intrinsic::Binary(..)
            | Intrinsic::Compare(_)
            | Intrinsic::Reduce(..)
            | Intrinsic::Expand(_) => self.compute(intrinsic),
        }?;
        Ok(Words::new())
    }
}
