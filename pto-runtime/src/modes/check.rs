//! Check mode: tells the checker of every action, and lets the seed choose what happens next.

use std::cell::RefCell;
use std::convert::Infallible;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use parking_lot::Mutex;
use pto_codegen::{ElementOp, Observation, Probes, Stop, Touch};
use pto_ir::ir::{Engine, Opcode, PipeOp, Scope, SyncOp, TeamOp, TileOp};
use pto_ir::{Code, Diagnostic};

use super::chip_rules::{self, ChipRules};
use super::element_check::{tell_observation, tell_word};
use super::in_flight::{Deferring, InFlight};
use super::pipe_check::PipeCheck;
use crate::action::{
    Actor, Collect, Completion, Condition, Delivery, Event, Exchange, Handover, HostRead, Meeting,
    Met, Stage, Step, Threads, Token, Transfer, Wait, WordAccess,
};
use crate::check::{
    Area, Checker, Elements, Ending, Finding, Flow, LaunchId, PendingUpdate, Signal, VectorClock,
    WriteBack,
};
use crate::coverage::Coverage;
use crate::device::{
    Call, CcuEnd, CcuJob, Core, Describe, Executor, Gather, Idle, Launch, Machine, Mark, Milestone,
    Reply, Writer,
};
use crate::fabric;
use crate::kernels::Kernel;
use crate::launch_info::{LaunchInfo, ub_allocations};
use crate::memory::{Span, Tensor};
use crate::options::Settings;
use crate::scheduler::Task;
use crate::site::Site;

/// So many blocks run side by side from the start, for the seed to interleave.
const STARTING_CORES: usize = 4;
/// The seed picks the next transfer to land among so many of the latest.
const LANDING_CHOICES: usize = 8;

/// The update of a word carries the checker's pending update for it.
type Entry = InFlight<Option<Box<PendingUpdate>>>;
/// The token of a launch.
type Submitted = (LaunchId, Ending);

pub(super) struct Check {
    checker: Arc<Mutex<Checker>>,
    in_flight: RefCell<Vec<Entry>>,
    chip_rules: ChipRules,
    pipes: PipeCheck,
}

fn id_of(launch: &Launch) -> LaunchId {
    launch.token.as_ref().expect("it was submitted").contents::<Submitted>().0
}

/// Lets the seed switch tasks once every lane has made its load or store.
fn preempt_warp(call: Call<'_>, has_written: bool) -> Result<(), Stop> {
    if call.precedes() { Ok(()) } else { call.task.preempt(has_written) }
}

fn flows_of(exchange: &Exchange) -> Vec<Flow> {
    let mut flows = Vec::new();
    let Ok(()) = exchange.steps(|step| {
        flows.push(Flow::of_step(step));
        Ok::<(), Infallible>(())
    });
    flows
}

impl Check {
    pub(super) fn new(settings: &Settings) -> Self {
        Self::sharing(Arc::new(Mutex::new(Checker::new(
            settings.pes,
            settings.checked_model(),
            settings.export.is_some(),
        ))))
    }

    fn sharing(checker: Arc<Mutex<Checker>>) -> Self {
        let (in_flight, chip_rules, pipes) = Default::default();
        Self { checker, in_flight, chip_rules, pipes }
    }

    /// Adds the checker's last word to the outcome of a schedule.
    pub(super) fn conclude(
        &self,
        machine: &Machine,
        outcome: Result<(), Diagnostic>,
        coverage: &mut Option<Coverage>,
    ) -> Result<(), Diagnostic> {
        let (mut checker, Settings { model, seed, .. }) = (self.checker.lock(), &machine.settings);
        checker.take_warnings().into_iter().for_each(|warning| machine.warn(warning));
        // A value that nothing wrote may well have caused any other fault.
        let is_root_cause = machine.has_hung()
            || outcome
                .as_ref()
                .is_err_and(|error| matches!(error.code(), Code::DataRace | Code::MissedSignal));
        let outcome = if is_root_cause { outcome } else { checker.finish().and(outcome) };
        let outcome = machine.deny_warnings(outcome);
        let first = Coverage {
            model: machine.settings.checked_model(),
            first_seed: *seed,
            ..Coverage::default()
        };
        *coverage = outcome.is_ok().then(|| coverage.unwrap_or(first).with(checker.coverage));
        let replay =
            format!("to replay this schedule: `--mode check --model {model} --seed {seed}`");
        let replay: String = match machine.settings.export {
            Some(_) => {
                replay
                    + ", with `--export`, which checks the kernels as they are exported and by the rules of the vendor's library"
            }
            None => replay,
        };
        outcome.map_err(|error| error.note(replay).with_seed(*seed))
    }

    /// Tells the checker something, and stops the world if it finds a fault.
    fn tell<T>(
        &self,
        task: Task<'_>,
        news: impl FnOnce(&mut Checker) -> Finding<T>,
    ) -> Result<T, Stop> {
        let finding = news(&mut self.checker.lock());
        finding.map_err(|error| task.fail(error))
    }

    fn tell_control(&self, call: Call<'_>, tensor: &Tensor) -> Result<(), Stop> {
        self.tell(call.task, |checker| checker.read(call.actor(), &Area::of(tensor)))
    }

    /// The steps of one instruction.
    fn tell_steps(&self, call: Call<'_>, flows: &[Flow]) -> Result<(), Stop> {
        let actor = call.actor();
        self.tell(call.task, |checker| {
            for (flow, run) in flows.iter().filter_map(|flow| Some((flow, flow.to.runs.first()?))) {
                checker.note_put(actor, flow.to.home, run.start);
                if flow.is_tile_store() {
                    checker.note_store(actor, run.start, WriteBack::Block);
                }
            }
            checker.flows(actor, flows, Completion::Return)
        })
    }
}

impl Deferring for Check {
    type Note = Option<Box<PendingUpdate>>;

    fn in_flight(&self) -> &RefCell<Vec<Entry>> {
        &self.in_flight
    }

    fn deliver(
        &self,
        task: Task<'_>,
        mut entries: impl Iterator<Item = Entry>,
        are_late: bool,
    ) -> Result<(), Stop> {
        entries.try_for_each(|InFlight { delivery, note, .. }| {
            let [written, reply] = delivery.written();
            reply
                .iter()
                .chain(&written)
                .filter(|_| are_late)
                .for_each(|span| self.checker.lock().arrive(span.bytes()));
            let look = || written.filter(|_| note.is_some()).map_or(0, Span::load);
            let old = look();
            fabric::deliver([delivery]);
            let values = [old, look()];
            note.map_or(Ok(()), |pending| self.tell(task, |checker| checker.land(*pending, values)))
        })
    }

    /// Other tasks may run between any two.
    fn land_due(&self, task: Task<'_>, events: RangeInclusive<u64>) -> Result<(), Stop> {
        loop {
            let mut in_flight = self.in_flight.borrow_mut();
            let is_due =
                |&n: &usize| events.contains(&in_flight[n].event) && !in_flight[n].is_trailer;
            let due =
                Vec::from_iter((0..in_flight.len()).rev().filter(is_due).take(LANDING_CHOICES));
            if due.is_empty() {
                return Ok(());
            }
            let first = due[task.choose(due.len())];
            let trailers =
                usize::from(in_flight.get(first + 1).is_some_and(|next| next.is_trailer));
            self.deliver(task, in_flight.drain(first..=first + trailers), true)?;
            drop(in_flight);
            task.preempt(true)?;
        }
    }
}

impl Executor for Check {
    fn fork(&self) -> Box<dyn Executor> {
        Box::new(Self::sharing(self.checker.clone()))
    }

    fn probes(&self) -> Probes {
        Probes::Check
    }

    fn prepared(&self, machine: &Machine, kernel: &Kernel) {
        chip_rules::check_kernel(machine, kernel);
    }

    fn inspect(&self, call: Call<'_>, intrinsic: &Describe<'_>) {
        self.pipes.issue(intrinsic.intrinsic());
        self.chip_rules.check_intrinsic(call, intrinsic);
    }

    fn allocated(&self, bytes: Range<usize>, is_zeroed: bool, freed: Vec<Range<usize>>) {
        let mut checker = self.checker.lock();
        freed.into_iter().for_each(|bytes| checker.free(bytes));
        checker.allocate(bytes, is_zeroed);
    }

    fn submit(
        &self,
        _: Task<'_>,
        info: &LaunchInfo,
        after: Vec<Token>,
    ) -> Result<Option<Token>, Stop> {
        let after = after.iter().map(|token| token.contents::<Submitted>().1.clone()).collect();
        Ok(Some(Token::new(self.checker.lock().submit(info.clone(), after))))
    }

    fn start_launch(&self, _: Task<'_>, _: &Launch, _: usize) -> usize {
        STARTING_CORES
    }

    fn end_launch(&self, _: Task<'_>, launch: &Launch) {
        self.checker.lock().end_launch(id_of(launch));
    }

    fn synchronize(&self, _: Task<'_>, host: Actor, mark: &Mark) -> Result<(), Stop> {
        let ends = mark.frontier.iter().filter_map(|token| token.contents::<Submitted>().1.get());
        ends.for_each(|end| self.checker.lock().acquire(host, end));
        Ok(())
    }

    fn host_quiet(&self, host: Actor) {
        self.checker.lock().fence(host, SyncOp::BarrierAll);
    }

    fn host_read(&self, task: Task<'_>, host: Actor, read: &HostRead) -> Result<(), Stop> {
        self.tell(task, |checker| checker.host_read(host, read))
    }

    fn write(&self, task: Task<'_>, actor: Actor, bytes: Range<usize>) -> Result<(), Stop> {
        self.tell(task, |checker| {
            checker.store(Elements::alone(actor, bytes.start, bytes.len()), 0)
        })
    }

    fn reach(&self, task: Task<'_>, core: &Core, milestone: Milestone) -> Result<(), Stop> {
        self.pipes.reach(task, core, milestone)?;
        self.land_at(task, core, milestone)?;
        let (launch, ub) = (&core.launch, core.memory.ub());
        match milestone {
            Milestone::BlockStarts(block) => {
                // The core's banks may lie where a buffer did.
                core.machine
                    .heap
                    .take_freed()
                    .into_iter()
                    .for_each(|bytes| self.checker.lock().free(bytes));
                core.agent.set(self.checker.lock().begin_block(
                    id_of(launch),
                    launch.core_number(block, core.position),
                    ub,
                ));
                return task.start_afresh();
            }
            Milestone::CallStarts(function) => {
                let own = ub_allocations(function, ub.start);
                own.into_iter().for_each(|(_, bytes)| self.checker.lock().declare(bytes));
            }
            Milestone::BlockEnds => {
                let cores =
                    core.machine.settings.target.chip().cores(launch.kernel.module.kernel().mode);
                let is_ub_reused = launch.blocks > cores.into();
                self.tell(task, |checker| {
                    checker.end_block(id_of(launch), core.agent.get(), is_ub_reused)
                })?;
            }
            _ => {}
        }
        Ok(())
    }

    fn transfer(&self, call: Call<'_>, transfer: &Transfer) -> Result<bool, Stop> {
        chip_rules::check_transfer(call, transfer);
        self.pipes.transfer(call, transfer)?;
        let Transfer { to, element, completion, signal, .. } = *transfer;
        self.land_before(call.task, signal.as_ref().filter(|_| completion == Completion::Return))?;
        let (changes, actor) = (fabric::may_change(transfer), call.actor().leader());
        let mut flow = Flow::of_transfer(transfer);
        let is_word = !transfer.is_get()
            && element.is_integer()
            && (flow.to.runs.len(), to.len()) == (1, element.size() as usize)
            && !matches!(completion, Completion::Event(_));
        let update = signal.as_ref().map(Signal::of).or(is_word.then(|| Signal::put(to, element)));
        let mut pending = self.tell(call.task, |checker| {
            flow.to.runs.first().inspect(|run| checker.note_put(actor, to.home(), run.start));
            let Some(update) = update else {
                let told = match completion {
                    Completion::Event(event) => {
                        checker.background_flows(actor, &[flow], (event, transfer.engine), None)
                    }
                    _ => checker.flows(actor, &[flow], completion),
                };
                return told.map(|()| None);
            };
            // A put of one integer is itself the update, and has no other payload.
            signal.is_none().then(|| flow.to.runs.clear());
            checker
                .issue(actor, update, completion, Some(&flow))
                .map(|pending| Some(Box::new(pending)))
        })?;
        let entries = transfer.deliveries().map(|delivery| {
            let is_signal = matches!(delivery, Delivery::Atomic(_));
            let pending = pending.take_if(|_| is_signal || signal.is_none());
            InFlight {
                is_trailer: is_signal && transfer.count > 0,
                ..InFlight::new(delivery, pending)
            }
        });
        self.send(call, transfer, entries)?;
        if !matches!(completion, Completion::Event(_)) {
            call.task.preempt(update.is_some())?;
        }
        Ok(changes)
    }

    fn access_word(&self, call: Call<'_>, access: &WordAccess) -> Result<Reply, Stop> {
        let (atomic, task) = (access.atomic, call.task);
        self.pipes.word(call, access)?;
        self.land_before(task, Some(&atomic))?;
        let old = atomic.target.load();
        let (pending, marked) = self.tell(task, |checker| tell_word(checker, call, access))?;
        let new = atomic.result(old);
        if atomic.reply.is_some() {
            self.issue(task, InFlight::new(Delivery::Atomic(atomic), pending.map(Box::new)))?;
        } else {
            fabric::apply(&atomic);
            pending.map_or(Ok(()), |it| self.tell(task, |checker| checker.land(it, [old, new])))?;
        }
        match access.op {
            ElementOp::Amo(_) => task.preempt(new != old),
            ElementOp::Load(_) => preempt_warp(call, false),
            ElementOp::Store(_) => preempt_warp(call, true),
        }?;
        Ok(Reply { old, marked })
    }

    fn fence(&self, call: Call<'_>, op: SyncOp) -> Result<(), Stop> {
        self.pipes.publish(call)?;
        self.land_all(call.task).map(|()| self.checker.lock().fence(call.actor(), op))
    }

    fn barrier(&self, call: Call<'_>, scope: Scope) {
        let actor = call.actor();
        let threads = if scope == Scope::Block { Threads::All } else { actor.threads };
        self.checker.lock().release(Actor { threads, ..actor });
    }

    fn declare(&self, tile: Span) {
        self.checker.lock().declare(tile.bytes());
    }

    fn open_session(&self, call: Call<'_>, session: Event, scratch: Span) -> Result<(), Stop> {
        self.checker.lock().open_session(call.actor(), session, scratch.bytes());
        self.pipes.spans(call, [(scratch, true)].into_iter())
    }

    fn overwrite(&self, call: Call<'_>, scratch: &Tensor) -> Result<(), Stop> {
        self.declare(scratch.bounds());
        self.pipes.overwrite(call, scratch)
    }

    fn order_pipes(&self, call: Call<'_>, op: PipeOp, id: u32) -> Result<(), Stop> {
        self.pipes.order(call, op, id)
    }

    fn show(&self, call: Call<'_>, tensor: &Tensor) -> Result<(), Stop> {
        self.pipes.show(call, tensor)
    }

    fn depend_on(&self, call: Call<'_>, tensor: &Tensor) -> Result<(), Stop> {
        self.pipes.control(call, tensor).and_then(|()| self.tell_control(call, tensor))
    }

    fn compute(&self, call: Call<'_>, step: &Step<'_>) -> Result<(), Stop> {
        self.pipes.step(call, step)?;
        step.controls().try_for_each(|control| self.tell_control(call, control))?;
        self.tell_steps(call, &[Flow::of_step(step)])?;
        fabric::compute(step).map_err(|error| call.fail(error, ""))
    }

    fn exchange(&self, call: Call<'_>, exchange: &Exchange) -> Result<(), Stop> {
        self.pipes.exchange(call, exchange)?;
        self.tell_steps(call, &flows_of(exchange))?;
        for tile in &exchange.staging {
            let step = Step { from: &[], ..Step::moving(TileOp::Load, &tile.valid, &tile.valid) };
            self.tell_steps(call, &[Flow::of_step(&step)])?;
        }
        fabric::exchange(exchange);
        Ok(())
    }

    fn look(&self, call: Call<'_>, wait: &Wait<'_>) -> Result<Met, Stop> {
        self.pipes.spans(call, wait.signals.iter().map(|signal| (signal.word, false)))?;
        let (task, mut met) = (call.task, wait.met());
        if !met.is_empty() && task.waits_linger() {
            self.stall(task, call.core)?;
            // The second turn lets the waits that end in the first send their own signals.
            task.linger().and_then(|()| task.linger())?;
            met = wait.met();
        }
        let needs_it = wait.blocks && wait.signals.len() == 1;
        for (signal, bits) in &met {
            let address = signal.word.address();
            self.tell(task, |checker| {
                checker.satisfied(call.actor(), address, signal.condition, *bits, needs_it)
            })?;
        }
        if wait.blocks && met.is_empty() { Ok(met) } else { task.preempt(false).map(|()| met) }
    }

    fn await_event(
        &self,
        call: Call<'_>,
        event: Event,
        ccu: Option<&CcuEnd>,
        blocks: bool,
    ) -> Result<bool, Stop> {
        let is_over = self.land_event(call.task, event, ccu, blocks)?;
        if is_over {
            let (mut checker, actor) = (self.checker.lock(), call.actor());
            let of_ccu = ccu
                .and_then(|end| end.get()?.as_ref())
                .map(|token| token.contents::<VectorClock>().clone());
            let end = of_ccu.unwrap_or_else(|| checker.queue_end(actor, event));
            checker.await_event(actor, event, &end);
        }
        Ok(is_over)
    }

    fn meet(&self, call: Call<'_>, meeting: Meeting, gather: Gather<'_>) -> Result<(), Stop> {
        self.pipes.publish(call)?;
        if meeting.stage == Stage::Entry {
            let actor = call.actor().leader();
            (meeting.op == TeamOp::Barrier)
                .then(|| self.checker.lock().fence(actor, SyncOp::BarrierAll));
            self.tell(call.task, |checker| {
                checker.join_collective(actor, meeting.team, meeting.op)
            })?;
        }
        self.stall(call.task, call.core)?;
        gather()?;
        call.task.leave_meeting()
    }

    fn met(&self, op: Option<TeamOp>, actors: &mut dyn Iterator<Item = Actor>) {
        let mut checker = self.checker.lock();
        if op.is_none_or(|op| checker.orders_members(op)) {
            checker.meet(&Vec::from_iter(actors));
        }
    }

    fn collect(&self, call: Call<'_>, collect: &Collect, exit: Gather<'_>) -> Result<(), Stop> {
        let actor = call.actor().leader();
        self.pipes
            .spans(call, [(collect.source, false), (collect.destination, true)].into_iter())?;
        let states = self.tell(call.task, |checker| checker.read_parts(actor, collect))?;
        let result = fabric::collect(collect);
        exit().map(|()| fabric::store(collect.destination, &result))?;
        self.tell(call.task, |checker| checker.write_result(actor, collect, states.as_deref()))
    }

    fn release(&self, call: Call<'_>) -> Result<Option<Token>, Stop> {
        self.pipes.publish(call)?;
        Ok(Some(Token::new(self.checker.lock().release(call.actor()))))
    }

    fn await_slot(&self, call: Call<'_>, _: Opcode, wait: Gather<'_>) -> Result<(), Stop> {
        self.land_all(call.task).and_then(|()| call.task.preempt(false)).and_then(|()| wait())
    }

    fn recycle(&self, slot: Span) {
        self.checker.lock().recycle(slot.bytes());
    }

    fn hand_over(&self, call: Call<'_>, handover: Handover<'_>) -> Result<Option<Token>, Stop> {
        self.pipes.slot(call, handover, true)?;
        self.land_all(call.task)?;
        Ok(handover.is_full.then(|| Token::new(self.checker.lock().release(call.actor()))))
    }

    fn take_over(
        &self,
        call: Call<'_>,
        handover: Handover<'_>,
        tokens: &[Token],
    ) -> Result<(), Stop> {
        tokens.iter().for_each(|token| self.checker.lock().acquire(call.actor(), token.contents()));
        self.pipes.slot(call, handover, false)
    }

    fn start_ccu(
        &self,
        task: Task<'_>,
        job: &CcuJob,
        ready: &[Token],
    ) -> Result<Option<Token>, Stop> {
        let (mut clock, flows) = (VectorClock::default(), flows_of(&job.exchange));
        ready.iter().for_each(|token| clock.join(token.contents()));
        self.tell(task, |checker| {
            checker.background_flows(job.root, &flows, (job.event, Engine::Ccu), Some(&clock))
        })?;
        clock.join(&self.checker.lock().queue_end(job.root, job.event));
        Ok(Some(Token::new(clock)))
    }

    fn run_ccu(&self, _: Task<'_>, job: &CcuJob, _: &CcuEnd) -> Result<(), Stop> {
        fabric::exchange(&job.exchange);
        Ok(())
    }

    fn idle(
        &self,
        task: Task<'_>,
        core: &Core,
        _: Site,
        _: Idle<'_>,
        again: bool,
    ) -> Result<(), Stop> {
        self.stall(task, core).and_then(|()| task.idle(again))
    }

    fn tick(&self, call: Call<'_>, polls: bool) -> Result<(), Stop> {
        self.share(call, polls)
    }

    fn observe(&self, call: Call<'_>, access: &Observation) -> Result<u32, Stop> {
        self.pipes.observe(call, access)?;
        let marked: u32 =
            self.tell(call.task, |checker| tell_observation(checker, call, access))?;
        match access.touch {
            Touch::Load | Touch::Store => {}
            Touch::Poll(_) => preempt_warp(call, false)?,
            Touch::Publish => preempt_warp(call, true)?,
            Touch::Atomic { .. } => call.task.preempt(access.values[0] != access.values[1])?,
        }
        Ok(marked)
    }

    fn use_marked(&self, call: Call<'_>) -> Result<(), Stop> {
        self.checker.lock().use_unwritten(call.actor());
        Ok(())
    }

    fn explain(
        &self,
        actor: Actor,
        word: Span,
        condition: Option<Condition>,
    ) -> (Option<Writer>, Option<Diagnostic>) {
        let (checker, address) = (self.checker.lock(), word.address());
        let writer = checker
            .last_writer(address)
            .map_or(Writer::Nobody, |(location, pe)| Writer::Known(location, pe));
        (
            Some(writer),
            condition.and_then(|condition| checker.missed(actor, address, condition, word.load())),
        )
    }
}
