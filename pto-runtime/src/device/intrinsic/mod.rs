//! Carries out views, tile instructions, tile communication, waits and team queries.

mod arithmetic;
mod background;
mod collective;
mod convert;
mod movement;
mod numbers;
mod operands;
mod product;
mod signal;
mod steps;
mod team;
mod tensor;
mod transfer;
mod view;

use pto_codegen::{Caller, IntrinsicCall, Stop};
use pto_ir::ir::{CommOp, Intrinsic, Quantifier, TeamOp, Type, Watch};
use pto_ir::{Code, Diagnostic};
use smallvec::SmallVec;

pub(super) use self::background::Queues;
pub(crate) use self::collective::Ccus;
use self::operands::Instruction;
use super::team::Collective;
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
    let result =
        locate(warp, caller, Instruction::new(warp, caller, call, words).run(call.intrinsic))?;
    words[..result.len()].copy_from_slice(&result);
    Ok(())
}

/// Checks the operands of a team's collective, and returns it with the address of its destination.
pub(super) fn team_call(
    warp: &Warp<'_>,
    caller: Caller<'_>,
    call: &IntrinsicCall,
    words: &[u64],
    op: TeamOp,
) -> Result<(Collective, usize), Stop> {
    locate(warp, caller, Instruction::new(warp, caller, call, words).team_call(op))
}

fn locate<T>(warp: &Warp<'_>, caller: Caller<'_>, outcome: Outcome<T>) -> Result<T, Stop> {
    outcome.map_err(|interruption| match interruption {
        Interruption::Fault(fault) => warp.fail(caller, fault, ""),
        Interruption::Stop => Stop,
    })
}

impl Instruction<'_> {
    fn run(&mut self, intrinsic: Intrinsic) -> Outcome<Words> {
        let one = |word: u64| Words::from_slice(&[word]);
        match intrinsic {
            Intrinsic::View(op) => return self.on_view(op),
            Intrinsic::Tile(op) => return self.on_tile(op),
            Intrinsic::Collective(op) => return Ok(self.collective(op)?.into_iter().collect()),
            Intrinsic::Test(comparison) | Intrinsic::Wait(comparison) => {
                let is_view = matches!(self.peek(), Some(Type::View(..)));
                let quantifier = if is_view { Quantifier::All } else { Quantifier::First };
                return Ok(one(self.watch(Watch {
                    blocks: intrinsic.waits(),
                    quantifier,
                    comparison,
                })?));
            }
            Intrinsic::Watch(watch) => return Ok(one(self.watch(watch)?)),
            Intrinsic::TeamQuery(query) => return Ok(one(self.ask_team(query)?.into())),
            Intrinsic::Team(..) => unreachable!("the warp makes this call with its group"),
            Intrinsic::Comm(CommOp::Session) => return Ok(one(self.open_session()?)),
            Intrinsic::Comm(op @ (CommOp::PutAsync | CommOp::GetAsync)) => {
                return Ok(one(self.start_transfer(op)?));
            }
            Intrinsic::Comm(CommOp::TestEvent) => return Ok(one(self.test_event()?.into())),
            Intrinsic::Comm(CommOp::WaitEvent) => self.wait_for_event(),
            Intrinsic::Comm(op @ (CommOp::Put | CommOp::PutAdd | CommOp::Get)) => {
                self.transfer(op == CommOp::PutAdd)
            }
            Intrinsic::Notify(update) => self.notify(update),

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
