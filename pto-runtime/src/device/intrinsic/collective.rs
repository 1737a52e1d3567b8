//! The four collectives, on the root's vector core or on the CCU.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use parking_lot::Mutex;
use pto_ir::Code;
use pto_ir::ir::{Collective, TileBinary};

use super::background::{FINISHED_EVENT, session_of};
use super::flows::{computed, copy};
use super::numbers::{Working, combining};
use super::operands::{Instruction, View};
use super::tensor::{Layout, Tensor};
use super::transfer::{stage_last_chunks, unequal_shapes};
use super::{Outcome, fault};
use crate::check::{Actor, Ending, Flow, Knowledge, Reach, Timing};
use crate::device::Launch;

/// A reduction works on this many columns at a time, so that its sums stay in the cache.
const REDUCED_COLS: usize = 4096;

/// What the members of a collective must agree on.
#[derive(Clone, PartialEq)]
struct Group {
    root: u32,
    members: Range<u32>,
    layout: Layout,
}

/// A collective with all its memory.
struct Exchange {
    op: Collective,
    /// The root's source or destination.
    own: Tensor,
    /// In rank order, except that a reduction starts with the root.
    members: Vec<Tensor>,
}

impl Exchange {
    /// Unless it is a reduction: the destination and the source for each member.
    fn copies(&self) -> impl Iterator<Item = [Tensor; 2]> {
        let face = self.members[0].layout().face();
        let band = move |rank: usize| {
            self.own.window([rank * face[0], 0], face).expect("the shapes were checked")
        };
        self.members.iter().enumerate().filter_map(move |(rank, &member)| match self.op {
            Collective::Broadcast => Some([member, self.own]),
            Collective::Gather => Some([band(rank), member]),
            Collective::Scatter => Some([member, band(rank)]),
            Collective::Reduce(_) => None,
        })
    }

    fn run(&self) {
        match self.op {
            Collective::Reduce(op) if self.own.element().is_float() => {
                self.reduce::<f32>(combining(op))
            }
            Collective::Reduce(op) => self.reduce::<i64>(combining(op)),
            _ => self.copies().for_each(|[to, from]| to.copy_from(&from)),
        }
        fence(Ordering::SeqCst);
    }

    fn flows(&self) -> Vec<Flow> {
        match self.op {
            Collective::Reduce(_) => {
                vec![computed(&self.own, self.members.iter().map(|&member| (member, Reach::Same)))]
            }
            _ => self.copies().map(|[to, from]| copy(&to, &from)).collect(),
        }
    }

    fn reduce<W: Working>(&self, op: TileBinary) {
        let ([rows, cols], element) = (self.own.layout().flat(), self.own.element());
        let mut rounded = vec![0u64; cols.min(REDUCED_COLS)];
        for (row, col) in
            (0..rows).flat_map(|row| (0..cols).step_by(REDUCED_COLS).map(move |col| (row, col)))
        {
            let len = REDUCED_COLS.min(cols - col);
            let piece = |tensor: &Tensor| {
                tensor.row(row).window([0, col], [1, len]).expect("the piece is inside")
            };
            let mut sums = piece(&self.members[0]).read::<W>();
            for member in &self.members[1..] {
                W::combine(op, &mut sums, piece(member).read().into_iter());
                if element.is_float() && element.size() == 2 {
                    let bytes = &mut bytemuck::cast_slice_mut(&mut rounded)[..2 * len];
                    W::narrow(element, &sums, bytes);
                    sums.clear();
                    W::widen(element, bytes, &mut sums);
                }
            }
            piece(&self.own).write(&sums);
        }
    }
}

/// The collectives that the hosts have registered.
#[derive(Default)]
pub(crate) struct Ccus(Mutex<Vec<Ccu>>);

struct Ccu {
    op: Collective,
    /// The calls that some members have made, oldest first, by the address of PE 0's view.
    rounds: HashMap<usize, VecDeque<Round>>,
}

struct Round {
    group: Group,
    ready: BTreeSet<u32>,
    /// From the root. Its launch keeps the memory alive.
    work: Option<Work>,
    /// In check mode: what the members knew at their calls.
    knowledge: Knowledge,
    done: Ending,
}

struct Work {
    exchange: Exchange,
    launch: Arc<Launch>,
    root: Actor,
    /// The root's.
    event: u64,
}

impl Ccus {
    /// Returns the handle's word, from 1.
    pub(crate) fn register(&self, op: Collective) -> u64 {
        let mut ccus = self.0.lock();
        ccus.push(Ccu { op, rounds: HashMap::new() });
        ccus.len() as u64
    }

    /// Unfinished rounds refer back to the machine, and would keep it alive.
    pub(in crate::device) fn clear(&self) {
        self.0.lock().clear();
    }
}

impl Instruction<'_> {
    /// Yields an event if the CCU carries it out.
    pub(super) fn collective(&mut self, op: Collective) -> Outcome<Option<u64>> {
        let (view, [root, first, count]) = (self.view(), [(); 3].map(|()| self.word() as u32));
        let group =
            Group { root, members: first..first.saturating_add(count), layout: view.layout };
        if !group.members.contains(&root) {
            return fault(
                Code::InvalidPe,
                format!("the root, PE {root}, is not among the PEs {:?}", group.members),
                "the root is a PE's number, not a position in the group",
            );
        }
        self.warp.check_pe(self.caller, group.members.end - 1)?;
        let (own, staging, pe) = (self.view(), self.staging()?, self.warp.threads.geometry.pe);
        let exchange = (pe == root).then(|| self.exchange(op, &group, &view, &own)).transpose()?;
        if self.peek().is_some() {
            if view.layout.len() == 0 {
                // It has no address to be matched by, and nothing to wait for.
                return Ok(Some(FINISHED_EVENT));
            }
            let (handle, key) = (self.word(), self.tensor(&view.on(0)).address());
            return self.join_ccu(handle, op, key, group, exchange).map(Some);
        }
        let Some(exchange) = exchange else {
            let message = format!("PE {pe} calls `{op}`, but the root is PE {root}");
            return fault(
                Code::CollectiveMismatch,
                message,
                "only the root calls a collective, unless the group has a CCU handle",
            );
        };
        self.observe(Timing::Blocking, || exchange.flows())?;
        exchange.run();
        let last = exchange.members.last().expect("the root is a member");
        match op {
            Collective::Reduce(_) => stage_last_chunks(&exchange.own, &staging[..1])
                .and(stage_last_chunks(last, &staging[1..]))?,
            Collective::Broadcast | Collective::Gather | Collective::Scatter => {
                stage_last_chunks(last, &staging)?
            }
        }
        self.observe_staging(&staging)?;
        Ok(None)
    }

    fn exchange(
        &self,
        op: Collective,
        group: &Group,
        view: &View<'_>,
        own: &View<'_>,
    ) -> Outcome<Exchange> {
        let mut ranks = Vec::from_iter(group.members.clone());
        if let Collective::Gather | Collective::Scatter = op {
            let [rows, cols] = view.layout.face();
            let has_bands = own.layout.face()[1] == cols
                && own.layout.face()[0] >= rows.saturating_mul(ranks.len());
            if !has_bands
                || own
                    .layout
                    .window([0; 2], [rows, cols])
                    .is_none_or(|(band, _)| band.shape != view.layout.shape)
            {
                let message = format!(
                    "{} is {}, but needs a band of {} for each of {} members",
                    own.name,
                    own.layout,
                    view.layout,
                    ranks.len()
                );
                return fault(Code::ShapeMismatch, message, "the bands lie one below another");
            }
        } else if own.layout.shape != view.layout.shape {
            return unequal_shapes(own, view);
        }
        if let Collective::Reduce(_) = op {
            ranks.sort_by_key(|&rank| rank != group.root);
        }
        let member =
            |rank| if rank == group.root { self.tensor(view) } else { self.tensor(&view.on(rank)) };
        Ok(Exchange { op, own: self.tensor(own), members: ranks.into_iter().map(member).collect() })
    }

    /// Says that this PE is ready. The last member to do so starts the CCU's task.
    fn join_ccu(
        &self,
        handle: u64,
        op: Collective,
        key: usize,
        group: Group,
        exchange: Option<Exchange>,
    ) -> Outcome<u64> {
        let (launch, pe) = (&self.warp.core.launch, self.warp.threads.geometry.pe);
        let mismatch = |message| {
            fault(
                Code::CollectiveMismatch,
                message,
                "every member makes the call that the host registered, with the same group",
            )
        };
        let limit = launch.machine.settings.target.chip().ccu_members.unwrap_or(0) as usize;
        if group.members.len() > limit {
            return fault(
                Code::InvalidTransfer,
                format!("the CCU takes at most {limit} PEs, not {}", group.members.len()),
                "use smaller groups",
            );
        }
        if !group.members.contains(&pe) {
            return mismatch(format!("PE {pe} is not among the PEs {:?}", group.members));
        }
        let mut ccus = launch.machine.ccus.0.lock();
        let Some(ccu) = ccus.get_mut(handle.wrapping_sub(1) as usize).filter(|ccu| ccu.op == op)
        else {
            return mismatch(format!("the CCU handle was not registered for `{op}`"));
        };
        let rounds = ccu.rounds.entry(key).or_default();

        let position = rounds
            .iter()
            .position(|round| round.group.members == group.members && !round.ready.contains(&pe));
        let position = position.unwrap_or_else(|| {
            rounds.push_back(Round {
                group: group.clone(),
                ready: BTreeSet::new(),
                work: None,
                knowledge: Knowledge::default(),
                done: Arc::default(),
            });
            rounds.len() - 1
        });
        let round = &mut rounds[position];
        if round.group != group {
            return mismatch(format!(
                "PE {pe} calls `{op}` with another root or shape than an earlier member"
            ));
        }
        round.ready.insert(pe);
        round
            .knowledge
            .absorb(&self.warp.check(self.caller, |checker, actor| Ok(checker.release(actor)))?);
        let event = self.warp.core.queues.ccu_event(self.caller.location, round.done.clone());
        if let Some(exchange) = exchange {
            round.work = Some(Work {
                exchange,
                launch: launch.clone(),
                root: self.warp.actor(self.caller),
                event,
            });
        }
        if round.ready.len() == group.members.len()
            && let Some(Round { work: Some(work), mut knowledge, done, .. }) =
                rounds.remove(position)
        {
            launch.machine.check(|checker| {
                let session = session_of(work.event);
                checker.flows(
                    work.root,
                    &work.exchange.flows(),
                    Timing::Queued(session),
                    Some(&knowledge),
                )?;
                knowledge.absorb(&checker.queue_end(work.root, session, 1));
                Ok(())
            })?;
            self.warp.task.start_local(launch.stack_bytes(), move |_| {
                work.exchange.run();
                done.get_or_init(|| knowledge);
                drop(work.launch);
            })?;
        }
        Ok(event)
    }
}
