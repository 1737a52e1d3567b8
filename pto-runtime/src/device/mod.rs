//! The simulated cards. They turn a kernel's calls into actions, and know nothing of modes.
//!
//! A [`Launch`] waits in a [`StreamState`], and then takes cores of its card. Each core is a task
//! that runs one block after another. If a block's warps can wait, each of them is a task too.
//! When generated code calls the device, `decode` checks the operands and states the call as an
//! action, which goes to the core's [`Executor`].

mod block;
mod blocked;
mod card;
mod ccu;
mod core;
mod decode;
mod dispatch;
mod executor;
mod faults;
mod group;
mod hang;
mod launch;
mod machine;
mod membership;
mod mixed;
mod rendezvous;
mod repetition;
mod rings;
mod round;
mod sessions;
mod siblings;
mod stream;
mod team;
mod team_call;
mod tiles;
mod trace;
mod trail;
mod waiters;
mod warp;

pub(crate) use self::blocked::{Awaited, Blocked, name_pes};
pub(crate) use self::ccu::CcuJob;
pub(crate) use self::core::Core;
pub(crate) use self::decode::Describe;
pub(crate) use self::dispatch::Dispatcher;
pub(crate) use self::executor::{Executor, Gather, Idle, Milestone, Reply};
pub(crate) use self::hang::outcome;
pub(crate) use self::launch::{Launch, check_block, volume};
pub(crate) use self::machine::{Log, Machine};
pub(crate) use self::membership::{Member, member, pe_of, roster};
pub(crate) use self::rendezvous::Rendezvous;
pub(crate) use self::sessions::CcuEnd;
pub(crate) use self::stream::{Mark, StreamState};
pub(crate) use self::trail::Writer;
pub(crate) use self::waiters::Enrolment;
pub(crate) use self::warp::{Call, Warp};
