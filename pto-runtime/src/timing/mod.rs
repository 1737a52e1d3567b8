//! Time mode: when the hardware would do what the program does.
//!
//! Each task has a time of its own, and sleeps until that is the earliest before it does what others
//! can see. A tile instruction or a transfer does not hold up its task: it books its pipe, the memory
//! and the link for when its operands will be ready, so its end is known as soon as it is issued.
//! Only a long copy between cards is booked bit by bit, as [`sharing`] explains.
//! Every piece of work becomes a span of the [`Record`](record::Record), with the span that it had to wait for.

mod basis;
mod cache;
mod calendar;
mod clock;
mod collectives;
mod copies;
mod cores;
mod costs;
mod flags;
mod instructions;
mod launches;
mod lines;
mod margins;
mod memory;
mod network;
mod prediction;
mod record;
mod report;
mod sharing;
mod summary;
mod timeline;
mod trace;
mod tracks;
mod transfers;
mod watch;

pub(crate) use self::clock::Clock;
pub(crate) use self::collectives::Collector;
pub(crate) use self::copies::RemoteCopy;
pub(crate) use self::costs::{Mover, mte_limit};
pub use self::prediction::{
    Assumption, EngineUse, KernelTime, LineTime, Prediction, Traffic, WaitTime,
};
pub(crate) use self::record::{Label, Moment, microseconds};
pub(crate) use self::report::html_report;
pub(crate) use self::sharing::Arrivals;
pub(crate) use self::timeline::Timeline;
pub(crate) use self::trace::write_trace;
