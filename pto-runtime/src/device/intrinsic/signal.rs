//! `tnotify`, and every wait and test.

use pto_ir::ir::{Quantifier, Scalar, Type, Update, Watch};
use smallvec::SmallVec;

use super::Outcome;
use super::operands::Instruction;
use crate::check::{Condition, Home, Timing};
use crate::device::observe::signal;
use crate::device::timed::follows;
use crate::device::words::{self, Atomic};

/// One signal that is watched.
#[derive(Clone, Copy)]
struct Signal {
    /// Its position among all that were given.
    index: usize,
    address: usize,
    condition: Condition,
}

impl Signal {
    /// Its bits, if they meet the condition.
    fn met(&self) -> Option<u64> {
        Some(words::load(self.address, self.condition.value.scalar()).bits())
            .filter(|&bits| self.condition.holds(bits))
    }
}

/// Signals that meet their conditions, with their bits.
type Met = SmallVec<[(Signal, u64); 1]>;

impl Instruction<'_> {
    pub(super) fn notify(&mut self, update: Update) -> Outcome {
        let (word, warp) = (self.view().first(1, "`tnotify`")?, self.warp);
        let (atomic, remote) = (
            Atomic { op: update.into(), element: word.element, values: [self.word(), 0] },
            self.remote(&word),
        );
        let (address, home) = remote.map_or((word.address as usize, Home::Local), |target| {
            (warp.machine().fabric.map(target), Home::Peer(target.pe))
        });
        warp.core.land_before_signal(warp.task)?;
        let (clock, bytes) = (self.clock(), address..address + word.element.size() as usize);
        if let Some(clock) = clock {
            clock.release()?;
            let peer = remote.map_or(warp.threads.geometry.pe, |target| target.pe);
            clock.reach(
                clock.send_word(
                    self.label(),
                    peer,
                    bytes.len() as u64,
                    false,
                    follows(self.caller),
                )[0],
            )?;
            warp.machine().set_skipped(
                bytes.clone(),
                update == Update::Add && warp.machine().is_skipped(bytes.clone()),
            );
            clock.wrote(bytes);
        }
        let old = remote.map_or_else(
            || atomic.apply(address),
            |target| warp.machine().fabric.apply(target, atomic),
        );
        warp.note_write(self.caller, address, Some(atomic.result(old)));
        warp.check(self.caller, |checker, actor| {
            warp.note_put(checker, actor, home, address);
            if update == Update::Set {
                checker.note_notify(actor, address);
            }
            let ticket =
                checker.issue(actor, signal(address, home, atomic), Timing::Blocking, None)?;
            checker.land(ticket, [old, atomic.result(old)])
        })?;
        Ok(warp.task.preempt(true)?)
    }

    pub(super) fn watch(&mut self, watch: Watch) -> Outcome<u64> {
        let Watch { blocks, quantifier, comparison } = watch;
        let (mut signals, purpose) = (self.view(), if blocks { "the wait" } else { "the test" });
        if quantifier == Quantifier::First {
            signals = signals.first(1, purpose)?;
        }
        // The address of element `n` of the next operand, which has one for each signal.
        let alongside = |this: &mut Self| -> Outcome<_> {
            let buffer = this.view().first(signals.layout.len() as u128, purpose)?;
            Ok(move |n: usize| buffer.address as usize + n * buffer.element.size() as usize)
        };
        let common = matches!(self.peek(), Some(Type::Scalar(_))).then(|| self.scalar());
        let each = common.is_none().then(|| alongside(self)).transpose()?;
        let indices = (quantifier == Quantifier::Some).then(|| alongside(self)).transpose()?;
        let mask = self.peek().map(|_| alongside(self)).transpose()?;
        if let Some(clock) = self.clock().filter(|_| !follows(self.caller)) {
            clock.stall_on_memory();
            clock.sync()?;
        }
        let watched: SmallVec<[_; 1]> = (self.tensor(&signals).solid().addresses().enumerate())
            .filter(|&(n, _)| mask.is_none_or(|mask| words::load(mask(n), Scalar::I32).bits() == 0))
            .map(|(index, address)| {
                let own = each.map(|values| words::load(values(index), signals.element));
                Signal {
                    index,
                    address,
                    condition: Condition {
                        comparison,
                        value: own.or(common).expect("it is one or the other"),
                    },
                }
            })
            .collect();
        let bytes = |address: usize, element: Scalar, count: usize| {
            (address, element.size() as usize * count)
        };
        let inputs =
            [each.map(|each| (each(0), signals.element)), mask.map(|mask| (mask(0), Scalar::I32))];
        for (address, element) in inputs.into_iter().flatten() {
            let (address, size) = bytes(address, element, signals.layout.len());
            self.warp.require_data(self.caller, address..address + size)?;
            self.warp.check(self.caller, |checker, actor| {
                checker.read(actor, address..address + size)
            })?;
        }

        let mut met = Met::new();
        let is_done = match quantifier {
            Quantifier::First | Quantifier::All => {
                // A test that fails proves nothing, so then only the signal that it fails on is looked at.
                let failure = watched.iter().find(|signal| !blocks && signal.met().is_none());
                for signal in failure.map_or(&watched[..], std::slice::from_ref).chunks(1) {
                    met.extend(self.look(signal, blocks, 1)?);
                }
                met.len() == watched.len()
            }
            Quantifier::Any | Quantifier::Some => {
                met = self.look(
                    &watched,
                    blocks,
                    if quantifier == Quantifier::Any { 1 } else { usize::MAX },
                )?;
                true
            }
        };
        Ok(match quantifier {
            Quantifier::First if blocks => met[0].1,
            Quantifier::First | Quantifier::All => is_done.into(),
            Quantifier::Any => met.first().map_or(u64::MAX, |(signal, _)| signal.index as u64),
            Quantifier::Some => {
                let slot = indices.expect("it was decoded");
                met.iter().enumerate().for_each(|(n, (signal, _))| {
                    words::store(slot(n), Scalar::Usize, signal.index as u64)
                });
                let (address, size) = bytes(slot(0), Scalar::Usize, met.len());
                self.warp.machine().set_skipped(address..address + size, false);
                self.warp.check(self.caller, |checker, actor| {
                    checker.store(actor, address, size, false, 0)
                })?;
                met.len() as u64
            }
        })
    }

    /// Up to `most` of the signals that meet their conditions. If it `blocks`, at least one.
    fn look(&self, signals: &[Signal], blocks: bool, most: usize) -> Outcome<Met> {
        let Some(first) = signals.first() else { return Ok(Met::new()) };
        let (warp, element) = (self.warp, first.condition.value.scalar());
        let seen = || {
            Met::from_iter(
                signals.iter().filter_map(|signal| Some((*signal, signal.met()?))).take(most),
            )
        };
        let (mut met, mut again) = (seen(), false);
        let (clock, addresses) = (self.clock(), || signals.iter().map(|signal| signal.address));
        let outcome = loop {
            if clock.is_some() {
                addresses().try_for_each(|address| {
                    warp.require_data(self.caller, address..address + element.size() as usize)
                })?;
            }
            if !met.is_empty() && warp.task.waits_linger() {
                // The second turn lets the waits that end in the first send their own signals.
                let lingered = warp
                    .core
                    .stall(warp.task)
                    .and_then(|()| warp.task.linger())
                    .and_then(|()| warp.task.linger());
                lingered?;
                met = seen();
            }
            if !met.is_empty() || !blocks {
                break Ok(());
            }
            let again = std::mem::replace(&mut again, true);
            let woken = match clock {
                Some(clock) => clock.park(addresses(), again, self.label()),
                None => warp.core.stall(warp.task).and_then(|()| warp.task.idle(again)),
            };
            if woken.is_err() {
                break woken;
            }
            met = seen();
        };
        let others = if signals.len() > 1 { " or a later one" } else { "" };
        outcome.map_err(|_| {
            warp.abandon_word(self.caller, first.address, element, Some((first.condition, others)))
        })?;
        if let Some(clock) = clock {
            addresses().for_each(|address| clock.polled(warp.threads.geometry.pe, address));
        }
        if met.is_empty() {
            warp.polled.set(Some((first.address, element)));
        }
        warp.check(self.caller, |checker, actor| {
            let needs_it = blocks && signals.len() == 1;
            met.iter().try_for_each(|(signal, bits)| {
                checker.satisfied(actor, signal.address, signal.condition, *bits, needs_it)
            })
        })?;
        warp.task.preempt(false)?;
        Ok(met)
    }
}
