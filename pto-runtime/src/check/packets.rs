//! Packets, which are their own flags, and are polled with volatile loads or atomic fetches.
//!
//! Such a read races with no write. But if the word still holds an earlier round's packet, which the poll
//! cannot tell from the new one, and the new one is not ordered before the poll, the poll may take either.
//!
//! The checker does not know which outcome of its test a loop is waiting for. So such a poll is only a
//! *suspect*, and is cleared if its launch goes on to find another outcome in the word.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pto_codegen::PacketTest;
use pto_ir::Diagnostic;
use pto_ir::ir::{Constant, Scalar};

use super::checker::Checker;
use super::event::{Event, Execution, Kind, Observer, Origin};
use super::pages::WordMap;
use super::record::Access;
use super::report::{self, Finding};
use crate::action::{Actor, Condition, Threads};

/// How a loop tells whether its packet has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Test {
    /// It compares these bits with something.
    Flag(u64),
    /// It compares a whole word of so many bytes. Only a wider write can make that a packet's flag.
    Half(usize),
    /// It compares the whole word with a sentinel.
    Sentinel(Condition),
    /// It tests a float for NaN.
    Nan(Scalar),
}

impl Test {
    pub(super) fn new(test: PacketTest, sentinel: u64) -> Self {
        match test {
            PacketTest::Flag(mask) => Self::Flag(mask),
            PacketTest::Half(size) => Self::Half(size as usize),
            PacketTest::Nan(float) => Self::Nan(float),
            PacketTest::Sentinel(comparison, scalar) => Self::Sentinel(Condition {
                comparison,
                value: Constant::from_bits(scalar, sentinel),
            }),
        }
    }

    /// Two values with the same outcome are both accepted, or both refused.
    fn outcome(self, bits: u64) -> u64 {
        match self {
            Self::Flag(mask) => bits & mask,
            Self::Half(size) => bits & ((1 << (8 * size)) - 1),
            Self::Sentinel(condition) => condition.holds(bits).into(),
            Self::Nan(float) => Constant::from_bits(float, bits).as_float().is_nan().into(),
        }
    }
}

/// What a write leaves in a word.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stored {
    Value(u64),
    Unknown,
    /// No packet: a function of the old value, or a flag without data.
    Combined,
}

/// The lanes of one load share it.
struct Poll {
    event: Arc<Event>,
    test: Test,
    /// An earlier launch that has polled the same packet.
    earlier: Option<Arc<Execution>>,
}

/// The last poll of a word.
struct Packet {
    poll: Arc<Poll>,
    thread: u16,
    bits: u64,
    /// Whether the poll was sure to find that value, unless another came.
    was_left: bool,
    /// The packets that have been written since, up to 2.
    writes: u8,
}

struct Suspect {
    poll: Arc<Poll>,
    thread: u32,
    outcome: u64,
    write: Origin,
    /// Host addresses differ from run to run, and a seed must replay exactly.
    rank: u64,
}

impl Suspect {
    fn report(&self, address: usize) -> Diagnostic {
        report::stale_packet(
            &self.poll.event.origin,
            self.poll.earlier.as_deref(),
            &self.write,
            address,
        )
    }
}

#[derive(Default)]
pub(super) struct Packets {
    words: WordMap<Packet>,
    last_poll: Option<Arc<Poll>>,
    suspects: BTreeMap<usize, Suspect>,
    suspected: u64,
    /// Suspects in memory that has been freed since, with their addresses.
    freed: Vec<(usize, Suspect)>,
}

impl Packets {
    fn suspect(
        &mut self,
        address: usize,
        (poll, thread): (Arc<Poll>, u32),
        bits: u64,
        write: Origin,
    ) {
        self.suspected += 1;
        let (outcome, rank) = (poll.test.outcome(bits), self.suspected);
        self.suspects.entry(address).or_insert(Suspect { poll, thread, outcome, write, rank });
    }

    fn share(
        &mut self,
        event: Arc<Event>,
        test: Test,
        earlier: Option<&Arc<Execution>>,
    ) -> Arc<Poll> {
        self.last_poll.take_if(|last| {
            !Arc::ptr_eq(&last.event, &event)
                || last.test != test
                || last.earlier.as_ref().map(Arc::as_ptr) != earlier.map(Arc::as_ptr)
        });
        let new = || Arc::new(Poll { event, test, earlier: earlier.cloned() });
        self.last_poll.get_or_insert_with(new).clone()
    }

    pub(super) fn forget(&mut self, bytes: Range<usize>) {
        self.words.forget(bytes.clone());
        self.freed.extend(self.suspects.extract_if(bytes, |_, _| true));
    }

    /// Reports the first suspect that was never cleared. A launch that a fault has cut short may still
    /// have been polling, so there it takes an earlier launch that has stopped at the same packet.
    pub(super) fn finish(&mut self) -> Finding {
        let left = std::mem::take(&mut self.suspects).into_iter().chain(self.freed.drain(..));
        let guilty = left.filter(|(_, Suspect { poll, .. })| {
            poll.earlier.is_some() || poll.event.origin.execution.has_ended.load(Relaxed)
        });
        let first = guilty.min_by_key(|(_, suspect)| suspect.rank);
        first.map_or(Ok(()), |(address, suspect)| Err(suspect.report(address)))
    }
}

impl Checker {
    /// Whether the word's last write is ordered before what the actor does next.
    fn follows_last_write(&mut self, actor: Actor, address: usize, settles: bool) -> bool {
        let Some((write, writer)) = self.shadow.last_write(address) else { return true };
        let (group, thread) = (&mut self.groups[actor.party], actor.threads.first());
        let clock = match settles {
            true => group.clock_of(thread),
            false => group.unsettled_clocks(Threads::one(thread)).swap_remove(0).1,
        };
        Observer::new(&clock, &group.origin(actor.site)).follows(thread, write, writer)
    }

    /// The actor finds `bits` in a packet, and has yet to learn anything from that.
    pub(super) fn poll_packet(
        &mut self,
        actor: Actor,
        address: usize,
        bits: u64,
        test: Test,
    ) -> Finding {
        let (group, thread) = (&mut self.groups[actor.party], actor.threads.first());
        let event = group.event(actor, Kind::Poll);
        if let Some(suspect) = self.packets.suspects.get(&address) {
            let (earlier, origin) = (&suspect.poll.event, &event.origin);
            if !earlier.origin.has_execution_of(origin) {
                let is_past = Observer::new(&group.clock_of(thread), origin)
                    .sees_end(earlier, suspect.thread);
                if is_past {
                    return Err(suspect.report(address));
                }
            } else if suspect.poll.test.outcome(bits) != suspect.outcome {
                self.packets.suspects.remove(&address);
            }
        }
        let last = self.packets.words.get(address);
        let is_repeat = last.is_some_and(|last| last.writes == 0);
        let is_alike = last
            .is_some_and(|last| last.writes == 1 && test.outcome(last.bits) == test.outcome(bits));
        let earlier = last.filter(|_| is_repeat || is_alike).and_then(|Packet { poll, .. }| {
            let is_other = !poll.event.origin.has_execution_of(&event.origin);
            if is_other { Some(poll.event.origin.execution.clone()) } else { poll.earlier.clone() }
        });
        let poll = self.packets.share(event, test, earlier.as_ref());
        if is_alike
            && !self.follows_last_write(actor, address, true)
            && let Some((write, _)) = self.shadow.last_write(address)
        {
            self.packets.suspect(address, (poll.clone(), thread), bits, write.origin.clone());
        }
        // A flag that no poll has accepted yet is likely to mean "empty", but a sentinel is the only
        // value that does.
        let was_left = is_repeat
            || (!matches!(test, Test::Flag(_) | Test::Half(_))
                && self.follows_last_write(actor, address, false));
        let mut packet = Some(Packet { poll, thread: thread as u16, bits, was_left, writes: 0 });
        let place =
            self.packets.words.get_or_insert_with(address, || packet.take().expect("it is new"));
        packet.into_iter().for_each(|packet| *place = packet);
        Ok(())
    }

    /// Compares a write with the polls of the packets that it replaces.
    pub(super) fn overwrite_packets(
        &mut self,
        group: usize,
        access: &Access<'_>,
        bytes: Range<usize>,
        stored: Stored,
    ) -> Finding {
        let is_after = |observer: Observer<'_>, address: usize, poll: &Poll, thread: u32| {
            observer.follows(access.thread_at(address), &poll.event, thread)
        };
        // A loop that others know to be past its poll has accepted what it found.
        let suspects =
            (!self.packets.suspects.is_empty()).then(|| self.packets.suspects.range(bytes.clone()));
        for (&address, suspect) in suspects.into_iter().flatten() {
            if is_after(access.observer, address, &suspect.poll, suspect.thread) {
                return Err(suspect.report(address));
            }
        }
        let mut replaced = Vec::new();
        self.packets.words.visit(
            bytes.clone(),
            |address, Packet { poll, thread, bits, was_left, writes }| {
                let stored = match (stored, poll.test) {
                    (_, Test::Half(size)) if bytes.len() <= size => Stored::Combined,
                    (Stored::Value(new), _) => {
                        Stored::Value(new >> (8 * address.saturating_sub(bytes.start)))
                    }
                    _ => stored,
                };
                let is_alike = || match stored {
                    Stored::Value(new) => poll.test.outcome(new) == poll.test.outcome(*bits),
                    Stored::Unknown => poll.earlier.is_some(),
                    Stored::Combined => false,
                };
                if *writes == 0
                    && *was_left
                    && is_alike()
                    && !is_after(access.observer, address, poll, (*thread).into())
                {
                    replaced.push((address, poll.clone(), u32::from(*thread), *bits));
                }
                *writes = if stored == Stored::Combined { 2 } else { (*writes + 1).min(2) };
            },
        );
        for (address, poll, thread, bits) in replaced {
            let clock = &self.groups[group].clock_of(access.thread_at(address));
            if !is_after(Observer { clock, ..access.observer }, address, &poll, thread) {
                self.packets.suspect(address, (poll, thread), bits, access.event.origin.clone());
            }
        }
        Ok(())
    }
}
