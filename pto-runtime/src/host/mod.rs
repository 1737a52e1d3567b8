//! The API of a PE's host program.

mod argument;
mod buffer;
mod collective;
mod context;
mod launch;
mod pe;
mod polling;
mod rma;
mod stream;
mod team;

pub use self::argument::Argument;
pub(crate) use self::argument::Contents;
pub use self::buffer::DeviceBuffer;
pub(crate) use self::collective::Collectives;
pub(crate) use self::context::Host;
pub use self::launch::{Extent, Queue, SimtGrid, launch};
pub(crate) use self::launch::{Grid, submit};
pub use self::pe::{CcuHandle, Pe};
pub(crate) use self::polling::{Polls, finish};
pub use self::stream::{Stream, StreamEvent};
