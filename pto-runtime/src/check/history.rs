//! The updates of one word, and what a wait on it proves.

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;

use super::event::{Event, Kind, Landing, Observer, Origin, Proof};
use super::update::{Change, Published, Update};
use super::vector_clock::{ALL, Agent, VectorClock};
use crate::action::{Condition, Threads};

/// A wait weighs at least this many of the latest updates. It is ordered after all older ones.
const WINDOW: usize = 128;
/// So many past waits are kept, to be compared with later updates.
const WAITS: usize = 64;
/// A report picks the signal that it shows from so many.
const SIGNALS_SHOWN: usize = 16;

/// A wait that has ended.
struct Waiter {
    block: Agent,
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

pub(super) struct History {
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
    settled: Published,
    /// What reading the value after the first `gathered` updates would tell.
    gathered: usize,
    published: Published,
    /// So many updates had landed when a wait last ended.
    consumed: usize,
    waiters: VecDeque<Waiter>,
    /// The last update before a plain write, with its value, if no wait had seen it.
    erased: Option<((Origin, u32), u64)>,
    /// The last wait since the last update: its clock and its condition, and what it proved. All the
    /// warps of a launch often make the same.
    last_proof: Option<(VectorClock, Condition, (VectorClock, Proof))>,
}

fn signature(update: &Update) -> (Origin, u32) {
    (update.event.origin.clone(), update.thread)
}

impl History {
    pub(super) fn new(size: u8, was_written: bool) -> Self {
        Self::of([], size, was_written)
    }

    pub(super) fn of(
        updates: impl IntoIterator<Item = Update>,
        size: u8,
        was_written: bool,
    ) -> Self {
        Self { size, was_written, updates: updates.into_iter().collect(), past: None }
    }

    /// Whether it remembers no update and no wait.
    pub(super) fn is_blank(&self) -> bool {
        self.updates.is_empty() && self.past.is_none()
    }

    pub(super) fn latest_first(&self) -> impl Iterator<Item = &Update> {
        self.updates.iter().rev()
    }

    /// The latest volatile stores of other values than `value`. They were compared with older ones.
    pub(super) fn other_stores(&self, value: u64) -> impl Iterator<Item = &Update> {
        let stores = self.latest_first().filter(|update| update.is_volatile_store());
        let mut others = stores.skip_while(move |store| store.values[1] == value).peekable();
        let other = others.peek().map(|store| store.values[1]);
        others.take_while(move |store| Some(store.values[1]) == other)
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
        self.past.iter_mut().for_each(|past| past.last_proof = None);
        for waiter in self.past.iter_mut().filter(|_| is_blind).flat_map(|past| &mut past.waiters) {
            let follows = |thread| update.observer().follows(update.thread, &waiter.event, thread);
            let mut threads = waiter.threads.each();
            let Some(thread) = (!follows(ALL)).then(|| threads.find(|&it| !follows(it))).flatten()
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
            self.gather();
            let past = self.past.get_or_insert_default();
            for old in self.updates.drain(..WINDOW) {
                past.settled.add(&old);
                self.was_written |= old.replaces();
            }
            (past.gathered, past.consumed) = (WINDOW, past.consumed.saturating_sub(WINDOW));
        }
        self.updates.push(update);
        Ok(())
    }

    /// What reading the present value tells: the clocks of the last `Set` and of every update since.
    pub(super) fn gather(&mut self) -> &Published {
        let past = self.past.get_or_insert_default();
        for update in &self.updates[std::mem::replace(&mut past.gathered, self.updates.len())..] {
            if update.change == Change::Set {
                past.published = Published::default();
            }
            past.published.add(update);
        }
        &past.published
    }

    /// Whether the observer is sure to find something written, and not only if an update comes in time.
    pub(super) fn is_written_for(&self, observer: Observer<'_>, thread: u32) -> bool {
        self.was_written
            || self.updates.iter().any(|it| it.replaces() && it.is_known_to(observer, thread))
    }

    /// What a thread knows once it has found the condition true: whatever every way of making it true
    /// would have told.
    pub(super) fn prove(
        &mut self,
        observer: Observer<'_>,
        thread: u32,
        condition: Condition,
    ) -> (VectorClock, Proof) {
        // A block knows more of its own updates than its clock says.
        if self.updates.iter().any(|update| update.event.origin.has_block_of(observer.origin)) {
            return self.weigh(observer, thread, condition);
        }
        if let Some((clock, last, proof)) = self.past.as_ref().and_then(|it| it.last_proof.as_ref())
            && clock.is(observer.clock)
            && *last == condition
        {
            return proof.clone();
        }
        let proof = self.weigh(observer, thread, condition);
        self.past.get_or_insert_default().last_proof =
            Some((observer.clock.clone(), condition, proof.clone()));
        proof
    }

    fn weigh(
        &mut self,
        observer: Observer<'_>,
        thread: u32,
        condition: Condition,
    ) -> (VectorClock, Proof) {
        let (is_known, reader) = (|it: &Update| it.is_known_to(observer, thread), observer.origin);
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
                    before.join(&update.published(reader));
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
            .for_each(|past| before.join(&past.settled.to(reader)));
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
                ways.extend(self.way(segment, &before, reader, condition));
            }
        }
        let origin = |update: &Update| update.event.origin.clone();
        let proof = match ways[..] {
            // The word has wrapped round, or is a float.
            [] => {
                before.join(&self.gather().to(reader));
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
        reader: &Origin,
        condition: Condition,
    ) -> Option<Way<'a>> {
        let (open, element) = (&segment.open, condition.value.scalar());
        let opened = || {
            let mut clock = before.clone();
            let chain = segment.opener.into_iter().flat_map(|n| self.updates[..=n].iter().rev());
            for update in chain {
                clock.join(&update.published(reader));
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
            let mut clock = opened().with_any_of(
                &Vec::from_iter(open.iter().map(|update| (update.published(reader), 1))),
                1,
            );
            needed.iter().for_each(|update| clock.join(&update.published(reader)));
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
            .map(|&(update, weight)| (update.published(reader), weight))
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
        let block = event.origin.agent(ALL);
        let own = past.waiters.iter().position(|it| (it.block, it.threads) == (block, threads));
        if let Some(place) = own.or((past.waiters.len() == WAITS).then_some(0)) {
            past.waiters.remove(place);
        }
        past.waiters.push_back(Waiter { block, event, threads, condition, worst: present });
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
