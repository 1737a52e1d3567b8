//! One block's `AsyncSession`s. Each call of the CCU counts as a session of its own.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use pto_ir::Location;

use crate::action::{Event, Token};

/// Set when the CCU has carried out a call.
pub(crate) type CcuEnd = Arc<OnceLock<Option<Token>>>;

#[derive(Default)]
pub(crate) struct Sessions(RefCell<Vec<Session>>);

pub(super) struct Session {
    /// The counts of the last event that was made, and of the last that was waited for.
    issued: u32,
    awaited: u32,
    pub(super) last_issue: &'static Location,
    pub(super) ccu: Option<CcuEnd>,
}

impl Sessions {
    /// Returns the session as the event that comes before its first.
    pub(super) fn open(&self, location: &'static Location, ccu: Option<CcuEnd>) -> Event {
        let mut sessions = self.0.borrow_mut();
        sessions.push(Session { issued: 0, awaited: 0, last_issue: location, ccu });
        Event { session: sessions.len() as u32, count: 0 }
    }

    fn with<T>(&self, event: Event, access: impl FnOnce(&mut Session) -> T) -> Option<T> {
        self.0.borrow_mut().get_mut((event.session as usize).checked_sub(1)?).map(access)
    }

    /// The session's next event. `None` if it was never opened.
    pub(super) fn issue(&self, session: Event, location: &'static Location) -> Option<Event> {
        self.with(session, |open| {
            (open.issued, open.last_issue) = (open.issued.saturating_add(1), location);
            Event { count: open.issued, ..session }
        })
    }

    pub(super) fn ccu_end(&self, event: Event) -> Option<CcuEnd> {
        self.with(event, |session| session.ccu.clone()).flatten()
    }

    pub(super) fn mark_awaited(&self, event: Event) {
        self.with(event, |session| session.awaited = session.awaited.max(event.count));
    }

    /// Closes all, and returns those whose last event has not been waited for.
    #[inline]
    pub(super) fn close(&self) -> impl Iterator<Item = Session> {
        self.0.take().into_iter().filter(|session| session.awaited < session.issued)
    }
}
