//! Actions: what a kernel's call means, once its operands have been checked.
//!
//! An action is a small value whose memory is given as spans. The device makes it, a mode decides
//! when it lands and who hears of it, and the fabric applies it.

mod actor;
mod handover;
mod meeting;
mod rma;
mod tile;
mod wait;

pub(crate) use self::actor::{Actor, HostRead, Threads, Token};
pub(crate) use self::handover::Handover;
pub(crate) use self::meeting::{Collect, Meeting, Stage};
pub(crate) use self::rma::{
    Atomic, Completion, Delivery, Event, MAX_POLLED_BYTES, Transfer, WordAccess,
};
pub(crate) use self::tile::{Chunks, Computation, Exchange, Staging, Step};
pub(crate) use self::wait::{Condition, Met, Wait, Watched};
