//! What the ranks of one world tell each other: their meetings, their standstills and their ends.
//!
//! A rank that has said it is stuck may since have been freed by the last act of another. So when all
//! seem stuck or ended, each runs its tasks once more, and if none moves, *confirms* that view of the
//! ranks. The world has hung when all that have not ended confirm the same view.

use std::collections::{HashMap, VecDeque};
use std::hash::BuildHasher;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use miniserde::{Deserialize, Serialize, json};
use parking_lot::Mutex;
use pto_codegen::Stop;
use pto_ir::lang::Roster;
use pto_ir::{Code, Diagnostic, Location};

use super::launcher::connect;
use super::transport::{Transport, mpi_error};
use crate::scheduler::{Outside, Scheduler, Task};

/// After a failure, a rank waits so long for the others to end. One may be busy in its host's own code.
const GRACE: Duration = Duration::from_secs(2);
/// A rank with nothing to do offers its core for so long, and then takes naps.
const ALERT_TIME: Duration = Duration::from_micros(500);
const NAP: Duration = Duration::from_micros(50);
/// Other ranks hear this much of an error. MPI sends a long message only while its receiver listens.
const MAX_TOLD_CHARS: usize = 200;

/// What a rank brings to a meeting.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Announcement {
    /// As a report names it, and what else the members must agree on.
    pub(crate) what: String,
    pub(crate) operands: String,
    pub(crate) place: String,
    /// What the members need not agree on.
    pub(crate) numbers: Vec<u32>,
}

impl Announcement {
    pub(crate) fn new(what: String, operands: String, location: &Location) -> Self {
        Self { what, operands, place: location.to_string(), numbers: Vec::new() }
    }

    /// A call that differs from that of the member with rank `own`, and how a report shows the two.
    pub(crate) fn disagreement(
        calls: &[Self],
        roster: Roster,
        own: u32,
    ) -> Option<(&Self, [String; 2])> {
        let (own_pe, own) = (roster.pe(own)?, &calls[own as usize]);
        let differs = |call: &Self| (&call.what, &call.operands) != (&own.what, &own.operands);
        let (pe, other) = roster.pes().zip(calls).find(|(_, other)| differs(other))?;
        let what =
            if other.what == own.what { "the same, with other buffers" } else { &other.what };
        let theirs = format!("PE {pe}, at {}: {what}", other.place);
        Some((other, [format!("PE {own_pe}: {}", own.what), theirs]))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum News {
    Meets,
    /// Its tasks can go on, or have not for the length of the time-out.
    #[default]
    Moves,
    IsStuck,
    /// The message's key is the view.
    Confirms,
    /// The message's key is the error's code.
    Fails,
    FindsHang,
    /// Its world is over. If that hung, the call says what it waited for.
    HasEnded,
}

#[derive(Default, Serialize, Deserialize)]
struct Message {
    news: News,
    key: String,
    call: Announcement,
}

/// The process's earlier worlds.
struct History {
    /// Whether some rank never answered.
    is_broken: bool,
    /// From ranks that are a world ahead. `None` says that the sender has exited.
    early: Vec<(u32, Option<Message>)>,
}

static HISTORY: Mutex<History> = Mutex::new(History { is_broken: false, early: Vec::new() });
static IS_IN_WORLD: AtomicBool = AtomicBool::new(false);

/// What a rank has last said of itself.
#[derive(Clone, Default)]
struct Status {
    news: News,
    /// How often that has changed.
    changes: u64,
    confirmed_view: Option<u64>,
    /// What it waited for at its end.
    waits: String,
}

impl Status {
    fn change(&mut self, news: News, waits: String) {
        (self.news, self.waits) = (news, waits);
        self.changes += 1;
    }
}

#[derive(Default)]
struct Inbox {
    calls: HashMap<(String, u32), VecDeque<Announcement>>,
    /// By rank.
    states: Vec<Status>,
    /// The view before this rank's tasks last ran.
    polled_view: Option<u64>,
    /// What another rank has found.
    failure: Option<Diagnostic>,
    has_hung: bool,
}

impl Inbox {
    /// Names the ranks' present states. `None` if any moves.
    fn view(&self) -> Option<u64> {
        let changes = || Vec::from_iter(self.states.iter().map(|state| state.changes));
        let is_still = self.states.iter().all(|state| state.news != News::Moves);
        is_still.then(|| rustc_hash::FxBuildHasher.hash_one(changes()))
    }

    fn is_confirmed(&self, view: u64) -> bool {
        let mut remaining = self.states.iter().filter(|state| state.news != News::HasEnded);
        remaining.all(|state| state.confirmed_view == Some(view))
    }
}

/// This process's part in one world.
pub(crate) struct Ranks {
    pub(crate) transport: &'static dyn Transport,
    timeout: Duration,
    inbox: Mutex<Inbox>,
}

impl Drop for Ranks {
    fn drop(&mut self) {
        IS_IN_WORLD.store(false, SeqCst);
    }
}

impl Ranks {
    pub(crate) fn join(timeout: Duration) -> Result<Self, Diagnostic> {
        let (transport, mut history) = (connect()?, HISTORY.lock());
        transport.check_thread()?;
        if history.is_broken {
            return Err(mpi_error("an earlier world has lost some of the ranks"));
        }
        if IS_IN_WORLD.swap(true, SeqCst) {
            return Err(mpi_error("a rank can run only one world at a time")
                .help("run tests with `--test-threads 1`"));
        }
        transport.set_orderly(false);
        let states = vec![Status::default(); transport.size() as usize];
        let inbox = Inbox { states, ..Inbox::default() };
        let ranks = Self { transport, timeout, inbox: Mutex::new(inbox) };
        let early = std::mem::take(&mut history.early);
        drop(history);
        early.into_iter().for_each(|(pe, message)| ranks.handle(pe, message));
        Ok(ranks)
    }

    fn send(&self, pes: impl Iterator<Item = u32>, news: News, key: &str, call: &Announcement) {
        let text = json::to_string(&Message { news, key: key.into(), call: call.clone() });
        pes.filter(|&pe| pe != self.transport.rank())
            .for_each(|pe| self.transport.send(pe, text.as_bytes()));
    }

    fn announce(&self, news: News, key: &str, what: String) {
        let call = Announcement { what, ..Default::default() };
        self.send(0..self.transport.size(), news, key, &call);
    }

    fn change_state(&self, news: News, waits: String) {
        self.inbox.lock().states[self.transport.rank() as usize].change(news, String::new());
        self.announce(news, "", waits);
    }

    /// Whether all ranks have confirmed the present view. This rank confirms it if its idle tasks
    /// have run since the last call, and the view has not changed.
    fn is_hang_certain(&self) -> bool {
        let mut inbox = self.inbox.lock();
        let view = inbox.view();
        let earlier = std::mem::replace(&mut inbox.polled_view, view);
        let Some(view) = view.filter(|_| earlier == view) else { return false };
        let own = &mut inbox.states[self.transport.rank() as usize];
        if own.confirmed_view.replace(view) != Some(view) {
            self.announce(News::Confirms, &view.to_string(), String::new());
        }
        inbox.is_confirmed(view)
    }

    fn receive_all(&self) {
        while let Some((pe, bytes)) = self.transport.receive() {
            self.handle(pe, str::from_utf8(&bytes).ok().and_then(|text| json::from_str(text).ok()));
        }
    }

    fn handle(&self, pe: u32, message: Option<Message>) {
        let inbox = &mut *self.inbox.lock();
        let state = &mut inbox.states[pe as usize];
        match message {
            _ if state.news == News::HasEnded => HISTORY.lock().early.push((pe, message)),
            Some(Message { news: News::Meets, key, call, .. }) => {
                inbox.calls.entry((key, pe)).or_default().push_back(call)
            }
            Some(Message { news: News::Fails, key, call, .. }) => {
                let code = Code::from_name(&key).unwrap_or(Code::Mpi);
                let message = format!("PE {pe} has stopped the world: {}", call.what);
                inbox.failure.get_or_insert(Diagnostic::new(code, message));
            }
            Some(Message { news: News::FindsHang, .. }) => inbox.has_hung = true,
            Some(Message { news: News::Confirms, key, .. }) => {
                state.confirmed_view = key.parse().ok()
            }
            Some(Message { news, call, .. }) => state.change(news, call.what),
            None => {
                (state.news, HISTORY.lock().is_broken) = (News::HasEnded, true);
                let message = format!("PE {pe} has exited without running this world");
                inbox.failure.get_or_insert(mpi_error(message));
            }
        }
    }

    /// Waits for every member to come with the same `key`, and returns their calls in rank order.
    pub(crate) fn meet(
        &self,
        task: Task<'_>,
        roster: Roster,
        key: &str,
        own: Announcement,
    ) -> Result<Vec<Announcement>, Stop> {
        self.send(roster.pes(), News::Meets, key, &own);
        let (mut calls, mut again) = (Vec::new(), false);
        for pe in roster.pes() {
            let slot = (key.to_owned(), pe);
            let take = || {
                let mut inbox = self.inbox.lock();
                let mut queue = inbox.calls.remove(&slot)?;
                let first = queue.pop_front();
                inbox.calls.extend((!queue.is_empty()).then(|| (slot.clone(), queue)));
                first
            };
            calls.push(loop {
                match if pe == self.transport.rank() { Some(own.clone()) } else { take() } {
                    Some(call) => break call,
                    None => task.idle(std::mem::replace(&mut again, true))?,
                }
            });
        }
        Ok(calls)
    }

    /// Tells the others how this rank has fared, and returns how the world has. `waits` completes "PE n".
    pub(crate) fn finish(
        &self,
        outcome: Result<(), Diagnostic>,
        waits: Option<String>,
    ) -> Result<(), Diagnostic> {
        let is_own_failure = || waits.is_none() && self.inbox.lock().failure.is_none();
        if let Some(error) = outcome.as_ref().err().filter(|_| is_own_failure()) {
            self.announce(News::Fails, error.code().name(), abridge(error.message()));
        }
        self.change_state(News::HasEnded, waits.unwrap_or_else(|| "has ended".into()));
        let (start, mut trouble) = (Instant::now(), None);
        let inbox = loop {
            self.receive_all();
            let inbox = self.inbox.lock();
            if outcome.is_err() || inbox.failure.is_some() || inbox.has_hung {
                trouble.get_or_insert_with(Instant::now);
            }
            let have_all_ended = inbox.states.iter().all(|state| state.news == News::HasEnded);
            if have_all_ended || trouble.is_some_and(|since| since.elapsed() > GRACE) {
                let is_broken = &mut HISTORY.lock().is_broken;
                *is_broken |= !have_all_ended;
                self.transport.set_orderly(!*is_broken);
                break inbox;
            }
            drop(inbox);
            pause(start.elapsed());
        };
        match (outcome, &inbox.failure) {
            (Ok(()), Some(failure)) => Err(failure.clone()),
            (outcome, _) if !inbox.has_hung => outcome,
            (outcome, _) => {
                let error = outcome.err().unwrap_or_else(|| {
                    Diagnostic::new(Code::Deadlock, "this rank has ended, but others cannot go on")
                });
                let others =
                    inbox.states.iter().zip(0..).filter(|(state, _)| !state.waits.is_empty());
                let notes = others.map(|(state, pe)| format!("PE {pe} {}", state.waits));
                let timeout = self.timeout;
                let last =
                    format!("no rank has got further for {timeout:?}; `--hang-timeout` sets that");
                Err(notes.fold(error, Diagnostic::note).note(last))
            }
        }
    }

    /// Whether every rank has seen the last world end.
    pub(crate) fn is_whole(&self) -> bool {
        !HISTORY.lock().is_broken
    }
}

fn abridge(message: &str) -> String {
    match message.char_indices().nth(MAX_TOLD_CHARS) {
        Some((end, _)) => format!("{}...", &message[..end]),
        None => message.into(),
    }
}

fn pause(idle_time: Duration) {
    if idle_time < ALERT_TIME { std::thread::yield_now() } else { std::thread::sleep(NAP) }
}

impl Outside for Ranks {
    fn listen(&self, scheduler: &Scheduler, idle_time: Duration) {
        self.receive_all();
        if scheduler.ensure_running().is_err() {
            return;
        }
        let news = if idle_time >= self.timeout { News::IsStuck } else { News::Moves };
        if self.inbox.lock().states[self.transport.rank() as usize].news != news {
            self.change_state(news, String::new());
        }
        let is_hang_certain = news == News::IsStuck && self.is_hang_certain();
        let mut inbox = self.inbox.lock();
        if let Some(failure) = inbox.failure.clone() {
            scheduler.fail(failure);
        } else if inbox.has_hung || is_hang_certain {
            inbox.has_hung = true;
            drop(inbox);
            self.announce(News::FindsHang, "", String::new());
            scheduler.hang();
        } else if !idle_time.is_zero() {
            pause(idle_time);
        }
    }
}
