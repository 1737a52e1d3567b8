//! A queue of launches that run one after another.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use pto_codegen::Stop;

use super::launch::Launch;
use crate::action::Token;
use crate::scheduler::{Task, Waker};

/// A report names this many of the kernels that are queued on one stream.
const MAX_QUEUED_NAMES: usize = 4;

/// Starts a launch whose turn has come.
type Start<'a> = &'a dyn Fn(&Arc<Launch>);

pub(crate) struct StreamState {
    /// No other stream of the world has the same.
    pub(crate) id: u64,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    /// The first is running, or being waited for.
    entries: VecDeque<Entry>,
    ended: u64,
    /// Who waits until `ended` has reached which count.
    waiters: Vec<(u64, Waiter)>,
    /// The tokens of the launches that the next entry follows.
    frontier: Vec<Token>,
}

#[derive(Clone)]
enum Entry {
    Launch(Arc<Launch>),
    Wait(Mark),
}

enum Waiter {
    Host(Waker),
    Stream(Arc<StreamState>),
}

/// A point in a stream. It is reached when all that came before has ended.
#[derive(Clone)]
pub(crate) struct Mark {
    stream: Arc<StreamState>,
    /// The entries before it.
    pub(crate) count: u64,
    /// The tokens of the last launches before it.
    pub(crate) frontier: Vec<Token>,
}

impl Mark {
    pub(crate) fn stream(&self) -> &StreamState {
        &self.stream
    }

    pub(crate) fn is_reached(&self) -> bool {
        self.stream.queue.lock().ended >= self.count
    }

    /// Says whether it has been reached. If not, the waiter will be told when it is.
    fn is_reached_or_tell(&self, waiter: Waiter) -> bool {
        let mut queue = self.stream.queue.lock();
        let is_reached = queue.ended >= self.count;
        // A host that polls asks again and again.
        let is_known = matches!((&waiter, queue.waiters.last()),
            (Waiter::Host(new), Some((count, Waiter::Host(last)))) if (new, *count) == (last, self.count));
        queue.waiters.extend((!is_reached && !is_known).then_some((self.count, waiter)));
        is_reached
    }

    pub(crate) fn wake_when_reached(&self, task: Task<'_>) {
        self.is_reached_or_tell(Waiter::Host(task.waker()));
    }

    pub(crate) fn wait(&self, task: Task<'_>) -> Result<(), Stop> {
        // The host may be polling a buffer, for a task that needs this worker.
        task.yield_after_work()?;
        task.block_until(|| self.is_reached_or_tell(Waiter::Host(task.waker())))
    }
}

impl StreamState {
    pub(super) fn new(id: u64) -> Self {
        Self { id, queue: Mutex::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.lock().entries.is_empty()
    }

    pub(crate) fn mark(self: &Arc<Self>) -> Mark {
        let queue = self.queue.lock();
        let count = queue.ended + queue.entries.len() as u64;
        Mark { stream: self.clone(), count, frontier: queue.frontier.clone() }
    }

    /// For a launch that is about to be submitted, and will stand for these from then on.
    pub(super) fn take_frontier(&self) -> Vec<Token> {
        std::mem::take(&mut self.queue.lock().frontier)
    }

    /// Returns the length of the queue.
    pub(super) fn submit(
        self: &Arc<Self>,
        task: Task<'_>,
        launch: Arc<Launch>,
        start: Start<'_>,
    ) -> usize {
        self.queue.lock().frontier.extend(launch.token.clone());
        self.push(task, Entry::Launch(launch), start)
    }

    /// Holds back what is submitted from now on, until `mark` is reached.
    pub(super) fn wait_for(self: &Arc<Self>, task: Task<'_>, mark: Mark, start: Start<'_>) {
        let mut queue = self.queue.lock();
        queue.frontier.retain(|known| !mark.frontier.iter().any(|token| token.is(known)));
        queue.frontier.extend(mark.frontier.iter().cloned());
        drop(queue);
        self.push(task, Entry::Wait(mark), start);
    }

    fn push(self: &Arc<Self>, task: Task<'_>, entry: Entry, start: Start<'_>) -> usize {
        let mut queue = self.queue.lock();
        queue.entries.push_back(entry.clone());
        let len = queue.entries.len();
        drop(queue);
        if len == 1 && self.begin(entry, start) {
            self.advance(task, start);
        }
        len
    }

    /// Says whether the entry is already over.
    fn begin(self: &Arc<Self>, entry: Entry, start: Start<'_>) -> bool {
        match entry {
            Entry::Launch(launch) => {
                start(&launch);
                false
            }
            Entry::Wait(mark) => mark.is_reached_or_tell(Waiter::Stream(self.clone())),
        }
    }

    /// The first entry has ended.
    pub(super) fn advance(self: &Arc<Self>, task: Task<'_>, start: Start<'_>) {
        let mut advancing = vec![self.clone()];
        while let Some(stream) = advancing.pop() {
            let mut queue = stream.queue.lock();
            queue.entries.pop_front();
            queue.ended += 1;
            let (ended, next) = (queue.ended, queue.entries.front().cloned());
            for (_, waiter) in queue.waiters.extract_if(.., |(count, _)| *count <= ended) {
                match waiter {
                    Waiter::Host(waker) => task.wake(waker),
                    Waiter::Stream(other) => advancing.push(other),
                }
            }
            drop(queue);
            if next.is_some_and(|next| stream.begin(next, start)) {
                advancing.push(stream);
            }
        }
    }

    /// The name of the kernel that the stream is held up by.
    pub(crate) fn running(&self) -> Option<String> {
        let mut first = self.queue.lock().entries.front().cloned()?;
        loop {
            first = match first {
                Entry::Launch(launch) => return Some(launch.name().into()),
                Entry::Wait(mark) => mark.stream.queue.lock().entries.front().cloned()?,
            };
        }
    }

    /// For the report of a deadlock, if launches on the stream have not had their turn.
    pub(super) fn backlog(&self) -> Option<String> {
        let entries = self.queue.lock().entries.clone();
        let mut names = Vec::new();
        for entry in entries.iter().skip(1) {
            if let Entry::Launch(launch) = entry {
                names.push(format!("`{}`", launch.name()));
            }
        }
        let count = names.len();
        let mut seen = HashSet::new();
        names.retain(|name| seen.len() < MAX_QUEUED_NAMES && seen.insert(name.clone()));
        let who = match (count, count - names.len()) {
            (0, _) => return None,
            (1, _) => format!("{} is", names[0]),
            (_, 0) => format!("{} are", names.join(", ")),
            (_, more) => format!("{} and {more} more are", names.join(", ")),
        };
        let how = match entries[0] {
            Entry::Launch(_) => "on the same stream",
            Entry::Wait(_) => "by an event",
        };
        Some(format!(
            "{who} queued behind `{}` {how}, and cannot start until it ends",
            self.running()?
        ))
    }

    pub(super) fn clear(&self) {
        *self.queue.lock() = Queue::default();
    }
}
