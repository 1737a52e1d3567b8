//! A world whose PEs are processes: the ranks of an MPI job.
//!
//! Each rank runs the usual simulator for one card. Symmetric memory is an MPI window, and the ranks
//! tell each other by messages where they meet, and how they end.

mod far;
mod mail;
#[cfg(feature = "mpi")]
mod mpi;

use pto_ir::ir::{Direction, Scalar};
use pto_ir::{Code, Diagnostic};

pub(crate) use self::far::Far;
pub(crate) use self::mail::{Call, Ranks};

/// The variables by which Open MPI, and MPICH and its kin, tell a process the size of its job.
const SIZE_VARIABLES: [&str; 2] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"];

/// The number of ranks, if a launcher has started this process.
pub(crate) fn launched() -> Option<u32> {
    SIZE_VARIABLES.iter().find_map(|variable| std::env::var(variable).ok()?.parse().ok())
}

/// Bytes of a window on some rank.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "mpi"), expect(dead_code, reason = "only a transport reads it"))]
pub(crate) struct Spot {
    pub(crate) window: u32,
    pub(crate) pe: u32,
    pub(crate) offset: usize,
    pub(crate) bytes: usize,
}

/// All that is asked of MPI. A host address must stay valid until the next [`flush`](Self::flush).
pub(crate) trait Transport: Send + Sync {
    fn rank(&self) -> u32;

    fn size(&self) -> u32;

    /// Whether all ranks' parts of a window lie side by side in each one's memory.
    fn shares_memory(&self) -> bool;

    fn send(&self, pe: u32, message: &[u8]);

    /// Also serves other ranks' accesses to this one's windows.
    fn receive(&self) -> Option<(u32, Vec<u8>)>;

    /// Whether it holds on every rank. This and the next two block until all make the call.
    fn all(&self, holds: bool) -> bool;

    /// Returns the address of this rank's part.
    fn allocate(&self, window: u32, bytes: usize, is_zeroed: bool) -> Result<usize, String>;

    fn free(&self, window: u32);

    fn copy(&self, direction: Direction, local: usize, spot: Spot);

    /// Adds the elements at `local`. They are integers, or floats of 4 or 8 bytes.
    fn add(&self, local: usize, spot: Spot, element: Scalar);

    /// Adds to an integer, and returns its old bits.
    fn fetch_add(&self, spot: Spot, addend: u64) -> u64;

    /// For each integer, swaps in the second value if it holds the first. Returns their old bits.
    fn compare_swap(&self, attempts: &[(Spot, [u64; 2])]) -> Vec<u64>;

    /// Completes the copies and additions so far.
    fn flush(&self);

    /// Says whether all ranks are known to be between worlds, so that MPI can be shut down in order.
    fn set_orderly(&self, is_orderly: bool);
}

fn mpi_error(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Code::Mpi, message)
}

#[cfg(feature = "mpi")]
use self::mpi::connect;

#[cfg(not(feature = "mpi"))]
fn connect() -> Result<&'static dyn Transport, Diagnostic> {
    let message =
        "an MPI launcher has started this program, but it was built without the feature `mpi`";
    Err(Diagnostic::new(Code::InvalidOption, message)
        .note("each rank would run a whole world of its own")
        .help("build it with that feature of `pto-runtime`, or start it by itself"))
}
