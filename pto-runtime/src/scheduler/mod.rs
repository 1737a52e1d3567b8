//! Runs tasks on worker threads, and notices when none can ever go on.
//!
//! A task is a coroutine, and stays on the worker that started it. It pauses in one of three ways:
//! it *yields*, it *blocks* until another task wakes it, or it *idles* because a polling loop found
//! nothing new. Generated code does not announce its stores, so an idle task is simply run again
//! from time to time. The world has hung when every worker has run all its idle tasks in vain
//! since the last time that any task did anything else.
//!
//! A polling loop may also yield and block on its way round. Its [`Pace`] says that this is no progress.

mod event_queue;
mod explorer;
mod gate;
mod id;
mod overflow;
mod pool;
mod stack;
mod standstill;
mod task;
mod worker;

pub(crate) use self::event_queue::Alarm;
pub(crate) use self::gate::Gate;
pub(crate) use self::id::{TaskId, Waker};
pub(crate) use self::overflow::HostStack;
pub(crate) use self::pool::{Failure, Order};
pub(crate) use self::standstill::Standstill;
pub(crate) use self::worker::{Job, Outside, Pace, Scheduler, Task, run};
