//! Streams, and the events that order them.

use std::fmt;
use std::panic::Location as Caller;
use std::sync::Arc;
use std::time::Duration;

use pto_codegen::Stop;

use super::context::Host;
use super::polling;
use crate::action::Actor;
use crate::device::{Awaited, Mark, StreamState};
use crate::error::{Error, Result};
use crate::site::CallSite;

/// While no task can go on, one call of `synchronize_for` lasts at most this long, and counts for at
/// least this long.
const LONGEST_STANDSTILL: Duration = Duration::from_secs(1);
const SHORTEST_STANDSTILL: Duration = Duration::from_millis(1);
/// A host that spends so long in such calls, with no launch between them, is waiting for good.
const MAX_FUTILE_TIME: Duration = Duration::from_secs(5);

/// A queue of launches and transfers. They run in order, and alongside those of other streams.
#[derive(Clone)]
pub struct Stream<'w> {
    pub(super) host: Host<'w>,
    pub(super) state: Arc<StreamState>,
}

/// The end of all that a stream held when [`Stream::record`] was called.
#[derive(Clone)]
pub struct StreamEvent<'w> {
    host: Host<'w>,
    mark: Mark,
    /// In time mode, when the host recorded it.
    recorded: Option<f64>,
}

pub(super) fn wait_for(host: Host<'_>, mark: &Mark, site: CallSite) -> Result<()> {
    host.ensure_running()?;
    if host.polls.is_spinning() && !mark.is_reached() {
        polling::note_action(host);
    }
    mark.wait(host.task).map_err(|Stop| give_up(host, mark, site))?;
    host.record(|record| record.synchronize(mark, site));
    host.or_error(host.executor.synchronize(host.task, Actor::host(host.pe, site), mark))
}

fn give_up(host: Host<'_>, mark: &Mark, site: CallSite) -> Error {
    // Its wait is reported as a poll.
    if host.polls.is_spinning() {
        return host.machine.stop_error();
    }
    let how = || format!("for `{}` to end", mark.stream().running().unwrap_or_default());
    host.abandon(site, Awaited::Other, how)
}

impl<'w> Stream<'w> {
    pub(super) fn new(host: Host<'w>) -> Self {
        let state: Arc<StreamState> = host.machine.new_stream(host.pe);
        host.record(|record| record.open_stream(state.id));
        Self { host, state }
    }

    /// Waits for the launches on this stream.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.record().synchronize()
    }

    /// Waits for the launches on this stream for about `timeout`. Says whether they have ended.
    ///
    /// Outside [`Mode::Run`](crate::Mode::Run) it waits as long as other tasks can run, whatever
    /// the `timeout`.
    #[track_caller]
    pub fn synchronize_for(&self, timeout: Duration) -> Result<bool> {
        let (host, site, mark) = (self.host, Caller::caller(), self.state.mark());
        polling::note_action(host);
        mark.wake_when_reached(host.task);
        // Only a wait for memory may have no deadline at all.
        let waited = host.task.idle_for(timeout.min(Duration::MAX / 2), || mark.is_reached());
        let left_at_standstill = waited.map_err(|Stop| give_up(host, &mark, site))?;
        if let Some(left) = left_at_standstill.filter(|_| !mark.is_reached()) {
            let is_real_time = host.machine.scheduler.is_free();
            let pause = if is_real_time { left.min(LONGEST_STANDSTILL) } else { Duration::ZERO };
            std::thread::sleep(pause);
            host.futile_time.update(|time| time + pause.max(SHORTEST_STANDSTILL));
        }
        if !mark.is_reached() && host.futile_time.get() <= MAX_FUTILE_TIME {
            return Ok(false);
        }
        host.futile_time.take();
        wait_for(host, &mark, site).map(|()| true)
    }

    /// An event that occurs when all that is now on this stream has ended.
    pub fn record(&self) -> StreamEvent<'w> {
        StreamEvent {
            host: self.host,
            mark: self.state.mark(),
            recorded: self.host.executor.present(),
        }
    }

    /// Holds back what is put on this stream from now on, until `event` has occurred.
    #[track_caller]
    pub fn wait_for(&self, event: &StreamEvent<'w>) -> Result<()> {
        self.host.ensure_running()?;
        let site: CallSite = Caller::caller();
        self.host.record(|record| record.hold(self.state.id, &event.mark, site));
        self.host.dispatcher().hold_back(&self.state, event.mark.clone());
        Ok(())
    }
}

impl StreamEvent<'_> {
    /// Waits until the event has occurred.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        wait_for(self.host, &self.mark, Caller::caller())
    }

    /// Waits for both events, and gives the predicted time from `earlier` to this one. That is
    /// negative if this one occurred first, and `None` outside [`Mode::Time`](crate::Mode::Time).
    ///
    /// An event occurs when it is recorded, if its stream has nothing left to do by then.
    #[track_caller]
    pub fn microseconds_since(&self, earlier: &Self) -> Result<Option<f64>> {
        earlier.synchronize()?;
        self.synchronize()?;
        Ok(self.occurred_at().zip(earlier.occurred_at()).map(|(end, start)| end - start))
    }

    fn occurred_at(&self) -> Option<f64> {
        Some(self.recorded?.max(self.host.executor.reached_at(&self.mark).unwrap_or(0.0)))
    }
}

impl fmt::Debug for Stream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a stream of PE {}", self.host.pe)
    }
}

impl fmt::Debug for StreamEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an event of PE {}", self.host.pe)
    }
}
