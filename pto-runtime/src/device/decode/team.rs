//! Decodes and checks the operands of team calls.

use pto_ir::Code;
use pto_ir::ir::{Scalar, Scope, TeamOp, TeamQuery};
use pto_ir::lang::{Team, TeamRank};

use super::operands::{Operands, Outcome, View, fault};
use crate::action::Collect;
use crate::device::membership::{pe_of, roster};
use crate::device::team::join;
use crate::device::team_call::{Data, TeamCall};
use crate::fabric;
use crate::memory::Tensor;

pub(super) fn query(operands: &mut Operands<'_>, query: TeamQuery) -> Outcome<u32> {
    let (team, pes) = (Team::from_word(operands.word()), operands.call.threads.geometry.pe_count);
    let none = TeamRank::NONE.index();
    Ok(match query {
        TeamQuery::Size => roster(team, pes)?.size,
        TeamQuery::RankOf => roster(team, pes)?.rank_of(operands.word() as u32).unwrap_or(none),
        TeamQuery::Pe => pe_of(team, operands.word() as u32, pes)?,
        TeamQuery::Translate => match (operands.word() as u32, Team::from_word(operands.word())) {
            (rank, _) if rank == none => none,
            (rank, other) => roster(other, pes)?.rank_of(pe_of(team, rank, pes)?).unwrap_or(none),
        },
    })
}

pub(super) fn collective(operands: &mut Operands<'_>, op: TeamOp, scope: Scope) -> Outcome {
    let (call, team) = (operands.call, Team::from_word(operands.word()));
    let (what, pes) = (TeamCall::plain(team, op), call.threads.geometry.pe_count);
    if operands.peek().is_none() {
        return Ok(join(call, operands.executor, scope, what, None)?);
    }
    let (destination, source, count) = (operands.view(), operands.view(), operands.word() as usize);
    if op == TeamOp::Alltoallv {
        return with_counts(operands, what, scope, [destination, source], count);
    }
    let root = operands.peek().map(|_| pe_of(team, operands.word() as u32, pes)).transpose()?;
    let what = TeamCall { data: Some(Data { element: source.element, count, root }), ..what };
    exchange(operands, what, scope, [destination, source], &|_| count)
}

/// The members first exchange their counts, and then that much data.
fn with_counts(
    operands: &mut Operands<'_>,
    what: TeamCall,
    scope: Scope,
    buffers: [View<'_>; 2],
    room: usize,
) -> Outcome {
    let (received, counts) = (operands.view(), operands.view());
    let size: u32 = roster(what.team, operands.call.threads.geometry.pe_count)?.size;
    let with = |element: Scalar, count: usize| TeamCall {
        data: Some(Data { element, count, root: None }),
        ..what
    };
    exchange(operands, with(Scalar::U32, 1), scope, [received, counts], &|_| 1)?;
    let tensor: Tensor = operands.tensor(&received.first(size.into(), "`alltoallv`")?);
    operands.depend_on(&tensor)?;
    let lengths: Vec<i64> = fabric::read(&tensor);
    if let Some((rank, length)) =
        lengths.iter().enumerate().find(|&(_, &length)| length as usize > room)
    {
        let message = format!(
            "member {rank} sends {length} elements, but has room for {room} to each member"
        );
        return fault(Code::OutOfBounds, message, "no count may exceed the room");
    }
    exchange(operands, with(buffers[1].element, room), scope, buffers, &|rank| {
        lengths[rank] as usize
    })
}

/// `length` gives the elements that the caller takes from the member with a rank.
fn exchange(
    operands: &Operands<'_>,
    what: TeamCall,
    scope: Scope,
    [destination, source]: [View<'_>; 2],
    length: &dyn Fn(usize) -> usize,
) -> Outcome {
    let (call, TeamCall { team, op, .. }) = (operands.call, what);
    let (members, Data { element, count, root }) =
        (roster(team, call.threads.geometry.pe_count)?, what.data.expect("it moves data"));
    let joins: bool = root.is_none() && op.combination(element).is_none();
    let written: u128 = if joins {
        (0..members.size as usize).map(|rank| length(rank) as u128).sum()
    } else {
        count as u128
    };
    let destination = operands.span(&destination.first(written, format_args!("`{op}`"))?);
    let source = source.first(
        count as u128 * u128::from(if op.scatters() { members.size } else { 1 }),
        format_args!("`{op}`"),
    )?;
    // A PE that is no member is refused before it reads.
    let skipped = if op.scatters() { members.rank_of(call.pe()).unwrap_or(0) } else { 0 };
    let size = element.size() as usize;
    let part = |(rank, pe)| {
        operands.span(&source.on(pe)).slice(skipped as usize * count * size, length(rank) * size)
    };
    let parts =
        members.pes().enumerate().filter(|&(_, pe)| root.is_none_or(|root| root == pe)).map(part);
    let collect = (count > 0).then(|| Collect {
        team,
        op,
        scope,
        element,
        parts: parts.collect(),
        source: operands.span(&source),
        destination,
    });
    let source = operands.simulated_address(&source);
    Ok(join(call, operands.executor, scope, TeamCall { source, ..what }, collect.as_ref())?)
}
