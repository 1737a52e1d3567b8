//! What the checker remembers of a word that has been updated.
//!
//! A protocol whose data is its own flag stores and polls millions of words, and waits on none. Such a
//! word keeps only its last two stores. It gets a whole [`History`] once anything else happens to it.

use std::sync::Arc;

use super::event::Slot;
use super::history::{History, Miss};
use super::update::{Change, Release, Update};

pub(super) enum Word {
    Stores(Stores),
    History(Box<History>),
}

pub(super) struct Stores {
    /// The earlier store, if there was one, and the last.
    earlier: Option<Arc<Release>>,
    last: Arc<Release>,
    threads: [u16; 2],
    /// The bits before the two, between them, and after them.
    values: [u64; 3],
    size: u8,
    was_written: bool,
    /// How many stores have landed since the last poll.
    unpolled: u8,
}

impl Stores {
    fn updates(&self, address: usize) -> impl DoubleEndedIterator<Item = Update> {
        let releases = [self.earlier.clone(), Some(self.last.clone())].into_iter().enumerate();
        releases.filter_map(move |(n, release)| {
            let values = [self.values[n], self.values[n + 1]];
            Some(Update::new(release?, self.threads[n].into(), address, values))
        })
    }

    /// A thread polls the word. Returns the last store, and the thread that made it.
    pub(super) fn poll(&mut self) -> (&Arc<Release>, u32) {
        self.unpolled = 0;
        (&self.last, self.threads[1].into())
    }
}

fn is_store(update: &Update) -> bool {
    update.change == Change::Set && !matches!(update.event.slot, Slot::Part(_))
}

impl Word {
    /// A word with no update yet. `was_written` says whether it holds something.
    pub(super) fn new(size: u8, was_written: bool) -> Self {
        Self::History(Box::new(History::new(size, was_written)))
    }

    /// A word after its first update.
    pub(super) fn after(update: Update, size: u8, was_written: bool) -> Self {
        if !is_store(&update) {
            return Self::History(Box::new(History::of([update], size, was_written)));
        }
        let (Update { release, thread, values: [old, new], .. }, unpolled) = (update, 1);
        let (threads, values) = ([0, thread as u16], [old, old, new]);
        Self::Stores(Stores {
            earlier: None,
            last: release,
            threads,
            values,
            size,
            was_written,
            unpolled,
        })
    }

    pub(super) fn size(&self) -> u8 {
        match self {
            Self::Stores(stores) => stores.size,
            Self::History(history) => history.size,
        }
    }

    /// Whether it has had only stores, and the last has been polled.
    pub(super) fn is_polled(&self) -> bool {
        matches!(self, Self::Stores(Stores { unpolled: 0, .. }))
    }

    /// Whether something had been written before the updates that it remembers.
    pub(super) fn was_written(&self) -> bool {
        match self {
            Self::Stores(stores) => stores.was_written,
            Self::History(history) => history.was_written,
        }
    }

    /// Lends the history, and leaves the word in the form that it has.
    pub(super) fn inspect<R>(&self, address: usize, look: impl FnOnce(&History) -> R) -> R {
        match self {
            Self::Stores(stores) => {
                look(&History::of(stores.updates(address), stores.size, stores.was_written))
            }
            Self::History(history) => look(history),
        }
    }

    pub(super) fn history(&mut self, address: usize) -> &mut History {
        if let Self::Stores(stores) = self {
            let history = History::of(stores.updates(address), stores.size, stores.was_written);
            *self = Self::History(Box::new(history));
        }
        let Self::History(history) = self else { unreachable!("it was just made one") };
        history
    }

    pub(super) fn append(&mut self, update: Update) -> Result<(), Box<Miss>> {
        match self {
            Self::Stores(stores) if is_store(&update) && stores.unpolled < 2 => {
                let Update { release, thread, values: [_, new], .. } = update;
                let earlier = Some(std::mem::replace(&mut stores.last, release));
                stores.was_written |= std::mem::replace(&mut stores.earlier, earlier).is_some();
                stores.threads = [stores.threads[1], thread as u16];
                stores.values = [stores.values[1], stores.values[2], new];
                stores.unpolled += 1;
                Ok(())
            }
            Self::History(history) if history.is_blank() => {
                *self = Self::after(update, history.size, history.was_written);
                Ok(())
            }
            _ => self.history(update.address).append(update),
        }
    }
}
