//! Streams, and the events that order them.

use std::fmt;
use std::panic::Location as Caller;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pto_codegen::Stop;

use super::pe::Host;
use crate::check::Actor;
use crate::device::{Awaited, Mark, StreamState};
use crate::site::CallSite;
use crate::{Error, Mode, Result};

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
}

impl Host<'_> {
    pub(super) fn wait_for(self, mark: &Mark, site: CallSite) -> Result<()> {
        self.check()?;
        mark.wait(self.task).map_err(|Stop| self.give_up(mark, site))?;
        self.time(site, |clock| clock.synchronize(self.pe, mark.stream().last_end()))?;
        self.tell(|checker| {
            mark.endings
                .iter()
                .filter_map(|ending| ending.get())
                .for_each(|end| checker.acquire(Actor::host(self.pe, site), end));
            Ok(())
        })
    }

    fn give_up(self, mark: &Mark, site: CallSite) -> Error {
        self.abandon(site, Awaited::Other, || {
            format!("for `{}` to end", mark.stream().running().unwrap_or_default())
        })
    }
}

impl<'w> Stream<'w> {
    /// Waits for the launches on this stream.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.record().synchronize()
    }

    /// Waits for the launches on this stream for about `timeout`. Says whether they have ended.
    ///
    /// Outside [`Mode::Run`] it waits only while other tasks can run, whatever the `timeout`.
    #[track_caller]
    pub fn synchronize_for(&self, timeout: Duration) -> Result<bool> {
        let (start, site, mark, mut again) =
            (Instant::now(), Caller::caller(), self.state.mark(), false);
        if self.host.machine.settings.mode == Mode::Time {
            mark.wake_when_reached(self.host.task);
        }
        while !mark.is_reached() {
            // A seed must replay exactly, whatever the clock says.
            if again && (start.elapsed() >= timeout || self.host.machine.settings.mode != Mode::Run)
            {
                return Ok(false);
            }
            let outcome = self.host.task.idle(std::mem::replace(&mut again, true));
            outcome.map_err(|Stop| self.host.give_up(&mark, site))?;
        }
        self.host.wait_for(&mark, site).map(|()| true)
    }

    /// An event that occurs when all that is now on this stream has ended.
    pub fn record(&self) -> StreamEvent<'w> {
        StreamEvent { host: self.host, mark: self.state.mark() }
    }

    /// Holds back what is put on this stream from now on, until `event` has occurred.
    pub fn wait_for(&self, event: &StreamEvent<'w>) -> Result<()> {
        self.host.check()?;
        self.state.wait_for(self.host.task, event.mark.clone());
        Ok(())
    }
}

impl StreamEvent<'_> {
    /// Waits until the event has occurred.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.host.wait_for(&self.mark, Caller::caller())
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
