//! The API of a PE's host program.

mod buffer;
mod collective;
mod launch;
mod pe;
mod rma;
mod stream;
mod team;

pub use self::buffer::DeviceBuffer;
pub(crate) use self::collective::Collectives;
pub use self::launch::{Argument, Extent, Queue, SimtGrid, launch};
pub(crate) use self::launch::{Contents, Grid, submit};
pub(crate) use self::pe::located;
pub use self::pe::{CcuHandle, Pe};
pub use self::stream::{Stream, StreamEvent};
