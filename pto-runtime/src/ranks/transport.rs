//! All that is asked of MPI.

use pto_ir::ir::Scalar;
use pto_ir::{Code, Diagnostic};

use crate::memory::{Backing, Span};

/// Messages, and access to windows. A span that is not mapped here lies in some rank's window.
pub(crate) trait Transport: Send + Sync {
    fn rank(&self) -> u32;

    fn size(&self) -> u32;

    /// Fails if MPI may not be called from the present thread.
    fn check_thread(&self) -> Result<(), Diagnostic>;

    fn send(&self, pe: u32, message: &[u8]);

    /// Also serves other ranks' accesses to this one's windows.
    fn receive(&self) -> Option<(u32, Vec<u8>)>;

    /// Whether it holds on every rank. This and the next two block until all make the call.
    fn all(&self, holds: bool) -> bool;

    /// A window in which each rank has this many bytes.
    fn allocate(&self, window: u32, bytes: usize, is_zeroed: bool) -> Result<Backing, String>;

    /// No host or kernel of any rank may use the window any more.
    fn free(&self, window: u32);

    /// Starts a copy, of which one side is mapped here. It is over after a [`flush`](Self::flush).
    fn copy(&self, to: Span, from: Span);

    fn flush(&self);

    fn read(&self, from: Span, into: &mut [u8]);

    fn write(&self, to: Span, bytes: &[u8]);

    /// Adds elements that are integers, or floats of 4 or 8 bytes.
    fn add(&self, to: Span, element: Scalar, addends: &[u8]);

    /// Adds to an integer, and returns its old bits.
    fn fetch_add(&self, word: Span, addend: u64) -> u64;

    /// For each integer, swaps in the second value if it holds the first. Returns their old bits.
    fn compare_swap(&self, attempts: &[(Span, [u64; 2])]) -> Vec<u64>;

    /// Says whether all ranks are known to be between worlds, so that MPI can be shut down in order.
    fn set_orderly(&self, is_orderly: bool);
}

pub(super) fn mpi_error(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Code::Mpi, message)
}
