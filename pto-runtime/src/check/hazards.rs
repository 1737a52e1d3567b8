//! The rules of the chips that depend on the order of accesses. Breaking one is a warning.
//!
//! - A vector or cube core makes a scalar store in its cache, and writes back the whole line. A tile
//!   store rewrites whole blocks. Either can undo a write of neighbouring bytes.
//! - A wait for an event of URMA ends only the transfers to that event's peer.
//! - SDMA uses a session's scratch tile until the last wait.

use std::ops::Range;

use pto_ir::{Code, Diagnostic};
use rustc_hash::{FxHashMap, FxHashSet};

use super::area::Flow;
use super::checker::Checker;
use super::event::{Accessors, Event, Kind, Landing, Observer, Slot};
use super::queues::Transfer;
use super::record::Access;
use super::report;
use super::shadow::Shadow;
use super::vector_clock::{ALL, Phase, VectorClock};
use crate::action::Actor;
use crate::site::Site;

const WAIT_FOR_EACH_PEER: &str = "wait for the last event of each peer, or use a session for each";
const URMA_QUEUES: &str =
    "URMA has a queue for each peer, and a wait polls only that of its own event";

/// How a store of a vector or cube core reaches memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WriteBack {
    /// A scalar store.
    Line,
    /// A tile store.
    Block,
}

impl WriteBack {
    fn size(self) -> usize {
        match self {
            Self::Line => 64,
            Self::Block => 32,
        }
    }

    /// The bytes that are rewritten before `bytes`, and after them.
    fn margins(self, bytes: &Range<usize>) -> [Range<usize>; 2] {
        let size = self.size();
        [bytes.start / size * size..bytes.start, bytes.end..bytes.end.next_multiple_of(size)]
    }
}

#[derive(Default)]
pub(super) struct Hazards {
    /// The statements that have made such stores, and whether any is scalar.
    stores: FxHashMap<Site, WriteBack>,
    has_scalar_stores: bool,
    /// The accesses of URMA. Each is over only when its peer's queue says so.
    urma: Shadow,
    /// The statements that have had a warning, and need no more checks.
    warned: FxHashSet<Site>,
}

impl Hazards {
    pub(super) fn forget(&mut self, bytes: Range<usize>) {
        self.urma.forget(bytes);
    }
}

pub(super) fn unawaited_peer(transfer: &Transfer) -> Diagnostic {
    let peer = transfer.urma.map_or(0, |(pe, _)| pe);
    Diagnostic::new(Code::ChipRule, "a block ends while a transfer of URMA may be in flight")
        .at(
            &transfer.site.location(),
            format!("this goes to PE {peer}, and only events of other peers are waited for"),
        )
        .note(URMA_QUEUES)
        .help(WAIT_FOR_EACH_PEER)
}

impl Checker {
    fn warn_once(&mut self, site: Site, warning: impl FnOnce() -> Diagnostic) {
        self.warnings.extend(self.hazards.warned.insert(site).then(warning));
    }

    /// The actor, a vector or cube core, is about to store at `address` in this way.
    pub(crate) fn note_store(&mut self, actor: Actor, address: usize, way: WriteBack) {
        let group = &mut self.groups[actor.party];
        if !group.ub.contains(&address) {
            self.hazards.stores.insert(actor.site, way);
            if way == WriteBack::Line {
                (self.hazards.has_scalar_stores, group.cached_at) =
                    (true, group.time_for(actor.threads));
            }
        }
    }

    /// Warns if a write, which is not on record yet, can undo a neighbour or be undone by one.
    pub(super) fn check_write_back(
        &mut self,
        group: usize,
        access: &Access<'_>,
        bytes: &Range<usize>,
    ) {
        let (hazards, group, origin) = (&self.hazards, &self.groups[group], &access.event.origin);
        if hazards.stores.is_empty()
            || access.thread_at(bytes.start) != ALL
            || group.ub.contains(&bytes.start)
            || hazards.warned.contains(&origin.site)
        {
            return;
        }
        let way_of = |event: &Event| hazards.stores.get(&event.origin.site).copied();
        let own = way_of(access.event);
        let of_other_core = |way: WriteBack, rewrites: &dyn Fn(&Event) -> bool| {
            let matters = |event: &Event, thread: u32| {
                thread == ALL
                    && !event.origin.has_block_of(origin)
                    && rewrites(event)
                    && !access.observer.clock.reaches(
                        Phase::Issued,
                        event.origin.agent(ALL),
                        event.time,
                    )
            };
            let mut margins = way.margins(bytes).into_iter();
            let race = margins
                .find_map(|it| self.shadow.find_unordered(access, it, Kind::writes, matters));
            race.map(|race| (race.earlier, race.address, way))
        };
        // A core's cache and its copy engine know nothing of each other.
        let of_own_core = |other: WriteBack| {
            let [before, after] = WriteBack::Line.margins(bytes);
            let (record, address) =
                self.shadow.accesses(before.start..after.end).find(|(record, _)| {
                    let event = &record.event;
                    event.kind.writes()
                        && event.time > group.flushed_at
                        && event.origin.has_block_of(origin)
                        && way_of(event) == Some(other)
                })?;
            Some((record.event.clone(), address, WriteBack::Line))
        };
        let is = |way| move |event: &Event| way_of(event) == Some(way);
        let scalar = || {
            hazards
                .has_scalar_stores
                .then(|| of_other_core(WriteBack::Line, &is(WriteBack::Line)))?
        };
        let found = match own {
            Some(WriteBack::Line) => {
                of_other_core(WriteBack::Line, &|_| true).or_else(|| of_own_core(WriteBack::Block))
            }
            Some(WriteBack::Block) => scalar()
                .or_else(|| of_other_core(WriteBack::Block, &is(WriteBack::Block)))
                .or_else(|| {
                    (group.cached_at > group.flushed_at).then(|| of_own_core(WriteBack::Line))?
                }),
            None => scalar(),
        };
        if let Some((other, address, way)) = found {
            let sides =
                [(&**access.event, bytes.clone()), (&*other, self.shadow.extent(&other, address))];
            self.warn_once(origin.site, || false_sharing(sides, way));
        }
    }

    /// Puts on record a transfer of URMA, whose peer's queue has this `slot`.
    pub(super) fn note_urma(&mut self, actor: Actor, flow: &Flow, clock: &VectorClock, slot: u32) {
        let sources = flow.from.iter().map(|(area, _)| (area, Kind::Read));
        for (area, kind) in sources.chain([(&flow.to, Kind::Write)]) {
            let event = &self.groups[actor.party].late_event(
                actor,
                kind,
                Landing::Queued,
                Slot::Part(slot),
            );
            let (who, observer) =
                (Accessors::together(actor.threads), Observer::new(clock, &event.origin));
            // `check_urma_order` has warned of any race.
            area.runs.iter().for_each(|run| {
                _ = self.hazards.urma.record(&Access { event, who, observer }, run.clone())
            });
        }
    }

    /// Warns if only the order of a session's events keeps an access from racing with URMA.
    pub(super) fn check_urma_order(
        &mut self,
        group: usize,
        access: &Access<'_>,
        bytes: &Range<usize>,
    ) {
        let find = |this: &mut Self, access: &Access<'_>, bytes| {
            this.hazards.urma.find_race(access, bytes)
        };
        let origin = &access.event.origin;
        if !self.hazards.urma.is_empty()
            && let Some(race) = find(self, access, bytes.clone())
            && let Err((race, _)) = self.retry_settled(group, access, race, bytes.clone(), find)
        {
            let place = report::bytes(origin, race.address..bytes.end, &(0..0));
            self.warn_once(origin.site, || {
                Diagnostic::new(
                    Code::ChipRule,
                    format!("a transfer of URMA may still be using {place}"),
                )
                .at(
                    &origin.site.location(),
                    format!("{} touches it here", report::who(origin, race.threads[1])),
                )
                .at(
                    &race.earlier.origin.site.location(),
                    "only a later event, of another peer, has been waited for",
                )
                .note(URMA_QUEUES)
                .help(WAIT_FOR_EACH_PEER)
            });
        }
    }

    /// Warns if the actor writes a scratch tile that SDMA is using.
    pub(super) fn check_scratch(&mut self, actor: Actor, bytes: &Range<usize>) {
        if let Some(&Transfer { site, .. }) = self.groups[actor.party].queues.scratch_user(bytes) {
            self.warn_once(actor.site, || {
                Diagnostic::new(
                    Code::ChipRule,
                    "a session's scratch tile is written while SDMA uses it",
                )
                .at(&actor.site.location(), "this writes the tile")
                .at(&site.location(), "this transfer has not been waited for")
                .note("SDMA keeps the session's completion word there until the last wait")
                .help("give the session a tile of its own, or wait for its last event first")
            });
        }
    }
}

/// Each side is a write with its bytes, the later first.
fn false_sharing(sides: [(&Event, Range<usize>); 2], way: WriteBack) -> Diagnostic {
    let (size, is_one_core) = (way.size(), sides[0].0.origin.has_block_of(&sides[1].0.origin));
    let (message, note, help) = match way {
        WriteBack::Line if is_one_core => (
            format!("a scalar store and a tile store share a {size}-byte line"),
            "an Ascend core writes back the whole line from its cache, so one can undo the other",
            "call `fence()` between the two, or make both with tiles".into(),
        ),
        WriteBack::Line => (
            format!("two cores write into one {size}-byte line"),
            "after a scalar store an Ascend core writes back the whole line, so one can undo the other",
            format!(
                "put what each core writes {size} bytes apart, or change every signal in the line with `Update::Add`"
            ),
        ),
        WriteBack::Block => (
            format!("two cores store tiles into one {size}-byte block"),
            "an Ascend core rewrites the whole block, so one can undo the other",
            format!("let each core's part of a row start at a multiple of {size} bytes"),
        ),
    };
    let warning = sides.into_iter().fold(
        Diagnostic::new(Code::FalseSharing, message),
        |warning, (event, bytes)| {
            let (who, place) =
                (report::who(&event.origin, ALL), report::bytes(&event.origin, bytes, &(0..0)));
            warning.at(&event.origin.site.location(), format!("{who} writes {place}"))
        },
    );
    warning.note(note).help(help)
}
