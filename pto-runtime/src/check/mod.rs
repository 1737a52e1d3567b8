//! The checker: finds races, missed signals, and uses of what nothing wrote.
//!
//! Check mode tells it of every access and every synchronisation, on one thread. Each thread of the
//! program has a [`VectorClock`] of what has happened before it, and shadow memory holds the earlier
//! accesses to each byte. Two accesses race if they conflict and the clock of the later does not
//! cover the end of the earlier. That does not depend on which came first, or on what they read.

mod access;
mod area;
mod batch;
mod checker;
mod clocks;
mod collectives;
mod contents;
mod event;
mod flow;
mod hazards;
mod history;
mod late;
mod packets;
mod pages;
mod pairing;
mod pipes;
mod queues;
mod record;
mod report;
mod shadow;
mod signals;
mod slots;
mod thread_group;
mod trie;
mod update;
mod vector_clock;
mod word;

pub(crate) use self::area::{Area, Flow};
pub(crate) use self::batch::Elements;
pub(crate) use self::checker::{Checker, Ending, LaunchId};
pub(crate) use self::hazards::WriteBack;
pub(crate) use self::pipes::{PipeAccess, Pipes};
pub(crate) use self::report::Finding;
pub(crate) use self::signals::{PendingUpdate, Signal};
pub(crate) use self::vector_clock::VectorClock;
