//! `tput`, `tget` and the four collectives, on the root's vector core or on the CCU.

use std::collections::BTreeSet;

use pto_ir::ir::Collective;
use pto_ir::lang::Roster;
use pto_ir::{Code, Diagnostic};

use super::operands::{Operands, Outcome, Tile, View, Words, check_pe, fault, unequal_shapes};
use crate::action::{Chunks, Event, Exchange, Staging};
use crate::device::ccu::{CcuJob, Group, Round};
use crate::device::sessions::CcuEnd;
use crate::device::trace;
use crate::memory::Tensor;
use crate::ranks::Announcement;

pub(super) fn transfer(operands: &mut Operands<'_>, adds: bool) -> Outcome {
    let (target, source, tiles) = (operands.view(), operands.view(), operands.staging()?);
    if target.layout.shape != source.layout.shape {
        return unequal_shapes(&target, &source);
    }
    let (instruction, own) = (operands.what.intrinsic, operands.tensor(&source));
    let (members, staging) = (vec![operands.tensor(&target)], stage(&own, &tiles)?);
    let exchange = Exchange { instruction, op: Collective::Broadcast, adds, own, members, staging };
    trace::note_tensor(&operands.call, &exchange.own, false);
    let staged = exchange.staging.iter().map(|tile| &tile.valid);
    exchange
        .members
        .iter()
        .chain(staged)
        .for_each(|to| trace::note_tensor(&operands.call, to, true));
    Ok(operands.executor.exchange(operands.call, &exchange)?)
}

/// The chunks of `source` go to the tiles in turn. Each tile takes the shape of its last.
fn stage(source: &Tensor, tiles: &[Tile<'_>]) -> Outcome<Vec<Staging>> {
    let chunks = Chunks::new(source, &tiles[0].whole);
    let staged = tiles.iter().enumerate().map(|(n, tile)| {
        let last = chunks.count.checked_sub(n + 1).map(|later| n + later - later % tiles.len());
        let last_chunk = last.map(|last| chunks.nth(source, last));
        let valid = tile.resize(last_chunk.map_or(tile.shape(), |chunk| chunk.layout.flat()))?;
        Ok(Staging { whole: tile.whole, valid, last_chunk })
    });
    staged.collect()
}

/// Yields an event if the CCU carries it out.
pub(super) fn collective(operands: &mut Operands<'_>, op: Collective) -> Outcome<Words> {
    let (view, [root, first, count]) = (operands.view(), [(); 3].map(|()| operands.word() as u32));
    let group = Group { root, members: first..first.saturating_add(count), layout: view.layout };
    if !group.members.contains(&root) {
        let message = format!("the root, PE {root}, is not among the PEs {:?}", group.members);
        let help = "the root is a PE's number, not a position in the group";
        return fault(Code::InvalidPe, message, help);
    }
    check_pe(operands.call, group.members.end - 1)?;
    let (own, tiles, pe) = (operands.view(), operands.staging()?, operands.call.pe());
    let exchange = (pe == root).then(|| of_root(operands, op, &group, &view, &own)).transpose()?;
    if operands.peek().is_some() {
        // An empty view has no address to be matched by, and nothing to wait for.
        let event = match operands.simulated_address(&view) {
            Some(address) => join_ccu(operands, op, address, group, exchange)?,
            None => Event::OVER,
        };
        return Ok(Words::from_slice(&[event.word()]));
    }
    let Some(mut exchange) = exchange else {
        let message = format!("PE {pe} calls `{op}`, but the root is PE {root}");
        let help = "only the root calls a collective, unless the group has a CCU handle";
        return fault(Code::CollectiveMismatch, message, help);
    };
    let (own, last) = (&exchange.own, &exchange.members[exchange.members.len() - 1]);
    exchange.staging = match op {
        Collective::Broadcast => stage(own, &tiles)?,
        Collective::Gather | Collective::Scatter => stage(last, &tiles)?,
        Collective::Reduce(_) => {
            stage(own, &tiles[..1])?.into_iter().chain(stage(last, &tiles[1..])?).collect()
        }
    };
    operands.executor.exchange(operands.call, &exchange)?;
    Ok(Words::new())
}

fn of_root(
    operands: &Operands<'_>,
    op: Collective,
    group: &Group,
    view: &View<'_>,
    own: &View<'_>,
) -> Outcome<Exchange> {
    let (mut ranks, [rows, cols]) = (Vec::from_iter(group.members.clone()), view.layout.face());
    if let Collective::Gather | Collective::Scatter = op {
        let ([own_rows, own_cols], count) = (own.layout.face(), ranks.len());
        let band = own.layout.window([0; 2], [rows, cols]).map(|(band, _)| band.shape);
        if own_cols != cols
            || own_rows < rows.saturating_mul(count)
            || band != Some(view.layout.shape)
        {
            let (name, whole, band) = (own.name, own.layout, view.layout);
            let message = format!(
                "{name} is {whole}, but needs a band of {band} for each of {count} members"
            );
            return fault(Code::ShapeMismatch, message, "the bands lie one below another");
        }
    } else if own.layout.shape != view.layout.shape {
        return unequal_shapes(own, view);
    }
    if let Collective::Reduce(_) = op {
        ranks.sort_by_key(|&rank| rank != group.root);
    }
    let member = |rank| operands.tensor(&if rank == group.root { *view } else { view.on(rank) });
    let (instruction, members) = (operands.what.intrinsic, ranks.into_iter().map(member).collect());
    let own = operands.tensor(own);
    Ok(Exchange { instruction, op, adds: false, own, members, staging: Vec::new() })
}

/// Says that this PE is ready. The last member to do so starts the CCU's task.
fn join_ccu(
    operands: &mut Operands<'_>,
    op: Collective,
    address: u64,
    group: Group,
    exchange: Option<Exchange>,
) -> Outcome<Event> {
    let (call, executor, handle) = (operands.call, operands.executor, operands.word());
    let (core, pe, token) = (call.core, call.pe(), executor.release(call)?);
    let help = "every member makes the call that the host registered, with the same group";
    let mismatch = |message| fault(Code::CollectiveMismatch, message, help);
    let limit = core.machine.settings.target.chip().ccu_members.unwrap_or(0) as usize;
    if group.members.len() > limit {
        let message = format!("the CCU takes at most {limit} PEs, not {}", group.members.len());
        return fault(Code::InvalidTransfer, message, "use smaller groups");
    }
    if !group.members.contains(&pe) {
        return mismatch(format!("PE {pe} is not among the PEs {:?}", group.members));
    }
    let mut ccus = core.machine.ccus.0.lock();
    let Some(ccu) = ccus.get_mut(handle.wrapping_sub(1) as usize).filter(|ccu| ccu.op == op) else {
        return mismatch(format!("the CCU handle was not registered for `{op}`"));
    };
    let enrol = |end: &CcuEnd| {
        let session = core.sessions.open(call.location(), Some(end.clone()));
        let event = core.sessions.issue(session, call.location()).expect("it was just opened");
        let job =
            |exchange| CcuJob { exchange, launch: core.launch.clone(), root: call.actor(), event };
        (event, exchange.map(job))
    };
    if core.machine.ranks.is_some() {
        let key = format!("ccu {handle} {address} {:?}", group.members);
        let count = ccu.calls.entry(key.clone()).and_modify(|count| *count += 1).or_default();
        let end = CcuEnd::default();
        let (event, job) = enrol(&end);
        return meet_ranks(operands, format!("{key} {count}"), op, &group, job, end)
            .map(|()| event);
    }
    let rounds = ccu.rounds.entry(address).or_default();
    let awaits_it =
        |round: &Round| round.group.members == group.members && !round.ready.contains(&pe);
    let position = rounds.iter().position(awaits_it).unwrap_or(rounds.len());
    if position == rounds.len() {
        let (group, ready, end) = (group.clone(), BTreeSet::new(), CcuEnd::default());
        rounds.push_back(Round { group, ready, tokens: Vec::new(), job: None, end });
    }
    let round = &mut rounds[position];
    if round.group != group {
        return mismatch(format!(
            "PE {pe} calls `{op}` with another root or shape than an earlier member"
        ));
    }
    let (event, job) = enrol(&round.end);
    round.ready.insert(pe);
    round.tokens.extend(token);
    round.job = round.job.take().or(job);
    if round.ready.len() == group.members.len()
        && let Some(Round { job: Some(job), tokens, end, .. }) = rounds.remove(position)
    {
        let (token, ccu) = (executor.start_ccu(call.task, &job, &tokens)?, executor.fork());
        call.task.start_local(core.launch.stack_bytes(), move |task| {
            if ccu.run_ccu(task, &job, &end).is_ok() {
                end.get_or_init(|| token);
            }
        })?;
    }
    Ok(event)
}

/// Under MPI each member has a task for the call. They meet, the root's does the work, and they meet again.
fn meet_ranks(
    operands: &Operands<'_>,
    key: String,
    op: Collective,
    group: &Group,
    job: Option<CcuJob>,
    end: CcuEnd,
) -> Outcome {
    let (call, ccu) = (operands.call, operands.executor.fork());
    let (machine, location, rank) =
        (call.core.machine.clone(), call.location(), call.pe() - group.members.start);
    let roster = Roster { first: group.members.start, stride: 1, size: group.members.len() as u32 };
    let what = format!("`{op}` of {} with the root {}", group.layout, group.root);
    let own = Announcement::new(what, String::new(), location);
    Ok(call.task.start_local(call.core.launch.stack_bytes(), move |task| {
        let (ranks, _) = machine.ranks.as_ref().expect("this is a rank");
        let Ok(all) = ranks.meet(task, roster, &key, own.clone()) else { return };
        if let Some((_, [own, other])) = Announcement::disagreement(&all, roster, rank) {
            let message = "the members make different calls of the CCU";
            let error = Diagnostic::new(Code::CollectiveMismatch, message);
            task.fail(error.at(location, own).note(other));
        } else if job.is_none_or(|job| ccu.run_ccu(task, &job, &end).is_ok())
            && ranks.meet(task, roster, &key, own).is_ok()
        {
            end.get_or_init(|| None);
        }
    })?)
}
