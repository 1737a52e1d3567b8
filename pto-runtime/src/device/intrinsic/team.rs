//! Decodes and checks the operands of team calls.

use pto_ir::ir::{TeamOp, TeamQuery};
use pto_ir::lang::{Team, TeamRank};

use super::Outcome;
use super::operands::Instruction;
use crate::device::team::{Collective, Data, pe_of, roster};

impl Instruction<'_> {
    fn team(&mut self) -> Team {
        Team::from_word(self.word())
    }

    pub(super) fn ask_team(&mut self, query: TeamQuery) -> Outcome<u32> {
        let (team, pes, none) =
            (self.team(), self.warp.threads.geometry.pe_count, TeamRank::NONE.index());
        Ok(match query {
            TeamQuery::Size => roster(team, pes)?.size,
            TeamQuery::RankOf => roster(team, pes)?.rank_of(self.word() as u32).unwrap_or(none),
            TeamQuery::Pe => pe_of(team, self.word() as u32, pes)?,
            TeamQuery::Translate => match self.word() as u32 {
                rank if rank == none => none,
                rank => roster(self.team(), pes)?.rank_of(pe_of(team, rank, pes)?).unwrap_or(none),
            },
        })
    }

    pub(super) fn team_call(&mut self, op: TeamOp) -> Outcome<(Collective, usize)> {
        let (team, pes) = (self.team(), self.warp.threads.geometry.pe_count);
        if self.peek().is_none() {
            return Ok((Collective { team, op, data: None }, 0));
        }
        let (destination, source, count) = (self.view(), self.view(), self.word() as usize);
        let root = self.peek().map(|_| pe_of(team, self.word() as u32, pes)).transpose()?;
        let (one_part, all_parts) =
            (count as u128, count as u128 * u128::from(roster(team, pes)?.size));
        let (written, read) = match op {
            TeamOp::Fcollect => (all_parts, one_part),
            TeamOp::Alltoall => (all_parts, all_parts),
            _ => (one_part, one_part),
        };
        let purpose = format!("`{op}`");
        destination.first(written, &purpose)?;
        let first_part = source.first(read, &purpose)?.first(one_part, &purpose)?;
        let data =
            Data { element: source.element, count, root, source: self.remote(&first_part.on(0)) };
        Ok((Collective { team, op, data: Some(data) }, destination.address as usize))
    }
}
