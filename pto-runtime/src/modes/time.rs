//! Time mode: books every action on the timeline, and lands it when the hardware would.
//!
//! A tile instruction takes effect when it is issued, and any other transfer when it arrives.
//! [`skipping`] decides what is left undone under `--no-data`.

use std::cell::Cell;
use std::io::Write;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pto_codegen::{Observation, POLLS_PER_TICK, Probes, ScalarWork, Stop, Touch};
use pto_ir::Diagnostic;
use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{
    AmoOp, Collective, CommOp, CorePipe, Engine, Function, Intrinsic, Opcode, PipeOp, Scope,
    SyncOp, TeamOp,
};

use super::skipping::{self, Skipped};
use crate::action::{
    Actor, Collect, Completion, Delivery, Event, Exchange, Handover, HostRead, MAX_POLLED_BYTES,
    Meeting, Met, Stage, Step, Token, Transfer, Wait, WordAccess,
};
use crate::device::{
    Call, CcuEnd, CcuJob, Core, Executor, Gather, Idle, Launch, Machine, Mark, Milestone, Reply,
    Warp, roster,
};
use crate::fabric;
use crate::launch_info::LaunchInfo;
use crate::memory::{Home, Span, Tensor};
use crate::outputs::write_file;
use crate::scheduler::{Alarm, Task};
use crate::site::Site;
use crate::timing::{
    Arrivals, Clock, Collector, Label, Moment, Mover, Prediction, RemoteCopy, Timeline,
    html_report, microseconds, write_trace,
};

struct Shared {
    machine: Arc<Machine>,
    timeline: Mutex<Timeline>,
    skipped: Skipped,
}

/// A launch's token: when it ended.
type LaunchEnd = OnceLock<Moment>;

pub(super) struct Time {
    shared: Arc<Shared>,
    /// Whether a transfer that does not block may be using the core's UB.
    has_sent_from_ub: Cell<bool>,
}

/// The timeline knows a launch, a core's sessions and the end of a CCU's job by an address.
fn address_of<T>(thing: &T) -> usize {
    std::ptr::from_ref(thing) as usize
}

fn mover(call: Call<'_>, scope: Scope, engine: Engine) -> Mover {
    match scope {
        _ if !call.function.mode.is_simt() => Mover::Engine(engine),
        Scope::Thread => Mover::Threads(1),
        Scope::Warp => Mover::Threads(WARP_SIZE),
        Scope::Block => Mover::Threads(call.threads.geometry.threads.iter().product()),
    }
}

impl Time {
    pub(super) fn new(machine: &Arc<Machine>) -> Self {
        let settings = &machine.settings;
        let shared = Shared {
            machine: machine.clone(),
            timeline: Mutex::new(Timeline::new(settings.pes, settings.profile.clone())),
            skipped: Skipped::new(settings),
        };
        Self { shared: Arc::new(shared), has_sent_from_ub: Cell::new(false) }
    }

    /// Makes the prediction, and writes it wherever the settings say.
    pub(super) fn conclude(&self, prediction: &mut Option<Prediction>) -> Result<(), Diagnostic> {
        let (timeline, settings) = (self.shared.timeline.lock(), &self.shared.machine.settings);
        let prediction = prediction.insert(timeline.predict());
        if !settings.is_quiet {
            // A reader that has gone, such as `head`, is no error.
            let _ = write!(std::io::stdout(), "{prediction}");
        }
        let traced = write_file(settings.trace.as_deref(), |file| write_trace(file, &timeline));
        let report = |file: &mut dyn Write| write!(file, "{}", html_report(&timeline, prediction));
        traced.and(write_file(settings.report.as_deref(), report))
    }

    fn clock_at<'a>(&'a self, task: Task<'a>, site: Site) -> Clock<'a> {
        Clock::new(&self.shared.timeline, task, site)
    }

    fn clock<'a>(&'a self, call: Call<'a>) -> Clock<'a> {
        self.clock_at(call.task, call.site())
    }

    fn require_data(&self, call: Call<'_>, span: Span) -> Result<(), Stop> {
        if self.shared.skipped.has_any(span.bytes()) { self.use_marked(call) } else { Ok(()) }
    }

    /// Has the deliveries land at their `arrival`, and waits for that if the call blocks.
    fn send(
        &self,
        call: Call<'_>,
        mut deliveries: Vec<Delivery>,
        is_payload: bool,
        mut arrival: Arrivals,
        completion: Completion,
    ) -> Result<(), Stop> {
        let clock = self.clock(call);
        if completion == Completion::Return {
            clock.reach(arrival)?;
            let written = self.shared.skipped.deliver(deliveries, is_payload);
            written.into_iter().for_each(|bytes| clock.wrote(bytes));
            return Ok(());
        }
        if deliveries.iter().any(|delivery| delivery.uses(&call.core.memory.ub())) {
            self.has_sent_from_ub.set(true);
        }
        let (shared, sessions) = (self.shared.clone(), address_of(&call.core.sessions));
        let mut due: Moment = shared.timeline.lock().earliest(&mut arrival);
        call.task.set_alarm(due.time, move || {
            let mut timeline = shared.timeline.lock();
            timeline.advance_to(due);
            due = timeline.earliest(&mut arrival);
            if due.time > timeline.present().time {
                return Alarm::Postponed(due.time);
            }
            let mut written = shared.skipped.deliver(std::mem::take(&mut deliveries), is_payload);
            written.extend((completion != Completion::Quiet).then_some(sessions..sessions + 1));
            Alarm::Over(written.into_iter().flat_map(|bytes| timeline.watchers_of(bytes)).collect())
        });
        Ok(())
    }

    /// Books a step, as a part of `instruction`.
    fn book(&self, call: Call<'_>, instruction: Intrinsic, step: &Step<'_>) -> Result<(), Stop> {
        let pipe: Option<CorePipe> =
            call.core.launch.kernel.module.has_flags.then(|| step.pipe(call.function.mode));
        self.clock(call).instruct(Label::Operation(Opcode::Intrinsic(instruction)), step, pipe)
    }

    fn enter_simt(clock: Clock<'_>, function: &Function) -> Result<(), Stop> {
        if !function.mode.is_simt() {
            return Ok(());
        }
        clock.set_simt(true);
        clock.sync()
    }
}

impl Executor for Time {
    fn fork(&self) -> Box<dyn Executor> {
        Box::new(Self { shared: self.shared.clone(), has_sent_from_ub: Cell::new(false) })
    }

    fn probes(&self) -> Probes {
        if self.shared.skipped.is_on() { Probes::TimeWithoutData } else { Probes::Time }
    }

    fn allocated(&self, bytes: Range<usize>, _: bool, _: Vec<Range<usize>>) {
        self.shared.skipped.set(bytes, false);
    }

    fn submit(
        &self,
        task: Task<'_>,
        info: &LaunchInfo,
        _: Vec<Token>,
    ) -> Result<Option<Token>, Stop> {
        if let Some(warning) = self.shared.skipped.launch_warning(info.geometry.pe) {
            self.shared.machine.warn(warning);
        }
        let clock = self.clock_at(task, Site::Host(info.site));
        clock.submit(info.geometry.pe, info.name()).map(|()| Some(Token::new(LaunchEnd::new())))
    }

    fn start_launch(&self, task: Task<'_>, launch: &Launch, _: usize) -> usize {
        self.clock_at(task, Site::Host(launch.site)).begin_launch(address_of(launch), launch);
        self.shared.machine.settings.target.chip().cores(launch.kernel.module.kernel().mode)
            as usize
    }

    fn end_launch(&self, task: Task<'_>, launch: &Launch) {
        self.clock_at(task, Site::Host(launch.site)).end_launch(address_of(launch), launch.stream);
        let end: Moment = self.shared.timeline.lock().present();
        launch.token.as_ref().inspect(|token| _ = token.contents::<LaunchEnd>().set(end));
    }

    fn present(&self) -> Option<f64> {
        Some(microseconds(self.shared.timeline.lock().present().time))
    }

    fn reached_at(&self, mark: &Mark) -> Option<f64> {
        let ends = mark.frontier.iter().filter_map(|token| token.contents::<LaunchEnd>().get());
        ends.max().map(|end| microseconds(end.time))
    }

    fn synchronize(&self, task: Task<'_>, host: Actor, mark: &Mark) -> Result<(), Stop> {
        self.clock_at(task, host.site).synchronize(host.party as u32, mark.stream().id)
    }

    fn host_read(&self, _: Task<'_>, host: Actor, read: &HostRead) -> Result<(), Stop> {
        self.shared.skipped.note_host_read(host.party, read.bytes.clone(), host.site);
        Ok(())
    }

    fn write(&self, task: Task<'_>, actor: Actor, bytes: Range<usize>) -> Result<(), Stop> {
        self.shared.skipped.set(bytes.clone(), false);
        self.clock_at(task, actor.site).wrote(bytes);
        Ok(())
    }

    fn reach(&self, task: Task<'_>, core: &Core, milestone: Milestone) -> Result<(), Stop> {
        let (launch, kernel) = (&*core.launch, core.kernel());
        let clock =
            |function: &'static Function| self.clock_at(task, Site::Kernel(&function.location));
        match milestone {
            Milestone::CoreStarts => clock(kernel).take_core(
                address_of(launch),
                kernel.mode,
                core.memory.rings(Home::Local).bytes(),
            )?,
            Milestone::BlockStarts(_) => {
                self.shared.skipped.set(core.memory.ub(), false);
                Self::enter_simt(clock(kernel), kernel)?;
            }
            Milestone::CallStarts(function) => {
                if launch.kernel.module.has_flags {
                    clock(kernel).reach(clock(kernel).turn_of(CorePipe::V))?;
                }
                Self::enter_simt(clock(function), function)?
            }
            Milestone::WarpStarts { function, leader } => clock(function).follow(leader),
            Milestone::WarpEnds(function) => clock(function).sync()?,
            Milestone::CallEnds(function, site) => {
                clock(function).set_simt(false);
                if self.has_sent_from_ub.take() {
                    self.clock_at(task, site).land(Label::Text("the call's end"))?;
                }
            }
            Milestone::BlockEnds => {
                kernel.mode.is_simt().then(|| clock(kernel).set_simt(false));
                clock(kernel).end_block()?;
            }
            Milestone::CoreEnds => {
                if let Some(branch) = clock(kernel).release_core() {
                    core.machine.warn(skipping::branch_warning(branch));
                }
            }
        }
        Ok(())
    }

    fn transfer(&self, call: Call<'_>, transfer: &Transfer) -> Result<bool, Stop> {
        let (clock, label, reads) =
            (self.clock(call), Label::Operation(transfer.opcode), transfer.is_get());
        let [local, remote] =
            if reads { [transfer.to, transfer.from] } else { [transfer.from, transfer.to] };
        let peer = remote.home().peer().expect("one side is on a peer");
        let (mut completion, mut is_payload) = (transfer.completion, transfer.count > 1);
        match completion {
            Completion::Event(_) if transfer.count == 0 => return Ok(true),
            Completion::Event(event) => {
                // The core's own engine holds up the core, and any other only when its queue is full.
                let is_mte = transfer.engine == Engine::Mte;
                let depth = call.core.machine.settings.target.chip().queue_depth;
                completion = if is_mte { Completion::Return } else { completion };
                is_payload = true;
                clock.wait_until(clock.end_of(event, if is_mte { 0 } else { depth }), label)
            }
            _ if transfer.signal.is_some() || (!reads && transfer.count == 1) => clock.release(),
            _ => clock.sync(),
        }?;
        let (changes, bytes) = (fabric::may_change(transfer), transfer.bytes());
        for [_, from] in
            transfer.pieces().take_while(|_| transfer.may_poll() && bytes <= MAX_POLLED_BYTES)
        {
            from.bytes().step_by(size_of::<u32>()).for_each(|address| clock.polled(peer, address));
        }
        let (mover, follows) = (mover(call, transfer.scope, transfer.engine), call.follows());
        let copy = RemoteCopy::new(label, mover, peer, reads, bytes as u64);
        let &Transfer { count, unit, strides, .. } = transfer;
        let copy =
            RemoteCopy { count, unit, strides, local: local.bytes(), completion, follows, ..copy };
        let arrival = clock.start_copy(copy)?;
        self.send(call, transfer.deliveries().collect(), is_payload, arrival, completion)?;
        Ok(changes)
    }

    fn access_word(&self, call: Call<'_>, access: &WordAccess) -> Result<Reply, Stop> {
        let (clock, skipped, atomic) = (self.clock(call), &self.shared.skipped, &access.atomic);
        let (word, label, fetches) =
            (atomic.target, Label::Operation(access.opcode), access.fetches());
        let (peer, brings_skipped) =
            (word.home().peer().unwrap_or(call.pe()), access.marked & call.lanes() != 0);
        if atomic.reply.is_some() {
            if brings_skipped { self.use_marked(call) } else { clock.sync() }?;
            clock.polled(peer, word.address());
            let [arrival, back] = clock.send_word(label, peer, word.len() as u64, true, false);
            self.send(
                call,
                vec![Delivery::Atomic(*atomic)],
                false,
                arrival.into(),
                Completion::Quiet,
            )?;
            clock.defer(back);
            return Ok(Reply { old: word.load(), marked: 0 });
        }
        if atomic.op == AmoOp::Fetch { clock.sync() } else { clock.release() }?;
        let [arrival, back] =
            clock.send_word(label, peer, word.len() as u64, fetches, call.follows());
        clock.reach(arrival)?;
        let (old, was_skipped) = (fabric::apply(atomic), skipped.has_any(word.bytes()));
        skipped.set(word.bytes(), brings_skipped || (was_skipped && atomic.op != AmoOp::Swap));
        if atomic.result(old) != old || brings_skipped {
            clock.wrote(word.bytes());
        }
        if fetches {
            clock.polled(peer, word.address());
            clock.reach(back)?;
        }
        Ok(Reply { old, marked: if was_skipped && fetches { call.lanes() } else { 0 } })
    }

    fn fence(&self, call: Call<'_>, op: SyncOp) -> Result<(), Stop> {
        let clock = self.clock(call);
        let label = Label::Operation(Opcode::Sync(op));
        if matches!(op, SyncOp::ThreadFence | SyncOp::BlockFence) {
            clock.release()
        } else {
            clock.quiet(label)
        }
    }

    fn declare(&self, tile: Span) {
        self.shared.skipped.set(tile.bytes(), false);
    }

    fn order_pipes(&self, call: Call<'_>, op: PipeOp, id: u32) -> Result<(), Stop> {
        self.clock(call).order_pipes(op, id)
    }

    fn depend_on(&self, call: Call<'_>, tensor: &Tensor) -> Result<(), Stop> {
        self.require_data(call, tensor.bounds())
    }

    fn compute(&self, call: Call<'_>, step: &Step<'_>) -> Result<(), Stop> {
        self.book(call, step.instruction, step)?;
        if !self.shared.skipped.admit(step) {
            return Ok(());
        }
        fabric::compute(step).map_err(|error| call.fail(error, ""))
    }

    fn exchange(&self, call: Call<'_>, exchange: &Exchange) -> Result<(), Stop> {
        exchange.chunk_steps(|step| {
            self.shared.skipped.skip(step);
            self.book(call, exchange.instruction, step)
        })?;
        (!self.shared.skipped.is_on()).then(|| fabric::exchange(exchange));
        Ok(())
    }

    fn look(&self, call: Call<'_>, wait: &Wait<'_>) -> Result<Met, Stop> {
        wait.signals.iter().try_for_each(|signal| self.require_data(call, signal.word))?;
        let met = wait.met();
        for signal in wait.signals.iter().filter(|_| !(wait.blocks && met.is_empty())) {
            self.clock(call).polled(call.pe(), signal.word.address());
        }
        Ok(met)
    }

    fn await_event(
        &self,
        call: Call<'_>,
        event: Event,
        ccu: Option<&CcuEnd>,
        blocks: bool,
    ) -> Result<bool, Stop> {
        let clock = self.clock(call);
        if blocks {
            let label = Label::Operation(Opcode::Intrinsic(Intrinsic::Comm(CommOp::WaitEvent)));
            return clock.wait_until(clock.end_of(event, 0), label).map(|()| true);
        }
        self.approach(call, false, true)?;
        let has_arrived = clock.has_reached(clock.end_of(event, 0));
        let watched = ccu.map_or(address_of(&call.core.sessions), |end| address_of(&**end));
        clock.polled(call.pe(), watched);
        Ok(has_arrived && ccu.is_none_or(|end| end.get().is_some()))
    }

    fn meet(&self, call: Call<'_>, meeting: Meeting, gather: Gather<'_>) -> Result<(), Stop> {
        let (clock, label) = (self.clock(call), Label::Text(meeting.op.name()));
        call.core.recruit(call.task);
        if meeting.op == TeamOp::Barrier { clock.quiet(label) } else { clock.release() }?;
        gather().map(|()| clock.resume(label))?;
        if meeting.stage == Stage::Blocks {
            Ok(())
        } else {
            clock.disseminate(label, meeting.roster)
        }
    }

    fn collect(&self, call: Call<'_>, collect: &Collect, exit: Gather<'_>) -> Result<(), Stop> {
        let (clock, skipped) = (self.clock(call), &self.shared.skipped);
        let settings = &self.shared.machine.settings;
        let collector: Collector = match mover(call, collect.scope, Engine::Mte) {
            Mover::Threads(count) => Collector::Threads(count),
            _ => {
                let count: u32 = call.core.launch.cores_of(Some(call.function.mode)) as u32;
                Collector::Cores { count, mte_limit: settings.mte_limit }
            }
        };
        let members = roster(collect.team, settings.pes).map_err(|error| call.fail(error, ""))?;
        clock.collect(collect, members, collector)?;
        let is_computed: bool = skipped.admits_collective(collect);
        let result = is_computed.then(|| fabric::collect(collect));
        exit()?;
        result.inspect(|result| fabric::store(collect.destination, result));
        skipped.set(collect.destination.bytes(), !is_computed);
        clock.wrote(collect.destination.bytes());
        Ok(())
    }

    fn release(&self, call: Call<'_>) -> Result<Option<Token>, Stop> {
        self.clock(call).release().map(|()| None)
    }

    fn await_slot(&self, call: Call<'_>, opcode: Opcode, wait: Gather<'_>) -> Result<(), Stop> {
        let clock = self.clock(call);
        clock.sync().and_then(|()| wait()).map(|()| clock.resume(Label::Operation(opcode)))
    }

    fn recycle(&self, slot: Span) {
        self.declare(slot);
    }

    fn hand_over(&self, call: Call<'_>, handover: Handover<'_>) -> Result<Option<Token>, Stop> {
        let clock = self.clock(call);
        let mut moment: Moment = clock.last_use(handover.memory)?;
        if call.core.launch.kernel.module.has_flags {
            moment = moment.max(clock.turn_of(handover.pipe(call.function.mode, true)));
        }
        Ok(Some(Token::new(moment)))
    }

    /// A 910's wait holds up the whole core, and a 950's only the pipe that needs the slot.
    fn take_over(
        &self,
        call: Call<'_>,
        handover: Handover<'_>,
        tokens: &[Token],
    ) -> Result<(), Stop> {
        let (clock, moment) = (
            self.clock(call),
            tokens.iter().map(|token| *token.contents::<Moment>()).max().unwrap_or_default(),
        );
        if !self.shared.machine.settings.target.chip().has_direct_routes {
            return clock.wait_until(moment, Label::Operation(handover.opcode));
        }
        clock.withhold(handover.memory, moment);
        Ok(())
    }

    /// The root's CCU serves all members at once.
    fn run_ccu(&self, task: Task<'_>, job: &CcuJob, end: &CcuEnd) -> Result<(), Stop> {
        let CcuJob { exchange, launch, root, .. } = job;
        let (clock, pe, skipped) =
            (self.clock_at(task, root.site), launch.geometry.pe, &self.shared.skipped);
        let label = Label::Operation(Opcode::Intrinsic(exchange.instruction));
        let reads = matches!(exchange.op, Collective::Gather | Collective::Reduce(_));
        clock.become_ccu(pe, launch.name());
        clock.copy_all(exchange.members.iter().map(|member| {
            let peer = member.home().peer().unwrap_or(pe);
            RemoteCopy::new(label, Mover::Engine(Engine::Ccu), peer, reads, member.byte_count())
        }))?;
        exchange.steps(|step| {
            skipped.set(step.to.bounds().bytes(), true);
            clock.wrote(step.to.bounds().bytes());
            Ok(())
        })?;
        (!skipped.is_on()).then(|| fabric::exchange(exchange));
        clock.wrote(address_of(&**end)..address_of(&**end) + 1);
        Ok(())
    }

    fn idle(
        &self,
        task: Task<'_>,
        _: &Core,
        site: Site,
        idle: Idle<'_>,
        again: bool,
    ) -> Result<(), Stop> {
        let clock = self.clock_at(task, site);
        match idle {
            Idle::Loop => clock.idle(again),
            Idle::Memory(awaited) => {
                // A write of the same value must not wake the loop, whose own writes would wake others.
                let mut again = again;
                while let Some(ranges) = awaited() {
                    let words =
                        ranges.into_iter().flat_map(|bytes| bytes.step_by(size_of::<u32>()));
                    if !clock.park(
                        words,
                        std::mem::replace(&mut again, true),
                        Label::Text("polling loop"),
                    )? {
                        break;
                    }
                }
                Ok(())
            }
            Idle::Signals(wait) => {
                let addresses = wait.signals.iter().map(|signal| signal.word.address());
                clock.park(addresses, again, Label::Operation(wait.opcode)).map(drop)
            }
            Idle::Ccu(end) => {
                clock.park([address_of(&**end)], again, Label::Text("wait for the CCU")).map(drop)
            }
        }
    }

    fn tick(&self, call: Call<'_>, polls: bool) -> Result<(), Stop> {
        // Each poll is a change of task here.
        call.count_slow_steps(if polls { POLLS_PER_TICK } else { 0 })?;
        self.clock(call).sync()
    }

    fn approach(&self, call: Call<'_>, writes: bool, is_global: bool) -> Result<(), Stop> {
        let clock = self.clock(call);
        if writes {
            clock.release()?;
        }
        is_global.then(|| clock.stall_on_memory());
        clock.sync()
    }

    fn observe(&self, call: Call<'_>, access: &Observation) -> Result<u32, Stop> {
        let Observation { touch, address, values, unwritten, .. } = *access;
        let (clock, lanes, writes) = (self.clock(call), call.lanes(), touch.writes());
        let (bytes, loaded): (Range<usize>, u32) =
            (access.bytes(lanes), self.shared.skipped.follow(access, lanes));
        if let Touch::Load | Touch::Store = touch {
            let is_global = !call.core.memory.ub().contains(&address);
            return clock.access(bytes, writes, is_global, !call.follows()).map(|()| loaded);
        }
        if values[0] != values[1] || (writes && unwritten & lanes != 0) {
            clock.wrote(bytes);
        }
        if let Touch::Poll(_) | Touch::Atomic { is_used: true, .. } = touch {
            clock.polled(call.pe(), address);
        }
        Ok(loaded)
    }

    fn use_marked(&self, call: Call<'_>) -> Result<(), Stop> {
        Err(call.fail(skipping::refusal(), "this depends on it"))
    }

    fn guess(&self, call: Call<'_>, margin: ScalarWork) {
        self.clock(call).note_guess(margin);
    }

    fn spend(&self, warp: &Warp<'_>, instructions: u64) {
        self.clock_at(warp.task, Site::Kernel(&warp.function.location)).spend(instructions);
    }
}
