//! The four collectives, on the root's vector core or on the CCU.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use parking_lot::Mutex;
use pto_codegen::Stop;
use pto_ir::ir::{Collective, Engine, Intrinsic, Opcode, TileBinary};
use pto_ir::lang::Roster;
use pto_ir::{Code, Diagnostic};

use super::background::{FINISHED_EVENT, ending_address, session_of};
use super::numbers::{Working, combining};
use super::operands::{Instruction, Tile, View};
use super::steps::{Step, computed, copy};
use super::tensor::{Layout, Tensor};
use super::transfer::{Chunks, stage_last_chunks, unequal_shapes};
use super::{Outcome, fault};
use crate::check::{Actor, Ending, Home, Knowledge, Reach, Timing};
use crate::device::Launch;
use crate::device::fabric::Remote;
use crate::ranks::Call;
use crate::timing::{Clock, Haul, Label, Moment, Mover, Proof};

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
            _ if self.own.is_hollow() => {}
            Collective::Reduce(op) if self.own.element().is_float() => {
                self.reduce::<f32>(combining(op))
            }
            Collective::Reduce(op) => self.reduce::<i64>(combining(op)),
            _ => self.copies().for_each(|[to, from]| to.copy_from(&from)),
        }
        fence(Ordering::SeqCst);
    }

    fn steps(&self) -> Vec<Step> {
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
    /// Under MPI: how many calls this PE has made, by their view and members.
    calls: HashMap<String, u64>,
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

impl Work {
    /// The root's CCU serves all members at once.
    fn take_time(&self, clock: Clock<'_>) -> Result<(), Stop> {
        let (Exchange { op, members, .. }, root) = (&self.exchange, self.launch.geometry.pe);
        clock.become_ccu(root, self.launch.name());
        let haul = |member: &Tensor| Haul {
            label: Label::Operation(Opcode::Intrinsic(Intrinsic::Collective(*op))),
            mover: Mover::Engine(Engine::Ccu),
            peer: if let Home::Peer(pe) = member.home() { pe } else { root },
            reads: matches!(op, Collective::Gather | Collective::Reduce(_)),
            bytes: member.byte_count(),
            local: 0..0,
            proof: Proof::Return,
            follows: false,
        };
        clock.reach(
            members.iter().try_fold(Moment::default(), |end, member| {
                Ok(end.max(clock.haul(haul(member))?))
            })?,
        )?;
        for step in self.exchange.steps() {
            self.launch.machine.set_skipped(step.to.region().bounds(), true);
            clock.wrote(step.to.region().bounds());
        }
        Ok(())
    }
}

impl Ccus {
    /// Returns the handle's word, from 1.
    pub(crate) fn register(&self, op: Collective) -> u64 {
        let mut ccus = self.0.lock();
        ccus.push(Ccu { op, rounds: HashMap::new(), calls: HashMap::new() });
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
            let (handle, key) = (self.word(), self.remote(&view.on(0)).expect("it has elements"));
            self.clock().map_or(Ok(()), Clock::release)?;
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
        self.check(Timing::Blocking, || exchange.steps())?;
        self.clock().map_or(Ok(()), |clock| self.time_exchange(clock, &exchange, &staging))?;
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

    fn time_exchange<'t>(
        &self,
        clock: Clock<'_>,
        exchange: &Exchange,
        staging: &'t [Tile<'t>],
    ) -> Outcome {
        let Exchange { op, own, members } = exchange;
        let mut tiles = staging[usize::from(matches!(op, Collective::Reduce(_)))..].iter().cycle();
        match op {
            Collective::Broadcast => self.time_staged(clock, members, own, &mut tiles),
            Collective::Gather | Collective::Scatter => exchange
                .copies()
                .try_for_each(|[to, from]| self.time_staged(clock, &[to], &from, &mut tiles)),
            Collective::Reduce(_) => {
                let chunks = Chunks::new(own, &staging[0]);
                (0..chunks.count).try_for_each(|n| {
                    let (first, sums) = chunks.staged(&members[0], n, &staging[0]);
                    self.time(clock, &copy(&sums, &first))?;
                    for (member, tile) in members[1..].iter().zip(&mut tiles) {
                        let (part, terms) = chunks.staged(member, n, tile);
                        self.time(clock, &copy(&terms, &part))?;
                        self.time(
                            clock,
                            &computed(&sums, [(sums, Reach::Same), (terms, Reach::Same)]),
                        )?;
                    }
                    self.time(clock, &copy(&chunks.nth(own, n), &sums))
                })
            }
        }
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

    /// Under MPI each member has a task for the call. They meet, the root's does the work, and they meet again.
    fn join_ranks_ccu(
        &self,
        key: String,
        op: Collective,
        group: &Group,
        exchange: Option<Exchange>,
    ) -> Outcome<u64> {
        let (launch, location, done) =
            (self.warp.core.launch.clone(), self.warp.location(self.caller), Ending::default());
        let roster =
            Roster { first: group.members.start, stride: 1, size: group.members.len() as u32 };
        let own = Call::new(
            format!("`{op}` of {} with the root {}", group.layout, group.root),
            String::new(),
            location,
        );
        let event = self.warp.core.queues.ccu_event(location, done.clone());
        self.warp.task.start_local(launch.stack_bytes(), move |task| {
            let (ranks, _) = launch.machine.ranks.as_ref().expect("this is a rank");
            let Ok(calls) = ranks.meet(task, roster, &key, own.clone()) else { return };
            if let Some((_, [own, other])) =
                Call::disagreement(&calls, roster, launch.geometry.pe - roster.first)
            {
                let error = Diagnostic::new(
                    Code::CollectiveMismatch,
                    "the members make different calls of the CCU",
                );
                task.fail(error.at(location, own).note(other));
                return;
            }
            exchange.inspect(Exchange::run);
            if ranks.meet(task, roster, &key, own).is_ok() {
                done.get_or_init(Knowledge::default);
            }
        })?;
        Ok(event)
    }

    /// Says that this PE is ready. The last member to do so starts the CCU's task.
    fn join_ccu(
        &self,
        handle: u64,
        op: Collective,
        key: Remote,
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
        if launch.machine.ranks.is_some() {
            let key =
                format!("ccu {handle} {} {} {:?}", key.window.number, key.offset, group.members);
            let count = ccu.calls.entry(key.clone()).and_modify(|count| *count += 1).or_default();
            return self.join_ranks_ccu(format!("{key} {count}"), op, &group, exchange);
        }
        let rounds = ccu.rounds.entry(launch.machine.fabric.map(key)).or_default();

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
        let event =
            self.warp.core.queues.ccu_event(self.warp.location(self.caller), round.done.clone());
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
                    &Vec::from_iter(work.exchange.steps().into_iter().map(Step::into_flow)),
                    Timing::Queued(session),
                    Some(&knowledge),
                )?;
                knowledge.absorb(&checker.queue_end(work.root, session, 1));
                Ok(())
            })?;
            self.warp.task.start_local(launch.stack_bytes(), move |task| {
                let clock = work.launch.machine.clock(task, work.root.site);
                if clock.is_none_or(|clock| work.take_time(clock).is_ok()) {
                    work.exchange.run();
                    done.get_or_init(|| knowledge);
                    clock.inspect(|clock| {
                        clock.wrote(ending_address(&done)..ending_address(&done) + 1)
                    });
                }
            })?;
        }
        Ok(event)
    }
}
