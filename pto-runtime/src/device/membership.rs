//! Who is in a team, with the errors for who is not.

use std::hash::BuildHasher;

use pto_ir::lang::{Roster, Team};
use pto_ir::{Code, Diagnostic};

/// A PE in one of its teams.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub(crate) team: Team,
    pub(crate) roster: Roster,
    pub(crate) rank: u32,
}

impl Member {
    /// The same for all members of the team, in every process.
    pub(crate) fn key(&self) -> u64 {
        rustc_hash::FxBuildHasher.hash_one(self.team)
    }
}

/// The members of `team` in a world of `pes`.
pub(crate) fn roster(team: Team, pes: u32) -> Result<Roster, Diagnostic> {
    team.roster(pes).ok_or_else(|| {
        Diagnostic::new(Code::InvalidPe, format!("this is no team of a world of {pes} PEs"))
            .help("use a team only in the world that made it")
    })
}

/// `pe` as a member of `team`.
pub(crate) fn member(team: Team, pe: u32, pes: u32) -> Result<Member, Diagnostic> {
    let roster = roster(team, pes)?;
    let rank = roster.rank_of(pe).ok_or_else(|| {
        let message = format!("PE {pe} makes a call of {team:?}, but is not a member");
        Diagnostic::new(Code::InvalidPe, message)
            .help("make the call only where the PE's rank `is_member()`")
    })?;
    Ok(Member { team, roster, rank })
}

/// The PE that has `rank`.
pub(crate) fn pe_of(team: Team, rank: u32, pes: u32) -> Result<u32, Diagnostic> {
    let roster = roster(team, pes)?;
    roster.pe(rank).ok_or_else(|| {
        let message = format!("there is no rank {} in a team of {}", rank as i32, roster.size);
        Diagnostic::new(Code::InvalidPe, message)
            .note(format!("its members are {roster}"))
            .help("a rank is a position in the team, from 0; `team.rank_of(pe)` finds that of a PE")
    })
}
