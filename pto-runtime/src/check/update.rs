//! One update of a word, and what it tells those who see it.

use std::sync::{Arc, OnceLock};

use pto_ir::ir::Scalar;

use super::event::{Event, Kind, Observer, Origin, Slot};
use super::vector_clock::{ALL, Agent, Phase, VectorClock};
use crate::action::Threads;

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

/// All of an update but its thread and its word. The lanes of one operation share it.
pub(super) struct Release {
    pub(super) event: Arc<Event>,
    /// What its thread knew.
    pub(super) clock: VectorClock,
    /// If it does not publish all of that: what it publishes to everyone, and to its own block besides.
    pub(super) fenced: Option<[VectorClock; 2]>,
    /// The PE, if its own earlier puts to that may still have been in flight.
    pub(super) late_target: Option<u32>,
    pub(super) delivers_to: Option<u32>,
    pub(super) change: Change,
    /// That of its record in shadow memory.
    pub(super) serial: u32,
}

impl Release {
    /// A quick test of equality, for two of one event.
    pub(super) fn is(&self, other: &Self) -> bool {
        let mut fenced = self.fenced.iter().flatten().zip(other.fenced.iter().flatten());
        self.clock.is(&other.clock)
            && fenced.all(|(own, theirs)| own.is(theirs))
            && (self.late_target, self.delivers_to) == (other.late_target, other.delivers_to)
    }

    pub(super) fn is_volatile_store(&self) -> bool {
        self.fenced.is_some() && matches!(self.event.slot, Slot::Word(_))
    }

    /// What anyone knows who has seen the updates of `threads`, except that those have landed.
    fn published(&self, threads: Threads) -> VectorClock {
        let block = self.event.origin.agent(ALL);
        let mut published = self.fenced.as_ref().map_or(&self.clock, |[all, _]| all).clone();
        for agent in block.parts(threads).into_iter().filter(|_| self.fenced.is_none()) {
            published.learn(Phase::Issued, agent, self.event.time);
        }
        if let Some(target) = self.late_target {
            published.promote(block.pe, Phase::Fenced, Phase::Delivered(target));
        }
        published
    }

    /// What a reader in its own block learns besides.
    fn published_in_block(&self) -> Option<&VectorClock> {
        self.fenced.as_ref().map(|[_, in_block]| in_block).filter(|clock| !clock.is_empty())
    }

    /// Adds what a thread at `reader` learns by polling the words that `threads` have stored.
    pub(super) fn tell(&self, threads: Threads, reader: Agent, clock: &mut VectorClock) {
        clock.join(&self.published(threads));
        let own =
            self.published_in_block().filter(|_| self.event.origin.agent(reader.part) == reader);
        own.inspect(|in_block| clock.join(in_block));
    }

    /// Whether it tells anything at all.
    pub(super) fn has_news(&self) -> bool {
        self.fenced.as_ref().is_none_or(|clocks| clocks.iter().any(|clock| !clock.is_empty()))
    }

    /// Whether one of the two tells all that the other does, if the same thread has made both.
    pub(super) fn is_comparable_to(&self, other: &Self) -> bool {
        self.event.origin.has_block_of(&other.event.origin)
            && (self.fenced.is_some(), self.late_target)
                == (other.fenced.is_some(), other.late_target)
    }
}

pub(super) struct Update {
    pub(super) release: Arc<Release>,
    pub(super) thread: u32,
    pub(super) address: usize,
    /// The bits before and after.
    pub(super) values: [u64; 2],
    /// Made once, so that all who learn it share its nodes.
    published: OnceLock<VectorClock>,
}

impl std::ops::Deref for Update {
    type Target = Release;

    fn deref(&self) -> &Release {
        &self.release
    }
}

impl Update {
    pub(super) fn new(
        release: Arc<Release>,
        thread: u32,
        address: usize,
        values: [u64; 2],
    ) -> Self {
        Self { release, thread, address, values, published: OnceLock::new() }
    }

    fn published_to_all(&self) -> &VectorClock {
        self.published.get_or_init(|| {
            let (mut published, event) =
                (self.release.published(Threads::one(self.thread)), &self.event);
            match event.slot {
                Slot::None => {}
                Slot::Part(slot) => {
                    published.learn(Phase::Issued, event.origin.agent(slot), event.time)
                }
                Slot::Word(_) => {
                    published.learn(Phase::Issued, Agent::word(self.address), self.serial.into())
                }
            }
            published
        })
    }

    /// What a thread at `reader` knows once it has seen the update.
    pub(super) fn published(&self, reader: &Origin) -> VectorClock {
        let mut published = self.published_to_all().clone();
        let own = self.published_in_block().filter(|_| self.event.origin.has_block_of(reader));
        own.inspect(|in_block| published.join(in_block));
        published
    }

    /// Whether the observer's `thread` knows that it has landed.
    pub(super) fn is_known_to(&self, observer: Observer<'_>, thread: u32) -> bool {
        observer.follows(thread, &self.event, self.thread)
            || observer.sees_store(&self.event, self.address, self.serial)
    }

    pub(super) fn observer(&self) -> Observer<'_> {
        Observer { clock: &self.clock, origin: &self.event.origin, delivers_to: self.delivers_to }
    }

    pub(super) fn comes_after(&self, other: &Self) -> bool {
        // Two puts of one word that were not ordered would have raced.
        let are_puts = [self, other].iter().all(|update| update.event.kind == Kind::WordWrite);
        (are_puts && self.serial > other.serial) || other.is_known_to(self.observer(), self.thread)
    }

    pub(super) fn replaces(&self) -> bool {
        matches!(self.change, Change::Set | Change::Exchange)
    }

    pub(super) fn applied_to(&self, bits: u64) -> u64 {
        let [old, new] = self.values;
        match self.change {
            Change::Set | Change::Exchange => new,
            Change::Add => bits.wrapping_add(new.wrapping_sub(old)),
            Change::Bits { kept, flipped } => bits & kept ^ flipped,
        }
    }

    pub(super) fn amount(&self, element: Scalar) -> i128 {
        let unused = 64 - element.bits();
        ((self.values[1].wrapping_sub(self.values[0]) << unused) as i64 >> unused).into()
    }
}

/// What some updates have published between them.
#[derive(Default)]
pub(super) struct Published {
    to_all: VectorClock,
    in_blocks: Vec<(Origin, VectorClock)>,
}

impl Published {
    pub(super) fn add(&mut self, update: &Update) {
        self.to_all.join(update.published_to_all());
        let (Some(news), origin) = (update.published_in_block(), &update.event.origin) else {
            return;
        };
        match self.in_blocks.iter_mut().rfind(|(block, _)| block.has_block_of(origin)) {
            Some((_, clock)) => clock.join(news),
            None => self.in_blocks.push((origin.clone(), news.clone())),
        }
    }

    pub(super) fn to(&self, reader: &Origin) -> VectorClock {
        let mut published = self.to_all.clone();
        let own = self.in_blocks.iter().rfind(|(block, _)| block.has_block_of(reader));
        own.inspect(|(_, in_block)| published.join(in_block));
        published
    }
}
