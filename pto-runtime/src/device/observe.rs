//! Tells the checker what a warp does. Nothing here runs outside check mode.

use std::ops::Range;

use pto_codegen::{Caller, ElementCall, ElementOp, Observation, Stop, Touch, TransferCall};
use pto_ir::chip::WARP_SIZE;
use pto_ir::ir::{
    Access, Amo, AmoOp, AtomicOp, Completion, Constant, Direction, FunctionId, Reply, Scalar, Scope,
};

use super::fabric::{Copy, Delivery, Remote};
use super::in_flight::InFlight;
use super::warp::Warp;
use super::words::{self, Atomic};
use crate::check::{
    Actor, Area, Change, Checker, Effect, Finding, Flow, Home, Signal, Threads, Timing,
};
use crate::facts::ub_allocations;
use crate::site::Site;

/// An update that publishes all that its thread knows, and that no one waits for the old value of.
pub(super) fn signal(
    address: usize,
    home: Home,
    Atomic { op, element, values: [operand, _] }: Atomic,
) -> Signal {
    let change = match op {
        AmoOp::Swap => Change::Set,
        AmoOp::Add if element.is_integer() => Change::Add,
        AmoOp::And => Change::Bits { kept: operand, flipped: 0 },
        AmoOp::Or => Change::Bits { kept: !operand, flipped: operand },
        AmoOp::Xor => Change::Bits { kept: u64::MAX, flipped: operand },
        AmoOp::Add | AmoOp::CompareSwap | AmoOp::Fetch => Change::Exchange,
    };
    Signal { address, element, home, change, is_put: false, fetches: false, needs_fence: false }
}

fn store_of(element: Scalar) -> Atomic {
    Atomic { op: AmoOp::Swap, element, values: [0; 2] }
}

fn fetching(signal: Signal, fetches: bool) -> Signal {
    let change =
        if fetches && signal.change == Change::Set { Change::Exchange } else { signal.change };
    Signal { change, fetches, ..signal }
}

fn written(bytes: Range<usize>, home: Home) -> Flow {
    Flow { to: Area::of_bytes(vec![bytes], home), from: Vec::new(), effect: Effect::Copy }
}

impl Warp<'_> {
    pub(super) fn actor(&self, caller: Caller<'_>) -> Actor {
        let mask = if caller.is_alone { 1 << (caller.thread % WARP_SIZE) } else { caller.lanes };
        let lanes = Threads::Lanes { warp: caller.thread / WARP_SIZE, mask };
        let threads = if self.function().mode.is_simt() { lanes } else { Threads::All };
        Actor { party: self.core.party.get(), threads, site: Site::Kernel(self.location(caller)) }
    }

    #[inline]
    pub(super) fn check<T: Default>(
        &self,
        caller: Caller<'_>,
        news: impl FnOnce(&mut Checker, Actor) -> Finding<T>,
    ) -> Result<T, Stop> {
        self.machine().check(|checker| news(checker, self.actor(caller)))
    }

    /// The threads of `scope` pass a barrier.
    #[inline]
    pub(super) fn observe_barrier(&self, caller: Caller<'_>, scope: Scope) -> Result<(), Stop> {
        self.check(caller, |checker, actor| {
            match scope {
                Scope::Thread => {}
                Scope::Warp => _ = checker.release(actor),
                Scope::Block => _ = checker.release(Actor { threads: Threads::All, ..actor }),
            }
            Ok(())
        })
    }

    pub(super) fn observe_call(
        &self,
        caller: Caller<'_>,
        function: FunctionId,
    ) -> Result<(), Stop> {
        self.check(caller, |checker, actor| {
            let own = ub_allocations(
                &self.core.launch.kernel.module.functions[function],
                self.core.ub().start,
            );
            own.into_iter().for_each(|(_, bytes)| checker.declare(bytes));
            checker.release(actor);
            Ok(())
        })
    }

    pub(super) fn observe_access(
        &self,
        caller: Caller<'_>,
        access: &Observation,
    ) -> Result<u32, Stop> {
        let Observation { touch, element, address, is_run, values, operand, unwritten } = *access;
        let (size, local) = (element.size() as usize, |op| Signal {
            needs_fence: true,
            ..signal(address, Home::Local, Atomic { op, element, values: [operand, 0] })
        });
        let update = match touch {
            Touch::Load => {
                return self
                    .check(caller, |checker, actor| checker.load(actor, address, size, is_run));
            }
            Touch::Store => {
                return self.check(caller, |checker, actor| {
                    checker.store(actor, address, size, is_run, unwritten).map(|()| 0)
                });
            }
            Touch::Poll { flag } => {
                self.check(caller, |checker, actor| {
                    checker.poll(actor, address, Constant::from_bits(element, values[0]), flag)
                })?;
                return self.task.preempt(false).map(|()| 0);
            }
            Touch::Publish => local(AmoOp::Swap),
            Touch::Atomic { op, is_used } => fetching(
                local(match op {
                    AtomicOp::Exch => AmoOp::Swap,
                    AtomicOp::Add | AtomicOp::Sub | AtomicOp::Inc | AtomicOp::Dec => AmoOp::Add,
                    AtomicOp::And => AmoOp::And,
                    AtomicOp::Or => AmoOp::Or,
                    AtomicOp::Xor => AmoOp::Xor,
                    AtomicOp::Min | AtomicOp::Max | AtomicOp::Cas => AmoOp::CompareSwap,
                }),
                is_used,
            ),
        };
        self.check(caller, |checker, actor| {
            let ticket = checker.issue(actor, update, Timing::Blocking, None)?;
            checker.land(ticket, values)
        })?;
        self.task.preempt(values[0] != values[1]).map(|()| 0)
    }

    pub(super) fn note_put(&self, checker: &mut Checker, actor: Actor, home: Home, address: usize) {
        if let (Home::Peer(target), Some(window)) = (home, self.core.launch.window_at(address)) {
            checker.note_put(actor, target, window.start, address);
        }
    }

    /// Does what [`Warp::copy`] does outside check mode.
    #[cold]
    pub(super) fn copy_checked(
        &self,
        caller: Caller<'_>,
        call: &TransferCall<'_>,
        update: Option<(Remote, Atomic)>,
    ) -> Result<(), Stop> {
        let (fabric, home, pieces) =
            (&self.machine().fabric, Home::Peer(call.pe), Vec::from_iter(self.pieces(call)));
        let timing = if call.transfer.completion == Completion::Blocking {
            Timing::Blocking
        } else {
            Timing::NonBlocking
        };
        let area = |start: &dyn Fn(&Copy) -> usize, home| {
            Area::of_bytes(
                pieces.iter().map(|copy| start(copy)..start(copy) + copy.remote.bytes).collect(),
                home,
            )
        };
        let (local, remote) =
            (area(&|copy| copy.local, Home::Local), area(&|copy| fabric.map(copy.remote), home));
        let mut flow = if call.transfer.direction == Direction::Put {
            Flow::copy(remote, local)
        } else {
            Flow::copy(local, remote)
        };

        let (element, first) =
            (call.destination.info.element, flow.to.runs.first().map(|run| run.start));
        let is_word = flow.to.home == home
            && element.is_integer()
            && flow.to.shape[1] == element.size() as usize
            && pieces.len() == 1;
        let word = match (update, first) {
            (Some((target, atomic)), _) => Some(signal(fabric.map(target), home, atomic)),
            (None, Some(address)) if is_word => {
                flow.to.runs.clear();
                Some(Signal { is_put: true, ..signal(address, home, store_of(element)) })
            }
            _ => None,
        };
        let mut ticket = self.check(caller, |checker, actor| {
            first.inspect(|&address| self.note_put(checker, actor, flow.to.home, address));
            match word {
                Some(word) => checker.issue(actor.leader(), word, timing, Some(&flow)).map(Some),
                None => checker.flows(actor.leader(), &[flow], timing, None).map(|()| None),
            }
        })?;
        let mut entries: Vec<_> = pieces
            .into_iter()
            .map(|copy| InFlight::new(copy.into(), ticket.take_if(|_| update.is_none())))
            .collect();
        let is_trailer = !entries.is_empty();
        entries.extend(update.map(|(target, atomic)| InFlight {
            is_trailer,
            ..InFlight::new(Delivery::Atomic { target, atomic, reply: None }, ticket)
        }));
        for entry in entries {
            if timing == Timing::Blocking {
                self.core.deliver(entry)
            } else {
                self.core.issue(self.task, entry)
            }?;
        }
        self.task.preempt(word.is_some())
    }

    /// Does what [`Warp::touch_element`] does outside check mode. Returns the old bits, and
    /// the lanes that load what nothing wrote.
    #[cold]
    pub(super) fn touch_checked(
        &self,
        caller: Caller<'_>,
        call: &ElementCall<'_>,
        target: Remote,
        atomic: Atomic,
    ) -> Result<(u64, u32), Stop> {
        let (address, home, element) =
            (self.machine().fabric.map(target), Home::Peer(call.pe), atomic.element);
        let (bytes, old, update) = (
            address..address + target.bytes,
            words::load(address, element),
            signal(address, home, atomic),
        );
        let timing = if call.fetched.is_some() { Timing::NonBlocking } else { Timing::Blocking };
        let (ticket, unwritten) = self.check(caller, |checker, actor| {
            if atomic.op != AmoOp::Fetch {
                self.note_put(checker, actor, home, address);
            }
            if let Some(fetched) = call.fetched {
                checker.flows(
                    actor,
                    &[written(fetched.address..fetched.address + target.bytes, Home::Local)],
                    timing,
                    None,
                )?;
            }
            let update = match call.op {
                ElementOp::Load(Access::Plain) => {
                    return Ok((None, checker.load(actor, address, target.bytes, false)?));
                }
                ElementOp::Load(Access::Volatile) => {
                    return checker.poll(actor, address, old, None).map(|()| (None, 0));
                }
                ElementOp::Amo(Amo { op: AmoOp::Fetch, .. }) => {
                    return checker
                        .fetch(actor, address, element, home, timing)
                        .map(|()| (None, 0));
                }
                ElementOp::Store(Access::Volatile) => Signal { needs_fence: true, ..update },
                ElementOp::Amo(Amo { reply, .. }) => fetching(update, reply != Reply::Discarded),
                ElementOp::Store(Access::Plain) => {
                    let is_unwritten = call.unwritten & actor.threads.mask() != 0;
                    if is_unwritten || !element.is_integer() {
                        checker.flows(actor, &[written(bytes.clone(), home)], timing, None)?;
                        checker.declare(if is_unwritten { bytes } else { 0..0 });
                        return Ok((None, 0));
                    }
                    Signal { is_put: true, ..update }
                }
            };
            Ok((Some(checker.issue(actor, update, timing, None)?), 0))
        })?;
        let entry = InFlight::new(
            Delivery::Atomic { target, atomic, reply: call.fetched.map(|fetched| fetched.address) },
            ticket,
        );
        if timing == Timing::Blocking {
            self.core.deliver(entry)
        } else {
            self.core.issue(self.task, entry)
        }?;
        self.task.preempt(atomic.result(old.bits()) != old.bits())?;
        Ok((old.bits(), unwritten))
    }
}
