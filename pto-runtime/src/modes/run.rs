//! Run mode: results at full speed.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::sync::atomic::{Ordering, fence};

use pto_codegen::{Probes, Stop};
use pto_ir::ir::{AmoOp, Opcode, SyncOp};

use super::chip_rules::{self, ChipRules};
use super::in_flight::{Deferring, InFlight};
use crate::action::{
    Atomic, Collect, Completion, Delivery, Event, Exchange, Handover, Meeting, Met, Step, Token,
    Transfer, Wait, WordAccess,
};
use crate::device::{
    Call, CcuEnd, CcuJob, Core, Describe, Executor, Gather, Idle, Launch, Milestone, Reply,
};
use crate::fabric;
use crate::scheduler::Task;
use crate::site::Site;

pub(super) struct Run {
    in_flight: RefCell<Vec<InFlight<()>>>,
    /// Set only if the run is exported for Ascend, which must refuse what the chip would.
    chip_rules: Option<ChipRules>,
}

impl Run {
    pub(super) fn new(applies_chip_rules: bool) -> Self {
        Self {
            in_flight: RefCell::default(),
            chip_rules: applies_chip_rules.then(ChipRules::default),
        }
    }
}

impl Deferring for Run {
    type Note = ();

    fn in_flight(&self) -> &RefCell<Vec<InFlight<()>>> {
        &self.in_flight
    }

    #[inline]
    fn deliver(
        &self,
        _: Task<'_>,
        entries: impl Iterator<Item = InFlight<()>>,
        _: bool,
    ) -> Result<(), Stop> {
        fabric::deliver(entries.map(|entry| entry.delivery));
        Ok(())
    }

    fn land_due(&self, task: Task<'_>, events: RangeInclusive<u64>) -> Result<(), Stop> {
        let mut in_flight = self.in_flight.borrow_mut();
        self.deliver(task, in_flight.extract_if(.., |entry| events.contains(&entry.event)), true)
    }
}

impl Executor for Run {
    fn fork(&self) -> Box<dyn Executor> {
        Box::new(Self::new(self.chip_rules.is_some()))
    }

    fn inspect(&self, call: Call<'_>, intrinsic: &Describe<'_>) {
        self.chip_rules.as_ref().inspect(|rules| rules.check_intrinsic(call, intrinsic));
    }

    fn probes(&self) -> Probes {
        Probes::None
    }

    /// One core for each worker keeps the host busy. More join only when a block waits.
    fn start_launch(&self, _: Task<'_>, _: &Launch, workers: usize) -> usize {
        workers
    }

    fn reach(&self, task: Task<'_>, core: &Core, milestone: Milestone) -> Result<(), Stop> {
        self.land_at(task, core, milestone)
    }

    fn transfer(&self, call: Call<'_>, transfer: &Transfer) -> Result<bool, Stop> {
        self.chip_rules.as_ref().inspect(|_| chip_rules::check_transfer(call, transfer));
        let blocks = transfer.completion == Completion::Return;
        self.land_before(call.task, transfer.signal.as_ref().filter(|_| blocks))?;
        let changes = fabric::may_change(transfer);
        let entries = transfer.deliveries().map(|delivery| InFlight::new(delivery, ()));
        self.send(call, transfer, entries).map(|()| changes)
    }

    fn access_word(&self, call: Call<'_>, access: &WordAccess) -> Result<Reply, Stop> {
        let atomic = &access.atomic;
        self.land_before(call.task, Some(atomic))?;
        if atomic.reply.is_none() {
            return Ok(Reply { old: fabric::apply(atomic), marked: 0 });
        }
        self.issue(call.task, InFlight::new(Delivery::Atomic(*atomic), ()))?;
        Ok(Reply { old: fabric::apply(&Atomic { op: AmoOp::Fetch, ..*atomic }), marked: 0 })
    }

    /// Landing is more than the fences promise, and the simplest way to keep their order.
    fn fence(&self, call: Call<'_>, _: SyncOp) -> Result<(), Stop> {
        self.land_all(call.task).map(|()| fence(Ordering::SeqCst))
    }

    fn compute(&self, call: Call<'_>, step: &Step<'_>) -> Result<(), Stop> {
        fabric::compute(step).map_err(|error| call.fail(error, ""))
    }

    fn exchange(&self, _: Call<'_>, exchange: &Exchange) -> Result<(), Stop> {
        fabric::exchange(exchange);
        Ok(())
    }

    fn look(&self, _: Call<'_>, wait: &Wait<'_>) -> Result<Met, Stop> {
        Ok(wait.met())
    }

    fn await_event(
        &self,
        call: Call<'_>,
        event: Event,
        ccu: Option<&CcuEnd>,
        blocks: bool,
    ) -> Result<bool, Stop> {
        self.land_event(call.task, event, ccu, blocks)
    }

    fn meet(&self, call: Call<'_>, _: Meeting, gather: Gather<'_>) -> Result<(), Stop> {
        self.stall(call.task, call.core).and_then(|()| gather())
    }

    fn collect(&self, _: Call<'_>, collect: &Collect, exit: Gather<'_>) -> Result<(), Stop> {
        let result = fabric::collect(collect);
        exit().map(|()| fabric::store(collect.destination, &result))
    }

    fn await_slot(&self, call: Call<'_>, _: Opcode, wait: Gather<'_>) -> Result<(), Stop> {
        self.land_all(call.task).and_then(|()| wait())
    }

    /// The other side may call `quiet` for this core's transfers, but cannot reach them.
    fn hand_over(&self, call: Call<'_>, _: Handover<'_>) -> Result<Option<Token>, Stop> {
        self.land_all(call.task).map(|()| None)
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
}
