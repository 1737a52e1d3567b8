//! Does in virtual time what a warp asks. Nothing here runs outside time mode.

use std::ops::Range;
use std::sync::Arc;

use pto_codegen::{Caller, ElementCall, ElementOp, Observation, Stop, Touch, TransferCall};
use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{AmoOp, Completion, Direction, Engine, Opcode, Reply, Scope};
use pto_ir::{Code, Diagnostic};

use super::Machine;
use super::fabric::{Delivery, Remote};
use super::rma::MAX_POLLED_BYTES;
use super::warp::Warp;
use super::words::Atomic;
use crate::site::Site;
use crate::timing::{Clock, Haul, Label, Moment, Mover, Proof};

/// Deliveries that arrive together.
pub(super) struct Parcel {
    pub(super) deliveries: Vec<Delivery>,
    /// Whether its copies are payload, which a run without data skips.
    pub(super) is_payload: bool,
}

/// Whether an earlier lane has made the same call.
pub(super) fn follows(caller: Caller<'_>) -> bool {
    caller.is_alone && caller.thread % WARP_SIZE != caller.lanes.trailing_zeros()
}

fn own_lanes(caller: Caller<'_>) -> u32 {
    if caller.is_alone { 1 << (caller.thread % WARP_SIZE) } else { caller.lanes }
}

impl Machine {
    pub(crate) fn is_skipped(&self, bytes: Range<usize>) -> bool {
        self.skipped.as_ref().is_some_and(|skipped| skipped.has_any(bytes))
    }

    pub(crate) fn set_skipped(&self, bytes: Range<usize>, is_skipped: bool) {
        self.skipped.iter().for_each(|skipped| skipped.set(bytes.clone(), is_skipped));
    }

    /// Returns the bytes that have been written.
    fn deliver(&self, Parcel { deliveries, is_payload }: Parcel) -> Vec<Range<usize>> {
        let mut written = Vec::new();
        for delivery in deliveries {
            let [to, from] = self.fabric.sides(&delivery);
            if let Delivery::Atomic { reply: Some(reply), .. } = delivery {
                self.set_skipped(reply..reply + to.len(), self.is_skipped(to.clone()));
            }
            let is_skipped =
                is_payload && self.skipped.is_some() && matches!(delivery, Delivery::Copy(_));
            self.set_skipped(to.clone(), is_skipped || self.is_skipped(from));
            let only_reads = matches!(
                delivery,
                Delivery::Atomic { atomic: Atomic { op: AmoOp::Fetch, .. }, .. }
            );
            written.extend((!only_reads).then_some(to));
            self.fabric.complete((!is_skipped).then_some(delivery));
        }
        written
    }
}

impl<'a> Warp<'a> {
    /// `None` unless in time mode.
    #[inline]
    pub(super) fn clock(&self, caller: Caller<'_>) -> Option<Clock<'a>> {
        self.machine()
            .timeline
            .as_ref()
            .map(|timeline| Clock::new(timeline, self.task, Site::Kernel(self.location(caller))))
    }

    pub(super) fn refuse_skipped(&self, caller: Caller<'_>) -> Stop {
        let error = Diagnostic::new(
            Code::SkippedData,
            "the kernel's course depends on data that was skipped",
        )
        .note(
            "`--no-data` skips tile instructions, collectives, and copies of more than one element",
        )
        .help("predict this kernel with its data, or send what it decides by with `p` or a signal");
        self.fail(caller, error, "this depends on it")
    }

    pub(super) fn require_data(&self, caller: Caller<'_>, bytes: Range<usize>) -> Result<(), Stop> {
        if self.machine().is_skipped(bytes) { Err(self.refuse_skipped(caller)) } else { Ok(()) }
    }

    /// Has the parcel arrive at `moment`, and waits for that if the call's return is the proof.
    pub(super) fn send(
        &self,
        clock: Clock<'_>,
        parcel: Parcel,
        moment: Moment,
        proof: Proof,
    ) -> Result<(), Stop> {
        if let Proof::Return = proof {
            clock.reach(moment)?;
            self.machine().deliver(parcel).into_iter().for_each(|bytes| clock.wrote(bytes));
            return Ok(());
        }
        if parcel
            .deliveries
            .iter()
            .filter_map(Delivery::local)
            .any(|local| self.core.ub().contains(&local))
        {
            self.core.has_sent_from_ub.set(true);
        }
        let (machine, queues) = (Arc::clone(&self.core.launch.machine), self.core.queues.address());
        self.task.set_alarm(moment.time, move || {
            let mut written = machine.deliver(parcel);
            written.extend(matches!(proof, Proof::Event { .. }).then_some(queues..queues + 1));
            let mut timeline = machine.timeline.as_ref().expect("this is time mode").lock();
            timeline.ring(moment);
            written.into_iter().flat_map(|bytes| timeline.watchers_of(bytes)).collect()
        });
        Ok(())
    }

    pub(super) fn mover(&self, scope: Scope, engine: Engine) -> Mover {
        match scope {
            _ if !self.function().mode.is_simt() => Mover::Engine(engine),
            Scope::Thread => Mover::Threads(1),
            Scope::Warp => Mover::Threads(WARP_SIZE),
            Scope::Block => Mover::Threads(self.threads.geometry.threads.iter().product()),
        }
    }

    /// Does what [`Warp::copy`] does in run mode. Returns whether memory may change.
    #[cold]
    pub(super) fn copy_timed(
        &self,
        clock: Clock<'_>,
        caller: Caller<'_>,
        call: &TransferCall<'_>,
        update: Option<(Remote, Atomic)>,
    ) -> Result<bool, Stop> {
        let (transfer, fabric) = (call.transfer, &self.machine().fabric);
        let (reads, bytes) = (
            transfer.direction == Direction::Get,
            call.count * u64::from(transfer.unit.size(call.source.info.element)),
        );
        if update.is_some() || !reads && call.count == 1 { clock.release() } else { clock.sync() }?;
        let (pieces, changes) = (Vec::from_iter(self.pieces(call)), self.may_change(call));
        for copy in pieces.iter().filter(|_| reads && bytes <= MAX_POLLED_BYTES as u64) {
            let start = fabric.map(copy.remote);
            (start..start + copy.remote.bytes)
                .step_by(4)
                .for_each(|address| clock.polled(call.pe, address));
        }
        let proof =
            if transfer.completion == Completion::Blocking { Proof::Return } else { Proof::Quiet };
        let done = clock.haul(Haul {
            label: Label::Operation(Opcode::Transfer(transfer)),
            mover: self.mover(transfer.scope, call.engine),
            local: pieces
                .first()
                .zip(pieces.last())
                .map_or(0..0, |(first, last)| first.local..last.local + last.remote.bytes),
            follows: follows(caller),
            peer: call.pe,
            reads,
            bytes,
            proof,
        })?;
        let update =
            update.map(|(target, atomic)| Delivery::Atomic { target, atomic, reply: None });
        let deliveries = pieces.into_iter().map(Delivery::Copy).chain(update).collect();
        self.send(clock, Parcel { deliveries, is_payload: call.count > 1 }, done, proof)
            .map(|()| changes)
    }

    /// Does what [`Warp::touch_element`] does in run mode. Returns the old bits, and the lanes that load skipped data.
    #[cold]
    pub(super) fn touch_timed(
        &self,
        clock: Clock<'_>,
        caller: Caller<'_>,
        call: &ElementCall<'_>,
        target: Remote,
        atomic: Atomic,
    ) -> Result<(u64, u32), Stop> {
        let (opcode, fetches) = match call.op {
            ElementOp::Load(_) => (Opcode::GetValue, true),
            ElementOp::Store(_) => (Opcode::PutValue, false),
            ElementOp::Amo(amo) => (Opcode::Amo(amo), amo.reply != Reply::Discarded),
        };
        let (machine, address) = (self.machine(), self.machine().fabric.map(target));
        let (bytes, label) = (address..address + target.bytes, Label::Operation(opcode));
        let brings_skipped = call.unwritten & own_lanes(caller) != 0;
        if let Some(fetched) = call.fetched {
            if brings_skipped {
                return Err(self.refuse_skipped(caller));
            }
            clock.sync()?;
            clock.polled(call.pe, address);
            let [arrival, back] = clock.send_word(label, call.pe, target.bytes as u64, true, false);
            let deliveries =
                vec![Delivery::Atomic { target, atomic, reply: Some(fetched.address) }];
            self.send(clock, Parcel { deliveries, is_payload: false }, arrival, Proof::Quiet)?;
            clock.defer(back);
            return Ok((machine.fabric.apply(target, Atomic { op: AmoOp::Fetch, ..atomic }), 0));
        }
        if atomic.op == AmoOp::Fetch { clock.sync() } else { clock.release() }?;
        let [arrival, back] =
            clock.send_word(label, call.pe, target.bytes as u64, fetches, follows(caller));
        clock.reach(arrival)?;
        let (old, was_skipped) =
            (machine.fabric.apply(target, atomic), machine.is_skipped(bytes.clone()));
        machine
            .set_skipped(bytes.clone(), brings_skipped || was_skipped && atomic.op != AmoOp::Swap);
        if atomic.result(old) != old || brings_skipped {
            clock.wrote(bytes);
        }
        if fetches {
            clock.polled(call.pe, address);
            clock.reach(back)?;
        }
        Ok((old, if was_skipped && fetches { own_lanes(caller) } else { 0 }))
    }

    /// Returns the lanes that load skipped data.
    pub(super) fn time_access(
        &self,
        clock: Clock<'_>,
        caller: Caller<'_>,
        access: &Observation,
    ) -> Result<u32, Stop> {
        let Observation { touch, element, address, is_run, values, unwritten, operand: _ } =
            *access;
        let (size, lanes) = (element.size() as usize, own_lanes(caller));
        let of_lane = |lane: u32| {
            let start = if is_run { address + lane as usize * size } else { address };
            start..start + size
        };
        let bytes = of_lane(lanes.trailing_zeros()).start..of_lane(lanes.ilog2()).end;
        let (machine, writes) =
            (self.machine(), !matches!(touch, Touch::Load | Touch::Poll { .. }));
        let each = || (0..WARP_SIZE).filter(|lane| lanes >> lane & 1 == 1);
        let skipped = match machine.is_skipped(bytes.clone()) {
            true => each()
                .filter(|&lane| machine.is_skipped(of_lane(lane)))
                .fold(0, |all, lane| all | 1 << lane),
            false => 0,
        };
        let overwrites = matches!(touch, Touch::Store | Touch::Publish);
        if writes && (skipped | unwritten) & lanes != 0 {
            let marks = if overwrites { unwritten } else { unwritten | skipped };
            each().for_each(|lane| machine.set_skipped(of_lane(lane), marks >> lane & 1 == 1));
        }
        if let Touch::Load | Touch::Store = touch {
            clock.access(bytes, writes, !self.core.ub().contains(&address), !follows(caller))?;
        } else {
            if values[0] != values[1] || writes && unwritten & lanes != 0 {
                clock.wrote(bytes);
            }
            if let Touch::Poll { .. } | Touch::Atomic { is_used: true, .. } = touch {
                clock.polled(self.threads.geometry.pe, address);
            }
        }
        Ok(if overwrites { 0 } else { skipped })
    }
}
