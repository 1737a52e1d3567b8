//! Signals, atomics, volatile accesses and waits: the operations on one word that order others.

use std::ops::Range;

use pto_ir::Diagnostic;
use pto_ir::ir::{AmoOp, AtomicOp, Constant, Scalar};

use super::area::Flow;
use super::checker::Checker;
use super::contents::State;
use super::event::{Accessors, Kind, Landing, LastWait, Observer, Proof};
use super::flow::Issue;
use super::history::{Change, Update, Word};
use super::report::{self, Finding};
use super::shadow::Access;
use crate::action::{Actor, Atomic, Completion, Condition};
use crate::memory::{Home, Span};

/// An update of one word.
#[derive(Clone, Copy)]
pub(crate) struct Signal {
    pub(crate) address: usize,
    pub(crate) element: Scalar,
    pub(crate) home: Home,
    pub(crate) change: Change,
    /// Whether it is a put of one element, and no atomic.
    pub(crate) is_put: bool,
    /// Whether the kernel gets the old value.
    pub(crate) fetches: bool,
    /// Whether it publishes only what a `thread_fence` precedes.
    pub(crate) needs_fence: bool,
}

impl Signal {
    /// An update that publishes all that its thread knows, and whose old value no one gets.
    fn new(address: usize, home: Home, element: Scalar, op: AmoOp, operand: u64) -> Self {
        let change = match op {
            AmoOp::Swap => Change::Set,
            AmoOp::Add if element.is_integer() => Change::Add,
            AmoOp::And => Change::Bits { kept: operand, flipped: 0 },
            AmoOp::Or => Change::Bits { kept: !operand, flipped: operand },
            AmoOp::Xor => Change::Bits { kept: u64::MAX, flipped: operand },
            AmoOp::Add | AmoOp::CompareSwap | AmoOp::Fetch => Change::Exchange,
        };
        Self { address, element, home, change, is_put: false, fetches: false, needs_fence: false }
    }

    pub(crate) fn of(&Atomic { target, element, op, values, .. }: &Atomic) -> Self {
        Self::new(target.address(), target.home(), element, op, values[0])
    }

    /// A put of one integer.
    pub(crate) fn put(word: Span, element: Scalar) -> Self {
        Self { is_put: true, ..Self::new(word.address(), word.home(), element, AmoOp::Swap, 0) }
    }

    /// A local atomic. A volatile store is an exchange whose old value no one gets.
    pub(crate) fn local(address: usize, element: Scalar, op: AtomicOp, operand: u64) -> Self {
        let op = match op {
            AtomicOp::Exch => AmoOp::Swap,
            AtomicOp::Add | AtomicOp::Sub | AtomicOp::Inc | AtomicOp::Dec => AmoOp::Add,
            AtomicOp::And => AmoOp::And,
            AtomicOp::Or => AmoOp::Or,
            AtomicOp::Xor => AmoOp::Xor,
            AtomicOp::Min | AtomicOp::Max | AtomicOp::Cas => AmoOp::CompareSwap,
        };
        Self { needs_fence: true, ..Self::new(address, Home::Local, element, op, operand) }
    }

    pub(crate) fn fetching(self, fetches: bool) -> Self {
        let change =
            if fetches && self.change == Change::Set { Change::Exchange } else { self.change };
        Self { change, fetches, ..self }
    }

    fn bytes(&self) -> Range<usize> {
        word_bytes(self.address, self.element)
    }
}

fn word_bytes(address: usize, element: Scalar) -> Range<usize> {
    address..address + element.size() as usize
}

/// An update that has been issued, and has yet to land.
pub(crate) struct PendingUpdate {
    signal: Signal,
    actor: Actor,
    was_written: bool,
    /// `None` if no one can learn anything from it.
    update: Option<Update>,
}

impl Checker {
    fn word(&mut self, address: usize, element: Scalar) -> Option<&mut Word> {
        self.words.get_mut(&address).filter(|word| u32::from(word.size) == element.size())
    }

    /// One thread issues an update, after the payload that it proves.
    pub(crate) fn issue(
        &mut self,
        actor: Actor,
        signal: Signal,
        completion: Completion,
        payload: Option<&Flow>,
    ) -> Finding<PendingUpdate> {
        let Signal { address, element, home, change, is_put, fetches, needs_fence } = signal;
        let (thread, was_written) =
            (actor.threads.first(), self.contents.is_written(signal.bytes()));
        let kind =
            if is_put { Kind::WordWrite } else { Kind::Atomic { element, writes: true, fetches } };
        if fetches && completion == Completion::Return {
            self.acquire_atomically(actor, kind, address, element, home)?;
        } else if change != Change::Set {
            self.require_written(actor, signal.bytes());
        }
        let [reading, writing] = match (fetches, completion) {
            (true, Completion::Return) => [Landing::AtOnce; 2],
            _ => self.landings(actor, completion, home),
        };
        let group = &mut self.groups[actor.party];
        let (view, origin) = (group.view(thread), group.origin(actor.site));
        let delivers_to = home.peer();
        let is_tracked =
            !needs_fence || !view.fenced.is_empty() || self.words.contains_key(&address);
        let observer = Observer { clock: &view.clock, origin: &origin, delivers_to };
        let slot = (is_tracked && (needs_fence || writing != Landing::AtOnce)).then(|| {
            group.take_slot(observer, thread, needs_fence.then_some(&view.fenced), address)
        });
        if let Some(payload) = payload {
            self.flow(actor, payload, Issue { clock: &view.clock, reading, writing, slot })?;
        }

        let group = &mut self.groups[actor.party];
        let event = group.event(actor.site, actor.threads, kind, writing, slot);
        if slot.is_some() {
            group.occupy_slot(event.clone(), thread, address);
        }
        if is_tracked {
            group.release(actor.threads);
        }
        self.shadow.advance(!is_tracked);
        self.touch_together(actor, &event, &view.clock, delivers_to, signal.bytes())?;
        if completion != Completion::Return {
            self.shadow.set_in_flight(signal.bytes(), true);
        }
        self.contents.set(signal.bytes(), State::Written);
        self.coverage.synchronisations += 1;

        let target = delivers_to.unwrap_or(origin.execution.pe);
        let late_target =
            self.pes[origin.execution.pe as usize].late_targets.contains(&target).then_some(target);
        let fenced = needs_fence.then_some(view.fenced);
        let update = Update {
            event,
            clock: view.clock,
            fenced,
            values: [0; 2],
            thread,
            late_target,
            delivers_to,
            change,
        };
        Ok(PendingUpdate { signal, actor, was_written, update: is_tracked.then_some(update) })
    }

    /// The update has changed the word from the first value to the second.
    pub(crate) fn land(&mut self, pending: PendingUpdate, values: [u64; 2]) -> Finding {
        let PendingUpdate {
            signal: Signal { address, element, change, fetches, .. },
            actor,
            was_written,
            update,
        } = pending;
        let Some(update) = update else { return Ok(()) };
        if fetches && update.event.landing != Landing::AtOnce {
            self.acquire_word(actor, address, element);
        }
        // A compare-and-swap that fails tells no one anything.
        if change == Change::Exchange && values[0] == values[1] {
            return Ok(());
        }
        if self.word(address, element).is_none() {
            self.words.insert(address, Word::new(element.size() as u8, was_written));
        }
        let word = self.word(address, element).expect("it was just made");
        word.append(Update { values, ..update })
            .map_err(|miss| report::miss(&miss, address, &self.groups[actor.party].ub))
    }

    /// What an atomic reads cannot excuse a race of its own: it might have come earlier.
    fn acquire_atomically(
        &mut self,
        actor: Actor,
        kind: Kind,
        address: usize,
        element: Scalar,
        home: Home,
    ) -> Finding {
        let (group, bytes) = (&mut self.groups[actor.party], word_bytes(address, element));
        let event = &group.event(actor.site, actor.threads, kind, Landing::AtOnce, None);
        let view = group.view(actor.threads.first());
        let observer =
            Observer { clock: &view.clock, origin: &event.origin, delivers_to: home.peer() };
        let access = Access { event, who: Accessors::together(actor.threads), observer };
        if let Some(race) = self.shadow.race_at(&access, bytes.clone()) {
            return Err(report::race(&self.shadow, &race, &access, bytes, &group.ub));
        }
        self.acquire_word(actor, address, element);
        Ok(())
    }

    /// The actor is ordered after the update whose value it has read.
    fn acquire_word(&mut self, actor: Actor, address: usize, element: Scalar) {
        self.require_word(actor, address, element);
        let news = self.word(address, element).map(Word::read).unwrap_or_default();
        let group = &mut self.groups[actor.party];
        group.learn(actor.threads, &news);
        if group.last_wait().is_none_or(|last| last.site != actor.site) {
            group.set_last_wait(LastWait { site: actor.site, proof: Proof::Polled });
        }
    }

    /// The actor depends on the word's value.
    fn require_word(&mut self, actor: Actor, address: usize, element: Scalar) {
        self.require_written(actor, word_bytes(address, element));
        let Some(word) = self.words.get(&address).filter(|word| !word.was_written) else { return };
        let (group, thread) = (&self.groups[actor.party], actor.threads.first());
        let (view, origin) = (group.view(thread), group.origin(actor.site));
        if !word.is_written_for(
            Observer { clock: &view.clock, origin: &origin, delivers_to: None },
            thread,
        ) {
            self.suspect(actor, word_bytes(address, element));
        }
    }

    /// A volatile load, of which the kernel may take the bits `flag` for a flag.
    pub(crate) fn poll(
        &mut self,
        actor: Actor,
        address: usize,
        value: Constant,
        flag: Option<u64>,
    ) -> Finding {
        if let Some(mask) = flag {
            let (group, thread) = (&mut self.groups[actor.party], actor.threads.first());
            let event = group.event(actor.site, actor.threads, Kind::Poll, Landing::AtOnce, None);
            self.packets.polled(
                address,
                (event, thread),
                &group.view(thread).clock,
                value.bits() & mask,
            )?;
        }
        self.acquire_word(actor, address, value.scalar());
        self.shadow.advance(false);
        self.coverage.synchronisations += 1;
        self.touch_in_sets(actor, Kind::Poll, word_bytes(address, value.scalar()))
    }

    /// An atomic read by one thread. A non-blocking one tells nothing.
    pub(crate) fn fetch(
        &mut self,
        actor: Actor,
        address: usize,
        element: Scalar,
        home: Home,
        completion: Completion,
    ) -> Finding {
        let kind = Kind::Atomic { element, writes: false, fetches: true };
        if completion == Completion::Return {
            self.acquire_atomically(actor, kind, address, element, home)?;
        }
        let landing = self.landings(actor, completion, Home::Local)[0];
        let group = &mut self.groups[actor.party];
        let (event, view) = (
            group.event(actor.site, actor.threads, kind, landing, None),
            group.view(actor.threads.first()),
        );
        self.shadow.advance(false);
        self.coverage.synchronisations += 1;
        let delivers_to = home.peer();
        self.touch_together(actor, &event, &view.clock, delivers_to, word_bytes(address, element))
    }

    /// A wait or a test has found the condition true of `present`. `needs_it` says that it would have
    /// waited for ever otherwise.
    pub(crate) fn satisfied(
        &mut self,
        actor: Actor,
        address: usize,
        condition: Condition,
        present: u64,
        needs_it: bool,
    ) -> Finding {
        let element = condition.value.scalar();
        self.require_word(actor, address, element);
        let (origin, mut proof) = (self.groups[actor.party].origin(actor.site), Proof::Stale(None));
        for (threads, view) in self.groups[actor.party].views(actor.threads) {
            let Some(word) = self.word(address, element) else { break };
            let observer = Observer { clock: &view.clock, origin: &origin, delivers_to: None };
            let clock;
            (clock, proof) = word.prove(observer, threads.first(), condition);
            self.groups[actor.party].learn(threads, &clock);
        }
        if let (Proof::Stale(None), Some((write, _))) = (&proof, self.shadow.last_write(address)) {
            let is_anonymous = matches!(write.kind, Kind::Atomic { .. })
                && write.origin.execution.pe == origin.execution.pe;
            proof =
                if is_anonymous { Proof::Polled } else { Proof::Stale(Some(write.origin.clone())) };
        }
        let group = &mut self.groups[actor.party];
        group.set_last_wait(LastWait { site: actor.site, proof });
        let event =
            group.event(actor.site, actor.threads, Kind::Wait(element), Landing::AtOnce, None);
        self.shadow.advance(false);
        self.coverage.synchronisations += 1;
        self.touch_in_sets(actor, Kind::Wait(element), word_bytes(address, element))?;
        if !needs_it {
            return Ok(());
        }
        let word =
            self.words.entry(address).or_insert_with(|| Word::new(element.size() as u8, true));
        word.consume(event, actor.threads, condition, present)
            .map_err(|miss| report::miss(&miss, address, &self.groups[actor.party].ub))
    }

    /// For a wait that has hung: the error, if the word has met the condition and then lost it.
    pub(crate) fn missed(
        &self,
        actor: Actor,
        address: usize,
        condition: Condition,
        present: u64,
    ) -> Option<Diagnostic> {
        let (signal, _) = self.words.get(&address)?.missed(condition)?;
        let (group, (eraser, thread)) =
            (&self.groups[actor.party], self.shadow.last_write(address)?);
        let (wait, eraser) =
            ((group.origin(actor.site), actor.threads.first()), (eraser.origin.clone(), thread));
        let miss =
            super::history::Miss { wait, condition, eraser, value: present, signal: Some(signal) };
        Some(report::erased(&miss, address, &group.ub))
    }

    /// The line and the PE that last wrote a byte.
    pub(crate) fn last_writer(&self, address: usize) -> Option<(pto_ir::Location, u32)> {
        self.shadow
            .last_write(address)
            .map(|(event, _)| (event.origin.site.location(), event.origin.execution.pe))
    }
}
