//! A queue of launches that run one after another.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use pto_codegen::Stop;

use super::Launch;
use crate::check::{Checker, Ending, LaunchId};
use crate::facts::Facts;
use crate::scheduler::{Task, Waker};
use crate::timing::Moment;

#[derive(Default)]
pub(crate) struct StreamState(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    /// The first is running, or being waited for.
    entries: VecDeque<Entry>,
    ended: u64,
    /// Who waits until `ended` has reached which count.
    waiters: Vec<(u64, Waiter)>,
    /// In check mode: the ends of the launches that the next entry follows.
    frontier: Vec<Ending>,
    /// In time mode: when the last launch ended.
    last_end: Moment,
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
    count: u64,
    pub(crate) endings: Vec<Ending>,
}

impl Mark {
    pub(crate) fn stream(&self) -> &StreamState {
        &self.stream
    }

    pub(crate) fn is_reached(&self) -> bool {
        self.stream.0.lock().ended >= self.count
    }

    /// Says whether it has been reached. If not, the waiter will be told when it is.
    fn is_reached_or_tell(&self, waiter: Waiter) -> bool {
        let mut queue = self.stream.0.lock();
        let is_reached = queue.ended >= self.count;
        queue.waiters.extend((!is_reached).then_some((self.count, waiter)));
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
    pub(crate) fn mark(self: &Arc<Self>) -> Mark {
        let queue = self.0.lock();
        Mark {
            stream: self.clone(),
            count: queue.ended + queue.entries.len() as u64,
            endings: queue.frontier.clone(),
        }
    }

    /// Returns the length of the queue.
    pub(crate) fn submit(self: &Arc<Self>, task: Task<'_>, launch: Arc<Launch>) -> usize {
        self.push(task, Entry::Launch(launch))
    }

    /// Holds back what is submitted from now on, until `mark` is reached.
    pub(crate) fn wait_for(self: &Arc<Self>, task: Task<'_>, mark: Mark) {
        let mut queue = self.0.lock();
        queue
            .frontier
            .retain(|known| !mark.endings.iter().any(|ending| Arc::ptr_eq(known, ending)));
        queue.frontier.extend(mark.endings.iter().cloned());
        drop(queue);
        self.push(task, Entry::Wait(mark));
    }

    /// Tells the checker of a launch that is about to be submitted.
    pub(super) fn announce(&self, checker: &mut Checker, facts: Facts) -> LaunchId {
        let frontier = &mut self.0.lock().frontier;
        let (id, ending) = checker.submit(facts, std::mem::take(frontier));
        frontier.push(ending);
        id
    }

    fn push(self: &Arc<Self>, task: Task<'_>, entry: Entry) -> usize {
        let mut queue = self.0.lock();
        queue.entries.push_back(entry.clone());
        let len = queue.entries.len();
        drop(queue);
        if len == 1 && self.begin(task, entry) {
            self.advance(task);
        }
        len
    }

    /// Says whether the entry is already over.
    fn begin(self: &Arc<Self>, task: Task<'_>, entry: Entry) -> bool {
        match entry {
            Entry::Launch(launch) => {
                launch.start(task);
                false
            }
            Entry::Wait(mark) => mark.is_reached_or_tell(Waiter::Stream(self.clone())),
        }
    }

    pub(super) fn note_end(&self, moment: Moment) {
        self.0.lock().last_end = moment;
    }

    pub(crate) fn last_end(&self) -> Moment {
        self.0.lock().last_end
    }

    /// The first entry has ended.
    pub(super) fn advance(self: &Arc<Self>, task: Task<'_>) {
        let mut advancing = vec![self.clone()];
        while let Some(stream) = advancing.pop() {
            let mut queue = stream.0.lock();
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
            if next.is_some_and(|next| stream.begin(task, next)) {
                advancing.push(stream);
            }
        }
    }

    /// The name of the kernel that the stream is held up by.
    pub(crate) fn running(&self) -> Option<String> {
        let mut first = self.0.lock().entries.front().cloned()?;
        loop {
            first = match first {
                Entry::Launch(launch) => return Some(launch.kernel.module.kernel().name.clone()),
                Entry::Wait(mark) => mark.stream.0.lock().entries.front().cloned()?,
            };
        }
    }

    pub(super) fn clear(&self) {
        *self.0.lock() = Queue::default();
    }
}
