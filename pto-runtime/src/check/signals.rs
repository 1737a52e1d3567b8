//! Signals, atomics, volatile accesses and waits: the operations on one word that order others.

use std::ops::Range;
use std::sync::Arc;

use pto_ir::Diagnostic;
use pto_ir::ir::{AmoOp, AtomicOp, Scalar};

use super::area::Flow;
use super::checker::Checker;
use super::contents::State;
use super::event::{Accessors, Kind, Landing, LastWait, Observer, Proof, Slot};
use super::flow::Issue;
use super::history::Miss;
use super::packets::Stored;
use super::record::Access;
use super::report::{self, Finding};
use super::update::{Change, Release, Update};
use super::vector_clock::Phase;
use super::word::Word;
use crate::action::{Actor, Atomic, Completion, Condition};
use crate::memory::{Home, Span};

/// An update of one word.
#[derive(Clone, Copy)]
pub(crate) struct Signal {
    address: usize,
    element: Scalar,
    home: Home,
    change: Change,
    /// The bits of its value, if the call has one.
    operand: Option<u64>,
    form: Form,
    /// Whether the kernel gets the old value.
    fetches: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// A signal or a remote atomic.
    Remote,
    /// A put of one element.
    Put,
    /// These two publish only what a fence precedes.
    LocalAtomic,
    VolatileStore,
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
        Self {
            address,
            element,
            home,
            change,
            operand: Some(operand),
            form: Form::Remote,
            fetches: false,
        }
    }

    pub(crate) fn of(&Atomic { target, element, op, values, .. }: &Atomic) -> Self {
        Self::new(target.address(), target.home(), element, op, values[0])
    }

    /// A put of one integer from memory.
    pub(crate) fn put(word: Span, element: Scalar) -> Self {
        Self {
            operand: None,
            ..Self::new(word.address(), word.home(), element, AmoOp::Swap, 0).as_put()
        }
    }

    /// The same exchange, as a put of its value.
    pub(crate) fn as_put(self) -> Self {
        Self { form: Form::Put, ..self }
    }

    /// The same exchange, as a volatile store of its value.
    pub(crate) fn as_volatile_store(self) -> Self {
        Self { form: Form::VolatileStore, ..self }
    }

    pub(crate) fn local(address: usize, element: Scalar, op: AtomicOp, operand: u64) -> Self {
        let op = match op {
            AtomicOp::Exch => AmoOp::Swap,
            AtomicOp::Add | AtomicOp::Sub | AtomicOp::Inc | AtomicOp::Dec => AmoOp::Add,
            AtomicOp::And => AmoOp::And,
            AtomicOp::Or => AmoOp::Or,
            AtomicOp::Xor => AmoOp::Xor,
            AtomicOp::Min | AtomicOp::Max | AtomicOp::Cas => AmoOp::CompareSwap,
        };
        Self { form: Form::LocalAtomic, ..Self::new(address, Home::Local, element, op, operand) }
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
    release: Option<Arc<Release>>,
}

impl Checker {
    pub(super) fn word(&mut self, address: usize, element: Scalar) -> Option<&mut Word> {
        self.words.get_mut(address).filter(|word| u32::from(word.size()) == element.size())
    }

    /// One thread issues an update, after the payload that it proves.
    pub(crate) fn issue(
        &mut self,
        actor: Actor,
        signal: Signal,
        completion: Completion,
        payload: Option<&Flow>,
    ) -> Finding<PendingUpdate> {
        let Signal { address, element, home, change, operand, form, fetches } = signal;
        let (thread, was_written) =
            (actor.threads.first(), self.contents.is_written(signal.bytes()));
        let kind = match form {
            Form::Put => Kind::WordWrite,
            _ => Kind::Atomic { element, writes: true, fetches },
        };
        if form == Form::Put && !actor.threads.mask().is_power_of_two() {
            self.touch_in_sets(actor, kind, signal.bytes())?;
        }
        let blocks = completion == Completion::Return;
        if fetches && blocks {
            self.acquire_atomically(actor, kind, address, element, home)?;
        } else if change != Change::Set && !was_written {
            self.suspect(actor, signal.bytes());
        }
        let [reading, writing] = if fetches && blocks {
            [Landing::AtOnce; 2]
        } else {
            self.landings(actor, completion, home)
        };
        let group = &mut self.groups[actor.party];
        let (clocks, delivers_to) = (group.clocks_of(thread), home.peer());
        let fenced = matches!(form, Form::LocalAtomic | Form::VolatileStore)
            .then(|| [clocks.fenced.clone(), clocks.fenced_in_block.clone()]);
        let clock = clocks.clock.clone();
        let is_tracked = form != Form::LocalAtomic
            || fenced.iter().flatten().any(|clock| !clock.is_empty())
            || self.words.get(address).is_some();
        let is_store = blocks && matches!(form, Form::Put | Form::VolatileStore);
        let slot = if !is_tracked || (fenced.is_none() && writing == Landing::AtOnce) {
            Slot::None
        } else if is_store {
            Slot::Word(element.size() as u8)
        } else {
            let observer =
                Observer { clock: &clock, origin: &group.origin(actor.site), delivers_to };
            group.slots.take(observer, thread, fenced.as_ref().map(|[all, _]| all), address)
        };
        if let Some(payload) = payload {
            self.check_overlap(actor, std::slice::from_ref(payload))?;
            let slot = if is_store { Slot::None } else { slot };
            self.flow(actor, payload, Issue { clock: &clock, reading, writing, slot })?;
        }

        let group = &mut self.groups[actor.party];
        let (event, pe) = (group.late_event(actor, kind, writing, slot), group.execution.pe);
        if let Slot::Part(_) = slot {
            group.slots.occupy(event.clone(), thread, address);
        }
        if is_tracked {
            group.release(actor.threads);
        }
        // The lanes of one store count as simultaneous, so that their records can be joined.
        let sibling = group.last_release.take().filter(|last| {
            is_store && Arc::ptr_eq(&last.event, &event) && last.serial == self.shadow.serial()
        });
        if sibling.is_none() {
            self.shadow.advance(!is_tracked);
        }
        let who = match is_store {
            true => Accessors::of_word(actor.threads, address, element.size()),
            false => Accessors::together(actor.threads),
        };
        let observer = Observer { clock: &clock, origin: &event.origin, delivers_to };
        let stored = match change {
            Change::Set => operand.map_or(Stored::Unknown, Stored::Value),
            _ => Stored::Combined,
        };
        self.touch(actor.party, &Access { event: &event, who, observer }, signal.bytes(), stored)?;
        if !blocks {
            self.shadow.set_in_flight(signal.bytes(), true);
        }
        if !was_written {
            self.contents.set(signal.bytes(), State::Written);
        }
        self.coverage.synchronisations += 1;

        let release = is_tracked.then(|| {
            let (target, serial) = (delivers_to.unwrap_or(pe), self.shadow.serial());
            let late_target =
                self.pes[pe as usize].late_targets.contains(&target).then_some(target);
            let own = Release { event, clock, fenced, late_target, delivers_to, change, serial };
            sibling.filter(|sibling| sibling.is(&own)).unwrap_or_else(|| Arc::new(own))
        });
        if is_store {
            self.groups[actor.party].last_release.clone_from(&release);
        }
        Ok(PendingUpdate { signal, actor, was_written, release })
    }

    /// The update has changed the word from the first value to the second.
    pub(crate) fn land(&mut self, pending: PendingUpdate, values: [u64; 2]) -> Finding {
        let PendingUpdate { signal, actor, was_written, release } = pending;
        let Signal { address, element, change, fetches, .. } = signal;
        let Some(release) = release else { return Ok(()) };
        if fetches && release.event.landing != Landing::AtOnce {
            self.acquire_word(actor, address, element);
        }
        // A compare-and-swap that fails tells no one anything.
        if change == Change::Exchange && values[0] == values[1] {
            return Ok(());
        }
        let update = Update::new(release, actor.threads.first(), address, values);
        if update.is_volatile_store() {
            self.check_volatile_store(actor, &update, element)?;
        } else if change == Change::Set {
            self.check_overtaking(actor, &update);
        }
        let (size, mut update) = (element.size() as u8, Some(update));
        let mut first = || Word::after(update.take().expect("it is used once"), size, was_written);
        let word = self.words.get_or_insert_with(address, &mut first);
        if word.size() != size {
            *word = first();
        }
        let outcome = update.map_or(Ok(()), |update| word.append(update));
        outcome.map_err(|miss| report::miss(&miss, address, &self.groups[actor.party].ub))
    }

    /// Of two volatile stores of different values, one must come first.
    fn check_volatile_store(&self, actor: Actor, store: &Update, element: Scalar) -> Finding {
        let Some(word) = self.words.get(store.address) else { return Ok(()) };
        let (who, observer) = (Accessors::together(actor.threads), store.observer());
        let access = Access { event: &store.event, who, observer };
        let is_earlier = |other: &Update| {
            let Release { event, serial, .. } = &*other.release;
            // Stores to one word arrive in the order of their issue.
            (other.thread == store.thread && event.origin.has_block_of(observer.origin))
                || observer.clock.reaches(
                    Phase::Issued,
                    event.origin.agent(other.thread),
                    event.time,
                )
                || store.comes_after(other)
                || self.shadow.was_seen(event, *serial, &access, store.address)
        };
        word.inspect(store.address, |history| {
            let rival = history.other_stores(store.values[1]).find(|other| !is_earlier(other));
            let ub = &self.groups[actor.party].ub;
            rival.map_or(Ok(()), |rival| Err(report::volatile_stores([store, rival], element, ub)))
        })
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
        let (event, clock) = (&group.event(actor, kind), &group.clock_of(actor.threads.first()));
        let observer = Observer { clock, origin: &event.origin, delivers_to: home.peer() };
        let access = Access { event, who: Accessors::together(actor.threads), observer };
        if let Some(race) = self.shadow.find_race(&access, bytes.clone()) {
            return Err(report::race(&self.shadow, &race, &access, bytes, &group.ub));
        }
        self.acquire_word(actor, address, element);
        Ok(())
    }

    /// The actor is ordered after the update whose value it has read.
    fn acquire_word(&mut self, actor: Actor, address: usize, element: Scalar) {
        self.require_word(actor, address, element);
        let group = &mut self.groups[actor.party];
        match self.words.get_mut(address).filter(|word| u32::from(word.size()) == element.size()) {
            Some(Word::Stores(stores)) => {
                let (store, writer) = stores.poll();
                group.learn_of_store(actor.threads, store, writer);
            }
            Some(Word::History(history)) => {
                group.learn(actor.threads, &history.gather().to(&group.origin(actor.site)));
            }
            None => {}
        }
        if group.last_wait().is_none_or(|last| last.site != actor.site) {
            group.set_last_wait(LastWait { site: actor.site, proof: Proof::Polled });
        }
    }

    /// The actor depends on the word's value.
    fn require_word(&mut self, actor: Actor, address: usize, element: Scalar) {
        self.require_written(actor, word_bytes(address, element));
        let Some(word) = self.words.get(address).filter(|word| !word.was_written()) else { return };
        let (group, thread) = (&mut self.groups[actor.party], actor.threads.first());
        let (clock, origin) = (group.clock_of(thread), group.origin(actor.site));
        let observer = Observer::new(&clock, &origin);
        if !word.inspect(address, |history| history.is_written_for(observer, thread)) {
            self.suspect(actor, word_bytes(address, element));
        }
    }

    /// A volatile load.
    pub(crate) fn poll(&mut self, actor: Actor, address: usize, element: Scalar) {
        self.acquire_word(actor, address, element);
        self.coverage.synchronisations += 1;
        let group = &mut self.groups[actor.party];
        for (threads, clock) in group.unsettled_clocks(actor.threads) {
            let event = &group.event(Actor { threads, ..actor }, Kind::Poll);
            let who = Accessors::of_word(threads, address, element.size());
            let access = Access { event, who, observer: Observer::new(&clock, &event.origin) };
            self.shadow.witness(&access, word_bytes(address, element));
        }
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
        let event = group.late_event(actor, kind, landing, Slot::None);
        let clock = &group.clock_of(actor.threads.first());
        self.shadow.advance(false);
        self.coverage.synchronisations += 1;
        let observer = Observer { clock, origin: &event.origin, delivers_to: home.peer() };
        self.touch_together(actor, &event, observer, word_bytes(address, element))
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
        for (threads, mut clock) in self.groups[actor.party].clocks(actor.threads) {
            let Some(word) = self.word(address, element) else { break };
            let observer = Observer::new(&clock, &origin);
            (clock, proof) = word.history(address).prove(observer, threads.first(), condition);
            self.groups[actor.party].learn(threads, &clock);
        }
        let group = &mut self.groups[actor.party];
        if let (Proof::Stale(None), Some((write, writer))) =
            (&proof, self.shadow.last_write(address))
        {
            let thread = actor.threads.first();
            proof = match write.kind {
                _ if Observer::new(&group.clock_of(thread), &origin)
                    .follows(thread, write, writer) =>
                {
                    Proof::Stale(Some(write.origin.clone()))
                }
                Kind::Atomic { .. } if write.origin.execution.pe == origin.execution.pe => {
                    Proof::Polled
                }
                _ => Proof::Unsignalled(write.origin.clone()),
            };
        }
        group.set_last_wait(LastWait { site: actor.site, proof });
        let event = group.event(actor, Kind::Wait(element));
        self.shadow.advance(false);
        self.coverage.synchronisations += 1;
        self.touch_in_sets(actor, Kind::Wait(element), word_bytes(address, element))?;
        if !needs_it {
            return Ok(());
        }
        let word = self.words.get_or_insert_with(address, || Word::new(element.size() as u8, true));
        let outcome = word.history(address).consume(event, actor.threads, condition, present);
        outcome.map_err(|miss| report::miss(&miss, address, &self.groups[actor.party].ub))
    }

    /// For a wait that has hung: the error, if the word has met the condition and then lost it.
    pub(crate) fn missed(
        &self,
        actor: Actor,
        address: usize,
        condition: Condition,
        present: u64,
    ) -> Option<Diagnostic> {
        let (signal, _) = self.words.get(address)?.inspect(address, |it| it.missed(condition))?;
        let (group, (eraser, thread)) =
            (&self.groups[actor.party], self.shadow.last_write(address)?);
        let (wait, eraser) =
            ((group.origin(actor.site), actor.threads.first()), (eraser.origin.clone(), thread));
        let miss = Miss { wait, condition, eraser, value: present, signal: Some(signal) };
        Some(report::erased(&miss, address, &group.ub))
    }

    /// The line and the PE that last wrote a byte.
    pub(crate) fn last_writer(&self, address: usize) -> Option<(pto_ir::Location, u32)> {
        self.shadow
            .last_write(address)
            .map(|(event, _)| (event.origin.site.location(), event.origin.execution.pe))
    }
}
