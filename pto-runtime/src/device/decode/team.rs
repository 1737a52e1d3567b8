//! Decodes and checks the operands of team calls.

use pto_ir::ir::{Scope, TeamOp, TeamQuery};
use pto_ir::lang::{Team, TeamRank};

use super::operands::{Operands, Outcome};
use crate::action::Collect;
use crate::device::membership::{pe_of, roster};
use crate::device::team::join;
use crate::device::team_call::{Data, TeamCall};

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
    let root = operands.peek().map(|_| pe_of(team, operands.word() as u32, pes)).transpose()?;
    let (members, element) = (roster(team, pes)?, source.element);
    let (one_part, all_parts) = (count as u128, count as u128 * u128::from(members.size));
    let (written, read) = match op {
        TeamOp::Fcollect => (all_parts, one_part),
        TeamOp::Alltoall => (all_parts, all_parts),
        _ => (one_part, one_part),
    };
    let destination = operands.span(&destination.first(written, format_args!("`{op}`"))?);
    let source = source.first(read, format_args!("`{op}`"))?;
    // A PE that is no member is refused before it reads.
    let skipped = if op == TeamOp::Alltoall { members.rank_of(call.pe()).unwrap_or(0) } else { 0 };
    let bytes = count * element.size() as usize;
    let part = |pe| operands.span(&source.on(pe)).slice(skipped as usize * bytes, bytes);
    let parts = members.pes().filter(|&pe| root.is_none_or(|root| root == pe)).map(part);
    let collect = (count > 0).then(|| Collect {
        team,
        op,
        scope,
        element,
        parts: parts.collect(),
        source: operands.span(&source),
        destination,
    });
    let (data, source) = (Some(Data { element, count, root }), operands.simulated_address(&source));
    Ok(join(call, operands.executor, scope, TeamCall { data, source, ..what }, collect.as_ref())?)
}
