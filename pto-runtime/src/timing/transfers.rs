//! Books signals and barriers, and waits for the transfers that are under way.

use pto_codegen::Stop;
use pto_ir::lang::Roster;

use super::basis::{Basis, Latencies};
use super::clock::Clock;
use super::record::{Activity, Label, Moment, Span, Time, Unit};
use super::sharing::Arrivals;
use super::timeline::Timeline;
use crate::action::Event;

impl Timeline {
    /// When the first lane made the call that one makes `now`.
    pub(super) fn call_start(&mut self, clock: Clock<'_>, now: Time, follows: bool) -> Time {
        let start = &mut self.task(clock).call_start;
        *start = if follows { now.min(*start) } else { now };
        *start
    }

    /// Only `quiet` waits for this.
    pub(super) fn defer(&mut self, clock: Clock<'_>, arrival: &Arrivals) {
        let mut quiet: Arrivals = std::mem::take(&mut self.core(clock).quiet);
        quiet.include(arrival);
        // This drops the copies whose ends are known by now.
        self.earliest(&mut quiet);
        self.core(clock).quiet = quiet;
    }
}

impl Clock<'_> {
    /// Sends one word to `peer`, and returns when it has arrived, and when the answer is back if it `fetches`.
    pub(crate) fn send_word(
        self,
        label: Label,
        peer: u32,
        bytes: u64,
        fetches: bool,
        follows: bool,
    ) -> [Moment; 2] {
        let mut timeline = self.lock();
        let (now, core, pe) =
            (timeline.settle(self), timeline.task(self).core, timeline.task(self).pe());
        let route = if fetches { [peer, pe] } else { [pe, peer] };
        let basis: Basis = Basis::Flight(timeline.profile.access(pe, peer, fetches));
        let activity = Activity {
            communicates: peer != pe,
            ..timeline.activity(self, label, Unit::Scalar, basis)
        };
        let start = timeline.call_start(self, now.time, follows);
        // A lone word slips in between the pieces of other transfers, but a warp's words take their share.
        let earliest =
            if follows { timeline.book_link(route, now.time, bytes, true).time } else { now.time };
        timeline.network.count(route, bytes);
        let [arrival, end] = [false, fetches].map(|reads| {
            earliest.max(start + timeline.profile.latency(timeline.profile.access(pe, peer, reads)))
        });
        let is_open = |span: &Span| {
            follows && *timeline.record.activity(span) == activity && span.end == now.time
        };
        let cause = if timeline.record.span(now.cause).is_some_and(is_open) {
            timeline.record.extend(now.cause, end, bytes);
            now
        } else {
            timeline.record.add(activity, core, now, end, bytes)
        };
        [arrival, end].map(|time| Moment { time, ..cause })
    }

    /// Only `quiet` waits for a word that is back at this moment.
    pub(crate) fn defer(self, moment: Moment) {
        self.lock().defer(self, &moment.into());
    }

    /// Before what others may take for a signal: waits for the core's tile instructions.
    pub(crate) fn release(self) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let (pe, core) = (timeline.task(self).pe(), timeline.core(self));
        let (drained, mut announced): (Moment, Arrivals) = (core.drained, core.quiet.clone());
        announced.include(&timeline.hosts[pe as usize].announced);
        timeline.earliest(&mut announced);
        timeline.hosts[pe as usize].announced = announced;
        drop(timeline);
        self.reach(drained)
    }

    /// Waits for the core's tile instructions, and for the non-blocking transfers that it can know of.
    pub(crate) fn quiet(self, label: Label) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let pe = timeline.task(self).pe();
        let core = timeline.core(self);
        let (drained, mut quiet): (Moment, Arrivals) = (core.drained, core.quiet.clone());
        if core.has_listened {
            quiet.include(&timeline.hosts[pe as usize].announced);
        }
        drop(timeline);
        self.reach(drained)?;
        self.wait_until(quiet, label)
    }

    /// When the transfers of a session are over, up to the one that came `back` before `event`.
    pub(crate) fn end_of(self, event: Event, back: u64) -> Arrivals {
        let (mut timeline, events) = (self.lock(), event.up_to(back));
        let all = timeline.core(self).events.get(&event.session).into_iter().flatten();
        let due = all.filter(|(event, _)| events.contains(event));
        let mut end: Arrivals = Arrivals::default();
        due.for_each(|(_, done)| end.include(done));
        end
    }

    pub(crate) fn has_reached(self, mut end: Arrivals) -> bool {
        let mut timeline = self.lock();
        timeline.earliest(&mut end).time <= timeline.task(self).now.time
    }

    /// Waits for the core's own non-blocking transfers.
    pub(crate) fn land(self, label: Label) -> Result<(), Stop> {
        let quiet = self.lock().core(self).quiet.clone();
        self.wait_until(quiet, label)
    }

    /// Waits for all that the block has started.
    pub(crate) fn end_block(self) -> Result<(), Stop> {
        let mut timeline = self.lock();
        let core = timeline.core(self);
        let (mut background, drained): (Arrivals, Moment) = (core.quiet.clone(), core.drained);
        core.events
            .drain()
            .flat_map(|(_, events)| events)
            .for_each(|(_, done)| background.include(&done));
        drop(timeline);
        self.reach(drained)?;
        self.wait_until(background, Label::Text("the block's end"))
    }

    /// The last member has come to a barrier. Its news spreads to twice as many in each round.
    pub(crate) fn disseminate(self, label: Label, roster: Roster) -> Result<(), Stop> {
        let (Roster { first, stride, size }, mut timeline) = (roster, self.lock());
        let (now, core) = (timeline.settle(self), timeline.task(self).core);
        let rounds = u64::from(size.next_power_of_two().ilog2()).max(1);
        let round: Latencies = timeline.profile.access(first, first + (size - 1) * stride, false);
        let end: Time = now.time + rounds * timeline.profile.latency(round);
        let activity = timeline.activity(self, label, Unit::Scalar, Basis::Flight(round));
        let end = timeline.record.add(activity, core, now, end, 0);
        drop(timeline);
        self.reach(end)
    }
}
