//! Teams, on the host.

use std::panic::Location as Caller;

use pto_export::run::Action;
use pto_ir::lang::{Roster, Team, TeamRank};
use pto_ir::{Code, Diagnostic};

use super::collective::{Grant, Request};
use super::context::located;
use super::pe::Pe;
use crate::Result;
use crate::device::{member, pe_of, roster};

#[track_caller]
fn at_caller<T>(outcome: Result<T, Diagnostic>) -> Result<T> {
    let site = Caller::caller();
    outcome.map_err(|error| located(error, site))
}

impl Pe<'_> {
    /// The team of the `size` members of `parent` whose ranks are `start`, `start + stride`, and so on.
    ///
    /// Every member of `parent` must make the same call, and gets the team even if it is not in it.
    #[track_caller]
    pub fn split_strided(&self, parent: Team, start: u32, stride: u32, size: u32) -> Result<Team> {
        let (serial, whole) = self.split(parent, Request::SplitStrided { start, stride, size })?;
        if size == 0 || (stride == 0 && size > 1) {
            let message = format!("a team cannot have a size of {size} and a stride of {stride}");
            let error = Diagnostic::new(Code::InvalidPe, message).help("both are at least 1");
            return at_caller(Err(error));
        }
        let last = start.saturating_add((size - 1).saturating_mul(stride));
        at_caller(pe_of(parent, last.min(i32::MAX as u32), self.count()))?;
        Ok(self.subteam(whole, Roster { first: start, stride, size }, serial))
    }

    /// Lays `parent` out in rows of `columns` members, and returns this PE's row and its column.
    ///
    /// Every member of `parent` must make the same call. The last row may be short.
    #[track_caller]
    pub fn split_2d(&self, parent: Team, columns: u32) -> Result<(Team, Team)> {
        let (serial, whole) = self.split(parent, Request::Split2d { columns })?;
        if columns == 0 {
            let message = "a team cannot be laid out in 0 columns";
            return at_caller(Err(Diagnostic::new(Code::InvalidPe, message)));
        }
        let rank = at_caller(member(parent, self.id(), self.count()))?.rank;
        let (row_start, column) = (rank - rank % columns, rank % columns);
        let row = Roster { first: row_start, stride: 1, size: columns.min(whole.size - row_start) };
        let rows = (whole.size - column).div_ceil(columns);
        let column = Roster { first: column, stride: columns, size: rows };
        Ok((self.subteam(whole, row, serial), self.subteam(whole, column, serial.wrapping_add(1))))
    }

    /// The members of `parent` whose ranks are `ranks`.
    #[track_caller]
    fn subteam(&self, parent: Roster, ranks: Roster, serial: u32) -> Team {
        let stride = if ranks.size == 1 { 1 } else { parent.stride * ranks.stride };
        let first = parent.first + ranks.first * parent.stride;
        let (team, site) =
            (Team::new(Roster { first, stride, size: ranks.size }, serial), Caller::caller());
        self.host().record(|record| record.note(Action::Split(team.word()), site));
        team
    }

    #[track_caller]
    fn split(&self, parent: Team, request: Request) -> Result<(u32, Roster)> {
        let Grant::Teams(serial) = self.meet(parent, request)? else {
            unreachable!("it was asked for")
        };
        Ok((serial, at_caller(roster(parent, self.count()))?))
    }

    /// This PE's rank in `team`, or [`TeamRank::NONE`].
    #[track_caller]
    pub fn team_rank(&self, team: Team) -> Result<TeamRank> {
        self.translate(Team::WORLD, TeamRank::new(self.id()), team)
    }

    /// The number of members of `team`.
    #[track_caller]
    pub fn team_size(&self, team: Team) -> Result<u32> {
        Ok(at_caller(roster(team, self.count()))?.size)
    }

    /// The PE that has `rank` in `team`.
    #[track_caller]
    pub fn team_pe(&self, team: Team, rank: TeamRank) -> Result<u32> {
        at_caller(pe_of(team, rank.index(), self.count()))
    }

    /// The rank in `other` of the PE that has `rank` in `team`. [`TeamRank::NONE`] stays so.
    #[track_caller]
    pub fn translate(&self, team: Team, rank: TeamRank, other: Team) -> Result<TeamRank> {
        if !rank.is_member() {
            return Ok(rank);
        }
        let found = at_caller(roster(other, self.count()))?.rank_of(self.team_pe(team, rank)?);
        Ok(found.map_or(TeamRank::NONE, TeamRank::new))
    }
}
