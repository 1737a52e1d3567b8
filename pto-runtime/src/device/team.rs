//! Brings a PE's threads together for a barrier or a collective, and then the members of the team.

use pto_codegen::Stop;
use pto_ir::ir::{Scope, TeamOp};
use pto_ir::{Code, Diagnostic};

use super::blocked::Awaited;
use super::executor::{Executor, Gather};
use super::group::together;
use super::membership::{Member, member};
use super::team_call::{Arrival, SAME_CALLS, TeamCall, check_agreement};
use super::warp::Call;
use crate::action::{Collect, Meeting, Stage};
use crate::ranks::{Announcement, Ranks};

/// A barrier counts as one slow step for each so many PEs.
const PES_PER_BARRIER_STEP: u32 = 4;

/// A PE's part in one call of a team.
#[derive(Clone, Copy)]
struct Participant<'a> {
    call: Call<'a>,
    executor: &'a dyn Executor,
    member: Member,
    what: TeamCall,
}

/// Makes this PE's call: by one thread, one warp or one block, or by every block of a vector kernel.
#[inline(never)]
pub(super) fn join(
    call: Call<'_>,
    executor: &dyn Executor,
    scope: Scope,
    what: TeamCall,
    collect: Option<&Collect>,
) -> Result<(), Stop> {
    let member = member(what.team, call.pe(), call.threads.geometry.pe_count);
    let member = member.map_err(|error| call.fail(error, ""))?;
    call.count_slow_steps(member.roster.size.div_ceil(PES_PER_BARRIER_STEP))?;
    let this = Participant { call, executor, member, what };
    let destination = collect.map(|collect| collect.destination.address());
    let exchange = || {
        this.meet_members(Stage::Entry)?;
        let exit = || this.meet_members(Stage::Exit);
        collect.map_or(Ok(()), |collect| executor.collect(call, collect, &exit))
    };
    if call.function.mode.is_simt() {
        if scope == Scope::Thread && call.caller.lanes.count_ones() > 1 {
            return Err(this.second_arrival());
        }
        return together(call, executor, scope, &(what, destination), exchange);
    }
    this.meet(Stage::Blocks, &|| {
        let (arrival, mut is_last) = (this.arrival(destination), false);
        let outcome =
            call.core.launch.all_blocks(call.function.mode).pass(call.task, arrival, |blocks| {
                is_last = true;
                this.agree(blocks, None)?;
                exchange().map(|()| executor.met(None, &mut blocks.iter().map(|block| block.actor)))
            });
        outcome.map_err(|Stop| if is_last { Stop } else { this.abandon_blocks() })
    })
}

impl Participant<'_> {
    fn arrival(self, destination: Option<usize>) -> Arrival {
        let (pe, actor) = (self.call.pe(), self.call.actor().leader());
        Arrival { pe, call: self.what, destination, actor }
    }

    fn meet(self, stage: Stage, gather: Gather<'_>) -> Result<(), Stop> {
        let Member { team, roster, .. } = self.member;
        self.executor.meet(self.call, Meeting { op: self.what.op, team, roster, stage }, gather)
    }

    /// The arrivals are the team's members if there is an `op`, and else the blocks of one launch.
    fn agree(self, arrivals: &[Arrival], op: Option<TeamOp>) -> Result<(), Stop> {
        let who = if op.is_some() { "the PEs" } else { "the blocks of a launch" };
        check_agreement(arrivals, who).map_err(|error| self.call.task.fail(error))?;
        self.executor.met(op, &mut arrivals.iter().map(|arrival| arrival.actor));
        Ok(())
    }

    fn meet_members(self, stage: Stage) -> Result<(), Stop> {
        let (machine, task) = (&self.call.core.machine, self.call.task);
        self.meet(stage, &|| {
            let outcome = machine.rendezvous.enter(self.member, |gate| match &machine.ranks {
                None => {
                    gate.pass(task, self.arrival(None), |pes| self.agree(pes, Some(self.what.op)))
                }
                Some((ranks, _)) => self.meet_ranks(ranks),
            });
            outcome.ok_or_else(|| self.second_arrival())?.map_err(|Stop| self.abandon())
        })
    }

    fn meet_ranks(self, ranks: &Ranks) -> Result<(), Stop> {
        let Self { call, member, what, .. } = self;
        let own =
            Announcement::new(what.to_string(), format!("{:?}", what.source), call.location());
        let all =
            ranks.meet(call.task, member.roster, &format!("kernels {}", member.key()), own)?;
        let Some((_, [own, other])) = Announcement::disagreement(&all, member.roster, member.rank)
        else {
            return Ok(());
        };
        let error =
            Diagnostic::new(Code::CollectiveMismatch, "the PEs make different collective calls");
        Err(call.fail(error.note(other).help(SAME_CALLS), own))
    }

    fn abandon(self) -> Stop {
        self.call.abandon(&format!("at {}", self.what), Awaited::Kernels(self.member))
    }

    /// The world stopped while the caller waited for the other blocks of its launch.
    fn abandon_blocks(self) -> Stop {
        let launch = &self.call.core.launch;
        match launch.all_blocks(self.call.function.mode).arrived() {
            // All have come, and the last waits for the other PEs.
            0 => self.abandon(),
            count => {
                let (what, blocks) = (self.what, launch.cores_of(Some(self.call.function.mode)));
                let unit: &str = if launch.kernel.module.is_mixed { "cores" } else { "blocks" };
                let how = format!("at {what}, where {count} of the {blocks} {unit} have arrived");
                self.call.abandon(&how, Awaited::Other)
            }
        }
    }

    #[cold]
    fn second_arrival(self) -> Stop {
        let message = format!("more than one thread of PE {} is in {}", self.call.pe(), self.what);
        let error = Diagnostic::new(Code::CollectiveMismatch, message)
            .help("let one thread per PE make the call, or one whole block its `block::` form");
        self.call.fail(error, "")
    }
}
