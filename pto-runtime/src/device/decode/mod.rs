//! Checks the operands of a kernel's call, states the call as actions, and hands those to the mode.
//!
//! The verifier has checked the operands' types. Their values are checked here, once for every mode.

mod alias;
mod arithmetic;
mod arrangement;
mod contents;
mod describe;
mod exchange;
mod fifo;
mod operands;
mod pipes;
mod rma;
mod session;
mod signal;
mod team;
mod tile;
mod view;

use pto_codegen::{IntrinsicCall, Stop};
use pto_ir::ir::{CommOp, Intrinsic, Quantifier, Type, Watch};

pub(super) use self::contents::contents;
pub(crate) use self::describe::Describe;
use self::operands::{Operands, Outcome, Words, locate};
pub(super) use self::rma::{element, transfer};
pub(super) use self::session::close_sessions;
use super::executor::Executor;
use super::warp::Call;
use crate::action::Computation;

/// Serves an intrinsic. Its result replaces the first words.
#[inline(always)]
pub(super) fn intrinsic(
    call: Call<'_>,
    executor: &dyn Executor,
    what: &IntrinsicCall,
    words: &mut [u64],
) -> Result<(), Stop> {
    executor.inspect(call, &Describe { call, executor, what, words });
    let operands = || Operands::new(call, executor, what, words);
    let result = locate(
        call,
        if what.is_flagged { pipes::serve_flagged(operands()) } else { serve(&mut operands()) },
    )?;
    words[..result.len()].copy_from_slice(&result);
    Ok(())
}

#[inline(always)]
fn serve(operands: &mut Operands<'_>) -> Outcome<Words> {
    let (one, none) = (|word: u64| Words::from_slice(&[word]), |()| Words::new());
    if let Some(rings) = &operands.call.warp.core.rings {
        fifo::check_views(*operands, rings)?;
    }
    match operands.what.intrinsic {
        Intrinsic::View(op) => view::view(operands, op),
        Intrinsic::Tile(op) => tile::instruction(operands, op),
        Intrinsic::Unary(op) => {
            tile::of_one(operands, Computation::Unary(op, operands.accuracy())).map(none)
        }
        Intrinsic::Binary(op, spread) => tile::binary(operands, op, spread).map(none),
        Intrinsic::Compare(op) => tile::compare(operands, op).map(none),
        Intrinsic::Convert(mode) => tile::convert(operands, mode).map(none),
        Intrinsic::Fixed(op) => tile::copy(operands, op).map(none),
        Intrinsic::Product(form) => arithmetic::product(operands, form).map(none),
        Intrinsic::Fused(op) => arithmetic::fused(operands, op).map(none),
        Intrinsic::Partial(op) => arithmetic::partial(operands, op).map(none),
        Intrinsic::Along(line, op) => arithmetic::along(operands, line, op).map(none),
        Intrinsic::Generate(op) => arithmetic::generate(operands, op).map(none),
        Intrinsic::Quant(op) => arithmetic::quantise(operands, op).map(none),
        Intrinsic::QuantMx(line, rule) => arithmetic::quantise_mx(operands, line, rule).map(none),
        Intrinsic::Arrange(op) => arrangement::arrange(operands, op).map(none),
        Intrinsic::GatherLines(line, pattern) => {
            arrangement::gather_lines(operands, line, pattern).map(none)
        }
        Intrinsic::ScatterLines(line, pattern) => {
            arrangement::scatter_lines(operands, line, pattern).map(none)
        }
        Intrinsic::Sort(op) => arrangement::sort(operands, op).map(none),
        Intrinsic::Fifo(op) => fifo::serve(operands, op),
        Intrinsic::Pipe(op) => pipes::order(operands, op).map(none),
        Intrinsic::Reduce(line, op) => tile::reduce(operands, line, op).map(none),
        Intrinsic::Expand(line) => tile::expand(operands, line).map(none),
        Intrinsic::Comm(CommOp::Put | CommOp::Get) => exchange::transfer(operands, false).map(none),
        Intrinsic::Comm(CommOp::PutAdd) => exchange::transfer(operands, true).map(none),
        Intrinsic::Collective(op) => exchange::collective(operands, op),
        Intrinsic::Comm(CommOp::Session) => session::open(operands).map(one),
        Intrinsic::Comm(CommOp::PutAsync | CommOp::GetAsync) => {
            session::transfer(operands).map(one)
        }
        Intrinsic::Comm(CommOp::WaitEvent) => {
            session::await_event(operands, true).map(|_| Words::new())
        }
        Intrinsic::Comm(CommOp::TestEvent) => {
            session::await_event(operands, false).map(u64::from).map(one)
        }
        Intrinsic::Notify(update) => signal::notify(operands, update).map(none),
        op @ (Intrinsic::Test(comparison) | Intrinsic::Wait(comparison)) => {
            let is_view = matches!(operands.peek(), Some(Type::View(..)));
            let quantifier = if is_view { Quantifier::All } else { Quantifier::First };
            let blocks = op == Intrinsic::Wait(comparison);
            signal::watch(operands, Watch { blocks, quantifier, comparison }).map(one)
        }
        Intrinsic::Watch(watch) => signal::watch(operands, watch).map(one),
        Intrinsic::TeamQuery(query) => team::query(operands, query).map(u64::from).map(one),
        Intrinsic::Team(op, scope) => team::collective(operands, op, scope).map(none),
    }
}
