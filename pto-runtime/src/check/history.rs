//! The updates of one word, and what a wait on it proves.

use std::sync::Arc;

use pto_ir::ir::Scalar;
use smallvec::SmallVec;

use super::event::{Event, Kind, Landing, Observer, Origin, Proof};
use super::vector_clock::{Phase, VectorClock};
use crate::action::{Condition, Threads};

/// A wait weighs at least this many of the latest updates. It is ordered after all older ones.
const WINDOW: usize = 128;
/// So many past waits are kept, to be compared with later updates.
const WAITS: usize = 64;
/// A report picks the signal that it shows from so many.
const SIGNALS_SHOWN: usize = 16;

/// How an update depends on the value before it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Change {
    /// Not at all.
    Set,
    /// It has read that value, and passes on what came with it.
    Exchange,
    /// By an integer amount.
    Add,
    /// It keeps some bits, and then flips some.
    Bits { kept: u64, flipped: u64 },
}

pub(super) struct Update {
    pub(super) event: Arc<Event>,
    /// What its thread knew, and what of that it publishes if that is not all.
    pub(super) clock: VectorClock,
    pub(super) fenced: Option<VectorClock>,
    /// The bits before and after.
    pub(super) values: [u64; 2],
    pub(super) thread: u32,
    /// The PE, if its own earlier puts to that may still have been in flight.
    pub(super) late_target: Option<u32>,
    pub(super) delivers_to: Option<u32>,
    pub(super) change: Change,
}

impl Update {
    /// What one who has seen it knows.
    fn published(&self) -> VectorClock {
        let (agent, time) = (self.event.origin.agent(self.thread), self.event.time);
        let mut published = self.fenced.clone().unwrap_or_else(|| {
            let mut all = self.clock.clone();
            all.learn(Phase::Issued, agent, time);
            all
        });
        self.late_target.inspect(|&target| {
            published.promote(agent.pe, Phase::Fenced, Phase::Delivered(target))
        });
        self.event.slot.inspect(|&slot| published.learn(Phase::Issued, agent.with(slot), time));
        published
    }

    fn follows(&self, event: &Event, thread: u32) -> bool {
        let observer = Observer {
            clock: &self.clock,
            origin: &self.event.origin,
            delivers_to: self.delivers_to,
        };
        observer.follows(self.thread, event, thread)
    }

    fn comes_after(&self, other: &Self) -> bool {
        self.follows(&other.event, other.thread)
    }

    fn replaces(&self) -> bool {
        matches!(self.change, Change::Set | Change::Exchange)
    }

    fn applied_to(&self, bits: u64) -> u64 {
        let [old, new] = self.values;
        match self.change {
            Change::Set | Change::Exchange => new,
            Change::Add => bits.wrapping_add(new.wrapping_sub(old)),
            Change::Bits { kept, flipped } => bits & kept ^ flipped,
        }
    }

    fn amount(&self, element: Scalar) -> i128 {
        let unused = 64 - element.bits();
        ((self.values[1].wrapping_sub(self.values[0]) << unused) as i64 >> unused).into()
    }
}

/// A wait that has ended.
struct Waiter {
    event: Arc<Event>,
    threads: Threads,
    condition: Condition,
    /// What it would have found if the updates that are not ordered after it had come first.
    worst: u64,
}

/// A wait that can find `value`, left by `eraser`, and so miss what it waits for.
pub(super) struct Miss {
    pub(super) wait: (Origin, u32),
    pub(super) condition: Condition,
    pub(super) eraser: (Origin, u32),
    pub(super) value: u64,
    /// The signal that the eraser can undo, if the two are not ordered.
    pub(super) signal: Option<(Origin, u32)>,
}

pub(super) struct Word {
    pub(super) size: u8,
    /// Whether something had been written before the first update.
    pub(super) was_written: bool,
    /// In the order in which they landed.
    updates: SmallVec<[Update; 1]>,
    /// Most words are only written, and never get this.
    past: Option<Box<Past>>,
}

#[derive(Default)]
struct Past {
    /// What the updates that have left the window published.
    settled: VectorClock,
    /// What reading the value after the first `gathered` updates would tell.
    gathered: usize,
    published: VectorClock,
    /// So many updates had landed when a wait last ended.
    consumed: usize,
    waiters: Vec<Waiter>,
    /// The last update before a plain write, with its value, if no wait had seen it.
    erased: Option<((Origin, u32), u64)>,
}

fn signature(update: &Update) -> (Origin, u32) {
    (update.event.origin.clone(), update.thread)
}

impl Word {
    pub(super) fn new(size: u8, was_written: bool) -> Self {
        Self { size, was_written, updates: SmallVec::new(), past: None }
    }

    /// A plain write starts the history afresh.
    pub(super) fn overwrite(&mut self) {
        let erased = self.unseen().last().map(|update| (signature(update), update.values[1]));
        let erased = erased.or(self.past.take().and_then(|past| past.erased));
        self.updates.clear();
        (self.was_written, self.past) =
            (true, erased.is_some().then(|| Box::new(Past { erased, ..Past::default() })));
    }

    fn unseen(&self) -> &[Update] {
        &self.updates[self.past.as_ref().map_or(0, |past| past.consumed)..]
    }

    /// An update that no wait has seen, after which the condition held.
    pub(super) fn missed(&self, condition: Condition) -> Option<((Origin, u32), u64)> {
        let passed = self.unseen().iter().rfind(|update| condition.holds(update.values[1]));
        let erased = self
            .past
            .as_ref()
            .and_then(|past| past.erased.clone())
            .filter(|&(_, value)| condition.holds(value));
        passed.map(|update| (signature(update), update.values[1])).or(erased)
    }

    pub(super) fn append(&mut self, update: Update) -> Result<(), Box<Miss>> {
        let is_blind =
            matches!(update.event.kind, Kind::WordWrite | Kind::Atomic { fetches: false, .. });
        for waiter in self.past.iter_mut().filter(|_| is_blind).flat_map(|past| &mut past.waiters) {
            let Some(thread) =
                waiter.threads.each().find(|&thread| !update.follows(&waiter.event, thread))
            else {
                continue;
            };
            waiter.worst = update.applied_to(waiter.worst);
            if !waiter.condition.holds(waiter.worst) {
                let (wait, condition) = ((waiter.event.origin.clone(), thread), waiter.condition);
                return Err(Box::new(Miss {
                    wait,
                    condition,
                    eraser: signature(&update),
                    value: waiter.worst,
                    signal: None,
                }));
            }
        }
        if self.updates.len() == 2 * WINDOW {
            self.read();
            let past = self.past.get_or_insert_default();
            for old in self.updates.drain(..WINDOW) {
                past.settled.join(&old.published());
                self.was_written |= old.replaces();
            }
            (past.gathered, past.consumed) = (WINDOW, past.consumed.saturating_sub(WINDOW));
        }
        self.updates.push(update);
        Ok(())
    }

    /// What reading the present value tells: the clocks of the last `Set` and of every update since.
    pub(super) fn read(&mut self) -> VectorClock {
        let past = self.past.get_or_insert_default();
        for update in &self.updates[std::mem::replace(&mut past.gathered, self.updates.len())..] {
            if update.change == Change::Set {
                past.published = VectorClock::default();
            }
            past.published.join(&update.published());
        }
        past.published.clone()
    }

    /// Whether the observer is sure to find something written, and not only if an update comes in time.
    pub(super) fn is_written_for(&self, observer: Observer<'_>, thread: u32) -> bool {
        self.was_written
            || self.updates.iter().any(|update| {
                update.replaces() && observer.follows(thread, &update.event, update.thread)
            })
    }

    /// What a thread knows once it has found the condition true: whatever every way of making it true
    /// would have told.
    pub(super) fn prove(
        &mut self,
        observer: Observer<'_>,
        thread: u32,
        condition: Condition,
    ) -> (VectorClock, Proof) {
        let is_known = |update: &Update| observer.follows(thread, &update.event, update.thread);
        let known_set =
            self.updates.iter().rposition(|update| update.replaces() && is_known(update));
        let Some(first) = self.updates.get(known_set.unwrap_or(0)) else {
            return (observer.clock.clone(), Proof::Stale(None));
        };
        let mut segments = vec![Segment { opener: None, start: first.values[0], open: Vec::new() }];
        let (mut before, mut last_known) = (observer.clock.clone(), None);
        for (n, update) in self.updates.iter().enumerate().skip(known_set.unwrap_or(0)) {
            let segment = segments.last_mut().expect("there is a first");
            if is_known(update) {
                (segment.start, last_known) = (update.applied_to(segment.start), Some(update));
                // To know that it was issued is not yet to know that the puts before its `fence` have arrived.
                if update.late_target.is_some() && update.event.landing == Landing::AtOnce {
                    before.join(&update.published());
                }
            } else if update.replaces() {
                segments.push(Segment {
                    opener: Some(n),
                    start: update.values[1],
                    open: Vec::new(),
                });
            } else {
                segment.open.push(update);
            }
        }
        self.past
            .iter()
            .filter(|_| known_set.is_none())
            .for_each(|past| before.join(&past.settled));
        if condition.holds(segments[0].start) {
            return (before, Proof::Stale(last_known.map(|update| update.event.origin.clone())));
        }
        let mut ways: Vec<Way<'_>> = Vec::new();
        for segment in &segments {
            let opener = segment.opener.map(|n| &self.updates[n]);
            // One that can only come after another way adds nothing.
            if !opener.is_some_and(|opener| {
                ways.iter().any(|way| way.rival.is_none() && opener.comes_after(way.last))
            }) {
                ways.extend(self.way(segment, &before, condition));
            }
        }
        let origin = |update: &Update| update.event.origin.clone();
        let proof = match ways[..] {
            // The word has wrapped round, or is a float.
            [] => {
                before.join(&self.read());
                return (before, Proof::Polled);
            }
            [Way { last, rival: None, .. }] => {
                let others = segments.iter().flat_map(|segment| &segment.open).copied();
                let needed = std::iter::once(last).chain(others.rev());
                Proof::Needs(needed.take(SIGNALS_SHOWN).map(origin).collect())
            }
            [Way { last, rival: Some(rival), .. }]
            | [Way { last, .. }, Way { last: rival, .. }, ..] => {
                Proof::Ambiguous([origin(last), origin(rival)])
            }
        };
        (before.with_any_of(&Vec::from_iter(ways.into_iter().map(|way| (way.clock, 1))), 1), proof)
    }

    /// How the updates of one segment can make the condition true, if they can.
    fn way<'a>(
        &'a self,
        segment: &Segment<'a>,
        before: &VectorClock,
        condition: Condition,
    ) -> Option<Way<'a>> {
        let (open, element) = (&segment.open, condition.value.scalar());
        let opened = || {
            let mut clock = before.clone();
            let chain = segment.opener.into_iter().flat_map(|n| self.updates[..=n].iter().rev());
            for update in chain {
                clock.join(&update.published());
                if update.change == Change::Set {
                    break;
                }
            }
            clock
        };
        if condition.holds(segment.start) {
            return Some(Way {
                clock: opened(),
                last: &self.updates[segment.opener?],
                rival: None,
            });
        }
        if open.iter().any(|update| matches!(update.change, Change::Bits { .. }))
            || element.is_float()
        {
            // What can only come after an update is left out with it.
            let without = |left_out: Option<&Update>| {
                let stays = |update: &&&Update| {
                    left_out.is_none_or(|other| {
                        !std::ptr::eq(**update, other) && !update.comes_after(other)
                    })
                };
                open.iter()
                    .filter(stays)
                    .fold(segment.start, |bits, update| update.applied_to(bits))
            };
            let last = *open.last().filter(|_| condition.holds(without(None)))?;
            let needed = Vec::from_iter(
                open.iter().filter(|update| !condition.holds(without(Some(update)))),
            );
            let mut clock = opened()
                .with_any_of(&Vec::from_iter(open.iter().map(|update| (update.published(), 1))), 1);
            needed.iter().for_each(|update| clock.join(&update.published()));
            return Some(Way {
                clock,
                last,
                rival: open.first().copied().filter(|_| needed.is_empty()),
            });
        }
        let (needed, direction) = condition.distance(segment.start, open.first()?.amount(element));
        let (mut helpers, mut setbacks) =
            (Vec::<(&Update, i128)>::new(), Vec::<(&Update, i128)>::new());
        for &update in open {
            let weight = update.amount(element) * direction;
            if weight <= 0 {
                setbacks.push((update, weight));
                continue;
            }
            // A step back counts only with a step forward that cannot come without it.
            let forced: i128 = setbacks
                .extract_if(.., |(setback, _)| update.comes_after(setback))
                .map(|(_, weight)| weight)
                .sum();
            helpers.push((update, weight + forced));
        }
        let mut arrived = 0;
        let enough = helpers.iter().position(|&(_, weight)| {
            arrived += weight;
            arrived >= needed
        })?;
        let last = helpers[enough].0;
        // Those that can only come after all that were enough change nothing.
        let mut spare = helpers.split_off(enough + 1);
        spare.retain(|(update, _)| {
            !helpers.iter().rev().all(|(needed, _)| update.comes_after(needed))
        });
        let rival = spare.first().map(|&(update, _)| update);
        let parts: Vec<_> = helpers
            .iter()
            .chain(&spare)
            .map(|&(update, weight)| (update.published(), weight))
            .collect();
        Some(Way { clock: opened().with_any_of(&parts, needed), last, rival })
    }

    /// Notes a wait that has ended at `present`. It fails if a `Set` could have come too late for it.
    pub(super) fn consume(
        &mut self,
        event: Arc<Event>,
        threads: Threads,
        condition: Condition,
        present: u64,
    ) -> Result<(), Box<Miss>> {
        if let Some(n) = self.updates.iter().rposition(Update::replaces) {
            let (earlier, last, later) =
                (&self.updates[..n], &self.updates[n], &self.updates[n + 1..]);
            let overtaken = earlier
                .iter()
                .rev()
                .filter(|set| set.replaces())
                .take_while(|set| !last.comes_after(set));
            let mut pairs =
                overtaken.filter(|_| last.change == Change::Set).map(|set| (set, last)).chain(
                    later
                        .iter()
                        .filter(|update| !update.comes_after(last))
                        .map(|update| (last, update)),
                );
            if let Some((eraser, signal)) =
                pairs.find(|(set, _)| set.change == Change::Set && !condition.holds(set.values[1]))
            {
                let (wait, value) = ((event.origin.clone(), threads.first()), eraser.values[1]);
                return Err(Box::new(Miss {
                    wait,
                    condition,
                    eraser: signature(eraser),
                    value,
                    signal: Some(signature(signal)),
                }));
            }
        }
        let past = self.past.get_or_insert_default();
        (past.consumed, past.erased) = (self.updates.len(), None);
        past.waiters.retain(|other| {
            other.threads != threads || other.event.origin.agent(0) != event.origin.agent(0)
        });
        if past.waiters.len() == WAITS {
            past.waiters.remove(0);
        }
        past.waiters.push(Waiter { event, threads, condition, worst: present });
        Ok(())
    }
}

/// The updates from one that replaces the value to the next.
struct Segment<'a> {
    /// The position of the first, unless the waiter knows of it already.
    opener: Option<usize>,
    /// The value with only the updates that the waiter knows of, and the others.
    start: u64,
    open: Vec<&'a Update>,
}

struct Way<'a> {
    clock: VectorClock,
    /// The update that made the condition true, and one that could have done so in another's place.
    last: &'a Update,
    rival: Option<&'a Update>,
}
