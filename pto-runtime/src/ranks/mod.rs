//! A world whose PEs are processes: the ranks of an MPI job.
//!
//! Each rank runs the usual simulator for one card. Symmetric memory is an MPI window, and the ranks
//! tell each other by messages where they meet, and how they end.

mod launcher;
#[cfg(feature = "mpi")]
mod mpi;
mod protocol;
mod transport;
mod windows;

pub(crate) use self::launcher::{launched, transport};
pub(crate) use self::protocol::{Announcement, Ranks};
pub(crate) use self::windows::Windows;
